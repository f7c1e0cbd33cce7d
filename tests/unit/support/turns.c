// A thread resumes by going through its program from the top, and doing nothing until it meets the
// barrier at which it stopped. What must outlast its turn lies in arrays, with a row for each
// thread.
#include "support/turns.h"

#include "loop/gpu/team.h"
#include "loop/statements.h"
#include "text/text.h"

enum { STARTED = 0, FINISHED = -1 }; // besides the numbers of barriers

typedef struct Turns {
  Context *c;
  Namer namer;
  bool backwards;
  const Expr *thread, *threads;
  const Expr *stop, *is_running, *has_stopped;
  StmtList arrays;
  int barriers;
} Turns;

static const Expr *new_variable(Turns *t) {
  return expr_index_variable(t->c, namer_fresh(t->c, &t->namer, "turn"));
}

static const Buffer *new_array(Turns *t, DType type, const Expr *count) {
  Buffer draft = {namer_fresh(t->c, &t->namer, "kept"), type,
                  .shape = LIST_OF(t->c, ExprList, count)};
  PUSH(t->c, t->arrays, stmt_allocate(t->c, buffer_make(t->c, draft), NULL));
  return LAST(t->arrays)->allocate.buffer;
}

// A value of each thread's own.
static const Expr *new_kept(Turns *t, DType type, int lanes) {
  Context *c = t->c;
  const Expr *index = expr_ramp(c, expr_scale(c, t->thread, lanes), expr_index(c, 1), lanes);
  return expr_load(c, new_array(t, type, expr_scale(c, t->threads, lanes)),
                   LIST_OF(c, ExprList, index));
}

static const Stmt *when(const Turns *t, const Expr *condition, StmtList body) {
  return stmt_if(t->c, condition, body, (StmtList){0});
}

static const Stmt *set(const Turns *t, const Expr *target, int64_t value) {
  return stmt_store(t->c, target, expr_integer(t->c, target->type, value));
}

static const Expr *keep(Turns *t, const Expr *value, StmtList *list) {
  const Expr *kept = new_kept(t, value->type, value->lanes);
  PUSH(t->c, *list, when(t, t->is_running, stmt_list(t->c, stmt_store(t->c, kept, value))));
  return kept;
}

static const Stmt *yield(Turns *t) {
  Context *c = t->c;
  int number = ++t->barriers;
  StmtList stop = LIST_OF(c, StmtList, set(t, t->stop, number), set(t, t->is_running, false),
                          set(t, t->has_stopped, true));
  const Expr *is_here =
      quote(c, "_1 == _2 and not _3", t->stop, expr_index(c, number), t->has_stopped);
  const Stmt *resume = when(t, is_here, stmt_list(c, set(t, t->is_running, true)));
  return stmt_if(c, t->is_running, stop, stmt_list(c, resume));
}

static bool may_yield(Context *c, const Stmt *s) {
  StmtList alone = stmt_list(c, s);
  return stmts_find(c, alone, STMT_BARRIER).count || stmts_find(c, alone, STMT_SHUFFLE).count;
}

static StmtList resumable(Turns *t, StmtList list);

static void add_loop(Turns *t, const Loop *loop, StmtList *list) {
  Context *c = t->c;
  const Expr *count = keep(t, expr_index(c, 0), list), *extent = keep(t, loop->extent, list);
  StmtList body = stmt_list(c, stmt_let(c, loop->variable, count));
  APPEND(c, body, resumable(t, loop->body));
  PUSH(c, body, when(t, t->has_stopped, stmt_list(c, stmt_break(c))));
  PUSH(c, body, stmt_store(c, count, expr_offset(c, count, 1)));
  PUSH(c, *list, stmt_while(c, expr_lt(c, count, extent), body));
}

static StmtList resumable_nested(Turns *t, const Stmt *s) {
  Context *c = t->c;
  const Expr *before = expr_index(c, t->barriers);
  StmtList list = {0};
  if (s->kind == STMT_LOOP) {
    add_loop(t, &s->loop, &list);
  } else {
    EXPECT(c, s->kind == STMT_IF);
    const Expr *taken = keep(t, s->branch.condition, &list);
    StmtList then = resumable(t, s->branch.then);
    PUSH(c, list, stmt_if(c, taken, then, resumable(t, s->branch.otherwise)));
  }
  const Expr *enters = quote(c, "_1 or (_2 < _3 and _3 <= _4)", t->is_running, before, t->stop,
                             expr_index(c, t->barriers));
  return stmt_list(c, when(t, enters, list));
}

// Adds what may stop the thread, and returns the variable's value if `s` is a shuffle.
static const Expr *add_yielding(Turns *t, const Stmt *s, StmtList *list) {
  Context *c = t->c;
  if (s->kind != STMT_SHUFFLE) {
    APPEND(c, *list, s->kind == STMT_BARRIER ? stmt_list(c, yield(t)) : resumable_nested(t, s));
    return NULL;
  }
  const Expr *sent = keep(t, s->shuffle.value, list);
  PUSH(c, *list, yield(t));
  const Expr *partner = quote(c, "_1 ^ _2", t->thread, s->shuffle.mask);
  const Expr *received = keep(t, expr_replace(c, sent, t->thread, partner), list);
  PUSH(c, *list, yield(t));
  return received;
}

