// Every flag, in one table that gives the parser, the help and the suggestions.
#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "driver/shapes.h"

enum { COMPILE = VERB_COMPILE, RUN = VERB_RUN, INSPECT = VERB_INSPECT, OPT = VERB_OPT };
enum { VERIFY = VERB_VERIFY, REPACK = VERB_REPACK, ALL = ~0, MODELS = ALL & ~REPACK };
enum { WATCH = COMPILE | OPT, PASSES = WATCH | RUN | VERIFY, TAKES_ENTRIES = COMPILE | REPACK };

// clang-format off
static const Flag flags[] = {
  {"output",        'o', "OUT.so",  COMPILE, false, "the library, or OUT.a; OUT.h goes beside it"},
  {"output-format", 'f', "FORMAT",  COMPILE, true,  "so (the default), or source: a folder of C"},
  {"name",          0,   "NAME",    COMPILE, true,  "starts the C functions' names (default: model)"},
  {"weights",       0,   "WHERE",   COMPILE, true,  "separate: in OUT.weights, as above 1 GB"},
  {"abi",           0,   "ABI",     COMPILE, true,  "tvm-ffi: for tvm_ffi.load_module too"},
  {"cross-compiler", 0,  "CC",      COMPILE, true,  "the C compiler for the target, instead of $CC"},
  {"cross-compiler-options", 0, "OPTIONS", COMPILE, true, "more arguments for the C compiler"},

  {"inputs",        'i', "IN.npz",  RUN, false, "arrays, named after the model's inputs"},
  {"outputs",       'o', "OUT.npz", RUN, false, "where to save the outputs"},
  {"entry",         0,   "NAME",    RUN, false, "which model, in an artifact that has several"},
  {"weights-file",  0,   "FILE",    RUN, false, "weights from tenon repack, instead of its own"},
  {"fill-mode",     0,   "MODE",    RUN, false, "zeros, ones or random, for inputs not given"},
  {"seed",          0,   "N",       RUN, false, "for the model's random draws (default: by chance)"},
  {"threads",       0,   "N",       RUN, false, "default: TENON_NUM_THREADS, or every CPU allowed"},
  {"device",        0,   "DEVICE",  RUN, false, "cpu, opencl or cuda, or one such as cuda:1"},
  {"externals",     0,   "LIB.so",  RUN, false, "a library of functions that the model calls"},
  {"repeat",        0,   "N",       RUN, false, "how many runs (timing's default: a second's worth)"},
  {"print-time",    0,   NULL,      RUN, false, "warm up, then time the model"},
  {"print-top",     0,   "N",       RUN, false, "show each output's N largest elements"},
  {"profile",       0,   NULL,      RUN, false, "show each kernel's time, speed and model nodes"},
  {"profile-html",  0,   "FILE",    RUN, false, "profile, and write a page: roofline and source"},
  {"profile-trace", 0,   "FILE",    RUN, false, "profile, and write a Chrome trace (JSON)"},
  {"json",          0,   NULL,      RUN, false, "print one JSON object instead of text"},

  {"values",        0,   NULL,      INSPECT, false, "list a model's values, or an artifact's calls"},
  {"threads",       0,   "N",       INSPECT, false, "for an artifact's workspace (default: 1)"},

  {"inputs",        'i', "IN.npz",  VERIFY, false, "arrays, named after the model's inputs"},
  {"expect",        0,   "REF.npz", VERIFY, false, "arrays for any values, instead of the interpreter"},
  {"rtol",          0,   "R",       VERIFY, false, "the error allowed (default: 1e-3; halves: 5e-2)"},
  {"threads",       0,   "N",       VERIFY, false, "default: TENON_NUM_THREADS, or every CPU allowed"},
  {"json",          0,   NULL,      VERIFY, false, "print one JSON object instead of text"},

  {"output",        'o', "OUT.tns", OPT, false, "the file to write; large constants go beside it"},
  {"passes",        0,   "A,B",     OPT, false, "the passes to run, in order (default: none)"},
  {"list-passes",   0,   NULL,      OPT, false, "show the passes and their configuration keys"},

  {"output",        'o', "NEW.weights", REPACK, false, "the file to write"},

  {"input-shapes",  0,   "SHAPES",  MODELS, true, "such as \"x:[1,3,224,224] mask:[1,128]\""},
  {"dim",           0,   "NAME=N",  MODELS, true, "sets a dimension; NAME=MIN..MAX bounds a model's"},
  {"input-names",   0,   "A,B",     MODELS, true, "cut the graph: make these values its inputs"},
  {"output-names",  0,   "C,D",     MODELS, true, "cut the graph: make these values its outputs"},
  {"include",       0,   "FILE",    MODELS, true, "a .tns file of your own operators and rewrites"},
  {"target",        0,   "TARGET",  MODELS, true, "native (default), portable, aarch64, opencl, cuda..."},
  {"pin",           0,   "NAME=PLACE", MODELS, true, "run an operator, node or script on the cpu or device"},
  {"opt-level",     'O', "0..3",    MODELS, true, "how much to optimise (default: 3)"},
  {"precision",     0,   "TYPE",    MODELS, true, "float16 or bfloat16, for weights and activations"},
  {"demote-float64", 0,  NULL,      MODELS, true, "compute float64 in float32, as Metal needs"},
  {"dump-code",     0,   "STAGES",  COMPILE, true, "print any of graph,trace,loop,c"},

  {"schedule",      0,   "FILE",    PASSES, true, "traces for kernels, as --dump-code trace prints"},
  {"disabled-pass", 0,   "A,B",     PASSES, true, "passes not to run; see tenon opt --list-passes"},
  {"required-pass", 0,   "A,B",     PASSES, true, "passes to run whatever the level"},
  {"pass-config",   0,   "KEY=VALUE", PASSES, true, "such as choose-algorithms.winograd=false"},
  {"print-ir-before", 0, "A,B",     WATCH, true, "print the module before these passes, or all"},
  {"print-ir-after", 0,  "A,B",     WATCH, true, "print the module after these passes, or all"},
  {"print-ir-changed", 0, NULL,     WATCH, true, "print it only around passes that change it"},
  {"print-pass-times", 0, NULL,     WATCH, true, "print each pass's time and memory"},
  {"verify-each",   0,   NULL,      WATCH, true, "verify, print and parse after each pass"},
  {"help",          'h', NULL,      ALL, false, "show this help"},
};
// clang-format on

