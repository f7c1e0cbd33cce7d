// Checks a caller's tensors and sizes against an entry's signature.
#include <inttypes.h>
#include <string.h>

#include "runtime/embed/host.h"

const char *tenon_element_name(TenonElement type) {
  static const struct {
    uint8_t code, bits;
    const char *name;
  } names[] = {
      {0, 8, "int8"},
      {0, 16, "int16"},
      {0, 32, "int32"},
      {0, 64, "int64"},
      {1, 8, "uint8"},
      {1, 16, "uint16"},
      {1, 32, "uint32"},
      {1, 64, "uint64"},
      {2, 16, "float16"},
      {2, 32, "float32"},
      {2, 64, "float64"},
      {4, 16, "bfloat16"},
      {6, 8, "bool"},
      {3, 64, "string"},
      {0, 2, "int2"},
      {0, 4, "int4"},
      {1, 2, "uint2"},
      {1, 4, "uint4"},
      {10, 8, "float8_e4m3fn"},
      {11, 8, "float8_e4m3fnuz"},
      {12, 8, "float8_e5m2"},
      {13, 8, "float8_e5m2fnuz"},
      {14, 8, "float8_e8m0fnu"},
      {15, 6, "float6_e2m3fn"},
      {16, 6, "float6_e3m2fn"},
      {17, 4, "float4_e2m1fn"},
  };
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (names[i].code == type.code && names[i].bits == type.bits && type.lanes == 1)
      return names[i].name;
  return "unknown";
}

bool tenon_port_is_sized_by_data(const TenonPort *port) {
  if (tenon_element_is_string(port->type)) return true; // by the length of its text
  for (int32_t axis = 0; axis < port->rank; axis++)
    if (port->shape[axis].extent < 0 && !port->shape[axis].text) return true;
  return false;
}

int32_t tenon_signature_extent_count(const TenonEntry *entry) {
  int32_t count = 0;
  for (int32_t i = 0; i < entry->output_count; i++) count += entry->outputs[i].rank;
  return count;
}

// Adds a type such as float32[batch, 4] to the error. With a `port`, the dimensions are its.
static int32_t add_type(TenonElement type, int32_t rank, const int64_t *extents,
                        const TenonPort *port) {
  tenon_error_add("%s[", tenon_element_name(type));
  for (int32_t axis = 0; axis < rank; axis++) {
    const char *comma = axis ? ", " : "";
    if (port && port->shape[axis].text)
      tenon_error_add("%s%s", comma, port->shape[axis].text);
    else
      tenon_error_add("%s%" PRId64, comma, port ? port->shape[axis].extent : extents[axis]);
  }
  return tenon_error_add("]");
}

static void start_mismatch(const char *role, const TenonPort *port, const TenonTensorView *given) {
  tenon_error_set("%s '%s' is ", role, port->name);
  if (given->rank < 0)
    tenon_error_add("of rank %" PRId32, given->rank);
  else
    add_type(given->type, given->rank, given->shape, NULL);
}

static bool has_type_and_rank(const TenonTensorView *tensor, const TenonPort *port) {
  return !memcmp(&tensor->type, &port->type, sizeof port->type) && tensor->rank == port->rank;
}

static int32_t check_input(const TenonPort *port, const TenonTensorView *input) {
  if (input->rank > 0 && !input->shape)
    return tenon_error_set("input '%s' has a NULL shape", port->name);
  bool fits = has_type_and_rank(input, port);
  for (int32_t axis = 0; fits && axis < port->rank; axis++)
    fits = port->shape[axis].extent < 0 ? input->shape[axis] >= 0
                                        : input->shape[axis] == port->shape[axis].extent;
  if (fits) return 0;
  start_mismatch("input", port, input);
  tenon_error_add(", but the model takes ");
  return add_type(port->type, port->rank, NULL, port);
}

