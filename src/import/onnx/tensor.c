// Finds a tensor's elements: in the model's file, in a file beside it, or, where they are spelled
// as varints or as a sparse list, by decoding them.
#include "import/onnx/tensor.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "import/diagnose.h"
#include "ir/spell.h"
#include "ir/strings.h"
#include "ops/ops.h"

// The field numbers of TensorProto, and of its entries about external data.
enum {
  FLOAT_DATA = 4,
  INT32_DATA,
  STRING_DATA,
  INT64_DATA,
  RAW_DATA = 9,
  DOUBLE_DATA,
  UINT64_DATA
};
enum { EXTERNAL_DATA = 13, DATA_LOCATION };
enum { ENTRY_KEY = 1, ENTRY_VALUE };

// The first keeps every sum of sizes far from overflow. The second bounds what a few bytes of a
// file can make us allocate.
static const int64_t MAX_ELEMENTS = (int64_t)1 << 40, MAX_SPARSE_ELEMENTS = (int64_t)1 << 28;

// Where the numbers of a type are listed; 0 if the type is unsupported.
static uint32_t listing_field(DType type) {
  if (type == DTYPE_FLOAT32) return FLOAT_DATA;
  if (type == DTYPE_FLOAT64) return DOUBLE_DATA;
  if (type == DTYPE_INT64) return INT64_DATA;
  if (type == DTYPE_STRING) return STRING_DATA;
  if (type == DTYPE_UINT32 || type == DTYPE_UINT64) return UINT64_DATA;
  return dtype_class(type) == CLASS_HANDLE ? 0 : INT32_DATA;
}

bool onnx_element_type(int64_t element, DType *type) {
  DType found;
  if (!ops_numbered_type(element, &found) || !listing_field(found)) return false;
  *type = found;
  return true;
}

int64_t onnx_element_number(DType type) {
  for (int64_t element = 1; ops_type_name(element); element++)
    if (string_equal(ops_type_name(element), dtype_name(type))) return element;
  return 0;
}

const char *onnx_element_name(Context *c, int64_t element) {
  const char *name = ops_type_name(element);
  return name ? name : format(c, "number %lld", (long long)element);
}

static void check_rank(Context *c, const char *what, int rank) {
  if (rank > MAX_RANK)
    fail(c, ERROR_UNSUPPORTED, "%s has %d axes; at most %d are supported", what, rank, MAX_RANK);
}

void onnx_check_shape(Context *c, const char *what, ExprList shape) {
  check_rank(c, what, shape.count);
  int64_t room = MAX_ELEMENTS;
  FOR_EACH (extent, shape) {
    if (!expr_is_constant(extent) || expr_is(extent, 0)) continue;
    room /= extent->constant.integer;
    if (room <= 0)
      fail(c, ERROR_INVALID, "%s has the shape [%s], which is negative or beyond 2^40 elements",
           what, spell_exprs(c, shape));
  }
}

// One tensor on its way from the file.
typedef struct Reading {
  Context *c;
  const OnnxModel *model;
  Map *files;
  const OnnxTensor *tensor;
  const char *what;
  const Type *type;
  size_t size; // in bytes, as the file has them
} Reading;

static void check_size(const Reading *r, uint64_t size) {
  if (size != r->size)
    fail(r->c, ERROR_INVALID, "%s holds %llu bytes, but %s takes %zu; export the model again",
         r->what, (unsigned long long)size, spell_tensor(r->c, r->type->element, r->type->shape),
         r->size);
}

static TensorData in_place(const Reading *r, Wire bytes) {
  check_size(r, wire_size(bytes));
  return (TensorData){r->type, wire_bytes(bytes), r->model->path, (int64_t)bytes.at, false};
}

