// Adding bindings to a module.
#include "ir/arithmetic.h"
#include "ir/builder_parts.h"
#include "ir/object.h"
#include "ir/spell.h"

// Floats matter at compile time only as scalars and as one scale for each axis.
enum { MAX_KNOWN_FLOATS = 8 };

Builder *builder_create(Context *c) { return CLONE(c, &(Builder){.c = c}); }

void builder_begin_graph(Builder *b, const char *name) {
  b->graph = (Graph){.name = namer_fresh(b->c, &b->names, spell_function(b->c, name))};
  b->facts = NULL;
}

void builder_symbol(Builder *b, Symbol symbol) {
  namer_reserve(b->c, &b->names, symbol.variable->name);
  PUSH(b->c, b->graph.symbols, symbol);
  b->facts = facts_range(b->c, b->facts, symbol.variable, expr_index(b->c, symbol.low),
                         symbol.high == INT64_MAX ? NULL : expr_index(b->c, symbol.high));
}

void builder_output(Builder *b, const char *label, const Value *value) {
  PUSH(b->c, b->graph.outputs, (Output){label, builder_capture(b, value)});
}

Graph *builder_close_graph(Builder *b) {
  Graph *graph = CLONE(b->c, &b->graph);
  int read = graph_read_symbols(b->c, graph).count;
  graph->symbols = SLICE(graph->symbols, 0, graph->symbols.count - read);
  return graph;
}

void builder_end_graph(Builder *b) { PUSH(b->c, b->module.graphs, builder_close_graph(b)); }

static void mark_kernel(Context *c, Map *needed, const Kernel *kernel) {
  if (map_get(needed, kernel)) return;
  map_put(c, needed, kernel, kernel);
  if (kernel->kind == KERNEL_HOST)
    FOR_EACH (call, stmts_find(c, kernel->body, STMT_CALL))
      mark_kernel(c, needed, call->call.kernel);
}

static void mark_value(Context *c, Map *needed, const Value *value) {
  if (value && value_is_constant(value)) map_put(c, needed, value->definition, value);
}

static void mark_operands(Context *c, Map *needed, const Binding *binding) {
  if (binding->kind == BINDING_KERNEL) mark_kernel(c, needed, binding->kernel);
  FOR_EACH (argument, binding->arguments) mark_value(c, needed, argument);
  FOR_EACH (result, binding->results) mark_value(c, needed, result->type->layout.storage);
}

const Module *builder_finish(Builder *b) {
  Context *c = b->c;
  map_clear(c, &b->names.taken);
  map_clear(c, &b->replacements);
  if (!b->module.graphs.count) return CLONE(c, &b->module);
  Map needed = {0};
  FOR_EACH (function, b->module.graphs)
    FOR_EACH (graph, graph_with_regions(c, function)) {
      FOR_EACH (binding, graph->bindings) mark_operands(c, &needed, binding);
      FOR_EACH (output, graph->outputs) mark_value(c, &needed, output.value);
    }
  for (int i = b->module.constants.count - 1; i >= 0; i--)
    if (map_get(&needed, b->module.constants.items[i]))
      mark_operands(c, &needed, b->module.constants.items[i]);

  Module module = {.rules = b->module.rules, .graphs = b->module.graphs};
  FOR_EACH (constant, b->module.constants)
    if (map_get(&needed, constant)) PUSH(c, module.constants, constant);
  FOR_EACH (kernel, b->module.kernels)
    if (map_get(&needed, kernel)) PUSH(c, module.kernels, kernel);
  map_clear(c, &needed);
  return CLONE(c, &module);
}

static bool same_kernel(const void *stored, const void *candidate) {
  return kernel_equal(stored, candidate);
}

const Kernel *builder_kernel(Builder *b, const Kernel *kernel) {
  Context *c = b->c;
  const Kernel *own = map_get(&b->added_kernels, kernel);
  if (own) return own;
  uint64_t hash = kernel_hash(kernel);
  own = set_find(&b->kernels, hash, same_kernel, kernel);
  if (!own) {
    Kernel named = *kernel;
    named.name = namer_fresh(c, &b->names, spell_function(c, kernel->name));
    own = named.name == kernel->name ? kernel : CLONE(c, &named);
    set_add(c, &b->kernels, hash, own);
    PUSH(c, b->module.kernels, own);
  }
  map_put(c, &b->added_kernels, kernel, own);
  return own;
}

