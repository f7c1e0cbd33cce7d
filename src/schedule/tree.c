// Finding loops and blocks by name, and rebuilding the kernel around a change.
#include "schedule/primitives.h"

void refuse(Schedule *s, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *reason = format_list(s->c, pattern, arguments);
  va_end(arguments);
  if (s->step) syntax_fail(s->c, s->step, "%s", reason);
  fail(s->c, ERROR_INTERNAL, "%s", reason);
}

// Every loop and block, outermost first. What is inside a block or a branch cannot be scheduled.
static void gather(Context *c, StmtList list, Nest around, NestList *found) {
  FOR_EACH (stmt, list) {
    Nest nest = {stmt, stmt->kind == STMT_BLOCK ? &stmt->block : NULL, around.loops, around.facts};
    if (stmt->kind == STMT_LOOP || stmt->kind == STMT_BLOCK) PUSH(c, *found, nest);
    if (stmt->kind != STMT_LOOP) continue;
    PUSH(c, nest.loops, stmt);
    nest.facts = stmt_facts_inside(c, around.facts, stmt, 0);
    gather(c, stmt->loop.body, nest, found);
  }
}

static NestList all_nests(Schedule *s) {
  NestList found = {0};
  gather(s->c, s->kernel->body, (Nest){.facts = symbols_facts(s->c, s->kernel->sizes)}, &found);
  return found;
}

static Name name_of_unit(const Stmt *stmt) {
  return stmt->kind == STMT_LOOP ? stmt->loop.variable->name : stmt->block.name;
}

// The statement of `list` that is the named loop or block, or is a loop around it; or NULL.
static const Stmt *toward(StmtList list, StmtKind kind, Name name) {
  FOR_EACH (stmt, list) {
    if (stmt->kind == kind && name_of_unit(stmt) == name) return stmt;
    if (stmt->kind == STMT_LOOP && toward(stmt->loop.body, kind, name)) return stmt;
  }
  return NULL;
}

static Nest find(Schedule *s, StmtKind kind, Name name) {
  Context *c = s->c;
  Nest nest = {toward(s->kernel->body, kind, name), .facts = symbols_facts(c, s->kernel->sizes)};
  while (nest.stmt && (nest.stmt->kind != kind || name_of_unit(nest.stmt) != name)) {
    PUSH(c, nest.loops, nest.stmt);
    nest.facts = stmt_facts_inside(c, nest.facts, nest.stmt, 0);
    nest.stmt = toward(nest.stmt->loop.body, kind, name);
  }
  if (nest.stmt && kind == STMT_BLOCK) nest.block = &nest.stmt->block;
  if (nest.stmt) return nest;
  StringList others = {0};
  FOR_EACH (other, all_nests(s))
    if (other.stmt->kind == kind) PUSH(c, others, name_of_unit(other.stmt));
  const char *what = kind == STMT_LOOP ? "loop" : "block";
  refuse(s, "there is no %s `%s`; the %ss are %s", what, name, what, join(c, others, ", "));
}

Nest find_loop(Schedule *s, Name loop) { return find(s, STMT_LOOP, loop); }
Nest schedule_nest(Schedule *s, Name block) { return find(s, STMT_BLOCK, block); }

NestList nests_below(Schedule *s, const Stmt *stmt) {
  NestList below = {0};
  FOR_EACH (nest, all_nests(s))
    if (nest.block && (!stmt || nest.stmt == stmt || CONTAINS(nest.loops, stmt)))
      PUSH(s->c, below, nest);
  return below;
}

StmtList loops_inside(Schedule *s, const Nest *nest, Name loop) {
  if (!loop) return nest->loops;
  int at = INDEX_OF(nest->loops, find_loop(s, loop).stmt);
  if (at < 0) refuse(s, "block `%s` is not inside loop `%s`", nest->block->name, loop);
  return SLICE(nest->loops, at + 1, nest->loops.count);
}

const Stmt *with_body(Context *c, const Stmt *loop, StmtList body) {
  Loop copy = loop->loop;
  copy.body = body;
  return stmt_loop(c, copy);
}

// Statements off the path to `old` stay the same pointers, so that several can be replaced in turn.
static bool replace_in(Context *c, StmtList *list, const Stmt *old, StmtList replacement) {
  FOR_RANGE (i, list->count) {
    const Stmt *stmt = list->items[i];
    if (stmt != old) {
      StmtList body = stmt->kind == STMT_LOOP ? stmt->loop.body : (StmtList){0};
      if (!replace_in(c, &body, old, replacement)) continue;
      replacement = stmt_list(c, with_body(c, stmt, body));
    }
    StmtList rebuilt = SLICE(*list, 0, i);
    APPEND(c, rebuilt, replacement);
    APPEND(c, rebuilt, SLICE(*list, i + 1, list->count));
    *list = rebuilt;
    return true;
  }
  return false;
}

void replace_stmt(Schedule *s, const Stmt *old, StmtList replacement) {
  StmtList body = s->kernel->body;
  bool found = replace_in(s->c, &body, old, replacement);
  EXPECT(s->c, found);
  s->kernel = kernel_with_body(s->c, s->kernel, body);
}

void prepend_to(Schedule *s, Name loop, StmtList statements) {
  const Stmt *old = find_loop(s, loop).stmt;
  if (old->loop.kind == LOOP_VECTORIZED)
    refuse(s, "loop `%s` is vectorized, and can hold only its one block", loop);
  APPEND(s->c, statements, old->loop.body);
  replace_stmt(s, old, stmt_list(s->c, with_body(s->c, old, statements)));
}

const Stmt *wrap_in_loops(Context *c, StmtList loops, const Stmt *inner) {
  for (int i = loops.count - 1; i >= 0; i--)
    inner = with_body(c, loops.items[i], stmt_list(c, inner));
  return inner;
}

ExprList loop_variables(Context *c, StmtList loops) {
  ExprList variables = {0};
  FOR_EACH (loop, loops) PUSH(c, variables, loop->loop.variable);
  return variables;
}

ExprList loop_extents(Context *c, StmtList loops) {
  ExprList extents = {0};
  FOR_EACH (loop, loops) PUSH(c, extents, loop->loop.extent);
  return extents;
}

const Expr *fresh_variable(Schedule *s, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *wish = format_list(s->c, pattern, arguments);
  va_end(arguments);
  return expr_index_variable(s->c, namer_fresh(s->c, &s->names, wish));
}
