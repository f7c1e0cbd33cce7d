// Operators that put elements at positions. Updates that meet are applied in row-major order, so a
// result never depends on the threads.
#include <inttypes.h>

#include "ops/indexing.h"
#include "ops/widening.h"
#include "ops/window.h"

// What an element becomes: a formula of the element and its update, for numbers and for bools.
typedef struct Update {
  const char *name, *of_numbers, *of_bools;
} Update;

static const Update replace = {"none", "_2", "_2"}, add = {"add", "_1 + _2", "_1 or _2"},
                    multiply = {"mul", "_1 * _2", "_1 and _2"},
                    maximum = {"max", "max(_1, _2)", "_1 or _2"},
                    minimum = {"min", "min(_1, _2)", "_1 and _2"};

static const Expr *fresh_index(Definition *d, const char *wish) {
  return expr_index_variable(d->c, namer_fresh(d->c, &d->names, wish));
}

// Loops over `shape` around a store, which uses the placeholders. Each let goes as far out as it
// can, so that the loops inside it are free to become vectors.
static StmtList loops_around(Definition *d, ExprList shape, StmtList lets, const Stmt *store) {
  Context *c = d->c;
  StmtList body = stmt_list(c, store);
  ExprList variables = {0};
  FOR_RANGE (axis, shape.count) PUSH(c, variables, fresh_index(d, "i"));
  for (int depth = shape.count; depth >= 0; depth--) {
    StmtList here = {0}, further_out = {0};
    FOR_EACH (let, lets) {
      StmtList *list =
          !depth || expr_uses(c, let->let.value, place(d, depth - 1)) ? &here : &further_out;
      PUSH(c, *list, let);
    }
    APPEND(c, here, body);
    lets = further_out;
    body = here;
    if (!depth) break;
    Loop loop = {variables.items[depth - 1], shape.items[depth - 1], .body = body};
    body = stmt_list(c, stmt_loop(c, loop));
  }
  return stmts_substitute(c, body, places(d, 0, shape.count), variables);
}

// `x` after each of `updates` has gone to the indices `at`, which use the updates' placeholders.
static Tensor scatter(Definition *d, Tensor x, Tensor updates, ExprList at, Update update) {
  Context *c = d->c;
  Block block = {.name = namer_fresh(c, &d->names, "scattered"), .opaque = true};
  shape_count(d, x.shape);
  const Buffer *y = buffer_make(c, (Buffer){block.name, x.value->type, .shape = x.shape});
  const Stmt *copy = stmt_store(c, expr_load(c, y, places(d, 0, rank(x))), x.value);
  block.body = loops_around(d, x.shape, (StmtList){0}, copy);

  StmtList lets = {0};
  ExprList indices = {0};
  FOR_EACH (index, at) {
    PUSH(c, indices, expr_is_pure(index) ? index : fresh_index(d, "position"));
    if (!expr_is_pure(index)) PUSH(c, lets, stmt_let(c, LAST(indices), index));
  }
  const Expr *target = expr_load(c, y, indices);
  const char *formula = y->type == DTYPE_BOOL ? update.of_bools : update.of_numbers;
  const Stmt *store = stmt_store(c, target, quote(c, formula, target, updates.value));
  if (!expr_is(shape_count(d, updates.shape), 0))
    APPEND(c, block.body, loops_around(d, updates.shape, lets, store));
  PUSH(c, d->blocks, block);
  map_put_integer(c, &d->writers, y, d->blocks.count);
  return tensor_load(d, y);
}

// The same with a reduction, which is rounded to a narrow type only at the end.
static Tensor accumulate(Definition *d, Tensor x, Tensor updates, ExprList at, Update update) {
  DType type = x.value->type;
  if (type == DTYPE_STRING) unsupported(d, "strings can be replaced, but not combined");
  x.value = expr_widen(d->c, x.value);
  updates.value = expr_widen(d->c, updates.value);
  return tensor_cast(d, scatter(d, x, updates, at, update), type);
}

static Tensor filled(Definition *d, ExprList shape, DType type, int64_t value) {
  return tensor_of(shape, expr_integer(d->c, type, value));
}

