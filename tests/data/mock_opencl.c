// An OpenCL library with two platforms: a CPU on the first, and on the second a GPU without
// float64. It builds no program. The test supplies the functions that are never called.
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <string.h>

struct _cl_device_id {
  cl_device_type type;
  const char *name, *extensions;
};

static struct _cl_device_id devices[] = {{CL_DEVICE_TYPE_CPU, "Slow", "cl_khr_icd cl_khr_fp64"},
                                         {CL_DEVICE_TYPE_GPU, "Fast", "cl_khr_fp64_not"}};

static cl_int answer(const void *data, size_t size, void *value, size_t *size_out) {
  if (value) memcpy(value, data, size);
  if (size_out) *size_out = size;
  return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  for (*count = 0; *count < 2; ++*count) platforms[*count] = (cl_platform_id)&devices[*count];
  return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *found, cl_uint *count) {
  *found = (cl_device_id)platform;
  *count = 1;
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *value,
                       size_t *size) {
  if (what == CL_DEVICE_TYPE) return answer(&device->type, sizeof device->type, value, size);
  if (what != CL_DEVICE_NAME && what != CL_DEVICE_EXTENSIONS) return CL_INVALID_VALUE;
  const char *text = what == CL_DEVICE_NAME ? device->name : device->extensions;
  return answer(text, strlen(text) + 1, value, size);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *wanted,
                           void (*notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *code) {
  return (cl_context)*wanted;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *code) {
  return (cl_command_queue)device;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *code) {
  return (cl_program)context;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *wanted,
                      const char *options, void (*notify)(cl_program, void *), void *data) {
  return CL_BUILD_PROGRAM_FAILURE;
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info what,
                             size_t room, void *value, size_t *size) {
  static const char log[] = "1:1: this compiler is a mock";
  return answer(log, sizeof log, value, size);
}

cl_int clReleaseProgram(cl_program program) { return CL_SUCCESS; }
