// Turns each graph into a host function: a kernel of asserts and calls, over addresses in the
// inputs, the weights, the outputs and the workspace. The graph stays as one call of that function.
//
//   def main(x):                       def main_run(x, weights, y, workspace):
//       h = dense(x, w)                    main_guard(n)
//       y = relu(h)            =>          dense(address(x, 0), address(weights, 0),
//       return y                                 address(workspace, 0), n)
//                                          relu(address(workspace, 0), address(y, 0), n)
#include "lower/guards.h"
#include "lower/host.h"
#include "lower/passes.h"
#include "lower/program.h"
#include "lower/storage.h"

static const Buffer *declare(Host *host, const char *name, const Type *type, Role role, Side side) {
  Context *c = host->b->c;
  PUSH(c, host->parameters,
       storage_parameter(c, namer_fresh(c, &host->names, name), type, role, side));
  return LAST(host->parameters).buffer;
}

static const char *side_name(Context *c, int side, const char *name) {
  return side == SIDE_DEVICE ? format(c, "device_%s", name) : name;
}

static void declare_port(Host *host, const Value *value, const Type *type, Role role) {
  map_put(host->b->c, &host->buffers, value_storage(value),
          declare(host, value->name, type, role, sides_value(host->sides, value)));
}

static const Type *slot_type(Context *c) { return type_tensor(c, DTYPE_INT64, (ExprList){0}); }

static const Type *extents_type(Context *c, const Type *type) {
  return type_tensor(c, DTYPE_INT64, LIST_OF(c, ExprList, expr_index(c, type->shape.count)));
}

// Returns the parameters for the extents of the outputs that the function allocates.
static BufferList declare_outputs(Host *host, bool is_entry) {
  Context *c = host->b->c;
  ValueList allocated = {0};
  FOR_EACH (output, host->graph->outputs) {
    const Value *value = output.value, *storage = value_storage(value);
    if (value_is_constant(storage) || map_get(&host->buffers, storage) ||
        map_get(&host->slots, storage))
      fail(c, ERROR_INTERNAL, "'%s' has no memory of its own: run separate-outputs", value->name);
    const Type *type = type_plain(c, value->type);
    if (!is_entry || !late_has_type(c, host->late, type)) {
      declare_port(host, value, type, ROLE_OUTPUT);
      continue;
    }
    const char *name = format(c, "%s_slot", value->name);
    map_put(c, &host->slots, storage, declare(host, name, slot_type(c), ROLE_OUTPUT, SIDE_HOST));
    PUSH(c, allocated, value);
  }
  BufferList extents = {0};
  FOR_EACH (value, allocated)
    PUSH(c, extents,
         declare(host, format(c, "%s_shape", value->name), extents_type(c, value->type),
                 ROLE_OUTPUT, SIDE_HOST));
  return extents;
}

static BufferList declare_parameters(Host *host, bool is_entry) {
  Context *c = host->b->c;
  FOR_EACH (variable, host->late) namer_reserve(c, &host->names, variable->name);
  FOR_EACH (symbol, host->symbols) namer_reserve(c, &host->names, symbol.variable->name);
  FOR_EACH (input, host->graph->parameters) declare_port(host, input, input->type, ROLE_INPUT);
  const Type *weights = storage_type(c, expr_index(c, host->weights->bytes));
  FOR_RANGE (side, SIDES)
    if (host->workspaces[side].reads_weights)
      host->weights_buffers[side] =
          declare(host, side_name(c, side, "weights"), weights, ROLE_CONSTANT, (Side)side);
  BufferList extents = declare_outputs(host, is_entry);
  FOR_RANGE (side, SIDES)
    if (host->workspaces[side].used)
      host->workspace_buffers[side] =
          declare(host, side_name(c, side, "workspace"),
                  storage_type(c, host->workspaces[side].bytes), ROLE_SCRATCH, (Side)side);
  return extents;
}

const Expr *host_address(Host *host, const Value *value, Side side) {
  Context *c = host->b->c;
  const Value *storage = value_storage(value);
  const Buffer *port = map_get(&host->buffers, storage);
  if (port) return expr_address(c, port, value->type->layout.offset);

  const Expr *within = storage_bytes(c, value->type->element, value->type->layout.offset);
  const Buffer *block = map_get(&host->blocks, storage);
  if (block) return expr_address(c, block, within);
  if (value_is_constant(storage))
    return expr_address(c, host->weights_buffers[side],
                        expr_offset(c, within, weights_place(c, host->weights, storage)));
  return expr_address(c, host->workspace_buffers[side],
                      expr_add(c, map_get(&host->workspaces[side].offsets, storage), within));
}

