// Calls the scripts of ops/*.tns, which define what no tensor expression can: loops whose
// iterations depend on each other. A call becomes one opaque block.
#include "ops/definition.h"

// An argument is never stored: the script reads a buffer that stands for it.
typedef struct Arguments {
  Definition *d;
  TensorList tensors;
  BufferList buffers;
} Arguments;

static const Expr *read_argument(Context *c, const Expr *e, void *data) {
  (void)c;
  const Arguments *arguments = data;
  if (e->kind != EXPR_LOAD || !CONTAINS(arguments->buffers, e->buffer)) return e;
  Tensor t = arguments->tensors.items[INDEX_OF(arguments->buffers, e->buffer)];
  return tensor_at(arguments->d, t, e->indices);
}

Tensor script_call(Definition *d, const char *name, TensorList tensors, DType type,
                   ExprList shape) {
  Context *c = d->c;
  Arguments arguments = {d, .tensors = tensors};
  FOR_EACH (t, tensors) {
    Buffer draft = {namer_fresh(c, &d->names, "argument"), t.value->type, .shape = t.shape};
    PUSH(c, arguments.buffers, buffer_make(c, draft));
  }
  Block block = {.name = namer_fresh(c, &d->names, name), .opaque = true};
  const Buffer *result = buffer_make(c, (Buffer){block.name, type, .shape = shape});
  BufferList buffers = arguments.buffers;
  PUSH(c, buffers, result);
  StmtList body = read_inlined(c, ops_function(c, name), buffers, &d->names);
  block.body = stmts_transform_exprs(c, body, read_argument, &arguments);
  PUSH(c, d->blocks, block);
  map_put_integer(c, &d->writers, result, d->blocks.count);
  return tensor_load(d, result);
}
