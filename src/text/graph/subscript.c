// Subscripts: the items of lists and tuples, and NumPy's basic indexing of tensors.
#include "base/integer.h"
#include "text/graph/reader.h"

static Term item_of_value(GraphReader *r, Term tuple, int position, ValueList wish) {
  Binding draft = {BINDING_ITEM, .arguments = LIST_OF(r->c, ValueList, tuple.value),
                   .results = drafts_for(r, wish, 1, "part"), .item = position};
  return term_value(tuple.at, add_binding(r, tuple.at, draft).items[0]);
}

static bool is_tuple_value(Term t) {
  return t.kind == TERM_VALUE && t.value->type->kind == TYPE_TUPLE;
}

TermList items_of(GraphReader *r, Term t) {
  if (term_has_items(t)) return t.items;
  if (!is_tuple_value(t)) term_refuse(r->c, t, "a list or a tuple");
  TermList items = {0};
  FOR_RANGE (i, t.value->type->parts.count) PUSH(r->c, items, item_of_value(r, t, i, NO_WISH));
  return items;
}

// A part of a slice; NONE if it is left out.
static Term slice_part(GraphReader *r, const Syntax *part, const Syntax *slice) {
  return part ? evaluate(r, part) : (Term){TERM_NONE, slice, .items = {0}};
}

static int64_t slice_step(GraphReader *r, const Syntax *slice) {
  Term written = slice_part(r, slice->value, slice);
  int64_t step = written.kind == TERM_NONE ? 1 : term_constant(r->c, written);
  if (!step) syntax_fail(r->c, slice->value, "a step is positive or negative");
  return integer_max(integer_min(step, INT32_MAX), -INT32_MAX);
}

static const Syntax *evaluated(GraphReader *r, TermList *operands, const Syntax *s) {
  return s ? operand_syntax(r->c, operands, evaluate(r, s)) : NULL;
}

static Term subscript_list(GraphReader *r, const Syntax *s, Term list, ValueList wish) {
  Context *c = r->c;
  if (s->items.count != 1) syntax_fail(c, s, "a list or a tuple takes one index");
  Syntax step = *s, index = *s->items.items[0];
  TermList operands = {0};
  if (index.kind == SYNTAX_SLICE) {
    index.left = evaluated(r, &operands, index.left);
    index.right = evaluated(r, &operands, index.right);
    index.value = evaluated(r, &operands, index.value);
  } else {
    index = *evaluated(r, &operands, s->items.items[0]);
    int count = term_has_items(list) ? list.items.count : list.value->type->parts.count;
    Term picked = operands.items[0];
    int64_t position = term_is_constant(picked) ? term_constant(c, picked) : count;
    if (position < 0) position += count;
    if (position >= 0 && position < count) // the item itself, without a look at the others
      return term_has_items(list) ? list.items.items[position]
                                  : item_of_value(r, list, (int)position, wish);
  }
  step.value = operand_syntax(c, &operands, list);
  step.items = LIST_OF(c, SyntaxList, CLONE(c, &index));
  bool by_tensor = term_is_tensor(operands.items[0]) && index.kind != SYNTAX_SLICE;
  Term part = by_tensor ? compute_step(r, step, operands, wish) : fold_step(r, step, operands);
  if (part.kind == TERM_LIST && list.kind != TERM_LIST) part.kind = TERM_TUPLE;
  return part;
}

static Term slice_tensor(GraphReader *r, Term x, int axis, const Syntax *slice, ValueList wish) {
  Context *c = r->c;
  int64_t step = slice_step(r, slice);
  Term start = slice_part(r, slice->left, slice);
  Term end = slice_part(r, slice->right, slice);
  if (start.kind == TERM_NONE && end.kind == TERM_NONE && step == 1) return x;
  if (start.kind == TERM_NONE) start = term_integer(c, slice, step > 0 ? 0 : -1);
  if (end.kind == TERM_NONE) end = term_integer(c, slice, step > 0 ? INT64_MAX : -INT64_MAX);
  const Expr *bounds[] = {term_index(c, start), term_index(c, end), expr_index(c, axis),
                          expr_index(c, step)};
  Call call = {slice, LIST_OF(c, TermList, x), .wish = wish};
  FOR_RANGE (i, COUNT_OF(bounds))
    PUSH(c, call.arguments, term_indices(c, slice, LIST_OF(c, ExprList, bounds[i])));
  return apply_named(r, "Slice", call);
}

