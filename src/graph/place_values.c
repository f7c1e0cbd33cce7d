// Lets producers write straight into the result of a block that would only copy them there, as
// padding and concatenation do. What remains of that block fills in the rest, if there is any.
// Values that one concatenation has placed side by side are already the result of any other.
//
//   x = relu(a)                     s = storage(); x: within s = relu(a)
//   p = padded(x)             ->    border: within s = padded(); p: within s = view(border, x)
#include "graph/blocks.h"
#include "graph/passes.h"

// Where a value is to lie: in the memory that was `owner`'s alone.
typedef struct Place {
  const Value *owner;
  const Expr *offset;
  ExprList strides;
} Place;

typedef struct Placer {
  Uses uses;
  Map blocks;
  Map places;   // of old values
  Map placed;   // for each assembling call, the loads that need no copy
  Map births;   // the position of each binding, and of the read of each symbol
  Map storages; // for each owner, once it exists
} Placer;

// The elements of the block's result that `load` could supply, or NULL if it is not a plain shift.
static const Expr *covered_by(Context *c, const Block *block, const Expr *load, ExprList *corner) {
  const Expr *target = block_target(block), *covered = expr_bool(c, true);
  if (load->indices.count != target->indices.count) return NULL;
  FOR_RANGE (i, load->indices.count) {
    const Expr *variable = target->indices.items[i], *extent = load->buffer->shape.items[i];
    const Expr *start = expr_sub(c, variable, load->indices.items[i]);
    if (expr_is(target->buffer->shape.items[i], 1)) start = expr_index(c, 0);
    if (expr_uses_any(c, start, target->indices) || (start->holds & HOLDS_LOAD)) return NULL;
    PUSH(c, *corner, start);
    covered = expr_and(c, covered, expr_within(c, expr_sub(c, variable, start), extent));
  }
  return covered;
}

static int innermost_axis(const Type *type) {
  FOR_RANGE (i, type->shape.count)
    if (expr_is(type->layout.strides.items[i], 1)) return i;
  return -1;
}

static bool can_move(Context *c, const Placer *p, const Value *value, const Value *into) {
  const Binding *producer = value->definition;
  if (!producer || producer->kind != BINDING_KERNEL || producer->constant) return false;
  if (map_get(&p->places, value) || uses_is_output(&p->uses, value) ||
      call_keeps_strides(c, producer))
    return false;
  FOR_EACH (reader, uses_readers(&p->uses, value))
    if (reader->kind != BINDING_KERNEL || call_keeps_strides(c, reader)) return false;
  return innermost_axis(value->type) == innermost_axis(into->type);
}

static bool are_read_by(Context *c, const Placer *p, ExprList sizes, int64_t position) {
  FOR_EACH (size, sizes)
    FOR_EACH (variable, expr_find(c, size, EXPR_VARIABLE))
      if (map_get_integer(&p->births, variable) > position) return false;
  return true;
}

// Whether the sizes of the place have been read by the time that the value is made.
static bool is_ready(Context *c, const Placer *p, Place place, const Value *value) {
  ExprList sizes = exprs_join(c, place.owner->type->shape, place.strides);
  PUSH(c, sizes, place.offset);
  return are_read_by(c, p, sizes, map_get_integer(&p->births, value->definition));
}

// A part whose extent is cut off at 0 is then empty, and fits anywhere.
static bool fits(Context *c, const Facts *facts, ExprList corner, ExprList shape, ExprList whole) {
  shape = LIST_COPY(c, shape);
  FOR_RANGE (i, shape.count)
    if (shape.items[i]->kind == EXPR_MAX && expr_is(shape.items[i]->right, 0))
      shape.items[i] = shape.items[i]->left;
  FOR_RANGE (i, corner.count) {
    const Expr *end = expr_add(c, corner.items[i], shape.items[i]);
    if (!prove_nonnegative(c, facts, corner.items[i]) ||
        !prove(c, facts, expr_le(c, end, whole.items[i])))
      return false;
  }
  return true;
}

// The value without the branches that give one of `placed`; NULL if none is left.
static const Expr *without(Context *c, const Expr *value, ExprList placed) {
  if (value->kind != EXPR_CONDITIONAL) return CONTAINS(placed, value) ? NULL : value;
  const Expr *then = without(c, value->then, placed);
  const Expr *otherwise = without(c, value->otherwise, placed);
  if (!then || !otherwise) return then ? then : otherwise;
  return expr_ternary(c, EXPR_CONDITIONAL, value->condition, then, otherwise);
}

