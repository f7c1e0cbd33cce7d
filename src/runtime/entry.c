// An entry of a module as a packed function. The artifact's own packed function knows only borrowed
// tensors, so this one unwraps the counted ones, allocates outputs, and counts what comes back.
#include <inttypes.h>
#include <string.h>

#include "runtime/module.h"
#include "runtime/tensor.h"

void tenon_error_add_ports(const TenonPort *ports, int32_t count) {
  for (int32_t i = 0; i < count; i++) tenon_error_add("%s'%s'", i ? ", " : "", ports[i].name);
}

static TenonStatus refuse_count(const TenonBinding *binding, int32_t count) {
  const TenonEntry *entry = binding->entry;
  int32_t outputs = entry->output_count - binding->sized_by_data;
  tenon_set_error(TENON_ERROR_INVALID, "'%s' takes %" PRId32 " input%s (", entry->name,
                  entry->input_count, entry->input_count == 1 ? "" : "s");
  tenon_error_add_ports(entry->inputs, entry->input_count);
  tenon_error_add(")");
  if (outputs)
    tenon_error_add(" and then, if you like, %" PRId32 " output%s", outputs,
                    outputs == 1 ? "" : "s");
  tenon_error_add(", but got %" PRId32 " argument%s", count, count == 1 ? "" : "s");
  return TENON_ERROR_INVALID;
}

// The port that an argument stands for.
static const char *port_name(const TenonEntry *entry, int32_t argument) {
  if (argument < entry->input_count) return entry->inputs[argument].name;
  const TenonPort *port = entry->outputs;
  for (int32_t skip = argument - entry->input_count; tenon_port_is_sized_by_data(port) || skip--;)
    port++;
  return port->name;
}

static TenonStatus borrow(const TenonEntry *entry, const TenonValue *arguments, int32_t count,
                          TenonArgument *borrowed) {
  for (int32_t i = 0; i < count; i++) {
    const TenonValue *value = &arguments[i];
    const DLTensor *tensor = tenon_value_tensor(value);
    bool is_output = i >= entry->input_count;
    if (!tensor) {
      bool is_null = value->code == TENON_TYPE_DLTENSOR || value->code == TENON_TYPE_TENSOR;
      return tenon_set_error(TENON_ERROR_INVALID, "%s '%s' must be a tensor, but got %s",
                             is_output ? "output" : "input", port_name(entry, i),
                             is_null ? "NULL" : tenon_type_name(value->code));
    }
    if (is_output && value->code == TENON_TYPE_TENSOR && value->as.tensor->read_only)
      return tenon_set_error(TENON_ERROR_INVALID,
                             "output '%s' is a read-only tensor; pass one that may be written",
                             port_name(entry, i));
    borrowed[i] = tenon_argument_of(tensor);
  }
  return TENON_OK;
}

// Without symbols, the signature has the shapes already; the call itself checks the inputs.
static TenonStatus find_shapes(const TenonBinding *binding, const TenonArgument *arguments,
                               int32_t count, int64_t *const *shapes) {
  const TenonEntry *entry = binding->entry;
  if (!entry->symbol_count) {
    for (int32_t i = 0; i < entry->output_count; i++)
      for (int32_t axis = 0; axis < entry->outputs[i].rank; axis++)
        shapes[i][axis] = entry->outputs[i].shape[axis].extent;
    return TENON_OK;
  }
  const TenonHost *host = binding->module->host;
  TenonTensorView inputs[count + 1];
  for (int32_t i = 0; i < count; i++) memcpy(&inputs[i], arguments[i].as.pointer, sizeof *inputs);
  int64_t sizes[entry->symbol_count];
  if (host->bind(&binding->caller, inputs, sizes) ||
      host->measure(&binding->caller, sizes, shapes, NULL))
    return tenon_module_error(binding->module);
  return TENON_OK;
}

