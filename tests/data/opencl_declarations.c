// Compiles only if runtime/embed/opencl.h agrees with Khronos's header.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "runtime/embed/opencl.h"

#define SAME_NUMBER(name, value) _Static_assert(CL_##name == OPENCL_##name, #name);
OPENCL_CONSTANTS(SAME_NUMBER)
OPENCL_ERRORS(SAME_NUMBER)
SAME_NUMBER(DEVICE_TYPE_ALL, )

#define SAME_TYPE(result, name, ...)                                                               \
  _Static_assert(_Generic((OpenClApi){0}.name, __typeof__(&cl##name) : 1, default : 0), #name);
OPENCL_FUNCTIONS(SAME_TYPE)
