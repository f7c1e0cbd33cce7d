// Drops the bindings that no output needs, and the results of an `if` or a loop that none does.
// Checks stay, since later bindings rely on their facts, and so does whatever has one in a region.
// But a size from data that nothing uses goes, with what a dead node requires of it alone.
//
//   a = Exp(x)
//   y = Relu(x)      becomes      y = Relu(x)
//   return y                      return y
#include "graph/passes.h"
#include "graph/splice.h"

typedef struct Liveness {
  Context *c;
  Map live; // values, bindings, symbols, and the names of nodes
  bool has_reads;
  ExprList unread; // the symbols of dead reads
  Map dead_results;
} Liveness;

static bool is_live(const Liveness *l, const void *node) { return map_get(&l->live, node); }

static void need(Liveness *l, const Value *value) {
  if (!value) return;
  map_put(l->c, &l->live, value, value);
  if (value->definition) map_put(l->c, &l->live, value->definition, value);
}

static void need_sizes(Liveness *l, ExprList sizes) {
  FOR_EACH (size, sizes)
    FOR_EACH (variable, expr_find(l->c, size, EXPR_VARIABLE))
      map_put(l->c, &l->live, variable, variable);
}

// It can tell nothing about any other symbol, is no user's `assert`, and its node does nothing
// more.
static bool only_bounds(const Liveness *l, const Binding *check) {
  FOR_EACH (origin, check->site.origins)
    if (is_live(l, name_of(l->c, origin))) return false;
  return check->site.origins.count &&
         expr_find(l->c, check->check.condition, EXPR_VARIABLE).count == 1;
}

static void mark_symbols(Liveness *l, const Binding *binding) {
  Context *c = l->c;
  FOR_EACH (result, binding->results) {
    const Type *type = result->type;
    need_sizes(l, exprs_join(c, type_extents(c, type), type->elements));
    if (type->kind == TYPE_TENSOR) need_sizes(l, LIST_OF(c, ExprList, type->layout.offset));
    need_sizes(l, type->layout.strides);
  }
  FOR_EACH (fault, binding->site.faults) need_sizes(l, fault.values);
  if (binding->kind == BINDING_KERNEL) need_sizes(l, symbols_variables(c, binding->kernel->sizes));
  if (binding->kind == BINDING_OPERATOR)
    FOR_EACH (attribute, binding->call.attributes)
      if (attribute.kind == ATTRIBUTE_EXPRESSIONS) need_sizes(l, attribute.expressions);
  if (binding_regions(binding).count && binding->control.expression)
    need_sizes(l, LIST_OF(c, ExprList, binding->control.expression));
  FOR_EACH (origin, binding->results.count ? binding->site.origins : (StringList){0})
    map_put(c, &l->live, name_of(c, origin), binding);
  if (binding->kind != BINDING_CHECK) return;
  const Expr *condition = binding->check.condition;
  FOR_EACH (value, binding->check.message.values)
    FOR_EACH (variable, expr_find(c, value, EXPR_VARIABLE))
      if (!expr_uses(c, condition, variable)) need_sizes(l, LIST_OF(c, ExprList, variable));
  if (!only_bounds(l, binding)) need_sizes(l, LIST_OF(c, ExprList, condition));
}

static bool is_needed_anyway(const Liveness *l, const Binding *binding) {
  FOR_EACH (symbol, binding_symbols(binding))
    if (is_live(l, symbol.variable)) return true;
  return binding_asserts(l->c, binding);
}

static void mark_bindings(Liveness *l, const Graph *graph);

// A carried value is also needed if the next iteration reads it, which may bring in more.
static void mark_region(Liveness *l, const Binding *control, const Graph *region) {
  ValueList results = control->results;
  for (bool more = true; more;) {
    FOR_RANGE (i, results.count)
      if (is_live(l, results.items[i])) need(l, region->outputs.items[i].value);
    mark_bindings(l, region);
    more = false;
    FOR_RANGE (i, control_carried(control).count) {
      if (is_live(l, results.items[i]) || !is_live(l, region->parameters.items[i + 1])) continue;
      need(l, results.items[i]);
      more = true;
    }
  }
}

static void mark_control(Liveness *l, const Binding *control) {
  need(l, control_tensor(control));
  FOR_EACH (scanned, control_scanned(control)) need(l, scanned);
  if (control->control.conditional) need(l, control->results.items[0]);
  FOR_RANGE (r, control->control.regions.count) {
    const Graph *region = control->control.regions.items[r];
    mark_region(l, control, region);
    FOR_RANGE (i, region->captures)
      if (is_live(l, graph_captures(region).items[i]))
        need(l, control_captured(control, r).items[i]);
  }
  FOR_RANGE (i, control_carried(control).count)
    if (is_live(l, control->results.items[i])) need(l, control_carried(control).items[i]);
}

// A result's storage is needed, as its arguments are.
static void mark_bindings(Liveness *l, const Graph *graph) {
  for (int i = graph->bindings.count - 1; i >= 0; i--) {
    const Binding *binding = graph->bindings.items[i];
    if (!is_live(l, binding)) {
      if (!is_needed_anyway(l, binding)) continue;
      map_put(l->c, &l->live, binding, binding);
    }
    if (binding_regions(binding).count)
      mark_control(l, binding);
    else
      FOR_EACH (argument, binding->arguments) need(l, argument);
    FOR_EACH (result, binding->results) need(l, result->type->layout.storage);
    if (l->has_reads) mark_symbols(l, binding);
  }
}

// Returns whether anything is dead.
static bool collect_dead(Liveness *l, const Graph *graph) {
  bool any = false;
  FOR_EACH (binding, graph->bindings) {
    any |= !is_live(l, binding);
    if (!is_live(l, binding))
      APPEND(l->c, l->unread, symbols_variables(l->c, binding_symbols(binding)));
    FOR_EACH (result, binding_regions(binding).count ? binding->results : (ValueList){0}) {
      if (is_live(l, result)) continue;
      map_put(l->c, &l->dead_results, result, result);
      any = true;
    }
  }
  return any;
}

static void visit(Builder *b, const Binding *old, void *data) {
  const Liveness *l = data;
  if (!is_live(l, old)) return;
  if (old->kind == BINDING_CHECK && expr_uses_any(b->c, old->check.condition, l->unread)) return;
  if (binding_regions(old).count)
    splice_control(b, old, &l->dead_results, (Rewriter){.visit = visit, .data = data});
  else
    builder_keep(b, old);
}

static const Module *eliminate_dead(const PassContext *context, const Module *module) {
  Liveness l = {context->c, .has_reads = module_has_binding(context->c, module, BINDING_READ)};
  bool any_dead = false;
  FOR_EACH (function, module->graphs) {
    FOR_EACH (output, function->outputs) need(&l, output.value);
    mark_bindings(&l, function);
    FOR_EACH (graph, graph_with_regions(l.c, function)) any_dead |= collect_dead(&l, graph);
  }
  if (!any_dead) return module;
  return module_rewrite(context->c, module, (Rewriter){.visit = visit, .data = &l});
}

const Pass pass_eliminate_dead = {
    .name = "eliminate-dead",
    .summary = "Drops the bindings that no output needs",
    .until = "plan-memory",
    .on_module = eliminate_dead,
};
