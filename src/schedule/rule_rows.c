// Maps and row reductions: softmax, the norms, and plain element-wise work.
//
//   for row:                                  shared between threads
//     each block in turn, for this row only   vectors along the axis that is innermost in memory
//
// A reduction keeps a few vectors of partial results, and combines their lanes at the end.
#include "base/integer.h"
#include "ir/polynomial.h"
#include "schedule/rules.h"

enum { MANY_TASKS = 64, VECTORS_IN_TASK = 64, MOST_PARTIALS = 4, LOCAL_ROW_BYTES = 2048 };
// Below this much scalar work, finding its indices is a good part of a task.
enum { SMALLEST_TASK = 512 };
// A shorter axis is left to scalar code.
enum { SHORTEST_VECTOR = 3 };
// So few channels are unrolled, if there are pixels enough for the vectors.
enum { MOST_CHANNELS = 4, FEWEST_PIXELS = 32 };
// A costlier map is not unrolled over a square: its arithmetic hides its strided loads.
enum { COSTLIEST_SQUARE = 64 };

// The block's loops inside `at`, sorted as its leading access has them: spatial ones first.
static NameList sorted_loops(Schedule *s, const Nest *nest, Name at, const Expr *lead) {
  Context *c = s->c;
  StmtList loops = loops_inside(s, nest, at);
  ExprList strides = {0};
  ExprKind combiner;
  bool any_order = block_term(c, nest->block, &combiner);
  FOR_EACH (variable, loop_variables(c, loops)) {
    bool free = lead && (any_order || !block_reduces_over(c, nest->block, variable));
    PUSH(c, strides, expr_index(c, free ? access_stride(c, lead, variable) : 0));
  }
  NameList spatial = {0}, sums = {0};
  FOR_EACH (i, strides_order(c, strides)) {
    const Expr *variable = loops.items[i]->loop.variable;
    NameList *side = block_reduces_over(c, nest->block, variable) ? &sums : &spatial;
    PUSH(c, *side, variable->name);
  }
  APPEND(c, spatial, sums);
  return spatial;
}

