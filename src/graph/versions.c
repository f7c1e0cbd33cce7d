// A script stores to part of a buffer, updates it in place, or starts a sum from a bias. Here each
// such nest writes a new version of the buffer, whole, and the last version is the buffer itself.
//
//   for i in range(n + 2): p[i] = 0           p[i] = x[i - 1] if 1 <= i <= n else 0
//   for i in range(n): p[i + 1] = x[i]        y_2[i] = the sum of p[i + r] * w[r]
//   for i in range(n): y[i] = b[i]       ->   y[i] = y_2[i] + b[i]
//   for i, r: y[i] += p[i + r] * w[r]
#include "graph/versions.h"

#include "graph/blocks.h"
#include "ir/coverage.h"

// So many nodes may a map grow to, as it takes in the stores to further parts of its buffer.
enum { LARGEST_ASSEMBLY = 400 };

// What a buffer holds by now: a formula of its element's places, often a load of a version.
typedef struct Contents {
  ExprList places;
  const Expr *value;
  const Buffer *version; // that holds it, or NULL if nothing has needed one yet
} Contents;

typedef struct Versioner {
  Context *c;
  const Kernel *kernel;
  const Facts *facts;
  Namer names;
  Map contents; // of the buffers that have been written
  StepList steps;
} Versioner;

static ExprList block_extents(Context *c, const Block *block) {
  ExprList extents = {0};
  FOR_EACH (axis, block->axes) PUSH(c, extents, axis.extent);
  return extents;
}

static const Buffer *new_buffer(Versioner *v, const Buffer *like, ExprList shape) {
  Name name = namer_fresh(v->c, &v->names, like->name);
  return buffer_make(v->c, (Buffer){name, like->type, .shape = shape});
}

// Spatial axes for all of a shape.
static AxisList axes_over(Versioner *v, ExprList shape) {
  Context *c = v->c;
  AxisList axes = {0};
  FOR_EACH (extent, shape)
    PUSH(c, axes, (Axis){expr_index_variable(c, namer_fresh(c, &v->names, "i")), .extent = extent});
  return axes;
}

static void add_block(Versioner *v, Block block) {
  Context *c = v->c;
  block.body = stmts_share(c, block.body, &v->names, "t");
  const Stmt *nest = block_nest(c, block);
  PUSH(c, v->steps, (Step){stmt_list(c, nest), block_of_nest(c, nest)});
  EXPECT(c, LAST(v->steps).block);
}

static Contents *contents_of(Versioner *v, const Buffer *buffer) {
  Context *c = v->c;
  Contents *contents = map_get(&v->contents, buffer);
  if (contents) return contents;
  map_put(c, &v->contents, buffer, contents = NEW(c, Contents));
  contents->places = buffer_places(c, buffer);
  contents->value = expr_integer(c, buffer->type, 0); // as good as any, for what was never written
  if (!CONTAINS(kernel_inputs(c, v->kernel), buffer)) return contents;
  contents->version = buffer;
  contents->value = expr_load(c, buffer, contents->places);
  return contents;
}

static void set_version(Versioner *v, const Buffer *buffer, const Buffer *version) {
  Contents *contents = contents_of(v, buffer);
  contents->version = version;
  contents->value = expr_load(v->c, version, contents->places);
}

// A block that stores the buffer's contents in `version`.
static Block filling(Versioner *v, const Buffer *buffer, const Buffer *version) {
  Context *c = v->c;
  const Contents *contents = contents_of(v, buffer);
  Block block = {namer_fresh(c, &v->names, buffer->name), .axes = axes_over(v, buffer->shape)};
  ExprList at = block_variables(c, &block);
  const Expr *value = expr_substitute(c, contents->value, contents->places, at);
  value = simplify(c, block_facts(c, v->facts, &block), value);
  block.body = stmt_list(c, stmt_store(c, expr_load(c, version, at), value));
  return block;
}

