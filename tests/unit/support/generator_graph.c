// Random modules.
#include <limits.h>

#include "support/generator.h"

enum { MAX_DEPTH = 2 }; // of regions

typedef struct Grapher {
  Generator *g;
  Builder *b;
  ExprList sizes;
  ValueList values; // in scope
  int depth;
} Grapher;

static ValueList draw_draft(Grapher *r, const Type *type) {
  const char *name = draw_identifier(r->g);
  return builder_draft(r->b, name, draw_one_in(r->g, 3) ? draw_text(r->g) : NULL, type);
}

static ValueList add(Grapher *r, Binding draft) {
  const Binding *added = builder_add(r->b, draft);
  APPEND(r->g->c, r->values, added->results);
  return added->results;
}

static const Type *draw_tensor(Generator *g, ExprList sizes) {
  DType element = draw_type(g);
  ExprList shape = {0};
  for (int64_t rank = draw(g, 0, 3); rank > 0; rank--) PUSH(g->c, shape, draw_extent(g, sizes));
  return type_tensor(g->c, element, shape);
}

static const Type *draw_any_type(Generator *g, ExprList sizes, int depth) {
  Type type = {.kind = depth ? (TypeKind)draw(g, TYPE_TENSOR, TYPE_TUPLE) : TYPE_TENSOR};
  if (type.kind == TYPE_TENSOR) return draw_tensor(g, sizes);
  for (int64_t count = draw(g, 0, 3); count > 0; count--)
    PUSH(g->c, type.parts, draw_any_type(g, sizes, depth - 1));
  return CLONE(g->c, &type);
}

static const Value *add_data(Grapher *r, const Type *type) {
  Generator *g = r->g;
  int64_t size = (type_count(g->c, type) * dtype_bits(type->element) + 7) / 8;
  unsigned char *bytes = allocate(g->c, (size_t)size);
  int high = draw_one_in(g, 2) ? 0x7c : 0; // makes infinities and NaNs
  FOR_RANGE (i, size) bytes[i] = (unsigned char)(draw(g, 0, 255) | high);
  return add(r, (Binding){BINDING_DATA, .results = draw_draft(r, type), .data.bytes = bytes})
      .items[0];
}

static const Value *add_storage(Grapher *r, const Type *type) {
  return add(r, (Binding){BINDING_STORAGE, .results = draw_draft(r, type)}).items[0];
}

static void add_view(Grapher *r) {
  Generator *g = r->g;
  const Value *owner = add_storage(r, draw_tensor(g, r->sizes));
  const Type *type = draw_tensor(g, r->sizes);
  Layout layout = {owner, draw_extent(g, r->sizes), {0}};
  FOR_RANGE (axis, type->shape.count) PUSH(g->c, layout.strides, draw_extent(g, r->sizes));
  add(r, (Binding){BINDING_VIEW, .arguments = LIST_OF(g->c, ValueList, owner),
                   .results = draw_draft(r, type_with_layout(g->c, type, layout))});
}

static void add_kernel_call(Grapher *r) {
  Generator *g = r->g;
  Kernel *kernel = CLONE(g->c, draw_kernel(g, r->b->graph.symbols, (KernelList){0}, false));
  Binding call = {BINDING_KERNEL, .site = draw_site(g), .kernel = kernel};
  FOR_RANGE (i, kernel->parameters.count) {
    Parameter *parameter = &kernel->parameters.items[i];
    if (parameter->role == ROLE_OUTPUT) APPEND(g->c, call.results, draw_draft(r, NULL));
    if (parameter->role >= ROLE_OUTPUT) continue;
    parameter->role = ROLE_INPUT;
    PUSH(g->c, call.arguments, add_storage(r, type_of_buffer(g->c, parameter->buffer)));
  }
  add(r, call);
}

static Attribute draw_attribute(Generator *g, const char *name) {
  Context *c = g->c;
  Attribute a = {name_of(c, name), (AttributeKind)draw(g, 0, ATTRIBUTE_STRINGS), .integers = {0}};
  for (int64_t count = draw(g, a.kind < ATTRIBUTE_INTEGERS, 3); count > 0; count--) {
    Scalar integer = draw_constant(g, DTYPE_INT64)->constant;
    Scalar real = draw_constant(g, DTYPE_FLOAT64)->constant;
    switch (a.kind) {
    case ATTRIBUTE_INTEGER: a.integer = integer.integer; break;
    case ATTRIBUTE_REAL: a.real = real.real; break;
    case ATTRIBUTE_STRING: a.string = draw_text(g); break;
    case ATTRIBUTE_INTEGERS: PUSH(c, a.integers, integer.integer); break;
    case ATTRIBUTE_REALS: PUSH(c, a.reals, real.real); break;
    case ATTRIBUTE_EXPRESSIONS: PUSH(c, a.expressions, draw_expr(g, draw_type(g), 1, 0)); break;
    case ATTRIBUTE_STRINGS: PUSH(c, a.strings, draw_text(g)); break;
    }
  }
  return a;
}

