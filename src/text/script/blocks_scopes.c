// Prepares a script's names and scopes. Scripts reuse `i` and `acc` from nest to nest, and may
// declare a temporary long before the loop that needs it.
//
//   acc = 0.0                        for i in range(m):
//   for i in range(m):                   acc = allocate(float32[()], "local")
//       acc = x[i]; ...        ->        acc = x[i]; ...
//   for i in range(n):               for i_2 in range(n):
//       acc = y[i]; ...                  acc_2 = allocate(float32[()], "local"); ...
#include "text/script/blocks.h"

static bool touches(Context *c, const Stmt *s, const Buffer *buffer) {
  return accesses_of(c, stmt_list(c, s), buffer).count;
}

static bool is_private(const Former *f, StmtList list, const Buffer *buffer);

// Whether no value that the buffer has before the statements is read in them.
static bool starts_afresh(const Former *f, StmtList list, const Buffer *buffer) {
  FOR_EACH (s, list)
    if (touches(f->c, s, buffer))
      return stmt_overwrites(f, s, buffer) || is_private(f, list, buffer);
  return true;
}

// Whether only loops touch the buffer, and none of their iterations passes a value on in it.
static bool is_private(const Former *f, StmtList list, const Buffer *buffer) {
  FOR_EACH (s, list)
    if (touches(f->c, s, buffer) && (s->kind != STMT_LOOP || s->loop.kind != LOOP_SERIAL ||
                                     !starts_afresh(f, s->loop.body, buffer)))
      return false;
  return true;
}

// The list without its first touch of the buffer, if that only gives it a value to start from.
static StmtList without_first_value(Context *c, StmtList list, const Buffer *buffer) {
  FOR_RANGE (i, list.count) {
    const Stmt *s = list.items[i];
    if (!touches(c, s, buffer)) continue;
    if (s->kind != STMT_STORE || buffer->shape.count || !expr_is_pure(s->store.value)) break;
    StmtList rest = SLICE(list, 0, i);
    APPEND(c, rest, SLICE(list, i + 1, list.count));
    return rest;
  }
  return list;
}

static const Stmt *with_bodies(Context *c, const Stmt *s, BodyList bodies) {
  return bodies.count ? stmt_rebuild(c, s, stmt_expressions(c, s), bodies) : s;
}

static StmtList sink_allocations(const Former *f, StmtList list) {
  Context *c = f->c;
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = list.items[0];
    list = SLICE(list, 1, list.count);
    const Buffer *buffer = s->kind == STMT_ALLOCATE ? s->allocate.buffer : NULL;
    StmtList rest = buffer ? without_first_value(c, list, buffer) : list;
    if (!buffer || !is_private(f, rest, buffer)) {
      BodyList bodies = stmt_bodies(c, s);
      FOR_RANGE (i, bodies.count) bodies.items[i] = sink_allocations(f, bodies.items[i]);
      PUSH(c, result, with_bodies(c, s, bodies));
      continue;
    }
    list = (StmtList){0};
    FOR_EACH (later, rest) {
      StmtList body = stmt_list(c, s);
      if (touches(c, later, buffer)) {
        APPEND(c, body, later->loop.body);
        later = with_bodies(c, later, LIST_OF(c, BodyList, body));
      }
      PUSH(c, list, later);
    }
  }
  return result;
}

// The name, or a fresh one if it has been seen.
static Name own_name(Former *f, Namer *seen, Name name) {
  if (namer_has(seen, name)) name = namer_fresh(f->c, &f->names, name);
  namer_reserve(f->c, seen, name);
  return name;
}

static StmtList rename_variable(Context *c, StmtList list, const Expr *variable, Name name) {
  if (name == variable->name) return list;
  const Expr *renamed = expr_variable(c, name, variable->type, variable->lanes);
  list = stmts_substitute(c, list, LIST_OF(c, ExprList, variable), LIST_OF(c, ExprList, renamed));
  list = LIST_COPY(c, list);
  Stmt binder = *list.items[0];
  *(binder.kind == STMT_LOOP ? &binder.loop.variable : &binder.let.variable) = renamed;
  list.items[0] = CLONE(c, &binder);
  return list;
}

static StmtList rename_all(Former *f, Namer *seen, StmtList list, bool outermost) {
  Context *c = f->c;
  StmtList result = {0};
  for (; list.count; list = SLICE(list, 1, list.count)) {
    const Stmt *s = list.items[0];
    if (s->kind == STMT_LET) {
      list = rename_variable(c, list, s->let.variable, own_name(f, seen, s->let.variable->name));
    } else if (s->kind == STMT_ALLOCATE && !outermost) {
      Buffer draft = *s->allocate.buffer;
      draft.name = own_name(f, seen, draft.name);
      list = stmts_replace_buffer(c, list, s->allocate.buffer, buffer_make(c, draft));
    }
    s = list.items[0];
    if (s->kind == STMT_LOOP) {
      Name name = own_name(f, seen, s->loop.variable->name);
      s = rename_variable(c, stmt_list(c, s), s->loop.variable, name).items[0];
    }
    BodyList bodies = stmt_bodies(c, s);
    FOR_RANGE (i, bodies.count) bodies.items[i] = rename_all(f, seen, bodies.items[i], false);
    PUSH(c, result, with_bodies(c, s, bodies));
  }
  return result;
}

StmtList tidy_scopes(Former *f, StmtList body) {
  Context *c = f->c;
  if (!stmts_find_exprs(c, body, EXPR_ADDRESS).count) body = sink_allocations(f, body);
  Namer seen = {0};
  FOR_EACH (parameter, f->kernel->parameters) namer_reserve(c, &seen, parameter.buffer->name);
  FOR_EACH (s, body)
    if (s->kind == STMT_ALLOCATE) namer_reserve(c, &seen, s->allocate.buffer->name);
  return rename_all(f, &seen, body, true);
}
