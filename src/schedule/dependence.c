// Legality. A block promises that its own instances are independent but for its reductions, and the
// primitives keep bindings one-to-one. So what is left to check is what passes between blocks,
// and what statements outside of blocks do; for that there is ir/races.h.
#include "ir/races.h"
#include "ir/spell.h"
#include "schedule/primitives.h"

// What the block writes that outlives one iteration of the loop.
static BufferList lasting_writes(Context *c, const Stmt *loop, const Block *block) {
  BufferList inside = {0}, lasting = {0};
  FOR_EACH (allocation, stmts_find(c, loop->loop.body, STMT_ALLOCATE))
    PUSH(c, inside, allocation->allocate.buffer);
  FOR_EACH (target, stmts_writes(c, block->body))
    if (!CONTAINS(inside, target->buffer)) PUSH_UNIQUE(c, lasting, target->buffer);
  return lasting;
}

// Whether nothing but blocks that are not opaque reads or writes.
static bool holds_only_blocks(StmtList list) {
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_PREFETCH || (stmt->kind == STMT_BLOCK && !stmt->block.opaque)) continue;
    if (stmt->kind == STMT_BLOCK || stmt->kind == STMT_BREAK) return false;
    for (int i = 0; stmt_expression(stmt, i); i++)
      if (!expr_is_pure(stmt_expression(stmt, i))) return false;
    for (int i = 0; stmt_body(stmt, i); i++)
      if (!holds_only_blocks(*stmt_body(stmt, i))) return false;
  }
  return true;
}

bool is_independent(Schedule *s, const Stmt *loop) {
  Context *c = s->c;
  if (!holds_only_blocks(loop->loop.body)) return false;
  StmtList blocks = stmts_find(c, loop->loop.body, STMT_BLOCK);
  FOR_EACH (stmt, blocks)
    FOR_EACH (buffer, lasting_writes(c, loop, &stmt->block)) {
      // A block promises nothing about a loop that binds none of its axes.
      if (!exprs_use(c, block_bindings(c, &stmt->block), loop->loop.variable) &&
          !expr_is(loop->loop.extent, 1))
        return false;
      FOR_EACH (other, blocks)
        if (other != stmt && stmts_touch(c, stmt_list(c, other), buffer)) return false;
    }
  return true;
}

const char *carried_dependence(Schedule *s, const Facts *facts, const Stmt *loop) {
  Context *c = s->c;
  Race race = race_find(c, facts, &loop->loop);
  if (race.first.element) return race_describe(c, race);
  FOR_EACH (atomic, stmts_find(c, loop->loop.body, STMT_ATOMIC))
    if (stmt_variable(atomic))
      return format(c, "`%s` counts what earlier iterations have added to `%s`",
                    stmt_variable(atomic)->name, spell_expr(c, stmt_target(atomic)));
  return NULL;
}

void require_counted(Schedule *s, const Stmt *loop, const char *action) {
  Context *c = s->c;
  if (stmts_break(loop->loop.body))
    refuse(s, "cannot %s `%s`: a `break` leaves it", action, name_of_loop(loop));
  FOR_EACH (load, expr_find(c, loop->loop.extent, EXPR_LOAD))
    if (CONTAINS(buffers_written(c, loop->loop.body), load->buffer))
      refuse(s, "cannot %s `%s`: its extent reads `%s`, which it writes", action,
             name_of_loop(loop), load->buffer->name);
}

void require_commutative(Schedule *s, const Block *block) {
  ExprKind combiner;
  if (!block_term(s->c, block, &combiner))
    refuse(s,
           "the result of block `%s` depends on the order of its updates; only +, *, min and max "
           "may be reordered",
           block->name);
}

bool is_shifted_loop(Context *c, const Block *block, const Expr *variable) {
  FOR_EACH (axis, block->axes)
    FOR_EACH (start, expr_find(c, axis.binding, EXPR_MIN))
      if (expr_uses(c, start, variable)) return true;
  return false;
}

