// Makes each output a dense tensor with memory of its own, so that it can be computed in the
// caller's buffer. An output that is one already costs nothing, even as a view; any other is
// copied.
//
//   y: float32[n] = relu(x)               y: float32[n] = relu(x)
//   return y, x                    =>     x_2: float32[n] = copy(x)
//                                         return y, x_2
#include "lower/passes.h"
#include "lower/storage.h"

static bool fills_its_storage(Builder *b, const Value *value) {
  Context *c = b->c;
  const Type *type = value->type, *whole = value_storage(value)->type;
  return type_is_row_major(c, type) && expr_is(type->layout.offset, 0) &&
         type->element == whole->element &&
         prove_equal(c, b->facts, storage_size(c, b->facts, type),
                     storage_size(c, b->facts, whole));
}

static const Kernel *copy_kernel(Builder *b, const Value *value) {
  Context *c = b->c;
  const Type *type = value->type;
  Namer namer = {0};
  FOR_EACH (symbol, b->graph.symbols) namer_reserve(c, &namer, symbol.variable->name);

  Role role = value_is_constant(value) ? ROLE_CONSTANT : ROLE_INPUT;
  Parameter from = storage_parameter(c, namer_fresh(c, &namer, "x"), type, role);
  Parameter to = storage_parameter(c, namer_fresh(c, &namer, "y"),
                                   type_tensor(c, type->element, type->shape), ROLE_OUTPUT);
  Block block = {.name = to.buffer->name};
  ExprList at = {0};
  FOR_RANGE (i, type->shape.count) {
    PUSH(c, at, expr_index_variable(c, namer_fresh(c, &namer, format(c, "i%d", i))));
    PUSH(c, block.axes, (Axis){.variable = LAST(at), .extent = type->shape.items[i]});
  }
  const Expr *element = expr_load(c, from.buffer, at);
  block.body = stmt_list(c, stmt_store(c, expr_load(c, to.buffer, at), element));

  Kernel draft = {.name = name_of(c, "copy"),
                  .parameters = LIST_OF(c, ParameterList, from, to),
                  .body = stmt_list(c, block_nest(c, block))};
  return builder_kernel(b, kernel_close(c, draft, b->graph.symbols));
}

static const Value *copy(Builder *b, Output output) {
  Binding call = {.kind = BINDING_KERNEL,
                  .arguments = LIST_OF(b->c, ValueList, output.value),
                  .results = builder_draft(b, output.value->name, NULL, NULL),
                  .kernel = copy_kernel(b, output.value)};
  return builder_add(b, call)->results.items[0];
}

static void keep(Builder *b, const Binding *old, void *data) {
  (void)data;
  builder_keep(b, old);
}

static void separate(Builder *b, const Graph *old, void *data) {
  (void)old, (void)data;
  Map claimed = {0};
  b->graph.outputs = LIST_COPY(b->c, b->graph.outputs);
  FOR_RANGE (i, b->graph.outputs.count) {
    Output *output = &b->graph.outputs.items[i];
    const Value *storage = value_storage(output->value);
    if (storage_is_temporary(&claimed, storage) && fills_its_storage(b, output->value))
      map_put_integer(b->c, &claimed, storage, i + 1);
    else
      output->value = copy(b, *output);
  }
}

static const Module *run(const PassContext *context, const Module *module) {
  return module_rewrite(context->c, module, (Rewriter){.visit = keep, .leave = separate});
}

const Pass pass_separate_outputs = {"separate-outputs", 0, .on_module = run};
