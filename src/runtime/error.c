// Each thread's latest error.
#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "runtime/embed/host.h"

static _Thread_local uint64_t serial;
static _Thread_local TenonStatus latest_kind;

uint64_t tenon_error_serial(void) { return serial; }

const char *tenon_last_error(void) { return tenon_error_get(); }

TenonStatus tenon_last_error_kind(void) { return latest_kind; }

TenonStatus tenon_set_error(TenonStatus kind, const char *format, ...) {
  char message[TENON_ERROR_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format ? format : "", arguments);
  va_end(arguments);
  tenon_error_set("%s", message);
  serial++;
  return latest_kind = kind ? kind : TENON_ERROR_INVALID;
}
