// Gives each store a copy of the loops around it. What a loop allocates gains an axis for that
// loop.
//
//   for i in range(m):                    for i in range(m): acc[i] = 0.0
//       acc = 0.0                         for i in range(m):
//       for k in range(n):          ->        for k in range(n):
//           acc += x[i, k]                        acc[i] += x[i, k]
//       y[i] = acc / n                    for i in range(m): y[i] = acc[i] / n
//
// Cutting a loop in two runs every iteration of the first part before any of the second. That is
// legal if each buffer that one part writes and the other touches is shared only within an
// iteration: along some axis, every iteration keeps to a stretch of its own.
#include "ir/polynomial.h"
#include "text/script/blocks.h"

// A buffer does not grow past this many elements, unless a parameter is as large.
enum { LARGEST_EXPANSION = 1 << 26 };

// A loop whose body has become nests.
typedef struct Body {
  Former *f;
  const Facts *facts; // inside the loop
  Loop loop;
  NestList nests;
  BufferList own; // allocated in each iteration
} Body;

static StmtList stores_of(Context *c, NestList nests) {
  StmtList stores = {0};
  FOR_EACH (nest, nests) APPEND(c, stores, nest.stores);
  return stores;
}

static bool has_own_stretch(const Body *b, NestList nests, const Buffer *buffer, int axis) {
  Context *c = b->f->c;
  const Expr *step = NULL, *slope, *rest;
  ExprList lows = {0}, highs = {0};
  FOR_EACH (nest, nests)
    FOR_EACH (access, accesses_of(c, nest.stores, buffer)) {
      const Expr *index = access->indices.items[axis];
      ExprList inner = nest_variables(c, &nest);
      if (!expr_is_pure(index) || !polynomial_linear(c, index, b->loop.variable, &slope, &rest) ||
          (step && slope != step) || expr_uses_any(c, slope, inner))
        return false;
      step = slope;
      Range range = range_over(c, b->facts, rest, inner, nest_extents(c, &nest));
      if (!range.low) return false;
      PUSH_UNIQUE(c, lows, range.low);
      PUSH_UNIQUE(c, highs, range.high);
    }
  EXPECT(c, step);
  if (expr_estimate(c, step) < 0) step = expr_scale(c, step, -1);
  FOR_EACH (low, lows)
    FOR_EACH (high, highs)
      if (!prove(c, b->facts, expr_lt(c, expr_sub(c, high, low), step))) return false;
  return true;
}

static bool stays_in_iteration(const Body *b, NestList nests, const Buffer *buffer) {
  FOR_RANGE (axis, buffer->shape.count)
    if (has_own_stretch(b, nests, buffer, axis)) return true;
  return expr_is(b->loop.extent, 1);
}

// Whether the first `count` of `nests` can have a loop of their own.
static bool can_cut(const Body *b, NestList nests, int count) {
  Context *c = b->f->c;
  StmtList sides[] = {stores_of(c, SLICE(nests, 0, count)),
                      stores_of(c, SLICE(nests, count, nests.count))};
  FOR_RANGE (side, 2)
    FOR_EACH (target, stmts_writes(c, sides[side])) {
      if (!accesses_of(c, sides[!side], target->buffer).count) continue;
      // Stores that carry values together, as an argmax does, keep their scalars to themselves.
      if (CONTAINS(b->own, target->buffer) ? side == 0 && count > 1
                                           : !stays_in_iteration(b, nests, target->buffer))
        return false;
    }
  return true;
}

static bool indexed_by_data(const Expr *access) {
  FOR_EACH (index, access->indices)
    if (!expr_is_pure(index)) return true;
  return false;
}

// One nest of stores that cannot be parted, without those to the loop's own scalars.
static bool join_stores(const Body *b, NestList group, Nest *joined) {
  Context *c = b->f->c;
  StmtList stores = stores_of(c, group);
  FOR_EACH (nest, group)
    if (nest.loops.count) return false;
  FOR_EACH (target, stmts_writes(c, stores))
    if (accesses_of(c, stores, target->buffer).count > 1 || indexed_by_data(target)) return false;
  stores = stmts_expand_lets(c, stores);
  *joined = (Nest){0};
  FOR_RANGE (i, stores.count) {
    const Expr *target = stores.items[i]->store.target;
    if (!CONTAINS(b->own, target->buffer) &&
        !CONTAINS(stmts_writes(c, SLICE(stores, i + 1, stores.count)), target))
      PUSH(c, joined->stores, stores.items[i]);
  }
  return true;
}

