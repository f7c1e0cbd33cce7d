// Runs a nest of loops, with one of them as the row. Each step then runs for all the iterations of
// a row before the next step does, which is the same as running them in turn unless one iteration
// touches an element that another writes. A nest around a block may take any loop as its row, as
// long as each element's reduction keeps its order.
#include "base/integer.h"
#include "ir/interpret_machine.h"

// Long enough to repay the cost of starting a row.
enum { GOOD_ROW = 32 };

// What a body reads and writes, in terms of the variables outside it.
typedef struct Accesses {
  ExprList reads, writes; // the reads leave out what an update reads of its own target
} Accesses;

typedef struct Lets {
  ExprList variables, values;
} Lets;

static const Expr *note_reads(Context *c, Accesses *accesses, Lets lets, const Expr *e) {
  e = expr_substitute(c, e, lets.variables, lets.values);
  expr_collect(c, e, EXPR_LOAD, &accesses->reads);
  return e;
}

static void note_let(Context *c, Accesses *accesses, Lets *lets, const Expr *variable,
                     const Expr *value) {
  PUSH(c, lets->values, note_reads(c, accesses, *lets, value));
  PUSH(c, lets->variables, variable);
}

static void note_list(Context *c, Accesses *accesses, Lets lets, StmtList list) {
  FOR_EACH (s, list) {
    if (s->kind == STMT_LET) {
      note_let(c, accesses, &lets, s->let.variable, s->let.value);
    } else if (s->kind == STMT_STORE) {
      const Expr *target = s->store.target, *update = store_update(s);
      note_reads(c, accesses, lets, update ? update : s->store.value);
      FOR_EACH (index, target->indices) note_reads(c, accesses, lets, index);
      PUSH(c, accesses->writes, expr_substitute(c, target, lets.variables, lets.values));
    } else if (s->kind == STMT_CHECK) {
      note_reads(c, accesses, lets, s->check.value);
    } else if (s->kind == STMT_IF) {
      note_reads(c, accesses, lets, s->branch.condition);
      note_list(c, accesses, lets, s->branch.then);
      note_list(c, accesses, lets, s->branch.otherwise);
    } else if (s->kind == STMT_BLOCK) {
      Lets inside = lets;
      note_reads(c, accesses, lets, s->block.predicate);
      FOR_EACH (axis, s->block.axes) note_let(c, accesses, &inside, axis.variable, axis.binding);
      note_list(c, accesses, inside, s->block.body);
    }
  }
}

// A store that is alone on its buffer takes its iterations in turn by itself. Otherwise all the
// accesses must be to one element, and a probe tells whether that differs along a row.
static bool plan_probe(Planner *p, Nest *nest, const Expr *write, ExprList all) {
  Context *c = p->m->c;
  int uses = 0;
  FOR_EACH (access, all) {
    if (access->buffer == write->buffer && access != write) return false;
    uses += access == write;
  }
  if (uses == 1) return true;
  const Expr *offset = buffer_offset(c, write->buffer, write->indices);
  if (!expr_is_pure(offset)) return false;
  PUSH(c, nest->probes, plan_formula(p, offset));
  return true;
}

static void plan_moves(Planner *p, Nest *nest, const Block *block) {
  Context *c = p->m->c;
  ExprList variables = {0}, reductions = {0};
  FOR_EACH (level, nest->levels) PUSH(c, variables, level.variable->e);
  FOR_EACH (axis, block->axes)
    if (axis.reduces) PUSH(c, reductions, axis.binding);
  bool innermost = !nest->probes.count; // with probes, a reduction's row would never pass
  for (int i = variables.count; i-- > 0;) {
    Level *level = &nest->levels.items[i];
    bool reduces = exprs_use(c, reductions, variables.items[i]);
    level->movable = !reduces || innermost;
    if (reduces && !expr_is(level->extent->result->e, 1)) innermost = false;
  }
  if (!reductions.count) nest->copy = copy_plan(p, variables, block);
  if (reductions.count && !nest->probes.count) nest->copy = products_plan(p, variables, block);
}

