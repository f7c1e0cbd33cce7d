// Sizes and positions of tensors, in bytes.
#include "lower/storage.h"

const Expr *storage_bytes(Context *c, DType element, const Expr *count) {
  return expr_scale(c, count, dtype_bytes(element));
}

const Expr *storage_size(Context *c, const Facts *facts, const Type *type) {
  const Expr *span = type_is_row_major(c, type)
                         ? expr_product(c, type->shape)
                         : strides_span(c, type->shape, type->layout.strides);
  const Expr *end = expr_add(c, type->layout.offset, span);
  return simplify(c, facts, storage_bytes(c, type->element, end));
}

const Expr *storage_align(Context *c, const Expr *bytes) {
  const Expr *lines = expr_ceil_div(c, bytes, expr_index(c, STORAGE_ALIGNMENT));
  return expr_scale(c, lines, STORAGE_ALIGNMENT);
}

void storage_limit(Context *c, double bytes) {
  if (bytes > 0x1p48)
    fail(c, ERROR_INVALID, "the model needs %.3g bytes of memory; give it smaller shapes", bytes);
}

Parameter storage_parameter(Context *c, const char *name, const Type *type, Role role, Side side) {
  Buffer draft = {.name = name_of(c, name),
                  .type = type->element,
                  .scope = side == SIDE_DEVICE ? SCOPE_DEVICE : SCOPE_GLOBAL,
                  .shape = type->shape,
                  .strides = type->layout.strides};
  return (Parameter){buffer_make(c, draft), role};
}

const Type *storage_type(Context *c, const Expr *bytes) {
  return type_tensor(c, DTYPE_UINT8, LIST_OF(c, ExprList, bytes));
}

const Kernel *storage_copy_kernel(Context *c, DType element, const Expr *count, Side from, Side to,
                                  SymbolList symbols) {
  static const char *const titles[SIDES][SIDES] = {{"copy_bytes", "to_device"},
                                                   {"to_host", "within_device"}};
  Namer names = {0};
  FOR_EACH (symbol, symbols) namer_reserve(c, &names, symbol.variable->name);
  const Type *type = type_tensor(c, element, LIST_OF(c, ExprList, count));
  Parameter source = storage_parameter(c, namer_fresh(c, &names, "source"), type, ROLE_INPUT, from);
  Parameter target = storage_parameter(c, namer_fresh(c, &names, "target"), type, ROLE_OUTPUT, to);
  const Expr *i = expr_index_variable(c, namer_fresh(c, &names, "i"));
  ExprList at = LIST_OF(c, ExprList, i);
  const Stmt *move =
      stmt_store(c, expr_load(c, target.buffer, at), expr_load(c, source.buffer, at));
  Loop loop = {.variable = i, .extent = count, .body = stmt_list(c, move)};
  Kernel kernel = {.name = titles[from][to],
                   .parameters = LIST_OF(c, ParameterList, source, target),
                   .body = stmt_list(c, stmt_loop(c, loop))};
  return kernel_close(c, kernel, symbols);
}

bool storage_is_temporary(const Map *output_storages, const Value *storage) {
  return storage->definition && !value_is_constant(storage) &&
         !map_get_integer(output_storages, storage);
}

Map storage_of_outputs(Context *c, const Graph *graph) {
  Map positions = {0};
  FOR_RANGE (i, graph->outputs.count)
    map_put_integer(c, &positions, value_storage(graph->outputs.items[i].value), i + 1);
  return positions;
}
