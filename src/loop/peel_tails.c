// Gives whole tiles a copy of their code without the `peel` guards, and leaves no tail marked. A
// serial loop over tiles is cut in two; any other tests each tile once.
//
//   for o in range(22):                       for o in range(21):
//       for i in unroll(6):                       for i in unroll(6):
//           if peel(6*o + i < 128):    ->             y[6*o + i] = 0
//               y[6*o + i] = 0                for o in range(1):
//                                                 for i in unroll(6):
//                                                     if i < 2:
//                                                         y[6*o + i + 126] = 0
#include "ir/polynomial.h"
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"
#include "text/text.h"

enum { MAX_NESTED_PEELS = 2 }; // each doubles the code inside it

// The hints that one test decides.
typedef struct Peel {
  const Expr *whole; // all of the tile is inside
  ExprList hints;
} Peel;

typedef struct Search {
  Context *c;
  const Facts *facts;
  const Expr *home; // the variable of the loop in which the test would be
  Peel found;
} Search;

// What lies between that loop and a hint.
typedef struct Path {
  StmtList loops;
  ExprList bound; // the variables of those loops, and of lets
} Path;

// The test of the hint's whole tile, or NULL if the hint belongs to another loop.
static const Expr *whole_test(const Search *search, Path path, const Expr *hint) {
  Context *c = search->c;
  if (!expr_uses(c, hint, search->home)) return NULL;
  ExprList variables = {0}, extents = {0};
  bool in_serial_loop = false;
  FOR_EACH (s, path.loops) {
    if (!expr_uses(c, hint, s->loop.variable)) continue;
    if (in_serial_loop) return NULL;
    in_serial_loop = !loop_is_tile(&s->loop);
    PUSH(c, variables, s->loop.variable);
    PUSH(c, extents, s->loop.extent);
  }
  if (!variables.count) return NULL;
  const Expr *whole = condition_throughout(c, search->facts, hint->value, true, variables, extents);
  return expr_uses_any(c, whole, path.bound) ? NULL : whole;
}

static void search_list(Search *search, Path path, StmtList list) {
  Context *c = search->c;
  FOR_EACH (s, list) {
    if (stmt_variable(s)) PUSH(c, path.bound, stmt_variable(s));
    if (s->kind == STMT_IF) {
      FOR_EACH (hint, expr_find(c, s->branch.condition, EXPR_PEEL)) {
        const Expr *whole = whole_test(search, path, hint);
        if (!search->found.whole) search->found.whole = whole;
        if (whole && whole == search->found.whole) PUSH_UNIQUE(c, search->found.hints, hint);
      }
    }
    Path inner = path;
    if (s->kind == STMT_LOOP) {
      PUSH(c, inner.loops, s);
      PUSH(c, inner.bound, s->loop.variable);
    }
    FOR_EACH (body, stmt_bodies(c, s)) search_list(search, inner, body);
  }
}

static StmtList without_guards(Context *c, Peel peel, StmtList body) {
  ExprList truths = {0};
  FOR_RANGE (i, peel.hints.count) PUSH(c, truths, expr_bool(c, true));
  return stmts_substitute(c, body, peel.hints, truths);
}

// Where only one tile can be partial, this is the distance from it: an index that is 0 there.
// Otherwise NULL.
static const Expr *distance_from_tail(Context *c, const Facts *facts, const Expr *whole) {
  const Expr *excess = condition_excess(c, whole);
  if (!excess || expr_is_constant(excess)) return NULL;
  return prove(c, facts, quote(c, "_1 <= 0", excess)) ? excess : NULL;
}

// Takes from an inequality the multiple of `zero` that cancels the tile's start.
static const Expr *pin(Context *c, const Expr *condition, const Expr *zero) {
  const Expr *excess = condition_excess(c, condition), *multiple, *rest;
  if (!zero || !excess) return condition;
  int64_t constant = polynomial_constant(zero);
  polynomial_divide(c, excess, expr_offset(c, zero, -constant), &multiple, &rest);
  return quote(c, "_1 - _2*_3 < 0", excess, multiple, zero);
}

