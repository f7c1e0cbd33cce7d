// Matches arrays and flags to a model's inputs. The runtime checks the shapes that come of it.
#include "tools/inputs.h"

#include <inttypes.h>

#include "base/integer.h"
#include "tools/convert.h"
#include "tools/objects.h"

typedef struct {
  Context *c;
  const TenonSignature *signature;
  DLTensor *inputs; // one that has no shape is still to be settled
  int64_t *sizes;   // of each symbol, or -1
  StringList *notes;
} Gathering;

static const char *describe_inputs(Context *c, const TenonSignature *signature) {
  StringList inputs = {0};
  FOR_RANGE (i, signature->input_count) {
    const TenonTensorInfo *port = &signature->inputs[i];
    PUSH(c, inputs, format(c, "'%s' %s", port->name, array_port_text(c, port)));
  }
  return inputs.count ? join(c, inputs, ", ") : "no inputs";
}

static int find_input(const TenonSignature *signature, const char *name) {
  FOR_RANGE (i, signature->input_count)
    if (string_equal(signature->inputs[i].name, name)) return i;
  return -1;
}

static int find_symbol(const TenonSignature *signature, const char *name) {
  FOR_RANGE (i, name ? signature->symbol_count : 0)
    if (string_equal(signature->symbols[i].name, name)) return i;
  return -1;
}

// Returns false if the file lacks a sequence that is not optional.
static bool read_object(Gathering *g, const Npz *npz, int input, StringList *taken) {
  const TenonTensorInfo *port = &g->signature->inputs[input];
  StringList names = object_names(g->c, npz, port);
  if (!names.count && !port->contents.is_optional) return false;
  g->inputs[input] = object_read(g->c, npz, port, names, g->notes);
  APPEND(g->c, *taken, names);
  return true;
}

static void read_arrays(Gathering *g, const InputRequest *request) {
  Context *c = g->c;
  const TenonSignature *signature = g->signature;
  Npz npz = npz_open(c, request->path);
  if (npz.lone_array.data && signature->input_count != 1)
    fail(c, ERROR_INVALID,
         "'%s' holds one unnamed array, but the model takes %s; save them with numpy.savez",
         npz.path, describe_inputs(c, signature));

  StringList missing = {0}, held = {0}, unused = {0}, taken = {0};
  FOR_RANGE (i, signature->input_count) {
    const TenonTensorInfo *port = &signature->inputs[i];
    if (tenon_port_is_object(port)) {
      if (!read_object(g, &npz, i, &taken)) PUSH(c, missing, format(c, "'%s[0]'", port->name));
      continue;
    }
    if (npz_read(c, &npz, port->name, &g->inputs[i]))
      g->inputs[i] = convert_input(c, npz.path, port, g->inputs[i], g->notes);
    else
      PUSH(c, missing, format(c, "'%s'", port->name));
  }
  FOR_EACH (name, npz.names) {
    PUSH(c, held, format(c, "'%s'", name));
    int input = find_input(signature, name);
    bool is_tensor = input >= 0 && !tenon_port_is_object(&signature->inputs[input]);
    if (!is_tensor && !CONTAINS(taken, name_of(c, name))) PUSH(c, unused, LAST(held));
  }
  // One name missing and another unused is a misspelling, which filling would hide.
  if (missing.count && (unused.count || !request->may_fill))
    fail(c, ERROR_INVALID, "'%s' has no array named %s; it holds %s, and the model takes %s. %s",
         npz.path, join(c, missing, " or "), held.count ? join(c, held, ", ") : "nothing",
         describe_inputs(c, signature),
         unused.count ? "Name each array after its input: numpy.savez(FILE, NAME=ARRAY)"
                      : "Add what is missing, or pass --fill-mode to make it up");
  if (unused.count)
    PUSH(c, *g->notes,
         format(c, "ignoring %s in '%s': the model has no such input", join(c, unused, ", "),
                npz.path));
}

static void learn_sizes(Gathering *g, const TenonTensorInfo *port, const DLTensor *input) {
  FOR_RANGE (axis, input->shape && input->ndim == port->rank ? port->rank : 0) {
    int symbol = find_symbol(g->signature, port->dimension_names[axis]);
    if (symbol >= 0) g->sizes[symbol] = input->shape[axis];
  }
}

static void set_size(Gathering *g, int symbol, int64_t size, const char *flag) {
  if (g->sizes[symbol] >= 0 && g->sizes[symbol] != size)
    fail(g->c, ERROR_INVALID, "%s is already %" PRId64 ", but %s makes it %" PRId64 "; keep one",
         g->signature->symbols[symbol].name, g->sizes[symbol], flag, size);
  g->sizes[symbol] = size;
}

