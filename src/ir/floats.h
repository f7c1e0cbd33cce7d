// The formats of the floats that are narrower than float32. A code is an element's bits without its
// sign: an exponent, then a fraction. Codes rise with the magnitude, and the special ones come
// last.
#ifndef TENON_IR_FLOATS_H
#define TENON_IR_FLOATS_H

#include "ir/dtype.h"

typedef struct FloatFormat {
  int fraction_bits, bias;
  uint32_t sign;     // its bit; a format without one has only powers of two, and no zero
  uint32_t largest;  // the last finite code
  uint32_t overflow; // what anything larger becomes: infinity, else NaN, else `largest`
  uint32_t nan;      // the usual NaN's code; `sign`, where NaN has the place of -0; or 0 for none
} FloatFormat;

FloatFormat float_format(DType type);
static inline bool float_has_infinity(FloatFormat f) { return f.overflow < f.nan; }
// The greatest finite value.
double float_largest(DType type);

// Between values and bits. Rounding is to nearest; ties go to even, or up if there is no fraction.
// A format without a sign takes the magnitude, and one without a NaN gives 0 for it.
double float_decode(FloatFormat f, uint32_t bits);
uint32_t float_encode(FloatFormat f, double value);

// A NaN that is only loaded and stored keeps its payload, which a conversion in C would change if
// it signals. A double holds that payload in its highest bits.
double nan_widen(bool negative, uint64_t fraction, int fraction_bits);
uint32_t nan_fraction(double value, int fraction_bits);

#endif
