// Attention in one call: heads, a cache of keys and values, masks, and the two products.
//
// Heads of queries that share their keys make a group, so the scores have five axes and neither
// product divides an index.
#include <inttypes.h>
#include <math.h>

#include "ops/definition.h"

enum { BATCH, GROUP, MEMBER, QUERY, KEY, SCORE_RANK };

// What the fourth result shows.
enum { SHOW_SCALED, SHOW_CAPPED, SHOW_MASKED, SHOW_SHARES };

// A row that is masked whole gets zeros.
#define SOFTMAX                                                                                    \
  "greatest = amax(_1, 4); top = 0 if greatest == -inf else greatest; e = exp(_1 - top);"          \
  "total = sum(e, 4); share = 0 if total == 0 else 1 / total; e * share"

static Tensor swap_middle(Definition *d, Tensor t) {
  return tensor_transpose(d, t, LIST_OF(d->c, IntegerList, 0, 2, 1, 3));
}

// The argument as [batch, heads, length, width]. One of rank 3 has its heads side by side.
static Tensor by_heads(Definition *d, const char *name, const char *count, int expected_rank) {
  Context *c = d->c;
  Tensor t = call_tensor(d, name);
  require_rank(d, name, t, expected_rank, expected_rank);
  if (rank(t) == 4) return t;
  if (call_integer(d, count) <= 0)
    invalid(d, "with inputs of rank 3, '%s' must be given and positive", count);
  const Expr *heads = expr_index(c, call_integer(d, count)), *width = extent(t, 2);
  require(d, quote(c, "_1 % _2 == 0", width, heads),
          format(c, "'%s' is {} wide; that must be a multiple of its {} heads", name), width,
          heads);
  ExprList split =
      LIST_OF(c, ExprList, extent(t, 0), extent(t, 1), heads, expr_floor_div(c, width, heads));
  return tensor_store(d, format(c, "%s_heads", name), swap_middle(d, tensor_reshape(d, t, split)));
}

static Tensor after_past(Definition *d, const char *name, Tensor t) {
  Tensor past = call_tensor(d, name);
  if (!past.value) return t;
  require_rank(d, name, past, 4, 4);
  FOR_RANGE (axis, 4)
    if (axis != 2) require_extent(d, name, past, axis, extent(t, axis));
  return tensor_store(d, "present", tensor_concatenate(d, LIST_OF(d->c, TensorList, past, t), 2));
}

// The first five axes of a product's terms.
static Tensor product_terms(Definition *d, Tensor grouped, const char *label, const Expr *size) {
  static const char *const labels[] = {"b", "g", "h", "i"};
  Tensor terms = {0};
  FOR_RANGE (axis, KEY) tensor_add_axis(d, &terms, labels[axis], extent(grouped, axis));
  tensor_add_axis(d, &terms, label, size);
  return terms;
}

// Each matrix of `left` times its group's matrix of `right`, or that one's transpose.
static Tensor multiply(Definition *d, const char *name, Tensor left, Tensor right, bool turned) {
  Context *c = d->c;
  Tensor terms = product_terms(d, left, "j", extent(right, turned ? 2 : 3));
  const Expr *j = place(d, KEY), *k = tensor_add_axis(d, &terms, "k", LAST(left.shape));
  ExprList in_left = exprs_join(c, places(d, 0, KEY), LIST_OF(c, ExprList, k));
  ExprList own = turned ? LIST_OF(c, ExprList, j, k) : LIST_OF(c, ExprList, k, j);
  terms.value = expr_mul(c, tensor_at(d, left, in_left),
                         tensor_at(d, right, exprs_join(c, places(d, 0, MEMBER), own)));
  return tensor_fold(d, name, EXPR_ADD, terms, SCORE_RANK);
}

static ExprList ungrouped_shape(Context *c, Tensor t) {
  const Expr *heads = expr_mul(c, extent(t, GROUP), extent(t, MEMBER));
  return LIST_OF(c, ExprList, extent(t, BATCH), heads, extent(t, QUERY), extent(t, KEY));
}

static Tensor ungrouped(Definition *d, Tensor t) {
  return tensor_reshape(d, t, ungrouped_shape(d->c, t));
}

static Tensor grouped_like(Definition *d, Tensor t, ExprList shape) {
  const Expr *head =
      quote(d->c, "_1 * _2 + _3", place(d, GROUP), shape.items[MEMBER], place(d, MEMBER));
  return tensor_view(
      d, t, shape, LIST_OF(d->c, ExprList, place(d, BATCH), head, place(d, QUERY), place(d, KEY)));
}

