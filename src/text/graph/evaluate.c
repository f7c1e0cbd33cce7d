// Evaluates expressions: literals, names and their attributes, lists and comprehensions.
#include "text/graph/reader.h"

// Deep enough for any one function, and shallow enough for the stack.
enum { MAX_DEPTH = MAX_NESTING + 200 };

static Term evaluate_literal(Context *c, const Syntax *s) {
  DType type = s->above_int64 ? DTYPE_UINT64 : DTYPE_INDEX;
  if (s->kind != SYNTAX_INTEGER) type = DTYPE_FLOAT64;
  return term_number(s, expr_constant(c, type, literal_number(c, s, type, false)));
}

static Term evaluate_attribute(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  Term x = evaluate(r, s->value);
  if (!term_is_tensor(x)) term_refuse(c, x, format(c, "a tensor before `.%s`", s->word));
  const Type *type = x.value->type;
  if (string_equal(s->word, "shape")) return term_indices(c, s, type->shape);
  if (string_equal(s->word, "dtype")) return (Term){TERM_DTYPE, s, .dtype = type->element};
  if (string_equal(s->word, "ndim")) return term_integer(c, s, type->shape.count);
  if (string_equal(s->word, "size")) return term_number(s, expr_product(c, type->shape));
  if (string_equal(s->word, "T")) return APPLY(r, s, "Transpose", NO_WISH, x);
  syntax_fail(c, s, "a tensor has `shape`, `dtype`, `ndim`, `size` and `T`, but no `%s`%s", s->word,
              suggest(c, s->word, LIST_OF(c, StringList, "shape", "dtype", "ndim", "size")));
}

static Term evaluate_name(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  const Term *bound = scope_find(r->scope, s->word);
  if (bound && bound->kind == TERM_UNSET) syntax_fail(c, s, "`%s` %s", s->word, bound->string);
  if (bound) {
    Term t = *bound;
    t.at = s;
    return t;
  }
  if (syntax_is_name(s, "None")) return (Term){TERM_NONE, s, .items = {0}};
  if (syntax_is_name(s, "True") || syntax_is_name(s, "False"))
    return term_number(s, expr_bool(c, literal_bool(c, s)));
  DType type;
  if (dtype_parse(s->word, &type)) return (Term){TERM_DTYPE, s, .dtype = type};
  const Syntax *attribute = syntax_attribute(c, s);
  if (attribute) return evaluate_attribute(r, attribute);
  syntax_fail(c, s, "there is no value `%s` here%s", s->word,
              suggest(c, s->word, scope_names(c, r->scope, false)));
}

static void comprehend(GraphReader *r, const Syntax *value, SyntaxList loops, TermList *items) {
  if (!loops.count) {
    PUSH(r->c, *items, evaluate(r, value));
    return;
  }
  const Syntax *loop = loops.items[0];
  FOR_EACH (item, items_of(r, evaluate(r, loop->right))) {
    bind_target(r, loop->left, item);
    if (loop->condition) {
      Term kept = condition_of(r, evaluate(r, loop->condition));
      if (kept.kind != TERM_NUMBER || !expr_is_constant(kept.number))
        syntax_fail(r->c, loop->condition, "this must be known at compile time");
      if (expr_is(kept.number, false)) continue;
    }
    comprehend(r, value, SLICE(loops, 1, loops.count), items);
  }
}

static Term evaluate_group(GraphReader *r, const Syntax *s) {
  Term group = {s->kind == SYNTAX_TUPLE ? TERM_TUPLE : TERM_LIST, s, .items = {0}};
  if (s->kind == SYNTAX_GENERATOR) {
    GraphReader inner = reader_for_region(r);
    comprehend(&inner, s->value, s->items, &group.items);
    return group;
  }
  FOR_EACH (item, s->items) PUSH(r->c, group.items, evaluate(r, item));
  return group;
}

static Term dispatch(GraphReader *r, const Syntax *s, ValueList wish) {
  if (literal_is_number(s)) return evaluate_literal(r->c, s);
  if (s->kind == SYNTAX_NAME) return evaluate_name(r, s);
  if (s->kind == SYNTAX_STRING) return (Term){TERM_STRING, s, .string = s->word};
  if (s->kind == SYNTAX_ATTRIBUTE) return evaluate_attribute(r, s);
  if (s->kind == SYNTAX_UNARY) return evaluate_unary(r, s, wish);
  if (s->kind == SYNTAX_BINARY) return evaluate_binary(r, s, wish);
  if (s->kind == SYNTAX_TERNARY) return evaluate_choice(r, s);
  if (s->kind == SYNTAX_SUBSCRIPT) return evaluate_subscript(r, s, wish);
  if (s->kind == SYNTAX_CALL) return evaluate_call(r, s, wish);
  if (s->kind == SYNTAX_TUPLE || s->kind == SYNTAX_LIST || s->kind == SYNTAX_GENERATOR)
    return evaluate_group(r, s);
  if (s->kind == SYNTAX_LAMBDA)
    syntax_fail(r->c, s, "a lambda stands in `compute(shape, lambda i: ...)`");
  syntax_fail(r->c, s, "expected an expression");
}

Term evaluate_for(GraphReader *r, const Syntax *s, ValueList wish) {
  if (++r->depth > MAX_DEPTH)
    syntax_fail(r->c, s, "calls are nested too deeply; a recursion must end at compile time");
  Term t = dispatch(r, s, wish);
  r->depth--;
  t.at = s;
  return t;
}

Term evaluate(GraphReader *r, const Syntax *s) { return evaluate_for(r, s, NO_WISH); }

Term condition_of(GraphReader *r, Term t) {
  Context *c = r->c;
  const Expr *known = t.kind == TERM_NUMBER ? t.number : NULL;
  if (t.kind == TERM_NONE || term_has_items(t)) known = expr_bool(c, t.items.count > 0);
  if (term_is_tensor(t)) {
    const Type *type = t.value->type;
    if (type_count(c, type) != 1)
      syntax_fail(c, t.at, "a condition has one element, but this is %s; Where picks elements",
                  term_describe(c, t));
    if (type->known) known = type->elements.items[0];
  } else if (!known) {
    term_refuse(c, t, "a condition");
  }
  if (known) {
    known = expr_cast(c, DTYPE_BOOL, known);
    if (prove(c, r->builder->facts, known)) known = expr_bool(c, true);
    if (prove(c, r->builder->facts, expr_unary(c, EXPR_NOT, known))) known = expr_bool(c, false);
    return term_number(t.at, known);
  }
  if (t.value->type->shape.count) t = APPLY(r, t.at, "Squeeze", NO_WISH, t);
  return apply_cast(r, DTYPE_BOOL, t, NO_WISH);
}
