// Compiles a model to a native library.
//
//   TenonCompiler *compiler = tenon_compiler_new();
//   if (tenon_compiler_set(compiler, "dim", "batch=1") ||
//       tenon_compiler_compile(compiler, "resnet50.onnx", "resnet50.so"))
//     fprintf(stderr, "%s\n", tenon_compiler_error(compiler));
//   tenon_compiler_free(compiler);
//
// A compiler holds options and its latest error. It can compile any number of models, one at a
// time; separate compilers can work on separate threads. While one works, and so in its callbacks,
// the calling thread has the "C" locale.
#ifndef TENON_COMPILER_H
#define TENON_COMPILER_H

#include <stdbool.h>
#include <stddef.h>

#include "tenon/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TenonCompiler TenonCompiler;

// Such as "0.1.0".
TENON_API const char *tenon_version(void);

// Returns NULL if memory has run out.
TENON_API TenonCompiler *tenon_compiler_new(void);
TENON_API void tenon_compiler_free(TenonCompiler *compiler);

// Sets an option, with the name and syntax of the `tenon` command's flag. The value is copied.
// Its syntax is checked here, and the names in it when there is a model to check them against.
//
//   target          native (the default), portable, x86-64-v2, -v3, -v4 or aarch64; or as TVM
//                   spells it: llvm -mcpu=haswell
//   cross-compiler  the C compiler to use instead of CC: aarch64-linux-gnu-gcc
//   cross-compiler-options   more arguments for it: --sysroot=/opt/board
//   name            the C identifier that starts the artifact's function names; model by default
//   opt-level       0 to 3 (the default)
//   input-shapes    x:[1,3,224,224] mask:[1,128]
//   dim             batch=1 or seq=1..512; set it once for each dimension
//   input-names     a,b: values at which to cut the graph
//   output-names    c,d
//   dump-code       any of graph,trace,loop,c: stages to send to the text callback
//   weights         separate: in OUT.weights beside the library, as they always are above 1 GB
//   output-format   so (the default): a library, with its header beside it
//                   source: a folder of the emitted C, for reading; without weights, it does not
//                   link
TENON_API TenonStatus tenon_compiler_set(TenonCompiler *compiler, const char *option,
                                         const char *value);

// Receives dumps and reports, in pieces that are not NUL-terminated.
typedef void TenonTextCallback(void *user, const char *text, size_t length);
TENON_API void tenon_compiler_on_text(TenonCompiler *compiler, TenonTextCallback *callback,
                                      void *user);

// Hears, on the calling thread, that `done` of a stage's `total` steps are over. `total` is 0 for a
// stage that has no steps.
typedef void TenonProgressCallback(void *user, const char *stage, int done, int total);
TENON_API void tenon_compiler_on_progress(TenonCompiler *compiler, TenonProgressCallback *callback,
                                          void *user);

// The output appears whole or not at all: a failure leaves an existing one untouched.
TENON_API TenonStatus tenon_compiler_compile(TenonCompiler *compiler, const char *model,
                                             const char *output);

// Sends the text callback a report: signature, operators, arithmetic, memory and, with `values`,
// the name and type of every value. What is unsupported is listed all at once, in the error.
TENON_API TenonStatus tenon_compiler_inspect(TenonCompiler *compiler, const char *model,
                                             bool values);

// Makes the job in progress stop at its next step, remove its temporary files and fail. This only
// sets a flag, so a signal handler or another thread may call it.
TENON_API void tenon_compiler_interrupt(TenonCompiler *compiler);

// The message of the latest failure, with no final newline. Valid until the next call.
TENON_API const char *tenon_compiler_error(const TenonCompiler *compiler);

#ifdef __cplusplus
}
#endif

#endif
