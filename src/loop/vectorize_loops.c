// Replaces each vectorized loop by statements over vectors (see widen.h). Where the lanes may take
// different ways, there is a version for each way that they can all take, and a serial loop for the
// rest. A loop of any other extent than a vector's is cut into strips of the target's width, and
// one that cannot be vectorized becomes serial.
//
//   for v in vectorize(8):
//       y[8*o + v] = x[8*o + v - 1] if 0 < 8*o + v else 0
// becomes
//   if 0 < o:
//       y[ramp(8*o, 1, 8)] = x[ramp(8*o - 1, 1, 8)]
//   else:
//       for v in range(8): ...
#include "base/integer.h"
#include "ir/sums.h"
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"
#include "loop/straighten.h"
#include "loop/widen.h"
#include "text/text.h"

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
  FOR_EACH (inner, stmts_find(c, loop.body, STMT_LOOP))
    if (expr_uses(c, condition, inner->loop.variable)) return false;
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
  FOR_EACH (check, stmts_find_exprs(c, loop.body, EXPR_CHECKED))
    if (splits_lanes(c, check->condition, loop)) PUSH_UNIQUE(c, splits, check->condition);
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

static const Stmt *serial(Context *c, Loop loop) {
  loop.kind = LOOP_SERIAL;
  return stmt_loop(c, loop);
}

typedef struct Interior {
  const Facts *facts;
  Loop loop;
  const Expr *test; // passes if no clamp takes effect in any lane
} Interior;

static const Expr *drop_clamp(Context *c, const Expr *e, void *data) {
  Interior *interior = data;
  const Loop *loop = &interior->loop;
  if ((e->kind != EXPR_MIN && e->kind != EXPR_MAX) || e->type != DTYPE_INDEX) return e;
  bool left_moves = expr_uses(c, e->left, loop->variable);
  const Expr *index = left_moves ? e->left : e->right, *limit = left_moves ? e->right : e->left;
  const Expr *inside = e->kind == EXPR_MIN ? expr_le(c, index, limit) : expr_le(c, limit, index);
  if (expr_uses(c, limit, loop->variable) || !splits_lanes(c, inside, *loop) ||
      !condition_bound(c, inside, loop->variable).limit)
    return e;
  inside =
      condition_throughout(c, interior->facts, inside, true, LIST_OF(c, ExprList, loop->variable),
                           LIST_OF(c, ExprList, loop->extent));
  interior->test = expr_and(c, interior->test, inside);
  return index;
}

static const Expr *drop_clamps_of_load(Context *c, const Expr *e, void *interior) {
  return e->kind == EXPR_LOAD ? expr_transform(c, e, drop_clamp, interior) : e;
}

// Indices that are clamped to a border are neighbours everywhere else.
static void add_interior(Context *c, const Facts *facts, Versioning *v, Loop loop) {
  Interior interior = {facts, loop, expr_bool(c, true)};
  StmtList body = stmts_transform_exprs(c, loop.body, drop_clamps_of_load, &interior);
  const Expr *test = simplify(c, facts, interior.test);
  if (LISTS_EQUAL(body, loop.body) || expr_is(test, false)) return;
  loop.body = body;
  if (!find_splits(c, loop).count && widen_loop(c, facts_assume(c, facts, test), loop, &body))
    PUSH(c, v->versions, (Version){test, body});
}

static Versioning find_versions(Context *c, const Facts *facts, Namer *namer, Loop loop) {
  // A chain of n conditions has n + 1 ways; independent ones have too many to try them all.
  Versioning v = {.attempts = 2 * find_splits(c, loop).count + 1, .namer = namer};
  add_interior(c, facts, &v, loop);
  add_versions(c, facts, &v, expr_bool(c, true), loop);
  return v;
}

