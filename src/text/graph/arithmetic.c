// Python's operators. Numbers and lists fold; anything with a tensor in it calls an operator.
#include <math.h>
#include <string.h>

#include "text/graph/reader.h"
#include "text/script/object.h"

enum { MAX_REPEATED = 1 << 20 };

typedef struct Infix {
  const char *word;
  ExprKind kind; // on numbers
  const char *op, *op_on_bools;
} Infix;

static const Infix infixes[] = {
    {"+", EXPR_ADD, "Add", NULL},
    {"-", EXPR_SUB, "Sub", NULL},
    {"*", EXPR_MUL, "Mul", NULL},
    {"/", EXPR_DIV, "Div", NULL},
    {"//", EXPR_FLOOR_DIV, "Div", NULL},
    {"%", EXPR_FLOOR_MOD, "Mod", NULL},
    {"**", EXPR_POWER, "Pow", NULL},
    {"@", EXPR_CONSTANT, "MatMul", NULL},
    {"<", EXPR_LT, "Less", NULL},
    {"<=", EXPR_LE, "LessOrEqual", NULL},
    {">", EXPR_LT, "Greater", NULL},
    {">=", EXPR_LE, "GreaterOrEqual", NULL},
    {"==", EXPR_EQ, "Equal", "Equal"},
    {"!=", EXPR_NE, "Equal", "Equal"},
    {"&", EXPR_BIT_AND, "BitwiseAnd", "And"},
    {"|", EXPR_BIT_OR, "BitwiseOr", "Or"},
    {"^", EXPR_BIT_XOR, "BitwiseXor", "Xor"},
    {"<<", EXPR_SHIFT_LEFT, "BitShift", NULL},
    {">>", EXPR_SHIFT_RIGHT, "BitShift", NULL},
    {"and", EXPR_AND, "And", "And"},
    {"or", EXPR_OR, "Or", "Or"},
};

Term apply_cast(GraphReader *r, DType type, Term t, ValueList wish) {
  Context *c = r->c;
  t.weak = false;
  if (type == DTYPE_INDEX && t.kind != TERM_NUMBER)
    syntax_fail(c, t.at, "a tensor holds no `index`; cast it to int64");
  if (type == DTYPE_INDEX && expr_is_constant(t.number) && dtype_is_float(t.number->type) &&
      !(fabs(t.number->constant.real) < 0x1p63))
    syntax_fail(c, t.at, "no integer of 64 bits holds this");
  if (t.kind == TERM_NUMBER && dtype_class(type) != CLASS_HANDLE)
    t.number = expr_cast(c, type, t.number);
  if (t.kind == TERM_NUMBER && (type == DTYPE_INDEX || type == DTYPE_BOOL)) return t;
  if (!term_is_tensor(t)) return term_value(t.at, tensor_of_term(r, t, type, wish));
  if (term_dtype(t) == type) return t;
  Term to = {TERM_DTYPE, t.at, name_of(c, "to"), .dtype = type};
  return APPLY(r, t.at, "Cast", wish, t, to);
}

static const Expr *integer_power(Context *c, const Expr *base, int64_t exponent) {
  const Expr *product = expr_index(c, 1);
  FOR_RANGE (i, exponent) product = expr_mul(c, product, base);
  return product;
}

static const Expr *fold_bools(Context *c, ExprKind kind, const Expr *a, const Expr *b) {
  if (kind == EXPR_AND || kind == EXPR_BIT_AND) return expr_and(c, a, b);
  if (kind == EXPR_OR || kind == EXPR_BIT_OR) return expr_or(c, a, b);
  return expr_binary(c, kind == EXPR_EQ ? EXPR_EQ : EXPR_NE, a, b);
}

