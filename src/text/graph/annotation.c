// Types and signatures, and the bridge from terms to the readers of exact IR.
#include "ir/spell.h"
#include "text/graph/reader.h"

static const Syntax *number_syntax(Context *c, Names *names, Syntax node, const Expr *number) {
  node.kind = SYNTAX_NAME;
  if (!expr_is_constant(number)) {
    node.word = number->kind == EXPR_VARIABLE ? number->name : name_of(c, spell_expr(c, number));
    map_put(c, &names->variables, node.word, number);
  } else if (number->type == DTYPE_BOOL) {
    node.word = name_of(c, number->constant.integer ? "True" : "False");
  } else if (dtype_is_float(number->type)) {
    node.kind = SYNTAX_REAL;
    node.real = number->constant.real;
  } else {
    node.kind = SYNTAX_INTEGER;
    node.integer = number->constant.integer;
    node.above_int64 = number->type == DTYPE_UINT64 && node.integer < 0;
  }
  return CLONE(c, &node);
}

static const Syntax *term_syntax(Context *c, Names *names, Term t) {
  Syntax node = {SYNTAX_LIST, t.at->source, t.at->begin, t.at->end, .integer = 0};
  if (t.kind == TERM_NUMBER) return number_syntax(c, names, node, t.number);
  if (t.kind == TERM_STRING || t.kind == TERM_DTYPE) {
    node.kind = t.kind == TERM_STRING ? SYNTAX_STRING : SYNTAX_NAME;
    node.word = name_of(c, t.kind == TERM_STRING ? t.string : dtype_name(t.dtype));
    return CLONE(c, &node);
  }
  if (!term_has_items(t)) term_refuse(c, t, "something that is known at compile time");
  FOR_EACH (item, t.items) PUSH(c, node.items, term_syntax(c, names, item));
  return CLONE(c, &node);
}

// Whether only the scope can tell what this means, and it is no value.
static bool needs_scope(GraphReader *r, const Syntax *s) {
  if (s->kind == SYNTAX_ATTRIBUTE || s->kind == SYNTAX_GENERATOR || syntax_is_call(s, "len"))
    return true;
  if (s->kind == SYNTAX_BINARY && (*s->word == 'i' || string_equal(s->word, "not in"))) return true;
  if (s->kind != SYNTAX_NAME) return false;
  const Term *bound = scope_find(r->scope, s->word);
  if (bound) return bound->kind != TERM_VALUE && bound->kind != TERM_FUNCTION;
  const Syntax *attribute = syntax_attribute(r->c, s);
  return attribute && scope_find(r->scope, attribute->value->word);
}

static const Syntax *exact_subscript(GraphReader *r, Names *names, Syntax s) {
  DType type;
  const Term *bound = s.value->kind == SYNTAX_NAME ? scope_find(r->scope, s.value->word) : NULL;
  // A size may have a type's name; but it has no items.
  bool hidden = bound && bound->kind == TERM_NUMBER && dtype_parse(s.value->word, &type);
  if (!hidden && needs_scope(r, s.value)) {
    Term subscripted = evaluate(r, s.value);
    if (subscripted.kind != TERM_DTYPE)
      return term_syntax(r->c, names, evaluate(r, CLONE(r->c, &s)));
    s.value = term_syntax(r->c, names, subscripted);
  }
  SyntaxList written = s.items;
  s.items = (SyntaxList){0};
  FOR_EACH (item, written) PUSH(r->c, s.items, exact_syntax(r, names, item));
  // float32[x.shape]
  if (s.items.count == 1 && s.items.items[0]->kind == SYNTAX_LIST)
    s.items = s.items.items[0]->items;
  return CLONE(r->c, &s);
}

const Syntax *exact_syntax(GraphReader *r, Names *names, const Syntax *s) {
  Context *c = r->c;
  if (!s) return NULL;
  if (needs_scope(r, s)) return term_syntax(c, names, evaluate(r, s));
  if (s->kind == SYNTAX_SUBSCRIPT) return exact_subscript(r, names, *s);
  if (s->kind == SYNTAX_NAME || s->kind == SYNTAX_STRING || literal_is_number(s)) return s;
  Syntax copy = *s;
  if (s->kind != SYNTAX_CALL) copy.value = exact_syntax(r, names, s->value);
  copy.condition = exact_syntax(r, names, s->condition);
  copy.left = exact_syntax(r, names, s->left);
  copy.right = exact_syntax(r, names, s->right);
  copy.items = (SyntaxList){0};
  FOR_EACH (item, s->items) PUSH(c, copy.items, exact_syntax(r, names, item));
  return CLONE(c, &copy);
}

