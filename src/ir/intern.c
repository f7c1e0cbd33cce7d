// The table of expressions, and what can be asked of a node whatever its kind.
#include "ir/intern.h"

#include <string.h>

#include "base/integer.h"
#include "ir/buffer.h"

static const ExprInfo kinds[] = {
#define X(kind, spelling, arity, flags) {spelling, arity, flags},
    EXPR_KINDS(X)
#undef X
};

const ExprInfo *expr_info(ExprKind kind) { return &kinds[kind]; }
int expr_kind_count(void) { return COUNT_OF(kinds); }

ExprKind expr_kind_spelled(const char *word, int arity) {
  if (string_equal(word, "/")) return EXPR_DIV;
  FOR_RANGE (kind, COUNT_OF(kinds))
    if (*kinds[kind].spelling == *word && string_equal(kinds[kind].spelling, word) &&
        (arity < 0 || arity == kinds[kind].arity))
      return (ExprKind)kind;
  return EXPR_CONSTANT;
}

ExprList expr_operands(const Expr *e) {
  if (e->kind == EXPR_LOAD) return e->indices;
  return (ExprList){(const Expr **)e->operands, kinds[e->kind].arity, NULL};
}

// `constant.integer` spans the whole union, so it stands for any kind's own field.
static bool same_fields(const void *stored, const void *candidate) {
  const Expr *a = stored, *b = candidate;
  return a->kind == b->kind && a->type == b->type && a->lanes == b->lanes &&
         a->constant.integer == b->constant.integer &&
         LISTS_EQUAL(expr_operands(a), expr_operands(b));
}

static int holds_itself(const Expr *e) {
  bool divides = e->kind == EXPR_FLOOR_DIV || e->kind == EXPR_FLOOR_MOD || e->kind == EXPR_DIV ||
                 e->kind == EXPR_REM;
  return (e->kind == EXPR_LOAD ? HOLDS_LOAD : 0) | (e->kind == EXPR_CHECKED ? HOLDS_CHECK : 0) |
         (e->kind == EXPR_WORKER ? HOLDS_WORKER : 0) |
         (kinds[e->kind].flags & IS_HINT ? HOLDS_HINT : 0) |
         (e->kind == EXPR_SELECT ? HOLDS_SELECT : 0) |
         (divides && !dtype_is_float(e->type) ? HOLDS_DIVISION : 0);
}

const Expr *expr_intern(Context *c, const Expr *draft) {
  uint64_t hash = hash_mix(draft->kind, (uint64_t)draft->type << 16 | draft->lanes);
  hash = hash_mix(hash, (uint64_t)draft->constant.integer);
  FOR_EACH (operand, expr_operands(draft)) hash = hash_pointer(hash, operand);
  if (!c->expressions) c->expressions = NEW(c, Set);
  const Expr *found = set_find(c->expressions, hash, same_fields, draft);
  if (found) return found;

  Expr *e = CLONE(c, draft);
  if (e->kind == EXPR_LOAD) e->indices = LIST_COPY(c, draft->indices);
  e->holds = (uint16_t)holds_itself(e);
  e->size = 1;
  e->variables = 0;
  if (e->kind == EXPR_VARIABLE)
    e->variables = (uint64_t)1 << hash_bytes(0, e->name, strlen(e->name)) % 64;
  FOR_EACH (operand, expr_operands(e)) {
    e->holds |= operand->holds;
    e->variables |= operand->variables;
    e->size = (int)integer_min((int64_t)e->size + operand->size, 1 << 30);
  }
  set_add(c, c->expressions, hash, e);
  return e;
}

const Expr *expr_raw(Context *c, ExprKind kind, DType type, const Expr *left, const Expr *right) {
  return expr_intern(c, &(Expr){kind, type, 1, .operands = {left, right}});
}

bool expr_is(const Expr *e, int64_t value) {
  if (!expr_is_constant(e)) return false;
  return dtype_is_float(e->type) ? e->constant.real == (double)value : e->constant.integer == value;
}

static int sign(int64_t a, int64_t b) { return (a > b) - (a < b); }

int expr_compare(const Expr *a, const Expr *b) {
  if (a == b) return 0;
  if (a->kind != b->kind) return sign(a->kind, b->kind);
  if (a->type != b->type) return sign(a->type, b->type);
  if (a->lanes != b->lanes) return sign(a->lanes, b->lanes);
  int order = 0;
  if (a->kind == EXPR_VARIABLE)
    order = strcmp(a->name, b->name);
  else if (a->kind == EXPR_LOAD || a->kind == EXPR_ADDRESS)
    order = strcmp(a->buffer->name, b->buffer->name);
  else
    order = sign(a->constant.integer, b->constant.integer);
  ExprList left = expr_operands(a), right = expr_operands(b);
  if (!order) order = sign(left.count, right.count);
  for (int i = 0; !order && i < left.count; i++)
    order = expr_compare(left.items[i], right.items[i]);
  return order;
}
