// Questions about perfect nests, and about what statements do to buffers.
#include "text/script/blocks.h"

ExprList nest_variables(Context *c, const Nest *nest) {
  ExprList variables = {0};
  FOR_EACH (loop, nest->loops) PUSH(c, variables, loop.variable);
  return variables;
}

ExprList nest_extents(Context *c, const Nest *nest) {
  ExprList extents = {0};
  FOR_EACH (loop, nest->loops) PUSH(c, extents, loop.extent);
  return extents;
}

const Facts *nest_facts(const Former *f, const Nest *nest) {
  const Facts *facts = f->facts;
  FOR_EACH (loop, nest->loops) facts = facts_loop(f->c, facts, loop.variable, loop.extent);
  return facts;
}

StmtList nest_statements(Context *c, const Nest *nest) {
  if (nest->opaque) return stmt_list(c, nest->opaque);
  return block_statements(c, &(Block){.init = nest->init, .body = nest->stores});
}

const Expr *nest_target(const Nest *nest) { return LAST(nest->stores)->store.target; }

bool nest_coverage(const Former *f, const Nest *nest, const Expr *target, Coverage *coverage) {
  return access_coverage(f->c, f->facts, target, nest_variables(f->c, nest),
                         nest_extents(f->c, nest), coverage);
}

bool nest_reduces_over(Context *c, const Nest *nest, Loop loop) {
  const Expr *target = nest_target(nest);
  if (expr_uses(c, target, loop.variable)) return false;
  return !expr_is(loop.extent, 1) || CONTAINS(stmts_reads(c, nest->stores), target);
}

bool nest_reduces(Context *c, const Nest *nest) {
  FOR_EACH (loop, nest->loops)
    if (nest_reduces_over(c, nest, loop)) return true;
  return false;
}

bool nest_is_block(const Former *f, const Nest *nest) {
  Context *c = f->c;
  if (!nest->stores.count) return false;
  ExprList reads = stmts_reads(c, nest->stores);
  FOR_EACH (store, nest->stores) {
    const Expr *target = store->store.target;
    Coverage coverage;
    if (!nest_coverage(f, nest, target, &coverage) ||
        accesses_of(c, nest->stores, target->buffer).count > 1)
      return false;
    FOR_EACH (loop, nest->loops) {
      if (expr_uses(c, target, loop.variable) != expr_uses(c, nest_target(nest), loop.variable))
        return false;
      if (nest_reduces_over(c, nest, loop) &&
          (!CONTAINS(reads, target) || (loop.kind != LOOP_SERIAL && loop.kind != LOOP_UNROLLED)))
        return false;
    }
  }
  return true;
}

Nest nest_over(Former *f, const Buffer *buffer, Name name, const Expr **element) {
  Context *c = f->c;
  Nest nest = {.name = name};
  FOR_RANGE (i, buffer->shape.count) {
    Name loop = namer_fresh(c, &f->names, format(c, "%s.i%d", name, i));
    PUSH(c, nest.loops, (Loop){expr_index_variable(c, loop), .extent = buffer->shape.items[i]});
  }
  *element = expr_load(c, buffer, nest_variables(c, &nest));
  return nest;
}

ExprList accesses_of(Context *c, StmtList list, const Buffer *buffer) {
  ExprList accesses = {0};
  FOR_EACH (load, stmts_find_exprs(c, list, EXPR_LOAD))
    if (load->buffer == buffer) PUSH(c, accesses, load);
  return accesses;
}

bool stmts_disturb(Context *c, StmtList list, const Expr *e) {
  ExprList loads = expr_find(c, e, EXPR_LOAD);
  FOR_EACH (written, loads.count ? stmts_writes(c, list) : loads)
    FOR_EACH (load, loads)
      if (load->buffer == written->buffer) return true;
  return false;
}

// Whether `s`, within the loops of `around`, is sure to store to every element.
static bool stores_all(const Former *f, Nest around, const Stmt *s, const Buffer *buffer) {
  Context *c = f->c;
  if (s->kind == STMT_LOOP) {
    if (!expr_is_pure(s->loop.extent) ||
        expr_uses_any(c, s->loop.extent, nest_variables(c, &around)))
      return false;
    PUSH(c, around.loops, s->loop);
    FOR_EACH (inner, s->loop.body)
      if (stores_all(f, around, inner, buffer)) return true;
    return false;
  }
  Coverage coverage;
  return s->kind == STMT_STORE && s->store.target->lanes == 1 && stmt_target(s)->buffer == buffer &&
         nest_coverage(f, &around, stmt_target(s), &coverage) && coverage.whole &&
         coverage.variables.count == around.loops.count;
}

bool stmt_overwrites(const Former *f, const Stmt *s, const Buffer *buffer) {
  StmtList alone = stmt_list(f->c, s);
  FOR_EACH (read, stmts_reads(f->c, alone))
    if (read->buffer == buffer) return false;
  return !stmts_find(f->c, alone, STMT_BREAK).count && stores_all(f, (Nest){0}, s, buffer);
}
