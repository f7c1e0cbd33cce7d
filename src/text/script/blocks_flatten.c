// Leaves a nest with loops, stores and allocations alone. A branch becomes a condition in each of
// its stores, and a let becomes a scalar, which gives way to its value where that costs nothing.
//
//   h = i + r - 1
//   if 0 <= h < n:              ->    acc = acc + x[i + r - 1] * w[r] if 0 <= i + r - 1 < n else
//   acc
//       v = x[h]
//       acc += v * w[r]
#include "ir/polynomial.h"
#include "text/script/blocks.h"

// Expressions stay below so many nodes, counted as a tree.
enum { LARGEST_VALUE = 2000 };
// A longer loop whose extent varies is no window, and would waste too much if it ran in full.
enum { LONGEST_WINDOW = 16 };

// Where a list of statements stands.
typedef struct Place {
  Former *f;
  ExprList loops;
  const Facts *facts; // without those of the branches around it
} Place;

static const Expr *add_scalar(Context *c, Name name, const Expr *value, StmtList *flat) {
  const Buffer *buffer =
      buffer_make(c, (Buffer){name, value->type, value->lanes, .scope = SCOPE_LOCAL});
  const Expr *scalar = expr_load(c, buffer, (ExprList){0});
  PUSH(c, *flat, stmt_allocate(c, buffer, NULL));
  PUSH(c, *flat, stmt_store(c, scalar, value));
  return scalar;
}

StmtList flatten_let(Context *c, const Stmt *let, StmtList rest, StmtList *flat) {
  const Expr *value = let->let.value;
  if (!expr_is_pure(value) || value->size > LARGEST_VALUE)
    value = add_scalar(c, let->let.variable->name, value, flat);
  return stmts_substitute_one(c, rest, let->let.variable, value);
}

// Adds a statement; a store absorbs one to the same element just before it.
static void append(Context *c, StmtList *flat, const Stmt *s) {
  const Stmt *last = flat->count ? LAST(*flat) : NULL;
  if (last && last->kind == STMT_STORE && s->kind == STMT_STORE &&
      last->store.target == s->store.target) {
    const Expr *target = s->store.target;
    const Expr *value = expr_replace(c, s->store.value, target, last->store.value);
    if (value->size <= LARGEST_VALUE &&
        accesses_of(c, stmt_list(c, s), target->buffer).count == 1) {
      *flat = SLICE(*flat, 0, flat->count - 1);
      s = stmt_store(c, target, value);
    }
  }
  PUSH(c, *flat, s);
}

// Whether an array of one element for each iteration here would be like one that exists already.
static bool is_worth_storing(const Place *p, StmtList scope) {
  FOR_EACH (access, stmts_find_exprs(p->f->c, scope, EXPR_LOAD)) {
    bool follows = true;
    FOR_EACH (loop, p->loops) follows = follows && expr_uses(p->f->c, access, loop);
    if (follows) return true;
  }
  return false;
}

static bool is_cheap(const Expr *e) {
  while (e->kind == EXPR_CAST) e = e->value;
  return e->kind == EXPR_LOAD || e->type == DTYPE_INDEX || expr_is_pure(e);
}

// Whether the statements after a scalar's only store may spell out its value, and had better.
static bool forwards(const Place *p, const Stmt *store, StmtList after) {
  Context *c = p->f->c;
  const Expr *scalar = store->store.target, *value = store->store.value;
  if (value->size > LARGEST_VALUE || expr_uses(c, value, scalar)) return false;
  int users = 0;
  bool in_loop = false;
  FOR_RANGE (i, after.count) {
    const Stmt *s = after.items[i];
    if (!stmts_use(c, SLICE(after, i, i + 1), scalar)) continue;
    if (CONTAINS(stmts_writes(c, SLICE(after, i, i + 1)), scalar)) return false;
    if (stmts_disturb(c, SLICE(after, 0, s->kind == STMT_STORE ? i : i + 1), value)) return false;
    users++;
    in_loop = in_loop || s->kind == STMT_LOOP;
  }
  if (is_cheap(value) || (users <= 1 && !in_loop)) return true;
  PUSH(c, after, store);
  return !in_loop && !is_worth_storing(p, after);
}