// The sums of a formula of each element or update, and of the number of those that meet there.
static Tensor sum_shares(Definition *d, Tensor x, Tensor updates, ExprList at, Tensor count,
                         const char *formula) {
  x.value = quote(d->c, formula, x.value, count.value);
  updates.value = quote(d->c, formula, updates.value, tensor_at(d, count, at));
  return scatter(d, x, updates, at, add);
}

// No sum may overflow where the mean would not. So the widest types are divided before they are
// added: integers into quotients and remainders, and floats if their plain sum is not finite.
static Tensor scatter_mean(Definition *d, Tensor x, Tensor updates, ExprList at) {
  DType type = x.value->type;
  bool real = dtype_is_float(type), widest = dtype_bits(type) == 64;
  if (!real && !dtype_is_integer(type))
    invalid(d, "'x' is %s; only numbers have a mean", dtype_name(type));
  DType wide = widest ? type : real ? DTYPE_FLOAT64 : DTYPE_INT64;
  x = tensor_cast(d, x, wide);
  updates = tensor_cast(d, updates, wide);
  Tensor count =
      scatter(d, filled(d, x.shape, wide, 1), filled(d, updates.shape, wide, 1), at, add);
  bool in_parts = widest && !real;
  Tensor total = sum_shares(d, x, updates, at, count, in_parts ? "_1 % _2" : "_1");
  Tensor mean = compute(d, real ? "_1 / _2" : "_1 // _2", total, count);
  if (!widest) return tensor_cast(d, mean, type);
  Tensor shares = sum_shares(d, x, updates, at, count, real ? "_1 / _2" : "_1 // _2");
  return compute(d, real ? "_1 if abs(_1) < inf else _2" : "_1 + _2", mean, shares);
}

static Tensor scatter_reduced(Definition *d, Tensor x, Tensor updates, ExprList at) {
  if (call_string_is(d, "reduction", "mean")) return scatter_mean(d, x, updates, at);
  const Update reductions[] = {add, multiply, maximum, minimum};
  FOR_RANGE (i, COUNT_OF(reductions))
    if (call_string_is(d, "reduction", reductions[i].name))
      return accumulate(d, x, updates, at, reductions[i]);
  return scatter(d, x, updates, at, replace);
}

static void scatter_elements(Definition *d) {
  Tensor x = call_tensor(d, "x"), indices = call_tensor(d, "indices");
  Tensor updates = call_tensor(d, "updates");
  ExprList at = indices_along(d, x, indices, call_axis(d, "axis", rank(x)));
  require_shape(d, "updates", updates, indices.shape);
  call_yield(d, scatter_reduced(d, x, updates, at));
}

static void scatter_nd(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), indices = call_tensor(d, "indices");
  Tensor updates = call_tensor(d, "updates");
  require_rank(d, "x", x, 1, MAX_RANK);
  require_rank(d, "indices", indices, 1, MAX_RANK);
  // The ranks say how long an index is, even if its axis has a symbolic size.
  int outer = rank(indices) - 1;
  require_rank(d, "updates", updates, outer, outer + rank(x));
  int length = outer + rank(x) - rank(updates);
  require_extent(d, "indices", indices, outer, expr_index(c, length));
  require_shape(d, "updates", updates,
                exprs_join(c, SLICE(indices.shape, 0, outer), SLICE(x.shape, length, rank(x))));
  ExprList at = {0};
  FOR_RANGE (i, length) {
    ExprList component = exprs_with(c, places(d, 0, outer + 1), outer, expr_index(c, i));
    PUSH(c, at, data_index(d, tensor_at(d, indices, component), x, i, indices));
  }
  APPEND(c, at, places(d, outer, rank(updates)));
  call_yield(d, scatter_reduced(d, x, updates, at));
}

// A vector of data, as a tensor with one element for each position along `axis` of `x`.
static const Expr *per_position(Definition *d, const char *name, Tensor x, int axis,
                                const Expr *limit) {
  Tensor t = call_tensor(d, name);
  require_shape(d, name, t, SLICE(x.shape, axis, axis + 1));
  if (limit) {
    t.value = expr_cast(d->c, DTYPE_INT64, data_up_to(d, name, t.value, limit));
    t = tensor_store(d, name, t);
  }
  return tensor_at(d, t, places(d, axis, axis + 1));
}

