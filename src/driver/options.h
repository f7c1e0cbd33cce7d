// What a user can ask of a compilation, and how it is spelled.
#ifndef TENON_DRIVER_OPTIONS_H
#define TENON_DRIVER_OPTIONS_H

#include "import/import.h"

typedef enum Dump { DUMP_GRAPH = 1, DUMP_TRACE = 2, DUMP_LOOP = 4, DUMP_C = 8 } Dump;
typedef enum OutputFormat { FORMAT_LIBRARY, FORMAT_SOURCE } OutputFormat;

typedef struct Options {
  const char *target, *name;
  const char *cross_compiler, *cross_compiler_options; // NULL if not given
  int level;
  ImportOptions import;
  unsigned dumps;
  OutputFormat format;
  bool separate_weights; // however small they are
} Options;

Options options_default(void);
// Takes the names and the syntax that tenon/compiler.h lists. A failure changes nothing.
void options_set(Context *c, Options *options, const char *option, const char *value);

#endif
