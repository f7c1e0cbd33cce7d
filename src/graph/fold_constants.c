// A call on constants alone becomes a constant of the module. Nothing is evaluated here.
//
//   def main(x):                          t = Transpose(w)
//       t = Transpose(w)      becomes     def main(x):
//       y = MatMul(x, t)                      y = MatMul(x, t)
//
// A call that would make a large constant of small ones stays, to keep the artifact small.
#include "graph/drafts.h"
#include "graph/passes.h"

// The results may take this many bytes, and so many times the bytes of the arguments.
enum { FREE_BYTES = 1 << 16, MAX_GROWTH = 4 };

// Is -1 if a shape uses a symbol.
static int64_t total_bytes(Context *c, ValueList values) {
  int64_t total = 0;
  FOR_EACH (value, values) {
    if (!value) continue;
    int64_t count = type_count(c, value->type);
    if (count < 0) return -1;
    total += count * dtype_bytes(value->type->element);
  }
  return total;
}

static bool is_foldable(Builder *b, const Binding *old) {
  if (old->kind != BINDING_OPERATOR && old->kind != BINDING_KERNEL) return false;
  FOR_EACH (argument, old->arguments)
    if (argument && !value_is_constant(builder_current(b, argument))) return false;
  FOR_EACH (result, old->results)
    if (result->type->layout.storage) return false;
  const Kernel *kernel = old->kind == BINDING_KERNEL ? old->kernel : old->call.instance->kernel;
  int64_t bytes = total_bytes(b->c, old->results);
  return !kernel->sizes.count && bytes >= 0 &&
         bytes <= FREE_BYTES + MAX_GROWTH * total_bytes(b->c, old->arguments);
}

static void visit(Builder *b, const Binding *old, void *data) {
  (void)data;
  bool foldable = is_foldable(b, old);
  if (!foldable && old->kind != BINDING_KERNEL) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  draft.constant = foldable;
  builder_add_for(b, old, old->kind == BINDING_KERNEL ? draft_with_roles(b->c, draft) : draft);
}

static const Module *fold_constants(const PassContext *context, const Module *module) {
  return module_rewrite(context->c, module, (Rewriter){.visit = visit});
}

const Pass pass_fold_constants = {"fold-constants", 1, .on_module = fold_constants};
