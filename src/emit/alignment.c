// Follows alignments from an entry's parameters, through calls and lets, to each access.
#include "emit/alignment.h"

#include "base/integer.h"

static int lesser(int a, int b) { return (int)integer_min(a, b); }

static int alignment_of_name(const Map *known, Name name, int least) {
  return (int)integer_max(map_get_integer(known, name), least);
}

static int alignment_of_number(int64_t number) {
  int alignment = WIDEST_ACCESS;
  while (number % alignment) alignment /= 2;
  return alignment;
}

int alignment_of(const Map *known, const Expr *e) {
  if (e->kind == EXPR_ADDRESS) {
    int bytes = dtype_bytes(e->buffer->type);
    return lesser(alignment_of_name(known, e->buffer->name, bytes),
                  bytes * alignment_of(known, e->value));
  }
  if (e->type != DTYPE_INDEX || e->lanes > 1) return 1;
  ExprKind kind = e->kind;
  if (kind == EXPR_CONSTANT) return alignment_of_number(e->constant.integer);
  if (kind == EXPR_VARIABLE) return alignment_of_name(known, e->name, 1);
  if (kind == EXPR_NEG || expr_info(kind)->flags & IS_HINT) return alignment_of(known, e->value);
  if (kind == EXPR_MUL)
    return lesser(alignment_of(known, e->left) * alignment_of(known, e->right), WIDEST_ACCESS);
  if (kind == EXPR_SELECT || kind == EXPR_CONDITIONAL || kind == EXPR_CHECKED)
    return lesser(alignment_of(known, e->then), alignment_of(known, e->otherwise));
  // Each of these is a sum of multiples of its operands.
  if (kind == EXPR_ADD || kind == EXPR_SUB || kind == EXPR_MIN || kind == EXPR_MAX ||
      kind == EXPR_REM || kind == EXPR_FLOOR_MOD || kind == EXPR_BIT_XOR)
    return lesser(alignment_of(known, e->left), alignment_of(known, e->right));
  return 1;
}

void alignment_learn(Context *c, Map *known, const Stmt *s) {
  // A name may be bound again once its scope has ended.
  const Expr *variable = s->kind == STMT_LOOP ? s->loop.variable : stmt_variable(s);
  if (variable)
    map_put_integer(c, known, variable->name,
                    s->kind == STMT_LET ? alignment_of(known, s->let.value) : 1);
  if (s->kind != STMT_ALLOCATE) return;
  const Buffer *buffer = s->allocate.buffer;
  int own = buffer->scope == SCOPE_SHARED ? WIDEST_ACCESS : 1;
  map_put_integer(c, known, buffer->name,
                  s->allocate.address ? alignment_of(known, s->allocate.address) : own);
}

static void learn_call(Context *c, Map *all, const Map *known, const Stmt *s) {
  const Kernel *callee = s->call.kernel;
  bool is_first = !map_get(all, callee->name);
  if (is_first) map_put(c, all, callee->name, NEW(c, Map));
  Map *inside = map_get(all, callee->name);
  FOR_RANGE (i, s->call.arguments.count) {
    int size = i - callee->parameters.count;
    Name name = size < 0 ? callee->parameters.items[i].buffer->name
                         : callee->sizes.items[size].variable->name;
    int before = is_first ? WIDEST_ACCESS : alignment_of_name(inside, name, 1);
    int now = alignment_of(known, s->call.arguments.items[i]);
    map_put_integer(c, inside, name, lesser(before, now));
  }
}

static void learn_calls(Context *c, Map *all, Map *known, StmtList list) {
  FOR_EACH (s, list) {
    alignment_learn(c, known, s);
    if (s->kind == STMT_CALL) learn_call(c, all, known, s);
    FOR_EACH (body, stmt_bodies(c, s)) learn_calls(c, all, known, body);
  }
}

Map alignment_of_parameters(Context *c, KernelList kernels) {
  Map all = {0};
  for (int i = kernels.count; i--;) {
    const Kernel *kernel = kernels.items[i];
    Map *own = map_get(&all, kernel->name);
    if (!own) {
      map_put(c, &all, kernel->name, own = NEW(c, Map));
      FOR_EACH (parameter, kernel->parameters)
        map_put_integer(c, own, parameter.buffer->name, WIDEST_ACCESS);
    }
    if (kernel->kind != KERNEL_HOST) continue;
    Map known = map_copy(c, own);
    learn_calls(c, &all, &known, kernel->body);
  }
  return all;
}
