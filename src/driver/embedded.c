// The text of runtime/embed, and the host that an artifact gets from it.
#include <string.h>

#include "driver/sources.h"

typedef struct EmbeddedFile {
  const char *name;
  // The kind of device whose host has it: "*" for any, "" for none. With NULL, every host has it.
  const char *device;
  const char *text;
} EmbeddedFile;

// In the order in which they make up the host.
static const EmbeddedFile embedded[] = {
    // clang-format off
    {"context.h", NULL, (const char[]){
#include "embedded/runtime/embed/context.h.inc"
    }},
    {"packed.h", NULL, (const char[]){
#include "embedded/runtime/embed/packed.h.inc"
    }},
    {"external.h", NULL, (const char[]){
#include "embedded/runtime/embed/external.h.inc"
    }},
    {"builtin.h", "", (const char[]){
#include "embedded/runtime/embed/builtin.h.inc"
    }},
    {"random.c", "", (const char[]){
#include "embedded/runtime/embed/random.c.inc"
    }},
    {"objects.h", "", (const char[]){
#include "embedded/runtime/embed/objects.h.inc"
    }},
    {"objects.c", "", (const char[]){
#include "embedded/runtime/embed/objects.c.inc"
    }},
    {"strings.h", "", (const char[]){
#include "embedded/runtime/embed/strings.h.inc"
    }},
    {"strings.c", "", (const char[]){
#include "embedded/runtime/embed/strings.c.inc"
    }},
    {"strings_call.h", "", (const char[]){
#include "embedded/runtime/embed/strings_call.h.inc"
    }},
    {"strings_call.c", "", (const char[]){
#include "embedded/runtime/embed/strings_call.c.inc"
    }},
    {"device.h", "*", (const char[]){
#include "embedded/runtime/embed/device.h.inc"
    }},
    {"artifact.h", NULL, (const char[]){
#include "embedded/runtime/embed/artifact.h.inc"
    }},
    {"host.h", NULL, (const char[]){
#include "embedded/runtime/embed/host.h.inc"
    }},
    {"call.c", NULL, (const char[]){
#include "embedded/runtime/embed/call.c.inc"
    }},
    {"cpu.c", NULL, (const char[]){
#include "embedded/runtime/embed/cpu.c.inc"
    }},
    {"cuda_driver.h", "cuda", (const char[]){
#include "embedded/runtime/embed/cuda_driver.h.inc"
    }},
    {"cuda.c", "cuda", (const char[]){
#include "embedded/runtime/embed/cuda.c.inc"
    }},
    {"errors.c", NULL, (const char[]){
#include "embedded/runtime/embed/errors.c.inc"
    }},
    {"instance.c", NULL, (const char[]){
#include "embedded/runtime/embed/instance.c.inc"
    }},
    {"memory.c", NULL, (const char[]){
#include "embedded/runtime/embed/memory.c.inc"
    }},
    {"packed.c", NULL, (const char[]){
#include "embedded/runtime/embed/packed.c.inc"
    }},
    {"pool.c", NULL, (const char[]){
#include "embedded/runtime/embed/pool.c.inc"
    }},
    {"signature.c", NULL, (const char[]){
#include "embedded/runtime/embed/signature.c.inc"
    }},
    {"tvm_ffi.h", "", (const char[]){
#include "embedded/runtime/embed/tvm_ffi.h.inc"
    }},
    {"weights.c", NULL, (const char[]){
#include "embedded/runtime/embed/weights.c.inc"
    }},
    {"device_host.h", "*", (const char[]){
#include "embedded/runtime/embed/device_host.h.inc"
    }},
    {"device_call.c", "*", (const char[]){
#include "embedded/runtime/embed/device_call.c.inc"
    }},
    {"device_lanes.c", "*", (const char[]){
#include "embedded/runtime/embed/device_lanes.c.inc"
    }},
    {"device_open.c", "*", (const char[]){
#include "embedded/runtime/embed/device_open.c.inc"
    }},
    {"opencl.h", "opencl", (const char[]){
#include "embedded/runtime/embed/opencl.h.inc"
    }},
    {"opencl.c", "opencl", (const char[]){
#include "embedded/runtime/embed/opencl.c.inc"
    }},
    {"opencl_cache.c", "opencl", (const char[]){
#include "embedded/runtime/embed/opencl_cache.c.inc"
    }},
    {"opencl_program.c", "opencl", (const char[]){
#include "embedded/runtime/embed/opencl_program.c.inc"
    }},
    // clang-format on
};

const char *sources_embedded(Context *c, const char *name) {
  static const char include[] = "#include \"";
  Text text = {0};
  FOR_RANGE (i, COUNT_OF(embedded)) {
    if (!string_equal(embedded[i].name, name)) continue;
    for (const char *line = embedded[i].text, *end; (end = strchr(line, '\n')); line = end + 1)
      if (strncmp(line, include, strlen(include))) text_add_bytes(c, &text, line, end + 1 - line);
  }
  EXPECT(c, text.size);
  return text_string(&text);
}

// Adds a file after those that it includes, and none of them twice.
static void add_with_includes(Context *c, Text *text, Name name, NameList *added) {
  static const char include[] = "#include \"runtime/embed/";
  if (CONTAINS(*added, name)) return;
  PUSH(c, *added, name);
  FOR_RANGE (i, COUNT_OF(embedded))
    for (const char *p = embedded[i].text;
         string_equal(embedded[i].name, name) && (p = strstr(p, include));) {
      p += strlen(include);
      add_with_includes(c, text, name_of_bytes(c, p, strcspn(p, "\"")), added);
    }
  text_format(c, text, "%s\n", sources_embedded(c, name));
}

const char *sources_with_includes(const Sources *s, const char *name) {
  Text text = {0};
  text_format(s->c, &text, "#define TENON_TABLE(library) %s_builtin_##library\n", s->name);
  add_with_includes(s->c, &text, name_of(s->c, name), &(NameList){0});
  return text_string(&text);
}

const char *sources_library(const Sources *s, const char *library) {
  return format(s->c, "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n%s",
                sources_with_includes(s, format(s->c, "%s.c", library)));
}

static bool belongs_in_host(const EmbeddedFile *file, const char *device) {
  if (!file->device) return true;
  return device && (string_equal(file->device, "*") || string_equal(file->device, device));
}

const char *sources_host(const Sources *s) {
  Context *c = s->c;
  Text text = {0};
  text_format(c, &text, "#define TENON_HOST %s_host\n", s->name);
  if (s->device) text_format(c, &text, "#define TENON_DEVICE %s_device\n", s->name);
  text_add(c, &text, "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n");
  FOR_RANGE (i, COUNT_OF(embedded))
    if (belongs_in_host(&embedded[i], s->device))
      text_format(c, &text, "\n%s", sources_embedded(c, embedded[i].name));
  if (s->tvm_ffi) text_add(c, &text, sources_tvm_ffi(s));
  return text_string(&text);
}
