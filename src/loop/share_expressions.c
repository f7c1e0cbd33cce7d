// Names each value that is needed more than once, just before its first use. In an unrolled tile
// that loads each vector once a step, and broadcasts each scalar only when its row's turn comes.
//
//   a[()] = fma(x[k], w[k], a[()])               x.value = x[k]
//   b[()] = fma(x[k], v[k], b[()])       ->      a[()] = fma(x.value, w[k], a[()])
//                                                b[()] = fma(x.value, v[k], b[()])
//
// One walk numbers the values and counts their uses; a second writes them out. A conditional
// expression whose branches need names of their own becomes an `if`.
#include "base/integer.h"
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

// An expression as it is evaluated at one time.
typedef struct Result Result;
typedef LIST(Result *) Results;

struct Result {
  const Expr *expr;
  Results operands;
  BufferList sources;  // the buffers that it reads
  const bool *is_open; // the scope in which it was computed has not ended
  int64_t time;
  int uses;
  const Expr *name;
};

// A statement over values.
typedef struct Step Step;
typedef LIST(Step) Steps;

struct Step {
  const Stmt *stmt;
  Results values;
  LIST(Steps) bodies;
};

typedef struct Sharer {
  Context *c;
  Namer namer;
  Map latest; // the last value of each expression
  bool *is_open;
  int64_t time;
  Map written;       // when each buffer last was
  int64_t last_loop; // when one last began or ended
  int64_t last_barrier;
  int64_t last_step; // when a tile last came back to one of its accumulators
} Sharer;

// Not what costs nothing, nor what later stages must see in place: ramps, and tests of indices.
static bool deserves_name(const Expr *e) {
  enum { LARGEST_ADDRESS = 7 }; // base + step*i + constant
  if (e->kind == EXPR_SPLAT) return !expr_is_constant(e->value);
  if (e->kind == EXPR_LOAD) return e->indices.count || e->buffer->scope != SCOPE_LOCAL;
  if (e->kind == EXPR_RAMP || e->kind == EXPR_ADDRESS || e->kind == EXPR_LIKELY ||
      !expr_operands(e).count)
    return false;
  if (e->lanes > 1 || !expr_is_pure(e)) return true;
  if (e->type == DTYPE_BOOL) return e->size > 4 * LARGEST_ADDRESS;
  bool is_sum = e->kind == EXPR_ADD || e->kind == EXPR_SUB || e->kind == EXPR_MUL;
  return e->type != DTYPE_INDEX || !is_sum || e->size > LARGEST_ADDRESS;
}

// What gets no name is written out again, and so uses its operands again.
static void use_again(Result *value) {
  value->uses++;
  if (!deserves_name(value->expr))
    FOR_EACH (operand, value->operands) use_again(operand);
}

static bool is_available(const Sharer *s, const Result *value) {
  if (!value || !*value->is_open) return false;
  // A vector that lived through a loop would take a register from it.
  if (value->expr->lanes > 1 && value->time <= s->last_loop) return false;
  // So would a broadcast that waited for a later step, and it is as cheap to load again.
  const Expr *scalar = value->expr->kind == EXPR_SPLAT ? value->expr->value : value->expr;
  if (scalar->kind == EXPR_LOAD && scalar->lanes == 1 && value->time <= s->last_step) return false;
  FOR_EACH (buffer, value->sources) {
    if (value->time <= map_get_integer(&s->written, buffer)) return false;
    if (value->time <= s->last_barrier && buffer->scope != SCOPE_LOCAL) return false;
  }
  return true;
}

static bool *open_scope(Sharer *s) {
  bool *outer = s->is_open;
  s->is_open = NEW(s->c, bool);
  *s->is_open = true;
  return outer;
}

static void close_scope(Sharer *s, bool *outer) {
  *s->is_open = false;
  s->is_open = outer;
}

static Result *number(Sharer *s, const Expr *e);

