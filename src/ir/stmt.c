// The constructors of statements, and the view of them that is the same for every kind.
#include "ir/stmt.h"

const char *loop_kind_name(LoopKind kind) {
  static const char *const names[] = {
#define X(kind, spelling) spelling,
      LOOP_KINDS(X)
#undef X
  };
  return names[kind];
}

static const Stmt *make(Context *c, Stmt s) { return CLONE(c, &s); }

const Stmt *stmt_loop(Context *c, Loop loop) { return make(c, (Stmt){STMT_LOOP, .loop = loop}); }

const Stmt *stmt_block(Context *c, Block block) {
  block.name = name_of(c, block.name);
  if (!block.predicate) block.predicate = expr_bool(c, true);
  return make(c, (Stmt){STMT_BLOCK, .block = block});
}

const Stmt *stmt_let(Context *c, const Expr *variable, const Expr *value) {
  return make(c, (Stmt){STMT_LET, .let = {variable, value}});
}

const Stmt *stmt_store(Context *c, const Expr *target, const Expr *value) {
  return make(c, (Stmt){STMT_STORE, .store = {target, expr_splat(c, value, target->lanes)}});
}

const Stmt *stmt_allocate(Context *c, const Buffer *buffer, const Expr *address) {
  return make(c, (Stmt){STMT_ALLOCATE, .allocate = {buffer, address}});
}

const Stmt *stmt_if(Context *c, const Expr *condition, StmtList then, StmtList otherwise) {
  return make(c, (Stmt){STMT_IF, .branch = {condition, then, otherwise}});
}

const Stmt *stmt_prefetch(Context *c, const Expr *target) {
  return make(c, (Stmt){STMT_PREFETCH, .prefetch = {target}});
}

const Stmt *stmt_assert(Context *c, const Expr *condition, Message message) {
  return make(c, (Stmt){STMT_ASSERT, .assertion = {condition, message}});
}

const Stmt *stmt_call(Context *c, const struct Kernel *kernel, ExprList arguments, Site site) {
  return make(c, (Stmt){STMT_CALL, .call = {kernel, arguments, site}});
}

StmtList stmt_list(Context *c, const Stmt *only) { return LIST_OF(c, StmtList, only); }

const Expr *stmt_target(const Stmt *store) {
  const Expr *target = store->store.target;
  return target->kind == EXPR_PARTIAL ? target->access : target;
}

ExprList stmt_expressions(Context *c, const Stmt *s) {
  ExprList list = {0};
  switch (s->kind) {
  case STMT_LOOP: return LIST_OF(c, ExprList, s->loop.extent);
  case STMT_LET: return LIST_OF(c, ExprList, s->let.value);
  case STMT_STORE: return LIST_OF(c, ExprList, s->store.target, s->store.value);
  case STMT_IF: return LIST_OF(c, ExprList, s->branch.condition);
  case STMT_PREFETCH: return LIST_OF(c, ExprList, s->prefetch.target);
  case STMT_CALL: return LIST_COPY(c, s->call.arguments);
  case STMT_ALLOCATE:
    if (s->allocate.address) PUSH(c, list, s->allocate.address);
    break;
  case STMT_BLOCK:
    PUSH(c, list, s->block.predicate);
    FOR_EACH (axis, s->block.axes) {
      PUSH(c, list, axis.extent);
      PUSH(c, list, axis.binding);
    }
    break;
  case STMT_ASSERT:
    PUSH(c, list, s->assertion.condition);
    APPEND(c, list, s->assertion.message.values);
    break;
  }
  return list;
}

BodyList stmt_bodies(Context *c, const Stmt *s) {
  if (s->kind == STMT_LOOP) return LIST_OF(c, BodyList, s->loop.body);
  if (s->kind == STMT_BLOCK) return LIST_OF(c, BodyList, s->block.init, s->block.body);
  if (s->kind == STMT_IF) return LIST_OF(c, BodyList, s->branch.then, s->branch.otherwise);
  return (BodyList){0};
}

const Stmt *stmt_rebuild(Context *c, const Stmt *s, ExprList expressions, BodyList bodies) {
  Stmt copy = *s;
  const Expr **e = expressions.items;
  switch (s->kind) {
  case STMT_LET: return stmt_let(c, s->let.variable, e[0]);
  case STMT_STORE: return stmt_store(c, e[0], e[1]);
  case STMT_ALLOCATE: return stmt_allocate(c, s->allocate.buffer, expressions.count ? e[0] : NULL);
  case STMT_IF: return stmt_if(c, e[0], bodies.items[0], bodies.items[1]);
  case STMT_PREFETCH: return stmt_prefetch(c, e[0]);
  case STMT_CALL: copy.call.arguments = expressions; break;
  case STMT_ASSERT:
    copy.assertion.condition = e[0];
    copy.assertion.message.values = SLICE(expressions, 1, expressions.count);
    break;
  case STMT_LOOP:
    copy.loop.extent = e[0];
    copy.loop.body = bodies.items[0];
    break;
  case STMT_BLOCK:
    copy.block.predicate = *e++;
    copy.block.axes = LIST_COPY(c, s->block.axes);
    FOR_RANGE (i, copy.block.axes.count) {
      copy.block.axes.items[i].extent = *e++;
      copy.block.axes.items[i].binding = *e++;
    }
    copy.block.init = bodies.items[0];
    copy.block.body = bodies.items[1];
    break;
  }
  return make(c, copy);
}

// What a condition says about memory need not last, so only its other terms become facts.
static const Facts *assume_lasting(Context *c, const Facts *facts, const Expr *condition) {
  FOR_EACH (term, expr_conjuncts(c, condition))
    if (!(term->holds & HOLDS_LOAD)) facts = facts_assume(c, facts, term);
  return facts;
}

const Facts *stmt_facts_inside(Context *c, const Facts *facts, const Stmt *s, int body) {
  if (s->kind == STMT_LOOP) return facts_loop(c, facts, s->loop.variable, s->loop.extent);
  if (s->kind == STMT_IF) {
    const Expr *condition = s->branch.condition;
    return assume_lasting(c, facts, body ? expr_unary(c, EXPR_NOT, condition) : condition);
  }
  // The init of a block runs even when its reduction loops are empty.
  if (s->kind == STMT_BLOCK)
    FOR_EACH (axis, s->block.axes)
      if (body || !axis.reduces) facts = facts_loop(c, facts, axis.variable, axis.extent);
  return facts;
}

const Facts *stmt_facts_after(Context *c, const Facts *facts, const Stmt *s) {
  if (s->kind == STMT_LET) return facts_let(c, facts, s->let.variable, s->let.value);
  return s->kind == STMT_ASSERT ? assume_lasting(c, facts, s->assertion.condition) : facts;
}
