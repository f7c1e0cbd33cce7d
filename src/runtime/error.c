// Each thread's latest error. It is kept as an artifact keeps its own.
#include "runtime/error.h"

#include <assert.h>

#include "runtime/embed/host.h"

static_assert((int)TENON_FAILURE_INVALID == TENON_ERROR_INVALID &&
                  (int)TENON_FAILURE_UNSUPPORTED == TENON_ERROR_UNSUPPORTED,
              "an artifact's kinds of failure are statuses");

static _Thread_local uint64_t serial;

uint64_t tenon_error_serial(void) { return serial; }

// An error that there was no memory to record is still an error.
static bool is_lost(void) { return serial && !tenon_error_kind(); }

const char *tenon_last_error(void) { return is_lost() ? "out of memory" : tenon_error_get(); }

TenonStatus tenon_last_error_kind(void) {
  return is_lost() ? TENON_ERROR_UNSUPPORTED : (TenonStatus)tenon_error_kind();
}

TenonStatus tenon_set_error(TenonStatus kind, const char *format, ...) {
  if (!kind) kind = TENON_ERROR_INVALID; // a failure must not pass for a success
  va_list arguments;
  va_start(arguments, format);
  tenon_error_write(kind, "", format ? format : "no message was given", arguments);
  va_end(arguments);
  serial++;
  return kind;
}
