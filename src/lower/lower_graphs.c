// Turns each graph into a host function: a kernel of asserts and calls, over addresses in the
// inputs, the weights, the outputs and the workspace. The graph stays as one call of that function.
//
//   def main(x):                       def main_run(x, weights, y, workspace):
//       h = dense(x, w)                    main_guard(n)
//       y = relu(h)            =>          dense(address(x, 0), address(weights, 0),
//       return y                                 address(workspace, 0), n)
//                                          relu(address(workspace, 0), address(y, 0), n)
//
// The workspace holds the graph's temporary storages end to end, of which plan-memory leaves one.
// After them comes the scratch, which all calls share: only one runs at a time.
#include "base/integer.h"
#include "lower/guards.h"
#include "lower/passes.h"
#include "lower/storage.h"
#include "lower/weights.h"

// A C compiler's time grows faster than the length of a function.
enum { CALLS_PER_FUNCTION = 200 };

typedef struct Lowering {
  Builder *b;
  const Graph *graph;
  SymbolList symbols; // the graph's, then `workers`
  Weights *weights;
  Map outputs;
  Map offsets; // of temporary storages, in bytes
  const Expr *scratch_offset, *workspace_bytes;

  ParameterList parameters;
  Map buffers; // the parameter that holds each input, and each output's storage
  const Buffer *weights_buffer, *workspace_buffer;
} Lowering;

static const Expr *scratch_bytes(Context *c, const Kernel *kernel) {
  const Parameter last = LAST(kernel->parameters);
  return last.role == ROLE_SCRATCH ? last.buffer->shape.items[0] : expr_index(c, 0);
}

static void lay_out(Lowering *l, BindingList calls) {
  Context *c = l->b->c;
  const Facts *facts = symbols_facts(c, l->symbols);
  FOR_EACH (binding, l->graph->bindings)
    if (binding->kind == BINDING_CHECK) facts = facts_assume(c, facts, binding->check.condition);

  const Expr *end = expr_index(c, 0), *scratch = end;
  ExprList scratches = LIST_OF(c, ExprList, scratch);
  FOR_EACH (call, calls) {
    PUSH_UNIQUE(c, scratches, scratch_bytes(c, call->kernel));
    FOR_EACH (operand, binding_values(c, call)) {
      const Value *storage = value_storage(operand);
      if (value_is_constant(storage)) weights_place(c, l->weights, storage);
      if (!storage_is_temporary(&l->outputs, storage) || map_get(&l->offsets, storage)) continue;
      map_put(c, &l->offsets, storage, end);
      end = expr_add(c, end, storage_align(c, storage_size(c, facts, storage->type)));
    }
  }
  FOR_EACH (bytes, scratches) scratch = simplify(c, facts, expr_max(c, scratch, bytes));
  l->scratch_offset = end;
  l->workspace_bytes = expr_add(c, end, scratch);
}

static const Buffer *declare(Lowering *l, Namer *namer, const char *name, const Type *type,
                             Role role) {
  Context *c = l->b->c;
  PUSH(c, l->parameters, storage_parameter(c, namer_fresh(c, namer, name), type, role));
  return LAST(l->parameters).buffer;
}

static const Type *dense_type(Context *c, const Value *value) {
  return type_tensor(c, value->type->element, value->type->shape);
}

static void declare_parameters(Lowering *l, BindingList calls) {
  Context *c = l->b->c;
  Namer namer = {0};
  FOR_EACH (symbol, l->symbols) namer_reserve(c, &namer, symbol.variable->name);
  FOR_EACH (input, l->graph->parameters)
    map_put(c, &l->buffers, input, declare(l, &namer, input->name, input->type, ROLE_INPUT));
  if (l->weights->parts.count) {
    const Type *type = storage_type(c, expr_index(c, l->weights->bytes));
    l->weights_buffer = declare(l, &namer, "weights", type, ROLE_CONSTANT);
  }
  FOR_EACH (output, l->graph->outputs) {
    const Value *value = output.value, *storage = value_storage(value);
    if (value_is_constant(storage) || map_get(&l->buffers, storage))
      fail(c, ERROR_INTERNAL, "'%s' has no memory of its own: run separate-outputs", value->name);
    map_put(c, &l->buffers, storage,
            declare(l, &namer, value->name, dense_type(c, value), ROLE_OUTPUT));
  }
  // Even empty tensors need an address.
  bool needed = false;
  FOR_EACH (call, calls) {
    needed |= LAST(call->kernel->parameters).role == ROLE_SCRATCH;
    FOR_EACH (operand, binding_values(c, call))
      needed |= map_get(&l->offsets, value_storage(operand)) != NULL;
  }
  if (needed)
    l->workspace_buffer =
        declare(l, &namer, "workspace", storage_type(c, l->workspace_bytes), ROLE_SCRATCH);
}

static const Expr *address_of(Lowering *l, const Value *value) {
  Context *c = l->b->c;
  const Value *storage = value_storage(value);
  const Buffer *port = map_get(&l->buffers, storage);
  if (port) return expr_address(c, port, value->type->layout.offset);

  const Expr *within = storage_bytes(c, value->type->element, value->type->layout.offset);
  if (value_is_constant(storage))
    return expr_address(c, l->weights_buffer,
                        expr_offset(c, within, weights_place(c, l->weights, storage)));
  return expr_address(c, l->workspace_buffer, expr_add(c, map_get(&l->offsets, storage), within));
}

