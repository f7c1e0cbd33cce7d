// Lays every temporary tensor in one workspace, so that those whose lives do not overlap share
// memory. The checks move to the front, since the workspace's size relies on all of them.
//
//                                        workspace: uint8[128] = storage()
//   a: float32[16] = f(x)                a: float32[16] at workspace + 0 = f(x)
//   b: float32[16] = f(a)         =>     b: float32[16] at workspace + 16 = f(a)
//   d: float32[16] = f(b)                d: float32[16] at workspace + 0 = f(b)
//   y: float32[16] = f(d)                y: float32[16] = f(d)
//
// A size is a number times a unit: 1, or an expression such as `batch * seq`. Tensors of one unit
// form a pool, within which only the numbers matter, so symbolic sizes are packed as tightly as
// fixed ones. The pools lie end to end in slots, and those that are never in use together share
// one. The device has a workspace of its own, planned in the same way.
//
// Each read of sizes from data opens a *stage*, with the checks and the tensors whose last symbol
// it binds. A stage is planned in the same way too, in a block that the host function allocates.
#include <string.h>

#include "base/integer.h"
#include "ir/polynomial.h"
#include "ir/sides.h"
#include "ir/spell.h"
#include "lower/late.h"
#include "lower/passes.h"
#include "lower/storage.h"

typedef struct Gap {
  int64_t begin, end;
} Gap;

typedef struct Slot {
  const Expr *offset, *size;
  int last_use;
} Slot;

typedef struct Pool {
  const Expr *unit;
  LIST(Gap) gaps; // in the order in which they were freed
  int64_t top;
  int first_use, last_use;
  Slot *slot;
  const Value *workspace;
} Pool;

// The memory of one storage. It lies at `begin` times its pool's unit.
typedef struct Lodging {
  Pool *pool;
  int64_t begin, size;
  int last_use;
  bool occupied;
} Lodging;

typedef LIST(Lodging *) LodgingList;

// In a region, the symbols that were read outside it make a stage.
enum { STAGE_ENTRY, STAGE_OUTER, STAGE_OF_FIRST_READ };

typedef struct Planners {
  Sides sides;
  Late late;
  const Graph *graph;
  Map stages; // of late variables, and of storages and checks
  Map lodgings;
} Planners;

// Of one side and one stage.
typedef struct Planner {
  Planners *all;
  Side side;
  int stage;
  Map pools_by_unit;
  LIST(Pool *) pools; // by first use
} Planner;

// Within a pool.

static void remove_gap(Pool *pool, int i) {
  Gap *gaps = pool->gaps.items;
  memmove(gaps + i, gaps + i + 1, sizeof(Gap) * (size_t)(pool->gaps.count - i - 1));
  (void)POP(pool->gaps);
}

// Memory that was freed last is likeliest to be in the cache. But a small tensor must not break up
// a large gap while a smaller one would do.
static int choose_gap(const Pool *pool, int64_t size) {
  int best = -1;
  int64_t least = INT64_MAX;
  for (int i = pool->gaps.count; i--;) {
    int64_t room = pool->gaps.items[i].end - pool->gaps.items[i].begin;
    if (room < size) continue;
    if (room / 2 <= size) return i;
    if (room < least) best = i, least = room;
  }
  return best;
}

static int64_t pool_take(Context *c, Pool *pool, int64_t size) {
  int chosen = choose_gap(pool, size);
  FOR_RANGE (i, pool->gaps.count)
    if (chosen < 0 && pool->gaps.items[i].end == pool->top) chosen = i; // it can grow
  int64_t begin = chosen < 0 ? pool->top : pool->gaps.items[chosen].begin;
  storage_limit(c, (double)begin + (double)size);
  pool->top = integer_max(pool->top, begin + size);
  if (chosen >= 0) {
    Gap *gap = &pool->gaps.items[chosen];
    gap->begin += size;
    if (gap->begin >= gap->end) remove_gap(pool, chosen);
  }
  return begin;
}

static void pool_free(Context *c, Pool *pool, Gap freed) {
  for (int i = pool->gaps.count; i--;) {
    Gap gap = pool->gaps.items[i];
    if (gap.end != freed.begin && gap.begin != freed.end) continue;
    freed = (Gap){integer_min(gap.begin, freed.begin), integer_max(gap.end, freed.end)};
    remove_gap(pool, i);
  }
  if (freed.begin < freed.end) PUSH(c, pool->gaps, freed);
}

