// Turns each graph into a host function: a kernel of asserts and calls, over addresses in the
// inputs, the weights, the outputs and the workspace. The graph stays as one call of that function.
//
//   def main(x):                       def main_run(x, weights, y, workspace):
//       h = dense(x, w)                    main_guard(n)
//       y = relu(h)            =>          dense(address(x, 0), address(weights, 0),
//       return y                                 address(workspace, 0), n)
//                                          relu(address(workspace, 0), address(y, 0), n)
#include "base/integer.h"
#include "lower/guards.h"
#include "lower/host.h"
#include "lower/passes.h"
#include "lower/storage.h"

// A C compiler's time grows faster than the length of a function.
enum { CALLS_PER_FUNCTION = 200 };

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

static void declare_parameters(Host *host) {
  Context *c = host->b->c;
  FOR_EACH (symbol, host->symbols) namer_reserve(c, &host->names, symbol.variable->name);
  FOR_EACH (input, host->graph->parameters) declare_port(host, input, input->type, ROLE_INPUT);
  const Type *weights = storage_type(c, expr_index(c, host->weights->bytes));
  FOR_RANGE (side, SIDES)
    if (host->workspaces[side].reads_weights)
      host->weights_buffers[side] =
          declare(host, side_name(c, side, "weights"), weights, ROLE_CONSTANT, (Side)side);
  FOR_EACH (output, host->graph->outputs) {
    const Value *value = output.value, *storage = value_storage(value);
    if (value_is_constant(storage) || map_get(&host->buffers, storage))
      fail(c, ERROR_INTERNAL, "'%s' has no memory of its own: run separate-outputs", value->name);
    declare_port(host, value, type_plain(c, value->type), ROLE_OUTPUT);
  }
  FOR_RANGE (side, SIDES)
    if (host->workspaces[side].used)
      host->workspace_buffers[side] =
          declare(host, side_name(c, side, "workspace"),
                  storage_type(c, host->workspaces[side].bytes), ROLE_SCRATCH, (Side)side);
}

