// Turns tensors into blocks: maps, and reductions of one value or several.
#include "ir/online.h"
#include "ops/definition.h"
#include "ops/widening.h"

// A block in the making.
typedef struct Draft {
  Block block;
  ExprList shape, at; // of what it stores
  ExprList indices;   // for each placeholder
  const Facts *facts; // inside it
} Draft;

// Blocks share their axes' variables, which differ from all symbols and buffers.
static const Expr *axis_variable(Definition *d, const char *label) {
  Name key = name_of(d->c, label);
  const Expr *variable = map_get(&d->axis_variables, key);
  if (!variable) {
    variable = expr_index_variable(d->c, namer_fresh(d->c, &d->names, label));
    map_put(d->c, &d->axis_variables, key, variable);
  }
  return variable;
}

static Name fresh_name(Definition *d, const char *wish) {
  return namer_fresh(d->c, &d->names, spell_identifier(d->c, wish));
}

static Draft draft_begin(Definition *d, const char *name, Tensor t, int kept) {
  Context *c = d->c;
  if (kept > MAX_RANK)
    unsupported(d, "a result has rank %d; at most %d is supported", kept, MAX_RANK);
  ExprList shape = simplify_all(c, d->facts, t.shape);
  Draft draft = {
      .block.name = fresh_name(d, name), .shape = SLICE(shape, 0, kept), .facts = d->facts};
  shape_count(d, draft.shape);
  bool single = expr_is(shape_count(d, SLICE(shape, kept, shape.count)), 1);
  FOR_RANGE (axis, shape.count) {
    const Expr *size = shape.items[axis];
    bool reduces = axis >= kept, unit = expr_is(size, 1);
    PUSH(c, draft.indices, expr_index(c, 0));
    if (reduces && unit && !(single && axis == kept)) continue;
    const char *label = t.labels.count ? t.labels.items[axis]
                        : reduces      ? format(c, "k%d", axis - kept)
                                       : format(c, "i%d", axis);
    const Expr *variable = axis_variable(d, label);
    PUSH(c, draft.block.axes, (Axis){.variable = variable, .extent = size, .reduces = reduces});
    if (!reduces) PUSH(c, draft.at, variable);
    if (!unit) LAST(draft.indices) = variable;
    if (!unit && !expr_is(size, 0)) draft.facts = facts_loop(c, draft.facts, variable, size);
  }
  return draft;
}

// An expression over placeholders, as the block computes it.
static const Expr *draft_value(Definition *d, const Draft *draft, const Expr *value) {
  Context *c = d->c;
  FOR_EACH (axis, draft->block.axes)
    if (expr_is(axis.extent, 0)) return expr_integer(c, value->type, 0);
  ExprList from = places(d, 0, draft->indices.count);
  return simplify(c, draft->facts, expr_substitute(c, value, from, draft->indices));
}

static const Expr *draft_target(Definition *d, const Draft *draft, Name name, DType type) {
  const Buffer *buffer =
      buffer_make(d->c, (Buffer){.name = name, .type = type, .shape = draft->shape});
  map_put_integer(d->c, &d->writers, buffer, d->blocks.count + 1);
  return expr_load(d->c, buffer, draft->at);
}

static void draft_update(Context *c, Draft *draft, const Expr *target, const Expr *first,
                         const Expr *next) {
  PUSH(c, draft->block.init, stmt_store(c, target, first));
  PUSH(c, draft->block.body, stmt_store(c, target, next));
}

Tensor tensor_load(Definition *d, const Buffer *buffer) {
  ExprList at = places(d, 0, buffer->shape.count);
  FOR_RANGE (axis, at.count)
    if (expr_is(buffer->shape.items[axis], 1)) at.items[axis] = expr_index(d->c, 0);
  return tensor_of(buffer->shape, expr_load(d->c, buffer, at));
}

Tensor tensor_store(Definition *d, const char *name, Tensor t) {
  Context *c = d->c;
  Draft draft = draft_begin(d, name, t, rank(t));
  const Expr *target = draft_target(d, &draft, draft.block.name, t.value->type);
  PUSH(c, draft.block.body, stmt_store(c, target, draft_value(d, &draft, t.value)));
  PUSH(c, d->blocks, draft.block);
  return tensor_load(d, target->buffer);
}

static const Expr *combine(Context *c, ExprKind combiner, const Expr *so_far, const Expr *value) {
  if (value->type == DTYPE_BOOL) combiner = combiner == EXPR_MIN ? EXPR_AND : EXPR_OR;
  return expr_binary(c, combiner, so_far, value);
}