int32_t tenon_signature_bind(const TenonEntry *entry, const TenonTensorView *inputs,
                             int64_t *sizes) {
  const char *bound_by[entry->symbol_count + 1];
  memset(bound_by, 0, sizeof bound_by);
  for (int32_t i = 0; i < entry->symbol_count; i++) sizes[i] = entry->symbols[i].min;
  for (int32_t i = 0; i < entry->input_count; i++) {
    const TenonPort *port = &entry->inputs[i];
    if (check_input(port, &inputs[i])) return 1;
    for (int32_t axis = 0; axis < port->rank; axis++) {
      int32_t symbol = port->shape[axis].symbol;
      int64_t extent = inputs[i].shape[axis];
      if (symbol < 0) continue;
      if (bound_by[symbol] && sizes[symbol] != extent)
        return tenon_error_set(
            "%s is %" PRId64 " in input '%s' but %" PRId64 " in input '%s'; the two must be equal",
            entry->symbols[symbol].name, sizes[symbol], bound_by[symbol], extent, port->name);
      bound_by[symbol] = port->name;
      sizes[symbol] = extent;
    }
  }
  return 0;
}

int32_t tenon_signature_check_sizes(const TenonEntry *entry, const int64_t *sizes) {
  for (int32_t i = 0; i < entry->symbol_count; i++) {
    const TenonSymbol *symbol = &entry->symbols[i];
    if (sizes[i] >= symbol->min && sizes[i] <= symbol->max) continue;
    tenon_error_set("%s is %" PRId64 ", but the model was compiled for %" PRId64, symbol->name,
                    sizes[i], symbol->min);
    return symbol->max == INT64_MAX ? tenon_error_add(" or more")
                                    : tenon_error_add(" to %" PRId64, symbol->max);
  }
  return 0;
}

int32_t tenon_signature_check_output(const TenonPort *port, const int64_t *extents,
                                     const TenonTensorView *output) {
  if (output->rank > 0 && !output->shape)
    return tenon_error_set("output '%s' has a NULL shape", port->name);
  bool fits = has_type_and_rank(output, port);
  for (int32_t axis = 0; fits && axis < port->rank; axis++)
    fits = output->shape[axis] == extents[axis];
  if (fits) return 0;
  start_mismatch("output", port, output);
  tenon_error_add(", but these inputs give ");
  return add_type(port->type, port->rank, extents, NULL);
}

// The stride of an axis of extent 1 is never used, and neither is any stride of an empty tensor.
bool tenon_view_is_dense(const TenonTensorView *tensor) {
  bool dense = true;
  uint64_t stride = 1;
  for (int32_t axis = tensor->rank - 1; tensor->strides && axis >= 0; axis--) {
    if (tensor->shape[axis] == 0) return true;
    dense &= tensor->shape[axis] == 1 || (uint64_t)tensor->strides[axis] == stride;
    stride *= (uint64_t)tensor->shape[axis];
  }
  return dense;
}

static int32_t check_device(const TenonInstance *instance, const char *role, const TenonPort *port,
                            const TenonTensorView *tensor) {
#if TENON_HAS_DEVICE
  if (instance->device) return tenon_device_check_tensor(instance->device, role, port, tensor);
#endif
  (void)instance;
  return tenon_error_set("%s '%s' is on DLPack device type %" PRId32 "; copy it to the CPU", role,
                         port->name, tensor->device_type);
}

int32_t tenon_signature_check_memory(const TenonInstance *instance, const char *role,
                                     const TenonPort *port, const TenonTensorView *tensor) {
  if ((port->contents || tenon_element_is_string(port->type)) && !tenon_view_is_on_host(tensor))
    return tenon_error_set("%s '%s' holds a pointer, so it must be on the CPU", role, port->name);
  if (!tenon_view_is_on_host(tensor) && check_device(instance, role, port, tensor)) return 1;
  if (!tenon_view_is_dense(tensor))
    return tenon_error_set("%s '%s' is strided; pass a dense, row-major copy", role, port->name);
  unsigned alignment = (port->type.bits + 7U) / 8; // a power of two
  if (((uintptr_t)tensor->data + tensor->byte_offset) & (alignment - 1))
    return tenon_error_set("%s '%s' must start at a multiple of %u bytes", role, port->name,
                           alignment);
  return 0;
}