static StmtList forward_scalars(const Place *p, StmtList list) {
  Context *c = p->f->c;
  StmtList kept = {0};
  BufferList own = {0}, gone = {0};
  while (list.count) {
    const Stmt *s = list.items[0];
    list = SLICE(list, 1, list.count);
    if (s->kind == STMT_ALLOCATE && !s->allocate.buffer->shape.count)
      PUSH(c, own, s->allocate.buffer);
    const Buffer *buffer = s->kind == STMT_STORE ? s->store.target->buffer : NULL;
    if (CONTAINS(own, buffer) && !accesses_of(c, kept, buffer).count && forwards(p, s, list)) {
      list = stmts_substitute_one(c, list, s->store.target, s->store.value);
      PUSH(c, gone, buffer);
    } else {
      PUSH(c, kept, s);
    }
  }
  StmtList result = {0};
  FOR_EACH (s, kept)
    if (s->kind != STMT_ALLOCATE || !CONTAINS(gone, s->allocate.buffer)) append(c, &result, s);
  return result;
}

// Adds flat statements that take effect only where `condition` is `wanted`.
static bool add_guarded(Context *c, const Facts *facts, StmtList list, const Expr *condition,
                        bool wanted, StmtList *flat) {
  FOR_EACH (s, list) {
    if (s->kind == STMT_LOOP) {
      StmtList body = {0};
      if (!add_guarded(c, stmt_facts_inside(c, facts, s, 0), s->loop.body, condition, wanted,
                       &body))
        return false;
      s = loop_with_body(c, s, body);
    } else if (s->kind == STMT_STORE) {
      const Expr *old = s->store.target, *value = s->store.value;
      if (!expr_is_safe(c, facts, old)) return false;
      s = stmt_store(
          c, old,
          expr_ternary(c, EXPR_CONDITIONAL, condition, wanted ? value : old, wanted ? old : value));
    }
    append(c, flat, s);
  }
  return true;
}

static bool store_alike(Context *c, const Facts *facts, StmtList a, StmtList b) {
  if (a.count != b.count) return false;
  FOR_RANGE (i, a.count)
    if (a.items[i]->kind != STMT_STORE || b.items[i]->kind != STMT_STORE ||
        a.items[i]->store.target != b.items[i]->store.target ||
        !expr_is_safe(c, facts, a.items[i]->store.target))
      return false;
  return true;
}

static bool flatten_list(const Place *p, StmtList list, StmtList *flat);

static bool flatten_branch(const Place *p, const Stmt *s, StmtList *flat) {
  Context *c = p->f->c;
  const Expr *condition = s->branch.condition;
  StmtList then = {0}, otherwise = {0};
  if (!flatten_list(p, s->branch.then, &then) || !flatten_list(p, s->branch.otherwise, &otherwise))
    return false;
  StmtList both = then;
  APPEND(c, both, otherwise);
  // A test of the data, or of one position, is there to skip the loops; a border's is not.
  bool is_border = expr_is_pure(condition) && expr_uses_any(c, condition, p->loops) &&
                   !expr_find(c, condition, EXPR_EQ).count;
  if (stmts_find(c, both, STMT_LOOP).count && !is_border) return false;
  bool alike = store_alike(c, p->facts, then, otherwise);
  if ((alike ? then : both).count > 1 && stmts_disturb(c, both, condition))
    condition = add_scalar(c, namer_fresh(c, &p->f->names, "taken"), condition, flat);
  if (!alike)
    return add_guarded(c, p->facts, then, condition, true, flat) &&
           add_guarded(c, p->facts, otherwise, condition, false, flat);
  FOR_RANGE (i, then.count) {
    const Expr *value = expr_ternary(c, EXPR_CONDITIONAL, condition, then.items[i]->store.value,
                                     otherwise.items[i]->store.value);
    append(c, flat, stmt_store(c, then.items[i]->store.target, value));
  }
  return true;
}

