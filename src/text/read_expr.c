// Reads expressions. Operands that must agree are read with the typed ones first, so that bare
// numbers, and arithmetic on nothing else, can take their type: `x * (1 - 0.5)`.
#include <stdlib.h>

#include "ir/spell.h"
#include "text/reader.h"

// A node as it is written: its kind, and which parts of the syntax are its operands.
typedef struct Form {
  ExprKind kind;
  const Syntax *operands[3];
  int count;
  bool swapped; // `a > b` is `b < a`
} Form;

// The kind is CONSTANT for a leaf, a cast, or anything else that the table does not spell.
static Form form_of(const Syntax *s) {
  if (s->kind == SYNTAX_TERNARY)
    return (Form){EXPR_CONDITIONAL, {s->condition, s->left, s->right}, 3, false};
  if (s->kind == SYNTAX_UNARY) return (Form){expr_kind_spelled(s->word, 1), {s->value}, 1, false};
  Form form = {.kind = EXPR_CONSTANT};
  if (s->kind == SYNTAX_BINARY) {
    bool or_equal = string_equal(s->word, ">="), swapped = or_equal || string_equal(s->word, ">");
    form = (Form){expr_kind_spelled(s->word, 2), {s->left, s->right}, 2, swapped};
    if (swapped) form.kind = or_equal ? EXPR_LE : EXPR_LT;
    if (string_equal(s->word, "**")) form.kind = EXPR_POWER;
  } else if (s->kind == SYNTAX_CALL && s->value->kind == SYNTAX_NAME) {
    form.kind = expr_kind_spelled(s->value->word, -1);
    while (form.count < expr_info(form.kind)->arity && form.count < s->items.count) {
      form.operands[form.count] = s->items.items[form.count];
      form.count++;
    }
  }
  return form;
}

// The operands from this one on share a type. One before it is a condition.
static int first_alike(ExprKind kind) {
  return kind == EXPR_SELECT || kind == EXPR_CONDITIONAL || kind == EXPR_CHECKED;
}

static bool keeps_type(ExprKind kind) {
  int flags = expr_info(kind)->flags;
  if (flags & IS_COMPARISON || kind == EXPR_BITCAST) return false;
  return flags & IS_ARITHMETIC || first_alike(kind) || kind == EXPR_SPLAT;
}

static bool is_slash(const Syntax *s) {
  return s->kind == SYNTAX_BINARY && string_equal(s->word, "/");
}

// Whether the value is made of bare numbers alone, and if so what else there is to know.
enum { BARE = 1, BARE_REAL = 2, BARE_CHOICE = 4 };

static int bareness(const Syntax *s) {
  if (literal_is_number(s)) return s->kind == SYNTAX_INTEGER ? BARE : BARE | BARE_REAL;
  Form form = form_of(s);
  if (!keeps_type(form.kind)) return 0;
  int flags = BARE | (first_alike(form.kind) ? BARE_CHOICE : 0) |
              (expr_info(form.kind)->flags & IS_MATH || is_slash(s) ? BARE_REAL : 0);
  for (int i = form.count - 1; i >= first_alike(form.kind); i--) {
    int operand = bareness(form.operands[i]);
    if (!operand) return 0;
    flags |= operand;
  }
  return flags;
}

static DType default_type(int bare) { return bare & BARE_REAL ? DTYPE_FLOAT32 : DTYPE_INDEX; }

// `bare` is the type that `s` has if it is made of bare numbers.
static const Expr *read_as(Names *names, const Syntax *s, DType bare);

const Expr *read_value(Names *names, const Syntax *s) {
  return read_as(names, s, default_type(bareness(s)));
}

const Expr *read_typed(Names *names, const Syntax *s, DType type, int lanes) {
  Context *c = names->c;
  const Expr *e = read_as(names, s, type);
  if (e->type != type || (e->lanes != lanes && e->lanes != 1))
    syntax_fail(c, s, "expected %s, but this is %s", spell_dtype(c, type, lanes),
                spell_dtype(c, e->type, e->lanes));
  return e->lanes == lanes ? e : expr_splat(c, e, lanes);
}

const Expr *read_index(Names *names, const Syntax *s) {
  return read_typed(names, s, DTYPE_INDEX, 1);
}

ExprList read_indices(Names *names, SyntaxList list) {
  ExprList indices = {0};
  FOR_EACH (s, list) PUSH(names->c, indices, read_index(names, s));
  return indices;
}

const Expr *names_variable(const Names *names, Name name) {
  if (names->formula) {
    long number = *name == '_' ? strtol(name + 1, NULL, 10) : 0;
    return number >= 1 && number <= names->listed.count ? names->listed.items[number - 1] : NULL;
  }
  FOR_EACH (variable, names->listed)
    if (variable->name == name) return variable;
  return map_get(&names->variables, name);
}

const Buffer *names_buffer(const Names *names, const Syntax *name) {
  const Buffer *buffer = map_get(&names->buffers, literal_name(names->c, name));
  if (!buffer) syntax_fail(names->c, name, "there is no buffer `%s` here", name->word);
  return buffer;
}

