// Checks a module's graphs and constants against the rules of ir/graph.h, in one walk.
#include "ir/external.h"
#include "ir/operator.h"
#include "ir/spell.h"
#include "ir/verify_module.h"

static void claim_name(ModuleVerifier *m, Name name) {
  Verifier *v = &m->verifier;
  verify_name(v, name);
  REQUIRE(v, !map_get(&m->names, name), "two values or functions are named `%s`", name);
  map_put(v->c, &m->names, name, name);
}

static void verify_defined(const ModuleVerifier *m, const Value *value) {
  REQUIRE(&m->verifier, map_get(&m->locals, value) || map_get(&m->constants, value),
          "`%s` is used before it is defined", value->name);
}

static void verify_known(const ModuleVerifier *m, const Kernel *kernel) {
  REQUIRE(&m->verifier, map_get(&m->functions, kernel),
          "`%s` is called, but is no earlier kernel of the module", kernel->name);
}

static void verify_type(ModuleVerifier *m, Name name, const Type *type) {
  Verifier *v = &m->verifier;
  FOR_EACH (part, type->parts) verify_type(m, name, part);
  if (type->kind != TYPE_TENSOR) return;
  Layout layout = type->layout;
  REQUIRE(v, type->shape.count <= MAX_RANK, "`%s` has over %d axes", name, MAX_RANK);
  REQUIRE(v, layout.strides.count == type->shape.count, "`%s` needs a stride for each axis", name);
  verify_indices(v, type->shape);
  verify_indices(v, layout.strides);
  verify_typed(v, layout.offset, DTYPE_INDEX);
  if (layout.storage) {
    verify_defined(m, layout.storage);
    REQUIRE(v, layout.storage->type->kind == TYPE_TENSOR && !layout.storage->type->layout.storage,
            "`%s` lies in `%s`, which owns no memory", name, layout.storage->name);
  }
  if (!type->known) return;
  REQUIRE(v, type->elements.count == type_count(v->c, type),
          "`%s` lists %d known elements, which is not all", name, type->elements.count);
  FOR_EACH (element, type->elements) verify_typed(v, element, type->element);
}

void verify_definition(ModuleVerifier *m, const Value *value, const Binding *definition) {
  Verifier *v = &m->verifier;
  claim_name(m, value->name);
  REQUIRE(v, value->definition == definition, "`%s` points to another definition", value->name);
  verify_type(m, value->name, value->type);
  map_put(v->c, value_is_constant(value) ? &m->constants : &m->locals, value, value);
}

static bool indices_agree(const ModuleVerifier *m, ExprList a, ExprList b) {
  if (a.count != b.count) return false;
  FOR_RANGE (i, a.count)
    if (a.items[i] != b.items[i] && !prove_equal(m->verifier.c, m->facts, a.items[i], b.items[i]))
      return false;
  return true;
}

// Whether the buffer can be the value with its axes merged or split.
static bool covers_alike(const ModuleVerifier *m, const Type *type, const Buffer *buffer) {
  Context *c = m->verifier.c;
  return type->kind == TYPE_TENSOR && type->element == buffer->type &&
         !LISTS_EQUAL(type->shape, buffer->shape) &&
         prove_equal(c, m->facts, expr_product(c, type->shape), expr_product(c, buffer->shape)) &&
         prove_equal(c, m->facts, strides_span(c, type->shape, type->layout.strides),
                     buffer_span(c, buffer));
}

static void verify_operand(const ModuleVerifier *m, const Kernel *kernel, Parameter parameter,
                           const Value *value) {
  const Verifier *v = &m->verifier;
  Context *c = v->c;
  const Buffer *buffer = parameter.buffer;
  const Type *type = value->type;
  REQUIRE(v, parameter.role != ROLE_CONSTANT || value_is_constant(value),
          "`%s` is no constant, but `%s` of `%s` must be one", value->name, buffer->name,
          kernel->name);
  if (covers_alike(m, type, buffer)) return;
  REQUIRE(v,
          type->kind == TYPE_TENSOR && type->element == buffer->type &&
              indices_agree(m, type->shape, buffer->shape),
          "`%s` is %s, but `%s` of `%s` is %s", value->name,
          spell_tensor(c, type->element, type->shape), buffer->name, kernel->name,
          spell_tensor(c, buffer->type, buffer->shape));
  REQUIRE(v, indices_agree(m, type->layout.strides, buffer->strides),
          "`%s` has strides (%s), but `%s` of `%s` has (%s)", value->name,
          spell_exprs(c, type->layout.strides), buffer->name, kernel->name,
          spell_exprs(c, buffer->strides));
}

