// The `tenon` command: picks the subcommand, and turns a failure into a message and a status.
#include "cli/command.h"

#include <signal.h>
#include <stdio.h>

#include "base/table.h"

enum { EXIT_DONE, EXIT_BAD_INPUT, EXIT_BAD_USAGE };

static const Subcommand commands[] = {
    {"compile", VERB_COMPILE, command_compile, "MODEL -o OUT.so",
     "compile a model to a native library",
     "Compiles a model to a library that needs only libc, with a C header beside it.\n"
     "Dimensions that no flag sets stay symbolic, and the library serves every size.\n"
     "Several models, given as NAME=MODEL, become entries of one library and share equal weights."},
    {"run", VERB_RUN, command_run, "OUT.so|MODEL", "run, time or profile a model",
     "Runs a compiled model. A MODEL is first compiled to a temporary file.\n"
     "Without --inputs, the inputs are random."},
    {"inspect", VERB_INSPECT, command_inspect, "MODEL|OUT.so",
     "show a model's signature, operators and costs",
     "Shows the signature, operators, arithmetic and memory of a model, and all that is\n"
     "unsupported in it. For a compiled model, also shows what it needs of the CPU."},
    {"verify", VERB_VERIFY, command_verify, "MODEL", "find the first layer that is wrong",
     "Compiles and runs a model, and compares each layer with the interpreter's, or with\n"
     "another tool's. Without --inputs, the inputs are random."},
    {"opt", VERB_OPT, command_opt, "MODEL", "run passes and print the IR",
     "Runs passes, each after those that it needs, and prints the module as IR text.\n"
     "That text can be edited, and compiled onward."},
    {"repack", VERB_REPACK, command_repack, "OUT.so MODEL -o NEW.weights",
     "pack retrained weights for a library",
     "Packs a retrained model's weights for a library that exists, without a C compiler.\n"
     "The options are the library's own. For several entries, give each as NAME=MODEL."},
};

static const char *overview(Context *c) {
  Table table = {.alignment = "lll"};
  FOR_RANGE (i, COUNT_OF(commands))
    TABLE_ROW(c, table, "", format(c, "tenon %s %s", commands[i].name, commands[i].operands),
              commands[i].summary);
  TABLE_ROW(c, table, "", "tenon COMMAND --help", "show a command's flags");
  TABLE_ROW(c, table, "", "tenon --version", "show the version");
  Text text = {0};
  text_add(c, &text, "Tenon compiles trained models to fast native code.\n\nusage:\n");
  table_print(c, &text, &table);
  text_add(c, &text,
           "\nexample:\n"
           "  tenon compile resnet50.onnx -o resnet50.so\n"
           "  tenon run resnet50.so --inputs cat.npz --print-top 5 --print-time\n");
  return text_string(&text);
}

static const Subcommand *find_command(Context *c, Invocation *invocation, const char *word) {
  StringList names = LIST_OF(c, StringList, "--help", "--version");
  FOR_RANGE (i, COUNT_OF(commands)) {
    if (string_equal(word, commands[i].name)) return &commands[i];
    PUSH(c, names, commands[i].name);
  }
  MISUSE(c, invocation, "unknown command '%s'%s", word, suggest(c, word, names));
}

static bool asks_for_help(const char *word) {
  return string_equal(word, "--help") || string_equal(word, "-h") || string_equal(word, "help");
}

static void dispatch(Context *c, void *data) {
  Invocation *invocation = data;
  StringList words = invocation->words;
  if (!words.count) MISUSE(c, invocation, "no command is named\n\n%s", overview(c));
  if (string_equal(words.items[0], "--version")) {
    printf("tenon %s\n", tenon_version());
  } else if (asks_for_help(words.items[0])) {
    fputs(words.count > 1 ? flags_help(c, find_command(c, invocation, words.items[1]))
                          : overview(c),
          stdout);
  } else {
    invocation->command = find_command(c, invocation, words.items[0]);
    if (flags_parse(c, invocation))
      invocation->command->perform(c, invocation);
    else
      fputs(flags_help(c, invocation->command), stdout);
  }
  if (fflush(stdout) || ferror(stdout)) fail(c, ERROR_INVALID, "cannot write to standard output");
}

static int report_failure(const Context *c, const Invocation *invocation) {
  fprintf(stderr, "tenon: %s: %s\n", c->error_kind == ERROR_INTERNAL ? "internal error" : "error",
          c->error);
  if (c->error_kind == ERROR_INTERNAL)
    fputs("This is a bug in Tenon. Please report it, with the command and the model.\n", stderr);
  if (!invocation->misused) return EXIT_BAD_INPUT;
  if (invocation->command)
    fprintf(stderr, "See 'tenon %s --help'.\n", invocation->command->name);
  else if (invocation->words.count)
    fputs("See 'tenon --help'.\n", stderr);
  return EXIT_BAD_USAGE;
}

int main(int argc, char **argv) {
  signal(SIGXFSZ, SIG_IGN); // a limit on file size is then an error, which removes the partial file
  Context *c = context_create();
  if (!c) {
    fputs("tenon: error: out of memory\n", stderr);
    return EXIT_BAD_INPUT;
  }
  Invocation invocation = {.words = {(const char **)argv + 1, argc - 1, NULL}};
  int status = EXIT_DONE;
  if (!attempt(c, dispatch, &invocation) && !terminal_was_interrupted())
    status = report_failure(c, &invocation);
  terminal_defer_signals(NULL); // the compiler is about to go, with any temporary files
  context_destroy(c);
  terminal_resume_signals();
  return status;
}