// Whether the block only copies the whole operand, whose first element then lies at `corner`.
static bool copies_whole(Context *c, const Facts *facts, const Block *block, const Expr *load,
                         ExprList *corner) {
  const Expr *covered = covered_by(c, block, load, corner);
  if (!covered) return false;
  const Facts *there = facts_assume(c, block_facts(c, facts, block), covered);
  return simplify(c, there, block_value(c, block)) == simplify(c, there, load) &&
         fits(c, facts, *corner, load->buffer->shape, block_target(block)->buffer->shape);
}

// Operands that a later concatenation has laid side by side need not be concatenated again.
static bool find_assembled(Context *c, Placer *p, const Facts *facts, const Binding *call,
                           const Block *block) {
  const Value *result = call->results.items[0];
  ExprList loads = block_operands(c, block);
  if (!loads.count || without(c, block_value(c, block), loads) || !can_move(c, p, result, result))
    return false;
  Place whole = {0};
  FOR_EACH (load, loads) {
    const Place *part = map_get(&p->places, call_value(call, load->buffer));
    ExprList corner = {0};
    if (!part || !copies_whole(c, facts, block, load, &corner)) return false;
    const Expr *offset = expr_sub(c, part->offset, strides_offset(c, part->strides, corner));
    if (!whole.owner) whole = (Place){part->owner, offset, part->strides};
    if (part->owner != whole.owner || offset != whole.offset) return false;
  }
  map_put(c, &p->placed, call, CLONE(c, &loads));
  map_put(c, &p->places, result, CLONE(c, &whole));
  return true;
}

static void place_operands(Context *c, Placer *p, const Facts *facts, const Binding *call) {
  const Block *block = call_block(c, &p->blocks, call);
  const Expr *value = block && expr_is(block->predicate, true) ? block_value(c, block) : NULL;
  if (!value || value->kind != EXPR_CONDITIONAL || find_assembled(c, p, facts, call, block)) return;
  const Value *result = call->results.items[0];
  Place *own = map_get(&p->places, result);
  Place whole = own ? *own : (Place){result, expr_index(c, 0), result->type->layout.strides};
  ExprList placed = {0};
  FOR_EACH (load, block_operands(c, block)) {
    const Value *operand = call_value(call, load->buffer);
    ExprList corner = {0};
    if (!can_move(c, p, operand, result) || !copies_whole(c, facts, block, load, &corner)) continue;
    Place place = whole;
    place.offset = expr_add(c, whole.offset, strides_offset(c, whole.strides, corner));
    if (!is_ready(c, p, place, operand)) continue;
    map_put(c, &p->places, operand, CLONE(c, &place));
    PUSH(c, placed, load);
  }
  if (!placed.count) return;
  map_put(c, &p->placed, call, CLONE(c, &placed));
  if (!own) map_put(c, &p->places, result, CLONE(c, &whole));
}

// Whether a check bounds one symbol, and is made as soon as that is read. It waits for any other
// that its message shows.
static bool follows_its_read(Context *c, const Placer *p, const Binding *check) {
  ExprList bounded = expr_find(c, check->check.condition, EXPR_VARIABLE);
  return bounded.count == 1 && are_read_by(c, p, check->check.message.values,
                                           map_get_integer(&p->births, bounded.items[0]));
}

static const Facts *facts_of_reads(Builder *b, const Placer *p, const Graph *graph) {
  const Facts *facts = b->facts;
  FOR_EACH (binding, graph->bindings)
    if (binding->kind != BINDING_CHECK || follows_its_read(b->c, p, binding))
      facts = binding_facts(b->c, facts, binding);
  return facts;
}

// Backwards, so that a concatenation knows where it lies before its operands ask.
static void enter(Builder *b, const Graph *graph, void *data) {
  Placer *p = data;
  p->uses = graph_uses(b->c, graph);
  p->births = (Map){0};
  FOR_RANGE (i, graph->bindings.count) {
    const Binding *binding = graph->bindings.items[i];
    map_put_integer(b->c, &p->births, binding, i);
    FOR_EACH (symbol, binding_symbols(binding))
      map_put_integer(b->c, &p->births, symbol.variable, i);
  }
  const Facts *facts = graph_reads_sizes(b->c, graph) ? facts_of_reads(b, p, graph) : b->facts;
  for (int i = graph->bindings.count - 1; i >= 0; i--)
    place_operands(b->c, p, facts, graph->bindings.items[i]);
}

