// The protobuf wire format, read in place. Every read is checked against the end of its message,
// and fails as invalid input, with words that can follow the file's name.
#ifndef TENON_IMPORT_ONNX_WIRE_H
#define TENON_IMPORT_ONNX_WIRE_H

#include "base/system.h"

typedef enum WireType {
  WIRE_VARINT = 0,
  WIRE_FIXED64 = 1,
  WIRE_BYTES = 2,
  WIRE_FIXED32 = 5,
} WireType;

// What is left to read of a message, a string or a packed list.
typedef struct Wire {
  const Bytes *file;
  size_t at, end;
} Wire;

typedef struct Field {
  uint32_t number;
  WireType type;
  Wire payload;
} Field;

static inline size_t wire_size(Wire wire) { return wire.end - wire.at; }
static inline const void *wire_bytes(Wire wire) { return wire.file->data + wire.at; }

// Takes the next field, and returns false if there is none.
bool wire_next(Context *c, Wire *message, Field *field);
#define FOR_FIELDS(field, message) for (Field field; wire_next(c, &(message), &(field));)

// A field's value, which must have the matching wire type.
Wire field_message(Context *c, Field field);
Name field_name(Context *c, Field field);
int64_t field_integer(Context *c, Field field);

// The numbers in one field of a repeated scalar, packed or not; then the bits of each in turn.
Wire field_numbers(Context *c, Field field, WireType type);
uint64_t wire_number(Context *c, Wire *numbers, WireType type);

#endif