// `spelling` is --name or -x.
static const Flag *find_flag(Context *c, Invocation *invocation, const char *spelling) {
  StringList choices = {0};
  bool exists = false;
  FOR_RANGE (i, COUNT_OF(flags)) {
    const char *name = format(c, "--%s", flags[i].name);
    bool matches = string_equal(spelling, name) || spelling[1] == flags[i].letter;
    exists |= matches;
    if (!(flags[i].verbs & invocation->command->verb)) continue;
    if (matches) return &flags[i];
    PUSH(c, choices, name);
  }
  MISUSE(c, invocation, "%s %s%s",
         exists ? format(c, "tenon %s does not take", invocation->command->name) : "unknown flag",
         spelling, spelling[1] == '-' ? suggest(c, spelling, choices) : "");
}

// Reads --name VALUE, --name=VALUE, -x VALUE or -xVALUE, and leaves `*at` on its last word.
static Setting parse_setting(Context *c, Invocation *invocation, int *at) {
  StringList words = invocation->words;
  const char *word = words.items[*at];
  int length = word[1] == '-' ? (int)strcspn(word, "=") : 2;
  const char *spelling = format(c, "%.*s", length, word);
  Setting setting = {find_flag(c, invocation, spelling), ""};
  if (!setting.flag->value) {
    if (word[length]) MISUSE(c, invocation, "%s takes no value", spelling);
    return setting;
  }
  bool takes_flags = string_equal(setting.flag->value, "OPTIONS");
  bool follows = *at + 1 < words.count && (takes_flags || strncmp(words.items[*at + 1], "--", 2));
  if (word[length])
    setting.value = word + length + (word[length] == '=');
  else if (follows)
    setting.value = words.items[++*at];
  // A script's "$CFLAGS" may well be empty.
  if (!*setting.value && !(takes_flags && (word[length] || follows)))
    MISUSE(c, invocation, "%s needs a value: %s %s", spelling, spelling, setting.flag->value);
  return setting;
}

