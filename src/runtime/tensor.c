// Counted tensors, and facts about DLPack's.
#include "runtime/tensor.h"

#include <inttypes.h>

#include "runtime/embed/host.h"

enum { SMALL_BYTES = 512 };

const char *tenon_dtype_name(DLDataType dtype) {
  return tenon_element_name((TenonElement){dtype.code, dtype.bits, dtype.lanes});
}

size_t tenon_tensor_bytes(const DLTensor *tensor) {
  if (!tensor || tensor->ndim < 0 || (tensor->ndim && !tensor->shape)) return SIZE_MAX;
  size_t bits = 8 * tenon_dtype_bytes(tensor->dtype);
  bool empty = false, overflows = false;
  for (int axis = 0; axis < tensor->ndim; axis++) {
    if (tensor->shape[axis] < 0) return SIZE_MAX;
    empty |= tensor->shape[axis] == 0;
    overflows |= __builtin_mul_overflow(bits, tensor->shape[axis], &bits);
  }
  if (empty) return 0;
  return overflows ? SIZE_MAX : bits / 8;
}

TenonStatus tenon_tensor_check(const char *role, const DLTensor *view) {
  if (view->ndim < 0)
    return tenon_set_error(TENON_ERROR_INVALID, "%s cannot have %d axes", role, view->ndim);
  if (view->ndim && !view->shape)
    return tenon_set_error(TENON_ERROR_INVALID, "%s has a NULL shape", role);
  if (!view->dtype.bits || !view->dtype.lanes)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "%s has a type of %d bits and %d lanes; each must be 1 or more", role,
                           view->dtype.bits, view->dtype.lanes);
  for (int axis = 0; axis < view->ndim; axis++)
    if (view->shape[axis] < 0)
      return tenon_set_error(TENON_ERROR_INVALID,
                             "%s has an extent of %" PRId64 " on axis %d; it must be 0 or more",
                             role, view->shape[axis], axis);
  if (tenon_tensor_bytes(view) == SIZE_MAX)
    return tenon_set_error(TENON_ERROR_INVALID, "%s is too large: its size overflows", role);
  return TENON_OK;
}

static void clear_tensor(void *object) {
  TenonTensor *tensor = object;
  if (tensor->finalise) tensor->finalise(tensor->owner);
}

// A tensor with `spare` bytes after its strides, or NULL.
static TenonTensor *new_tensor(const DLTensor *view, size_t spare) {
  size_t rank = (size_t)view->ndim;
  TenonTensor *made =
      tenon_object_create(sizeof *made + 2 * rank * sizeof(int64_t) + spare, clear_tensor);
  if (!made) return NULL;
  made->view = *view;
  made->view.shape = made->axes;
  made->view.strides = made->axes + rank;
  uint64_t dense = 1; // can wrap only in an empty tensor
  for (size_t axis = rank; axis--; dense *= (uint64_t)view->shape[axis]) {
    made->view.shape[axis] = view->shape[axis];
    made->view.strides[axis] = view->strides ? view->strides[axis] : (int64_t)dense;
  }
  return made;
}

TenonStatus tenon_tensor_wrap(const DLTensor *view, TenonFinaliser *finalise, void *owner,
                              TenonTensor **tensor) {
  if (!(*tensor = new_tensor(view, 0))) return tenon_out_of_memory();
  (*tensor)->finalise = finalise;
  (*tensor)->owner = owner;
  return TENON_OK;
}

// An aligned allocation costs more than a small model's whole call, so small data lies in its
// tensor.
static TenonStatus create_small(const DLTensor *view, size_t bytes, TenonTensor **tensor) {
  if (!(*tensor = new_tensor(view, bytes + TENON_ALIGNMENT))) return tenon_out_of_memory();
  char *spare = (char *)((*tensor)->view.strides + view->ndim);
  (*tensor)->view.data = spare + -(uintptr_t)spare % TENON_ALIGNMENT;
  return TENON_OK;
}

static void free_buffer(void *tensor) {
  const DLTensor *view = tenon_tensor_view(tensor);
  tenon_device_free(view->device, view->data);
}

TenonStatus tenon_tensor_create(const int64_t *shape, int32_t rank, DLDataType dtype,
                                DLDevice device, TenonTensor **tensor) {
  CLEAR_RESULT(tensor);
  DLTensor view = {.device = device, .ndim = rank, .dtype = dtype, .shape = (int64_t *)shape};
  TenonStatus status = tenon_tensor_check("the tensor", &view);
  if (status) return status;
  size_t bytes = tenon_tensor_bytes(&view);
  if (device.device_type == kDLCPU && !device.device_id && bytes <= SMALL_BYTES)
    return create_small(&view, bytes, tensor);
  status = tenon_device_allocate(device, bytes, &view.data);
  if (!status) status = tenon_tensor_wrap(&view, free_buffer, NULL, tensor);
  if (*tensor)
    (*tensor)->owner = *tensor;
  else
    tenon_device_free(device, view.data);
  return status;
}

const DLTensor *tenon_tensor_view(const TenonTensor *tensor) {
  return tensor ? &tensor->view : NULL;
}

bool tenon_tensor_is_read_only(const TenonTensor *tensor) { return tensor && tensor->read_only; }