void require_disjoint(Schedule *s, const Stmt *loop, const char *action) {
  Context *c = s->c;
  const Expr *variable = loop->loop.variable;
  require_counted(s, loop, action);
  FOR_EACH (nest, nests_below(s, loop))
    FOR_EACH (buffer, lasting_writes(c, loop, nest.block)) {
      if (block_reduces_over(c, nest.block, variable))
        refuse(s,
               "cannot %s `%s`: its iterations update the same elements of `%s`; rfactor(%s, %s) "
               "gives each its own",
               action, variable->name, buffer->name, nest.block->name, variable->name);
      if (is_shifted_loop(c, nest.block, variable))
        refuse(s, "cannot %s `%s`: its shifted tail writes some elements of `%s` twice", action,
               variable->name, buffer->name);
    }
  if (is_independent(s, loop)) return;
  Race race = race_find(c, find_loop(s, variable->name).facts, &loop->loop);
  if (race.first.element)
    refuse(s, "cannot %s `%s`: %s; a sum can use atomic_add, or rfactor", action, variable->name,
           race_describe(c, race));
}

void require_allocated_outside(Schedule *s, const Buffer *buffer, const Stmt *stmt) {
  FOR_EACH (allocation, stmts_find(s->c, stmt_list(s->c, stmt), STMT_ALLOCATE))
    if (allocation->allocate.buffer == buffer)
      refuse(s, "`%s` exists only further in", buffer->name);
}

static StmtList without_stmt(Context *c, const Facts *facts, const Stmt *stmt, void *unwanted) {
  (void)facts;
  return stmt == unwanted ? (StmtList){0} : stmt_list(c, stmt);
}

void require_sole_user(Schedule *s, const Nest *nest, const Stmt *stmt, const Buffer *buffer) {
  Context *c = s->c;
  StmtList rest = stmts_transform(c, NULL, stmt_list(c, stmt), without_stmt, (void *)nest->stmt);
  if (!stmts_touch(c, rest, buffer)) return;
  const char *user = "another statement";
  FOR_EACH (other, stmts_find(c, rest, STMT_BLOCK))
    if (stmts_touch(c, stmt_list(c, other), buffer))
      user = format(c, "block `%s`", other->block.name);
  refuse(s, "%s uses `%s` inside loop `%s`, while block `%s` is at work on it", user, buffer->name,
         name_of_loop(stmt), nest->block->name);
}

void require_elementwise(Schedule *s, const Buffer *buffer) {
  ExprList accesses = stmts_find_exprs(s->c, s->kernel->body, EXPR_ADDRESS);
  APPEND(s->c, accesses, stmts_find_exprs(s->c, s->kernel->body, EXPR_LOAD));
  FOR_EACH (access, accesses)
    if (access->buffer == buffer && (access->kind == EXPR_ADDRESS || access->lanes > 1))
      refuse(s, "`%s` is pinned by `%s`", buffer->name, spell_expr(s->c, access));
}

void require_init_inside(Schedule *s, const Nest *nest, const Buffer *buffer, Name loop) {
  if (!stmts_touch(s->c, nest->block->init, buffer)) return;
  FOR_EACH (outer, SLICE(nest->loops, 0, nest->loops.count - loops_inside(s, nest, loop).count))
    if (block_reduces_over(s->c, nest->block, outer->loop.variable))
      refuse(s, "the init of `%s` reads `%s` before loop `%s`", nest->block->name, buffer->name,
             name_of_loop(outer));
}

void require_steady_init(Schedule *s, const Block *block, const Stmt *loop) {
  Context *c = s->c;
  FOR_EACH (buffer, buffers_read(c, block->init))
    if (CONTAINS(buffers_written(c, loop->loop.body), buffer) &&
        !CONTAINS(buffers_written(c, block->init), buffer))
      refuse(s, "the init of `%s` reads `%s`, which loop `%s` writes", block->name, buffer->name,
             name_of_loop(loop));
}
