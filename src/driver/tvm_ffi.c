// Writes the functions that Apache tvm-ffi looks for in a library: `__tvm_ffi_NAME` for the
// function NAME. They end the host's file, and runtime/embed/tvm_ffi.h does their work.
#include "driver/sources.h"

static const char shared_part[] = "\nextern TENON_HIDDEN const TenonArtifact *const $N_artifact;\n"
                                  "static TenonLazyInstance ffi_lazy;\n\n"
                                  "__attribute__((destructor)) static void ffi_unload(void) { "
                                  "tenon_tvm_ffi_close(&ffi_lazy); }\n";

// It is weak so that two archives, which may both have a `main`, link into one program.
static const char exported[] =
    "\nTENON_EXPORT __attribute__((weak)) int __tvm_ffi_$F(\n"
    "    void *self, const TenonArgument *arguments, int32_t count, TenonArgument *result) {\n"
    "  TenonCaller caller = {.instance = self, .entry = $E};\n"
    "  return tenon_tvm_ffi_call(&ffi_lazy, $N_artifact, caller, arguments, count, result);\n"
    "}\n";

const char *sources_tvm_ffi(const Sources *s) {
  Context *c = s->c;
  Text text = {0};
  text_format(c, &text, "\n%s%s", sources_embedded(c, "tvm_ffi.h"),
              string_expand(c, shared_part, "N", LIST_OF(c, StringList, s->name)));
  // Each entry goes by its own name, and then by the prefix that it has in the header.
  NameList names = {0};
  FOR_EACH (entry, s->entries) PUSH(c, names, name_of(c, entry.entry));
  FOR_EACH (entry, s->entries) PUSH(c, names, name_of(c, entry.prefix));
  FOR_RANGE (i, names.count) {
    if (INDEX_OF(names, names.items[i]) < i) continue;
    const char *number = format(c, "%d", i % s->entries.count);
    StringList parts = LIST_OF(c, StringList, s->name, names.items[i], number);
    text_add(c, &text, string_expand(c, exported, "NFE", parts));
  }
  return text_string(&text);
}