// Makes each output of known size, in its place in `outputs`, and adds it after the `count` inputs.
static TenonStatus allocate_outputs(const TenonBinding *binding, TenonArgument *arguments,
                                    int32_t count, TenonValue *outputs) {
  const TenonEntry *entry = binding->entry;
  int64_t extents[tenon_signature_extent_count(entry) + 1], *shapes[entry->output_count + 1];
  shapes[0] = extents;
  for (int32_t i = 0; i < entry->output_count; i++)
    shapes[i + 1] = shapes[i] + entry->outputs[i].rank;
  TenonStatus status = find_shapes(binding, arguments, count, shapes);
  if (status) return status;

  DLDevice cpu = {kDLCPU, 0}, device = cpu;
  for (int32_t i = 0; i < count; i++)
    device = tenon_module_output_device(binding->module, device, arguments++->as.pointer);
  for (int32_t i = 0; i < entry->output_count; i++) {
    const TenonPort *port = &entry->outputs[i];
    if (tenon_port_is_sized_by_data(port)) continue;
    status = tenon_tensor_create(shapes[i], port->rank, tenon_port_dtype(port),
                                 port->contents ? cpu : device, &outputs[i].as.tensor);
    if (status) return status;
    outputs[i].code = TENON_TYPE_TENSOR;
    *arguments++ = tenon_argument_of(&outputs[i].as.tensor->view);
  }
  return TENON_OK;
}

// Makes each output that the entry allocated a counted tensor, in its place in `outputs`. The
// host's `free` is the C library's, so these may outlive the module.
static TenonStatus adopt_outputs(const TenonBinding *binding, DLTensor *views,
                                 TenonValue *outputs) {
  const TenonHost *host = binding->module->host;
  TenonStatus status = TENON_OK;
  const DLTensor *view = views;
  for (int32_t i = 0; i < binding->entry->output_count; i++) {
    if (!tenon_port_is_sized_by_data(&binding->entry->outputs[i])) continue;
    if (!status) status = tenon_tensor_wrap(view, host->free, view->data, &outputs[i].as.tensor);
    if (status)
      host->free(view->data);
    else
      outputs[i].code = TENON_TYPE_TENSOR;
    view++;
  }
  host->free(views);
  return status;
}

// Puts those of `outputs` that are not none into the result: one alone, or several as an array.
static TenonStatus gather(TenonValue *outputs, int32_t count, TenonValue *result) {
  TenonValue present[count + 1];
  int32_t found = 0;
  for (int32_t i = 0; i < count; i++)
    if (outputs[i].code) present[found++] = outputs[i];
  if (found == 1) { // moved, which spares two atomic operations
    *result = *present;
    memset(outputs, 0, (size_t)count * sizeof *outputs);
  }
  if (found < 2) return TENON_OK;
  TenonStatus status = tenon_array_create(present, found, &result->as.array);
  if (!status) result->code = TENON_TYPE_ARRAY;
  return status;
}

TenonStatus tenon_entry_call_on_tensors(TenonBinding *binding, const TenonValue *arguments,
                                        int32_t count, TenonValue *result) {
  const TenonEntry *entry = binding->entry;
  int32_t all = entry->input_count + entry->output_count - binding->sized_by_data;
  if (count != all && count != entry->input_count) return refuse_count(binding, count);

  TenonArgument borrowed[all + 1], returned;
  TenonValue outputs[entry->output_count + 1];
  bool returns_any = count < all || binding->sized_by_data;
  if (returns_any) memset(outputs, 0, sizeof outputs);
  TenonStatus status = borrow(entry, arguments, count, borrowed);
  if (!status && count < all) status = allocate_outputs(binding, borrowed, count, outputs);
  if (!status && binding->module->host->packed(&binding->caller, borrowed, all, &returned))
    status = tenon_module_error(binding->module);
  if (!returns_any) return status;

  if (!status && binding->sized_by_data)
    status = adopt_outputs(binding, returned.as.pointer, outputs);
  if (!status) status = gather(outputs, entry->output_count, result);
  for (int32_t i = 0; i < entry->output_count; i++) tenon_value_release(&outputs[i]);
  return status;
}

int tenon_entry_call(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  TenonBinding *binding = self;
  return (binding->has_objects ? tenon_entry_call_on_objects
                               : tenon_entry_call_on_tensors)(binding, arguments, count, result);
}
