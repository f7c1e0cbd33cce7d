// What an expression of a script stands for while the script is read. Only numbers and the elements
// of tensors are left for run time; everything else is known, as Python would know it.
#ifndef TENON_TEXT_SCRIPT_OBJECT_H
#define TENON_TEXT_SCRIPT_OBJECT_H

#include "text/script/script.h"

// Holds what a literal passes through on its way to 64 bits: `(1 << 64) - 1`.
__extension__ typedef __int128 Wide __attribute__((aligned(8)));

typedef enum ObjectKind {
  OBJECT_NONE,
  OBJECT_INTEGER, // a literal, or arithmetic on nothing else
  OBJECT_SCALAR,  // any other number, or a bool
  OBJECT_STRING,
  OBJECT_DTYPE,
  OBJECT_LIST, // or a tuple
  OBJECT_TENSOR,
  OBJECT_SEQUENCE,
  OBJECT_FUNCTION,
  OBJECT_UNSET, // a variable that cannot be used here; `string` says why
} ObjectKind;

typedef struct Object Object;
typedef LIST(Object) ObjectList;

typedef struct ViewAxis {
  int of_buffer;
  const Expr *step;
} ViewAxis;

typedef LIST(ViewAxis) ViewAxisList;

// A buffer, the part of one that its leading indices pick, or a slice.
typedef struct View {
  const Buffer *buffer;
  Name name; // as the script calls it
  bool writable;
  int guards;       // of the place where it was made
  const Type *type; // of an argument or an operator's result, whose elements may be known; or NULL
  ExprList indices;
  ExprList checks; // a CHECKED node for each index that may be out of range
  // Of a slice, whose `indices` are those of its first element. An extent may vary at run time.
  ViewAxisList axes;
  ExprList shape;
} View;

typedef enum SequenceKind {
  SEQUENCE_RANGE,    // start + step * position
  SEQUENCE_ITEMS,    // those of the one part, a list or a tensor
  SEQUENCE_ZIP,      // a tuple of the parts' items
  SEQUENCE_REVERSED, // the one part's items, last first
} SequenceKind;

// What a loop runs over.
typedef struct Sequence {
  SequenceKind kind;
  const Expr *count; // an index; it is negative for some empty ranges
  const Expr *start, *step;
  ObjectList parts;
  LoopKind loop;
  Name thread;
  bool expands; // the loop is unrolled while it is read, and `count` is a constant
} Sequence;

typedef struct Closure {
  const Syntax *syntax;      // a `def` or a lambda
  const struct Frame *outer; // whose variables it sees; or NULL
} Closure;

struct Object {
  ObjectKind kind;
  bool weak; // SCALAR: Python's own float, a float64 that yields to the type of any float beside it
  union {
    Wide integer;
    const Expr *scalar;
    Name string;
    DType dtype;
    ObjectList items;
    const View *view;
    const Sequence *sequence;
    Closure function;
  };
};

Object object_integer(Wide integer);
Object object_real(Context *c, double real);
Object object_scalar(const Expr *scalar);
Object object_list(ObjectList items);
Object object_tensor(Context *c, View view);
Object object_unset(const char *reason);
Object object_shape(Context *c, ExprList shape);

static inline bool object_is_number(Object o) {
  return o.kind == OBJECT_INTEGER || o.kind == OBJECT_SCALAR;
}
ExprList view_shape(const View *view);
static inline bool object_is_whole_tensor(Object o) {
  return o.kind == OBJECT_TENSOR && view_shape(o.view).count;
}
// Whether they are the same, whatever happens at run time.
bool objects_same(Object a, Object b);
const char *object_describe(Context *c, Object o); // "a list", "float32"
const char *wide_spell(Context *c, Wide integer);

// The type of a number, as promotion sees it. A literal is a weak index.
typedef struct NumberType {
  DType type;
  bool weak;
} NumberType;

static inline bool number_types_equal(NumberType a, NumberType b) {
  return a.type == b.type && a.weak == b.weak;
}
NumberType number_type(Object number);
// Whether the type holds the number exactly, if that is an integer literal.
bool number_fits(Object number, DType type);
// Each gives false for uint64 beside a signed type, where no type holds both. The second, for a
// variable or a choice that must hold either number, makes room for literals.
bool number_promote(NumberType a, NumberType b, NumberType *result);
bool number_widen(NumberType type, Object number, NumberType *result);
bool number_join(Object a, Object b, NumberType *result);
NumberType number_real_type(NumberType type); // what `exp` and its like give for it
Object number_of(const Expr *scalar, NumberType type);

#endif
