// The functions are compiled in modules of a few each, which are cached by content and shared
// between threads. A module holds machine code for the target, and PTX for later cards.
#include "driver/nvrtc.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "driver/cache.h"
#include "driver/nvrtc_library.h"
#include "runtime/embed/cuda_driver.h"

// A module costs NVRTC 30 ms before its first function, so small functions share one.
enum { MODULE_TEXT_BYTES = 24 << 10, POLL_NANOSECONDS = 5 * 1000 * 1000 };

static const char function_start[] = "\nextern \"C\" __global__";

typedef struct CudaModule {
  const char *source, *key;
  int function_count;
  Bytes made; // a TenonCudaModule, its machine code and its PTX; then the log, with a NUL
  void *program;
  int status;
} CudaModule;

// Threads touch only this, and never the context.
typedef struct Build {
  const Nvrtc *nvrtc;
  StringList options;
  LIST(CudaModule) modules;
  atomic_int claimed, finished;
  atomic_bool stopping;
  pthread_t *threads;
  int thread_count;
} Build;

// Only the IR fuses a multiply with an add. Division, roots and denormals are exact by default.
static StringList options_for(Context *c, const Nvrtc *nvrtc, const Gpu *gpu) {
  StringList options = LIST_OF(c, StringList, format(c, "--gpu-architecture=%s", gpu->architecture),
                               "--fmad=false", "--ptxas-options=-v");
  // Its own cache would start the driver, and skip the report.
  if (100 * nvrtc->major + nvrtc->minor >= 1209) PUSH(c, options, "--no-cache");
  return options;
}

static void cut_into_modules(Context *c, Build *build, const char *text) {
  const char *first = strstr(text, function_start);
  const Nvrtc *nvrtc = build->nvrtc;
  for (const char *begin = first, *end = first; end; begin = end) {
    CudaModule module = {0};
    for (; end && end - begin < MODULE_TEXT_BYTES; module.function_count++)
      end = strstr(end + 1, function_start);
    module.source = format(c, "%.*s%.*s\n", (int)(first - text), text,
                           (int)(end ? end - begin : (ptrdiff_t)strlen(begin)), begin);
    module.key = format(c, "%s %d.%d\n%s\n%s", nvrtc->path, nvrtc->major, nvrtc->minor,
                        join(c, build->options, " "), module.source);
    module.made = cache_find(c, module.key);
    PUSH(c, build->modules, module);
  }
}

static int should_stop(void *build, void *unused) {
  (void)unused;
  return atomic_load(&((Build *)build)->stopping);
}

static int compile_module(Build *build, CudaModule *module) {
  const Nvrtc *nvrtc = build->nvrtc;
  int status = nvrtc->create(&module->program, module->source, "kernels.cu", 0, NULL, NULL);
  if (!status && nvrtc->watch) status = nvrtc->watch(module->program, should_stop, build);
  return status ? status
                : nvrtc->compile(module->program, build->options.count, build->options.items);
}

static void *work(void *data) {
  Build *build = data;
  for (int i; !build->stopping && (i = build->claimed++) < build->modules.count;
       build->finished++) {
    CudaModule *module = &build->modules.items[i];
    if (!module->made.data) module->status = compile_module(build, module);
  }
  return NULL;
}

static void stop(void *data) {
  Build *build = data;
  build->stopping = true;
  FOR_RANGE (i, build->thread_count) pthread_join(build->threads[i], NULL);
  FOR_EACH (module, build->modules)
    if (module.program) build->nvrtc->destroy(&module.program);
}

// This thread only waits, so that it can report progress and be interrupted.
static void compile_modules(const Job *job, Build *build) {
  int total = build->modules.count, cpus = system_cpu_count();
  build->threads = NEW_ARRAY(job->c, pthread_t, cpus);
  context_defer(job->c, stop, build);
  while (build->thread_count < cpus && build->thread_count < total &&
         !pthread_create(&build->threads[build->thread_count], NULL, work, build))
    build->thread_count++;
  if (!build->thread_count) work(build);
  for (int finished = 0; finished < total;) {
    nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    finished = build->finished;
    job_progress(job, "compiling CUDA", finished, total);
  }
}

