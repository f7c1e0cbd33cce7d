// Exchanges tensors with other libraries through DLPack, without copying their data.
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/dlpack_versioned.h"
#include "runtime/tensor.h"

// What the runtime speaks, whichever header it was built with.
enum { MAJOR_VERSION = 1, MINOR_VERSION = 1 };

static TenonStatus import(const DLTensor *view, TenonFinaliser *finalise, void *managed,
                          TenonTensor **tensor) {
  TenonStatus status = tenon_tensor_check("the DLPack tensor", view);
  return status ? status : tenon_tensor_wrap(view, finalise, managed, tensor);
}

static void delete_imported(void *owner) {
  DLManagedTensor *managed = owner;
  if (managed->deleter) managed->deleter(managed);
}

static void delete_imported_versioned(void *owner) {
  DLManagedTensorVersioned *managed = owner;
  if (managed->deleter) managed->deleter(managed);
}

TenonStatus tenon_tensor_from_dlpack(DLManagedTensor *managed, TenonTensor **tensor) {
  CLEAR_RESULT(tensor);
  REFUSE_NULL(managed);
  return import(&managed->dl_tensor, delete_imported, managed, tensor);
}

TenonStatus tenon_tensor_from_dlpack_versioned(DLManagedTensorVersioned *managed,
                                               TenonTensor **tensor) {
  CLEAR_RESULT(tensor);
  REFUSE_NULL(managed);
  if (managed->version.major != MAJOR_VERSION)
    return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                           "the tensor is of DLPack %" PRIu32 ".%" PRIu32
                           ", and this runtime reads major version %d",
                           managed->version.major, managed->version.minor, MAJOR_VERSION);
  if (managed->flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED &&
      managed->dl_tensor.dtype.bits < 8)
    return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                           "the tensor pads its %d-bit elements to bytes; pack them",
                           managed->dl_tensor.dtype.bits);
  TenonStatus status = import(&managed->dl_tensor, delete_imported_versioned, managed, tensor);
  if (!status) (*tensor)->read_only = managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
  return status;
}

static void delete_exported(DLManagedTensor *managed) {
  tenon_release(managed->manager_ctx);
  free(managed);
}

static void delete_exported_versioned(DLManagedTensorVersioned *managed) {
  tenon_release(managed->manager_ctx);
  free(managed);
}

TenonStatus tenon_tensor_to_dlpack(TenonTensor *tensor, DLManagedTensor **managed) {
  CLEAR_RESULT(managed);
  REFUSE_NULL(tensor);
  if (tensor->read_only)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "the tensor is read-only, which only DLPack's versioned form can say");
  if (!(*managed = malloc(sizeof **managed))) return tenon_out_of_memory();
  **managed = (DLManagedTensor){tensor->view, tensor, delete_exported};
  tenon_retain(tensor);
  return TENON_OK;
}

TenonStatus tenon_tensor_to_dlpack_versioned(TenonTensor *tensor,
                                             DLManagedTensorVersioned **managed) {
  CLEAR_RESULT(managed);
  REFUSE_NULL(tensor);
  if (!(*managed = malloc(sizeof **managed))) return tenon_out_of_memory();
  **managed =
      (DLManagedTensorVersioned){.version = {MAJOR_VERSION, MINOR_VERSION},
                                 .manager_ctx = tensor,
                                 .deleter = delete_exported_versioned,
                                 .flags = tensor->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                                 .dl_tensor = tensor->view};
  tenon_retain(tensor);
  return TENON_OK;
}
