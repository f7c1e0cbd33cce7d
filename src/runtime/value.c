// Tagged values, and the strings that they own.
#include "runtime/value.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/object.h"

struct TenonString {
  TenonObject object;
  TenonBytes bytes;
  char text[];
};

static const char *const type_names[] = {
    [TENON_TYPE_NONE] = "none",           [TENON_TYPE_INT] = "int",
    [TENON_TYPE_BOOL] = "bool",           [TENON_TYPE_FLOAT] = "float",
    [TENON_TYPE_POINTER] = "pointer",     [TENON_TYPE_DTYPE] = "dtype",
    [TENON_TYPE_DEVICE] = "device",       [TENON_TYPE_DLTENSOR] = "DLTensor",
    [TENON_TYPE_STRING] = "string",       [TENON_TYPE_BYTES] = "bytes",
    [TENON_TYPE_OWNED_STRING] = "string", [TENON_TYPE_OWNED_BYTES] = "bytes",
    [TENON_TYPE_TENSOR] = "tensor",       [TENON_TYPE_ARRAY] = "array",
    [TENON_TYPE_FUNCTION] = "function",   [TENON_TYPE_MODULE] = "module",
};

static bool is_known(int32_t code) {
  return (uint32_t)code < sizeof type_names / sizeof *type_names && type_names[code];
}

static bool is_object(int32_t code) { return code >= TENON_TYPE_OWNED_STRING && is_known(code); }

const char *tenon_type_name(int32_t code) { return is_known(code) ? type_names[code] : "unknown"; }

static TenonStatus own(TenonType code, TenonBytes bytes, TenonValue *value) {
  if (bytes.size && !bytes.data)
    return tenon_set_error(TENON_ERROR_INVALID, "a value of %zu bytes has NULL data", bytes.size);
  TenonString *string =
      bytes.size < SIZE_MAX / 2 ? tenon_object_create(sizeof *string + bytes.size + 1, NULL) : NULL;
  if (!string) return tenon_out_of_memory();
  if (bytes.size) memcpy(string->text, bytes.data, bytes.size);
  string->bytes = (TenonBytes){string->text, bytes.size};
  *value = (TenonValue){.code = code, .as.owned = string};
  return TENON_OK;
}

TenonStatus tenon_value_from_string(const char *text, TenonValue *value) {
  return own(TENON_TYPE_OWNED_STRING, (TenonBytes){text, strlen(text)}, value);
}

TenonStatus tenon_value_copy(const TenonValue *value, TenonValue *copy) {
  REFUSE_NULL(value);
  REFUSE_NULL(copy);
  TenonValue original = *value; // the two may be one
  *copy = (TenonValue){0};
  if (!is_known(original.code))
    return tenon_set_error(TENON_ERROR_INVALID,
                           "a value has the type code %" PRId32 ", which is no TenonType",
                           original.code);
  if (original.code >= TENON_TYPE_DLTENSOR && !original.as.pointer)
    return tenon_set_error(TENON_ERROR_INVALID, "a value of type %s holds a NULL pointer",
                           type_names[original.code]);
  if (original.code == TENON_TYPE_STRING) return tenon_value_from_string(original.as.string, copy);
  if (original.code == TENON_TYPE_BYTES)
    return own(TENON_TYPE_OWNED_BYTES, *original.as.bytes, copy);
  if (is_object(original.code)) tenon_retain(original.as.pointer);
  *copy = original;
  return TENON_OK;
}

void tenon_value_release(TenonValue *value) {
  if (!value) return;
  TenonValue held = *value; // a finaliser may free the memory that the value lies in
  *value = (TenonValue){0};
  if (is_object(held.code)) tenon_release(held.as.pointer);
}

static bool holds(const TenonValue *value, TenonType type) {
  return value && value->code == (int32_t)type && value->as.pointer;
}

const DLTensor *tenon_value_tensor(const TenonValue *value) {
  if (holds(value, TENON_TYPE_DLTENSOR)) return value->as.dltensor;
  return holds(value, TENON_TYPE_TENSOR) ? tenon_tensor_view(value->as.tensor) : NULL;
}

const char *tenon_value_string(const TenonValue *value) {
  if (holds(value, TENON_TYPE_STRING)) return value->as.string;
  return holds(value, TENON_TYPE_OWNED_STRING) ? value->as.owned->text : NULL;
}

const TenonBytes *tenon_value_bytes(const TenonValue *value) {
  if (holds(value, TENON_TYPE_BYTES)) return value->as.bytes;
  return holds(value, TENON_TYPE_OWNED_BYTES) ? &value->as.owned->bytes : NULL;
}
