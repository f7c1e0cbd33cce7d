// Calls of single blocks.
#include "graph/blocks.h"

#include "ir/online.h"

static const Block *only_block(Context *c, const Kernel *kernel) {
  if (!kernel_is_generated(kernel) || kernel->trace || kernel->body.count != 1 ||
      kernel_outputs(c, kernel).count != 1)
    return NULL;
  BlockList blocks = kernel_plain_blocks(c, kernel);
  return blocks.count ? blocks.items[0] : NULL;
}

const Block *call_block(Context *c, Map *known, const Binding *call) {
  if (!call || call->kind != BINDING_KERNEL || call->constant) return NULL;
  const Block **answer = map_get(known, call->kernel);
  if (!answer) {
    const Block *block = only_block(c, call->kernel);
    map_put(c, known, call->kernel, answer = allocate_copy(c, &block, sizeof(const Block *)));
  }
  return *answer;
}

const Block *call_fusable_block(Context *c, Map *known, const Binding *call) {
  if (call->kind != BINDING_KERNEL || call->constant || call->results.count < 2 ||
      call->kernel->trace || call->kernel->body.count != 1)
    return call_block(c, known, call);
  BlockList blocks = kernel_plain_blocks(c, call->kernel);
  return blocks.count && block_is_online(c, blocks.items[0], &(Online){0}) ? blocks.items[0] : NULL;
}

const Value *call_value(const Binding *call, const Buffer *buffer) {
  int at = (int)(kernel_parameter(call->kernel, buffer) - call->kernel->parameters.items);
  int inputs = call->arguments.count;
  return at < inputs ? call->arguments.items[at] : call->results.items[at - inputs];
}

bool call_keeps_strides(Context *c, const Binding *call) {
  if (call->kind != BINDING_KERNEL) return false;
  const Kernel *kernel = call->kernel;
  if (!kernel_is_generated(kernel) || kernel->trace || stmts_have_marks(c, kernel->body))
    return true;
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_ALLOCATE))
    if (s->allocate.address) return true;
  return false;
}

Binding call_with_strides(Builder *b, Binding draft) {
  Context *c = b->c;
  if (kernel_is_transfer(draft.kernel)) return draft; // it sees its operands as flat
  Kernel kernel = *draft.kernel;
  kernel.parameters = LIST_COPY(c, kernel.parameters);
  bool changed = false;
  FOR_RANGE (i, draft.arguments.count + draft.results.count) { // no value stands for scratch
    const Buffer *old = kernel.parameters.items[i].buffer;
    const Type *type = call_value(&draft, old)->type;
    if (!type || LISTS_EQUAL(type->layout.strides, old->strides)) continue;
    Buffer moved = *old;
    moved.strides = type->layout.strides;
    kernel.parameters.items[i].buffer = buffer_make(c, moved);
    kernel.body = stmts_replace_buffer(c, kernel.body, old, kernel.parameters.items[i].buffer);
    changed = true;
  }
  if (changed) draft.kernel = kernel_close(c, kernel, b->graph.symbols);
  return draft;
}

static Binding draft_copy(Builder *b, Side side, const Value *value, DType element,
                          ExprList strides, Site site) {
  Context *c = b->c;
  const Type *type = value->type;
  Namer names = {0};
  FOR_EACH (symbol, b->graph.symbols) namer_reserve(c, &names, symbol.variable->name);
  Buffer draft = {namer_fresh(c, &names, "x"), type->element, .shape = type->shape,
                  .strides = type->layout.strides};
  Parameter from = {buffer_make(c, draft), value_is_constant(value) ? ROLE_CONSTANT : ROLE_INPUT};
  draft.name = namer_fresh(c, &names, "y");
  draft.type = element;
  draft.strides = strides;
  Parameter to = {buffer_make(c, draft), ROLE_OUTPUT};

  Block block = {.name = draft.name};
  FOR_RANGE (i, type->shape.count) {
    const Expr *variable = expr_index_variable(c, namer_fresh(c, &names, format(c, "i%d", i)));
    PUSH(c, block.axes, (Axis){.variable = variable, .extent = type->shape.items[i]});
  }
  ExprList at = block_variables(c, &block);
  const Expr *copied = expr_cast(c, element, expr_load(c, from.buffer, at));
  block.body = stmt_list(c, stmt_store(c, expr_load(c, to.buffer, at), copied));
  Kernel kernel = {element == type->element ? "copy" : "convert",
                   .parameters = LIST_OF(c, ParameterList, from, to),
                   .body = stmt_list(c, block_nest(c, block)), .on_device = side == SIDE_DEVICE};
  return (Binding){BINDING_KERNEL, .arguments = LIST_OF(c, ValueList, value),
                   .results = builder_draft(b, value->name, NULL, NULL),
                   .site = {.origins = site.origins},
                   .kernel = kernel_close(c, kernel, b->graph.symbols)};
}

const Value *add_copy(Builder *b, const Value *value, ExprList strides, Site site) {
  return add_copy_on(b, SIDE_HOST, value, strides, site);
}

const Value *add_copy_on(Builder *b, Side side, const Value *value, ExprList strides, Site site) {
  Binding call = draft_copy(b, side, value, value->type->element, strides, site);
  return builder_add(b, call)->results.items[0];
}

const Value *add_conversion(Builder *b, const Value *value, DType element, Site site) {
  const Type *type = value->type;
  ExprList dense = strides_in_order(b->c, type->shape, strides_order(b->c, type->layout.strides));
  Binding call = draft_copy(b, SIDE_HOST, value, element, dense, site);
  call.constant = value_is_constant(value);
  if (call.constant) call.site = (Site){0};
  return builder_add(b, call)->results.items[0];
}

static Block block_transform(Context *c, Block block, ExprChange *change, void *data) {
  block.init = stmts_transform_exprs(c, block.init, change, data);
  block.body = stmts_transform_exprs(c, block.body, change, data);
  return block;
}

static const Expr *move_load(Context *c, const Expr *e, void *data) {
  const BufferList *pairs = data;
  int at = e->kind == EXPR_LOAD ? INDEX_OF(pairs[0], e->buffer) : -1;
  return at < 0 ? e : expr_load(c, pairs[1].items[at], e->indices);
}

Block block_with_buffers(Context *c, Block block, BufferList from, BufferList to) {
  return block_transform(c, block, move_load, (BufferList[]){from, to});
}

static const Expr *renumber_check(Context *c, const Expr *e, void *data) {
  const IntegerList *numbers = data;
  if (e->kind != EXPR_CHECKED) return e;
  return expr_checked(c, numbers->items[e->check], e->condition, e->then, e->otherwise);
}

Block block_with_checks(Context *c, Block block, IntegerList numbers) {
  return numbers.count ? block_transform(c, block, renumber_check, &numbers) : block;
}

const Expr *block_condition(Context *c, const Block *block) {
  return expr_substitute(c, block->predicate, block_bindings(c, block), block_variables(c, block));
}

const Stmt *block_nest_where(Context *c, Block block, const Expr *condition) {
  block.predicate = NULL;
  const Stmt *nest = block_nest(c, block);
  if (expr_is(condition, true)) return nest;
  const Block *bound = &stmts_find(c, stmt_list(c, nest), STMT_BLOCK).items[0]->block;
  block.predicate =
      expr_substitute(c, condition, block_variables(c, bound), block_bindings(c, bound));
  return block_nest(c, block);
}