static const Expr *read_name(Names *names, const Syntax *s) {
  Context *c = names->c;
  const Expr *variable = names_variable(names, s->word);
  if (variable) return variable;
  if (syntax_is_name(s, "True") || syntax_is_name(s, "False"))
    return expr_bool(c, literal_bool(c, s));
  const Buffer *buffer = map_get(&names->buffers, s->word);
  if (buffer)
    syntax_fail(c, s, "`%s` is a buffer; an element of it is `%s[%s]`", s->word, s->word,
                buffer->shape.count ? "..." : "()");
  if (!names->declares_sizes) syntax_fail(c, s, "`%s` is not defined here", s->word);
  variable = expr_index_variable(c, s->word);
  map_put(c, &names->variables, s->word, variable);
  return variable;
}

// The arguments of a constructor, which is what checks them.
typedef struct Draft {
  ExprKind kind;
  DType type;
  int lanes;
  int64_t check;
  const Buffer *buffer;
  ExprList indices;
  const Expr *operands[3], *result;
} Draft;

static const Expr *construct(Context *c, const Draft *d) {
  const Expr *const *x = d->operands;
  if (d->kind == EXPR_WORKER) return expr_worker(c);
  if (d->kind == EXPR_LOAD) return expr_load(c, d->buffer, d->indices);
  if (d->kind == EXPR_ADDRESS) return expr_address(c, d->buffer, x[0]);
  if (d->kind == EXPR_CAST) return expr_cast(c, d->type, x[0]);
  if (d->kind == EXPR_BITCAST) return expr_bitcast(c, d->type, x[0]);
  if (d->kind == EXPR_SPLAT) return expr_splat(c, x[0], d->lanes);
  if (d->kind == EXPR_RAMP) return expr_ramp(c, x[0], x[1], d->lanes);
  if (d->kind == EXPR_CHECKED) return expr_checked(c, d->check, x[0], x[1], x[2]);
  if (x[2]) return expr_ternary(c, d->kind, x[0], x[1], x[2]);
  return x[1] ? expr_binary(c, d->kind, x[0], x[1]) : expr_unary(c, d->kind, x[0]);
}

static void construct_result(Context *c, void *draft) {
  ((Draft *)draft)->result = construct(c, draft);
}

static const Expr *build(Names *names, const Syntax *at, Draft *draft) {
  if (names->formula) return construct(names->c, draft);
  syntax_blame(names->c, at, construct_result, draft);
  return draft->result;
}

static const Expr *read_load(Names *names, const Syntax *s) {
  Context *c = names->c;
  Draft draft = {.kind = EXPR_LOAD, .buffer = names_buffer(names, s->value)};
  if (s->items.count != draft.buffer->shape.count)
    syntax_fail(c, s, "`%s` has rank %d, so it takes that many indices, not %d", s->value->word,
                draft.buffer->shape.count, s->items.count);
  FOR_EACH (item, s->items) {
    const Expr *index = read_as(names, item, DTYPE_INDEX);
    if (index->type != DTYPE_INDEX)
      syntax_fail(c, item, "this is %s; convert it with `index(...)`", dtype_name(index->type));
    PUSH(c, draft.indices, index);
  }
  return build(names, s, &draft);
}

static const Expr *read_cast(Names *names, const Syntax *s, DType type, int lanes) {
  Context *c = names->c;
  const Syntax *value = call_arguments(c, s, "value")[0];
  int bare = bareness(value);
  Draft draft = {.kind = EXPR_CAST, .type = type};
  if (literal_is_number(value))
    draft.operands[0] = expr_constant(c, type, literal_number(c, value, type, true));
  else if (dtype_is_float(type) && !(bare & BARE_CHOICE)) // float32(1 / 3)
    draft.operands[0] = read_as(names, value, type);
  else
    draft.operands[0] = read_as(names, value, default_type(bare));
  const Expr *e = build(names, s, &draft);
  if (!lanes || lanes == e->lanes) return e;
  if (e->lanes > 1) syntax_fail(c, value, "this has %d lanes, not %d", e->lanes, lanes);
  return expr_splat(c, e, lanes);
}

static void read_alike(Names *names, const Syntax *s, Form form, DType bare, Draft *draft) {
  const Expr *neighbour = NULL;
  int first = first_alike(form.kind), bare_flags = 0;
  for (int i = first; i < form.count; i++) {
    int flags = bareness(form.operands[i]);
    bare_flags |= flags;
    if (flags) continue;
    const Expr *e = draft->operands[i] = read_as(names, form.operands[i], DTYPE_INDEX);
    if (neighbour && neighbour->type != e->type && !names->formula)
      syntax_fail(names->c, s, "this mixes %s and %s; cast one side, as in `%s(...)`",
                  dtype_name(neighbour->type), dtype_name(e->type), dtype_name(neighbour->type));
    if (!neighbour || e->lanes > 1) neighbour = e;
  }
  if (neighbour) bare = neighbour->type;
  if (!neighbour && !keeps_type(form.kind)) bare = default_type(bare_flags);
  for (int i = first; i < form.count; i++) {
    if (!draft->operands[i]) draft->operands[i] = read_as(names, form.operands[i], bare);
    if (first && neighbour && draft->operands[i]->lanes == 1 && neighbour->lanes > 1)
      draft->operands[i] = expr_splat(names->c, draft->operands[i], neighbour->lanes);
  }
}

