// What happens when a trace ends: loops that the user has not named take the marks of those that
// they were copied from, and plain copies move whole vectors.
#include "schedule/gpu/rules.h"

// Whether the copies are still serial loops that nest perfectly around one block.
static bool is_untouched(Schedule *s, ExprList copies) {
  const Stmt *at = loop_named(s, copies.items[0]->name);
  FOR_EACH (variable, copies) {
    if (!at || at->kind != STMT_LOOP || at->loop.variable != variable ||
        at->loop.kind != LOOP_SERIAL || at->loop.body.count != 1)
      return false;
    at = at->loop.body.items[0];
  }
  return at && at->kind == STMT_BLOCK;
}

static const SplitRecord *split_of(Schedule *s, Name loop) {
  for (int i = s->history.splits.count - 1; i >= 0; i--)
    if (s->history.splits.items[i].loop == loop) return &s->history.splits.items[i];
  return NULL;
}

// Whether the loop, or a part that it was split into, is unrolled or vectorized.
static bool is_in_tile(Schedule *s, Name name) {
  const Stmt *loop = loop_named(s, name);
  if (loop) return loop->loop.kind == LOOP_UNROLLED || loop->loop.kind == LOOP_VECTORIZED;
  const SplitRecord *split = split_of(s, name);
  return split && expr_is_constant(split->factor) &&
         (is_in_tile(s, split->outer) || is_in_tile(s, split->inner));
}

static void follow(Schedule *s, Name original, Name copy) {
  if (!is_in_tile(s, original)) return;
  const Stmt *loop = loop_named(s, original);
  if (loop) {
    // The original has been given back its plain loops, or padded, if the two differ.
    if (loop->loop.extent == loop_named(s, copy)->loop.extent)
      primitive_mark(s, copy, loop->loop.kind);
    return;
  }
  SplitRecord split = *split_of(s, original);
  primitive_split(s, copy, split.factor->constant.integer, TAIL_PEEL);
  SplitRecord same = LAST(s->history.splits);
  follow(s, split.outer, same.outer);
  follow(s, split.inner, same.inner);
}

// Whether the loop is parallel, or what splits and fusions have made of it.
static bool is_parallel(Schedule *s, Name name) {
  const Stmt *loop = loop_named(s, name);
  if (loop) return loop->loop.kind == LOOP_PARALLEL;
  FOR_EACH (fusion, s->history.fusions)
    if (CONTAINS(fusion.loops, name) && is_parallel(s, fusion.fused)) return true;
  const SplitRecord *split = split_of(s, name);
  return split && is_parallel(s, split->outer);
}

typedef struct Offer {
  Schedule *s;
  Name loop;
  LoopKind kind;
} Offer;

static void take_offer(Context *c, void *data) {
  const Offer *offer = data;
  Schedule marked = *offer->s;
  marked.step = syntax_parse_expression(c, "the end of the schedule", offer->loop);
  primitive_mark(&marked, offer->loop, offer->kind);
  offer->s->kernel = marked.kernel;
}

// Marks the loop, if that is legal.
static void offer_mark(Schedule *s, Name loop, LoopKind kind) {
  Context *c = s->c;
  if (!attempt(c, take_offer, &(Offer){s, loop, kind}) && c->error_kind != ERROR_INVALID)
    fail(c, c->error_kind, "%s", c->error);
}

// A script's loop `i` around several blocks has become `i` and copies such as `y.i`. Whoever makes
// `i` parallel means all that it held, or as much of it as has no dependence.
static void follow_threads(Schedule *s) {
  Context *c = s->c;
  Schedule defined = *s;
  defined.kernel = s->history.definition;
  FOR_EACH (nest, nests_below(&defined, NULL))
    FOR_EACH (copy, nest.loops) {
      Name name = name_of_loop(copy);
      Name original = name_of(c, without_block_name(name, nest.block->name));
      if (original != name && loop_named(&defined, original) && is_parallel(s, original) &&
          loop_named(s, name) && !find_loop(s, name).loops.count)
        offer_mark(s, name, LOOP_PARALLEL);
    }
}

// Whether the loop holds one block, whose every access moves on to the next element.
static bool moves_neighbours(Schedule *s, const Stmt *loop) {
  Context *c = s->c;
  if (loop->loop.body.count != 1 || loop->loop.body.items[0]->kind != STMT_BLOCK) return false;
  Nest nest = schedule_nest(s, loop->loop.body.items[0]->block.name);
  FOR_EACH (access, stmts_find_exprs(c, nest.block->body, EXPR_LOAD))
    if (!access_is_contiguous(c, in_loop_terms(c, &nest, access), loop->loop.variable))
      return false;
  return true;
}

// A trace that uses vectors does not want its operands packed an element at a time.
static void vectorize_copies(Schedule *s) {
  bool has_vectors = false;
  FOR_EACH (loop, stmts_find(s->c, s->kernel->body, STMT_LOOP))
    has_vectors = has_vectors || loop->loop.kind == LOOP_VECTORIZED;
  FOR_EACH (name, s->history.copies) {
    const Stmt *loop = has_vectors ? loop_named(s, name) : NULL;
    if (loop && loop->loop.kind == LOOP_SERIAL && moves_neighbours(s, loop))
      offer_mark(s, name, LOOP_VECTORIZED);
  }
}

void schedule_finish(Schedule *s) {
  FOR_EACH (followers, s->history.followers) {
    if (!is_untouched(s, followers.copies)) continue;
    FOR_RANGE (i, followers.copies.count)
      follow(s, followers.originals.items[i]->name, followers.copies.items[i]->name);
  }
  if (!s->history.chooses_threads) follow_threads(s);
  vectorize_copies(s);
  // Steps would reach the variants too, each of which has its own loops and is finished by itself.
  VariantList variants = s->variants;
  s->variants = (VariantList){0};
  if (s->target->gpu && !s->replaced) gpu_launch_fills(s);
  s->variants = variants;
  join_variants(s);
}
