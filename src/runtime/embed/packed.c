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

static int32_t take_inputs(const TenonArtifact *artifact, const TenonTensorView *views,
                           int64_t *sizes, const void **inputs) {
  if (tenon_signature_bind(artifact, views, sizes)) return 1;
  for (int32_t i = 0; i < artifact->input_count; i++) {
    if (tenon_signature_check_memory("input", &artifact->inputs[i], &views[i])) return 1;
    inputs[i] = view_address(&views[i]);
  }
  return 0;
}

static int32_t take_outputs(const TenonArtifact *artifact, const TenonTensorView *views,
                            const int64_t *extents, void **outputs) {
  for (int32_t i = 0; i < artifact->output_count; extents += artifact->outputs[i++].rank) {
    const TenonPort *port = &artifact->outputs[i];
    outputs[i] = NULL;
    if (tenon_port_is_sized_by_data(port)) continue;
    if (tenon_signature_check_output(port, extents, views) ||
        tenon_signature_check_memory("output", port, views))
      return 1;
    outputs[i] = view_address(views++);
  }
  return 0;
}

// Fills one block with the views of the outputs that the entry allocated, followed by their shapes.
static void describe_allocated(const TenonArtifact *artifact, void *const *outputs,
                               const int64_t *extents, TenonTensorView *views, int32_t count) {
  int64_t *shape = (int64_t *)(views + count);
  for (int32_t i = 0; i < artifact->output_count; extents += artifact->outputs[i++].rank) {
    const TenonPort *port = &artifact->outputs[i];
    if (!tenon_port_is_sized_by_data(port)) continue;
    *views++ = (TenonTensorView){.data = outputs[i],
                                 .device_type = 1,
                                 .rank = port->rank,
                                 .type = port->type,
                                 .shape = shape};
    for (int32_t axis = 0; axis < port->rank; axis++) *shape++ = extents[axis];
  }
}

int tenon_packed_call(void *caller, const TenonArgument *arguments, int32_t count,
                      TenonArgument *result) {
  const TenonInstance *instance = ((const TenonCaller *)caller)->instance;
  const TenonArtifact *artifact = instance->artifact;
  int32_t allocated = 0, extent_count = tenon_signature_extent_count(artifact);
  for (int32_t i = 0; i < artifact->output_count; i++)
    allocated += tenon_port_is_sized_by_data(&artifact->outputs[i]);
  int32_t expected = artifact->input_count + artifact->output_count - allocated;
  if (count != expected)
    return tenon_error_set("the model takes %" PRId32 " tensors, inputs and then outputs, but got "
                           "%" PRId32,
                           expected, count);

  TenonTensorView views[count + 1];
  int64_t sizes[artifact->symbol_count + 1], extents[extent_count + 1], workspace_bytes;
  const void *inputs[artifact->input_count + 1];
  void *outputs[artifact->output_count + 1];
  if (unpack(arguments, count, views) || take_inputs(artifact, views, sizes, inputs) ||
      tenon_instance_measure(instance, sizes, extents, &workspace_bytes) ||
      take_outputs(artifact, views + artifact->input_count, extents, outputs))
    return 1;

  TenonTensorView *returned = NULL;
  if (allocated && !(returned = malloc((size_t)allocated * sizeof *returned + sizeof extents)))
    return tenon_error_set("out of memory");
  if (tenon_instance_call(caller, sizes, inputs, outputs, extents)) {
    free(returned);
    return 1;
  }
  if (returned) describe_allocated(artifact, outputs, extents, returned, allocated);
  *result = (TenonArgument){.code = returned ? TENON_VALUE_POINTER : TENON_VALUE_NONE,
                            .as.pointer = returned};
  return 0;
}
