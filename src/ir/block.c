// Reading plain blocks.
#include "ir/block.h"

#include "base/integer.h"
#include "ir/polynomial.h"

// With fewer columns in a group than this, a grouped product is better off as a window.
enum { FEWEST_COLUMNS_IN_GROUP = 4 };
enum { SHORT_SUM = 4 };   // too few terms for a vector
enum { MOST_CASES = 64 }; // of a transform

bool stmts_have_marks(Context *c, StmtList list) {
  FOR_EACH (s, stmts_find(c, list, STMT_LOOP))
    if (s->loop.kind != LOOP_SERIAL) return true;
  return false;
}

bool stmts_are_scheduled(Context *c, StmtList list) {
  FOR_EACH (s, stmts_find(c, list, STMT_LOOP))
    if (s->loop.kind != LOOP_SERIAL && s->loop.kind != LOOP_PARALLEL) return true;
  return false;
}

ExprList block_variables(Context *c, const Block *block) {
  ExprList variables = {0};
  FOR_EACH (axis, block->axes) PUSH(c, variables, axis.variable);
  return variables;
}

ExprList block_bindings(Context *c, const Block *block) {
  ExprList bindings = {0};
  FOR_EACH (axis, block->axes) PUSH(c, bindings, axis.binding);
  return bindings;
}

const Axis *block_axis(const Block *block, const Expr *variable) {
  FOR_RANGE (i, block->axes.count)
    if (block->axes.items[i].variable == variable) return &block->axes.items[i];
  return NULL;
}

bool block_reduces(const Block *block) {
  FOR_EACH (axis, block->axes)
    if (axis.reduces) return true;
  return false;
}

const Expr *block_target(const Block *block) { return stmt_target(LAST(block->body)); }

static bool stores_whole(Context *c, const Block *block, const Expr *target) {
  ExprList covered = {0};
  FOR_RANGE (i, target->indices.count) {
    const Expr *index = target->indices.items[i], *extent = target->buffer->shape.items[i];
    const Axis *axis = block_axis(block, index);
    if (expr_is(extent, 1) && expr_is(index, 0)) continue;
    if (!axis || axis->reduces || axis->extent != extent || CONTAINS(covered, index)) return false;
    PUSH(c, covered, index);
  }
  FOR_EACH (axis, block->axes)
    if (!axis.reduces && !expr_is(axis.extent, 1) && !CONTAINS(covered, axis.variable))
      return false;
  return true;
}

const Block *block_of_loops(Context *c, const Stmt *nest) {
  ExprList loops = {0}, extents = {0};
  for (; nest->kind == STMT_LOOP; nest = nest->loop.body.items[0]) {
    if (nest->loop.kind != LOOP_SERIAL || nest->loop.body.count != 1) return NULL;
    if (expr_uses_any(c, nest->loop.extent, loops)) return NULL;
    PUSH(c, loops, nest->loop.variable);
    PUSH(c, extents, nest->loop.extent);
  }
  const Block *block = nest->kind == STMT_BLOCK ? &nest->block : NULL;
  if (!block || block->opaque || block->axes.count != loops.count || !block->body.count)
    return NULL;
  ExprList bindings = block_bindings(c, block);
  FOR_RANGE (i, loops.count) {
    int at = INDEX_OF(bindings, loops.items[i]);
    if (at < 0 || block->axes.items[at].extent != extents.items[i]) return NULL;
    if (stmts_use(c, block->body, loops.items[i]) || stmts_use(c, block->init, loops.items[i]))
      return NULL;
  }
  return block;
}

const Block *block_of_nest(Context *c, const Stmt *nest) {
  const Block *block = block_of_loops(c, nest);
  if (!block || block_reduces(block) != (block->init.count > 0)) return NULL;
  FOR_EACH (target, stmts_writes(c, block->body)) {
    if (!stores_whole(c, block, target)) return NULL;
    FOR_EACH (load, stmts_reads(c, block->body))
      if (load->buffer == target->buffer && (load != target || !block->init.count)) return NULL;
  }
  return block;
}

BlockList kernel_plain_blocks(Context *c, const Kernel *kernel) {
  BlockList blocks = {0};
  BufferList ready = kernel_inputs(c, kernel);
  FOR_EACH (s, kernel->body) {
    if (s->kind == STMT_ALLOCATE && !s->allocate.address) continue;
    const Block *block = block_of_nest(c, s);
    if (!block) return (BlockList){0};
    FOR_EACH (load, block_operands(c, block))
      if (!CONTAINS(ready, load->buffer)) return (BlockList){0};
    FOR_EACH (target, stmts_writes(c, block->body)) {
      if (CONTAINS(ready, target->buffer)) return (BlockList){0};
      PUSH(c, ready, target->buffer);
    }
    PUSH(c, blocks, block);
  }
  FOR_EACH (output, kernel_outputs(c, kernel))
    if (!CONTAINS(ready, output)) return (BlockList){0};
  return blocks;
}

