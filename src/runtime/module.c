// Modules: loading and unloading an artifact, and finding an entry in it or in its imports.
#include "runtime/module.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/device.h"
#include "runtime/lock.h"

// One pool serves every module, so that two models used in turn do not fight over the CPUs.
static TenonPool shared_pool;
static atomic_int open_instances;

// The workers run this library's code, so they must end before dlclose takes it away.
__attribute__((destructor)) static void stop_workers(void) { tenon_pool_stop(&shared_pool); }

TenonStatus tenon_module_error(const TenonModule *module) {
  TenonFailure *failure = module->host->take_error();
  if (!failure) return tenon_out_of_memory();
  TenonStatus status = tenon_set_error((TenonStatus)failure->kind, "%s", failure->text);
  module->host->free(failure);
  return status;
}

static void clear_module(void *object) {
  TenonModule *module = object;
  if (module->instance) {
    module->host->close(module->instance);
    if (atomic_fetch_sub(&open_instances, 1) == 1) tenon_pool_stop(&shared_pool);
  }
  tenon_library_close(&module->library);
  for (int32_t i = 0; i < module->import_count; i++) tenon_release(module->imports[i]);
  free(module->imports);
  free(module->externals);
  free(module->bindings);
}

static TenonStatus choose_device(TenonModule *module, const char *path,
                                 const TenonLoadOptions *options, TenonPlacement *placement) {
  const TenonDeviceTable *table = module->library.artifact->device;
  DLDevice own = {table ? (DLDeviceType)table->type : kDLCPU, 0};
  module->device = options->device.device_type ? options->device : own;
  const char *wanted = tenon_device_type_name(module->device.device_type);
  if (module->device.device_type != own.device_type)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "'%s' was compiled for %s and cannot run on %s; compile the model with "
                           "--target %s",
                           path, tenon_device_type_name(own.device_type), wanted,
                           module->device.device_type == kDLCPU ? "native" : wanted);
  *placement = (TenonPlacement){.id = module->device.device_id, .is_dormant = true};
  return options->without_device ? TENON_OK : tenon_device_lend(module->device, placement);
}

// The host would look for its weights beside the first path by which the library was ever loaded.
static TenonStatus open_instance(TenonModule *module, const char *path,
                                 const TenonLoadOptions *options) {
  TenonPlacement placement;
  TenonStatus status = choose_device(module, path, options, &placement);
  if (status) return status;
  const char *weights = options->weights;
  char beside[TENON_WEIGHTS_PATH_CAPACITY];
  if (!weights && tenon_weights_are_separate(module->library.artifact))
    weights = tenon_weights_beside(path, beside);
  TenonThreads shared = tenon_pool_threads(&shared_pool);
  module->host = module->library.artifact->host;
  module->instance =
      module->host->open(module->library.first, options->threads, &shared, weights, &placement);
  if (!module->instance) return tenon_module_error(module);
  atomic_fetch_add(&open_instances, 1);
  return TENON_OK;
}

static TenonStatus bind_entries(TenonModule *module) {
  const TenonArtifact *artifact = module->library.artifact;
  module->bindings = calloc((size_t)artifact->entry_count + 1, sizeof *module->bindings);
  if (!module->bindings) return tenon_out_of_memory();
  for (int32_t i = 0; i < artifact->entry_count; i++) {
    const TenonEntry *entry = &artifact->entries[i];
    module->bindings[i] = (TenonBinding){module, entry, {module->instance, .entry = i}, 0, false};
    for (int32_t output = 0; output < entry->output_count; output++)
      module->bindings[i].sized_by_data += tenon_port_is_sized_by_data(&entry->outputs[output]);
    for (int32_t port = 0; port < entry->input_count + entry->output_count; port++)
      module->bindings[i].has_objects |= tenon_entry_port(entry, port)->contents != NULL;
  }
  return TENON_OK;
}

TenonStatus tenon_module_load_with(const char *path, const TenonLoadOptions *options,
                                   TenonModule **module) {
  CLEAR_RESULT(module);
  REFUSE_NULL(path);
  REFUSE_NULL(options);
  TenonModule *loaded = tenon_object_create(sizeof *loaded, clear_module);
  if (!loaded) return tenon_out_of_memory();
  TenonStatus status = tenon_library_open(path, &loaded->library);
  if (!status) status = open_instance(loaded, path, options);
  if (!status) status = bind_entries(loaded);
  if (!status) status = tenon_externals_provide(loaded);
  if (status)
    tenon_release(loaded);
  else
    *module = loaded;
  return status;
}

