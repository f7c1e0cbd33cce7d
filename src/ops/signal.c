// Signals: windows and the mel scale, and the rows of the Fourier
// transforms in fourier.tns.
#include <math.h>

#include "ops/definition.h"

static const Expr *only_size(Definition *d, const char *name) {
  ExprList sizes = call_shape(d, name);
  require_length(d, name, sizes.count, 1);
  return sizes.items[0];
}

// The row's formula is of the angle, which goes once round the circle.
static void window(Definition *d) {
  Context *c = d->c;
  const Expr *size = only_size(d, "size");
  const Expr *period = expr_offset(c, size, call_integer(d, "periodic") ? 0 : -1);
  const Expr *angle = quote(c, "_1 * float64(_2) / float64(_3)",
                            expr_number(c, DTYPE_FLOAT64, 2 * M_PI), place(d, 0), period);
  Tensor y = compute(d, d->op->as, tensor_of(LIST_OF(c, ExprList, size), angle));
  call_yield(d, tensor_cast(d, y, call_dtype(d, "output_datatype")));
}

// The bins of the spectrum at which the triangles start, peak and end. They are evenly spaced in
// log(700 + hertz). As in ONNX's reference and ONNX Runtime, the last is a step short of the edge.
static Tensor mel_corners(Definition *d, const Expr *bands, const Expr *length, DType type) {
  Context *c = d->c;
  const Expr *rate = only_size(d, "sample_rate"), *count = expr_offset(c, bands, 2);
  require(d, quote(c, "_1 > 0", rate), "'sample_rate' is {}; it must be positive", rate);
  const Expr *low = quote(c, "log1p(_1 / 700)", call_scalar(d, "lower_edge", DTYPE_FLOAT64));
  const Expr *high = quote(c, "log1p(_1 / 700)", call_scalar(d, "upper_edge", DTYPE_FLOAT64));
  const Expr *hertz = quote(c, "700 * expm1(_1 + float64(_3) * ((_2 - _1) / float64(_4)))", low,
                            high, place(d, 0), count);
  const Expr *bin = quote(c, "floor(float64(_1 + 1) * _2 / float64(_3))", length, hertz, rate);
  return tensor_store(d, "corners",
                      tensor_of(LIST_OF(c, ExprList, count), expr_cast(c, type, bin)));
}

// The element of a vector that lies `ahead` of the result's band.
static const Expr *of_band(Definition *d, Tensor t, int ahead) {
  return tensor_at(d, t, LIST_OF(d->c, ExprList, expr_offset(d->c, place(d, 1), ahead)));
}

static void mel_weights(Definition *d) {
  Context *c = d->c;
  const Expr *bands = only_size(d, "bands"), *length = only_size(d, "dft_length");
  require_countable(d, LIST_OF(c, ExprList, bands, length));
  DType type = call_dtype(d, "output_datatype") == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
  Tensor corners = mel_corners(d, bands, length, type);
  const Expr *next = expr_offset(c, place(d, 0), 1);
  Tensor slopes = tensor_along(d, corners, 0, expr_offset(c, bands, 1), next);
  slopes.value = quote(c, "1 / (_1 - _2)", slopes.value, corners.value);
  slopes = tensor_store(d, "slopes", slopes);

  const Expr *bin = expr_cast(c, type, place(d, 0));
  const Expr *rising =
      quote(c, "(_1 - _2) * _3", bin, of_band(d, corners, 0), of_band(d, slopes, 0));
  const Expr *falling =
      quote(c, "(_2 - _1) * _3", bin, of_band(d, corners, 2), of_band(d, slopes, 1));
  Tensor y = tensor_of(LIST_OF(c, ExprList, quote(c, "_1 // 2 + 1", length), bands),
                       quote(c, "select(_1 == _2, 1, max(select(_1 < _2, _3, _4), 0))", bin,
                             of_band(d, corners, 1), rising, falling));
  call_yield(d, tensor_cast(d, y, call_dtype(d, "output_datatype")));
}

#define TAPER "size: integer, *, periodic=1, output_datatype=1"

// clang-format off
const Operator signal_operators[] = {
  {"HannWindow",     17, TAPER, .as = "0.5 - 0.5 * cos(_1)",                      .build = window},
  {"BlackmanWindow", 17, TAPER, .as = "0.42 - 0.5 * cos(_1) + 0.08 * cos(2 * _1)", .build = window},
  {"HammingWindow",  17, TAPER, .as = "(25 - 21 * cos(_1)) / 46",                 .build = window},
  {"HammingWindow",  29, TAPER ", alpha=0.54, beta=0.46", .as = "alpha - beta * cos(_1)",
   .build = window},
  {"MelWeightMatrix", 17,
   "bands: integer, dft_length, sample_rate, lower_edge: real, upper_edge: lower_edge, *, "
   "output_datatype=1",
   .build = mel_weights},

  {"DFT", 17, "x: real, dft_length: integer=None, *, axis=1, inverse=0, onesided=0",
   .graph = "dft"},
  {"DFT", 20, "x: real, dft_length: integer=None, axis: integer=None, *, inverse=0, onesided=0",
   .graph = "dft"},
  {"STFT", 17,
   "signal: real, frame_step: integer, window=None, frame_length: integer=None, *, onesided=1",
   .graph = "stft"},
  {0},
};
// clang-format on
