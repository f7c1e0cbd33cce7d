// Finding loops and blocks by name, and rebuilding the kernel around a change.
#include "ir/spell.h"
#include "schedule/primitives.h"

void refuse(Schedule *s, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *reason = format_list(s->c, pattern, arguments);
  va_end(arguments);
  if (s->condition && !expr_is_constant(s->condition))
    reason = format(s->c, "where %s, %s", spell_expr(s->c, s->condition), reason);
  if (s->step) syntax_fail(s->c, s->step, "%s", reason);
  fail(s->c, s->is_trial ? ERROR_INVALID : ERROR_INTERNAL, "%s", reason);
}

// The argument of the step that spells the name, or else the step.
static const Syntax *spelling_of(const Syntax *within, Name name) {
  FOR_EACH (item, within->items) {
    const Syntax *value = item->kind == SYNTAX_KEYWORD ? item->value : item;
    if (value->kind == SYNTAX_LIST || value->kind == SYNTAX_TUPLE) value = spelling_of(value, name);
    if (value->word == name) return value;
  }
  return within;
}

void refuse_unknown(Schedule *s, const char *what, Name name, StringList known) {
  Context *c = s->c;
  if (s->step) s->step = spelling_of(s->step, name);
  refuse(s, "there is no %s `%s`; the %ss are %s%s", what, name, what,
         known.count ? join(c, known, ", ") : "none", suggest(c, name, known));
}

// What surrounds statement `at` of a list. A let that it uses pins it like a branch.
static Nest nest_at(Context *c, Nest around, StmtList list, int at) {
  around.stmt = list.items[at];
  around.block = around.stmt->kind == STMT_BLOCK ? &around.stmt->block : NULL;
  FOR_EACH (earlier, SLICE(list, 0, at))
    if (stmt_variable(earlier) && stmts_use(c, SLICE(list, at, at + 1), stmt_variable(earlier)))
      around.enclosed = around.loops.count;
  return around;
}

static Nest nest_inside(Context *c, Nest nest, int body) {
  nest.facts = stmt_facts_inside(c, nest.facts, nest.stmt, body);
  if (nest.stmt->kind == STMT_LOOP)
    PUSH(c, nest.loops, nest.stmt);
  else
    nest.enclosed = nest.loops.count;
  return nest;
}

// A body that may hold loops and blocks, or NULL after the last.
static const StmtList *open_body(const Stmt *stmt, int position) {
  return stmt->kind == STMT_BLOCK && !stmt->block.opaque ? NULL : stmt_body(stmt, position);
}

// Every loop and block, outermost first.
static void gather(Context *c, StmtList list, Nest around, NestList *found) {
  FOR_RANGE (at, list.count) {
    Nest nest = nest_at(c, around, list, at);
    if (nest.stmt->kind == STMT_LOOP || nest.block) PUSH(c, *found, nest);
    for (int i = 0; open_body(nest.stmt, i); i++)
      gather(c, *open_body(nest.stmt, i), nest_inside(c, nest, i), found);
  }
}

static NestList all_nests(Schedule *s) {
  NestList found = {0};
  gather(s->c, s->kernel->body, (Nest){.facts = s->facts}, &found);
  return found;
}

static Name name_of_unit(const Stmt *stmt) {
  return stmt->kind == STMT_LOOP ? stmt->loop.variable->name : stmt->block.name;
}

static const Stmt *unit_named(StmtList list, StmtKind kind, Name name) {
  FOR_EACH (stmt, list) {
    const Stmt *found = stmt->kind == kind && name_of_unit(stmt) == name ? stmt : NULL;
    for (int i = 0; !found && open_body(stmt, i); i++)
      found = unit_named(*open_body(stmt, i), kind, name);
    if (found) return found;
  }
  return NULL;
}

const Stmt *loop_named(Schedule *s, Name loop) {
  return unit_named(s->kernel->body, STMT_LOOP, loop);
}

static Nest descend(Context *c, StmtList list, Nest around, StmtKind kind, Name name) {
  int at = 0, body = 0;
  while (!unit_named(SLICE(list, at, at + 1), kind, name)) at++;
  Nest nest = nest_at(c, around, list, at);
  if (nest.stmt->kind == kind && name_of_unit(nest.stmt) == name) return nest;
  while (!unit_named(*open_body(nest.stmt, body), kind, name)) body++;
  return descend(c, *open_body(nest.stmt, body), nest_inside(c, nest, body), kind, name);
}

