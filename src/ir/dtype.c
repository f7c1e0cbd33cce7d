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

int dtype_code(DType type) {
  switch (dtype_class(type)) {
  case CLASS_INDEX:
  case CLASS_SIGNED: return 0;
  case CLASS_UNSIGNED: return 1;
  case CLASS_FLOAT: return type == DTYPE_BFLOAT16 ? 4 : 2;
  case CLASS_HANDLE: return 3;
  case CLASS_BOOL: break;
  }
  return 6;
}