static const Expr *fold_numbers(GraphReader *r, const Syntax *at, const Infix *infix, Term x,
                                Term y) {
  Context *c = r->c;
  ExprKind kind = infix->kind;
  const Expr *a = x.number, *b = y.number;
  if (a->type == DTYPE_BOOL && b->type == DTYPE_BOOL && infix->op_on_bools)
    return fold_bools(c, kind, a, b);
  bool real = dtype_is_float(a->type) || dtype_is_float(b->type);
  bool on_bits = kind >= EXPR_BIT_AND && kind <= EXPR_SHIFT_RIGHT;
  if (kind == EXPR_CONSTANT || kind == EXPR_AND || kind == EXPR_OR || (real && on_bits))
    syntax_fail(c, at, "`%s` does not take %s and %s", infix->word, term_describe(c, x),
                term_describe(c, y));
  bool small = expr_is_constant(b) && b->constant.integer >= 0 && b->constant.integer < 63;
  if (kind == EXPR_SHIFT_LEFT || kind == EXPR_SHIFT_RIGHT) {
    if (!small) syntax_fail(c, y.at, "a number is shifted by a constant from 0 to 62");
    b = expr_index(c, INT64_C(1) << b->constant.integer);
    return expr_binary(c, kind == EXPR_SHIFT_LEFT ? EXPR_MUL : EXPR_FLOOR_DIV,
                       expr_cast(c, DTYPE_INDEX, a), b);
  }
  real |= kind == EXPR_DIV || (kind == EXPR_POWER && !small);
  DType type = real ? DTYPE_FLOAT64 : on_bits ? DTYPE_INT64 : DTYPE_INDEX;
  if (kind == EXPR_DIV || kind == EXPR_FLOOR_DIV || kind == EXPR_FLOOR_MOD)
    add_check(r, at, expr_cast(c, DTYPE_BOOL, b), (Message){.text = "this divides by zero"});
  a = expr_cast(c, type, a), b = expr_cast(c, type, b);
  if (kind == EXPR_POWER && !real) return integer_power(c, a, b->constant.integer);
  if (*infix->word == '>') return expr_binary(c, kind, b, a);
  const Expr *result = expr_binary(c, kind, a, b);
  return on_bits ? expr_cast(c, DTYPE_INDEX, result) : result;
}

// Of terms that hold no tensor.
static const Expr *equality(GraphReader *r, Term a, Term b) {
  Context *c = r->c;
  if (a.kind == TERM_NUMBER && b.kind == TERM_NUMBER)
    return apply_infix(r, a.at, "==", a, b, NO_WISH).number;
  if (a.kind == TERM_DTYPE && b.kind == TERM_STRING)
    return expr_bool(c, string_equal(dtype_name(a.dtype), b.string));
  if (a.kind == TERM_STRING && b.kind == TERM_DTYPE) return equality(r, b, a);
  if (a.kind == TERM_VALUE || b.kind == TERM_VALUE)
    term_refuse(c, a.kind == TERM_VALUE ? a : b, "something that is known at compile time");
  if (!term_has_items(a) || !term_has_items(b)) return expr_bool(c, terms_same(a, b));
  const Expr *all = expr_bool(c, a.items.count == b.items.count);
  FOR_RANGE (i, a.items.count == b.items.count ? a.items.count : 0)
    all = expr_and(c, all, equality(r, a.items.items[i], b.items.items[i]));
  return all;
}

static Term fold_others(GraphReader *r, const Syntax *at, const Infix *infix, Term a, Term b) {
  Context *c = r->c;
  if (infix->kind == EXPR_EQ) return term_number(at, equality(r, a, b));
  if (infix->kind == EXPR_NE) return term_number(at, expr_unary(c, EXPR_NOT, equality(r, a, b)));
  if (infix->kind == EXPR_ADD && term_has_items(a) && term_has_items(b)) {
    APPEND(c, a.items, b.items);
    return a;
  }
  Term list = term_has_items(a) ? a : b, times = term_has_items(a) ? b : a;
  if (infix->kind != EXPR_MUL || !term_has_items(list) || term_dtype(times) != DTYPE_INT64)
    syntax_fail(c, at, "`%s` does not take %s and %s; `float32([...])` makes a tensor of a list",
                infix->word, term_describe(c, a), term_describe(c, b));
  int64_t count = term_constant(c, times);
  if (count > MAX_REPEATED / (list.items.count + 1))
    syntax_fail(c, at, "this list is too long; Expand and Tile repeat a tensor");
  Term repeated = {list.kind, at, .items = {0}};
  for (int64_t i = 0; i < count; i++) APPEND(c, repeated.items, list.items);
  return repeated;
}