// Writes `bytes`, rounded up, as an aligned number times a unit.
static int64_t factor_size(Context *c, const Expr *bytes, const Expr **unit) {
  *unit = expr_index(c, 1);
  if (expr_is_constant(bytes)) return storage_align(c, bytes)->constant.integer;
  int64_t number = 0;
  FOR_EACH (term, polynomial_terms(c, bytes)) number = integer_gcd(number, term.coefficient);
  int64_t shortfall = STORAGE_ALIGNMENT / integer_gcd(number, STORAGE_ALIGNMENT);
  *unit = expr_floor_div(c, bytes, expr_index(c, number));
  *unit = expr_ceil_div(c, *unit, expr_index(c, shortfall));
  return number * shortfall;
}

static Lodging *lodging_for(Builder *b, Planner *p, const Value *storage, int time) {
  Context *c = b->c;
  Lodging *lodging = map_get(&p->all->lodgings, storage);
  if (!lodging) {
    map_put(c, &p->all->lodgings, storage, lodging = NEW(c, Lodging));
    const Expr *unit;
    lodging->size = factor_size(c, storage_size(c, b->facts, storage->type), &unit);
    // What shows that it is no negative size may be a check of a later stage.
    if (p->all->late.count && !prove_nonnegative(c, b->facts, unit))
      unit = expr_max(c, unit, expr_index(c, 0));
    lodging->pool = map_get(&p->pools_by_unit, unit);
    if (!lodging->pool) {
      lodging->pool = CLONE(c, (&(Pool){.unit = unit, .first_use = time}));
      map_put(c, &p->pools_by_unit, unit, lodging->pool);
      PUSH(c, p->pools, lodging->pool);
    }
  }
  lodging->last_use = lodging->pool->last_use = time;
  return lodging;
}

// A storage lives from the first binding that has a value in it through the last.
static void fill_pools(Builder *b, Planner *p, const Graph *graph) {
  Context *c = b->c;
  Map outputs = storage_of_outputs(c, graph);
  LodgingList *used = NEW_ARRAY(c, LodgingList, graph->bindings.count);
  FOR_RANGE (time, graph->bindings.count) {
    const Binding *binding = graph->bindings.items[time];
    if (binding->kind == BINDING_STORAGE) continue;
    FOR_EACH (value, binding_values(c, binding))
      if (storage_is_temporary(&outputs, value_storage(value)) &&
          sides_value(&p->all->sides, value) == p->side &&
          map_get_integer(&p->all->stages, value_storage(value)) == p->stage)
        PUSH(c, used[time], lodging_for(b, p, value_storage(value), time));
  }
  FOR_RANGE (time, graph->bindings.count) {
    FOR_EACH (lodging, used[time]) {
      if (!lodging->occupied) lodging->begin = pool_take(c, lodging->pool, lodging->size);
      lodging->occupied = true;
    }
    FOR_EACH (lodging, used[time]) {
      if (lodging->last_use != time || !lodging->occupied) continue;
      pool_free(c, lodging->pool, (Gap){lodging->begin, lodging->begin + lodging->size});
      lodging->occupied = false;
    }
  }
}

// Between pools. The first slot is kept for the fixed sizes, whose offsets are then constants.
// Returns the size of the whole.
static const Expr *assign_slots(Builder *b, Planner *p) {
  Context *c = b->c;
  const Expr *end = expr_index(c, 0);
  LIST(Slot *) slots = {0};
  PUSH(c, slots, CLONE(c, (&(Slot){.size = end})));
  FOR_EACH (pool, p->pools) {
    if (expr_is_constant(pool->unit)) pool->slot = slots.items[0];
    for (int i = 1; i < slots.count && !pool->slot; i++)
      if (slots.items[i]->last_use < pool->first_use) pool->slot = slots.items[i];
    if (!pool->slot) PUSH(c, slots, pool->slot = CLONE(c, (&(Slot){.size = end})));

    // Counting in cache lines keeps the alignment evident to the simplifier.
    const Expr *lines = expr_scale(c, pool->unit, pool->top / STORAGE_ALIGNMENT);
    Slot *slot = pool->slot;
    slot->size = expr_is(slot->size, 0) ? lines : expr_max(c, slot->size, lines);
    slot->last_use = pool->last_use;
  }
  FOR_EACH (slot, slots) {
    slot->offset = end;
    end = expr_add(c, end, expr_scale(c, simplify(c, b->facts, slot->size), STORAGE_ALIGNMENT));
  }
  return end;
}