// Settles the symbolic dimensions that the shape gives, and leaves those that it has as -1.
static void apply_shape(Gathering *g, InputShape shape) {
  Context *c = g->c;
  int input = find_input(g->signature, shape.name);
  if (input < 0)
    fail(c, ERROR_INVALID, "--input-shapes names '%s', but the model takes %s", shape.name,
         describe_inputs(c, g->signature));
  const TenonTensorInfo *port = &g->signature->inputs[input];
  bool fits = shape.extents.count == port->rank;
  for (int axis = 0; fits && axis < port->rank; axis++) {
    int64_t extent = shape.extents.items[axis];
    int symbol = find_symbol(g->signature, port->dimension_names[axis]);
    if (extent >= 0 && symbol >= 0)
      set_size(g, symbol, extent, "--input-shapes");
    else
      fits = extent < 0 || extent == port->shape[axis];
  }
  if (!fits)
    fail(c, ERROR_INVALID,
         "--input-shapes does not fit '%s', which was compiled as %s; compile the model for it",
         shape.name, array_port_text(c, port));
}

static void apply_size(Gathering *g, DimensionRange size) {
  Context *c = g->c;
  int symbol = find_symbol(g->signature, size.name);
  if (symbol < 0) {
    StringList names = {0};
    FOR_RANGE (i, g->signature->symbol_count) PUSH(c, names, g->signature->symbols[i].name);
    fail(c, ERROR_INVALID, "--dim names '%s', but the model's symbolic dimensions are: %s",
         size.name, names.count ? join(c, names, ", ") : "none");
  }
  set_size(g, symbol, size.low, "--dim");
}

static void assume_sizes(Gathering *g) {
  StringList assumed = {0};
  FOR_RANGE (i, g->signature->symbol_count) {
    const TenonSymbolInfo *symbol = &g->signature->symbols[i];
    if (g->sizes[i] >= 0) continue;
    g->sizes[i] = integer_min(integer_max(symbol->min, 1), symbol->max);
    if (symbol->min == symbol->max) continue;
    PUSH(g->c, assumed, format(g->c, "%s=%" PRId64, symbol->name, g->sizes[i]));
  }
  if (assumed.count)
    PUSH(g->c, *g->notes,
         format(g->c, "assuming %s; choose with --dim NAME=SIZE", join(g->c, assumed, ", ")));
}

static DLTensor describe_at_sizes(const Gathering *g, const TenonTensorInfo *port) {
  DLTensor input = array_describe(g->c, port->dtype, port->rank, port->shape);
  FOR_RANGE (axis, port->rank) {
    int symbol = find_symbol(g->signature, port->dimension_names[axis]);
    if (symbol >= 0) input.shape[axis] = g->sizes[symbol];
  }
  return input;
}

static Gathering gather(Context *c, const TenonSignature *signature, const InputRequest *request,
                        StringList *notes) {
  Gathering g = {.c = c, .signature = signature, .notes = notes};
  g.inputs = NEW_ARRAY(c, DLTensor, signature->input_count);
  g.sizes = NEW_ARRAY(c, int64_t, signature->symbol_count);
  FOR_RANGE (i, signature->symbol_count) g.sizes[i] = -1;

  if (request->path) read_arrays(&g, request);
  FOR_RANGE (i, signature->input_count) learn_sizes(&g, &signature->inputs[i], &g.inputs[i]);
  FOR_EACH (shape, request->shapes) apply_shape(&g, shape);
  FOR_EACH (size, request->sizes) apply_size(&g, size);
  assume_sizes(&g);
  return g;
}

const int64_t *inputs_sizes(Context *c, const TenonSignature *signature,
                            const InputRequest *request, StringList *notes) {
  return gather(c, signature, request, notes).sizes;
}

DLTensor *inputs_gather(Context *c, const TenonSignature *signature, const InputRequest *request,
                        StringList *notes) {
  Gathering g = gather(c, signature, request, notes);
  FOR_RANGE (i, signature->input_count)
    if (!g.inputs[i].shape) g.inputs[i] = describe_at_sizes(&g, &signature->inputs[i]);
  return g.inputs;
}

void inputs_fill(Context *c, const TenonSignature *signature, DLTensor *inputs, FillMode mode) {
  FOR_RANGE (i, signature->input_count) {
    if (inputs[i].data) continue;
    if (tenon_port_is_object(&signature->inputs[i])) {
      inputs[i] = object_make_up(c, &signature->inputs[i], mode, i);
      continue;
    }
    array_allocate(c, &inputs[i]);
    array_fill(&inputs[i], mode, i);
  }
}