// A user's operator takes any attributes; the built-in ones have opsets and omitted arguments.
static void add_operator_call(Grapher *r) {
  static const char definition[] = "@operator\n"
                                   "def Tagged(x, y=None, z=None, *, tag=None, range=None):\n"
                                   "    return x\n";
  Generator *g = r->g;
  Context *c = g->c;
  read_module(c, "tagged.tns", definition);
  ExprList shape = LIST_OF(c, ExprList, draw_extent(g, r->sizes), expr_index(c, 2));
  const Value *x = add_storage(r, type_tensor(c, DTYPE_FLOAT32, shape));
  Binding call = {BINDING_OPERATOR, .arguments = LIST_OF(c, ValueList, x),
                  .results = draw_draft(r, NULL)};
  call.site.origins = draw_site(g).origins;
  if (draw_one_in(g, 3)) {
    call.call.op = operator_find(c, draw_one_in(g, 2) ? "Softmax" : "Shape", (int)draw(g, 9, 20));
  } else {
    call.call.op = operator_find(c, "Tagged", INT_MAX);
    if (draw_one_in(g, 2)) APPEND(c, call.arguments, LIST_OF(c, ValueList, NULL, x));
    PUSH(c, call.call.attributes, draw_attribute(g, "range"));
    PUSH(c, call.call.attributes, draw_attribute(g, "tag"));
  }
  add(r, call);
}

static void add_check(Grapher *r) {
  Generator *g = r->g;
  if (!r->sizes.count) return;
  Binding check = {BINDING_CHECK, .site.origins = draw_site(g).origins};
  check.check.condition = expr_le(g->c, DRAW_FROM(g, r->sizes), expr_index(g->c, draw(g, 5, 50)));
  check.check.message = draw_message(g, false);
  builder_add(r->b, check);
}

// What follows may use the new sizes.
static void add_read(Grapher *r) {
  Generator *g = r->g;
  Context *c = g->c;
  ExprList shape = LIST_OF(c, ExprList, expr_index(c, draw(g, 1, 3)));
  const Value *value =
      add_storage(r, type_tensor(c, draw_one_in(g, 2) ? DTYPE_UINT8 : DTYPE_UINT64, shape));
  Binding read = builder_draft_read(r->b, value, draw_text(g), (NameList){0});
  read.site.origins = draw_site(g).origins;
  builder_add(r->b, read);
  APPEND(c, r->sizes, symbols_variables(c, read.read.symbols));
}

static void add_tuple(Grapher *r, bool with_item) {
  Generator *g = r->g;
  Binding tuple = {BINDING_TUPLE, .results = draw_draft(r, NULL)};
  for (int64_t count = draw(g, with_item, 3); count > 0; count--)
    PUSH(g->c, tuple.arguments, DRAW_FROM(g, r->values));
  Binding item = {BINDING_ITEM, .arguments = add(r, tuple), .results = draw_draft(r, NULL)};
  if (!with_item) return;
  item.item = (int)draw(g, 0, tuple.arguments.count - 1);
  add(r, item);
}

// Every size from 2 to 5 passes the checks that are drawn.
static void add_graph_call(Grapher *r) {
  Generator *g = r->g;
  if (!r->b->module.graphs.count) return;
  const Graph *callee = r->b->module.graphs.items[0];
  if (graph_reads_sizes(g->c, callee)) return;
  Binding call = {BINDING_CALL, .site.origins = draw_site(g).origins, .callee = callee};
  ExprList symbols = {0}, sizes = {0};
  FOR_EACH (symbol, callee->symbols) {
    PUSH(g->c, symbols, symbol.variable);
    PUSH(g->c, sizes, expr_index(g->c, draw(g, 2, 5)));
  }
  FOR_EACH (parameter, callee->parameters) {
    if (parameter->type->kind != TYPE_TENSOR) return;
    PUSH(g->c, call.arguments,
         add_storage(r, type_substitute(g->c, parameter->type, symbols, sizes)));
  }
  FOR_RANGE (i, callee->outputs.count) APPEND(g->c, call.results, draw_draft(r, NULL));
  add(r, call);
}

static void add_bindings(Grapher *r);

