// Gathers the rows, and gives them to a context.
#include "ops/definition.h"

// X(table, title): the rows are in `table_operators`, in the file of that name.
#define SUBJECTS(X)                                                                                \
  X(elementwise, "Element-wise")                                                                   \
  X(conversion, "Conversions")                                                                     \
  X(reduction, "Reductions")                                                                       \
  X(normalization, "Normalisation")                                                                \
  X(contraction, "Products")                                                                       \
  X(attention, "Attention")                                                                        \
  X(microsoft, "From ONNX Runtime")                                                                \
  X(convolution, "Convolutions")                                                                   \
  X(winograd, "Winograd")                                                                          \
  X(pooling, "Pools")                                                                              \
  X(resize, "Resampling")                                                                          \
  X(shape, "Rearranging")                                                                          \
  X(slicing, "Cutting and joining")                                                                \
  X(known, "Known floats")                                                                         \
  X(indexing, "Indexing")                                                                          \
  X(selection, "Selecting by value")                                                               \
  X(scatter, "Scattering")                                                                         \
  X(random, "Random")                                                                              \
  X(sampling, "Sampling")                                                                          \
  X(regions, "Regions of interest")                                                                \
  X(signal, "Signals")                                                                             \
  X(matrices, "Stacks of matrices")                                                                \
  X(causal_convolution, "Causal convolution")                                                      \
  X(recurrent, "Recurrences")                                                                      \
  X(losses, "Losses")                                                                              \
  X(sequences, "Sequences and optionals")                                                          \
  X(quantization, "Quantisation")                                                                  \
  X(integer_products, "Quantised products")                                                        \
  X(packing, "Packed codes")                                                                       \
  X(gguf, "GGUF's blocks")                                                                         \
  X(strings, "Strings")                                                                            \
  X(machine_learning, "Classical machine learning")                                                \
  X(creation, "From sizes")

#define X(table, title) extern const Operator table##_operators[];
SUBJECTS(X)
#undef X

static const Subject subjects[] = {
#define X(table, title) {title, table##_operators},
    SUBJECTS(X)
#undef X
};

typedef struct Installation {
  OperatorTable table; // first, so that the context's pointer leads back here
  Map *parsed;
} Installation;

static const Operator *find(const char *name, int opset) {
  const Operator *found = NULL;
  FOR_RANGE (i, COUNT_OF(subjects))
    for (const Operator *op = subjects[i].rows; op->name; op++)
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
  OperatorTable table = {find,
                         ops_rows,
                         NEW(c, OperatorList),
                         signature_read,
                         definition_instantiate,
                         ops_is_composed,
                         ops_compose,
                         type_number,
                         definition_instantiate_in};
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
    for (const Operator *op = subjects[i].rows; op->name; op++) PUSH(c, rows, op);
  return rows;
}

SubjectList ops_subjects(Context *c) {
  return (SubjectList){allocate_copy(c, subjects, sizeof subjects), COUNT_OF(subjects), NULL};
}

const char *ops_type_name(int64_t number) {
  static const char *const names[] = {"float32",       "uint8",
                                      "int8",          "uint16",
                                      "int16",         "int32",
                                      "int64",         "string",
                                      "bool",          "float16",
                                      "float64",       "uint32",
                                      "uint64",        "complex64",
                                      "complex128",    "bfloat16",
                                      "float8_e4m3fn", "float8_e4m3fnuz",
                                      "float8_e5m2",   "float8_e5m2fnuz",
                                      "uint4",         "int4",
                                      "float4_e2m1fn", "float8_e8m0fnu",
                                      "uint2",         "int2",
                                      "float6_e2m3fn", "float6_e3m2fn"};
  return number > 0 && number <= COUNT_OF(names) ? names[number - 1] : NULL;
}

bool ops_numbered_type(int64_t number, DType *type) {
  return ops_type_name(number) && dtype_parse(ops_type_name(number), type);
}
