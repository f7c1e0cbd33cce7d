// Runs the fills of a loop's shared tiles ahead of the steps that use them, wherever the tiles are
// a ring of stages, as `pipeline` makes them. A step then needs one barrier: it tells the threads
// that this stage is filled, and that the one before is free.
//
//   for k in range(n):                    for k in range(2):
//       t[k % 3, thread] = x[k, thread]       if k < n: t[k, thread] = x[k, thread]
//       barrier()                   ->    for k in range(n):
//       ... t[k % 3, ...] ...                 barrier()
//                                             if k + 2 < n: t[(k + 2) % 3, thread] = x[k + 2,
//                                             thread]
//                                             ... t[k % 3, ...] ...
//
// Where the target has asynchronous copies, the plain moves among the fills become those. Each step
// commits one group, even an empty one, and waits until only later steps' groups are left.
#include "ir/instruction.h"
#include "ir/polynomial.h"
#include "loop/gpu/team.h"
#include "loop/passes.h"
#include "loop/statements.h"

// A loop's body, without the barriers before and after its fills.
typedef struct Steps {
  StmtList fills, rest;
  int64_t stages;
} Steps;

// The number of stages, if each iteration keeps to its own stage of the buffer; else 0.
static int64_t ring_stages(Context *c, const Facts *facts, const Loop *loop, const Buffer *buffer) {
  if (buffer->scope != SCOPE_SHARED || !buffer->shape.count) return 0;
  const Expr *stages = buffer->shape.items[0];
  const Expr *stage = simplify(c, facts, expr_floor_mod(c, loop->variable, stages));
  FOR_EACH (s, stmts_find(c, loop->body, STMT_ALLOCATE))
    if (s->allocate.buffer == buffer) return 0;
  FOR_EACH (address, stmts_find_exprs(c, loop->body, EXPR_ADDRESS))
    if (address->buffer == buffer) return 0;
  FOR_EACH (access, stmts_find_exprs(c, loop->body, EXPR_LOAD))
    if (access->buffer == buffer && simplify(c, facts, access->indices.items[0]) != stage) return 0;
  return expr_is_constant(stages) ? stages->constant.integer : 0;
}

// Whether the statement only fills rings of so many stages, from what the loop does not change.
static bool is_fill(Context *c, const Facts *facts, const Loop *loop, const Stmt *s,
                    int64_t *stages) {
  StmtList alone = stmt_list(c, s);
  BufferList rings = outer_writes(c, alone), changing = outer_writes(c, loop->body);
  if (!rings.count || needs_team(c, s) || stmt_variable(s)) return false;
  FOR_EACH (load, stmts_reads(c, alone))
    if (CONTAINS(changing, load->buffer)) return false;
  FOR_EACH (ring, rings) {
    int64_t own = ring_stages(c, facts, loop, ring);
    if (own < 2 || (*stages && own != *stages)) return false;
    *stages = own;
  }
  return true;
}

static void skip_barrier(StmtList *list) {
  if (list->count && list->items[0]->kind == STMT_BARRIER) take_first(list);
}

static Steps find_steps(Context *c, const Facts *facts, const Loop *loop) {
  Steps steps = {.rest = loop->body};
  skip_barrier(&steps.rest);
  while (steps.rest.count && is_fill(c, facts, loop, steps.rest.items[0], &steps.stages))
    PUSH(c, steps.fills, take_first(&steps.rest));
  skip_barrier(&steps.rest);
  FOR_EACH (ring, outer_writes(c, steps.fills))
    if (stmts_write_to(c, steps.rest, ring)) return (Steps){0};
  return steps;
}

// Asynchronous copies.

// The load of `load if condition else 0`, however that nests; NULL for any other value.
static const Expr *load_or_zero(Context *c, const Expr *value, const Expr **condition) {
  const Expr *zero = expr_integer(c, value->type, 0);
  *condition = expr_bool(c, true);
  while (value->kind == EXPR_CONDITIONAL && (value->then == zero || value->otherwise == zero)) {
    bool is_negated = value->then == zero;
    const Expr *test = is_negated ? expr_unary(c, EXPR_NOT, value->condition) : value->condition;
    *condition = expr_and(c, *condition, test);
    value = is_negated ? value->otherwise : value->then;
  }
  return value->kind == EXPR_LOAD && expr_is_pure(*condition) ? value : NULL;
}

// The address of the first of the neighbours that the lanes reach; NULL if they are none.
static const Expr *first_address(Context *c, const Facts *facts, const Expr *access,
                                 const Expr *lane) {
  const Expr *offset = simplify(c, facts, buffer_offset(c, access->buffer, access->indices)),
             *slope;
  if (!expr_is_pure(offset) || access->lanes > 1) return NULL;
  if (lane && !(polynomial_linear(c, offset, lane, &slope, &offset) && expr_is(slope, 1)))
    return NULL;
  return expr_address(c, access->buffer, offset);
}

