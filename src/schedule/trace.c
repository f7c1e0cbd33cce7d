// The spelling of schedule steps, and the pass that replays a kernel's trace.
#include "schedule/passes.h"
#include "schedule/primitives.h"
#include "text/reader.h"

Schedule schedule_start(Context *c, const Target *target, const Kernel *definition) {
  Kernel *kernel = CLONE(c, definition);
  kernel->trace = NULL;
  return (Schedule){c, target, kernel, .names = kernel_namer(c, kernel)};
}

// A step's arguments, in the order of its signature; NULL where one is left out.
typedef struct Arguments {
  const Syntax *at[4];
  NameList rest; // for `*loops`
} Arguments;

static Name read_name(Schedule *s, const Syntax *syntax) {
  if (!syntax) return NULL;
  if (syntax->kind != SYNTAX_NAME) syntax_fail(s->c, syntax, "expected a name");
  return syntax->word;
}

// A number, or `choose("what", [candidates], taken)`.
static int64_t read_number(Schedule *s, const Syntax *syntax) {
  if (syntax_is_call(syntax, "choose") && syntax->items.count == 3) syntax = LAST(syntax->items);
  if (syntax->kind != SYNTAX_INTEGER)
    syntax_fail(s->c, syntax, "expected an integer, or choose(name, candidates, integer)");
  return syntax->integer;
}

// The position of a string among `words`; the first is the default.
static int read_word(Schedule *s, const Syntax *syntax, StringList words) {
  FOR_RANGE (i, words.count)
    if (!syntax || (syntax->kind == SYNTAX_STRING && string_equal(syntax->word, words.items[i])))
      return i;
  syntax_fail(s->c, syntax, "expected one of \"%s\"", join(s->c, words, "\", \""));
}

static Scope read_scope(Schedule *s, const Syntax *syntax) {
  return read_word(s, syntax, LIST_OF(s->c, StringList, "global", "local")) ? SCOPE_LOCAL
                                                                            : SCOPE_GLOBAL;
}

static void step_split(Schedule *s, Arguments a) {
  Name loop = read_name(s, a.at[0]);
  int64_t factor = read_number(s, a.at[1]);
  StringList tails = LIST_OF(s->c, StringList, "guard", "peel", "pad", "shift");
  primitive_split(s, loop, factor, (Tail)read_word(s, a.at[2], tails));
}

static void step_fuse(Schedule *s, Arguments a) {
  Name fused = read_name(s, a.at[1]);
  primitive_fuse(s, a.rest, fused ? fused : name_format(s->c, "%s.fused", a.rest.items[0]));
}

static void step_reorder(Schedule *s, Arguments a) { primitive_reorder(s, a.rest); }

static void mark_all(Schedule *s, NameList loops, LoopKind kind) {
  FOR_EACH (loop, loops) primitive_mark(s, loop, kind);
}

static void step_parallel(Schedule *s, Arguments a) { mark_all(s, a.rest, LOOP_PARALLEL); }
static void step_vectorize(Schedule *s, Arguments a) { mark_all(s, a.rest, LOOP_VECTORIZED); }
static void step_unroll(Schedule *s, Arguments a) { mark_all(s, a.rest, LOOP_UNROLLED); }

static void step_compute_inline(Schedule *s, Arguments a) {
  FOR_EACH (block, a.rest) primitive_compute_inline(s, block);
}

static void step_compute_at(Schedule *s, Arguments a) {
  bool box = read_word(s, a.at[3], LIST_OF(s->c, StringList, "tile", "box"));
  primitive_compute_at(s, read_name(s, a.at[0]), read_name(s, a.at[1]), read_scope(s, a.at[2]),
                       box);
}

static void step_cache_write(Schedule *s, Arguments a) {
  primitive_cache_write(s, read_name(s, a.at[0]), read_name(s, a.at[2]), read_scope(s, a.at[1]));
}

static void step_cache_read(Schedule *s, Arguments a) {
  primitive_cache_read(s, read_name(s, a.at[0]), read_name(s, a.at[1]), read_name(s, a.at[3]),
                       read_scope(s, a.at[2]));
}

static void step_rfactor(Schedule *s, Arguments a) {
  primitive_rfactor(s, read_name(s, a.at[0]), a.rest);
}

static void step_prefetch(Schedule *s, Arguments a) {
  primitive_prefetch(s, read_name(s, a.at[0]), read_name(s, a.at[1]), read_name(s, a.at[2]),
                     read_name(s, a.at[3]));
}

