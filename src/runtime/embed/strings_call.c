// Gives a call its table of strings. Each string of an input becomes a handle. An output's handles
// become one block for the caller to free: a pointer for each element, and after those the text.
#include "runtime/embed/strings_call.h"

static int holds_strings(const TenonPort *port) { return tenon_element_is_string(port->type); }

// The number of elements; or -1 if it depends on data, or is absurd.
static int64_t count_of(const TenonPort *port, const int64_t *extents) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < port->rank; axis++)
    if (extents[axis] < 0 || __builtin_mul_overflow(count, extents[axis], &count)) return -1;
  return count > INT64_MAX / 16 ? -1 : count;
}

static uint64_t *allocate_handles(TenonContext *context, int64_t count) {
  return context->allocate(context->host, count * (int64_t)sizeof(uint64_t));
}

// Leaves a block in `handles` even if it fails.
static int32_t take_input(TenonContext *context, const TenonPort *port, const int64_t *sizes,
                          const char *const *given, uint64_t **handles) {
  int64_t extents[port->rank + 1];
  for (int32_t axis = 0; axis < port->rank; axis++) {
    const TenonDimension *dimension = &port->shape[axis];
    extents[axis] = dimension->symbol < 0 ? dimension->extent : sizes[dimension->symbol];
  }
  int64_t count = count_of(port, extents);
  if (count < 0 || !(*handles = allocate_handles(context, count)))
    return tenon_fail_for_memory(context);
  for (int64_t i = 0; i < count; i++) {
    if (!given[i]) {
      tenon_fail(context, "' has NULL for its string {}", &i);
      tenon_fail_after(context, port->name);
      return tenon_fail_after(context, "input '");
    }
    (*handles)[i] = tenon_strings_add(context->strings, given[i], strlen(given[i]));
  }
  return context->strings->lacks_memory ? tenon_fail_for_memory(context) : 0;
}

static int32_t give_output(TenonContext *context, int64_t count, void **output) {
  const uint64_t *handles = *output;
  size_t bytes = (size_t)count * sizeof(char *);
  for (int64_t i = 0; i < count; i++)
    bytes += strlen(tenon_strings_text(context->strings, handles[i])) + 1;
  char **pointers = context->allocate(context->host, (int64_t)bytes);
  if (!pointers) return tenon_fail_for_memory(context);
  char *end = (char *)(pointers + count);
  for (int64_t i = 0; i < count; i++) {
    pointers[i] = end;
    end = stpcpy(end, tenon_strings_text(context->strings, handles[i])) + 1;
  }
  context->release(context->host, *output);
  *output = (void *)pointers;
  return 0;
}

// The host frees what `outputs` has after a failure.
static int32_t run_on_handles(TenonStringEntry inner, TenonContext *context, const int64_t *sizes,
                              const void *const *inputs, void **outputs, int64_t *extents) {
  const TenonPort *ports = inner.entry->outputs;
  const int64_t *shape = extents;
  for (int32_t i = 0; i < inner.entry->output_count; shape += ports[i++].rank) {
    int by_data = 0;
    for (int32_t axis = 0; axis < ports[i].rank; axis++) by_data |= shape[axis] < 0;
    if (!holds_strings(&ports[i]) || by_data) continue;
    int64_t count = count_of(&ports[i], shape);
    if (count < 0 || !(outputs[i] = allocate_handles(context, count)))
      return tenon_fail_for_memory(context);
  }
  if (inner.run(context, sizes, inputs, outputs, extents)) return 1;
  shape = extents;
  for (int32_t i = 0; i < inner.entry->output_count; shape += ports[i++].rank)
    if (holds_strings(&ports[i]) && give_output(context, count_of(&ports[i], shape), &outputs[i]))
      return 1;
  return 0;
}

int32_t TENON_TABLE(strings_call)(TenonStringEntry inner, TenonContext *context,
                                  const int64_t *sizes, const void *const *inputs, void **outputs,
                                  int64_t *extents) {
  TenonStrings strings = {.constants = *inner.constants};
  context->strings = &strings;
  int32_t count = inner.entry->input_count, taken = 0, status = 0;
  const void *converted[count + 1];
  uint64_t *handles[count + 1];
  for (; taken < count && !status; taken++) {
    const TenonPort *port = &inner.entry->inputs[taken];
    handles[taken] = NULL;
    if (holds_strings(port))
      status =
          take_input(context, port, sizes, (const char *const *)inputs[taken], &handles[taken]);
    converted[taken] = handles[taken] ? handles[taken] : inputs[taken];
  }
  if (!status) status = run_on_handles(inner, context, sizes, converted, outputs, extents);
  while (taken--)
    if (handles[taken]) context->release(context->host, handles[taken]);
  tenon_strings_clear(&strings);
  context->strings = NULL;
  return status;
}
