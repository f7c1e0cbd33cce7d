// Evaluates formulas, loads and stores over a row: many iterations of a scalar, or the lanes of one
// vector. An index that grows evenly along the row stays in that form, so that most accesses are
// checked at their two ends and move as one strided run.
#include <string.h>

#include "base/integer.h"
#include "ir/arithmetic.h"
#include "ir/interpret_machine.h"

static void node_assign(Node *node, Row row) {
  if (row.first.integer != node->row.first.integer || row.step != node->row.step) node->spread = 0;
  node->row = row;
}

void node_set(Node *node, int64_t first, int64_t step) {
  node_assign(node, (Row){.first.integer = first, .step = step});
}

static Scalar *node_space(Machine *m, Node *node) {
  size_t bytes = ROW_SIZE * sizeof(Scalar);
  if (!node->space) node->space = memset(machine_allocate(m, (int64_t)bytes), 0, bytes);
  return node->space;
}

// Where the node's next value is to be written.
static Scalar *node_output(Machine *m, Node *node) {
  node->spread = 0;
  node->row = (Row){.items = node_space(m, node)};
  return node->space;
}

static const Scalar *node_items(Machine *m, Node *node, int count) {
  if (node->row.items) return node->row.items;
  if (count == 1) return &node->row.first;
  Scalar *space = node_space(m, node);
  Row row = node->row;
  for (int i = node->spread; i < count; i++) space[i] = row_at(row, i);
  if (count > node->spread) node->spread = count;
  return space;
}

static int node_count(const Machine *m, const Node *node) {
  return node->e->lanes > 1 ? node->e->lanes : m->width;
}

static bool is_active(const Machine *m, int i) { return !m->active || m->active[i]; }

bool rows_select(const Machine *m, Row condition, bool wanted, bool *chosen) {
  bool any = false;
  FOR_RANGE (i, m->width) {
    chosen[i] = is_active(m, i) && (row_at(condition, i).integer != 0) == wanted;
    any |= chosen[i];
  }
  return any;
}

void tensor_check_index(Machine *m, const Tensor *tensor, int axis, int64_t index) {
  if (index < 0 || index >= tensor->shape[axis])
    fail(m->c, ERROR_INTERNAL, "%s: index %lld is out of range on axis %d of %s, of extent %lld",
         m->kernel->name, (long long)index, axis, tensor->buffer->name,
         (long long)tensor->shape[axis]);
}

static int64_t multiply_add(int64_t a, int64_t b, int64_t addend) {
  return (int64_t)((uint64_t)a * (uint64_t)b + (uint64_t)addend);
}

// The elements of one access, visited as runs of active ones at an even stride.
typedef struct Walk {
  const Tensor *tensor;
  int count;
  Row offsets;
  Scalar scattered[ROW_SIZE];

  int begin, length; // the current run
  char *address;
} Walk;

static void walk_add_axis(Machine *m, Walk *walk, int axis, Row index, int first, int last) {
  int64_t stride = walk->tensor->strides[axis];
  Row *offsets = &walk->offsets;
  tensor_check_index(m, walk->tensor, axis, row_at(index, first).integer);
  tensor_check_index(m, walk->tensor, axis, row_at(index, last).integer);
  if (!index.items && !offsets->items) {
    offsets->first.integer = multiply_add(index.first.integer, stride, offsets->first.integer);
    offsets->step = multiply_add(index.step, stride, offsets->step);
    return;
  }
  FOR_RANGE (i, walk->count) {
    int64_t at = row_at(index, i).integer;
    if (is_active(m, i)) tensor_check_index(m, walk->tensor, axis, at);
    walk->scattered[i].integer = multiply_add(at, stride, row_at(*offsets, i).integer);
  }
  *offsets = (Row){.items = walk->scattered};
}

static void walk_begin(Machine *m, Walk *walk, const Node *access) {
  walk->tensor = access->tensor;
  walk->count = node_count(m, access);
  if (access->e->kind == EXPR_PARTIAL)
    walk->count =
        (int)integer_max(0, integer_min(walk->count, LAST(access->operands)->row.first.integer));
  walk->offsets = (Row){.step = access->tensor->buffer->lanes > 1};
  walk->begin = walk->length = 0;
  if (!walk->count) return;

  int first = 0, last = walk->count - 1;
  while (!is_active(m, first)) first++;
  while (!is_active(m, last)) last--;
  FOR_RANGE (axis, access->tensor->buffer->shape.count)
    walk_add_axis(m, walk, axis, access->operands.items[axis]->row, first, last);
}

