// Shows a module to one pass, in the way that its kind asks for.
#include "pass/pass.h"

PassList pass_leaves(Context *c, const Pass *pass) {
  if (!pass->steps) return LIST_OF(c, PassList, pass);
  PassList leaves = {0};
  for (const Pass *const *step = pass->steps; *step; step++)
    APPEND(c, leaves, pass_leaves(c, *step));
  return leaves;
}

bool pass_is_enabled(const PassContext *context, const Pass *pass) {
  if (pass->essential || CONTAINS(context->required, pass)) return true;
  return context->level >= pass->level && !CONTAINS(context->disabled, pass);
}

const Target *pass_kernel_target(const PassContext *context, const Kernel *kernel) {
  const Target *target = context->target;
  if (!kernel->on_device || target->gpu) return target;
  if (!target->device)
    fail(context->c, ERROR_INVALID, "the kernel `%s` is on a device, and the target '%s' has none",
         kernel->name, target->name);
  return target->device;
}

static const Kernel *change_kernel(Context *c, const Kernel *kernel, void *data) {
  PassContext context = *(const PassContext *)data;
  (void)c;
  context.target = pass_kernel_target(&context, kernel);
  return context.pass->on_kernel(&context, kernel);
}

const Module *pass_run(const PassContext *context, const Pass *pass, const Module *module) {
  PassContext running = *context;
  FOR_EACH (leaf, pass_leaves(context->c, pass)) {
    running.pass = leaf;
    if (leaf->on_module)
      module = leaf->on_module(&running, module);
    else if (leaf->on_graphs)
      module = module_rewrite(context->c, module, leaf->on_graphs(&running));
    else
      module = module_change_kernels(context->c, module, change_kernel, &running);
  }
  return module;
}
