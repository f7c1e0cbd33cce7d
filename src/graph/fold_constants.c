// A call on constants alone becomes a constant of the module. Nothing is evaluated here.
//
//   def main(x):                          t = Transpose(w)
//       t = Transpose(w)      becomes     def main(x):
//       y = MatMul(x, t)                      y = MatMul(x, t)
//
// A call that would make a large constant of small ones stays, to keep the artifact small. For the
// same reason, a large tensor that the importer found packed is unpacked at run time.
#include "graph/drafts.h"
#include "graph/passes.h"
#include "ir/external.h"

static const ConfigKey free_bytes = {"fold-constants.free-bytes", CONFIG_INTEGER, "65536",
                                     "Results of this many bytes fold, however small the arguments",
                                     .high = 0x1p40};
static const ConfigKey max_growth = {
    "fold-constants.max-growth", CONFIG_REAL, "4",
    "Beyond those, results may take this many times the arguments' bytes", .high = 1e6};

// Is -1 if a shape uses a symbol.
static int64_t total_bytes(Context *c, ValueList values) {
  int64_t total = 0;
  FOR_EACH (value, values) {
    if (!value) continue;
    int64_t count = type_count(c, value->type);
    if (count < 0) return -1;
    // Nothing computes with an element of less than a byte, so it counts as the float32 to come.
    DType type = value->type->element;
    total += count * dtype_bytes(dtype_bits(type) < 8 ? DTYPE_FLOAT32 : type);
  }
  return total;
}

static bool is_worth_storing(const PassContext *context, const Binding *call) {
  Context *c = context->c;
  int64_t bytes = total_bytes(c, call->results);
  double growth = config_get(c, context->config, &max_growth).real;
  return bytes >= 0 && (double)(bytes - config_get(c, context->config, &free_bytes).integer) <=
                           growth * (double)total_bytes(c, call->arguments);
}

static bool stays_packed(const PassContext *context, const Value *value) {
  return value && binding_calls(value->definition, "unpack_elements") && value_is_constant(value) &&
         !is_worth_storing(context, value->definition);
}

static const Value *unpack_at_run_time(Builder *b, const Value *constant) {
  Binding draft = *constant->definition;
  draft.constant = false;
  return builder_add(b, draft)->results.items[0];
}

static bool is_foldable(const PassContext *context, Builder *b, const Binding *old) {
  if (old->kind != BINDING_OPERATOR && old->kind != BINDING_KERNEL) return false;
  if (b->frame && old->site.faults.count) return false; // it may fail only if its region runs
  FOR_EACH (argument, old->arguments)
    if (argument && !value_is_constant(builder_current(b, argument))) return false;
  FOR_EACH (result, old->results)
    if (result->type->layout.storage) return false;
  const Kernel *kernel = old->kind == BINDING_KERNEL ? old->kernel : old->call.instance->kernel;
  return !kernel->sizes.count && !kernel_needs_function(kernel) && is_worth_storing(context, old);
}

static void visit(Builder *b, const Binding *old, void *context) {
  bool foldable = is_foldable(context, b, old), unpacks = false;
  FOR_EACH (argument, old->arguments) unpacks |= stays_packed(context, argument);
  if (!foldable && !unpacks && old->kind != BINDING_KERNEL) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  FOR_RANGE (i, draft.arguments.count)
    if (stays_packed(context, old->arguments.items[i]))
      draft.arguments.items[i] = unpack_at_run_time(b, old->arguments.items[i]);
  draft.constant = foldable && !unpacks;
  builder_add_for(b, old, old->kind == BINDING_KERNEL ? draft_with_roles(b->c, draft) : draft);
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){.visit = visit, .data = (void *)context};
}

const Pass pass_fold_constants = {
    .name = "fold-constants",
    .summary = "Makes each call on constants alone a constant",
    .level = 1,
    .until = "choose-layouts",
    .keys = {&free_bytes, &max_growth},
    .on_graphs = rewriter,
};
