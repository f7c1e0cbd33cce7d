// The packed function: takes tensors as tagged values, trusts none of them, and calls the entry.
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/embed/host.h"

static void *view_address(const TenonTensorView *view) {
  return view->data ? (char *)view->data + view->byte_offset : NULL;
}

static int32_t unpack(const TenonArgument *arguments, int32_t count, TenonTensorView *views) {
  for (int32_t i = 0; i < count; i++) {
    if (arguments[i].code != TENON_VALUE_TENSOR || !arguments[i].as.pointer)
      return tenon_error_set("argument %" PRId32 " is not a tensor (its type code is %" PRId32 ")",
                             i, arguments[i].code);
    views[i] = *(const TenonTensorView *)arguments[i].as.pointer;
  }
  return 0;
}

static int32_t take_inputs(const TenonCaller *caller, const TenonTensorView *views, int64_t *sizes,
                           const void **inputs) {
  const TenonEntry *entry = tenon_caller_entry(caller);
  if (tenon_signature_bind(entry, views, sizes)) return 1;
  for (int32_t i = 0; i < entry->input_count; i++) {
    if (tenon_signature_check_memory(caller->instance, "input", &entry->inputs[i], &views[i]))
      return 1;
    inputs[i] = view_address(&views[i]);
  }
  return 0;
}

static int32_t take_outputs(const TenonCaller *caller, const TenonTensorView *views,
                            const int64_t *extents, void **outputs) {
  const TenonEntry *entry = tenon_caller_entry(caller);
  for (int32_t i = 0; i < entry->output_count; extents += entry->outputs[i++].rank) {
    const TenonPort *port = &entry->outputs[i];
    outputs[i] = NULL;
    if (tenon_port_is_sized_by_data(port)) continue;
    if (tenon_signature_check_output(port, extents, views) ||
        tenon_signature_check_memory(caller->instance, "output", port, views))
      return 1;
    outputs[i] = view_address(views++);
  }
  return 0;
}

// Fills one block with the views of the outputs that the entry allocated, followed by their shapes.
static void describe_allocated(const TenonEntry *entry, void *const *outputs,
                               const int64_t *extents, TenonTensorView *views, int32_t count) {
  int64_t *shape = (int64_t *)(views + count);
  for (int32_t i = 0; i < entry->output_count; extents += entry->outputs[i++].rank) {
    const TenonPort *port = &entry->outputs[i];
    if (!tenon_port_is_sized_by_data(port)) continue;
    *views++ = (TenonTensorView){.data = outputs[i],
                                 .device_type = TENON_DLPACK_CPU,
                                 .rank = port->rank,
                                 .type = port->type,
                                 .shape = shape};
    for (int32_t axis = 0; axis < port->rank; axis++) *shape++ = extents[axis];
  }
}

int tenon_packed_call(void *caller, const TenonArgument *arguments, int32_t count,
                      TenonArgument *result) {
  const TenonEntry *entry = tenon_caller_entry(caller);
  int32_t allocated = 0, extent_count = tenon_signature_extent_count(entry);
  for (int32_t i = 0; i < entry->output_count; i++)
    allocated += tenon_port_is_sized_by_data(&entry->outputs[i]);
  int32_t expected = entry->input_count + entry->output_count - allocated;
  if (count != expected)
    return tenon_error_set("the model takes %" PRId32 " tensors, inputs and then outputs, but got "
                           "%" PRId32,
                           expected, count);

  TenonTensorView views[count + 1];
  int64_t sizes[entry->symbol_count + 1], extents[extent_count + 1];
  const void *inputs[entry->input_count + 1];
  void *outputs[entry->output_count + 1];
  TenonFrame frame = {sizes, inputs, outputs, .extents = extents, .views = views};
  if (unpack(arguments, count, views) || take_inputs(caller, views, sizes, inputs) ||
      tenon_call_measure(caller, &frame) ||
      take_outputs(caller, views + entry->input_count, extents, outputs))
    return 1;

  TenonTensorView *returned = NULL;
  if (allocated && !(returned = malloc((size_t)allocated * sizeof *returned + sizeof extents)))
    return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "out of memory");
  if (tenon_call_run(caller, &frame)) {
    free(returned);
    return 1;
  }
  if (returned) describe_allocated(entry, outputs, extents, returned, allocated);
  *result = (TenonArgument){.code = returned ? TENON_VALUE_POINTER : TENON_VALUE_NONE,
                            .as.pointer = returned};
  return 0;
}
