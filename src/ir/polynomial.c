// Sums of products: reading them out of expressions, arithmetic on them, and their one spelling.
#include "ir/polynomial.h"

#include <stdlib.h>

#include "base/integer.h"
#include "ir/intern.h"
#include "ir/walk.h"

enum { MAX_ATOMS = 32 };

static _Noreturn void overflow(Context *c) {
  fail(c, ERROR_UNSUPPORTED, "a size or an index does not fit in 64 bits");
}

static int64_t times(Context *c, int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product) || product == INT64_MIN) overflow(c);
  return product;
}

void sum_add_term(Context *c, Sum *sum, Term term) {
  if (!term.coefficient) return;
  FOR_RANGE (i, sum->count) {
    Term *like = &sum->terms[i];
    if (like->product != term.product) continue;
    if (__builtin_add_overflow(like->coefficient, term.coefficient, &like->coefficient) ||
        like->coefficient == INT64_MIN)
      overflow(c);
    if (!like->coefficient) *like = sum->terms[--sum->count];
    return;
  }
  if (sum->count == MAX_TERMS)
    fail(c, ERROR_UNSUPPORTED, "a size or an index is a sum of over %d terms", MAX_TERMS);
  sum->terms[sum->count++] = term;
}

void sum_add(Context *c, Sum *sum, const Expr *e, int64_t factor) {
  if (e->kind == EXPR_ADD || e->kind == EXPR_SUB) {
    sum_add(c, sum, e->left, factor);
    sum_add(c, sum, e->right, e->kind == EXPR_ADD ? factor : -factor);
  } else if (e->kind == EXPR_NEG) {
    sum_add(c, sum, e->value, -factor);
  } else if (expr_is_constant(e)) {
    sum_add_term(c, sum, (Term){times(c, e->constant.integer, factor), NULL});
  } else if (e->kind == EXPR_MUL && expr_is_constant(e->right)) {
    sum_add_term(c, sum, (Term){times(c, e->right->constant.integer, factor), e->left});
  } else {
    sum_add_term(c, sum, (Term){factor, e});
  }
}

const Expr *polynomial_term(Context *c, Term term) {
  if (!term.product || !term.coefficient) return expr_index(c, term.coefficient);
  if (term.coefficient == 1) return term.product;
  if (term.coefficient == -1) return expr_raw(c, EXPR_NEG, DTYPE_INDEX, term.product, NULL);
  return expr_raw(c, EXPR_MUL, DTYPE_INDEX, term.product, expr_index(c, term.coefficient));
}

// As a person writes an address: added terms first, large strides first, the constant last.
static int term_order(const void *left, const void *right) {
  const Term *a = left, *b = right;
  if (!a->product || !b->product) return !a->product - !b->product;
  if ((a->coefficient < 0) != (b->coefficient < 0)) return a->coefficient < 0 ? 1 : -1;
  if (a->coefficient != b->coefficient)
    return llabs(a->coefficient) > llabs(b->coefficient) ? -1 : 1;
  return expr_compare(a->product, b->product);
}

const Expr *sum_expr(Context *c, Sum *sum) {
  if (!sum->count) return expr_index(c, 0);
  qsort(sum->terms, (size_t)sum->count, sizeof(Term), term_order);
  const Expr *e = polynomial_term(c, sum->terms[0]);
  for (int i = 1; i < sum->count; i++) {
    Term term = sum->terms[i];
    const Expr *magnitude = polynomial_term(c, (Term){llabs(term.coefficient), term.product});
    e = expr_raw(c, term.coefficient < 0 ? EXPR_SUB : EXPR_ADD, DTYPE_INDEX, e, magnitude);
  }
  return e;
}

static void sum_read(Context *c, Sum *sum, const Expr *e) {
  sum->count = 0;
  sum_add(c, sum, e, 1);
}

TermList polynomial_terms(Context *c, const Expr *e) {
  Sum sum;
  sum_read(c, &sum, e);
  TermList terms = {sum.terms, sum.count, NULL};
  return LIST_COPY(c, terms);
}

int64_t polynomial_constant(const Expr *e) {
  if (expr_is_constant(e)) return e->constant.integer;
  if ((e->kind != EXPR_ADD && e->kind != EXPR_SUB) || !expr_is_constant(e->right)) return 0;
  return e->kind == EXPR_ADD ? e->right->constant.integer : -e->right->constant.integer;
}

typedef struct Atoms {
  int count;
  const Expr *items[MAX_ATOMS];
} Atoms;

