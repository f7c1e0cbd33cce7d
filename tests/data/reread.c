// Compiles a model, but after each pass goes on with the module as it reads back from its text,
// which must print as the same bytes. Prints the emitted C, and at last the number of rereadings.
//
//   reread MODEL OUT.so ROW...
#include <stdio.h>
#include <string.h>

#include "tenon/compiler.h"

typedef struct Reader {
  const char *printed; // by the rereading in progress, or NULL
  int count;
} Reader;

static TenonStatus reread(void *user, TenonPassContext *context, const TenonNode *module) {
  Reader *reader = user;
  reader->printed = tenon_node_text(module);
  return tenon_pass_replace(context, module, reader->printed);
}

// The headings name different rows.
static TenonStatus compare(void *user, TenonPassContext *context) {
  Reader *reader = user;
  if (!reader->printed) return TENON_OK;
  const char *again = tenon_node_text(tenon_pass_module(context));
  if (!again || strcmp(strchr(again, '\n'), strchr(reader->printed, '\n')))
    return tenon_pass_fail(context, tenon_pass_name(context));
  reader->printed = NULL;
  reader->count++;
  return TENON_OK;
}

static void print(void *user, const char *text, size_t length) {
  (void)user;
  fwrite(text, 1, length, stdout);
}

int main(int count, char **arguments) {
  TenonCompiler *compiler = tenon_compiler_new();
  if (!compiler) return 1;
  Reader reader = {0};
  tenon_compiler_on_text(compiler, print, NULL);
  bool failed = tenon_compiler_add_instrument(
      compiler, &(TenonInstrument){.after = compare, .user = &reader});
  for (int i = 3; i < count && !failed; i++) {
    char name[80];
    snprintf(name, sizeof name, "reread-%d-%.*s", i - 3, (int)strcspn(arguments[i], "."),
             arguments[i]);
    failed = tenon_compiler_add_pass(
        compiler, &(TenonPass){name, .after = arguments[i], .run = reread, .user = &reader});
  }
  failed = failed || tenon_compiler_set(compiler, "dump-code", "c") ||
           tenon_compiler_set(compiler, "weights", "separate") ||
           tenon_compiler_compile(compiler, arguments[1], arguments[2]);
  if (failed) fprintf(stderr, "%s\n", tenon_compiler_error(compiler));
  printf("%d", reader.count);
  tenon_compiler_free(compiler);
  return failed;
}