static const Stmt *make_call(Builder *b, const Kernel *kernel, ExprList addresses, Site site) {
  kernel = builder_kernel(b, kernel);
  FOR_EACH (size, kernel->sizes) PUSH(b->c, addresses, size.variable);
  return stmt_call(b->c, kernel, addresses, site);
}

static const Stmt *lower_call(Lowering *l, const Binding *call) {
  Context *c = l->b->c;
  ExprList addresses = {0};
  FOR_EACH (operand, binding_values(c, call)) PUSH(c, addresses, address_of(l, operand));
  if (LAST(call->kernel->parameters).role == ROLE_SCRATCH)
    PUSH(c, addresses, expr_address(c, l->workspace_buffer, l->scratch_offset));
  return make_call(l->b, call->kernel, addresses, call->site);
}

static const Kernel *host_function(Lowering *l, const char *suffix, ParameterList parameters,
                                   StmtList body, SymbolList symbols) {
  Context *c = l->b->c;
  Kernel draft = {.name = name_format(c, "%s_%s", l->graph->name, suffix),
                  .kind = KERNEL_HOST,
                  .parameters = parameters,
                  .body = body};
  return kernel_close(c, draft, symbols);
}

// It is the one function that may not trust its sizes to be in range.
static StmtList call_guard(Lowering *l) {
  Context *c = l->b->c;
  StmtList guards = guards_for(c, l->graph, l->workspace_bytes);
  if (!guards.count) return guards;
  SymbolList unchecked = LIST_COPY(c, l->symbols);
  FOR_RANGE (i, l->graph->symbols.count)
    unchecked.items[i].low = 0, unchecked.items[i].high = INT64_MAX;
  const Kernel *guard = host_function(l, "guard", (ParameterList){0}, guards, unchecked);
  return stmt_list(c, make_call(l->b, guard, (ExprList){0}, (Site){0}));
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
  if (e->kind == EXPR_ADDRESS)
    return expr_address(c, e->buffer, name_once(c, offsets, e->value, "offset"));
  bool is_polynomial =
      e->kind == EXPR_ADD || e->kind == EXPR_SUB || e->kind == EXPR_MUL || e->kind == EXPR_NEG;
  return is_polynomial || e->type != DTYPE_INDEX ? e : name_once(c, offsets, e, "size");
}

// Computes each symbolic offset once, ahead of the calls. Spelled out at every call, offsets cost
// the C compiler more time than all the kernels do.
static StmtList name_offsets(Lowering *l, StmtList calls) {
  Context *c = l->b->c;
  Kernel function = {.parameters = l->parameters, .sizes = l->symbols};
  Offsets offsets = {.namer = kernel_namer(c, &function)};
  calls = stmts_transform_exprs(c, calls, name_part, &offsets);
  APPEND(c, offsets.lets, calls);
  return offsets.lets;
}

static StmtList outline(Lowering *l, StmtList calls) {
  Context *c = l->b->c;
  if (calls.count <= CALLS_PER_FUNCTION) return name_offsets(l, calls);
  ExprList everything = {0};
  FOR_EACH (parameter, l->parameters)
    PUSH(c, everything, expr_address(c, parameter.buffer, expr_index(c, 0)));
  StmtList parts = {0};
  for (int begin = 0; begin < calls.count; begin += CALLS_PER_FUNCTION) {
    int end = (int)integer_min(begin + CALLS_PER_FUNCTION, calls.count);
    const Kernel *part = host_function(l, format(c, "part%d", parts.count), l->parameters,
                                       name_offsets(l, SLICE(calls, begin, end)), l->symbols);
    PUSH(c, parts, make_call(l->b, part, everything, (Site){0}));
  }
  return parts;
}

static BindingList find_calls(Context *c, const Graph *graph) {
  BindingList calls = {0};
  FOR_EACH (binding, graph->bindings) {
    if (binding->kind == BINDING_OPERATOR)
      fail(c, ERROR_INTERNAL, "%s is not a kernel: run expand-operators", binding->call.op->name);
    if (binding->kind == BINDING_KERNEL) PUSH(c, calls, binding);
  }
  return calls;
}

static void lower(Builder *b, const Graph *graph, void *weights) {
  Context *c = b->c;
  Lowering l = {.b = b,
                .graph = graph,
                .symbols = graph->symbols,
                .weights = weights,
                .outputs = storage_of_outputs(c, graph)};
  PUSH(c, l.symbols, symbol_workers(c));
  BindingList calls = find_calls(c, graph);
  lay_out(&l, calls);
  declare_parameters(&l, calls);

  StmtList body = call_guard(&l), work = {0};
  FOR_EACH (call, calls) PUSH(c, work, lower_call(&l, call));
  APPEND(c, body, outline(&l, work));

  Binding entry = {.kind = BINDING_KERNEL, .arguments = b->graph.parameters};
  entry.kernel = builder_kernel(b, host_function(&l, "run", l.parameters, body, l.symbols));
  if (l.weights_buffer) PUSH(c, entry.arguments, weights_bind(b, l.weights));
  FOR_EACH (output, graph->outputs) {
    const Value *old = output.value;
    APPEND(c, entry.results, builder_draft(b, old->name, old->label, dense_type(c, old)));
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

const Pass pass_lower_graphs = {
    .name = "lower-graphs",
    .summary = "Turns each graph into a host function",
    .essential = true,
    .on_module = run,
};
