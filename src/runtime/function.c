// Packed functions: a C function with its context.
#include <inttypes.h>

#include "runtime/object.h"

struct TenonFunction {
  TenonObject object;
  TenonPacked *call;
  void *self;
  TenonFinaliser *finalise;
};

static void clear_function(void *object) {
  TenonFunction *function = object;
  if (function->finalise) function->finalise(function->self);
}

TenonStatus tenon_function_create(TenonPacked *call, void *self, TenonFinaliser *finalise,
                                  TenonFunction **function) {
  CLEAR_RESULT(function);
  REFUSE_NULL(call);
  TenonFunction *made = tenon_object_create(sizeof *made, clear_function);
  if (!made) return tenon_out_of_memory();
  made->call = call;
  made->self = self;
  made->finalise = finalise;
  *function = made;
  return TENON_OK;
}

// A callee that records no error must not be blamed for an older one. It may leave a message in its
// result instead, as one that was written for an artifact alone does.
static TenonStatus explain_failure(int code, const TenonValue *result, uint64_t errors_before) {
  const char *message = tenon_value_string(result);
  if (tenon_error_serial() != errors_before) return tenon_last_error_kind();
  if (message) return tenon_set_error(TENON_ERROR_INVALID, "%s", message);
  return tenon_set_error(TENON_ERROR_INVALID,
                         "a function returned %d without calling tenon_set_error", code);
}

TenonStatus tenon_function_call(TenonFunction *function, const TenonValue *arguments, int32_t count,
                                TenonValue *result) {
  TenonValue returned = {0};
  TenonStatus status = TENON_OK;
  if (!function || (count && !arguments)) {
    status = tenon_set_error(TENON_ERROR_INVALID, "%s: `%s` is NULL", __func__,
                             function ? "arguments" : "function");
  } else if (count < 0) {
    status =
        tenon_set_error(TENON_ERROR_INVALID, "a call cannot have %" PRId32 " arguments", count);
  } else {
    uint64_t errors_before = tenon_error_serial();
    int code = function->call(function->self, arguments, count, &returned);
    if (code) status = explain_failure(code, &returned, errors_before);
  }
  if (status || !result) tenon_value_release(&returned);
  if (result) *result = returned; // only now, since it may be one of the arguments
  return status;
}
