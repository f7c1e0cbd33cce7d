// The pass manager: one pass, between its instruments.
#include "pass/pass.h"

typedef struct KernelPass {
  const PassContext *context;
  const Pass *pass;
} KernelPass;

static const Kernel *change_kernel(Context *c, const Kernel *kernel, void *data) {
  const KernelPass *run = data;
  (void)c;
  return run->pass->on_kernel(run->context, kernel);
}

const Module *pass_run(const PassContext *context, const Pass *pass, const Module *module) {
  if (context->level < pass->level) return module;
  FOR_EACH (instrument, context->instruments)
    if (instrument.before) instrument.before(context, pass, module, instrument.data);

  if (pass->on_module)
    module = pass->on_module(context, module);
  else
    module = module_change_kernels(context->c, module, change_kernel, &(KernelPass){context, pass});

  FOR_EACH (instrument, context->instruments)
    if (instrument.after) instrument.after(context, pass, module, instrument.data);
  return module;
}
