// The statements of a user's formula, and its expressions that are known at compile time. Those
// have the meaning that they have in scripts, whose reader evaluates them.
#include <string.h>

#include "ops/formula.h"
#include "text/extension.h"

static bool is_axis(Argument argument, IntegerList *axes, Context *c) {
  const Expr *e = argument.kind == ARGUMENT_SCALAR ? argument.scalar : NULL;
  if (argument.kind == ARGUMENT_INTEGER)
    PUSH(c, *axes, argument.integer);
  else if (e && e->type == DTYPE_INDEX && expr_is_constant(e))
    PUSH(c, *axes, e->constant.integer);
  else
    return false;
  return true;
}

Operand operand_known(Context *c, Argument argument) {
  Operand operand = {0};
  if (argument.kind == ARGUMENT_INTEGER) operand = operand_number(c, (double)argument.integer);
  if (argument.kind == ARGUMENT_REAL) operand = operand_number(c, argument.real);
  if (argument.kind == ARGUMENT_STRING) operand.string = argument.string;
  if (argument.kind == ARGUMENT_SCALAR) {
    bool is_size = argument.scalar->type == DTYPE_INDEX;
    operand =
        operand_scalar(is_size ? expr_cast(c, DTYPE_FLOAT64, argument.scalar) : argument.scalar);
    operand.untyped = operand_type(operand) == DTYPE_FLOAT64;
  }
  bool are_axes = true;
  FOR_EACH (item,
            argument.kind == ARGUMENT_LIST ? argument.items : LIST_OF(c, ArgumentList, argument))
    are_axes = are_axes && is_axis(item, &operand.axes, c);
  if (!are_axes) operand.axes = (IntegerList){0};
  operand.known = CLONE(c, &argument);
  return operand;
}

Argument user_argument(Formula *f, Operand operand, OperandList *tensors) {
  Context *c = f->d->c;
  const Expr *value = operand.tensor.value;
  if (operand.known) return *operand.known;
  if (operand.untyped && expr_is_constant(value) && !rank(operand.tensor))
    return (Argument){ARGUMENT_REAL, .real = value->constant.real};
  if (value) {
    PUSH(c, *tensors, operand);
    return (Argument){ARGUMENT_TENSOR, .position = tensors->count - 1,
                      .type = type_tensor(c, value->type, operand.tensor.shape)};
  }
  Argument list = {ARGUMENT_LIST, .items = {0}};
  FOR_EACH (axis, operand.axes) PUSH(c, list.items, (Argument){ARGUMENT_INTEGER, .integer = axis});
  FOR_EACH (part, operand.parts) PUSH(c, list.items, user_argument(f, part, tensors));
  return list;
}

ScriptCall user_scope(Formula *f, const Syntax *at, OperandList *tensors) {
  Definition *d = f->d;
  ScriptCall call = {at, f->file->statements, d->symbols, .facts = d->facts};
  FOR_RANGE (i, f->names.count) {
    if (formula_local(f, f->names.items[i]) != &f->locals.items[i]) continue;
    Argument argument = user_argument(f, f->locals.items[i], tensors);
    argument.keyword = name_of(d->c, f->names.items[i]);
    PUSH(d->c, call.arguments, argument);
  }
  return call;
}

static Argument evaluate_known(Formula *f, const Syntax *s) {
  return script_evaluate(f->d->c, s, user_scope(f, NULL, &(OperandList){0}));
}

static bool is_plain_call(const Syntax *s) {
  static const char *const names[] = {"int", "float", "min", "max", "abs", "ceil_div", "range"};
  FOR_RANGE (i, COUNT_OF(names))
    if (syntax_is_call(s, names[i])) return true;
  return false;
}

// Whether an expression needs no element of a tensor, and no function that only formulas have.
static bool is_plain(const Formula *f, const Syntax *s) {
  if (s->kind == SYNTAX_NAME) {
    const Operand *local = formula_local(f, s->word);
    return local ? local->known != NULL : !syntax_is_name(s, "pi");
  }
  bool asks_identity = s->kind == SYNTAX_BINARY && strncmp(s->word, "is", 2) == 0;
  if (asks_identity || s->kind == SYNTAX_ATTRIBUTE || syntax_is_call(s, "len")) return true;
  if (s->kind == SYNTAX_CALL && !is_plain_call(s)) return false;
  FOR_EACH (part, syntax_parts(f->d->c, s))
    if (!is_plain(f, part)) return false;
  return true;
}

