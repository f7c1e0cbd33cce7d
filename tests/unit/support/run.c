// Random inputs for the interpreter, and the comparison of its outputs.
#include "support/run.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "ir/arithmetic.h"

#define REORDERING_TOLERANCE 1e-5

IntegerList sizes_for(Context *c, SymbolList symbols, const char *sizes) {
  const Syntax *call = syntax_parse_expression(c, "sizes", format(c, "sizes(%s)", sizes));
  SyntaxList unnamed = syntax_positional(call);
  IntegerList values = {0};
  FOR_EACH (symbol, symbols) {
    const Syntax *named = syntax_keyword(call, symbol.variable->name);
    int64_t value = named ? named->integer : unnamed.count ? unnamed.items[0]->integer : 3;
    PUSH(c, values, integer_max(symbol.low, integer_min(value, symbol.high)));
  }
  return values;
}

int64_t array_count(Array array) {
  int64_t count = 1;
  FOR_EACH (extent, array.shape) count *= extent;
  return count;
}

static Scalar array_scalar(Array array, int64_t position) {
  Scalar element;
  arithmetic_load(array.type, (char *)array.data + position * dtype_bytes(array.type), 1, &element,
                  1);
  return element;
}

double array_element(Array array, int64_t position) {
  Scalar element = array_scalar(array, position);
  return dtype_is_float(array.type) ? element.real : (double)element.integer;
}

static Array array_create(Context *c, DType type, IntegerList shape) {
  Array array = {type, shape, NULL};
  array.data = allocate(c, (size_t)array_count(array) * (size_t)dtype_bytes(type));
  return array;
}

Array array_random(Context *c, Random *random, DType type, IntegerList shape) {
  Array array = array_create(c, type, shape);
  int64_t count = array_count(array);
  Scalar *row = NEW_ARRAY(c, Scalar, count);
  for (int64_t i = 0; i < count; i++) {
    if (dtype_is_float(type))
      row[i].real = random_real(random);
    else if (type == DTYPE_BOOL || dtype_bits(type) == 64)
      row[i].integer = random_between(random, 0, type == DTYPE_BOOL ? 1 : 2);
    else
      row[i].integer = random_between(random, -128, 127);
  }
  DType drawn = dtype_is_float(type) ? DTYPE_FLOAT64 : DTYPE_INT64;
  arithmetic_apply(EXPR_CAST, drawn, type, (const Scalar *[]){row}, row, count);
  arithmetic_store(type, array.data, 1, row, count);
  return array;
}

static IntegerList evaluate(Context *c, ExprList list, SymbolList symbols, IntegerList sizes) {
  ExprList variables = {0}, values = {0};
  FOR_EACH (symbol, symbols) PUSH(c, variables, symbol.variable);
  FOR_EACH (size, sizes) PUSH(c, values, expr_index(c, size));
  IntegerList integers = {0};
  FOR_EACH (e, exprs_substitute(c, list, variables, values)) {
    assert_true(expr_is_constant(e));
    PUSH(c, integers, e->constant.integer);
  }
  return integers;
}

// An array's elements in memory of their own, at a buffer's strides.
typedef struct Strided {
  Array array;
  IntegerList strides;
  char *first;
} Strided;

// Filled with a pattern that makes a float NaN, so that an element which nobody wrote shows.
static Strided strided_create(Context *c, Array array, IntegerList strides) {
  EXPECT(c, strides.count == array.shape.count);
  int64_t low = 0, high = 0, size = dtype_bytes(array.type);
  FOR_RANGE (axis, strides.count) {
    int64_t reach = integer_max(array.shape.items[axis] - 1, 0) * strides.items[axis];
    *(reach < 0 ? &low : &high) += reach;
  }
  size_t bytes = (size_t)((high - low + 1) * size);
  return (Strided){array, strides, (char *)memset(allocate(c, bytes), 0xff, bytes) - low * size};
}

static void strided_copy(Strided strided, bool into_array) {
  int64_t size = dtype_bytes(strided.array.type), count = array_count(strided.array);
  for (int64_t position = 0; position < count; position++) {
    int64_t offset = 0, rest = position;
    for (int axis = strided.array.shape.count - 1; axis >= 0; axis--) {
      offset += rest % strided.array.shape.items[axis] * strided.strides.items[axis];
      rest /= strided.array.shape.items[axis];
    }
    char *packed = (char *)strided.array.data + position * size,
         *spread = strided.first + offset * size;
    memcpy(into_array ? packed : spread, into_array ? spread : packed, (size_t)size);
  }
}

