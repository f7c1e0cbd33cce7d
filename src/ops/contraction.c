// Products of matrices, and Einstein's summation.
#include "ops/contraction.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

// A matrix or a stack of them, read at the product's axes. A vector lacks the axis `outer`.
static const Expr *read_factor(Definition *d, Tensor t, ExprList batch, const Expr *outer,
                               const Expr *inner, bool inner_first) {
  Context *c = d->c;
  if (rank(t) == 1) return tensor_at(d, t, LIST_OF(c, ExprList, inner));
  t = tensor_stretch(d, t, exprs_join(c, batch, SLICE(t.shape, rank(t) - 2, rank(t))));
  ExprList own =
      inner_first ? LIST_OF(c, ExprList, inner, outer) : LIST_OF(c, ExprList, outer, inner);
  return tensor_at(d, t, exprs_join(c, places(d, 0, batch.count), own));
}

// The terms of NumPy's matmul, with the sum's axis last. They are `b`'s elements, and `a`'s go to
// `left`.
static Tensor line_up(Definition *d, Tensor a, Tensor b, const Expr **left) {
  Context *c = d->c;
  require_rank(d, "a", a, 1, MAX_RANK);
  require_rank(d, "b", b, 1, MAX_RANK);
  const Expr *columns = LAST(a.shape), *rows = extent(b, rank(b) > 1 ? rank(b) - 2 : 0);
  Message mismatch = {
      "the left factor has {} columns and the right one {} rows; they must be equal",
      LIST_OF(c, ExprList, columns, rows)};
  const Expr *depth = require_equal(d, columns, rows, mismatch);
  ExprList batch = shape_broadcast(d, SLICE(a.shape, 0, rank(a) > 2 ? rank(a) - 2 : 0),
                                   SLICE(b.shape, 0, rank(b) > 2 ? rank(b) - 2 : 0));
  Tensor terms = {0};
  FOR_RANGE (axis, batch.count)
    tensor_add_axis(d, &terms, format(c, "b%d", axis), batch.items[axis]);
  const Expr *i = rank(a) > 1 ? tensor_add_axis(d, &terms, "i", extent(a, rank(a) - 2)) : NULL;
  const Expr *j = rank(b) > 1 ? tensor_add_axis(d, &terms, "j", LAST(b.shape)) : NULL;
  const Expr *k = tensor_add_axis(d, &terms, "k", depth);
  *left = read_factor(d, a, batch, i, k, false);
  terms.value = read_factor(d, b, batch, j, k, true);
  return terms;
}

Tensor contraction_multiply(Definition *d, Tensor a, Tensor b) {
  const Expr *left;
  Tensor terms = line_up(d, a, b, &left);
  terms.value = expr_mul(d->c, left, terms.value);
  return tensor_fold(d, "matmul", EXPR_ADD, terms, rank(terms) - 1);
}

static void matmul(Definition *d) {
  call_yield(d, contraction_multiply(d, call_tensor(d, "a"), call_tensor(d, "b")));
}

// A second definition of MatMul(Softmax(a), b), which passes over each row of `a` once. With
// `nan_as_zero`, a row whose softmax is NaN, as when it is masked whole, has the weights 0.
static void online_softmax_product(Definition *d) {
  const Expr *score;
  Tensor terms = line_up(d, call_tensor(d, "a"), call_tensor(d, "b"), &score);
  Weighed weighed = tensor_fold_online(d, terms, score);
  const Expr *sum = weighed.sum.value, *total = weighed.total.value;
  weighed.sum.value =
      call_integer(d, "nan_as_zero")
          ? quote(d->c, "select(_2 == _2, _1 / select(_2 == 0, 1, _2), 0)", sum, total)
          : quote(d->c, "_1 / select(_3 > 0, _2, 1)", sum, total, LAST(terms.shape));
  call_yield(d, weighed.sum);
}

