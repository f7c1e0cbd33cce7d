// Loops as people write them. One over a list or `const_range` is read once for each item. One over
// `range` or a tensor, and `while`, is a region: the names that its body rebinds are carried.
#include "ir/spell.h"
#include "text/graph/reader.h"

// A loop takes that much more of the stack than a branch.
enum { DEPTH_OF_LOOP = 2 };

static Flow read_unrolled(GraphReader *r, const Syntax *s, Term items) {
  Context *c = r->c;
  Name going = name_of(c, GOING);
  const Term *outer = scope_find(r->scope, going);
  Term on = term_number(s, expr_bool(c, true));
  Flow flow = FLOW_ON;
  FOR_EACH (item, items_of(r, items)) {
    reader_count_steps(r, s, 1);
    scope_bind(c, r->scope, going, on);
    bind_target(r, s->left, item);
    flow = read_suite(r, s->body);
    const Term *now = scope_find(r->scope, going);
    if (!term_is_constant(*now))
      syntax_fail(c, s, "this loop is unrolled, so the run cannot `break` it; loop over `range`");
    if (flow == FLOW_RETURN || expr_is(now->number, false)) break;
  }
  scope_bind(c, r->scope, going, outer ? *outer : (Term){TERM_UNSET, s, .string = ""});
  return flow == FLOW_RETURN ? flow : FLOW_ON;
}

// `for i in range(start, stop, step)` runs `count` times; a `while` has none.
typedef struct Span {
  Term start, step, count;
  Rows rows;
} Span;

static Term bound_of(GraphReader *r, const Syntax *s) {
  Term t = evaluate(r, s);
  if (t.kind == TERM_NUMBER) return term_number(s, term_index(r->c, t));
  if (!term_is_tensor(t) || !dtype_is_integer(term_dtype(t)) ||
      type_count(r->c, t.value->type) != 1)
    term_refuse(r->c, t, "one integer");
  if (t.value->type->shape.count) t = APPLY(r, s, "Squeeze", NO_WISH, t);
  if (term_dtype(t) == DTYPE_UINT64) // or the largest would wrap
    t = APPLY(r, s, "Min", NO_WISH, t,
              operand_as(r, DTYPE_UINT64, term_integer(r->c, s, INT64_MAX)));
  return apply_cast(r, DTYPE_INT64, t, NO_WISH);
}

static bool is_number(Term t, int64_t value) {
  return t.kind == TERM_NUMBER && expr_is(t.number, value);
}

static Span read_span(GraphReader *r, const Syntax *range) {
  Context *c = r->c;
  const Syntax **given = call_arguments(c, range, "start, stop=, step=");
  Span span = {term_integer(c, range, 0), term_integer(c, range, 1),
               .count = bound_of(r, given[0])};
  if (!given[1]) return span;
  span.start = span.count;
  Term stop = bound_of(r, given[1]);
  int64_t step = given[2] ? term_constant(c, evaluate(r, given[2])) : 1;
  if (!step || step > INT32_MAX || step < -INT32_MAX)
    syntax_fail(c, given[2], "a step is positive or negative, and fits 32 bits");
  span.step = term_integer(c, range, step);
  span.count = apply_infix(r, range, "-", stop, span.start, NO_WISH);
  if (step == 1) return span;
  Term padding = term_integer(c, range, step > 0 ? step - 1 : step + 1);
  span.count = apply_infix(r, range, "+", span.count, padding, NO_WISH);
  span.count = apply_infix(r, range, "//", span.count, span.step, NO_WISH);
  return span;
}

static const char *value_name(Context *c, Name name) {
  return string_equal(name, GOING) ? "going" : spell_identifier(c, name);
}

// After the body of a `while`: the next test, unless the body has left the loop.
static void test_again(GraphReader *inner, const Syntax *s) {
  Context *c = inner->c;
  Name going = name_of(c, GOING);
  Term next = condition_and(inner, *scope_find(inner->scope, going), s->condition);
  scope_bind(c, inner->scope, going, condition_of(inner, next));
}

static void bind_iteration(GraphReader *inner, const Syntax *s, Span span, const Value *iteration) {
  Term i = term_value(s->left, iteration);
  ValueList rows = {0};
  FOR_EACH (tensor, span.rows.tensors)
    PUSH(inner->c, rows,
         builder_parameter(inner->builder,
                           (Value){.name = format(inner->c, "%s_row", tensor->name)}));
  if (!is_number(span.step, 1)) i = apply_infix(inner, s, "*", i, span.step, NO_WISH);
  if (!is_number(span.start, 0)) i = apply_infix(inner, s, "+", i, span.start, NO_WISH);
  i.weak = true;
  bind_target(inner, s->left, rows.count ? rows_item(inner->c, s, span.rows, i, rows) : i);
}