// The update is one run of the cache, so this is a map: each element asks whether it lies there.
static void tensor_scatter(Definition *d) {
  Context *c = d->c;
  Tensor cache = call_tensor(d, "cache"), update = call_tensor(d, "update");
  require_rank(d, "cache", cache, 2, MAX_RANK);
  require_rank(d, "update", update, rank(cache), rank(cache));
  int axis = call_axis(d, "axis", rank(cache));
  if (!axis) invalid(d, "'axis' names axis 0, which is the batch; it must name a later one");
  const Expr *room = extent(cache, axis), *length = extent(update, axis), *step = place(d, axis);
  require_shape(d, "update", update, exprs_with(c, cache.shape, axis, length));
  require(d, expr_le(c, length, room), "the update has {} positions; the cache holds {}", length,
          room);
  if (call_has(d, "write_indices") && call_string_is(d, "mode", "circular")) {
    const Expr *start = per_position(d, "write_indices", cache, 0, NULL);
    start = quote(c, "index(int64(_1) % int64(max(_2, 1)))", start, room);
    step = quote(c, "_1 - _2 + select(_1 < _2, _3, 0)", step, start, room);
  } else if (call_has(d, "write_indices")) {
    const Expr *start = per_position(d, "write_indices", cache, 0, expr_sub(c, room, length));
    step = quote(c, "_1 - index(_2)", step, start);
  }
  cache.value = expr_ternary(c, EXPR_CONDITIONAL, expr_within(c, step, length),
                             tensor_along(d, update, axis, room, step).value, cache.value);
  call_yield(d, cache);
}

static void reverse_sequence(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 2, MAX_RANK);
  int64_t time = call_integer(d, "time_axis"), batch = call_integer(d, "batch_axis");
  if (!(time == 0 && batch == 1) && !(time == 1 && batch == 0))
    invalid(d, "'time_axis' is %" PRId64 " and 'batch_axis' %" PRId64 "; one is 0 and the other 1",
            time, batch);
  const Expr *steps = extent(x, (int)time), *step = place(d, (int)time);
  const Expr *length = per_position(d, "lengths", x, (int)batch, steps);
  const Expr *source = quote(c, "select(_1 < _2, _2 - 1 - _1, _1)", step,
                             quote(c, "min(index(_1), _2)", length, steps));
  call_yield(d, tensor_along(d, x, (int)time, steps, source));
}

static ExprList unpooled_shape(Definition *d, Tensor x) {
  Context *c = d->c;
  require_length(d, "kernel_shape", call_integers(d, "kernel_shape").count, rank(x) - 2);
  Window window = window_read(d, x, window_attribute(d, "kernel_shape", rank(x) - 2, 1));
  if (call_has(d, "output_shape")) {
    ExprList shape = call_shape(d, "output_shape");
    require_length(d, "output_shape", shape.count, rank(x));
    require_countable(d, shape);
    return shape;
  }
  ExprList shape = SLICE(x.shape, 0, 2);
  FOR_EACH (s, window) {
    const Expr *size =
        quote(c, "(_1 - 1) * _2 + _3 - _4 - _5", s.input, s.stride, s.span, s.before, s.after);
    require(d, quote(c, "_1 >= 0", size),
            format(c, "axis %d of the result would have size {}", shape.count), size);
    PUSH(c, shape, size);
  }
  return shape;
}

static void max_unpool(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), indices = call_tensor(d, "indices");
  require_rank(d, "x", x, 3, MAX_RANK);
  require_shape(d, "indices", indices, x.shape);
  ExprList shape = unpooled_shape(d, x);
  const Expr *count = shape_count(d, shape), *given = shape_count(d, x.shape);
  require(d, quote(c, "_1 > 0 or _2 == 0", count, given),
          "there are {} indices into a result that is empty", given);
  const Expr *index = data_up_to(d, "indices", indices.value, expr_offset(c, count, -1));
  Tensor zeros = filled(d, LIST_OF(c, ExprList, count), x.value->type, 0);
  Tensor y = scatter(d, zeros, x, LIST_OF(c, ExprList, index), replace);
  call_yield(d, tensor_reshape(d, y, shape));
}

