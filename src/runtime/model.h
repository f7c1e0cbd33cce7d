// One entry of a module, with its signature.
#ifndef TENON_RUNTIME_MODEL_H
#define TENON_RUNTIME_MODEL_H

#include "runtime/module.h"

struct TenonModel {
  TenonBinding binding; // holds a reference to its module
  TenonSignature signature;
  TenonPhrase targets;
  TenonTensorInfo *tensors;
  TenonSymbolInfo *symbols;
};

// run.c

// Checks the inputs, and reads the symbols' sizes from their shapes.
TENON_HIDDEN TenonStatus tenon_model_bind(const TenonModel *model, const DLTensor *inputs,
                                          int32_t count, int64_t *sizes);
// `caller` is the model's own, with a loan or an observer added.
TENON_HIDDEN TenonStatus tenon_model_call(const TenonModel *model, TenonCaller *caller,
                                          const DLTensor *inputs, int32_t input_count,
                                          DLTensor *outputs, int32_t output_count);

#endif
