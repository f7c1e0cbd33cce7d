// The last sweep of fusion for a GPU, whose cache holds no bands, but where each launch costs as
// much as a small kernel. A group takes in
//
// - the pad of its anchor's operand, which becomes a test where the operand is fetched;
// - the scores of its online softmax, which then never leave the chip.
#include "graph/sweeps.h"
#include "ir/online.h"

// Whether the map gives an element of its one operand, or else a constant.
static bool is_border(Context *c, const Node *node) {
  const Expr *value = expr_is(node->block->predicate, true) ? block_value(c, node->block) : NULL;
  return node->assembles && value && value->kind == EXPR_CONDITIONAL &&
         value->then->kind == EXPR_LOAD && expr_is_constant(value->otherwise) &&
         !(value->holds & HOLDS_CHECK);
}

static void take_in(Finder *f, Group *group, Group *earlier) {
  if (!group_has_room(f, group, earlier->inputs)) return;
  BindingList calls = earlier->calls;
  APPEND(f->c, calls, group->calls);
  group->calls = calls;
  APPEND(f->c, group->inputs, earlier->inputs);
  earlier->joined = group;
}

void chain_groups_for_gpu(Finder *f, const Node *anchor) {
  Context *c = f->c;
  if (anchor->kind != BLOCK_CONTRACTION && anchor->kind != BLOCK_WINDOW) return;
  Online online;
  bool is_online = block_is_online(c, anchor->block, &online);
  Group *group = anchor->group->joined ? anchor->group->joined : anchor->group;
  FOR_EACH (load, block_operands(c, anchor->block)) {
    const Value *operand = call_value(anchor->call, load->buffer);
    Group *source = group_feeding(f, operand, anchor->group);
    if (!source || !uses_only_reader(f->uses, operand)) continue;
    bool has_rows = source->reduces && !source->tiled;
    if (is_online ? load == online.score && !has_rows
                  : source->size == 1 && is_border(c, source->root))
      take_in(f, group, source);
  }
}
