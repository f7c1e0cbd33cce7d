// What lets a loop take tensors apart and put them together, row by row and in place:
//
//   states = []
//   for row in xs:                  # or `zip` of tensors, or `enumerate` of either
//       h = tanh(h @ w + row)
//       states.append(h)            # after the loop, `states` is one tensor
#include "text/graph/reader.h"

static bool calls_builtin(const GraphReader *r, const Syntax *s, const char *name) {
  return syntax_is_call(s, name) && !scope_find_callee(r->scope, name_of(r->c, name));
}

Term evaluate_iterable(GraphReader *r, const Syntax *s, Rows *rows) {
  Context *c = r->c;
  bool numbered = calls_builtin(r, s, "enumerate") && s->items.count == 1;
  const Syntax *source = numbered ? s->items.items[0] : s;
  bool zipped = calls_builtin(r, source, "zip");
  TermList operands = {0};
  if (!zipped) PUSH(c, operands, evaluate(r, source));
  FOR_RANGE (i, zipped ? source->items.count : 0)
    evaluate_argument(r, source->items.items[i], &operands);
  ValueList tensors = {0};
  const Expr *count = NULL;
  FOR_EACH (t, operands) {
    if (!term_is_tensor(t) || !t.value->type->shape.count) continue;
    const Expr *extent = t.value->type->shape.items[0];
    count = count ? simplify(c, r->builder->facts, expr_min(c, count, extent)) : extent;
    PUSH(c, tensors, t.value);
  }
  if (count && tensors.count == operands.count) {
    *rows = (Rows){tensors, zipped, numbered};
    return term_number(s, count);
  }
  Term items = zipped ? call_builtin(r, "zip", (Call){.at = source, operands}) : LAST(operands);
  if (!numbered) return items;
  return call_builtin(r, "enumerate", (Call){.at = s, LIST_OF(c, TermList, items)});
}

Term rows_item(Context *c, const Syntax *at, Rows rows, Term number, ValueList inputs) {
  Term item = {TERM_TUPLE, at, .items = {0}};
  FOR_EACH (row, inputs) PUSH(c, item.items, term_value(at, row));
  if (!rows.zipped) item = term_value(at, LAST(inputs));
  return rows.numbered ? (Term){TERM_TUPLE, at, .items = LIST_OF(c, TermList, number, item)} : item;
}

// The list that a statement appends to, or NULL.
static Name appended_list(Context *c, const Syntax *s) {
  const Syntax *method = s->kind == SYNTAX_CALL ? syntax_attribute(c, s->value) : NULL;
  bool appends = method && string_equal(method->word, "append");
  return appends && method->value->kind == SYNTAX_NAME ? method->value->word : NULL;
}

NameList stacked_names(GraphReader *r, const Syntax *loop) {
  Context *c = r->c;
  NameList names = {0};
  FOR_EACH (s, loop->body) {
    Name name = appended_list(c, s);
    if (!name) continue;
    const Term *before = scope_find(r->scope, name);
    if (!before || before->kind != TERM_LIST || before->items.count || CONTAINS(names, name))
      syntax_fail(c, s, "a loop appends once an iteration, to a list that starts as `%s = []`",
                  name);
    PUSH(c, names, name);
  }
  return names;
}

// The row goes by a name that no text can spell, and the list has no meaning until the loop ends.
static Name row_name(Context *c, Name list) { return name_format(c, "%s[-1]", list); }

void begin_stacking(GraphReader *inner, const Syntax *loop, NameList names) {
  Term unset = {TERM_UNSET, loop, .string = "is not complete until its loop has ended"};
  FOR_EACH (name, names) {
    scope_bind(inner->c, inner->scope, name, unset);
    scope_bind(inner->c, inner->scope, row_name(inner->c, name), unset);
  }
}

bool read_append(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  Name list = appended_list(c, s);
  if (!list) return false;
  if (!CONTAINS(r->scope->names, row_name(c, list)))
    syntax_fail(c, s,
                "`append` stands directly in a loop over `range` or a tensor, and no `if` comes "
                "between; elsewhere write `%s + [...]`",
                list);
  scope_bind(c, r->scope, row_name(c, list), evaluate(r, call_arguments(c, s, "row")[0]));
  return true;
}

ValueList end_stacking(GraphReader *inner, NameList names) {
  Context *c = inner->c;
  ValueList rows = {0};
  FOR_EACH (name, names) {
    Term row = *scope_find(inner->scope, row_name(c, name));
    if (row.kind == TERM_UNSET)
      syntax_fail(c, row.at, "every iteration of this loop must append to `%s`", name);
    PUSH(c, rows, value_of_term(inner, row, NULL, NO_WISH));
  }
  return rows;
}