// A new shape for a buffer: the element at `from` moves to `to`.
typedef struct Move {
  const Buffer *buffer;
  ExprList from;
  const Expr *to;
} Move;

static const Expr *move_access(Context *c, const Expr *e, void *data) {
  const Move *move = data;
  if (e->kind != EXPR_LOAD || e->buffer != move->buffer) return e;
  return expr_substitute(c, move->to, move->from, e->indices);
}

static const Buffer *move_buffer(Context *c, NestList nests, const Buffer *old, ExprList shape,
                                 ExprList from, ExprList to) {
  const Buffer *buffer = buffer_make(c, (Buffer){old->name, old->type, .shape = shape});
  Move move = {old, from, expr_load(c, buffer, to)};
  FOR_RANGE (i, nests.count)
    nests.items[i].stores = stmts_transform_exprs(c, nests.items[i].stores, move_access, &move);
  return buffer;
}

static double elements_known(ExprList shape) {
  double count = 1;
  FOR_EACH (extent, shape)
    if (expr_is_constant(extent)) count *= (double)extent->constant.integer;
  return count;
}

static const Buffer *expand(const Body *b, NestList nests, const Buffer *buffer) {
  Context *c = b->f->c;
  ExprList shape = LIST_OF(c, ExprList, b->loop.extent), from = buffer_places(c, buffer);
  ExprList to = LIST_OF(c, ExprList, b->loop.variable);
  APPEND(c, shape, buffer->shape);
  APPEND(c, to, from);
  bool fits = elements_known(shape) <= LARGEST_EXPANSION;
  FOR_EACH (parameter, b->f->kernel->parameters)
    fits = fits || elements_known(shape) <= elements_known(parameter.buffer->shape);
  return fits && shape.count <= MAX_RANK ? move_buffer(c, nests, buffer, shape, from, to) : NULL;
}

static bool distribute_list(Former *f, const Facts *facts, StmtList list, NestList *nests,
                            BufferList *buffers);

static bool distribute_loop(Former *f, const Facts *facts, const Stmt *s, NestList *nests,
                            BufferList *buffers) {
  Context *c = f->c;
  Body b = {f, stmt_facts_inside(c, facts, s, 0), .loop = s->loop};
  if (!distribute_list(f, b.facts, s->loop.body, &b.nests, &b.own)) return false;
  NestList parts = {0};
  for (NestList rest = b.nests; rest.count;) {
    int count = 1;
    while (!can_cut(&b, rest, count)) count++;
    Nest part = rest.items[0];
    if (count > 1 && !join_stores(&b, SLICE(rest, 0, count), &part)) return false;
    LoopList loops = LIST_OF(c, LoopList, b.loop);
    APPEND(c, loops, part.loops);
    part.loops = loops;
    PUSH(c, parts, part);
    rest = SLICE(rest, count, rest.count);
  }
  FOR_EACH (buffer, b.own) {
    if (!accesses_of(c, stores_of(c, parts), buffer).count) continue;
    if (!(buffer = expand(&b, parts, buffer))) return false;
    PUSH(c, *buffers, buffer);
  }
  APPEND(c, *nests, parts);
  return true;
}

static bool distribute_list(Former *f, const Facts *facts, StmtList list, NestList *nests,
                            BufferList *buffers) {
  FOR_EACH (s, list) {
    if (s->kind == STMT_ALLOCATE)
      PUSH(f->c, *buffers, s->allocate.buffer);
    else if (s->kind == STMT_STORE)
      PUSH(f->c, *nests, (Nest){.stores = stmt_list(f->c, s)});
    else if (!distribute_loop(f, facts, s, nests, buffers))
      return false;
  }
  return true;
}

