// Checks names, expressions and messages against a scope.
#include "ir/spell.h"
#include "ir/verifier.h"

void verifier_refuse(const Verifier *v, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *message = format_list(v->c, pattern, arguments);
  va_end(arguments);
  fail(v->c, v->blame, "in %s: %s", v->place, message);
}

void verify_name(const Verifier *v, Name name) {
  REQUIRE(v, spell_is_name(name), "%s cannot be a name", spell_string(v->c, name));
}

void verifier_bind(Verifier *v, Name name, const void *node) {
  verify_name(v, name);
  REQUIRE(v, !map_get(&v->scope, name), "`%s` hides another of that name", name);
  map_put(v->c, &v->scope, name, node);
  PUSH(v->c, v->bound, name);
}

void verifier_bind_symbols(Verifier *v, SymbolList symbols) {
  FOR_EACH (symbol, symbols) {
    const Expr *size = symbol.variable;
    REQUIRE(v, size->kind == EXPR_VARIABLE && size->type == DTYPE_INDEX && size->lanes == 1,
            "the size `%s` is not an index variable", spell_expr(v->c, size));
    REQUIRE(v, symbol.low <= symbol.high, "the range of `%s` is empty", size->name);
    verifier_bind(v, size->name, size);
  }
}

void verifier_unbind_down_to(Verifier *v, int count) {
  while (v->bound.count > count) {
    map_put(v->c, &v->scope, POP(v->bound), NULL);
    v->epoch++;
  }
}

static void verify_use(const Verifier *v, Name name, const void *node) {
  const void *bound = map_get(&v->scope, name);
  REQUIRE(v, bound, "`%s` is used where it is not defined", name);
  REQUIRE(v, bound == node, "`%s` is used with another type or layout than it is defined with",
          name);
}

void verify_expr(Verifier *v, const Expr *e) {
  if (expr_is_constant(e) || map_get_integer(&v->visited, e) == v->epoch + 1) return;
  if (e->kind == EXPR_VARIABLE) verify_use(v, e->name, e);
  if (e->kind == EXPR_LOAD || e->kind == EXPR_ADDRESS) verify_use(v, e->buffer->name, e->buffer);
  FOR_EACH (operand, expr_operands(e)) verify_expr(v, operand);
  map_put_integer(v->c, &v->visited, e, v->epoch + 1);
}

void verify_typed(Verifier *v, const Expr *e, DType type) {
  REQUIRE(v, e->type == type && e->lanes == 1, "`%s` must be %s, but is %s", spell_expr(v->c, e),
          dtype_name(type), spell_dtype(v->c, e->type, e->lanes));
  verify_expr(v, e);
}

void verify_indices(Verifier *v, ExprList list) {
  FOR_EACH (index, list) verify_typed(v, index, DTYPE_INDEX);
}

static int count_holes(const Verifier *v, const char *text) {
  int holes = 0;
  for (const char *p = text; *p; p++) {
    if (*p != '{' && *p != '}') continue;
    REQUIRE(v, p[1] == '}' || p[1] == *p, "the message %s has a lone brace; double it",
            spell_string(v->c, text));
    holes += p[1] != *p;
    p++;
  }
  return holes;
}

// A fault has one more value than it lists, which it may leave unmentioned if it lists none.
static void verify_text(Verifier *v, Message message, bool is_fault) {
  int holes = count_holes(v, message.text), values = message.values.count + (is_fault && holes);
  REQUIRE(v, holes == values, "the message %s has %d `{}` for %d values",
          spell_string(v->c, message.text), holes, values);
  FOR_EACH (value, message.values) {
    REQUIRE(v, value->lanes == 1, "a message cannot show the vector `%s`", spell_expr(v->c, value));
    verify_expr(v, value);
  }
}

void verify_message(Verifier *v, Message message) { verify_text(v, message, false); }

void verify_site(Verifier *v, Site site) {
  FOR_EACH (fault, site.faults) verify_text(v, fault, true);
}
