// Writes expressions as Python would read them. A number is bare where a neighbour gives its type,
// as in `x[i] * 0.5`, and spelled with the type elsewhere: `float32(0.5)`.
#include "ir/spell.h"
#include "ir/strings.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/arithmetic.h"
#include "ir/polynomial.h"

Precedence spell_precedence(const char *word) {
  static const struct {
    const char *word;
    Precedence level;
  } operators[] = {
      {"+", PRECEDENCE_SUM},         {"-", PRECEDENCE_SUM},         {"*", PRECEDENCE_PRODUCT},
      {"/", PRECEDENCE_PRODUCT},     {"//", PRECEDENCE_PRODUCT},    {"%", PRECEDENCE_PRODUCT},
      {"@", PRECEDENCE_PRODUCT},     {"**", PRECEDENCE_POWER},      {"<", PRECEDENCE_COMPARISON},
      {"<=", PRECEDENCE_COMPARISON}, {">", PRECEDENCE_COMPARISON},  {">=", PRECEDENCE_COMPARISON},
      {"==", PRECEDENCE_COMPARISON}, {"!=", PRECEDENCE_COMPARISON}, {"and", PRECEDENCE_AND},
      {"or", PRECEDENCE_OR},         {"&", PRECEDENCE_BIT_AND},     {"|", PRECEDENCE_BIT_OR},
      {"^", PRECEDENCE_BIT_XOR},     {"<<", PRECEDENCE_SHIFT},      {">>", PRECEDENCE_SHIFT},
  };
  FOR_RANGE (i, COUNT_OF(operators))
    if (*operators[i].word == *word && string_equal(operators[i].word, word))
      return operators[i].level;
  return PRECEDENCE_NONE;
}

static bool reads_as(const char *digits, DType type, double value) {
  Scalar read = {.real = strtod(digits, NULL)}, rounded;
  arithmetic_apply(EXPR_CAST, DTYPE_FLOAT64, type, (const Scalar *[]){&read}, &rounded, 1);
  return rounded.real == value;
}

