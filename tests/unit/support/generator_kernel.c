// Random kernels and host functions.
#include "ir/dot.h"
#include "ir/instruction.h"
#include "support/generator.h"

typedef struct Drafter {
  Generator *g;
  ExprList sizes;
  BufferList writable;
  KernelList callees; // of a host function
  Namer units;        // the names of loops and blocks
  bool may_break, on_device;
} Drafter;

static StmtList draw_statements(Drafter *d, int depth);

static const Expr *bind(Generator *g, Name name, DType type, int lanes) {
  PUSH(g->c, g->variables, expr_variable(g->c, name, type, lanes));
  return LAST(g->variables);
}

static Name draw_unit(Drafter *d) {
  Name name = draw_name(d->g);
  while (namer_has(&d->units, name)) name = draw_name(d->g);
  namer_reserve(d->g->c, &d->units, name);
  return name;
}

static const Buffer *draw_buffer(Drafter *d, Scope scope) {
  Generator *g = d->g;
  Buffer draft = {draw_name(g), .scope = scope};
  draft.type = draw_type(g);
  ExprList sizes = scope == SCOPE_LOCAL ? (ExprList){0} : d->sizes;
  bool strided = draw_one_in(g, 3);
  for (int64_t rank = draw(g, 0, 3); rank > 0; rank--) {
    PUSH(g->c, draft.shape, draw_extent(g, sizes));
    if (strided) PUSH(g->c, draft.strides, draw_extent(g, sizes));
  }
  if (scope == SCOPE_LOCAL && !draft.shape.count && draw_one_in(g, 2)) draft.lanes = 4;
  return buffer_make(g->c, draft);
}

static const Expr *draw_index(Generator *g) { return draw_expr(g, DTYPE_INDEX, 1, 1); }
static const Expr *draw_condition(Generator *g) { return draw_expr(g, DTYPE_BOOL, 1, 2); }

static const Expr *draw_address(Generator *g, BufferList buffers) {
  const Buffer *buffer = DRAW_FROM(g, buffers);
  return expr_address(g->c, buffer, draw_one_in(g, 2) ? expr_index(g->c, 0) : draw_index(g));
}

static StmtList draw_body(Drafter *d, bool may_break, int depth) {
  bool outside = d->may_break;
  d->may_break = may_break;
  StmtList body = draw_statements(d, depth);
  d->may_break = outside;
  return body;
}

static const Stmt *draw_loop(Drafter *d, int depth) {
  static const LoopKind kinds[] = {
#define X(kind, spelling) LOOP_##kind,
      LOOP_KINDS(X)
#undef X
  };
  Generator *g = d->g;
  ExprList outside = g->variables;
  StringList threads = thread_names(g->c), dots = dot_names(g->c);
  Loop loop = {.kind = random_item(&g->random, kinds)};
  loop.extent = loop_is_tile(&loop) ? expr_index(g->c, draw(g, 0, 4)) : draw_index(g);
  if (loop.kind == LOOP_THREAD) loop.thread = DRAW_FROM(g, threads);
  if (loop.kind == LOOP_TENSORIZED) loop.instruction = name_of(g->c, DRAW_FROM(g, dots));
  loop.variable = bind(g, draw_unit(d), DTYPE_INDEX, 1);
  loop.body = draw_body(d, loop.kind == LOOP_SERIAL || loop.kind == LOOP_UNROLLED, depth);
  g->variables = outside;
  return stmt_loop(g->c, loop);
}

static const Stmt *draw_let(Generator *g) {
  DType type = draw_type(g);
  const Expr *value = draw_expr(g, type, draw_one_in(g, 4) ? 4 : 1, 3);
  return stmt_let(g->c, bind(g, draw_name(g), value->type, value->lanes), value);
}

static const Stmt *draw_shuffle(Generator *g) {
  const Expr *value = draw_expr(g, draw_one_in(g, 2) ? DTYPE_FLOAT32 : DTYPE_UINT32, 1, 3);
  const Expr *mask = expr_index(g->c, draw(g, 1, 31));
  return stmt_shuffle(g->c, bind(g, draw_name(g), value->type, 1), value, mask);
}

static const Stmt *draw_instruction(Generator *g) {
  Context *c = g->c;
  if (draw_one_in(g, 2))
    return instruction_call(c, "await_copies", LIST_OF(c, ExprList, expr_index(c, draw(g, 0, 3))));
  const Instruction *op = instruction_named("mma_float16");
  ExprList operands = {0};
  FOR_RANGE (i, instruction_arity(op))
    PUSH(c, operands, draw_expr(g, op->operands[i].type, op->operands[i].lanes, 2));
  return stmt_instruction(c, op, bind(g, draw_name(g), op->result.type, op->result.lanes),
                          operands);
}

