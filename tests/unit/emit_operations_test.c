// Emitted C against the interpreter: each operation on each type, as scalars and as vectors, on
// every target that this CPU runs, at every pair of a type's awkward values. TENON_TEST_TARGET
// names one target to test in full instead; test_arithmetic.py does that, with sanitizers and
// emulators.
#include <math.h>
#include <string.h>

#include "base/system.h"
#include "ir/arithmetic.h"
#include "support/native.h"

enum { VALUES = 32, COUNT = VALUES * VALUES };

static const double reals[VALUES] = {
    0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 7, -129, 255.5, 40000.25, 2147483648.0,
    -2147483904.0, 5e9, 0x1p63, 2e19, 1e-40, -3e38, INFINITY, -INFINITY, NAN,
    // Ties and near ties of the half types, and the ends of their ranges.
    65519.996, 65520, 0x1p-25, 0x1.8p-24, 0x1.ffcp-15, 0x1.0020000001p0, 0x1.0100000001p0, -2051};
static const int64_t integers[VALUES] = {0,
                                         1,
                                         -1,
                                         2,
                                         3,
                                         -3,
                                         7,
                                         -7,
                                         8,
                                         15,
                                         16,
                                         31,
                                         32,
                                         63,
                                         64,
                                         127,
                                         -128,
                                         32767,
                                         -32768,
                                         INT32_MAX,
                                         INT32_MIN,
                                         16777217,
                                         INT64_MAX,
                                         INT64_MIN,
                                         255,
                                         257,
                                         2049,
                                         65520,
                                         0x1010001,
                                         -0x1010001,
                                         0x4040000000000001,
                                         -0x4040000000000001};

// Formulas over a, b and c, separated by semicolons. $ stands for the lanes, as in `int32$(a)`.
#define CASTS                                                                                      \
  "bool$(a); index$(a); int8$(a); int16$(a); int32$(a); int64$(a); uint8$(a); uint16$(a);"         \
  "uint32$(a); uint64$(a); float16$(a); bfloat16$(a); float32$(a); float64$(a);"
#define ORDER "a < b; a <= b; a == b; a != b; min(a, b); max(a, b); select(a < b, c, a);"
#define NUMBERS "a + b; a - b; a * b; div(a, b); rem(a, b); a // b; a % b; -a; abs(a); a - (b - c);"
#define CONSTANTS "div(a, 7); rem(a, 7); a // 7; a % 8; max(a, 0); min(6, a);"
#define BITS "a & b; a | b; a ^ b; a << b; a >> b; a << 3; a >> 3; popcount(a);"
#define INTEGERS CASTS ORDER NUMBERS CONSTANTS BITS
#define SIGNED INTEGERS "div(a, -1); rem(a, -1); div(a, -3); a // -3;"
#define FLOATS                                                                                     \
  CASTS ORDER NUMBERS CONSTANTS "sqrt(a); floor(a); ceil(a); round(a); max(a, nan); min(a, inf);"  \
                                "select(a < b, a, -0.0); a * 0.1; a + 1e-40; a + -inf;"
// The C library rounds these in its own way, and a multiply-add may round once or twice.
#define INEXACT                                                                                    \
  "exp(a); expm1(a); log(a); log1p(a); tanh(a); erf(a); gelu(a); sin(a); cos(a); atan(a);"         \
  "power(a, b); fma(min(abs(a), 99), min(abs(b), 99), abs(c));"

typedef struct Family {
  DType type;
  const char *formulas;
  double tolerance;
} Family;

