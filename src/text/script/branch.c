// Two paths that part on a condition and meet again. What differs between them becomes a
// conditional expression where they only compute, and otherwise passes through a cell.
//
//   if x[i] > 0: v = x[i]
//   else: v = 0               ->   v = x[i] if x[i] > 0.0 else 0.0
#include "text/script/reader.h"

// Lets are written out inside a conditional expression up to this many nodes.
enum { MAX_CONDITIONAL_SIZE = 500 };

// Where one arm has got to.
typedef struct Outcome {
  StmtList body;
  VariableList variables;
  Object value;
  int left;
  ExprList lets, values;
} Outcome;

typedef struct Meeting {
  ScriptReader *r;
  const Syntax *at;
  const Expr *condition;
  Outcome sides[2];
  bool computes; // neither side does anything else
} Meeting;

static Object give(ScriptReader *r, const void *value) {
  (void)r;
  return *(const Object *)value;
}

static Object read_expression(ScriptReader *r, const void *s) { return script_read(r, s); }

Arm arm_giving(ScriptReader *r, Object value) { return (Arm){give, CLONE(r->c, &value)}; }
Arm arm_reading(const Syntax *expression) { return (Arm){read_expression, expression}; }

const Expr *script_decide(ScriptReader *r, const Expr *condition) {
  Context *c = r->c;
  if (expr_is_constant(condition) || !script_is_of_sizes(r, condition)) return condition;
  if (prove(c, r->place.facts, condition)) return expr_bool(c, true);
  return prove(c, r->place.facts, expr_unary(c, EXPR_NOT, condition)) ? expr_bool(c, false)
                                                                      : condition;
}

static Outcome read_side(ScriptReader *r, const Expr *condition, Arm arm) {
  Context *c = r->c;
  Place place = r->place;
  StmtList body = r->body;
  VariableList variables = r->frame->variables;
  ExprList pending = r->pending;
  r->body = (StmtList){0};
  r->pending = (ExprList){0};
  r->frame->variables = LIST_COPY(c, variables);
  r->place.guards++;
  if (script_is_of_sizes(r, condition))
    PUSH(c, r->place.premises, condition);
  else
    r->place.uncertain = true;
  script_assume(r, condition);

  Outcome side = {.value = arm.read(r, arm.data)};
  side.body = r->body;
  side.variables = r->frame->variables;
  side.left = r->left & LEFT_AT_END ? 0 : r->left;
  r->left = 0;
  r->place = place;
  r->body = body;
  r->frame->variables = variables;
  FOR_EACH (flag, pending) PUSH_UNIQUE(c, r->pending, flag);
  return side;
}

// Whether the side is a few lets, which it then lists with their values written out.
static bool only_computes(Context *c, Outcome *side) {
  FOR_EACH (s, side->body) {
    if (s->kind != STMT_LET) return false;
    PUSH(c, side->values, expr_substitute(c, s->let.value, side->lets, side->values));
    PUSH(c, side->lets, s->let.variable);
    if (LAST(side->values)->size > MAX_CONDITIONAL_SIZE) return false;
  }
  return !side->left;
}

// `and` and `or` evaluate both sides, so they serve only where that is harmless.
static const Expr *conditional(Context *c, const Expr *condition, const Expr *a, const Expr *b) {
  bool harmless = a->type == DTYPE_BOOL && expr_is_pure(a) && expr_is_pure(b);
  if (harmless && expr_is(b, false)) return expr_and(c, condition, a);
  if (harmless && expr_is(a, true)) return expr_or(c, condition, b);
  return expr_ternary(c, EXPR_CONDITIONAL, condition, a, b);
}

static Object meet_numbers(Meeting *m, const char *name, const Object *values) {
  ScriptReader *r = m->r;
  Context *c = r->c;
  NumberType type;
  if (!number_join(values[0], values[1], &type))
    return object_unset(format(c, "is %s on one path and %s on another, and no type holds both",
                               object_describe(c, values[0]), object_describe(c, values[1])));
  const Expr *given[2], *cell = m->computes ? NULL : cell_allocate(r, &r->body, name, type.type);
  FOR_RANGE (i, 2) {
    Outcome *side = &m->sides[i];
    given[i] = as_type(r, m->at, values[i], type.type);
    if (!cell) given[i] = expr_substitute(c, given[i], side->lets, side->values);
    if (cell && !side->left) PUSH(c, side->body, stmt_store(c, cell, given[i]));
  }
  if (cell) overflow_note_choice(r, cell, given[0], given[1]);
  return number_of(cell ? cell : conditional(c, m->condition, given[0], given[1]), type);
}