static const Stmt *draw_store(Drafter *d) {
  Generator *g = d->g;
  const Buffer *buffer = DRAW_FROM(g, d->writable);
  const Expr *target = draw_load(g, buffer, draw_one_in(g, 3) ? 4 : 1, 1);
  if (draw_one_in(g, 4)) target = expr_binary(g->c, EXPR_PARTIAL, target, draw_index(g));
  return stmt_store(g->c, target, draw_expr(g, target->type, target->lanes, 3));
}

// A reduction axis is bound to a size, so that no loop around the block is a reduction loop, and
// only the values of the block's stores use it.
static const Stmt *draw_block(Drafter *d, int depth) {
  Generator *g = d->g;
  Context *c = g->c;
  ExprList outside = g->variables, spatial = outside;
  Block block = {draw_unit(d), .opaque = draw_one_in(g, 2)};
  block.predicate = draw_one_in(g, 2) ? draw_condition(g) : NULL;
  for (int64_t count = draw(g, 0, 3); count > 0; count--) {
    Axis axis = {.reduces = draw_one_in(g, 3)};
    axis.extent = draw_extent(g, d->sizes);
    axis.binding = draw_extent(g, axis.reduces ? d->sizes : SLICE(outside, 0, d->sizes.count));
    FOR_EACH (variable, outside)
      if (!axis.reduces && variable->type == DTYPE_INDEX && variable->lanes == 1 &&
          draw_one_in(g, 2))
        axis.binding = variable;
    axis.variable = bind(g, draw_name(g), DTYPE_INDEX, 1);
    if (!axis.reduces) PUSH(c, spatial, axis.variable);
    PUSH(c, block.axes, axis);
  }
  ExprList inside = g->variables;
  g->variables = spatial;
  const Stmt *store = draw_store(d);
  if (draw_one_in(g, 2)) block.init = stmt_list(c, store);
  g->variables = inside;
  if (block.opaque) block.body = draw_body(d, false, depth);
  while (!block.opaque && draw_one_in(g, 2)) PUSH(c, block.body, draw_let(g));
  const Expr *target = store->store.target;
  if (!block.opaque)
    PUSH(c, block.body, stmt_store(c, target, draw_expr(g, target->type, target->lanes, 2)));
  g->variables = outside;
  return stmt_block(c, block);
}

static const Stmt *draw_allocation(Drafter *d) {
  Generator *g = d->g;
  const Expr *address = draw_one_in(g, 3) ? draw_address(g, d->writable) : NULL;
  const Buffer *buffer = draw_buffer(d, (Scope)draw(g, SCOPE_GLOBAL, SCOPE_LOCAL));
  PUSH(g->c, g->buffers, buffer);
  PUSH(g->c, d->writable, buffer);
  return stmt_allocate(g->c, buffer, address);
}

static const Stmt *draw_atomic(Drafter *d) {
  Generator *g = d->g;
  const Expr *target = draw_load(g, DRAW_FROM(g, d->writable), 1, 1);
  if (target->lanes > 1 || target->type == DTYPE_BOOL) return NULL;
  const Expr *value = draw_expr(g, target->type, 1, 2);
  const Expr *old = draw_one_in(g, 2) ? bind(g, draw_name(g), target->type, 1) : NULL;
  return stmt_atomic(g->c, target, value, old);
}

static const Stmt *draw_call(Drafter *d) {
  Generator *g = d->g;
  const Kernel *callee = DRAW_FROM(g, d->callees);
  ExprList arguments = {0};
  FOR_EACH (parameter, callee->parameters)
    PUSH(g->c, arguments, draw_address(g, parameter.role < ROLE_OUTPUT ? g->buffers : d->writable));
  FOR_RANGE (i, callee->sizes.count) PUSH(g->c, arguments, draw_index(g));
  return stmt_call(g->c, callee, arguments, draw_site(g));
}

