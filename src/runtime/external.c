// The trampolines through which generated code calls a function by its name. The name is looked up
// at each call, so a function may be registered, replaced or removed while the model is open.
#include <assert.h>
#include <stdlib.h>

#include "runtime/lock.h"
#include "runtime/module.h"
#include "runtime/registry.h"

static_assert(sizeof(TenonValue) == sizeof(TenonArgument) &&
                  offsetof(TenonValue, as) == offsetof(TenonArgument, as),
              "generated code passes its arguments as they are");

// A model that is registered under a name that it calls would otherwise overflow the stack.
enum { MAX_NESTING = 64 };
static _Thread_local int nesting;

static TenonStatus call_by_name(const TenonExternal *external, const TenonValue *arguments,
                                int32_t count, TenonValue *result) {
  tenon_lock();
  const TenonBinding *imported = tenon_module_search_imports(external->module, external->name);
  tenon_unlock();
  if (imported) return (TenonStatus)tenon_entry_call((void *)imported, arguments, count, result);

  TenonFunction *function = tenon_registry_find(external->name);
  if (!function)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "no function is registered as '%s', and no imported module has such an "
                           "entry",
                           external->name);
  TenonStatus status = tenon_function_call(function, arguments, count, result);
  tenon_release(function);
  return status;
}

static TenonStatus call_checked(const TenonExternal *external, const TenonValue *arguments,
                                int32_t count) {
  if (nesting == MAX_NESTING)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "external functions are nested %d deep; does '%s' call itself?",
                           MAX_NESTING, external->name);
  TenonValue result = {0};
  nesting++;
  TenonStatus status = call_by_name(external, arguments, count, &result);
  nesting--;
  if (status || result.code == TENON_TYPE_NONE) return status;
  const char *type = tenon_type_name(result.code);
  tenon_value_release(&result);
  return tenon_set_error(TENON_ERROR_INVALID,
                         "it returned a value (%s); it must write its outputs in place", type);
}

// The host keeps the status as the kind of the model's own error.
static int trampoline(void *self, const TenonArgument *arguments, int32_t count,
                      TenonArgument *result) {
  TenonStatus status = call_checked(self, (const TenonValue *)arguments, count);
  if (status)
    *result = (TenonArgument){TENON_VALUE_STRING, .as.pointer = (void *)tenon_last_error()};
  return status;
}

int32_t tenon_module_external_count(const TenonModule *module) {
  return module ? module->library.artifact->external_count : 0;
}

const char *tenon_module_external_name(const TenonModule *module, int32_t external) {
  if (external < 0 || external >= tenon_module_external_count(module)) return NULL;
  return module->externals[external].name;
}

TenonStatus tenon_externals_provide(TenonModule *module) {
  const TenonArtifact *artifact = module->library.artifact;
  module->externals = calloc((size_t)artifact->external_count + 1, sizeof *module->externals);
  if (!module->externals) return tenon_out_of_memory();
  for (int32_t i = 0; i < artifact->external_count; i++) {
    TenonExternal *external = &module->externals[i];
    *external = (TenonExternal){module, artifact->externals[i]};
    if (module->host->provide(module->instance, external->name,
                              (TenonCallee){trampoline, external}))
      return tenon_module_error(module);
  }
  return TENON_OK;
}
