// What the parts of the `tenon` command share.
#ifndef TENON_CLI_COMMAND_H
#define TENON_CLI_COMMAND_H

#include "tenon/compiler.h"
#include "tools/inputs.h"

typedef enum Verb {
  VERB_COMPILE = 1,
  VERB_RUN = 2,
  VERB_INSPECT = 4,
  VERB_OPT = 8,
  VERB_REPACK = 16,
  VERB_VERIFY = 32
} Verb;

typedef struct Flag {
  const char *name;
  char letter;       // of its short form, or 0
  const char *value; // what the help calls its value, or NULL for a switch
  int verbs;         // those that take it
  bool for_compiler; // it is an option of tenon_compiler_set
  const char *help;
} Flag;

typedef struct Setting {
  const Flag *flag;
  const char *value;
} Setting;

typedef struct Invocation Invocation;

typedef struct Subcommand {
  const char *name;
  Verb verb;
  void (*perform)(Context *c, Invocation *invocation);
  const char *operands, *summary, *details;
} Subcommand;

struct Invocation {
  StringList words; // of the command line, after the program's name
  const Subcommand *command;
  const char *file;  // the first
  StringList others; // only a command that takes entries has more
  LIST(Setting) settings;
  bool misused; // a failure now is the fault of the command line, not of a file
};

// flags.c

// Reads the words after the command's name. Returns false if they ask for help.
bool flags_parse(Context *c, Invocation *invocation);
const char *flags_help(Context *c, const Subcommand *command);
// The value last given, "" for a switch, or NULL.
const char *flag_value(const Invocation *invocation, const char *name);
// A number from 1 up, or 0 if the flag is absent.
int flag_count(Context *c, Invocation *invocation, const char *name);
// --input-shapes and --dim.
InputRequest flags_sizes(Context *c, Invocation *invocation);
// Refuses the flags that mean nothing for a file that is already compiled.
void flags_refuse_compiler_options(Context *c, Invocation *invocation);

#define MISUSE(c, invocation, ...)                                                                 \
  ((invocation)->misused = true, fail(c, ERROR_INVALID, __VA_ARGS__))

// terminal.c

void terminal_notes(StringList notes);
// Whether standard error can show a line of progress.
bool terminal_is_interactive(void);
TenonProgressCallback terminal_show_progress;
void terminal_clear_progress(void);

// Puts off Ctrl-C and its like, so that temporary files can be removed. Such a signal interrupts
// `compiler`, if there is one, and ends the process when signals are resumed.
void terminal_defer_signals(TenonCompiler *compiler);
void terminal_resume_signals(void);
bool terminal_was_interrupted(void);

// compile.c, run.c, inspect.c, verify.c, opt.c, repack.c

// Whether a file is compiled already, rather than a model.
bool command_is_artifact(const char *path);
typedef LIST(TenonEntrySource) EntrySourceList;
// Reads operands that are MODEL, or one or more of NAME=MODEL.
EntrySourceList command_entries(Context *c, Invocation *invocation, StringList words);
// A compiler with the command line's options. The context frees it.
TenonCompiler *command_compiler(Context *c, Invocation *invocation);
void command_check(Context *c, const TenonCompiler *compiler, TenonStatus status);

void command_compile(Context *c, Invocation *invocation);
void command_run(Context *c, Invocation *invocation);
void command_inspect(Context *c, Invocation *invocation);
void command_verify(Context *c, Invocation *invocation);
void command_opt(Context *c, Invocation *invocation);
void command_repack(Context *c, Invocation *invocation);

#endif
