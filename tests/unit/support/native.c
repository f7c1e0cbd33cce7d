// Builds emitted C into a library, with one entry of a common signature for each kernel.
#include "support/native.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/system.h"
#include "emit/emit.h"
#include "runtime/embed/context.h"
#include "target/table.h"

typedef int32_t Entry(TenonContext *context, void *const *memory, const int64_t *sizes);

static const char context_text[] = {
#include "embedded/runtime/embed/context.h.inc"
};

TargetList native_targets(Context *c) {
  NameList present = {0};
  FOR_EACH (feature, target_parse(c, "native")->features) PUSH(c, present, name_of(c, feature));
  TargetList targets = {0};
  FOR_EACH (name, target_names(c)) {
    const Target *target = target_named(c, name);
    bool runs = true;
    FOR_EACH (feature, target->features) runs &= CONTAINS(present, name_of(c, feature));
    if (runs) PUSH(c, targets, target);
  }
  return targets;
}

static void add_entry(Context *c, Text *text, const Kernel *kernel, int number) {
  bool is_host = kernel->kind == KERNEL_HOST;
  text_format(
      c, text,
      "\nint32_t entry%d(TenonContext *context, void *const *memory, const int64_t *sizes) {"
      "\n  (void)memory;\n  (void)sizes;\n  %s%s(context",
      number, is_host ? "return " : "", emit_symbol(c, "test", kernel));
  FOR_RANGE (i, kernel->parameters.count) text_format(c, text, ", memory[%d]", i);
  FOR_RANGE (i, kernel->sizes.count) text_format(c, text, ", sizes[%d]", i);
  text_format(c, text, ");\n%s}\n", is_host ? "" : "  return 0;\n");
}

// The words of an environment variable, or of `otherwise`.
static StringList command_in(Context *c, const char *variable, const char *otherwise) {
  const char *rest = system_variable(variable) ? system_variable(variable) : otherwise;
  StringList words = {0};
  for (; *(rest += strspn(rest, " ")); rest += strcspn(rest, " "))
    PUSH(c, words, name_of_bytes(c, rest, strcspn(rest, " ")));
  return words;
}

static void run_command(Context *c, StringList arguments) {
  Batch *batch = batch_create(c, 1);
  const Command *command = batch_add(c, batch, arguments);
  while (batch_advance(c, batch, 1000)) continue;
  if (command->status) fail_msg("%s failed:\n%s", join(c, arguments, " "), command->output);
}

// Returns the path of the library or the program.
static const char *compile(Context *c, const Target *target, Text text, bool is_library) {
  const char *folder = folder_temporary(c);
  const char *source = format(c, "%s/kernels.c", folder), *built = format(c, "%s/kernels", folder);
  file_write(c, source, text.bytes, text.size);
  StringList arguments = command_in(c, "CC", "cc");
  APPEND(c, arguments,
         LIST_OF(c, StringList, "-O2", "-Wall", "-Wextra", "-Werror", source, "-o", built, "-lm"));
  if (is_library) APPEND(c, arguments, LIST_OF(c, StringList, "-fPIC", "-shared"));
  APPEND(c, arguments, target->compiler_flags);
  if (!target->vector_bytes) APPEND(c, arguments, LIST_OF(c, StringList, "-std=c99", "-pedantic"));
  run_command(c, arguments);
  return built;
}

const char *native_run_program(Context *c, const Target *target, KernelList kernels,
                               MemoryList inputs, size_t input_bytes, size_t output_bytes) {
  Text text = {0}, data = {0};
  text_format(c, &text, "#include <stdio.h>\n#include <string.h>\n%s\n%s", context_text,
              emit_c(c, target, "test", kernels));
  text_format(c, &text,
              "static int64_t x[%zu], y[%zu];\nstatic FILE *in, *out;\n"
              "TENON_OUTLINED static void *next(void) {\n"
              "  memset(y, 0, sizeof y);\n  return fread(x, sizeof x, 1, in) ? x : NULL;\n}\n"
              "int main(int count, char **paths) {\n"
              "  in = fopen(paths[1], \"rb\"), out = fopen(paths[count - 1], \"wb\");\n",
              input_bytes / sizeof(int64_t), output_bytes / sizeof(int64_t));
  FOR_EACH (kernel, kernels)
    text_format(c, &text, "  %s(NULL, next(), (void *)y);\n  fwrite(y, sizeof y, 1, out);\n",
                emit_symbol(c, "test", kernel));
  text_add(c, &text, "  return fclose(in) || fclose(out);\n}\n");
  FOR_EACH (input, inputs) text_add_bytes(c, &data, input, input_bytes);

  const char *program = compile(c, target, text, false);
  const char *in = format(c, "%s.in", program), *out = format(c, "%s.out", program);
  file_write(c, in, data.bytes, data.size);
  StringList arguments = command_in(c, "TENON_TEST_EMULATOR", "");
  APPEND(c, arguments, LIST_OF(c, StringList, program, in, out));
  run_command(c, arguments);
  return (const char *)file_map(c, out).data;
}

