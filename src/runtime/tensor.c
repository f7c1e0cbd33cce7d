// Facts about DLPack tensors.
#include "runtime/embed/host.h"
#include "tenon/runtime.h"

const char *tenon_dtype_name(DLDataType dtype) {
  return tenon_element_name((TenonElement){dtype.code, dtype.bits, dtype.lanes});
}

size_t tenon_tensor_bytes(const DLTensor *tensor) {
  size_t bits = (size_t)tensor->dtype.bits * tensor->dtype.lanes;
  bool empty = false, overflows = false;
  for (int axis = 0; axis < tensor->ndim; axis++) {
    if (tensor->shape[axis] < 0) return SIZE_MAX;
    empty |= tensor->shape[axis] == 0;
    overflows |= __builtin_mul_overflow(bits, tensor->shape[axis], &bits);
  }
  if (empty) return 0;
  return overflows ? SIZE_MAX : bits / 8 + (bits % 8 != 0);
}
