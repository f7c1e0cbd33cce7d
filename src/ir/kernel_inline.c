// Renames a kernel so that its body can stand inside another. Only the part of a name before its
// first dot changes, so the loop `y.i` still belongs to the block `y`.
#include <string.h>

#include "ir/kernel.h"

typedef struct Renaming {
  Namer *namer;
  Map heads;   // the new for the old
  Map inputs;  // the buffers that stand in for them
  Map is_size; // sizes keep their names
  int first_check;
} Renaming;

static const Expr *rename_node(Context *c, const Expr *e, void *data);

static Name rename_name(Context *c, Renaming *r, Name name) {
  size_t size = strcspn(name, ".");
  Name head = name_of_bytes(c, name, size), fresh = map_get(&r->heads, head);
  if (!fresh) map_put(c, &r->heads, head, fresh = namer_fresh(c, r->namer, head));
  return name_format(c, "%s%s", fresh, name + size);
}

static ExprList rename_all(Context *c, Renaming *r, ExprList list) {
  ExprList renamed = {0};
  FOR_EACH (e, list) PUSH(c, renamed, expr_transform(c, e, rename_node, r));
  return renamed;
}

static const Buffer *rename_buffer(Context *c, Renaming *r, const Buffer *buffer) {
  const Buffer *input = map_get(&r->inputs, buffer);
  if (input) return input;
  Buffer draft = *buffer;
  draft.name = rename_name(c, r, buffer->name);
  draft.shape = rename_all(c, r, buffer->shape);
  draft.strides = rename_all(c, r, buffer->strides);
  return buffer_make(c, draft);
}

static const Expr *rename_node(Context *c, const Expr *e, void *data) {
  Renaming *r = data;
  if (e->kind == EXPR_VARIABLE && !map_get(&r->is_size, e))
    return expr_variable(c, rename_name(c, r, e->name), e->type, e->lanes);
  if (e->kind == EXPR_LOAD) return expr_load(c, rename_buffer(c, r, e->buffer), e->indices);
  if (e->kind == EXPR_ADDRESS) return expr_address(c, rename_buffer(c, r, e->buffer), e->value);
  if (e->kind != EXPR_CHECKED) return e;
  return expr_checked(c, r->first_check + e->check, e->condition, e->then, e->otherwise);
}

static StmtList rename_list(Context *c, Renaming *r, StmtList list);

static const Stmt *rename_stmt(Context *c, Renaming *r, const Stmt *s) {
  Stmt named = *s;
  if (s->kind == STMT_LOOP) named.loop.variable = rename_node(c, s->loop.variable, r);
  if (stmt_variable(s)) named = *stmt_with_variable(c, s, rename_node(c, stmt_variable(s), r));
  if (s->kind == STMT_ALLOCATE) named.allocate.buffer = rename_buffer(c, r, s->allocate.buffer);
  if (s->kind == STMT_BLOCK) {
    named.block.name = rename_name(c, r, s->block.name);
    named.block.axes = LIST_COPY(c, s->block.axes);
    FOR_RANGE (i, s->block.axes.count)
      named.block.axes.items[i].variable = rename_node(c, s->block.axes.items[i].variable, r);
  }
  ExprList expressions = rename_all(c, r, stmt_expressions(c, s));
  BodyList bodies = stmt_bodies(c, s);
  FOR_RANGE (i, bodies.count) bodies.items[i] = rename_list(c, r, bodies.items[i]);
  return stmt_rebuild(c, CLONE(c, &named), expressions, bodies);
}

static StmtList rename_list(Context *c, Renaming *r, StmtList list) {
  StmtList renamed = {0};
  FOR_EACH (s, list) PUSH(c, renamed, rename_stmt(c, r, s));
  return renamed;
}

const Kernel *kernel_inline(Context *c, const Kernel *kernel, BufferList inputs, Namer *namer,
                            int first_check) {
  Renaming r = {namer, .first_check = first_check};
  FOR_EACH (size, kernel->sizes) map_put(c, &r.is_size, size.variable, size.variable);
  Kernel *inlined = CLONE(c, kernel);
  inlined->parameters = LIST_COPY(c, kernel->parameters);
  FOR_RANGE (i, kernel->parameters.count) {
    const Buffer *own = kernel->parameters.items[i].buffer;
    if (i < inputs.count) map_put(c, &r.inputs, own, inputs.items[i]);
    inlined->parameters.items[i].buffer = rename_buffer(c, &r, own);
  }
  inlined->body = rename_list(c, &r, kernel->body);
  return inlined;
}