// How many axes an ellipsis stands for.
static int spare_axes(Context *c, const Syntax *s, Term x) {
  int spare = x.value->type->shape.count, ellipses = 0;
  FOR_EACH (item, s->items) {
    if (syntax_is_name(item, "...") && ellipses++) syntax_fail(c, item, "one `...` is enough");
    spare -= !syntax_is_name(item, "...") && !syntax_is_name(item, "None");
  }
  if (spare < 0) syntax_fail(c, s, "these are too many indices for %s", term_describe(c, x));
  return spare;
}

static Term subscript_tensor(GraphReader *r, const Syntax *s, Term x, ValueList wish) {
  Context *c = r->c;
  int spare = spare_axes(c, s, x), axis = 0, picks = 0, first_pick = 0;
  bool has_list = false, picks_apart = false;
  FOR_RANGE (i, s->items.count) {
    const Syntax *item = s->items.items[i];
    ValueList named = i == s->items.count - 1 ? wish : NO_WISH;
    Term here = term_integer(c, item, axis);
    if (syntax_is_name(item, "...")) {
      axis += spare;
    } else if (syntax_is_name(item, "None")) {
      Term axes = term_indices(c, item, LIST_OF(c, ExprList, expr_index(c, axis++)));
      x = APPLY(r, item, "Unsqueeze", named, x, axes);
    } else if (item->kind == SYNTAX_SLICE) {
      x = slice_tensor(r, x, axis++, item, named);
    } else {
      Term index = evaluate(r, item);
      if (!dtype_is_integer(term_dtype(index))) term_refuse(c, index, "integers");
      index.value = tensor_of_term(r, index, DTYPE_INT64, NO_WISH), index.kind = TERM_VALUE;
      int rank = index.value->type->shape.count;
      if (!picks) first_pick = i;
      picks_apart |= i != first_pick + picks++;
      // NumPy would pair two lists, and move the axes of picks that are apart to the front.
      if ((rank && has_list) || (picks_apart && (rank || has_list)))
        syntax_fail(c, item, "index by one list or tensor at a time; GatherND pairs several");
      has_list |= rank > 0;
      x = APPLY(r, item, "Gather", named, x, index, with_keyword(c, "axis", here));
      axis += rank;
    }
  }
  return x;
}

// `net(x)["logits"]`
static Term output_named(Context *c, Term outputs, const Syntax *name) {
  StringList labels = {0};
  FOR_EACH (output, term_has_items(outputs) ? outputs.items : LIST_OF(c, TermList, outputs)) {
    if (output.label && string_equal(output.label, name->word)) return output;
    if (output.label) PUSH(c, labels, output.label);
  }
  if (!labels.count) term_refuse(c, outputs, "a model's outputs, which have names");
  syntax_fail(c, name, "there is no output '%s' among %s%s", name->word, join(c, labels, ", "),
              suggest(c, name->word, labels));
}

Term evaluate_subscript(GraphReader *r, const Syntax *s, ValueList wish) {
  Term t = evaluate(r, s->value);
  if (s->items.count == 1 && s->items.items[0]->kind == SYNTAX_STRING)
    return output_named(r->c, t, s->items.items[0]);
  if (term_is_tensor(t)) return subscript_tensor(r, s, t, wish);
  if (!term_has_items(t) && !is_tuple_value(t)) term_refuse(r->c, t, "a tensor, a list or a tuple");
  return subscript_list(r, s, t, wish);
}
