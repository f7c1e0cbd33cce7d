// Expressions, which index loops, compute elements and spell shapes alike.
//
// Nodes are immutable and interned, so equal expressions are the same pointer. A variable is just a
// name and a type; what is known about it lives in `Facts`. The constructors check types, fold
// constants, and keep every `index` expression a sum of products in one canonical order. That
// takes an `index` divisor not to be 0: (a + d) // d becomes a // d + 1.
#ifndef TENON_IR_EXPR_H
#define TENON_IR_EXPR_H

#include "base/text.h"
#include "ir/dtype.h"

enum {
  IS_ARITHMETIC = 1, // a function of its operands' values, lane by lane; see ir/arithmetic.h
  IS_COMPARISON = 2, // gives a bool
  IS_INFIX = 4,      // spelled between its operands, like the DIV of floats; the others are calls
  IS_MATH = 8,       // of floats only
  IS_HINT = 16,      // means its operand
  IS_SHUFFLE = 32,   // picks lanes of two vectors; see `shuffle_source`
};

// X(kind, spelling, arity, flags). Operands share one type and one number of lanes, unless noted.
#define EXPR_KINDS(X)                                                                              \
  X(CONSTANT, "", 0, 0)                                                                            \
  X(VARIABLE, "", 0, 0)                                                                            \
  X(WORKER, "worker", 0, 0)   /* the index of the worker that runs this parallel iteration */      \
  X(LOAD, "", 0, 0)           /* buffer[indices]; as many lanes as the indices or the buffer */    \
  X(ADDRESS, "address", 1, 0) /* of the element at flat offset `value` in a buffer */              \
  X(CAST, "", 1, IS_ARITHMETIC)                                                                    \
  X(BITCAST, "bitcast", 1, IS_ARITHMETIC)                                                          \
  X(ADD, "+", 2, IS_ARITHMETIC | IS_INFIX)                                                         \
  X(SUB, "-", 2, IS_ARITHMETIC | IS_INFIX)                                                         \
  X(MUL, "*", 2, IS_ARITHMETIC | IS_INFIX)                                                         \
  X(DIV, "div", 2, IS_ARITHMETIC) /* of floats also `/`; integers truncate */                      \
  X(REM, "rem", 2, IS_ARITHMETIC) /* takes the dividend's sign; all four give 0 for a 0 divisor */ \
  X(FLOOR_DIV, "//", 2, IS_ARITHMETIC | IS_INFIX)                                                  \
  X(FLOOR_MOD, "%", 2, IS_ARITHMETIC | IS_INFIX) /* takes the divisor's sign */                    \
  X(MIN, "min", 2, IS_ARITHMETIC)                /* both propagate NaN */                          \
  X(MAX, "max", 2, IS_ARITHMETIC)                                                                  \
  X(BROADCAST, "broadcast", 2, IS_ARITHMETIC) /* of two sizes: right if left == 1 else left */     \
  X(LT, "<", 2, IS_ARITHMETIC | IS_INFIX | IS_COMPARISON)                                          \
  X(LE, "<=", 2, IS_ARITHMETIC | IS_INFIX | IS_COMPARISON)                                         \
  X(EQ, "==", 2, IS_ARITHMETIC | IS_INFIX | IS_COMPARISON)                                         \
  X(NE, "!=", 2, IS_ARITHMETIC | IS_INFIX | IS_COMPARISON)                                         \
  X(AND, "and", 2, IS_ARITHMETIC | IS_INFIX) /* both sides may be evaluated */                     \
  X(OR, "or", 2, IS_ARITHMETIC | IS_INFIX)                                                         \
  X(NOT, "not", 1, IS_ARITHMETIC)                                                                  \
  X(BIT_AND, "&", 2, IS_ARITHMETIC | IS_INFIX)                                                     \
  X(BIT_OR, "|", 2, IS_ARITHMETIC | IS_INFIX)                                                      \
  X(BIT_XOR, "^", 2, IS_ARITHMETIC | IS_INFIX)                                                     \
  X(SHIFT_LEFT, "<<", 2, IS_ARITHMETIC | IS_INFIX) /* a count past the width shifts all out */     \
  X(SHIFT_RIGHT, ">>", 2, IS_ARITHMETIC | IS_INFIX)                                                \
  X(POPCOUNT, "popcount", 1, IS_ARITHMETIC) /* the ones among the bits of its type */              \
  X(NEG, "-", 1, IS_ARITHMETIC)                                                                    \
  X(ABS, "abs", 1, IS_ARITHMETIC)                                                                  \
  X(FMA, "fma", 3, IS_ARITHMETIC | IS_MATH) /* left * right + addend, rounded once or twice */     \
  X(POWER, "power", 2, IS_ARITHMETIC | IS_MATH)                                                    \
  X(SQRT, "sqrt", 1, IS_ARITHMETIC | IS_MATH)                                                      \
  X(FLOOR, "floor", 1, IS_ARITHMETIC | IS_MATH)                                                    \
  X(CEIL, "ceil", 1, IS_ARITHMETIC | IS_MATH)                                                      \
  X(ROUND, "round", 1, IS_ARITHMETIC | IS_MATH) /* ties to even */                                 \
  X(EXP, "exp", 1, IS_ARITHMETIC | IS_MATH)                                                        \
  X(EXPM1, "expm1", 1, IS_ARITHMETIC | IS_MATH)                                                    \
  X(LOG, "log", 1, IS_ARITHMETIC | IS_MATH)                                                        \
  X(LOG1P, "log1p", 1, IS_ARITHMETIC | IS_MATH)                                                    \
  X(TANH, "tanh", 1, IS_ARITHMETIC | IS_MATH)                                                      \
  X(ERF, "erf", 1, IS_ARITHMETIC | IS_MATH)                                                        \
  X(GELU, "gelu", 1, IS_ARITHMETIC | IS_MATH) /* x times the normal distribution up to x */        \
  X(SIN, "sin", 1, IS_ARITHMETIC | IS_MATH)                                                        \
  X(COS, "cos", 1, IS_ARITHMETIC | IS_MATH)                                                        \
  X(ATAN, "atan", 1, IS_ARITHMETIC | IS_MATH)                                                      \
  X(DOT_UINT8_INT8, "dot_uint8_int8", 3, IS_ARITHMETIC) /* see ir/dot.h for these four */          \
  X(DOT_INT8, "dot_int8", 3, IS_ARITHMETIC)                                                        \
  X(DOT_UINT8, "dot_uint8", 3, IS_ARITHMETIC)                                                      \
  X(DOT_INT16, "dot_int16", 3, IS_ARITHMETIC)                                                      \
  X(SELECT, "select", 3, IS_ARITHMETIC) /* evaluates both sides; the condition has their lanes */  \
  X(CONDITIONAL, "", 3, 0) /* evaluates one side, so it guards loads; the condition is scalar */   \
  X(CHECKED, "checked", 3, 0)   /* `then` if `condition`; else records it and gives `otherwise` */ \
  X(SPLAT, "splat", 1, 0)       /* a scalar in every lane */                                       \
  X(RAMP, "ramp", 2, 0)         /* base, base + stride, ...; both are scalar indices */            \
  X(PARTIAL, "partial", 2, 0)   /* the first `active` lanes of `access`; the rest read as 0 */     \
  X(LANE_SUM, "lane_sum", 1, 0) /* these three combine the lanes of a vector, by halves */         \
  X(LANE_MIN, "lane_min", 1, 0)                                                                    \
  X(LANE_MAX, "lane_max", 1, 0)                                                                    \
  X(WORDS, "words", 1, 0) /* the bytes of a vector of narrow integers, as int32 lanes */           \
  X(ZIP_LOW, "zip_low", 2, IS_SHUFFLE) /* the halves of left[0], right[0], left[1], ... */         \
  X(ZIP_HIGH, "zip_high", 2, IS_SHUFFLE)                                                           \
  X(EVEN_LANES, "even_lanes", 2, IS_SHUFFLE) /* of left and then of right; these undo a zip */     \
  X(ODD_LANES, "odd_lanes", 2, IS_SHUFFLE)                                                         \
  X(LIKELY, "likely", 1, IS_HINT) /* a condition that usually holds */                             \
  X(PEEL, "peel", 1, IS_HINT)     /* a tail's guard: whole tiles get a copy without it */          \
  X(PAD, "pad", 1, IS_HINT)       /* a tail's guard, dropped where the excess lands in spare room */

