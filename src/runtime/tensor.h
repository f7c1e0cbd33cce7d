// What a counted tensor is made of.
#ifndef TENON_RUNTIME_TENSOR_H
#define TENON_RUNTIME_TENSOR_H

#include "runtime/object.h"

struct TenonTensor {
  TenonObject object;
  DLTensor view; // always with strides, as DLPack asks from 1.2
  bool read_only;
  TenonFinaliser *finalise; // gets `owner`, which keeps the data alive; or NULL
  void *owner;
  int64_t axes[]; // the shape, then the strides
};

// Checks the rank, the shape and the type of a caller's tensor. `role` starts the message.
TENON_HIDDEN TenonStatus tenon_tensor_check(const char *role, const DLTensor *view);
// Makes a tensor of a checked view. If this fails, `owner` stays the caller's.
TENON_HIDDEN TenonStatus tenon_tensor_wrap(const DLTensor *view, TenonFinaliser *finalise,
                                           void *owner, TenonTensor **tensor);

// An element, with all of its lanes, starts a byte of its own.
static inline size_t tenon_dtype_bytes(DLDataType dtype) {
  return ((size_t)dtype.bits * dtype.lanes + 7) / 8;
}

#endif
