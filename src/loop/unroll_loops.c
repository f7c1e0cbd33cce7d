// Replaces each unrolled loop by a copy of its body for each iteration.
//
//   for i in unroll(2):              y[0] = x[0]
//       y[i] = x[i]          ->      y[1] = x[1]
//
// Combining the lanes of a vector is slow, so copies that each do it for the same element combine
// their vectors first: s + lane_sum(a), then s + lane_sum(b), is s + lane_sum(a + b).
#include "loop/passes.h"
#include "loop/statements.h"

static const ConfigKey max_extent = {"unroll-loops.max-extent",
                                     CONFIG_INTEGER,
                                     "1024",
                                     "A loop of more iterations stays a loop",
                                     .low = 1,
                                     .high = 65536};

typedef struct Unroller {
  Namer names;
  int64_t max_extent;
} Unroller;

static bool combines_lanes(Context *c, const Stmt *s) {
  if (s->kind != STMT_STORE) return false;
  const Expr *e = s->store.value;
  if (e->kind != EXPR_ADD && e->kind != EXPR_MIN && e->kind != EXPR_MAX) return false;
  ExprKind combiner = e->kind == EXPR_ADD   ? EXPR_LANE_SUM
                      : e->kind == EXPR_MIN ? EXPR_LANE_MIN
                                            : EXPR_LANE_MAX;
  if (e->left != s->store.target || e->right->kind != combiner) return false;
  FOR_EACH (load, expr_find(c, e->right, EXPR_LOAD))
    if (load->buffer == stmt_target(s)->buffer) return false;
  return true;
}

// One statement that does both, or NULL.
static const Stmt *merge_reductions(Context *c, const Stmt *first, const Stmt *second) {
  if (!combines_lanes(c, first) || !combines_lanes(c, second)) return NULL;
  const Expr *a = first->store.value, *b = second->store.value;
  if (a->kind != b->kind || a->left != b->left || a->right->value->lanes != b->right->value->lanes)
    return NULL;
  const Expr *both = expr_binary(c, a->kind, a->right->value, b->right->value);
  return stmt_store(c, a->left,
                    expr_binary(c, a->kind, a->left, expr_unary(c, a->right->kind, both)));
}

static StmtList unroll(Context *c, const Facts *facts, const Stmt *s, void *data) {
  Unroller *unroller = data;
  (void)facts;
  if (s->kind != STMT_LOOP || s->loop.kind != LOOP_UNROLLED) return stmt_list(c, s);
  Loop loop = s->loop;
  if (!expr_is_constant(loop.extent) || loop.extent->constant.integer > unroller->max_extent ||
      stmts_break(loop.body)) {
    loop.kind = LOOP_SERIAL;
    return stmt_list(c, stmt_loop(c, loop));
  }
  StmtList copies = {0};
  for (int64_t i = 0; i < loop.extent->constant.integer; i++) {
    StmtList copy = stmts_substitute_one(c, loop.body, loop.variable, expr_index(c, i));
    FOR_EACH (next, rename_bindings(c, &unroller->names, copy)) {
      const Stmt *merged = copies.count ? merge_reductions(c, LAST(copies), next) : NULL;
      if (merged)
        LAST(copies) = merged;
      else
        PUSH(c, copies, next);
    }
  }
  return copies;
}

static const Kernel *unroll_loops(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Unroller unroller = {kernel_namer(c, kernel),
                       config_get(c, context->config, &max_extent).integer};
  return kernel_with_body(c, kernel, stmts_transform(c, NULL, kernel->body, unroll, &unroller));
}

const Pass pass_unroll_loops = {
    .name = "unroll-loops",
    .summary = "Replaces unrolled loops by copies of their bodies",
    .essential = true,
    .keys = {&max_extent},
    .on_kernel = unroll_loops,
};
