// The constructors of expressions. Each checks its operands, then tries the folds that need no
// facts.
#include "ir/expr.h"

#include <math.h>

#include "ir/arithmetic.h"
#include "ir/buffer.h"
#include "ir/dot.h"
#include "ir/intern.h"
#include "ir/polynomial.h"
#include "ir/spell.h"

const Expr *expr_constant(Context *c, DType type, Scalar value) {
  return expr_intern(c, &(Expr){EXPR_CONSTANT, type, 1, .constant = value});
}

static const Expr *converted(Context *c, DType from, DType to, Scalar value) {
  Scalar result;
  arithmetic_apply(EXPR_CAST, from, to, (const Scalar *[]){&value}, &result, 1);
  return expr_constant(c, to, result);
}

const Expr *expr_number(Context *c, DType type, double value) {
  return converted(c, DTYPE_FLOAT64, type, (Scalar){.real = value});
}

const Expr *expr_integer(Context *c, DType type, int64_t value) {
  return converted(c, DTYPE_INT64, type, (Scalar){value});
}

const Expr *expr_index(Context *c, int64_t value) {
  return expr_constant(c, DTYPE_INDEX, (Scalar){value});
}

const Expr *expr_bool(Context *c, bool value) {
  return expr_constant(c, DTYPE_BOOL, (Scalar){value});
}

const Expr *expr_variable(Context *c, const char *name, DType type, int lanes) {
  return expr_intern(c, &(Expr){EXPR_VARIABLE, type, (uint16_t)lanes, .name = name_of(c, name)});
}

const Expr *expr_index_variable(Context *c, const char *name) {
  return expr_variable(c, name, DTYPE_INDEX, 1);
}

const Expr *expr_worker(Context *c) { return expr_raw(c, EXPR_WORKER, DTYPE_INDEX, NULL, NULL); }

static void require(Context *c, bool holds, const char *what, const Expr *operand) {
  if (!holds)
    fail(c, ERROR_INVALID, "expected %s, but `%s` is %s", what, spell_expr(c, operand),
         spell_dtype(c, operand->type, operand->lanes));
}

static bool is_scalar_index(const Expr *e) { return e->type == DTYPE_INDEX && e->lanes == 1; }

const Expr *expr_splat(Context *c, const Expr *value, int lanes) {
  if (value->lanes == lanes) return value;
  require(c, value->lanes == 1, "a scalar, or as many lanes as the other operands have", value);
  return expr_intern(c, &(Expr){EXPR_SPLAT, value->type, (uint16_t)lanes, .value = value});
}

const Expr *expr_ramp(Context *c, const Expr *base, const Expr *stride, int lanes) {
  require(c, is_scalar_index(base), "an index", base);
  require(c, is_scalar_index(stride), "an index", stride);
  if (lanes == 1 || expr_is(stride, 0)) return expr_splat(c, base, lanes);
  return expr_intern(c,
                     &(Expr){EXPR_RAMP, DTYPE_INDEX, (uint16_t)lanes, .operands = {base, stride}});
}

const Expr *expr_load(Context *c, const Buffer *buffer, ExprList indices) {
  if (indices.count != buffer->shape.count)
    fail(c, ERROR_INVALID, "`%s` has %d axes, but is given %d indices", buffer->name,
         buffer->shape.count, indices.count);
  int lanes = buffer->lanes;
  FOR_EACH (index, indices) {
    require(c, index->type == DTYPE_INDEX, "an index", index);
    if (lanes == 1) lanes = index->lanes;
    require(c, index->lanes == 1 || index->lanes == lanes, "the other indices' lanes", index);
  }
  Expr load = {EXPR_LOAD, buffer->type, (uint16_t)lanes, .buffer = buffer, .indices = indices};
  return expr_intern(c, &load);
}

const Expr *expr_address(Context *c, const Buffer *buffer, const Expr *offset) {
  require(c, is_scalar_index(offset), "an index", offset);
  return expr_intern(c, &(Expr){EXPR_ADDRESS, DTYPE_ADDRESS, 1, .buffer = buffer, .value = offset});
}

static const Expr *arithmetic(Context *c, Expr e);

// An int64 that is really a size, as an index; or NULL. Shape arithmetic in models is done on int64
// tensors, and this is how it comes to obey the rules of algebra.
static const Expr *as_size(Context *c, const Expr *e) {
  if (e->type != DTYPE_INT64 || e->lanes != 1) return NULL;
  if (e->kind == EXPR_CAST && e->value->type == DTYPE_INDEX && !(e->holds & HOLDS_LOAD))
    return e->value;
  bool small =
      expr_is_constant(e) && e->constant.integer > INT32_MIN && e->constant.integer < INT32_MAX;
  return small ? expr_index(c, e->constant.integer) : NULL;
}

