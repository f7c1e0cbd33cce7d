// Reads a lowered graph.
#include "lower/program.h"

static void add_with_callees(Context *c, Program *program, Map *seen, const Kernel *kernel) {
  if (map_get(seen, kernel)) return;
  map_put(c, seen, kernel, kernel);
  if (kernel->kind == KERNEL_HOST)
    FOR_EACH (s, stmts_find(c, kernel->body, STMT_CALL))
      add_with_callees(c, program, seen, s->call.kernel);
  PUSH(c, program->kernels, kernel);
}

Program program_of(Context *c, const Module *module) {
  const Graph *graph = LAST(module->graphs);
  EXPECT(c, graph->bindings.count == 1 && LAST(graph->bindings)->kind == BINDING_KERNEL);
  const Binding *call = LAST(graph->bindings);
  Program program = {.graph = graph, .entry = call->kernel, .workspace_bytes = expr_index(c, 0)};

  FOR_EACH (s, program.entry->body)
    if (s->kind == STMT_CALL && !s->call.kernel->parameters.count) program.guard = s->call.kernel;
  FOR_EACH (parameter, program.entry->parameters) {
    const Buffer *buffer = parameter.buffer;
    if (parameter.role == ROLE_SCRATCH) program.workspace_bytes = buffer->shape.items[0];
    if (parameter.role != ROLE_CONSTANT) continue;
    program.weights = weights_parts(c, LAST(call->arguments));
    program.weight_bytes = buffer->shape.items[0]->constant.integer;
  }
  add_with_callees(c, &program, &(Map){0}, program.entry);
  return program;
}

StmtList program_calls(Context *c, const Kernel *kernel) {
  StmtList calls = {0};
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_CALL))
    if (s->call.kernel->kind == KERNEL_COMPUTE) PUSH(c, calls, s);
  return calls;
}
