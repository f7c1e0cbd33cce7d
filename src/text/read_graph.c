// Reads graph functions and the module's constants, binding by binding, into the builder.
#include <limits.h>

#include "ir/spell.h"
#include "text/function.h"

typedef struct GraphReader {
  Context *c;
  ModuleReader *module;
  Names names;     // the symbols
  Map *values;     // by name; outside a function these are the module's constants
  Map annotations; // by name, from lines such as `a: float32[n]`
} GraphReader;

static const Value *find_value(const GraphReader *r, Name name) {
  const Value *value = map_get(r->values, name);
  return value ? value : map_get(&r->module->constants, name);
}

static const Value *read_argument(GraphReader *r, const Syntax *s) {
  if (s->kind != SYNTAX_NAME)
    syntax_fail(r->c, s, "expected a value's name; bind this on a line of its own first");
  const Value *value = find_value(r, s->word);
  if (!value) syntax_fail(r->c, s, "there is no value `%s` here", s->word);
  return value;
}

static void define_value(GraphReader *r, const Syntax *name, const Value *value) {
  if (find_value(r, name->word))
    syntax_fail(r->c, name, "`%s` is defined already; choose another name", name->word);
  map_put(r->c, r->values, name->word, value);
}

static Value read_annotation(GraphReader *r, const Syntax *s);

static const Type *read_type(GraphReader *r, const Syntax *s) {
  static const char *const words[] = TYPE_WORDS;
  Context *c = r->c;
  for (TypeKind kind = TYPE_TUPLE; kind <= TYPE_OPTIONAL; kind++) {
    if (s->kind != SYNTAX_SUBSCRIPT || !syntax_is_name(s->value, words[kind])) continue;
    if (kind != TYPE_TUPLE && s->items.count != 1) syntax_fail(c, s, "expected one type inside");
    Type type = {.kind = kind};
    FOR_EACH (part, s->items) {
      PUSH(c, type.parts, read_annotation(r, part).type);
      if (!LAST(type.parts)) syntax_fail(c, part, "this needs a type");
    }
    return CLONE(c, &type);
  }
  Buffer tensor = read_tensor(&r->names, s);
  if (tensor.lanes > 1) syntax_fail(c, s, "a value's elements have no lanes");
  return type_tensor(c, tensor.type, tensor.shape);
}

static const Type *with_elements(GraphReader *r, const Type *type, const Syntax *s) {
  ExprList elements = {0};
  FOR_EACH (item, literal_items(r->c, s))
    PUSH(r->c, elements, read_typed(&r->names, item, type->element, 1));
  if (elements.count != type_count(r->c, type) || elements.count > MAX_KNOWN_ELEMENTS)
    syntax_fail(r->c, s, "expected every element of a tensor of at most %d", MAX_KNOWN_ELEMENTS);
  return type_with_elements(r->c, type, elements);
}

// A draft without a name. `s` may be NULL, and may give a label alone.
static Value read_annotation(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  if (!syntax_is_call(s, "tensor")) return (Value){.type = s ? read_type(r, s) : NULL};
  const Syntax **given =
      call_arguments(c, s, "type=, *, label=, storage=, offset=, strides=, elements=");
  Value draft = {.label = given[1] ? literal_string(c, given[1]) : NULL};
  if (given[0]) draft.type = read_type(r, given[0]);
  if (!given[2] && !given[3] && !given[4] && !given[5]) return draft;
  if (!draft.type || draft.type->kind != TYPE_TENSOR)
    syntax_fail(c, s, "a layout or elements need a tensor's type before them");
  Layout layout = {.storage = given[2] ? value_storage(read_argument(r, given[2])) : NULL};
  layout.offset = given[3] ? read_index(&r->names, given[3]) : expr_index(c, 0);
  layout.strides = read_strides(&r->names, given[4], draft.type->shape);
  draft.type = type_with_layout(c, draft.type, layout);
  if (given[5]) draft.type = with_elements(r, draft.type, given[5]);
  return draft;
}

