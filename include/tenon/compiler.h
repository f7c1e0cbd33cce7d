// Compiles a model to a native library; and loads, transforms and prints modules of IR.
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
#include <stdint.h>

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
// Its syntax is checked here, and the names in it when there is a model to check them against. A
// model's name for a value or a dimension may stand in double quotes, with \" and \\ inside.
//
//   target          native (the default), portable, x86-64-v2, -v3, -v4 or aarch64; or as TVM
//                   spells it: llvm -mcpu=haswell
//   cross-compiler  the C compiler to use instead of CC: aarch64-linux-gnu-gcc
//   cross-compiler-options   more arguments for it: --sysroot=/opt/board
//   name            the C identifier that starts the artifact's function names; model by default
//   opt-level       0 to 3 (the default)
//   precision       float16 or bfloat16: the type of weights and of the values between kernels
//   demote-float64  true or false: computes in float32 what the model computes in float64
//   input-shapes    x:[1,3,224,224] mask:[1,128]
//   dim             batch=1 or seq=1..512; set it once for each dimension
//   input-names     a,b: values at which to cut the graph
//   output-names    c,d
//   include         ops.tns: a file of operators and rewrite rules; set it once for each file
//   dump-code       any of graph,trace,loop,c: stages to send to the text callback
//   weights         separate: in OUT.weights beside the library, as they always are above 1 GB
//   abi             tvm-ffi: export each entry for Apache tvm-ffi too
//   output-format   so (the default): a library, with its header beside it
//                   source: a folder of the emitted C, for reading; without weights, it does not
//                   link. A GPU's has the device's source and the weights too
//   pin             Softmax=cpu or layer1*=device: where an operator, a node or a script runs; set
//                   it once for each
//   schedule        the path of a file of traces
//   disabled-pass, required-pass      a,b; each use adds to the list
//   pass-config     KEY=VALUE
//   print-ir-before, print-ir-after   a,b or all: sends the module to the text callback
//   print-ir-changed, print-pass-times, verify-each   true or false
TENON_API TenonStatus tenon_compiler_set(TenonCompiler *compiler, const char *option,
                                         const char *value);

// Wherever this compiler would read the file `path`, be it a model, an include, a schedule or data,
// it reads these bytes. They are not copied, and must outlive it.
TENON_API TenonStatus tenon_compiler_add_file(TenonCompiler *compiler, const char *path,
                                              const void *bytes, size_t size);
// The same for a script or IR text, which is copied. Its path may have any extension.
TENON_API TenonStatus tenon_compiler_add_text(TenonCompiler *compiler, const char *path,
                                              const char *text);

// Receives dumps and reports, in pieces that are not NUL-terminated.
typedef void TenonTextCallback(void *user, const char *text, size_t length);
TENON_API void tenon_compiler_on_text(TenonCompiler *compiler, TenonTextCallback *callback,
                                      void *user);

// Hears of what is no error but may surprise, such as work that a GPU's artifact does on the host.
typedef void TenonNoteCallback(void *user, const char *note);
TENON_API void tenon_compiler_on_note(TenonCompiler *compiler, TenonNoteCallback *callback,
                                      void *user);

// Hears, on the calling thread, that `done` of a stage's `total` steps are over. `total` is 0 for a
// stage that has no steps.
typedef void TenonProgressCallback(void *user, const char *stage, int done, int total);
TENON_API void tenon_compiler_on_progress(TenonCompiler *compiler, TenonProgressCallback *callback,
                                          void *user);

// The output appears whole or not at all: a failure leaves an existing one untouched.
TENON_API TenonStatus tenon_compiler_compile(TenonCompiler *compiler, const char *model,
                                             const char *output);

typedef struct TenonEntrySource {
  const char *name; // a C identifier; NULL for a lone model, whose entry is "main"
  const char *model;
} TenonEntrySource;

// Compiles several models into one artifact, which stores equal weights once. docs/artifacts.md
// says how an option is given to one entry alone.
TENON_API TenonStatus tenon_compiler_compile_entries(TenonCompiler *compiler,
                                                     const TenonEntrySource *entries, int count,
                                                     const char *output);

// Writes the weights of retrained models for an artifact that exists; it needs no C compiler. The
// options are those that the artifact records, but passes of your own must have been added to this
// compiler as they were then. Fails, naming the layer, if the models need other code.
TENON_API TenonStatus tenon_compiler_repack(TenonCompiler *compiler, const char *artifact,
                                            const TenonEntrySource *entries, int count,
                                            const char *output);