static const Value *storage_of(Builder *b, Placer *p, const Value *owner) {
  Context *c = b->c;
  const Value *storage = map_get(&p->storages, owner);
  if (storage) return storage;
  ExprList size = LIST_OF(c, ExprList, expr_product(c, owner->type->shape));
  ValueList draft = builder_draft(b, "storage", NULL, type_tensor(c, owner->type->element, size));
  storage = builder_add(b, (Binding){BINDING_STORAGE, .results = draft})->results.items[0];
  map_put(c, &p->storages, owner, storage);
  return storage;
}

static ValueList placed_results(Builder *b, Placer *p, const Binding *old, ValueList drafts) {
  ValueList results = {0};
  FOR_RANGE (i, drafts.count) {
    const Value *result = drafts.items[i];
    const Place *place = map_get(&p->places, old->results.items[i]);
    const Type *type = result->type;
    if (place)
      type = type_with_layout(
          b->c, type, (Layout){storage_of(b, p, place->owner), place->offset, place->strides});
    APPEND(b->c, results, builder_draft(b, result->name, result->label, type));
  }
  return results;
}

// Where the value takes a branch that gives one of `placed`.
static const Expr *where_placed(Context *c, const Expr *value, ExprList placed) {
  if (value->kind != EXPR_CONDITIONAL) return expr_bool(c, CONTAINS(placed, value));
  const Expr *unless = expr_unary(c, EXPR_NOT, value->condition);
  const Expr *then = expr_and(c, value->condition, where_placed(c, value->then, placed));
  return expr_or(c, then, expr_and(c, unless, where_placed(c, value->otherwise, placed)));
}

static const Value *add_remainder(Builder *b, Binding whole, const Block *block, ExprList placed) {
  Context *c = b->c;
  const Expr *value = block_value(c, block), *rest = without(c, value, placed);
  if (!rest) return NULL;
  Namer names = kernel_namer(c, whole.kernel);
  Block remainder = *block;
  remainder.body =
      stmts_share(c, stmt_list(c, stmt_store(c, block_target(block), rest)), &names, "t");
  const Expr *elsewhere = expr_unary(c, EXPR_NOT, where_placed(c, value, placed));
  Kernel kernel = {name_format(c, "%s_border", block->name),
                   .body = stmt_list(c, block_nest_where(c, remainder, elsewhere)),
                   .on_device = whole.kernel->on_device, .on_host = whole.kernel->on_host};
  Binding call = whole;
  call.arguments = (ValueList){0};
  EXPECT(c, whole.results.count);
  call.results = builder_draft(b, "border", NULL, whole.results.items[0]->type);
  FOR_EACH (parameter, whole.kernel->parameters) {
    bool read = false;
    FOR_EACH (load, expr_find(c, rest, EXPR_LOAD)) read = read || load->buffer == parameter.buffer;
    if (read) PUSH(c, call.arguments, call_value(&whole, parameter.buffer));
    if (read || parameter.role == ROLE_OUTPUT) PUSH(c, kernel.parameters, parameter);
  }
  call.kernel = kernel_close(c, kernel, b->graph.symbols);
  return builder_add(b, call_with_strides(b, call))->results.items[0];
}

static void visit(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Placer *p = data;
  if (old->kind != BINDING_KERNEL) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  draft.results = placed_results(b, p, old, draft.results);
  const ExprList *placed = map_get(&p->placed, old);
  if (!placed) {
    builder_add_for(b, old, call_with_strides(b, draft));
    return;
  }
  Binding view = {BINDING_VIEW, .results = draft.results, .site = {.origins = old->site.origins}};
  const Value *border = add_remainder(b, draft, call_block(c, &p->blocks, old), *placed);
  if (border) PUSH(c, view.arguments, border);
  FOR_EACH (load, *placed) PUSH(c, view.arguments, call_value(&draft, load->buffer));
  builder_add_for(b, old, view);
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){enter, visit, .data = NEW(context->c, Placer)};
}

const Pass pass_place_values = {
    .name = "place-values",
    .summary = "Lets producers write into the results of pads and concatenations",
    .level = 1,
    .on_graphs = rewriter,
};
