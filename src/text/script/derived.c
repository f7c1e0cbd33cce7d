// The functions of floats that the IR lacks, from those that it has. They are worked out in
// float64, so that the narrower types round once, and `log2(8)` is 3.
#include "text/script/reader.h"

// A logarithm whose result is whole gives it exactly.
#define LOGARITHM(base)                                                                            \
  "select(power(" base ", round(log(_1) / log(" base "))) == _1, round(log(_1) / log(" base ")), " \
  "log(_1) / log(" base "))"

static const Derived functions[] = {
    {"exp2", "x", "power(float64(2), _1)"},
    {"log2", "x", LOGARITHM("float64(2)")},
    {"log10", "x", LOGARITHM("float64(10)")},
    {"tan", "x", "sin(_1) / cos(_1)"},
    {"asin", "x", "atan(_1 / sqrt((1 - _1) * (1 + _1)))"},
    {"acos", "x", "2 * atan(sqrt((1 - _1) / (1 + _1)))"},
    {"sinh", "x", "(expm1(_1) - expm1(-_1)) / 2"},
    {"cosh", "x", "(exp(_1) + exp(-_1)) / 2"},
    {"hypot", "x, y",
     "select(abs(_1) == inf or abs(_2) == inf, float64(inf), sqrt(_1 * _1 + _2 * _2))"},
    // The signs of zeros choose the quadrant, so they are read from the bits.
    {"atan2", "y, x",
     "select(bitcast(int64, _1) < 0, float64(-1), 1) * abs(select(bitcast(int64, _2) < 0, "
     "float64(3.141592653589793), 0) - atan(select(abs(_1) == abs(_2), float64(_1 != 0), "
     "abs(_1 / _2))))"},
};

const Derived *derived_function(int number) {
  return number < (int)COUNT_OF(functions) ? &functions[number] : NULL;
}

Object derived_apply(ScriptReader *r, const Syntax *at, const Derived *function, Object a,
                     Object b) {
  a = as_number(r, at, a);
  b = b.kind == OBJECT_NONE ? a : as_number(r, at, b);
  NumberType type = number_real_type(script_promote(r, at, a, b));
  const Expr *first = script_pin_scalar(r, as_cast(r, at, a, DTYPE_FLOAT64), "operand");
  const Expr *second = script_pin_scalar(r, as_cast(r, at, b, DTYPE_FLOAT64), "operand");
  return number_of(expr_cast(r->c, type.type, quote(r->c, function->formula, first, second)), type);
}