const Expr *host_address(Host *host, const Value *value, Side side) {
  Context *c = host->b->c;
  const Value *storage = value_storage(value);
  const Buffer *port = map_get(&host->buffers, storage);
  if (port) return expr_address(c, port, value->type->layout.offset);

  const Expr *within = storage_bytes(c, value->type->element, value->type->layout.offset);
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

static const Stmt *lower_call(Host *host, const Binding *call) {
  Context *c = host->b->c;
  ExprList addresses = {0};
  FOR_EACH (value, binding_values(c, call)) {
    Side side = kernel_side(call->kernel, addresses.count);
    PUSH(c, addresses, host_address(host, value, side));
  }
  if (LAST(call->kernel->parameters).role == ROLE_SCRATCH) {
    Side side = kernel_side(call->kernel, addresses.count);
    PUSH(c, addresses,
         expr_address(c, host->workspace_buffers[side], host->workspaces[side].scratch_offset));
  }
  return host_call(host, call->kernel, addresses, call->site);
}

static StmtList lower_binding(Host *host, const Binding *binding) {
  Context *c = host->b->c;
  switch (binding->kind) {
  case BINDING_KERNEL: return stmt_list(c, lower_call(host, binding));
  case BINDING_IF: return host_branch(host, binding);
  case BINDING_LOOP: return host_loop(host, binding);
  case BINDING_OPERATOR:
    fail(c, ERROR_INTERNAL, "%s is not a kernel: run expand-operators", binding->call.op->name);
  case BINDING_CALL:
    fail(c, ERROR_INTERNAL, "%s is not a kernel: run inline-functions", binding->callee->name);
  case BINDING_TUPLE:
  case BINDING_ITEM: fail(c, ERROR_INTERNAL, "a tuple has no address: run flatten-tuples");
  case BINDING_CHECK:
  case BINDING_READ:
  case BINDING_DATA:
  case BINDING_STORAGE:
  case BINDING_VIEW: break;
  }
  return (StmtList){0};
}

static const Kernel *host_function(Host *host, const char *suffix, ParameterList parameters,
                                   StmtList body, SymbolList symbols) {
  Context *c = host->b->c;
  Kernel draft = {.name = name_format(c, "%s_%s", host->graph->name, suffix),
                  .kind = KERNEL_HOST,
                  .parameters = parameters,
                  .body = body};
  return kernel_close(c, draft, symbols);
}

// It is the one function that may not trust its sizes to be in range.
static StmtList call_guard(Host *host) {
  Context *c = host->b->c;
  ExprList sizes = {0};
  FOR_RANGE (side, SIDES) PUSH_UNIQUE(c, sizes, host->workspaces[side].bytes);
  StmtList guards = guards_for(c, host->graph, sizes);
  if (!guards.count) return guards;
  SymbolList unchecked = LIST_COPY(c, host->symbols);
  FOR_RANGE (i, host->graph->symbols.count)
    unchecked.items[i].low = 0, unchecked.items[i].high = INT64_MAX;
  const Kernel *guard = host_function(host, "guard", (ParameterList){0}, guards, unchecked);
  return stmt_list(c, host_call(host, guard, (ExprList){0}, (Site){0}));
}

typedef struct Offsets {
  Namer namer;
  Map variables;
  StmtList lets;
} Offsets;

static const Expr *name_once(Context *c, Offsets *offsets, const Expr *e, const char *wish) {
  if (e->size == 1) return e;
  const Expr *variable = map_get(&offsets->variables, e);
  if (!variable) {
    variable = expr_index_variable(c, namer_fresh(c, &offsets->namer, wish));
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
// the C compiler more time than all the kernels do.
static StmtList name_offsets(Host *host, StmtList calls) {
  Context *c = host->b->c;
  Kernel function = {.parameters = host->parameters, .sizes = host->symbols, .body = calls};
  Offsets offsets = {.namer = kernel_namer(c, &function)};
  calls = stmts_transform_exprs(c, calls, name_part, &offsets);
  APPEND(c, offsets.lets, calls);
  return offsets.lets;
}

static StmtList join_steps(Host *host, BodyList steps) {
  StmtList all = {0};
  FOR_EACH (step, steps) APPEND(host->b->c, all, step);
  return name_offsets(host, all);
}

static StmtList lower_bindings(Host *host) {
  Context *c = host->b->c;
  BodyList steps = {0};
  FOR_EACH (binding, host->graph->bindings) {
    StmtList step = lower_binding(host, binding);
    if (step.count) PUSH(c, steps, step);
  }
  if (steps.count <= CALLS_PER_FUNCTION) return join_steps(host, steps);
  ExprList everything = {0};
  FOR_EACH (parameter, host->parameters)
    PUSH(c, everything, expr_address(c, parameter.buffer, expr_index(c, 0)));
  StmtList parts = {0};
  for (int begin = 0; begin < steps.count; begin += CALLS_PER_FUNCTION) {
    int end = (int)integer_min(begin + CALLS_PER_FUNCTION, steps.count);
    const Kernel *part = host_function(host, format(c, "part%d", parts.count), host->parameters,
                                       join_steps(host, SLICE(steps, begin, end)), host->symbols);
    PUSH(c, parts, host_call(host, part, everything, (Site){0}));
  }
  return parts;
}

const Kernel *host_of_region(const Host *host, const Graph *region, const char *suffix) {
  Context *c = host->b->c;
  Host inner = {host->b,       region,      host->symbols,
                host->weights, host->sides, .workspaces = host->workspaces};
  declare_parameters(&inner);
  StmtList body = guards_of_checks(c, region);
  APPEND(c, body, lower_bindings(&inner));
  return host_function(&inner, suffix, inner.parameters, body, inner.symbols);
}

static void lower(Builder *b, const Graph *graph, void *weights) {
  Context *c = b->c;
  Sides sides = sides_of(c, graph);
  Workspace workspaces[SIDES];
  FOR_RANGE (side, SIDES)
    workspaces[side] = workspace_lay_out(c, graph, &sides, (Side)side, weights);
  Host host = {b, graph, graph->symbols, weights, &sides, .workspaces = workspaces};
  PUSH(c, host.symbols, symbol_workers(c));
  declare_parameters(&host);
  StmtList body = call_guard(&host);
  APPEND(c, body, lower_bindings(&host));

  Binding entry = {.kind = BINDING_KERNEL, .arguments = b->graph.parameters};
  entry.kernel =
      builder_kernel(b, host_function(&host, "run", host.parameters, body, host.symbols));
  const Value *whole = host.weights->parts.count ? weights_bind(b, host.weights) : NULL;
  FOR_RANGE (side, SIDES)
    if (host.weights_buffers[side]) PUSH(c, entry.arguments, whole);
  FOR_EACH (output, graph->outputs) {
    const Value *old = output.value;
    APPEND(c, entry.results, builder_draft(b, old->name, old->label, type_plain(c, old->type)));
  }
  ValueList results = builder_add(b, entry)->results;
  FOR_RANGE (i, results.count) builder_replace(b, graph->outputs.items[i].value, results.items[i]);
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
    const Binding *only = graph->bindings.count == 1 ? graph->bindings.items[0] : NULL;
    if (!only || only->kind != BINDING_KERNEL || only->kernel->kind != KERNEL_HOST)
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
