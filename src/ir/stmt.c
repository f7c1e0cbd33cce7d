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

StringList thread_names(Context *c) {
  static const char *const words[] = {"blockIdx.x",  "blockIdx.y",  "blockIdx.z", "threadIdx.x",
                                      "threadIdx.y", "threadIdx.z", "vthread"};
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(words)) PUSH(c, names, name_of(c, words[i]));
  return names;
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

const Stmt *stmt_while(Context *c, const Expr *condition, StmtList body) {
  return make(c, (Stmt){STMT_WHILE, .repeat = {condition, body}});
}

const Stmt *stmt_break(Context *c) { return make(c, (Stmt){.kind = STMT_BREAK}); }

const Stmt *stmt_atomic(Context *c, const Expr *target, const Expr *value, const Expr *old) {
  return make(c, (Stmt){STMT_ATOMIC, .atomic = {target, value, old}});
}

const Stmt *stmt_check(Context *c, int64_t number, const Expr *condition, const Expr *offender) {
  const Expr *unused = expr_integer(c, offender->type, 0);
  const Expr *value = expr_checked(c, number, condition, offender, unused);
  return make(c, (Stmt){STMT_CHECK, .check = {value}});
}

const Stmt *stmt_prefetch(Context *c, const Expr *target) {
  return make(c, (Stmt){STMT_PREFETCH, .prefetch = {target}});
}

const Stmt *stmt_barrier(Context *c) { return make(c, (Stmt){.kind = STMT_BARRIER}); }

const Stmt *stmt_shuffle(Context *c, const Expr *variable, const Expr *value, const Expr *mask) {
  return make(c, (Stmt){STMT_SHUFFLE, .shuffle = {variable, value, mask}});
}

const Stmt *stmt_instruction(Context *c, const struct Instruction *op, const Expr *variable,
                             ExprList operands) {
  return make(c, (Stmt){STMT_INSTRUCTION, .instruction = {op, variable, operands}});
}

const Stmt *stmt_assert(Context *c, const Expr *condition, Message message) {
  return make(c, (Stmt){STMT_ASSERT, .assertion = {condition, message}});
}

const Stmt *stmt_call(Context *c, const struct Kernel *kernel, ExprList arguments, Site site) {
  return make(c, (Stmt){STMT_CALL, .call = {kernel, arguments, site}});
}

StmtList stmt_list(Context *c, const Stmt *only) { return LIST_OF(c, StmtList, only); }

const Expr *stmt_target(const Stmt *s) {
  if (s->kind != STMT_STORE) return s->kind == STMT_ATOMIC ? s->atomic.target : NULL;
  return s->store.target->kind == EXPR_PARTIAL ? s->store.target->access : s->store.target;
}

const Expr *stmt_variable(const Stmt *s) {
  if (s->kind == STMT_SHUFFLE) return s->shuffle.variable;
  if (s->kind == STMT_INSTRUCTION) return s->instruction.variable;
  return s->kind == STMT_LET ? s->let.variable : s->kind == STMT_ATOMIC ? s->atomic.old : NULL;
}

const Stmt *stmt_with_variable(Context *c, const Stmt *s, const Expr *variable) {
  if (s->kind == STMT_SHUFFLE) return stmt_shuffle(c, variable, s->shuffle.value, s->shuffle.mask);
  if (s->kind == STMT_INSTRUCTION)
    return stmt_instruction(c, s->instruction.op, variable, s->instruction.operands);
  if (s->kind == STMT_LET) return stmt_let(c, variable, s->let.value);
  return stmt_atomic(c, s->atomic.target, s->atomic.value, variable);
}

StmtList stmt_atomic_alone(Context *c, const Stmt *atomic) {
  const Expr *target = atomic->atomic.target, *old = atomic->atomic.old;
  const Stmt *add = stmt_store(c, target, expr_add(c, old ? old : target, atomic->atomic.value));
  return old ? LIST_OF(c, StmtList, stmt_let(c, old, target), add) : stmt_list(c, add);
}

const Expr *stmt_term(const Stmt *store) {
  const Expr *target = store->store.target, *value = store->store.value;
  ExprKind kind = value->kind;
  bool combines = kind == EXPR_ADD || kind == EXPR_MUL || kind == EXPR_MIN || kind == EXPR_MAX ||
                  kind == EXPR_AND || kind == EXPR_OR;
  if (!combines) return NULL;
  return value->left == target ? value->right : value->right == target ? value->left : NULL;
}

StmtList block_statements(Context *c, const Block *block) {
  if (!block->init.count) return block->body;
  StmtList all = block->init;
  APPEND(c, all, block->body);
  return all;
}

bool block_reduces_over(Context *c, const Block *block, const Expr *variable) {
  FOR_EACH (axis, block->axes)
    if (axis.reduces && expr_uses(c, axis.binding, variable)) return true;
  return false;
}