static StmtList with_guards(Context *c, const Facts *facts, Peel peel, StmtList body) {
  const Stmt *outer = only_guard(body);
  if (outer)
    facts = facts_assume(c, facts, expr_transform(c, outer->branch.condition, drop_hint, NULL));
  const Expr *zero = distance_from_tail(c, facts, peel.whole);
  ExprList guards = {0};
  FOR_EACH (hint, peel.hints) PUSH(c, guards, pin(c, hint->value, zero));
  return stmts_substitute(c, body, peel.hints, guards);
}

static StmtList peel_list(Context *c, const Facts *facts, StmtList list, void *data);

// Finds the first peel that belongs in `loop` and that `facts` leave open, and resolves those
// before it. `room` counts the peels that may still nest here.
static Peel next_peel(Context *c, const Facts *facts, Loop *loop, int room) {
  if (!room || loop_is_tile(loop)) return (Peel){0};
  for (;;) {
    Search search = {c, facts, loop->variable, {0}};
    search_list(&search, (Path){0}, loop->body);
    Peel peel = search.found;
    if (peel.whole && prove(c, facts, peel.whole))
      loop->body = without_guards(c, peel, loop->body);
    else if (peel.whole && prove(c, facts, expr_unary(c, EXPR_NOT, peel.whole)))
      loop->body = with_guards(c, facts, peel, loop->body);
    else
      return peel;
  }
}

// The body of `loop`, with a test for each of its peels. `facts` are those inside it.
static StmtList test_tiles(Context *c, const Facts *facts, Loop loop, int room) {
  Peel peel = next_peel(c, facts, &loop, room);
  if (!peel.whole) return peel_list(c, facts, loop.body, &room);
  Loop whole = loop, tail = loop;
  whole.body = without_guards(c, peel, loop.body);
  tail.body = with_guards(c, facts, peel, loop.body);
  const Expr *partial = expr_unary(c, EXPR_NOT, peel.whole);
  StmtList then = test_tiles(c, facts_assume(c, facts, peel.whole), whole, room - 1);
  StmtList otherwise = test_tiles(c, facts_assume(c, facts, partial), tail, room - 1);
  return stmt_list(c, stmt_if(c, peel.whole, then, otherwise));
}

static StmtList peel_loop(Context *c, const Facts *facts, Loop loop, int room) {
  const Facts *inside = facts_loop(c, facts, loop.variable, loop.extent);
  bool can_be_cut = loop.kind == LOOP_SERIAL && !stmts_break(loop.body);
  Peel peel = can_be_cut ? next_peel(c, inside, &loop, room) : (Peel){0};
  Bound bound = peel.whole ? condition_bound(c, peel.whole, loop.variable) : (Bound){0};
  if (!bound.is_upper)
    return stmt_list(c, loop_with(c, loop, loop.extent, test_tiles(c, inside, loop, room)));

  Loop whole = loop, tail = loop;
  whole.extent = simplify(c, facts, expr_min(c, bound.limit, loop.extent));
  whole.body = without_guards(c, peel, loop.body);
  tail.body = with_guards(c, inside, peel, loop.body);
  const Expr *begin = simplify(c, facts, quote(c, "max(_1, 0)", whole.extent));
  StmtList result = peel_loop(c, facts, whole, room - 1);
  APPEND(c, result, peel_loop(c, facts, loop_slice(c, tail, begin, loop.extent)->loop, room - 1));
  return result;
}

static StmtList peel_list(Context *c, const Facts *facts, StmtList list, void *data) {
  const int *room = data;
  StmtList result = {0};
  FOR_EACH (s, list) {
    if (s->kind == STMT_LOOP)
      APPEND(c, result, peel_loop(c, facts, s->loop, *room));
    else
      PUSH(c, result, change_bodies(c, facts, s, peel_list, data));
    facts = stmt_facts_after(c, facts, s);
  }
  return result;
}

static const Expr *drop_tail_hint(Context *c, const Expr *e, void *unused) {
  return e->kind == EXPR_LIKELY ? e : drop_hint(c, e, unused);
}

static const Kernel *peel_tails(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  int room = MAX_NESTED_PEELS;
  StmtList body = peel_list(c, symbols_facts(c, kernel->sizes), kernel->body, &room);
  return kernel_with_body(c, kernel, stmts_transform_exprs(c, body, drop_tail_hint, NULL));
}

const Pass pass_peel_tails = {
    .name = "peel-tails",
    .summary = "Gives whole tiles a copy of their code without guards",
    .essential = true,
    .on_kernel = peel_tails,
};
