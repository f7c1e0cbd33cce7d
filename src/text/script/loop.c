// Loops. A number that is set before a loop and again inside it lives in a cell meanwhile; what is
// first set inside belongs to one iteration.
#include "text/script/reader.h"

// What the statements of a loop do, as far as their text shows.
typedef struct Effects {
  NameList assigned, updated, counters; // by `=`, by `+=` and its like, and by `for`
  bool may_stop;
} Effects;

static void note_targets(Context *c, const Syntax *target, NameList *names) {
  if (target->kind == SYNTAX_NAME) PUSH_UNIQUE(c, *names, target->word);
  if (target->kind == SYNTAX_TUPLE || target->kind == SYNTAX_LIST)
    FOR_EACH (item, target->items) note_targets(c, item, names);
}

static void note_effects(Context *c, SyntaxList suite, bool inner, Effects *effects) {
  FOR_EACH (s, suite) {
    if (s->kind == SYNTAX_ASSIGN)
      note_targets(c, s->left, *s->word == '=' ? &effects->assigned : &effects->updated);
    if (s->kind == SYNTAX_FOR) note_targets(c, s->left, &effects->counters);
    effects->may_stop |= s->kind == SYNTAX_RETURN || (s->kind == SYNTAX_BREAK && !inner);
    if (s->kind == SYNTAX_DEF) {
      PUSH_UNIQUE(c, effects->assigned, s->word);
      continue;
    }
    note_effects(c, s->body, inner || s->kind != SYNTAX_IF, effects);
    note_effects(c, s->otherwise, inner, effects);
  }
}

bool suite_changes(Context *c, SyntaxList suite, Name name) {
  Effects effects = {0};
  note_effects(c, suite, true, &effects);
  return CONTAINS(effects.assigned, name) || CONTAINS(effects.updated, name) ||
         CONTAINS(effects.counters, name);
}

// What the reader sets aside while it reads the body of a loop.
typedef struct Outside {
  const Syntax *at;
  OpenLoop loop;
  Effects effects;
  VariableList variables;
  NameList carried;
  Place place;
  StmtList body;
} Outside;

static void carry(ScriptReader *r, Outside *outside, Variable *variable) {
  Name name = variable->name;
  Object value = variable->value;
  bool assigned = CONTAINS(outside->effects.assigned, name);
  bool is_tensor = value.kind == OBJECT_TENSOR, in_place = is_tensor && value.view->writable;
  if (CONTAINS(outside->effects.counters, name) && !variable->cell) {
    variable->value = object_unset("counts a loop inside this one, so it keeps no earlier value");
    variable->annotated = false;
    return;
  }
  if (!assigned && (in_place || !CONTAINS(outside->effects.updated, name))) return;
  if (variable->cell || value.kind == OBJECT_UNSET) return;
  if (is_tensor && !in_place && !view_shape(value.view).count)
    value = as_number(r, outside->at, value);
  if (!object_is_number(value)) {
    variable->value = object_unset(format(r->c,
                                          "is %s that the loop assigns to again; only a number "
                                          "can pass from one iteration to the next, so store to it "
                                          "with `[:] =` or `+=`, or loop over `const_range`",
                                          object_describe(r->c, value)));
    return;
  }
  if (assigned && outside->loop.kind != LOOP_SERIAL && outside->loop.kind != LOOP_UNROLLED) {
    variable->value = object_unset(
        "is set by iterations that run at the same time, so each has its own, which it must set "
        "first; add to an element with `atomic_add`, or use `range` and let a schedule `rfactor` "
        "it");
    return;
  }
  Name key = script_key(r, outside->at, name);
  variable->cell = cell_create(r, &r->body, name, key, number_type(value));
  cell_store(r, outside->at, variable->cell, value);
  variable->value = number_of(variable->cell->element, variable->cell->type);
  PUSH(r->c, outside->carried, name);
}

