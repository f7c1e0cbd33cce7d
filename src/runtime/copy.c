// Copies one tensor to another: by rows where the CPU meets strides, and otherwise in one piece.
#include <inttypes.h>
#include <string.h>

#include "runtime/device.h"
#include "runtime/embed/host.h"
#include "runtime/tensor.h"

// An axis of both tensors, with steps in bytes.
typedef struct {
  int64_t extent, from_step, to_step;
} Axis;

// Axes of extent 1 are dropped, and a size that fits 64 bits has no more of the others.
enum { MAX_AXES = 64 };

typedef struct {
  Axis axes[MAX_AXES]; // the innermost first
  int count;
  size_t piece; // the bytes that are contiguous in both
} Walk;

static Walk plan_walk(const DLTensor *from, const DLTensor *to, int64_t element) {
  Walk walk = {.piece = (size_t)element};
  int64_t dense = element;
  for (int i = from->ndim - 1; i >= 0; dense *= from->shape[i--]) {
    if (from->shape[i] == 1) continue;
    Axis axis = {from->shape[i], from->strides ? from->strides[i] * element : dense,
                 to->strides ? to->strides[i] * element : dense};
    if (!walk.count && axis.from_step == dense && axis.to_step == dense)
      walk.piece *= (size_t)axis.extent;
    else
      walk.axes[walk.count++] = axis;
  }
  return walk;
}

static inline void copy_row(Axis axis, size_t piece, const char *from, char *to) {
  for (int64_t i = 0; i < axis.extent; i++)
    memmove(to + i * axis.to_step, from + i * axis.from_step, piece);
}

static void copy_axis(const Walk *walk, int level, const char *from, char *to) {
  Axis axis = walk->axes[level];
  if (level) {
    for (int64_t i = 0; i < axis.extent; i++)
      copy_axis(walk, level - 1, from + i * axis.from_step, to + i * axis.to_step);
    return;
  }
  // A constant size makes each piece one load and one store.
  switch (walk->piece) {
  case 1: copy_row(axis, 1, from, to); break;
  case 2: copy_row(axis, 2, from, to); break;
  case 4: copy_row(axis, 4, from, to); break;
  case 8: copy_row(axis, 8, from, to); break;
  default: copy_row(axis, walk->piece, from, to);
  }
}

static TenonStatus check_alike(const DLTensor *from, const DLTensor *to) {
  if (memcmp(&from->dtype, &to->dtype, sizeof to->dtype))
    return tenon_set_error(TENON_ERROR_INVALID, "cannot copy %s to %s; the types must be equal",
                           tenon_dtype_name(from->dtype), tenon_dtype_name(to->dtype));
  if (from->ndim != to->ndim)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "cannot copy %d axes to %d; the shapes must be equal", from->ndim,
                           to->ndim);
  for (int axis = 0; axis < to->ndim; axis++)
    if (from->shape[axis] != to->shape[axis])
      return tenon_set_error(TENON_ERROR_INVALID,
                             "cannot copy an extent of %" PRId64 " to one of %" PRId64
                             " on axis %d; the shapes must be equal",
                             from->shape[axis], to->shape[axis], axis);
  return TENON_OK;
}

static bool is_dense(const DLTensor *tensor) {
  return tenon_view_is_dense((const TenonTensorView *)tensor);
}

// A device copies in one piece, so the strides are left to a dense tensor on the host.
static TenonStatus copy_in_two_steps(const DLTensor *from, const DLTensor *to, void *stream) {
  TenonTensor *dense;
  TenonStatus status =
      tenon_tensor_create(from->shape, from->ndim, from->dtype, (DLDevice){kDLCPU, 0}, &dense);
  if (!status) status = tenon_tensor_copy(from, &dense->view, stream);
  if (!status) status = tenon_tensor_copy(&dense->view, to, stream);
  tenon_release(dense);
  return status;
}

static TenonStatus copy_strided(const DLTensor *from, const DLTensor *to, void *stream) {
  bool from_host = tenon_device_is_host(from->device), to_host = tenon_device_is_host(to->device);
  if ((!from_host && !is_dense(from)) || (!to_host && !is_dense(to)))
    return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                           "a tensor with strides can be copied only if it is on the cpu");
  if (!from_host || !to_host) return copy_in_two_steps(from, to, stream);
  Walk walk = plan_walk(from, to, (int64_t)tenon_dtype_bytes(from->dtype));
  copy_axis(&walk, walk.count - 1, (char *)from->data + from->byte_offset,
            (char *)to->data + to->byte_offset);
  return TENON_OK;
}

static TenonPlace place_of(const DLTensor *tensor) {
  return (TenonPlace){tensor->device, {tensor->data, (int64_t)tensor->byte_offset}};
}

TenonStatus tenon_tensor_copy(const DLTensor *from, const DLTensor *to, void *stream) {
  REFUSE_NULL(from);
  REFUSE_NULL(to);
  TenonStatus status = tenon_tensor_check("the source", from);
  if (!status) status = tenon_tensor_check("the destination", to);
  if (!status) status = check_alike(from, to);
  if (status) return status;
  size_t bytes = tenon_tensor_bytes(from);
  if (bytes) REFUSE_NULL(from->data);
  if (bytes) REFUSE_NULL(to->data);
  if (!is_dense(from) || !is_dense(to)) return copy_strided(from, to, stream);
  return tenon_device_copy(place_of(from), place_of(to), bytes, stream);
}