ExprList block_operands(Context *c, const Block *block) {
  StmtList stores = block_stores(c, block);
  BufferList written = {0};
  FOR_EACH (store, stores) PUSH(c, written, stmt_target(store)->buffer);
  ExprList operands = {0};
  FOR_EACH (load, stmts_reads(c, stores))
    if (!CONTAINS(written, load->buffer)) PUSH(c, operands, load);
  return operands;
}

const Expr *block_value(Context *c, const Block *block) {
  if (block->opaque || block_reduces(block)) return NULL;
  StmtList stores = stmts_expand_lets(c, block->body);
  return stores.count == 1 ? stores.items[0]->store.value : NULL;
}

const Expr *block_term(Context *c, const Block *block, ExprKind *combiner) {
  if (block->opaque) return NULL;
  StmtList stores = stmts_expand_lets(c, block->body);
  if (stores.count != 1) return NULL;
  const Stmt *store = stores.items[0];
  const Expr *term = stmt_term(store);
  *combiner = store->store.value->kind;
  return term && term->type != DTYPE_BOOL && !expr_uses(c, term, store->store.target) ? term : NULL;
}

bool access_is_aligned(const Block *block, const Expr *load) {
  const Expr *target = block_target(block);
  if (!LISTS_EQUAL(load->buffer->shape, target->buffer->shape)) return false;
  FOR_RANGE (i, load->indices.count)
    if (load->indices.items[i] != target->indices.items[i] &&
        !expr_is(load->buffer->shape.items[i], 1))
      return false;
  return true;
}

bool access_is_guarded(Context *c, const Block *block, const Expr *load) {
  FOR_EACH (choice, stmts_find_exprs(c, block_stores(c, block), EXPR_CONDITIONAL))
    if (expr_uses(c, choice->then, load) || expr_uses(c, choice->otherwise, load)) return true;
  return false;
}

int64_t access_stride(Context *c, const Expr *load, const Expr *variable) {
  int64_t least = 0;
  FOR_RANGE (i, load->indices.count) {
    const Expr *index = load->indices.items[i], *slope;
    if (!expr_uses(c, index, variable)) continue;
    int64_t stride = expr_estimate(c, load->buffer->strides.items[i]);
    if (polynomial_linear(c, index, variable, &slope, NULL) && expr_is_constant(slope))
      stride *= integer_max(slope->constant.integer, -slope->constant.integer);
    if (stride && (!least || stride < least)) least = stride;
  }
  return least;
}

bool access_is_contiguous(Context *c, const Expr *load, const Expr *variable) {
  const Expr *slope;
  return polynomial_linear(c, buffer_offset(c, load->buffer, load->indices), variable, &slope,
                           NULL) &&
         expr_is(slope, 1);
}

IntegerList access_order(Context *c, const Block *block, const Expr *load) {
  ExprList strides = {0};
  FOR_EACH (variable, block_target(block)->indices)
    PUSH(c, strides, expr_index(c, load ? access_stride(c, load, variable) : 0));
  return strides_order(c, strides);
}

bool index_slides(Context *c, const Block *block, const Expr *index) {
  bool spatial = false, summed = false;
  FOR_EACH (axis, block->axes)
    if (expr_uses(c, index, axis.variable)) *(axis.reduces ? &summed : &spatial) = true;
  return spatial && summed;
}

bool block_slides(Context *c, const Block *block) {
  FOR_EACH (load, block_operands(c, block))
    FOR_EACH (index, load->indices)
      if (index_slides(c, block, index)) return true;
  return false;
}

SwitchList block_switches(Context *c, const Block *block) {
  SwitchList switches = {0}, none = {0};
  const Expr *value = block_value(c, block);
  ExprList seen = {0};
  int64_t cases = 1;
  bool computes = false;
  FOR_EACH (choice, value ? expr_find(c, value, EXPR_CONDITIONAL) : seen) {
    const Expr *test = choice->condition, *subject = test->left;
    if (test->kind != EXPR_EQ || !expr_is_constant(test->right)) continue;
    bool runs = subject->kind == EXPR_FLOOR_MOD;
    const Axis *axis = block_axis(block, runs ? subject->left : subject);
    const Expr *period = runs ? subject->right : axis ? axis->extent : NULL;
    if (!axis || !expr_is_constant(period)) continue;
    computes = computes || (expr_info(choice->then->kind)->flags & IS_ARITHMETIC);
    if (CONTAINS(seen, axis->variable)) continue;
    PUSH(c, seen, axis->variable);
    PUSH(c, switches, (Switch){axis->variable, period->constant.integer});
    cases *= integer_min(LAST(switches).period, MOST_CASES + 1);
    if (cases > MOST_CASES || cases < 1) return none;
  }
  return computes ? switches : none;
}

static bool is_constant_operand(const Kernel *kernel, const Expr *load) {
  const Parameter *parameter = kernel_parameter(kernel, load->buffer);
  return parameter && parameter->role == ROLE_CONSTANT;
}

