// Measures and runs a model on plain DLTensors. The artifact's own host checks them.
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "runtime/model.h"

// The artifact's headers cannot include the public ones, so they declare twins of these types.
#define SAME_PLACE(type, field, twin, mirror)                                                      \
  static_assert(offsetof(type, field) == offsetof(twin, mirror) && sizeof(type) == sizeof(twin),   \
                #field)
SAME_PLACE(DLTensor, device.device_type, TenonTensorView, device_type);
SAME_PLACE(DLTensor, ndim, TenonTensorView, rank);
SAME_PLACE(DLTensor, dtype, TenonTensorView, type);
SAME_PLACE(DLTensor, shape, TenonTensorView, shape);
SAME_PLACE(DLTensor, strides, TenonTensorView, strides);
SAME_PLACE(DLTensor, byte_offset, TenonTensorView, byte_offset);
SAME_PLACE(TenonResources, workspace_bytes, TenonLoan, workspace_bytes);
SAME_PLACE(TenonResources, parallel_for, TenonLoan, parallel_for);
SAME_PLACE(TenonResources, parallel_self, TenonLoan, parallel_self);
SAME_PLACE(TenonResources, stream, TenonLoan, stream);

static TenonStatus refuse_list(const char *role, const TenonPort *ports, int32_t expected,
                               int32_t given) {
  tenon_set_error(TENON_ERROR_INVALID, "the model has %" PRId32 " %s%s (", expected, role,
                  expected == 1 ? "" : "s");
  tenon_error_add_ports(ports, expected);
  if (given == expected)
    tenon_error_add("), but got NULL");
  else
    tenon_error_add("), but got %" PRId32, given);
  return TENON_ERROR_INVALID;
}

static TenonStatus check_inputs(const TenonEntry *entry, const DLTensor *inputs, int32_t count) {
  if (count == entry->input_count && (inputs || !count)) return TENON_OK;
  return refuse_list("input", entry->inputs, entry->input_count, count);
}

static TenonStatus check_outputs(const TenonEntry *entry, const DLTensor *outputs, int32_t count) {
  if (count != entry->output_count || (!outputs && count))
    return refuse_list("output", entry->outputs, entry->output_count, count);
  for (int32_t i = 0; i < count; i++)
    if (entry->outputs[i].rank && !outputs[i].shape)
      return tenon_set_error(TENON_ERROR_INVALID, "output '%s' has a NULL shape",
                             entry->outputs[i].name);
  return TENON_OK;
}

TenonStatus tenon_model_bind(const TenonModel *model, const DLTensor *inputs, int32_t count,
                             int64_t *sizes) {
  const TenonBinding *binding = &model->binding;
  if (check_inputs(binding->entry, inputs, count)) return TENON_ERROR_INVALID;
  if (binding->module->host->bind(&binding->caller, (const TenonTensorView *)inputs, sizes))
    return tenon_module_error(binding->module);
  return TENON_OK;
}

static TenonStatus measure(const TenonModel *model, const DLTensor *inputs, int32_t count,
                           int64_t *const *shapes, int64_t *workspace_bytes) {
  const TenonBinding *binding = &model->binding;
  int64_t sizes[binding->entry->symbol_count + 1];
  TenonStatus status = tenon_model_bind(model, inputs, count, sizes);
  if (!status && binding->module->host->measure(&binding->caller, sizes, shapes, workspace_bytes))
    return tenon_module_error(binding->module);
  return status;
}

TenonStatus tenon_model_describe_outputs(const TenonModel *model, const DLTensor *inputs,
                                         int32_t input_count, DLTensor *outputs,
                                         int32_t output_count) {
  REFUSE_NULL(model);
  if (check_outputs(model->binding.entry, outputs, output_count)) return TENON_ERROR_INVALID;
  DLDevice cpu = {kDLCPU, 0}, device = cpu;
  for (int32_t i = 0; inputs && input_count == model->signature.input_count && i < input_count; i++)
    device = tenon_module_output_device(model->binding.module, device, &inputs[i]);
  int64_t *shapes[output_count + 1];
  for (int32_t i = 0; i < output_count; i++) {
    const TenonTensorInfo *info = &model->signature.outputs[i];
    bool is_allocated = tenon_port_is_sized_by_data(&model->binding.entry->outputs[i]);
    shapes[i] = outputs[i].shape;
    outputs[i] = (DLTensor){.device = is_allocated || tenon_port_is_object(info) ? cpu : device,
                            .ndim = info->rank,
                            .dtype = info->dtype,
                            .shape = shapes[i]};
  }
  return measure(model, inputs, input_count, shapes, NULL);
}

TenonStatus tenon_model_workspace_bytes(const TenonModel *model, const DLTensor *inputs,
                                        int32_t input_count, int64_t *bytes) {
  REFUSE_NULL(model);
  REFUSE_NULL(bytes);
  return measure(model, inputs, input_count, NULL, bytes);
}

// Hands each output that the entry allocated to the caller's DLTensor, which keeps its own `shape`.
static void deliver(const TenonEntry *entry, const DLTensor *returned, DLTensor *outputs) {
  for (int32_t i = 0; i < entry->output_count; i++) {
    if (!tenon_port_is_sized_by_data(&entry->outputs[i])) continue;
    int64_t *shape =
        memcpy(outputs[i].shape, returned->shape, (size_t)returned->ndim * sizeof *shape);
    outputs[i] = *returned++;
    outputs[i].shape = shape;
  }
}

TenonStatus tenon_model_call(const TenonModel *model, TenonCaller *caller, const DLTensor *inputs,
                             int32_t input_count, DLTensor *outputs, int32_t output_count) {
  const TenonBinding *binding = &model->binding;
  const TenonEntry *entry = binding->entry;
  if (check_inputs(entry, inputs, input_count) || check_outputs(entry, outputs, output_count))
    return TENON_ERROR_INVALID;
  TenonArgument arguments[input_count + output_count + 1], result;
  int32_t count = 0;
  for (int32_t i = 0; i < input_count; i++) arguments[count++] = tenon_argument_of(&inputs[i]);
  for (int32_t i = 0; i < output_count; i++)
    if (!binding->sized_by_data || !tenon_port_is_sized_by_data(&entry->outputs[i]))
      arguments[count++] = tenon_argument_of(&outputs[i]);

  const TenonHost *host = binding->module->host;
  if (host->packed(caller, arguments, count, &result)) return tenon_module_error(binding->module);
  if (!binding->sized_by_data) return TENON_OK;
  deliver(entry, result.as.pointer, outputs);
  host->free(result.as.pointer);
  return TENON_OK;
}

TenonStatus tenon_model_run(TenonModel *model, const DLTensor *inputs, int32_t input_count,
                            DLTensor *outputs, int32_t output_count) {
  REFUSE_NULL(model);
  return tenon_model_call(model, &model->binding.caller, inputs, input_count, outputs,
                          output_count);
}

TenonStatus tenon_model_run_with(TenonModel *model, const TenonResources *resources,
                                 const DLTensor *inputs, int32_t input_count, DLTensor *outputs,
                                 int32_t output_count) {
  REFUSE_NULL(model);
  TenonCaller caller = model->binding.caller;
  caller.loan = (const TenonLoan *)resources;
  return tenon_model_call(model, &caller, inputs, input_count, outputs, output_count);
}
