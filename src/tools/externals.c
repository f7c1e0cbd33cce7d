// Takes external functions from shared libraries.
#include "tools/externals.h"

#include <ctype.h>
#include <string.h>

#include "base/elf.h"

typedef LIST(void *) LibraryList;

static const char *symbol_for(Context *c, const char *function) {
  char *symbol = allocate_copy(c, function, strlen(function) + 1);
  for (char *at = symbol; *at; at++)
    if (!isalnum((unsigned char)*at)) *at = '_';
  return symbol;
}

// A function that is missing matters only if the run comes to call it.
static int report_missing(void *symbol, const TenonValue *arguments, int32_t count,
                          TenonValue *result) {
  (void)arguments, (void)count, (void)result;
  return tenon_set_error(TENON_ERROR_INVALID, "give --externals a shared library that defines `%s`",
                         (const char *)symbol);
}

static void unregister(void *function) { tenon_registry_remove(function); }

static void register_function(Context *c, Name name, LibraryList libraries) {
  const char *symbol = symbol_for(c, name);
  TenonPacked *call = NULL;
  FOR_EACH (library, libraries)
    if (!call) call = (TenonPacked *)shared_library_function(library, symbol);
  TenonFunction *function = NULL;
  bool failed = tenon_function_create(call ? call : report_missing, call ? NULL : (void *)symbol,
                                      NULL, &function) ||
                tenon_registry_add(name, function, true);
  tenon_release(function);
  if (failed) fail(c, ERROR_UNSUPPORTED, "%s", tenon_last_error());
  context_defer(c, unregister, (void *)name);
}

// The dynamic linker crashes on a truncated library, which elf_open refuses.
static void *open_library(Context *c, const char *path) {
  if (elf_recognizes(file_map(c, path))) elf_open(c, path);
  return shared_library_open(c, path);
}

void externals_register(Context *c, const TenonModule *module, StringList libraries) {
  LibraryList opened = {0};
  FOR_EACH (path, libraries) PUSH(c, opened, open_library(c, path));
  FOR_RANGE (i, tenon_module_external_count(module))
    register_function(c, name_of(c, tenon_module_external_name(module, i)), opened);
}
