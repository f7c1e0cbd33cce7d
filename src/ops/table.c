// Gathers the rows, and gives them to a context.
#include "ops/definition.h"

static const Operator *const subjects[] = {
    elementwise_operators, reduction_operators,   normalization_operators, contraction_operators,
    attention_operators,   convolution_operators, winograd_operators,      pooling_operators,
    resize_operators,      shape_operators,       slicing_operators,       indexing_operators,
    creation_operators,
};

typedef struct Installation {
  OperatorTable table; // first, so that the context's pointer leads back here
  Map *parsed;
} Installation;

static const Operator *find(const char *name, int opset) {
  const Operator *found = NULL;
  FOR_RANGE (i, COUNT_OF(subjects))
    for (const Operator *op = subjects[i]; op->name; op++)
      if (op->name[0] == name[0] && op->since <= opset && string_equal(op->name, name)) found = op;
  return found;
}

static int64_t type_number(DType type) {
  for (int64_t number = 1; ops_type_name(number); number++)
    if (string_equal(ops_type_name(number), dtype_name(type))) return number;
  return 0;
}

void ops_install(Context *c) {
  Installation *installation = NEW(c, Installation);
  OperatorTable table = {
      find, ops_rows, NEW(c, OperatorList), signature_read, definition_instantiate, type_number};
  *installation = (Installation){table, NEW(c, Map)};
  c->operators = &installation->table;
}

Map *ops_parsed(Context *c) {
  EXPECT(c, c->operators && c->operators->find == find);
  return ((const Installation *)c->operators)->parsed;
}

OperatorList ops_rows(Context *c) {
  OperatorList rows = {0};
  FOR_RANGE (i, COUNT_OF(subjects))
    for (const Operator *op = subjects[i]; op->name; op++) PUSH(c, rows, op);
  return rows;
}

const char *ops_type_name(int64_t number) {
  static const char *const names[] = {
      "float32",    "uint8",          "int8",       "uint16",    "int16",        "int32",
      "int64",      "string",         "bool",       "float16",   "float64",      "uint32",
      "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn", "float8e4m3fnuz",
      "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",   "float8e8m0",
      "uint2",      "int2",           "float6e2m3", "float6e3m2"};
  return number > 0 && number <= COUNT_OF(names) ? names[number - 1] : NULL;
}

bool ops_numbered_type(int64_t number, DType *type) {
  return ops_type_name(number) && dtype_parse(ops_type_name(number), type);
}