static bool walk_next(const Machine *m, Walk *walk) {
  int begin = walk->begin + walk->length;
  while (begin < walk->count && !is_active(m, begin)) begin++;
  if (begin == walk->count) return false;
  int end = walk->offsets.items || m->active ? begin + 1 : walk->count;
  while (!walk->offsets.items && end < walk->count && is_active(m, end)) end++;
  walk->begin = begin;
  walk->length = end - begin;
  walk->address = walk->tensor->data +
                  row_at(walk->offsets, begin).integer * dtype_bytes(walk->tensor->buffer->type);
  return true;
}

static void run_load(Machine *m, Node *node) {
  Walk walk;
  walk_begin(m, &walk, node);
  int count = node_count(m, node);
  if (row_is_uniform(walk.offsets) && walk.count == count && walk_next(m, &walk)) {
    Row row = {0};
    arithmetic_load(node->e->type, walk.address, 0, &row.first, 1);
    node_assign(node, row);
    return;
  }
  Scalar *items = node_output(m, node);
  while (walk_next(m, &walk))
    arithmetic_load(node->e->type, walk.address, walk.offsets.step, items + walk.begin,
                    walk.length);
  for (int i = walk.count; i < count; i++) items[i].integer = 0;
}

void rows_store(Machine *m, Node *target, Node *value) {
  Walk walk;
  walk_begin(m, &walk, target);
  const Scalar *items = node_items(m, value, walk.count);
  while (walk_next(m, &walk))
    arithmetic_store(target->e->type, walk.address, walk.offsets.step, items + walk.begin,
                     walk.length);
}

void rows_update(Machine *m, Node *target, ExprKind kind, Node *value) {
  Walk walk;
  walk_begin(m, &walk, target);
  DType type = target->e->type;
  const Scalar *items = node_items(m, value, walk.count);
  Scalar totals[ROW_SIZE];
  while (walk_next(m, &walk)) {
    int64_t step = walk.offsets.step, count = step ? walk.length : 1;
    arithmetic_load(type, walk.address, step, totals, count);
    if (step)
      arithmetic_apply(kind, type, type, (const Scalar *[]){totals, items + walk.begin}, totals,
                       count);
    else
      arithmetic_accumulate(kind, type, totals, items + walk.begin, walk.length);
    arithmetic_store(type, walk.address, step, totals, count);
  }
}

// Applies an arithmetic kind at one position of rows.
static Scalar apply_at(const Node *node, ExprKind kind, int i) {
  Scalar operands[3], result;
  FOR_RANGE (k, node->operands.count) operands[k] = row_at(node->operands.items[k]->row, i);
  arithmetic_apply(kind, LAST(node->operands)->e->type, node->e->type,
                   (const Scalar *[]){operands, operands + 1, operands + 2}, &result, 1);
  return result;
}

// For two indices that grow evenly: the result, if its two ends decide all of it.
static bool apply_to_ends(Node *node, ExprKind kind, int count) {
  Row left = node->operands.items[0]->row, right = LAST(node->operands)->row;
  int64_t first = apply_at(node, kind, 0).integer, step = 0;
  if (kind == EXPR_ADD || kind == EXPR_SUB || (kind == EXPR_MUL && !(left.step && right.step))) {
    step = multiply_add(first, -1, apply_at(node, kind, 1).integer);
  } else {
    bool divides = !right.step && (kind == EXPR_FLOOR_DIV || kind == EXPR_DIV);
    bool wraps = !right.step && (kind == EXPR_FLOOR_MOD || kind == EXPR_REM);
    if (!divides && !wraps && kind != EXPR_LT && kind != EXPR_LE) return false;
    if (wraps) step = left.step;
    if (apply_at(node, kind, count - 1).integer != multiply_add(step, count - 1, first))
      return false;
  }
  node_set(node, first, step);
  return true;
}

static void run_arithmetic(Machine *m, Node *node, ExprKind kind) {
  int count = node_count(m, node);
  bool uniform = true, even = true;
  FOR_EACH (operand, node->operands) {
    uniform &= row_is_uniform(operand->row);
    even &= !operand->row.items;
  }
  if (uniform) {
    node_assign(node, (Row){.first = apply_at(node, kind, 0)});
  } else if (!even || !apply_to_ends(node, kind, count)) {
    const Scalar *operands[3];
    FOR_RANGE (k, node->operands.count) operands[k] = node_items(m, node->operands.items[k], count);
    arithmetic_apply(kind, LAST(node->operands)->e->type, node->e->type, operands,
                     node_output(m, node), count);
  }
}

