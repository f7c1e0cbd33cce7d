// Maps and row reductions: softmax, the norms, and plain element-wise work.
//
//   for row:                                  shared between threads
//     each block in turn, for this row only   vectors along the axis that is innermost in memory
//
// A reduction keeps a few vectors of partial results, and combines their lanes at the end.
#include "ir/polynomial.h"
#include "schedule/rules.h"

enum { ENOUGH_TASKS = 64, VECTORS_IN_TASK = 64, MOST_PARTIALS = 4, LOCAL_ROW_BYTES = 2048 };
// A shorter axis is left to scalar code.
enum { SHORTEST_VECTOR = 3 };

// Whether every block can work on one value of the result's `variable` at a time.
static bool is_row_axis(Schedule *s, BlockList blocks, const Expr *variable) {
  Context *c = s->c;
  const Expr **along = NEW_ARRAY(c, const Expr *, blocks.count);
  along[blocks.count - 1] = variable;
  for (int i = blocks.count - 2; i >= 0; i--) {
    const Expr *target = block_target(blocks.items[i]);
    for (int j = i + 1; j < blocks.count; j++)
      FOR_EACH (load, block_operands(c, blocks.items[j])) {
        if (load->buffer != target->buffer) continue;
        int at = INDEX_OF(load->indices, along[j]);
        if (at < 0 || (along[i] && along[i] != target->indices.items[at])) return false;
        along[i] = target->indices.items[at];
      }
    if (!along[i] || kernel_parameter(s->kernel, target->buffer) ||
        stmts_writes(c, blocks.items[i]->body).count > 1)
      return false;
  }
  return true;
}

// The block's loops inside `at`, sorted as its leading access has them: spatial ones first.
static NameList sorted_loops(Schedule *s, const Nest *nest, Name at, const Expr *lead) {
  Context *c = s->c;
  StmtList loops = loops_inside(s, nest, at);
  ExprList strides = {0};
  ExprKind combiner;
  bool any_order = block_term(c, nest->block, &combiner);
  FOR_EACH (variable, loop_variables(c, loops)) {
    bool free = lead && (any_order || !is_reduction_loop(c, nest->block, variable));
    PUSH(c, strides, expr_index(c, free ? access_stride(c, lead, variable) : 0));
  }
  NameList spatial = {0}, sums = {0};
  FOR_EACH (i, strides_order(c, strides)) {
    const Expr *variable = loops.items[i]->loop.variable;
    NameList *side = is_reduction_loop(c, nest->block, variable) ? &sums : &spatial;
    PUSH(c, *side, variable->name);
  }
  APPEND(c, spatial, sums);
  return spatial;
}

static void vectorize_sum(Schedule *s, const Block *block, Name loop, const Expr *extent) {
  Context *c = s->c;
  int64_t lanes = lanes_for(s, block, extent), known = known_extent(extent);
  int64_t partials = known ? MOST_PARTIALS : 2;
  while (known && partials > 1 && known % (partials * lanes) && known < 8 * partials * lanes)
    partials /= 2;
  Choice width = CHOOSE(s, format(c, "%s partials", block->name), partials * lanes, lanes,
                        2 * lanes, 4 * lanes);
  Halves steps = split_loop(s, loop, width.text, "peel");
  Halves vectors = split_loop(s, steps.inner, format(c, "%lld", (long long)lanes), NULL);
  schedule_step(s, "rfactor(%s, %s, %s)", block->name, vectors.outer, vectors.inner);
  mark_tile(s, LIST_OF(c, NameList, vectors.outer, vectors.inner));
  // The partial vectors combine with each other before their lanes do.
  NameList totals = innermost_loops(s, block->name, 2);
  schedule_step(s, "rfactor(%s, %s)", block->name, LAST(totals));
  mark_tile(s, totals);
  mark_tile(s, innermost_loops(s, block->name, 1));
}

// The loop along which a map's main operand is contiguous, if that is not where its result is.
static Name transposed_loop(Schedule *s, const Nest *nest, NameList loops) {
  Context *c = s->c;
  const Expr *operand = block_main_operand(c, s->kernel, nest->block);
  if (!operand) return NULL;
  operand = in_loop_terms(c, nest, operand);
  if (access_stride(c, operand, expr_index_variable(c, LAST(loops))) <= 1) return NULL;
  FOR_EACH (loop, loops)
    if (access_is_contiguous(c, operand, expr_index_variable(c, loop))) return loop;
  return NULL;
}

