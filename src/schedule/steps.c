// Reads the arguments of each step. A new step is a function here, and a row at the end.
#include "schedule/steps.h"

#include "ir/spell.h"
#include "schedule/primitives.h"
#include "text/reader.h"

// A script's `i` is `i_` where a caller's size is called `i`, and its trace still says `i`.
static Name as_defined(Schedule *s, Name name) {
  Context *c = s->c;
  bool is_known = namer_has(&s->names, name);
  FOR_EACH (size, s->kernel->sizes) is_known = is_known && size.variable->name != name;
  for (int end = 0; !is_known && name[end++];) {
    if (name[end] && name[end] != '.') continue;
    Name aside = name_format(c, "%.*s_%s", end, name, name + end);
    if (namer_has(&s->names, aside)) return aside;
  }
  return name;
}

// A name, bare or in quotes.
static Name read_name(Schedule *s, const Syntax *syntax) {
  if (!syntax) return NULL;
  if (syntax->kind != SYNTAX_NAME && syntax->kind != SYNTAX_STRING)
    syntax_fail(s->c, syntax, "expected a name");
  return as_defined(s, syntax->word);
}

static NameList read_names(Schedule *s, SyntaxList list) {
  NameList names = {0};
  FOR_EACH (item, list) PUSH(s->c, names, read_name(s, item));
  return names;
}

// A constant, or `choose("what", [candidates], constant)`.
static int64_t read_number(Schedule *s, const Syntax *syntax) {
  if (step_choice(syntax)->kind == SYNTAX_INTEGER) return step_choice(syntax)->integer;
  Interval range =
      facts_interval(s->c, s->facts, step_formula(s, syntax, DTYPE_INDEX, (ExprList){0}));
  if (range.low != range.high)
    syntax_fail(s->c, syntax, "expected an integer that no size changes");
  return range.low;
}

static IntegerList read_numbers(Schedule *s, SyntaxList list) {
  IntegerList numbers = {0};
  FOR_EACH (item, list) PUSH(s->c, numbers, read_number(s, item));
  return numbers;
}

// The position of a string among `words`; the first is the default.
static int read_word(Schedule *s, const Syntax *syntax, StringList words) {
  FOR_RANGE (i, words.count)
    if (!syntax || (syntax->kind == SYNTAX_STRING && string_equal(syntax->word, words.items[i])))
      return i;
  syntax_fail(s->c, syntax, "expected one of \"%s\"%s", join(s->c, words, "\", \""),
              syntax->kind == SYNTAX_STRING ? suggest(s->c, syntax->word, words) : "");
}

static Scope read_scope(Schedule *s, const Syntax *syntax) {
  return (Scope)read_word(s, syntax, LIST_OF(s->c, StringList, "global", "shared", "local"));
}

static Tail read_tail(Schedule *s, const Syntax *syntax) {
  return (Tail)read_word(s, syntax, LIST_OF(s->c, StringList, "guard", "peel", "pad", "shift"));
}

static const Expr *read_count(Schedule *s, const Syntax *syntax) {
  return step_formula(s, step_choice(syntax), DTYPE_INDEX, (ExprList){0});
}

static void step_split(Schedule *s, Arguments a) {
  Name loop = read_name(s, a.at[0]);
  Tail tail = read_tail(s, a.at[2]);
  if (!a.at[1] == !a.at[3]) refuse(s, "expected split(loop, factor) or split(loop, parts=count)");
  if (a.at[1])
    primitive_split(s, loop, read_number(s, a.at[1]), tail);
  else
    primitive_split_into(s, loop, read_count(s, a.at[3]), tail);
}

static void step_tile(Schedule *s, Arguments a) {
  int count = (a.rest.count + 1) / 2;
  NameList loops = read_names(s, SLICE(a.rest, 0, count));
  IntegerList factors = read_numbers(s, SLICE(a.rest, count, a.rest.count));
  primitive_tile(s, loops, factors, read_tail(s, a.at[1]));
}

static void step_fuse(Schedule *s, Arguments a) {
  NameList loops = read_names(s, a.rest);
  Name fused = read_name(s, a.at[1]);
  if (fused && !spell_is_name(fused)) syntax_fail(s->c, a.at[1], "a loop cannot have this name");
  primitive_fuse(s, loops, fused ? fused : name_format(s->c, "%s.fused", loops.items[0]));
}

