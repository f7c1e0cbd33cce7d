// The parts of values, bindings and graphs, and who uses each value.
#include "ir/graph.h"

#include <string.h>

const char *value_label(const Value *value) { return value->label ? value->label : value->name; }

bool value_is_constant(const Value *value) {
  return value->definition && value->definition->constant;
}

ValueList constant_sources(Context *c, const Value *constant) {
  ValueList pending = LIST_OF(c, ValueList, constant), sources = {0};
  Map seen = {0};
  FOR_RANGE (i, pending.count) {
    const Value *value = pending.items[i];
    if (!value || map_get(&seen, value)) continue;
    map_put(c, &seen, value, value);
    APPEND(c, pending, value->definition->arguments);
    if (value->definition->kind == BINDING_DATA) PUSH(c, sources, value);
  }
  return sources;
}

const Value *value_storage(const Value *value) {
  return value->type->layout.storage ? value->type->layout.storage : value;
}

bool data_is_uniform(Context *c, const Value *data) {
  const char *bytes = data->definition->data.bytes;
  int64_t count = type_count(c, data->type), width = dtype_bytes(data->type->element);
  return count <= 1 || !memcmp(bytes, bytes + width, (size_t)((count - 1) * width));
}

ValueList binding_values(Context *c, const Binding *binding) {
  ValueList values = {0};
  FOR_EACH (argument, binding->arguments)
    if (argument) PUSH(c, values, argument);
  APPEND(c, values, binding->results);
  return values;
}

SymbolList binding_symbols(const Binding *binding) {
  return binding->kind == BINDING_READ ? binding->read.symbols : (SymbolList){0};
}

Symbol symbol_of_element(Context *c, DType element, Name name) {
  bool is_signed = dtype_class(element) == CLASS_SIGNED;
  int bits = element == DTYPE_BOOL ? 1 : dtype_bits(element) - is_signed;
  int64_t high = bits > 32 ? LARGEST_SIZE : ((int64_t)1 << bits) - 1;
  int64_t low = !is_signed ? 0 : bits > 32 ? -high : -high - 1;
  return (Symbol){expr_index_variable(c, name), low, high, NULL};
}

GraphList binding_regions(const Binding *binding) {
  bool is_control = binding->kind == BINDING_IF || binding->kind == BINDING_LOOP;
  return is_control ? binding->control.regions : (GraphList){0};
}

static bool asserts(Context *c, const Binding *binding, Map *searched) {
  GraphList graphs = binding_regions(binding);
  if (binding->kind == BINDING_CALL && !map_get(searched, binding->callee)) {
    map_put(c, searched, binding->callee, binding);
    PUSH(c, graphs, binding->callee);
  }
  FOR_EACH (graph, graphs)
    FOR_EACH (inner, graph->bindings)
      if (asserts(c, inner, searched)) return true;
  if (binding->kind == BINDING_KERNEL)
    return !binding->kernel->external && stmts_find(c, binding->kernel->body, STMT_CHECK).count;
  return binding->kind == BINDING_CHECK;
}

bool binding_asserts(Context *c, const Binding *binding) { return asserts(c, binding, &(Map){0}); }

const Value *control_tensor(const Binding *binding) {
  return binding->control.by_tensor ? binding->arguments.items[0] : NULL;
}

// Where a region's captures begin among the arguments.
static int captures_begin(const Binding *binding, int region) {
  GraphList regions = binding->control.regions;
  int begin = binding->arguments.count;
  for (int i = region; i < regions.count; i++) begin -= regions.items[i]->captures;
  return begin;
}

ValueList control_carried(const Binding *binding) {
  int end = captures_begin(binding, 0) - binding->control.scanned;
  return SLICE(binding->arguments, (int)binding->control.by_tensor, end);
}

ValueList control_scanned(const Binding *binding) {
  int end = captures_begin(binding, 0);
  return SLICE(binding->arguments, end - binding->control.scanned, end);
}

ValueList control_rows(const Binding *binding) {
  ValueList inputs = graph_inputs(binding->control.regions.items[0]);
  return SLICE(inputs, inputs.count - binding->control.scanned, inputs.count);
}