static void step_prefetch_tile(Schedule *s, Arguments a) {
  primitive_prefetch_tile(s, read_name(s, a.at[0]), read_name(s, a.at[1]), read_name(s, a.at[2]));
}

static void step_split_sum(Schedule *s, Arguments a) {
  primitive_split_sum(s, read_name(s, a.at[0]), read_name(s, a.at[1]), read_number(s, a.at[2]));
}

static void step_tensorize(Schedule *s, Arguments a) {
  primitive_tensorize(s, read_name(s, a.at[0]), literal_string(s->c, a.at[1]));
}

// A choice that shaped the steps after it is recorded on a line of its own.
static void step_choose(Schedule *s, Arguments a) { read_number(s, a.at[2]); }

typedef struct Step {
  const char *name, *signature;
  void (*take)(Schedule *s, Arguments arguments);
} Step;

static const Step steps[] = {
    {"split", "loop, factor, tail=\"guard\"", step_split},
    {"fuse", "*loops, into=None", step_fuse},
    {"reorder", "*loops", step_reorder},
    {"parallel", "*loops", step_parallel},
    {"vectorize", "*loops", step_vectorize},
    {"unroll", "*loops", step_unroll},
    {"compute_inline", "*blocks", step_compute_inline},
    {"compute_at", "block, loop, scope=\"global\", shape=\"tile\"", step_compute_at},
    {"cache_write", "block, scope=\"global\", at=None", step_cache_write},
    {"cache_read", "block, buffer, scope=\"global\", at=None", step_cache_read},
    {"rfactor", "block, *loops", step_rfactor},
    {"split_sum", "block, loop, parts", step_split_sum},
    {"prefetch_tile", "block, buffer, at", step_prefetch_tile},
    {"prefetch", "block, buffer, ahead, at", step_prefetch},
    {"tensorize", "loop, instruction", step_tensorize},
    {"choose", "name, candidates, taken", step_choose},
};

static SyntaxList parameters_of(Context *c, const Step *step) {
  const SyntaxList *known = map_get(parsed_literals(c), step);
  if (known) return *known;
  SyntaxList parameters = syntax_parse_parameters(c, step->name, step->signature);
  map_put(c, parsed_literals(c), step, CLONE(c, &parameters));
  return parameters;
}

static Arguments bind(Schedule *s, const Step *step, SyntaxList given) {
  Context *c = s->c;
  Arguments arguments = {0};
  SyntaxList parameters = parameters_of(c, step);
  int next = 0, used = 0;
  FOR_RANGE (i, parameters.count) {
    const Syntax *parameter = parameters.items[i];
    bool many = parameter->word[0] == '*';
    for (; next < given.count && given.items[next]->kind != SYNTAX_KEYWORD; next++, used++) {
      if (arguments.at[i] && !many) break;
      arguments.at[i] = given.items[next];
      if (many) PUSH(c, arguments.rest, read_name(s, given.items[next]));
    }
    if (!arguments.at[i]) {
      arguments.at[i] = syntax_keyword(s->step, parameter->word);
      used += arguments.at[i] != NULL;
    }
    if (!arguments.at[i] && !parameter->value) used = -1 - given.count;
  }
  if (used != given.count) refuse(s, "expected %s(%s)", step->name, step->signature);
  return arguments;
}

static void take(Schedule *s, const Syntax *call) {
  s->step = call;
  FOR_RANGE (i, COUNT_OF(steps)) {
    if (!syntax_is_call(call, steps[i].name)) continue;
    steps[i].take(s, bind(s, &steps[i], call->items));
    text_format(s->c, &s->trace, "%s\n", syntax_text(s->c, call));
    s->step = NULL;
    return;
  }
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(steps)) PUSH(s->c, names, steps[i].name);
  refuse(s, "expected a schedule step: %s", join(s->c, names, ", "));
}

void schedule_step(Schedule *s, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *text = format_list(s->c, pattern, arguments);
  va_end(arguments);
  FOR_EACH (call, syntax_parse(s->c, format(s->c, "the schedule of %s", s->kernel->name), text))
    take(s, call);
}

static const Kernel *apply(const PassContext *context, const Kernel *definition) {
  Context *c = context->c;
  Schedule s = schedule_start(c, context->target, definition);
  FOR_EACH (step, trace_steps(c, definition)) take(&s, step);
  Kernel *scheduled = CLONE(c, s.kernel);
  if (!scheduled->work) scheduled->work = kernel_work(c, definition);
  return scheduled;
}

const Pass pass_apply_schedules = {
    .name = "apply-schedules",
    .summary = "Replays each kernel's trace",
    .essential = true,
    .on_kernel = apply,
};
