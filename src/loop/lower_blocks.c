// Replaces blocks by plain statements. An init gets a nest of its own before the first reduction
// loop, and each term of a predicate is tested just inside the innermost loop that it uses.
//
//   for k in range(n):                                  for i in unroll(4):
//       for i in unroll(4):                                 if i < m:
//           with block(..., where=i < m):                       y[i] = 0
//               with init():                    ->      for k in range(n):
//                   y[r] = 0                                for i in unroll(4):
//               y[r] = y[r] + x[r, s]                           if i < m:
//                                                                   y[i] = y[i] + x[i, k]
#include "ir/block.h"
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

// An init on its way out to its block's first reduction loop.
typedef struct Init {
  ExprList reduction_loops; // their variables, outermost first
  StmtList nest;
} Init;

typedef LIST(Init) InitList;

typedef struct Lowering {
  Namer namer;
  ExprList loops; // the variables of the enclosing loops
  InitList inits; // those that have left the statements just lowered
} Lowering;

// Such a statement can go under the guard of its neighbours.
static bool has_no_effect(const Stmt *s) {
  return s->kind == STMT_ALLOCATE || s->kind == STMT_PREFETCH ||
         (s->kind == STMT_LET && expr_is_pure(s->let.value));
}

static ExprList guard_terms(Context *c, const Stmt *s) {
  const Stmt *test = only_guard(stmt_list(c, s));
  return test ? expr_conjuncts(c, test->branch.condition) : (ExprList){0};
}

// The terms that guard all the work in `list`, and that can be tested before it.
static ExprList common_terms(Context *c, StmtList list) {
  ExprList common = {0}, declared = {0};
  bool first = true;
  FOR_EACH (s, list) {
    if (s->kind == STMT_LET) PUSH(c, declared, s->let.variable);
    if (has_no_effect(s)) continue;
    ExprList still = {0};
    FOR_EACH (term, guard_terms(c, s))
      if (first ? expr_is_pure(term) && !expr_uses_any(c, term, declared) : CONTAINS(common, term))
        PUSH(c, still, term);
    common = still;
    first = false;
  }
  return common;
}

static StmtList without_terms(Context *c, Namer *namer, StmtList list, ExprList terms) {
  if (!terms.count) return list;
  StmtList result = {0};
  FOR_RANGE (i, list.count) {
    const Stmt *s = list.items[i];
    if (has_no_effect(s)) {
      PUSH(c, result, s);
      continue;
    }
    ExprList rest = {0};
    FOR_EACH (term, guard_terms(c, s))
      if (!CONTAINS(terms, term)) PUSH(c, rest, term);
    StmtList bare = guard(c, expr_all(c, rest), s->branch.then);
    APPEND(c, result, i + 1 < list.count ? rename_bindings(c, namer, bare) : bare);
  }
  return result;
}

// The loop over `body`, with the guards that do not depend on it tested outside.
static StmtList loop_under_guards(Context *c, Lowering *l, Loop loop, StmtList body) {
  ExprList common = common_terms(c, body), inside = {0}, outside = {0};
  FOR_EACH (term, common) {
    if (expr_uses(c, term, loop.variable))
      PUSH(c, inside, term);
    else
      PUSH(c, outside, term);
  }
  body = guard(c, expr_all(c, inside), without_terms(c, &l->namer, body, common));
  return guard(c, expr_all(c, outside), stmt_list(c, loop_with(c, loop, loop.extent, body)));
}

static StmtList lower_list(Context *c, Lowering *l, StmtList list);

static StmtList lower_block(Context *c, Lowering *l, const Block *block) {
  ExprList variables = block_variables(c, block), bindings = block_bindings(c, block);
  Init init = {.nest = stmts_substitute(c, block->init, variables, bindings)};
  FOR_EACH (variable, l->loops)
    if (block_reduces_over(c, block, variable)) PUSH(c, init.reduction_loops, variable);

  StmtList body = {0};
  if (!init.reduction_loops.count) {
    body = rename_bindings(c, &l->namer, init.nest);
  } else if (init.nest.count) {
    init.nest = guard(c, condition_without(c, block->predicate, init.reduction_loops), init.nest);
    PUSH(c, l->inits, init);
  }
  APPEND(c, body, lower_list(c, l, stmts_substitute(c, block->body, variables, bindings)));
  return guard(c, block->predicate, body);
}