static NumberType promotes_as(Term t) {
  DType type = term_dtype(t);
  if ((t.kind == TERM_VALUE && !t.weak) || type == DTYPE_BOOL || type == DTYPE_UINT64)
    return (NumberType){type, false};
  if (dtype_is_float(type)) return (NumberType){DTYPE_FLOAT64, true};
  return (NumberType){DTYPE_INDEX, t.kind != TERM_VALUE};
}

static DType promote(Context *c, const Syntax *at, NumberType a, NumberType b) {
  NumberType common;
  if (!number_promote(a, b, &common))
    syntax_fail(c, at, "no type holds both %s and %s; cast one side", dtype_name(a.type),
                dtype_name(b.type));
  if (common.type == DTYPE_INDEX) return DTYPE_INT64;
  return common.weak && dtype_is_float(common.type) ? DTYPE_FLOAT32 : common.type;
}

DType common_dtype(Context *c, Term a, Term b) {
  return promote(c, a.at, promotes_as(a), promotes_as(b));
}

DType real_dtype(Context *c, const Syntax *at, DType type) {
  if (dtype_is_float(type)) return type;
  return promote(c, at, (NumberType){type, false}, (NumberType){DTYPE_FLOAT32, false});
}

Term operand_as(GraphReader *r, DType type, Term t) {
  if (term_is_tensor(t)) return apply_cast(r, type, t, NO_WISH);
  return term_value(t.at, tensor_of_term(r, t, type, NO_WISH));
}

// ONNX's Div truncates, which is one too many exactly where the two remainders differ.
static Term floor_divide(GraphReader *r, const Syntax *at, Term a, Term b, ValueList wish) {
  Context *c = r->c;
  DType type = term_dtype(a);
  if (dtype_class(type) == CLASS_UNSIGNED) return APPLY(r, at, "Div", wish, a, b);
  Term quotient = APPLY(r, at, "Div", NO_WISH, a, b);
  if (dtype_is_float(type)) return APPLY(r, at, "Floor", wish, quotient);
  Term floored = APPLY(r, at, "Mod", NO_WISH, a, b);
  Term truncated =
      APPLY(r, at, "Mod", NO_WISH, a, b, with_keyword(c, "fmod", term_integer(c, at, 1)));
  return apply_infix(r, at, "-", quotient, apply_infix(r, at, "!=", floored, truncated, NO_WISH),
                     wish);
}

static Term apply_to_tensors(GraphReader *r, const Syntax *at, const Infix *infix, Term a, Term b,
                             ValueList wish) {
  Context *c = r->c;
  DType type = common_dtype(c, a, b);
  if (infix->kind == EXPR_DIV && !dtype_is_float(type))
    type = term_is_weak(a) && term_is_weak(b) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
  if (type == DTYPE_BOOL && !infix->op_on_bools) type = DTYPE_INT64;
  a = operand_as(r, type, a);
  b = operand_as(r, type, b);
  if (infix->kind == EXPR_FLOOR_DIV) return floor_divide(r, at, a, b, wish);
  if (infix->kind == EXPR_NE)
    return APPLY(r, at, "Not", wish, APPLY(r, at, "Equal", NO_WISH, a, b));
  if (infix->kind == EXPR_SHIFT_LEFT || infix->kind == EXPR_SHIFT_RIGHT) {
    Term way = {TERM_STRING, at, .string = infix->kind == EXPR_SHIFT_LEFT ? "LEFT" : "RIGHT"};
    return APPLY(r, at, infix->op, wish, a, b, with_keyword(c, "direction", way));
  }
  return APPLY(r, at, type == DTYPE_BOOL ? infix->op_on_bools : infix->op, wish, a, b);
}