// From opset 24 on, a mask that is too short hides the remaining keys.
static Tensor with_mask(Definition *d, Tensor scores) {
  Context *c = d->c;
  Tensor mask = call_tensor(d, "mask");
  if (!mask.value) return scores;
  require_rank(d, "mask", mask, 1, 4);
  bool chooses = mask.value->type == DTYPE_BOOL;
  if (!chooses) mask = tensor_cast(d, mask, scores.value->type);
  const Expr *length = LAST(mask.shape), *keys = extent(scores, KEY);
  if (d->op->since >= 24 && length != keys) {
    require(d, expr_le(c, length, keys), "'mask' covers {} keys, but there are only {}", length,
            keys);
    ExprList none = exprs_repeat(c, expr_index(c, 0), rank(mask));
    ExprList after = exprs_with(c, none, rank(mask) - 1, expr_sub(c, keys, length));
    const Expr *hidden =
        chooses ? expr_bool(c, false) : expr_number(c, mask.value->type, -INFINITY);
    mask = tensor_store(d, "padded", tensor_pad(d, mask, none, after, hidden));
  }
  mask = grouped_like(d, tensor_fit(d, "mask", mask, ungrouped_shape(c, scores)), scores.shape);
  return compute(d, chooses ? "_1 if _2 else -inf" : "_1 + _2", scores, mask);
}

static int64_t window_size(Definition *d, const char *name) {
  int64_t size = call_has(d, name) ? call_integer(d, name) : -1;
  if (size < -1) invalid(d, "'%s' is %" PRId64 "; it must be -1 or more", name, size);
  return size < LARGEST_SIZE ? size : -1;
}

// Hides the keys that are padding, or too far before or after the query's own position.
static Tensor within_reach(Definition *d, Tensor scores) {
  Context *c = d->c;
  Tensor past = call_tensor(d, "past_key"), lengths = call_tensor(d, "lengths");
  const Expr *key = expr_cast(c, DTYPE_INT64, place(d, KEY)), *seen = expr_bool(c, true);
  const Expr *own = expr_add(c, place(d, QUERY), past.value ? extent(past, 2) : expr_index(c, 0));
  own = expr_cast(c, DTYPE_INT64, own);
  if (lengths.value) {
    if (past.value) invalid(d, "it has both a past and the keys' lengths; give only one of them");
    require_rank(d, "lengths", lengths, 1, 1);
    require_extent(d, "lengths", lengths, 0, extent(scores, BATCH));
    const Expr *length = expr_cast(c, DTYPE_INT64, lengths.value);
    own = quote(c, "_1 + _2 - _3", own, length, expr_cast(c, DTYPE_INT64, extent(scores, QUERY)));
    seen = expr_lt(c, key, length);
  }
  int64_t left = window_size(d, "left_window_size"), right = window_size(d, "right_window_size");
  if (call_integer(d, "is_causal")) right = 0;
  if (left >= 0)
    seen = quote(c, "_1 and _2 - _3 <= _4", seen, own, expr_integer(c, DTYPE_INT64, left), key);
  if (right >= 0)
    seen = quote(c, "_1 and _2 <= _3 + _4", seen, key, own, expr_integer(c, DTYPE_INT64, right));
  return compute(d, "_1 if _2 else -inf", scores, tensor_of(scores.shape, seen));
}

// The same as the product of the shares and the values, in one pass over the scores.
static Tensor mix_online(Definition *d, Tensor scores, Tensor values) {
  Context *c = d->c;
  Tensor terms = product_terms(d, scores, "j", extent(values, 3));
  const Expr *k = tensor_add_axis(d, &terms, "k", extent(scores, KEY));
  ExprList own = LIST_OF(c, ExprList, k, place(d, KEY));
  terms.value = tensor_at(d, values, exprs_join(c, places(d, 0, MEMBER), own));
  const Expr *score = tensor_at(d, scores, exprs_with(c, places(d, 0, SCORE_RANK), KEY, k));
  Weighed weighed = tensor_fold_online(d, terms, score);
  return tensor_store(d, "mixed",
                      compute(d, "_1 / (1 if _2 == 0 else _2)", weighed.sum, weighed.total));
}

// The type that 'softmax_precision' asks for.
static DType softmax_type(Definition *d, DType otherwise) {
  if (!call_has(d, "softmax_precision")) return otherwise;
  int64_t number = call_integer(d, "softmax_precision");
  DType type;
  if (!ops_numbered_type(number, &type) || !dtype_is_float(type) || dtype_bits(type) < 16)
    invalid(d, "'softmax_precision' is %" PRId64 "; it must be 1, 10, 11 or 16", number);
  return type;
}

// A narrow type rounds the scores and the shares, and float32 does the arithmetic in between.
static Tensor softmax(Definition *d, Tensor scores) {
  DType own = scores.value->type, asked = softmax_type(d, own);
  scores = tensor_cast(d, scores, asked);
  if (dtype_is_narrow(asked)) scores = tensor_cast(d, scores, DTYPE_FLOAT32);
  return tensor_cast(d, tensor_cast(d, compute(d, SOFTMAX, scores), asked), own);
}

