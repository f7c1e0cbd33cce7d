// Between the objects of a script and the arguments in which other readers give and take values.
#include "text/script/reader.h"

Object script_input(ScriptReader *r, Argument tensor, const char *wish) {
  Context *c = r->c;
  const Type *type = tensor.type;
  if (type->kind != TYPE_TENSOR || !dtype_is_element(type->element))
    fail(c, ERROR_INVALID, "`%s` is no tensor of numbers or strings, and a script takes no other",
         wish);
  Buffer draft = {script_fresh(r, wish), type->element, .shape = type->shape};
  PUSH(c, r->inputs, buffer_make(c, draft));
  PUSH(c, r->positions, tensor.position);
  const Type *plain = type_tensor(c, type->element, type->shape);
  return object_tensor(
      c, (View){LAST(r->inputs), name_of(c, wish),
                .type = type->known ? type_with_elements(c, plain, type->elements) : plain});
}

static Object tensor_object(ScriptReader *r, Argument tensor, const char *wish) {
  Object input = script_input(r, tensor, wish);
  DType type = tensor.type->element;
  if (!tensor.weak || tensor.type->shape.count || type == DTYPE_BOOL) return input;
  NumberType own = {dtype_is_float(type) ? DTYPE_FLOAT64 : DTYPE_INDEX, true};
  return number_of(as_cast(r, tensor.at, input, own.type), own);
}

Object script_object_of(ScriptReader *r, Argument argument, const char *wish) {
  ObjectList items = {0};
  switch (argument.kind) {
  case ARGUMENT_NONE: return (Object){0};
  case ARGUMENT_TENSOR: return tensor_object(r, argument, wish);
  case ARGUMENT_INTEGER: return object_integer(argument.integer);
  case ARGUMENT_REAL: return object_real(r->c, argument.real);
  case ARGUMENT_SCALAR:
    if (argument.weak && argument.scalar->type == DTYPE_UINT64) // a literal above int64
      return object_integer((uint64_t)argument.scalar->constant.integer);
    return number_of(argument.scalar, (NumberType){argument.scalar->type, argument.weak});
  case ARGUMENT_STRING: return (Object){OBJECT_STRING, .string = name_of(r->c, argument.string)};
  case ARGUMENT_DTYPE: return (Object){OBJECT_DTYPE, .dtype = argument.dtype};
  case ARGUMENT_FUNCTION: return (Object){OBJECT_FUNCTION, .function = {argument.def, NULL}};
  case ARGUMENT_LIST: break;
  }
  FOR_EACH (item, argument.items) PUSH(r->c, items, script_object_of(r, item, wish));
  return object_list(items);
}

static Argument number_argument(ScriptReader *r, const Syntax *at, Object o) {
  if (o.kind == OBJECT_INTEGER && number_fits(o, DTYPE_INDEX))
    return (Argument){ARGUMENT_INTEGER, .at = at, .integer = (int64_t)o.integer};
  DType type = number_fits(o, DTYPE_UINT64) ? number_type(o).type : DTYPE_INDEX;
  const Expr *e = as_type(r, at, o, type);
  if (expr_is_pure(e)) e = expr_substitute(r->c, e, r->size_lets, r->size_values);
  if (o.weak && expr_is_constant(e))
    return (Argument){ARGUMENT_REAL, .at = at, .real = e->constant.real};
  return (Argument){ARGUMENT_SCALAR, .at = at, .weak = o.weak || o.kind == OBJECT_INTEGER,
                    .scalar = e};
}

static Argument tensor_argument(ScriptReader *r, const Syntax *at, const View *view) {
  script_check_sized(r, at, view_shape(view));
  int input = view->type ? INDEX_OF(r->inputs, view->buffer) : -1;
  const Type *type =
      view->type ? view->type : type_tensor(r->c, view->buffer->type, view_shape(view));
  return (Argument){ARGUMENT_TENSOR, .at = at,
                    .position = input < 0 ? -1 : (int)r->positions.items[input], .type = type};
}

Argument script_argument_of(ScriptReader *r, const Syntax *at, Object o) {
  switch (o.kind) {
  case OBJECT_NONE:
  case OBJECT_UNSET: return (Argument){.at = at};
  case OBJECT_INTEGER:
  case OBJECT_SCALAR: return number_argument(r, at, o);
  case OBJECT_STRING: return (Argument){ARGUMENT_STRING, .at = at, .string = o.string};
  case OBJECT_DTYPE: return (Argument){ARGUMENT_DTYPE, .at = at, .dtype = o.dtype};
  case OBJECT_TENSOR: return tensor_argument(r, at, o.view);
  case OBJECT_FUNCTION: return (Argument){ARGUMENT_FUNCTION, .at = at, .def = o.function.syntax};
  case OBJECT_LIST:
  case OBJECT_SEQUENCE: break;
  }
  Argument list = {ARGUMENT_LIST, .at = at, .items = {0}};
  FOR_EACH (item, as_items(r, at, o)) PUSH(r->c, list.items, script_argument_of(r, at, item));
  return list;
}

void script_check_known(ScriptReader *r, Argument argument, bool pass) {
  bool known = argument.kind != ARGUMENT_SCALAR || script_is_of_sizes(r, argument.scalar);
  if (argument.kind == ARGUMENT_TENSOR) known = pass && argument.position >= 0;
  if (argument.kind == ARGUMENT_FUNCTION) known = pass;
  if (!known) syntax_fail(r->c, argument.at, "this must be known at compile time");
  if (argument.kind == ARGUMENT_LIST)
    FOR_EACH (item, argument.items) script_check_known(r, item, pass);
}
