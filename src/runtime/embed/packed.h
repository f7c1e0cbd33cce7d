// The packed calling convention, in plain C99 and without DLPack's header. An artifact is called in
// this way by the loader, and calls external functions in this way itself.
#ifndef TENON_RUNTIME_EMBED_PACKED_H
#define TENON_RUNTIME_EMBED_PACKED_H

#include <stdint.h>

// Has the layout and the codes of DLPack's DLDataType: int 0, uint 1, float 2, bfloat 4, bool 6.
typedef struct {
  uint8_t code, bits;
  uint16_t lanes;
} TenonElement;

// DLPack's opaque handle. A caller's string is a pointer to UTF-8 that ends with a NUL.
static inline int tenon_element_is_string(TenonElement type) {
  return type.code == 3 && type.bits == 64;
}

// Has the layout of DLPack's DLTensor.
typedef struct {
  void *data;
  int32_t device_type, device_id;
  int32_t rank;
  TenonElement type;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} TenonTensorView;

// A tensor of a sequence or an optional, whose element type the signature gives; and a sequence.
// They have the layouts of the header's NAME_tensor and NAME_sequence, and of tenon/runtime.h's.
typedef struct {
  void *data;
  int32_t rank;
  const int64_t *shape;
} TenonItemView;

typedef struct {
  int64_t count;
  TenonItemView *tensors;
} TenonSequenceView;

enum {
  TENON_VALUE_NONE = 0,
  TENON_VALUE_INT = 1,
  TENON_VALUE_BOOL = 2,
  TENON_VALUE_FLOAT = 3,
  TENON_VALUE_POINTER = 4,
  TENON_VALUE_TENSOR = 7,
  TENON_VALUE_STRING = 8
};

// An argument or a result. Has the layout and the codes of tenon/runtime.h's TenonValue.
typedef struct {
  int32_t code;
  uint32_t zero;
  union {
    int64_t integer;
    double real;
    void *pointer;
  } as;
} TenonArgument;

// An external function. One that fails returns non-zero, and may leave a string in `result`.
typedef struct {
  int (*call)(void *self, const TenonArgument *arguments, int32_t count, TenonArgument *result);
  void *self;
} TenonCallee;

#endif