// The variable of the loop, if the block reads some constant at a stride along it; else NULL.
static const Expr *strided_in_constant(Schedule *s, const Block *block, Name loop) {
  FOR_EACH (axis, block->axes)
    FOR_EACH (load, block_operands(s->c, block))
      if (axis.binding == expr_index_variable(s->c, loop) && is_constant(s, load->buffer) &&
          access_stride(s->c, load, axis.variable) > 1)
        return axis.variable;
  return NULL;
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
  Halves vectors = split_evenly(s, steps.inner, lanes);
  const Expr *strided = strided_in_constant(s, block, loop);
  if (strided) pack_constants(s, block, strided);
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

// Whether vectors had better follow the operands than the result: because the result's axis is too
// short, or the operands do not move evenly along it, or several of them would be transposed.
static bool follows_operands(Schedule *s, const Nest *nest, Name inner, Name across) {
  Context *c = s->c;
  const Expr *along = expr_index_variable(c, inner), *slope;
  int64_t own = expr_estimate(c, loop_extent(s, inner)),
          other = expr_estimate(c, loop_extent(s, across));
  if (integer_min(own, other) < SHORTEST_VECTOR) return own < other;
  int votes = -1;
  FOR_EACH (operand, block_operands(c, nest->block)) {
    const Expr *load = in_loop_terms(c, nest, operand);
    if (access_is_contiguous(c, load, along)) votes--;
    if (!access_is_contiguous(c, load, expr_index_variable(c, across))) continue;
    if (!polynomial_linear(c, buffer_offset(c, load->buffer, load->indices), along, &slope, NULL))
      return true;
    votes += expr_uses(c, load, along);
  }
  return votes > 0;
}

// The loop that takes the main operand on from where the short loop `across` ends; or NULL.
static Name continuation(Schedule *s, const Nest *nest, NameList loops, Name across) {
  Context *c = s->c;
  const Expr *operand = in_loop_terms(c, nest, block_main_operand(c, s->kernel, nest->block));
  FOR_EACH (loop, SLICE(loops, 0, loops.count - 1))
    if (loop != across && access_stride(c, operand, expr_index_variable(c, loop)) ==
                              known_extent(loop_extent(s, across)))
      return loop;
  return NULL;
}

// Leaves the outer half of `loop` in its place among `outer`, and returns the inner half.
static Name split_off(Schedule *s, NameList outer, Name loop, int64_t factor) {
  Halves halves = split_loop(s, loop, format(s->c, "%lld", (long long)factor), "peel");
  outer.items[INDEX_OF(outer, loop)] = halves.outer;
  return halves.inner;
}

// A map that transposes works on squares, which `shuffle-lanes` turns over in registers.
static NameList vectorize_squares(Schedule *s, const Nest *nest, NameList outer, Name across) {
  Context *c = s->c;
  Name along = LAST(outer), further = NULL;
  int64_t side = known_extent(loop_extent(s, across));
  if (choose_whether(s, "follow operands", follows_operands(s, nest, along, across))) {
    along = across;
    across = LAST(outer);
  } else if (side) {
    further = continuation(s, nest, outer, across);
  }
  int64_t lanes = lanes_for(s, nest->block, loop_extent(s, along));
  NameList tile = {0};
  if (further && 2 * side <= lanes) PUSH(c, tile, split_off(s, outer, further, lanes / side));
  Name unrolled = split_off(s, outer, across, tile.count ? side : lanes);
  PUSH(c, tile, unrolled);
  PUSH(c, tile, split_off(s, outer, along, lanes));
  reorder_loops(s, names_joined(c, outer, tile));
  mark_tile(s, tile);
  return outer;
}

// A transform's cases are unrolled inside the loop over vectors, where they share their parts.
static NameList unroll_cases(Schedule *s, Name block, Name at, SwitchList switches,
                             NameList *outer) {
  Context *c = s->c;
  NameList cases = {0}, rest = {0};
  FOR_EACH (each, switches) {
    Name loop = loop_for(s, block, at, each.variable);
    int position = INDEX_OF(*outer, loop);
    if (!outer->count || position < 0) continue;
    Halves runs = {NULL, loop};
    if (!expr_is(loop_extent(s, loop), each.period))
      runs = split_loop(s, loop, format(c, "%lld", (long long)each.period), "peel");
    outer->items[position] = runs.outer;
    PUSH(c, cases, runs.inner);
  }
  FOR_EACH (loop, *outer)
    if (loop) PUSH(c, rest, loop);
  *outer = rest;
  return cases;
}

// Whether the map's innermost loop is over a few channels, and the next over many pixels that lie
// side by side in all that it touches.
static bool maps_pixels(Schedule *s, const Nest *nest, NameList loops) {
  Context *c = s->c;
  int64_t channels = known_extent(loop_extent(s, LAST(loops)));
  if (loops.count < 2 || channels < 2 || channels > MOST_CHANNELS || block_reduces(nest->block) ||
      !expr_is(nest->block->predicate, true))
    return false;
  const Expr *pixel = expr_index_variable(c, loops.items[loops.count - 2]), *step;
  FOR_EACH (access, stmts_find_exprs(c, nest->block->body, EXPR_LOAD)) {
    const Expr *offset = in_loop_terms(c, nest, buffer_offset(c, access->buffer, access->indices));
    if (!polynomial_linear(c, offset, pixel, &step, NULL) || !expr_is_constant(step) ||
        step->constant.integer < 0 || step->constant.integer > MOST_CHANNELS)
      return false;
  }
  return expr_estimate(c, loop_extent(s, pixel->name)) >= FEWEST_PIXELS;
}

// A vector is one channel of neighbouring pixels; `shuffle-lanes` joins the channels.
static NameList vectorize_pixels(Schedule *s, const Block *block, NameList loops) {
  NameList outer = SLICE(loops, 0, loops.count - 1);
  Name lanes = split_off(s, outer, LAST(outer), lanes_for(s, block, loop_extent(s, LAST(outer))));
  NameList tile = LIST_OF(s->c, NameList, LAST(loops), lanes);
  reorder_loops(s, tile);
  mark_tile(s, tile);
  return outer;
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
    if (!block_reduces_over(c, block, expr_index_variable(c, loop))) PUSH(c, outer, loop);
  if (!loops.count) return outer;

  const Expr *extent = find_loop(s, LAST(loops)).stmt->loop.extent;
  int64_t lanes = lanes_for(s, block, extent);
  SwitchList switches = block_switches(c, block);
  Name across = reduces || switches.count ? NULL : transposed_loop(s, &nest, loops);
  if (across && s->target->vector_bytes && block_cost(c, block) <= COSTLIEST_SQUARE)
    return vectorize_squares(s, &nest, outer, across);
  if (lanes > 1 && !switches.count && maps_pixels(s, &nest, loops))
    return vectorize_pixels(s, block, outer);
  if (lanes == 1 || (known_extent(extent) && known_extent(extent) < SHORTEST_VECTOR)) return outer;
  ExprKind combiner;
  if (reduces) {
    if (block_term(c, block, &combiner) && combiner != EXPR_MUL)
      vectorize_sum(s, block, LAST(loops), extent);
    return outer;
  }
  outer.count--;
  NameList tile = unroll_cases(s, name, at, switches, &outer), between = {0};
  Halves vectors = split_loop(s, LAST(loops), format(c, "%lld", (long long)lanes), "peel");
  PUSH(c, outer, vectors.outer);
  PUSH(c, tile, vectors.inner);
  if (across) {
    // Each cache line of the operand that a vector touches is used up by the next few vectors.
    Halves lines = split_loop(s, across, CHOOSE(s, "transposed", 16, 8, 16, 32).text, NULL);
    outer.items[INDEX_OF(outer, across)] = lines.outer;
    PUSH(c, between, lines.inner);
  }
  reorder_loops(s, names_joined(c, names_joined(c, outer, between), tile));
  mark_tile(s, tile);
  return outer;
}

// As many of the outer loops as make enough tasks; a loop of little work only in runs.
static NameList task_loops(Schedule *s, NameList outer) {
  int64_t tasks = 1, iterations = 1;
  FOR_RANGE (i, outer.count) {
    const Loop *loop = &find_loop(s, outer.items[i]).stmt->loop;
    const Stmt *inside = loop->body.items[0];
    bool over_vectors = inside->kind == STMT_BLOCK ||
                        (inside->kind == STMT_LOOP && inside->loop.kind == LOOP_VECTORIZED);
    int64_t extent = expr_estimate(s->c, loop->extent);
    int64_t each = loop_cost(s, outer.items[i]) / integer_max(iterations * extent, 1);
    bool tiny = each < SMALLEST_TASK;
    if (tasks >= (tiny ? ENOUGH_TASKS : MANY_TASKS)) return SLICE(outer, 0, i);
    if (over_vectors && extent <= VECTORS_IN_TASK && i) return SLICE(outer, 0, i);
    if (over_vectors || tiny) {
      int64_t run =
          over_vectors ? VECTORS_IN_TASK : integer_ceil_div(SMALLEST_TASK, integer_max(each, 1));
      if (known_extent(loop->extent)) run = integer_min(run, extent);
      outer.items[i] =
          split_loop(s, outer.items[i], CHOOSE(s, "run", run, 16, 64, 256).text, NULL).outer;
      return SLICE(outer, 0, i + 1);
    }
    iterations *= extent;
    // A symbolic first axis is a batch, and often of one.
    if (i || known_extent(loop->extent)) tasks *= extent;
  }
  return outer;
}

NameList rule_block(Schedule *s, Name block, Name at) {
  NameList outer = vectorize_block(s, block, at);
  return at ? outer : task_loops(s, outer);
}

// Small rows live on the stack.
static const char *row_scope(const Block *block, ExprList row_variables) {
  const Expr *target = block_target(block);
  int64_t bytes = dtype_bytes(target->type);
  FOR_RANGE (i, target->indices.count)
    if (!CONTAINS(row_variables, target->indices.items[i]))
      bytes *= integer_min(known_extent(target->buffer->shape.items[i]), LOCAL_ROW_BYTES);
  return bytes && bytes <= LOCAL_ROW_BYTES ? "local" : "global";
}

NameList rule_rows(Schedule *s, const Stage *stage, Name at) {
  Context *c = s->c;
  BlockList blocks = stage->blocks;
  if (blocks.count == 1) return rule_block(s, stage->result, at);
  Nest nest = schedule_nest(s, stage->result);
  NameList rows = {0};
  ExprList *row_variables = NEW_ARRAY(c, ExprList, blocks.count);
  const Expr *target = block_target(LAST(blocks));
  FOR_EACH (i, access_order(c, LAST(blocks), target)) {
    ExprList along = follow_axis(c, blocks, target->indices.items[i]);
    FOR_EACH (block, SLICE(blocks, 0, blocks.count - 1))
      if (kernel_parameter(s->kernel, block_target(block)->buffer)) LAST(along) = NULL;
    if (CONTAINS(along, NULL)) continue;
    Name loop = loop_for(s, stage->result, at, LAST(along));
    if (loop) PUSH(c, rows, loop);
    FOR_RANGE (j, blocks.count) PUSH(c, row_variables[j], along.items[j]);
  }
  reorder_loops(s, names_joined(c, rows, loop_names(c, loops_inside(s, &nest, at))));

  Name row = rows.count ? LAST(rows) : at;
  for (int i = blocks.count - 2; row && i >= 0; i--)
    schedule_step(s, "compute_at(%s, %s, \"%s\")", blocks.items[i]->name, row,
                  rows.count ? row_scope(blocks.items[i], row_variables[i]) : "global");
  FOR_EACH (block, blocks) vectorize_block(s, block->name, row);
  return rows;
}