// Packed floats are the elements themselves. Anything else is counted first, and then decoded.
static TensorData listed(const Reading *r) {
  Context *c = r->c;
  uint32_t number = listing_field(r->type->element);
  WireType type = number == FLOAT_DATA    ? WIRE_FIXED32
                  : number == DOUBLE_DATA ? WIRE_FIXED64
                                          : WIRE_VARINT;
  LIST(Wire) runs = {0};
  Wire message = r->tensor->message;
  for (Field field; wire_next(c, &message, &field);)
    if (field.number == number) PUSH(c, runs, field_numbers(c, field, type));
  if (runs.count == 1 && type != WIRE_VARINT) return in_place(r, runs.items[0]);

  int width = dtype_bytes(r->type->element);
  uint64_t size = 0;
  FOR_EACH (run, runs)
    for (; wire_size(run); size += (uint64_t)width) wire_number(c, &run, type);
  check_size(r, size);
  unsigned char *bytes = allocate(c, r->size), *next = bytes;
  FOR_EACH (run, runs)
    while (wire_size(run)) {
      uint64_t bits = wire_number(c, &run, type);
      FOR_RANGE (i, width) *next++ = (unsigned char)(bits >> (8 * i));
    }
  return (TensorData){.type = r->type, .bytes = bytes};
}

static TensorData strings(const Reading *r) {
  Context *c = r->c;
  LIST(Scalar) handles = {0};
  Wire message = r->tensor->message;
  for (Field field; wire_next(c, &message, &field);) {
    if (field.number != STRING_DATA) continue;
    Wire text = field_message(c, field);
    if (memchr(wire_bytes(text), 0, wire_size(text)))
      fail(c, ERROR_UNSUPPORTED, "a string that holds a NUL, in %s", r->what);
    PUSH(c, handles, string_handle(c, field_name(c, field)));
  }
  if (handles.count != type_count(c, r->type))
    fail(c, ERROR_INVALID, "%s holds %d strings, but is %s; export the model again", r->what,
         handles.count, spell_tensor(c, r->type->element, r->type->shape));
  return (TensorData){.type = r->type, .bytes = handles.items};
}

// The value of one entry about external data, or NULL.
static const char *entry(const Reading *r, const char *wanted) {
  Context *c = r->c;
  Wire message = r->tensor->message;
  for (Field field; wire_next(c, &message, &field);) {
    if (field.number != EXTERNAL_DATA) continue;
    const char *key = "", *value = "";
    Wire pair = field_message(c, field);
    for (Field part; wire_next(c, &pair, &part);) {
      if (part.number == ENTRY_KEY) key = field_name(c, part);
      if (part.number == ENTRY_VALUE) value = field_name(c, part);
    }
    if (string_equal(key, wanted)) return value;
  }
  return NULL;
}

static uint64_t entry_number(const Reading *r, const char *key, uint64_t fallback) {
  const char *text = entry(r, key);
  if (!text) return fallback;
  char *end;
  errno = 0;
  long long number = strtoll(text, &end, 10);
  if (!isdigit((unsigned char)*text) || *end || errno)
    fail(r->c, ERROR_INVALID, "%s has '%s' as the %s of its external data; export the model again",
         r->what, text, key);
  return (uint64_t)number;
}

// Judges the path as it is written, since a cache of models is a folder of symbolic links.
static const char *external_path(const Reading *r) {
  Context *c = r->c;
  const char *location = entry(r, "location");
  if (!location || !*location)
    fail(c, ERROR_INVALID, "%s has external data but names no file; export the model again",
         r->what);
  if (*location == '/' || strstr(format(c, "/%s/", location), "/../"))
    fail(c, ERROR_INVALID,
         "%s has its data in '%s', outside the model's folder; save the model with its external "
         "data beside it",
         r->what, location);
  return name_format(c, "%s/%s", path_folder(c, r->model->path), location);
}

static TensorData external(const Reading *r) {
  Context *c = r->c;
  Name path = external_path(r);
  const Bytes *file = map_get(r->files, path);
  if (!file) {
    if (!file_held(c, path) && !file_exists(path))
      fail(c, ERROR_INVALID,
           "%s has its data in '%s', which is missing; copy or download that file along with the "
           "model",
           r->what, path);
    Bytes bytes = file_map(c, path);
    if (diagnose_pointer(bytes)) fail(c, ERROR_INVALID, "'%s' %s", path, diagnose_pointer(bytes));
    file = CLONE(c, &bytes);
    map_put(c, r->files, path, file);
  }
  uint64_t offset = entry_number(r, "offset", 0), length = entry_number(r, "length", 0);
  if (length) check_size(r, length);
  if (offset + r->size > file->size)
    fail(c, ERROR_INVALID,
         "'%s' is too short: it has %zu bytes, and %s ends at byte %llu; download or export it "
         "again",
         path, file->size, r->what, (unsigned long long)offset + r->size);
  return (TensorData){r->type, file->data + offset, path, (int64_t)offset, false};
}