// NULL where the kind cannot stand.
static const Stmt *draw_statement(Drafter *d, StmtKind kind, int depth) {
  Generator *g = d->g;
  Context *c = g->c;
  const Expr *condition = draw_condition(g),
             *element = draw_load(g, DRAW_FROM(g, g->buffers), 1, 1);
  StmtList then = kind == STMT_IF ? draw_statements(d, depth - 1) : (StmtList){0};
  switch (kind) {
  case STMT_LOOP: return draw_loop(d, depth - 1);
  case STMT_BLOCK: return d->callees.count ? NULL : draw_block(d, depth - 1);
  case STMT_LET: return draw_let(g);
  case STMT_STORE: return draw_store(d);
  case STMT_ALLOCATE: return draw_allocation(d);
  case STMT_IF: return stmt_if(c, condition, then, draw_statements(d, depth - 1));
  case STMT_WHILE: return stmt_while(c, condition, draw_body(d, true, depth - 1));
  case STMT_BREAK: return d->may_break ? stmt_break(c) : NULL;
  case STMT_BARRIER: return stmt_barrier(c);
  case STMT_SHUFFLE: return d->on_device ? draw_shuffle(g) : NULL;
  case STMT_INSTRUCTION: return d->on_device ? draw_instruction(g) : NULL;
  case STMT_ATOMIC: return draw_atomic(d);
  case STMT_CHECK:
    return stmt_check(c, draw(g, 0, 2), condition, element->lanes == 1 ? element : condition);
  case STMT_PREFETCH: return element->lanes == 1 ? stmt_prefetch(c, element) : NULL;
  case STMT_ASSERT: return stmt_assert(c, condition, draw_message(g, false));
  case STMT_CALL: return d->callees.count ? draw_call(d) : NULL;
  }
  return NULL;
}

static StmtList draw_statements(Drafter *d, int depth) {
  Generator *g = d->g, outside = *g;
  BufferList writable = d->writable;
  StmtList list = {0};
  for (int64_t count = depth < 0 ? 0 : draw(g, 0, 3); count > 0; count--) {
    const Stmt *s = draw_statement(d, (StmtKind)draw(g, 0, STMT_CALL), depth);
    if (s) PUSH(g->c, list, s);
  }
  g->variables = outside.variables, g->buffers = outside.buffers, d->writable = writable;
  return list;
}

SymbolList draw_symbols(Generator *g) {
  Namer names = {0};
  SymbolList symbols = {0};
  for (int64_t count = draw(g, 0, 3); count > 0; count--) {
    Name name = namer_fresh(g->c, &names, draw_identifier(g));
    Symbol symbol = {expr_index_variable(g->c, name), 0, INT64_MAX, NULL};
    if (draw_one_in(g, 3)) symbol.low = draw(g, 0, 2);
    if (draw_one_in(g, 3)) symbol.high = draw(g, 9, 99);
    if (draw_one_in(g, 3)) symbol.label = draw_text(g);
    PUSH(g->c, symbols, symbol);
  }
  return symbols;
}

const Kernel *draw_kernel(Generator *g, SymbolList sizes, KernelList callees, bool on_device) {
  static const char *const traces[] = {NULL, NULL, "split(i, 4)\n", "# nothing\n"};
  Context *c = g->c;
  Generator outside = *g;
  Drafter d = {g, .callees = callees, .on_device = on_device};
  Kernel kernel = {name_of(c, draw_identifier(g)), callees.count ? KERNEL_HOST : KERNEL_COMPUTE,
                   .sizes = sizes, .on_device = on_device};
  FOR_EACH (size, sizes) PUSH(c, d.sizes, size.variable);
  g->variables = d.sizes, g->buffers = (BufferList){0};
  int64_t inputs = draw(g, 0, 3), outputs = draw(g, 1, 2), count = inputs + outputs + draw(g, 0, 1);
  FOR_RANGE (i, count) {
    Role role = i < inputs             ? (Role)draw(g, ROLE_INPUT, ROLE_CONSTANT)
                : i < inputs + outputs ? ROLE_OUTPUT
                                       : ROLE_SCRATCH;
    PUSH(c, g->buffers, draw_buffer(&d, draw_one_in(g, 8) ? SCOPE_SHARED : SCOPE_GLOBAL));
    PUSH(c, kernel.parameters, (Parameter){LAST(g->buffers), role});
    if (role >= ROLE_OUTPUT) PUSH(c, d.writable, LAST(g->buffers));
  }
  kernel.body = draw_statements(&d, 3);
  if (draw_one_in(g, 3)) kernel.work = draw_extent(g, d.sizes);
  if (!callees.count) kernel.trace = random_item(&g->random, traces);
  g->variables = outside.variables, g->buffers = outside.buffers;
  return CLONE(c, &kernel);
}
