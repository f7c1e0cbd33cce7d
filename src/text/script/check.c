// What may go wrong at run time. Whatever the prover cannot rule out is left to the caller as a
// requirement on sizes, where that says exactly the same, and otherwise to a check in the kernel.
//
//   for i in range(n): y[i] = x[i]       requires n <= len(x), and the nest stays plain
//   for i in range(n): y[i] = x[k[i]]    checks each element of k
#include <string.h>

#include "ir/polynomial.h"
#include "ir/spell.h"
#include "text/script/reader.h"

bool script_is_of_sizes(ScriptReader *r, const Expr *e) {
  if (!expr_is_pure(e)) return false;
  FOR_EACH (variable, expr_find(r->c, e, EXPR_VARIABLE))
    if (!CONTAINS(r->sizes, variable)) return false;
  return true;
}

static const Expr *negation(Context *c, const Expr *e) { return expr_unary(c, EXPR_NOT, e); }

static void assume(ScriptReader *r, const Expr *e, bool holds) {
  Context *c = r->c;
  bool lazy = e->kind == EXPR_CONDITIONAL;
  if (e->kind == EXPR_NOT || e->kind == EXPR_LIKELY) {
    assume(r, e->value, holds == (e->kind == EXPR_LIKELY));
  } else if (e->kind == (holds ? EXPR_AND : EXPR_OR)) {
    assume(r, e->left, holds);
    assume(r, e->right, holds);
  } else if (lazy && (expr_is(e->then, !holds) || expr_is(e->otherwise, !holds))) {
    bool taken = expr_is(e->otherwise, !holds);
    assume(r, e->condition, taken);
    assume(r, taken ? e->then : e->otherwise, holds);
  } else if (expr_is_pure(e)) { // what memory holds may change
    bool on_data = expr_info(e->kind)->flags & IS_COMPARISON && dtype_is_integer(e->left->type);
    if (on_data && e->left->type != DTYPE_UINT64) // the prover reasons about indices
      e = expr_binary(c, e->kind, expr_cast(c, DTYPE_INDEX, e->left),
                      expr_cast(c, DTYPE_INDEX, e->right));
    r->place.facts = facts_assume(c, r->place.facts, holds ? e : negation(c, e));
  }
}

void script_assume(ScriptReader *r, const Expr *condition) {
  r->place.doubtful |= overflow_is_possible(r, condition);
  assume(r, condition, true);
}

static bool is_proved(ScriptReader *r, const Expr *condition) {
  return prove(r->c, r->place.facts, condition);
}

Message script_message(ScriptReader *r, const Syntax *at, const char *text, ExprList values) {
  Context *c = r->c;
  if (at->source->is_library) return (Message){text, values};
  return (Message){format(c, "%s: %s", spell_literally(c, syntax_place(c, at)), text), values};
}

void script_require(ScriptReader *r, const Syntax *at, const Expr *condition, const char *text,
                    ExprList values) {
  Context *c = r->c;
  if (is_proved(r, condition)) return;
  if (is_proved(r, negation(c, condition)))
    syntax_reject(c, at, spell_message(c, (Message){text, values}));
  const Expr *either = condition;
  FOR_EACH (premise, r->place.premises) either = expr_or(c, either, negation(c, premise));
  script_assume(r, condition);
  FOR_EACH (earlier, r->requirements)
    if (earlier.condition == either) return;
  PUSH(c, r->requirements, (Requirement){either, script_message(r, at, text, values)});
}

// Whether a requirement can stand in for a check of the condition here. One that surely fails stays
// in the kernel, as it does no harm unless it is reached.
static bool can_require(ScriptReader *r, const Expr *condition) {
  return !r->place.uncertain && script_is_of_sizes(r, condition) &&
         (r->has_no_kernel || !is_proved(r, negation(r->c, condition)));
}

// The fault has a `{}` for the value before those for its own values, or none at all.
static const Expr *add_check(ScriptReader *r, const Syntax *at, const Expr *condition,
                             const Expr *value, const Expr *safe, Message fault) {
  PUSH(r->c, r->faults, script_message(r, at, fault.text, fault.values));
  return expr_checked(r->c, r->faults.count - 1, condition, value, safe);
}

const Expr *script_checked(ScriptReader *r, const Syntax *at, const Expr *condition,
                           const Expr *value, const Expr *safe, const char *text) {
  if (is_proved(r, condition)) return value;
  if (!can_require(r, condition) || !script_is_of_sizes(r, value))
    return add_check(r, at, condition, value, safe, (Message){.text = text});
  script_require(r, at, condition, text,
                 strstr(text, "{}") ? LIST_OF(r->c, ExprList, value) : (ExprList){0});
  return value;
}

void script_emit_check(ScriptReader *r, const Syntax *at, const Expr *condition, const Expr *value,
                       const char *text) {
  PUSH(r->c, r->faults, script_message(r, at, text, (ExprList){0}));
  script_emit(r, stmt_check(r->c, r->faults.count - 1, condition, value));
}

