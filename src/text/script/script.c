// Reads a script at a call, as often as it takes to settle the types of its cells, and makes a
// kernel of what it does.
#include "text/script/script.h"

#include "ir/spell.h"
#include "ir/verify.h"
#include "text/script/reader.h"

static bool is_element(const Syntax *target) {
  if (target->kind == SYNTAX_TUPLE)
    FOR_EACH (item, target->items)
      if (is_element(item)) return true;
  return target->kind == SYNTAX_SUBSCRIPT;
}

static bool names_kind_of_loop(const Syntax *s) {
  return syntax_is_call(s, "parallel") || syntax_is_call(s, "vectorize") ||
         syntax_is_call(s, "bind");
}

static bool holds_script_statement(SyntaxList suite) {
  FOR_EACH (s, suite) {
    if (s->kind == SYNTAX_FOR && names_kind_of_loop(s->right)) return true;
    const Syntax *value = s->kind == SYNTAX_ASSIGN   ? s->right
                          : s->kind == SYNTAX_RETURN ? s->value
                                                     : s;
    if ((s->kind == SYNTAX_ASSIGN && is_element(s->left)) ||
        syntax_is_call(value, "output_tensor") || syntax_is_call(value, "allocate") ||
        syntax_is_call(value, "atomic_add") || holds_script_statement(s->body) ||
        holds_script_statement(s->otherwise))
      return true;
  }
  return false;
}

bool syntax_defines_script(const Syntax *def) {
  if (syntax_kind_decorator(def)) return false;
  FOR_EACH (parameter, def->items)
    if (syntax_is_call(parameter->annotation, "output")) return true;
  return holds_script_statement(def->body);
}

Object script_input(ScriptReader *r, Argument argument, const char *wish) {
  Context *c = r->c;
  const Type *type = argument.type;
  if (type->kind != TYPE_TENSOR || dtype_class(type->element) == CLASS_HANDLE)
    fail(c, ERROR_INVALID, "`%s` is no tensor of numbers, and a script takes no other", wish);
  Buffer draft = {script_fresh(r, wish), type->element, .shape = type->shape};
  PUSH(c, r->inputs, buffer_make(c, draft));
  PUSH(c, r->positions, argument.position);
  const Type *plain = type_tensor(c, type->element, type->shape);
  return object_tensor(
      c, (View){LAST(r->inputs), name_of(c, wish),
                .type = type->known ? type_with_elements(c, plain, type->elements) : plain});
}

static Object object_of(ScriptReader *r, Argument argument, const char *wish) {
  ObjectList items = {0};
  switch (argument.kind) {
  case ARGUMENT_NONE: return (Object){0};
  case ARGUMENT_TENSOR: return script_input(r, argument, wish);
  case ARGUMENT_INTEGER: return object_integer(argument.integer);
  case ARGUMENT_REAL: return object_real(r->c, argument.real);
  case ARGUMENT_SCALAR: return object_scalar(argument.scalar);
  case ARGUMENT_STRING: return (Object){OBJECT_STRING, .string = name_of(r->c, argument.string)};
  case ARGUMENT_DTYPE: return (Object){OBJECT_DTYPE, .dtype = argument.dtype};
  case ARGUMENT_LIST: break;
  }
  FOR_EACH (item, argument.items) PUSH(r->c, items, object_of(r, item, wish));
  return object_list(items);
}

static Argument argument_of(ScriptReader *r, const Syntax *at, Object o) {
  Argument argument = {.at = at};
  if (o.kind == OBJECT_SCALAR)
    o.scalar = expr_substitute(r->c, o.scalar, r->size_lets, r->size_values);
  if (o.kind == OBJECT_INTEGER && number_fits(o, DTYPE_INDEX))
    return (Argument){ARGUMENT_INTEGER, .at = at, .integer = (int64_t)o.integer};
  if (o.weak && expr_is_constant(o.scalar))
    return (Argument){ARGUMENT_REAL, .at = at, .real = o.scalar->constant.real};
  if (o.kind == OBJECT_STRING) return (Argument){ARGUMENT_STRING, .at = at, .string = o.string};
  if (o.kind == OBJECT_DTYPE) return (Argument){ARGUMENT_DTYPE, .at = at, .dtype = o.dtype};
  if (object_is_number(o)) {
    argument.kind = ARGUMENT_SCALAR;
    argument.scalar = as_type(r, at, o, number_type(o).type);
    if (script_is_of_sizes(r, argument.scalar) && !r->requirements.count) return argument;
  } else if (o.kind == OBJECT_LIST) {
    argument.kind = ARGUMENT_LIST;
    FOR_EACH (item, o.items) PUSH(r->c, argument.items, argument_of(r, at, item));
    return argument;
  } else if (o.kind == OBJECT_NONE) {
    return argument;
  }
  syntax_fail(r->c, at, "this must be known at compile time");
}

static void start(ScriptReader *r, Context *c, const ScriptCall *call, Map *learned) {
  *r = (ScriptReader){c, call, learned, .path = name_of(c, ""), .place.facts = call->facts};
  FOR_EACH (symbol, call->symbols) {
    PUSH(c, r->sizes, symbol.variable);
    namer_reserve(c, &r->names, symbol.variable->name);
  }
  frame_enter(r, NULL, NULL);
}