static Nest find(Schedule *s, StmtKind kind, Name name) {
  Context *c = s->c;
  Nest top = {.facts = s->facts};
  if (unit_named(s->kernel->body, kind, name)) return descend(c, s->kernel->body, top, kind, name);
  FOR_EACH (split, s->history.splits)
    if (kind == STMT_LOOP && split.loop == name)
      refuse(s, "loop `%s` has been split into `%s` and `%s`", name, split.outer, split.inner);
  StringList others = {0};
  FOR_EACH (other, all_nests(s))
    if (other.stmt->kind == kind) PUSH(c, others, name_of_unit(other.stmt));
  refuse_unknown(s, kind == STMT_LOOP ? "loop" : "block", name, others);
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
  int first = loop ? INDEX_OF(nest->loops, find_loop(s, loop).stmt) + 1 : 0;
  if (loop && !first) refuse(s, "block `%s` is not inside loop `%s`", nest->block->name, loop);
  if (first < nest->enclosed)
    refuse(s,
           "block `%s` depends on a test or a value inside of loop `%s`; choose a loop further in",
           nest->block->name, name_of_loop(nest->loops.items[nest->enclosed - 1]));
  return SLICE(nest->loops, first, nest->loops.count);
}

const Stmt *own_root(Context *c, const Nest *nest) {
  const Stmt *root = nest->stmt;
  ExprList bindings = block_bindings(c, nest->block);
  for (int i = nest->loops.count - 1; i >= 0; i--) {
    const Loop *loop = &nest->loops.items[i]->loop;
    if (loop->body.count != 1 || loop->body.items[0] != root) break;
    if (!exprs_use(c, bindings, loop->variable) && !expr_is(loop->extent, 1)) break;
    root = nest->loops.items[i];
  }
  return root;
}

const Stmt *top_of(const Nest *nest, StmtList inner) {
  return inner.count ? inner.items[0] : nest->stmt;
}

static StmtList list_holding(StmtList list, const Stmt *wanted) {
  if (CONTAINS(list, wanted)) return list;
  StmtList found = {0};
  FOR_EACH (stmt, list)
    for (int i = 0; !found.count && open_body(stmt, i); i++)
      found = list_holding(*open_body(stmt, i), wanted);
  return found;
}

StmtList statements_after(Schedule *s, const Stmt *stmt) {
  StmtList list = list_holding(s->kernel->body, stmt);
  return SLICE(list, INDEX_OF(list, stmt) + 1, list.count);
}

const Buffer *find_buffer(Schedule *s, Name name) {
  BufferList buffers = {0};
  FOR_EACH (parameter, s->kernel->parameters) PUSH(s->c, buffers, parameter.buffer);
  FOR_EACH (allocation, stmts_find(s->c, s->kernel->body, STMT_ALLOCATE))
    PUSH(s->c, buffers, allocation->allocate.buffer);
  StringList names = {0};
  FOR_EACH (buffer, buffers) {
    if (buffer->name == name) return buffer;
    PUSH_UNIQUE(s->c, names, buffer->name);
  }
  refuse_unknown(s, "buffer", name, names);
}

const Stmt *find_allocation(Schedule *s, const Buffer *buffer) {
  const Stmt *found = NULL;
  FOR_EACH (allocation, stmts_find(s->c, s->kernel->body, STMT_ALLOCATE)) {
    if (allocation->allocate.buffer != buffer) continue;
    if (found) refuse(s, "`%s` is allocated in more than one place", buffer->name);
    if (allocation->allocate.address) refuse(s, "`%s` lies in another buffer", buffer->name);
    found = allocation;
  }
  return found;
}

// Statements off the path to `old` stay the same pointers, so that several can be replaced in turn.
static bool replace_in(Context *c, StmtList *list, const Stmt *old, StmtList replacement) {
  FOR_RANGE (i, list->count) {
    const Stmt *stmt = list->items[i];
    if (stmt != old) {
      int at = 0;
      StmtList body = {0};
      for (; open_body(stmt, at); at++) {
        body = *open_body(stmt, at);
        if (replace_in(c, &body, old, replacement)) break;
      }
      if (!open_body(stmt, at)) continue;
      BodyList bodies = stmt_bodies(c, stmt);
      bodies.items[at] = body;
      replacement = stmt_list(c, stmt_rebuild(c, stmt, stmt_expressions(c, stmt), bodies));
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
  replace_stmt(s, old, stmt_list(s->c, loop_with_body(s->c, old, statements)));
}

const Stmt *wrap_in_loops(Context *c, StmtList loops, const Stmt *inner) {
  for (int i = loops.count - 1; i >= 0; i--)
    inner = loop_with_body(c, loops.items[i], stmt_list(c, inner));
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

const Expr *as_count(Schedule *s, const Facts *facts, const Expr *extent) {
  FOR_EACH (parameter, s->kernel->parameters)
    if (CONTAINS(parameter.buffer->shape, extent)) return extent;
  FOR_EACH (stmt, s->kernel->body)
    if (stmt->kind == STMT_ALLOCATE && CONTAINS(stmt->allocate.buffer->shape, extent))
      return extent;
  return prove_nonnegative(s->c, facts, extent) ? extent
                                                : expr_max(s->c, extent, expr_index(s->c, 0));
}