static const Family families[] = {
    {DTYPE_BOOL, CASTS ORDER "a and b; a or b; not a; (a or b) and not c; (not a) == b;", 0},
    {DTYPE_INDEX,
     ORDER NUMBERS CONSTANTS
     "a & b; a >> b; popcount(a); broadcast(a, b); bfloat16$(a); int32$(a); float32$(a);",
     0},
    {DTYPE_INT8, SIGNED "bitcast(uint8, a);", 0},
    {DTYPE_INT16, SIGNED, 0},
    {DTYPE_INT32, SIGNED "bitcast(float32, a);", 0},
    {DTYPE_INT64, SIGNED "bitcast(float64, a); a + -9223372036854775808;", 0},
    {DTYPE_UINT8, INTEGERS, 0},
    {DTYPE_UINT16, INTEGERS, 0},
    {DTYPE_UINT32, INTEGERS "div(a, 4294967295);", 0},
    {DTYPE_UINT64, INTEGERS "div(a, 18446744073709551615);", 0},
    {DTYPE_FLOAT32,
     FLOATS "bitcast(int32, a); bitcast(int32, select(a < b, a, nan(0x7ff8000020000000)));", 0},
    {DTYPE_FLOAT64, FLOATS "bitcast(uint64, a);", 0},
    {DTYPE_FLOAT16, FLOATS "bitcast(int16, a);", 0},
    {DTYPE_BFLOAT16, FLOATS "bitcast(uint16, a);", 0},
    {DTYPE_FLOAT8_E4M3FNUZ, "a * b; -a; a < b; select(a < b, c, a); int32$(a); float16$(a);", 0},
    {DTYPE_INT4, "a * b; a < b; float32$(a); uint2$(a); bitcast(uint8, a);", 0},
    {DTYPE_FLOAT64, "int4$(a); float4_e2m1fn$(a); float8_e8m0fnu$(a);", 0},
    {DTYPE_FLOAT16, INEXACT, 0x1p-10},
    {DTYPE_FLOAT32, INEXACT, 1e-6},
    {DTYPE_FLOAT64, INEXACT, 1e-15},
};

typedef struct Case {
  const char *formula;
  const Family *family;
  const Kernel *kernel;
} Case;

typedef LIST(Case) CaseList;

static const char *with_lanes(Context *c, const char *formula, int lanes) {
  const char *mark = strchr(formula, '$');
  if (!mark) return formula;
  return format(c, "%.*s%s%s", (int)(mark - formula), formula,
                lanes > 1 ? format(c, "x%d", lanes) : "", mark + 1);
}

static const Kernel *case_kernel(Context *c, int number, DType type, int lanes,
                                 const char *formula) {
  EXPECT(c, lanes > 0);
  const char *form = spell_dtype(c, type, lanes);
  const Expr *e = test_expr(c, formula, format(c, "a: %s, b: %s, c: %s", form, form, form));
  const char *at = lanes > 1 ? format(c, "ramp(i * %d, 1, %d)", lanes, lanes) : "i";
  const char *to = e->lanes == lanes ? at : "i";
  return test_kernel(c, format(c,
                               "@kernel\ndef case%d(x: %s[3, %d], y: output(%s[%d])):\n"
                               "  for i in range(%d):\n"
                               "    a = x[0, %s]; b = x[1, %s]; c = x[2, %s]\n"
                               "    y[%s] = %s\n",
                               number, dtype_name(type), COUNT, dtype_name(e->type), COUNT,
                               COUNT / lanes, at, at, at, to, formula));
}

static void add_cases(Context *c, CaseList *cases, const Family *family, int lanes) {
  bool reduces = lanes > 1 && family->type != DTYPE_BOOL && !family->tolerance;
  const char *rest =
      format(c, "%s%s", family->formulas, reduces ? "lane_sum(b); lane_min(b); lane_max(b);" : "");
  for (const char *end; (end = strchr(rest, ';')); rest = end + 1 + (end[1] == ' ')) {
    const char *formula = with_lanes(c, name_of_bytes(c, rest, (size_t)(end - rest)), lanes);
    PUSH(c, *cases,
         (Case){formula, family, case_kernel(c, cases->count, family->type, lanes, formula)});
  }
}

// Every pair of values for a and b. An index never overflows, so its values are kept small.
static void *operands_of(Context *c, DType type) {
  Scalar row[3 * COUNT];
  FOR_RANGE (i, 3 * COUNT) {
    int value = (i < COUNT ? i / VALUES : i < 2 * COUNT ? i : i * 7 + i / VALUES) % VALUES;
    if (dtype_is_float(type))
      row[i].real = reals[value];
    else
      row[i].integer = type == DTYPE_BOOL    ? value % 2
                       : type == DTYPE_INDEX ? integers[value] % 1000003
                                             : integers[value];
  }
  void *memory = allocate(c, sizeof row);
  arithmetic_store(type, memory, 1, row, 3 * COUNT);
  return memory;
}