static const Stmt *lasting_allocation(Turns *t, const Buffer *buffer) {
  Context *c = t->c;
  const Expr *size = expr_scale(c, buffer_span(c, buffer), buffer->lanes);
  bool is_own = buffer->scope == SCOPE_LOCAL;
  const Buffer *array = new_array(t, buffer->type, is_own ? expr_mul(c, size, t->threads) : size);
  const Expr *offset = is_own ? expr_mul(c, size, t->thread) : expr_index(c, 0);
  return stmt_allocate(c, buffer, expr_address(c, array, offset));
}

static StmtList resumable(Turns *t, StmtList list) {
  Context *c = t->c;
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = take_first(&list);
    if (may_yield(c, s)) {
      const Expr *received = add_yielding(t, s, &result);
      StmtList rest = {0};
      if (received) PUSH(c, rest, stmt_let(c, s->shuffle.variable, received));
      APPEND(c, rest, resumable(t, list));
      PUSH(c, result, when(t, expr_unary(c, EXPR_NOT, t->has_stopped), rest));
      break;
    }
    if (s->kind == STMT_ATOMIC) {
      list = stmts_joined(c, stmt_atomic_alone(c, s), list);
    } else if (s->kind == STMT_LET) {
      const Expr *value = s->let.value;
      if (!expr_is_pure(value)) value = keep(t, value, &result);
      PUSH(c, result, stmt_let(c, s->let.variable, value));
    } else if (s->kind == STMT_ALLOCATE) {
      PUSH(c, result, s->allocate.address ? s : lasting_allocation(t, s->allocate.buffer));
    } else {
      PUSH(c, result, when(t, t->is_running, stmt_list(c, s)));
    }
  }
  return result;
}

static const Stmt *for_each_thread(Turns *t, StmtList body) {
  Context *c = t->c;
  const Expr *turn = new_variable(t);
  const Expr *thread = t->backwards ? quote(c, "_1 - 1 - _2", t->threads, turn) : turn;
  body = stmts_joined(c, stmt_list(c, stmt_let(c, t->thread, thread)), body);
  return stmt_loop(c, (Loop){turn, t->threads, .body = body});
}

static StmtList run_block(Turns *t, const Stmt *nest) {
  Context *c = t->c;
  StmtList loops = stmt_list(c, nest), turn = {0};
  while (thread_axis(LAST(loops)) > 0) PUSH(c, loops, LAST(loops)->loop.body.items[0]);
  t->thread = new_variable(t);
  t->threads = expr_index(c, 1);
  for (int i = loops.count - 1; i >= 0; i--) {
    const Loop *loop = &loops.items[i]->loop;
    const Expr *digit = quote(c, "_1 // _2 % _3", t->thread, t->threads, loop->extent);
    PUSH(c, turn, stmt_let(c, loop->variable, digit));
    t->threads = expr_mul(c, t->threads, loop->extent);
  }
  t->arrays = (StmtList){0};
  t->stop = new_kept(t, DTYPE_INDEX, 1);
  t->is_running = new_kept(t, DTYPE_BOOL, 1);
  t->has_stopped = new_kept(t, DTYPE_BOOL, 1);
  PUSH(c, turn, stmt_store(c, t->is_running, expr_eq(c, t->stop, expr_index(c, STARTED))));
  PUSH(c, turn, set(t, t->has_stopped, false));
  APPEND(c, turn, resumable(t, LAST(loops)->loop.body));
  PUSH(c, turn, when(t, t->is_running, stmt_list(c, set(t, t->stop, FINISHED))));

  const Expr *first = expr_replace(c, t->stop, t->thread, expr_index(c, 0));
  const Stmt *agree = stmt_assert(c, expr_eq(c, t->stop, first),
                                  (Message){.text = "the threads stop at different barriers"});
  StmtList round = stmt_list(c, for_each_thread(t, turn)), block = t->arrays;
  PUSH(c, round, for_each_thread(t, stmt_list(c, agree)));
  PUSH(c, block, for_each_thread(t, stmt_list(c, set(t, t->stop, STARTED))));
  PUSH(c, block, stmt_while(c, quote(c, "_1 != _2", first, expr_index(c, FINISHED)), round));
  return block;
}

static StmtList run_launches(Context *c, const Facts *facts, StmtList list, void *data) {
  if (list.count == 1 && thread_axis(list.items[0]) >= 0) return run_block(data, list.items[0]);
  StmtList result = {0};
  FOR_EACH (s, list) PUSH(c, result, change_bodies(c, facts, s, run_launches, data));
  return result;
}

const Kernel *kernel_taking_turns(Context *c, const Kernel *kernel, bool backwards) {
  Turns turns = {c, kernel_namer(c, kernel), .backwards = backwards};
  return kernel_with_body(c, kernel, run_launches(c, NULL, kernel->body, &turns));
}