Tensor tensor_fold(Definition *d, const char *name, ExprKind combiner, Tensor t, int kept) {
  Context *c = d->c;
  if (kept == rank(t)) return t;
  DType type = t.value->type;
  if (dtype_is_narrow(type))
    return tensor_cast(d, tensor_fold(d, name, combiner, tensor_cast(d, t, DTYPE_FLOAT32), kept),
                       type);
  Draft draft = draft_begin(d, name, t, kept);
  const Expr *target = draft_target(d, &draft, draft.block.name, t.value->type);
  const Expr *next = combine(c, combiner, target, draft_value(d, &draft, t.value));
  draft_update(c, &draft, target, combiner_identity(c, combiner, target->type), next);
  PUSH(c, d->blocks, draft.block);
  return tensor_load(d, target->buffer);
}

Tensor tensor_reduce(Definition *d, ExprKind combiner, Tensor t, IntegerList axes, bool keep) {
  Context *c = d->c;
  if (!axes.count) return t;
  ExprList shape = {0}, at = places(d, 0, rank(t));
  FOR_RANGE (axis, rank(t)) {
    at.items[axis] = place(d, shape.count);
    if (!CONTAINS(axes, axis))
      PUSH(c, shape, extent(t, axis));
    else if (keep)
      PUSH(c, shape, expr_index(c, 1));
  }
  int kept = shape.count;
  FOR_RANGE (axis, rank(t)) {
    if (!CONTAINS(axes, axis)) continue;
    at.items[axis] = place(d, shape.count);
    PUSH(c, shape, extent(t, axis));
  }
  const char *name = combiner == EXPR_ADD   ? "total"
                     : combiner == EXPR_MUL ? "product"
                     : combiner == EXPR_MIN ? "least"
                                            : "greatest";
  t = tensor_fold(d, name, combiner, tensor_view(d, t, shape, at), kept);
  return keep ? t : tensor_insert_axes(d, t, axes);
}

static const Expr *beats(Context *c, ExprKind combiner, const Expr *value, const Expr *best,
                         bool on_ties) {
  ExprKind order = on_ties ? EXPR_LE : EXPR_LT;
  const Expr *better = combiner == EXPR_MIN ? expr_binary(c, order, value, best)
                                            : expr_binary(c, order, best, value);
  if (!dtype_is_float(value->type)) return better;
  return on_ties ? quote(c, "_1 or _2 != _2", better, value)
                 : quote(c, "_1 or _2 != _2 and _3 == _3", better, value, best);
}

Best tensor_fold_best(Definition *d, ExprKind combiner, Tensor t, int kept, const Expr *position,
                      bool last) {
  Context *c = d->c;
  Draft draft = draft_begin(d, "position", t, kept);
  const Expr *chosen = draft_target(d, &draft, draft.block.name, DTYPE_INT64);
  const Expr *best = draft_target(d, &draft, fresh_name(d, "best"), t.value->type);
  const Expr *value = draft_value(d, &draft, t.value);
  position = expr_cast(c, DTYPE_INT64, draft_value(d, &draft, position));
  // The position goes first, as it needs the best value so far.
  draft_update(c, &draft, chosen, expr_integer(c, DTYPE_INT64, -1),
               quote(c, "select(_1 or _3 < 0, _2, _3)", beats(c, combiner, value, best, last),
                     position, chosen));
  draft_update(c, &draft, best, combiner_identity(c, combiner, best->type),
               combine(c, combiner, best, value));
  PUSH(c, d->blocks, draft.block);
  return (Best){tensor_load(d, best->buffer), tensor_load(d, chosen->buffer)};
}

Weighed tensor_fold_online(Definition *d, Tensor terms, const Expr *score) {
  Context *c = d->c;
  DType type = score->type;
  if (dtype_is_narrow(type))
    unsupported(d, "an online softmax sums in float32 or float64, not in %s", dtype_name(type));
  Draft draft = draft_begin(d, "weighed", terms, rank(terms) - 1);
  const Expr *sum = draft_target(d, &draft, draft.block.name, type);
  const Expr *total = draft_target(d, &draft, fresh_name(d, "total"), type);
  Online online = {.peak = draft_target(d, &draft, fresh_name(d, "peak"), type)};
  online.score = draft_value(d, &draft, score);
  online.sums = LIST_OF(c, ExprList, sum, total);
  online.terms = LIST_OF(c, ExprList, draft_value(d, &draft, terms.value), expr_number(c, type, 1));
  PUSH(c, d->blocks, block_with_online(c, draft.block, online));
  return (Weighed){tensor_load(d, sum->buffer), tensor_load(d, total->buffer)};
}