static double largest_coefficient(Context *c, const Expr *size) {
  double largest = 0;
  FOR_EACH (term, polynomial_terms(c, size))
    largest = fmax(largest, fabs((double)term.coefficient));
  return largest;
}

static const Expr *fold_sizes(Context *c, Expr e) {
  bool exact =
      (expr_info(e.kind)->flags & IS_COMPARISON) || e.kind == EXPR_ADD || e.kind == EXPR_SUB ||
      e.kind == EXPR_MUL || e.kind == EXPR_NEG || e.kind == EXPR_MIN || e.kind == EXPR_MAX ||
      e.kind == EXPR_SELECT ||
      ((e.kind == EXPR_FLOOR_DIV || e.kind == EXPR_FLOOR_MOD) && expr_is_constant(e.right));
  if (!exact) return NULL;
  for (int i = e.kind == EXPR_SELECT; i < expr_info(e.kind)->arity; i++) {
    e.operands[i] = as_size(c, e.operands[i]);
    if (!e.operands[i]) return NULL;
  }
  // A hash multiplies by large numbers and counts on wrapping, which an index does not do.
  if (e.kind == EXPR_MUL &&
      largest_coefficient(c, e.left) * largest_coefficient(c, e.right) > INT32_MAX)
    return NULL;
  DType type = e.type;
  if (type == DTYPE_INT64) e.type = DTYPE_INDEX;
  return expr_cast(c, type, arithmetic(c, e));
}

static const Expr *fold_constants(Context *c, const Expr *e) {
  const Scalar *values[3] = {0};
  ExprList operands = expr_operands(e);
  FOR_RANGE (i, operands.count) {
    if (!expr_is_constant(operands.items[i])) return NULL;
    values[i] = &operands.items[i]->constant;
  }
  Scalar result;
  arithmetic_apply(e->kind, LAST(operands)->type, e->type, values, &result, 1);
  return expr_constant(c, e->type, result);
}

// Arithmetic on splats stays scalar, and affine arithmetic on ramps gives a ramp.
static const Expr *fold_vectors(Context *c, const Expr *e) {
  Expr bases = *e, strides = *e;
  bases.lanes = strides.lanes = 1;
  int ramps = 0;
  FOR_RANGE (i, expr_info(e->kind)->arity) {
    const Expr *operand = e->operands[i];
    if (operand->kind != EXPR_SPLAT && operand->kind != EXPR_RAMP) return NULL;
    bool ramp = operand->kind == EXPR_RAMP;
    ramps += ramp;
    bases.operands[i] = ramp ? operand->base : operand->value;
    strides.operands[i] = ramp                  ? operand->stride
                          : e->kind == EXPR_MUL ? operand->value
                                                : expr_index(c, 0);
  }
  if (!ramps) return expr_splat(c, arithmetic(c, bases), e->lanes);
  bool affine = e->kind == EXPR_ADD || e->kind == EXPR_SUB || e->kind == EXPR_NEG ||
                (e->kind == EXPR_MUL && ramps == 1);
  return affine ? expr_ramp(c, arithmetic(c, bases), arithmetic(c, strides), e->lanes) : NULL;
}

static const Expr *fold_not(Context *c, const Expr *value) {
  if (value->kind == EXPR_NOT) return value->value;
  if (!(expr_info(value->kind)->flags & IS_COMPARISON) || !is_scalar_index(value->left))
    return NULL;
  if (value->kind == EXPR_LT) return expr_le(c, value->right, value->left);
  return expr_binary(c, value->kind == EXPR_EQ ? EXPR_NE : EXPR_EQ, value->left, value->right);
}

static const Expr *unsplatted(const Expr *e) { return e->kind == EXPR_SPLAT ? e->value : e; }

static const Expr *fold_logic(Context *c, const Expr *e) {
  if (e->kind == EXPR_NOT) return fold_not(c, e->value);
  if (e->kind == EXPR_SELECT) {
    const Expr *condition = unsplatted(e->condition);
    if (expr_is_constant(condition)) return expr_is(condition, true) ? e->then : e->otherwise;
    return e->then == e->otherwise && !(condition->holds & HOLDS_CHECK) ? e->then : NULL;
  }
  if (e->kind != EXPR_AND && e->kind != EXPR_OR) return NULL;
  bool neutral = e->kind == EXPR_AND;
  const Expr *left = unsplatted(e->left), *right = unsplatted(e->right);
  if (expr_is(left, neutral) || expr_is(right, !neutral)) return e->right;
  if (expr_is(right, neutral) || expr_is(left, !neutral) || left == right) return e->left;
  // Chains lean left, as they are read.
  if (e->right->kind != e->kind) return NULL;
  return expr_binary(c, e->kind, expr_binary(c, e->kind, e->left, e->right->left), e->right->right);
}

