// `if` as people write it. A condition that is known picks its branch, and the other is never
// read. Otherwise each branch is a region, and the names that they bind differently are results.
#include "ir/growing.h"
#include "text/graph/reader.h"

// What a region costs to build and to compile, beside the steps of an expression.
enum { STEPS_OF_REGION = 200 };

typedef struct Branch {
  GraphReader reader;
  OpenRegion region;
  ValueList values; // that it gives
  Flow flow;
} Branch;

// Both regions stay open until it is known what they give.
typedef struct Merge {
  GraphReader *r;
  Binding draft;
  Branch branches[2];
  ValueList results;
} Merge;

void bound_names(Context *c, const Syntax *s, NameList *names) {
  if (s->kind == SYNTAX_NAME) PUSH_UNIQUE(c, *names, s->word);
  if (s->kind == SYNTAX_RETURN) PUSH_UNIQUE(c, *names, name_of(c, RETURNED));
  if (s->kind == SYNTAX_BREAK) PUSH_UNIQUE(c, *names, name_of(c, GOING));
  if (s->kind == SYNTAX_TUPLE || s->kind == SYNTAX_LIST)
    FOR_EACH (item, s->items) bound_names(c, item, names);
  if ((s->kind == SYNTAX_ASSIGN && s->right) || s->kind == SYNTAX_FOR)
    bound_names(c, s->left, names);
  // A loop keeps its own `break`.
  NameList inner = {0};
  FOR_EACH (part, s->body) bound_names(c, part, &inner);
  FOR_EACH (part, s->otherwise) bound_names(c, part, &inner);
  FOR_EACH (name, inner)
    if (s->kind == SYNTAX_IF || !string_equal(name, GOING)) PUSH_UNIQUE(c, *names, name);
}

// Whether it may return, or end an iteration of a loop around it.
static bool jumps(const Syntax *s, bool in_loop) {
  if (s->kind == SYNTAX_BREAK || s->kind == SYNTAX_CONTINUE) return !in_loop;
  FOR_EACH (part, s->body)
    if (jumps(part, in_loop || s->kind != SYNTAX_IF)) return true;
  FOR_EACH (part, s->otherwise)
    if (jumps(part, in_loop)) return true;
  return s->kind == SYNTAX_RETURN;
}

static Term unset(const Syntax *at, const char *reason) {
  return (Term){TERM_UNSET, at, .string = reason};
}

static const Expr *choice_of(Context *c, const Expr *condition, const Expr *a, const Expr *b) {
  if (expr_is(b, false) && b->type == DTYPE_BOOL) return expr_and(c, condition, a);
  if (expr_is(a, true) && a->type == DTYPE_BOOL) return expr_or(c, condition, b);
  return expr_ternary(c, EXPR_SELECT, condition, a, b);
}

// A result is its position for now, as a number under this keyword.
static const char result_mark[] = "result";

static bool is_operand(Term t) { return t.kind == TERM_NUMBER || t.kind == TERM_VALUE; }

// A number stands for a tensor of one element, of any rank.
static const Type *type_in_merge(Context *c, Term t, Term other) {
  if (t.kind == TERM_VALUE) return t.value->type;
  bool has_one = term_is_tensor(other) && type_count(c, other.value->type) == 1;
  return type_tensor(c, common_dtype(c, t, other),
                     has_one ? other.value->type->shape : (ExprList){0});
}

static bool can_merge(const Merge *m, Term a, Term b) {
  Context *c = m->r->c;
  if (!is_operand(a) || !is_operand(b)) return false;
  const Type *first = type_in_merge(c, a, b), *second = type_in_merge(c, b, a);
  return types_can_meet(first, second) ||
         branches_type(c, m->draft.control.expression, m->branches[0].region.facts,
                       m->branches[1].region.facts, first, second);
}

