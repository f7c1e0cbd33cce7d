// The interpreter's machine: its heap, its steps, and calls of kernels.
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "ir/interpret_machine.h"

// Elements live outside the arena, so that they can be freed as soon as they are dead.
typedef struct HeapBlock {
  struct HeapBlock *previous, *next;
  alignas(max_align_t) char space[];
} HeapBlock;

void *machine_allocate(Machine *m, int64_t bytes) {
  HeapBlock *block = bytes >= 0 ? malloc(sizeof(HeapBlock) + (size_t)bytes) : NULL;
  if (!block)
    fail(m->c, ERROR_UNSUPPORTED, "out of memory for a tensor of %lld bytes", (long long)bytes);
  block->previous = NULL;
  block->next = m->heap;
  if (m->heap) m->heap->previous = block;
  m->heap = block;
  return block->space;
}

void machine_free(Machine *m, void *memory) {
  if (!memory) return;
  HeapBlock *block = (HeapBlock *)((char *)memory - offsetof(HeapBlock, space));
  if (block->next) block->next->previous = block->previous;
  *(block->previous ? &block->previous->next : &m->heap) = block->next;
  free(block);
}

typedef struct Job {
  Machine machine;
  void (*action)(Machine *, void *);
  void *data;
} Job;

static void job_run(Context *c, void *data) {
  Job *job = data;
  job->machine = (Machine){.c = c, .width = 1};
  job->action(&job->machine, job->data);
}

void machine_run(Context *c, void (*action)(Machine *, void *), void *data) {
  Job job = {.action = action, .data = data};
  bool succeeded = attempt(c, job_run, &job);
  for (HeapBlock *block = job.machine.heap, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  if (!succeeded) fail(c, c->error_kind, "%s", c->error);
}

void memory_poison(void *memory, int64_t bytes) {
  const uint64_t pattern[2] = {0x7fff7fff7fff7fffu, 0x7fff7fff7fff7fffu};
  int64_t done = 0, size = sizeof pattern;
  for (; done + size <= bytes; done += size) memcpy((char *)memory + done, pattern, sizeof pattern);
  memcpy((char *)memory + done, pattern, (size_t)(bytes - done));
}

// Evaluates the shape and the strides, and from them the bytes that the tensor covers.
static void tensor_measure(Machine *m, Tensor *tensor) {
  const Buffer *buffer = tensor->buffer;
  int64_t low = 0, high = buffer->lanes;
  bool empty = false;
  FOR_RANGE (axis, buffer->shape.count) {
    tensor->shape[axis] = formula_integer(m, tensor->shape_formulas.items[axis]);
    tensor->strides[axis] = formula_integer(m, tensor->stride_formulas.items[axis]);
    int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis];
    low += integer_min(reach, 0);
    high += integer_max(reach, 0);
    empty |= tensor->shape[axis] <= 0;
  }
  tensor->low = empty ? 0 : low * dtype_bytes(buffer->type);
  tensor->high = empty ? 0 : high * dtype_bytes(buffer->type);
}

static void tensor_allocate(Machine *m, Tensor *tensor) {
  tensor_measure(m, tensor);
  int64_t bytes = tensor->high - tensor->low;
  if (!tensor->owned || bytes > tensor->owned_bytes) {
    machine_free(m, tensor->owned);
    tensor->owned = machine_allocate(m, bytes);
    tensor->owned_bytes = bytes;
  }
  memory_poison(tensor->owned, bytes);
  tensor->data = tensor->owned - tensor->low;
}

static void tensor_place(Machine *m, Tensor *tensor, Address address) {
  tensor_measure(m, tensor);
  const Tensor *parent = address.tensor;
  // The span of an empty shape is not exact, so its flat form may claim elements: it has none.
  if (parent->low == parent->high) tensor->high = tensor->low;
  int64_t offset = formula_integer(m, address.offset) * dtype_bytes(parent->buffer->type);
  long long low = offset + tensor->low, high = offset + tensor->high;
  bool empty = low == high;
  if (!empty && (low < parent->low || high > parent->high))
    fail(m->c, ERROR_INTERNAL, "%s: %s takes bytes %lld to %lld of %s, which has %lld to %lld",
         m->kernel->name, tensor->buffer->name, low, high, parent->buffer->name,
         (long long)parent->low, (long long)parent->high);
  tensor->data = empty ? parent->data : parent->data + offset;
}

static void hand_over(Tensor *block, const Tensor *slot) {
  memcpy(slot->data, (const void *)&block->owned, sizeof block->owned);
  block->owned = NULL;
}

static _Noreturn void fail_with(Machine *m, Wording wording, IntegerList values) {
  Context *c = m->c;
  FOR_EACH (value, wording.values) PUSH(c, values, formula_integer(m, value));
  Text text = {0};
  int used = 0;
  for (const char *at = wording.text; *at; at++) {
    if (at[0] == '{' && at[1] == '}' && used < values.count) {
      text_format(c, &text, "%lld", (long long)values.items[used++]);
      at++;
      continue;
    }
    if ((at[0] == '{' || at[0] == '}') && at[1] == at[0]) at++;
    text_add_bytes(c, &text, at, 1);
  }
  fail(c, ERROR_INVALID, "%s", text_string(&text));
}

