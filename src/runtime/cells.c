// Sequences and optionals in a packed call: an array of tensors is a sequence, and none is an
// optional that holds nothing. The artifact takes and gives a pointer to plain views instead.
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/module.h"
#include "runtime/tensor.h"

static_assert(sizeof(TenonItem) == sizeof(TenonItemView) &&
                  offsetof(TenonItem, shape) == offsetof(TenonItemView, shape) &&
                  offsetof(TenonSequence, tensors) == offsetof(TenonSequenceView, tensors),
              "the public structs are twins of the artifact's");

static DLDataType held_dtype(const TenonPort *port) {
  TenonElement type = port->contents->type;
  return (DLDataType){type.code, type.bits, type.lanes};
}

static TenonStatus view_item(const TenonPort *port, int64_t i, const TenonValue *value,
                             TenonItemView *item) {
  const DLTensor *tensor = tenon_value_tensor(value);
  DLDataType dtype = held_dtype(port);
  const TenonTensorView *view = (const TenonTensorView *)tensor;
  if (!tensor)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "item %" PRId64 " of input '%s' must be a tensor, but got %s", i,
                           port->name, tenon_type_name(value->code));
  if (memcmp(&tensor->dtype, &dtype, sizeof dtype) != 0)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "tensor %" PRId64 " of input '%s' is %s, but the model takes %s", i,
                           port->name, tenon_dtype_name(tensor->dtype), tenon_dtype_name(dtype));
  if (!tenon_view_is_on_host(view) || (tensor->shape && !tenon_view_is_dense(view)))
    return tenon_set_error(TENON_ERROR_INVALID,
                           "tensor %" PRId64 " of input '%s' must be dense and on the CPU", i,
                           port->name);
  *item = (TenonItemView){tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL,
                          tensor->ndim, tensor->shape};
  return TENON_OK;
}

// What the artifact gets for one input.
typedef struct {
  DLTensor view; // of the pointer
  union {
    void *pointer;
    uint64_t room;
  };
  TenonSequenceView sequence;
} Cell;

static TenonStatus fill_cell(Cell *cell, const TenonPort *port, const TenonValue *value) {
  cell->view = (DLTensor){&cell->pointer, {kDLCPU, 0}, .dtype = tenon_port_dtype(port)};
  const TenonContents *contents = port->contents;
  if (contents->optional && value->code == TENON_TYPE_NONE) return TENON_OK;
  if (contents->sequence && value->code != TENON_TYPE_ARRAY)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "input '%s' must be an array of tensors, but got %s", port->name,
                           tenon_type_name(value->code));
  int64_t count = contents->sequence ? tenon_array_count(value->as.array) : 1;
  const TenonValue *values = contents->sequence ? tenon_array_items(value->as.array) : value;
  TenonItemView *items = calloc((size_t)count + 1, sizeof *items);
  if (!items) return tenon_out_of_memory();
  cell->sequence = (TenonSequenceView){count, items};
  cell->pointer = contents->sequence ? (void *)&cell->sequence : items;
  TenonStatus status = TENON_OK;
  for (int64_t i = 0; !status && i < count; i++) status = view_item(port, i, &values[i], &items[i]);
  return status;
}

static TenonStatus copy_item(const TenonPort *port, const TenonItemView *item, TenonValue *value) {
  TenonStatus status = tenon_tensor_create(item->shape, item->rank, held_dtype(port),
                                           (DLDevice){kDLCPU, 0}, &value->as.tensor);
  if (status) return status;
  value->code = TENON_TYPE_TENSOR;
  const DLTensor *view = &value->as.tensor->view;
  if (tenon_tensor_bytes(view)) memcpy(view->data, item->data, tenon_tensor_bytes(view));
  return TENON_OK;
}

static TenonStatus copy_sequence(const TenonPort *port, const TenonSequenceView *sequence,
                                 TenonValue *value) {
  TenonValue *items = calloc((size_t)sequence->count + 1, sizeof *items);
  if (!items) return tenon_out_of_memory();
  TenonStatus status = TENON_OK;
  for (int64_t i = 0; !status && i < sequence->count; i++)
    status = copy_item(port, &sequence->tensors[i], &items[i]);
  if (!status) status = tenon_array_create(items, sequence->count, &value->as.array);
  if (!status) value->code = TENON_TYPE_ARRAY;
  for (int64_t i = 0; i < sequence->count; i++) tenon_value_release(&items[i]);
  free(items);
  return status;
}

// Gives the result again, with a value in the place of each pointer, which is freed.
static TenonStatus replace_pointers(const TenonBinding *binding, const TenonValue *plain,
                                    TenonValue *result) {
  const TenonEntry *entry = binding->entry;
  int32_t count = entry->output_count;
  const TenonValue *given = count == 1 ? plain : tenon_array_items(plain->as.array);
  TenonValue outputs[count];
  memset(outputs, 0, sizeof outputs);
  TenonStatus status = TENON_OK;
  for (int32_t i = 0; i < count; i++) {
    const TenonPort *port = &entry->outputs[i];
    void *block = port->contents ? *(void **)given[i].as.tensor->view.data : NULL;
    if (!status && !port->contents) status = tenon_value_copy(&given[i], &outputs[i]);
    if (!status && block)
      status = port->contents->sequence ? copy_sequence(port, block, &outputs[i])
                                        : copy_item(port, block, &outputs[i]);
    binding->module->host->free(block);
  }
  if (!status && count == 1) status = tenon_value_copy(outputs, result);
  if (!status && count > 1) status = tenon_array_create(outputs, count, &result->as.array);
  if (!status && count > 1) result->code = TENON_TYPE_ARRAY;
  for (int32_t i = 0; i < count; i++) tenon_value_release(&outputs[i]);
  return status;
}

TenonStatus tenon_entry_call_on_objects(TenonBinding *binding, const TenonValue *arguments,
                                        int32_t count, TenonValue *result) {
  const TenonEntry *entry = binding->entry;
  if (count != entry->input_count) {
    tenon_set_error(TENON_ERROR_INVALID,
                    "'%s' has a sequence or an optional, so it takes just its inputs (",
                    entry->name);
    tenon_error_add_ports(entry->inputs, entry->input_count);
    tenon_error_add("), but got %" PRId32 " arguments", count);
    return TENON_ERROR_INVALID;
  }
  Cell cells[count + 1];
  TenonValue tensors[count + 1], plain = {0};
  memset(cells, 0, sizeof cells);
  memset(tensors, 0, sizeof tensors);
  TenonStatus status = TENON_OK;
  for (int32_t i = 0; !status && i < count; i++) {
    tensors[i] = arguments[i];
    if (!entry->inputs[i].contents) continue;
    status = fill_cell(&cells[i], &entry->inputs[i], &arguments[i]);
    tensors[i] = (TenonValue){.code = TENON_TYPE_DLTENSOR, .as.dltensor = &cells[i].view};
  }
  if (!status) status = tenon_entry_call_on_tensors(binding, tensors, count, &plain);
  if (!status) status = replace_pointers(binding, &plain, result);
  tenon_value_release(&plain);
  for (int32_t i = 0; i < count; i++) free(cells[i].sequence.tensors);
  return status;
}
