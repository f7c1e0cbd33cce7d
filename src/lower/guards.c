// The asserts at the start of a host function. They are what lets the rest of the compiler treat an
// `index` as a number that never overflows.
#include "lower/guards.h"

#include <math.h>

#include "ir/spell.h"
#include "lower/storage.h"

#define SIZE_LIMIT 0x1p62

static const char *symbol_words(Context *c, Symbol symbol) {
  return spell_literally(c, symbol_label(symbol));
}

static const Stmt *guard_range(Context *c, Symbol symbol) {
  const Expr *n = symbol.variable;
  const char *text = format(c, "dimension '%s' is {}, and must be %s", symbol_words(c, symbol),
                            symbol_range_words(c, symbol));
  return stmt_assert(c, symbol_admits(c, symbol, n), (Message){text, LIST_OF(c, ExprList, n)});
}

// Whether a constant can only bring a minimum or a maximum nearer to 0. Exporters write the
// greatest integer for "no limit".
static bool only_limits(const Expr *e, const Expr *operand) {
  if (!expr_is_constant(operand) || dtype_is_float(operand->type)) return false;
  return operand->constant.integer > 0 ? e->kind == EXPR_MIN : e->kind == EXPR_MAX;
}

// A float that is at least as large as `e` and as every step of computing it.
static const Expr *magnitude(Context *c, ExprList signed_ones, const Expr *e) {
  if (expr_is_constant(e)) {
    double value = dtype_is_float(e->type) ? e->constant.real : (double)e->constant.integer;
    return expr_number(c, DTYPE_FLOAT64, fmax(1, fabs(value)));
  }
  if (e->kind == EXPR_VARIABLE) {
    const Expr *real = expr_cast(c, DTYPE_FLOAT64, e);
    if (CONTAINS(signed_ones, e)) real = expr_unary(c, EXPR_ABS, real);
    return expr_max(c, real, expr_number(c, DTYPE_FLOAT64, 1));
  }
  if (e->kind == EXPR_FLOOR_DIV && expr_is_constant(e->right))
    return magnitude(c, signed_ones, e->left);
  const Expr *bound = NULL;
  FOR_EACH (operand, expr_operands(e)) {
    if (only_limits(e, operand)) continue;
    const Expr *part = magnitude(c, signed_ones, operand);
    bound = bound ? expr_binary(c, e->kind == EXPR_MUL ? EXPR_MUL : EXPR_ADD, bound, part) : part;
  }
  return bound;
}

const Stmt *guard_overflow(Context *c, SymbolList symbols, const Expr *size, const char *lead) {
  ExprList signed_ones = {0};
  FOR_EACH (symbol, symbols)
    if (symbol.low < 0) PUSH(c, signed_ones, symbol.variable);
  const Expr *fits =
      expr_lt(c, magnitude(c, signed_ones, size), expr_number(c, DTYPE_FLOAT64, SIZE_LIMIT));
  ExprList variables = {0}, highs = {0};
  StringList words = {0};
  FOR_EACH (symbol, symbols) {
    if (!expr_uses(c, size, symbol.variable)) continue;
    PUSH(c, variables, symbol.variable);
    PUSH(c, highs, expr_index(c, symbol.high));
    PUSH(c, words, format(c, "%s = {}", symbol_words(c, symbol)));
  }
  if (!variables.count || expr_is(expr_substitute(c, fits, variables, highs), true)) return NULL;
  const char *text =
      format(c, "%swith %s, the tensors are too large for any memory; use smaller sizes", lead,
             join(c, words, ", "));
  return stmt_assert(c, fits, (Message){text, variables});
}

static const Expr *port_bytes(Context *c, const Value *value) {
  return storage_bytes(c, value->type->element, expr_product(c, value->type->shape));
}

ExprList guards_tested_products(Context *c, const Binding *binding) {
  const Expr *tested = binding->kind == BINDING_CHECK   ? binding->check.condition
                       : binding_regions(binding).count ? binding->control.expression
                                                        : NULL;
  return tested ? expr_find(c, tested, EXPR_MUL) : (ExprList){0};
}

StmtList guards_of_checks(Context *c, const Graph *graph, Late late) {
  StmtList checks = {0};
  FOR_EACH (binding, graph->bindings)
    if (binding->kind == BINDING_CHECK && !late_has_check(c, late, binding))
      PUSH(c, checks, stmt_assert(c, binding->check.condition, binding->check.message));
  return checks;
}

StmtList guards_for(Context *c, const Graph *graph, Late late, ExprList workspaces) {
  ExprList sizes = LIST_COPY(c, workspaces);
  FOR_EACH (input, graph->parameters) PUSH_UNIQUE(c, sizes, port_bytes(c, input));
  FOR_EACH (output, graph->outputs) PUSH_UNIQUE(c, sizes, port_bytes(c, output.value));
  FOR_EACH (part, graph_with_regions(c, graph))
    FOR_EACH (binding, part->bindings)
      FOR_EACH (product, guards_tested_products(c, binding)) PUSH_UNIQUE(c, sizes, product);

  StmtList guards = {0};
  FOR_EACH (symbol, graph->symbols) PUSH(c, guards, guard_range(c, symbol));
  FOR_EACH (size, sizes) {
    if (expr_is_constant(size)) storage_limit(c, (double)size->constant.integer);
    if (late_has(c, late, size)) continue;
    const Stmt *guard = guard_overflow(c, graph->symbols, size, "");
    if (guard) PUSH(c, guards, guard);
  }
  APPEND(c, guards, guards_of_checks(c, graph, late));
  return guards;
}