// The least and the greatest value that the index does take, if it is affine in the loops.
static Range reach_of(ScriptReader *r, const Expr *index) {
  Context *c = r->c;
  const Expr *zero = expr_index(c, 0);
  Range reach = {zero, zero};
  FOR_RANGE (i, r->place.loops.count) {
    const Expr *slope;
    if (!polynomial_linear(c, index, r->place.loops.items[i], &slope, &index) ||
        !script_is_of_sizes(r, slope))
      return (Range){0};
    const Expr *last = expr_mul(c, slope, expr_offset(c, r->place.extents.items[i], -1));
    bool rises = prove_nonnegative(c, r->place.facts, slope);
    bool falls = !rises && prove_nonnegative(c, r->place.facts, expr_scale(c, slope, -1));
    if (!rises) reach.low = expr_add(c, reach.low, falls ? last : expr_min(c, last, zero));
    if (!falls) reach.high = expr_add(c, reach.high, rises ? last : expr_max(c, last, zero));
  }
  return (Range){expr_add(c, reach.low, index), expr_add(c, reach.high, index)};
}

const Expr *script_check_index(ScriptReader *r, const Syntax *at, const Expr *index,
                               const Expr *extent, const char *what, ExprList *checks) {
  Context *c = r->c;
  bool is_sized = script_is_of_sizes(r, extent); // a slice's extent may not be
  const char *text =
      format(c, "index {} is out of range for %s%s", what, is_sized ? ", of size {}" : "");
  ExprList told = is_sized ? LIST_OF(c, ExprList, extent) : (ExprList){0};
  const Expr *zero = expr_index(c, 0), *least = expr_scale(c, extent, -1);
  const Expr *unproved = expr_bool(c, true);
  bool from_start = is_proved(r, expr_le(c, zero, index));
  for (int upper = from_start; upper < 2; upper++) {
    const Expr *bound = upper ? expr_lt(c, index, extent) : expr_le(c, least, index);
    if (is_proved(r, bound)) continue;
    Range reach = r->place.uncertain || !is_sized ? (Range){0} : reach_of(r, index);
    const Expr *worst = upper ? reach.high : reach.low;
    const Expr *always = !worst  ? NULL
                         : upper ? expr_lt(c, worst, extent)
                                 : expr_le(c, least, worst);
    if (always && can_require(r, always))
      script_require(r, at, always, text, LIST_OF(c, ExprList, worst, extent));
    else
      unproved = expr_and(c, unproved, bound);
  }
  const Expr *negative = expr_lt(c, index, zero), *from_end = expr_add(c, index, extent);
  const Expr *position = from_start ? index
                         : is_proved(r, negative)
                             ? from_end
                             : expr_ternary(c, EXPR_SELECT, negative, from_end, index);
  // The kernel goes on after an overflow, where algebra holds no more. So look at the very bits.
  if (r->place.doubtful || overflow_is_possible(r, index))
    unproved = expr_and(c, unproved, quote(c, "uint64(_1) < uint64(_2)", position, extent));
  if (!expr_is(unproved, true))
    PUSH(c, *checks, add_check(r, at, unproved, index, zero, (Message){text, told}));
  return position;
}

// A plain string, or `message("text {}", value, ...)`.
static Message read_complaint(ScriptReader *r, const Syntax *assertion) {
  Context *c = r->c;
  const Syntax *s = assertion->value;
  if (!s) {
    StringList words = string_split(c, syntax_text(c, assertion->condition), " \t\r\n");
    return (Message){.text =
                         spell_literally(c, format(c, "`%s` does not hold", join(c, words, " ")))};
  }
  if (!syntax_is_call(s, "message") || !s->items.count)
    return (Message){.text = spell_literally(c, as_string(r, s, script_read(r, s)))};
  Message message = {.text = literal_string(c, s->items.items[0])};
  FOR_EACH (value, SLICE(s->items, 1, s->items.count))
    PUSH(c, message.values, as_index(r, value, script_read(r, value)));
  int holes = 0;
  for (const char *p = message.text; (p = strpbrk(p, "{}")); p += 2) {
    if (p[1] != '}' && p[1] != *p) syntax_fail(c, s, "the message has a lone brace; double it");
    holes += p[1] != *p;
  }
  if (holes != message.values.count)
    syntax_fail(c, s, "the message has %d `{}` for %d values", holes, message.values.count);
  return message;
}

void script_read_assert(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  const Expr *condition = script_read_condition(r, s->condition);
  if (is_proved(r, condition)) return;
  Message message = read_complaint(r, s);
  bool of_sizes = script_is_of_sizes(r, condition);
  FOR_RANGE (i, message.values.count) {
    if (script_is_of_sizes(r, message.values.items[i])) continue;
    of_sizes = false;
    if (i)
      syntax_fail(c, s->value, "only the first value of a message may depend on more than sizes");
  }
  if (of_sizes && (!r->place.guards || can_require(r, condition))) {
    script_require(r, s, condition, message.text, message.values);
    return;
  }
  // The kernel goes on after a failed check, so the condition is no fact.
  const Expr *offender = message.values.count ? message.values.items[0] : expr_index(c, 0);
  ExprList others = SLICE(message.values, 1, message.values.count);
  PUSH(c, r->faults, script_message(r, s, message.text, others));
  script_emit(r, stmt_check(c, r->faults.count - 1, condition, offender));
}