ExprList host_addresses(Host *host, ValueList values) {
  ExprList addresses = {0};
  FOR_EACH (value, values)
    PUSH(host->b->c, addresses, host_address(host, value, sides_value(host->sides, value)));
  return addresses;
}

const Stmt *host_call(Host *host, const Kernel *kernel, ExprList addresses, Site site) {
  Builder *b = host->b;
  kernel = builder_kernel(b, kernel);
  FOR_EACH (size, kernel->sizes) PUSH(b->c, addresses, size.variable);
  return stmt_call(b->c, kernel, addresses, site);
}

static void add_starts(Context *c, ExprList *addresses, const Buffer *const buffers[SIDES]) {
  FOR_RANGE (side, SIDES)
    if (buffers[side]) PUSH(c, *addresses, expr_address(c, buffers[side], expr_index(c, 0)));
}

const Stmt *host_call_region(Host *host, const Kernel *region, ExprList inputs, ExprList outputs) {
  Context *c = host->b->c;
  ExprList addresses = inputs;
  add_starts(c, &addresses, host->weights_buffers);
  APPEND(c, addresses, outputs);
  add_starts(c, &addresses, host->workspace_buffers);
  return host_call(host, region, addresses, (Site){0});
}

static void lower_call(Host *host, const Binding *call) {
  Context *c = host->b->c;
  ExprList addresses = {0};
  FOR_EACH (value, binding_values(c, call)) {
    Side side = kernel_side(call->kernel, addresses.count);
    PUSH(c, addresses, host_address(host, value, side));
  }
  const Buffer *block = NULL;
  if (LAST(call->kernel->parameters).role == ROLE_SCRATCH) {
    Side side = kernel_side(call->kernel, addresses.count);
    const Expr *bytes = LAST(call->kernel->parameters).buffer->shape.items[0];
    if (late_has(c, host->late, bytes))
      block = host_allocate(host, "scratch", bytes, side, call->site);
    PUSH(c, addresses,
         block ? expr_address(c, block, expr_index(c, 0))
               : expr_address(c, host->workspace_buffers[side],
                              host->workspaces[side].scratch_offset));
  }
  host_add_step(host, stmt_list(c, host_call(host, call->kernel, addresses, call->site)),
                STEP_CALLS);
  if (block) host_release(host, block);
}

// The function starts with the checks that are not late.
static void lower_check(Host *host, const Binding *check) {
  Context *c = host->b->c;
  if (!late_has_check(c, host->late, check)) return;
  const Stmt *assertion = stmt_assert(c, check->check.condition, check->check.message);
  host_add_step(host, stmt_list(c, assertion), STEP_ASSERTS);
}

static void lower_binding(Host *host, const Binding *binding) {
  Context *c = host->b->c;
  switch (binding->kind) {
  case BINDING_KERNEL: lower_call(host, binding); break;
  case BINDING_IF: host_add_step(host, host_branch(host, binding), STEP_CALLS); break;
  case BINDING_LOOP: host_add_step(host, host_loop(host, binding), STEP_CALLS); break;
  case BINDING_CHECK: lower_check(host, binding); break;
  case BINDING_READ: host_read(host, binding); break;
  case BINDING_OPERATOR:
    fail(c, ERROR_INTERNAL, "%s is not a kernel: run expand-operators", binding->call.op->name);
  case BINDING_CALL:
    fail(c, ERROR_INTERNAL, "%s is not a kernel: run inline-functions", binding->callee->name);
  case BINDING_TUPLE:
  case BINDING_ITEM: fail(c, ERROR_INTERNAL, "a tuple has no address: run flatten-tuples");
  case BINDING_DATA:
  case BINDING_STORAGE:
  case BINDING_VIEW: break;
  }
}

