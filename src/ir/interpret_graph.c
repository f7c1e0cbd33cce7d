// Runs the bindings of a graph, and evaluates constants. Both put the bindings that they need in
// order, run them, and free each value's memory after its last use.
#include <string.h>

#include "base/integer.h"
#include "ir/arithmetic.h"
#include "ir/interpret_run.h"
#include "ir/operator.h"

Run *run_create(Machine *m, Symbols *symbols) {
  if (!symbols) {
    symbols = CLONE(m->c, &(Symbols){.planner.m = m});
    node_set(plan_variable(&symbols->planner, symbol_workers(m->c).variable), 1, 0);
  }
  return CLONE(m->c, (&(Run){.m = m, .symbols = symbols}));
}

// Formulas that are planned already hold on to the variable's node.
void run_set_symbol(Run *run, const Expr *variable, int64_t size) {
  Planner *planner = &run->symbols->planner;
  Node *node = map_get(&planner->variables, variable->name);
  node_set(node ? node : plan_variable(planner, variable), size, 0);
}

int64_t run_size(Run *run, const Expr *e) {
  if (expr_is_constant(e)) return e->constant.integer;
  Symbols *symbols = run->symbols;
  const Formula *formula = map_get(&symbols->formulas, e);
  if (!formula)
    map_put(run->m->c, &symbols->formulas, e, formula = plan_formula(&symbols->planner, e));
  return formula_integer(run->m, formula);
}

Storage *run_storage(Run *run, const Value *value) {
  const Value *owner = value_storage(value);
  Storage *storage = map_get(&run->storages, owner);
  if (!storage) map_put(run->m->c, &run->storages, owner, storage = NEW(run->m->c, Storage));
  return storage;
}

int64_t run_bytes(Run *run, const Type *type) {
  int64_t bytes = type->kind == TYPE_TENSOR ? dtype_bytes(type->element) : 0;
  FOR_EACH (extent, type->shape) bytes *= run_size(run, extent);
  FOR_EACH (part, type->parts) bytes += run_bytes(run, part);
  return bytes;
}

void run_allocate(Run *run, const Value *value) {
  const Type *type = value->type;
  Storage *storage = run_storage(run, value);
  if (storage->data) return;
  if (type->kind != TYPE_TENSOR) {
    storage->data = storage->owned = machine_allocate(run->m, run_bytes(run, type));
    return;
  }
  EXPECT(run->m->c, !type->layout.storage);
  double count = 1;
  FOR_EACH (extent, type->shape) count *= (double)integer_max(run_size(run, extent), 1);
  if (count > (double)LARGEST_SIZE)
    fail(run->m->c, ERROR_INVALID,
         "'%s' would have %.3g elements, which is too large for any memory", value_label(value),
         count);
  int64_t low = run_size(run, type->layout.offset), high = low + 1;
  FOR_RANGE (axis, type->shape.count) {
    int64_t steps = integer_max(run_size(run, type->shape.items[axis]) - 1, 0);
    int64_t reach = steps * run_size(run, type->layout.strides.items[axis]);
    low += integer_min(reach, 0);
    high += integer_max(reach, 0);
  }
  low = integer_min(low, 0);
  int64_t bytes = (high - low) * dtype_bytes(type->element);
  storage->owned = machine_allocate(run->m, bytes);
  memory_poison(storage->owned, bytes);
  storage->data = storage->owned - low * dtype_bytes(type->element);
}

char *run_address(Run *run, const Value *value) {
  char *data = run_storage(run, value)->data;
  EXPECT(run->m->c, data != NULL);
  if (value->type->kind != TYPE_TENSOR) return data;
  return data + run_size(run, value->type->layout.offset) * dtype_bytes(value->type->element);
}

static void copy_elements(Run *run, const Type *type, void *destination, ExprList to_strides,
                          const void *source, ExprList from_strides) {
  CopyAxis axes[MAX_RANK];
  EXPECT(run->m->c, type->shape.count <= MAX_RANK);
  FOR_RANGE (i, type->shape.count) {
    axes[i].extent = run_size(run, type->shape.items[i]);
    axes[i].destination_stride = run_size(run, to_strides.items[i]);
    axes[i].source_stride = run_size(run, from_strides.items[i]);
  }
  copy_strided(destination, source, dtype_bytes(type->element), axes, type->shape.count);
}

char *run_load(Run *run, const Value *value, char *destination) {
  const Type *type = value->type;
  int64_t bytes = run_bytes(run, type);
  if (type->kind == TYPE_TENSOR)
    copy_elements(run, type, destination, strides_row_major(run->m->c, type->shape),
                  run_address(run, value), type->layout.strides);
  else
    memcpy(destination, run_address(run, value), (size_t)bytes);
  return destination + bytes;
}

const char *run_store(Run *run, const Value *value, const char *source) {
  const Type *type = value->type;
  int64_t bytes = run_bytes(run, type);
  run_allocate(run, value);
  if (type->kind == TYPE_TENSOR)
    copy_elements(run, type, run_address(run, value), type->layout.strides, source,
                  strides_row_major(run->m->c, type->shape));
  else
    memcpy(run_address(run, value), source, (size_t)bytes);
  return source + bytes;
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
  FOR_EACH (size, plan->sizes) node_set(size, run_size(run, size->e), 0);
  MemoryList memory = {0};
  FOR_EACH (input, inputs) PUSH(c, memory, run_address(run, input));
  FOR_EACH (result, binding->results) {
    run_allocate(run, result);
    PUSH(c, memory, run_address(run, result));
  }
  run->m->origins = binding->site.origins;
  plan_run(run->m, plan, memory);
  if (run->m->faulted) machine_report(run->m, plan_faults(&run->symbols->planner, faults));
}

