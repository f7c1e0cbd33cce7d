// Makes a nest perfect, by giving what stands beside its inner loop copies of the outer one. A
// buffer that passes between the parts gains an axis.
//
//   for i in range(m):                  t = allocate(float32[m, 8])
//       t = allocate(float32[8])        for t.i in range(m):
//       for h in range(8): ...    ->        for h in range(8): ...
//       for j in range(n): ...          for i in range(m):
//                                           for j in range(n): ...
#include "schedule/primitives.h"

enum { MOST_LOCAL_BYTES = 4096 };

typedef struct Expansion {
  const Buffer *narrow, *wide;
  const Expr *variable;
} Expansion;

static const Expr *into_wide(Context *c, const Expr *e, void *data) {
  const Expansion *expansion = data;
  if (e->kind != EXPR_LOAD || e->buffer != expansion->narrow) return e;
  ExprList indices = LIST_OF(c, ExprList, expansion->variable);
  APPEND(c, indices, e->indices);
  return expr_load(c, expansion->wide, indices);
}

static const Buffer *widened(Schedule *s, const Nest *nest, const Buffer *buffer) {
  Context *c = s->c;
  const Loop *loop = &nest->stmt->loop;
  require_elementwise(s, buffer);
  if (exprs_use(c, buffer->shape, loop->variable) || !expr_is_pure(loop->extent))
    refuse(s, "loop `%s` holds `%s`, whose size for all iterations is not known",
           loop->variable->name, buffer->name);
  Buffer wide = {buffer->name, buffer->type, .scope = buffer->scope};
  PUSH(c, wide.shape, as_count(s, nest->facts, loop->extent));
  APPEND(c, wide.shape, buffer->shape);
  PUSH(c, wide.strides, buffer_span(c, buffer));
  APPEND(c, wide.strides, buffer->strides);
  const Expr *bytes = expr_scale(c, expr_product(c, wide.shape), dtype_bytes(wide.type));
  if (!expr_is_constant(bytes) || bytes->constant.integer > MOST_LOCAL_BYTES ||
      !expr_is_constant(wide.shape.items[0]) || is_out_of_reach(nest->stmt, wide.scope))
    wide.scope = SCOPE_GLOBAL;
  return buffer_make(c, wide);
}

// A let may be computed again where it is used, if nothing can change its value.
static void require_repeatable(Schedule *s, const Stmt *loop, const Stmt *binding) {
  Context *c = s->c;
  bool repeatable = binding->kind == STMT_LET && !(binding->let.value->holds & HOLDS_CHECK);
  FOR_EACH (buffer, buffers_read(c, stmt_list(c, binding)))
    repeatable = repeatable && !CONTAINS(buffers_written(c, loop->loop.body), buffer);
  if (!repeatable)
    refuse(s, "loop `%s` holds more than the next loop, which needs its value `%s`",
           name_of_loop(loop), stmt_variable(binding)->name);
}

typedef struct Parts {
  StmtList allocations, before, rest; // `rest` starts with the statement that keeps the loop
} Parts;

// Takes the lets and allocations that the rest needs out of the statements before it.
static Parts cut_body(Schedule *s, const Nest *nest, int at) {
  Context *c = s->c;
  StmtList body = nest->stmt->loop.body;
  Parts parts = {.rest = SLICE(body, at, body.count)};
  for (int i = at - 1; i >= 0; i--) {
    const Stmt *stmt = body.items[i];
    const Expr *variable = stmt_variable(stmt);
    if (stmt->kind == STMT_ALLOCATE && stmts_touch(c, parts.rest, stmt->allocate.buffer)) {
      Expansion expansion = {stmt->allocate.buffer, widened(s, nest, stmt->allocate.buffer),
                             nest->stmt->loop.variable};
      if (stmt->allocate.address) refuse(s, "`%s` lies in another buffer", expansion.wide->name);
      parts.before = stmts_transform_exprs(c, parts.before, into_wide, &expansion);
      parts.rest = stmts_transform_exprs(c, parts.rest, into_wide, &expansion);
      PUSH(c, parts.allocations, stmt_allocate(c, expansion.wide, NULL));
      continue;
    }
    if (variable && stmts_use(c, parts.rest, variable)) {
      require_repeatable(s, nest->stmt, stmt);
      parts.rest = stmts_substitute(c, parts.rest, LIST_OF(c, ExprList, variable),
                                    LIST_OF(c, ExprList, stmt->let.value));
      if (!stmts_use(c, parts.before, variable)) continue;
    }
    StmtList longer = stmt_list(c, stmt);
    APPEND(c, longer, parts.before);
    parts.before = longer;
  }
  return parts;
}