static void unload(void *library) { dlclose(library); }

const Native *native_load(Context *c, const Target *target, KernelList kernels) {
  Native native = {kernels, emit_c(c, target, "test", kernels), NULL, NEW(c, Text)};
  Text text = {0};
  text_format(c, &text, "%s\n%s", context_text, native.source);
  FOR_RANGE (i, kernels.count) add_entry(c, &text, kernels.items[i], i);
  native.library = dlopen(compile(c, target, text, true), RTLD_NOW);
  if (!native.library) fail_msg("%s", dlerror());
  context_defer(c, unload, native.library);
  return CLONE(c, &native);
}

typedef struct Share {
  TenonTask *task;
  void *data;
  int64_t begin, end;
} Share;

static void *run_second_share(void *data) {
  const Share *share = data;
  share->task(share->data, share->begin, share->end, 1);
  return NULL;
}

static void parallel_for(void *threads, TenonTask *task, void *data, int64_t count) {
  (void)threads;
  Share second = {task, data, count / 2, count};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_second_share, &second), 0);
  task(data, 0, second.begin, 0);
  pthread_join(thread, NULL);
}

typedef struct Observer {
  Context *c;
  Text *log;
} Observer;

static void observe(void *data, int32_t call, int64_t tasks) {
  const Observer *observer = data;
  text_format(observer->c, observer->log, "%c%d", tasks ? '-' : '+', call);
}

static void *scratch_for(Context *c, const Kernel *kernel, IntegerList sizes) {
  const Buffer *buffer = LAST(kernel->parameters).buffer;
  const Expr *span = buffer_span(c, buffer);
  FOR_RANGE (i, sizes.count)
    span = expr_replace(c, span, kernel->sizes.items[i].variable, expr_index(c, sizes.items[i]));
  assert_true(expr_is_constant(span));
  size_t bytes = (size_t)(span->constant.integer * dtype_bytes(buffer->type)) + TENON_ALIGNMENT;
  char *memory = memset(allocate(c, bytes), 0xff, bytes);
  return memory + -(uintptr_t)memory % TENON_ALIGNMENT;
}

void native_call(Context *c, const Native *native, const Kernel *kernel, MemoryList memory,
                 IntegerList sizes) {
  sizes = LIST_COPY(c, sizes);
  FOR_RANGE (i, sizes.count)
    if (kernel->sizes.items[i].variable == symbol_workers(c).variable)
      sizes.items[i] = NATIVE_WORKERS;
  if (memory.count < kernel->parameters.count) PUSH(c, memory, scratch_for(c, kernel, sizes));

  Entry *entry = dlsym(native->library, format(c, "entry%d", INDEX_OF(native->kernels, kernel)));
  if (!entry) fail_msg("%s is not among the kernels that were loaded", kernel->name);
  char error[512];
  TenonContext context = {.workers = NATIVE_WORKERS,
                          .parallel_for = parallel_for,
                          .observe = observe,
                          .observer = &(Observer){c, native->observed},
                          .error = error,
                          .error_capacity = sizeof error};
  if (entry(&context, memory.items, sizes.items)) fail(c, ERROR_INVALID, "%s", error);
  if (context.failed)
    fail(c, ERROR_INVALID, "%s: check %d refuses the value %lld", kernel->name,
         context.failed_check, (long long)context.failed_value);
}

static void execute(Context *c, const Kernel *kernel, MemoryList memory, IntegerList sizes,
                    const void *native) {
  native_call(c, native, kernel, memory, sizes);
}

ArrayList native_run(Context *c, const Native *native, const Kernel *kernel, const char *sizes,
                     uint64_t seed) {
  return run_kernel_by(c, kernel, sizes, seed, execute, native);
}

void assert_native_agrees(Context *c, const Native *native, const Kernel *actual,
                          const Kernel *expected, const char *sizes) {
  ArrayList reference = run_kernel(c, expected, sizes, 1);
  assert_arrays_close(native_run(c, native, actual, sizes, 1), reference, 1e-5);
}
