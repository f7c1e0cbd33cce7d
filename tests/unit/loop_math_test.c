// The polynomials for exp, erf, gelu, tanh and log, against libm in double precision.
#include <float.h>
#include <math.h>
#include <string.h>

#include "ir/interpret.h"
#include "support/lowering.h"
#include "support/native.h"
#include "support/test.h"

// A sweep takes every float whose bits are a multiple of this prime.
enum { SWEEP_STEP = 4099, SWEEP_COUNT = UINT32_MAX / SWEEP_STEP };

typedef struct Function {
  const char *name;
  double (*exact)(double);
  double ulps;     // the largest error allowed, in units of the last place
  double absolute; // and absolutely
} Function;

static double gelu(double x) { return x == -INFINITY ? -0.0 : x / 2 * erfc(-x * M_SQRT1_2); }

static const Function functions[] = {
    {"exp", exp, 6, INFINITY}, {"gelu", gelu, 1, 6e-7},     {"erf", erf, 12, 1.2e-7},
    {"tanh", tanh, 4, 1.2e-7}, {"log", log, 1.5, INFINITY},
};

static const Kernel *applying(Context *c, const char *name, const char *target, int lanes) {
  const char *values = format(c, "F=%s; V=%d", name, lanes);
  const Kernel *kernel = lowered(c, kernel_from_template(c, "function", values), target, 2);
  assert_null(strstr(print_kernel(c, kernel), format(c, "%s(", name)));
  return kernel;
}

static void assert_accurate(Function function, float x, float actual) {
  double exact = function.exact(x), error = fabs(actual - exact);
  float rounded = (float)exact;
  bool right;
  if (isnan(rounded))
    right = isnan(actual);
  else if (isinf(rounded) || isinf(x) || rounded == 0)
    right = actual == rounded && !signbit(actual) == !signbit(rounded);
  else if (function.exact == gelu && fabsf(x) >= 6)
    right = x > 0 ? actual == x : actual == 0 && signbit(actual);
  else if (function.exact == gelu)
    right = error <=
            fmin(1.5e-6 * fabsf(x), function.absolute) + FLT_EPSILON * fabs(exact) + FLT_TRUE_MIN;
  else if (function.exact == exp && x < -86.98)
    right = actual == 0 || (x > -87 && error < 1e-6 * exact);
  else
    right = error <= function.absolute &&
            error <= function.ulps * fmax(ldexp(FLT_EPSILON, ilogb(exact)), FLT_TRUE_MIN);
  if (!right) fail_msg("%s(%.9g) is %.9g, not %.9g", function.name, x, actual, exact);
}

TEST(interpreted_polynomials_meet_the_special_cases) {
  float x[] = {0,      -0.0f,   INFINITY, -INFINITY, NAN,    -NAN,   FLT_MAX, -FLT_MAX,
               -3e38f, FLT_MIN, -FLT_MIN, 1e-42f,    1e-20f, -1e-5f, 1,       -1,
               88.72f, 88.73f,  -86.9f,   -87.1f,    -104,   3.9f,   -4.1f,   9.1f};
  float y[COUNT_OF(x)];
  FOR_RANGE (i, COUNT_OF(functions))
    for (int lanes = 1; lanes <= 16; lanes *= 16) {
      interpret_kernel(c, applying(c, functions[i].name, "x86-64-v4", lanes),
                       LIST_OF(c, MemoryList, x, y), LIST_OF(c, IntegerList, COUNT_OF(x)), NULL);
      FOR_RANGE (j, COUNT_OF(x)) assert_accurate(functions[i], x[j], y[j]);
    }
}

static void sweep(Context *c, const char *target, int lanes) {
  float *x = NEW_ARRAY(c, float, SWEEP_COUNT), *y = NEW_ARRAY(c, float, SWEEP_COUNT);
  FOR_RANGE (i, SWEEP_COUNT) memcpy(&x[i], &(uint32_t){(uint32_t)i * SWEEP_STEP}, sizeof(float));
  x[1] = INFINITY, x[2] = -INFINITY, x[3] = -0.0f;
  FOR_RANGE (i, COUNT_OF(functions)) {
    const Kernel *kernel = applying(c, functions[i].name, target, lanes);
    const Native *native = native_load(c, target_parse(c, target), LIST_OF(c, KernelList, kernel));
    native_call(c, native, kernel, LIST_OF(c, MemoryList, x, y),
                LIST_OF(c, IntegerList, SWEEP_COUNT));
    FOR_RANGE (j, SWEEP_COUNT) assert_accurate(functions[i], x[j], y[j]);
  }
}

TEST(compiled_vectors_stay_within_their_errors) { sweep(c, "native", 8); }

TEST(compiled_scalars_without_fma_stay_within_their_errors) { sweep(c, "c", 1); }

// Arithmetic on a denormal takes a hundred times as long.
TEST(gelu_vanishes_without_a_denormal) {
  float x[] = {nextafterf(-6, 0)}, y[1];
  interpret_kernel(c, applying(c, "gelu", "x86-64-v4", 1), LIST_OF(c, MemoryList, x, y),
                   LIST_OF(c, IntegerList, 1), NULL);
  assert_true(y[0] < -6 * FLT_MIN);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(gelu_vanishes_without_a_denormal),
                   cmocka_unit_test(interpreted_polynomials_meet_the_special_cases),
                   cmocka_unit_test(compiled_vectors_stay_within_their_errors),
                   cmocka_unit_test(compiled_scalars_without_fma_stay_within_their_errors));
}