// The copy that does what a store does, or a vectorized loop around one; or NULL.
static const Stmt *as_copy(Context *c, const Facts *facts, const Stmt *s) {
  const Expr *lane = NULL, *count = expr_index(c, 1), *condition;
  if (s->kind == STMT_LOOP && s->loop.body.count == 1 && expr_is_constant(s->loop.extent)) {
    lane = s->loop.variable;
    count = s->loop.extent;
    facts = stmt_facts_inside(c, facts, s, 0);
    s = s->loop.body.items[0];
  }
  if (s->kind != STMT_STORE || stmt_target(s)->buffer->scope != SCOPE_SHARED) return NULL;
  const Expr *load = load_or_zero(c, s->store.value, &condition);
  if (!load || load->buffer->scope != SCOPE_GLOBAL || load->type == DTYPE_BOOL) return NULL;
  int64_t bits = count->constant.integer * 8 * dtype_bytes(load->type);
  condition = simplify(c, facts, condition);
  const Expr *to = first_address(c, facts, s->store.target, lane);
  const Expr *from = first_address(c, facts, load, lane);
  if ((bits != 32 && bits != 64 && bits != 128) || !to || !from ||
      (lane && expr_uses(c, condition, lane)))
    return NULL;
  return instruction_call(c, "copy_async", LIST_OF(c, ExprList, to, from, count, condition));
}

static StmtList form_copies(Context *c, const Facts *facts, StmtList list, void *unused) {
  StmtList result = {0};
  FOR_EACH (s, list) {
    bool is_vector = s->kind == STMT_LOOP && s->loop.kind == LOOP_VECTORIZED;
    const Stmt *copy = is_vector || s->kind == STMT_STORE ? as_copy(c, facts, s) : NULL;
    PUSH(c, result, copy ? copy : is_vector ? s : change_bodies(c, facts, s, form_copies, unused));
  }
  return result;
}

// Two copies to one element could land in either order, so each ring must have a single store.
static bool stores_once(Context *c, StmtList fills) {
  return stmts_find(c, fills, STMT_STORE).count == outer_writes(c, fills).count;
}

// The pipeline.

static StmtList fills_ahead(Context *c, const Loop *loop, StmtList fills, int64_t lead) {
  const Expr *step = expr_offset(c, loop->variable, lead);
  return guard(c, expr_lt(c, step, loop->extent),
               stmts_substitute_one(c, fills, loop->variable, step));
}

static StmtList pipeline(Context *c, const Facts *facts, const Stmt *s, void *has_async_copy) {
  if (s->kind != STMT_LOOP || s->loop.kind != LOOP_SERIAL || !needs_team(c, s) ||
      !expr_is_pure(s->loop.extent) || stmts_break(s->loop.body))
    return stmt_list(c, s);
  const Loop *loop = &s->loop;
  const Facts *inside = stmt_facts_inside(c, facts, s, 0);
  Steps steps = find_steps(c, inside, loop);
  if (!steps.fills.count) return stmt_list(c, s);
  if (*(bool *)has_async_copy && stores_once(c, steps.fills))
    steps.fills = form_copies(c, inside, steps.fills, NULL);

  StmtList commit = {0}, body = {0};
  if (stmts_find(c, steps.fills, STMT_INSTRUCTION).count) {
    ExprList later = LIST_OF(c, ExprList, expr_index(c, steps.stages - 2));
    commit = stmt_list(c, instruction_call(c, "commit_copies", (ExprList){0}));
    PUSH(c, body, instruction_call(c, "await_copies", later));
  }
  PUSH(c, body, stmt_barrier(c));
  APPEND(c, body, stmts_joined(c, fills_ahead(c, loop, steps.fills, steps.stages - 1), commit));
  APPEND(c, body, steps.rest);
  Loop prologue = {loop->variable, expr_index(c, steps.stages - 1), LOOP_SERIAL,
                   .body = stmts_joined(c, fills_ahead(c, loop, steps.fills, 0), commit)};
  // What came before may still be reading the rings' memory.
  return LIST_OF(c, StmtList, stmt_barrier(c), stmt_loop(c, prologue), loop_with_body(c, s, body));
}

static const Kernel *pipeline_loops(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (!kernel->on_device) return kernel;
  bool has_async_copy = context->target->gpu->has_async_copy;
  const Facts *facts = symbols_facts(c, kernel->sizes);
  return kernel_with_body(c, kernel,
                          stmts_transform(c, facts, kernel->body, pipeline, &has_async_copy));
}

const Pass pass_pipeline_loops = {
    .name = "pipeline-loops",
    .summary = "Fills the stages of a ring of shared tiles ahead of their use",
    .on_kernel = pipeline_loops,
};
