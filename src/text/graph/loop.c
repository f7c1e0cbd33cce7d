// Loops as people write them. One over a list or `const_range` is read once for each item. One over
// `range` or a tensor, and `while`, is a region: the names that its body rebinds are carried, and
// may grow.
#include "ir/growing.h"
#include "ir/spell.h"
#include "text/graph/reader.h"

// A loop takes that much more of the stack than a branch.
enum { DEPTH_OF_LOOP = 2, STEPS_OF_LOOP = 16 };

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

static void bind_iteration(GraphReader *inner, const Syntax *s, Span span, const Value *iteration,
                           ValueList rows) {
  Term i = term_value(s->left, iteration);
  if (!is_number(span.step, 1)) i = apply_infix(inner, s, "*", i, span.step, NO_WISH);
  if (!is_number(span.start, 0)) i = apply_infix(inner, s, "+", i, span.start, NO_WISH);
  i.weak = true;
  bind_target(inner, s->left, rows.count ? rows_item(inner->c, s, span.rows, i, rows) : i);
}

// A loop that is a region. Its body may be read more than once.
typedef struct Region {
  GraphReader *r;
  const Syntax *s;
  Span span;
  NameList carried, stacked;
  ValueList firsts;
  OpenLoop *loop;

  ValueList inputs, next, rows, results;
  TermList last; // what the carried names are at the end of the body
  bool settled;
} Region;

static void begin_body(Context *c, void *data) {
  Region *l = data;
  ValueList scanned = l->span.rows.tensors;
  bool counts = l->s->left && !scanned.count;
  ValueList drafts =
      drafts_for(l->r, NO_WISH, 1, counts ? literal_name(c, l->s->left) : "iteration");
  FOR_EACH (name, l->carried) APPEND(c, drafts, drafts_for(l->r, NO_WISH, 1, value_name(c, name)));
  FOR_EACH (tensor, scanned)
    APPEND(c, drafts, drafts_for(l->r, NO_WISH, 1, format(c, "%s_row", tensor->name)));
  l->inputs = loop_begin(l->loop, drafts);
}

static void end_body(Context *c, void *data) {
  (void)c;
  Region *l = data;
  l->settled = loop_end(l->loop, l->next, l->rows);
  if (l->settled) l->results = loop_add(l->loop);
}

static void take_next(Region *l, GraphReader *inner, int position) {
  Context *c = inner->c;
  Name name = l->carried.items[position];
  Term next = *scope_find(inner->scope, name);
  if (next.kind == TERM_UNSET) syntax_fail(c, l->s, "`%s` %s", name, next.string);
  const Type *type = l->firsts.items[position]->type;
  const Value *value = value_of_term(inner, next, type, NO_WISH);
  if (!types_can_meet(type, value->type) &&
      !types_agree(c, inner->builder->facts, type, value->type))
    syntax_fail(c, next.at,
                "`%s` is %s before the loop, but %s after an iteration; declare its type before "
                "the loop, or unroll with `const_range`",
                name, type_spell(c, type), type_spell(c, value->type));
  PUSH(c, l->next, value);
  PUSH(c, l->last, next);
}

static void read_iteration(Region *l) {
  GraphReader *r = l->r;
  Context *c = r->c;
  const Syntax *s = l->s;
  reader_count_steps(r, s, STEPS_OF_LOOP);
  syntax_blame(c, s, begin_body, l);
  GraphReader inner = reader_for_region(r);
  inner.in_region = true;
  inner.depth += DEPTH_OF_LOOP;
  FOR_RANGE (i, l->carried.count) {
    Term current = term_value(s, l->inputs.items[i + 1]);
    const Term *before = scope_find(r->scope, l->carried.items[i]);
    current.weak = before && term_is_weak(*before);
    scope_bind(c, inner.scope, l->carried.items[i], current);
  }
  scope_bind(c, inner.scope, name_of(c, GOING), term_number(s, expr_bool(c, true)));
  if (s->left)
    bind_iteration(&inner, s, l->span, l->inputs.items[0],
                   SLICE(l->inputs, 1 + l->carried.count, l->inputs.count));
  begin_stacking(&inner, s, l->stacked);
  read_suite(&inner, s->body);
  if (s->condition) test_again(&inner, s);
  l->next = (ValueList){0};
  l->last = (TermList){0};
  FOR_RANGE (i, l->carried.count) take_next(l, &inner, i);
  l->rows = end_stacking(&inner, l->stacked);
  syntax_blame(c, s, end_body, l);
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
  FOR_EACH (name, carried) APPEND(c, draft.results, drafts_for(r, NO_WISH, 1, value_name(c, name)));
  FOR_EACH (name, stacked) APPEND(c, draft.results, drafts_for(r, NO_WISH, 1, value_name(c, name)));
  draft.site = site_for(r, s, (Site){0});
  Region l = {
      r, s, span, carried, stacked, control_carried(&draft), .loop = loop_open(r->builder, draft)};
  while (!l.settled) read_iteration(&l);
  ValueList results = l.results;
  FOR_EACH (result, results) map_put(c, r->module->places, result->name, s);

  APPEND(c, bound, targets);
  FOR_EACH (name, bound) {
    if (name == going) continue;
    Term after = {TERM_UNSET, s, .string = "belongs to a loop's body; bind it before the loop too"};
    int position = INDEX_OF(carried, name);
    if (position >= 0) {
      after = term_value(s, results.items[position]);
      after.weak =
          term_is_weak(l.last.items[position]) && term_is_weak(*scope_find(r->scope, name));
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