static const Value *new_value(Builder *b, Value draft, const Binding *definition) {
  draft.name = namer_fresh(b->c, &b->names, draft.name);
  draft.definition = definition;
  if (draft.type && draft.type->contents) { // a symbol that only this mentions may be gone
    Type *type = CLONE(b->c, draft.type);
    Contents contents = contents_within(b->c, *type->contents, b->graph.symbols);
    type->contents = CLONE(b->c, &contents);
    draft.type = type;
  }
  const Value *value = CLONE(b->c, &draft);
  if (b->frame) map_put(b->c, &b->frame->inside, value, value);
  return value;
}

const Value *builder_parameter(Builder *b, Value draft) {
  if (b->frame) {
    EXPECT(b->c, b->graph.parameters.count < b->frame->input_types.count);
    // An object may come to hold more than it does at first.
    if (!draft.type || !draft.type->contents)
      draft.type = b->frame->input_types.items[b->graph.parameters.count];
  }
  PUSH(b->c, b->graph.parameters, new_value(b, draft, NULL));
  return LAST(b->graph.parameters);
}

static const Type *agreed_type(Builder *b, const Value *draft, const Type *inferred) {
  Context *c = b->c;
  const Type *given = draft->type;
  if (!given || given == inferred) return inferred;
  if (!types_agree(c, b->facts, given, inferred))
    fail(c, ERROR_INVALID, "`%s` is declared as %s, but is %s", draft->name, type_spell(c, given),
         type_spell(c, inferred));
  bool known = inferred->known && type_count(c, given) == inferred->elements.count;
  return known ? type_with_elements(c, given, inferred->elements) : given;
}

const Instance *builder_instantiate(const Builder *b, Binding call) {
  int count = call.results.count;
  call.results = (ValueList){0};
  return b->c->operators->instantiate(b->c, b->graph.symbols, b->facts, &call, count);
}

static void complete_operator(Builder *b, Binding *call) {
  Context *c = b->c;
  if (!call->call.instance) call->call.instance = c->operators->instantiate_in(b, call);
  const Instance *instance = call->call.instance;
  EXPECT(c, instance->results.count == call->results.count);
  FOR_EACH (requirement, instance->requirements)
    builder_add(b, (Binding){BINDING_CHECK, .site = {.origins = call->site.origins},
                             .check = {requirement.condition,
                                       builder_naming_node(b, call, requirement.message)}});
  call->site.faults = (MessageList){0};
  FOR_EACH (fault, instance->faults)
    PUSH(c, call->site.faults, builder_naming_node(b, call, fault));
}

static ParameterList output_parameters(const Kernel *kernel) {
  int begin = 0, end = 0;
  FOR_EACH (parameter, kernel->parameters) {
    begin += parameter.role < ROLE_OUTPUT;
    end += parameter.role <= ROLE_OUTPUT;
  }
  return SLICE(kernel->parameters, begin, end);
}

static void complete_kernel(Builder *b, Binding *call) {
  call->kernel = builder_kernel(b, call->kernel);
  int outputs = output_parameters(call->kernel).count;
  if (outputs != call->results.count)
    fail(b->c, ERROR_INVALID, "`%s` has %d results, not %d", call->kernel->name, outputs,
         call->results.count);
}

static const Type *type_data(Context *c, const Type *type, const void *bytes) {
  int64_t count = type_count(c, type);
  int most = dtype_is_float(type->element) ? MAX_KNOWN_FLOATS : MAX_KNOWN_ELEMENTS;
  if (type->known || count < 0 || count > most || dtype_class(type->element) == CLASS_HANDLE)
    return type;
  Scalar row[MAX_KNOWN_ELEMENTS];
  if (count) arithmetic_load(type->element, bytes, 1, row, count);
  ExprList elements = {0};
  FOR_RANGE (i, count) PUSH(c, elements, expr_constant(c, type->element, row[i]));
  return type_with_elements(c, type, elements);
}

static void require_tensors(Context *c, const Binding *call, const char *callee) {
  FOR_EACH (argument, call->arguments)
    if (argument && argument->type->kind != TYPE_TENSOR)
      fail(c, ERROR_INVALID, "%s takes tensors, but `%s` is %s", callee, argument->name,
           type_spell(c, argument->type));
}