static const Buffer *stored_version(Versioner *v, const Buffer *buffer) {
  if (!contents_of(v, buffer)->version) {
    const Buffer *version = new_buffer(v, buffer, buffer->shape);
    add_block(v, filling(v, buffer, version));
    set_version(v, buffer, version);
  }
  return contents_of(v, buffer)->version;
}

static const Expr *current_element(Versioner *v, const Expr *load) {
  const Expr *value = contents_of(v, load->buffer)->value;
  if (expr_is_constant(value)) return value;
  return expr_load(v->c, stored_version(v, load->buffer), load->indices);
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
  Contents *contents = contents_of(v, buffer);
  if (!coverage.whole && contents->value->size > LARGEST_ASSEMBLY) stored_version(v, buffer);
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
  Block moved = {block.name, .axes = axes_over(v, target->buffer->shape)};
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
    PUSH(c, elements, expr_load(c, new_buffer(v, target->buffer, shape), at));
  block.init = stmts_substitute(c, block.init, targets, elements);
  block.body = stmts_substitute(c, block.body, targets, elements);
  ExprKind combiner;
  const Expr *first = split_first_value(c, &block, &combiner);
  add_block(v, block);
  if (!first) return elements;
  Block map = {.name = name_format(c, "%s_start", block.name)};
  FOR_EACH (axis, block.axes)
    if (!axis.reduces) PUSH(c, map.axes, axis);
  const Expr *value = expr_binary(c, combiner, elements.items[0], first);
  elements.items[0] = expr_load(c, new_buffer(v, targets.items[0]->buffer, shape), at);
  map.body = stmt_list(c, stmt_store(c, elements.items[0], value));
  add_block(v, map);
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

static void add_plain(Versioner *v, const Block *written) {
  Context *c = v->c;
  Block block = with_current_operands(v, *written);
  ExprList targets = stmts_writes(c, block.body);
  Coverage coverage;
  coverage_of(v, &block, LAST(targets), &coverage);
  ExprList at = coverage.variables;
  block = without_idle_axes(c, block, at);
  const Expr *value = block_value(c, &block);
  if (value && value->kind == EXPR_LOAD && coverage.whole && access_is_aligned(&block, value)) {
    set_version(v, LAST(targets)->buffer, value->buffer);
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
      set_version(v, LAST(targets)->buffer, LAST(elements)->buffer);
      return;
    }
  }
  ExprList elements = compute(v, block, at);
  FOR_RANGE (i, targets.count) {
    const Expr *target = targets.items[i], *element = elements.items[i];
    coverage_of(v, &block, target, &coverage);
    if (coverage.whole && LISTS_EQUAL(target->indices, at))
      set_version(v, target->buffer, element->buffer);
    else
      assemble(v, target->buffer, coverage, element);
  }
}

// The block of a nest that `add_plain` can take; or NULL.
static const Block *simple_block(const Versioner *v, const Stmt *s) {
  const Block *block = block_of_loops(v->c, s);
  return block && has_simple_stores(v, block) ? block : NULL;
}

static bool touches(Context *c, StmtList list, const Buffer *buffer) {
  FOR_EACH (access, stmts_find_exprs(c, list, EXPR_LOAD))
    if (access->buffer == buffer) return true;
  return false;
}