// The region gives values like `model`: new ones, its own parameters, or those very values.
static void add_region(Grapher *outer, Binding *control, ValueList model) {
  Generator *g = outer->g;
  Grapher r = *outer;
  r.depth++;
  builder_begin_region(r.b, control);
  FOR_RANGE (i, control->kind == BINDING_LOOP ? 1 + model.count : 0)
    PUSH(g->c, r.values, builder_parameter(r.b, *draw_draft(&r, NULL).items[0]));
  add_bindings(&r);
  FOR_EACH (value, model)
    builder_output(r.b, NULL, draw_one_in(g, 2) ? value : add_storage(&r, value->type));
  builder_end_region(r.b, control);
}

static void add_control(Grapher *r, BindingKind kind) {
  Generator *g = r->g;
  Context *c = g->c;
  if (r->depth == MAX_DEPTH) return;
  bool is_loop = kind == BINDING_LOOP;
  Binding draft = {kind, .site.origins = draw_site(g).origins, .control = {0}};
  Control *control = &draft.control;
  control->conditional = is_loop && draw_one_in(g, 3);
  control->by_tensor = !r->sizes.count || draw_one_in(g, 3);
  if (control->by_tensor) {
    DType type = is_loop ? DTYPE_INT64 : DTYPE_BOOL;
    PUSH(c, draft.arguments, add_storage(r, type_tensor(c, type, (ExprList){0})));
  } else if (!control->conditional || draw_one_in(g, 2)) {
    const Expr *size = DRAW_FROM(g, r->sizes);
    control->expression = is_loop ? size : quote(c, "_1 % 2 == 1", size);
  }
  ValueList model = {0};
  if (control->conditional)
    PUSH(c, model, add_storage(r, type_tensor(c, DTYPE_BOOL, (ExprList){0})));
  for (int64_t count = draw(g, 1, 2); count > 0; count--)
    PUSH(c, model, add_storage(r, draw_tensor(g, r->sizes)));
  if (is_loop) APPEND(c, draft.arguments, model);
  FOR_RANGE (region, is_loop ? 1 : 2) add_region(r, &draft, model);
  FOR_RANGE (i, model.count) APPEND(c, draft.results, draw_draft(r, NULL));
  add(r, draft);
}

static void add_binding(Grapher *r, BindingKind kind) {
  switch (kind) {
  case BINDING_OPERATOR: add_operator_call(r); break;
  case BINDING_KERNEL: add_kernel_call(r); break;
  case BINDING_CHECK: add_check(r); break;
  case BINDING_READ: add_read(r); break;
  case BINDING_DATA: add_data(r, draw_tensor(r->g, (ExprList){0})); break;
  case BINDING_STORAGE: add_storage(r, draw_tensor(r->g, r->sizes)); break;
  case BINDING_VIEW: add_view(r); break;
  case BINDING_CALL: add_graph_call(r); break;
  case BINDING_TUPLE:
  case BINDING_ITEM: add_tuple(r, kind == BINDING_ITEM); break;
  case BINDING_IF:
  case BINDING_LOOP: add_control(r, kind); break;
  }
}

static void add_bindings(Grapher *r) {
  for (int64_t count = draw(r->g, 0, 4); count > 0; count--)
    add_binding(r, (BindingKind)draw(r->g, 0, BINDING_LOOP));
}

static void add_graph(Generator *g, Builder *b) {
  Context *c = g->c;
  Grapher r = {g, b, .sizes = {0}};
  builder_begin_graph(b, draw_identifier(g));
  FOR_EACH (symbol, draw_symbols(g)) {
    builder_symbol(b, symbol);
    PUSH(c, r.sizes, symbol.variable);
  }
  g->variables = r.sizes;
  const Type *type = type_tensor(c, DTYPE_INT8, r.sizes);
  for (int64_t count = draw(g, 1, 3); count > 0; count--, type = draw_any_type(g, r.sizes, 2))
    PUSH(c, r.values, builder_parameter(b, *draw_draft(&r, type).items[0]));
  add_bindings(&r);
  Namer labels = {0};
  for (int count = (int)draw(g, 0, 4), i = 0; i < count; i++) {
    const char *label = draw_one_in(g, 2) ? draw_text(g) : format(c, "output%d", i);
    builder_output(b, namer_fresh(c, &labels, label), DRAW_FROM(g, r.values));
  }
  builder_end_graph(b);
}

const Module *draw_module(Generator *g) {
  Builder *b = builder_create(g->c);
  for (int64_t count = draw(g, 0, 2); count > 0; count--) add_graph(g, b);
  if (b->module.graphs.count) return builder_finish(b);
  builder_kernel(b, draw_kernel(g, draw_symbols(g), (KernelList){0}, false));
  builder_kernel(b, draw_kernel(g, draw_symbols(g), b->module.kernels, false));
  builder_kernel(b, draw_kernel(g, draw_symbols(g), (KernelList){0}, true));
  return builder_finish(b);
}
