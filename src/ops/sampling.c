// Operators that read an image between its pixels, at coordinates that are data. Two tables say
// which pixels each point mixes and with what weights; all channels share them.
#include "ops/widening.h"
#include "ops/window.h"

typedef enum Outside { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION } Outside;

typedef struct Sampler {
  int taps; // along each axis: 1 for the nearest pixel, 2 for a linear mix, 4 for a cubic one
  Outside outside;
  bool about_centres; // a reflection is about the outermost pixels' centres, not their edges
  Tensor gain;        // optional: a factor for each point
} Sampler;

// One tap along one axis.
typedef struct Tap {
  const Expr *pixel, *inside, *weight;
} Tap;

static const Expr *reflect(Context *c, Sampler sampler, const Expr *pixel, const Expr *size) {
  const Expr *margin = expr_number(c, pixel->type, sampler.about_centres ? 0 : 0.5);
  const Expr *period = quote(c, "max(2 * (_1 - 1 + 2 * _2), 1)", size, margin);
  const Expr *along = expr_add(c, pixel, margin);
  return quote(c, "abs(_1 - round(_1 / _2) * _2) - _3", along, period, margin);
}

// The weight of a pixel at a distance of up to `taps` / 2. The cubic is Keys', with a = -0.75.
static const Expr *tap_weight(Context *c, int taps, const Expr *distance) {
  if (taps == 1) return expr_number(c, distance->type, 1);
  if (taps == 2) return quote(c, "1 - _1", distance);
  return quote(c,
               "select(_1 < 1, (1.25 * _1 - 2.25) * _1 * _1 + 1, "
               "((3.75 - 0.75 * _1) * _1 - 6) * _1 + 3)",
               distance);
}

// Whatever the coordinate is, the pixel is one of the axis.
static Tap make_tap(Context *c, Sampler sampler, const Expr *coordinate, const Expr *number,
                    const Expr *length) {
  DType type = coordinate->type;
  const Expr *size = expr_cast(c, type, length);
  if (sampler.outside != OUTSIDE_REFLECTION) // so that an infinity is just far away
    coordinate = quote(c, "min(max(_1, -4), _2 + 4)", coordinate, size);
  const Expr *step = expr_cast(c, type, expr_offset(c, number, 1 - sampler.taps / 2));
  const Expr *pixel = sampler.taps == 1 ? expr_unary(c, EXPR_ROUND, coordinate)
                                        : quote(c, "floor(_1) + _2", coordinate, step);
  Tap tap = {.inside = expr_bool(c, true),
             .weight = tap_weight(c, sampler.taps, quote(c, "abs(_1 - _2)", coordinate, pixel))};
  if (sampler.outside == OUTSIDE_ZEROS) tap.inside = quote(c, "0 <= _1 and _1 < _2", pixel, size);
  if (sampler.outside == OUTSIDE_REFLECTION) pixel = reflect(c, sampler, pixel, size);
  tap.pixel = quote(c, "min(max(int32(_1), 0), int32(_2 - 1))", pixel, length);
  return tap;
}

typedef struct Tables {
  Tensor pixels, weights; // [tap, point...]; a pixel counts through the image, or is -1 outside it
} Tables;