// Adds each tap of each window to its place in the padded image, and cuts the padding off.
static void columns_to_image(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 3, 3);
  ExprList sides = call_shape(d, "image_shape"), taps = call_shape(d, "block_shape");
  if (!sides.count) invalid(d, "'image_shape' is empty; an image has at least one axis");
  require_length(d, "block_shape", taps.count, sides.count);
  Tensor image = tensor_of(exprs_join(c, SLICE(x.shape, 0, 2), sides), NULL);
  require_countable(d, image.shape);
  require_countable(d, taps);
  Window window = window_slide(d, image, taps);
  const Expr *block = shape_count(d, taps);
  require(d, quote(c, "_1 % _2 == 0", extent(x, 1), block),
          "axis 1 of 'x' has size {}; it must be a multiple of a block's {} elements", extent(x, 1),
          block);
  image.shape.items[1] = expr_floor_div(c, extent(x, 1), block);

  ExprList padded = SLICE(image.shape, 0, 2), at = places(d, 0, 2), kept = at, windows = {0};
  FOR_RANGE (i, window.count) {
    Slide s = window.items[i];
    PUSH(c, windows, s.output);
    PUSH(c, padded, quote(c, "_1 + _2 + _3", s.before, s.input, s.after));
    PUSH(c, at,
         quote(c, "_1 * _2 + _3 * _4", place(d, 2 + i), s.dilation, place(d, rank(image) + i),
               s.stride));
    PUSH(c, kept, expr_add(c, place(d, 2 + i), s.before));
  }
  require_extent(d, "x", x, 2, shape_count(d, windows));
  ExprList rows = exprs_join(c, SLICE(image.shape, 1, 2), taps);
  ExprList shape = exprs_join(c, exprs_join(c, SLICE(x.shape, 0, 1), rows), windows);
  ExprList source =
      LIST_OF(c, ExprList, place(d, 0), shape_flatten(d, rows, places(d, 1, rank(image))),
              shape_flatten(d, windows, places(d, rank(image), shape.count)));
  Tensor y =
      accumulate(d, filled(d, padded, x.value->type, 0), tensor_view(d, x, shape, source), at, add);
  call_yield(d, tensor_view(d, y, image.shape, kept));
}

#define SCATTER "x, indices: integer, updates"
#define ALONG SCATTER ", *, axis=0"
#define REDUCTION_16 "reduction='none'|'add'|'mul'"
#define REDUCTION_18 REDUCTION_16 "|'max'|'min'"
#define REDUCTION_29 REDUCTION_18 "|'mean'"
#define SLIDING "strides: ints=None, pads: ints=None"

// clang-format off
const Operator scatter_operators[] = {
  {"Scatter",         9,  ALONG,                        .build = scatter_elements},
  {"ScatterElements", 11, ALONG,                        .build = scatter_elements},
  {"ScatterElements", 16, ALONG ", " REDUCTION_16,      .build = scatter_elements},
  {"ScatterElements", 18, ALONG ", " REDUCTION_18,      .build = scatter_elements},
  {"ScatterElements", 29, ALONG ", " REDUCTION_29,      .build = scatter_elements},
  {"ScatterND",       11, SCATTER,                      .build = scatter_nd},
  {"ScatterND",       16, SCATTER ", *, " REDUCTION_16, .build = scatter_nd},
  {"ScatterND",       18, SCATTER ", *, " REDUCTION_18, .build = scatter_nd},
  {"ScatterND",       29, SCATTER ", *, " REDUCTION_29, .build = scatter_nd},

  {"TensorScatter", 24,
   "cache, update, write_indices: integer=None, *, axis=-2, mode='linear'|'circular'",
   .build = tensor_scatter},
  {"ReverseSequence", 10, "x, lengths: integer, *, batch_axis=1, time_axis=0",
   .build = reverse_sequence},
  {"MaxUnpool", 9,
   "x: real, indices: integer, output_shape: integer=None, *, kernel_shape: ints, " SLIDING,
   .build = max_unpool},
  {"Col2Im", 18,
   "x, image_shape: integer, block_shape: integer, *, dilations: ints=None, " SLIDING,
   .build = columns_to_image},
  {0},
};
// clang-format on