static bool casts_between_wide(const Expr *e) {
  return e->kind == EXPR_CAST && ((e->type == DTYPE_INT64 && e->value->type == DTYPE_INDEX) ||
                                  (e->type == DTYPE_INDEX && e->value->type == DTYPE_INT64));
}

static const Expr *arithmetic(Context *c, Expr e) {
  if (e.kind == EXPR_CAST && casts_between_wide(e.value))
    return expr_cast(c, e.type, e.value->value);
  const Expr *folded = fold_logic(c, &e);
  if (!folded && e.lanes > 1) folded = fold_vectors(c, &e);
  if (!folded && is_scalar_index(e.left) && e.kind != EXPR_CAST && e.kind != EXPR_BITCAST)
    folded = polynomial_combine(c, e.kind, e.left, e.right);
  if (!folded) folded = fold_constants(c, &e);
  if (!folded) folded = fold_sizes(c, e);
  return folded ? folded : expr_intern(c, &e);
}

const Expr *expr_cast(Context *c, DType type, const Expr *value) {
  if (value->type == type) return value;
  require(c, dtype_class(value->type) != CLASS_HANDLE, "a number", value);
  require(c, type != DTYPE_STRING, "a string", value);
  return arithmetic(c, (Expr){EXPR_CAST, type, value->lanes, .value = value});
}

const Expr *expr_bitcast(Context *c, DType type, const Expr *value) {
  if (value->type == type) return value;
  // An element of less than a byte is the low bits of one.
  require(c, dtype_bytes(type) == dtype_bytes(value->type), "a type of the same width", value);
  return arithmetic(c, (Expr){EXPR_BITCAST, type, value->lanes, .value = value});
}

// Gives the operands from `first` on one type and the node's lanes.
static void unify(Context *c, Expr *e, int first) {
  int arity = expr_info(e->kind)->arity;
  e->type = e->operands[arity - 1]->type;
  e->lanes = 1;
  FOR_RANGE (i, arity)
    if (e->operands[i]->lanes > e->lanes) e->lanes = e->operands[i]->lanes;
  for (int i = first; i < arity; i++) {
    require(c, e->operands[i]->type == e->type, dtype_name(e->type), e->operands[i]);
    e->operands[i] = expr_splat(c, e->operands[i], e->lanes);
  }
}

static const Expr *checked_arithmetic(Context *c, Expr e) {
  unify(c, &e, 0);
  int flags = expr_info(e.kind)->flags;
  bool logical = e.kind == EXPR_AND || e.kind == EXPR_OR || e.kind == EXPR_NOT;
  bool bitwise = e.kind >= EXPR_BIT_AND && e.kind <= EXPR_POPCOUNT;
  require(c, e.type != DTYPE_STRING || e.kind == EXPR_EQ || e.kind == EXPR_NE, "a number", e.left);
  require(c, !logical || e.type == DTYPE_BOOL, "bool", e.left);
  require(c, !bitwise || !dtype_is_float(e.type), "an integer", e.left);
  require(c, !(flags & IS_MATH) || dtype_is_float(e.type), "a float", e.left);
  require(c, e.kind != EXPR_BROADCAST || e.type == DTYPE_INDEX, "an index", e.left);
  require(c, !dot_of_kind(e.kind) || e.type == DTYPE_INT32, "int32", e.left);
  if (flags & IS_COMPARISON) e.type = DTYPE_BOOL;
  return arithmetic(c, e);
}

static const Expr *words(Context *c, const Expr *value) {
  int bits = dtype_bits(value->type);
  require(c,
          dtype_is_integer(value->type) && (bits == 8 || bits == 16) && bits * value->lanes >= 32,
          "integers of 8 or 16 bits that fill a word", value);
  return expr_intern(c, &(Expr){EXPR_WORDS, DTYPE_INT32, bits * value->lanes / 32, .value = value});
}

