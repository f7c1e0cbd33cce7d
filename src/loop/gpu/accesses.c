// Compares the accesses of two threads, as ir/races.h compares those of two iterations.
#include "loop/gpu/accesses.h"

#include "ir/conflict.h"
#include "ir/races_survey.h"
#include "loop/gpu/census.h"
#include "loop/statements.h"

enum { WORK_OF_A_PAIR = 1 << 15 };

ThreadProgram thread_program(Context *c, StmtList body, ExprList threads, ExprList extents) {
  ThreadProgram program = {.threads = threads, .extents = extents, .lets = stmts_lets(c, body)};
  FOR_EACH (target, stmts_writes(c, body)) PUSH_UNIQUE(c, program.changing, target->buffer);
  FOR_EACH (s, stmts_find(c, body, STMT_ALLOCATE)) {
    if (!s->allocate.address) continue;
    PUSH_UNIQUE(c, program.changing, s->allocate.buffer);
    PUSH_UNIQUE(c, program.changing, s->allocate.address->buffer);
  }
  return program;
}

static bool is_repeated(AccessList earlier, Access b) {
  FOR_EACH (a, earlier)
    if (a.buffer == b.buffer && a.writes >= b.writes && a.stmt->kind == STMT_STORE &&
        LISTS_EQUAL(a.indices, b.indices) && LISTS_EQUAL(a.guards, b.guards))
      return true;
  return false;
}

// Leaving out a guard is safe. Those about other variables rarely keep threads apart, as when they
// test for the edge of a tensor that a tile is copied from, and they make the search long.
static ExprList relevant_guards(Context *c, const ThreadProgram *program, Visit visit) {
  ExprList known = program->threads, guards = {0};
  FOR_EACH (index, visit.indices) expr_collect(c, index, EXPR_VARIABLE, &known);
  FOR_EACH (guard, visit.guards)
    FOR_EACH (term, expr_conjuncts(c, guard)) {
      ExprList variables = expr_find(c, term, EXPR_VARIABLE);
      bool is_relevant = true;
      FOR_EACH (variable, variables) is_relevant &= CONTAINS(known, variable);
      // A narrowed loop's extent is a minimum, of which one side may be enough.
      if (is_relevant || expr_find(c, term, EXPR_MIN).count) PUSH(c, guards, term);
    }
  return guards;
}

AccessList accesses_in(Context *c, const ThreadProgram *program, StmtList part) {
  Survey survey = {c, .work = INT64_MAX};
  FOR_EACH (buffer, program->changing) map_put(c, &survey.written, buffer, buffer);
  survey_iteration(&survey, &(Loop){expr_index_variable(c, "?"), expr_index(c, 1), .body = part});
  ExprList own = survey.own, ranges = {0};
  FOR_EACH (variable, program->lets) PUSH_UNIQUE(c, own, variable);
  APPEND(c, own, program->threads);
  FOR_RANGE (i, program->threads.count)
    PUSH(c, ranges, expr_within(c, program->threads.items[i], program->extents.items[i]));
  AccessList accesses = {0};
  FOR_EACH (visit, survey.visits) {
    Access access = {visit.touch.stmt, visit.memory, visit.touch.writes,
                     visit.indices,    ranges,       own};
    APPEND(c, access.guards, relevant_guards(c, program, visit));
    if (!is_repeated(accesses, access)) PUSH(c, accesses, access);
  }
  return accesses;
}

const Expr *variable_twin(Context *c, const Expr *variable) {
  return expr_variable(c, format(c, "%s'", variable->name), variable->type, variable->lanes);
}

bool threads_may_meet(Context *c, const Facts *facts, Access first, Access second,
                      ExprList variables, const Expr *premise) {
  ExprList twins = {0}, conditions = LIST_OF(c, ExprList, premise);
  FOR_EACH (variable, second.own) PUSH(c, twins, variable_twin(c, variable));
  // Where the strides themselves vary, equal addresses need not have equal indices.
  bool is_comparable = first.indices.count == second.indices.count;
  FOR_EACH (stride, first.buffer->strides) is_comparable &= !expr_uses_any(c, stride, second.own);
  FOR_RANGE (i, is_comparable ? first.indices.count : 0)
    PUSH(c, conditions,
         expr_eq(c, first.indices.items[i],
                 expr_substitute(c, second.indices.items[i], second.own, twins)));
  const Expr *differ = expr_bool(c, false);
  FOR_EACH (variable, variables) {
    const Expr *same = expr_eq(c, variable, variable_twin(c, variable));
    if (!CONTAINS(conditions, same)) differ = expr_or(c, differ, expr_unary(c, EXPR_NOT, same));
  }
  PUSH(c, conditions, differ);
  if (CONTAINS(conditions, expr_bool(c, false))) return false;
  Verdict verdict = is_comparable ? census_compare(c, first, second, variables) : VERDICT_NONE;
  if (verdict == VERDICT_APART) return false;
  // The census does not know the premise.
  bool may_help = false;
  FOR_EACH (variable, expr_find(c, premise, EXPR_VARIABLE))
    may_help |= exprs_use(c, first.indices, variable) || exprs_use(c, second.indices, variable);
  if (verdict == VERDICT_MAY_MEET && !may_help) return true;
  APPEND(c, conditions, first.guards);
  APPEND(c, conditions, exprs_substitute(c, second.guards, second.own, twins));
  return !conditions_conflict(c, facts, conditions, &(int64_t){WORK_OF_A_PAIR});
}
