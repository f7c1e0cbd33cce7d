// DLPack's versioned tensor, which its header has only from 1.0. The layout is frozen for major
// version 1, so a runtime built with an older header exchanges the same bytes.
#ifndef TENON_RUNTIME_DLPACK_VERSIONED_H
#define TENON_RUNTIME_DLPACK_VERSIONED_H

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
typedef struct {
  uint32_t major, minor;
} DLPackVersion;

typedef struct DLManagedTensorVersioned {
  DLPackVersion version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;

#define DLPACK_FLAG_BITMASK_READ_ONLY (1UL << 0)
#endif

#ifndef DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED
#define DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED (1UL << 2)
#endif

#endif