static Object read_call_of(ScriptReader *r, const Syntax *def) {
  const Syntax *at = r->call->at ? r->call->at : def;
  ActualList actuals = {0};
  FOR_EACH (argument, r->call->arguments) {
    const char *wish = argument.keyword                   ? argument.keyword
                       : actuals.count < def->items.count ? def->items.items[actuals.count]->word
                                                          : "more";
    PUSH(r->c, actuals,
         (Actual){argument.keyword, argument.at ? argument.at : at, object_of(r, argument, wish)});
  }
  return script_inline(r, at, (Closure){def, NULL}, actuals);
}

static void bind_names(ScriptReader *r) {
  FOR_EACH (size, r->sizes) frame_bind(r, size->name, object_scalar(size));
  FOR_EACH (argument, r->call->arguments)
    frame_bind(r, argument.keyword, object_of(r, argument, argument.keyword));
}

// Each output is a whole global tensor of the script's own, and a different one.
static void add_outputs(ScriptReader *r, const Syntax *at, Object o, BufferList *outputs) {
  if (o.kind == OBJECT_LIST) {
    FOR_EACH (item, o.items) add_outputs(r, at, item, outputs);
    return;
  }
  if (o.kind != OBJECT_TENSOR && !object_is_number(o))
    syntax_fail(r->c, at, "a script ends by returning its outputs, but this gives %s",
                object_describe(r->c, o));
  const View *view = o.kind == OBJECT_TENSOR ? o.view : NULL;
  DType type = view ? view->buffer->type : number_stored_type(o);
  if (!view || !view->writable || view->indices.count || view->buffer->scope != SCOPE_GLOBAL ||
      type == DTYPE_INDEX || CONTAINS(*outputs, view->buffer))
    view = script_copy(r, at, o, type == DTYPE_INDEX ? DTYPE_INT64 : type).view;
  PUSH(r->c, *outputs, view->buffer);
}

static const Instance *make_instance(ScriptReader *r, const Syntax *at, Name name, Object result) {
  Context *c = r->c;
  BufferList outputs = {0};
  add_outputs(r, at, result, &outputs);
  if (!outputs.count)
    syntax_fail(c, at, "a script ends by returning its outputs, but this has none");
  Instance instance = {.requirements = r->requirements, .faults = r->faults};
  Kernel kernel = {.name = name};
  script_insert(r, 0, r->tables);
  kernel.trace = trace_with_sizes(c, r->call->trace, r->named_sizes, r->named_values);
  FOR_EACH (s, script_tidy(c, r->body, r->zeroed))
    if (s->kind != STMT_ALLOCATE || !CONTAINS(outputs, s->allocate.buffer)) PUSH(c, kernel.body, s);
  BufferList read = {0};
  FOR_EACH (load, stmts_reads(c, kernel.body)) PUSH_UNIQUE(c, read, load->buffer);
  FOR_RANGE (i, r->inputs.count) {
    if (at->kind != SYNTAX_DEF && !CONTAINS(read, r->inputs.items[i])) continue;
    PUSH(c, kernel.parameters, (Parameter){r->inputs.items[i], ROLE_INPUT});
    PUSH(c, instance.arguments, r->positions.items[i]);
  }
  FOR_EACH (output, outputs) {
    PUSH(c, kernel.parameters, (Parameter){output, ROLE_OUTPUT});
    PUSH(c, instance.results, type_of_buffer(c, output));
  }
  kernel.sizes = r->call->symbols;
  kernel.body = script_blocks(c, &kernel, r->zeroed);
  kernel.sizes = (SymbolList){0};
  instance.kernel = kernel_close(c, kernel, r->call->symbols);
  verify_kernel(c, instance.kernel, ERROR_INTERNAL);
  return CLONE(c, &instance);
}

const Instance *script_instantiate(Context *c, const Syntax *def, ScriptCall call) {
  ScriptReader r;
  Map learned = {0};
  Object result;
  do {
    start(&r, c, &call, &learned);
    result = read_call_of(&r, def);
  } while (r.again);
  return make_instance(&r, def, def->word, result);
}

const Instance *script_instantiate_expression(Context *c, Name name, const Syntax *expression,
                                              ScriptCall call) {
  ScriptReader r;
  Map learned = {0};
  Object result;
  do {
    start(&r, c, &call, &learned);
    bind_names(&r);
    result = script_read_for(&r, expression, (Wish){name, 0});
  } while (r.again);
  return make_instance(&r, expression, name, result);
}

Argument script_evaluate(Context *c, const Syntax *expression, ScriptCall call) {
  ScriptReader r;
  start(&r, c, &call, NEW(c, Map));
  bind_names(&r);
  return argument_of(&r, expression, script_read(&r, expression));
}

ExprList script_evaluate_shape(Context *c, const Syntax *type, ScriptCall call) {
  ScriptReader r;
  start(&r, c, &call, NEW(c, Map));
  bind_names(&r);
  return script_shape(&r, type, object_list(script_read_all(&r, type->items)));
}