static void atoms_add(Context *c, Atoms *atoms, const Expr *product) {
  if (!product) return;
  if (product->kind == EXPR_MUL) {
    atoms_add(c, atoms, product->left);
    product = product->right;
  }
  if (atoms->count == MAX_ATOMS) overflow(c);
  int i = atoms->count++;
  for (; i && expr_compare(atoms->items[i - 1], product) > 0; i--)
    atoms->items[i] = atoms->items[i - 1];
  atoms->items[i] = product;
}

static const Expr *atoms_product(Context *c, const Atoms *atoms) {
  const Expr *product = NULL;
  FOR_RANGE (i, atoms->count) {
    const Expr *atom = atoms->items[i];
    if (atom) product = product ? expr_raw(c, EXPR_MUL, DTYPE_INDEX, product, atom) : atom;
  }
  return product;
}

ExprList polynomial_atoms(Context *c, const Expr *product) {
  Atoms atoms = {0};
  atoms_add(c, &atoms, product);
  ExprList list = {atoms.items, atoms.count, NULL};
  return LIST_COPY(c, list);
}

static Term term_multiply(Context *c, Term a, Term b) {
  int64_t coefficient = times(c, a.coefficient, b.coefficient);
  if (!a.product || !b.product) return (Term){coefficient, a.product ? a.product : b.product};
  Atoms atoms = {0};
  atoms_add(c, &atoms, a.product);
  atoms_add(c, &atoms, b.product);
  return (Term){coefficient, atoms_product(c, &atoms)};
}

static bool term_divide(Context *c, Term a, Term b, Term *quotient) {
  if (a.coefficient % b.coefficient) return false;
  *quotient = (Term){a.coefficient / b.coefficient, a.product};
  if (!b.product) return true;
  Atoms atoms = {0}, divisors = {0};
  atoms_add(c, &atoms, a.product);
  atoms_add(c, &divisors, b.product);
  FOR_RANGE (i, divisors.count) {
    int at = INDEX_OF(atoms, divisors.items[i]);
    if (at < 0) return false;
    atoms.items[at] = NULL;
  }
  quotient->product = atoms_product(c, &atoms);
  return true;
}

static const Expr *multiply(Context *c, const Expr *left, const Expr *right) {
  Sum a, b, product;
  sum_read(c, &a, left);
  sum_read(c, &b, right);
  product.count = 0;
  FOR_RANGE (i, a.count)
    FOR_RANGE (j, b.count) sum_add_term(c, &product, term_multiply(c, a.terms[i], b.terms[j]));
  return sum_expr(c, &product);
}

// Whether taking `part` out of `sum` only shrinks a term that is there.
static bool sum_includes(const Sum *sum, Term part) {
  FOR_RANGE (i, sum->count)
    if (sum->terms[i].product == part.product)
      return sum->terms[i].coefficient / part.coefficient >= 1;
  return false;
}

// One step of long division, taken only if it adds no term to the rest.
static bool divide_once(Context *c, Sum *rest, const Sum *divisor, Sum *quotient) {
  FOR_RANGE (i, rest->count) {
    Term step;
    bool fits = term_divide(c, rest->terms[i], divisor->terms[0], &step);
    for (int j = 1; fits && j < divisor->count; j++)
      fits = sum_includes(rest, term_multiply(c, step, divisor->terms[j]));
    if (!fits) continue;
    sum_add_term(c, quotient, step);
    step.coefficient = -step.coefficient;
    FOR_RANGE (j, divisor->count) sum_add_term(c, rest, term_multiply(c, step, divisor->terms[j]));
    return true;
  }
  return false;
}

void polynomial_divide(Context *c, const Expr *e, const Expr *divisor, const Expr **quotient,
                       const Expr **rest) {
  Sum left, by, whole;
  sum_read(c, &left, e);
  sum_read(c, &by, divisor);
  whole.count = 0;
  while (by.count && divide_once(c, &left, &by, &whole)) continue;
  if (expr_is_constant(divisor) && by.count) {
    int64_t d = divisor->constant.integer;
    int64_t steps = integer_floor_div(polynomial_constant(e), d);
    if (polynomial_constant(e) % d) {
      sum_add_term(c, &whole, (Term){steps, NULL});
      sum_add_term(c, &left, (Term){times(c, -steps, d), NULL});
    }
  }
  *quotient = sum_expr(c, &whole);
  *rest = sum_expr(c, &left);
}