// Evaluates one side of a conditional for the iterations that take it; NULL if none does.
static Node *run_side(Machine *m, const Node *node, bool side) {
  const Formula *formula = side ? node->then : node->otherwise;
  Row condition = node->operands.items[0]->row;
  if (row_is_uniform(condition))
    return (condition.first.integer != 0) == side ? formula_run(m, formula) : NULL;
  bool chosen[ROW_SIZE];
  if (!rows_select(m, condition, side, chosen)) return NULL;
  const bool *outer = m->active;
  m->active = chosen;
  Node *result = formula_run(m, formula);
  m->active = outer;
  return result;
}

static void run_conditional(Machine *m, Node *node) {
  Node *then = run_side(m, node, true), *otherwise = run_side(m, node, false);
  if (then && otherwise) {
    Row condition = node->operands.items[0]->row;
    Scalar *items = node_output(m, node);
    FOR_RANGE (i, m->width)
      items[i] = row_at(row_at(condition, i).integer ? then->row : otherwise->row, i);
  } else if (then || otherwise) {
    node_assign(node, (then ? then : otherwise)->row);
  }
}

static void run_checked(Machine *m, Node *node) {
  const Node *condition = node->operands.items[0], *value = node->operands.items[1];
  FOR_RANGE (i, m->width) {
    if (m->faulted || !is_active(m, i) || row_at(condition->row, i).integer) continue;
    Scalar offender = row_at(value->row, i);
    arithmetic_apply(EXPR_CAST, value->e->type, DTYPE_INT64, (const Scalar *[]){&offender},
                     &offender, 1);
    m->faulted = true;
    m->fault_check = node->e->check;
    m->fault_value = offender.integer;
  }
  run_arithmetic(m, node, EXPR_SELECT);
}

static void run_lanes(Node *node, ExprKind combiner) {
  const Node *vector = node->operands.items[0];
  Scalar lanes[ROW_SIZE] = {0};
  FOR_RANGE (i, vector->e->lanes) lanes[i] = row_at(vector->row, i);
  for (int half = vector->e->lanes / 2; half; half /= 2)
    arithmetic_apply(combiner, node->e->type, node->e->type,
                     (const Scalar *[]){lanes, lanes + half}, lanes, half);
  node_assign(node, (Row){.first = lanes[0]});
}

static void run_shuffle(Machine *m, Node *node) {
  int lanes = node->e->lanes;
  Scalar *items = node_output(m, node);
  FOR_RANGE (i, lanes) {
    int source = shuffle_source(node->e->kind, lanes, i);
    items[i] = row_at(node->operands.items[source / lanes]->row, source % lanes);
  }
}

static void run_words(Machine *m, Node *node) {
  Node *vector = node->operands.items[0];
  int lanes = vector->e->lanes;
  int16_t bytes[ROW_SIZE];
  arithmetic_store(vector->e->type, bytes, 1, node_items(m, vector, lanes), lanes);
  arithmetic_load(DTYPE_INT32, bytes, 1, node_output(m, node), node->e->lanes);
  if (node->e->lanes == 1) node_assign(node, (Row){.first = node->space[0]});
}

static void node_run(Machine *m, Node *node) {
  ExprKind kind = node->e->kind;
  Node *const *operands = node->operands.items;
  if (expr_info(kind)->flags & IS_ARITHMETIC)
    run_arithmetic(m, node, kind);
  else if (kind == EXPR_LOAD || kind == EXPR_PARTIAL)
    run_load(m, node);
  else if (kind == EXPR_CONDITIONAL)
    run_conditional(m, node);
  else if (kind == EXPR_CHECKED)
    run_checked(m, node);
  else if (kind == EXPR_SPLAT)
    node_assign(node, operands[0]->row);
  else if (kind == EXPR_RAMP)
    node_set(node, operands[0]->row.first.integer, operands[1]->row.first.integer);
  else if (expr_info(kind)->flags & IS_SHUFFLE)
    run_shuffle(m, node);
  else if (kind == EXPR_WORDS)
    run_words(m, node);
  else if (kind == EXPR_LANE_SUM)
    run_lanes(node, EXPR_ADD);
  else if (kind == EXPR_LANE_MIN || kind == EXPR_LANE_MAX)
    run_lanes(node, kind == EXPR_LANE_MIN ? EXPR_MIN : EXPR_MAX);
  else
    fail(m->c, ERROR_INTERNAL, "'%s' has no value to interpret", expr_info(kind)->spelling);
}

Node *formula_run(Machine *m, const Formula *formula) {
  FOR_EACH (node, formula->nodes) node_run(m, node);
  return formula->result;
}

int64_t formula_integer(Machine *m, const Formula *formula) {
  return formula_run(m, formula)->row.first.integer;
}
