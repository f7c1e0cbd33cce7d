// Calls of operators. The row's signature says which keywords are inputs, and what type a number
// or a list has there.
#include <ctype.h>
#include <limits.h>

#include "ir/spell.h"
#include "text/graph/reader.h"

typedef struct OperatorCall {
  const Operator *op;
  const Formals *formals;
  TermList inputs; // NONE where one is left out
  AttributeList attributes;
} OperatorCall;

static void add_input(GraphReader *r, OperatorCall *call, Term t) {
  int position = t.keyword ? formal_find(call->formals->arguments, t.keyword) : call->inputs.count;
  EXPECT(r->c, position >= 0);
  while (call->inputs.count <= position) PUSH(r->c, call->inputs, (Term){.kind = TERM_NONE});
  if (call->inputs.items[position].at) syntax_fail(r->c, t.at, "`%s` is given twice", t.keyword);
  call->inputs.items[position] = t;
}

static void add_argument(GraphReader *r, OperatorCall *call, Term t) {
  if (!t.keyword || formal_find(call->formals->attributes, t.keyword) < 0) {
    add_input(r, call, t);
    return;
  }
  if (t.kind == TERM_NONE) return;
  Formal formal =
      call->formals->attributes.items[formal_find(call->formals->attributes, t.keyword)];
  if (formal.kind == ATTRIBUTE_EXPRESSIONS && term_is_numeric(t)) {
    ExprList shape, elements = term_elements(r->c, t, term_dtype(t), &shape);
    PUSH(r->c, call->attributes, (Attribute){t.keyword, formal.kind, .expressions = elements});
    return;
  }
  if (t.kind == TERM_DTYPE) t = (Term){TERM_STRING, t.at, t.keyword, .string = dtype_name(t.dtype)};
  Names names = {.c = r->c};
  Syntax keyword = {SYNTAX_KEYWORD, .word = t.keyword, .value = term_syntax(r->c, &names, t)};
  PUSH(r->c, call->attributes, read_attribute(&names, &keyword));
}

// Whether the attribute is a list of typed elements, which is exact IR.
static bool is_exact(const OperatorCall *call, const Syntax *keyword) {
  const Syntax *s = keyword->value;
  int position = formal_find(call->formals->attributes, keyword->word);
  if (position < 0) return false;
  Formal formal = call->formals->attributes.items[position];
  if (syntax_is_call(s, "reals") || syntax_is_call(s, "expressions") ||
      syntax_is_call(s, "strings"))
    return true;
  bool is_bare = true;
  FOR_EACH (item, s->items) is_bare &= literal_is_number(item);
  if (s->kind != SYNTAX_LIST || is_bare) return false;
  DType type;
  if (formal.any_kind)
    FOR_EACH (item, s->items)
      if (item->kind == SYNTAX_CALL && item->value->word && dtype_parse(item->value->word, &type))
        return true;
  return formal.kind == ATTRIBUTE_EXPRESSIONS;
}

static void check_keyword(Context *c, const OperatorCall *call, const Syntax *keyword) {
  StringList known = {0};
  if (!call->formals->variadic)
    FOR_EACH (formal, call->formals->arguments) PUSH(c, known, formal.name);
  FOR_EACH (formal, call->formals->attributes) PUSH(c, known, formal.name);
  if (CONTAINS(known, keyword->word)) return;
  syntax_fail(c, keyword, "%s has no attribute or input `%s`; it takes %s%s", call->op->name,
              keyword->word, known.count ? join(c, known, ", ") : "none by name",
              suggest(c, keyword->word, known));
}

static int group_of(const OperatorCall *call, int position) {
  FormalList formals = call->formals->arguments;
  if (call->formals->variadic) return 0;
  return position < formals.count ? formals.items[position].same_as : position;
}

