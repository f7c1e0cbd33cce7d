// Refuses a concurrent loop whose iterations may meet, and checks at run time what the proof that
// they do not has relied on.
#include <string.h>

#include "ir/races.h"
#include "ir/spell.h"
#include "text/script/reader.h"

typedef struct Counter {
  const Buffer *buffer;
  int check;
} Counter;

// A counter that wraps becomes negative first.
static StmtList check_draw(Context *c, const Facts *facts, const Stmt *s, void *data) {
  const Counter *counter = data;
  (void)facts;
  if (s->kind != STMT_ATOMIC || s->atomic.target->buffer != counter->buffer) return stmt_list(c, s);
  DType type = dtype_bits(s->atomic.old->type) == 32 ? DTYPE_INT32 : DTYPE_INT64;
  const Expr *old = expr_cast(c, type, s->atomic.old);
  const Expr *counts = expr_le(c, expr_integer(c, type, 0), old);
  return LIST_OF(c, StmtList, s,
                 stmt_check(c, counter->check, counts, expr_cast(c, DTYPE_INDEX, old)));
}

// The names that the reader gives to indices mean nothing to the user.
static const char *describe(Context *c, Race race, const Loop *loop) {
  StmtList lets = stmts_find(c, loop->body, STMT_LET);
  for (int i = lets.count - 1; i >= 0; i--) {
    const Expr *variable = lets.items[i]->let.variable, *value = lets.items[i]->let.value;
    if (strncmp(variable->name, "position", strlen("position")) != 0) continue;
    race.first.element = expr_replace(c, race.first.element, variable, value);
    if (race.second.element)
      race.second.element = expr_replace(c, race.second.element, variable, value);
  }
  return race_describe(c, race);
}

StmtList script_prevent_races(ScriptReader *r, const Syntax *at, const Loop *loop) {
  Context *c = r->c;
  Safeguards needed;
  Race race = race_prevent(c, r->place.facts, loop, r->sizes, &needed);
  if (race.first.element)
    syntax_fail(c, at, "the iterations of a `%s` loop run at the same time, and %s; %s",
                loop_kind_name(loop->kind), describe(c, race, loop),
                race.undecided ? "use `range` for this loop, or for one that is unrolled inside it"
                               : "add with `atomic_add`, or use `range` and let a schedule "
                                 "`rfactor` the sum");
  FOR_EACH (premise, needed.premises)
    script_require(r, at, premise,
                   "at these sizes an integer in this loop may wrap, and two iterations then meet; "
                   "compute it from `int(...)` of its parts",
                   (ExprList){0});
  StmtList body = loop->body;
  FOR_EACH (buffer, needed.counters) {
    const char *text =
        format(c, "the counter `%s` is {}, so two iterations may take one place; start it from 0",
               spell_literally(c, buffer->name));
    PUSH(c, r->faults, script_message(r, at, text, (ExprList){0}));
    body = stmts_transform(c, NULL, body, check_draw, &(Counter){buffer, r->faults.count - 1});
  }
  return body;
}
