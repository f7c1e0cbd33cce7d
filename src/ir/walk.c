// Traversals of expressions.
#include "ir/walk.h"

// Below this size, walking a subexpression again costs less than remembering it.
enum { WORTH_REMEMBERING = 24 };

typedef struct Walk {
  Context *c;
  Map seen;
  ExprChange *change; // either a transformation
  void *data;
  ExprList from, to;  // or a substitution,
  uint64_t variables; // which touches only nodes with one of these variables, if any are given
} Walk;

static const Expr *rebuild(Walk *walk, const Expr *e) {
  if (walk->variables && !(walk->variables & e->variables)) return e;
  int at = INDEX_OF(walk->from, e);
  if (at >= 0) return walk->to.items[at];
  bool remember = e->size >= WORTH_REMEMBERING;
  const Expr *result = remember ? map_get(&walk->seen, e) : NULL;
  if (result) return result;

  const Expr *changed[MAX_RANK];
  ExprList operands = expr_operands(e);
  FOR_RANGE (i, operands.count) changed[i] = rebuild(walk, operands.items[i]);
  result = expr_rebuild(walk->c, e, (ExprList){changed, operands.count, NULL});
  if (walk->change) result = walk->change(walk->c, result, walk->data);
  if (remember) map_put(walk->c, &walk->seen, e, result);
  return result;
}

static const Expr *rebuild_once(Walk walk, const Expr *e) {
  e = rebuild(&walk, e);
  map_clear(walk.c, &walk.seen);
  return e;
}

const Expr *expr_transform(Context *c, const Expr *e, ExprChange *change, void *data) {
  return rebuild_once((Walk){c, .change = change, .data = data}, e);
}

const Expr *expr_substitute(Context *c, const Expr *e, ExprList from, ExprList to) {
  if (!from.count) return e;
  Walk walk = {c, .from = from, .to = to};
  bool all_have_variables = true;
  FOR_EACH (node, from) {
    walk.variables |= node->variables;
    all_have_variables = all_have_variables && node->variables;
  }
  if (!all_have_variables) walk.variables = 0;
  return rebuild_once(walk, e);
}

ExprList exprs_substitute(Context *c, ExprList list, ExprList from, ExprList to) {
  list = LIST_COPY(c, list);
  FOR_RANGE (i, list.count) list.items[i] = expr_substitute(c, list.items[i], from, to);
  return list;
}

const Expr *expr_replace(Context *c, const Expr *e, const Expr *from, const Expr *to) {
  return expr_substitute(c, e, (ExprList){&from, 1, NULL}, (ExprList){&to, 1, NULL});
}

static bool first_visit(Context *c, Map *seen, const Expr *e) {
  if (e->size < WORTH_REMEMBERING) return true;
  if (map_get(seen, e)) return false;
  map_put(c, seen, e, e);
  return true;
}

static void collect(Context *c, Map *seen, const Expr *e, ExprKind kind, ExprList *found) {
  if (kind == EXPR_LOAD && !(e->holds & HOLDS_LOAD)) return;
  if (kind == EXPR_CHECKED && !(e->holds & HOLDS_CHECK)) return;
  if (!first_visit(c, seen, e)) return;
  FOR_EACH (operand, expr_operands(e)) collect(c, seen, operand, kind, found);
  if (e->kind == kind) PUSH_UNIQUE(c, *found, e);
}

void expr_collect(Context *c, const Expr *e, ExprKind kind, ExprList *found) {
  Map seen = {0};
  collect(c, &seen, e, kind, found);
  map_clear(c, &seen);
}

ExprList expr_find(Context *c, const Expr *e, ExprKind kind) {
  ExprList found = {0};
  expr_collect(c, e, kind, &found);
  return found;
}

static bool uses(Context *c, Map *seen, const Expr *e, const Expr *part) {
  if (e == part) return true;
  if ((part->variables & ~e->variables) || !first_visit(c, seen, e)) return false;
  FOR_EACH (operand, expr_operands(e))
    if (uses(c, seen, operand, part)) return true;
  return false;
}

bool expr_uses(Context *c, const Expr *e, const Expr *variable) {
  Map seen = {0};
  bool used = uses(c, &seen, e, variable);
  map_clear(c, &seen);
  return used;
}

bool expr_uses_any(Context *c, const Expr *e, ExprList variables) {
  FOR_EACH (variable, variables)
    if (expr_uses(c, e, variable)) return true;
  return false;
}

bool exprs_use(Context *c, ExprList list, const Expr *variable) {
  FOR_EACH (e, list)
    if (expr_uses(c, e, variable)) return true;
  return false;
}

ExprList exprs_join(Context *c, ExprList first, ExprList second) {
  ExprList joined = LIST_COPY(c, first);
  APPEND(c, joined, second);
  return joined;
}