// Takes the products to the shares, and leaves each stage in `stages`.
static Tensor weigh(Definition *d, Tensor products, const Expr *depth, Tensor stages[]) {
  Tensor width = tensor_of((ExprList){0}, expr_cast(d->c, products.value->type, depth));
  stages[SHOW_SCALED] =
      compute(d, "_1 * (scale if given(scale) else 1 / sqrt(_2))", products, width);
  stages[SHOW_CAPPED] =
      compute(d, "softcap * tanh(_1 * (1 / softcap)) if softcap > 0 else _1", stages[SHOW_SCALED]);
  Tensor masked = within_reach(d, with_mask(d, stages[SHOW_CAPPED]));
  stages[SHOW_MASKED] = tensor_store(d, "scores", masked);
  return stages[SHOW_SHARES] = tensor_store(d, "shares", softmax(d, stages[SHOW_MASKED]));
}

static void attend(Definition *d, bool online) {
  Context *c = d->c;
  int64_t shown = call_integer(d, "qk_matmul_output_mode");
  if (shown < SHOW_SCALED || shown > SHOW_SHARES)
    invalid(d, "'qk_matmul_output_mode' is %" PRId64 "; it must be from 0 to 3", shown);
  if (call_has(d, "past_key") != call_has(d, "past_value"))
    invalid(d, "it has only one of 'past_key' and 'past_value'; give both or neither");
  require_rank(d, "query", call_tensor(d, "query"), 3, 4);
  int given_rank = rank(call_tensor(d, "query"));
  Tensor q = by_heads(d, "query", "q_num_heads", given_rank);
  Tensor k = after_past(d, "past_key", by_heads(d, "key", "kv_num_heads", given_rank));
  Tensor v = after_past(d, "past_value", by_heads(d, "value", "kv_num_heads", given_rank));
  require_extent(d, "key", k, 0, extent(q, 0));
  require_extent(d, "key", k, 3, extent(q, 3));
  FOR_RANGE (axis, 3) require_extent(d, "value", v, axis, extent(k, axis));
  const Expr *heads = extent(q, 1), *groups = extent(k, 1);
  require(d, quote(c, "_1 > 0", groups), "the keys have {} heads; they need at least one", groups);
  require(d, quote(c, "_1 % _2 == 0", heads, groups),
          "the queries have {} heads; that must be a multiple of the keys' {}", heads, groups);

  ExprList grouped = LIST_OF(c, ExprList, extent(q, 0), groups, expr_floor_div(c, heads, groups),
                             extent(q, 2), extent(q, 3));
  Tensor queries = tensor_store(d, "queries", grouped_like(d, q, grouped)), stages[SHOW_SHARES + 1];
  Tensor shares = weigh(d, multiply(d, "products", queries, k, true), extent(q, 3), stages);
  Tensor values = tensor_cast(d, v, q.value->type);
  online &= softmax_type(d, q.value->type) == q.value->type;
  Tensor y = ungrouped(d, online ? mix_online(d, stages[SHOW_MASKED], values)
                                 : multiply(d, "mixed", shares, values, false));
  if (given_rank == 3) {
    ExprList joined =
        LIST_OF(c, ExprList, extent(y, 0), extent(y, 2), expr_mul(c, extent(y, 1), extent(y, 3)));
    y = tensor_reshape(d, tensor_store(d, "turned", swap_middle(d, y)), joined);
  }
  call_yield(d, y);
  call_yield(d, k);
  call_yield(d, v);
  call_yield(d, ungrouped(d, stages[shown]));
}

static void attention(Definition *d) { attend(d, false); }
static void online_attention(Definition *d) { attend(d, true); }

#define ARGUMENTS                                                                                  \
  "query: real, key, value: real, mask: any=None, past_key=None, past_value: value=None"
#define LENGTHS ", lengths: integer=None"
#define SETTINGS                                                                                   \
  ", *, is_causal=0, q_num_heads: int=None, kv_num_heads: int=None, qk_matmul_output_mode=0,"      \
  " scale: float=None, softcap=0.0, softmax_precision: int=None"

#define WINDOWS ", left_window_size=-1, right_window_size=-1"

// clang-format off
const Operator attention_operators[] = {
  {"Attention", 23, ARGUMENTS SETTINGS,                 .build = attention},
  {"Attention", 24, ARGUMENTS LENGTHS SETTINGS,         .build = attention},
  {"Attention", 25, ARGUMENTS LENGTHS SETTINGS WINDOWS, .build = attention},
  {"RotaryEmbedding", 23,
   "x: real, cos, sin, position_ids: integer=None, *, interleaved=0, rotary_embedding_dim=0,"
   " num_heads=0",
   .graph = "rotary_embedding"},
  {"online_attention", 23, ARGUMENTS SETTINGS,                 .build = online_attention},
  {"online_attention", 24, ARGUMENTS LENGTHS SETTINGS WINDOWS, .build = online_attention},
  {0},
};
// clang-format on