// Sends the text callback a report: signature, operators, arithmetic, memory and, with `values`,
// the name and type of every value. What is unsupported is listed all at once, in the error.
TENON_API TenonStatus tenon_compiler_inspect(TenonCompiler *compiler, const char *model,
                                             bool values);
// The same for a library or an archive, which is not loaded: what it needs, and its work and memory
// on `threads` threads at the sizes that the options give. With `calls`, its kernel calls too.
TENON_API TenonStatus tenon_compiler_inspect_artifact(TenonCompiler *compiler, const char *artifact,
                                                      int threads, bool calls);

// What a model is verified on, and against. All zeros are the defaults.
typedef struct TenonVerification {
  const char *inputs; // a .npz file; or NULL, for random ones
  const char
      *expected;    // a .npz file with arrays for any named values; or NULL, for the interpreter
  double tolerance; // of an error, relative to the value's largest magnitude
  int threads;
  bool as_json;
} TenonVerification;

// Compiles and runs a model, and sends the text callback the error of each layer, and the first
// that differs or holds a NaN. A difference is no failure: it clears `*agrees`.
TENON_API TenonStatus tenon_compiler_verify(TenonCompiler *compiler, const char *model,
                                            const TenonVerification *how, bool *agrees);

// Makes the job in progress stop at its next step, remove its temporary files and fail. This only
// sets a flag, so a signal handler or another thread may call it.
TENON_API void tenon_compiler_interrupt(TenonCompiler *compiler);

// The message of the latest failure, with no final newline. Valid until the next call.
TENON_API const char *tenon_compiler_error(const TenonCompiler *compiler);

// Modules. docs/passes.md describes everything from here on; examples/passes uses it.

// A module of IR. It uses its compiler's options, callbacks and error, and must be freed before it.
// A call that fails leaves the module as it was.
typedef struct TenonIr TenonIr;

// Reads a model of any format, or IR text that messages call `name`. `*ir` is NULL on failure.
TENON_API TenonStatus tenon_ir_load(TenonCompiler *compiler, const char *model, TenonIr **ir);
TENON_API TenonStatus tenon_ir_parse(TenonCompiler *compiler, const char *name, const char *text,
                                     TenonIr **ir);
TENON_API void tenon_ir_free(TenonIr *ir);

// As tenon_compiler_add_text, with the module as it is now. So a compiler with other options and
// passes can take it onward. Its constants are not copied, and `ir` must outlive their use.
TENON_API TenonStatus tenon_compiler_add_ir(TenonCompiler *compiler, const char *path, TenonIr *ir);

// Runs the passes "a,b" in order, each after those that it needs.
TENON_API TenonStatus tenon_ir_run(TenonIr *ir, const char *passes);
// Writes a .tns file, with large constants in a file beside it. Without a path, the text goes to
// the text callback.
TENON_API TenonStatus tenon_ir_save(TenonIr *ir, const char *path);
// Runs the rest of the pipeline on a copy, and writes what tenon_compiler_compile writes.
TENON_API TenonStatus tenon_ir_compile(TenonIr *ir, const char *output);

// Nodes.

// A place in a module: a function, a binding, a statement, an expression, a list, a number... Nodes
// never change. They and their strings live as long as the TenonIr, or else the compilation, that
// they belong to. Every accessor takes NULL, which is also what stands for a field that is absent.
typedef struct TenonNode TenonNode;

// The module as it is now.
TENON_API const TenonNode *tenon_ir_root(TenonIr *ir);

// Such as "kernel", "for", "add", "list" or "integer"; "none" for NULL or an omitted argument.
TENON_API const char *tenon_node_kind(const TenonNode *node);
TENON_API int tenon_node_field_count(const TenonNode *node);
TENON_API const char *tenon_node_field_name(const TenonNode *node, int i);
TENON_API const TenonNode *tenon_node_field(const TenonNode *node, const char *name);
// A list's items, or the fields of any other node but for those that refer elsewhere, such as a
// value's definition. So children form a tree, and a walk over them ends.
TENON_API int tenon_node_child_count(const TenonNode *node);
TENON_API const TenonNode *tenon_node_child(const TenonNode *node, int i);
TENON_API const TenonNode *tenon_node_parent(const TenonNode *node);
// A node of another kind gives 0 or "". An integer is also a real.
TENON_API int64_t tenon_node_integer(const TenonNode *node);
TENON_API double tenon_node_real(const TenonNode *node);
TENON_API const char *tenon_node_string(const TenonNode *node);
// As the printer writes it; NULL for NULL.
TENON_API const char *tenon_node_text(const TenonNode *node);

