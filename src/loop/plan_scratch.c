// Gives every allocation that is not on the stack a place in one scratch parameter. Buffers lie one
// above another while they live; those in a parallel loop lie in their worker's slice.
//
//   for i in parallel(n):
//       t = allocate(float32[100])
// becomes, with 448*workers bytes of `scratch`,
//   for i in parallel(n):
//       t = allocate(float32[100], at=address(scratch, 448*worker()))
//
// In a launch each block has a slice, and its buffers never overlap, since no barrier would know.
//
// When the local buffers would overflow the target's stack, the largest go to scratch too.
#include "base/integer.h"
#include "ir/spell.h"
#include "loop/gpu/team.h"
#include "loop/passes.h"
#include "loop/statements.h"
#include "text/text.h"

enum { ALIGNMENT = 64 };

typedef struct Plan {
  const Facts *symbols;
  ExprList sizes;        // the kernel's, which are all that an offset may use
  const Buffer *scratch; // NULL while only its size is wanted
} Plan;

// Where the statement at hand stands.
typedef struct Position {
  ExprList variables, extents; // of the enclosing loops
  const Expr *base;            // where the worker's slice starts; NULL outside parallel loops
  const Expr *top;             // the first free byte, counted from there
  bool in_launch;
} Position;

typedef struct Placed {
  StmtList statements;
  const Expr *peak; // the highest `top`
} Placed;

static bool uses_only_sizes(Context *c, const Plan *plan, const Expr *e) {
  FOR_EACH (variable, expr_find(c, e, EXPR_VARIABLE))
    if (!CONTAINS(plan->sizes, variable)) return false;
  return !(e->holds & (HOLDS_LOAD | HOLDS_CHECK));
}

// The most that `e` can be in any iteration, in terms of the kernel's sizes; or NULL.
static const Expr *upper_bound(Context *c, const Facts *facts, const Plan *plan, Position at,
                               const Expr *e) {
  if (uses_only_sizes(c, plan, e)) return e;
  const Expr *high = range_over(c, plan->symbols, e, at.variables, at.extents).high;
  if (high && uses_only_sizes(c, plan, high)) return quote(c, "max(_1, 0)", high);
  int64_t limit = facts_interval(c, facts, e).high;
  return limit == INT64_MAX ? NULL : expr_index(c, integer_max(limit, 0));
}

static const Expr *aligned_bytes(Context *c, const Facts *facts, const Plan *plan, Position at,
                                 const Buffer *buffer) {
  const Expr *span = upper_bound(c, facts, plan, at, buffer_span(c, buffer));
  if (!span)
    fail(c, ERROR_UNSUPPORTED,
         "the size of `%s`, (%s), has no bound that is known before the kernel runs; make it "
         "depend only on the kernel's sizes and loops",
         buffer->name, spell_exprs(c, buffer->shape));
  const Expr *bytes = expr_scale(c, span, (int64_t)dtype_bytes(buffer->type) * buffer->lanes);
  bytes = expr_scale(c, expr_ceil_div(c, bytes, expr_index(c, ALIGNMENT)), ALIGNMENT);
  return simplify(c, plan->symbols, bytes);
}

static Placed place_list(Context *c, const Facts *facts, Plan *plan, Position at, StmtList list);

static const Expr *higher(Context *c, const Plan *plan, const Expr *a, const Expr *b) {
  return simplify(c, plan->symbols, expr_max(c, a, b));
}

// The size of a slice must be known before anything can be placed in it.
static Placed place_in_slices(Context *c, const Facts *facts, Plan *plan, Position at,
                              StmtList body, const Expr *number, const Expr *count) {
  const Expr *base = at.base ? at.base : expr_index(c, 0), *start = at.top;
  at.base = at.top = expr_index(c, 0);
  const Expr *slice = place_list(c, facts, plan, at, body).peak;
  at.base = quote(c, "_1 + _2 + _3*_4", base, start, number, slice);
  return (Placed){place_list(c, facts, plan, at, body).statements,
                  quote(c, "_1 + _2*_3", start, count, slice)};
}

static Placed place_body(Context *c, const Facts *facts, Plan *plan, Position at, const Stmt *s,
                         StmtList body) {
  if (s->kind == STMT_LOOP && s->loop.kind == LOOP_PARALLEL && !at.base)
    return place_in_slices(c, facts, plan, at, body, expr_worker(c), symbol_workers(c).variable);
  if (grid_axis(s) < 0 || !stmts_need_scratch(c, body)) return place_list(c, facts, plan, at, body);
  const Expr *blocks =
      upper_bound(c, facts, plan, at, expr_max(c, s->loop.extent, expr_index(c, 0)));
  EXPECT(c, blocks);
  at.in_launch = true;
  return place_in_slices(c, facts, plan, at, body, s->loop.variable, blocks);
}

static Placed place_nested(Context *c, const Facts *facts, Plan *plan, Position at, const Stmt *s) {
  if (s->kind == STMT_LOOP) {
    PUSH(c, at.variables, s->loop.variable);
    PUSH(c, at.extents, s->loop.extent);
  }
  BodyList bodies = stmt_bodies(c, s), changed = {0};
  const Expr *peak = at.top;
  FOR_RANGE (i, bodies.count) {
    const Facts *inside = stmt_facts_inside(c, facts, s, i);
    Placed placed = place_body(c, inside, plan, at, s, bodies.items[i]);
    PUSH(c, changed, placed.statements);
    peak = higher(c, plan, peak, placed.peak);
  }
  return (Placed){stmt_list(c, stmt_rebuild(c, s, stmt_expressions(c, s), changed)), peak};
}

