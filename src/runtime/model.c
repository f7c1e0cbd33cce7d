// Opens an entry of a module as a model, and spells its signature in the public types.
#include "runtime/model.h"

#include <inttypes.h>
#include <stdlib.h>

static void describe_contents(const TenonContents *contents, TenonContentsInfo *info) {
  TenonElement type = contents->type;
  *info = (TenonContentsInfo){contents->sequence,
                              contents->optional,
                              {type.code, type.bits, type.lanes},
                              .rank = contents->rank};
  for (int32_t axis = 0; axis < contents->rank && axis < TENON_MAX_RANK; axis++)
    info->shape[axis] = contents->shape[axis];
}

static TenonStatus describe_port(const TenonPort *port, TenonTensorInfo *info) {
  if (port->rank > TENON_MAX_RANK)
    return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                           "'%s' has %" PRId32 " axes, and the loader takes at most %d; link the "
                           "model",
                           port->name, port->rank, TENON_MAX_RANK);
  info->name = port->name;
  info->dtype = tenon_port_dtype(port);
  info->rank = port->rank;
  info->on_device = port->on_device;
  if (port->contents) describe_contents(port->contents, &info->contents);
  for (int32_t axis = 0; axis < port->rank; axis++) {
    const TenonDimension *dimension = &port->shape[axis];
    info->shape[axis] = dimension->extent;
    if (dimension->extent < 0)
      info->dimension_names[axis] = dimension->text ? dimension->text : "?";
  }
  return TENON_OK;
}

static TenonStatus describe_tables(TenonModel *model) {
  const TenonEntry *entry = model->binding.entry;
  int32_t inputs = entry->input_count, ports = inputs + entry->output_count;
  model->tensors = calloc((size_t)ports + 1, sizeof *model->tensors);
  model->symbols = calloc((size_t)entry->symbol_count + 1, sizeof *model->symbols);
  if (!model->tensors || !model->symbols) return tenon_out_of_memory();
  for (int32_t i = 0; i < entry->symbol_count; i++) {
    const TenonSymbol *symbol = &entry->symbols[i];
    model->symbols[i] = (TenonSymbolInfo){symbol->name, symbol->min, symbol->max};
  }
  TenonStatus status = TENON_OK;
  for (int32_t i = 0; !status && i < ports; i++)
    status = describe_port(i < inputs ? &entry->inputs[i] : &entry->outputs[i - inputs],
                           &model->tensors[i]);
  return status;
}

static TenonStatus read_signature(TenonModel *model) {
  TenonStatus status = describe_tables(model);
  if (status) return status;
  const TenonEntry *entry = model->binding.entry;
  const TenonLibrary *library = &model->binding.module->library;
  const TenonArtifact *artifact = library->artifact, *least = artifact;
  while (least->fallback) least = least->fallback;
  model->targets = tenon_cpu_targets(library->first);
  model->signature = (TenonSignature){.name = artifact->name,
                                      .entry = entry->name,
                                      .target = artifact->target,
                                      .cpu_features = least->cpu_features,
                                      .input_count = entry->input_count,
                                      .output_count = entry->output_count,
                                      .symbol_count = entry->symbol_count,
                                      .call_count = entry->call_count,
                                      .inputs = model->tensors,
                                      .outputs = model->tensors + entry->input_count,
                                      .symbols = model->symbols,
                                      .weight_bytes = artifact->weight_bytes,
                                      .targets = model->targets.text,
                                      .listing = entry->listing,
                                      .listing_bytes = entry->listing_bytes,
                                      .weights_are_separate = tenon_weights_are_separate(artifact),
                                      .device = model->binding.module->device};
  return TENON_OK;
}

TenonStatus tenon_module_model(TenonModule *module, const char *entry, TenonModel **model) {
  CLEAR_RESULT(model);
  REFUSE_NULL(module);
  const TenonBinding *binding;
  TenonStatus status = tenon_module_require(module, entry, &binding);
  if (status) return status;
  TenonModel *made = calloc(1, sizeof *made);
  if (!made) return tenon_out_of_memory();
  made->binding = *binding;
  tenon_retain(binding->module);
  status = read_signature(made);
  if (status)
    tenon_model_close(made);
  else
    *model = made;
  return status;
}

TenonStatus tenon_model_load(const char *path, int32_t threads, TenonModel **model) {
  CLEAR_RESULT(model);
  REFUSE_NULL(path);
  TenonModule *module;
  TenonStatus status = tenon_module_load(path, threads, &module);
  if (!status) status = tenon_module_model(module, NULL, model);
  tenon_release(module);
  return status;
}

void tenon_model_close(TenonModel *model) {
  if (!model) return;
  tenon_release(model->binding.module);
  free(model->tensors);
  free(model->symbols);
  free(model);
}

const TenonSignature *tenon_model_signature(const TenonModel *model) {
  return model ? &model->signature : NULL;
}

int32_t tenon_model_threads(const TenonModel *model) {
  return model ? model->binding.module->host->threads(model->binding.caller.instance) : 0;
}

void tenon_model_seed(TenonModel *model, uint64_t seed) {
  if (model) model->binding.module->host->seed(model->binding.caller.instance, seed);
}

void tenon_model_free(const TenonModel *model, void *data) {
  if (model) model->binding.module->host->free(data);
}