static const char *spell_real(Context *c, DType type, Scalar value) {
  const int64_t plain_nan = 0x7ff8000000000000;
  bool negative = signbit(value.real);
  if (isinf(value.real)) return negative ? "-inf" : "inf";
  if ((value.integer & INT64_MAX) == plain_nan) return negative ? "-nan" : "nan";
  if (isnan(value.real)) return format(c, "nan(0x%" PRIx64 ")", (uint64_t)value.integer);
  if (value.real == floor(value.real) && fabs(value.real) < 1e9)
    return format(c, "%.1f", value.real);
  char digits[32];
  int precision = 0;
  do snprintf(digits, sizeof digits, "%.*g", ++precision, value.real);
  while (precision < 17 && !reads_as(digits, type, value.real));
  return format(c, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

const char *spell_scalar(Context *c, DType type, Scalar value) {
  if (dtype_is_float(type)) return spell_real(c, type, value);
  if (type == DTYPE_STRING) return spell_string(c, string_text(c, value));
  if (type == DTYPE_BOOL) return value.integer ? "True" : "False";
  if (type == DTYPE_UINT64) return format(c, "%" PRIu64, (uint64_t)value.integer);
  return format(c, "%" PRId64, value.integer);
}

const char *spell_dtype(Context *c, DType type, int lanes) {
  return lanes > 1 ? format(c, "%sx%d", dtype_name(type), lanes) : dtype_name(type);
}

typedef struct Speller {
  Context *c;
  Text text;
} Speller;

static void add(Speller *s, const char *string) { text_add(s->c, &s->text, string); }
static void add_expr(Speller *s, const Expr *e, Precedence lowest);

// The constant that `e` has in every lane, or NULL.
static const Expr *number_in(const Expr *e) {
  if (e->kind == EXPR_SPLAT) e = e->value;
  return expr_is_constant(e) ? e : NULL;
}

static void add_number(Speller *s, const Expr *e) {
  const char *digits = spell_scalar(s->c, e->type, number_in(e)->constant);
  int size = (int)strlen(digits);
  if (size > 2 && string_equal(digits + size - 2, ".0") && !string_equal(digits, "-0.0")) size -= 2;
  if (e->lanes == 1 && (e->type == DTYPE_INDEX || e->type == DTYPE_BOOL))
    add(s, digits);
  else
    text_format(s->c, &s->text, "%s(%.*s)", spell_dtype(s->c, e->type, e->lanes), size, digits);
}

// Writes operand `i` of `e`. Those from `first_alike` on have one type.
static void add_operand(Speller *s, const Expr *e, int i, int first_alike, Precedence lowest) {
  const Expr *number = number_in(e->operands[i]);
  bool has_neighbour = false;
  for (int other = first_alike; other < expr_info(e->kind)->arity; other++)
    has_neighbour |= !number_in(e->operands[other]);
  if (number && has_neighbour && i >= first_alike)
    add(s, spell_scalar(s->c, number->type, number->constant));
  else
    add_expr(s, e->operands[i], lowest);
}

static void add_list(Speller *s, ExprList list) {
  FOR_RANGE (i, list.count) {
    if (i) add(s, ", ");
    add_expr(s, list.items[i], PRECEDENCE_NONE);
  }
}

static void add_subscript(Speller *s, const char *name, ExprList indices) {
  text_format(s->c, &s->text, "%s[%s", name, indices.count ? "" : "()");
  add_list(s, indices);
  add(s, "]");
}

static void add_factors(Speller *s, const Expr *product) {
  if (product->kind != EXPR_MUL) {
    add_expr(s, product, PRECEDENCE_SIGN);
    return;
  }
  add_factors(s, product->left);
  add(s, " * ");
  add_factors(s, product->right);
}

static void add_term(Speller *s, Term term, bool first) {
  bool subtracted = term.coefficient < 0 && term.coefficient != INT64_MIN;
  int64_t factor = subtracted ? -term.coefficient : term.coefficient;
  if (subtracted || !first) add(s, first ? "-" : subtracted ? " - " : " + ");
  if (!term.product)
    text_format(s->c, &s->text, "%" PRId64, factor);
  else if (factor == 1 && !(first && subtracted) && term.product->kind != EXPR_MUL)
    add_expr(s, term.product, PRECEDENCE_PRODUCT);
  else
    add_factors(s, term.product);
  if (term.product && factor != 1) text_format(s->c, &s->text, " * %" PRId64, factor);
}

static bool is_polynomial(const Expr *e) {
  return e->type == DTYPE_INDEX && e->lanes == 1 && (e->kind == EXPR_ADD || e->kind == EXPR_MUL);
}

// Leads with a positive term where there is one: `n - i`, not `-i + n`.
static void add_polynomial(Speller *s, const Expr *e) {
  TermList terms = polynomial_terms(s->c, e);
  int lead = 0;
  while (lead < terms.count && terms.items[lead].coefficient < 0) lead++;
  if (lead == terms.count) lead = 0;
  add_term(s, terms.items[lead], true);
  FOR_RANGE (i, terms.count)
    if (i != lead) add_term(s, terms.items[i], false);
}

// The symbol between the operands, or NULL.
static const char *infix_of(const Expr *e) {
  if (e->kind == EXPR_DIV) return dtype_is_float(e->type) ? "/" : NULL;
  return expr_info(e->kind)->flags & IS_INFIX ? expr_info(e->kind)->spelling : NULL;
}

static Precedence precedence_of(const Expr *e) {
  if (infix_of(e)) return spell_precedence(infix_of(e));
  if (e->kind == EXPR_CONDITIONAL) return PRECEDENCE_CONDITIONAL;
  if (e->kind == EXPR_NOT) return PRECEDENCE_NOT;
  return e->kind == EXPR_NEG ? PRECEDENCE_SIGN : PRECEDENCE_ATOM;
}

static void add_infix(Speller *s, const Expr *e) {
  Precedence level = precedence_of(e);
  add_operand(s, e, 0, 0, level == PRECEDENCE_COMPARISON ? level + 1 : level); // else a chain
  text_format(s->c, &s->text, " %s ", infix_of(e));
  add_operand(s, e, 1, 0, level + 1);
}

static void add_conditional(Speller *s, const Expr *e) {
  add_operand(s, e, 1, 1, PRECEDENCE_OR);
  add(s, " if ");
  add_expr(s, e->condition, PRECEDENCE_OR);
  add(s, " else ");
  add_operand(s, e, 2, 1, PRECEDENCE_CONDITIONAL);
}

static void add_call(Speller *s, const Expr *e) {
  const ExprInfo *info = expr_info(e->kind);
  add(s, e->kind == EXPR_CAST ? spell_dtype(s->c, e->type, e->lanes) : info->spelling);
  add(s, "(");
  if (e->kind == EXPR_BITCAST) text_format(s->c, &s->text, "%s, ", dtype_name(e->type));
  if (e->kind == EXPR_ADDRESS)
    text_format(s->c, &s->text, "%s, ", spell_name(s->c, e->buffer->name));
  bool chooses = e->kind == EXPR_SELECT || e->kind == EXPR_CHECKED;
  FOR_RANGE (i, info->arity) {
    if (i) add(s, ", ");
    add_operand(s, e, i, chooses ? 1 : 0, PRECEDENCE_NONE);
  }
  if (e->kind == EXPR_SPLAT || e->kind == EXPR_RAMP) text_format(s->c, &s->text, ", %d", e->lanes);
  if (e->kind == EXPR_CHECKED) text_format(s->c, &s->text, ", %" PRId64, e->check);
  add(s, ")");
}

static void add_expr(Speller *s, const Expr *e, Precedence lowest) {
  bool bracketed = precedence_of(e) < lowest;
  if (bracketed) add(s, "(");
  if (number_in(e)) {
    add_number(s, e);
  } else if (e->kind == EXPR_VARIABLE) {
    add(s, spell_name(s->c, e->name));
  } else if (e->kind == EXPR_LOAD) {
    add_subscript(s, spell_name(s->c, e->buffer->name), e->indices);
  } else if (e->kind == EXPR_NOT || e->kind == EXPR_NEG) {
    add(s, e->kind == EXPR_NOT ? "not " : "-");
    add_expr(s, e->value, precedence_of(e));
  } else if (e->kind == EXPR_CONDITIONAL) {
    add_conditional(s, e);
  } else if (is_polynomial(e)) {
    add_polynomial(s, e);
  } else if (infix_of(e)) {
    add_infix(s, e);
  } else {
    add_call(s, e);
  }
  if (bracketed) add(s, ")");
}

const char *spell_expr(Context *c, const Expr *e) {
  return spell_exprs(c, (ExprList){.items = &e, .count = 1});
}

const char *spell_exprs(Context *c, ExprList list) {
  Speller s = {.c = c};
  add_list(&s, list);
  return text_string(&s.text);
}

const char *spell_tensor(Context *c, DType element, ExprList shape) {
  Speller s = {.c = c};
  add_subscript(&s, dtype_name(element), shape);
  return text_string(&s.text);
}