const Expr *expr_unary(Context *c, ExprKind kind, const Expr *value) {
  if (kind == EXPR_WORDS) return words(c, value);
  if (kind == EXPR_LANE_SUM || kind == EXPR_LANE_MIN || kind == EXPR_LANE_MAX)
    return value->lanes == 1 ? value : expr_raw(c, kind, value->type, value, NULL);
  if (expr_info(kind)->flags & IS_HINT) {
    require(c, value->type == DTYPE_BOOL, "bool", value);
    if (expr_is_constant(value)) return value;
    return expr_intern(c, &(Expr){kind, DTYPE_BOOL, value->lanes, .value = value});
  }
  EXPECT(c, expr_info(kind)->arity == 1 && kind != EXPR_CAST && kind != EXPR_BITCAST);
  EXPECT(c, expr_info(kind)->flags & IS_ARITHMETIC);
  return checked_arithmetic(c, (Expr){.kind = kind, .value = value});
}

static const Expr *partial(Context *c, const Expr *access, const Expr *active) {
  require(c, access->kind == EXPR_LOAD, "a load", access);
  require(c, is_scalar_index(active), "an index", active);
  if (expr_is_constant(active) && active->constant.integer >= access->lanes) return access;
  Expr e = {EXPR_PARTIAL, access->type, access->lanes, .operands = {access, active}};
  return expr_intern(c, &e);
}

int shuffle_source(ExprKind kind, int lanes, int lane) {
  if (kind == EXPR_EVEN_LANES || kind == EXPR_ODD_LANES) return 2 * lane + (kind == EXPR_ODD_LANES);
  int zipped = kind == EXPR_ZIP_HIGH ? lanes + lane : lane;
  return zipped % 2 * lanes + zipped / 2;
}

static const Expr *shuffle(Context *c, Expr e) {
  unify(c, &e, 0);
  require(c, e.lanes > 1, "a vector", e.left);
  return expr_intern(c, &e);
}

const Expr *expr_binary(Context *c, ExprKind kind, const Expr *left, const Expr *right) {
  if (expr_info(kind)->flags & IS_SHUFFLE)
    return shuffle(c, (Expr){.kind = kind, .operands = {left, right}});
  if (kind == EXPR_PARTIAL) return partial(c, left, right);
  EXPECT(c, expr_info(kind)->arity == 2 && (expr_info(kind)->flags & IS_ARITHMETIC));
  return checked_arithmetic(c, (Expr){.kind = kind, .operands = {left, right}});
}

static const Expr *choice(Context *c, Expr e) {
  require(c, e.condition->type == DTYPE_BOOL, "bool", e.condition);
  unify(c, &e, 1);
  if (e.kind == EXPR_SELECT) {
    e.condition = expr_splat(c, e.condition, e.lanes);
    return arithmetic(c, e);
  }
  require(c, e.condition->lanes == 1, "a scalar condition", e.condition);
  if (expr_is(e.condition, true)) return e.then;
  bool only_otherwise =
      expr_is(e.condition, false) || (e.then == e.otherwise && !(e.condition->holds & HOLDS_CHECK));
  return e.kind == EXPR_CONDITIONAL && only_otherwise ? e.otherwise : expr_intern(c, &e);
}

const Expr *expr_ternary(Context *c, ExprKind kind, const Expr *a, const Expr *b, const Expr *d) {
  EXPECT(c, expr_info(kind)->arity == 3 && kind != EXPR_CHECKED);
  Expr e = {.kind = kind, .operands = {a, b, d}};
  return kind == EXPR_SELECT || kind == EXPR_CONDITIONAL ? choice(c, e) : checked_arithmetic(c, e);
}

const Expr *expr_checked(Context *c, int64_t check, const Expr *condition, const Expr *value,
                         const Expr *safe) {
  return choice(c, (Expr){EXPR_CHECKED, .check = check, .operands = {condition, value, safe}});
}

const Expr *expr_rebuild(Context *c, const Expr *e, ExprList operands) {
  if (LISTS_EQUAL(operands, expr_operands(e))) return e;
  const Expr *const *o = operands.items;
  if (e->kind == EXPR_LOAD) return expr_load(c, e->buffer, operands);
  if (e->kind == EXPR_ADDRESS) return expr_address(c, e->buffer, o[0]);
  if (e->kind == EXPR_CAST) return expr_cast(c, e->type, o[0]);
  if (e->kind == EXPR_BITCAST) return expr_bitcast(c, e->type, o[0]);
  if (e->kind == EXPR_SPLAT) return expr_splat(c, o[0], e->lanes);
  if (e->kind == EXPR_RAMP) return expr_ramp(c, o[0], o[1], e->lanes);
  if (e->kind == EXPR_CHECKED) return expr_checked(c, e->check, o[0], o[1], o[2]);
  if (operands.count == 1) return expr_unary(c, e->kind, o[0]);
  if (operands.count == 2) return expr_binary(c, e->kind, o[0], o[1]);
  return expr_ternary(c, e->kind, o[0], o[1], o[2]);
}