static void open_loop(ScriptReader *r, Outside *outside, const Syntax *at, LoopKind kind) {
  Context *c = r->c;
  Frame *frame = r->frame;
  *outside = (Outside){at, .loop = {.outer = frame->loop, .kind = kind}};
  note_effects(c, at->body, false, &outside->effects);
  if (at->kind == SYNTAX_FOR) note_targets(c, at->left, &outside->effects.counters);
  FOR_RANGE (i, frame->variables.count) carry(r, outside, &frame->variables.items[i]);
  outside->variables = frame->variables;
  outside->place = r->place;
  outside->body = r->body;
  frame->variables = LIST_COPY(c, frame->variables);
  frame->loop = &outside->loop;
  r->body = (StmtList){0};
  r->followed++;
  r->place.guards++;
  r->place.concurrency += kind != LOOP_SERIAL && kind != LOOP_UNROLLED;
  r->place.uncertain |= outside->effects.may_stop;
}

// Gives the body, and leaves the reader just before the loop.
static StmtList close_loop(ScriptReader *r, const Outside *outside) {
  Frame *frame = r->frame;
  StmtList body = r->body;
  VariableList inner = frame->variables;
  frame->variables = outside->variables;
  frame->loop = outside->loop.outer;
  r->body = outside->body;
  r->place = outside->place;
  r->followed--;
  r->left = 0;
  FOR_EACH (variable, inner) {
    const Variable *outer = frame_find(frame, variable.name);
    if (outer && (outer->cell || outer->value.kind != OBJECT_UNSET)) continue;
    if (CONTAINS(outside->effects.counters, variable.name))
      frame_bind(r, variable.name,
                 object_unset("counts a loop that has ended; keep it in a variable "
                              "that is set before the loop"));
    else if (!outer)
      frame_bind(r, variable.name,
                 object_unset("is first set inside a loop; give it a value before "
                              "the loop"));
  }
  return body;
}

static void finish_loop(ScriptReader *r, const Outside *outside, const Stmt *loop) {
  script_emit(r, loop);
  FOR_EACH (name, outside->carried) {
    Variable *variable = frame_find(r->frame, name);
    variable->cell = NULL;                           // it keeps its last value
    if (variable->value.scalar->type == DTYPE_INDEX) // the prover knows nothing of memory
      variable->value = script_pin(r, variable->value, name);
  }
  if (outside->loop.returns) script_resume_return(r);
}

static void read_iteration(ScriptReader *r, Iteration *iteration, Object item, void *data) {
  OpenLoop *loop = r->frame->loop;
  int mark = r->body.count;
  loop->next = exit_here(r);
  iteration(r, item, data);
  exit_close(r, &loop->next, mark);
  if (r->left & LEFT_BY_CONTINUE) r->left = 0;
}

typedef struct Expansion {
  const Syntax *at;
  const Sequence *sequence;
  Iteration *iteration;
  void *data;
  int next;
} Expansion;

static Object leave(ScriptReader *r, const void *unused) {
  (void)unused;
  r->left = LEFT_BY_RETURN;
  return (Object){0};
}

static Object expand_rest(ScriptReader *r, const void *data) {
  Expansion rest = *(const Expansion *)data;
  Name path = r->path;
  script_descend(r, rest.at);
  for (; rest.next < rest.sequence->count->constant.integer && !r->left; rest.next++) {
    if (r->pending.count) { // a `return` may have been taken
      script_branch(r, rest.at, r->frame->end.flag, (Arm){leave, NULL}, (Arm){expand_rest, &rest});
      break;
    }
    r->path = name_format(r->c, "%s/%d#%d", path, rest.at->begin, rest.next);
    Object item = sequence_item(r, rest.at, rest.sequence, object_integer(rest.next));
    read_iteration(r, rest.iteration, item, rest.data);
    r->path = path;
  }
  r->depth--;
  return (Object){0};
}