static void step_reorder(Schedule *s, Arguments a) { primitive_reorder(s, read_names(s, a.rest)); }

static void mark_all(Schedule *s, SyntaxList loops, LoopKind kind) {
  FOR_EACH (loop, read_names(s, loops)) primitive_mark(s, loop, kind);
}

static void step_parallel(Schedule *s, Arguments a) { mark_all(s, a.rest, LOOP_PARALLEL); }
static void step_vectorize(Schedule *s, Arguments a) { mark_all(s, a.rest, LOOP_VECTORIZED); }
static void step_unroll(Schedule *s, Arguments a) { mark_all(s, a.rest, LOOP_UNROLLED); }

static void step_bind(Schedule *s, Arguments a) {
  Name loop = read_name(s, a.at[0]);
  primitive_bind(s, loop, read_name(s, a.at[1]));
}

static void step_compute_inline(Schedule *s, Arguments a) {
  FOR_EACH (block, read_names(s, a.rest)) primitive_compute_inline(s, block);
}

static void step_compute_at(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]), loop = read_name(s, a.at[1]);
  Scope scope = read_scope(s, a.at[2]);
  bool box = read_word(s, a.at[3], LIST_OF(s->c, StringList, "tile", "box"));
  primitive_compute_at(s, block, loop, scope, box);
}

static void step_reverse_compute_at(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]), loop = read_name(s, a.at[1]);
  Scope scope = read_scope(s, a.at[2]);
  primitive_reverse_compute_at(s, block, loop, a.at[2] ? &scope : NULL);
}

static void step_rolling_buffer(Schedule *s, Arguments a) {
  primitive_rolling_buffer(s, read_name(s, a.at[0]));
}

static void step_cache_write(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]), at = read_name(s, a.at[2]);
  primitive_cache_write(s, block, at, read_scope(s, a.at[1]));
}

static void step_cache_read(Schedule *s, Arguments a) {
  NameList blocks = read_names(s, literal_items(s->c, a.at[0]));
  Name buffer = read_name(s, a.at[1]), at = read_name(s, a.at[3]);
  if (!blocks.count) syntax_fail(s->c, a.at[0], "expected a block, or several");
  if (blocks.count > 1)
    primitive_cache_read_for_all(s, blocks, buffer, at, read_scope(s, a.at[2]));
  else
    primitive_cache_read(s, blocks.items[0], buffer, at, read_scope(s, a.at[2]));
}

static void step_rfactor(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]);
  Scope scope = read_scope(s, a.at[2]);
  primitive_rfactor(s, block, read_names(s, a.rest), a.at[2] ? &scope : NULL);
}

static void step_drop_tails(Schedule *s, Arguments a) {
  primitive_drop_tails(s, read_name(s, a.at[0]));
}

static void step_decompose_reduction(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]);
  primitive_decompose_reduction(s, block, read_name(s, a.at[1]));
}

static void step_split_sum(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]), loop = read_name(s, a.at[1]);
  primitive_split_sum(s, block, loop, read_number(s, a.at[2]));
}

static void step_split_online(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]), loop = read_name(s, a.at[1]);
  bool narrow = read_word(s, a.at[3], LIST_OF(s->c, StringList, "wide", "narrow"));
  primitive_split_online(s, block, loop, read_number(s, a.at[2]), narrow);
}

static void step_transform_layout(Schedule *s, Arguments a) {
  Context *c = s->c;
  Name buffer = read_name(s, a.at[0]);
  const Syntax *map = a.at[1];
  if (map->kind != SYNTAX_LAMBDA)
    syntax_fail(c, map, "expected a map of indices, such as `lambda i, j: (j // 8, i, j %% 8)`");
  ExprList variables = {0}, indices = {0};
  FOR_EACH (parameter, map->items) {
    const Expr *variable = expr_index_variable(c, parameter->word);
    if (parameter->word[0] == '*' || parameter->value || CONTAINS(variables, variable))
      syntax_fail(c, parameter, "expected a name of its own for each axis");
    PUSH(c, variables, variable);
  }
  FOR_EACH (index, literal_items(c, map->value))
    PUSH(c, indices, step_formula(s, index, DTYPE_INDEX, variables));
  primitive_transform_layout(s, buffer, variables, indices, a.at[2]);
}

