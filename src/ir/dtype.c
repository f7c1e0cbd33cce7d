// The table of element types.
#include "ir/dtype.h"

#include "base/text.h"

static const struct {
  const char *spelling;
  DTypeClass class;
  int bits;
} dtypes[] = {
#define X(kind, spelling, class, bits) {spelling, class, bits},
    DTYPES(X)
#undef X
};

const char *dtype_name(DType type) { return dtypes[type].spelling; }
DTypeClass dtype_class(DType type) { return dtypes[type].class; }
int dtype_bits(DType type) { return dtypes[type].bits; }

bool dtype_parse(const char *spelling, DType *type) {
  FOR_RANGE (i, COUNT_OF(dtypes))
    if (string_equal(dtypes[i].spelling, spelling)) {
      *type = (DType)i;
      return true;
    }
  return false;
}

// All of IEEE's floats share one.
static int float_code(DType type) {
  static const int codes[DTYPE_FLOAT64 + 1] = {
      [DTYPE_BFLOAT16] = 4,       [DTYPE_FLOAT8_E4M3FN] = 10,   [DTYPE_FLOAT8_E4M3FNUZ] = 11,
      [DTYPE_FLOAT8_E5M2] = 12,   [DTYPE_FLOAT8_E5M2FNUZ] = 13, [DTYPE_FLOAT8_E8M0FNU] = 14,
      [DTYPE_FLOAT6_E2M3FN] = 15, [DTYPE_FLOAT6_E3M2FN] = 16,   [DTYPE_FLOAT4_E2M1FN] = 17};
  return codes[type] ? codes[type] : 2;
}

int dtype_code(DType type) {
  switch (dtype_class(type)) {
  case CLASS_INDEX:
  case CLASS_SIGNED: return 0;
  case CLASS_UNSIGNED: return 1;
  case CLASS_FLOAT: return float_code(type);
  case CLASS_HANDLE: return type == DTYPE_OBJECT ? 1 : 3; // an object is a uint64 to the caller
  case CLASS_BOOL: break;
  }
  return 6;
}
