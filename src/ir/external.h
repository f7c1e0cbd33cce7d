// An external kernel is one whose work is done by a function that the program supplies at run time.
// Passes leave it as it is: its parameters stay dense and row-major, and it joins no group.
//
// Its body, if it has one, is a reference definition. The interpreter runs that, and no code is
// generated from it.
#ifndef TENON_IR_EXTERNAL_H
#define TENON_IR_EXTERNAL_H

#include "ir/graph.h"

// The function gets the kernel's parameters and then the attributes, with a none at each of the
// positions `omitted`.
typedef struct External {
  Name function;
  AttributeList attributes; // numbers, strings and lists of numbers
  IntegerList omitted;      // ascending
} External;

// A function whose name starts so is no program's to supply; see ir/builtin.h.
#define BUILTIN_PREFIX "tenon."
bool external_is_builtin(const char *function);

// The one function that gives another result each time, so no two of its calls are merged, and none
// is made at compile time.
#define DRAWING_FUNCTION BUILTIN_PREFIX "random.key"
static inline bool kernel_draws(const Kernel *kernel) {
  return kernel->external && string_equal(kernel->external->function, DRAWING_FUNCTION);
}

// Either may be NULL. Floats compare by their bits.
bool external_equal(const External *a, const External *b);
// Whether a function can be passed elements of this type, and an attribute of this kind.
bool external_takes_elements(DType type);
bool external_takes_attribute(AttributeKind kind);
// Whether nothing but a call of its function can compute the kernel's outputs.
static inline bool kernel_needs_function(const Kernel *kernel) {
  return kernel->external && !kernel->body.count;
}

#endif
