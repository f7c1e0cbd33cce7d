// Regions as they are printed, with every value named and nothing inferred or folded:
//
//   if branch(c, results=(y,)):              for i in loop(n, carry(h=x), results=(y,)):
//       yield a                                  next = Relu(h)
//   else:                                        yield next
//       yield b
//
// A loop may have `scan(row=xs)` after its `carry`. Its results beyond the carried ones are
// stacked.
#include "text/graph/reader.h"

static void read_yielding(GraphReader *inner, const Syntax *at, SyntaxList suite) {
  Context *c = inner->c;
  if (!suite.count || LAST(suite)->kind != SYNTAX_YIELD || !LAST(suite)->value)
    syntax_fail(c, suite.count ? LAST(suite) : at,
                "each region here ends with `yield` and its values");
  if (read_suite(inner, SLICE(suite, 0, suite.count - 1)) != FLOW_ON)
    syntax_fail(c, at, "a region that yields cannot be left early");
  FOR_EACH (output, literal_items(c, LAST(suite)->value))
    builder_output(inner->builder, NULL,
                   value_of_term(inner, evaluate(inner, output), NULL, NO_WISH));
}

static GraphReader begin_region(GraphReader *r, Binding *draft) {
  builder_begin_region(r->builder, draft);
  GraphReader inner = reader_for_region(r);
  inner.in_region = true;
  scope_bind(r->c, inner.scope, name_of(r->c, GOING), (Term){TERM_UNSET, NULL, .string = ""});
  return inner;
}

// A value's name, or an expression over the symbols.
static Term read_decider(GraphReader *r, const Syntax *s, DType type) {
  if (syntax_is_name(s, "None") && type == DTYPE_INDEX) return (Term){.kind = TERM_NONE, .at = s};
  const Term *bound = s->kind == SYNTAX_NAME ? scope_find(r->scope, s->word) : NULL;
  if (bound && bound->kind == TERM_VALUE) return evaluate(r, s);
  Names names = {.c = r->c};
  return term_number(s, read_typed(&names, exact_syntax(r, &names, s), type, 1));
}

static void add_control(GraphReader *r, const Syntax *call, const Syntax *results, Binding draft) {
  Context *c = r->c;
  SyntaxList targets = literal_items(c, results);
  draft.results = declared_drafts(r, targets);
  draft.site = read_call_site(r, call);
  ValueList values = add_binding(r, call, draft);
  FOR_RANGE (i, targets.count) bind_target(r, targets.items[i], term_value(call, values.items[i]));
}

static void read_exact_if(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  const Syntax **given =
      call_arguments(c, call_without_site(c, s->condition), "condition, *, results");
  Binding draft = draft_control(r, BINDING_IF, s, read_decider(r, given[0], DTYPE_BOOL));
  FOR_RANGE (i, 2) {
    GraphReader inner = begin_region(r, &draft);
    read_yielding(&inner, s, i ? s->otherwise : s->body);
    builder_end_region(r->builder, &draft);
  }
  add_control(r, s->condition, given[1], draft);
}

// Its annotation, if it has one, stands before the loop.
static void add_input(GraphReader *r, GraphReader *inner, const Syntax *name) {
  Context *c = r->c;
  Names names = {.c = c};
  Value input = read_annotation(inner, &names, map_get(&r->annotations, name->word));
  map_put(c, &r->annotations, name->word, NULL);
  input.name = name->word;
  scope_bind(c, inner->scope, name->word, term_value(name, builder_parameter(r->builder, input)));
}

// The items of `word(name=value, ...)`, whose values become arguments of the loop.
static SyntaxList read_sources(GraphReader *r, const Syntax *s, const char *word, Binding *draft) {
  if (!syntax_is_call(s, word) || syntax_positional(s).count)
    syntax_fail(r->c, s, "expected `%s(name=value, ...)`", word);
  FOR_EACH (item, s->items)
    PUSH(r->c, draft->arguments, value_of_term(r, evaluate(r, item->value), NULL, NO_WISH));
  return s->items;
}

static void read_exact_loop(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  const Syntax **given = call_arguments(c, call_without_site(c, s->right),
                                        "count, carried, scanned=, *, results, conditional=");
  Binding draft = draft_control(r, BINDING_LOOP, s, read_decider(r, given[0], DTYPE_INDEX));
  draft.control.conditional = given[4] && literal_bool(c, given[4]);
  SyntaxList carried = read_sources(r, given[1], "carry", &draft);
  SyntaxList scanned = given[2] ? read_sources(r, given[2], "scan", &draft) : (SyntaxList){0};
  int stacked = literal_items(c, given[3]).count - carried.count;
  draft.control.scanned = scanned.count;
  draft.control.stacked = stacked > 0 ? stacked : 0;

  GraphReader inner = begin_region(r, &draft);
  literal_name(c, s->left);
  add_input(r, &inner, s->left);
  FOR_EACH (item, carried) add_input(r, &inner, item);
  FOR_EACH (item, scanned) add_input(r, &inner, item);
  read_yielding(&inner, s, s->body);
  builder_end_region(r->builder, &draft);
  add_control(r, s->right, given[3], draft);
}

static bool opens_region(const Syntax *s, const char *word) {
  return syntax_is_call(s, word) && syntax_keyword(s, "results");
}

bool read_exact_region(GraphReader *r, const Syntax *s) {
  bool is_if = s->kind == SYNTAX_IF && opens_region(s->condition, "branch");
  bool is_loop = s->kind == SYNTAX_FOR && opens_region(s->right, "loop");
  if (is_if) read_exact_if(r, s);
  if (is_loop) read_exact_loop(r, s);
  return is_if || is_loop;
}