// Passes and instruments of your own. Every string that is given here is copied.

// What a callback may ask and do, until it returns.
typedef struct TenonPassContext TenonPassContext;

// Of the pass that runs or is watched; "" on entering and leaving.
TENON_API const char *tenon_pass_name(const TenonPassContext *context);
TENON_API int tenon_pass_level(const TenonPassContext *context);               // of optimisation
TENON_API const TenonNode *tenon_pass_module(const TenonPassContext *context); // NULL on leaving
// A key's value: an integer (for a bool too), a real or a string.
TENON_API const TenonNode *tenon_pass_config(TenonPassContext *context, const char *key);

// A pass's changes are made together, once all its calls have returned, and are then verified.
// Replaces the module, a function, a binding, an argument, a statement or an expression by text,
// which is read in its place. Another node's text will do, and "" deletes.
TENON_API TenonStatus tenon_pass_replace(TenonPassContext *context, const TenonNode *node,
                                         const char *text);
// Applies lines of `rewrite(pattern, replacement)` to every graph, after the replacements.
TENON_API TenonStatus tenon_pass_rewrite(TenonPassContext *context, const char *rules);
// Gives a status for the callback to return. After this, or any failed call above, the job fails
// with the first message.
TENON_API TenonStatus tenon_pass_fail(TenonPassContext *context, const char *message);
TENON_API const char *tenon_pass_error(const TenonPassContext *context); // that message, or ""

typedef enum TenonPassKind {
  TENON_PASS_MODULE, // is called once, on the module
  TENON_PASS_GRAPH,  // on each graph function, and each region in one
  TENON_PASS_KERNEL, // on each kernel that runs at run time
} TenonPassKind;

typedef struct TenonPass {
  const char *name, *summary;
  TenonPassKind kind;
  int level;         // the lowest at which the pipeline runs it
  const char *needs; // passes that must have run, as "a,b"; or NULL
  // Its place in the pipeline: after this pass or stage, or first for "". With NULL it has none,
  // and runs when it is named or needed.
  const char *after;
  TenonStatus (*run)(void *user, TenonPassContext *context, const TenonNode *node);
  void *user;
} TenonPass;

TENON_API TenonStatus tenon_compiler_add_pass(TenonCompiler *compiler, const TenonPass *pass);
// Names the list "a,b". Running it runs those of them that the level and the options enable.
TENON_API TenonStatus tenon_compiler_add_sequence(TenonCompiler *compiler, const char *name,
                                                  const char *passes);
// Sends the text callback a table of the passes and one of the keys.
TENON_API TenonStatus tenon_compiler_list_passes(TenonCompiler *compiler);

typedef TenonStatus TenonWatch(void *user, TenonPassContext *context);

// Any function may be NULL. `after` and `exit` are called from the last instrument to the first.
typedef struct TenonInstrument {
  // Around each run of passes. Whatever was entered is left, even if the run fails.
  TenonWatch *enter, *exit;
  // Not asked about a pass that is essential, required, or needed by another.
  bool (*should_run)(void *user, TenonPassContext *context);
  TenonWatch *before, *after;
  void *user;
} TenonInstrument;

TENON_API TenonStatus tenon_compiler_add_instrument(TenonCompiler *compiler,
                                                    const TenonInstrument *instrument);

typedef enum TenonKeyType {
  TENON_KEY_BOOL,
  TENON_KEY_INTEGER,
  TENON_KEY_REAL,
  TENON_KEY_CHOICE,
} TenonKeyType;

// A key for the option pass-config.
typedef struct TenonKey {
  const char *name, *summary;
  TenonKeyType type;
  const char *preset;  // its default, spelled as a value is
  double low, high;    // of a number, inclusive
  const char *choices; // as "a,b"
} TenonKey;

TENON_API TenonStatus tenon_compiler_add_key(TenonCompiler *compiler, const TenonKey *key);

#ifdef __cplusplus
}
#endif

#endif