Term apply_infix(GraphReader *r, const Syntax *at, const char *word, Term a, Term b,
                 ValueList wish) {
  const Infix *infix = infixes;
  while (!string_equal(infix->word, word)) EXPECT(r->c, ++infix < infixes + COUNT_OF(infixes));
  if (a.kind == TERM_NUMBER && b.kind == TERM_NUMBER)
    return term_number(at, fold_numbers(r, at, infix, a, b));
  if (!term_is_tensor(a) && !term_is_tensor(b)) return fold_others(r, at, infix, a, b);
  Term result = apply_to_tensors(r, at, infix, a, b, wish);
  result.weak = term_is_weak(a) && term_is_weak(b);
  return result;
}

// `is`, `is not`, `in` and `not in`.
static Term evaluate_test(GraphReader *r, const Syntax *s, Term a, Term b) {
  Context *c = r->c;
  const Expr *holds = expr_bool(c, false);
  if (strncmp(s->word, "is", 2) == 0)
    holds = expr_bool(c, terms_same(a, b));
  else
    FOR_EACH (item, items_of(r, b)) holds = expr_or(c, holds, equality(r, a, item));
  return term_number(s, strstr(s->word, "not") ? expr_unary(c, EXPR_NOT, holds) : holds);
}

// `a and b` is `b if a else False`, so that `a` may guard `b`.
static Term evaluate_logic(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  bool is_and = *s->word == 'a';
  Term first = evaluate(r, s->left), test = condition_of(r, first);
  if (test.kind == TERM_NUMBER && expr_is_constant(test.number))
    return expr_is(test.number, is_and) ? evaluate(r, s->right) : first;
  Syntax settled = *s;
  settled.kind = SYNTAX_NAME;
  settled.word = name_of(c, is_and ? "False" : "True");
  const Syntax *other = CLONE(c, &settled);
  return choose_between(r, s, test, is_and ? s->right : other, is_and ? other : s->right);
}

Term evaluate_binary(GraphReader *r, const Syntax *s, ValueList wish) {
  if (string_equal(s->word, "and") || string_equal(s->word, "or")) return evaluate_logic(r, s);
  Term a = evaluate(r, s->left);
  Term b = evaluate(r, s->right);
  if (*s->word == 'i' || *s->word == 'n') return evaluate_test(r, s, a, b);
  return apply_infix(r, s, s->word, a, b, wish);
}

Term evaluate_unary(GraphReader *r, const Syntax *s, ValueList wish) {
  Context *c = r->c;
  if (*s->word == '*') syntax_fail(c, s, "`*` spreads a list over a call's arguments only");
  if (*s->word == 'n' && s->value->kind == SYNTAX_UNARY && s->value->word == s->word)
    return condition_of(r, evaluate(r, s->value->value));
  Term t = evaluate(r, s->value);
  if (*s->word == 'n') t = condition_of(r, t);
  if (t.kind != TERM_NUMBER && !term_is_tensor(t)) term_refuse(c, t, "a tensor or a number");
  if (*s->word == '+') return t;
  bool is_bool = term_dtype(t) == DTYPE_BOOL;
  if (term_is_tensor(t)) {
    Term result = APPLY(r, s, *s->word == '-' ? "Neg" : is_bool ? "Not" : "BitwiseNot", wish, t);
    result.weak = t.weak;
    return result;
  }
  if (*s->word == 'n') return term_number(s, expr_unary(c, EXPR_NOT, t.number));
  if (*s->word == '~') return apply_infix(r, s, "^", t, term_integer(c, s, -1), NO_WISH);
  return apply_infix(r, s, "*", t, term_integer(c, s, -1), NO_WISH);
}