const Expr *block_main_operand(Context *c, const Kernel *kernel, const Block *block) {
  const Expr *best = NULL;
  int best_score = -1;
  FOR_EACH (load, block_operands(c, block)) {
    // Between equals, a layout that someone has chosen counts for more than the default one.
    ExprList row_major = strides_row_major(c, load->buffer->shape);
    int score =
        2 * !is_constant_operand(kernel, load) + !LISTS_EQUAL(row_major, load->buffer->strides);
    FOR_EACH (axis, block->axes)
      if (!expr_is(axis.extent, 1) && access_stride(c, load, axis.variable)) score += 4;
    if (score <= best_score) continue;
    best = load;
    best_score = score;
  }
  return best;
}

// The variable along which `load` moves least; a spatial one wins a tie. So it does against a sum
// too short for a vector, if that is all that lies between its steps.
static const Axis *innermost_axis(Context *c, const Block *block, const Expr *load) {
  const Axis *best = NULL;
  int64_t least = INT64_MAX;
  FOR_RANGE (i, block->axes.count) {
    const Axis *axis = &block->axes.items[i];
    int64_t stride = expr_is(axis->extent, 1) ? 0 : access_stride(c, load, axis->variable);
    if (axis->reduces && expr_is_constant(axis->extent) &&
        axis->extent->constant.integer <= SHORT_SUM)
      stride *= axis->extent->constant.integer;
    if (!stride || stride > least || (best && stride == least && axis->reduces && !best->reduces))
      continue;
    best = axis;
    least = stride;
  }
  return best;
}

// Whether `load` is the same for whole runs of `variable`: for all of it, or for each of its
// groups.
static bool is_shared_along(Context *c, const Expr *load, const Expr *variable) {
  FOR_EACH (quotient, expr_find(c, load, EXPR_FLOOR_DIV))
    if (quotient->left == variable && expr_is_constant(quotient->right) &&
        quotient->right->constant.integer >= FEWEST_COLUMNS_IN_GROUP)
      load = expr_replace(c, load, quotient, expr_index(c, 0));
  return !expr_uses(c, load, variable);
}

// The last axis of the result that `own` follows and `other` does not.
static const Expr *own_axis(Context *c, const Block *block, const Expr *own, const Expr *other) {
  const Expr *found = NULL;
  FOR_EACH (index, block_target(block)->indices) {
    const Axis *axis = block_axis(block, index);
    if (axis && !expr_is(axis->extent, 1) && expr_uses(c, own, index) &&
        is_shared_along(c, other, index))
      found = index;
  }
  return found;
}

static const Expr *widened_load(const Expr *e) {
  while (e->kind == EXPR_CAST) e = e->value;
  bool direct = e->kind == EXPR_LOAD;
  for (int i = 0; direct && i < e->indices.count; i++)
    direct = !(e->indices.items[i]->holds & (HOLDS_LOAD | HOLDS_CHECK));
  return direct ? e : NULL;
}

static bool as_contraction(Context *c, const Kernel *kernel, const Block *block,
                           BlockShape *shape) {
  ExprKind combiner;
  const Expr *term = block_term(c, block, &combiner);
  if (!term || combiner != EXPR_ADD || term->kind != EXPR_MUL) return false;
  const Expr *a = widened_load(term->left), *b = widened_load(term->right);
  if (!a || !b || a->buffer == b->buffer) return false;
  const Expr *of_a = own_axis(c, block, a, b), *of_b = own_axis(c, block, b, a);
  // The panel is packed, which is free for a constant and otherwise pays only if rows reuse it.
  if (of_b && is_constant_operand(kernel, b))
    *shape = (BlockShape){BLOCK_CONTRACTION, of_b, a, b};
  else if (of_a && is_constant_operand(kernel, a))
    *shape = (BlockShape){BLOCK_CONTRACTION, of_a, b, a};
  else if (of_a && of_b)
    *shape = (BlockShape){BLOCK_CONTRACTION, of_b, a, b};
  return shape->kind == BLOCK_CONTRACTION;
}

BlockShape block_shape(Context *c, const Kernel *kernel, const Block *block) {
  BlockShape shape = {BLOCK_MAP, NULL, NULL, NULL};
  if (as_contraction(c, kernel, block, &shape)) return shape;
  const Expr *lead =
      block_reduces(block) ? block_main_operand(c, kernel, block) : block_target(block);
  const Axis *inner = lead ? innermost_axis(c, block, lead) : NULL;
  if (block_reduces(block)) shape.kind = inner && !inner->reduces ? BLOCK_WINDOW : BLOCK_ROW;
  shape.inner = inner ? inner->variable : NULL;
  return shape;
}

bool block_widens(Context *c, const Block *block) {
  const Expr *value = block_value(c, block);
  if (!value || value->kind != EXPR_CAST || value->value->kind != EXPR_LOAD) return false;
  const Expr *source = value->value, *target = block_target(block);
  return dtype_bits(source->type) < dtype_bits(value->type) &&
         LISTS_EQUAL(source->indices, target->indices) &&
         LISTS_EQUAL(source->buffer->strides, target->buffer->strides);
}

const Facts *block_facts(Context *c, const Facts *facts, const Block *block) {
  FOR_EACH (axis, block->axes) facts = facts_loop(c, facts, axis.variable, axis.extent);
  return facts;
}
