// Variants of a kernel for sizes that meet a condition. Each is a schedule of its own from then on,
// which knows the condition; the schedule that it left knows the opposite.
//
//   with specialize(m == 1):                 if m == 1:
//       split(j, 64)                 ->          for j.o ...
//   split(i, 6)                              else:
//                                                for i.o ...
#include <string.h>

#include "ir/spell.h"
#include "schedule/rules.h"

enum { MOST_VARIANTS = 4 };

// The sizes that the facts leave one value, and those values.
typedef struct Pins {
  ExprList sizes, values;
} Pins;

static Pins pins_of(Schedule *s, const Facts *facts) {
  Pins pins = {0};
  FOR_EACH (size, s->kernel->sizes) {
    Interval range = facts_interval(s->c, facts, size.variable);
    if (range.low != range.high) continue;
    PUSH(s->c, pins.sizes, size.variable);
    PUSH(s->c, pins.values, expr_index(s->c, range.low));
  }
  return pins;
}

// Steps compare a loop's extent with a buffer's, so the parameters' shapes change too.
static const Kernel *pinned_kernel(Context *c, const Kernel *kernel, Pins pins) {
  Kernel pinned = *kernel;
  pinned.parameters = LIST_COPY(c, kernel->parameters);
  pinned.body = stmts_substitute(c, kernel->body, pins.sizes, pins.values);
  FOR_RANGE (i, pinned.parameters.count) {
    const Buffer **buffer = &pinned.parameters.items[i].buffer, *old = *buffer;
    Buffer draft = *old;
    draft.shape = exprs_substitute(c, draft.shape, pins.sizes, pins.values);
    draft.strides = exprs_substitute(c, draft.strides, pins.sizes, pins.values);
    *buffer = buffer_make(c, draft);
    pinned.body = stmts_replace_buffer(c, pinned.body, old, *buffer);
  }
  return CLONE(c, &pinned);
}

static Schedule *fork_where(Schedule *s, const Expr *condition) {
  Context *c = s->c;
  Schedule *fork = CLONE(c, s);
  fork->facts = facts_assume(c, s->facts, condition);
  fork->condition = condition;
  fork->variants = (VariantList){0};
  fork->trace = (Text){0};
  fork->names.taken = map_copy(c, &s->names.taken);
  fork->numbers = map_copy(c, &s->numbers);
  Pins pins = pins_of(s, fork->facts);
  fork->kernel = pinned_kernel(c, s->kernel, pins);
  fork->history.definition = pinned_kernel(c, s->history.definition, pins);
  fork->history.splits = LIST_COPY(c, s->history.splits);
  FOR_RANGE (i, fork->history.splits.count) {
    const Expr **factor = &fork->history.splits.items[i].factor;
    *factor = expr_substitute(c, *factor, pins.sizes, pins.values);
  }
  return fork;
}

Schedule *primitive_specialize(Schedule *s, const Expr *condition) {
  Context *c = s->c;
  condition = simplify(c, s->facts, condition);
  if (prove(c, s->facts, expr_unary(c, EXPR_NOT, condition))) return NULL;
  if (prove(c, s->facts, condition))
    condition = expr_bool(c, true);
  else if (++*s->variant_count > MOST_VARIANTS)
    refuse(s, "a kernel has at most %d variants, the general one included", MOST_VARIANTS);
  Schedule *fork = fork_where(s, condition);
  PUSH(c, s->variants, fork);
  s->replaced = expr_is(condition, true);
  if (!s->replaced) s->facts = facts_assume(c, s->facts, expr_unary(c, EXPR_NOT, condition));
  return fork;
}

void schedule_variant(Schedule *s, const Expr *condition,
                      void (*take)(Schedule *s, const void *data), const void *data) {
  Context *c = s->c;
  Schedule *variant = primitive_specialize(s, condition);
  if (!variant) return;
  take(variant, data);
  variant->settled = true;
  s->decider = variant->decider;
  text_format(c, &s->trace, "with specialize(%s):\n", spell_expr(c, condition));
  for (const char *line = text_string(&variant->trace), *end; (end = strchr(line, '\n'));
       line = end + 1)
    text_format(c, &s->trace, "    %.*s\n", (int)(end - line), line);
}

void join_variants(Schedule *s) {
  Context *c = s->c;
  StmtList body = s->kernel->body;
  while (s->variants.count) {
    Schedule *variant = POP(s->variants);
    schedule_finish(variant);
    StmtList own = variant->kernel->body;
    FOR_RANGE (i, s->kernel->parameters.count)
      own = stmts_replace_buffer(c, own, variant->kernel->parameters.items[i].buffer,
                                 s->kernel->parameters.items[i].buffer);
    body = expr_is(variant->condition, true)
               ? own
               : stmt_list(c, stmt_if(c, variant->condition, own, body));
  }
  s->kernel = kernel_with_body(c, s->kernel, body);
}
