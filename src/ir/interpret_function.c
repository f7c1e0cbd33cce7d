// Interprets whole graphs: the entry, callees and regions. Values go in and come out as copies, in
// one block of row-major bytes; only a capture or a scanned row is read where it lies.
#include <string.h>

#include "ir/arithmetic.h"
#include "ir/interpret_run.h"
#include "ir/spell.h"

static char *pack(Run *run, ValueList values) {
  int64_t bytes = 0;
  FOR_EACH (value, values) bytes += run_bytes(run, value->type);
  char *block = machine_allocate(run->m, bytes), *end = block;
  FOR_EACH (value, values) end = run_load(run, value, end);
  return block;
}

// Frees the block.
static void unpack(Run *run, ValueList values, char *block) {
  const char *next = block;
  FOR_EACH (value, values) next = run_store(run, value, next);
  machine_free(run->m, block);
}

static Run *inner_run(Run *run, const void *key, const Graph *graph, Symbols *symbols) {
  Context *c = run->m->c;
  Run *inner = map_get(&run->inner, key);
  if (inner) return inner;
  map_put(c, &run->inner, key, inner = run_create(run->m, symbols));
  run_arrange(inner, graph->bindings, graph_results(c, graph));
  return inner;
}

// Runs a graph whose parameters are set, and returns the block of its outputs.
static char *finish_graph(Run *run, const Graph *graph) {
  run_execute(run);
  ValueList results = graph_results(run->m->c, graph);
  char *block = pack(run, results);
  FOR_EACH (value, results) run_release(run, value);
  FOR_EACH (value, graph->parameters) run_release(run, value);
  return block;
}

void run_call(Run *run, const Binding *call) {
  Run *inner = inner_run(run, call, call->callee, NULL);
  Sizes sizes = callee_sizes(run->m->c, call);
  FOR_RANGE (i, sizes.symbols.count)
    run_set_symbol(inner, sizes.symbols.items[i], run_size(run, sizes.values.items[i]));
  unpack(inner, call->callee->parameters, pack(run, call->arguments));
  unpack(run, call->results, finish_graph(inner, call->callee));
}

static Run *enter_region(Run *run, const Binding *control, int position) {
  const Graph *region = control->control.regions.items[position];
  Run *inner = inner_run(run, region, region, run->symbols);
  FOR_RANGE (i, region->captures)
    run_storage(inner, graph_captures(region).items[i])->data =
        run_address(run, control_captured(control, position).items[i]);
  return inner;
}

// An `if`'s condition, or the most iterations of a loop.
static int64_t decider_of(Run *run, const Binding *control) {
  const Value *tensor = control_tensor(control);
  if (control->control.expression) return run_size(run, control->control.expression);
  if (!tensor) return INT64_MAX;
  Scalar element;
  arithmetic_load(tensor->type->element, run_address(run, tensor), 1, &element, 1);
  return tensor->type->element == DTYPE_UINT64 && element.integer < 0 ? INT64_MAX : element.integer;
}

void run_branch(Run *run, const Binding *branch) {
  int taken = !decider_of(run, branch);
  Run *inner = enter_region(run, branch, taken);
  unpack(run, branch->results, finish_graph(inner, branch->control.regions.items[taken]));
}

static void point_at_rows(Run *run, Run *inner, const Binding *loop, int64_t trip) {
  FOR_RANGE (i, loop->control.scanned) {
    const Value *scanned = control_scanned(loop).items[i];
    int64_t stride = run_size(run, scanned->type->layout.strides.items[0]);
    run_storage(inner, control_rows(loop).items[i])->data =
        run_address(run, scanned) + trip * stride * dtype_bytes(scanned->type->element);
  }
}

// `block` has the outputs of an iteration, which end with the rows.
static void stack_rows(Run *run, const Binding *loop, const char *block, int64_t trip) {
  FOR_RANGE (i, loop->control.stacked ? loop->results.count : 0) {
    const Value *result = loop->results.items[i];
    bool is_stacked = i >= control_carried(loop).count;
    int64_t bytes = run_bytes(run, result->type);
    if (is_stacked) bytes /= run_size(run, result->type->shape.items[0]);
    if (is_stacked) memcpy(run_address(run, result) + trip * bytes, block, (size_t)bytes);
    block += bytes;
  }
}