static void step_storage_align(Schedule *s, Arguments a) {
  Name buffer = read_name(s, a.at[0]);
  int64_t axis = read_number(s, a.at[1]), factor = read_number(s, a.at[2]);
  primitive_storage_align(s, buffer, axis, factor, a.at[3] ? read_number(s, a.at[3]) : 0);
}

static void step_pad(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]);
  NameList names = read_names(s, literal_items(s->c, a.at[1]));
  if (a.at[2]) {
    primitive_pad_loops(s, block, names, read_numbers(s, literal_items(s->c, a.at[2])), a.at[3]);
    return;
  }
  FOR_EACH (name, names) {
    if (loop_named(s, name)) refuse(s, "expected a multiple to round loop `%s` up to", name);
    primitive_pad_operand(s, block, name, a.at[3]);
  }
}

static void step_prefetch(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]), buffer = read_name(s, a.at[1]), ahead = read_name(s, a.at[2]);
  primitive_prefetch(s, block, buffer, ahead, read_name(s, a.at[3]));
}

static void step_prefetch_tile(Schedule *s, Arguments a) {
  Name block = read_name(s, a.at[0]), buffer = read_name(s, a.at[1]);
  primitive_prefetch_tile(s, block, buffer, read_name(s, a.at[2]));
}

static void step_pipeline(Schedule *s, Arguments a) {
  Name loop = read_name(s, a.at[0]);
  primitive_pipeline(s, loop, read_number(s, a.at[1]));
}

static void step_tensorize(Schedule *s, Arguments a) {
  Name loop = read_name(s, a.at[0]);
  primitive_tensorize(s, loop, literal_string(s->c, a.at[1]));
}

static void step_specialize(Schedule *s, Arguments a) {
  primitive_specialize(s, step_formula(s, a.at[0], DTYPE_BOOL, (ExprList){0}));
}

// A choice that shaped the steps after it is recorded on a line of its own.
static void step_choose(Schedule *s, Arguments a) {
  read_number(s, a.at[2]);
  if (string_equal(literal_string(s->c, a.at[0]), "parallel")) s->history.chooses_threads = true;
}

static const Step steps[] = {
    {"split", "loop, factor=None, tail=\"guard\", parts=None", step_split},
    {"tile", "*loops_then_factors, tail=\"guard\"", step_tile},
    {"fuse", "*loops, into=None", step_fuse},
    {"reorder", "*loops", step_reorder},
    {"parallel", "*loops", step_parallel},
    {"vectorize", "*loops", step_vectorize},
    {"unroll", "*loops", step_unroll},
    {"bind", "loop, thread", step_bind},
    {"compute_inline", "*blocks", step_compute_inline},
    {"compute_at", "block, loop, scope=\"global\", shape=\"tile\"", step_compute_at},
    {"reverse_compute_at", "block, loop, scope=None", step_reverse_compute_at},
    {"rolling_buffer", "block", step_rolling_buffer},
    {"cache_write", "block, scope=\"global\", at=None", step_cache_write},
    {"cache_read", "block, buffer, scope=\"global\", at=None", step_cache_read},
    {"rfactor", "block, *loops, scope=None", step_rfactor},
    {"decompose_reduction", "block, loop=None", step_decompose_reduction},
    {"split_sum", "block, loop, parts", step_split_sum},
    {"split_online", "block, loop, length, weights=\"wide\"", step_split_online},
    {"transform_layout", "buffer, map, value=0", step_transform_layout},
    {"storage_align", "buffer, axis, factor, offset=0", step_storage_align},
    {"pad", "block, what, multiple=None, value=0", step_pad},
    {"drop_tails", "block", step_drop_tails},
    {"prefetch", "block, buffer, ahead, at", step_prefetch},
    {"prefetch_tile", "block, buffer, at", step_prefetch_tile},
    {"pipeline", "loop, stages", step_pipeline},
    {"specialize", "condition", step_specialize},
    {"tensorize", "loop, instruction", step_tensorize},
    {"choose", "name, candidates, taken", step_choose},
};

const Step *step_named(Name name) {
  FOR_RANGE (i, COUNT_OF(steps))
    if (string_equal(steps[i].name, name)) return &steps[i];
  return NULL;
}

StringList schedule_step_names(Context *c) {
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(steps)) PUSH(c, names, steps[i].name);
  return names;
}
