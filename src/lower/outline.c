// Puts the steps of a host function together. Symbolic offsets get names, and a long function is
// cut into parts.
#include "base/integer.h"
#include "lower/host.h"

// A C compiler's time grows faster than the length of a function.
enum { STEPS_PER_FUNCTION = 200 };

void host_add_step(Host *host, StmtList body, HostStepKind kind) {
  if (body.count) PUSH(host->b->c, host->steps, (HostStep){kind, body, host->symbols});
}

const Kernel *host_function(Host *host, const char *suffix, ParameterList parameters, StmtList body,
                            SymbolList symbols) {
  Context *c = host->b->c;
  Kernel draft = {.name = name_format(c, "%s_%s", host->graph->name, suffix),
                  .kind = KERNEL_HOST,
                  .parameters = parameters,
                  .body = body};
  return kernel_close(c, draft, symbols);
}

typedef struct Offsets {
  Namer *namer;
  Map variables;
  StmtList lets;
} Offsets;

static const Expr *name_once(Context *c, Offsets *offsets, const Expr *e, const char *wish) {
  if (e->size == 1) return e;
  const Expr *variable = map_get(&offsets->variables, e);
  if (!variable) {
    variable = expr_index_variable(c, namer_fresh(c, offsets->namer, wish));
    map_put(c, &offsets->variables, e, variable);
    PUSH(c, offsets->lets, stmt_let(c, variable, e));
  }
  return variable;
}

static const Expr *name_part(Context *c, const Expr *e, void *offsets) {
  if (e->kind == EXPR_ADDRESS && !(e->value->holds & HOLDS_LOAD))
    return expr_address(c, e->buffer, name_once(c, offsets, e->value, "offset"));
  bool is_polynomial =
      e->kind == EXPR_ADD || e->kind == EXPR_SUB || e->kind == EXPR_MUL || e->kind == EXPR_NEG;
  if (is_polynomial || e->type != DTYPE_INDEX || !expr_is_pure(e)) return e;
  return name_once(c, offsets, e, "size");
}

// Computes each symbolic offset once, ahead of the calls. Spelled out at every call, offsets cost
// the C compiler more time than all the kernels do. None moves before an assert or a read.
static StmtList join_steps(Host *host, HostStepList steps) {
  Context *c = host->b->c;
  Offsets offsets = {.namer = &host->names};
  StmtList all = {0};
  for (int i = 0; i < steps.count;) {
    StmtList calls = {0};
    while (i < steps.count && steps.items[i].kind == STEP_CALLS) {
      APPEND(c, calls, steps.items[i].body);
      i++;
    }
    offsets.lets = (StmtList){0};
    calls = stmts_transform_exprs(c, calls, name_part, &offsets);
    APPEND(c, all, offsets.lets);
    APPEND(c, all, calls);
    if (i < steps.count) APPEND(c, all, steps.items[i].body);
    i++;
  }
  return all;
}

// The function's own parameters, and the blocks from before `body` that it touches.
static ParameterList part_parameters(Host *host, HostStepList before, StmtList body) {
  Context *c = host->b->c;
  BufferList touched = {0};
  FOR_EACH (address, stmts_find_exprs(c, body, EXPR_ADDRESS))
    PUSH_UNIQUE(c, touched, address->buffer);
  ParameterList parameters = {0};
  FOR_EACH (parameter, host->parameters)
    if (parameter.role != ROLE_SCRATCH) PUSH(c, parameters, parameter);
  FOR_EACH (step, before) {
    const Stmt *first = step.body.items[0];
    if (step.kind == STEP_DECLARES && CONTAINS(touched, first->allocate.buffer))
      PUSH(c, parameters, (Parameter){first->allocate.buffer, ROLE_OUTPUT});
  }
  FOR_EACH (parameter, host->parameters)
    if (parameter.role == ROLE_SCRATCH) PUSH(c, parameters, parameter);
  return parameters;
}

static bool declares(HostStepList steps) {
  FOR_EACH (step, steps)
    if (step.kind == STEP_DECLARES) return true;
  return false;
}

// A part that declares a symbol or a block calls all later parts, which are then in its scope.
static StmtList call_parts(Host *host, int begin) {
  Context *c = host->b->c;
  StmtList calls = {0};
  for (bool is_last = false; !is_last; begin += STEPS_PER_FUNCTION) {
    int end = (int)integer_min(begin + STEPS_PER_FUNCTION, host->steps.count);
    HostStepList steps = SLICE(host->steps, begin, end);
    StmtList body = join_steps(host, steps);
    is_last = end == host->steps.count || declares(steps);
    if (is_last && end < host->steps.count) APPEND(c, body, call_parts(host, end));
    ParameterList parameters = part_parameters(host, SLICE(host->steps, 0, begin), body);
    ExprList everything = {0};
    FOR_EACH (parameter, parameters)
      PUSH(c, everything, expr_address(c, parameter.buffer, expr_index(c, 0)));
    const Kernel *part = host_function(host, format(c, "part%d", begin / STEPS_PER_FUNCTION),
                                       parameters, body, host->steps.items[begin].symbols);
    PUSH(c, calls, host_call(host, part, everything, (Site){0}));
  }
  return calls;
}

StmtList host_body(Host *host) {
  if (host->steps.count <= STEPS_PER_FUNCTION) return join_steps(host, host->steps);
  return call_parts(host, 0);
}