typedef enum ExprKind {
#define X(kind, spelling, arity, flags) EXPR_##kind,
  EXPR_KINDS(X)
#undef X
} ExprKind;

typedef struct ExprInfo {
  const char *spelling;
  int arity, flags;
} ExprInfo;

const ExprInfo *expr_info(ExprKind kind);
int expr_kind_count(void);
// CONSTANT if there is none. An arity of -1 stands for any. "/" is DIV, and is for floats alone.
ExprKind expr_kind_spelled(const char *word, int arity);

typedef struct Expr Expr;
typedef LIST(const Expr *) ExprList;

// What an expression holds, at any depth.
enum {
  HOLDS_LOAD = 1,
  HOLDS_CHECK = 2,
  HOLDS_HINT = 4,
  HOLDS_DIVISION = 8,
  HOLDS_WORKER = 16,
  HOLDS_SELECT = 32
};

struct Expr {
  ExprKind kind;
  DType type;
  uint16_t lanes; // 1 for a scalar
  uint16_t holds;
  int size;           // nodes, counted as a tree; saturates
  uint64_t variables; // one bit of each variable's name hash: a quick "does not use"
  union {
    Scalar constant;
    Name name;                   // VARIABLE
    const struct Buffer *buffer; // LOAD, ADDRESS
    int64_t check;               // CHECKED: its number in the kernel
  };
  union {
    const Expr *operands[3];
    ExprList indices;
    const Expr *value;
    struct {
      const Expr *left, *right, *addend;
    };
    struct {
      const Expr *condition, *then, *otherwise;
    };
    struct {
      const Expr *base, *stride;
    };
    struct {
      const Expr *access, *active; // a vector LOAD, and a scalar index of any value
    };
  };
};