static void add_workspace(Builder *b, Planner *p) {
  fill_pools(b, p, p->all->graph);
  if (!p->pools.count) return;
  const Type *type = storage_type(b->c, assign_slots(b, p));
  const char *name = format(b->c, "%s%s", p->side == SIDE_DEVICE ? "device_" : "",
                            p->stage == STAGE_ENTRY ? "workspace" : "block");
  Binding draft = {.kind = BINDING_STORAGE, .results = builder_draft(b, name, NULL, type)};
  const Value *workspace = builder_add(b, draft)->results.items[0];
  FOR_EACH (pool, p->pools) pool->workspace = workspace;
}

// Stages.

static void assign_stage(Context *c, Planners *all, const void *member, ExprList sizes) {
  int64_t stage = STAGE_ENTRY;
  FOR_EACH (size, sizes)
    FOR_EACH (variable, expr_find(c, size, EXPR_VARIABLE))
      stage = integer_max(stage, map_get_integer(&all->stages, variable));
  map_put_integer(c, &all->stages, member, stage);
}

static void assign_stages(Context *c, Planners *all) {
  int64_t stage = STAGE_OF_FIRST_READ;
  FOR_EACH (variable, all->late) map_put_integer(c, &all->stages, variable, STAGE_OUTER);
  FOR_EACH (binding, all->graph->bindings) {
    FOR_EACH (symbol, binding_symbols(binding))
      map_put_integer(c, &all->stages, symbol.variable, stage);
    if (binding->kind == BINDING_READ) map_put_integer(c, &all->stages, binding, stage++);
    if (binding->kind == BINDING_CHECK) assign_stage(c, all, binding, check_sizes(c, binding));
    FOR_EACH (result, binding->results) assign_stage(c, all, result, layout_sizes(c, result->type));
  }
}

static void open_stage(Builder *b, Planners *all, int stage) {
  FOR_EACH (binding, all->graph->bindings)
    if (binding->kind == BINDING_CHECK && map_get_integer(&all->stages, binding) == stage)
      builder_keep(b, binding);
  FOR_RANGE (side, SIDES) add_workspace(b, &(Planner){all, (Side)side, .stage = stage});
}

// The caller is told the other extents beforehand, so no later check may be what vouches for them.
static void check_early_extents(Builder *b, Late late, Output output) {
  Context *c = b->c;
  const char *text =
      format(c, "output '%s' would have the extent {}", spell_literally(c, output.label));
  FOR_EACH (extent, output.value->type->shape)
    if (!late_has(c, late, extent))
      builder_add(b, (Binding){BINDING_CHECK, .check = {expr_le(c, expr_index(c, 0), extent),
                                                        {text, LIST_OF(c, ExprList, extent)}}});
}

static void enter(Builder *b, const Graph *graph, void *data) {
  Planners *all = data;
  if (!b->frame) all->sides = sides_of(b->c, graph), all->late = late_of(b->c, graph);
  all->graph = graph;
  if (all->late.count) assign_stages(b->c, all);
  open_stage(b, all, STAGE_ENTRY);
  if (!all->late.count) return;
  if (b->frame)
    open_stage(b, all, STAGE_OUTER);
  else
    FOR_EACH (output, graph->outputs) check_early_extents(b, all->late, output);
}

static const Type *lodged_type(Context *c, const Lodging *lodging, const Type *type) {
  const Pool *pool = lodging->pool;
  const Expr *bytes = expr_add(c, pool->slot->offset, expr_scale(c, pool->unit, lodging->begin));
  const Expr *start = expr_floor_div(c, bytes, expr_index(c, dtype_bytes(type->element)));
  Layout layout = {pool->workspace, start, type->layout.strides};
  return type_with_layout(c, type, layout);
}

static void visit(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Planners *all = data;
  if (old->kind == BINDING_CHECK) return;
  Binding draft = builder_redraft(b, old);
  draft.results = LIST_COPY(c, draft.results);
  FOR_RANGE (i, old->results.count) {
    // A value that lies in another moves with it.
    const Lodging *lodging = map_get(&all->lodgings, old->results.items[i]);
    if (!lodging) continue;
    Value *result = CLONE(c, draft.results.items[i]);
    result->type = lodged_type(c, lodging, result->type);
    draft.results.items[i] = result;
    if (old->kind != BINDING_STORAGE) continue;
    draft.kind = BINDING_VIEW;
    draft.arguments = LIST_OF(c, ValueList, lodging->pool->workspace);
  }
  builder_add_for(b, old, draft);
  if (old->kind == BINDING_READ) open_stage(b, all, (int)map_get_integer(&all->stages, old));
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){enter, visit, .data = NEW(context->c, Planners)};
}

const Pass pass_plan_memory = {
    .name = "plan-memory",
    .summary = "Lays every temporary tensor in one workspace",
    .essential = true,
    .on_graphs = rewriter,
};
