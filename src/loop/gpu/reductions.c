// Lowers a reduction whose loop is bound to threads. Each thread reduces its own iterations, and
// neighbours' results are combined pair by pair, always in the same order, until all have the
// total.
//
//   for thread in bind("threadIdx.x", 4):       s.part[()] = 0
//       s[()] += x[thread]                 ->   for thread in bind("threadIdx.x", 4):
//                                                   s.part[()] += x[thread]
//                                               s.part[()] += shuffle_xor(s.part[()], 1)
//                                               s.part[()] += shuffle_xor(s.part[()], 2)
//                                               s[()] += s.part[()]
//
// That is within a warp; combine.c also has the way between warps. A loop whose combiner cannot be
// found becomes serial.
#include "ir/races.h"
#include "loop/gpu/combine.h"
#include "loop/statements.h"

typedef struct Reduction {
  Team *team;
  ExprList totals, parts; // what the loop updates, and each thread's share of that
  ExprList inner;         // the variables that the loop binds
  Operation operation;
  const Expr *happens; // may be false only where the loop updates nothing
  bool has_failed;
} Reduction;

// The elements that every iteration may write.
static ExprList common_targets(Context *c, const Stmt *s) {
  BufferList allocated = {0};
  FOR_EACH (allocation, stmts_find(c, s->loop.body, STMT_ALLOCATE))
    PUSH(c, allocated, allocation->allocate.buffer);
  ExprList lets = stmts_lets(c, s->loop.body), targets = {0};
  FOR_EACH (store, stmts_find(c, s->loop.body, STMT_STORE)) {
    const Expr *target = stmt_target(store);
    bool moves = expr_uses(c, target, s->loop.variable) || expr_uses_any(c, target, lets);
    if (!moves && !CONTAINS(allocated, target->buffer)) PUSH_UNIQUE(c, targets, target);
  }
  return targets;
}

// A plain combiner is one for each total, and any other must be the same wherever it stands.
static void adopt(Reduction *r, const Combiner *f) {
  Context *c = r->team->c;
  Operation *operation = &r->operation;
  if (!f->is_plain) {
    r->has_failed |= !LISTS_EQUAL(f->totals, r->totals) ||
                     (operation->general && !LISTS_EQUAL(f->updates, operation->general->updates));
    operation->general = CLONE(c, f);
    return;
  }
  FOR_RANGE (i, f->totals.count) {
    ExprKind *kind = &operation->kinds[INDEX_OF(r->totals, f->totals.items[i])];
    r->has_failed |= *kind != EXPR_CONSTANT && *kind != f->updates.items[i]->kind;
    *kind = f->updates.items[i]->kind;
  }
}

// What stands for stores to totals, which all read before any writes.
static StmtList update_parts(Reduction *r, StmtList stores, const Expr *guards) {
  Context *c = r->team->c;
  Combiner f;
  r->has_failed |= !combiner_find(c, stores, &f);
  if (!r->has_failed) adopt(r, &f);
  if (r->has_failed) return stores;
  r->happens = expr_or(c, r->happens, guards);
  if (f.is_plain)
    return stmts_substitute(c, stores, r->totals, SLICE(r->parts, 0, r->totals.count));
  if (r->parts.count == r->totals.count)
    PUSH(c, r->parts, team_scalar(r->team, "is_started", DTYPE_BOOL, SCOPE_LOCAL));
  PUSH(c, f.terms, f.counts);
  return combine_into(r->team, &r->operation, r->parts, r->parts, f.terms);
}

static bool is_update(const Reduction *r, const Stmt *s) {
  return s->kind == STMT_STORE && CONTAINS(r->totals, s->store.target);
}