static Tensor transposed_if(Definition *d, const char *flag, Tensor t) {
  if (!call_integer(d, flag) || rank(t) < 2) return t;
  IntegerList order = axes_between(d->c, 0, rank(t) - 2);
  APPEND(d->c, order, LIST_OF(d->c, IntegerList, rank(t) - 1, rank(t) - 2));
  return tensor_transpose(d, t, order);
}

static Tensor scaled_by(Definition *d, const char *name, Tensor t) {
  double factor = call_attribute(d, name)->real;
  if (factor != floor(factor) && !dtype_is_float(t.value->type))
    unsupported(d, "'%s' is %g; with integers it must be whole", name, factor);
  if (factor != 1) t.value = expr_mul(d->c, call_scalar(d, name, t.value->type), t.value);
  return t;
}

static void gemm(Definition *d) {
  Tensor a = call_tensor(d, "a"), b = call_tensor(d, "b"), bias = call_tensor(d, "bias");
  if (d->op->since < 29) require_rank(d, "a", a, 2, 2);
  require_rank(d, "b", b, 2, 2);
  Tensor y = contraction_multiply(d, transposed_if(d, "transA", a), transposed_if(d, "transB", b));
  y = scaled_by(d, "alpha", y);
  if (bias.value && call_attribute(d, "beta")->real != 0) {
    bias = tensor_fit(d, "bias", bias, y.shape);
    y = compute(d, "_1 + _2", y, scaled_by(d, "beta", bias));
  }
  call_yield(d, y);
}

// Einsum. A subscript is a letter, or a number below MAX_RANK for an axis that `...` stands for,
// counted from the last.
enum { SUBSCRIPT_COUNT = 128 };

typedef struct Factor {
  Tensor tensor;
  IntegerList subscripts;
} Factor;

typedef LIST(Factor) FactorList;

_Noreturn static void bad_equation(Definition *d, const char *reason) {
  invalid(d, "the equation %s %s", spell_string(d->c, call_attribute(d, "equation")->string),
          reason);
}

// Reads a term up to the next `,` or `->`. An ellipsis stands for `hidden` axes.
static IntegerList read_term(Definition *d, const char **cursor, int hidden) {
  const char *begin = *cursor, *end = begin + strcspn(begin, ",-");
  IntegerList subscripts = {0};
  bool dotted = false;
  for (const char *p = begin; p < end; p++) {
    if (isascii(*p) && isalpha(*p)) {
      PUSH(d->c, subscripts, (unsigned char)*p);
    } else if (!dotted && !strncmp(p, "...", 3)) {
      for (int back = hidden - 1; back >= 0; back--) PUSH(d->c, subscripts, back);
      dotted = true;
      p += 2;
    } else if (*p != ' ') {
      bad_equation(d, "has a term that is not letters and at most one '...'");
    }
  }
  *cursor = end;
  return subscripts;
}

static FactorList read_factors(Definition *d, const char **cursor) {
  FactorList factors = {0};
  FOR_EACH (t, call_tensors(d)) {
    if (factors.count && *(*cursor)++ != ',')
      bad_equation(d, "has fewer terms than there are inputs");
    const char *again = *cursor;
    int hidden = rank(t) - read_term(d, &again, 0).count;
    IntegerList subscripts = read_term(d, cursor, hidden);
    if (subscripts.count != rank(t))
      bad_equation(d, format(d->c, "has %d subscripts for input %d, whose rank is %d",
                             subscripts.count, factors.count, rank(t)));
    PUSH(d->c, factors, (Factor){t, subscripts});
  }
  if (**cursor == ',') bad_equation(d, "has more terms than there are inputs");
  return factors;
}