static Bytes fetch(Context *c, NvrtcOutput output, void *program) {
  size_t size = 0;
  if (output.size(program, &size) || !size) return (Bytes){(const unsigned char *)"", 1};
  char *bytes = allocate(c, size);
  EXPECT(c, !output.get(program, bytes));
  return (Bytes){(unsigned char *)bytes, size};
}

static Bytes collect(Context *c, const Nvrtc *nvrtc, CudaModule module) {
  Bytes log = fetch(c, nvrtc->log, module.program);
  if (module.status)
    fail(c, ERROR_INTERNAL,
         "NVRTC %d.%d (%s) failed with %s; unless it is installed wrongly, this is a bug in Tenon, "
         "and --output-format source shows the code. It said:\n%.2000s",
         nvrtc->major, nvrtc->minor, nvrtc->path, nvrtc->error_string(module.status),
         (const char *)log.data);
  Bytes binary = fetch(c, nvrtc->binary, module.program),
        ptx = fetch(c, nvrtc->ptx, module.program);
  TenonCudaModule sizes = {module.function_count, (int32_t)binary.size, (int32_t)ptx.size};
  Text made = {0};
  text_add_bytes(c, &made, &sizes, sizeof sizes);
  text_add_bytes(c, &made, binary.data, binary.size);
  text_add_bytes(c, &made, ptx.data, ptx.size);
  text_add_bytes(c, &made, log.data, log.size);
  Bytes bytes = {(unsigned char *)made.bytes, made.size};
  cache_store(c, module.key, bytes);
  return bytes;
}

// The number just before the first `unit` in `text`, or 0.
static int number_before(const char *text, const char *unit) {
  const char *digit = strstr(text, unit);
  if (!digit) return 0;
  while (digit > text && strchr("0123456789", digit[-1])) digit--;
  return (int)strtol(digit, NULL, 10);
}

//   ptxas info : Compiling entry function 'f' for 'sm_80'
//   ptxas      .   8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
//   ptxas info : Used 255 registers, ...
static void read_usage(Context *c, CudaProgram *program, const char *log) {
  static const char heading[] = "entry function '";
  while ((log = strstr(log, heading))) {
    log += strlen(heading);
    PUSH(c, program->usage,
         (CudaUsage){name_of_bytes(c, log, strcspn(log, "'")), number_before(log, " registers"),
                     number_before(log, " bytes stack frame"),
                     number_before(log, " bytes spill stores") +
                         number_before(log, " bytes spill loads")});
  }
}

CudaProgram nvrtc_compile(const Job *job, const char *text) {
  Context *c = job->c;
  const Gpu *gpu = job->target->device->gpu;
  char *suffix;
  int capability = (int)strtol(gpu->architecture + strlen("sm_"), &suffix, 10);
  Build *build = NEW(c, Build);
  const Nvrtc *nvrtc = build->nvrtc = nvrtc_open(c, capability);
  build->options = options_for(c, nvrtc, gpu);
  cut_into_modules(c, build, text);
  compile_modules(job, build);

  TenonCudaImage header = {TENON_CUDA_MAGIC, capability, *suffix == 'a',
                           1000 * nvrtc->major + 10 * nvrtc->minor, build->modules.count};
  CudaProgram program = {0};
  Text image = {0};
  text_add_bytes(c, &image, &header, sizeof header);
  FOR_EACH (module, build->modules) {
    Bytes made = module.made.data ? module.made : collect(c, nvrtc, module);
    TenonCudaModule sizes;
    memcpy(&sizes, made.data, sizeof sizes);
    size_t size = sizeof sizes + sizes.binary_bytes + sizes.ptx_bytes;
    text_add_bytes(c, &image, made.data, size);
    read_usage(c, &program, (const char *)made.data + size);
  }
  program.image = (Bytes){(unsigned char *)image.bytes, image.size};
  return program;
}
