// Ways of taking statements apart and putting them together that several loop passes need.
#ifndef TENON_LOOP_STATEMENTS_H
#define TENON_LOOP_STATEMENTS_H

#include "ir/stmt.h"

// For a pass that edits the rest of a list as it goes.
static inline const Stmt *take_first(StmtList *list) {
  *list = (StmtList){list->items + 1, list->count - 1, NULL};
  return list->items[-1];
}

// Rebuilds `s` over changed bodies. Unlike `stmts_transform`, this leaves the descent to `change`,
// so that a pass can work from the top down.
typedef StmtList BodyChange(Context *c, const Facts *facts, StmtList body, void *data);
const Stmt *change_bodies(Context *c, const Facts *facts, const Stmt *s, BodyChange *change,
                          void *data);

// Gives new names to what the statements of `list` itself bind, so that other statements can follow
// it in one list.
StmtList rename_bindings(Context *c, Namer *namer, StmtList list);

StmtList stmts_joined(Context *c, StmtList first, StmtList second);
// The variables that they bind at any depth, but for those of loops.
ExprList stmts_lets(Context *c, StmtList list);
// Whether they allocate a global buffer that has no place yet.
bool stmts_need_scratch(Context *c, StmtList list);
BufferList outer_writes(Context *c, StmtList list); // what it writes and does not allocate
const Buffer *buffer_in_scope(Context *c, const Buffer *buffer, Scope scope);

// `body` under a condition: bare if that is true, and nothing if it is false or the body is empty.
StmtList guard(Context *c, const Expr *condition, StmtList body);
// The `if` without an `else` that is all of `list`, or NULL.
const Stmt *only_guard(StmtList list);

const Stmt *loop_with(Context *c, Loop loop, const Expr *extent, StmtList body);
// The iterations of `loop` from `begin` below `end`, counted from 0 again.
const Stmt *loop_slice(Context *c, Loop loop, const Expr *begin, const Expr *end);

#endif
