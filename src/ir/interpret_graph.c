// Interprets graphs, and evaluates constants. Both put the bindings that they need in order, run
// them, and free each value's memory after its last use.
#include "base/integer.h"
#include "ir/interpret_machine.h"
#include "ir/operator.h"
#include "ir/spell.h"

// The memory of a value that owns some.
typedef struct Storage {
  char *data, *owned;
  int last_use; // a position in the order
} Storage;

typedef struct Run {
  Machine *m;
  Planner symbols;
  Map sizes, storages, visited;
  BindingList order;
} Run;

static Run run_create(Machine *m) {
  Run run = {.m = m, .symbols.m = m};
  node_set(plan_variable(&run.symbols, symbol_workers(m->c).variable), 1, 0);
  return run;
}

static int64_t size_of(Run *run, const Expr *e) {
  if (expr_is_constant(e)) return e->constant.integer;
  const Formula *formula = map_get(&run->sizes, e);
  if (!formula) map_put(run->m->c, &run->sizes, e, formula = plan_formula(&run->symbols, e));
  return formula_integer(run->m, formula);
}

static Storage *storage_of(Run *run, const Value *value) {
  const Value *owner = value_storage(value);
  Storage *storage = map_get(&run->storages, owner);
  if (!storage) map_put(run->m->c, &run->storages, owner, storage = NEW(run->m->c, Storage));
  return storage;
}

static void value_allocate(Run *run, const Value *value) {
  const Type *type = value->type;
  Storage *storage = storage_of(run, value);
  if (storage->data) return;
  EXPECT(run->m->c, !type->layout.storage);
  int64_t low = size_of(run, type->layout.offset), high = low + 1;
  FOR_RANGE (axis, type->shape.count) {
    int64_t steps = integer_max(size_of(run, type->shape.items[axis]) - 1, 0);
    int64_t reach = steps * size_of(run, type->layout.strides.items[axis]);
    low += integer_min(reach, 0);
    high += integer_max(reach, 0);
  }
  low = integer_min(low, 0);
  int64_t bytes = (high - low) * dtype_bytes(type->element);
  storage->owned = machine_allocate(run->m, bytes);
  memory_poison(storage->owned, bytes);
  storage->data = storage->owned - low * dtype_bytes(type->element);
}

// The first element.
static char *value_address(Run *run, const Value *value) {
  char *data = storage_of(run, value)->data;
  EXPECT(run->m->c, data != NULL);
  return data + size_of(run, value->type->layout.offset) * dtype_bytes(value->type->element);
}

static void copy_elements(Run *run, const Type *type, void *destination, ExprList to_strides,
                          const void *source, ExprList from_strides) {
  CopyAxis axes[MAX_RANK];
  EXPECT(run->m->c, type->shape.count <= MAX_RANK);
  FOR_RANGE (i, type->shape.count) {
    axes[i].extent = size_of(run, type->shape.items[i]);
    axes[i].destination_stride = size_of(run, to_strides.items[i]);
    axes[i].source_stride = size_of(run, from_strides.items[i]);
  }
  copy_strided(destination, source, dtype_bytes(type->element), axes, type->shape.count);
}

// The definition of an argument, or of a result's storage, that has no place in the order yet.
static const Binding *next_dependency(Run *run, const Binding *binding, int64_t *position) {
  int arguments = binding->arguments.count;
  while (*position < arguments + binding->results.count) {
    int64_t i = (*position)++;
    const Value *value = i < arguments
                             ? binding->arguments.items[i]
                             : binding->results.items[i - arguments]->type->layout.storage;
    if (value && value->definition && !map_get(&run->visited, value->definition))
      return value->definition;
  }
  return NULL;
}

// Adds `root` to the order, after all that it depends on. A chain may be as long as a model, so the
// walk keeps a stack of its own.
static void order_binding(Run *run, const Binding *root) {
  Context *c = run->m->c;
  if (!root || map_get(&run->visited, root)) return;
  BindingList stack = {0};
  IntegerList positions = {0};
  for (const Binding *next = root; next || stack.count;) {
    if (next) {
      map_put(c, &run->visited, next, next);
      PUSH(c, stack, next);
      PUSH(c, positions, 0);
    }
    next = next_dependency(run, LAST(stack), &LAST(positions));
    if (!next) {
      PUSH(c, run->order, POP(stack));
      (void)POP(positions);
    }
  }
}

static void run_kernel(Run *run, const Kernel *kernel, ValueList inputs, const Binding *binding,
                       MessageList faults) {
  Context *c = run->m->c;
  const Plan *plan = plan_kernel(run->m, kernel);
  FOR_EACH (size, plan->sizes) node_set(size, size_of(run, size->e), 0);
  MemoryList memory = {0};
  FOR_EACH (input, inputs) PUSH(c, memory, value_address(run, input));
  FOR_EACH (result, binding->results) {
    value_allocate(run, result);
    PUSH(c, memory, value_address(run, result));
  }
  plan_run(run->m, plan, memory);
  if (run->m->faulted) machine_report(run->m, plan_faults(&run->symbols, faults));
}

static void run_operator(Run *run, const Binding *binding) {
  const Instance *instance = binding->call.instance;
  ValueList inputs = {0};
  FOR_EACH (position, instance->arguments)
    PUSH(run->m->c, inputs, binding->arguments.items[position]);
  run_kernel(run, instance->kernel, inputs, binding,
             binding->site.faults.count ? binding->site.faults : instance->faults);
}

