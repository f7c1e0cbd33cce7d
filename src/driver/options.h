// What a user can ask of a compilation, and how it is spelled.
#ifndef TENON_DRIVER_OPTIONS_H
#define TENON_DRIVER_OPTIONS_H

#include "import/import.h"
#include "pass/instruments.h"
#include "pass/manager.h"
#include "pass/pins.h"

typedef enum Dump { DUMP_GRAPH = 1, DUMP_TRACE = 2, DUMP_LOOP = 4, DUMP_C = 8 } Dump;
typedef enum OutputFormat { FORMAT_LIBRARY, FORMAT_SOURCE } OutputFormat;

typedef struct Option {
  const char *name, *value;
} Option;

typedef LIST(Option) OptionList;

typedef struct Options {
  OptionList given; // all that were set, as they were spelled
  const char *target, *name;
  const char *cross_compiler, *cross_compiler_options; // NULL if not given
  int level;
  ImportOptions import;
  unsigned dumps;
  OutputFormat format;
  bool tvm_ffi;          // the artifact exports functions for Apache tvm-ffi too
  bool separate_weights; // however small they are
  StringList includes;   // the paths of files with operators and rules
  const char *schedule;  // the path of a file of traces, or NULL
  PinList pins;
  DecisionList decisions; // override the defaults of the passes

  Pipeline pipeline; // with the user's own passes and keys
  PassList required, disabled;
  Config config;
  Printing printing;
  bool times_passes, verifies_each;
  InstrumentList instruments; // the user's
} Options;

// Whether it can start the name of a C function.
bool options_is_identifier(const char *name);

Options options_default(Context *c);
// Takes the names and the syntax that tenon/compiler.h lists. A failure changes nothing.
void options_set(Context *c, Options *options, const char *option, const char *value);

#endif
