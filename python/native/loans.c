// Gives Python a tensor that C lends for one call, such as a part of a model's workspace.
//
// Nothing can take a NumPy view back, and even a traceback keeps one alive. So unless a callback
// asks otherwise it gets a copy, which stays valid for ever, and what it wrote is copied back.
#include "native.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/dlpack_versioned.h"

typedef struct {
  struct DLManagedTensorVersioned managed;
  TenonTensor *copy;
  int64_t numbers[]; // the shape and then the strides, if the data is not copied
} Loan;

static void end_loan(struct DLManagedTensorVersioned *managed) {
  Loan *loan = (Loan *)managed;
  tenon_release(loan->copy);
  free(loan);
}

static TenonStatus copy_of(const DLTensor *lent, TenonTensor **copy) {
  TenonStatus status =
      tenon_tensor_create(lent->shape, lent->ndim, lent->dtype, lent->device, copy);
  return status ? status : tenon_tensor_copy(lent, tenon_tensor_view(*copy), NULL);
}

static DLTensor view_of(const DLTensor *lent, int64_t *numbers) {
  DLTensor view = *lent;
  view.shape = numbers;
  if (lent->strides) view.strides = numbers + lent->ndim;
  for (int axis = 0; axis < lent->ndim; axis++) {
    view.shape[axis] = lent->shape[axis];
    if (lent->strides) view.strides[axis] = lent->strides[axis];
  }
  return view;
}

bool loan_take(const DLTensor *lent, bool writable, bool copy, TenonValue *taken) {
  if (!lent || lent->ndim < 0 || (lent->ndim && !lent->shape))
    return error_format("ArgumentError", "a tensor is NULL, or has no shape");
  Loan *loan = calloc(1, sizeof *loan + 2 * (size_t)lent->ndim * sizeof(int64_t));
  if (!loan) return PyErr_NoMemory();
  loan->managed.version.major = 1;
  loan->managed.deleter = end_loan;
  loan->managed.flags = writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY;

  TenonStatus status = copy ? copy_of(lent, &loan->copy) : TENON_OK;
  TenonTensor *tensor = NULL;
  if (!status) {
    loan->managed.dl_tensor = copy ? *tenon_tensor_view(loan->copy) : view_of(lent, loan->numbers);
    status = tenon_tensor_from_dlpack_versioned(&loan->managed, &tensor);
  }
  if (status) {
    end_loan(&loan->managed);
    return error_raise();
  }
  *taken = (TenonValue){.code = TENON_TYPE_TENSOR, .as.tensor = tensor};
  return true;
}

// The lender's memory may be constant, so it is written only if the callback changed the copy.
bool loan_return(const DLTensor *lent, const TenonValue *taken) {
  const DLTensor *after = tenon_value_tensor(taken);
  size_t bytes = tenon_tensor_bytes(after);
  if (!bytes) return true;
  TenonTensor *dense = NULL;
  TenonStatus status = lent->strides ? copy_of(lent, &dense) : TENON_OK;
  if (!status) {
    const DLTensor *before = dense ? tenon_tensor_view(dense) : lent;
    if (memcmp((const char *)before->data + before->byte_offset, after->data, bytes))
      status = tenon_tensor_copy(after, lent, NULL);
  }
  tenon_release(dense);
  return !status || error_raise();
}
