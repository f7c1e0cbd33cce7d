// Restates one of a script's blocks as plain nests that write new versions of its buffers. A block
// that covers its buffer takes the buffer's axes. Any other is computed over its own axes, and the
// buffer becomes a choice between that and what it held, as a padding or a concatenation is.
#include "graph/versioner.h"

// So many nodes may a map grow to, as it takes in the stores to further parts of its buffer.
enum { LARGEST_ASSEMBLY = 400 };

static ExprList block_extents(Context *c, const Block *block) {
  ExprList extents = {0};
  FOR_EACH (axis, block->axes) PUSH(c, extents, axis.extent);
  return extents;
}

static const Expr *current_element(Versioner *v, const Expr *load) {
  const Expr *value = version_contents(v, load->buffer)->value;
  if (expr_is_constant(value)) return value;
  return expr_load(v->c, version_stored(v, load->buffer), load->indices);
}

// Reads the versions of now, but for the elements that a reduction carries.
typedef struct Reading {
  Versioner *v;
  BufferList carried;
} Reading;

static const Expr *read_current(Context *c, const Expr *e, void *data) {
  (void)c;
  Reading *reading = data;
  bool moves = e->kind == EXPR_LOAD && !CONTAINS(reading->carried, e->buffer);
  return moves ? current_element(reading->v, e) : e;
}

// The buffer's elements that `coverage` reaches now hold `value`, a formula of the loops'
// variables.
static void assemble(Versioner *v, const Buffer *buffer, Coverage coverage, const Expr *value) {
  Context *c = v->c;
  Contents *contents = version_contents(v, buffer);
  if (!coverage.whole && contents->value->size > LARGEST_ASSEMBLY) version_stored(v, buffer);
  value = expr_substitute(c, value, coverage.variables, coverage.values);
  contents->value = expr_ternary(c, EXPR_CONDITIONAL, coverage.where, value, contents->value);
  contents->version = NULL;
}

static int count_remainders(Context *c, StmtList list) {
  return stmts_find_exprs(c, list, EXPR_FLOOR_MOD).count;
}

// The block with an axis for each of its target's, which it covers whole: a grouped convolution's
// groups and their members become one axis of channels.
static Block along_target(Versioner *v, Block block, const Expr *target, Coverage coverage) {
  Context *c = v->c;
  Block moved = {block.name, .axes = versioner_axes(v, target->buffer->shape)};
  FOR_RANGE (i, moved.axes.count)
    if (CONTAINS(coverage.variables, target->indices.items[i]) &&
        INDEX_OF(target->indices, target->indices.items[i]) == i)
      moved.axes.items[i].variable = target->indices.items[i];
  ExprList at = block_variables(c, &moved), from = coverage.variables;
  ExprList to = exprs_substitute(c, coverage.values, coverage.places, at);
  FOR_EACH (axis, block.axes)
    if (axis.reduces) PUSH(c, moved.axes, axis);
  const Facts *facts = block_facts(c, v->facts, &moved);
  FOR_RANGE (part, 2)
    FOR_EACH (s, stmts_substitute(c, part ? block.body : block.init, from, to)) {
      const Expr *own = expr_load(c, s->store.target->buffer, at);
      const Expr *value = simplify(c, facts, expr_replace(c, s->store.value, s->store.target, own));
      value = expr_replace(c, value, simplify(c, facts, own), own);
      PUSH(c, *(part ? &moved.body : &moved.init), stmt_store(c, own, value));
    }
  return moved;
}

// A sum starts from nothing, and a map adds what the script started from. Returns that, or NULL.
static const Expr *split_first_value(Context *c, Block *block, ExprKind *combiner) {
  if (!block_reduces(block) || !block_term(c, block, combiner)) return NULL;
  const Expr *target = block_target(block), *first = block->init.items[0]->store.value;
  const Expr *identity = combiner_identity(c, *combiner, target->type);
  block->init = stmt_list(c, stmt_store(c, target, identity));
  return first == identity ? NULL : first;
}

// Computes the block into new buffers that have its spatial axes, and returns their elements.
static ExprList compute(Versioner *v, Block block, ExprList at) {
  Context *c = v->c;
  ExprList shape = exprs_substitute(c, at, block_variables(c, &block), block_extents(c, &block));
  ExprList targets = stmts_writes(c, block.body), elements = {0};
  FOR_EACH (target, targets)
    PUSH(c, elements, expr_load(c, version_make(v, target->buffer, shape), at));
  EXPECT(c, elements.items);
  block.init = stmts_substitute(c, block.init, targets, elements);
  block.body = stmts_substitute(c, block.body, targets, elements);
  ExprKind combiner;
  const Expr *first = split_first_value(c, &block, &combiner);
  versioner_add_block(v, block);
  if (!first) return elements;
  Block map = {.name = name_format(c, "%s_start", block.name)};
  FOR_EACH (axis, block.axes)
    if (!axis.reduces) PUSH(c, map.axes, axis);
  const Expr *value = expr_binary(c, combiner, elements.items[0], first);
  elements.items[0] = expr_load(c, version_make(v, targets.items[0]->buffer, shape), at);
  map.body = stmt_list(c, stmt_store(c, elements.items[0], value));
  versioner_add_block(v, map);
  return elements;
}

