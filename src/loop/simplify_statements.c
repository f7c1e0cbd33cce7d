// Simplifies every expression with the facts that hold at it, and removes what that makes needless:
// decided branches, loops of no or one iteration, and lets and buffers that nothing reads. Lets of
// pure indices are substituted, so that later passes see whole offsets.
//
//   for o in range(1):
//       j = 4*o + 1
//       if j < 4:            ->      y[1] = 0
//           y[j] = 0
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

static bool is_trivial(const Expr *value) {
  if (value->kind == EXPR_SPLAT) return is_trivial(value->value);
  if (value->kind == EXPR_CONSTANT || value->kind == EXPR_VARIABLE) return true;
  return expr_is_pure(value) && (value->type == DTYPE_INDEX || value->type == DTYPE_BOOL);
}

static StmtList simplify_list(Context *c, const Facts *facts, StmtList list, void *namer);

static StmtList simplify_loop(Context *c, const Facts *facts, const Stmt *s, Namer *namer) {
  bool stays =
      s->loop.kind == LOOP_THREAD || stmts_break(s->loop.body) ||
      !prove(c, facts, expr_le(c, s->loop.extent, expr_index(c, 1))) ||
      (s->loop.kind == LOOP_PARALLEL && stmts_find_exprs(c, s->loop.body, EXPR_WORKER).count);
  if (stays) return stmt_list(c, change_bodies(c, facts, s, simplify_list, namer));
  const Expr *zero = expr_index(c, 0);
  StmtList once = stmts_substitute_one(c, s->loop.body, s->loop.variable, zero);
  return simplify_list(c, facts, guard(c, expr_lt(c, zero, s->loop.extent), once), namer);
}

// What stands in place of `s`, whose own expressions are simplified already.
static StmtList simplify_nested(Context *c, const Facts *facts, const Stmt *s, Namer *namer) {
  if (s->kind == STMT_LOOP) return simplify_loop(c, facts, s, namer);
  if (s->kind == STMT_WHILE && expr_is(s->repeat.condition, false)) return (StmtList){0};
  if (s->kind == STMT_IF && expr_is_constant(s->branch.condition)) {
    StmtList taken = expr_is(s->branch.condition, true) ? s->branch.then : s->branch.otherwise;
    return simplify_list(c, facts, taken, namer);
  }
  return stmt_list(c, change_bodies(c, facts, s, simplify_list, namer));
}

// Moves the stores that open `list` to `result`. An unrolled tile's stores have most of their
// indices in common, and taking them together simplifies each once.
static void simplify_stores(Context *c, const Facts *facts, StmtList *list, StmtList *result) {
  ExprList all = {0};
  while (list->count && list->items[0]->kind == STMT_STORE)
    APPEND(c, all, stmt_expressions(c, take_first(list)));
  all = simplify_all(c, facts, all);
  for (int i = 0; i < all.count; i += 2)
    PUSH(c, *result, stmt_store(c, all.items[i], all.items[i + 1]));
}

static StmtList simplify_list(Context *c, const Facts *facts, StmtList list, void *namer) {
  StmtList result = {0};
  while (list.count) {
    if (list.items[0]->kind == STMT_STORE) {
      simplify_stores(c, facts, &list, &result);
      continue;
    }
    const Stmt *s = take_first(&list);
    s = stmt_rebuild(c, s, simplify_all(c, facts, stmt_expressions(c, s)), stmt_bodies(c, s));
    if (s->kind == STMT_LET && is_trivial(s->let.value)) {
      list = stmts_substitute_one(c, list, s->let.variable, s->let.value);
    } else if (s->kind == STMT_LOOP || s->kind == STMT_IF || s->kind == STMT_WHILE) {
      StmtList replacement = simplify_nested(c, facts, s, namer);
      APPEND(c, result, list.count ? rename_bindings(c, namer, replacement) : replacement);
    } else {
      PUSH(c, result, s);
      facts = stmt_facts_after(c, facts, s);
    }
  }
  return result;
}

// Dead code is found from the last statement back. The maps say what the later statements mention.
typedef struct Liveness {
  Map read;    // variables and buffers
  Map written; // buffers
} Liveness;