static void verify_sizes(const ModuleVerifier *m, const Kernel *kernel) {
  const Verifier *v = &m->verifier;
  FOR_EACH (size, kernel->sizes) {
    Name name = size.variable->name;
    if (size.variable == symbol_workers(v->c).variable) continue;
    REQUIRE(v, map_get(&v->scope, name), "`%s` has the size `%s`, which is no symbol here",
            kernel->name, name);
    Interval range = facts_interval(v->c, m->facts, size.variable);
    REQUIRE(v, size.low <= range.low && range.high <= size.high,
            "`%s` may lie outside the range that `%s` takes", name, kernel->name);
  }
}

static void verify_computable(const Verifier *v, const Binding *call, const Kernel *kernel) {
  REQUIRE(v, !call->constant || !kernel_needs_function(kernel),
          "the external function '%s' runs only with the model, so it makes no constant; call it "
          "in a function, or give its declaration a body",
          kernel->external->function);
}

static void verify_kernel_call(const ModuleVerifier *m, const Binding *call) {
  const Verifier *v = &m->verifier;
  const Kernel *kernel = call->kernel;
  verify_known(m, kernel);
  verify_computable(v, call, kernel);
  int inputs = kernel_inputs(v->c, kernel).count, outputs = kernel_outputs(v->c, kernel).count;
  REQUIRE(v, inputs == call->arguments.count && outputs == call->results.count,
          "`%s` takes %d values and gives %d, not %d and %d", kernel->name, inputs, outputs,
          call->arguments.count, call->results.count);
  FOR_RANGE (i, inputs + outputs)
    verify_operand(m, kernel, kernel->parameters.items[i],
                   i < inputs ? call->arguments.items[i] : call->results.items[i - inputs]);
  verify_sizes(m, kernel);
}

static void verify_operator_call(ModuleVerifier *m, const Binding *call) {
  Verifier *v = &m->verifier;
  const Instance *instance = call->call.instance;
  const char *name = call->call.op->name;
  REQUIRE(v, instance && instance->results.count == call->results.count,
          "a call of %s is not typed", name);
  verify_computable(v, call, instance->kernel);
  FOR_RANGE (i, call->results.count) {
    const Type *type = call->results.items[i]->type, *given = instance->results.items[i];
    REQUIRE(v, type->element == given->element && indices_agree(m, type->shape, given->shape),
            "`%s` is not of the type that %s gives, %s", call->results.items[i]->name, name,
            spell_tensor(v->c, given->element, given->shape));
  }
  FOR_EACH (attribute, call->call.attributes)
    if (attribute.kind == ATTRIBUTE_EXPRESSIONS)
      FOR_EACH (e, attribute.expressions) verify_expr(v, e);
}

static const Value *only_tensor(const Verifier *v, const Binding *binding) {
  REQUIRE(v, binding->results.count == 1 && binding->results.items[0]->type->kind == TYPE_TENSOR,
          "data, storage and a view each give one tensor");
  return binding->results.items[0];
}

// Where a host function has stored the address of a block.
static bool is_slot(const Value *value) {
  const Binding *call = value->definition;
  return call && call->kind == BINDING_KERNEL && call->kernel->kind == KERNEL_HOST &&
         value->type->element == DTYPE_INT64 && !value->type->shape.count;
}

static void verify_memory(const Verifier *v, const Binding *binding) {
  const Value *value = only_tensor(v, binding);
  bool has_slot = binding->kind == BINDING_STORAGE && binding->arguments.count == 1 &&
                  is_slot(binding->arguments.items[0]);
  REQUIRE(v, binding->arguments.count == has_slot && !value->type->layout.storage,
          "`%s` must own its memory, and takes no arguments", value->name);
  if (binding->kind != BINDING_DATA) return;
  REQUIRE(v, binding->constant && type_is_row_major(v->c, value->type),
          "the data `%s` must be a row-major constant", value->name);
  REQUIRE(v, binding->data.bytes || !type_count(v->c, value->type), "the data `%s` has no bytes",
          value->name);
}

static void verify_view(const Verifier *v, const Binding *binding) {
  const Value *view = only_tensor(v, binding), *storage = view->type->layout.storage;
  REQUIRE(v, storage, "the view `%s` must name its `storage`", view->name);
  FOR_EACH (argument, binding->arguments)
    REQUIRE(v, value_storage(argument) == storage, "the view `%s` lies in `%s`, but `%s` does not",
            view->name, storage->name, argument->name);
}

