// The rows of the operators that carry a state through time, which recurrent.tns and
// linear_attention.tns define.
#include "ops/definition.h"

#define INPUTS "x: real, w, r, bias=None, sequence_lens: integer=None, initial_h=None"
#define ATTRIBUTES                                                                                 \
  ", *, hidden_size: int=None, direction='forward'|'reverse'|'bidirectional', "                    \
  "activations: strs=None, activation_alpha: floats=None, activation_beta: floats=None, "          \
  "clip: float=None"
#define RNN INPUTS ATTRIBUTES
#define GRU INPUTS ATTRIBUTES ", linear_before_reset=0"
#define LSTM INPUTS ", initial_c=None, peepholes=None" ATTRIBUTES ", input_forget=0"

// Its state may be wider than its other arguments, so it does its own widening.
#define LINEAR_ATTENTION                                                                           \
  "query: any, key, value, past_state: any=None, decay=None, beta=None, *, q_num_heads: int, "     \
  "kv_num_heads: int, update_rule='gated_delta'|'linear'|'gated'|'delta', scale=0.0, "             \
  "chunk_size=64"

const Operator recurrent_operators[] = {
    {"RNN", 1, RNN ", output_sequence=0", .graph = "rnn"},
    {"RNN", 7, RNN ", layout=0", .graph = "rnn"},
    {"GRU", 1, GRU ", output_sequence=0", .graph = "gru"},
    {"GRU", 7, GRU ", layout=0", .graph = "gru"},
    {"LSTM", 1, LSTM ", output_sequence=0", .graph = "lstm"},
    {"LSTM", 7, LSTM ", layout=0", .graph = "lstm"},
    {"LinearAttention", 27, LINEAR_ATTENTION ", v_num_heads=0", .graph = "linear_attention"},
    {0},
};