void nest_analyse(Planner *p, Nest *nest, StmtList body) {
  Context *c = p->m->c;
  Accesses accesses = {0};
  note_list(c, &accesses, (Lets){0}, body);
  ExprList all = accesses.reads;
  APPEND(c, all, accesses.writes);
  FOR_EACH (access, all) PUSH_UNIQUE(c, nest->touched, plan_tensor(p, access->buffer));
  FOR_EACH (write, accesses.writes) {
    if (!plan_probe(p, nest, write, all)) return;
    PUSH_UNIQUE(c, nest->written, plan_tensor(p, write->buffer));
  }
  nest->by_rows = true;
  if (body.count == 1 && body.items[0]->kind == STMT_BLOCK && !body.items[0]->block.opaque)
    plan_moves(p, nest, &body.items[0]->block);
}

static bool tensors_alias(const Tensor *a, const Tensor *b) {
  return a != b && (a->aliases || b->aliases) &&
         (uintptr_t)a->data + a->low < (uintptr_t)b->data + b->high &&
         (uintptr_t)b->data + b->low < (uintptr_t)a->data + a->high;
}

static bool writes_to_alias(const Nest *nest) {
  FOR_EACH (written, nest->written)
    FOR_EACH (touched, nest->touched)
      if (tensors_alias(written, touched)) return true;
  return false;
}

// The innermost loop that is long enough, or else the longest.
static int choose_row(const Nest *nest, const int64_t *extents) {
  int last = nest->levels.count - 1;
  while (last && extents[last] == 1) last--;
  int best = nest->levels.items[last].movable ? last : -1;
  for (int i = last; i-- > 0 && (best < 0 || extents[best] < GOOD_ROW);)
    if (nest->levels.items[i].movable && extents[i] > (best < 0 ? 1 : extents[best])) best = i;
  return best < 0 ? last : best;
}

static bool probes_pass(Machine *m, const Nest *nest) {
  FOR_EACH (probe, nest->probes) {
    Row offsets = formula_run(m, probe)->row;
    if (row_is_uniform(offsets)) return false;
    for (int i = 1; offsets.items && i < m->width; i++)
      if (offsets.items[i].integer <= offsets.items[i - 1].integer) return false;
  }
  return true;
}

static void run_loop(Machine *m, const Nest *nest, Node *variable, int64_t extent, bool by_rows) {
  for (int64_t begin = 0; begin < extent && !m->breaking; begin += ROW_SIZE) {
    int width = (int)integer_min(ROW_SIZE, extent - begin);
    m->width = width;
    node_set(variable, begin, 1);
    bool together = by_rows && width > 1 && probes_pass(m, nest);
    if (together) steps_run(m, nest->body);
    m->width = 1;
    for (int i = 0; !together && i < width && !m->breaking; i++) {
      node_set(variable, begin + i, 0);
      steps_run(m, nest->body);
    }
  }
  m->breaking = false;
}

// Counts through every loop but the row, the innermost fastest.
static bool advance(const Nest *nest, const int64_t *extents, int row) {
  for (int i = nest->levels.count; i-- > 0;) {
    if (i == row) continue;
    Node *variable = nest->levels.items[i].variable;
    int64_t next = variable->row.first.integer + 1;
    node_set(variable, next < extents[i] ? next : 0, 0);
    if (next < extents[i]) return true;
  }
  return false;
}

void nest_run(Machine *m, const Nest *nest) {
  int64_t extents[MAX_NEST_DEPTH] = {0};
  FOR_RANGE (i, nest->levels.count) {
    extents[i] = formula_integer(m, nest->levels.items[i].extent);
    if (extents[i] <= 0) return;
    node_set(nest->levels.items[i].variable, 0, 0);
  }
  bool by_rows = nest->by_rows && !writes_to_alias(nest);
  if (by_rows && nest->copy) {
    copy_run(m, nest, extents);
    return;
  }
  int row = by_rows ? choose_row(nest, extents) : nest->levels.count - 1;
  do {
    context_poll(m->c);
    run_loop(m, nest, nest->levels.items[row].variable, extents[row], by_rows);
  } while (advance(nest, extents, row));
}
