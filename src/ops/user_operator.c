// Runs a user's operator on a call. Its parameters become the locals of a formula, or the arguments
// of a script.
#include "ops/formula.h"
#include "text/extension.h"

static Operand bind_argument(Definition *d, int position) {
  const Buffer *input = position < d->inputs.count ? d->inputs.items[position] : NULL;
  if (!input) return operand_known(d->c, (Argument){.kind = ARGUMENT_NONE});
  return operand_typed(tensor_load(d, input));
}

Formula user_formula(Definition *d) {
  Context *c = d->c;
  Formula f = {.d = d, .file = d->op->file};
  FormalList arguments = d->signature->arguments;
  FOR_RANGE (i, arguments.count) {
    Operand operand = d->signature->variadic ? (Operand){0} : bind_argument(d, i);
    FOR_RANGE (k, d->signature->variadic ? d->inputs.count : 0)
      PUSH(c, operand.parts, bind_argument(d, k));
    operand.name = arguments.items[i].name;
    formula_define(&f, operand.name, operand);
  }
  FOR_EACH (formal, d->signature->attributes) {
    const Attribute *attribute = call_attribute(d, formal.name);
    Operand operand = operand_known(c, attribute ? argument_of_attribute(c, *attribute)
                                                 : (Argument){.kind = ARGUMENT_NONE});
    operand.name = formal.name;
    formula_define(&f, formal.name, operand);
  }
  return f;
}

// The function as the reader of scripts knows it. The signature has been held to already, but for
// the types of tensors.
static const Syntax *as_script(Context *c, const Syntax *def) {
  Syntax *script = CLONE(c, def);
  script->decorators = script->items = (SyntaxList){0};
  FOR_EACH (parameter, def->items) {
    if (string_equal(parameter->word, "*")) continue;
    Syntax *plain = CLONE(c, parameter);
    plain->word = name_of(c, parameter->word + (parameter->word[0] == '*'));
    plain->value = NULL;
    if (!signature_is_type(parameter->annotation)) plain->annotation = NULL;
    PUSH(c, script->items, plain);
  }
  return script;
}

static ScriptCall script_call_of(Formula *f, OperandList *tensors) {
  FOR_EACH (parameter, f->d->op->def->items) {
    const Operand *given = formula_local(f, parameter->word);
    if (given && given->known && signature_is_type(parameter->annotation))
      syntax_fail(f->d->c, parameter, "`%s` is left out of this call, so it cannot have a type",
                  parameter->word);
  }
  return user_scope(f, NULL, tensors);
}

const Instance *user_instantiate_scheduled(Definition *d) {
  Context *c = d->c;
  Formula f = user_formula(d);
  OperandList tensors = {0};
  ScriptCall call = script_call_of(&f, &tensors);
  call.trace = trace_read(c, d->op->schedule);
  const Instance *script = script_instantiate(c, as_script(c, d->op->def), call);
  if (script->results.count != d->result_count)
    syntax_fail(c, d->op->schedule, "with a schedule, a call takes all %d outputs of `%s`, not %d",
                script->results.count, d->op->name, d->result_count);
  Instance *instance = CLONE(c, script);
  instance->arguments = (IntegerList){0};
  FOR_EACH (position, script->arguments)
    PUSH(c, instance->arguments, INDEX_OF(d->inputs, tensors.items[position].tensor.value->buffer));
  return instance;
}

static Operand run_script(Formula *f, const Syntax *def) {
  OperandList tensors = {0};
  ScriptCall call = script_call_of(f, &tensors);
  return user_call_script(f, as_script(f->d->c, def), call, tensors);
}

void user_yield(Definition *d) {
  const Syntax *def = d->op->def;
  Formula f = user_formula(d);
  Operand result = syntax_defines_script(def) ? run_script(&f, def) : user_run(&f, def);
  FOR_EACH (part, result.parts.count ? result.parts : LIST_OF(d->c, OperandList, result)) {
    if (!part.tensor.value || part.untyped)
      syntax_fail(d->c, def, "`%s` must return tensors; a number needs a type, as in `like(1, x)`",
                  def->word);
    call_yield(d, part.tensor);
  }
}