static bool reals_agree(Case test, double actual, double expected) {
  if (isnan(actual) || isnan(expected)) return isnan(actual) && isnan(expected);
  // Which of two zeros is the lesser is left open.
  if (actual == expected)
    return !signbit(actual) == !signbit(expected) || strstr(test.formula, "min") ||
           strstr(test.formula, "max");
  return isfinite(expected) && fabs(actual - expected) <= test.family->tolerance * fabs(expected);
}

static void check_case(Context *c, const Target *target, Case test, const char *results) {
  DType type = LAST(test.kernel->parameters).buffer->type;
  Scalar memory[COUNT] = {0}, actual[COUNT], expected[COUNT];
  interpret_kernel(c, test.kernel,
                   LIST_OF(c, MemoryList, operands_of(c, test.family->type), memory),
                   (IntegerList){0}, NULL);
  DType raw = type == DTYPE_BOOL ? DTYPE_UINT8 : type;
  arithmetic_load(raw, results, 1, actual, COUNT);
  arithmetic_load(raw, memory, 1, expected, COUNT);
  FOR_RANGE (i, COUNT)
    if (dtype_is_float(type) ? !reals_agree(test, actual[i].real, expected[i].real)
                             : actual[i].integer != expected[i].integer)
      fail_msg("on %s, for values %d and %d, this gives %s and not %s:\n%s", target->name,
               i / VALUES, i % VALUES, spell_scalar(c, raw, actual[i]),
               spell_scalar(c, raw, expected[i]), print_kernel(c, test.kernel));
}

static void check_cases(Context *c, const Target *target, CaseList cases) {
  KernelList kernels = {0};
  MemoryList inputs = {0};
  FOR_EACH (test, cases) {
    PUSH(c, kernels, test.kernel);
    PUSH(c, inputs, operands_of(c, test.family->type));
  }
  size_t bytes = COUNT * sizeof(Scalar);
  const char *results = native_run_program(c, target, kernels, inputs, 3 * bytes, bytes);
  FOR_RANGE (i, cases.count) check_case(c, target, cases.items[i], results + (size_t)i * bytes);
}

static const char *chosen_target(void) { return system_variable("TENON_TEST_TARGET"); }

static TargetList targets_to_test(Context *c) {
  return chosen_target() ? LIST_OF(c, TargetList, target_parse(c, chosen_target()))
                         : native_targets(c);
}

// Only float32, float64 and int32 have builtins, so the other types are mostly spelled alike.
static bool has_builtins(DType type) {
  return type == DTYPE_FLOAT32 || type == DTYPE_FLOAT64 || type == DTYPE_INT32 ||
         type == DTYPE_BOOL;
}

TEST(scalars_agree) {
  FOR_EACH (target, targets_to_test(c)) {
    CaseList cases = {0};
    FOR_RANGE (i, COUNT_OF(families))
      if (chosen_target() || !target->vector_bytes || has_builtins(families[i].type))
        add_cases(c, &cases, &families[i], 1);
    check_cases(c, target, cases);
  }
}

TEST(vectors_agree) {
  FOR_EACH (target, targets_to_test(c)) {
    if (!target->vector_bytes) continue;
    CaseList cases = {0};
    FOR_RANGE (i, COUNT_OF(families)) {
      const Family *family = &families[i];
      int lanes = target_lanes(target, 4);
      bool is_own = string_equal(target->name, target_parse(c, "native")->name);
      if (!chosen_target() && !is_own && !has_builtins(family->type)) continue;
      // Every family converts to the half types, whose own operations are slow to compile.
      if (!chosen_target() && dtype_is_half(family->type)) continue;
      add_cases(c, &cases, family, lanes);
      // Each width of float has builtins of its own, or none.
      if (chosen_target() || (dtype_is_float(family->type) && has_builtins(family->type)))
        add_cases(c, &cases, family, lanes / 2);
    }
    check_cases(c, target, cases);
  }
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(scalars_agree), cmocka_unit_test(vectors_agree));
}
