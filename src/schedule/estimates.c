// The sizes and costs that the default rules go by.
#include "base/integer.h"
#include "schedule/rules.h"

enum { COST_OF_MATH = 12, FEWEST_LANES = 4 };

int64_t known_extent(const Expr *extent) {
  return expr_is_constant(extent) ? extent->constant.integer : 0;
}

const Expr *loop_extent(Schedule *s, Name loop) { return find_loop(s, loop).stmt->loop.extent; }

// The wide integers that a float block reads are indices, and mostly the same in every lane.
int64_t lanes_for(Schedule *s, const Block *block, const Expr *extent) {
  int bytes = dtype_bytes(DTYPE_FLOAT32);
  if (block_target(block)->type != DTYPE_FLOAT32)
    FOR_EACH (access, stmts_find_exprs(s->c, block->body, EXPR_LOAD))
      bytes = (int)integer_max(bytes, dtype_bytes(access->type));
  int64_t lanes = target_lanes(s->target, bytes), known = known_extent(extent);
  while (known && lanes > FEWEST_LANES && known <= lanes / 2) lanes /= 2;
  return lanes;
}

static int64_t expr_cost(Context *c, Map *seen, const Expr *e) {
  if (e->type == DTYPE_INDEX || !(e->holds & HOLDS_LOAD) || map_get(seen, e)) return 0;
  map_put(c, seen, e, e);
  bool slow = e->kind == EXPR_DIV || (e->kind != EXPR_FMA && (expr_info(e->kind)->flags & IS_MATH));
  int64_t cost = slow ? COST_OF_MATH : 1;
  FOR_EACH (operand, expr_operands(e)) cost += expr_cost(c, seen, operand);
  return cost;
}

int64_t block_cost(Context *c, const Block *block) {
  Map seen = {0};
  int64_t cost = 0;
  FOR_EACH (store, stmts_expand_lets(c, block->body))
    cost += expr_cost(c, &seen, store->store.value);
  return integer_max(cost, 1);
}

static int64_t saturated(double value) { return value < 1e18 ? (int64_t)value : (int64_t)1e18; }

int64_t loop_cost(Schedule *s, Name loop) {
  double total = 0;
  FOR_EACH (nest, nests_below(s, find_loop(s, loop).stmt)) {
    double cost = (double)block_cost(s->c, nest.block);
    FOR_EACH (extent, loop_extents(s->c, nest.loops)) cost *= (double)expr_estimate(s->c, extent);
    total += cost;
  }
  return saturated(total);
}

const Expr *loop_cost_formula(Schedule *s, Name loop) {
  Context *c = s->c;
  const Expr *total = expr_index(c, 0);
  FOR_EACH (nest, nests_below(s, find_loop(s, loop).stmt)) {
    const Expr *instances = expr_product(c, loop_extents(c, nest.loops));
    total = expr_add(c, total, expr_scale(c, instances, block_cost(c, nest.block)));
  }
  return total;
}

double kernel_cycles(Schedule *s) {
  // Two instructions a cycle, and no less than it takes the weights to arrive.
  enum { COST_OF_TRANSFORM = 12 };
  double arithmetic = 0, memory = 0;
  FOR_EACH (block, kernel_plain_blocks(s->c, s->kernel)) {
    BlockKind kind = block_shape(s->c, s->kernel, block).kind;
    double cost = block_switches(s->c, block).count ? COST_OF_TRANSFORM
                  : kind == BLOCK_CONTRACTION       ? 1
                                                    : (double)block_cost(s->c, block);
    FOR_EACH (axis, block->axes) cost *= (double)integer_max(known_extent(axis.extent), 1);
    arithmetic += cost / (2 * target_lanes(s->target, dtype_bytes(DTYPE_FLOAT32)));
  }
  FOR_EACH (buffer, kernel_inputs(s->c, s->kernel))
    if (is_constant(s, buffer))
      memory += (double)buffer_bytes(s->c, buffer) / (double)s->target->memory_bytes_per_cycle;
  return arithmetic > memory ? arithmetic : memory;
}

int64_t buffer_bytes(Context *c, const Buffer *buffer) {
  double bytes = dtype_bytes(buffer->type);
  FOR_EACH (extent, buffer->shape) bytes *= (double)expr_estimate(c, extent);
  return saturated(bytes);
}

bool is_constant(Schedule *s, const Buffer *buffer) {
  const Parameter *parameter = kernel_parameter(s->kernel, buffer);
  return parameter && parameter->role == ROLE_CONSTANT;
}
