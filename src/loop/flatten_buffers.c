// Makes every access a flat offset into a buffer of rank 1 or 0. Parameters keep their shapes, so
// they are reached through aliases.
//
//   for p in range(3136):                   y.flat = allocate(float32[3136], at=address(y, 0))
//       y[p // 56, p % 56] = 0      ->      for p in range(3136):
//                                               y.flat[p] = 0
#include "loop/passes.h"
#include "loop/statements.h"

typedef struct Flattening {
  Map flat; // for each buffer that changes
  const Facts *facts;
} Flattening;

static bool is_flat(const Buffer *buffer) {
  if (buffer->shape.count != 1) return !buffer->shape.count;
  return expr_is(buffer->strides.items[0], 1) || expr_is(buffer->shape.items[0], 1);
}

static const Buffer *flatten(Context *c, Flattening *f, const Buffer *buffer, Name name) {
  Buffer draft = {.name = name, .type = buffer->type, .scope = buffer->scope};
  draft.shape = LIST_OF(c, ExprList, buffer_span(c, buffer));
  const Buffer *flat = buffer_make(c, draft);
  map_put(c, &f->flat, buffer, flat);
  return flat;
}

static const Expr *flatten_access(Context *c, const Expr *e, void *data) {
  const Flattening *f = data;
  bool is_access = e->kind == EXPR_LOAD || e->kind == EXPR_ADDRESS;
  const Buffer *flat = is_access ? map_get(&f->flat, e->buffer) : NULL;
  if (!flat) return e;
  if (e->kind == EXPR_ADDRESS) return expr_address(c, flat, e->value);
  const Expr *offset = simplify(c, f->facts, buffer_offset(c, e->buffer, e->indices));
  return expr_load(c, flat, LIST_OF(c, ExprList, offset));
}

static StmtList flatten_list(Context *c, const Facts *facts, StmtList list, void *data) {
  Flattening *f = data;
  StmtList result = {0};
  FOR_EACH (s, list) {
    ExprList expressions = {0};
    f->facts = facts;
    FOR_EACH (e, stmt_expressions(c, s))
      PUSH(c, expressions, expr_transform(c, e, flatten_access, f));
    s = stmt_rebuild(c, s, expressions, stmt_bodies(c, s));
    if (s->kind == STMT_ALLOCATE && !is_flat(s->allocate.buffer)) {
      const Buffer *buffer = s->allocate.buffer;
      s = stmt_allocate(c, flatten(c, f, buffer, buffer->name), s->allocate.address);
    }
    PUSH(c, result, change_bodies(c, facts, s, flatten_list, f));
    facts = stmt_facts_after(c, facts, s);
  }
  return result;
}

static const Kernel *flatten_buffers(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (kernel->kind == KERNEL_HOST) return kernel;
  Namer namer = kernel_namer(c, kernel);
  Flattening flattening = {0};
  StmtList body = {0};
  FOR_EACH (parameter, kernel->parameters) {
    const Buffer *buffer = parameter.buffer;
    if (is_flat(buffer)) continue;
    Name name = namer_fresh(c, &namer, format(c, "%s.flat", buffer->name));
    const Buffer *alias = flatten(c, &flattening, buffer, name);
    PUSH(c, body, stmt_allocate(c, alias, expr_address(c, buffer, expr_index(c, 0))));
  }
  APPEND(c, body, flatten_list(c, symbols_facts(c, kernel->sizes), kernel->body, &flattening));
  return kernel_with_body(c, kernel, body);
}

const Pass pass_flatten_buffers = {
    .name = "flatten-buffers",
    .summary = "Makes every access a flat offset",
    .essential = true,
    .on_kernel = flatten_buffers,
};