static Tables make_tables(Definition *d, Sampler sampler, ExprList sides, TensorList coordinates,
                          DType type) {
  Context *c = d->c;
  EXPECT(c, sides.count && coordinates.count == sides.count);
  ExprList digits = exprs_repeat(c, expr_index(c, sampler.taps), sides.count);
  ExprList shape =
      exprs_join(c, LIST_OF(c, ExprList, shape_count(d, digits)), coordinates.items[0].shape);
  ExprList point = places(d, 1, shape.count), inside = {0};
  const Expr *pixel = expr_integer(c, DTYPE_INT32, 0);
  const Expr *weight = sampler.gain.value ? tensor_at(d, sampler.gain, point) : NULL;
  FOR_RANGE (i, sides.count) {
    const Expr *number =
        quote(c, "_1 // _2 % _3", place(d, 0), expr_product(c, SLICE(digits, i + 1, digits.count)),
              digits.items[i]);
    const Expr *coordinate =
        tensor_at(d, tensor_store(d, "coordinate", coordinates.items[i]), point);
    Tap tap = make_tap(c, sampler, coordinate, number, sides.items[i]);
    pixel = quote(c, "_1 * int32(_2) + _3", pixel, sides.items[i], tap.pixel);
    tap.weight = expr_cast(c, type, tap.weight);
    weight = weight ? expr_mul(c, weight, tap.weight) : tap.weight;
    PUSH(c, inside, tap.inside);
  }
  Tables tables;
  pixel = quote(c, "select(_1, _2, -1)", expr_all(c, inside), pixel);
  tables.pixels = tensor_store(d, "pixels", tensor_of(shape, pixel));
  tables.weights = tensor_store(d, "weights", tensor_of(shape, weight));
  return tables;
}

// `x` is [batch..., channel, side...]. Each side has coordinates [batch..., point...], in pixels.
// The result is [batch..., channel, point...].
static Tensor sample(Definition *d, Sampler sampler, Tensor x, TensorList coordinates) {
  Context *c = d->c;
  int channel = rank(x) - coordinates.count - 1;
  DType type = expr_widen(c, x.value)->type;
  ExprList sides = SLICE(x.shape, channel + 1, rank(x)), leading = SLICE(x.shape, 0, channel + 1);
  const Expr *area = shape_count(d, sides);
  require(d, quote(c, "0 < _1 and _1 <= 2147483647", area),
          "an image has {} pixels; it must have from 1 to 2147483647", area);
  DType mixed = dtype_is_float(type) ? expr_widen(c, x.value)->type : DTYPE_FLOAT64;
  Tables tables = make_tables(d, sampler, sides, coordinates, mixed);
  x = tensor_store(d, "flat",
                   tensor_reshape(d, x, exprs_join(c, leading, LIST_OF(c, ExprList, area))));

  ExprList table = tables.pixels.shape;
  Tensor terms = {.shape = exprs_join(c, leading, SLICE(table, channel + 1, table.count))};
  int kept = rank(terms);
  ExprList entry = LIST_OF(c, ExprList, sampler.taps == 1 ? expr_index(c, 0) : place(d, kept));
  entry = exprs_join(c, exprs_join(c, entry, places(d, 0, channel)), places(d, channel + 1, kept));
  const Expr *pixel = tensor_at(d, tables.pixels, entry);
  ExprList at = places(d, 0, channel + 1);
  PUSH(c, at, quote(c, "index(min(max(_1, 0), int32(_2 - 1)))", pixel, area));
  const Expr *term = tensor_at(d, x, at), *weight = tensor_at(d, tables.weights, entry);
  if (sampler.taps > 1) {
    term = expr_mul(c, expr_cast(c, weight->type, term), weight);
    PUSH(c, terms.shape, table.items[0]);
  }
  terms.value = quote(c, "select(_1 < 0, _2, _3)", pixel, expr_integer(c, term->type, 0), term);
  return tensor_cast(d, tensor_fold(d, "sampled", EXPR_ADD, terms, kept), type);
}