static void run_binding(Run *run, const Binding *binding) {
  switch (binding->kind) {
  case BINDING_OPERATOR: run_operator(run, binding); break;
  case BINDING_KERNEL:
    run_kernel(run, binding->kernel, binding->arguments, binding, binding->site.faults);
    break;
  case BINDING_CHECK:
    if (!size_of(run, binding->check.condition))
      wording_fail(run->m, plan_wording(&run->symbols, binding->check.message));
    break;
  case BINDING_DATA: // data without elements may have no bytes either
    storage_of(run, binding->results.items[0])->data =
        binding->data.bytes ? (char *)binding->data.bytes : "";
    break;
  case BINDING_STORAGE: value_allocate(run, binding->results.items[0]); break;
  case BINDING_VIEW: break;
  case BINDING_CALL:
  case BINDING_TUPLE:
  case BINDING_ITEM:
  case BINDING_IF:
  case BINDING_LOOP: fail(run->m->c, ERROR_UNSUPPORTED, "this binding cannot be interpreted");
  }
}

static void run_order(Run *run, ValueList wanted) {
  Context *c = run->m->c;
  FOR_EACH (value, wanted) order_binding(run, value->definition);
  FOR_RANGE (i, run->order.count)
    FOR_EACH (value, binding_values(c, run->order.items[i])) storage_of(run, value)->last_use = i;
  FOR_EACH (value, wanted) storage_of(run, value)->last_use = run->order.count;

  FOR_RANGE (i, run->order.count) {
    run_binding(run, run->order.items[i]);
    FOR_EACH (value, binding_values(c, run->order.items[i])) {
      Storage *storage = storage_of(run, value);
      if (storage->last_use != i) continue;
      machine_free(run->m, storage->owned);
      storage->data = storage->owned = NULL;
    }
  }
}

typedef struct ConstantCall {
  const Value *value;
  char *destination;
} ConstantCall;

static void evaluate_constant(Machine *m, void *data) {
  const ConstantCall *call = data;
  const Value *value = call->value;
  Layout layout = value->type->layout;
  Run run = run_create(m);
  // A kernel that computes the value writes straight to the destination.
  if (!layout.storage && expr_is(layout.offset, 0))
    storage_of(&run, value)->data = call->destination;
  run_order(&run, LIST_OF(m->c, ValueList, value));
  const char *source = value_address(&run, value);
  if (source != call->destination)
    copy_elements(&run, value->type, call->destination, layout.strides, source, layout.strides);
}

void constant_evaluate(Context *c, const Value *constant, void *destination) {
  EXPECT(c, value_is_constant(constant));
  machine_run(c, evaluate_constant, &(ConstantCall){constant, destination});
}

typedef struct GraphCall {
  const Graph *graph;
  ArrayList inputs, outputs;
} GraphCall;

static _Noreturn void refuse_input(Context *c, const Value *parameter, Array input) {
  ExprList shape = {0};
  FOR_EACH (extent, input.shape) PUSH(c, shape, expr_index(c, extent));
  fail(c, ERROR_INVALID, "input '%s' is %s, and must be %s", value_label(parameter),
       spell_tensor(c, input.type, shape),
       spell_tensor(c, parameter->type->element, parameter->type->shape));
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
    node_set(plan_variable(&run->symbols, symbol.variable), size, 0);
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
    if (input.type != type->element || input.shape.count != type->shape.count)
      refuse_input(c, parameters.items[i], input);
  }
  FOR_EACH (symbol, call->graph->symbols) bind_symbol(run, call, symbol);
  FOR_RANGE (i, parameters.count) {
    const Type *type = parameters.items[i]->type;
    Array input = call->inputs.items[i];
    FOR_RANGE (axis, input.shape.count)
      if (input.shape.items[axis] != size_of(run, type->shape.items[axis]))
        refuse_input(c, parameters.items[i], input);
    value_allocate(run, parameters.items[i]);
    copy_elements(run, type, value_address(run, parameters.items[i]), type->layout.strides,
                  input.data, strides_row_major(c, type->shape));
  }
}

static Array take_output(Run *run, const Value *value) {
  Context *c = run->m->c;
  const Type *type = value->type;
  Array array = {.type = type->element};
  int64_t bytes = dtype_bytes(type->element);
  FOR_EACH (extent, type->shape) {
    PUSH(c, array.shape, size_of(run, extent));
    bytes *= LAST(array.shape);
  }
  array.data = allocate(c, (size_t)bytes);
  copy_elements(run, type, array.data, strides_row_major(c, type->shape), value_address(run, value),
                type->layout.strides);
  return array;
}

static void call_graph(Machine *m, void *data) {
  GraphCall *call = data;
  Run run = run_create(m);
  bind_inputs(&run, call);
  FOR_EACH (binding, call->graph->bindings) order_binding(&run, binding);
  ValueList wanted = {0};
  FOR_EACH (output, call->graph->outputs) PUSH(m->c, wanted, output.value);
  run_order(&run, wanted);
  FOR_EACH (value, wanted) PUSH(m->c, call->outputs, take_output(&run, value));
}

ArrayList interpret_graph(Context *c, const Graph *graph, ArrayList inputs) {
  GraphCall call = {.graph = graph, .inputs = inputs};
  machine_run(c, call_graph, &call);
  return call.outputs;
}
