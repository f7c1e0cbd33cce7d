// Gives the two innermost loops of a block to one instruction: the outer loop is its lanes, and the
// inner one the group that each lane sums. The block stays as it is, so the step cannot change the
// result; it refuses what the instruction could not do. For a tensor core the outer loop is one
// thread's four sums; see ir/mma.h.
//
//   for j in range(16):                      for j in vectorize(16):
//       for k in range(4):            ->         for k in tensorize("dot_uint8_int8", 4):
//           y[j] += int32(x[k]) * int32(w[j, k])     ...
#include "ir/dot.h"
#include "ir/mma.h"
#include "ir/polynomial.h"
#include "ir/spell.h"
#include "schedule/primitives.h"

// NULL for a tensor core.
static const Dot *find_dot(Schedule *s, const char *name) {
  const Dot *dot = dot_named(name);
  StringList names = dot_names(s->c);
  APPEND(s->c, names, LIST_OF(s->c, StringList, "mma_float16", "mma_bfloat16"));
  if (!dot && !mma_named(name))
    refuse(s, "there is no instruction `%s` among %s%s", name, join(s->c, names, ", "),
           suggest(s->c, name, names));
  return dot;
}

// How far apart in memory the loop's iterations read; NULL if not evenly.
static const Expr *step_along(Context *c, const Nest *nest, const Expr *load, const Stmt *loop) {
  const Expr *offset = in_loop_terms(c, nest, buffer_offset(c, load->buffer, load->indices));
  const Expr *slope, *rest;
  bool linear =
      polynomial_linear(c, simplify(c, nest->facts, offset), loop->loop.variable, &slope, &rest);
  return linear ? slope : NULL;
}

static void require_words(Schedule *s, const Nest *nest, const Expr *load, int group) {
  const Stmt *inner = LAST(nest->loops), *lanes = nest->loops.items[nest->loops.count - 2];
  const Expr *within = step_along(s->c, nest, load, inner);
  const Expr *between = step_along(s->c, nest, load, lanes);
  if (!within || !expr_is(within, 1) || !between ||
      !(expr_is(between, 0) || expr_is(between, group)))
    refuse(s,
           "the instruction reads neighbours along `%s`, and the same group or the next along "
           "`%s`; `%s` does not lie so, and cache_read would pack it",
           inner->loop.variable->name, lanes->loop.variable->name, spell_expr(s->c, load));
}

static void require_instruction(Schedule *s, const Nest *nest, const Dot *dot) {
  Context *c = s->c;
  const Block *block = nest->block;
  const Loop *inner = &LAST(nest->loops)->loop;
  const Loop *lanes = &nest->loops.items[nest->loops.count - 2]->loop;
  const char *name = expr_info(dot->kind)->spelling;
  const Expr *loads[2];
  if (block->opaque || block->body.count != 1 || !dot_matches(dot, block->body.items[0], loads))
    refuse(s, "%s does `y += int32(a) * int32(b)` for a of %s and b of %s; block `%s` does not",
           name, dtype_name(dot->left), dtype_name(dot->right), block->name);
  if (!block_reduces_over(c, block, inner->variable) || !expr_is(inner->extent, dot_group(dot)))
    refuse(s, "%s sums %d products in each lane, so `%s` must be a reduction loop of %d; see split",
           name, dot_group(dot), inner->variable->name, dot_group(dot));
  if (block_reduces_over(c, block, lanes->variable))
    refuse(s, "each lane has a sum of its own, but `%s` is a reduction loop; see rfactor",
           lanes->variable->name);
  FOR_RANGE (i, 2) require_words(s, nest, loads[i], dot_group(dot));
}

static void require_mma(Schedule *s, const Nest *nest, const Instruction *op) {
  Context *c = s->c;
  const Block *block = nest->block;
  const Loop *terms = &LAST(nest->loops)->loop,
             *sums = &nest->loops.items[nest->loops.count - 2]->loop;
  MmaNest tile = {op, nest->facts, .sum = sums->variable, .term = terms->variable};
  FOR_EACH (around, nest->loops) {
    const Loop *loop = &around->loop;
    if (loop->kind != LOOP_THREAD || !string_equal(loop->thread, "threadIdx.x") ||
        !expr_is_constant(loop->extent))
      continue;
    tile.thread = loop->variable;
    tile.threads = loop->extent->constant.integer;
  }
  if (!tile.thread || !expr_is(sums->extent, MMA_SUMS) || !expr_is(terms->extent, MMA_TERMS) ||
      !block_reduces_over(c, block, terms->variable))
    refuse(s,
           "%s takes a loop over a thread's %d sums, around a reduction loop of %d, inside a loop "
           "of constant extent that is bound to threadIdx.x",
           op->name, MMA_SUMS, MMA_TERMS);
  if (block->opaque || block->body.count != 1 || !expr_is(block->predicate, true))
    refuse(s, "%s does one update for every element, but block `%s` does not; see drop_tails",
           op->name, block->name);
  const Stmt *store = block->body.items[0];
  tile.store = stmt_store(c, in_loop_terms(c, nest, store->store.target),
                          in_loop_terms(c, nest, store->store.value));
  Mma mma;
  const char *obstacle = mma_match(c, &tile, &mma);
  if (obstacle) refuse(s, "%s does not fit block `%s`: %s", op->name, block->name, obstacle);
  if (mma.sums->scope != SCOPE_LOCAL || kernel_parameter(s->kernel, mma.a.address->buffer) ||
      kernel_parameter(s->kernel, mma.b.address->buffer))
    refuse(s,
           "%s keeps its sums in a local buffer, and reads shared ones; see cache_write and "
           "cache_read",
           op->name);
}

static void tensorize_for_warp(Schedule *s, const Nest *nest, Name sums, const Instruction *op) {
  Context *c = s->c;
  require_mma(s, nest, op);
  Loop terms = LAST(nest->loops)->loop;
  terms.kind = LOOP_TENSORIZED;
  terms.instruction = name_of(c, op->name);
  replace_stmt(s, LAST(nest->loops), stmt_list(c, stmt_loop(c, terms)));
  primitive_mark(s, sums, LOOP_UNROLLED);
}

void primitive_tensorize(Schedule *s, Name name, const char *instruction) {
  Context *c = s->c;
  const Dot *dot = find_dot(s, instruction);
  Loop lanes = find_loop(s, name).stmt->loop;
  NestList nests = nests_below(s, find_loop(s, name).stmt);
  const Stmt *inner = lanes.body.count == 1 ? lanes.body.items[0] : NULL;
  if (!inner || inner->kind != STMT_LOOP || nests.count != 1 ||
      inner->loop.body.items[0] != nests.items[0].stmt || inner->loop.kind != LOOP_SERIAL)
    refuse(s, "loop `%s` must hold one unmarked loop around one block; see reorder", name);
  if (!dot) {
    tensorize_for_warp(s, &nests.items[0], name, mma_named(instruction));
    return;
  }
  require_instruction(s, &nests.items[0], dot);

  // The lanes must be fit for a vector, as they would be without the sum inside them.
  Loop group = inner->loop;
  primitive_reorder(s, LIST_OF(c, NameList, group.variable->name, name));
  primitive_mark(s, name, LOOP_VECTORIZED);
  group.kind = LOOP_TENSORIZED;
  group.instruction = name_of(c, instruction);
  lanes.kind = LOOP_VECTORIZED;
  lanes.body = stmt_list(c, stmt_loop(c, group));
  replace_stmt(s, find_loop(s, group.variable->name).stmt, stmt_list(c, stmt_loop(c, lanes)));
}
