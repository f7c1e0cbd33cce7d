// Fuses the multiplication of an accumulation into its addition, on a target that can.
//
//   s[i] = s[i] + a*b      ->      s[i] = fma(a, b, s[i])
#include "loop/passes.h"

static StmtList fuse(Context *c, const Facts *facts, const Stmt *s, void *unused) {
  (void)facts, (void)unused;
  if (s->kind != STMT_STORE) return stmt_list(c, s);
  const Expr *target = s->store.target, *sum = s->store.value;
  bool is_wide_float = sum->type == DTYPE_FLOAT32 || sum->type == DTYPE_FLOAT64;
  const Expr *term = is_wide_float && sum->kind == EXPR_ADD ? stmt_term(s) : NULL;
  if (term && term->kind == EXPR_MUL)
    s = stmt_store(c, target, expr_ternary(c, EXPR_FMA, term->left, term->right, target));
  return stmt_list(c, s);
}

static const Kernel *form_fmas(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (!context->target->has_fma) return kernel;
  return kernel_with_body(c, kernel, stmts_transform(c, NULL, kernel->body, fuse, NULL));
}

const Pass pass_form_fmas = {
    .name = "form-fmas",
    .summary = "Fuses the multiplications of accumulations into their additions",
    .level = 2,
    .on_kernel = form_fmas,
};