// Each value has one flat position, or a row of coordinates.
static TensorData scattered(const Reading *r) {
  Context *c = r->c;
  TensorData values = onnx_tensor_data(c, r->model, r->files, r->tensor->values, r->what);
  TensorData indices = onnx_tensor_data(c, r->model, r->files, r->tensor->indices, r->what);
  int64_t count = type_count(c, values.type), total = type_count(c, r->type);
  if (total > MAX_SPARSE_ELEMENTS)
    fail(c, ERROR_UNSUPPORTED, "%s is sparse and has more than 2^28 elements", r->what);
  IntegerList extents = r->tensor->shape;
  if (indices.type->shape.count == 1) extents = LIST_OF(c, IntegerList, total);
  bool fits =
      indices.type->element == DTYPE_INT64 && type_count(c, indices.type) == count * extents.count;
  size_t width = (size_t)dtype_bytes(r->type->element);
  char *bytes = allocate(c, r->size);
  const char *next = indices.bytes;
  for (int64_t i = 0; fits && i < count; i++) {
    int64_t position = 0, index;
    FOR_EACH (extent, extents) {
      memcpy(&index, next, sizeof(index));
      next += sizeof(index);
      fits = fits && index >= 0 && index < extent;
      if (fits) position = position * extent + index;
    }
    if (fits) memcpy(bytes + position * width, (const char *)values.bytes + i * width, width);
  }
  if (!fits)
    fail(c, ERROR_INVALID, "%s is sparse, and its indices do not fit it; export the model again",
         r->what);
  return (TensorData){.type = r->type, .bytes = bytes};
}

static TensorData with_packing(TensorData data) {
  data.packed = dtype_bits(data.type->element) < 8;
  return data;
}

TensorData onnx_stored_data(Context *c, const OnnxModel *model, Map *files,
                            const OnnxTensor *tensor, const char *what) {
  DType element;
  if (!onnx_element_type(tensor->element, &element))
    fail(c, ERROR_UNSUPPORTED, "the type %s", onnx_element_name(c, tensor->element));
  check_rank(c, what, tensor->shape.count);
  ExprList shape = {0};
  FOR_EACH (extent, tensor->shape) PUSH(c, shape, expr_index(c, extent));
  onnx_check_shape(c, what, shape);
  Reading r = {c, model, files, tensor, what, type_tensor(c, element, shape), 0};
  r.size = (size_t)(type_count(c, r.type) * dtype_bytes(element));
  if (tensor->values) return scattered(&r);
  if (element == DTYPE_STRING) return strings(&r);

  Reading unpacked = r;
  r.size = (size_t)onnx_packed_size(c, r.type);
  Wire message = tensor->message, raw = {0};
  for (Field field; wire_next(c, &message, &field);) {
    if (field.number == DATA_LOCATION && field_integer(c, field)) return with_packing(external(&r));
    if (field.number == RAW_DATA) raw = field_message(c, field);
  }
  if (wire_size(raw)) return with_packing(in_place(&r, raw));
  // A listed number is a packed byte, unless elements would straddle those.
  return dtype_bits(element) == 6 ? listed(&unpacked) : with_packing(listed(&r));
}

int64_t onnx_packed_size(Context *c, const Type *type) {
  return (type_count(c, type) * dtype_bits(type->element) + 7) / 8;
}

TensorData onnx_unpack(Context *c, TensorData data) {
  if (!data.packed) return data;
  int64_t count = type_count(c, data.type);
  int bits = dtype_bits(data.type->element);
  const unsigned char *packed = data.bytes;
  unsigned char *bytes = allocate(c, (size_t)count);
  for (int64_t i = 0; i < count; i++) {
    int64_t first = i * bits, last = first + bits - 1;
    int pair = packed[first / 8] | packed[last / 8] << 8;
    bytes[i] = (unsigned char)(pair >> first % 8 & ((1 << bits) - 1));
  }
  return (TensorData){.type = data.type, .bytes = bytes};
}

TensorData onnx_tensor_data(Context *c, const OnnxModel *model, Map *files,
                            const OnnxTensor *tensor, const char *what) {
  return onnx_unpack(c, onnx_stored_data(c, model, files, tensor, what));
}