// The block over the current versions, with an init if it reduces, and with no lets.
static Block with_current_operands(Versioner *v, Block block) {
  Context *c = v->c;
  Reading reading = {.v = v};
  StmtList init = stmts_expand_lets(c, block.init), body = stmts_expand_lets(c, block.body);
  block.init = block.body = (StmtList){0};
  for (int i = 0; block_reduces(&block) && i < body.count; i++) {
    const Expr *target = body.items[i]->store.target;
    const Expr *first = init.count ? init.items[i]->store.value : target;
    PUSH(c, block.init, stmt_store(c, target, expr_transform(c, first, read_current, &reading)));
  }
  FOR_EACH (s, block.init) PUSH(c, reading.carried, s->store.target->buffer);
  FOR_EACH (s, body)
    PUSH(c, block.body,
         stmt_store(c, s->store.target, expr_transform(c, s->store.value, read_current, &reading)));
  return block;
}

static bool coverage_of(const Versioner *v, const Block *block, const Expr *target,
                        Coverage *coverage) {
  Context *c = v->c;
  if (target->lanes > 1 || !access_coverage(c, v->facts, target, block_variables(c, block),
                                            block_extents(c, block), coverage))
    return false;
  FOR_EACH (axis, block->axes)
    if (!axis.reduces && !expr_is(axis.extent, 1) && !CONTAINS(coverage->variables, axis.variable))
      return false;
  return true;
}

// Whether the block stores each of some buffers once, and its init, if any, the same elements.
static bool has_simple_stores(const Versioner *v, const Block *block) {
  Context *c = v->c;
  ExprList targets = stmts_writes(c, block->body);
  Coverage coverage;
  FOR_EACH (target, targets) {
    if (!coverage_of(v, block, target, &coverage)) return false;
    FOR_EACH (access, stmts_find_exprs(c, block->body, EXPR_LOAD))
      if (access->buffer == target->buffer && access != target) return false;
  }
  return expr_is(block->predicate, true) && targets.count &&
         stmts_expand_lets(c, block->body).count == targets.count &&
         (!block->init.count ||
          (block_reduces(block) && stmts_expand_lets(c, block->init).count == targets.count &&
           LISTS_EQUAL(stmts_writes(c, block->init), targets)));
}

// A spatial axis that does not index the result has one position.
static Block without_idle_axes(Context *c, Block block, ExprList indexing) {
  ExprList idle = {0}, zeros = {0};
  AxisList axes = {0};
  FOR_EACH (axis, block.axes) {
    if (axis.reduces || CONTAINS(indexing, axis.variable)) {
      PUSH(c, axes, axis);
      continue;
    }
    PUSH(c, idle, axis.variable);
    PUSH(c, zeros, expr_index(c, 0));
  }
  return (Block){block.name, axes, block.predicate, stmts_substitute(c, block.init, idle, zeros),
                 .body = stmts_substitute(c, block.body, idle, zeros)};
}

void versioner_add_simple(Versioner *v, const Block *written) {
  Context *c = v->c;
  Block block = with_current_operands(v, *written);
  ExprList targets = stmts_writes(c, block.body);
  Coverage coverage;
  coverage_of(v, &block, LAST(targets), &coverage);
  ExprList at = coverage.variables;
  block = without_idle_axes(c, block, at);
  const Expr *value = block_value(c, &block);
  if (value && value->kind == EXPR_LOAD && coverage.whole && access_is_aligned(&block, value)) {
    version_set(v, LAST(targets)->buffer, value->buffer);
    return;
  }
  // A fill or a copy needs no buffer of its own on the way.
  if (value && (expr_is_constant(value) || (!coverage.whole && value->kind == EXPR_LOAD))) {
    assemble(v, LAST(targets)->buffer, coverage, value);
    return;
  }
  if (coverage.whole && targets.count == 1) {
    Block moved = along_target(v, block, LAST(targets), coverage);
    if (count_remainders(c, moved.body) <= count_remainders(c, block.body)) {
      ExprList elements = compute(v, moved, block_target(&moved)->indices);
      version_set(v, LAST(targets)->buffer, LAST(elements)->buffer);
      return;
    }
  }
  ExprList elements = compute(v, block, at);
  FOR_RANGE (i, targets.count) {
    const Expr *target = targets.items[i], *element = elements.items[i];
    coverage_of(v, &block, target, &coverage);
    if (coverage.whole && LISTS_EQUAL(target->indices, at))
      version_set(v, target->buffer, element->buffer);
    else
      assemble(v, target->buffer, coverage, element);
  }
}

const Block *versioner_simple_block(const Versioner *v, const Stmt *s) {
  const Block *block = block_of_loops(v->c, s);
  return block && has_simple_stores(v, block) ? block : NULL;
}

bool blocks_start_from_identity(Context *c, BlockList blocks) {
  FOR_EACH (block, blocks) {
    Block copy = *block;
    ExprKind combiner;
    if (block->init.count == 1 && split_first_value(c, &copy, &combiner)) return false;
  }
  return true;
}
