// Evaluates expressions: literals, names and their attributes, lists and comprehensions.
#include "text/graph/reader.h"

// A text that is read once takes some steps for each byte. These are for inlining and unrolling.
enum { STEPS_PER_BYTE = 16, SPARE_STEPS = 1 << 20 };

void reader_count_steps(GraphReader *r, const Syntax *at, int64_t steps) {
  ModuleReader *module = r->module;
  module->steps += steps;
  if (module->steps > SPARE_STEPS + STEPS_PER_BYTE * (int64_t)LAST(module->statements)->end)
    syntax_fail(r->c, at,
                "inlined and unrolled, the file has over %d parts; loop over `range` instead",
                SPARE_STEPS);
}

void reader_descend(GraphReader *r, const Syntax *at) {
  if (++r->depth > MAX_NESTING + SPARE_DEPTH)
    syntax_fail(
        r->c, at,
        "with its calls inlined, this is nested too deeply; a recursion must end at compile time");
  reader_count_steps(r, at, 1);
}

static Term evaluate_literal(Context *c, const Syntax *s) {
  DType type = s->above_int64 ? DTYPE_UINT64 : DTYPE_INDEX;
  if (s->kind != SYNTAX_INTEGER) type = DTYPE_FLOAT64;
  return (Term){TERM_NUMBER, s, .literal = s->kind == SYNTAX_INTEGER,
                .number = expr_constant(c, type, literal_number(c, s, type, false))};
}

static Term evaluate_attribute(GraphReader *r, const Syntax *s) {
  Term x = evaluate(r, s->value);
  if (term_is_tensor(x) && string_equal(s->word, "T")) return APPLY(r, s, "Transpose", NO_WISH, x);
  TermList operands = {0};
  Syntax step = *s;
  step.value = operand_syntax(r->c, &operands, x);
  return fold_step(r, step, operands);
}

typedef struct Word {
  GraphReader *r;
  const Syntax *s;
  Term meaning;
} Word;

static void fold_word(Context *c, void *data) {
  (void)c;
  Word *word = data;
  word->meaning = fold_step(word->r, *word->s, (TermList){0});
}

// A script would see the entry's sizes even where a generic function does not.
static bool names_size(const GraphReader *r, Name name) {
  FOR_EACH (symbol, r->builder->graph.symbols)
    if (symbol.variable->name == name) return true;
  return false;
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
  Word word = {.r = r, .s = s}; // scripts know some more, such as `ninf`
  bool has_owner = attribute && scope_find(r->scope, attribute->value->word);
  if (!has_owner && !names_size(r, s->word) && attempt(c, fold_word, &word)) return word.meaning;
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
      Term kept = evaluate_condition(r, loop->condition);
      if (!term_is_constant(kept))
        syntax_fail(r->c, loop->condition, "this must be known at compile time");
      if (expr_is(kept.number, false)) continue;
    }
    reader_descend(r, loop);
    comprehend(r, value, SLICE(loops, 1, loops.count), items);
    r->depth--;
  }
}

static Term evaluate_group(GraphReader *r, const Syntax *s) {
  Term group = {s->kind == SYNTAX_TUPLE ? TERM_TUPLE : TERM_LIST, s, .items = {0}};
  if (s->kind == SYNTAX_GENERATOR) {
    GraphReader inner = reader_for_region(r);
    comprehend(&inner, s->value, s->items, &group.items);
  } else {
    FOR_EACH (item, s->items) PUSH(r->c, group.items, evaluate(r, item));
  }
  FOR_EACH (item, group.items) reader_count_steps(r, s, term_size(item) - 1); // `[a, a]` doubles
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
  reader_descend(r, s);
  int extra = s->kind == SYNTAX_CALL; // it takes about twice the stack
  r->depth += extra;
  Term t = dispatch(r, s, wish);
  r->depth -= 1 + extra;
  t.at = s;
  return t;
}

Term evaluate(GraphReader *r, const Syntax *s) { return evaluate_for(r, s, NO_WISH); }