// Gives what the carried names are at the end of the body.
static TermList read_iteration(GraphReader *r, const Syntax *s, Span span, NameList carried,
                               Binding *draft) {
  Context *c = r->c;
  Builder *b = r->builder;
  ValueList firsts = SLICE(draft->arguments, draft->control.by_tensor, draft->arguments.count);
  builder_begin_region(b, draft);
  GraphReader inner = reader_for_region(r);
  inner.in_region = true;
  inner.depth += DEPTH_OF_LOOP;
  bool counts = s->left && !span.rows.tensors.count;
  const Value *iteration =
      builder_parameter(b, (Value){.name = counts ? literal_name(c, s->left) : "iteration"});
  FOR_RANGE (i, carried.count) {
    Value input = {.name = value_name(c, carried.items[i])};
    Term current = term_value(s, builder_parameter(b, input));
    const Term *before = scope_find(r->scope, carried.items[i]);
    current.weak = before && term_is_weak(*before);
    scope_bind(c, inner.scope, carried.items[i], current);
  }
  scope_bind(c, inner.scope, name_of(c, GOING), term_number(s, expr_bool(c, true)));
  if (s->left) bind_iteration(&inner, s, span, iteration);
  NameList stacked = stacked_names(r, s);
  begin_stacking(&inner, s, stacked);
  read_suite(&inner, s->body);
  if (s->condition) test_again(&inner, s);
  TermList last = {0};
  FOR_RANGE (i, carried.count) {
    Term next = *scope_find(inner.scope, carried.items[i]);
    if (next.kind == TERM_UNSET) syntax_fail(c, s, "`%s` %s", carried.items[i], next.string);
    const Type *type = firsts.items[i]->type;
    const Value *value = value_of_term(&inner, next, type, NO_WISH);
    if (!types_agree(c, b->facts, type, value->type))
      syntax_fail(c, next.at,
                  "`%s` is %s before the loop, but %s after an iteration; declare its type before "
                  "the loop, or unroll with `const_range`",
                  carried.items[i], type_spell(c, type), type_spell(c, value->type));
    builder_output(b, NULL, value);
    PUSH(c, last, next);
  }
  FOR_EACH (row, end_stacking(&inner, stacked)) builder_output(b, NULL, row);
  draft->control.stacked = stacked.count;
  builder_end_region(b, draft);
  return last;
}

static Flow read_region(GraphReader *r, const Syntax *s, Span span, Term first_test) {
  Context *c = r->c;
  Name going = name_of(c, GOING);
  NameList bound = {0}, carried = {0};
  FOR_EACH (statement, s->body) bound_names(c, statement, &bound);
  if (CONTAINS(bound, name_of(c, RETURNED)))
    syntax_fail(c, s, "a loop cannot return; `break`, and return after it");
  Binding draft = draft_control(r, BINDING_LOOP, s, span.count);
  draft.control.conditional = s->condition || CONTAINS(bound, going);
  if (draft.control.conditional) {
    PUSH(c, carried, going);
    PUSH(c, draft.arguments, tensor_of_term(r, first_test, DTYPE_BOOL, NO_WISH));
  }
  NameList targets = {0}, stacked = stacked_names(r, s);
  if (s->left) bound_names(c, s->left, &targets);
  FOR_EACH (name, bound) {
    const Term *first = scope_find(r->scope, name);
    if (name == going || CONTAINS(targets, name) || !first || first->kind == TERM_UNSET) continue;
    PUSH(c, carried, name);
    PUSH(c, draft.arguments, value_of_term(r, *first, NULL, NO_WISH));
  }
  APPEND(c, draft.arguments, span.rows.tensors);
  draft.control.scanned = span.rows.tensors.count;
  TermList last = read_iteration(r, s, span, carried, &draft);
  FOR_EACH (name, carried) APPEND(c, draft.results, drafts_for(r, NO_WISH, 1, value_name(c, name)));
  FOR_EACH (name, stacked) APPEND(c, draft.results, drafts_for(r, NO_WISH, 1, value_name(c, name)));
  draft.site = site_for(r, s, (Site){0});
  ValueList results = add_binding(r, s, draft);

  APPEND(c, bound, targets);
  FOR_EACH (name, bound) {
    if (name == going) continue;
    Term after = {TERM_UNSET, s, .string = "belongs to a loop's body; bind it before the loop too"};
    int position = INDEX_OF(carried, name);
    if (position >= 0) {
      after = term_value(s, results.items[position]);
      after.weak = term_is_weak(last.items[position]) && term_is_weak(*scope_find(r->scope, name));
    }
    scope_bind(c, r->scope, name, after);
  }
  FOR_RANGE (i, stacked.count)
    scope_bind(c, r->scope, stacked.items[i], term_value(s, results.items[carried.count + i]));
  return FLOW_ON;
}

Flow read_loop(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  if (s->kind == SYNTAX_WHILE) {
    Term test = evaluate_condition(r, s->condition);
    return is_number(test, false) ? FLOW_ON
                                  : read_region(r, s, (Span){.count.kind = TERM_NONE}, test);
  }
  Term always = term_number(s, expr_bool(c, true));
  if (r->constant) return read_unrolled(r, s, evaluate(r, s->right));
  if (syntax_is_call(s->right, "range")) return read_region(r, s, read_span(r, s->right), always);
  Span span = {.start = term_integer(c, s, 0), .step = term_integer(c, s, 1)};
  span.count = evaluate_iterable(r, s->right, &span.rows);
  return span.rows.tensors.count ? read_region(r, s, span, always)
                                 : read_unrolled(r, s, span.count);
}
