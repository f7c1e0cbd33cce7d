// The stand-in driver's modules and launches. An image is what cuda_nvrtc.c makes.
#include <stdio.h>
#include <string.h>

#include "cuda_driver.h"

enum { DEFAULT_SHARED_BYTES = 48 << 10 };

struct CUmod_st {
  Object object;
  void *library;
};

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  WORKING_CALL;
  refuse_during_capture(__func__);
  char kind[8], suffix;
  int release, wanted, card = setting("SHIM_CAPABILITY", 90),
                       known = setting("SHIM_RELEASE", 99000);
  if (sscanf(image, "%7s %d sm_%d%c", kind, &release, &wanted, &suffix) != 4)
    shim_fail("the stand-in driver runs only what was compiled with the stand-in for NVRTC");
  bool is_binary = !strcmp(kind, "cubin");
  if (card < wanted || (suffix == 'a' && card != wanted) || (is_binary && card / 10 != wanted / 10))
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (is_binary && release / 1000 > known / 1000) return CUDA_ERROR_INVALID_IMAGE;
  if (!is_binary && release > known) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  const char *source = strchr(image, '\n') + 1;
  *module = object_new(MODULE, sizeof **module, context);
  (*module)->library = shim_compile("cu", source, strlen(source));
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  WORKING_CALL;
  object_check(__func__, module, MODULE, context);
  streams_drain(__func__, context);
  for (CUfunction function = object_next(NULL, FUNCTION), next; function; function = next) {
    next = object_next(function, FUNCTION);
    if (function->module == module) object_delete(function);
  }
  object_delete(module);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  WORKING_CALL;
  object_check(__func__, module, MODULE, context);
  const ShimFunction *code = shim_function(module->library, name);
  if (!code) return CUDA_ERROR_NOT_FOUND;
  *function = object_new(FUNCTION, sizeof **function, context);
  (*function)->module = module;
  (*function)->code = code;
  (*function)->max_shared_bytes = DEFAULT_SHARED_BYTES;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  WORKING_CALL;
  object_check(__func__, function, FUNCTION, context);
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  *value = 0; // the translator takes only dynamic shared memory
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  WORKING_CALL;
  object_check(__func__, function, FUNCTION, context);
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  REQUIRE(0 <= value && value <= card_shared_bytes());
  function->max_shared_bytes = value;
  return CUDA_SUCCESS;
}

static bool is_within(ShimIndex size, unsigned x, unsigned y, unsigned z) {
  return size.x && size.x <= x && size.y && size.y <= y && size.z && size.z <= z;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
  WORKING_CALL;
  object_check(__func__, function, FUNCTION, context);
  Work work = {.function = function,
               .grid = {grid_x, grid_y, grid_z},
               .block = {block_x, block_y, block_z},
               .bytes = shared_bytes};
  const char *parameters = function->code->parameters;
  REQUIRE(is_within(work.grid, 0x7fffffff, 65535, 65535));
  REQUIRE(is_within(work.block, 1024, 1024, 64));
  REQUIRE(block_x * block_y * block_z <= function->code->max_threads);
  REQUIRE(shared_bytes <= (unsigned)function->max_shared_bytes);
  REQUIRE(!extra && strlen(parameters) * sizeof(ShimWord) <= 4096);
  for (int i = 0; parameters[i]; i++) memcpy(&work.arguments[i], arguments[i], sizeof(ShimWord));
  stream_add(__func__, context, stream, &work);
  return CUDA_SUCCESS;
}