void wording_fail(Machine *m, Wording wording) { fail_with(m, wording, (IntegerList){0}); }

void machine_report(Machine *m, WordingList faults) {
  if (!m->faulted) return;
  if (m->fault_check < faults.count)
    fail_with(m, faults.items[m->fault_check], LIST_OF(m->c, IntegerList, m->fault_value));
  fail(m->c, ERROR_INVALID, "%s: check %lld refuses the value %lld", m->kernel->name,
       (long long)m->fault_check, (long long)m->fault_value);
}

static void run_call(Machine *m, const Step *step) {
  const Kernel *caller = m->kernel;
  const Plan *plan = plan_kernel(m, step->call.kernel);
  FOR_RANGE (i, plan->sizes.count)
    node_set(plan->sizes.items[i], formula_integer(m, step->call.sizes.items[i]), 0);
  FOR_RANGE (i, plan->parameters.count)
    tensor_place(m, plan->parameters.items[i], step->call.addresses.items[i]);
  m->kernel = plan->kernel;
  m->origins = step->call.origins;
  steps_run(m, plan->body);
  machine_report(m, step->call.faults);
  m->kernel = caller;
}

static void run_side(Machine *m, Row condition, bool side, StepList steps) {
  bool chosen[ROW_SIZE];
  if (!steps.count || !rows_select(m, condition, side, chosen)) return;
  const bool *outer = m->active;
  m->active = chosen;
  steps_run(m, steps);
  m->active = outer;
}

static void run_if(Machine *m, const Step *step) {
  Row condition = formula_run(m, step->branch.condition)->row;
  if (row_is_uniform(condition)) {
    steps_run(m, condition.first.integer ? step->branch.then : step->branch.otherwise);
    return;
  }
  run_side(m, condition, true, step->branch.then);
  run_side(m, condition, false, step->branch.otherwise);
}

static void run_while(Machine *m, const Step *step) {
  while (!m->breaking && formula_integer(m, step->branch.condition) && !m->faulted) {
    context_poll(m->c);
    steps_run(m, step->branch.then);
  }
  m->breaking = false;
}

static void run_store(Machine *m, const Step *step) {
  Node *value = formula_run(m, step->store.value), *target = formula_run(m, step->store.target);
  if (step->kind == STEP_UPDATE)
    rows_update(m, target, step->store.combiner, value);
  else
    rows_store(m, target, value);
}

void steps_run(Machine *m, StepList steps) {
  FOR_EACH (step, steps) {
    if (m->breaking) return;
    switch (step->kind) {
    case STEP_NEST: nest_run(m, step->nest); break;
    case STEP_LET: formula_run(m, step->let); break;
    case STEP_STORE:
    case STEP_UPDATE: run_store(m, step); break;
    case STEP_ALLOCATE:
      if (step->allocate.address.tensor)
        tensor_place(m, step->allocate.tensor, step->allocate.address);
      else
        tensor_allocate(m, step->allocate.tensor);
      break;
    case STEP_HAND_OVER: hand_over(step->allocate.tensor, step->allocate.address.tensor); break;
    case STEP_IF: run_if(m, step); break;
    case STEP_WHILE: run_while(m, step); break;
    case STEP_BREAK: m->breaking = true; break;
    case STEP_ASSERT:
      if (!formula_integer(m, step->assertion.condition)) wording_fail(m, step->assertion.wording);
      break;
    case STEP_CALL: run_call(m, step); break;
    case STEP_BUILTIN: builtin_run(m, step->builtin); break;
    }
  }
}

void plan_run(Machine *m, const Plan *plan, MemoryList memory) {
  m->kernel = plan->kernel;
  FOR_RANGE (i, plan->parameters.count) {
    Tensor *tensor = plan->parameters.items[i];
    if (i < memory.count) {
      tensor_measure(m, tensor);
      tensor->data = memory.items[i];
    } else {
      // Scratch, or an output of an external function that the call does not take.
      EXPECT(m->c,
             plan->kernel->parameters.items[i].role == ROLE_SCRATCH || plan->kernel->external);
      tensor_allocate(m, tensor);
    }
  }
  steps_run(m, plan->body);
}

typedef struct KernelCall {
  const Kernel *kernel;
  MemoryList memory;
  IntegerList sizes;
  const Site *site;
} KernelCall;

static void call_kernel(Machine *m, void *data) {
  const KernelCall *call = data;
  const Plan *plan = plan_kernel(m, call->kernel);
  EXPECT(m->c, call->sizes.count == plan->sizes.count);
  Planner caller = {.m = m};
  FOR_RANGE (i, plan->sizes.count) {
    node_set(plan->sizes.items[i], call->sizes.items[i], 0);
    node_set(plan_variable(&caller, plan->sizes.items[i]->e), call->sizes.items[i], 0);
  }
  plan_run(m, plan, call->memory);
  if (m->faulted)
    machine_report(m, plan_faults(&caller, call->site ? call->site->faults : (MessageList){0}));
}

void interpret_kernel(Context *c, const Kernel *kernel, MemoryList memory, IntegerList sizes,
                      const Site *site) {
  machine_run(c, call_kernel, &(KernelCall){kernel, memory, sizes, site});
}