bool flags_parse(Context *c, Invocation *invocation) {
  bool only_files = false;
  for (int at = 1; at < invocation->words.count; at++) {
    const char *word = invocation->words.items[at];
    if (!only_files && string_equal(word, "--")) {
      only_files = true;
    } else if (!only_files && word[0] == '-' && word[1]) {
      PUSH(c, invocation->settings, parse_setting(c, invocation, &at));
      if (flag_value(invocation, "help")) return false;
    } else if (invocation->file && invocation->command->verb & TAKES_ENTRIES &&
               !strchr(word, '[')) {
      PUSH(c, invocation->others, word);
    } else if (invocation->file) {
      MISUSE(c, invocation, "expected one file, but got '%s' and '%s'%s", invocation->file, word,
             strchr(word, '[') ? "; put all of --input-shapes in one pair of quotes" : "");
    } else {
      invocation->file = word;
    }
  }
  if (!invocation->file && !flag_value(invocation, "list-passes"))
    MISUSE(c, invocation, "no file is named: tenon %s %s", invocation->command->name,
           invocation->command->operands);
  return true;
}

const char *flags_help(Context *c, const Subcommand *command) {
  Table table = {.alignment = "lll"};
  FOR_RANGE (i, COUNT_OF(flags)) {
    const Flag *flag = &flags[i];
    if (!(flag->verbs & command->verb)) continue;
    const char *letter = flag->letter ? format(c, "-%c,", flag->letter) : "   ";
    TABLE_ROW(c, table, "",
              format(c, "%s --%s %s", letter, flag->name, flag->value ? flag->value : ""),
              flag->help);
  }
  Text help = {0};
  text_format(c, &help, "usage: tenon %s %s [FLAGS]\n\n%s\n\n", command->name, command->operands,
              command->details);
  table_print(c, &help, &table);
  return text_string(&help);
}

const char *flag_value(const Invocation *invocation, const char *name) {
  const char *value = NULL;
  FOR_EACH (setting, invocation->settings)
    if (string_equal(setting.flag->name, name)) value = setting.value;
  return value;
}

int flag_count(Context *c, Invocation *invocation, const char *name) {
  const char *value = flag_value(invocation, name);
  if (!value) return 0;
  char *end;
  long long count = strtoll(value, &end, 10);
  if (*end || count < 1 || count > INT32_MAX)
    MISUSE(c, invocation, "--%s takes a whole number from 1 to %d, not '%s'", name, INT32_MAX,
           value);
  return (int)count;
}

InputRequest flags_sizes(Context *c, Invocation *invocation) {
  InputRequest request = {0};
  invocation->misused = true; // if a parser fails
  FOR_EACH (setting, invocation->settings) {
    if (string_equal(setting.flag->name, "input-shapes"))
      APPEND(c, request.shapes, shapes_parse_inputs(c, setting.value));
    if (string_equal(setting.flag->name, "dim"))
      PUSH(c, request.sizes, shapes_parse_dimension(c, setting.value));
  }
  FOR_EACH (size, request.sizes)
    if (size.low != size.high)
      MISUSE(c, invocation, "a compiled model runs at one size: use --dim %s=N", size.name);
  invocation->misused = false;
  return request;
}

void flags_refuse_compiler_options(Context *c, Invocation *invocation) {
  FOR_EACH (setting, invocation->settings) {
    const char *name = setting.flag->name;
    if (setting.flag->for_compiler && !string_equal(name, "input-shapes") &&
        !string_equal(name, "dim"))
      MISUSE(c, invocation, "--%s applies to a model, and '%s' is already compiled", name,
             invocation->file);
  }
}