static Term add_result(Merge *m, Name name, Term a, Term b) {
  GraphReader *r = m->r;
  Context *c = r->c;
  FOR_RANGE (i, 2) {
    builder_resume_region(r->builder, m->branches[i].region);
    Term side = i ? b : a;
    const Type *type = type_in_merge(c, side, i ? a : b);
    FOR_RANGE (axis, (i ? b : a).kind == TERM_NUMBER ? type->shape.count : 0)
      side = (Term){TERM_LIST, side.at, .items = LIST_OF(c, TermList, side)};
    if (side.kind != TERM_VALUE) side = operand_as(r, type->element, side);
    PUSH(c, m->branches[i].values, side.value);
    m->branches[i].region = builder_suspend_region(r->builder);
  }
  Term result = term_integer(c, a.at, m->draft.results.count);
  result.keyword = result_mark;
  result.label = a.label;
  result.weak = term_is_weak(a) && term_is_weak(b);
  const char *wish = string_equal(name, RETURNED) ? "chosen"
                     : string_equal(name, GOING)  ? "going"
                                                  : name;
  APPEND(c, m->draft.results, drafts_for(r, NO_WISH, 1, wish));
  return result;
}

static Term merge_terms(Merge *m, Name name, Term a, Term b) {
  Context *c = m->r->c;
  if (a.kind == TERM_UNSET || terms_same(a, b)) return a;
  if (b.kind == TERM_UNSET) return b;
  if (term_has_items(a) && term_has_items(b) && a.items.count == b.items.count) {
    a.items = LIST_COPY(c, a.items);
    FOR_RANGE (i, a.items.count) {
      a.items.items[i] = merge_terms(m, name, a.items.items[i], b.items.items[i]);
      if (a.items.items[i].kind == TERM_UNSET) return a.items.items[i];
    }
    return a;
  }
  const Expr *decider = m->draft.control.expression;
  if (decider && a.kind == TERM_NUMBER && b.kind == TERM_NUMBER && a.number->type == b.number->type)
    return term_number(a.at, choice_of(c, decider, a.number, b.number));
  if (can_merge(m, a, b)) return add_result(m, name, a, b);
  return unset(a.at, format(c, "is %s in one branch and %s in the other; they must agree",
                            term_describe(c, a), term_describe(c, b)));
}

static Term with_results(Context *c, Term t, ValueList results) {
  if (t.keyword == result_mark)
    return (Term){TERM_VALUE, t.at, .label = t.label, .weak = t.weak,
                  .value = results.items[t.number->constant.integer]};
  if (!term_has_items(t)) return t;
  t.items = LIST_COPY(c, t.items);
  FOR_RANGE (i, t.items.count) t.items.items[i] = with_results(c, t.items.items[i], results);
  return t;
}

Binding draft_control(GraphReader *r, BindingKind kind, const Syntax *at, Term decider) {
  if (r->constant)
    syntax_fail(r->c, at, "outside a function, this must be known from numbers and shapes");
  Binding draft = {kind, .control.by_tensor = decider.kind == TERM_VALUE};
  if (decider.kind == TERM_VALUE) PUSH(r->c, draft.arguments, decider.value);
  if (decider.kind == TERM_NUMBER) draft.control.expression = decider.number;
  return draft;
}

// What a branch holds: statements, or an expression whose value it returns.
typedef struct Arm {
  SyntaxList suite;
  Choice choice;
} Arm;

static Branch read_branch(GraphReader *r, Binding draft, int position, Arm side) {
  // The number of regions so far tells the builder which way the condition went.
  draft.control.regions.count = position;
  builder_begin_region(r->builder, &draft);
  Branch branch = {.reader = reader_for_region(r), .flow = FLOW_RETURN};
  GraphReader *inner = &branch.reader;
  inner->in_region = true;
  if (side.choice.read)
    scope_bind(r->c, inner->scope, name_of(r->c, RETURNED),
               side.choice.read(inner, side.choice.data));
  else
    branch.flow = read_suite(inner, side.suite);
  branch.region = builder_suspend_region(r->builder);
  return branch;
}

static Term merge_name(Merge *m, const Syntax *at, Name name) {
  const Term *then = scope_find(m->branches[0].reader.scope, name);
  const Term *otherwise = scope_find(m->branches[1].reader.scope, name);
  if (!then || !otherwise) return unset(at, "is bound in only one branch of an `if`");
  return merge_terms(m, name, *then, *otherwise);
}