static IntegerList read_result(Definition *d, const char *cursor, FactorList factors) {
  int uses[SUBSCRIPT_COUNT] = {0}, hidden = 0;
  FOR_EACH (factor, factors)
    FOR_EACH (subscript, factor.subscripts) uses[subscript]++;
  while (hidden < MAX_RANK && uses[hidden]) hidden++;
  IntegerList result = {0};
  if (!*cursor) {
    while (hidden--) PUSH(d->c, result, hidden);
    for (int letter = 'A'; letter <= 'z'; letter++)
      if (uses[letter] == 1) PUSH(d->c, result, letter);
    return result;
  }
  if (strncmp(cursor, "->", 2)) bad_equation(d, "has a '-' that is not part of '->'");
  cursor += 2;
  result = read_term(d, &cursor, hidden);
  if (*cursor) bad_equation(d, "has more than one term after '->'");
  FOR_RANGE (i, result.count)
    if (!uses[result.items[i]] || INDEX_OF(result, result.items[i]) != i)
      bad_equation(d, "has a subscript in its result that repeats, or that no input has");
  return result;
}

// Multiplies the factors, and sums over every subscript but those `kept`.
static Factor contract(Definition *d, FactorList factors, IntegerList kept) {
  Context *c = d->c;
  IntegerList all = kept;
  FOR_EACH (factor, factors)
    FOR_EACH (subscript, factor.subscripts) PUSH_UNIQUE(c, all, subscript);
  Tensor terms = {.shape = exprs_repeat(c, expr_index(c, 1), all.count)};
  FOR_EACH (factor, factors) {
    FOR_RANGE (axis, rank(factor.tensor)) {
      const Expr **size = &terms.shape.items[INDEX_OF(all, factor.subscripts.items[axis])];
      ExprList own = SLICE(factor.tensor.shape, axis, axis + 1);
      *size = shape_broadcast(d, LIST_OF(c, ExprList, *size), own).items[0];
    }
  }
  FOR_EACH (factor, factors) {
    ExprList shape = {0}, at = {0};
    FOR_EACH (subscript, factor.subscripts) {
      PUSH(c, shape, extent(terms, INDEX_OF(all, subscript)));
      PUSH(c, at, place(d, INDEX_OF(all, subscript)));
    }
    const Expr *value = tensor_at(d, tensor_stretch(d, factor.tensor, shape), at);
    terms.value = terms.value ? expr_mul(c, terms.value, value) : value;
  }
  bool sums = all.count > kept.count;
  return (Factor){sums ? tensor_fold(d, "einsum", EXPR_ADD, terms, kept.count)
                       : tensor_store(d, "einsum", terms),
                  kept};
}

// Two factors at a time, from the left.
static void einsum(Definition *d) {
  Context *c = d->c;
  const char *cursor = call_attribute(d, "equation")->string;
  FactorList factors = read_factors(d, &cursor);
  IntegerList result = read_result(d, cursor, factors);
  while (factors.count > 2) {
    IntegerList wanted = result, kept = {0};
    FOR_EACH (later, SLICE(factors, 2, factors.count)) APPEND(c, wanted, later.subscripts);
    FOR_EACH (factor, SLICE(factors, 0, 2))
      FOR_EACH (subscript, factor.subscripts)
        if (CONTAINS(wanted, subscript)) PUSH_UNIQUE(c, kept, subscript);
    factors.items[1] = contract(d, SLICE(factors, 0, 2), kept);
    factors = SLICE(factors, 1, factors.count);
  }
  call_yield(d, contract(d, factors, result).tensor);
}

#define GEMM "*, alpha=1.0, beta=1.0, transA=0, transB=0"

// clang-format off
const Operator contraction_operators[] = {
  {"MatMul", 1,  "a: number, b",                   .build = matmul},
  {"Gemm",   7,  "a: number, b, bias, " GEMM,      .build = gemm},
  {"Gemm",   11, "a: number, b, bias=None, " GEMM, .build = gemm},
  {"Gemm",   29, "a: number, b, bias=None, " GEMM, .build = gemm},
  {"Einsum", 12, "*x: number, equation: str",      .build = einsum},
  {"online_softmax_product", 1, "a: real, b, *, nan_as_zero=0", .build = online_softmax_product},
  {0},
};
// clang-format on
