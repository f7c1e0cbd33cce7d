// A second definition of the 3x3 convolution of stride 1, by Winograd's minimal filtering. A square
// of `tile` by `tile` results takes (tile + 2)^2 multiplications for each pair of channels, not
// 9 tile^2: weights and input are transformed, multiplied point by point, and transformed back.
//
// The points are 0, 1, -1 and infinity, and for the larger tile also 2 and -2. Each row of a
// transform is written with its non-zero coefficients only, and so that rows share their parts.
#include "ops/window.h"

enum { TAPS = 3, MOST_POINTS = 6 };

typedef struct Transforms {
  const char *weights[MOST_POINTS], *input[MOST_POINTS], *output[MOST_POINTS];
} Transforms;

static const Transforms tile_of_2 = {
    .weights = {"_1", "(_1 + _3 + _2) / 2", "(_1 + _3 - _2) / 2", "_3"},
    .input = {"_1 - _3", "_2 + _3", "_3 - _2", "_4 - _2"},
    .output = {"_1 + _2 + _3", "_2 - _3 + _4"},
};

static const Transforms tile_of_4 = {
    .weights = {"_1 / 4", "(_1 + _3 + _2) / -6", "(_1 + _3 - _2) / -6",
                "(_1 + 4 * _3 + 2 * _2) / 24", "(_1 + 4 * _3 - 2 * _2) / 24", "_3"},
    .input = {"fma(4, _1, fma(-5, _3, _5))", "fma(-4, _3, _5) + fma(-4, _2, _4)",
              "fma(-4, _3, _5) - fma(-4, _2, _4)", "fma(2, _4 - _2, _5 - _3)",
              "fma(-2, _4 - _2, _5 - _3)", "fma(4, _2, fma(-5, _4, _6))"},
    .output = {"_1 + (_2 + _3) + (_4 + _5)", "fma(2, _4 - _5, _2 - _3)", "fma(4, _4 + _5, _2 + _3)",
               "fma(8, _4 - _5, _2 - _3) + _6"},
};

// Row number `row` of a transform, applied to `values`.
static const Expr *transform(Context *c, const char *const *rows, const Expr *row,
                             ExprList values) {
  int last = 0;
  while (last + 1 < MOST_POINTS && rows[last + 1]) last++;
  const Expr *value = quote_list(c, rows[last], values);
  for (int i = last - 1; i >= 0; i--)
    value = expr_ternary(c, EXPR_CONDITIONAL, expr_eq(c, row, expr_index(c, i)),
                         quote_list(c, rows[i], values), value);
  return value;
}

// A transform along both of the last two axes of `t`, of the `size` by `size` square at `corner`.
static const Expr *transform_square(Definition *d, const char *const *rows, const Expr *down,
                                    const Expr *across, Tensor t, ExprList corner, int size) {
  Context *c = d->c;
  int last = corner.count - 1;
  ExprList columns = {0};
  FOR_RANGE (j, size) {
    ExprList at = exprs_with(c, corner, last, expr_offset(c, corner.items[last], j)), column = {0};
    FOR_RANGE (i, size) {
      const Expr *row = expr_offset(c, corner.items[last - 1], i);
      PUSH(c, column, tensor_at(d, t, exprs_with(c, at, last - 1, row)));
    }
    PUSH(c, columns, transform(c, rows, down, column));
  }
  return transform(c, rows, across, columns);
}

static Tensor transform_weights(Definition *d, const Transforms *transforms, Tensor weight,
                                int points) {
  Context *c = d->c;
  Tensor u = {0};
  const Expr *a = tensor_add_axis(d, &u, "a", expr_index(c, points));
  const Expr *b = tensor_add_axis(d, &u, "b", expr_index(c, points));
  const Expr *m = tensor_add_axis(d, &u, "m", extent(weight, 0));
  const Expr *k = tensor_add_axis(d, &u, "c", extent(weight, 1)), *zero = expr_index(c, 0);
  u.value = transform_square(d, transforms->weights, a, b, weight,
                             LIST_OF(c, ExprList, m, k, zero, zero), TAPS);
  return tensor_store(d, "filters", u);
}