static const Expr *item_or_null(ExprList list, int position) {
  return position < list.count ? list.items[position] : NULL;
}

// The extent and then the binding of each axis.
static const Expr *axis_expression(AxisList axes, int position) {
  if (position >= 2 * axes.count) return NULL;
  return position % 2 ? axes.items[position / 2].binding : axes.items[position / 2].extent;
}

const Expr *stmt_expression(const Stmt *s, int position) {
  switch (s->kind) {
  case STMT_LOOP: return position ? NULL : s->loop.extent;
  case STMT_LET: return position ? NULL : s->let.value;
  case STMT_IF: return position ? NULL : s->branch.condition;
  case STMT_WHILE: return position ? NULL : s->repeat.condition;
  case STMT_BARRIER:
  case STMT_BREAK: return NULL;
  case STMT_SHUFFLE: return position > 1 ? NULL : position ? s->shuffle.mask : s->shuffle.value;
  case STMT_INSTRUCTION:
    return position < s->instruction.operands.count ? s->instruction.operands.items[position]
                                                    : NULL;
  case STMT_ATOMIC: return position > 1 ? NULL : position ? s->atomic.value : s->atomic.target;
  case STMT_CHECK: return position ? NULL : s->check.value;
  case STMT_PREFETCH: return position ? NULL : s->prefetch.target;
  case STMT_ALLOCATE: return position ? NULL : s->allocate.address;
  case STMT_STORE: return position > 1 ? NULL : position ? s->store.value : s->store.target;
  case STMT_CALL: return item_or_null(s->call.arguments, position);
  case STMT_BLOCK:
    return position ? axis_expression(s->block.axes, position - 1) : s->block.predicate;
  case STMT_ASSERT: break;
  }
  return position ? item_or_null(s->assertion.message.values, position - 1)
                  : s->assertion.condition;
}

const StmtList *stmt_body(const Stmt *s, int position) {
  if (s->kind == STMT_LOOP && !position) return &s->loop.body;
  if (s->kind == STMT_WHILE && !position) return &s->repeat.body;
  if (s->kind == STMT_BLOCK && position < 2) return position ? &s->block.body : &s->block.init;
  if (s->kind == STMT_IF && position < 2) return position ? &s->branch.otherwise : &s->branch.then;
  return NULL;
}

ExprList stmt_expressions(Context *c, const Stmt *s) {
  ExprList list = {0};
  while (stmt_expression(s, list.count)) list.count++;
  list.items = NEW_ARRAY(c, const Expr *, list.count);
  FOR_RANGE (i, list.count) list.items[i] = stmt_expression(s, i);
  return list;
}

BodyList stmt_bodies(Context *c, const Stmt *s) {
  BodyList bodies = {0};
  while (stmt_body(s, bodies.count)) bodies.count++;
  bodies.items = NEW_ARRAY(c, StmtList, bodies.count);
  FOR_RANGE (i, bodies.count) bodies.items[i] = *stmt_body(s, i);
  return bodies;
}

static bool is_made_of(const Stmt *s, ExprList expressions, BodyList bodies) {
  FOR_RANGE (i, expressions.count)
    if (expressions.items[i] != stmt_expression(s, i)) return false;
  FOR_RANGE (i, bodies.count)
    if (!LISTS_EQUAL(bodies.items[i], *stmt_body(s, i))) return false;
  return true;
}

const Stmt *stmt_rebuild(Context *c, const Stmt *s, ExprList expressions, BodyList bodies) {
  if (is_made_of(s, expressions, bodies)) return s;
  Stmt copy = *s;
  const Expr **e = expressions.items;
  switch (s->kind) {
  case STMT_LET: return stmt_let(c, s->let.variable, e[0]);
  case STMT_STORE: return stmt_store(c, e[0], e[1]);
  case STMT_ALLOCATE: return stmt_allocate(c, s->allocate.buffer, expressions.count ? e[0] : NULL);
  case STMT_IF: return stmt_if(c, e[0], bodies.items[0], bodies.items[1]);
  case STMT_WHILE: return stmt_while(c, e[0], bodies.items[0]);
  case STMT_BARRIER:
  case STMT_BREAK: return s;
  case STMT_SHUFFLE: return stmt_shuffle(c, s->shuffle.variable, e[0], e[1]);
  case STMT_INSTRUCTION: copy.instruction.operands = expressions; break;
  case STMT_ATOMIC: return stmt_atomic(c, e[0], e[1], s->atomic.old);
  case STMT_CHECK: copy.check.value = e[0]; break;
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
  if (s->kind == STMT_WHILE) return assume_lasting(c, facts, s->repeat.condition);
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

const Stmt *loop_with_body(Context *c, const Stmt *loop, StmtList body) {
  Loop copy = loop->loop;
  copy.body = body;
  return stmt_loop(c, copy);
}