void run_loop(Run *run, const Binding *loop) {
  const Graph *body = loop->control.regions.items[0];
  ValueList inputs = graph_inputs(body), firsts = control_carried(loop);
  FOR_EACH (stacked, SLICE(loop->results, firsts.count, loop->results.count))
    run_allocate(run, stacked);
  char *carried = pack(run, firsts);
  int64_t count = decider_of(run, loop);
  for (int64_t trip = 0; trip < count && (!loop->control.conditional || *carried); trip++) {
    Run *inner = enter_region(run, loop, 0);
    run_store(inner, inputs.items[0], (const char *)&trip);
    unpack(inner, SLICE(inputs, 1, 1 + firsts.count), carried);
    point_at_rows(run, inner, loop, trip);
    carried = finish_graph(inner, body);
    stack_rows(run, loop, carried, trip);
  }
  unpack(run, SLICE(loop->results, 0, firsts.count), carried);
}

typedef struct GraphCall {
  const Graph *graph;
  ArrayList inputs, outputs;
} GraphCall;

static _Noreturn void refuse_input(Context *c, const Value *parameter, Array input) {
  ExprList shape = {0};
  FOR_EACH (extent, input.shape) PUSH(c, shape, expr_index(c, extent));
  fail(c, ERROR_INVALID, "input '%s' is %s, and must be %s", value_label(parameter),
       spell_tensor(c, input.type, shape), type_spell(c, parameter->type));
}

// A symbol takes the first extent that is spelled as it alone.
static void bind_symbol(Run *run, const GraphCall *call, Symbol symbol) {
  FOR_RANGE (i, call->inputs.count) {
    int axis = INDEX_OF(call->graph->parameters.items[i]->type->shape, symbol.variable);
    if (axis < 0) continue;
    int64_t size = call->inputs.items[i].shape.items[axis];
    if (size < symbol.low || size > symbol.high)
      fail(run->m->c, ERROR_INVALID, "dimension '%s' is %lld, and must be from %lld to %lld",
           symbol_label(symbol), (long long)size, (long long)symbol.low, (long long)symbol.high);
    run_set_symbol(run, symbol.variable, size);
    return;
  }
}

static void bind_inputs(Run *run, const GraphCall *call) {
  Context *c = run->m->c;
  ValueList parameters = call->graph->parameters;
  if (call->inputs.count != parameters.count)
    fail(c, ERROR_INVALID, "%s takes %d inputs, not %d", call->graph->name, parameters.count,
         call->inputs.count);
  FOR_RANGE (i, parameters.count) {
    const Type *type = parameters.items[i]->type;
    Array input = call->inputs.items[i];
    if (type->kind != TYPE_TENSOR || input.type != type->element ||
        input.shape.count != type->shape.count)
      refuse_input(c, parameters.items[i], input);
  }
  FOR_EACH (symbol, call->graph->symbols) bind_symbol(run, call, symbol);
  FOR_RANGE (i, parameters.count) {
    const Type *type = parameters.items[i]->type;
    Array input = call->inputs.items[i];
    FOR_RANGE (axis, input.shape.count)
      if (input.shape.items[axis] != run_size(run, type->shape.items[axis]))
        refuse_input(c, parameters.items[i], input);
    run_store(run, parameters.items[i], input.data);
  }
}

// Adds an array for each tensor of a value, and returns the end of its bytes.
static char *add_arrays(Run *run, const Type *type, char *bytes, ArrayList *arrays) {
  Context *c = run->m->c;
  FOR_EACH (part, type->parts) bytes = add_arrays(run, part, bytes, arrays);
  if (type->kind != TYPE_TENSOR) return bytes;
  int64_t size = run_bytes(run, type);
  Array array = {.type = type->element, .data = allocate_copy(c, bytes, (size_t)size)};
  FOR_EACH (extent, type->shape) PUSH(c, array.shape, run_size(run, extent));
  PUSH(c, *arrays, array);
  return bytes + size;
}

static void call_graph(Machine *m, void *data) {
  GraphCall *call = data;
  Run *run = run_create(m, NULL);
  bind_inputs(run, call);
  ValueList wanted = graph_results(m->c, call->graph);
  run_arrange(run, call->graph->bindings, wanted);
  run_execute(run);
  char *bytes = pack(run, wanted);
  FOR_EACH (value, wanted) bytes = add_arrays(run, value->type, bytes, &call->outputs);
}

ArrayList interpret_graph(Context *c, const Graph *graph, ArrayList inputs) {
  GraphCall call = {.graph = graph, .inputs = inputs};
  machine_run(c, call_graph, &call);
  return call.outputs;
}
