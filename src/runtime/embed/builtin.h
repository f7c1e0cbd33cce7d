// Built-in functions: the work of a model that is no loop over numbers, such as keeping sequences.
// They are called as external functions are, with inputs, outputs and then attributes, but they see
// the context. An artifact carries only the libraries that it uses; the interpreter calls the same.
//
// A library is one file of static functions, with a header of the same name if it needs one. It
// ends with its table:
//
//   TENON_LIBRARY(objects, {"length", length}, {"insert", insert});
//
// The IR calls the first of those "tenon.objects.length".
#ifndef TENON_RUNTIME_EMBED_BUILTIN_H
#define TENON_RUNTIME_EMBED_BUILTIN_H

#include "runtime/embed/external.h"

// Returns 0, or the result of tenon_fail; the caller puts the node's name before that message.
// Memory from tenon_hold lasts until the model's call ends, however it ends.
typedef int32_t TenonBuiltinFunction(TenonContext *context, const TenonArgument *arguments,
                                     int32_t count);

typedef struct {
  const char *name;
  TenonBuiltinFunction *call;
} TenonBuiltin;

// An artifact puts its own name into this, so that several link into one program.
#ifndef TENON_TABLE
#define TENON_TABLE(library) tenon_builtin_##library
#endif
#define TENON_DECLARE_LIBRARY(library)                                                             \
  extern __attribute__((visibility("hidden"))) const TenonBuiltin TENON_TABLE(library)[]
#define TENON_LIBRARY(library, ...)                                                                \
  TENON_DECLARE_LIBRARY(library);                                                                  \
  const TenonBuiltin TENON_TABLE(library)[] = {__VA_ARGS__, {NULL, NULL}}

// The tensor that an argument is; NULL if it is left out.
TENON_HELPER const TenonTensorView *tenon_argument_view(TenonArgument argument) {
  return argument.code == TENON_VALUE_TENSOR ? argument.as.pointer : NULL;
}

TENON_HELPER int64_t tenon_view_count(const TenonTensorView *view) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < view->rank; axis++) count *= view->shape[axis];
  return count;
}

TENON_HELPER int32_t tenon_fail_for_memory(TenonContext *context) {
  return tenon_fail(context, "out of memory", NULL);
}

#endif
