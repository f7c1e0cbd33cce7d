// The call that a script's own annotations describe, at which the entry is read.
#include "text/script/reader.h"

SymbolList script_declared_sizes(Context *c, const Syntax *def, Names *names) {
  Syntax sized = *def;
  sized.decorators = (SyntaxList){0};
  FOR_EACH (decorator, def->decorators)
    if (syntax_is_call(decorator, "size"))
      PUSH(c, sized.decorators, decorator);
    else if (!is_script_decorator(decorator) && !syntax_is_name(decorator, "operator") &&
             !syntax_is_call(decorator, "operator"))
      syntax_fail(
          c, decorator,
          "expected `@script`, `@size(...)`, `@operator` or `@kernel`; a script needs none");
  return read_sizes(names, &sized, NULL);
}

static bool is_input(const Syntax *parameter) {
  return *parameter->word != '*' && !parameter->value && !annotated_as_output(parameter);
}

bool script_is_generic(const Syntax *def) {
  FOR_EACH (parameter, def->items) {
    const Syntax *type = parameter->annotation;
    if (*parameter->word == '*' && parameter->word[1]) return true;
    if (!is_input(parameter)) continue;
    if (!type || type->kind == SYNTAX_LIST || syntax_is_name(type, "str") ||
        syntax_is_name(type, "int") || syntax_is_name(type, "float") ||
        syntax_is_name(type->value ? type->value : type, "list") || syntax_is_name(type, "tuple"))
      return true;
  }
  return false;
}

// The names in an extent that mean nothing yet are sizes.
static void declare_names(Context *c, const Syntax *s, Names *names, ScriptCall *call) {
  FOR_EACH (part, s->kind == SYNTAX_CALL ? s->items : syntax_parts(c, s))
    declare_names(c, part, names, call);
  if (s->kind != SYNTAX_NAME || syntax_attribute(c, s) || names_variable(names, s->word) ||
      globals_find(call->globals, s->word))
    return;
  names_check_new(names, s);
  PUSH(c, call->symbols, size_default(c, expr_index_variable(c, s->word)));
  map_put(c, &names->variables, s->word, LAST(call->symbols).variable);
}

static void declare_sizes(Context *c, const Syntax *def, ScriptCall *call) {
  Names names = {.c = c};
  call->symbols = script_declared_sizes(c, def, &names);
  FOR_EACH (parameter, def->items) map_put(c, &names.buffers, parameter->word, parameter);
  FOR_EACH (parameter, def->items) {
    const Syntax *type = is_input(parameter) ? annotated_type(c, parameter) : NULL;
    FOR_EACH (extent, type ? type->items : (SyntaxList){0}) declare_names(c, extent, &names, call);
  }
  call->facts = symbols_facts(c, call->symbols);
}

ScriptCall script_declared_call(Context *c, const Syntax *def, SyntaxList globals) {
  ScriptCall call = {.globals = globals};
  declare_sizes(c, def, &call);
  ArgumentList arguments = {0};
  FOR_EACH (parameter, def->items) {
    if (!is_input(parameter)) continue;
    const Syntax *type = annotated_type(c, parameter);
    const Syntax *element = type && type->kind == SYNTAX_SUBSCRIPT ? type->value : type;
    if (element && element->kind == SYNTAX_STRING)
      syntax_fail(c, element, "write this type without the quotes");
    FOR_EACH (extent, type ? type->items : (SyntaxList){0})
      if (extent->kind == SYNTAX_SLICE)
        syntax_fail(c, extent, "give this extent a name, as in `x: float32[n]`");
    if (!element || element->kind != SYNTAX_NAME)
      syntax_fail(c, parameter, "a parameter of the entry has a type, as in `x: float32[n]`");
    Argument dtype = script_evaluate(c, element, call);
    if (dtype.kind != ARGUMENT_DTYPE)
      syntax_fail(c, type, "expected a type, such as `float32[n, 64]`");
    ExprList shape = script_evaluate_shape(c, type, call);
    PUSH(c, arguments,
         (Argument){ARGUMENT_TENSOR, parameter->word, parameter, arguments.count,
                    .type = type_tensor(c, dtype.dtype, shape)});
  }
  call.arguments = arguments;
  return call;
}
