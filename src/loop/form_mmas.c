// Gives each nest that is tensorized for a tensor core to its instructions. The unrolled loops
// around it go too, so that a warp loads each fragment once for all the tiles that use it.
//
//   for j in unroll(2):                            a = ldmatrix_x4(address(x, ...))
//       for sum in unroll(4):                      b = ldmatrix_x2(address(w, ...))
//           for k in tensorize("mma_float16", 16): sums = mma_float16(a, b, y[ramp(0, 1, 4)])
//               y[4*j + sum] += ...          ->    y[ramp(0, 1, 4)] = sums
//                                                  b_2 = ldmatrix_x2(address(w, ...)) ...
//
// A nest stays as it is, and form-dots unrolls it, if the target has no tensor cores or if some
// thread of a warp might not come to it.
#include "ir/mma.h"
#include "loop/gpu/team.h"
#include "loop/passes.h"
#include "loop/statements.h"

typedef struct Place {
  Namer *namer;
  MmaNest nest;    // its thread, once that is bound
  ExprList lets;   // in which the threads of a warp may differ
  Map *fragments;  // the variables of those that are loaded by now, by instruction and address
  bool is_divided; // the threads of a warp may not all be here
} Place;

static bool holds_mma(Context *c, const Stmt *s) {
  FOR_EACH (loop, stmts_find(c, stmt_list(c, s), STMT_LOOP))
    if (loop->loop.kind == LOOP_TENSORIZED && mma_named(loop->loop.instruction)) return true;
  return false;
}

static const Expr *add_instruction(Context *c, Place at, const Instruction *op, const char *wish,
                                   ExprList operands, StmtList *result) {
  const Expr *variable =
      expr_variable(c, namer_fresh(c, at.namer, wish), op->result.type, op->result.lanes);
  PUSH(c, *result, stmt_instruction(c, op, variable, operands));
  return variable;
}

static const Expr *load_fragment(Context *c, Place at, Fragment fragment, StmtList *result) {
  Map *loaded = map_get(at.fragments, fragment.load);
  if (!loaded) map_put(c, at.fragments, fragment.load, loaded = NEW(c, Map));
  if (!map_get(loaded, fragment.address))
    map_put(c, loaded, fragment.address,
            add_instruction(c, at, fragment.load, "fragment",
                            LIST_OF(c, ExprList, fragment.address), result));
  return map_get(loaded, fragment.address);
}

static bool is_shared_by_warp(Context *c, Place at, Fragment fragment) {
  return fragment.address->buffer->scope == SCOPE_SHARED &&
         !expr_uses_any(c, fragment.address, at.lets);
}

static bool match(Context *c, Place *at, const Facts *facts, const Stmt *s, Mma *mma) {
  const Stmt *terms =
      s->kind == STMT_LOOP && s->loop.body.count == 1 ? s->loop.body.items[0] : NULL;
  if (!terms || terms->kind != STMT_LOOP || terms->loop.kind != LOOP_TENSORIZED) return false;
  MmaNest *nest = &at->nest;
  nest->op = mma_named(terms->loop.instruction);
  if (!nest->op || !nest->thread || at->is_divided || !expr_is(s->loop.extent, MMA_SUMS) ||
      !expr_is(terms->loop.extent, MMA_TERMS) || terms->loop.body.count != 1 ||
      terms->loop.body.items[0]->kind != STMT_STORE)
    return false;
  nest->facts = stmt_facts_inside(c, stmt_facts_inside(c, facts, s, 0), terms, 0);
  nest->sum = s->loop.variable;
  nest->term = terms->loop.variable;
  nest->store = terms->loop.body.items[0];
  return !mma_match(c, nest, mma) && mma->sums->scope == SCOPE_LOCAL &&
         is_shared_by_warp(c, *at, mma->a) && is_shared_by_warp(c, *at, mma->b);
}

static void add_mma(Context *c, Place at, Mma mma, StmtList *result) {
  const Expr *run = expr_ramp(c, mma.first, expr_index(c, 1), MMA_SUMS);
  const Expr *sums = expr_load(c, mma.sums, LIST_OF(c, ExprList, run));
  const Expr *a = load_fragment(c, at, mma.a, result), *b = load_fragment(c, at, mma.b, result);
  const Expr *next =
      add_instruction(c, at, at.nest.op, "sums", LIST_OF(c, ExprList, a, b, sums), result);
  PUSH(c, *result, stmt_store(c, sums, next));
}

static Place place_inside(Context *c, Place at, const Stmt *s) {
  if (thread_axis(s) == 0) {
    at.nest.thread = s->loop.variable;
    at.nest.threads = s->loop.extent->constant.integer;
  } else if (at.nest.thread) {
    const Expr *e = stmt_expression(s, 0);
    at.is_divided |= s->kind == STMT_WHILE || (s->kind == STMT_LOOP && stmts_break(s->loop.body)) ||
                     expr_uses_any(c, e, at.lets) || !is_same_in_warp(c, &at.nest, e);
  }
  return at;
}

static StmtList form_list(Context *c, const Facts *facts, StmtList list, void *data);

static void add_statements(Context *c, Place *at, const Facts *facts, StmtList list,
                           StmtList *result) {
  FOR_EACH (s, list) {
    Mma mma;
    if (match(c, at, facts, s, &mma)) {
      add_mma(c, *at, mma, result);
    } else if (s->kind == STMT_LOOP && s->loop.kind == LOOP_UNROLLED && holds_mma(c, s) &&
               !stmts_break(s->loop.body)) {
      FOR_RANGE (i, s->loop.extent->constant.integer) {
        StmtList copy = stmts_substitute_one(c, s->loop.body, s->loop.variable, expr_index(c, i));
        add_statements(c, at, facts, rename_bindings(c, at->namer, copy), result);
      }
    } else {
      Place inner = holds_mma(c, s) ? place_inside(c, *at, s) : *at;
      PUSH(c, *result, holds_mma(c, s) ? change_bodies(c, facts, s, form_list, &inner) : s);
      at->fragments = NEW(c, Map); // it may have changed what they were loaded from
    }
    if (stmt_variable(s) && at->nest.thread) PUSH(c, at->lets, stmt_variable(s));
  }
}

static StmtList form_list(Context *c, const Facts *facts, StmtList list, void *data) {
  Place at = *(const Place *)data;
  at.fragments = NEW(c, Map);
  StmtList result = {0};
  add_statements(c, &at, facts, list, &result);
  return result;
}

static const Kernel *form_mmas(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (!kernel->on_device || !context->target->gpu->has_tensor_cores) return kernel;
  Namer namer = kernel_namer(c, kernel);
  const Facts *facts = symbols_facts(c, kernel->sizes);
  return kernel_with_body(c, kernel, form_list(c, facts, kernel->body, &(Place){.namer = &namer}));
}

const Pass pass_form_mmas = {
    .name = "form-mmas",
    .summary = "Replaces the nests that are tensorized for tensor cores by their instructions",
    .on_kernel = form_mmas,
};