static const Type *read_type(GraphReader *r, Names *names, const Syntax *s) {
  Context *c = r->c;
  const Type *object = read_object_type(r, names, s);
  if (object) return object;
  if (s->kind == SYNTAX_SUBSCRIPT && syntax_is_name(s->value, "tuple")) {
    TypeList parts = {0};
    FOR_EACH (part, s->items) {
      PUSH(c, parts, read_annotation(r, names, part).type);
      if (!LAST(parts)) syntax_fail(c, part, "this needs a type");
    }
    return type_tuple(c, parts);
  }
  Buffer tensor = read_tensor(names, exact_syntax(r, names, s));
  if (tensor.lanes > 1) syntax_fail(c, s, "a value's elements have no lanes");
  return type_tensor(c, tensor.type, tensor.shape);
}

static const Type *with_elements(Names *names, const Type *type, const Syntax *s) {
  Context *c = names->c;
  ExprList elements = {0};
  FOR_EACH (item, literal_items(c, s)) PUSH(c, elements, read_typed(names, item, type->element, 1));
  if (elements.count != type_count(c, type) || elements.count > MAX_KNOWN_ELEMENTS)
    syntax_fail(c, s, "expected every element of a tensor of at most %d", MAX_KNOWN_ELEMENTS);
  return type_with_elements(c, type, elements);
}

static const Value *read_storage(GraphReader *r, const Syntax *s) {
  literal_name(r->c, s);
  Term owner = evaluate(r, s);
  if (!term_is_tensor(owner)) term_refuse(r->c, owner, "a tensor");
  return value_storage(builder_capture(r->builder, owner.value));
}

Value read_annotation(GraphReader *r, Names *names, const Syntax *s) {
  Context *c = r->c;
  if (!syntax_is_call(s, "tensor")) return (Value){.type = s ? read_type(r, names, s) : NULL};
  const Syntax **given =
      call_arguments(c, s, "type=, *, label=, storage=, offset=, strides=, elements=");
  Value draft = {.label = given[1] ? literal_string(c, given[1]) : NULL};
  if (given[0]) draft.type = read_type(r, names, given[0]);
  if (!given[2] && !given[3] && !given[4] && !given[5]) return draft;
  if (!draft.type || draft.type->kind != TYPE_TENSOR)
    syntax_fail(c, s, "a layout or elements need a tensor's type before them");
  Layout layout = {.storage = given[2] ? read_storage(r, given[2]) : NULL};
  if (given[3]) layout.offset = read_index(names, exact_syntax(r, names, given[3]));
  layout.strides = read_strides(names, exact_syntax(r, names, given[4]), draft.type->shape);
  draft.type = type_with_layout(c, draft.type, layout);
  if (given[5]) draft.type = with_elements(names, draft.type, exact_syntax(r, names, given[5]));
  return draft;
}

bool parameter_is_typed(const Syntax *parameter) {
  static const char *const pythons[] = {"int", "float", "str", "list", "tuple"};
  FOR_RANGE (i, COUNT_OF(pythons))
    if (syntax_is_name(parameter->annotation, pythons[i])) return false;
  return parameter->annotation && *parameter->word != '*' &&
         !(parameter->value && syntax_is_name(parameter->annotation, "bool"));
}

Graph read_signature(GraphReader *r, const Syntax *def) {
  Context *c = r->c;
  Names names = {.c = c};
  Graph signature = {.name = def->word};
  SymbolList declared = read_sizes(&names, def, NULL);
  FOR_EACH (size, declared)
    scope_bind(c, r->scope, size.variable->name, term_number(def, size.variable));
  names.declares_sizes = true;
  FOR_EACH (parameter, def->items) {
    if (!parameter_is_typed(parameter)) continue;
    Value draft = read_annotation(r, &names, parameter->annotation);
    if (!draft.type) syntax_fail(c, parameter, "this needs a type, as in `x: float32[n]`");
    draft.name = parameter->word;
    FOR_EACH (earlier, signature.parameters)
      if (earlier->name == draft.name)
        syntax_fail(c, parameter, "`%s` is defined already; choose another name", draft.name);
    PUSH(c, signature.parameters, CLONE(c, &draft));
  }
  signature.symbols = sizes_complete(c, declared, value_extents(c, signature.parameters));
  return signature;
}