// A kernel that is written over `m` and called with `batch` is read again over `batch`.
static const Kernel *kernel_for_call(GraphReader *r, const Syntax *call, const KernelText *text,
                                     ValueList arguments) {
  Context *c = r->c;
  Builder *b = r->module->builder;
  BufferList inputs = kernel_inputs(c, text->kernel);
  if (inputs.count != arguments.count)
    syntax_fail(c, call, "`%s` takes %d values, not %d", text->def->word, inputs.count,
                arguments.count);
  ExprList sizes = {0}, values = {0};
  FOR_RANGE (i, inputs.count) {
    ExprList written = inputs.items[i]->shape, actual = arguments.items[i]->type->shape;
    FOR_RANGE (axis, written.count == actual.count ? written.count : 0) {
      const Expr *size = written.items[axis];
      if (size->kind != EXPR_VARIABLE || CONTAINS(sizes, size)) continue;
      PUSH(c, sizes, size);
      PUSH(c, values, actual.items[axis]);
    }
  }
  if (LISTS_EQUAL(sizes, values)) return text->kernel;
  FOR_EACH (size, text->kernel->sizes) {
    if (size.low == 0 && size.high == INT64_MAX) continue;
    const Expr *value = expr_substitute(c, size.variable, sizes, values);
    if (value == size.variable) continue;
    Interval range = facts_interval(c, b->facts, value);
    if (range.low < size.low || range.high > size.high)
      syntax_fail(c, call, "`%s` may lie outside the range of `%s`; narrow it with `@size`",
                  spell_expr(c, value), size.variable->name);
  }
  Kernel draft = read_kernel(r->module, text, sizes, values);
  return builder_kernel(b, kernel_close(c, draft, b->graph.symbols));
}

static void read_operator(GraphReader *r, const Syntax *call, Binding *draft) {
  Context *c = r->c;
  Name name = call->value->word;
  const Syntax *opset = syntax_keyword(call, "opset");
  int version = opset ? (int)literal_integer(c, opset, 1, INT_MAX) : INT_MAX;
  draft->call.op = c->operators ? c->operators->find(name, version) : NULL;
  if (!draft->call.op && opset)
    syntax_fail(c, call, "there is no operator `%s` at opset %d", name, version);
  if (!draft->call.op)
    syntax_fail(c, call, "`%s` is no operator, and no kernel defined above", name);
  FOR_EACH (item, call->items) {
    if (item->kind != SYNTAX_KEYWORD)
      PUSH(c, draft->arguments, syntax_is_name(item, "None") ? NULL : read_argument(r, item));
    else if (item->value != opset)
      PUSH(c, draft->call.attributes, read_attribute(&r->names, item));
  }
}

// What a call binds, given the drafts of its results.
static Binding read_call(GraphReader *r, const Syntax *whole, ValueList results) {
  Context *c = r->c;
  if (whole->kind != SYNTAX_CALL) syntax_fail(c, whole, "expected a call, such as `Add(a, b)`");
  const Syntax *call = call_without_site(c, whole);
  const KernelText *text = map_get(&r->module->kernels, literal_name(c, call->value));
  Binding draft = {
      .kind = BINDING_OPERATOR, .results = results, .site = read_site(&r->names, whole)};
  if (syntax_is_call(call, "constant")) draft.kind = BINDING_DATA;
  if (syntax_is_call(call, "storage")) draft.kind = BINDING_STORAGE;
  if (syntax_is_call(call, "view")) draft.kind = BINDING_VIEW;
  if (text && !syntax_keyword(call, "opset")) draft.kind = BINDING_KERNEL;
  if (draft.kind == BINDING_OPERATOR) {
    read_operator(r, call, &draft);
    return draft;
  }
  if (draft.kind != BINDING_KERNEL && (results.count != 1 || !results.items[0]->type))
    syntax_fail(c, call, "this gives one value, and needs its type: `x: float32[4] = ...`");
  if (draft.kind == BINDING_DATA) {
    read_data(r->module, call, results.items[0]->type, &draft);
    return draft;
  }
  FOR_EACH (item, call->items) PUSH(c, draft.arguments, read_argument(r, item));
  if (draft.kind == BINDING_KERNEL) {
    draft.kernel = kernel_for_call(r, call, text, draft.arguments);
    int count = kernel_outputs(c, draft.kernel).count;
    if (count != results.count)
      syntax_fail(c, call, "`%s` gives %d values, not %d", text->def->word, count, results.count);
  }
  return draft;
}

