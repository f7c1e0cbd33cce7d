// Runs the declaration of an external function on a call. Its results have the types after the
// `->`. A body is read as any operator's is, and must give the same.
#include "ir/external.h"
#include "ops/formula.h"

// `-> a`, `-> (a, b)` or `-> tuple[a, b]`.
static SyntaxList declared_results(Context *c, const Syntax *def) {
  const Syntax *s = def->annotation;
  bool several =
      s->kind == SYNTAX_TUPLE || (s->kind == SYNTAX_SUBSCRIPT && syntax_is_name(s->value, "tuple"));
  return several ? s->items : LIST_OF(c, SyntaxList, s);
}

// An extent, or a list of them, as `x.shape[:-1]` is.
static void add_extents(Formula *f, const Syntax *at, Argument extents, ExprList *shape) {
  Context *c = f->d->c;
  if (extents.kind == ARGUMENT_LIST) {
    FOR_EACH (item, extents.items) add_extents(f, at, item, shape);
    return;
  }
  const Expr *extent = extents.kind == ARGUMENT_INTEGER  ? expr_index(c, extents.integer)
                       : extents.kind == ARGUMENT_SCALAR ? extents.scalar
                                                         : NULL;
  if (!extent || extent->type != DTYPE_INDEX) syntax_fail(c, at, "expected a size");
  if (shape->count == MAX_RANK) syntax_fail(c, at, "the highest rank is %d", MAX_RANK);
  const char *text = format(c, "the extent `%s` of a result is {}; it cannot be negative",
                            spell_literally(c, syntax_text(c, at)));
  require(f->d, expr_le(c, expr_index(c, 0), extent), text, extent);
  PUSH(c, *shape, extent);
}

// `float32[m, n]`, `x.dtype[m, n]`, or `x` for the type of that input.
static Buffer read_result(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  const Operand *input = s->kind == SYNTAX_NAME ? formula_local(f, s->word) : NULL;
  if (input && !input->known && input->tensor.value)
    return (Buffer){.type = input->tensor.value->type, .shape = input->tensor.shape};
  Argument element = {.kind = ARGUMENT_NONE};
  if (s->kind == SYNTAX_SUBSCRIPT) element = user_evaluate_known(f, s->value);
  if (element.kind != ARGUMENT_DTYPE)
    syntax_fail(c, s, "expected a type, such as `float32[m, n]` or `x.dtype[()]`, or an input");
  if (!external_takes_elements(element.dtype))
    syntax_fail(c, s, "an external function gives bools, and numbers of 8 to 64 bits");
  Buffer result = {.type = element.dtype};
  FOR_EACH (item, s->items) add_extents(f, item, user_evaluate_known(f, item), &result.shape);
  return result;
}

static BufferList read_results(Definition *d) {
  Context *c = d->c;
  Formula f = user_formula(d);
  user_hold_to_types(&f, d->op->def);
  BufferList results = {0};
  FOR_EACH (s, declared_results(c, d->op->def)) {
    Buffer draft = read_result(&f, s);
    draft.name = namer_fresh(c, &d->names, "result");
    PUSH(c, results, buffer_make(c, draft));
  }
  return results;
}

static bool has_reference(const Syntax *def) {
  FOR_EACH (s, def->body)
    if (s->kind != SYNTAX_STRING && !syntax_is_name(s, "...")) return true;
  return false;
}

static void yield_reference(Definition *d, BufferList declared) {
  Context *c = d->c;
  const Syntax *def = d->op->def;
  d->result_count = declared.count;
  user_yield(d);
  if (d->results.count < declared.count)
    syntax_fail(c, def->annotation, "these are %d results, but the body gives %d", declared.count,
                d->results.count);
  FOR_RANGE (i, declared.count) {
    const Buffer *wanted = declared.items[i], *given = d->results.items[i];
    if (!types_agree(c, d->facts, type_of_buffer(c, wanted), type_of_buffer(c, given)))
      syntax_fail(c, declared_results(c, def).items[i], "this is %s, but the body gives %s",
                  spell_tensor(c, wanted->type, wanted->shape),
                  spell_tensor(c, given->type, given->shape));
  }
}

void user_yield_external(Definition *d) {
  BufferList declared = read_results(d);
  if (has_reference(d->op->def))
    yield_reference(d, declared);
  else
    d->results = declared;
}

void call_yield_external(Definition *d, DType type, ExprList shape) {
  Name name = namer_fresh(d->c, &d->names, "result");
  PUSH(d->c, d->results, buffer_make(d->c, (Buffer){.name = name, .type = type, .shape = shape}));
}

// A tensor of a model arrives as typed elements, and goes on as a list of numbers.
static Attribute passed_attribute(Definition *d, Attribute given) {
  Context *c = d->c;
  if (given.kind == ATTRIBUTE_STRINGS)
    unsupported(d,
                "the attribute '%s' is a list of strings; an external function takes numbers, "
                "strings and lists of numbers",
                given.name);
  if (given.kind != ATTRIBUTE_EXPRESSIONS) return given;
  Attribute list = {given.name, ATTRIBUTE_INTEGERS, .integers = {0}};
  FOR_EACH (e, given.expressions)
    if (dtype_is_float(e->type)) list.kind = ATTRIBUTE_REALS;
  FOR_EACH (e, given.expressions) {
    if (!expr_is_constant(e))
      unsupported(d, "the attribute '%s' holds %s; an external function's attributes are constants",
                  given.name, spell_expr(c, e));
    if (list.kind == ATTRIBUTE_REALS)
      PUSH(c, list.reals, expr_cast(c, DTYPE_FLOAT64, e)->constant.real);
    else
      PUSH(c, list.integers, e->constant.integer);
  }
  return list;
}

const External *user_external(Definition *d) {
  Context *c = d->c;
  External external = {.function = d->op->external};
  int position = d->signature->variadic ? d->inputs.count : d->signature->arguments.count;
  FOR_RANGE (i, position)
    if (i >= d->inputs.count || !d->inputs.items[i]) PUSH(c, external.omitted, i);
  position += d->results.count;
  FOR_EACH (formal, d->signature->attributes) {
    const Attribute *given = call_attribute(d, formal.name);
    if (given)
      PUSH(c, external.attributes, passed_attribute(d, *given));
    else
      PUSH(c, external.omitted, position);
    position++;
  }
  return CLONE(c, &external);
}