const Type *type_of_row(Context *c, const Type *type) {
  int rank = type->shape.count;
  return type_with_layout(c, type_tensor(c, type->element, SLICE(type->shape, 1, rank)),
                          (Layout){.strides = SLICE(type->layout.strides, 1, rank)});
}

const Type *control_stacked_type(Context *c, const Facts *facts, const Binding *loop,
                                 const Type *row) {
  const Expr *count = expr_max(c, loop->control.expression, expr_index(c, 0));
  ExprList shape = LIST_OF(c, ExprList, simplify(c, facts, count));
  APPEND(c, shape, row->shape);
  return type_tensor(c, row->element, shape);
}

ValueList control_captured(const Binding *binding, int region) {
  return SLICE(binding->arguments, captures_begin(binding, region),
               captures_begin(binding, region + 1));
}

const Facts *control_facts(Context *c, const Facts *facts, const Binding *binding, int region) {
  const Expr *condition = binding->control.expression;
  if (binding->kind != BINDING_IF || !condition) return facts;
  return facts_assume(c, facts, region ? expr_unary(c, EXPR_NOT, condition) : condition);
}

bool control_can_decide(Context *c, BindingKind kind, const Type *type) {
  if (type->kind != TYPE_TENSOR || type_count(c, type) != 1) return false;
  if (kind == BINDING_IF) return type->element == DTYPE_BOOL;
  return dtype_is_integer(type->element) && dtype_bits(type->element) >= 8;
}

ValueList graph_inputs(const Graph *graph) {
  return SLICE(graph->parameters, 0, graph->parameters.count - graph->captures);
}

ValueList graph_captures(const Graph *graph) {
  int count = graph->parameters.count;
  return SLICE(graph->parameters, count - graph->captures, count);
}

ValueList graph_results(Context *c, const Graph *graph) {
  ValueList results = {0};
  FOR_EACH (output, graph->outputs) PUSH(c, results, output.value);
  return results;
}

SymbolList graph_read_symbols(Context *c, const Graph *graph) {
  SymbolList symbols = {0};
  FOR_EACH (binding, graph->bindings) APPEND(c, symbols, binding_symbols(binding));
  return symbols;
}

bool graph_reads_sizes(Context *c, const Graph *graph) {
  FOR_EACH (part, graph_with_regions(c, graph))
    if (graph_read_symbols(c, part).count) return true;
  return false;
}

const Facts *binding_facts(Context *c, const Facts *facts, const Binding *binding) {
  if (binding->kind == BINDING_CHECK) return facts_assume(c, facts, binding->check.condition);
  return facts_of_symbols(c, facts, binding_symbols(binding));
}

const Facts *graph_facts(Context *c, const Facts *facts, const Graph *graph) {
  FOR_EACH (binding, graph->bindings) facts = binding_facts(c, facts, binding);
  return facts;
}

GraphList graph_with_regions(Context *c, const Graph *graph) {
  GraphList all = LIST_OF(c, GraphList, graph);
  FOR_RANGE (i, all.count)
    FOR_EACH (binding, all.items[i]->bindings) APPEND(c, all, binding_regions(binding));
  return all;
}

Uses graph_uses(Context *c, const Graph *graph) {
  Uses uses = {0};
  FOR_EACH (binding, graph->bindings)
    FOR_EACH (argument, binding->arguments) {
      if (!argument) continue;
      BindingList *readers = map_get(&uses.readers, argument);
      if (!readers) map_put(c, &uses.readers, argument, readers = NEW(c, BindingList));
      PUSH(c, *readers, binding);
    }
  FOR_EACH (output, graph->outputs) map_put(c, &uses.outputs, output.value, output.value);
  return uses;
}

BindingList uses_readers(const Uses *uses, const Value *value) {
  const BindingList *readers = map_get(&uses->readers, value);
  return readers ? *readers : (BindingList){0};
}

bool uses_is_output(const Uses *uses, const Value *value) { return map_get(&uses->outputs, value); }

const Binding *uses_only_reader(const Uses *uses, const Value *value) {
  BindingList readers = uses_readers(uses, value);
  if (!readers.count || uses_is_output(uses, value)) return NULL;
  return readers.items[0] == LAST(readers) ? readers.items[0] : NULL;
}