typedef struct Addition {
  Builder *builder;
  Binding draft;
  const Binding *added;
} Addition;

static void add_draft(Context *c, void *data) {
  (void)c;
  Addition *addition = data;
  addition->added = builder_add(addition->builder, addition->draft);
}

static const Binding *add_binding(GraphReader *r, const Syntax *at, Binding draft) {
  draft.constant = r->values == &r->module->constants;
  Addition addition = {r->module->builder, draft, NULL};
  syntax_blame(r->c, at, add_draft, &addition);
  return addition.added;
}

static void read_check(GraphReader *r, const Syntax *s) {
  Binding draft = {.kind = BINDING_CHECK};
  draft.check.message = read_assertion(&r->names, s, &draft.check.condition);
  if (s->value) draft.site = read_site(&r->names, s->value);
  add_binding(r, s, draft);
}

static void read_binding(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  if (s->kind != SYNTAX_ASSIGN || *s->word != '=')
    syntax_fail(c, s, "expected a binding, such as `y = Relu(x)`");
  if (s->annotation) map_put(c, &r->annotations, literal_name(c, s->left), s->annotation);
  if (!s->right) return;
  SyntaxList targets = literal_items(c, s->left);
  ValueList results = {0};
  FOR_EACH (target, targets) {
    Value draft = read_annotation(r, map_get(&r->annotations, literal_name(c, target)));
    draft.name = target->word;
    PUSH(c, results, CLONE(c, &draft));
  }
  const Binding *binding = add_binding(r, s->right, read_call(r, s->right, results));
  FOR_RANGE (i, targets.count) define_value(r, targets.items[i], binding->results.items[i]);
}

const char *output_default_label(Context *c, int position) {
  return format(c, "output%d", position);
}

static void read_outputs(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  if (s->kind != SYNTAX_RETURN || !s->value)
    syntax_fail(c, s, "a graph function ends by returning its outputs");
  SyntaxList items = literal_items(c, s->value);
  FOR_RANGE (i, items.count) {
    const Syntax *value = items.items[i];
    const char *label = output_default_label(c, i);
    if (syntax_is_call(value, "output")) {
      const Syntax **given = call_arguments(c, value, "label, value");
      label = literal_string(c, given[0]);
      value = given[1];
    }
    builder_output(r->module->builder, label, read_argument(r, value));
  }
}

static void read_signature(GraphReader *r, const Syntax *def) {
  Context *c = r->c;
  Builder *b = r->module->builder;
  SymbolList declared = read_sizes(&r->names, def, NULL);
  ValueList drafts = {0};
  r->names.declares_sizes = true;
  FOR_EACH (parameter, def->items) {
    Value draft = read_annotation(r, parameter->annotation);
    if (!draft.type || parameter->value || *parameter->word == '*')
      syntax_fail(c, parameter, "a parameter has a type and no default, as in `x: float32[n]`");
    draft.name = parameter->word;
    PUSH(c, drafts, CLONE(c, &draft));
  }
  r->names.declares_sizes = false;
  FOR_EACH (symbol, sizes_complete(c, declared, value_extents(c, drafts)))
    builder_symbol(b, symbol);
  FOR_RANGE (i, drafts.count)
    define_value(r, def->items.items[i], builder_parameter(b, *drafts.items[i]));
}

void read_graph(ModuleReader *module, const Syntax *def) {
  GraphReader r = {
      .c = module->c, .module = module, .names = {.c = module->c}, .values = NEW(module->c, Map)};
  builder_begin_graph(module->builder, def->word);
  read_signature(&r, def);
  FOR_EACH (s, SLICE(def->body, 0, def->body.count - 1)) {
    if (s->kind == SYNTAX_ASSERT)
      read_check(&r, s);
    else if (s->kind != SYNTAX_STRING)
      read_binding(&r, s);
  }
  read_outputs(&r, def->body.count ? LAST(def->body) : def);
  builder_end_graph(module->builder);
}

void read_constants(ModuleReader *module, SyntaxList statements) {
  GraphReader r = {
      .c = module->c, .module = module, .names = {.c = module->c}, .values = &module->constants};
  FOR_EACH (s, statements) read_binding(&r, s);
}