// All of one part will run before any of the next, which matters only for buffers that they share.
static void require_separable(Schedule *s, const Nest *nest, int at) {
  Context *c = s->c;
  StmtList body = nest->stmt->loop.body;
  BodyList parts = LIST_OF(c, BodyList, SLICE(body, 0, at), SLICE(body, at, at + 1),
                           SLICE(body, at + 1, body.count));
  BufferList own = {0};
  FOR_EACH (allocation, stmts_find(c, body, STMT_ALLOCATE))
    PUSH(c, own, allocation->allocate.buffer);
  FOR_EACH (buffer, buffers_written(c, body)) {
    int users = 0;
    FOR_EACH (part, parts) users += stmts_touch(c, part, buffer);
    const char *dependence =
        users > 1 && !CONTAINS(own, buffer) ? carried_dependence(s, nest->facts, nest->stmt) : NULL;
    if (dependence)
      refuse(s, "loop `%s` holds more than the next loop, and cannot be cut in parts: %s",
             name_of_loop(nest->stmt), dependence);
  }
}

// The part in a copy of the loop, which is named after the part's first block.
static StmtList in_copy(Schedule *s, Loop loop, StmtList part) {
  Context *c = s->c;
  if (!part.count) return part;
  StmtList blocks = stmts_find(c, part, STMT_BLOCK);
  Name name = loop.variable->name, block = blocks.count ? blocks.items[0]->block.name : NULL;
  const Expr *variable = block ? fresh_variable(s, "%s.%s", block, without_block_name(name, block))
                               : fresh_variable(s, "%s", name);
  loop.body = stmts_substitute(c, part, LIST_OF(c, ExprList, loop.variable),
                               LIST_OF(c, ExprList, variable));
  loop.variable = variable;
  return stmt_list(c, stmt_loop(c, loop));
}

void distribute_loop(Schedule *s, Name name, const Stmt *kept) {
  Context *c = s->c;
  Nest nest = find_loop(s, name);
  int at = INDEX_OF(nest.stmt->loop.body, kept);
  require_counted(s, nest.stmt, "divide the body of");
  require_separable(s, &nest, at);
  Parts parts = cut_body(s, &nest, at);
  StmtList result = parts.allocations;
  APPEND(c, result, in_copy(s, nest.stmt->loop, parts.before));
  PUSH(c, result, loop_with_body(c, nest.stmt, SLICE(parts.rest, 0, 1)));
  APPEND(c, result, in_copy(s, nest.stmt->loop, SLICE(parts.rest, 1, parts.rest.count)));
  replace_stmt(s, nest.stmt, result);
}

// The statements, each under the condition, which goes inside of `loop`; none if a value that
// reads memory would be out of its users' sight.
static StmtList each_under(Context *c, const Expr *condition, StmtList list, const Stmt *loop) {
  StmtList result = {0};
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_ALLOCATE || (stmt->kind == STMT_LET && expr_is_pure(stmt->let.value)))
      PUSH(c, result, stmt);
    else if (stmt_variable(stmt) || (stmt == loop && !expr_is_pure(loop->loop.extent)))
      return (StmtList){0};
    else if (stmt == loop)
      PUSH(c, result,
           loop_with_body(c, loop,
                          stmt_list(c, stmt_if(c, condition, loop->loop.body, (StmtList){0}))));
    else
      PUSH(c, result, stmt_if(c, condition, stmt_list(c, stmt), (StmtList){0}));
  }
  return result;
}

bool sink_test(Schedule *s, const Stmt *outer, const Stmt *inner) {
  Context *c = s->c;
  FOR_EACH (test, stmts_find(c, outer->loop.body, STMT_IF)) {
    if (!CONTAINS(test->branch.then, inner)) continue;
    if (test->branch.otherwise.count || !expr_is_pure(test->branch.condition)) return false;
    StmtList sunk = each_under(c, test->branch.condition, test->branch.then, inner);
    if (sunk.count) replace_stmt(s, test, sunk);
    return sunk.count;
  }
  return false;
}
