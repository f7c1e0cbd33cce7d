// Replaces each tensorized loop by its instruction, for one lane; vectorize-loops then fills the
// others. A copy of the loop that still tests its elements, as a tail does, is unrolled instead.
//
//   for k in tensorize("dot_int16", 2):
//       y[j] = y[j] + int32(x[k]) * int32(w[2*j + k])
// becomes
//   y[j] = dot_int16(words(x[ramp(0, 1, 2)]), words(w[ramp(2*j, 1, 2)]), y[j])
#include "ir/dot.h"
#include "ir/polynomial.h"
#include "loop/passes.h"

// The word that the loop reads piece by piece, or NULL if the pieces are not neighbours.
static const Expr *word_for(Context *c, const Loop *loop, const Expr *load) {
  const Expr *slope, *base;
  if (load->indices.count != 1 || load->holds & HOLDS_CHECK ||
      !polynomial_linear(c, load->indices.items[0], loop->variable, &slope, &base) ||
      !expr_is(slope, 1))
    return NULL;
  const Expr *run = expr_ramp(c, base, slope, (int)loop->extent->constant.integer);
  return expr_unary(c, EXPR_WORDS, expr_load(c, load->buffer, LIST_OF(c, ExprList, run)));
}

// NULL unless the loop is just what its instruction does.
static const Stmt *instruction_for(Context *c, const Loop *loop) {
  const Dot *dot = dot_named(loop->instruction);
  const Stmt *store = loop->body.count == 1 ? loop->body.items[0] : NULL;
  const Expr *loads[2];
  if (!dot || !store || store->kind != STMT_STORE || !expr_is(loop->extent, dot_group(dot)) ||
      !dot_matches(dot, store, loads) || expr_uses(c, store->store.target, loop->variable))
    return NULL;
  const Expr *target = store->store.target;
  const Expr *left = word_for(c, loop, loads[0]), *right = word_for(c, loop, loads[1]);
  return left && right ? stmt_store(c, target, expr_ternary(c, dot->kind, left, right, target))
                       : NULL;
}

static StmtList form(Context *c, const Facts *facts, const Stmt *s, void *has_vectors) {
  (void)facts;
  if (s->kind != STMT_LOOP || s->loop.kind != LOOP_TENSORIZED) return stmt_list(c, s);
  const Stmt *instruction = *(bool *)has_vectors ? instruction_for(c, &s->loop) : NULL;
  Loop plain = {s->loop.variable, s->loop.extent, LOOP_UNROLLED, .body = s->loop.body};
  return stmt_list(c, instruction ? instruction : stmt_loop(c, plain));
}

static const Kernel *form_dots(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  bool has_vectors = context->target->vector_bytes;
  return kernel_with_body(c, kernel, stmts_transform(c, NULL, kernel->body, form, &has_vectors));
}

const Pass pass_form_dots = {
    .name = "form-dots",
    .summary = "Replaces tensorized loops by their instructions",
    .essential = true,
    .on_kernel = form_dots,
};
