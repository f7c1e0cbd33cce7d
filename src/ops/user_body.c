// The statements of a user's formula, and the types that its parameters state.
#include <string.h>

#include "ops/formula.h"
#include "text/extension.h"

typedef struct Step {
  Formula *f;
  const Syntax *s;
  const Operand *returned;
} Step;

static bool is_list(Operand operand) {
  return operand.parts.count || (operand.known && operand.known->kind == ARGUMENT_LIST);
}

static OperandList items_of(Context *c, Operand operand) {
  OperandList items = operand.parts;
  if (operand.known && is_list(operand))
    FOR_EACH (item, operand.known->items) PUSH(c, items, operand_known(c, item));
  return items;
}

static void run_assignment(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  if (!s->right) syntax_fail(c, s, "this needs a value");
  if (!string_equal(s->word, "=")) {
    Syntax *operation = CLONE(c, s), *plain = CLONE(c, s);
    operation->kind = SYNTAX_BINARY;
    operation->word = name_of_bytes(c, s->word, strlen(s->word) - 1);
    plain->right = operation;
    s = plain;
  }
  bool unpacks = s->left->kind == SYNTAX_TUPLE;
  SyntaxList targets = unpacks ? s->left->items : LIST_OF(c, SyntaxList, s->left);
  Operand value;
  if (!unpacks || !user_call(f, s->right, targets.count, &value))
    value = formula_evaluate(f, s->right);
  OperandList parts = unpacks ? items_of(c, value) : LIST_OF(c, OperandList, value);
  if (parts.count != targets.count)
    syntax_fail(c, s->right, "expected %d values, not %d", targets.count,
                parts.count ? parts.count : 1);
  FOR_RANGE (i, targets.count) {
    if (targets.items[i]->kind != SYNTAX_NAME) syntax_fail(c, targets.items[i], "expected a name");
    formula_assign(f, targets.items[i]->word, parts.items[i]);
  }
}

static void run_assertion(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  Operand condition = formula_evaluate(f, s->condition);
  const Expr *value = condition.tensor.value;
  if (s->value && s->value->kind != SYNTAX_STRING) syntax_fail(c, s->value, "expected a string");
  const char *text =
      s->value ? s->value->word : format(c, "`%s` does not hold", syntax_text(c, s->condition));
  int truth = user_decide(f, condition);
  if (truth == 0) syntax_fail(c, s, "%s", text);
  if (truth > 0) return;
  if (!condition.known || value->type != DTYPE_BOOL)
    syntax_fail(c, s->condition, "a formula asserts only on sizes and attributes; use a script");
  text = format(c, "%s: %s", syntax_place(c, s), text);
  require_that(f->d, value, (Message){.text = spell_literally(c, text)});
}

static const Operand *run_statements(Formula *f, SyntaxList statements);

static const Operand *run_loop(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  Operand list = formula_evaluate(f, s->right);
  if (!is_list(list) || s->left->kind != SYNTAX_NAME)
    syntax_fail(c, s,
                "a formula's loop takes one name through a list that is known at compile time");
  FOR_EACH (item, items_of(c, list)) {
    formula_define(f, s->left->word, item);
    const Operand *returned = run_statements(f, s->body);
    if (returned) return returned;
  }
  return NULL;
}

static void run_statement(Context *c, void *data) {
  Step *step = data;
  Formula *f = step->f;
  const Syntax *s = step->s;
  if (s->kind == SYNTAX_ASSIGN) {
    run_assignment(f, s);
  } else if (s->kind == SYNTAX_ASSERT) {
    run_assertion(f, s);
  } else if (s->kind == SYNTAX_FOR) {
    step->returned = run_loop(f, s);
  } else if (s->kind == SYNTAX_IF) {
    int truth = user_decide(f, formula_evaluate(f, s->condition));
    if (truth < 0)
      syntax_fail(c, s->condition,
                  "this is not known at compile time; use `a if condition else b`");
    step->returned = run_statements(f, truth ? s->body : s->otherwise);
  } else if (s->kind == SYNTAX_RETURN && s->value) {
    Operand result;
    int count = f->depth ? 1 : f->d->result_count;
    if (count == 1 || !user_call(f, s->value, count, &result))
      result = formula_evaluate(f, s->value);
    step->returned = CLONE(c, &result);
  } else if (s->kind != SYNTAX_STRING) {
    syntax_fail(
        c, s,
        "a formula has assignments, `if`, `for`, `assert` and `return`; a script, which has more, "
        "stores to an `output_tensor`");
  }
}

// NULL unless a `return` was reached.
static const Operand *run_statements(Formula *f, SyntaxList statements) {
  FOR_EACH (s, statements) {
    Step step = {f, s, NULL};
    syntax_blame(f->d->c, s, run_statement, &step);
    if (step.returned) return step.returned;
  }
  return NULL;
}

// `x: float32[n, 4]` holds `x` to that type, and binds `n` unless that has a value already.
static void run_annotation(Context *c, void *data) {
  Formula *f = ((Step *)data)->f;
  const Syntax *parameter = ((Step *)data)->s, *s = parameter->annotation;
  const Operand *local = formula_local(f, parameter->word);
  if (!local || !local->tensor.value) return;
  Tensor t = local->tensor;
  const Syntax *element = s->kind == SYNTAX_SUBSCRIPT ? s->value : s;
  if (s->kind != SYNTAX_LIST && !syntax_is_name(element, dtype_name(t.value->type)))
    syntax_fail(c, element, "`%s` is %s in this call", parameter->word,
                spell_tensor(c, t.value->type, t.shape));
  require_rank(f->d, parameter->word, t, s->items.count, s->items.count);
  FOR_RANGE (axis, rank(t)) {
    const Syntax *item = s->items.items[axis];
    if (item->kind == SYNTAX_NAME && !formula_local(f, item->word) &&
        !extension_assigns(c, f->file, item->word)) {
      formula_define(f, item->word,
                     operand_known(c, (Argument){ARGUMENT_SCALAR, .scalar = extent(t, axis)}));
      continue;
    }
    Argument size = user_evaluate_known(f, item);
    if (size.kind == ARGUMENT_INTEGER)
      size = (Argument){ARGUMENT_SCALAR, .scalar = expr_index(c, size.integer)};
    if (size.kind != ARGUMENT_SCALAR || size.scalar->type != DTYPE_INDEX)
      syntax_fail(c, item, "expected a size");
    require_extent(f->d, parameter->word, t, axis, size.scalar);
  }
}

void user_hold_to_types(Formula *f, const Syntax *def) {
  FOR_EACH (parameter, def->items)
    if (signature_is_type(parameter->annotation))
      syntax_blame(f->d->c, parameter, run_annotation, &(Step){f, parameter, NULL});
}

Operand user_run(Formula *f, const Syntax *def) {
  Context *c = f->d->c;
  user_hold_to_types(f, def);
  const Operand *returned = run_statements(f, def->body);
  if (!returned) syntax_fail(c, def, "`%s` ends without returning a value", def->word);
  return *returned;
}
