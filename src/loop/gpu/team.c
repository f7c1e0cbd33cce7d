// What the steps of lowering ask about bound loops, and about the threads of a block.
#include "loop/gpu/team.h"

#include <string.h>

static int axis_in(const char *group, const Stmt *s) {
  bool is_bound = s->kind == STMT_LOOP && s->loop.kind == LOOP_THREAD;
  size_t size = strlen(group);
  return is_bound && strncmp(s->loop.thread, group, size) == 0 ? s->loop.thread[size] - 'x' : -1;
}

int grid_axis(const Stmt *s) { return axis_in("blockIdx.", s); }
int thread_axis(const Stmt *s) { return axis_in("threadIdx.", s); }

const Stmt *bound_loop(Context *c, const char *group, int axis, const Expr *variable,
                       const Expr *extent, StmtList body) {
  Name thread = name_format(c, "%s.%c", group, 'x' + axis);
  return stmt_loop(c, (Loop){variable, extent, LOOP_THREAD, .thread = thread, .body = body});
}

int team_axes(const Team *team) {
  int axes = 0;
  FOR_RANGE (axis, AXES) axes |= (team->extents[axis] > 1) << axis;
  return axes;
}

ExprList team_variables(const Team *team, int axes) {
  ExprList variables = {0};
  FOR_RANGE (axis, AXES)
    if (axes >> axis & 1) PUSH(team->c, variables, team->variables[axis]);
  return variables;
}

int64_t team_size(const Team *team) {
  return team->extents[0] * team->extents[1] * team->extents[2];
}

bool needs_team(Context *c, const Stmt *s) {
  if (thread_axis(s) >= 0 || s->kind == STMT_BARRIER) return true;
  FOR_EACH (body, stmt_bodies(c, s))
    FOR_EACH (inner, body)
      if (needs_team(c, inner)) return true;
  return false;
}

const Expr *team_scalar(const Team *team, const char *wish, DType type, Scope scope) {
  Context *c = team->c;
  Buffer draft = {namer_fresh(c, team->namer, wish), type, .scope = scope};
  return expr_load(c, buffer_make(c, draft), (ExprList){0});
}
