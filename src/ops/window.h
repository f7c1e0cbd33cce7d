// The sliding window of every convolution and pool, at any rank. Its input has the axes image,
// channel, and then the spatial ones.
#ifndef TENON_OPS_WINDOW_H
#define TENON_OPS_WINDOW_H

#include "ops/definition.h"

// The attributes that every window has.
#define WINDOW                                                                                     \
  "strides: ints=None, pads: ints=None, auto_pad='NOTSET'|'VALID'|'SAME_UPPER'|'SAME_LOWER'"

// One spatial axis.
typedef struct Slide {
  const Expr *input, *output, *taps;
  const Expr *stride, *dilation;
  const Expr *span;           // from the first tap through the last
  const Expr *before, *after; // padding
  const Expr *overhang;       // how far `ceil_mode` lets the last window reach past the padding
} Slide;

typedef LIST(Slide) Window;

// An attribute's `count` integers, each at least `least`, which is also their default.
ExprList window_attribute(Definition *d, const char *name, int count, int least);
// The window as the attributes give it, without outputs or automatic padding; and with both.
Window window_read(Definition *d, Tensor x, ExprList taps);
Window window_slide(Definition *d, Tensor x, ExprList taps);
bool window_pads_to_same(Definition *d);
// Divides padding between the two ends, as `auto_pad` says.
void window_share_padding(Definition *d, Slide *slide, const Expr *total);

// `x` with its border, in a block of its own if it has one.
Tensor window_pad(Definition *d, Window window, Tensor x, const Expr *fill);

// A tensor without a value, whose axes are the image, the result's channel, the result's spatial
// axes, the summed channel (unless `depth` is NULL) and the taps.
Tensor window_terms(Definition *d, Window window, const Expr *images, const Expr *channels,
                    const Expr *depth);
ExprList window_taps(Definition *d, Window window, Tensor terms);
// The indices at which those terms read the padded input.
ExprList window_indices(Definition *d, Window window, Tensor terms, const Expr *channel);

// The sizes of a convolution's window, which are the weights'; and the channels of each group's
// result.
ExprList convolution_taps(Definition *d, Tensor x, Tensor weight);
const Expr *convolution_group_outputs(Definition *d, Tensor x, Tensor weight);
// The sums of the convolution that the call's attributes describe, with a border of `fill`.
Tensor convolution_sums(Definition *d, Tensor x, Tensor weight, const Expr *fill);
// Yields a convolution's sums, plus the bias if the call has one.
void convolution_yield(Definition *d, Tensor y, StringList labels);

#endif