static void run_operator(Run *run, const Binding *binding) {
  const Instance *instance = binding->call.instance;
  ValueList inputs = {0};
  FOR_EACH (position, instance->arguments)
    PUSH(run->m->c, inputs, binding->arguments.items[position]);
  run_kernel(run, instance->kernel, inputs, binding,
             binding->site.faults.count ? binding->site.faults : instance->faults);
}

static void run_tuple(Run *run, const Binding *tuple) {
  run_allocate(run, tuple->results.items[0]);
  char *end = run_address(run, tuple->results.items[0]);
  FOR_EACH (item, tuple->arguments) end = run_load(run, item, end);
}

static void run_item(Run *run, const Binding *item) {
  const Value *tuple = item->arguments.items[0];
  const char *source = run_address(run, tuple);
  FOR_EACH (part, SLICE(tuple->type->parts, 0, item->item)) source += run_bytes(run, part);
  run_store(run, item->results.items[0], source);
}

static void run_read(Run *run, const Binding *read) {
  const Value *value = read->arguments.items[0];
  SymbolList symbols = read->read.symbols;
  int64_t bytes[MAX_KNOWN_ELEMENTS];
  Scalar row[MAX_KNOWN_ELEMENTS];
  run_load(run, value, (char *)bytes);
  arithmetic_load(value->type->element, bytes, 1, row, symbols.count);
  FOR_RANGE (i, symbols.count) {
    Symbol symbol = symbols.items[i];
    bool is_huge = value->type->element == DTYPE_UINT64 && row[i].integer < 0;
    int64_t size = integer_min(integer_max(row[i].integer, symbol.low), symbol.high);
    run_set_symbol(run, symbol.variable, is_huge ? symbol.high : size);
  }
}

static void run_memory(Run *run, const Binding *binding) {
  const Value *value = binding->results.items[0];
  Storage *storage = run_storage(run, value);
  if (binding->arguments.count) {
    memcpy((void *)&storage->owned, run_address(run, binding->arguments.items[0]),
           sizeof storage->owned);
    storage->data = storage->owned;
  }
  run_allocate(run, value);
}

static void run_binding(Run *run, const Binding *binding) {
  switch (binding->kind) {
  case BINDING_OPERATOR: run_operator(run, binding); break;
  case BINDING_KERNEL:
    run_kernel(run, binding->kernel, binding->arguments, binding, binding->site.faults);
    break;
  case BINDING_CHECK:
    if (!run_size(run, binding->check.condition))
      wording_fail(run->m, plan_wording(&run->symbols->planner, binding->check.message));
    break;
  case BINDING_READ: run_read(run, binding); break;
  case BINDING_DATA: // data without elements may have no bytes either
    run_storage(run, binding->results.items[0])->data =
        binding->data.bytes ? (char *)binding->data.bytes : "";
    break;
  case BINDING_STORAGE: run_memory(run, binding); break;
  case BINDING_VIEW: break;
  case BINDING_CALL: run_call(run, binding); break;
  case BINDING_TUPLE: run_tuple(run, binding); break;
  case BINDING_ITEM: run_item(run, binding); break;
  case BINDING_IF: run_branch(run, binding); break;
  case BINDING_LOOP: run_loop(run, binding); break;
  }
}

void run_arrange(Run *run, BindingList bindings, ValueList wanted) {
  Context *c = run->m->c;
  FOR_EACH (binding, bindings) order_binding(run, binding);
  FOR_EACH (value, wanted) order_binding(run, value->definition);
  FOR_RANGE (i, run->order.count)
    FOR_EACH (value, binding_values(c, run->order.items[i])) run_storage(run, value)->last_use = i;
  FOR_EACH (value, wanted) run_storage(run, value)->last_use = run->order.count;
}

void run_release(Run *run, const Value *value) {
  Storage *storage = run_storage(run, value);
  machine_free(run->m, storage->owned);
  storage->data = storage->owned = NULL;
}

void run_execute(Run *run) {
  FOR_RANGE (i, run->order.count) {
    run_binding(run, run->order.items[i]);
    FOR_EACH (value, binding_values(run->m->c, run->order.items[i]))
      if (run_storage(run, value)->last_use == i) run_release(run, value);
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
  Run *run = run_create(m, NULL);
  // A kernel that computes the value writes straight to the destination.
  if (!layout.storage && expr_is(layout.offset, 0))
    run_storage(run, value)->data = call->destination;
  run_arrange(run, (BindingList){0}, LIST_OF(m->c, ValueList, value));
  run_execute(run);
  const char *source = run_address(run, value);
  if (source != call->destination)
    copy_elements(run, value->type, call->destination, layout.strides, source, layout.strides);
}

void constant_evaluate(Context *c, const Value *constant, void *destination) {
  EXPECT(c, value_is_constant(constant));
  machine_run(c, evaluate_constant, &(ConstantCall){constant, destination});
}

bool constant_elements(Context *c, const Value *value, ExprList *elements) {
  const Type *type = value->type;
  if (!value_is_constant(value) || !type_is_readable(c, type) || !type_is_row_major(c, type))
    return false;
  FOR_EACH (source, constant_sources(c, value))
    if (source->definition->data.trainable) return false;
  int64_t bytes[MAX_KNOWN_ELEMENTS], count = type_count(c, type);
  Scalar row[MAX_KNOWN_ELEMENTS];
  constant_evaluate(c, value, bytes);
  arithmetic_load(type->element, bytes, 1, row, count);
  *elements = (ExprList){0};
  FOR_RANGE (i, count) PUSH(c, *elements, expr_constant(c, type->element, row[i]));
  return true;
}
