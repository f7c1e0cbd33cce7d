// Lets the interpreter call a built-in function as generated code does. What such a function holds
// lies in the machine's heap.
#include "ir/builtin.h"
#include "ir/interpret_machine.h"
#include "ir/strings.h"

enum { ERROR_CAPACITY = 1024 };

static void *allocate_block(void *m, int64_t bytes) { return machine_allocate(m, bytes); }
static void release_block(void *m, void *block) { machine_free(m, block); }

TenonContext *machine_context(Machine *m) {
  if (m->context) return m->context;
  TenonContext context = {.workers = 1,
                          .allocate = allocate_block,
                          .release = release_block,
                          .host = m,
                          .draws = NEW(m->c, TenonDraws), // as after seeding an instance with 0
                          .error = allocate(m->c, ERROR_CAPACITY),
                          .error_capacity = ERROR_CAPACITY};
  return m->context = CLONE(m->c, &context);
}

static TenonArgument tensor_argument(Context *c, DType type, int rank, int64_t *shape) {
  TenonElement element = {(uint8_t)dtype_code(type), (uint8_t)dtype_bits(type), 1};
  TenonTensorView view = {.device_type = 1, .rank = rank, .type = element, .shape = shape};
  return (TenonArgument){TENON_VALUE_TENSOR, .as.pointer = CLONE(c, &view)};
}

static TenonArgument list_argument(Context *c, DType type, void *items, int64_t count) {
  TenonArgument argument = tensor_argument(c, type, 1, CLONE(c, &count));
  ((TenonTensorView *)argument.as.pointer)->data = items;
  return argument;
}

static TenonArgument attribute_argument(Context *c, Attribute a) {
  switch (a.kind) {
  case ATTRIBUTE_INTEGER: return (TenonArgument){TENON_VALUE_INT, .as.integer = a.integer};
  case ATTRIBUTE_REAL: return (TenonArgument){TENON_VALUE_FLOAT, .as.real = a.real};
  case ATTRIBUTE_STRING: return (TenonArgument){TENON_VALUE_STRING, .as.pointer = (void *)a.string};
  case ATTRIBUTE_INTEGERS: return list_argument(c, DTYPE_INT64, a.integers.items, a.integers.count);
  case ATTRIBUTE_REALS: return list_argument(c, DTYPE_FLOAT64, a.reals.items, a.reals.count);
  case ATTRIBUTE_EXPRESSIONS:
  case ATTRIBUTE_STRINGS: break;
  }
  fail(c, ERROR_INTERNAL, "the attribute '%s' has no packed form", a.name);
}

// Packed once. Only the parameters' addresses change between calls.
struct BuiltinCall {
  const Plan *plan;
  TenonBuiltinFunction *function;
  LIST(TenonArgument) arguments;
  LIST(TenonTensorView *) views; // of the parameters
};

const BuiltinCall *builtin_plan(Context *c, const Plan *plan) {
  const External *external = plan->kernel->external;
  BuiltinCall call = {plan, .function = builtin_find(c, external->function).call};
  LIST(TenonArgument) given = {0};
  FOR_EACH (tensor, plan->parameters) {
    const Buffer *buffer = tensor->buffer;
    PUSH(c, given, tensor_argument(c, buffer->type, buffer->shape.count, tensor->shape));
    PUSH(c, call.views, LAST(given).as.pointer);
  }
  FOR_EACH (attribute, external->attributes) PUSH(c, given, attribute_argument(c, attribute));
  int next = 0;
  FOR_RANGE (i, given.count + external->omitted.count) {
    bool omitted = next == given.count || CONTAINS(external->omitted, i);
    PUSH(c, call.arguments, omitted ? (TenonArgument){0} : given.items[next++]);
  }
  return CLONE(c, &call);
}

void builtin_run(Machine *m, const BuiltinCall *call) {
  FOR_RANGE (i, call->views.count)
    call->views.items[i]->data = call->plan->parameters.items[i]->data;
  TenonContext *context = machine_context(m);
  context->strings = strings_table(m->c);
  if (call->function(context, call->arguments.items, call->arguments.count))
    fail(m->c, ERROR_INVALID, "%s%s", external_place(m->c, call->plan->kernel, m->origins),
         context->error);
}