// The loop as one vector of its whole extent. Returns false if there is no such version.
static bool as_one_vector(Context *c, const Facts *facts, Namer *namer, Loop loop,
                          StmtList *result) {
  Loop straight = loop;
  straight.body = straighten_branches(c, namer, loop.body);
  Versioning v = find_versions(c, facts, namer, loop);
  if (!v.versions.count && !LISTS_EQUAL(straight.body, loop.body))
    v = find_versions(c, facts, namer, straight);
  *result = stmt_list(c, serial(c, loop));
  for (int i = v.versions.count - 1; i >= 0; i--) {
    Version version = v.versions.items[i];
    *result = expr_is(version.test, true)
                  ? rename_bindings(c, namer, version.body)
                  : stmt_list(c, stmt_if(c, version.test, version.body, *result));
  }
  return v.versions.count;
}

typedef struct Vectorizer {
  const Target *target;
  Namer namer;
} Vectorizer;

// A small power of two is taken at its word. Otherwise the widest element fills a register.
static int lanes_for(Context *c, const Target *target, Loop loop) {
  enum { ALWAYS_WHOLE = 16 };
  int64_t narrowest = 8, widest = 1;
  FOR_EACH (load, stmts_find_exprs(c, loop.body, EXPR_LOAD)) {
    narrowest = integer_min(narrowest, dtype_bytes(load->type));
    widest = integer_max(widest, load->type == DTYPE_BOOL ? 4 : dtype_bytes(load->type));
  }
  FOR_EACH (cast, stmts_find_exprs(c, loop.body, EXPR_CAST))
    widest = integer_max(widest, integer_max(dtype_bytes(cast->type), 4));
  int64_t extent = expr_is_constant(loop.extent) ? loop.extent->constant.integer : INT64_MAX;
  if (extent < 2 || !target->vector_bytes) return 1;
  int most = target->gpu ? target->gpu->max_lanes : INT32_MAX;
  if (!(extent & (extent - 1)) && extent <= most &&
      extent <= integer_max(ALWAYS_WHOLE, target_lanes(target, (int)narrowest)))
    return (int)extent;
  int lanes = (int)integer_min(target_lanes(target, (int)widest), most);
  while (lanes / 2 >= extent) lanes /= 2;
  return lanes;
}

static bool combines_lanes(const Expr *e) {
  return e->kind == EXPR_LANE_SUM || e->kind == EXPR_LANE_MIN || e->kind == EXPR_LANE_MAX;
}

// A sum over the strips keeps a vector of partial results, whose lanes combine only at the end.
static StmtList with_partial_sums(Context *c, Namer *namer, Loop strips, StmtList vectors) {
  StmtList before = {0}, body = {0}, after = {0};
  ExprList inner = {0};
  FOR_EACH (s, vectors) {
    if (stmt_variable(s)) PUSH(c, inner, stmt_variable(s));
    const Expr *term = s->kind == STMT_STORE ? stmt_term(s) : NULL;
    if (term && combines_lanes(term) && element_stays_put(c, stmt_target(s), inner)) {
      ExprKind combiner = s->store.value->kind;
      Buffer draft = {namer_fresh(c, namer, "partial"), term->type, term->value->lanes,
                      .scope = SCOPE_LOCAL};
      const Expr *partial = expr_load(c, buffer_make(c, draft), (ExprList){0});
      const Expr *start = expr_splat(c, combiner_identity(c, combiner, draft.type), draft.lanes);
      PUSH(c, before, stmt_allocate(c, partial->buffer, NULL));
      PUSH(c, before, stmt_store(c, partial, start));
      PUSH(c, after,
           stmt_store(c, s->store.target, expr_replace(c, s->store.value, term->value, partial)));
      s = stmt_store(c, partial, expr_binary(c, combiner, partial, term->value));
    }
    PUSH(c, body, s);
  }
  PUSH(c, before, loop_with(c, strips, strips.extent, body));
  APPEND(c, before, after);
  return after.count ? guard(c, expr_lt(c, expr_index(c, 0), strips.extent), before) : before;
}