// Reads the arguments that are no operands, and leaves the others in `form`.
static void read_parameters(Names *names, const Syntax *s, Form *form, Draft *draft) {
  Context *c = names->c;
  ExprKind kind = form->kind;
  bool leads = kind == EXPR_ADDRESS || kind == EXPR_BITCAST;
  bool trails = kind == EXPR_SPLAT || kind == EXPR_RAMP || kind == EXPR_CHECKED;
  int count = expr_info(kind)->arity + (leads || trails);
  if (kind == EXPR_CHECKED && s->items.count == count - 1) return; // the first check
  if (s->items.count != count || syntax_positional(s).count != count)
    syntax_fail(c, s, "`%s` takes %d argument%s, without names", s->value->word, count,
                count == 1 ? "" : "s");
  if (leads) form->operands[0] = LAST(s->items);
  if (kind == EXPR_ADDRESS) draft->buffer = names_buffer(names, s->items.items[0]);
  if (kind == EXPR_BITCAST &&
      !literal_dtype(c, literal_name(c, s->items.items[0]), &draft->type, &draft->lanes))
    syntax_fail(c, s->items.items[0], "expected an element type, such as int32");
  if (kind == EXPR_CHECKED)
    draft->check = literal_integer(c, LAST(s->items), 0, INT32_MAX);
  else if (trails)
    draft->lanes = (int)literal_integer(c, LAST(s->items), 1, MAX_LANES);
}

static const Expr *read_form(Names *names, const Syntax *s, Form form, DType bare) {
  Draft draft = {.kind = form.kind};
  if (s->kind == SYNTAX_CALL) read_parameters(names, s, &form, &draft);
  if (form.kind == EXPR_PARTIAL) {
    FOR_RANGE (i, form.count) draft.operands[i] = read_value(names, form.operands[i]);
    return build(names, s, &draft);
  }
  if (first_alike(form.kind)) draft.operands[0] = read_as(names, form.operands[0], DTYPE_BOOL);
  read_alike(names, s, form, bare, &draft);
  if (is_slash(s) && !dtype_is_float(draft.operands[0]->type))
    syntax_fail(names->c, s, "`/` divides floats, not %s; use `//`, or `div(a, b)` to truncate",
                dtype_name(draft.operands[0]->type));
  if (form.swapped)
    draft = (Draft){.kind = form.kind, .operands = {draft.operands[1], draft.operands[0]}};
  return build(names, s, &draft);
}

static const Expr *read_as(Names *names, const Syntax *s, DType bare) {
  Context *c = names->c;
  if (literal_is_number(s)) {
    // A formula may compare any type with `inf` or mask it with -1, but never drop a fraction.
    bool cast = names->formula && s->kind != SYNTAX_REAL;
    return expr_constant(c, bare, literal_number(c, s, bare, cast));
  }
  if (s->kind == SYNTAX_STRING)
    return expr_constant(c, DTYPE_STRING, literal_number(c, s, DTYPE_STRING, false));
  if (s->kind == SYNTAX_NAME) return read_name(names, s);
  if (s->kind == SYNTAX_SUBSCRIPT) return read_load(names, s);
  Form form = form_of(s);
  if (form.kind != EXPR_CONSTANT) return read_form(names, s, form, bare);
  if (s->kind == SYNTAX_UNARY && *s->word == '+') return read_as(names, s->value, bare);
  if (s->kind == SYNTAX_UNARY && *s->word == '~') {
    const Expr *value = read_value(names, s->value);
    const Expr *ones = expr_integer(c, value->type, -1);
    return build(names, s, &(Draft){.kind = EXPR_BIT_XOR, .operands = {value, ones}});
  }
  if (s->kind != SYNTAX_CALL) syntax_fail(c, s, "expected a number, or a formula that gives one");
  DType type;
  int lanes;
  if (!literal_dtype(c, literal_name(c, s->value), &type, &lanes))
    syntax_fail(c, s, "there is no function or element type `%s`", s->value->word);
  return read_cast(names, s, type, lanes);
}

const Expr *read_expr(Context *c, const Syntax *syntax, ExprList variables) {
  return read_value(&(Names){.c = c, .listed = variables}, syntax);
}

Map *parsed_literals(Context *c) {
  if (!c->quotations) c->quotations = NEW(c, Map);
  return c->quotations;
}

const Expr *quote_list(Context *c, const char *formula, ExprList arguments) {
  const Syntax *syntax = map_get(parsed_literals(c), formula);
  if (!syntax) {
    syntax = syntax_parse_expression(c, "<formula>", formula);
    map_put(c, parsed_literals(c), formula, syntax);
  }
  return read_value(&(Names){.c = c, .listed = arguments, .formula = true}, syntax);
}
