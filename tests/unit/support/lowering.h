// Takes kernels through the loop passes.
#ifndef TENON_TESTS_SUPPORT_LOWERING_H
#define TENON_TESTS_SUPPORT_LOWERING_H

#include "ir/kernel.h"
#include "pass/pass.h"

// Reads tests/data/kernels/NAME.tns.in. `values` fills in each `$` and letter: "M=n; E=x[i] + 1".
const Kernel *kernel_from_template(Context *c, const char *name, const char *values);

// The kernel after each loop pass that runs at `level`. Each is verified.
KernelList lowering_stages(Context *c, const Kernel *kernel, const char *target, int level);
const Kernel *lowered(Context *c, const Kernel *kernel, const char *target, int level);

// The enabled rows of the pipeline from `first` through `last`, and no others. NULL is either end.
const Module *pipeline_run(const PassContext *context, const Module *module, const char *first,
                           const char *last);

#endif