ArrayList run_kernel_by(Context *c, const Kernel *kernel, const char *sizes, uint64_t seed,
                        Executor *execute, const void *data) {
  IntegerList values = sizes_for(c, kernel->sizes, sizes);
  Random random = {seed};
  MemoryList memory = {0};
  LIST(Strided) outputs = {0};
  FOR_EACH (parameter, kernel->parameters) {
    if (parameter.role == ROLE_SCRATCH) continue;
    const Buffer *buffer = parameter.buffer;
    bool is_output = parameter.role == ROLE_OUTPUT;
    IntegerList shape = evaluate(c, buffer->shape, kernel->sizes, values);
    Array array = is_output ? array_create(c, buffer->type, shape)
                            : array_random(c, &random, buffer->type, shape);
    Strided strided = strided_create(c, array, evaluate(c, buffer->strides, kernel->sizes, values));
    if (is_output)
      PUSH(c, outputs, strided);
    else
      strided_copy(strided, false);
    PUSH(c, memory, strided.first);
  }
  execute(c, kernel, memory, values, data);
  ArrayList arrays = {0};
  FOR_EACH (output, outputs) {
    strided_copy(output, true);
    PUSH(c, arrays, output.array);
  }
  return arrays;
}

static void interpret(Context *c, const Kernel *kernel, MemoryList memory, IntegerList sizes,
                      const void *site) {
  interpret_kernel(c, kernel, memory, sizes, site);
}

ArrayList run_kernel(Context *c, const Kernel *kernel, const char *sizes, uint64_t seed) {
  return run_kernel_by(c, kernel, sizes, seed, interpret, NULL);
}

ArrayList run_graph(Context *c, const Graph *graph, const char *sizes, uint64_t seed) {
  IntegerList values = sizes_for(c, graph->symbols, sizes);
  Random random = {seed};
  ArrayList inputs = {0};
  FOR_EACH (parameter, graph->parameters) {
    IntegerList shape = evaluate(c, parameter->type->shape, graph->symbols, values);
    PUSH(c, inputs, array_random(c, &random, parameter->type->element, shape));
  }
  return interpret_graph(c, graph, inputs);
}

static void assert_array_close(int number, Array actual, Array expected, double tolerance) {
  if (actual.type != expected.type || !LISTS_EQUAL(actual.shape, expected.shape))
    fail_msg("output %d has another type or shape", number);
  int64_t count = array_count(expected);
  double largest = 0;
  for (int64_t i = 0; i < count; i++)
    if (isfinite(array_element(expected, i)))
      largest = fmax(largest, fabs(array_element(expected, i)));
  for (int64_t i = 0; i < count; i++) {
    double a = array_element(actual, i), b = array_element(expected, i);
    bool close = fabs(a - b) <= tolerance * largest || (isnan(a) && isnan(b));
    if (array_scalar(actual, i).integer != array_scalar(expected, i).integer &&
        !(close && dtype_is_float(actual.type)))
      fail_msg("element %" PRId64 " of output %d is %.9g, not %.9g", i, number, a, b);
  }
}

void assert_arrays_close(ArrayList actual, ArrayList expected, double tolerance) {
  assert_int_equal(actual.count, expected.count);
  FOR_RANGE (i, actual.count) assert_array_close(i, actual.items[i], expected.items[i], tolerance);
}

void assert_kernels_agree(Context *c, const Kernel *actual, const Kernel *expected,
                          const char *sizes) {
  ArrayList reference = run_kernel(c, expected, sizes, 1);
  assert_arrays_close(run_kernel(c, actual, sizes, 1), reference, REORDERING_TOLERANCE);
}

void assert_graphs_agree(Context *c, const Graph *actual, const Graph *expected,
                         const char *sizes) {
  ArrayList reference = run_graph(c, expected, sizes, 1);
  assert_arrays_close(run_graph(c, actual, sizes, 1), reference, REORDERING_TOLERANCE);
}

static ArrayList run_entry(Context *c, const Module *module, const char *sizes) {
  if (module->graphs.count) return run_graph(c, LAST(module->graphs), sizes, 1);
  assert_true(module->kernels.count > 0);
  return run_kernel(c, LAST(module->kernels), sizes, 1);
}

void assert_modules_agree(Context *c, const Module *actual, const Module *expected,
                          const char *sizes) {
  ArrayList reference = run_entry(c, expected, sizes);
  assert_arrays_close(run_entry(c, actual, sizes), reference, REORDERING_TOLERANCE);
}
