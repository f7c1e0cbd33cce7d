// A script stores to part of a buffer, updates it in place, or starts a sum from a bias. Here each
// such nest writes a new version of the buffer, whole, and the last version is the buffer itself.
//
//   for i in range(n + 2): p[i] = 0           p[i] = x[i - 1] if 1 <= i <= n else 0
//   for i in range(n): p[i + 1] = x[i]        y_2[i] = the sum of p[i + r] * w[r]
//   for i in range(n): y[i] = b[i]       ->   y[i] = y_2[i] + b[i]
//   for i, r: y[i] += p[i + r] * w[r]
#include "graph/versions.h"

#include "graph/versioner.h"

// A buffer that more statements write, as a long `const_range` leaves them, is updated in place. A
// version for each would make as many kernels, and copy the buffer again and again.
enum { MOST_PARTS = 64 };

const Buffer *version_make(Versioner *v, const Buffer *like, ExprList shape) {
  Name name = namer_fresh(v->c, &v->names, like->name);
  return buffer_make(v->c, (Buffer){name, like->type, .shape = shape});
}

AxisList versioner_axes(Versioner *v, ExprList shape) {
  Context *c = v->c;
  AxisList axes = {0};
  FOR_EACH (extent, shape)
    PUSH(c, axes, (Axis){expr_index_variable(c, namer_fresh(c, &v->names, "i")), .extent = extent});
  return axes;
}

void versioner_add_block(Versioner *v, Block block) {
  Context *c = v->c;
  block.body = stmts_share(c, block.body, &v->names, "t");
  const Stmt *nest = block_nest(c, block);
  PUSH(c, v->steps, (Step){stmt_list(c, nest), block_of_nest(c, nest)});
  EXPECT(c, LAST(v->steps).block);
}

Contents *version_contents(Versioner *v, const Buffer *buffer) {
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

void version_set(Versioner *v, const Buffer *buffer, const Buffer *version) {
  Contents *contents = version_contents(v, buffer);
  contents->version = version;
  contents->value = expr_load(v->c, version, contents->places);
}

// A block that stores the buffer's contents in `version`.
static Block filling(Versioner *v, const Buffer *buffer, const Buffer *version) {
  Context *c = v->c;
  const Contents *contents = version_contents(v, buffer);
  Block block = {namer_fresh(c, &v->names, buffer->name), .axes = versioner_axes(v, buffer->shape)};
  ExprList at = block_variables(c, &block);
  const Expr *value = expr_substitute(c, contents->value, contents->places, at);
  value = simplify(c, block_facts(c, v->facts, &block), value);
  block.body = stmt_list(c, stmt_store(c, expr_load(c, version, at), value));
  return block;
}

const Buffer *version_stored(Versioner *v, const Buffer *buffer) {
  if (!version_contents(v, buffer)->version) {
    const Buffer *version = version_make(v, buffer, buffer->shape);
    versioner_add_block(v, filling(v, buffer, version));
    version_set(v, buffer, version);
  }
  return version_contents(v, buffer)->version;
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
      list = stmts_replace_buffer(c, list, buffer, version_stored(v, buffer));
      continue;
    }
    bool lives_on = kernel_parameter(v->kernel, buffer) || stmts_touch(c, later, buffer);
    const Buffer *version = lives_on ? version_make(v, buffer, buffer->shape) : buffer;
    has_result = has_result || lives_on;
    if (!lives_on) PUSH(c, start, stmt_allocate(c, buffer, NULL));
    if (map_get(&v->contents, buffer)) PUSH(c, start, block_nest(c, filling(v, buffer, version)));
    list = stmts_replace_buffer(c, list, buffer, version);
    version_set(v, buffer, version);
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
    const Buffer *version = version_stored(v, output);
    if (kernel_parameter(v->kernel, version) || CONTAINS(versions, version))
      version_contents(v, output)->version = NULL;
    PUSH(c, versions, version_stored(v, output));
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

static StmtList make_serial(Context *c, const Facts *facts, const Stmt *s, void *unused) {
  (void)facts;
  (void)unused;
  if (s->kind != STMT_LOOP || s->loop.kind != LOOP_PARALLEL) return stmt_list(c, s);
  Loop loop = s->loop;
  loop.kind = LOOP_SERIAL;
  return stmt_list(c, stmt_loop(c, loop));
}

// The block of a nest that can have a step of its own; or NULL.
static const Block *separable_block(const Versioner *v, const Stmt *s, bool takes_parallel) {
  Context *c = v->c;
  if (takes_parallel) s = stmts_transform(c, NULL, stmt_list(c, s), make_serial, NULL).items[0];
  const Block *block = versioner_simple_block(v, s);
  if (!block) return NULL;
  int parts = 0;
  FOR_EACH (target, v->targets) parts += target->buffer == block_target(block)->buffer;
  return parts <= MOST_PARTS ? block : NULL;
}

StepList kernel_steps(Context *c, const Kernel *kernel, bool takes_parallel) {
  if (must_stay_whole(c, kernel)) return (StepList){0};
  BlockList blocks = kernel_plain_blocks(c, kernel);
  StepList steps = {0};
  if (blocks.count && blocks_start_from_identity(c, blocks)) {
    FOR_EACH (block, blocks) PUSH(c, steps, (Step){.block = block});
    return steps;
  }
  Versioner v = {c, kernel, kernel_facts(c, kernel), .names = kernel_namer(c, kernel)};
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_BLOCK)) // a new block is named like its buffer
    namer_reserve(c, &v.names, s->block.name);
  FOR_EACH (s, kernel->body)
    if (s->kind != STMT_ALLOCATE) APPEND(c, v.targets, stmts_writes(c, stmt_list(c, s)));
  StmtList opaque = {0};
  FOR_RANGE (i, kernel->body.count) {
    const Stmt *s = kernel->body.items[i];
    if (s->kind == STMT_ALLOCATE) continue;
    const Block *block = separable_block(&v, s, takes_parallel);
    if (!block) {
      PUSH(c, opaque, s);
      continue;
    }
    if (opaque.count) add_opaque(&v, opaque, SLICE(kernel->body, i, kernel->body.count));
    opaque = (StmtList){0};
    versioner_add_simple(&v, block);
  }
  if (opaque.count) add_opaque(&v, opaque, (StmtList){0});
  finish_outputs(&v);
  FOR_EACH (step, v.steps)
    if (step.block) return v.steps;
  return (StepList){0};
}