static bool is_bound_in(Context *c, StmtList body, const Expr *e) {
  FOR_EACH (s, body) {
    if (stmt_variable(s) && expr_uses(c, e, stmt_variable(s))) return true;
    if (s->kind == STMT_ALLOCATE)
      FOR_EACH (load, expr_find(c, e, EXPR_LOAD))
        if (load->buffer == s->allocate.buffer) return true;
  }
  return false;
}

// Whether the object means nothing outside of the side.
static bool is_confined(Context *c, const Outcome *side, Object o) {
  if (o.kind == OBJECT_SCALAR) return is_bound_in(c, side->body, o.scalar);
  if (o.kind == OBJECT_SEQUENCE || o.kind == OBJECT_FUNCTION) return true;
  if (o.kind != OBJECT_TENSOR) return false;
  FOR_EACH (s, side->body)
    if (s->kind == STMT_ALLOCATE && s->allocate.buffer == o.view->buffer) return true;
  return o.view->indices.count > 0;
}

static Object meet(Meeting *m, const char *name, Object a, Object b) {
  Context *c = m->r->c;
  if (m->sides[0].left) a = b;
  if (m->sides[1].left) b = a;
  if (a.kind == OBJECT_UNSET || b.kind == OBJECT_UNSET) return a.kind == OBJECT_UNSET ? a : b;
  if (a.kind == OBJECT_LIST && b.kind == OBJECT_LIST && a.items.count == b.items.count) {
    ObjectList items = {0};
    FOR_RANGE (i, a.items.count) {
      PUSH(c, items, meet(m, name, a.items.items[i], b.items.items[i]));
      if (LAST(items).kind == OBJECT_UNSET) return LAST(items);
    }
    return object_list(items);
  }
  if (objects_same(a, b) && !is_confined(c, &m->sides[0], a) && !is_confined(c, &m->sides[1], a))
    return a;
  if (object_is_number(a) && object_is_number(b)) return meet_numbers(m, name, (Object[]){a, b});
  if (a.kind == OBJECT_TENSOR && b.kind == OBJECT_TENSOR)
    return object_unset("is a tensor that a condition picks at run time, and only a number can "
                        "depend on one; make one tensor before, and store to it on each path");
  return object_unset(format(c,
                             "is %s or %s, by a condition that is known only at run time; only "
                             "a number can depend on one",
                             object_describe(c, a), object_describe(c, b)));
}

static Variable variable_in(const Outcome *side, Name name) {
  FOR_EACH (variable, side->variables)
    if (variable.name == name) return variable;
  return (Variable){
      name, .value = object_unset("is set on only some paths; give it a value before the `if`")};
}

// The variables that either side has changed, as they are afterwards.
static VariableList meet_variables(Meeting *m) {
  Context *c = m->r->c;
  NameList names = {0};
  FOR_RANGE (i, 2)
    FOR_EACH (variable, m->sides[i].variables) PUSH_UNIQUE(c, names, variable.name);
  VariableList changed = {0};
  FOR_EACH (name, names) {
    const Variable *before = frame_find(m->r->frame, name);
    Variable a = variable_in(&m->sides[0], name), b = variable_in(&m->sides[1], name);
    if (before && objects_same(before->value, a.value) && objects_same(before->value, b.value))
      continue;
    a.value = meet(m, name, a.value, b.value);
    PUSH(c, changed, a);
  }
  return changed;
}

Object script_branch(ScriptReader *r, const Syntax *at, const Expr *condition, Arm then,
                     Arm otherwise) {
  Context *c = r->c;
  condition = script_decide(r, condition);
  if (expr_is(condition, true)) return then.read(r, then.data);
  if (expr_is(condition, false)) return otherwise.read(r, otherwise.data);
  Meeting m = {r, at, condition, .computes = false};
  script_descend(r, at);
  m.sides[0] = read_side(r, condition, then);
  m.sides[1] = read_side(r, expr_unary(c, EXPR_NOT, condition), otherwise);
  r->depth--;
  Outcome *a = &m.sides[0], *b = &m.sides[1];
  m.computes = only_computes(c, a) && only_computes(c, b);
  if (a->left && b->left) r->left = a->left | b->left;

  VariableList changed = r->left ? (VariableList){0} : meet_variables(&m);
  Object value = r->left ? a->value : meet(&m, "chosen", a->value, b->value);
  if (value.kind == OBJECT_UNSET) syntax_fail(c, at, "this %s", value.string);
  if (!m.computes && a->body.count)
    script_emit(r, stmt_if(c, condition, a->body, b->body));
  else if (!m.computes)
    script_emit(r, stmt_if(c, expr_unary(c, EXPR_NOT, condition), b->body, a->body));
  FOR_EACH (variable, changed) {
    variable.value = script_pin(r, variable.value, variable.name);
    *frame_bind(r, variable.name, variable.value) = variable;
  }
  return value;
}
