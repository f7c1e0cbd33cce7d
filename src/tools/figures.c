// A formula is evaluated by reading it as IR and putting numbers for its variables, which folds it.
#include "tools/figures.h"

#include "ir/spell.h"
#include "ir/walk.h"
#include "text/text.h"

typedef struct Evaluation {
  const DescribedEntry *entry;
  ExprList variables, values;
  Figures figures;
} Evaluation;

static const Expr *evaluate(Context *c, const Evaluation *e, const char *formula) {
  const Expr *read = read_expr(c, syntax_parse_expression(c, "a formula", formula), e->variables);
  const Expr *value = expr_substitute(c, read, e->variables, e->values);
  if (!expr_is_constant(value)) fail(c, ERROR_INVALID, "`%s` has no value", spell_expr(c, value));
  return value;
}

static double amount(Context *c, const Evaluation *e, const char *formula) {
  return expr_cast(c, DTYPE_FLOAT64, evaluate(c, e, formula))->constant.real;
}

// The guards come first: they keep the other formulas from overflowing.
static void evaluate_all(Context *c, void *data) {
  Evaluation *e = data;
  const DescribedEntry *entry = e->entry;
  FOR_EACH (guard, entry->guards) {
    if (expr_is(evaluate(c, e, guard.condition), true)) continue;
    Message message = {.text = guard.message};
    FOR_EACH (value, guard.values) PUSH(c, message.values, evaluate(c, e, value));
    fail(c, ERROR_INVALID, "%s", spell_message(c, message));
  }
  e->figures.workspace_bytes = amount(c, e, entry->workspace);
  e->figures.device_workspace_bytes = amount(c, e, entry->device_workspace);
  e->figures.device_port_bytes = amount(c, e, entry->device_ports);
  FOR_RANGE (i, entry->kernels.count) {
    e->figures.operations[i] = amount(c, e, entry->kernels.items[i].operations);
    e->figures.bytes[i] = amount(c, e, entry->kernels.items[i].bytes);
  }
}

Figures figures_at(Context *c, const DescribedEntry *entry, const int64_t *sizes, int threads) {
  Evaluation e = {entry, .variables = LIST_OF(c, ExprList, symbol_workers(c).variable),
                  .values = LIST_OF(c, ExprList, expr_index(c, threads))};
  FOR_RANGE (i, entry->symbols.count) {
    PUSH(c, e.variables, expr_index_variable(c, entry->symbols.items[i].variable));
    PUSH(c, e.values, expr_index(c, sizes[i]));
  }
  e.figures.operations = NEW_ARRAY(c, double, entry->kernels.count);
  e.figures.bytes = NEW_ARRAY(c, double, entry->kernels.count);
  if (!attempt(c, evaluate_all, &e)) e.figures.refusal = c->error;
  return e.figures;
}