// That of a tensor which the input must match; or else the nearest to the numbers' own.
static DType type_for_numbers(const OperatorCall *call, int position) {
  int group = group_of(call, position);
  DType own = DTYPE_BOOL;
  FOR_RANGE (i, call->inputs.count) {
    Term t = call->inputs.items[i];
    if (t.kind == TERM_NONE || group_of(call, i) != group) continue;
    if (term_is_tensor(t)) return term_dtype(t);
    if (term_dtype(t) > own) own = term_dtype(t);
  }
  FormalList formals = call->formals->arguments;
  const Family *family = group < formals.count ? formals.items[group].family : NULL;
  const DType choices[] = {own, DTYPE_INT64, DTYPE_FLOAT32, DTYPE_BOOL};
  FOR_RANGE (i, family ? COUNT_OF(choices) : 0)
    if (family->classes >> dtype_class(choices[i]) & 1) return choices[i];
  return own;
}

static const char *lower_case(Context *c, const char *name) {
  Text text = {0};
  for (; *name; name++) text_add_bytes(c, &text, &(char){(char)tolower(*name)}, 1);
  return spell_identifier(c, text_string(&text));
}

// As many as the call is bound to; in an expression, `num_outputs` or one.
static int result_count(const OperatorCall *call, ValueList wish) {
  const Attribute *stated = attribute_find(call->attributes, "num_outputs");
  if (wish.count > 1) return wish.count;
  bool counts = stated && stated->kind == ATTRIBUTE_INTEGER && stated->integer <= UINT16_MAX;
  return counts && stated->integer > 0 ? (int)stated->integer : 1;
}

static Term add_call(GraphReader *r, const OperatorCall *call, Call written) {
  Context *c = r->c;
  Binding draft = {BINDING_OPERATOR, .site = site_for(r, written.at, written.site),
                   .call = {call->op, call->attributes, NULL}};
  FOR_RANGE (i, call->inputs.count) {
    Term t = call->inputs.items[i];
    if (t.kind != TERM_VALUE && t.kind != TERM_NONE)
      t = operand_as(r, type_for_numbers(call, i), t);
    PUSH(c, draft.arguments, t.kind == TERM_NONE ? NULL : t.value);
  }
  int count = result_count(call, written.wish);
  draft.results = written.wish.count == count
                      ? written.wish
                      : drafts_for(r, NO_WISH, count, lower_case(c, call->op->name));
  return term_of_values(c, written.at, add_binding(r, written.at, draft));
}

Term call_operator(GraphReader *r, const Operator *op, const Syntax *s, Call written) {
  Context *c = r->c;
  OperatorCall call = {.op = op, .formals = c->operators->signature(c, op)};
  FOR_EACH (item, s->items) {
    if (item->kind == SYNTAX_KEYWORD && string_equal(item->word, "opset")) continue;
    if (item->kind == SYNTAX_KEYWORD) check_keyword(c, &call, item);
    if (item->kind == SYNTAX_KEYWORD && is_exact(&call, item)) {
      Names names = {.c = c};
      const Syntax *exact = exact_syntax(r, &names, item);
      PUSH(c, call.attributes, read_attribute(&names, exact));
      continue;
    }
    TermList terms = {0};
    evaluate_argument(r, item, &terms);
    FOR_EACH (t, terms) add_argument(r, &call, t);
  }
  // `Concat([a, b], axis=0)` is `Concat(a, b, axis=0)`.
  if (call.formals->variadic && call.inputs.count == 1 && term_has_items(call.inputs.items[0]) &&
      !term_is_numeric(call.inputs.items[0]))
    call.inputs = call.inputs.items[0].items;
  return add_call(r, &call, written);
}

Term apply_named(GraphReader *r, const char *name, Call written) {
  Context *c = r->c;
  const Operator *op = c->operators ? c->operators->find(name, INT_MAX) : NULL;
  if (!op) syntax_fail(c, written.at, "this needs the operator %s", name);
  OperatorCall call = {.op = op, .formals = c->operators->signature(c, op)};
  FOR_EACH (t, written.arguments) add_argument(r, &call, t);
  if (written.wish.count > 1) written.wish = NO_WISH;
  return add_call(r, &call, written);
}