static void grid_sample(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), grid = call_tensor(d, "grid");
  require_rank(d, "x", x, 3, MAX_RANK - 1);
  require_rank(d, "grid", grid, rank(x), rank(x));
  int sides = rank(x) - 2, last = rank(grid) - 1;
  require_extent(d, "grid", grid, 0, extent(x, 0));
  require_extent(d, "grid", grid, last, expr_index(c, sides));
  bool cubic = call_string_is(d, "mode", "cubic") || call_string_is(d, "mode", "bicubic");
  Sampler sampler = {call_string_is(d, "mode", "nearest") ? 1
                     : cubic                              ? 4
                                                          : 2,
                     call_string_is(d, "padding_mode", "zeros")    ? OUTSIDE_ZEROS
                     : call_string_is(d, "padding_mode", "border") ? OUTSIDE_BORDER
                                                                   : OUTSIDE_REFLECTION,
                     .about_centres = call_integer(d, "align_corners")};
  if (sampler.taps > 1 && x.value->type == DTYPE_STRING)
    invalid(d, "strings cannot be mixed; 'mode' must be \"nearest\"");
  TensorList coordinates = {0};
  FOR_RANGE (i, sides) {
    // The grid lists the innermost axis first.
    ExprList at = exprs_with(c, places(d, 0, last + 1), last, expr_index(c, sides - 1 - i));
    Tensor t = tensor_view(d, grid, SLICE(grid.shape, 0, last), at);
    t.value =
        quote(c, sampler.about_centres ? "(_1 + 1) / 2 * (_2 - 1)" : "((_1 + 1) * _2 - 1) / 2",
              t.value, expr_cast(c, t.value->type, extent(x, 2 + i)));
    PUSH(c, coordinates, t);
  }
  call_yield(d, sample(d, sampler, x, coordinates));
}

static void affine_grid(Definition *d) {
  Context *c = d->c;
  Tensor theta = call_tensor(d, "theta");
  ExprList size = call_shape(d, "size");
  if (size.count != 4 && size.count != 5)
    invalid(d, "'size' has %d values; it must have 4 or 5", size.count);
  int sides = size.count - 2;
  require_shape(
      d, "theta", theta,
      LIST_OF(c, ExprList, size.items[0], expr_index(c, sides), expr_index(c, sides + 1)));
  ExprList shape = exprs_join(c, SLICE(theta.shape, 0, 1), SLICE(size, 2, size.count));
  PUSH(c, shape, expr_index(c, sides));
  require_countable(d, shape);
  ExprList at = LIST_OF(c, ExprList, place(d, 0), place(d, sides + 1), expr_index(c, sides));
  const Expr *sum = tensor_at(d, theta, at);
  const char *formula =
      call_integer(d, "align_corners") ? "2 * _1 / max(_2 - 1, 1) - 1" : "(2 * _1 + 1) / _2 - 1";
  FOR_RANGE (column, sides) {
    int axis = sides - column;
    Tensor steps = tensor_of(SLICE(shape, axis, axis + 1),
                             quote(c, formula, expr_cast(c, DTYPE_FLOAT64, place(d, 0)),
                                   expr_cast(c, DTYPE_FLOAT64, shape.items[axis])));
    steps = tensor_store(d, "steps", tensor_cast(d, steps, sum->type));
    sum = quote(c, "_1 + _2 * _3", sum,
                tensor_at(d, theta, exprs_with(c, at, 2, expr_index(c, column))),
                tensor_at(d, steps, places(d, axis, axis + 1)));
  }
  call_yield(d, tensor_of(shape, sum));
}

// An argument [image, group * tap * part, position...] as [image, group, tap, position...].
static Tensor per_tap(Definition *d, const char *name, ExprList shape, int parts, int part) {
  Context *c = d->c;
  Tensor t = call_tensor(d, name);
  ExprList channels = exprs_join(c, SLICE(shape, 1, 3), LIST_OF(c, ExprList, expr_index(c, parts)));
  ExprList digits = LIST_OF(c, ExprList, place(d, 1), place(d, 2), expr_index(c, part));
  ExprList leading = LIST_OF(c, ExprList, shape.items[0], shape_count(d, channels));
  require_shape(d, name, t, exprs_join(c, leading, SLICE(shape, 3, shape.count)));
  ExprList at = LIST_OF(c, ExprList, place(d, 0), shape_flatten(d, channels, digits));
  return tensor_view(d, t, shape, exprs_join(c, at, places(d, 3, shape.count)));
}