bool polynomial_linear(Context *c, const Expr *e, const Expr *atom, const Expr **slope,
                       const Expr **rest) {
  const Expr *others;
  polynomial_divide(c, e, atom, slope, &others);
  if (rest) *rest = others;
  return !expr_uses(c, *slope, atom) && !expr_uses(c, others, atom);
}

// The greatest common divisor of the coefficients, the constant term aside; 0 without any.
static int64_t sum_content(const Sum *sum) {
  int64_t content = 0;
  FOR_RANGE (i, sum->count)
    if (sum->terms[i].product) content = integer_gcd(content, sum->terms[i].coefficient);
  return content;
}

// The largest single term that divides both expressions.
static const Expr *common_factor(Context *c, const Expr *a, const Expr *b) {
  TermList terms = polynomial_terms(c, a);
  APPEND(c, terms, polynomial_terms(c, b));
  Term factor = {0, NULL}, unused;
  FOR_EACH (term, terms) factor.coefficient = integer_gcd(factor.coefficient, term.coefficient);
  FOR_EACH (atom, polynomial_atoms(c, terms.items[0].product)) {
    Term larger = term_multiply(c, factor, (Term){1, atom});
    bool divides = true;
    FOR_EACH (term, terms) divides = divides && term_divide(c, term, larger, &unused);
    if (divides) factor = larger;
  }
  return polynomial_term(c, factor);
}

static bool has_positive_divisor(const Expr *e, ExprKind kind) {
  return e->kind == kind && expr_is_constant(e->right) && e->right->constant.integer > 0;
}

// `x // d` or `x % d`, where no term of `x` is a multiple of `d`.
static const Expr *divide_rest(Context *c, ExprKind kind, const Expr *x, const Expr *d) {
  bool quotient = kind == EXPR_FLOOR_DIV;
  if (expr_is(x, 0) || (expr_is_constant(x) && expr_is_constant(d)))
    return quotient ? expr_index(c, 0) : x;
  // A constant divisor lets the constant term stay behind: (4a + 1) // 8 is a // 2.
  const Expr *varying = expr_is_constant(d) ? expr_offset(c, x, -polynomial_constant(x)) : x;
  const Expr *factor = common_factor(c, varying, d), *small_x, *small_d, *left, *none;
  if (!expr_is(factor, 1)) {
    polynomial_divide(c, x, factor, &small_x, &left);
    polynomial_divide(c, d, factor, &small_d, &none);
    const Expr *smaller = expr_binary(c, kind, small_x, small_d);
    return quotient ? smaller : expr_add(c, expr_mul(c, smaller, factor), left);
  }
  if (!expr_is_constant(d)) return expr_raw(c, kind, DTYPE_INDEX, x, d);
  if (quotient && has_positive_divisor(varying, EXPR_FLOOR_DIV)) {
    const Expr *carried = expr_scale(c, varying->right, polynomial_constant(x));
    return expr_floor_div(c, expr_add(c, varying->left, carried), expr_mul(c, varying->right, d));
  }
  if (has_positive_divisor(x, EXPR_FLOOR_MOD) &&
      x->right->constant.integer % d->constant.integer == 0) {
    const Expr *digit = expr_binary(c, kind, x->left, d);
    return quotient ? expr_floor_mod(c, digit, expr_floor_div(c, x->right, d)) : digit;
  }
  return expr_raw(c, kind, DTYPE_INDEX, x, d);
}

// Like all of algebra, this takes a symbolic divisor not to be 0.
static const Expr *divide(Context *c, ExprKind kind, const Expr *x, const Expr *d) {
  if (expr_is(d, 0)) return d;
  if (expr_is_constant(d) && d->constant.integer < 0) {
    const Expr *mirrored = divide(c, kind, expr_scale(c, x, -1), expr_scale(c, d, -1));
    return kind == EXPR_FLOOR_DIV ? mirrored : expr_scale(c, mirrored, -1);
  }
  const Expr *quotient, *rest;
  polynomial_divide(c, x, d, &quotient, &rest);
  rest = divide_rest(c, kind, rest, d);
  return kind == EXPR_FLOOR_DIV ? expr_add(c, quotient, rest) : rest;
}

