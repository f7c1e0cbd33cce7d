// Turns a local buffer that is accessed only at constant offsets into variables (buffers of rank
// 0), which the C compiler keeps in registers.
//
//   acc = allocate(float32[16], "local")            acc_0 = allocate(float32x8[()], "local")
//   acc[ramp(0, 1, 8)] = a                  ->      acc_8 = allocate(float32x8[()], "local")
//   acc[ramp(8, 1, 8)] = b                          acc_0[()] = a
//                                                   acc_8[()] = b
//
// If only some loop accesses it so, as a sum does before an epilogue that is serial, the variables
// are loaded before that loop and stored after it.
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

// The accesses to one buffer in some statements, and the variables that stand for them.
typedef struct Promotion {
  ExprList accesses, variables;
  Map variable_of;
  StmtList allocations;
} Promotion;

// The first element of a scalar or contiguous access, if that is a constant; else -1.
static int64_t first_element(const Expr *access) {
  const Expr *index = access->indices.items[0];
  if (index->kind == EXPR_RAMP && expr_is(index->stride, 1)) index = index->base;
  return expr_is_constant(index) ? index->constant.integer : -1;
}

static bool overlap(const Expr *a, const Expr *b) {
  return first_element(a) < first_element(b) + b->lanes &&
         first_element(b) < first_element(a) + a->lanes;
}

// Returns false unless any two accesses are the same or apart, and all end by `limit`.
static bool find_accesses(Context *c, StmtList list, const Buffer *buffer, int64_t limit,
                          Promotion *p) {
  FOR_EACH (access, stmts_find_exprs(c, list, EXPR_LOAD)) {
    if (access->buffer != buffer) continue;
    if (first_element(access) < 0 || first_element(access) + access->lanes > limit) return false;
    FOR_EACH (other, p->accesses)
      if (overlap(access, other)) return false;
    PUSH(c, p->accesses, access);
  }
  return true;
}

static void make_variables(Context *c, Namer *namer, Promotion *p) {
  FOR_EACH (access, p->accesses) {
    const char *wish = format(c, "%s_%lld", access->buffer->name, (long long)first_element(access));
    const Buffer *variable = buffer_make(c, (Buffer){.name = namer_fresh(c, namer, wish),
                                                     .type = access->type,
                                                     .lanes = access->lanes,
                                                     .scope = SCOPE_LOCAL});
    PUSH(c, p->allocations, stmt_allocate(c, variable, NULL));
    PUSH(c, p->variables, expr_load(c, variable, (ExprList){0}));
    map_put(c, &p->variable_of, access, LAST(p->variables));
  }
}

static const Expr *blend(Context *c, const Expr *active, const Expr *inside, const Expr *outside) {
  return expr_ternary(c, EXPR_SELECT, lanes_below(c, NULL, active, inside->lanes), inside, outside);
}

static const Expr *promote_partial_read(Context *c, const Expr *e, void *data) {
  const Promotion *p = data;
  if (e->kind != EXPR_PARTIAL || !map_get(&p->variable_of, e->access)) return e;
  return blend(c, e->active, e->access, expr_splat(c, expr_number(c, e->type, 0), e->lanes));
}

static StmtList promote_partial_write(Context *c, const Facts *facts, const Stmt *s, void *data) {
  (void)facts;
  const Promotion *p = data;
  if (s->kind == STMT_STORE && s->store.target->kind == EXPR_PARTIAL) {
    const Expr *access = stmt_target(s);
    if (map_get(&p->variable_of, access))
      s = stmt_store(c, access, blend(c, s->store.target->active, s->store.value, access));
  }
  return stmt_list(c, s);
}

static StmtList use_variables(Context *c, Promotion *p, StmtList list) {
  if (stmts_find_exprs(c, list, EXPR_PARTIAL).count) {
    list = stmts_transform(c, NULL, list, promote_partial_write, p);
    list = stmts_transform_exprs(c, list, promote_partial_read, p);
  }
  return stmts_substitute(c, list, p->accesses, p->variables);
}

typedef struct Subject {
  const Buffer *buffer;
  Namer *namer;
} Subject;

static StmtList promote_in_loops(Context *c, const Facts *facts, StmtList list, void *data) {
  const Subject *subject = data;
  int64_t extent = subject->buffer->shape.items[0]->constant.integer;
  StmtList result = {0};
  FOR_EACH (s, list) {
    StmtList loop = stmt_list(c, s);
    Promotion p = {0};
    if (s->kind != STMT_LOOP || s->loop.kind != LOOP_SERIAL ||
        !stmts_write_to(c, loop, subject->buffer) ||
        !find_accesses(c, loop, subject->buffer, extent, &p)) {
      PUSH(c, result, change_bodies(c, facts, s, promote_in_loops, data));
      continue;
    }
    make_variables(c, subject->namer, &p);
    APPEND(c, result, p.allocations);
    FOR_RANGE (i, p.accesses.count)
      PUSH(c, result, stmt_store(c, p.variables.items[i], p.accesses.items[i]));
    APPEND(c, result, use_variables(c, &p, loop));
    FOR_RANGE (i, p.accesses.count)
      PUSH(c, result, stmt_store(c, p.accesses.items[i], p.variables.items[i]));
  }
  return result;
}

static bool is_candidate(Context *c, const Stmt *s, StmtList scope) {
  if (s->kind != STMT_ALLOCATE || s->allocate.address) return false;
  const Buffer *buffer = s->allocate.buffer;
  if (buffer->scope != SCOPE_LOCAL || buffer->shape.count != 1) return false;
  FOR_EACH (address, stmts_find_exprs(c, scope, EXPR_ADDRESS))
    if (address->buffer == buffer) return false;
  return true;
}

static StmtList promote_list(Context *c, const Facts *facts, StmtList list, void *namer) {
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = take_first(&list);
    Promotion p = {0};
    if (!is_candidate(c, s, list)) {
      PUSH(c, result, change_bodies(c, facts, s, promote_list, namer));
    } else if (find_accesses(c, list, s->allocate.buffer, INT64_MAX, &p)) {
      make_variables(c, namer, &p);
      APPEND(c, result, p.allocations);
      list = use_variables(c, &p, list);
    } else {
      PUSH(c, result, s);
      list = promote_in_loops(c, facts, list, &(Subject){s->allocate.buffer, namer});
    }
  }
  return result;
}

static const Kernel *promote_locals(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Namer namer = kernel_namer(c, kernel);
  return kernel_with_body(c, kernel, promote_list(c, NULL, kernel->body, &namer));
}

const Pass pass_promote_locals = {
    .name = "promote-locals",
    .summary = "Turns small local buffers into variables",
    .on_kernel = promote_locals,
};
