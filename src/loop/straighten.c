// Removes a branch that assigns only scalars, and perhaps stores to one element at
// the end of both sides:
//
//   if x[i] < 0:                     taken = x[i] < 0
//       s[()] = -s[()]               s[()] = -s[()] if taken else s[()]
//       y[i] = 0             ->      stored[()] = 0 if taken else stored[()]
//   else:                            stored[()] = s[()] if not taken else stored[()]
//       y[i] = s[()]                 y[i] = stored[()]
#include "loop/straighten.h"

#include "loop/conditions.h"
#include "loop/statements.h"

// The element that both sides end by storing to, if it is the same whichever side ran; or NULL.
static const Expr *common_target(Context *c, const Stmt *s) {
  const Expr *target = NULL;
  FOR_EACH (side, stmt_bodies(c, s)) {
    if (!side.count || LAST(side)->kind != STMT_STORE) return NULL;
    if (target && target != LAST(side)->store.target) return NULL;
    target = LAST(side)->store.target;
    FOR_EACH (inner, side)
      if (stmt_variable(inner) && expr_uses(c, target, stmt_variable(inner))) return NULL;
  }
  if (!target || target->lanes > 1 || buffer_is_scalar(target->buffer)) return NULL;
  FOR_EACH (index, target->indices)
    if (!expr_is_pure(index)) return NULL;
  return target;
}

static const Expr *zero_like(Context *c, const Expr *e) { return expr_integer(c, e->type, 0); }

// Adds the statements to `result` so that they have an effect only if `taken`; or fails.
static bool add_predicated(Context *c, Namer *namer, const Expr *taken, StmtList side,
                           StmtList *result) {
  FOR_EACH (s, rename_bindings(c, namer, side)) {
    if (s->kind == STMT_LET && s->let.value->lanes == 1) {
      const Expr *value = s->let.value;
      if (!expr_is_pure(value))
        value = expr_ternary(c, EXPR_CONDITIONAL, taken, value, zero_like(c, value));
      s = stmt_let(c, s->let.variable, value);
    } else if (s->kind == STMT_STORE && buffer_is_scalar(stmt_target(s)->buffer)) {
      const Expr *target = s->store.target;
      s = stmt_store(c, target, expr_ternary(c, EXPR_CONDITIONAL, taken, s->store.value, target));
    } else if (s->kind != STMT_ALLOCATE || !buffer_is_scalar(s->allocate.buffer)) {
      return false;
    }
    PUSH(c, *result, s);
  }
  return true;
}

static StmtList straighten(Context *c, const Facts *facts, const Stmt *s, void *namer) {
  (void)facts;
  if (s->kind != STMT_IF) return stmt_list(c, s);
  const Expr *condition = s->branch.condition;
  if (expr_is_pure(condition) && condition_excess(c, condition)) return stmt_list(c, s);

  const Expr *taken = expr_variable(c, namer_fresh(c, namer, "taken"), DTYPE_BOOL, 1);
  const Expr *target = common_target(c, s), *stored = NULL;
  StmtList result = stmt_list(c, stmt_let(c, taken, condition));
  if (target) {
    Buffer draft = {namer_fresh(c, namer, "stored"), target->type, .scope = SCOPE_LOCAL};
    stored = expr_load(c, buffer_make(c, draft), (ExprList){0});
    PUSH(c, result, stmt_allocate(c, stored->buffer, NULL));
    PUSH(c, result, stmt_store(c, stored, zero_like(c, stored)));
  }
  FOR_EACH (side, stmt_bodies(c, s)) {
    side = LIST_COPY(c, side);
    if (target) LAST(side) = stmt_store(c, stored, LAST(side)->store.value);
    if (!add_predicated(c, namer, taken, side, &result)) return stmt_list(c, s);
    taken = expr_unary(c, EXPR_NOT, taken);
  }
  if (target) PUSH(c, result, stmt_store(c, target, stored));
  return result;
}

StmtList straighten_branches(Context *c, Namer *namer, StmtList body) {
  return stmts_transform(c, NULL, body, straighten, namer);
}