static void add_branches(Context *c, void *data) {
  (void)c;
  Merge *m = data;
  const Branch *sides = m->branches;
  m->results = branches_add(
      m->r->builder, m->draft,
      (OpenBranch[]){{sides[0].region, sides[0].values}, {sides[1].region, sides[1].values}});
}

// An `if` that gives nothing and cannot stop the run is left out.
static ValueList add_merged(Merge *m, const Syntax *at) {
  GraphReader *r = m->r;
  bool is_needed = m->draft.results.count;
  FOR_RANGE (i, 2)
    FOR_EACH (binding, m->branches[i].region.graph.bindings)
      is_needed |= binding_asserts(r->c, binding);
  m->draft.site = site_for(r, at, (Site){0});
  if (is_needed) syntax_blame(r->c, at, add_branches, m);
  FOR_EACH (result, m->results) map_put(r->c, r->module->places, result->name, at);
  return m->results;
}

// Binds in the reader's scope what `names` are after the two sides.
static Flow read_branches(GraphReader *r, const Syntax *at, Term condition, const Arm sides[2],
                          NameList names) {
  Context *c = r->c;
  Merge m = {.r = r, .draft = draft_control(r, BINDING_IF, at, condition)};
  FOR_RANGE (i, 2) m.branches[i] = read_branch(r, m.draft, i, sides[i]);
  Flow flow = m.branches[0].flow;
  if ((flow == FLOW_RETURN) != (m.branches[1].flow == FLOW_RETURN))
    syntax_fail(c, at, "only the run decides this, so both ways must return, or neither");
  if (flow == FLOW_RETURN) names = LIST_OF(c, NameList, name_of(c, RETURNED));
  TermList merged = {0};
  FOR_EACH (name, names) PUSH(c, merged, merge_name(&m, at, name));
  if (flow == FLOW_RETURN && LAST(merged).kind == TERM_UNSET)
    syntax_fail(c, at, "the result %s", LAST(merged).string);
  ValueList results = add_merged(&m, at);
  FOR_RANGE (i, names.count)
    scope_bind(c, r->scope, names.items[i], with_results(c, merged.items[i], results));
  return flow == FLOW_ON ? m.branches[1].flow : flow;
}

// What follows a jump runs only if the jump is not taken, so it belongs to the branches.
Flow read_if(GraphReader *r, const Syntax *s, SyntaxList rest, bool *took_rest) {
  Context *c = r->c;
  Term condition = evaluate_condition(r, s->condition);
  if (term_is_constant(condition)) {
    SyntaxList taken = expr_is(condition.number, true) ? s->body : s->otherwise;
    FOR_EACH (statement, taken) *took_rest |= jumps(statement, false);
    if (*took_rest) APPEND(c, taken, rest);
    reader_count_steps(r, s, taken.count);
    return read_suite(r, taken);
  }
  Arm sides[] = {{.suite = s->body}, {.suite = s->otherwise}};
  *took_rest = jumps(s, false);
  reader_count_steps(r, s, STEPS_OF_REGION + (*took_rest ? rest.count : 0));
  NameList names = {0};
  FOR_RANGE (i, 2) {
    if (*took_rest) APPEND(c, sides[i].suite, rest);
    FOR_EACH (statement, sides[i].suite) bound_names(c, statement, &names);
  }
  return read_branches(r, s, condition, sides, names);
}

Term choose_between(GraphReader *r, const Syntax *at, Term condition, Choice then,
                    Choice otherwise) {
  if (term_is_constant(condition)) {
    Choice taken = expr_is(condition.number, true) ? then : otherwise;
    return taken.read(r, taken.data);
  }
  GraphReader inner = reader_for_region(r);
  read_branches(&inner, at, condition, (Arm[]){{.choice = then}, {.choice = otherwise}},
                (NameList){0});
  return *scope_find(inner.scope, name_of(r->c, RETURNED));
}