// Only `<`, `==` and `!=` remain, with coprime positive coefficients on both sides.
static const Expr *compare(Context *c, ExprKind kind, const Expr *left, const Expr *right) {
  Sum difference, sides[2];
  sum_read(c, &difference, right);
  sum_add(c, &difference, left, -1);
  if (kind == EXPR_LE) sum_add_term(c, &difference, (Term){1, NULL});
  bool ordered = kind == EXPR_LE || kind == EXPR_LT;
  int64_t content = sum_content(&difference), constant = 0;
  const Term *first = NULL;
  FOR_RANGE (i, difference.count) {
    const Term *term = &difference.terms[i];
    if (!term->product)
      constant = term->coefficient;
    else if (!first || expr_compare(term->product, first->product) < 0)
      first = term;
  }
  if (!first) return expr_bool(c, ordered ? constant > 0 : (constant == 0) == (kind == EXPR_EQ));
  if (!ordered && constant % content) return expr_bool(c, kind == EXPR_NE);
  if (!ordered && first->coefficient > 0) content = -content;

  sides[0].count = sides[1].count = 0;
  FOR_RANGE (i, difference.count) {
    Term term = {difference.terms[i].coefficient / content, difference.terms[i].product};
    if (term.product)
      sum_add_term(c, &sides[term.coefficient > 0], (Term){llabs(term.coefficient), term.product});
  }
  constant = integer_ceil_div(constant, content);
  bool on_right = !sides[1].count || (sides[0].count && constant > 0);
  sum_add_term(c, &sides[on_right], (Term){on_right ? constant : -constant, NULL});
  return expr_raw(c, ordered ? EXPR_LT : kind, DTYPE_BOOL, sum_expr(c, &sides[0]),
                  sum_expr(c, &sides[1]));
}

static int member_order(const void *left, const void *right) {
  const Expr *a = *(const Expr *const *)left, *b = *(const Expr *const *)right;
  if (expr_is_constant(a) != expr_is_constant(b)) return expr_is_constant(a) ? 1 : -1;
  return expr_compare(a, b);
}

static const Expr *without_constant(Context *c, const Expr *e) {
  if (expr_is_constant(e)) return expr_index(c, 0);
  return polynomial_constant(e) ? e->left : e;
}

// Adds to a set of minima or maxima, keeping one of any two that differ by a constant.
static void add_member(Context *c, ExprKind kind, ExprList *members, const Expr *e) {
  if (e->kind == kind) {
    add_member(c, kind, members, e->left);
    e = e->right;
  }
  for (int i = 0; kind != EXPR_BROADCAST && i < members->count; i++) {
    const Expr **member = &members->items[i];
    if (without_constant(c, *member) != without_constant(c, e)) continue;
    if ((polynomial_constant(e) < polynomial_constant(*member)) == (kind == EXPR_MIN)) *member = e;
    return;
  }
  PUSH_UNIQUE(c, *members, e);
}

// min, max and broadcast ignore order and repetition, so a chain of one of them is a sorted set.
static const Expr *choose_among(Context *c, ExprKind kind, const Expr *left, const Expr *right) {
  if (kind == EXPR_BROADCAST && expr_is_constant(left)) return expr_is(left, 1) ? right : left;
  if (kind == EXPR_BROADCAST && expr_is_constant(right)) return expr_is(right, 1) ? left : right;
  ExprList members = {0};
  add_member(c, kind, &members, left);
  add_member(c, kind, &members, right);
  qsort(members.items, (size_t)members.count, ITEM_SIZE(members), member_order);
  const Expr *chain = members.items[0];
  for (int i = 1; i < members.count; i++)
    chain = expr_raw(c, kind, DTYPE_INDEX, chain, members.items[i]);
  return chain;
}

const Expr *polynomial_combine(Context *c, ExprKind kind, const Expr *left, const Expr *right) {
  if (kind == EXPR_ADD || kind == EXPR_SUB || kind == EXPR_NEG) {
    Sum sum;
    sum.count = 0;
    sum_add(c, &sum, left, kind == EXPR_NEG ? -1 : 1);
    if (right) sum_add(c, &sum, right, kind == EXPR_SUB ? -1 : 1);
    return sum_expr(c, &sum);
  }
  if (!right) return NULL;
  if (kind == EXPR_MUL) return multiply(c, left, right);
  if (expr_is_constant(left) && expr_is_constant(right)) return NULL;
  if (kind == EXPR_FLOOR_DIV || kind == EXPR_FLOOR_MOD) return divide(c, kind, left, right);
  if (expr_info(kind)->flags & IS_COMPARISON) return compare(c, kind, left, right);
  if (kind == EXPR_MIN || kind == EXPR_MAX || kind == EXPR_BROADCAST)
    return choose_among(c, kind, left, right);
  return NULL;
}
