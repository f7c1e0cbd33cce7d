// Lays out the workspace of a function and its regions.
#include "lower/workspace.h"

#include "lower/storage.h"

typedef struct Arranger {
  Context *c;
  const Sides *sides;
  Side side;
  Workspace workspace;
  Weights *weights;
  Late late;
  ExprList scratches;
} Arranger;

// Returns the bytes that the value takes.
static const Expr *lodge(Arranger *a, const Facts *facts, const Value *value, const Expr *offset) {
  if (sides_value(a->sides, value) != a->side || late_has_type(a->c, a->late, value->type))
    return expr_index(a->c, 0);
  map_put(a->c, &a->workspace.offsets, value, offset);
  a->workspace.used = true;
  const Expr *bytes = storage_size(a->c, facts, value->type);
  // What shows that it is no negative size may be a check on data.
  if (a->late.count && !prove_nonnegative(a->c, facts, bytes))
    bytes = expr_max(a->c, bytes, expr_index(a->c, 0));
  return storage_align(a->c, bytes);
}

static const Expr *arrange_graph(Arranger *a, const Facts *facts, const Graph *graph,
                                 const Expr *begin);

static const Expr *early_decider(const Arranger *a, const Binding *control) {
  const Expr *decider = control->control.expression;
  return decider && !late_has(a->c, a->late, decider) ? decider : NULL;
}

// The size is needed whether or not the region runs and its checks pass, so it may not rely on
// them.
static const Expr *arrange_region(Arranger *a, const Facts *facts, const Binding *control,
                                  int position, const Expr *begin) {
  Context *c = a->c;
  const Graph *region = control->control.regions.items[position];
  const Expr *size = expr_index(c, 0);
  ValueList inputs = graph_inputs(region);
  FOR_EACH (input, SLICE(inputs, 0, inputs.count - control->control.scanned))
    size = expr_add(c, size, lodge(a, facts, input, expr_add(c, begin, size)));
  const Expr *inner = arrange_graph(
      a, early_decider(a, control) ? control_facts(c, facts, control, position) : facts, region,
      expr_add(c, begin, size));
  return expr_add(c, size, simplify(c, facts, expr_max(c, inner, expr_index(c, 0))));
}

static const Expr *arrange_control(Arranger *a, const Facts *facts, const Binding *control,
                                   const Expr *begin) {
  const Expr *first = arrange_region(a, facts, control, 0, begin);
  if (control->kind == BINDING_LOOP) return first;
  const Expr *second = arrange_region(a, facts, control, 1, begin);
  const Expr *condition = early_decider(a, control);
  return condition && first != second ? expr_ternary(a->c, EXPR_SELECT, condition, first, second)
                                      : expr_max(a->c, first, second);
}

static void note_scratch(Arranger *a, const Kernel *kernel) {
  Parameter last = LAST(kernel->parameters);
  if (last.role != ROLE_SCRATCH || kernel_side(kernel, 0) != a->side) return;
  EXPECT(a->c, buffer_is_bytes(last.buffer));
  if (late_has(a->c, a->late, last.buffer->shape.items[0])) return;
  PUSH_UNIQUE(a->c, a->scratches, last.buffer->shape.items[0]);
  a->workspace.used = true;
}

// A loop reads a constant that it starts from or scans on the side where its body has that value.
static Side operand_side(const Arranger *a, const Binding *binding, int position) {
  if (binding->kind == BINDING_KERNEL) return kernel_side(binding->kernel, position);
  if (binding->kind == BINDING_READ) return SIDE_HOST;
  ValueList inputs = graph_inputs(binding->control.regions.items[0]);
  int input = position + 1 - binding->control.by_tensor;
  return 0 < input && input < inputs.count ? sides_value(a->sides, inputs.items[input]) : SIDE_HOST;
}

// Returns the bytes that the graph takes from `begin` on.
static const Expr *arrange_graph(Arranger *a, const Facts *facts, const Graph *graph,
                                 const Expr *begin) {
  Context *c = a->c;
  facts = late_excluded(c, a->late, facts, graph);
  Map outputs = storage_of_outputs(c, graph);
  const Expr *own = expr_index(c, 0), *shared = own;
  FOR_EACH (binding, graph->bindings) {
    if (binding->kind == BINDING_KERNEL) note_scratch(a, binding->kernel);
    if (binding->kind != BINDING_KERNEL && binding->kind != BINDING_READ &&
        !binding_regions(binding).count)
      continue;
    ValueList operands = binding_values(c, binding);
    FOR_RANGE (i, operands.count) {
      const Value *storage = value_storage(operands.items[i]);
      if (value_is_constant(storage) && operand_side(a, binding, i) == a->side) {
        weights_place(c, a->weights, storage);
        a->workspace.reads_weights = true;
      }
      if (storage_is_temporary(&outputs, storage) && !map_get(&a->workspace.offsets, storage))
        own = expr_add(c, own, lodge(a, facts, storage, expr_add(c, begin, own)));
    }
  }
  FOR_EACH (binding, graph->bindings) {
    if (!binding_regions(binding).count) continue;
    const Expr *size = arrange_control(a, facts, binding, expr_add(c, begin, own));
    shared = simplify(c, facts, expr_is(shared, 0) ? size : expr_max(c, shared, size));
  }
  return expr_add(c, own, shared);
}

Workspace workspace_lay_out(Context *c, const Graph *function, const Sides *sides, Side side,
                            Weights *weights) {
  Arranger a = {c, sides, side, .weights = weights, .late = late_of(c, function)};
  SymbolList symbols = function->symbols;
  PUSH(c, symbols, symbol_workers(c));
  const Facts *facts = late_excluded(c, a.late, symbols_facts(c, symbols), function);
  const Expr *scratch = expr_index(c, 0);
  a.workspace.scratch_offset = arrange_graph(&a, facts, function, expr_index(c, 0));
  FOR_EACH (bytes, a.scratches) scratch = simplify(c, facts, expr_max(c, scratch, bytes));
  a.workspace.bytes = expr_add(c, a.workspace.scratch_offset, scratch);
  return a.workspace;
}