static StmtList redirect(Reduction *r, StmtList list, const Expr *guards) {
  Context *c = r->team->c;
  int updates = 0, lets = 0;
  FOR_EACH (s, list) {
    updates += is_update(r, s);
    lets += s->kind == STMT_LET;
  }
  if (updates > 1 && updates + lets == list.count)
    return update_parts(r, stmts_expand_lets(c, list), guards);
  StmtList result = {0};
  FOR_EACH (s, list) {
    if (is_update(r, s)) {
      APPEND(c, result, update_parts(r, stmt_list(c, s), guards));
      continue;
    }
    BodyList bodies = stmt_bodies(c, s);
    FOR_RANGE (i, bodies.count) {
      const Expr *within = guards;
      if (s->kind == STMT_IF && !i && expr_is_pure(s->branch.condition))
        within = expr_and(c, guards, condition_without(c, s->branch.condition, r->inner));
      bodies.items[i] = redirect(r, bodies.items[i], within);
    }
    PUSH(c, result, stmt_rebuild(c, s, stmt_expressions(c, s), bodies));
  }
  return result;
}

// The loop's body over the parts; or nothing, if the reduction is not understood.
static StmtList reduce_privately(Reduction *r, StmtList body) {
  Context *c = r->team->c;
  r->operation.kinds = NEW_ARRAY(c, ExprKind, r->totals.count);
  r->happens = expr_bool(c, false);
  FOR_EACH (total, r->totals) {
    const char *wish = format(c, "%s.part", total->buffer->name);
    PUSH(c, r->parts, team_scalar(r->team, wish, total->type, SCOPE_LOCAL));
    r->has_failed |= expr_uses_any(c, total, r->inner) || total->lanes > 1;
  }
  if (!r->has_failed) body = redirect(r, body, expr_bool(c, true));
  FOR_RANGE (i, r->totals.count)
    r->has_failed |= stmts_touch(c, body, r->totals.items[i]->buffer) ||
                     (r->operation.general && r->operation.kinds[i] != EXPR_CONSTANT);
  return r->has_failed ? (StmtList){0} : body;
}

static StmtList serially(const Team *team, const Loop *loop) {
  Context *c = team->c;
  const Expr *turn = expr_index_variable(c, namer_fresh(c, team->namer, "turn"));
  StmtList body = stmts_substitute_one(c, loop->body, loop->variable, turn);
  return stmt_list(c, stmt_loop(c, (Loop){turn, loop->extent, .body = body}));
}

static void add_verbatim(Team *team, StmtList statements, StmtList *result) {
  FOR_EACH (s, statements) map_put(team->c, &team->verbatim, s, s);
  APPEND(team->c, *result, statements);
}

// Brings the combined parts into the totals.
static StmtList conclude(Reduction *r) {
  Context *c = r->team->c;
  ExprList so_far = r->totals;
  if (r->operation.general) PUSH(c, so_far, expr_bool(c, true));
  StmtList stores = combine_into(r->team, &r->operation, r->totals, so_far, r->parts);
  return guard(c, r->happens, stores);
}

static StmtList reduce_loop(Context *c, const Facts *facts, const Stmt *s, void *data) {
  Team *team = data;
  int axis = thread_axis(s);
  if (axis < 0) return stmt_list(c, s);
  Reduction r = {team, common_targets(c, s), .inner = stmts_lets(c, s->loop.body)};
  if (!r.totals.count || !race_find(c, facts, &s->loop).first.element) return stmt_list(c, s);
  FOR_EACH (loop, stmts_find(c, stmt_list(c, s), STMT_LOOP)) PUSH(c, r.inner, loop->loop.variable);
  StmtList body = reduce_privately(&r, s->loop.body), result = {0};
  if (!body.count) return serially(team, &s->loop);

  FOR_EACH (part, r.parts) PUSH(c, team->own, part->buffer);
  add_verbatim(team, start_parts(c, &r.operation, r.parts), &result);
  PUSH(c, result, loop_with_body(c, s, body));
  add_verbatim(team, combine_across(team, &r.operation, r.parts, axis), &result);
  return stmts_joined(c, result, conclude(&r));
}

StmtList reduce_across_threads(Team *team, StmtList body) {
  return stmts_transform(team->c, team->facts, body, reduce_loop, team);
}
