// The meaning of arithmetic at its edges, against values worked out by hand.
#include <math.h>

#include "ir/arithmetic.h"
#include "support/test.h"

// The constructors fold constants with `arithmetic_apply`.
static void check(Context *c, const char *formula, const char *expected) {
  const Expr *actual = test_expr(c, formula, "");
  if (actual != test_expr(c, expected, ""))
    fail_msg("%s is %s, not %s", formula, spell_expr(c, actual), expected);
}

TEST(integers_wrap_and_never_trap) {
  check(c, "int8(127) + 1", "int8(-128)");
  check(c, "uint16(65535) * 65535", "uint16(1)");
  check(c, "abs(int32(-2147483648))", "int32(-2147483648)");
  check(c, "div(int64(-9223372036854775808), -1)", "int64(-9223372036854775808)");
  check(c, "int64(-9223372036854775808) % -1", "int64(0)");
  check(c, "div(int32(5), 0) + rem(int32(5), 0) + int32(5) // 0 + int32(5) % 0", "int32(0)");
  check(c, "div(uint64(18446744073709551615), 2)", "uint64(9223372036854775807)");
  check(c, "uint64(1) < 18446744073709551615", "True");
}

TEST(floor_and_truncating_division_differ) {
  check(c, "popcount(int8(-1)) + int8(popcount(uint64(0x8000000000000001)))", "int8(10)");
  check(c, "float64(1) // 0.1", "float64(9)");
  check(c, "float32(-1) // inf", "float32(-1)");
  check(c, "float32(4) % -2", "float32(-0.0)");
  const char *hash = "int64(i * 1103515245) * 1103515245 * 1103515245";
  assert_string_equal(spell_expr(c, test_expr(c, hash, "i")), hash);
  check(c, "div(int32(-7), 2)", "int32(-3)");
  check(c, "int32(-7) // 2", "int32(-4)");
  check(c, "rem(int32(-7), 2)", "int32(-1)");
  check(c, "int32(7) % -2", "int32(-1)");
  check(c, "float32(-7.5) % 2", "float32(0.5)");
  check(c, "rem(float32(-7.5), 2)", "float32(-1.5)");
}

TEST(long_shifts_leave_nothing_but_the_sign) {
  check(c, "int8(1) << 7", "int8(-128)");
  check(c, "int8(1) << 8", "int8(0)");
  check(c, "int64(-5) >> 64", "int64(-1)");
  check(c, "int32(5) >> -1", "int32(0)");
  check(c, "uint64(18446744073709551615) >> 63", "uint64(1)");
}

TEST(casts_saturate_and_round_once) {
  check(c, "int8(float32(-300.5))", "int8(-128)");
  check(c, "int8(float32(-1.9))", "int8(-1)");
  check(c, "uint8(float32(-1))", "uint8(0)");
  check(c, "int32(float32(nan))", "int32(0)");
  check(c, "uint64(float64(inf))", "uint64(18446744073709551615)");
  check(c, "bool(float32(nan))", "True");
  // 2^60 + 2^36 + 1 is just above a tie, which a conversion to float64 would make exact.
  check(c, "int64(float32(int64(1152921573326323713)))", "int64(1152921642045800448)");
}

TEST(floats_keep_their_nans_and_round_to_even) {
  check(c, "max(float32(nan), 1) != max(float32(nan), 1)", "True");
  check(c, "min(float32(1), nan) != min(float32(1), nan)", "True");
  check(c, "round(float32(2.5)) + round(float32(3.5))", "float32(6)");
  check(c, "float32(16777216) + 1", "float32(16777216)");
  check(c, "bitcast(uint32, float32(-2))", "uint32(3221225472)");
}

static uint16_t encode(DType type, double value) {
  uint16_t bits;
  arithmetic_store(type, &bits, 1, &(Scalar){.real = value}, 1);
  return bits;
}

static double decode(DType type, int bits) {
  Scalar value;
  arithmetic_load(type, &(uint16_t){(uint16_t)bits}, 1, &value, 1);
  return value.real;
}

// Each half reads back as itself, and the point between two neighbours goes to the even one.
static void check_halves(DType type, int infinity) {
  FOR_RANGE (bits, infinity - 1) {
    double low = decode(type, bits), middle = (low + decode(type, bits + 1)) / 2;
    assert_int_equal(encode(type, -low), bits | 0x8000);
    assert_int_equal(encode(type, middle), bits + bits % 2);
    assert_int_equal(encode(type, nextafter(middle, 0)), bits);
    assert_int_equal(encode(type, nextafter(middle, INFINITY)), bits + 1);
  }
  assert_true(decode(type, infinity) == INFINITY && isnan(decode(type, infinity + 1)));
  assert_int_equal(encode(type, 1e300), infinity);
  assert_true(isnan(decode(type, encode(type, NAN))));
}

TEST(halves_convert_exactly) {
  check_halves(DTYPE_FLOAT16, 0x7c00);
  check_halves(DTYPE_BFLOAT16, 0x7f80);
  assert_true(decode(DTYPE_FLOAT16, 1) == 0x1p-24 && decode(DTYPE_FLOAT16, 0x7bff) == 65504);
  assert_true(decode(DTYPE_BFLOAT16, 0x3fc0) == 1.5);
  check(c, "float16(float32(65519))", "float16(65504)");
  check(c, "float16(float32(65520))", "float16(inf)");
  check(c, "float16(2048) + 1", "float16(2048)");
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(integers_wrap_and_never_trap),
                   cmocka_unit_test(floor_and_truncating_division_differ),
                   cmocka_unit_test(long_shifts_leave_nothing_but_the_sign),
                   cmocka_unit_test(casts_saturate_and_round_once),
                   cmocka_unit_test(floats_keep_their_nans_and_round_to_even),
                   cmocka_unit_test(halves_convert_exactly));
}