static Placed place_list(Context *c, const Facts *facts, Plan *plan, Position at, StmtList list) {
  Placed result = {.peak = at.top};
  FOR_EACH (s, list) {
    if (s->kind == STMT_ALLOCATE && !s->allocate.address &&
        s->allocate.buffer->scope == SCOPE_GLOBAL) {
      const Expr *offset = at.base ? expr_add(c, at.base, at.top) : at.top;
      at.top = expr_add(c, at.top, aligned_bytes(c, facts, plan, at, s->allocate.buffer));
      result.peak = higher(c, plan, result.peak, at.top);
      if (plan->scratch)
        s = stmt_allocate(c, s->allocate.buffer, expr_address(c, plan->scratch, offset));
    } else if (stmt_body(s, 0)) {
      Placed nested = place_nested(c, facts, plan, at, s);
      result.peak = higher(c, plan, result.peak, nested.peak);
      if (at.in_launch) at.top = result.peak;
      s = nested.statements.items[0];
    }
    PUSH(c, result.statements, s);
    facts = stmt_facts_after(c, facts, s);
  }
  return result;
}

static int64_t stack_bytes(Context *c, const Stmt *s) {
  if (s->kind != STMT_ALLOCATE || s->allocate.address) return 0;
  const Buffer *buffer = s->allocate.buffer;
  if (buffer->scope != SCOPE_LOCAL) return 0;
  return buffer_span(c, buffer)->constant.integer * dtype_bytes(buffer->type) * buffer->lanes;
}

static int64_t stack_peak(Context *c, StmtList list) {
  int64_t top = 0, peak = 0;
  FOR_EACH (s, list) {
    top += stack_bytes(c, s);
    peak = integer_max(peak, top);
    bool is_copied =
        s->kind == STMT_LOOP && s->loop.kind == LOOP_UNROLLED && expr_is_constant(s->loop.extent);
    int64_t copies = is_copied ? s->loop.extent->constant.integer : 1;
    FOR_EACH (body, stmt_bodies(c, s)) peak = integer_max(peak, top + copies * stack_peak(c, body));
  }
  return peak;
}

// The largest go first, so that a tile's accumulators stay.
static StmtList fit_stack(Context *c, StmtList body, int64_t limit) {
  while (stack_peak(c, body) > limit) {
    const Stmt *largest = NULL;
    FOR_EACH (s, stmts_find(c, body, STMT_ALLOCATE))
      if (s->allocate.buffer->lanes == 1 &&
          stack_bytes(c, s) > (largest ? stack_bytes(c, largest) : 0))
        largest = s;
    if (!largest) break;
    const Buffer *buffer = largest->allocate.buffer;
    body = stmts_replace_buffer(c, body, buffer, buffer_in_scope(c, buffer, SCOPE_GLOBAL));
  }
  return body;
}

// A scratch parameter that the text has given becomes one more allocation, unless it is just bytes
// and all that is needed.
static void absorb_scratch(Context *c, Kernel *kernel) {
  if (!kernel->parameters.count || LAST(kernel->parameters).role != ROLE_SCRATCH) return;
  const Buffer *given = LAST(kernel->parameters).buffer;
  if (buffer_is_bytes(given) && !stmts_need_scratch(c, kernel->body)) return;
  StmtList body = stmt_list(c, stmt_allocate(c, given, NULL));
  APPEND(c, body, kernel->body);
  kernel->body = body;
  kernel->parameters = SLICE(kernel->parameters, 0, kernel->parameters.count - 1);
}

static const Kernel *plan_scratch(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Kernel draft = *kernel;
  if (!kernel->on_device) draft.body = fit_stack(c, kernel->body, context->target->stack_bytes);
  absorb_scratch(c, &draft);
  if (!stmts_need_scratch(c, draft.body)) return kernel;

  Symbol workers = symbol_workers(c);
  Plan plan = {0};
  FOR_EACH (size, kernel->sizes) PUSH(c, plan.sizes, size.variable);
  SymbolList symbols = kernel->sizes;
  PUSH(c, symbols, workers);
  plan.symbols = symbols_facts(c, symbols);
  Position start = {.top = expr_index(c, 0)};
  const Expr *bytes = place_list(c, plan.symbols, &plan, start, draft.body).peak;

  Namer namer = kernel_namer(c, kernel);
  plan.scratch = buffer_make(c, (Buffer){.name = namer_fresh(c, &namer, "scratch"),
                                         .type = DTYPE_UINT8,
                                         .shape = LIST_OF(c, ExprList, bytes)});
  draft.body = place_list(c, plan.symbols, &plan, start, draft.body).statements;
  PUSH(c, draft.parameters, (Parameter){plan.scratch, ROLE_SCRATCH});
  if (expr_uses(c, bytes, workers.variable) && !CONTAINS(plan.sizes, workers.variable))
    draft.sizes = symbols;
  return CLONE(c, &draft);
}

const Pass pass_plan_scratch = {
    .name = "plan-scratch",
    .summary = "Places a kernel's allocations in its scratch parameter",
    .essential = true,
    .on_kernel = plan_scratch,
};