// It is the one function that may not trust its sizes to be in range.
static StmtList call_guard(Host *host) {
  Context *c = host->b->c;
  ExprList sizes = {0};
  FOR_RANGE (side, SIDES) PUSH_UNIQUE(c, sizes, host->workspaces[side].bytes);
  StmtList guards = guards_for(c, host->graph, host->late, sizes);
  if (!guards.count) return guards;
  SymbolList unchecked = LIST_COPY(c, host->symbols);
  FOR_RANGE (i, host->graph->symbols.count)
    unchecked.items[i].low = 0, unchecked.items[i].high = INT64_MAX;
  const Kernel *guard = host_function(host, "guard", (ParameterList){0}, guards, unchecked);
  return stmt_list(c, host_call(host, guard, (ExprList){0}, (Site){0}));
}

static void lower_bindings(Host *host) {
  host_plan_blocks(host);
  FOR_EACH (binding, host->graph->bindings) {
    host_guard_tests(host, binding);
    host_allocate_blocks(host, binding);
    lower_binding(host, binding);
    host_release_blocks(host, binding);
  }
}

const Kernel *host_of_region(const Host *host, const Graph *region, const char *suffix) {
  Context *c = host->b->c;
  Host inner = {host->b,     region,           host->symbols,     host->weights,
                host->sides, host->workspaces, .late = host->late};
  declare_parameters(&inner, false);
  StmtList body = guards_of_checks(c, region, host->late);
  lower_bindings(&inner);
  APPEND(c, body, host_body(&inner));
  return host_function(&inner, suffix, inner.parameters, body, host->symbols);
}

static bool is_allocated(const Host *host, const Value *output) {
  return map_get(&host->slots, value_storage(output));
}

static void call_entry(Host *host, const Kernel *function) {
  Builder *b = host->b;
  Context *c = b->c;
  Binding entry = {BINDING_KERNEL, .arguments = b->graph.parameters,
                   .kernel = builder_kernel(b, function)};
  const Value *whole = host->weights->parts.count ? weights_bind(b, host->weights) : NULL;
  FOR_RANGE (side, SIDES)
    if (host->weights_buffers[side]) PUSH(c, entry.arguments, whole);
  ValueList outputs = graph_results(c, host->graph);
  FOR_EACH (buffer, kernel_outputs(c, function)) {
    const Value *old =
        entry.results.count < outputs.count ? outputs.items[entry.results.count] : NULL;
    APPEND(c, entry.results,
           old && !is_allocated(host, old)
               ? builder_draft(b, old->name, old->label, type_plain(c, old->type))
               : builder_draft(b, buffer->name, NULL, NULL));
  }
  const Value *const *results = builder_add(b, entry)->results.items;
  const Value *const *extents = results + outputs.count;
  FOR_EACH (old, outputs) {
    const Value *result = *results++;
    builder_replace(b, old,
                    is_allocated(host, old) ? host_receive(host, old, result, *extents++) : result);
  }
}

static void lower(Builder *b, const Graph *graph, void *weights) {
  Context *c = b->c;
  Sides sides = sides_of(c, graph);
  Workspace workspaces[SIDES];
  FOR_RANGE (side, SIDES)
    workspaces[side] = workspace_lay_out(c, graph, &sides, (Side)side, weights);
  SymbolList symbols = graph->symbols;
  PUSH(c, symbols, symbol_workers(c));
  Host host = {b, graph, symbols, weights, &sides, workspaces, .late = late_of(c, graph)};
  const Buffer *const *extents = declare_parameters(&host, true).items;
  StmtList body = call_guard(&host);
  lower_bindings(&host);
  FOR_EACH (output, graph_results(c, graph))
    if (is_allocated(&host, output)) host_store_shape(&host, *extents++, output->type);
  APPEND(c, body, host_body(&host));
  call_entry(&host, host_function(&host, "run", host.parameters, body, symbols));
}

static void drop(Builder *b, const Binding *old, void *data) { (void)b, (void)old, (void)data; }

static const Module *run(const PassContext *context, const Module *module) {
  Weights *weights = context->weights ? context->weights : NEW(context->c, Weights);
  weights_begin(context->c, weights, module);
  Rewriter rewriter = {.enter = lower, .visit = drop, .data = weights};
  return module_rewrite(context->c, module, rewriter);
}

static const char *find_graph(Context *c, const Module *module) {
  FOR_EACH (graph, module->graphs) {
    if (!program_call(graph))
      return format(c, "a graph `%s` that is not one call of a host function", graph->name);
  }
  return NULL;
}

const Pass pass_lower_graphs = {
    .name = "lower-graphs",
    .summary = "Turns each graph into a host function",
    .essential = true,
    .find_work = find_graph,
    .on_module = run,
};