// A value that is used once, whatever else computes the same. Only its operands are shared.
static Result *number_operands(Sharer *s, const Expr *e) {
  Context *c = s->c;
  Result value = {.expr = e, .is_open = s->is_open, .uses = 1};
  if (e->kind == EXPR_LOAD) PUSH(c, value.sources, e->buffer);
  FOR_EACH (operand, expr_operands(e)) {
    bool is_branch = e->kind == EXPR_CONDITIONAL && value.operands.count;
    bool is_narrowed = e->kind == EXPR_PARTIAL && !value.operands.count;
    bool *outer = is_branch ? open_scope(s) : NULL;
    PUSH(c, value.operands, (is_narrowed ? number_operands : number)(s, operand));
    if (is_branch) close_scope(s, outer);
    FOR_EACH (buffer, LAST(value.operands)->sources) PUSH_UNIQUE(c, value.sources, buffer);
  }
  value.time = ++s->time;
  return CLONE(c, &value);
}

static Result *number(Sharer *s, const Expr *e) {
  Result *value = map_get(&s->latest, e);
  if (is_available(s, value)) {
    use_again(value);
    return value;
  }
  value = number_operands(s, e);
  map_put(s->c, &s->latest, e, value);
  return value;
}

static void note_writes(Sharer *s, const Stmt *stmt) {
  Context *c = s->c;
  if (stmt_target(stmt)) map_put_integer(c, &s->written, stmt_target(stmt)->buffer, s->time);
  if (stmt->kind == STMT_BARRIER) s->last_barrier = s->time;
  if (stmt->kind == STMT_CALL)
    FOR_EACH (argument, stmt->call.arguments)
      if (argument->kind == EXPR_ADDRESS)
        map_put_integer(c, &s->written, argument->buffer, s->time);
  FOR_EACH (body, stmt_bodies(c, stmt))
    FOR_EACH (inner, body) note_writes(s, inner);
}

static void note_step(Sharer *s, const Stmt *stmt) {
  if (stmt->kind != STMT_STORE) return;
  const Buffer *buffer = stmt_target(stmt)->buffer;
  if (buffer->lanes > 1 &&
      map_get_integer(&s->written, buffer) > integer_max(s->last_step, s->last_loop))
    s->last_step = s->time;
}

static Steps number_list(Sharer *s, StmtList list);

// The condition is evaluated anew after each run of the body, and shares its values with no other.
static Step number_while(Sharer *s, const Stmt *stmt) {
  Step step = {.stmt = stmt};
  note_writes(s, stmt);
  s->last_loop = s->time;
  bool *outer = open_scope(s);
  PUSH(s->c, step.values, number(s, stmt->repeat.condition));
  close_scope(s, outer);
  PUSH(s->c, step.bodies, number_list(s, stmt->repeat.body));
  s->last_loop = s->time;
  return step;
}

static Steps number_list(Sharer *s, StmtList list) {
  Context *c = s->c;
  bool *outer = open_scope(s);
  Steps steps = {0};
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_WHILE) {
      PUSH(c, steps, number_while(s, stmt));
      continue;
    }
    Step step = {.stmt = stmt};
    note_step(s, stmt);
    // No let may come between the loops of a launch.
    if (stmt->kind == STMT_LOOP && stmt->loop.kind == LOOP_THREAD)
      PUSH(c, step.values, CLONE(c, &(Result){.name = stmt->loop.extent}));
    FOR_EACH (e, step.values.count ? (ExprList){0} : stmt_expressions(c, stmt)) {
      bool is_target = !step.values.count && (stmt_target(stmt) || stmt->kind == STMT_PREFETCH);
      PUSH(c, step.values, (is_target ? number_operands : number)(s, e));
    }
    // What a loop writes, it may have written in an earlier iteration.
    if (stmt->kind != STMT_IF) note_writes(s, stmt);
    if (stmt->kind == STMT_LOOP) s->last_loop = s->time;
    FOR_EACH (body, stmt_bodies(c, stmt)) PUSH(c, step.bodies, number_list(s, body));
    if (stmt->kind == STMT_LOOP) s->last_loop = s->time;
    PUSH(c, steps, step);
  }
  close_scope(s, outer);
  return steps;
}

static Name fresh_name(Sharer *s, const Expr *e) {
  while (e->kind == EXPR_SPLAT || e->kind == EXPR_PARTIAL) e = e->value;
  const char *wish = e->type == DTYPE_INDEX ? "at" : "value";
  if (e->kind == EXPR_LOAD) wish = format(s->c, "%s.value", e->buffer->name);
  return namer_fresh(s->c, &s->namer, wish);
}

