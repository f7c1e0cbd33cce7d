// A stand-in for NVRTC that is linked to the real one, which still compiles every program. Only the
// results are replaced, by the source under a heading, which the stand-in for the driver can run.
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

typedef struct Program {
  nvrtcProgram real;
  char *source, architecture[16];
  int (*should_stop)(void *data, void *unused);
  void *data;
  struct Program *older;
} Program;

static _Atomic(Program *) newest;

static Program *find(nvrtcProgram real) {
  Program *program = newest;
  while (program->real != real) program = program->older;
  return program;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *real, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names) {
  if (header_count || strstr(source, "#include")) shim_fail("the CUDA text needs a header");
  nvrtcResult result = REAL(nvrtcCreateProgram)(real, source, name, 0, headers, header_names);
  Program *program = malloc(sizeof *program);
  *program = (Program){.real = *real, .source = strdup(source), .older = newest};
  while (!atomic_compare_exchange_weak(&newest, &program->older, program)) {
  }
  return result;
}

nvrtcResult nvrtcSetFlowCallback(nvrtcProgram real, int (*callback)(void *, void *), void *data) {
  find(real)->should_stop = callback;
  find(real)->data = data;
  return REAL(nvrtcSetFlowCallback)(real, callback, data);
}

// If SHIM_STALL names a file, a compilation creates it, and goes on only when it is told to stop.
static void stall(const Program *program) {
  if (!getenv("SHIM_STALL")) return;
  fclose(fopen(getenv("SHIM_STALL"), "w"));
  while (!program->should_stop(program->data, NULL)) usleep(1000);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram real, int count, const char *const *options) {
  stall(find(real));
  int rounds_as_written = 0;
  for (int i = 0; i < count; i++) {
    sscanf(options[i], "--gpu-architecture=%15s", find(real)->architecture);
    rounds_as_written |= !strcmp(options[i], "--fmad=false");
  }
  if (!rounds_as_written) shim_fail("a card would fuse multiplies with adds, unlike the shim");
  return REAL(nvrtcCompileProgram)(real, count, options);
}

static size_t print(char *to, const char *kind, nvrtcProgram real) {
  int major, minor;
  nvrtcVersion(&major, &minor);
  const Program *program = find(real);
  return 1 + snprintf(to, to ? strlen(program->source) + 64 : 0, "%s %d %s\n%s", kind,
                      1000 * major + 10 * minor, program->architecture, program->source);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram real, size_t *size) {
  *size = print(NULL, "cubin", real);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram real, char *to) {
  print(to, "cubin", real);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram real, size_t *size) {
  *size = print(NULL, "ptx", real);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram real, char *to) {
  print(to, "ptx", real);
  return NVRTC_SUCCESS;
}