// Leaves.
const Expr *expr_constant(Context *c, DType type, Scalar value);
const Expr *expr_number(Context *c, DType type, double value); // converted as a cast would
const Expr *expr_integer(Context *c, DType type, int64_t value);
const Expr *expr_index(Context *c, int64_t value);
const Expr *expr_bool(Context *c, bool value);
const Expr *expr_variable(Context *c, const char *name, DType type, int lanes);
const Expr *expr_index_variable(Context *c, const char *name);
const Expr *expr_worker(Context *c);

// Any kind whose type follows from its operands. A scalar beside a vector is splatted.
const Expr *expr_unary(Context *c, ExprKind kind, const Expr *value);
const Expr *expr_binary(Context *c, ExprKind kind, const Expr *left, const Expr *right);
const Expr *expr_ternary(Context *c, ExprKind kind, const Expr *a, const Expr *b, const Expr *d);

const Expr *expr_load(Context *c, const struct Buffer *buffer, ExprList indices);
const Expr *expr_address(Context *c, const struct Buffer *buffer, const Expr *offset);
const Expr *expr_cast(Context *c, DType type, const Expr *value);
const Expr *expr_bitcast(Context *c, DType type, const Expr *value);
const Expr *expr_splat(Context *c, const Expr *value, int lanes);
const Expr *expr_ramp(Context *c, const Expr *base, const Expr *stride, int lanes);
const Expr *expr_checked(Context *c, int64_t check, const Expr *condition, const Expr *value,
                         const Expr *safe);

// The operands of any kind, a load's indices included; and the same node over other operands.
ExprList expr_operands(const Expr *e);
const Expr *expr_rebuild(Context *c, const Expr *e, ExprList operands);

#define EXPR_BINARY(function, kind)                                                                \
  static inline const Expr *function(Context *c, const Expr *left, const Expr *right) {            \
    return expr_binary(c, kind, left, right);                                                      \
  }
EXPR_BINARY(expr_add, EXPR_ADD)
EXPR_BINARY(expr_sub, EXPR_SUB)
EXPR_BINARY(expr_mul, EXPR_MUL)
EXPR_BINARY(expr_floor_div, EXPR_FLOOR_DIV)
EXPR_BINARY(expr_floor_mod, EXPR_FLOOR_MOD)
EXPR_BINARY(expr_min, EXPR_MIN)
EXPR_BINARY(expr_max, EXPR_MAX)
EXPR_BINARY(expr_lt, EXPR_LT)
EXPR_BINARY(expr_le, EXPR_LE)
EXPR_BINARY(expr_eq, EXPR_EQ)
EXPR_BINARY(expr_and, EXPR_AND)
EXPR_BINARY(expr_or, EXPR_OR)
#undef EXPR_BINARY

// Where a lane of a shuffle comes from, counting the left operand's lanes and then the right's.
int shuffle_source(ExprKind kind, int lanes, int lane);

// What a reduction by ADD, MUL, MIN or MAX starts from: for MAX, the least value of the type.
const Expr *combiner_identity(Context *c, ExprKind combiner, DType type);

// Shorthands for indices.
const Expr *expr_offset(Context *c, const Expr *e, int64_t addend);
const Expr *expr_scale(Context *c, const Expr *e, int64_t factor);
const Expr *expr_ceil_div(Context *c, const Expr *dividend, const Expr *divisor);
const Expr *expr_product(Context *c, ExprList factors);
// 0 <= index < extent
const Expr *expr_within(Context *c, const Expr *index, const Expr *extent);

// The terms of a chain of `and` (none for true), and the chain of some terms.
ExprList expr_conjuncts(Context *c, const Expr *condition);
const Expr *expr_all(Context *c, ExprList conditions);
// The chain of those terms that use none of `variables`.
const Expr *condition_without(Context *c, const Expr *condition, ExprList variables);

static inline bool expr_is_constant(const Expr *e) { return e->kind == EXPR_CONSTANT; }
// Whether `e` reads no memory and makes no check, so that it may be evaluated anywhere, or never.
static inline bool expr_is_pure(const Expr *e) { return !(e->holds & (HOLDS_LOAD | HOLDS_CHECK)); }
// Whether `e` is finite if the elements that it reads are, short of overflow: it has no logarithm,
// no divisor that may be 0, and so on. Only then may its product with 0 stand for a skipped term.
bool expr_stays_finite(Context *c, const Expr *e);
// Whether `e` is this constant, of any type; true is 1.
bool expr_is(const Expr *e, int64_t value);
// A total order that depends on structure alone.
int expr_compare(const Expr *a, const Expr *b);

#endif