// The axes image, channel, row and column of the tile, and the two of the point.
static Tensor tiled_tensor(Definition *d, const Expr *images, const char *channel,
                           const Expr *channels, ExprList tiles, int points) {
  Tensor t = {0};
  tensor_add_axis(d, &t, "n", images);
  tensor_add_axis(d, &t, channel, channels);
  tensor_add_axis(d, &t, "h", tiles.items[0]);
  tensor_add_axis(d, &t, "w", tiles.items[1]);
  tensor_add_axis(d, &t, "a", expr_index(d->c, points));
  tensor_add_axis(d, &t, "b", expr_index(d->c, points));
  return t;
}

static void winograd_convolution(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), weight = call_tensor(d, "weight");
  int64_t tile = call_integer(d, "tile");
  if (tile != 2 && tile != 4) invalid(d, "'tile' is %lld; it must be 2 or 4", (long long)tile);
  const Transforms *transforms = tile == 2 ? &tile_of_2 : &tile_of_4;
  int points = (int)tile + TAPS - 1;
  const Expr *size = expr_index(c, tile), *zero = expr_index(c, 0);
  require_rank(d, "x", x, 4, 4);
  require_rank(d, "weight", weight, 4, 4);
  require_extent(d, "weight", weight, 1, extent(x, 1));
  FOR_RANGE (i, 2) require_extent(d, "weight", weight, 2 + i, expr_index(c, TAPS));

  Window window = window_slide(d, x, exprs_repeat(c, expr_index(c, TAPS), 2));
  ExprList tiles = {0};
  FOR_RANGE (i, 2) {
    Slide *slide = &window.items[i];
    if (!expr_is(slide->stride, 1)) invalid(d, "'strides' must be 1");
    PUSH(c, tiles, expr_ceil_div(c, slide->output, size));
    slide->overhang = quote(c, "_1 * _2 - _3", LAST(tiles), size, slide->output);
  }
  Tensor padded = window_pad(d, window, x, expr_integer(c, x.value->type, 0));
  Tensor filters = transform_weights(d, transforms, weight, points);

  Tensor patches = tiled_tensor(d, extent(x, 0), "c", extent(x, 1), tiles, points);
  ExprList p = places(d, 0, 7);
  ExprList corner = LIST_OF(c, ExprList, p.items[0], p.items[1], expr_mul(c, p.items[2], size),
                            expr_mul(c, p.items[3], size));
  patches.value =
      transform_square(d, transforms->input, p.items[4], p.items[5], padded, corner, points);
  patches = tensor_store(d, "patches", patches);

  Tensor terms = tiled_tensor(d, extent(x, 0), "m", extent(weight, 0), tiles, points);
  const Expr *k = tensor_add_axis(d, &terms, "c", extent(x, 1));
  ExprList filter = LIST_OF(c, ExprList, p.items[4], p.items[5], p.items[1], k);
  terms.value = expr_mul(c, tensor_at(d, patches, exprs_with(c, places(d, 0, 6), 1, k)),
                         tensor_at(d, filters, filter));
  Tensor products = tensor_fold(d, "products", EXPR_ADD, terms, 6);

  Tensor y = {0};
  corner = LIST_OF(c, ExprList, p.items[0], p.items[1], expr_floor_div(c, p.items[2], size),
                   expr_floor_div(c, p.items[3], size), zero, zero);
  tensor_add_axis(d, &y, "n", extent(x, 0));
  tensor_add_axis(d, &y, "m", extent(weight, 0));
  const Expr *down = expr_floor_mod(c, tensor_add_axis(d, &y, "h", window.items[0].output), size);
  const Expr *across = expr_floor_mod(c, tensor_add_axis(d, &y, "w", window.items[1].output), size);
  y.value = transform_square(d, transforms->output, down, across, products, corner, points);
  convolution_yield(d, tensor_store(d, "winograd", y), y.labels);
}

// clang-format off
const Operator winograd_operators[] = {
  {"winograd", 1, "x: real, weight, bias=None, *, tile=4, " WINDOW, .build = winograd_convolution},
  {0},
};
// clang-format on
