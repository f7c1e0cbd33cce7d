// Brings a contraction's operands to its tile: packs the panels, and prefetches what comes next.
#include "schedule/contraction.h"

// A longer sum gives the hardware time enough to fetch what the epilogue reads.
enum { SHORT_DEPTH = 256 };

const Expr *contraction_pack(const Contraction *p, Name at) {
  Schedule *s = p->s;
  Name anchor = p->stage->anchor->name, operand = p->stage->shape.panel->buffer->name;
  Nest nest = schedule_nest(s, anchor);
  ExprList before = block_operands(s->c, nest.block);
  if (at)
    schedule_step(s, "cache_read(%s, %s, at=%s)", anchor, operand, at);
  else
    schedule_step(s, "cache_read(%s, %s)", anchor, operand);
  const Expr *packed = NULL;
  FOR_EACH (load, block_operands(s->c, schedule_nest(s, anchor).block))
    if (!CONTAINS(before, load)) packed = load;
  EXPECT(s->c, packed);
  NameList outer = p->constant ? (NameList){0} : rule_block(s, packed->buffer->name, at);
  if (!at) share_loops(s, outer);
  return packed;
}

// What comes next is the next iteration of the innermost loop that is outside of the rows and that
// moves through the weights.
void contraction_prefetch_panels(const Contraction *p, const Expr *packed, Name step) {
  Schedule *s = p->s;
  Name anchor = p->stage->anchor->name, ahead = NULL, last = NULL;
  NameList loops = loops_of(s, anchor, NULL);
  FOR_EACH (loop, SLICE(loops, 0, INDEX_OF(loops, step))) {
    bool moves = expr_uses(s->c, packed, expr_index_variable(s->c, loop));
    if (!moves) ahead = last;
    if (moves && !expr_is(loop_extent(s, loop), 1)) last = loop;
  }
  if (!p->rows.count) ahead = last;
  bool streams = buffer_bytes(s->c, packed->buffer) > s->target->level2_bytes / 8;
  if (ahead && choose_whether(s, "prefetch", streams))
    schedule_step(s, "prefetch(%s, %s, ahead=%s, at=%s)", anchor, packed->buffer->name, ahead,
                  step);
}

// A residual that has left the cache would stall every tile's epilogue.
void contraction_prefetch_epilogue(const Contraction *p, Name step) {
  Schedule *s = p->s;
  const Block *result = LAST(p->stage->blocks);
  Nest nest = schedule_nest(s, result->name);
  if (p->depth > SHORT_DEPTH || LAST(nest.loops)->loop.kind != LOOP_VECTORIZED) return;
  FOR_EACH (load, block_operands(s->c, result))
    if (kernel_parameter(s->kernel, load->buffer) && access_is_aligned(result, load) &&
        nest_reads(s->c, &nest, load->buffer).count == 1 &&
        choose_whether(s, "prefetch tile",
                       buffer_bytes(s->c, load->buffer) > s->target->level2_bytes / 4))
      schedule_step(s, "prefetch_tile(%s, %s, at=%s)", result->name, load->buffer->name, step);
}