static void verify_read(ModuleVerifier *m, const Binding *read) {
  Verifier *v = &m->verifier;
  REQUIRE(v, !read->constant && read->arguments.count == 1 && !read->results.count,
          "a read belongs to a graph, takes one value and gives none");
  const Value *value = read->arguments.items[0];
  SymbolList symbols = read->read.symbols;
  REQUIRE(v,
          symbols.count && type_is_readable(v->c, value->type) &&
              type_count(v->c, value->type) == symbols.count,
          "`%s` is %s, from which %d sizes cannot be read", value->name,
          type_spell(v->c, value->type), symbols.count);
  FOR_EACH (symbol, symbols) claim_name(m, symbol.variable->name);
  verifier_bind_symbols(v, symbols);
}

static void verify_binding(ModuleVerifier *m, const Binding *binding, bool constant) {
  Verifier *v = &m->verifier;
  if (binding->results.count) *m->culprit = binding->results.items[0]->name;
  REQUIRE(v, binding->constant == constant, "a binding's place and its `constant` flag disagree");
  FOR_EACH (argument, binding->arguments) {
    REQUIRE(v, argument || binding->kind == BINDING_OPERATOR,
            "only an operator may omit an argument");
    if (argument) verify_defined(m, argument);
  }
  FOR_EACH (result, binding->results) verify_definition(m, result, binding);
  verify_site(v, binding->site);
  switch (binding->kind) {
  case BINDING_OPERATOR: verify_operator_call(m, binding); break;
  case BINDING_KERNEL: verify_kernel_call(m, binding); break;
  case BINDING_DATA:
  case BINDING_STORAGE: verify_memory(v, binding); break;
  case BINDING_VIEW: verify_view(v, binding); break;
  case BINDING_READ: verify_read(m, binding); break;
  case BINDING_CALL: verify_graph_call(m, binding); break;
  case BINDING_TUPLE: verify_tuple(m, binding); break;
  case BINDING_ITEM: verify_item(m, binding); break;
  case BINDING_IF:
  case BINDING_LOOP: verify_control(m, binding); break;
  case BINDING_CHECK:
    REQUIRE(v, !constant && !binding->results.count,
            "a check belongs to a graph, and gives nothing");
    verify_typed(v, binding->check.condition, DTYPE_BOOL);
    verify_message(v, binding->check.message);
    break;
  }
  m->facts = binding_facts(v->c, m->facts, binding);
}

void verify_bindings(ModuleVerifier *m, const Graph *graph) {
  FOR_EACH (binding, graph->bindings) verify_binding(m, binding, false);
  FOR_EACH (output, graph->outputs) verify_defined(m, output.value);
}

static void verify_graph(ModuleVerifier *m, const Graph *graph) {
  Verifier *v = &m->verifier;
  v->place = format(v->c, "graph `%s`", graph->name);
  *m->culprit = graph->name;
  m->locals = (Map){0};
  m->facts = symbols_facts(v->c, graph->symbols);
  claim_name(m, graph->name);
  verifier_bind_symbols(v, graph->symbols);
  Map extents = {0};
  FOR_EACH (parameter, graph->parameters) {
    verify_definition(m, parameter, NULL);
    FOR_EACH (extent, type_extents(v->c, parameter->type)) map_put(v->c, &extents, extent, extent);
  }
  FOR_EACH (symbol, graph->symbols)
    REQUIRE(v, map_get(&extents, symbol.variable), "`%s` must be a whole extent of some parameter",
            symbol.variable->name);
  verify_bindings(m, graph);
  verify_graph_sides(m, graph);
  verifier_unbind_down_to(v, 0);
  map_put(v->c, &m->functions, graph, graph);
}

void verify_module(Context *c, const Module *module, ErrorKind blame) {
  verify_module_naming(c, module, blame, &(Name){NULL});
}

void verify_module_naming(Context *c, const Module *module, ErrorKind blame, Name *culprit) {
  ModuleVerifier m = {.verifier = {.c = c, .blame = blame}, .culprit = culprit};
  FOR_EACH (kernel, module->kernels) {
    *culprit = kernel->name;
    verify_kernel(c, kernel, blame);
    m.verifier.place = format(c, "kernel `%s`", kernel->name);
    claim_name(&m, kernel->name);
    verify_kernel_sides(&m.verifier, kernel);
    if (kernel->kind == KERNEL_HOST)
      FOR_EACH (call, stmts_find(c, kernel->body, STMT_CALL)) verify_known(&m, call->call.kernel);
    map_put(c, &m.functions, kernel, kernel);
  }
  // They come before the graphs, so they can read nothing but each other.
  m.verifier.place = "the constants";
  FOR_EACH (binding, module->constants) verify_binding(&m, binding, true);
  FOR_EACH (graph, module->graphs) verify_graph(&m, graph);
}