static void expand(ScriptReader *r, Expansion expansion) {
  Context *c = r->c;
  const Syntax *at = expansion.at;
  if (expansion.sequence->count->constant.integer > MAX_EXPANSION)
    syntax_fail(c, at,
                "a loop that is unrolled while it is read has at most %d iterations; use "
                "`range`",
                MAX_EXPANSION);
  Name key = script_key(r, at, "for");
  if (script_knows(r, key)) { // it is left at run time, so it stands in a loop that runs once
    Outside outside;
    open_loop(r, &outside, at, LOOP_SERIAL);
    expand_rest(r, &expansion);
    script_emit(r, stmt_break(c));
    finish_loop(r, &outside, stmt_while(c, expr_bool(c, true), close_loop(r, &outside)));
    return;
  }
  OpenLoop loop = {.outer = r->frame->loop, .key = key, .expands = true};
  r->frame->loop = &loop;
  r->followed++;
  expand_rest(r, &expansion);
  r->followed--;
  r->frame->loop = loop.outer;
  if (r->left & LEFT_BY_BREAK) r->left = 0;
}

static void write_loop(ScriptReader *r, const Syntax *at, const Sequence *sequence,
                       const char *wish, Iteration *iteration, void *data) {
  Context *c = r->c;
  const Expr *count = sequence->count, *zero = expr_index(c, 0);
  Loop loop = {expr_index_variable(c, script_fresh(r, wish)), count, .kind = sequence->loop,
               .thread = sequence->thread};
  Outside outside;
  open_loop(r, &outside, at, loop.kind);
  if (script_is_of_sizes(r, count)) {
    // Schedules multiply extents, which two negative ones must not survive.
    if (!prove_nonnegative(c, r->place.facts, count)) loop.extent = expr_max(c, count, zero);
    if (!prove(c, r->place.facts, expr_lt(c, zero, count)))
      PUSH(c, r->place.premises, expr_lt(c, zero, count));
    PUSH(c, r->place.loops, loop.variable);
    PUSH(c, r->place.extents, count);
  } else {
    r->place.uncertain = true;
  }
  overflow_note_counter(r, loop.variable, count);
  r->place.facts = facts_loop(c, r->place.facts, loop.variable, count);
  read_iteration(r, iteration, sequence_item(r, at, sequence, object_scalar(loop.variable)), data);
  bool concurrent = r->place.concurrency > outside.place.concurrency;
  loop.body = close_loop(r, &outside);
  if (concurrent && !r->again) loop.body = script_prevent_races(r, at, &loop);
  finish_loop(r, &outside, stmt_loop(c, loop));
}

void script_loop(ScriptReader *r, const Syntax *at, const Sequence *sequence, const char *wish,
                 Iteration *iteration, void *data) {
  enum { DEPTH_OF_LOOP = 3 }; // it takes that much more of the stack than a level of an expression
  r->depth += DEPTH_OF_LOOP;
  if (sequence->expands)
    expand(r, (Expansion){at, sequence, iteration, data, 0});
  else
    write_loop(r, at, sequence, wish, iteration, data);
  r->depth -= DEPTH_OF_LOOP;
}

static void read_while_body(ScriptReader *r, Object unused, void *s) {
  (void)unused;
  script_read_suite(r, ((const Syntax *)s)->body);
}

void script_read_while(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  Outside outside;
  open_loop(r, &outside, s, LOOP_SERIAL);
  r->place.uncertain = true;
  const Expr *condition = script_read_condition(r, s->condition), *head = condition;
  if (r->body.count) { // it takes statements
    const Expr *ends = expr_unary(c, EXPR_NOT, condition);
    script_emit(r, stmt_if(c, ends, stmt_list(c, stmt_break(c)), (StmtList){0}));
    head = expr_bool(c, true);
  }
  script_assume(r, condition);
  if (!expr_is(condition, false)) read_iteration(r, read_while_body, (Object){0}, (void *)s);
  finish_loop(r, &outside, stmt_while(c, head, close_loop(r, &outside)));
  if (!expr_is(condition, true) || outside.loop.breaks) return;
  if (!outside.loop.returns) syntax_fail(c, s, "this loop never ends; give it a `break`");
  r->left = LEFT_BY_RETURN;
}