// An expanded buffer that a map reads element for element takes the shape of that map's result,
// whatever the order of the loops was. Only then can the map be the epilogue of a sum.
static bool follow_reader(Former *f, NestList nests, const Nest *reader, const Buffer **buffer) {
  Context *c = f->c;
  const Expr *target = nest_target(reader);
  ExprList reads = accesses_of(c, reader->stores, *buffer);
  ExprList variables = nest_variables(c, reader), extents = nest_extents(c, reader);
  Coverage coverage;
  if (target->buffer == *buffer || reads.count != 1 ||
      !nest_coverage(f, reader, target, &coverage) || coverage.variables.count != variables.count)
    return false;
  ExprList at = reads.items[0]->indices;
  FOR_EACH (variable, variables)
    if (!CONTAINS(at, variable)) return false;
  if (at.count != variables.count ||
      !LISTS_EQUAL((*buffer)->shape, exprs_substitute(c, at, variables, extents)))
    return false;
  ExprList to = coverage.whole ? target->indices : coverage.variables;
  ExprList shape =
      coverage.whole ? target->buffer->shape : exprs_substitute(c, to, variables, extents);
  *buffer = move_buffer(c, nests, *buffer, shape, at, to);
  return true;
}

// The sizes that the buffer grows with, each as often as it has axes that do.
static ExprList growth_of(Context *c, const Buffer *buffer) {
  ExprList sizes = {0};
  FOR_EACH (extent, buffer->shape) APPEND(c, sizes, expr_find(c, extent, EXPR_VARIABLE));
  return sizes;
}

static bool grows_within(Context *c, const Buffer *buffer, const Buffer *other) {
  ExprList room = growth_of(c, other);
  FOR_EACH (size, growth_of(c, buffer)) {
    int at = INDEX_OF(room, size);
    if (at < 0) return false;
    room.items[at] = NULL;
  }
  return true;
}

// Whether it sums products of which each factor has a loop to itself.
static bool contracts(Context *c, const Nest *nest) {
  FOR_EACH (product,
            nest_reduces(c, nest) ? stmts_find_exprs(c, nest->stores, EXPR_MUL) : (ExprList){0}) {
    bool left = false, right = false;
    FOR_EACH (variable, nest_variables(c, nest)) {
      if (product->type == DTYPE_INDEX || !expr_uses(c, nest_target(nest), variable)) continue;
      bool in_left = expr_uses(c, product->left, variable);
      if (in_left != expr_uses(c, product->right, variable)) *(in_left ? &left : &right) = true;
    }
    if (left && right) return true;
  }
  return false;
}

// The distance between every two points would need memory that the loops as written do not. Only a
// contraction gains enough to be worth an array that outgrows all those of the script.
static bool is_affordable(const Former *f, NestList nests, BufferList expanded,
                          const Buffer *buffer) {
  Context *c = f->c;
  FOR_EACH (parameter, f->kernel->parameters)
    if (grows_within(c, buffer, parameter.buffer)) return true;
  FOR_EACH (access, stmts_find_exprs(c, stores_of(c, nests), EXPR_LOAD))
    if (!CONTAINS(expanded, access->buffer) && grows_within(c, buffer, access->buffer)) return true;
  FOR_EACH (nest, nests)
    if (contracts(c, &nest) && grows_within(c, buffer, nest_target(&nest)->buffer)) return true;
  return false;
}

bool distribute_loops(Former *f, StmtList flat, NestList *nests, BufferList *expanded) {
  if (!distribute_list(f, f->facts, flat, nests, expanded)) return false;
  FOR_EACH (nest, *nests)
    if (!nest_is_block(f, &nest)) return false;
  FOR_EACH (buffer, *expanded)
    if (!is_affordable(f, *nests, *expanded, buffer)) return false;
  Map settled = {0};
  for (int i = nests->count - 1; i >= 0; i--)
    FOR_RANGE (j, expanded->count) {
      Name name = expanded->items[j]->name;
      if (!map_get(&settled, name) &&
          follow_reader(f, *nests, &nests->items[i], &expanded->items[j]))
        map_put(f->c, &settled, name, name);
    }
  return true;
}
