// The kind and the fields of each struct of the IR, by the names that docs/passes.md gives.
#include <ctype.h>

#include "driver/api/node.h"
#include "ir/external.h"
#include "ir/instruction.h"

#define FIELD(type, name, member, sort, flags)                                                     \
  { name, SORT_##sort, offsetof(type, member), flags }
#define ONE(type, name, member, sort) FIELD(type, name, member, sort, 0)
#define FIXED(type, name, member, sort) FIELD(type, name, member, sort, FIELD_FIXED)
#define MANY(type, name, member, sort) FIELD(type, name, member, sort, FIELD_LIST)
#define LINK(type, name, member, sort) FIELD(type, name, member, sort, FIELD_REFERENCE)
#define MANY_FIXED(type, name, member, sort)                                                       \
  FIELD(type, name, member, sort, FIELD_LIST | FIELD_FIXED)
#define FIELDS(...) LIST_OF(c, FieldList, __VA_ARGS__)

typedef struct Shape {
  const char *kind;
  FieldList fields;
} Shape;

// clang-format off
static Shape binding_kind_shape(Context *c, BindingKind kind) {
  switch (kind) {
  case BINDING_OPERATOR:
    return (Shape){"operator", FIELDS(ONE(Binding, "name", call.op, OPERATOR),
                                      MANY(Binding, "attributes", call.attributes, ATTRIBUTE))};
  case BINDING_KERNEL: return (Shape){"launch", FIELDS(LINK(Binding, "kernel", kernel, KERNEL))};
  case BINDING_CHECK:
    return (Shape){"require", FIELDS(ONE(Binding, "condition", check.condition, EXPRESSION))};
  case BINDING_CALL: return (Shape){"call", FIELDS(LINK(Binding, "graph", callee, GRAPH))};
  case BINDING_ITEM: return (Shape){"item", FIELDS(ONE(Binding, "index", item, INT))};
  case BINDING_IF:
    return (Shape){"branch", FIELDS(ONE(Binding, "condition", control.expression, EXPRESSION),
                                    MANY_FIXED(Binding, "regions", control.regions, GRAPH))};
  case BINDING_LOOP:
    return (Shape){"loop", FIELDS(ONE(Binding, "count", control.expression, EXPRESSION),
                                  ONE(Binding, "conditional", control.conditional, BOOL),
ONE(Binding, "scanned", control.scanned, INT),
ONE(Binding, "stacked", control.stacked, INT),
                                  MANY_FIXED(Binding, "regions", control.regions, GRAPH))};
  case BINDING_READ: return (Shape){"read", FIELDS(MANY_FIXED(Binding, "sizes", read.symbols, SYMBOL))};
  case BINDING_TUPLE: return (Shape){.kind = "tuple"};
  case BINDING_DATA: return (Shape){.kind = "data"};
  case BINDING_STORAGE: return (Shape){.kind = "storage"};
  case BINDING_VIEW: break;
  }
  return (Shape){.kind = "view"};
}

static Shape binding_shape(Context *c, const Binding *binding) {
  Shape shape = binding_kind_shape(c, binding->kind);
  APPEND(c, shape.fields, FIELDS(MANY(Binding, "arguments", arguments, VALUE),
                                 MANY_FIXED(Binding, "results", results, VALUE),
                                 MANY(Binding, "origins", site.origins, STRING)));
  return shape;
}

static Shape statement_shape(Context *c, const Stmt *s) {
  switch (s->kind) {
  case STMT_LOOP:
    return (Shape){"for", FIELDS(FIXED(Stmt, "variable", loop.variable, EXPRESSION),
                                 ONE(Stmt, "extent", loop.extent, EXPRESSION),
                                 ONE(Stmt, "over", loop.kind, LOOP_KIND),
                                 ONE(Stmt, "bound_to", loop.thread, STRING),
                                 MANY(Stmt, "body", loop.body, STATEMENT))};
  case STMT_BLOCK:
    return (Shape){"block", FIELDS(ONE(Stmt, "name", block.name, STRING),
                                   MANY(Stmt, "axes", block.axes, AXIS),
                                   ONE(Stmt, "predicate", block.predicate, EXPRESSION),
                                   ONE(Stmt, "opaque", block.opaque, BOOL),
                                   MANY(Stmt, "init", block.init, STATEMENT),
                                   MANY(Stmt, "body", block.body, STATEMENT))};
  case STMT_LET:
    return (Shape){"let", FIELDS(FIXED(Stmt, "variable", let.variable, EXPRESSION),
                                 ONE(Stmt, "value", let.value, EXPRESSION))};
  case STMT_STORE:
    return (Shape){"store", FIELDS(FIXED(Stmt, "target", store.target, EXPRESSION),
                                   ONE(Stmt, "value", store.value, EXPRESSION))};
  case STMT_ALLOCATE:
    return (Shape){"allocate", FIELDS(ONE(Stmt, "buffer", allocate.buffer, BUFFER),
                                      FIXED(Stmt, "address", allocate.address, EXPRESSION))};
  case STMT_IF:
    return (Shape){"if", FIELDS(ONE(Stmt, "condition", branch.condition, EXPRESSION),
                                MANY(Stmt, "then", branch.then, STATEMENT),
                                MANY(Stmt, "otherwise", branch.otherwise, STATEMENT))};
  case STMT_WHILE:
    return (Shape){"while", FIELDS(ONE(Stmt, "condition", repeat.condition, EXPRESSION),
                                   MANY(Stmt, "body", repeat.body, STATEMENT))};
  case STMT_ATOMIC:
    return (Shape){"atomic_add", FIELDS(FIXED(Stmt, "target", atomic.target, EXPRESSION),
                                        ONE(Stmt, "value", atomic.value, EXPRESSION),
                                        FIXED(Stmt, "variable", atomic.old, EXPRESSION))};
  case STMT_CHECK: return (Shape){"check", FIELDS(FIXED(Stmt, "value", check.value, EXPRESSION))};
  case STMT_PREFETCH:
    return (Shape){"prefetch", FIELDS(FIXED(Stmt, "target", prefetch.target, EXPRESSION))};
  case STMT_ASSERT:
    return (Shape){"assert", FIELDS(ONE(Stmt, "condition", assertion.condition, EXPRESSION))};
  case STMT_CALL:
    return (Shape){"invoke", FIELDS(LINK(Stmt, "kernel", call.kernel, KERNEL),
                                    MANY_FIXED(Stmt, "arguments", call.arguments, EXPRESSION),
                                    MANY(Stmt, "origins", call.site.origins, STRING))};
  case STMT_SHUFFLE:
    return (Shape){"shuffle_xor", FIELDS(FIXED(Stmt, "variable", shuffle.variable, EXPRESSION),
                                         ONE(Stmt, "value", shuffle.value, EXPRESSION),
                                         ONE(Stmt, "mask", shuffle.mask, EXPRESSION))};
  case STMT_INSTRUCTION:
    return (Shape){s->instruction.op->name, FIELDS(FIXED(Stmt, "variable", instruction.variable, EXPRESSION),
                                                   MANY_FIXED(Stmt, "operands", instruction.operands, EXPRESSION))};
  case STMT_BARRIER: return (Shape){.kind = "barrier"};
  case STMT_BREAK: break;
  }
  return (Shape){.kind = "break"};
}
// clang-format on

static const char *expression_kind(Context *c, ExprKind kind) {
  static const char *const words[] = {
#define X(kind, spelling, arity, flags) #kind,
      EXPR_KINDS(X)
#undef X
  };
  Text word = {0};
  for (const char *letter = words[kind]; *letter; letter++)
    text_format(c, &word, "%c", tolower(*letter));
  return name_of(c, text_string(&word));
}

static Shape expression_shape(Context *c, const Expr *e) {
  static const char *const names[][3] = {
      {"value"}, {"left", "right", "addend"}, {"condition", "then", "otherwise"}};
  FieldList fields = {0};
  if (e->kind == EXPR_CONSTANT)
    PUSH(c, fields,
         (Field){"value", dtype_is_float(e->type) ? SORT_REAL : SORT_INTEGER,
                 offsetof(Expr, constant), 0});
  if (e->kind == EXPR_VARIABLE) PUSH(c, fields, (Field)ONE(Expr, "name", name, STRING));
  if (e->kind == EXPR_LOAD || e->kind == EXPR_ADDRESS)
    PUSH(c, fields, (Field)LINK(Expr, "buffer", buffer, BUFFER));
  if (e->kind == EXPR_LOAD) PUSH(c, fields, (Field)MANY(Expr, "indices", indices, EXPRESSION));
  int arity = expr_info(e->kind)->arity;
  bool chooses = e->kind == EXPR_SELECT || e->kind == EXPR_CONDITIONAL || e->kind == EXPR_CHECKED;
  FOR_RANGE (i, arity)
    PUSH(c, fields,
         (Field){names[chooses ? 2 : arity > 1][i], SORT_EXPRESSION,
                 offsetof(Expr, operands) + (size_t)i * sizeof(void *),
                 e->kind == EXPR_PARTIAL && !i ? FIELD_FIXED : 0});
  APPEND(c, fields, FIELDS(ONE(Expr, "dtype", type, DTYPE), ONE(Expr, "lanes", lanes, LANES)));
  return (Shape){expression_kind(c, e->kind), fields};
}

static Field attribute_value(AttributeKind kind) {
  switch (kind) {
  case ATTRIBUTE_INTEGER: return (Field)ONE(Attribute, "value", integer, INTEGER);
  case ATTRIBUTE_REAL: return (Field)ONE(Attribute, "value", real, REAL);
  case ATTRIBUTE_STRING: return (Field)ONE(Attribute, "value", string, STRING);
  case ATTRIBUTE_INTEGERS: return (Field)MANY(Attribute, "value", integers, INTEGER);
  case ATTRIBUTE_REALS: return (Field)MANY(Attribute, "value", reals, REAL);
  case ATTRIBUTE_STRINGS: return (Field)MANY(Attribute, "value", strings, STRING);
  case ATTRIBUTE_EXPRESSIONS: break;
  }
  return (Field)MANY_FIXED(Attribute, "value", expressions, EXPRESSION);
}

// clang-format off
static Shape type_shape(Context *c, const Type *type) {
  if (type->kind == TYPE_TUPLE) return (Shape){"tuple_type", FIELDS(MANY(Type, "parts", parts, TYPE))};
  return (Shape){"tensor_type", FIELDS(ONE(Type, "dtype", element, DTYPE),
                                       MANY(Type, "shape", shape, EXPRESSION),
                                       MANY(Type, "strides", layout.strides, EXPRESSION),
                                       ONE(Type, "offset", layout.offset, EXPRESSION),
                                       LINK(Type, "storage", layout.storage, VALUE),
                                       MANY(Type, "elements", elements, EXPRESSION))};
}

static Shape shape_of(Context *c, Sort sort, const void *data) {
  switch (sort) {
  case SORT_MODULE:
    return (Shape){"module", FIELDS(MANY(Module, "kernels", kernels, KERNEL),
                                    MANY(Module, "constants", constants, BINDING),
                                    MANY(Module, "graphs", graphs, GRAPH),
                                    ONE(Module, "after", after, STRING))};
  case SORT_GRAPH:
    return (Shape){"graph", FIELDS(ONE(Graph, "name", name, STRING),
                                   MANY(Graph, "sizes", symbols, SYMBOL),
                                   MANY_FIXED(Graph, "parameters", parameters, VALUE),
                                   MANY(Graph, "body", bindings, BINDING),
                                   MANY(Graph, "outputs", outputs, OUTPUT))};
  case SORT_VALUE:
    return (Shape){"value", FIELDS(ONE(Value, "name", name, STRING),
                                   ONE(Value, "label", label, STRING),
                                   ONE(Value, "type", type, TYPE),
                                   LINK(Value, "definition", definition, BINDING))};
  case SORT_KERNEL:
    return (Shape){"kernel", FIELDS(ONE(Kernel, "name", name, STRING),
                                    MANY(Kernel, "sizes", sizes, SYMBOL),
                                    MANY(Kernel, "parameters", parameters, PARAMETER),
                                    MANY(Kernel, "body", body, STATEMENT),
                                    ONE(Kernel, "trace", trace, STRING),
                                    FIXED(Kernel, "external", external, EXTERNAL))};
  case SORT_EXTERNAL:
    return (Shape){"external", FIELDS(ONE(External, "function", function, STRING),
                                      MANY(External, "attributes", attributes, ATTRIBUTE),
                                      MANY(External, "omitted", omitted, INTEGER))};
  case SORT_BUFFER:
    return (Shape){"buffer", FIELDS(ONE(Buffer, "name", name, STRING),
                                    ONE(Buffer, "dtype", type, DTYPE),
                                    ONE(Buffer, "scope", scope, SCOPE),
                                    MANY(Buffer, "shape", shape, EXPRESSION),
                                    MANY(Buffer, "strides", strides, EXPRESSION))};
  case SORT_OUTPUT:
    return (Shape){"output", FIELDS(ONE(Output, "label", label, STRING),
                                    ONE(Output, "value", value, VALUE))};
  case SORT_ATTRIBUTE:
    return (Shape){"attribute", FIELDS(ONE(Attribute, "name", name, STRING),
                                       attribute_value(((const Attribute *)data)->kind))};
  case SORT_SYMBOL:
    return (Shape){"size", FIELDS(FIXED(Symbol, "variable", variable, EXPRESSION),
                                  ONE(Symbol, "low", low, INTEGER),
                                  ONE(Symbol, "high", high, INTEGER),
                                  ONE(Symbol, "label", label, STRING))};
  case SORT_PARAMETER:
    return (Shape){"parameter", FIELDS(ONE(Parameter, "buffer", buffer, BUFFER),
                                       ONE(Parameter, "role", role, ROLE))};
  case SORT_AXIS:
    return (Shape){"axis", FIELDS(FIXED(Axis, "variable", variable, EXPRESSION),
                                  ONE(Axis, "extent", extent, EXPRESSION),
                                  ONE(Axis, "binding", binding, EXPRESSION),
                                  ONE(Axis, "reduces", reduces, BOOL))};
  case SORT_BINDING: return binding_shape(c, data);
  case SORT_TYPE: return type_shape(c, data);
  case SORT_STATEMENT: return statement_shape(c, data);
  case SORT_EXPRESSION: return expression_shape(c, data);
  case SORT_INTEGER: case SORT_INT: case SORT_BOOL: case SORT_LANES:
    return (Shape){.kind = "integer"};
  case SORT_REAL: return (Shape){.kind = "real"};
  case SORT_OPERATOR: case SORT_STRING: case SORT_DTYPE: case SORT_LOOP_KIND: case SORT_ROLE:
  case SORT_SCOPE: break;
  }
  return (Shape){.kind = "string"};
}
// clang-format on

void node_describe(TenonNode *node) {
  Shape shape = {.kind = node->data ? "list" : "none"};
  if (node->data && !(node->field.flags & FIELD_LIST))
    shape = shape_of(node->c, node->field.sort, node->data);
  node->kind = shape.kind;
  node->fields = shape.fields;
}

size_t sort_size(Sort sort) {
  static const size_t sizes[SORT_SCOPE + 1] = {
      [SORT_MODULE] = sizeof(Module),       [SORT_GRAPH] = sizeof(Graph),
      [SORT_BINDING] = sizeof(Binding),     [SORT_VALUE] = sizeof(Value),
      [SORT_KERNEL] = sizeof(Kernel),       [SORT_STATEMENT] = sizeof(Stmt),
      [SORT_EXPRESSION] = sizeof(Expr),     [SORT_OUTPUT] = sizeof(Output),
      [SORT_ATTRIBUTE] = sizeof(Attribute), [SORT_SYMBOL] = sizeof(Symbol),
      [SORT_PARAMETER] = sizeof(Parameter), [SORT_AXIS] = sizeof(Axis),
      [SORT_INTEGER] = sizeof(int64_t),     [SORT_REAL] = sizeof(double),
      [SORT_EXTERNAL] = sizeof(External)};
  return sizes[sort];
}