TenonStatus tenon_module_load_with_weights(const char *path, const char *weights, int32_t threads,
                                           TenonModule **module) {
  CLEAR_RESULT(module);
  REFUSE_NULL(path);
  return tenon_module_load_with(path, &(TenonLoadOptions){.threads = threads, .weights = weights},
                                module);
}

TenonStatus tenon_module_load(const char *path, int32_t threads, TenonModule **module) {
  CLEAR_RESULT(module);
  REFUSE_NULL(path);
  return tenon_module_load_with_weights(path, NULL, threads, module);
}

int32_t tenon_module_entry_count(const TenonModule *module) {
  return module ? module->library.artifact->entry_count : 0;
}

const char *tenon_module_entry_name(const TenonModule *module, int32_t entry) {
  if (entry < 0 || entry >= tenon_module_entry_count(module)) return NULL;
  return module->bindings[entry].entry->name;
}

static const TenonBinding *search(const TenonModule *module, const char *name) {
  for (int32_t i = 0; i < tenon_module_entry_count(module); i++)
    if (!strcmp(module->bindings[i].entry->name, name)) return &module->bindings[i];
  return tenon_module_search_imports(module, name);
}

// Depth first, in the order of importing.
const TenonBinding *tenon_module_search_imports(const TenonModule *module, const char *name) {
  const TenonBinding *found = NULL;
  for (int32_t i = 0; !found && i < module->import_count; i++)
    found = search(module->imports[i], name);
  return found;
}

static void explain_name(const TenonModule *module, const char *name) {
  if (name)
    tenon_set_error(TENON_ERROR_INVALID, "the module has no entry '%s'; it has ", name);
  else
    tenon_set_error(TENON_ERROR_INVALID, "the module has several entries; name one of ");
  for (int32_t i = 0; i < tenon_module_entry_count(module); i++)
    tenon_error_add("%s'%s'", i ? ", " : "", tenon_module_entry_name(module, i));
}

TenonStatus tenon_module_require(const TenonModule *module, const char *name,
                                 const TenonBinding **binding) {
  if (name) {
    tenon_lock();
    *binding = search(module, name);
    tenon_unlock();
  } else {
    *binding = tenon_module_entry_count(module) == 1 ? module->bindings : NULL;
  }
  if (*binding) return TENON_OK;
  explain_name(module, name);
  return TENON_ERROR_INVALID;
}

static void release_binding(void *binding) { tenon_release(((TenonBinding *)binding)->module); }

TenonStatus tenon_module_function(TenonModule *module, const char *name, TenonFunction **function) {
  CLEAR_RESULT(function);
  REFUSE_NULL(module);
  const TenonBinding *binding;
  TenonStatus status = tenon_module_require(module, name, &binding);
  if (!status)
    status = tenon_function_create(tenon_entry_call, (void *)binding, release_binding, function);
  if (!status) tenon_retain(binding->module);
  return status;
}

static bool reaches(const TenonModule *from, const TenonModule *to) {
  bool found = from == to;
  for (int32_t i = 0; !found && i < from->import_count; i++) found = reaches(from->imports[i], to);
  return found;
}

static TenonStatus add_import(TenonModule *module, TenonModule *imported) {
  if (reaches(imported, module))
    return tenon_set_error(TENON_ERROR_INVALID,
                           "'%s' cannot import '%s': the imports would form a cycle",
                           module->library.artifact->name, imported->library.artifact->name);
  if (reaches(module, imported)) return TENON_OK;
  TenonModule **grown = realloc(module->imports, (module->import_count + 1U) * sizeof *grown);
  if (!grown) return tenon_out_of_memory();
  module->imports = grown;
  tenon_retain(module->imports[module->import_count++] = imported);
  return TENON_OK;
}

TenonStatus tenon_module_import(TenonModule *module, TenonModule *imported) {
  REFUSE_NULL(module);
  REFUSE_NULL(imported);
  tenon_lock();
  TenonStatus status = add_import(module, imported);
  tenon_unlock();
  return status;
}
