// Reads a lowered graph.
#include "lower/program.h"

#include "ir/builtin.h"
#include "lower/storage.h"

static void add_with_callees(Context *c, Program *program, Map *seen, const Kernel *kernel) {
  if (map_get(seen, kernel)) return;
  map_put(c, seen, kernel, kernel);
  if (kernel->kind == KERNEL_HOST)
    FOR_EACH (s, stmts_find(c, kernel->body, STMT_CALL))
      add_with_callees(c, program, seen, s->call.kernel);
  PUSH(c, program->kernels, kernel);
  if (!kernel->external) return;
  const char *function = kernel->external->function;
  if (external_is_builtin(function))
    PUSH_UNIQUE(c, program->libraries, builtin_find(c, function).library);
  else
    PUSH_UNIQUE(c, program->externals, name_of(c, function));
}

const Binding *program_call(const Graph *graph) {
  BindingList bindings = graph->bindings;
  if (!bindings.count || bindings.items[0]->kind != BINDING_KERNEL) return NULL;
  FOR_EACH (later, SLICE(bindings, 1, bindings.count))
    if (later->kind != BINDING_READ && later->kind != BINDING_STORAGE) return NULL;
  return bindings.items[0]->kernel->kind == KERNEL_HOST ? bindings.items[0] : NULL;
}

static SymbolList read_symbols(Context *c, const Program *program) {
  ExprList seen = symbols_variables(c, program->graph->symbols);
  PUSH(c, seen, symbol_workers(c).variable);
  SymbolList read = {0};
  FOR_EACH (kernel, program->kernels)
    FOR_EACH (size, kernel->sizes) {
      if (CONTAINS(seen, size.variable)) continue;
      PUSH(c, seen, size.variable);
      PUSH(c, read, size);
    }
  return read;
}

Program program_of(Context *c, const Module *module) {
  const Graph *graph = LAST(module->graphs);
  const Binding *call = program_call(graph);
  EXPECT(c, call);
  Program program = {.graph = graph, .entry = call->kernel};
  program.workspace_bytes = program.device_workspace_bytes = expr_index(c, 0);

  FOR_EACH (s, program.entry->body)
    if (s->kind == STMT_CALL && !s->call.kernel->parameters.count) program.guard = s->call.kernel;
  FOR_EACH (parameter, program.entry->parameters) {
    const Buffer *buffer = parameter.buffer;
    const Expr **workspace =
        buffer->scope == SCOPE_DEVICE ? &program.device_workspace_bytes : &program.workspace_bytes;
    if (parameter.role == ROLE_SCRATCH) *workspace = buffer->shape.items[0];
    if (parameter.role != ROLE_CONSTANT) continue;
    program.weights = weights_parts(c, LAST(call->arguments));
    program.weight_bytes = buffer->shape.items[0]->constant.integer;
  }
  add_with_callees(c, &program, &(Map){0}, program.entry);
  program.read = read_symbols(c, &program);
  return program;
}

Side program_port_side(const Program *program, int port) {
  const Kernel *entry = program->entry;
  FOR_RANGE (i, port + 1) port += entry->parameters.items[i].role == ROLE_CONSTANT;
  return kernel_side(entry, port);
}

const Expr *program_device_port_bytes(Context *c, const Program *program) {
  const Expr *bytes = expr_index(c, 0);
  FOR_EACH (parameter, program->entry->parameters) {
    const Buffer *port = parameter.buffer;
    if (port->scope == SCOPE_DEVICE &&
        (parameter.role == ROLE_INPUT || parameter.role == ROLE_OUTPUT))
      bytes = expr_add(c, bytes, storage_bytes(c, port->type, expr_product(c, port->shape)));
  }
  return bytes;
}

bool program_is_replayable(Context *c, const Program *program) {
  bool decides = false, has_host_port = false;
  FOR_EACH (kernel, program->kernels) {
    if (kernel->kind == KERNEL_HOST) {
      if (stmts_find(c, kernel->body, STMT_INSTRUCTION).count) return false; // it allocates
      decides |= stmts_find(c, kernel->body, STMT_ALLOCATE).count > 0;
      continue;
    }
    FOR_RANGE (i, kernel->parameters.count)
      if (kernel_side(kernel, i) == SIDE_HOST) return false;
  }
  FOR_RANGE (i, program->graph->parameters.count)
    has_host_port |= program_port_side(program, i) == SIDE_HOST;
  return !decides || !has_host_port;
}

StmtList program_calls(Context *c, const Kernel *kernel) {
  StmtList calls = {0};
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_CALL))
    if (s->call.kernel->kind == KERNEL_COMPUTE) PUSH(c, calls, s);
  return calls;
}

static const Expr *list_work(Context *c, StmtList list, Work *work);

static const Expr *branch_work(Context *c, const Stmt *s, Work *work) {
  const Expr *then = list_work(c, s->branch.then, work);
  const Expr *otherwise = list_work(c, s->branch.otherwise, work);
  if (then == otherwise) return then;
  if (!expr_is_pure(s->branch.condition)) return expr_max(c, then, otherwise);
  return expr_ternary(c, EXPR_SELECT, s->branch.condition, then, otherwise);
}

static const Expr *statement_work(Context *c, const Stmt *s, Work *work) {
  const Expr *none = expr_index(c, 0);
  if (s->kind == STMT_IF) return branch_work(c, s, work);
  if (s->kind == STMT_CALL) {
    const Kernel *callee = s->call.kernel;
    if (callee->kind == KERNEL_HOST) return list_work(c, callee->body, work);
    return callee->work ? callee->work : none;
  }
  if (s->kind != STMT_LOOP && s->kind != STMT_WHILE) return none;
  const Expr *once = list_work(c, *stmt_body(s, 0), work);
  if (s->kind == STMT_LOOP && expr_is_pure(s->loop.extent) && !stmts_break(s->loop.body))
    return expr_mul(c, once, expr_max(c, s->loop.extent, none));
  work->per_iteration = true;
  return once;
}

static const Expr *list_work(Context *c, StmtList list, Work *work) {
  const Expr *sum = expr_index(c, 0);
  for (int i = list.count; i--;) {
    const Stmt *s = list.items[i];
    bool is_alias = s->kind == STMT_LET && expr_is_pure(s->let.value);
    sum = is_alias ? expr_replace(c, sum, s->let.variable, s->let.value)
                   : expr_add(c, sum, statement_work(c, s, work));
  }
  return sum;
}

Work program_work(Context *c, const Program *program) {
  Work work = {0};
  const Expr *operations = list_work(c, program->entry->body, &work);
  work.operations = simplify(c, symbols_facts(c, program->graph->symbols), operations);
  return work;
}
