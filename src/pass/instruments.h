// The built-in instruments.
#ifndef TENON_PASS_INSTRUMENTS_H
#define TENON_PASS_INSTRUMENTS_H

#include "pass/pass.h"

// Where an instrument's text goes.
typedef struct Speaker {
  void (*say)(const void *listener, const char *text);
  const void *listener;
} Speaker;

typedef struct Printing {
  PassList before, after;
  bool only_changed; // says nothing about a pass that leaves the text as it was
} Printing;

// What it prints is a comment and a whole module, which compiles onward.
Instrument instrument_printing(Context *c, Speaker speaker, Printing printing);
// Prints a comment with each pass's time and the peak of memory so far, and one with the total.
Instrument instrument_timing(Context *c, Speaker speaker);
// At first and after each pass, the module must verify, and read back as it was printed.
Instrument instrument_verifying(void);

#endif
