// The loader: tenon/runtime.h, on top of the host that each artifact carries.
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime/embed/host.h"
#include "runtime/library.h"
#include "tenon/runtime.h"

#define SAME_PLACE(field, mirror)                                                                  \
  static_assert(offsetof(DLTensor, field) == offsetof(TenonTensorView, mirror), #field)
SAME_PLACE(device.device_type, device_type);
SAME_PLACE(ndim, rank);
SAME_PLACE(dtype, type);
SAME_PLACE(shape, shape);
SAME_PLACE(strides, strides);
SAME_PLACE(byte_offset, byte_offset);

struct TenonModel {
  TenonLibrary library;
  const TenonHost *host;
  TenonCaller caller;
  const TenonEntry *entry;
  TenonSignature signature;
  TenonPhrase targets;
  TenonTensorInfo *tensors;
  TenonSymbolInfo *symbols;
};

// One pool serves every model, so that two models used in turn do not fight over the CPUs.
static TenonPool shared_pool;
static atomic_int open_models;

static TenonStatus host_error(const TenonModel *model) {
  tenon_error_set("%s", model->host->error());
  return TENON_ERROR_INVALID;
}

static TenonStatus out_of_memory(void) {
  tenon_error_set("out of memory");
  return TENON_ERROR_UNSUPPORTED;
}

static TenonStatus describe_port(const TenonPort *port, TenonTensorInfo *info) {
  if (port->rank > TENON_MAX_RANK) {
    tenon_error_set("'%s' has %" PRId32 " axes, and the loader takes at most %d; link the model",
                    port->name, port->rank, TENON_MAX_RANK);
    return TENON_ERROR_UNSUPPORTED;
  }
  info->name = port->name;
  info->dtype = (DLDataType){port->type.code, port->type.bits, port->type.lanes};
  info->rank = port->rank;
  for (int32_t axis = 0; axis < port->rank; axis++) {
    const TenonDimension *dimension = &port->shape[axis];
    info->shape[axis] = dimension->extent;
    if (dimension->extent < 0)
      info->dimension_names[axis] = dimension->text ? dimension->text : "?";
  }
  return TENON_OK;
}

static TenonStatus read_signature(TenonModel *model) {
  const TenonArtifact *artifact = model->library.artifact;
  model->entry = artifact->entries;
  int32_t inputs = model->entry->input_count, ports = inputs + model->entry->output_count;
  model->tensors = calloc((size_t)ports + 1, sizeof *model->tensors);
  model->symbols = calloc((size_t)model->entry->symbol_count + 1, sizeof *model->symbols);
  if (!model->tensors || !model->symbols) return out_of_memory();
  for (int32_t i = 0; i < ports; i++) {
    const TenonPort *port =
        i < inputs ? &model->entry->inputs[i] : &model->entry->outputs[i - inputs];
    TenonStatus status = describe_port(port, &model->tensors[i]);
    if (status) return status;
  }
  for (int32_t i = 0; i < model->entry->symbol_count; i++) {
    const TenonSymbol *symbol = &model->entry->symbols[i];
    model->symbols[i] = (TenonSymbolInfo){symbol->name, symbol->min, symbol->max};
  }
  const TenonArtifact *least = artifact;
  while (least->fallback) least = least->fallback;
  model->targets = tenon_cpu_targets(model->library.first);
  model->signature = (TenonSignature){.name = artifact->name,
                                      .entry = model->entry->name,
                                      .target = artifact->target,
                                      .cpu_features = least->cpu_features,
                                      .input_count = inputs,
                                      .output_count = model->entry->output_count,
                                      .symbol_count = model->entry->symbol_count,
                                      .call_count = model->entry->call_count,
                                      .inputs = model->tensors,
                                      .outputs = model->tensors + inputs,
                                      .symbols = model->symbols,
                                      .weight_bytes = artifact->weight_bytes,
                                      .targets = model->targets.text,
                                      .listing = model->entry->listing,
                                      .listing_bytes = model->entry->listing_bytes};
  return TENON_OK;
}

static TenonStatus open_instance(TenonModel *model, int32_t threads) {
  TenonThreads shared = tenon_pool_threads(&shared_pool);
  model->host = model->library.artifact->host;
  model->caller.instance = model->host->open(model->library.first, threads, &shared, NULL);
  if (!model->caller.instance) return host_error(model);
  atomic_fetch_add(&open_models, 1);
  return TENON_OK;
}

TenonStatus tenon_model_load(const char *path, int32_t threads, TenonModel **model) {
  TenonModel *loaded = calloc(1, sizeof *loaded);
  TenonStatus status = loaded ? tenon_library_open(path, &loaded->library) : out_of_memory();
  if (!status) status = read_signature(loaded);
  if (!status) status = open_instance(loaded, threads);
  if (status) tenon_model_close(loaded);
  *model = status ? NULL : loaded;
  return status;
}

void tenon_model_close(TenonModel *model) {
  if (!model) return;
  if (model->caller.instance) {
    model->host->close(model->caller.instance);
    if (atomic_fetch_sub(&open_models, 1) == 1) tenon_pool_stop(&shared_pool);
  }
  tenon_library_close(&model->library);
  free(model->tensors);
  free(model->symbols);
  free(model);
}

const TenonSignature *tenon_model_signature(const TenonModel *model) { return &model->signature; }

int32_t tenon_model_threads(const TenonModel *model) {
  return model->host->threads(model->caller.instance);
}

void tenon_model_free(const TenonModel *model, void *data) { model->host->free(data); }

static TenonStatus check_count(const char *role, const TenonTensorInfo *ports, int32_t expected,
                               int32_t given) {
  if (given == expected) return TENON_OK;
  TenonPhrase names = {""};
  for (int32_t i = 0; i < expected; i++)
    tenon_phrase_add(&names, "%s'%s'", i ? ", " : "", ports[i].name);
  tenon_error_set("the model has %" PRId32 " %s%s (%s), but got %" PRId32, expected, role,
                  expected == 1 ? "" : "s", names.text, given);
  return TENON_ERROR_INVALID;
}

static TenonStatus check_inputs(const TenonModel *model, int32_t count) {
  return check_count("input", model->signature.inputs, model->signature.input_count, count);
}

static TenonStatus check_outputs(const TenonModel *model, int32_t count) {
  return check_count("output", model->signature.outputs, model->signature.output_count, count);
}

static TenonStatus bind_sizes(const TenonModel *model, const DLTensor *inputs, int32_t count,
                              int64_t *sizes) {
  if (check_inputs(model, count)) return TENON_ERROR_INVALID;
  if (model->host->bind(&model->caller, (const TenonTensorView *)inputs, sizes))
    return host_error(model);
  return TENON_OK;
}

TenonStatus tenon_model_describe_outputs(const TenonModel *model, const DLTensor *inputs,
                                         int32_t input_count, DLTensor *outputs,
                                         int32_t output_count) {
  int64_t sizes[model->signature.symbol_count + 1];
  if (bind_sizes(model, inputs, input_count, sizes) || check_outputs(model, output_count))
    return TENON_ERROR_INVALID;
  int64_t *shapes[output_count + 1];
  for (int32_t i = 0; i < output_count; i++) {
    const TenonTensorInfo *info = &model->signature.outputs[i];
    shapes[i] = outputs[i].shape;
    outputs[i] = (DLTensor){
        .device = {kDLCPU, 0}, .ndim = info->rank, .dtype = info->dtype, .shape = shapes[i]};
  }
  return model->host->measure(&model->caller, sizes, shapes, NULL) ? host_error(model) : TENON_OK;
}

TenonStatus tenon_model_workspace_bytes(const TenonModel *model, const DLTensor *inputs,
                                        int32_t input_count, int64_t *bytes) {
  int64_t sizes[model->signature.symbol_count + 1];
  if (bind_sizes(model, inputs, input_count, sizes)) return TENON_ERROR_INVALID;
  return model->host->measure(&model->caller, sizes, NULL, bytes) ? host_error(model) : TENON_OK;
}

static TenonArgument pack_tensor(const DLTensor *tensor) {
  return (TenonArgument){.code = TENON_VALUE_TENSOR, .as.pointer = (void *)tensor};
}

static TenonStatus call_packed(TenonModel *model, TenonCaller caller, const DLTensor *inputs,
                               int32_t input_count, DLTensor *outputs, int32_t output_count) {
  if (check_inputs(model, input_count) || check_outputs(model, output_count))
    return TENON_ERROR_INVALID;
  const TenonPort *ports = model->entry->outputs;
  TenonArgument arguments[input_count + output_count + 1], result;
  int32_t count = 0;
  for (int32_t i = 0; i < input_count; i++) arguments[count++] = pack_tensor(&inputs[i]);
  for (int32_t i = 0; i < output_count; i++) {
    if (!tenon_port_is_sized_by_data(&ports[i])) {
      arguments[count++] = pack_tensor(&outputs[i]);
    } else if (!outputs[i].shape) {
      tenon_error_set("output '%s' has a NULL shape", ports[i].name);
      return TENON_ERROR_INVALID;
    }
  }

  caller.instance = model->caller.instance;
  if (model->host->packed(&caller, arguments, count, &result)) return host_error(model);
  if (result.code == TENON_VALUE_NONE) return TENON_OK;

  const DLTensor *returned = result.as.pointer;
  for (int32_t i = 0; i < output_count; i++) {
    if (!tenon_port_is_sized_by_data(&ports[i])) continue;
    int64_t *shape =
        memcpy(outputs[i].shape, returned->shape, (size_t)returned->ndim * sizeof *shape);
    outputs[i] = *returned++;
    outputs[i].shape = shape;
  }
  model->host->free(result.as.pointer);
  return TENON_OK;
}

TenonStatus tenon_model_run(TenonModel *model, const DLTensor *inputs, int32_t input_count,
                            DLTensor *outputs, int32_t output_count) {
  return call_packed(model, (TenonCaller){0}, inputs, input_count, outputs, output_count);
}

typedef struct {
  TenonCallProfile *calls;
  struct timespec origin;
  double began; // the call that is running
} Stopwatch;

static void time_call(void *observer, int32_t number, int64_t tasks) {
  Stopwatch *watch = observer;
  TenonCallProfile *call = &watch->calls[number];
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  double seconds = (double)(now.tv_sec - watch->origin.tv_sec) +
                   1e-9 * (double)(now.tv_nsec - watch->origin.tv_nsec);
  if (tasks) {
    call->seconds += seconds - watch->began;
    if (!call->runs++) call->start = watch->began;
  }
  watch->began = seconds;
  if (tasks > call->tasks) call->tasks = tasks;
}

TenonStatus tenon_model_describe_calls(const TenonModel *model, const DLTensor *inputs,
                                       int32_t input_count, TenonCallProfile *calls) {
  int64_t sizes[model->entry->symbol_count + 1];
  if (bind_sizes(model, inputs, input_count, sizes)) return TENON_ERROR_INVALID;
  // The cost functions may count on the sizes being in range.
  if (model->host->measure(&model->caller, sizes, NULL, NULL)) return host_error(model);
  for (int32_t i = 0; i < model->entry->call_count; i++) {
    const TenonCall *call = &model->entry->calls[i];
    TenonCost cost = call->cost(sizes);
    calls[i] = (TenonCallProfile){.kernel = call->kernel,
                                  .nodes = call->nodes,
                                  .operations = cost.operations,
                                  .bytes = cost.bytes};
  }
  return TENON_OK;
}

TenonStatus tenon_model_profile(TenonModel *model, const DLTensor *inputs, int32_t input_count,
                                DLTensor *outputs, int32_t output_count, TenonCallProfile *calls) {
  if (tenon_model_describe_calls(model, inputs, input_count, calls)) return TENON_ERROR_INVALID;
  Stopwatch watch = {.calls = calls};
  clock_gettime(CLOCK_MONOTONIC, &watch.origin);
  TenonCaller caller = {.observe = time_call, .observer = &watch};
  TenonStatus status = call_packed(model, caller, inputs, input_count, outputs, output_count);
  for (int32_t i = 0; i < model->entry->call_count; i++) {
    calls[i].operations *= (double)calls[i].runs;
    calls[i].bytes *= (double)calls[i].runs;
  }
  return status;
}
