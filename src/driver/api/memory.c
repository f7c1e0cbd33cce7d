// Files that a compiler finds in memory. Every reader asks base/system.h for its files, so a model,
// an include, a schedule or an entry can each be one of these.
#include <string.h>

#include "driver/api/api.h"

typedef struct Lending {
  TenonCompiler *compiler;
  HeldFile file;
} Lending;

static void add_file(Context *c, void *data) {
  const Lending *lending = data;
  HeldFile file = lending->file;
  file.path = api_string(c, file.path, "the path");
  if (file.is_text) {
    if (!file.bytes.data) fail(c, ERROR_INVALID, "the text is NULL");
    file.bytes.size = strlen((const char *)file.bytes.data);
    file.bytes.data = allocate_copy(c, file.bytes.data, file.bytes.size);
  }
  if (!file.bytes.size) file.bytes.data = (const unsigned char *)"";
  if (!file.bytes.data) fail(c, ERROR_INVALID, "the bytes of '%s' are NULL", file.path);
  PUSH(c, lending->compiler->files, file);
}

TenonStatus api_hold(TenonCompiler *compiler, HeldFile file) {
  return api_guard(compiler, compiler->c, add_file, &(Lending){compiler, file});
}

TenonStatus tenon_compiler_add_file(TenonCompiler *compiler, const char *path, const void *bytes,
                                    size_t size) {
  return api_hold(compiler, (HeldFile){path, .bytes = {bytes, size}});
}

TenonStatus tenon_compiler_add_text(TenonCompiler *compiler, const char *path, const char *text) {
  return api_hold(compiler,
                  (HeldFile){path, .bytes.data = (const unsigned char *)text, .is_text = true});
}
