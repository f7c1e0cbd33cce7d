// Drops the bindings that no output needs. Checks stay, since later bindings rely on their facts.
//
//   a = Exp(x)
//   y = Relu(x)      becomes      y = Relu(x)
//   return y                      return y
#include "graph/passes.h"

static void need(Context *c, Map *live, const Value *value) {
  if (value && value->definition) map_put_integer(c, live, value->definition, true);
}

// A script's `assert` holds even if nothing needs what the statements around it compute.
static bool asserts(Context *c, const Binding *binding) {
  return binding->kind == BINDING_KERNEL && stmts_find(c, binding->kernel->body, STMT_CHECK).count;
}

// Returns whether anything is dead. A result's storage is needed, as its arguments are.
static bool mark_live(Context *c, const Graph *graph, Map *live) {
  bool any_dead = false;
  FOR_EACH (output, graph->outputs) need(c, live, output.value);
  for (int i = graph->bindings.count - 1; i >= 0; i--) {
    const Binding *binding = graph->bindings.items[i];
    if (binding->kind == BINDING_CHECK || asserts(c, binding))
      map_put_integer(c, live, binding, true);
    if (!map_get_integer(live, binding)) {
      any_dead = true;
      continue;
    }
    FOR_EACH (argument, binding->arguments) need(c, live, argument);
    FOR_EACH (result, binding->results) need(c, live, result->type->layout.storage);
  }
  return any_dead;
}

static void visit(Builder *b, const Binding *old, void *live) {
  if (map_get_integer(live, old)) builder_keep(b, old);
}

static const Module *eliminate_dead(const PassContext *context, const Module *module) {
  Map live = {0};
  bool any_dead = false;
  FOR_EACH (graph, module->graphs) any_dead |= mark_live(context->c, graph, &live);
  if (!any_dead) return module;
  return module_rewrite(context->c, module, (Rewriter){.visit = visit, .data = &live});
}

const Pass pass_eliminate_dead = {
    .name = "eliminate-dead",
    .summary = "Drops the bindings that no output needs",
    .until = "plan-memory",
    .on_module = eliminate_dead,
};