static void mark_reads(Context *c, Liveness *live, const Expr *e, Map *seen) {
  if (expr_is_constant(e) || map_get(seen, e)) return;
  map_put(c, seen, e, e);
  if (e->kind == EXPR_VARIABLE) map_put_integer(c, &live->read, e, true);
  if (e->kind == EXPR_LOAD || e->kind == EXPR_ADDRESS)
    map_put_integer(c, &live->read, e->buffer, true);
  FOR_EACH (operand, expr_operands(e)) mark_reads(c, live, operand, seen);
}

static bool makes_checks(Context *c, const Stmt *s) {
  FOR_EACH (e, stmt_expressions(c, s))
    if (e->holds & HOLDS_CHECK) return true;
  return false;
}

static void mark_statement(Context *c, Liveness *live, const Stmt *s) {
  ExprList read = stmt_expressions(c, s);
  if (s->kind == STMT_STORE && !makes_checks(c, s)) {
    const Expr *target = stmt_target(s);
    map_put_integer(c, &live->written, target->buffer, true);
    read = target->indices;
    PUSH(c, read, s->store.value);
    if (target != s->store.target) PUSH(c, read, s->store.target->active);
  } else if (s->kind == STMT_ALLOCATE) {
    APPEND(c, read, s->allocate.buffer->shape);
    APPEND(c, read, s->allocate.buffer->strides);
  }
  Map seen = {0};
  FOR_EACH (e, read) mark_reads(c, live, e, &seen);
}

static StmtList drop_store(Context *c, const Facts *facts, const Stmt *s, void *buffer) {
  (void)facts;
  bool dead = s->kind == STMT_STORE && stmt_target(s)->buffer == buffer;
  return dead ? (StmtList){0} : stmt_list(c, s);
}

// Reads a mark and clears it, since a sibling scope may use the name again.
static bool take_mark(Context *c, Map *marks, const void *key) {
  bool marked = map_get_integer(marks, key);
  map_put_integer(c, marks, key, false);
  return marked;
}

static bool is_empty(Context *c, const Stmt *s) {
  FOR_EACH (body, stmt_bodies(c, s))
    if (body.count) return false;
  return s->kind == STMT_LOOP || s->kind == STMT_IF || s->kind == STMT_CHECK;
}

static StmtList prune_list(Context *c, const Facts *facts, StmtList list, void *data) {
  Liveness *live = data;
  StmtList reversed = {0}, result = {0};
  for (int i = list.count - 1; i >= 0; i--) {
    const Stmt *s = change_bodies(c, facts, list.items[i], prune_list, live);
    bool dead = is_empty(c, s);
    if (s->kind == STMT_LET) dead = !take_mark(c, &live->read, s->let.variable);
    if (s->kind == STMT_ATOMIC && s->atomic.old && !take_mark(c, &live->read, s->atomic.old))
      s = stmt_atomic(c, s->atomic.target, s->atomic.value, NULL);
    if (s->kind == STMT_ALLOCATE) {
      const Buffer *buffer = s->allocate.buffer;
      bool written = take_mark(c, &live->written, buffer);
      dead = !take_mark(c, &live->read, buffer) && !(written && s->allocate.address);
      if (dead && written)
        reversed = stmts_transform(c, NULL, reversed, drop_store, (void *)buffer);
    }
    if (dead && !makes_checks(c, s)) continue;
    if (s->kind == STMT_LOOP) take_mark(c, &live->read, s->loop.variable);
    if (s->kind == STMT_IF && !s->branch.then.count)
      s = stmt_if(c, expr_unary(c, EXPR_NOT, s->branch.condition), s->branch.otherwise,
                  s->branch.then);
    mark_statement(c, live, s);
    PUSH(c, reversed, s);
  }
  for (int i = reversed.count - 1; i >= 0; i--) PUSH(c, result, reversed.items[i]);
  return result;
}

static const Kernel *simplify_statements(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Namer namer = kernel_namer(c, kernel);
  StmtList body = simplify_list(c, symbols_facts(c, kernel->sizes), kernel->body, &namer);
  return kernel_with_body(c, kernel, prune_list(c, NULL, body, &(Liveness){0}));
}

const Pass pass_simplify_statements = {
    .name = "simplify-statements",
    .summary = "Simplifies with the facts at hand, and drops what is needless",
    .until = "promote-locals",
    .on_kernel = simplify_statements,
};
