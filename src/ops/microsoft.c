// The operators that ONNX Runtime's optimisers and exporters write into float models. Each is a
// composition, in microsoft.tns, microsoft_attention.tns or rotary.tns.
#include "ops/window.h"

// A cache with room for `total` tokens or more. Each row of the batch has the first `before` tokens
// of its past, then its new ones, then zeros.
static void cache_after(Definition *d) {
  Context *c = d->c;
  Tensor fresh = call_tensor(d, "new"), past = call_tensor(d, "past");
  Tensor before = call_tensor(d, "before");
  require_rank(d, "new", fresh, 4, 4);
  require_shape(d, "before", before, SLICE(fresh.shape, 0, 1));
  ExprList total = call_shape(d, "total");
  require_length(d, "total", total.count, 1);
  const Expr *room = total.items[0], *at = place(d, 2);
  const Expr *step = expr_sub(c, at, expr_cast(c, DTYPE_INDEX, before.value));
  const Expr *value = quote(c, "_1 if 0 <= _2 and _2 < _3 else 0",
                            tensor_along(d, fresh, 2, room, step).value, step, extent(fresh, 2));
  if (past.value) {
    require_rank(d, "past", past, 4, 4);
    require_shape(d, "past", past, exprs_with(c, fresh.shape, 2, extent(past, 2)));
    value =
        quote(c, "_1 if _2 < _3 and _4 < 0 else _5", past.value, at, extent(past, 2), step, value);
    room = expr_max(c, room, extent(past, 2));
  }
  call_yield(d, tensor_of(exprs_with(c, fresh.shape, 2, room), value));
}

#define MS(name) "com.microsoft." name
#define SLIDING "group=1, kernel_shape: ints=None, dilations: ints=None, " WINDOW
#define TURNING "*, alpha=1.0, transA=0, transB=0"
#define GROUPS "*, groups: int, activation: int, epsilon=1e-5, channels_last=1"
#define HEADS "*, num_heads: int, unidirectional=0, scale=0.0, mask_filter_value=-10000.0"
// Its results' types do not follow from that of `x`, so RMSNormalization does the widening.
#define SIMPLIFIED "x: any, scale: any, *, axis=-1, epsilon=1e-5, stash_type=1"

// clang-format off
const Operator microsoft_operators[] = {
  {MS("Gelu"),          1, "x: real",                 .graph = "bias_gelu"},
  {MS("BiasGelu"),      1, "x: real, bias",           .graph = "bias_gelu"},
  {MS("FastGelu"),      1, "x: real, bias=None",      .graph = "fast_gelu"},
  {MS("QuickGelu"),     1, "x: real, *, alpha=1.702", .graph = "quick_gelu"},
  {MS("BiasSplitGelu"), 1, "x: real, bias",           .graph = "bias_split_gelu"},
  {MS("BiasAdd"),       1, "x: real, bias, skip",     .graph = "bias_add"},

  {MS("FusedConv"), 1,
   "x: real, weight, bias=None, residual=None, *, " SLIDING ", activation: str=None,"
   " activation_params: floats=None",
   .graph = "fused_conv"},
  {MS("NhwcConv"), 1, "x: real, weight, bias=None, *, " SLIDING, .graph = "nhwc_conv"},
  {MS("FusedGemm"), 1,
   "a: real, b, bias=None, " TURNING ", beta=1.0, activation: str=None,"
   " activation_alpha: float=None, activation_beta: float=None, activation_gamma: float=None",
   .graph = "fused_gemm"},
  {MS("FusedMatMul"), 1, "a: real, b, " TURNING ", transBatchA=0, transBatchB=0",
   .graph = "fused_matmul"},
  {MS("TransposeMatMul"), 1, "a: real, b, " TURNING,       .graph = "fused_matmul"},
  {MS("GemmFastGelu"),    1, "x: real, weight, bias=None", .graph = "gemm_fast_gelu"},

  // ONNX Runtime writes this one in the default domain.
  {"SimplifiedLayerNormalization",     1, SIMPLIFIED, .graph = "simplified_layer_norm"},
  {MS("SimplifiedLayerNormalization"), 1, SIMPLIFIED, .graph = "simplified_layer_norm"},
  {MS("SkipLayerNormalization"), 1, "x: real, skip, gamma, beta=None, bias=None, *, epsilon=1e-12",
   .graph = "skip_layer_norm"},
  {MS("SkipSimplifiedLayerNormalization"), 1, "x: real, skip, gamma, bias=None, *, epsilon=1e-12",
   .graph = "skip_simplified_layer_norm"},
  {MS("EmbedLayerNormalization"), 1,
   "input_ids: integer, segment_ids=None, words: real, positions: words, segments: words=None,"
   " gamma: words, beta: words, mask=None, position_ids=None, *, epsilon=1e-12, mask_index_type=1",
   .graph = "embed_layer_norm"},
  {MS("GroupNorm"), 1, "x: real, gamma: real, beta: gamma, " GROUPS,
   .graph = "microsoft_group_norm"},
  {MS("SkipGroupNorm"), 1, "x: real, gamma: real, beta: gamma, skip, bias=None, " GROUPS,
   .graph = "skip_group_norm"},

  {MS("RotaryEmbedding"), 1,
   "x: real, position_ids: integer, cos, sin, *, interleaved=0, rotary_embedding_dim=0,"
   " num_heads=0, scale=1.0, is_packed_batching=0",
   .graph = "microsoft_rotary_embedding"},
  {MS("Attention"), 1,
   "x: real, weights, bias=None, mask_index: integer=None, past=None, attention_bias=None,"
   " past_sequence_length: integer=None, " HEADS ", qkv_hidden_sizes: ints=None, do_rotary=0,"
   " rotary_embedding_dim=0, past_present_share_buffer=0",
   .graph = "projecting_attention"},
  {MS("MultiHeadAttention"), 1,
   "query: real, key=None, value=None, bias=None, key_padding_mask: integer=None,"
   " attention_bias=None, past_key=None, past_value=None, past_sequence_length: integer=None,"
   " cache_indirection: integer=None, " HEADS,
   .graph = "multi_head_attention"},
  {MS("GroupQueryAttention"), 1,
   "query: real, key=None, value=None, past_key: number=None, past_value: past_key=None,"
   " seqlens_k: integer, total_sequence_length: integer, cos=None, sin=None,"
   " position_ids: integer=None, attention_bias=None, head_sink=None, k_scale: real=None,"
   " v_scale: real=None, q_norm_weight=None, k_norm_weight=None, query_seqlens: integer=None, *,"
   " num_heads: int, kv_num_heads: int, causal=1, scale=0.0, softcap=0.0, local_window_size=-1,"
   " do_rotary=0, rotary_interleaved=0, smooth_softmax=-1, qk_norm_epsilon=1e-6,"
   " q_norm_epsilon: float=None, k_norm_epsilon: float=None, qk_output=0, sliding_window_cache=0,"
   " k_quant_type: str='NONE', v_quant_type: str='NONE', kv_cache_bit_width=0",
   .graph = "group_query_attention"},
  {"cache_after", 1, "new: real, past=None, before: integer, total: integer", .build = cache_after},
  {0},
};
// clang-format on