static const Expr *write_value(Sharer *s, Result *value, StmtList *before);

static const Expr *write_conditional(Sharer *s, const Result *value, StmtList *before) {
  Context *c = s->c;
  const Expr *e = value->expr, *condition = write_value(s, value->operands.items[0], before);
  StmtList first = {0}, second = {0};
  const Expr *then = write_value(s, value->operands.items[1], &first);
  const Expr *otherwise = write_value(s, value->operands.items[2], &second);
  if (!first.count && !second.count) return expr_ternary(c, e->kind, condition, then, otherwise);

  const Buffer *variable = buffer_make(
      c,
      (Buffer){.name = fresh_name(s, e), .type = e->type, .lanes = e->lanes, .scope = SCOPE_LOCAL});
  const Expr *result = expr_load(c, variable, (ExprList){0});
  PUSH(c, first, stmt_store(c, result, then));
  PUSH(c, second, stmt_store(c, result, otherwise));
  PUSH(c, *before, stmt_allocate(c, variable, NULL));
  PUSH(c, *before, stmt_if(c, condition, first, second));
  return result;
}

static const Expr *write_unnamed(Sharer *s, const Result *value, StmtList *before) {
  if (value->expr->kind == EXPR_CONDITIONAL) return write_conditional(s, value, before);
  ExprList operands = {0};
  FOR_EACH (operand, value->operands) PUSH(s->c, operands, write_value(s, operand, before));
  return operands.count ? expr_rebuild(s->c, value->expr, operands) : value->expr;
}

// The value as an expression; the lets that this needs are added to `before`.
static const Expr *write_value(Sharer *s, Result *value, StmtList *before) {
  if (value->name) return value->name;
  const Expr *e = write_unnamed(s, value, before);
  if (value->uses > 1 && deserves_name(e)) {
    const Expr *variable = expr_variable(s->c, fresh_name(s, value->expr), e->type, e->lanes);
    PUSH(s->c, *before, stmt_let(s->c, variable, e));
    e = variable;
  }
  return value->name = e;
}

static StmtList write_list(Sharer *s, Steps steps);

// A condition that needs lets moves into the loop with them.
static const Stmt *write_while(Sharer *s, Step step) {
  Context *c = s->c;
  StmtList body = {0};
  const Expr *condition = write_value(s, step.values.items[0], &body);
  if (body.count) {
    APPEND(c, body, guard(c, expr_unary(c, EXPR_NOT, condition), stmt_list(c, stmt_break(c))));
    condition = expr_bool(c, true);
  }
  APPEND(c, body, write_list(s, step.bodies.items[0]));
  return stmt_while(c, condition, body);
}

static StmtList write_list(Sharer *s, Steps steps) {
  Context *c = s->c;
  StmtList result = {0};
  FOR_EACH (step, steps) {
    if (step.stmt->kind == STMT_WHILE) {
      PUSH(c, result, write_while(s, step));
      continue;
    }
    ExprList expressions = {0};
    BodyList bodies = {0};
    FOR_EACH (value, step.values) {
      // A let is a name already.
      bool adopts = step.stmt->kind == STMT_LET && !value->name && deserves_name(value->expr);
      PUSH(c, expressions,
           adopts ? write_unnamed(s, value, &result) : write_value(s, value, &result));
      if (adopts) value->name = step.stmt->let.variable;
    }
    FOR_EACH (body, step.bodies) PUSH(c, bodies, write_list(s, body));
    PUSH(c, result, stmt_rebuild(c, step.stmt, expressions, bodies));
  }
  return result;
}

static const Kernel *share_expressions(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (kernel->kind == KERNEL_HOST) return kernel;
  Sharer sharer = {.c = c, .namer = kernel_namer(c, kernel)};
  return kernel_with_body(c, kernel, write_list(&sharer, number_list(&sharer, kernel->body)));
}

const Pass pass_share_expressions = {
    .name = "share-expressions",
    .summary = "Names each value that is needed more than once",
    .on_kernel = share_expressions,
};
