// Reads a script at a call, as often as it takes to settle the types of its cells, and makes a
// kernel of what it does.
#include "text/script/script.h"

#include "ir/spell.h"
#include "ir/verify.h"
#include "text/script/reader.h"

static void start(ScriptReader *r, Context *c, const ScriptCall *call, Map *learned) {
  *r = (ScriptReader){
      c, call, learned, .path = name_of(c, ""), .place.facts = call->facts, .depth = call->depth};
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
         (Actual){argument.keyword, argument.at ? argument.at : at,
                  script_object_of(r, argument, wish)});
  }
  return script_inline(r, at, (Closure){def, NULL}, actuals);
}

static void bind_names(ScriptReader *r) {
  FOR_EACH (size, r->sizes) frame_bind(r, size->name, object_scalar(size));
  FOR_EACH (argument, r->call->arguments)
    frame_bind(r, argument.keyword, script_object_of(r, argument, argument.keyword));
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

static Argument read_known(ScriptReader *r, const Syntax *expression, bool pass) {
  r->has_no_kernel = true;
  bind_names(r);
  Argument value = script_argument_of(r, expression, script_read(r, expression));
  script_check_known(r, value, pass);
  return value;
}

Argument script_evaluate(Context *c, const Syntax *expression, ScriptCall call) {
  ScriptReader r;
  start(&r, c, &call, NEW(c, Map));
  Argument value = read_known(&r, expression, false);
  if (r.requirements.count) syntax_fail(c, expression, "this must be known at compile time");
  return value;
}

Argument script_fold(Context *c, const Syntax *expression, ScriptCall call,
                     RequirementList *requirements) {
  ScriptReader r;
  start(&r, c, &call, NEW(c, Map));
  Argument value = read_known(&r, expression, true);
  *requirements = r.requirements;
  return value;
}

ExprList script_evaluate_shape(Context *c, const Syntax *type, ScriptCall call) {
  ScriptReader r;
  start(&r, c, &call, NEW(c, Map));
  bind_names(&r);
  return script_shape(&r, type, object_list(script_read_all(&r, type->items)));
}
