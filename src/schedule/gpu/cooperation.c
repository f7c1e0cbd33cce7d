// Work that a block's threads do together, such as filling a tile in shared memory. Neighbouring
// threads take neighbouring vectors, so that a warp's accesses coalesce.
//
//   for i, j:                for round in unroll(...):
//       t[i, j] = ...   ->       for thread in bind("threadIdx.x"):
//                                    for lane in vectorize(4): ...
#include "base/integer.h"
#include "ir/polynomial.h"
#include "schedule/gpu/product.h"

const Buffer *gpu_cache_operand(Schedule *s, Name block, Name operand, const char *scope, Name at) {
  Context *c = s->c;
  ExprList before = block_operands(c, schedule_nest(s, block).block);
  schedule_step(s, "cache_read(%s, %s, \"%s\"%s)", block, operand, scope,
                at ? format(c, ", at=%s", at) : "");
  FOR_EACH (load, block_operands(c, schedule_nest(s, block).block))
    if (!CONTAINS(before, load)) return load->buffer;
  fail(c, ERROR_INTERNAL, "`%s` does not read a copy of `%s`", block, operand);
}

// The innermost loop, as it would be after a split into vectors.
typedef struct Vectors {
  const Nest *nest;
  const Facts *facts;
  const Expr *lane, *lanes;
} Vectors;

static const Expr *by_lane(Context *c, const Vectors *v, const Expr *e) {
  const Block *block = v->nest->block;
  const Expr *loop = LAST(v->nest->loops)->loop.variable;
  e = expr_substitute(c, e, block_variables(c, block), block_bindings(c, block));
  return expr_replace(c, e, loop, expr_add(c, expr_mul(c, loop, v->lanes), v->lane));
}

static bool is_aligned_vector(Context *c, const Vectors *v, const Expr *access) {
  const Expr *offset = buffer_offset(c, access->buffer, access->indices), *slope, *first;
  offset = simplify(c, v->facts, by_lane(c, v, offset));
  return polynomial_linear(c, offset, v->lane, &slope, &first) && expr_is(slope, 1) &&
         expr_is(simplify(c, v->facts, expr_floor_mod(c, first, v->lanes)), 0);
}

// A copy gains by vectors only if both of its sides are; other work does if its stores are.
static bool suits_vectors(Context *c, const Nest *nest, int64_t lanes) {
  const Expr *lane = expr_index_variable(c, "@lane"), *count = expr_index(c, lanes);
  Vectors v = {nest, facts_loop(c, nest->facts, lane, count), lane, count};
  if (known_extent(LAST(nest->loops)->loop.extent) % lanes) return false;
  StmtList stores = block_stores(c, nest->block);
  ExprList accesses = stmts_writes(c, stores), tests = expr_conjuncts(c, nest->block->predicate);
  if (accesses.items[0]->buffer->scope == SCOPE_SHARED && !block_reduces(nest->block)) {
    APPEND(c, accesses, stmts_reads(c, stores));
    FOR_EACH (choice, stmts_find_exprs(c, stores, EXPR_CONDITIONAL))
      APPEND(c, tests, expr_conjuncts(c, choice->condition));
  }
  FOR_EACH (access, accesses)
    if (!is_aligned_vector(c, &v, access)) return false;
  FOR_EACH (test, tests)
    if (!test_for_all_lanes(c, v.facts, by_lane(c, &v, test), lane, count)) return false;
  return true;
}

static int64_t widest_vector(Schedule *s, Nest nest, StmtList spatial, int64_t threads) {
  Context *c = s->c;
  nest.loops = SLICE(nest.loops, 0, INDEX_OF(nest.loops, LAST(spatial)) + 1);
  int bytes = 1;
  FOR_EACH (access, stmts_find_exprs(c, nest.block->body, EXPR_LOAD))
    bytes = (int)integer_max(bytes, dtype_bytes(access->type));
  int64_t lanes = integer_min(target_lanes(s->target, bytes), s->target->gpu->max_lanes);
  // Narrower vectors keep more threads at work on what takes time to compute.
  int64_t elements = known_extent(expr_product(c, loop_extents(c, spatial)));
  bool is_copy = !block_reduces(nest.block) && block_operands(c, nest.block).count == 1 &&
                 block_target(nest.block)->buffer->scope == SCOPE_SHARED;
  while (lanes > 1 && ((!is_copy && elements < lanes * threads) || !suits_vectors(c, &nest, lanes)))
    lanes /= 2;
  return lanes;
}

// Sums of a few terms, which each thread keeps in registers.
static void finish_sums(Schedule *s, Name block, Name thread, NameList sums, Name lane) {
  schedule_step(s, "cache_write(%s, \"local\", at=%s)", block, thread);
  FOR_EACH (loop, sums) schedule_step(s, "unroll(%s)", loop);
  if (lane) schedule_step(s, "vectorize(%s)", lane);
}

void gpu_share_block(Schedule *s, Name block, Name at, int64_t threads, int64_t most_unrolled) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, block);
  StmtList spatial = {0}, summed = {0};
  FOR_EACH (loop, loops_inside(s, &nest, at))
    if (block_reduces_over(c, nest.block, loop->loop.variable))
      PUSH(c, summed, loop);
    else
      PUSH(c, spatial, loop);
  if (!spatial.count) return;
  NameList loops = loop_names(c, spatial), sums = loop_names(c, summed);
  int64_t lanes = widest_vector(s, nest, spatial, threads);
  Halves vectors = {LAST(loops), NULL};
  if (lanes > 1) vectors = split_evenly(s, LAST(loops), lanes);
  LAST(loops) = vectors.outer;
  Name thread = fuse_loops(s, loops, format(c, "%s.all", block));
  if (known_extent(loop_extent(s, thread)) > threads) {
    Halves rounds = split_evenly(s, thread, threads);
    if (known_extent(loop_extent(s, rounds.outer)) <= most_unrolled)
      schedule_step(s, "unroll(%s)", rounds.outer);
    thread = rounds.inner;
  }
  if (sums.count)
    finish_sums(s, block, thread, sums, vectors.inner);
  else if (vectors.inner)
    schedule_step(s, "vectorize(%s)", vectors.inner);
  schedule_step(s, "bind(%s, \"threadIdx.x\")", thread);
}
