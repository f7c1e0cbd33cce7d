// Replaces each vectorized loop by statements over vectors (see widen.h). Where the lanes may take
// different ways, there is a version for each way that they can all take, and a serial loop for the
// rest. A loop that cannot be vectorized becomes serial.
//
//   for v in vectorize(8):
//       y[8*o + v] = x[8*o + v - 1] if 0 < 8*o + v else 0
// becomes
//   if 0 < o:
//       y[ramp(8*o, 1, 8)] = x[ramp(8*o - 1, 1, 8)]
//   else:
//       for v in range(8): ...
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"
#include "loop/widen.h"

enum { MAX_LANES = 256 };

// The vector code for when the lanes agree in one way.
typedef struct Version {
  const Expr *test;
  StmtList body;
} Version;

typedef struct Versioning {
  LIST(Version) versions;
  int attempts; // still allowed
  Namer *namer;
} Versioning;

static bool splits_lanes(Context *c, const Expr *condition, Loop loop) {
  if (!expr_is_pure(condition) || !expr_uses(c, condition, loop.variable)) return false;
  FOR_EACH (let, stmts_find(c, loop.body, STMT_LET))
    if (expr_uses(c, condition, let->let.variable)) return false;
  return true;
}

// The index conditions that vary along the loop and guard something; outermost first, so that a
// chain of them is decided one link at a time.
static ExprList find_splits(Context *c, Loop loop) {
  ExprList splits = {0};
  FOR_EACH (s, stmts_find(c, loop.body, STMT_IF)) {
    bool is_guard = !s->branch.otherwise.count;
    FOR_EACH (term, expr_conjuncts(c, s->branch.condition))
      if (splits_lanes(c, term, loop) && !(is_guard && cuts_lanes(c, term, loop.variable)))
        PUSH_UNIQUE(c, splits, term);
  }
  ExprList conditionals = stmts_find_exprs(c, loop.body, EXPR_CONDITIONAL);
  for (int i = conditionals.count - 1; i >= 0; i--) {
    const Expr *e = conditionals.items[i];
    if (!expr_is_pure(e) && splits_lanes(c, e->condition, loop))
      PUSH_UNIQUE(c, splits, e->condition);
  }
  return splits;
}

static StmtList resolve_branch(Context *c, const Facts *facts, const Stmt *s, void *namer) {
  (void)facts;
  if (s->kind != STMT_IF || !expr_is_constant(s->branch.condition)) return stmt_list(c, s);
  bool taken = expr_is(s->branch.condition, true);
  return rename_bindings(c, namer, taken ? s->branch.then : s->branch.otherwise);
}

static void add_versions(Context *c, const Facts *facts, Versioning *v, const Expr *test,
                         Loop loop) {
  if (v->attempts <= 0) return;
  ExprList splits = find_splits(c, loop);
  if (!splits.count) {
    v->attempts--;
    StmtList body;
    if (widen_loop(c, facts, loop, &body)) PUSH(c, v->versions, (Version){test, body});
    return;
  }
  ExprList split = SLICE(splits, 0, 1), variable = LIST_OF(c, ExprList, loop.variable);
  for (int truth = 1; truth >= 0; truth--) {
    const Expr *agree = condition_throughout(c, facts, split.items[0], truth, variable,
                                             LIST_OF(c, ExprList, loop.extent));
    agree = simplify(c, facts, agree);
    if (expr_is(agree, false)) continue;
    Loop decided = loop;
    decided.body = stmts_substitute(c, loop.body, split, LIST_OF(c, ExprList, expr_bool(c, truth)));
    decided.body = stmts_transform(c, NULL, decided.body, resolve_branch, v->namer);
    add_versions(c, facts_assume(c, facts, agree), v, expr_and(c, test, agree), decided);
  }
}

static bool fills_a_vector(const Expr *extent) {
  int64_t lanes = expr_is_constant(extent) ? extent->constant.integer : 0;
  return lanes > 1 && lanes <= MAX_LANES && !(lanes & (lanes - 1));
}

// A test that an unrolled loop does not affect is made once, so that the copies stay together.
static StmtList test_outside(Context *c, Loop loop, StmtList body) {
  if (!body.count) return body;
  const Stmt *s = body.items[0];
  if (body.count > 1 || s->kind != STMT_IF || !expr_is_pure(s->branch.condition) ||
      expr_uses(c, s->branch.condition, loop.variable))
    return stmt_list(c, loop_with(c, loop, loop.extent, body));
  return stmt_list(c, stmt_if(c, s->branch.condition, test_outside(c, loop, s->branch.then),
                              test_outside(c, loop, s->branch.otherwise)));
}

static StmtList vectorize(Context *c, const Facts *facts, const Stmt *s, void *namer) {
  if (s->kind == STMT_LOOP && s->loop.kind == LOOP_UNROLLED)
    return test_outside(c, s->loop, s->loop.body);
  if (s->kind != STMT_LOOP || s->loop.kind != LOOP_VECTORIZED) return stmt_list(c, s);
  // A chain of n conditions has n + 1 ways; independent ones have too many to try them all.
  Versioning v = {.attempts = 2 * find_splits(c, s->loop).count + 1, .namer = namer};
  if (fills_a_vector(s->loop.extent)) add_versions(c, facts, &v, expr_bool(c, true), s->loop);

  Loop serial = s->loop;
  serial.kind = LOOP_SERIAL;
  StmtList result = stmt_list(c, stmt_loop(c, serial));
  for (int i = v.versions.count - 1; i >= 0; i--) {
    Version version = v.versions.items[i];
    result = expr_is(version.test, true)
                 ? rename_bindings(c, namer, version.body)
                 : stmt_list(c, stmt_if(c, version.test, version.body, result));
  }
  return result;
}

static const Kernel *vectorize_loops(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Namer namer = kernel_namer(c, kernel);
  const Facts *facts = symbols_facts(c, kernel->sizes);
  return kernel_with_body(c, kernel, stmts_transform(c, facts, kernel->body, vectorize, &namer));
}

const Pass pass_vectorize_loops = {
    .name = "vectorize-loops",
    .summary = "Replaces vectorized loops by statements over vectors",
    .essential = true,
    .on_kernel = vectorize_loops,
};
