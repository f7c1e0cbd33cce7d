// What the runtime's files use to report a failure, besides tenon_set_error.
#ifndef TENON_RUNTIME_ERROR_H
#define TENON_RUNTIME_ERROR_H

#include "runtime/embed/artifact.h"
#include "tenon/runtime.h"

// Grows with each error that this thread records.
TENON_HIDDEN uint64_t tenon_error_serial(void);

static inline TenonStatus tenon_out_of_memory(void) {
  tenon_set_error(TENON_ERROR_UNSUPPORTED, "out of memory");
  return TENON_ERROR_UNSUPPORTED;
}

// Makes a public function fail if this parameter of it is NULL.
#define REFUSE_NULL(parameter)                                                                     \
  do {                                                                                             \
    if (!(parameter))                                                                              \
      return tenon_set_error(TENON_ERROR_INVALID, "%s: `%s` is NULL", __func__, #parameter);       \
  } while (0)

// The same for the place of a result, which it clears, so that a failure leaves NULL there.
#define CLEAR_RESULT(parameter)                                                                    \
  do {                                                                                             \
    REFUSE_NULL(parameter);                                                                        \
    *(parameter) = NULL;                                                                           \
  } while (0)

#endif
