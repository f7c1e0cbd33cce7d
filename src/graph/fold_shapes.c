// A result whose elements are known no longer depends on the calls that made it, so that chains of
// shape arithmetic die.
//
//   s = Shape(x)                  s = tensor(elements=[int64(batch), int64(64)], ...)
//   n = Gather(s, one)    becomes n = constant(64)
#include "graph/drafts.h"
#include "graph/passes.h"

static bool is_foldable(const Binding *binding) {
  if (binding->kind != BINDING_OPERATOR) return false;
  FOR_EACH (result, binding->results)
    if (!result->type->known) return false;
  return true;
}

static void visit(Builder *b, const Binding *old, void *data) {
  (void)data;
  if (!is_foldable(old)) {
    builder_keep(b, old);
    return;
  }
  FOR_EACH (result, old->results)
    builder_replace(b, result, builder_add(b, draft_known(b->c, result))->results.items[0]);
}

static Rewriter rewriter(const PassContext *context) {
  (void)context;
  return (Rewriter){.visit = visit};
}

const Pass pass_fold_shapes = {
    .name = "fold-shapes",
    .summary = "Replaces results whose elements are known, so that shape arithmetic dies",
    .until = "expand-operators",
    .on_graphs = rewriter,
};
