// Takes steps from their text, and the pass that replays a kernel's trace.
#include "schedule/passes.h"
#include "schedule/primitives.h"
#include "schedule/steps.h"
#include "text/reader.h"

Schedule schedule_start(Context *c, const Target *target, const Kernel *definition) {
  Kernel *kernel = CLONE(c, definition);
  kernel->trace = NULL;
  return (Schedule){c,
                    target,
                    kernel,
                    .names = kernel_namer(c, kernel),
                    .history = {.definition = kernel},
                    .decider = {.c = c},
                    .facts = symbols_facts(c, kernel->sizes),
                    .variant_count = CLONE(c, &(int){1})};
}

static SyntaxList parameters_of(Context *c, const Step *step) {
  const SyntaxList *known = map_get(parsed_literals(c), step);
  if (known) return *known;
  SyntaxList parameters = syntax_parse_parameters(c, step->name, step->signature);
  map_put(c, parsed_literals(c), step, CLONE(c, &parameters));
  return parameters;
}

static void require_known_keywords(Schedule *s, const Step *step, SyntaxList parameters) {
  StringList words = {0};
  FOR_EACH (parameter, parameters)
    if (parameter->word[0] != '*') PUSH(s->c, words, parameter->word);
  FOR_EACH (given, s->step->items)
    if (given->kind == SYNTAX_KEYWORD && !CONTAINS(words, given->word))
      syntax_fail(s->c, given, "expected %s(%s)%s", step->name, step->signature,
                  suggest(s->c, given->word, words));
}

static Arguments bind(Schedule *s, const Step *step, SyntaxList given) {
  Context *c = s->c;
  Arguments arguments = {0};
  SyntaxList parameters = parameters_of(c, step);
  require_known_keywords(s, step, parameters);
  int next = 0, used = 0;
  bool missing = false;
  FOR_RANGE (i, parameters.count) {
    const Syntax *parameter = parameters.items[i];
    bool many = parameter->word[0] == '*';
    for (; next < given.count && given.items[next]->kind != SYNTAX_KEYWORD; next++, used++) {
      if (arguments.at[i] && !many) break;
      arguments.at[i] = given.items[next];
      if (many) APPEND(c, arguments.rest, literal_items(c, given.items[next]));
    }
    if (!arguments.at[i]) {
      arguments.at[i] = syntax_keyword(s->step, parameter->word);
      used += arguments.at[i] != NULL;
    }
    if (syntax_is_name(arguments.at[i], "None")) arguments.at[i] = NULL;
    missing = missing || (many ? !arguments.rest.count : !arguments.at[i] && !parameter->value);
  }
  if (missing || used != given.count) refuse(s, "expected %s(%s)", step->name, step->signature);
  return arguments;
}

static void take_call(Context *c, void *schedule) {
  Schedule *s = schedule;
  const Syntax *call = s->step;
  if (call->kind != SYNTAX_CALL || call->value->kind != SYNTAX_NAME)
    refuse(s, "expected a schedule step: %s", join(c, schedule_step_names(c), ", "));
  const Step *step = step_named(call->value->word);
  if (!step) refuse_unknown(s, "step", call->value->word, schedule_step_names(c));
  step->take(s, bind(s, step, call->items));
}

// `rows, lanes = 6, target.lanes`
static void name_numbers(Schedule *s, const Syntax *assignment) {
  Context *c = s->c;
  if (*assignment->word != '=' || !assignment->right) refuse(s, "expected `name = number`");
  const Syntax *callee = assignment->right->kind == SYNTAX_CALL ? assignment->right->value : NULL;
  if (callee && callee->kind == SYNTAX_NAME && !syntax_is_name(callee, "choose") &&
      step_named(callee->word))
    refuse(s,
           "a step gives no value; it names what it makes, as `split(i, 8)` does `i.o` and `i.i`");
  SyntaxList names = literal_items(c, assignment->left);
  ExprList values = {0};
  FOR_EACH (value, literal_items(c, assignment->right))
    PUSH(c, values, step_formula(s, value, DTYPE_INDEX, (ExprList){0}));
  if (names.count != values.count) refuse(s, "expected a number for each name");
  FOR_RANGE (i, names.count)
    map_put(c, &s->numbers, literal_name(c, names.items[i]), values.items[i]);
}

static void take(Schedule *s, const Syntax *step);

static void take_suite(Schedule *s, const Syntax *with) {
  if (!syntax_is_call(with->value, "specialize"))
    refuse(s, "expected `with specialize(condition):`");
  const Syntax *condition = call_arguments(s->c, with->value, "condition")[0];
  Schedule *variant =
      primitive_specialize(s, step_formula(s, condition, DTYPE_BOOL, (ExprList){0}));
  if (!variant) return;
  FOR_EACH (step, with->body) take(variant, step);
  variant->settled = true;
}

static void take(Schedule *s, const Syntax *step) {
  if (s->settled || step->kind == SYNTAX_STRING) return; // the second is a docstring
  FOR_EACH (variant, s->variants) take(variant, step);
  if (s->replaced) return;
  s->step = step;
  if (step->kind == SYNTAX_WITH)
    take_suite(s, step);
  else if (step->kind == SYNTAX_ASSIGN)
    name_numbers(s, step);
  else
    syntax_blame(s->c, step, take_call, s);
  s->step = NULL;
}

void schedule_step(Schedule *s, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *text = format_list(s->c, pattern, arguments);
  va_end(arguments);
  FOR_EACH (call, syntax_parse(s->c, format(s->c, "the schedule of %s", s->kernel->name), text)) {
    take(s, call);
    text_format(s->c, &s->trace, "%s\n", syntax_text(s->c, call));
  }
}

static const Kernel *apply(const PassContext *context, const Kernel *definition) {
  Context *c = context->c;
  Schedule s = schedule_start(c, context->target, definition);
  FOR_EACH (step, trace_steps(c, definition)) take(&s, step);
  schedule_finish(&s);
  Kernel *scheduled = CLONE(c, s.kernel);
  if (!scheduled->work) scheduled->work = kernel_work(c, definition);
  return scheduled;
}

static const char *find_trace(Context *c, const Module *module) {
  FOR_EACH (kernel, module_running_kernels(c, module))
    if (kernel->trace) return format(c, "a trace for `%s`", kernel->name);
  return NULL;
}

const Pass pass_apply_schedules = {
    .name = "apply-schedules",
    .summary = "Replays each kernel's trace",
    .essential = true,
    .find_work = find_trace,
    .on_kernel = apply,
};