static StmtList lower_loop(Context *c, Lowering *l, Loop loop) {
  InitList earlier = l->inits;
  ExprList outer = l->loops;
  l->inits = (InitList){0};
  PUSH(c, l->loops, loop.variable);
  StmtList body = lower_list(c, l, loop.body), result = {0};
  l->loops = outer;

  FOR_EACH (init, l->inits) {
    if (init.reduction_loops.items[0] == loop.variable) {
      APPEND(c, result, rename_bindings(c, &l->namer, init.nest));
      continue;
    }
    if (!CONTAINS(init.reduction_loops, loop.variable))
      init.nest = loop_under_guards(c, l, loop, init.nest);
    PUSH(c, earlier, init);
  }
  l->inits = earlier;
  APPEND(c, result, loop_under_guards(c, l, loop, body));
  return result;
}

// The inits from `first` on have come out of a branch, and take its condition with them.
static void guard_inits(Context *c, Lowering *l, int first, const Expr *condition) {
  for (Init *init = l->inits.items + first; first < l->inits.count; first++, init++)
    init->nest = guard(c, condition_without(c, condition, init->reduction_loops), init->nest);
}

static StmtList lower_branch(Context *c, Lowering *l, const Stmt *s) {
  int first = l->inits.count;
  StmtList then = lower_list(c, l, s->branch.then);
  guard_inits(c, l, first, s->branch.condition);
  first = l->inits.count;
  StmtList otherwise = lower_list(c, l, s->branch.otherwise);
  guard_inits(c, l, first, expr_unary(c, EXPR_NOT, s->branch.condition));
  return stmt_list(c, stmt_if(c, s->branch.condition, then, otherwise));
}

// An init that leaves `list` takes along the lets that it uses.
static void carry_lets(Context *c, Init *init, StmtList list) {
  for (int i = list.count - 1; i >= 0; i--) {
    const Stmt *s = list.items[i];
    if (s->kind != STMT_LET || !stmts_use(c, init->nest, s->let.variable)) continue;
    StmtList nest = stmt_list(c, s);
    APPEND(c, nest, init->nest);
    init->nest = nest;
  }
}

static StmtList lower_list(Context *c, Lowering *l, StmtList list) {
  StmtList result = {0};
  FOR_RANGE (i, list.count) {
    const Stmt *s = list.items[i];
    int first = l->inits.count;
    if (s->kind == STMT_BLOCK) {
      StmtList plain = lower_block(c, l, &s->block);
      APPEND(c, result, i + 1 < list.count ? rename_bindings(c, &l->namer, plain) : plain);
    } else if (s->kind == STMT_LOOP) {
      APPEND(c, result, lower_loop(c, l, s->loop));
    } else if (s->kind == STMT_IF) {
      APPEND(c, result, lower_branch(c, l, s));
    } else if (s->kind == STMT_WHILE) {
      PUSH(c, result, stmt_while(c, s->repeat.condition, lower_list(c, l, s->repeat.body)));
    } else {
      PUSH(c, result, s);
    }
    for (; first < l->inits.count; first++)
      carry_lets(c, &l->inits.items[first], SLICE(list, 0, i));
  }
  return result;
}

static const Kernel *lower_blocks(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Lowering lowering = {.namer = kernel_namer(c, kernel)};
  return kernel_with_body(c, kernel, lower_list(c, &lowering, kernel->body));
}

static const char *find_block(Context *c, const Module *module) {
  FOR_EACH (kernel, module_running_kernels(c, module))
    if (stmts_find(c, kernel->body, STMT_BLOCK).count)
      return format(c, "a block in `%s`", kernel->name);
  return NULL;
}

const Pass pass_lower_blocks = {
    .name = "lower-blocks",
    .summary = "Replaces blocks by plain statements",
    .essential = true,
    .find_work = find_block,
    .on_kernel = lower_blocks,
};
