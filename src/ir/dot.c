// The table of dot-product instructions, and the update that each can do.
#include "ir/dot.h"

static const Dot dots[] = {
    {EXPR_DOT_UINT8_INT8, DTYPE_UINT8, DTYPE_INT8},
    {EXPR_DOT_INT8, DTYPE_INT8, DTYPE_INT8},
    {EXPR_DOT_UINT8, DTYPE_UINT8, DTYPE_UINT8},
    {EXPR_DOT_INT16, DTYPE_INT16, DTYPE_INT16},
};

const Dot *dot_of_kind(ExprKind kind) {
  FOR_RANGE (i, COUNT_OF(dots))
    if (dots[i].kind == kind) return &dots[i];
  return NULL;
}

const Dot *dot_named(const char *name) { return dot_of_kind(expr_kind_spelled(name, 3)); }

StringList dot_names(Context *c) {
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(dots)) PUSH(c, names, expr_info(dots[i].kind)->spelling);
  return names;
}

static bool widens_load(const Expr *e, DType type) {
  return e->kind == EXPR_CAST && e->value->kind == EXPR_LOAD && e->value->type == type;
}

bool dot_matches(const Dot *dot, const Stmt *store, const Expr *loads[2]) {
  const Expr *sum = store->store.value, *term = stmt_term(store);
  if (!term || sum->kind != EXPR_ADD || sum->type != DTYPE_INT32 || sum->lanes > 1 ||
      term->kind != EXPR_MUL)
    return false;
  FOR_RANGE (first, 2) {
    const Expr *left = term->operands[first], *right = term->operands[1 - first];
    if (!widens_load(left, dot->left) || !widens_load(right, dot->right)) continue;
    loads[0] = left->value;
    loads[1] = right->value;
    return true;
  }
  return false;
}