static bool updates_in_place(Context *c, Loop loop) {
  ExprList reads = stmts_reads(c, loop.body);
  FOR_EACH (target, stmts_writes(c, loop.body))
    if (expr_uses(c, target, loop.variable) && CONTAINS(reads, target)) return true;
  return false;
}

// Whole vectors, and then one that is partial.
static StmtList in_strips(Context *c, const Facts *facts, Namer *namer, Loop loop, int lanes) {
  enum { MOST_UNROLLED = 4, FEWEST_LANES = 4 };
  StmtList result = {0}, vectors;
  const Expr *width = expr_index(c, lanes), *extent = loop.extent;
  if (!expr_is_pure(extent)) {
    extent = expr_index_variable(c, namer_fresh(c, namer, "count"));
    PUSH(c, result, stmt_let(c, extent, loop.extent));
  }
  const Expr *count = simplify(c, facts, quote(c, "max(_1, 0) // _2", extent, width));
  Name name = namer_fresh(c, namer, format(c, "%s.o", loop.variable->name));
  Loop strips = {expr_index_variable(c, name), count, .kind = LOOP_SERIAL};
  if (expr_is_constant(count) && count->constant.integer <= MOST_UNROLLED)
    strips.kind = LOOP_UNROLLED;
  if (!expr_is(count, 0)) {
    const Expr *start = expr_scale(c, strips.variable, lanes);
    Loop strip = loop_slice(c, loop, start, expr_add(c, start, width))->loop;
    if (!as_one_vector(c, facts_loop(c, facts, strips.variable, count), namer, strip, &vectors))
      return stmt_list(c, serial(c, loop));
    APPEND(c, result, with_partial_sums(c, namer, strips, vectors));
  }
  Loop tail = loop_slice(c, loop, expr_scale(c, count, lanes), extent)->loop;
  if (prove(c, facts, quote(c, "_1 <= 0", tail.extent))) return result;
  // A load waits long for a masked store, so an update in place ends in ever shorter vectors.
  if (updates_in_place(c, loop)) {
    APPEND(c, result,
           lanes > FEWEST_LANES ? in_strips(c, facts, namer, tail, lanes / 2)
                                : stmt_list(c, serial(c, tail)));
    return result;
  }
  StmtList guarded = guard(c, expr_lt(c, tail.variable, tail.extent), tail.body);
  if (!as_one_vector(c, facts, namer, loop_with(c, tail, width, guarded)->loop, &vectors))
    vectors = stmt_list(c, serial(c, tail));
  APPEND(c, result, vectors);
  return result;
}

static StmtList vectorize(Context *c, const Facts *facts, const Stmt *s, void *data) {
  Vectorizer *v = data;
  if (s->kind == STMT_LOOP && s->loop.kind == LOOP_UNROLLED)
    return test_outside(c, s->loop, s->loop.body);
  if (s->kind != STMT_LOOP || s->loop.kind != LOOP_VECTORIZED) return stmt_list(c, s);
  Loop loop = s->loop;
  loop.body = stmts_transform_exprs(c, loop.body, drop_hint, NULL);
  int lanes = lanes_for(c, v->target, loop);
  StmtList result = stmt_list(c, serial(c, s->loop));
  if (lanes > 1 && expr_is(loop.extent, lanes))
    as_one_vector(c, facts, &v->namer, loop, &result);
  else if (lanes > 1)
    result = in_strips(c, facts, &v->namer, loop, lanes);
  return result;
}

static const Kernel *vectorize_loops(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Vectorizer v = {context->target, kernel_namer(c, kernel)};
  const Facts *facts = symbols_facts(c, kernel->sizes);
  return kernel_with_body(c, kernel, stmts_transform(c, facts, kernel->body, vectorize, &v));
}

const Pass pass_vectorize_loops = {
    .name = "vectorize-loops",
    .summary = "Replaces vectorized loops by statements over vectors",
    .essential = true,
    .on_kernel = vectorize_loops,
};