static bool is_fixed(const Place *p, const Expr *e) {
  return expr_is_pure(e) && !expr_uses_any(p->f->c, e, p->loops);
}

// a <= b, with a term for each side of a maximum or a minimum.
static const Expr *at_most(Context *c, const Expr *a, const Expr *b) {
  if (a->kind == EXPR_MAX) return expr_and(c, at_most(c, a->left, b), at_most(c, a->right, b));
  if (b->kind == EXPR_MIN) return expr_and(c, at_most(c, a, b->left), at_most(c, a, b->right));
  return expr_le(c, a, b);
}

// A window that is cut short at a border, `range(max(0, 1 - h), min(3, n + 1 - h))`, becomes a
// whole one with a test. The loop counts from 0, so its start is the maximum that its extent
// subtracts.
static const Stmt *without_clamps(const Place *p, const Stmt *s) {
  Context *c = p->f->c;
  Loop loop = s->loop;
  const Expr *start = expr_index(c, 0), *count = loop.extent;
  if (is_fixed(p, count) || !expr_is_pure(count)) return s;
  if (count->kind == EXPR_MAX && expr_is(count->right, 0)) count = count->left;
  FOR_EACH (term, polynomial_terms(c, count))
    if (term.coefficient == -1 && term.product && term.product->kind == EXPR_MAX)
      start = term.product;
  const Expr *end = expr_add(c, start, count);
  int64_t longest = facts_interval(c, p->facts, end).high;
  if (longest < 1 || longest > LONGEST_WINDOW || !prove_nonnegative(c, p->facts, start)) return s;
  const Expr *inside = expr_and(c, at_most(c, start, loop.variable),
                                at_most(c, expr_offset(c, loop.variable, 1), end));
  StmtList body =
      stmts_substitute_one(c, loop.body, loop.variable, expr_sub(c, loop.variable, start));
  loop.extent = expr_index(c, longest);
  loop.body = stmt_list(c, stmt_if(c, inside, body, (StmtList){0}));
  return stmt_loop(c, loop);
}

static bool flatten_loop(const Place *p, const Stmt *s, StmtList *flat) {
  Context *c = p->f->c;
  Place inside = {p->f, p->loops, stmt_facts_inside(c, p->facts, s, 0)};
  PUSH(c, inside.loops, s->loop.variable);
  StmtList body = {0};
  if (!is_fixed(p, s->loop.extent) || !flatten_list(&inside, s->loop.body, &body)) return false;
  Loop loop = s->loop;
  loop.extent = simplify(c, p->f->facts, expr_max(c, loop.extent, expr_index(c, 0)));
  loop.body = body;
  PUSH(c, *flat, stmt_loop(c, loop));
  return true;
}

static bool is_plain(const Place *p, const Stmt *s) {
  if (s->kind == STMT_STORE)
    return s->store.target->lanes == 1 &&
           !((s->store.target->holds | s->store.value->holds) & HOLDS_WORKER);
  if (s->kind != STMT_ALLOCATE || s->allocate.address || s->allocate.buffer->lanes > 1)
    return false;
  FOR_EACH (extent, s->allocate.buffer->shape)
    if (!is_fixed(p, extent)) return false;
  return true;
}

static bool flatten_list(const Place *p, StmtList list, StmtList *flat) {
  Context *c = p->f->c;
  StmtList done = {0};
  while (list.count) {
    const Stmt *s = list.items[0];
    list = SLICE(list, 1, list.count);
    if (s->kind == STMT_LET && s->let.value->lanes == 1) {
      list = flatten_let(c, s, list, &done);
    } else if (is_plain(p, s)) {
      append(c, &done, s);
    } else if (!(s->kind == STMT_IF && flatten_branch(p, s, &done)) &&
               !(s->kind == STMT_LOOP && flatten_loop(p, without_clamps(p, s), &done))) {
      return false;
    }
  }
  *flat = forward_scalars(p, done);
  return true;
}

bool flatten_statements(Former *f, StmtList list, StmtList *flat) {
  return flatten_list(&(Place){f, .facts = f->facts}, list, flat);
}
