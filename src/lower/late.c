// Tells the sizes that depend on data from those that are known on entry.
#include "lower/late.h"

Late late_of(Context *c, const Graph *function) {
  Late late = {0};
  FOR_EACH (graph, graph_with_regions(c, function))
    APPEND(c, late, symbols_variables(c, graph_read_symbols(c, graph)));
  return late;
}

static bool has_any(Context *c, Late late, ExprList sizes) {
  FOR_EACH (size, sizes)
    if (late_has(c, late, size)) return true;
  return false;
}

ExprList layout_sizes(Context *c, const Type *type) {
  ExprList sizes = exprs_join(c, type->shape, type->layout.strides);
  PUSH(c, sizes, type->layout.offset);
  return sizes;
}

bool late_has_type(Context *c, Late late, const Type *type) {
  return late.count && has_any(c, late, layout_sizes(c, type));
}

ExprList check_sizes(Context *c, const Binding *check) {
  return exprs_join(c, LIST_OF(c, ExprList, check->check.condition), check->check.message.values);
}

bool late_has_check(Context *c, Late late, const Binding *check) {
  return late.count && has_any(c, late, check_sizes(c, check));
}

const Facts *late_excluded(Context *c, Late late, const Facts *facts, const Graph *graph) {
  FOR_EACH (binding, graph->bindings)
    if (binding->kind == BINDING_CHECK && !late_has_check(c, late, binding))
      facts = binding_facts(c, facts, binding);
  return facts;
}