// Orders and vectorizes the block's loops inside `at`. Returns the spatial loops left around that.
static NameList vectorize_block(Schedule *s, Name name, Name at) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Block *block = nest.block;
  bool reduces = block_reduces(block);
  const Expr *lead = reduces ? block_main_operand(c, s->kernel, block) : block_target(block);
  NameList loops = sorted_loops(s, &nest, at, lead ? in_loop_terms(c, &nest, lead) : NULL),
           outer = {0};
  reorder_loops(s, loops);
  FOR_EACH (loop, loops)
    if (!is_reduction_loop(c, block, expr_index_variable(c, loop))) PUSH(c, outer, loop);
  if (!loops.count) return outer;

  const Expr *extent = find_loop(s, LAST(loops)).stmt->loop.extent;
  int64_t lanes = lanes_for(s, block, extent);
  if (lanes == 1 || (known_extent(extent) && known_extent(extent) < SHORTEST_VECTOR)) return outer;
  ExprKind combiner;
  if (reduces) {
    if (block_term(c, block, &combiner) && combiner != EXPR_MUL)
      vectorize_sum(s, block, LAST(loops), extent);
    return outer;
  }
  Name across = transposed_loop(s, &nest, loops);
  Halves vectors = split_loop(s, LAST(loops), format(c, "%lld", (long long)lanes), "peel");
  mark_tile(s, LIST_OF(c, NameList, vectors.inner));
  LAST(outer) = vectors.outer;
  if (across) {
    // Each cache line of the operand that a vector touches is used up by the next few vectors.
    Halves lines = split_loop(s, across, CHOOSE(s, "transposed", 16, 8, 16, 32).text, NULL);
    outer.items[INDEX_OF(outer, across)] = lines.outer;
    NameList order = outer;
    PUSH(c, order, lines.inner);
    reorder_loops(s, order);
  }
  return outer;
}

// As many of the outer loops as make enough tasks; the loop over vectors only in long runs.
static NameList task_loops(Schedule *s, NameList outer) {
  int64_t tasks = 1;
  FOR_RANGE (i, outer.count) {
    const Loop *loop = &find_loop(s, outer.items[i]).stmt->loop;
    const Stmt *inside = loop->body.items[0];
    bool over_vectors = inside->kind == STMT_BLOCK ||
                        (inside->kind == STMT_LOOP && inside->loop.kind == LOOP_VECTORIZED);
    int64_t extent = expr_estimate(s->c, loop->extent);
    if (tasks >= ENOUGH_TASKS && known_extent(find_loop(s, outer.items[0]).stmt->loop.extent))
      return SLICE(outer, 0, i);
    if (over_vectors && extent <= VECTORS_IN_TASK && i) return SLICE(outer, 0, i);
    if (over_vectors)
      outer.items[i] =
          split_loop(s, outer.items[i], CHOOSE(s, "run", VECTORS_IN_TASK, 16, 64, 256).text, NULL)
              .outer;
    tasks *= extent;
  }
  return outer;
}

static const char *row_scope(Schedule *s, const Block *block, NameList rows) {
  const Buffer *buffer = block_target(block)->buffer;
  const Expr *count = expr_product(s->c, buffer->shape), *whole = expr_index(s->c, 1), *rest;
  FOR_EACH (row, rows) whole = expr_mul(s->c, whole, find_loop(s, row).stmt->loop.extent);
  polynomial_divide(s->c, count, whole, &count, &rest);
  int64_t bytes = expr_is(rest, 0) ? known_extent(count) * dtype_bytes(buffer->type) : 0;
  return bytes && bytes <= LOCAL_ROW_BYTES ? "local" : "global";
}

void rule_rows(Schedule *s, BlockList blocks) {
  Context *c = s->c;
  int64_t work = kernel_cost(s);
  const Block *result = LAST(blocks);
  if (blocks.count == 1) {
    share_loops(s, task_loops(s, vectorize_block(s, result->name, NULL)), work);
    return;
  }
  Nest nest = schedule_nest(s, result->name);
  NameList rows = {0},
           order = sorted_loops(s, &nest, NULL, in_loop_terms(c, &nest, block_target(result)));
  FOR_EACH (loop, order)
    FOR_EACH (axis, result->axes)
      if (axis.binding->name == loop && !axis.reduces && is_row_axis(s, blocks, axis.variable))
        PUSH(c, rows, loop);
  NameList sorted = rows;
  FOR_EACH (axis, result->axes) PUSH_UNIQUE(c, sorted, axis.binding->name);
  reorder_loops(s, sorted);

  Name at = rows.count ? LAST(rows) : NULL;
  for (int i = blocks.count - 2; at && i >= 0; i--)
    schedule_step(s, "compute_at(%s, %s, \"%s\")", blocks.items[i]->name, at,
                  row_scope(s, blocks.items[i], rows));
  FOR_EACH (block, blocks) vectorize_block(s, block->name, at);
  share_loops(s, rows, work);
}