// What each tap of each window reads: [image, channel, tap, position...].
static Tensor deformed_columns(Definition *d, Tensor x, Window window, ExprList taps) {
  Context *c = d->c;
  const Expr *groups = window_attribute(d, "offset_group", 1, 1).items[0];
  require(d, quote(c, "_1 % _2 == 0", extent(x, 1), groups),
          "the input has {} channels; that must be a multiple of the {} offset groups",
          extent(x, 1), groups);
  ExprList shape = LIST_OF(c, ExprList, extent(x, 0), groups, shape_count(d, taps));
  FOR_EACH (s, window) PUSH(c, shape, s.output);
  TensorList coordinates = {0};
  FOR_RANGE (i, window.count) {
    Slide s = window.items[i];
    const Expr *regular = quote(c, "_1 // _2 % _3 * _4 + _5 * _6 - _7", place(d, 2),
                                expr_product(c, SLICE(taps, i + 1, taps.count)), s.taps, s.dilation,
                                place(d, 3 + i), s.stride, s.before);
    Tensor t = per_tap(d, "offset", shape, window.count, i);
    t.value = expr_add(c, t.value, expr_cast(c, t.value->type, quote(c, "int32(_1)", regular)));
    PUSH(c, coordinates, t);
  }
  Sampler sampler = {2, .outside = OUTSIDE_ZEROS};
  if (call_has(d, "mask")) sampler.gain = per_tap(d, "mask", shape, 1, 0);
  ExprList grouped =
      LIST_OF(c, ExprList, extent(x, 0), groups, expr_floor_div(c, extent(x, 1), groups));
  APPEND(c, grouped, SLICE(x.shape, 2, rank(x)));
  Tensor columns = sample(d, sampler, tensor_reshape(d, x, grouped), coordinates);
  return tensor_store(d, "columns",
                      tensor_reshape(d, columns, exprs_with(c, shape, 1, extent(x, 1))));
}

static void deformable_convolution(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), weight = call_tensor(d, "weight");
  require_rank(d, "x", x, 3, MAX_RANK - 2);
  ExprList taps = convolution_taps(d, x, weight);
  Window window = window_slide(d, x, taps);
  const Expr *outputs = convolution_group_outputs(d, x, weight);
  Tensor columns = deformed_columns(d, x, window, taps);

  Tensor terms = window_terms(d, window, extent(x, 0), extent(weight, 0), extent(weight, 1));
  ExprList tap = window_taps(d, window, terms);
  const Expr *summed = place(d, rank(x)), *channel = summed;
  if (call_integer(d, "group") != 1)
    channel = quote(c, "_1 // _2 * _3 + _4", place(d, 1), outputs, extent(weight, 1), summed);
  ExprList at = LIST_OF(c, ExprList, place(d, 0), channel, shape_flatten(d, taps, tap));
  terms.value =
      expr_mul(c, tensor_at(d, columns, exprs_join(c, at, places(d, 2, rank(x)))),
               tensor_at(d, weight, exprs_join(c, LIST_OF(c, ExprList, place(d, 1), summed), tap)));
  convolution_yield(d, tensor_fold(d, "conv", EXPR_ADD, terms, rank(x)),
                    SLICE(terms.labels, 0, rank(x)));
}

#define GRID "x, grid: real, *, align_corners=0, padding_mode='zeros'|'border'|'reflection', "

// clang-format off
const Operator sampling_operators[] = {
  {"GridSample", 16, GRID "mode='bilinear'|'nearest'|'bicubic'",       .build = grid_sample},
  {"GridSample", 20, GRID "mode='linear'|'nearest'|'cubic'",           .build = grid_sample},
  {"AffineGrid", 20, "theta: real, size: integer, *, align_corners=0", .build = affine_grid},
  {"DeformConv", 19,
   "x: real, weight, offset, bias=None, mask=None, *, group=1, offset_group=1, "
   "kernel_shape: ints=None, dilations: ints=None, strides: ints=None, pads: ints=None",
   .build = deformable_convolution},
  {0},
};
// clang-format on