static TypeList counted(Context *c, const Binding *binding, TypeList types) {
  if (types.count != binding->results.count)
    fail(c, ERROR_INVALID, "this gives %d values, not %d", types.count, binding->results.count);
  return types;
}

// Returns the types that the binding gives; none if that is left to its drafts.
static TypeList complete(Builder *b, Binding *binding) {
  switch (binding->kind) {
  case BINDING_OPERATOR:
    require_tensors(b->c, binding, binding->call.op->name);
    complete_operator(b, binding);
    return binding->call.instance->results;
  case BINDING_KERNEL:
    require_tensors(b->c, binding, binding->kernel->name);
    complete_kernel(b, binding);
    break;
  case BINDING_CALL: return counted(b->c, binding, builder_type_call(b, binding));
  case BINDING_TUPLE: return counted(b->c, binding, builder_type_tuple(b, binding));
  case BINDING_ITEM: return counted(b->c, binding, builder_type_item(b, binding));
  case BINDING_IF:
  case BINDING_LOOP: return counted(b->c, binding, builder_type_control(b, binding));
  case BINDING_READ: builder_bind_symbols(b, binding); break;
  case BINDING_CHECK:
  case BINDING_DATA:
  case BINDING_STORAGE:
  case BINDING_VIEW: break;
  }
  return (TypeList){0};
}

static const Type *result_type(Builder *b, const Binding *binding, TypeList given, int position) {
  const Value *draft = binding->results.items[position];
  if (given.count) return agreed_type(b, draft, given.items[position]);
  if (binding->kind == BINDING_KERNEL && !draft->type)
    return type_of_buffer(b->c, kernel_outputs(b->c, binding->kernel).items[position]);
  EXPECT(b->c, draft->type);
  if (binding->kind != BINDING_DATA || binding->data.trainable) return draft->type;
  return type_data(b->c, draft->type, binding->data.bytes);
}

static bool binding_can_be_constant(BindingKind kind) {
  return kind == BINDING_OPERATOR || kind == BINDING_KERNEL || kind == BINDING_DATA ||
         kind == BINDING_STORAGE || kind == BINDING_VIEW;
}

const Binding *builder_add(Builder *b, Binding draft) {
  Context *c = b->c;
  if (draft.kind == BINDING_OPERATOR && c->operators->is_composed(&draft))
    return builder_compose(b, draft);
  if (b->composing) draft.site.origins = b->composing->site.origins;
  if (draft.kind == BINDING_CHECK) {
    if (prove(c, b->facts, draft.check.condition)) return NULL;
    b->facts = facts_assume(c, b->facts, draft.check.condition);
    builder_narrow_symbol(b, draft.check.condition);
  }
  if (draft.constant && !binding_can_be_constant(draft.kind))
    fail(c, ERROR_INVALID, "a tuple, a call of a graph, an `if` or a loop belongs in a function");
  Binding *binding = CLONE(c, &draft);
  binding->constant = draft.constant || draft.kind == BINDING_DATA;
  if (b->frame) {
    binding->arguments = (ValueList){0};
    FOR_EACH (value, draft.arguments) PUSH(c, binding->arguments, builder_capture(b, value));
  }
  TypeList given = complete(b, binding);
  binding->results = LIST_COPY(c, draft.results);
  FOR_RANGE (i, draft.results.count) {
    Value result = *draft.results.items[i];
    result.type = result_type(b, binding, given, i);
    binding->results.items[i] = new_value(b, result, binding);
  }
  if (binding->constant)
    PUSH(c, b->module.constants, binding);
  else
    PUSH(c, b->graph.bindings, binding);
  return binding;
}

ValueList builder_draft(Builder *b, const char *name, const char *label, const Type *type) {
  Value draft = {name, label, type, NULL};
  return LIST_OF(b->c, ValueList, CLONE(b->c, &draft));
}

const Value *builder_data(Builder *b, const char *name, DType type, ExprList shape,
                          const void *bytes) {
  Binding data = {BINDING_DATA,
                  .results = builder_draft(b, name, NULL, type_tensor(b->c, type, shape)),
                  .data = {.bytes = bytes}};
  return builder_add(b, data)->results.items[0];
}
