// The body of an external kernel: it packs its arguments, and calls the function of that name.
//
//   const TenonArgument tenon_arguments[] = {
//     {TENON_VALUE_TENSOR, 0, {.pointer = &(TenonTensorView){(void *)x, 1, 0, 1, ...}}},
//     {TENON_VALUE_FLOAT, 0, {.real = 0.5}},
//   };
//   tenon_call_external(context, "blas.scale", tenon_arguments, 2);
#include "emit/c_dialect.h"
#include "ir/builtin.h"

static const char *tagged(Context *c, const char *code, const char *member, const char *value) {
  return format(c, "{TENON_VALUE_%s, 0, {.%s = %s}}", code, member, value);
}

static const char *array_literal(Printer *p, DType type, ExprList items) {
  StringList texts = {0};
  FOR_EACH (item, items) PUSH(p->c, texts, printer_expr(p, item).text);
  if (!texts.count) return "NULL";
  return format(p->c, "(%s[]){%s}", c_element_type(p->c, type), join(p->c, texts, ", "));
}

static const char *tensor_argument(Printer *p, const char *data, DType type, ExprList shape) {
  const char *view =
      format(p->c, "&(TenonTensorView){(void *)%s, 1, 0, %d, %s, %s, NULL, 0}", data, shape.count,
             emit_element(p->c, type), array_literal(p, DTYPE_INT64, shape));
  return tagged(p->c, "TENSOR", "pointer", view);
}

static const char *list_argument(Printer *p, DType type, ExprList items) {
  return tensor_argument(p, array_literal(p, type, items), type,
                         LIST_OF(p->c, ExprList, expr_index(p->c, items.count)));
}

static const char *attribute_argument(Printer *p, Attribute a) {
  Context *c = p->c;
  ExprList items = {0};
  switch (a.kind) {
  case ATTRIBUTE_INTEGER:
    return tagged(c, "INT", "integer", c_literal(p, expr_integer(c, DTYPE_INT64, a.integer)).text);
  case ATTRIBUTE_REAL:
    return tagged(c, "FLOAT", "real", c_literal(p, expr_number(c, DTYPE_FLOAT64, a.real)).text);
  case ATTRIBUTE_STRING:
    return tagged(c, "STRING", "pointer", format(c, "(void *)%s", emit_string(c, a.string)));
  case ATTRIBUTE_INTEGERS:
    FOR_EACH (integer, a.integers) PUSH(c, items, expr_integer(c, DTYPE_INT64, integer));
    return list_argument(p, DTYPE_INT64, items);
  case ATTRIBUTE_REALS:
    FOR_EACH (real, a.reals) PUSH(c, items, expr_number(c, DTYPE_FLOAT64, real));
    return list_argument(p, DTYPE_FLOAT64, items);
  case ATTRIBUTE_EXPRESSIONS:
  case ATTRIBUTE_STRINGS: break;
  }
  fail(c, ERROR_INTERNAL, "the attribute '%s' has no packed form", a.name);
}

static void call_builtin(Printer *p, BuiltinRow builtin, int count) {
  const char *context = c_context(p).text;
  printer_line(p, "TENON_DECLARE_LIBRARY(%s);", builtin.library);
  printer_line(p, "if (TENON_TABLE(%s)[%d].call(%s, tenon_arguments, %d)) %s->failed = 1;",
               builtin.library, builtin.position, context, count, context);
}

void c_external_body(Printer *p) {
  Context *c = p->c;
  const External *external = p->kernel->external;
  StringList given = {0};
  FOR_EACH (parameter, p->kernel->parameters) {
    const Buffer *buffer = parameter.buffer;
    const char *data = printer_find(p, buffer->name, false)->name;
    PUSH(c, given, tensor_argument(p, data, buffer->type, buffer->shape));
  }
  FOR_EACH (attribute, external->attributes) PUSH(c, given, attribute_argument(p, attribute));

  int count = given.count + external->omitted.count, next = 0;
  printer_line(p, "const TenonArgument tenon_arguments[] = {");
  FOR_RANGE (i, count) {
    bool omitted = next == given.count || CONTAINS(external->omitted, i);
    printer_line(p, "  %s,", omitted ? "{TENON_VALUE_NONE, 0, {0}}" : given.items[next++]);
  }
  printer_line(p, "};");
  if (external_is_builtin(external->function))
    call_builtin(p, builtin_find(c, external->function), count);
  else
    printer_line(p, "tenon_call_external(%s, %s, tenon_arguments, %d);", c_context(p).text,
                 emit_string(c, external->function), count);
}

void c_external_failure(Printer *p, const Stmt *call) {
  Context *c = p->c;
  const char *place = external_place(c, call->call.kernel, call->call.site.origins);
  printer_line(p, "if (context->failed) return tenon_fail_after(context, %s);",
               emit_string(c, place));
}
