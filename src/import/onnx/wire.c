// The protobuf wire format: a message is a run of fields, each a varint key and a payload.
#include "import/onnx/wire.h"

#include <string.h>

enum { MAX_FIELD_NUMBER = (1 << 29) - 1 };

static _Noreturn void damaged(Context *c, size_t at, const char *cause) {
  fail(c, ERROR_INVALID, "is damaged (%s at byte %zu); download or export it again", cause, at);
}

static Wire take(Context *c, Wire *wire, uint64_t size) {
  if (size <= wire_size(*wire)) {
    wire->at += size;
    return (Wire){wire->file, wire->at - size, wire->at};
  }
  if (wire->end < wire->file->size || size > INT32_MAX)
    damaged(c, wire->at, "a field longer than its message");
  fail(c, ERROR_INVALID,
       "is truncated: it has %zu bytes and needs at least %zu; download or export it again",
       wire->file->size, wire->at + (size_t)size);
}

static uint64_t take_varint(Context *c, Wire *wire) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    uint64_t byte = wire->file->data[take(c, wire, 1).at];
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  damaged(c, wire->at, "an endless number");
}

uint64_t wire_number(Context *c, Wire *numbers, WireType type) {
  if (type == WIRE_VARINT) return take_varint(c, numbers);
  int size = type == WIRE_FIXED32 ? 4 : 8;
  const unsigned char *bytes = wire_bytes(take(c, numbers, (uint64_t)size));
  uint64_t value = 0;
  FOR_RANGE (i, size) value |= (uint64_t)bytes[i] << (8 * i);
  return value;
}

bool wire_next(Context *c, Wire *message, Field *field) {
  size_t start = message->at;
  if (!wire_size(*message)) return false;
  uint64_t key = take_varint(c, message), number = key >> 3, type = key & 7;
  if (number == 0 || number > MAX_FIELD_NUMBER) damaged(c, start, "a field without a number");
  *field = (Field){(uint32_t)number, (WireType)type, *message};
  if (type == WIRE_BYTES) {
    uint64_t size = take_varint(c, message);
    field->payload = take(c, message, size);
  } else if (type == WIRE_VARINT || type == WIRE_FIXED32 || type == WIRE_FIXED64) {
    wire_number(c, message, field->type);
    field->payload.end = message->at;
  } else {
    damaged(c, start, "a field of no known type");
  }
  return true;
}

static Wire payload_of(Context *c, Field field, WireType type) {
  if (field.type != type) damaged(c, field.payload.at, "a field of the wrong type");
  return field.payload;
}

Wire field_message(Context *c, Field field) { return payload_of(c, field, WIRE_BYTES); }

Name field_name(Context *c, Field field) {
  Wire text = payload_of(c, field, WIRE_BYTES);
  if (memchr(wire_bytes(text), 0, wire_size(text))) damaged(c, text.at, "a name that holds a NUL");
  return name_of_bytes(c, wire_bytes(text), wire_size(text));
}

int64_t field_integer(Context *c, Field field) {
  Wire number = payload_of(c, field, WIRE_VARINT);
  return (int64_t)take_varint(c, &number);
}

Wire field_numbers(Context *c, Field field, WireType type) {
  return field.type == WIRE_BYTES ? field.payload : payload_of(c, field, type);
}