// 1 or 0 if the condition is known at compile time, and otherwise -1.
static int decide(Formula *f, Operand condition) {
  Context *c = f->d->c;
  const Expr *value = condition.tensor.value;
  const Argument *known = condition.known;
  if (known && known->kind == ARGUMENT_STRING) return *known->string != '\0';
  if (!value) return known && known->kind == ARGUMENT_LIST ? known->items.count > 0 : !known;
  if (rank(condition.tensor)) return -1;
  if (value->type != DTYPE_BOOL) value = quote(c, "_1 != 0", value);
  value = simplify(c, f->d->facts, value);
  return expr_is_constant(value) ? expr_is(value, true) : -1;
}

static Operand evaluate_item(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  OperandList parts = formula_evaluate(f, s->value).parts;
  if (!parts.count || s->items.count != 1)
    syntax_fail(c, s, "a formula takes tensors whole; use `Slice`, `Gather` or `compute`");
  Argument index = evaluate_known(f, s->items.items[0]);
  if (index.kind != ARGUMENT_INTEGER || index.integer < -parts.count ||
      index.integer >= parts.count)
    syntax_fail(c, s->items.items[0], "expected a position among %d tensors", parts.count);
  return parts.items[(index.integer + parts.count) % parts.count];
}

bool user_evaluate(Formula *f, const Syntax *s, Operand *result) {
  Context *c = f->d->c;
  if (s->kind == SYNTAX_NAME && formula_local(f, s->word)) return false;
  if (is_plain(f, s)) {
    *result = operand_known(c, evaluate_known(f, s));
  } else if (s->kind == SYNTAX_TUPLE || s->kind == SYNTAX_LIST) {
    *result = (Operand){0};
    FOR_EACH (item, s->items) PUSH(c, result->parts, formula_evaluate(f, item));
  } else if (s->kind == SYNTAX_SUBSCRIPT) {
    *result = evaluate_item(f, s);
  } else if (s->kind == SYNTAX_TERNARY && is_plain(f, s->condition)) {
    int truth = decide(f, formula_evaluate(f, s->condition));
    if (truth < 0) return false;
    *result = formula_evaluate(f, truth ? s->left : s->right);
  } else {
    return user_call(f, s, 1, result);
  }
  return true;
}

typedef struct Step {
  Formula *f;
  const Syntax *s;
  const Operand *returned;
} Step;

static void run_assignment(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  if (!s->right || !string_equal(s->word, "="))
    syntax_fail(c, s, "a formula assigns whole values, as in `y = y + 1`");
  bool unpacks = s->left->kind == SYNTAX_TUPLE;
  SyntaxList targets = unpacks ? s->left->items : LIST_OF(c, SyntaxList, s->left);
  Operand value;
  if (!unpacks || !user_call(f, s->right, targets.count, &value))
    value = formula_evaluate(f, s->right);
  OperandList parts = unpacks ? value.parts : LIST_OF(c, OperandList, value);
  if (unpacks && value.known && value.known->kind == ARGUMENT_LIST)
    FOR_EACH (item, value.known->items) PUSH(c, parts, operand_known(c, item));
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
  int truth = decide(f, condition);
  if (truth == 0) syntax_fail(c, s, "%s", text);
  if (truth > 0) return;
  if (!condition.known || value->type != DTYPE_BOOL)
    syntax_fail(c, s->condition, "a formula asserts only on sizes and attributes; use a script");
  text = format(c, "%s: %s", syntax_place(c, s), text);
  require_that(f->d, value, (Message){.text = spell_literally(c, text)});
}

static const Operand *run_statements(Formula *f, SyntaxList statements);

static void run_statement(Context *c, void *data) {
  Step *step = data;
  Formula *f = step->f;
  const Syntax *s = step->s;
  if (s->kind == SYNTAX_ASSIGN) {
    run_assignment(f, s);
  } else if (s->kind == SYNTAX_ASSERT) {
    run_assertion(f, s);
  } else if (s->kind == SYNTAX_IF) {
    int truth = decide(f, formula_evaluate(f, s->condition));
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
        "a formula has assignments, `if`, `assert` and `return`; a script, which has loops, "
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
    Argument size = evaluate_known(f, item);
    if (size.kind == ARGUMENT_INTEGER)
      size = (Argument){ARGUMENT_SCALAR, .scalar = expr_index(c, size.integer)};
    if (size.kind != ARGUMENT_SCALAR || size.scalar->type != DTYPE_INDEX)
      syntax_fail(c, item, "expected a size");
    require_extent(f->d, parameter->word, t, axis, size.scalar);
  }
}

Operand user_run(Formula *f, const Syntax *def) {
  Context *c = f->d->c;
  FOR_EACH (parameter, def->items)
    if (signature_is_type(parameter->annotation))
      syntax_blame(c, parameter, run_annotation, &(Step){f, parameter, NULL});
  const Operand *returned = run_statements(f, def->body);
  if (!returned) syntax_fail(c, def, "`%s` ends without returning a value", def->word);
  return *returned;
}
