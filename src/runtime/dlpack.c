// Exchanges tensors with other libraries through DLPack, without copying their data.
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/dlpack_versioned.h"
#include "runtime/tensor.h"

// What the runtime speaks, whichever header it was built with.
enum { MAJOR_VERSION = 1, MINOR_VERSION = 1 };

// Unless a flag says otherwise, DLPack packs such elements end to end, and the runtime never does.
static bool needs_padding(DLDataType dtype) { return dtype.bits * dtype.lanes % 8; }

static TenonStatus import(const DLTensor *view, uint64_t flags, TenonFinaliser *finalise,
                          void *managed, TenonTensor **tensor) {
  if (needs_padding(view->dtype) && !(flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED))
    return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                           "the tensor packs its %d-bit elements; give each a byte of its own",
                           view->dtype.bits);
  TenonStatus status = tenon_tensor_check("the DLPack tensor", view);
  if (!status) status = tenon_tensor_wrap(view, finalise, managed, tensor);
  if (*tensor) (*tensor)->read_only = flags & DLPACK_FLAG_BITMASK_READ_ONLY;
  return status;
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
  return import(&managed->dl_tensor, 0, delete_imported, managed, tensor);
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
  return import(&managed->dl_tensor, managed->flags, delete_imported_versioned, managed, tensor);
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
  if (needs_padding(tensor->view.dtype))
    return tenon_set_error(
        TENON_ERROR_INVALID,
        "the tensor pads its elements, which only DLPack's versioned form can say");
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
  uint64_t flags = tensor->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  if (needs_padding(tensor->view.dtype)) flags |= DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
  **managed = (DLManagedTensorVersioned){.version = {MAJOR_VERSION, MINOR_VERSION},
                                         .manager_ctx = tensor,
                                         .deleter = delete_exported_versioned,
                                         .flags = flags,
                                         .dl_tensor = tensor->view};
  tenon_retain(tensor);
  return TENON_OK;
}
