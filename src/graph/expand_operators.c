// Each operator call that runs at run time becomes a call of its definition's kernel. An argument
// that only shaped the definition is dropped.
//
//   y = Reshape(x, shape)     becomes     y = reshape(x)
#include "graph/drafts.h"
#include "graph/passes.h"

static void visit(Builder *b, const Binding *old, void *data) {
  (void)data;
  if (old->kind != BINDING_OPERATOR) {
    builder_keep(b, old);
    return;
  }
  const Instance *instance = old->call.instance;
  Binding draft = {BINDING_KERNEL, .results = old->results, .site = old->site,
                   .kernel = instance->kernel};
  FOR_EACH (position, instance->arguments)
    PUSH(b->c, draft.arguments, builder_current(b, old->arguments.items[position]));
  // An external function writes the results that nobody takes, too.
  int outputs = instance->kernel->external ? kernel_outputs(b->c, instance->kernel).count : 0;
  while (draft.results.count < outputs)
    APPEND(b->c, draft.results, builder_draft(b, "unused", NULL, NULL));
  builder_add_for(b, old, draft_with_roles(b->c, draft));
}

static Rewriter rewriter(const PassContext *context) {
  (void)context;
  return (Rewriter){.visit = visit};
}

static const char *find_operator(Context *c, const Module *module) {
  FOR_EACH (function, module->graphs)
    FOR_EACH (graph, graph_with_regions(c, function))
      FOR_EACH (binding, graph->bindings)
        if (binding->kind == BINDING_OPERATOR)
          return format(c, "a call of %s", binding->call.op->name);
  return NULL;
}

const Pass pass_expand_operators = {
    .name = "expand-operators",
    .summary = "Replaces each operator by its definition's kernel",
    .essential = true,
    .find_work = find_operator,
    .on_graphs = rewriter,
};