// Statements that stay as they are update their buffers in place, so they start with a copy of
// each.
static void add_opaque(Versioner *v, StmtList list, StmtList later) {
  Context *c = v->c;
  BufferList written = {0}, seen = {0}, inner = {0};
  StmtList start = {0};
  bool has_result = false;
  FOR_EACH (target, stmts_writes(c, list)) PUSH_UNIQUE(c, written, target->buffer);
  FOR_EACH (s, stmts_find(c, list, STMT_ALLOCATE)) PUSH(c, inner, s->allocate.buffer);
  FOR_EACH (access, stmts_find_exprs(c, list, EXPR_LOAD))
    if (!CONTAINS(inner, access->buffer)) PUSH_UNIQUE(c, seen, access->buffer);
  FOR_EACH (buffer, seen) {
    if (!CONTAINS(written, buffer)) {
      list = stmts_replace_buffer(c, list, buffer, stored_version(v, buffer));
      continue;
    }
    bool lives_on = kernel_parameter(v->kernel, buffer) || touches(c, later, buffer);
    const Buffer *version = lives_on ? new_buffer(v, buffer, buffer->shape) : buffer;
    has_result = has_result || lives_on;
    if (!lives_on) PUSH(c, start, stmt_allocate(c, buffer, NULL));
    if (map_get(&v->contents, buffer)) PUSH(c, start, block_nest(c, filling(v, buffer, version)));
    list = stmts_replace_buffer(c, list, buffer, version);
    set_version(v, buffer, version);
  }
  // A call has a result, even if all that it does is to check.
  if (!has_result) {
    Buffer done = {namer_fresh(c, &v->names, "done"), .type = DTYPE_BOOL};
    const Expr *flag = expr_load(c, buffer_make(c, done), (ExprList){0});
    PUSH(c, start, stmt_store(c, flag, expr_bool(c, true)));
  }
  APPEND(c, start, list);
  PUSH(c, v->steps, (Step){.body = start});
}

// Makes the last version of each output the output itself, or copies one that is taken.
static void finish_outputs(Versioner *v) {
  Context *c = v->c;
  BufferList outputs = kernel_outputs(c, v->kernel), versions = {0};
  FOR_EACH (output, outputs) {
    const Buffer *version = stored_version(v, output);
    if (kernel_parameter(v->kernel, version) || CONTAINS(versions, version))
      contents_of(v, output)->version = NULL;
    PUSH(c, versions, stored_version(v, output));
  }
  FOR_RANGE (i, v->steps.count) {
    Step *step = &v->steps.items[i];
    FOR_RANGE (j, outputs.count)
      step->body = stmts_replace_buffer(c, step->body, versions.items[j], outputs.items[j]);
    if (step->block) step->block = block_of_nest(c, step->body.items[0]);
  }
}

static bool must_stay_whole(Context *c, const Kernel *kernel) {
  FOR_EACH (s, kernel->body)
    if (stmt_variable(s) || (s->kind == STMT_ALLOCATE && s->allocate.buffer->lanes > 1))
      return true;
  FOR_EACH (parameter, kernel->parameters)
    if (parameter.role == ROLE_SCRATCH) return true;
  return kernel->trace || stmts_find_exprs(c, kernel->body, EXPR_ADDRESS).count;
}

static bool starts_from_identity(Context *c, BlockList blocks) {
  FOR_EACH (block, blocks) {
    Block copy = *block;
    ExprKind combiner;
    if (block->init.count == 1 && split_first_value(c, &copy, &combiner)) return false;
  }
  return true;
}

StepList kernel_steps(Context *c, const Kernel *kernel) {
  if (must_stay_whole(c, kernel)) return (StepList){0};
  BlockList blocks = kernel_plain_blocks(c, kernel);
  StepList steps = {0};
  if (blocks.count && starts_from_identity(c, blocks)) {
    FOR_EACH (block, blocks) PUSH(c, steps, (Step){.block = block});
    return steps;
  }
  Versioner v = {c, kernel, kernel_facts(c, kernel), .names = kernel_namer(c, kernel)};
  StmtList opaque = {0};
  FOR_RANGE (i, kernel->body.count) {
    const Stmt *s = kernel->body.items[i];
    if (s->kind == STMT_ALLOCATE) continue;
    const Block *block = simple_block(&v, s);
    if (!block) {
      PUSH(c, opaque, s);
      continue;
    }
    if (opaque.count) add_opaque(&v, opaque, SLICE(kernel->body, i, kernel->body.count));
    opaque = (StmtList){0};
    add_plain(&v, block);
  }
  if (opaque.count) add_opaque(&v, opaque, (StmtList){0});
  finish_outputs(&v);
  FOR_EACH (step, v.steps)
    if (step.block) return v.steps;
  return (StepList){0};
}
