// Interval arithmetic of a loose kind: a sum is as large as its largest term, and a quotient is
// that of two typical sizes. So a norm or a softmax brings anything back to 1, and depth adds
// nothing.
#include "graph/magnitudes.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "graph/blocks.h"
#include "ir/interpret.h"
#include "ir/online.h"

// Sizes within this factor of 1 count as 1, or the estimate would compound from layer to layer.
static const double ordinary = 256;

static double size_of(Magnitude m) { return fmax(-m.low, m.high); }

static Magnitude between(Magnitude m, double low, double high) {
  m.low = fmax(-FLT_MAX, fmin(low, FLT_MAX));
  m.high = fmax(-FLT_MAX, fmin(high, FLT_MAX));
  return m;
}

static Magnitude around(Magnitude m, double size) { return between(m, -size, size); }

static Magnitude hull(Magnitude a, Magnitude b) {
  a.measured = a.measured || b.measured;
  return between(a, fmin(a.low, b.low), fmax(a.high, b.high));
}

static Magnitude settled(Magnitude m) {
  return size_of(m) >= 1 / ordinary && size_of(m) <= ordinary ? around(m, 1) : m;
}

bool magnitude_fits(Magnitude magnitude, DType type, double headroom) {
  double least = type == DTYPE_FLOAT16 ? 0x1p-14 : 0x1p-126;
  double most = type == DTYPE_FLOAT16 ? 0x1.ffcp15 : 0x1.fep127;
  double size = size_of(magnitude);
  return size == 0 || (size >= least && size * headroom <= most);
}

bool load_is_weight(const Kernel *kernel, const Block *block, const Expr *load) {
  const Parameter *parameter = kernel_parameter(kernel, load->buffer);
  int long_axes = 0;
  bool picked = false;
  FOR_EACH (extent, load->buffer->shape) long_axes += !expr_is(extent, 1);
  FOR_EACH (index, load->indices) picked = picked || (index->holds & HOLDS_LOAD);
  return parameter && parameter->role == ROLE_CONSTANT && long_axes > 1 &&
         (picked || block_reduces(block));
}

static Magnitude scan_floats(const char *bytes, int64_t count) {
  float low = 0, high = 0, element;
  for (int64_t i = 0; i < count; i++) {
    memcpy(&element, bytes + i * (int64_t)sizeof element, sizeof element);
    if (element < low && element >= -FLT_MAX) low = element;
    if (element > high && element <= FLT_MAX) high = element;
  }
  return (Magnitude){.low = low, .high = high};
}

static Magnitude measure_constant(Context *c, Magnitudes *known, const Value *constant) {
  const Type *type = constant->type;
  int64_t count = type_count(c, type);
  if (type->element != DTYPE_FLOAT32 || count < 1) return (Magnitude){.low = -1, .high = 1};
  if (constant->definition->kind == BINDING_DATA)
    return scan_floats(constant->definition->data.bytes, count);
  count = strides_span(c, type->shape, type->layout.strides)->constant.integer;
  int64_t bytes = count * dtype_bytes(type->element);
  if (known->room_bytes < bytes) {
    known->room_bytes = integer_max(bytes, 2 * known->room_bytes);
    known->room = allocate(c, (size_t)known->room_bytes);
  }
  memset(known->room, 0, (size_t)bytes);
  constant_evaluate(c, constant, known->room);
  return scan_floats(known->room, count);
}

static void note(Context *c, Map *map, const void *key, Magnitude m) {
  map_put(c, map, key, CLONE(c, &m));
}

Magnitude magnitude_of_value(Context *c, Magnitudes *known, const Value *value) {
  value = value_storage(value);
  const Magnitude *noted = map_get(&known->values, value);
  if (noted) return *noted;
  Magnitude m = value_is_constant(value)
                    ? measure_constant(c, known, value)
                    : (Magnitude){-1, 1, .measured = dtype_is_float(value->type->element)};
  note(c, &known->values, value, m);
  return m;
}

Magnitude magnitude_of_buffer(const Magnitudes *known, const Binding *call, const Buffer *buffer) {
  return *(const Magnitude *)map_get(map_get(&known->buffers, call), buffer);
}

static Magnitude product(Magnitude a, Magnitude b) {
  Magnitude by_low =
      hull(between(a, a.low * b.low, a.low * b.low), between(b, a.high * b.low, a.high * b.low));
  return hull(by_low, hull(between(a, a.low * b.high, a.low * b.high),
                           between(b, a.high * b.high, a.high * b.high)));
}

static Magnitude negated(Magnitude m) { return between(m, -m.high, -m.low); }

static Magnitude combine(const Expr *e, const Magnitude *of) {
  Magnitude a = of[0], b = of[1], both = hull(a, b);
  ExprKind kind = e->kind;
  if (kind == EXPR_SELECT || kind == EXPR_CONDITIONAL || kind == EXPR_CHECKED)
    return hull(b, of[2]);
  if (kind == EXPR_ADD) return both;
  if (kind == EXPR_SUB) return hull(a, negated(b));
  if (kind == EXPR_NEG) return negated(a);
  if (kind == EXPR_MUL) return product(a, b);
  if (kind == EXPR_FMA) return hull(product(a, b), of[2]);
  if (kind == EXPR_MIN) return between(both, fmin(a.low, b.low), fmin(a.high, b.high));
  if (kind == EXPR_MAX) return between(both, fmax(a.low, b.low), fmax(a.high, b.high));
  if (kind == EXPR_DIV) return around(both, size_of(a) / (size_of(b) > 0 ? size_of(b) : 1));
  if (kind == EXPR_SQRT) return around(a, sqrt(size_of(a)));
  if (kind == EXPR_POWER)
    return around(both, size_of(a) > 0 && expr_is_constant(e->right)
                            ? pow(size_of(a), e->right->constant.real)
                            : size_of(a));
  bool keeps_size = kind == EXPR_CAST || kind == EXPR_ABS || kind == EXPR_GELU ||
                    kind == EXPR_FLOOR || kind == EXPR_CEIL || kind == EXPR_ROUND;
  return around(both, keeps_size ? size_of(a) : 1);
}

// `seen` has the loads, and remembers every other node.
static Magnitude estimate(Context *c, Map *seen, const Expr *e) {
  const Magnitude *noted = map_get(seen, e);
  if (noted) return *noted;
  if (!dtype_is_float(e->type)) return (Magnitude){.low = -1, .high = 1};
  if (expr_is_constant(e)) {
    double number = isfinite(e->constant.real) ? e->constant.real : 0; // as a half has it too
    return between((Magnitude){0}, fmin(number, 0), fmax(number, 0));
  }
  Magnitude of[3] = {0};
  FOR_RANGE (i, expr_info(e->kind)->arity) of[i] = estimate(c, seen, e->operands[i]);
  Magnitude m = combine(e, of);
  note(c, seen, e, m);
  return m;
}

// The same value may come through two parameters.
static const void *source_of(const Binding *call, const Expr *e) {
  bool is_argument = e->kind == EXPR_LOAD && kernel_parameter(call->kernel, e->buffer);
  return is_argument ? (const void *)call_value(call, e->buffer) : e;
}

static bool is_square(const Binding *call, const Expr *e) {
  return e->kind == EXPR_POWER ||
         (e->kind == EXPR_MUL && source_of(call, e->left) == source_of(call, e->right));
}

static void estimate_block(Context *c, const Binding *call, const Block *block, Map *buffers) {
  const Kernel *kernel = call->kernel;
  Map seen = {0};
  bool of_sums = false, of_others = false;
  FOR_EACH (load, block_operands(c, block)) {
    Magnitude m = settled(*(const Magnitude *)map_get(buffers, load->buffer));
    of_sums = of_sums || m.statistic;
    of_others = of_others || (m.measured && !m.statistic);
    m.measured = m.measured || load_is_weight(kernel, block, load);
    note(c, &seen, load, m);
  }
  bool sums = block_reduces(block) && !block_slides(c, block) &&
              !block_is_online(c, block, &(Online){0}) &&
              block_shape(c, kernel, block).kind != BLOCK_CONTRACTION;
  FOR_EACH (store, block_stores(c, block)) {
    const Expr *target = store->store.target, *value = store->store.value;
    Magnitude m = estimate(c, &seen, value);
    m.statistic = block_reduces(block) ? sums : is_square(call, value) || (of_sums && !of_others);
    note(c, &seen, target, m);
    note(c, buffers, target->buffer, m);
  }
  map_clear(c, &seen);
}

static void estimate_blocks(Context *c, Magnitudes *known, const Binding *call, BlockList blocks) {
  Map *buffers = NEW(c, Map);
  map_put(c, &known->buffers, call, buffers);
  FOR_EACH (input, kernel_inputs(c, call->kernel))
    note(c, buffers, input, magnitude_of_value(c, known, call_value(call, input)));
  FOR_EACH (block, blocks) estimate_block(c, call, block, buffers);
  FOR_EACH (output, kernel_outputs(c, call->kernel))
    map_put(c, &known->values, value_storage(call_value(call, output)), map_get(buffers, output));
}

static void pass_on(Context *c, Magnitudes *known, ValueList from, ValueList to) {
  EXPECT(c, from.count <= to.count);
  FOR_RANGE (i, from.count)
    note(c, &known->values, to.items[i], magnitude_of_value(c, known, from.items[i]));
}

static void estimate_control(Context *c, Magnitudes *known, const Binding *control) {
  FOR_RANGE (r, control->control.regions.count) {
    const Graph *region = control->control.regions.items[r];
    pass_on(c, known, control_captured(control, r), graph_captures(region));
    pass_on(c, known, control_carried(control),
            SLICE(region->parameters, 1, region->parameters.count));
    pass_on(c, known, control_scanned(control), control_rows(control));
    magnitudes_estimate(c, known, region);
    FOR_RANGE (i, control->results.count) {
      const Value *result = control->results.items[i];
      Magnitude m = magnitude_of_value(c, known, region->outputs.items[i].value);
      note(c, &known->values, result, r ? hull(m, magnitude_of_value(c, known, result)) : m);
    }
  }
}

// What is not plain blocks is taken to give results as large as its arguments.
static void estimate_opaque(Context *c, Magnitudes *known, const Binding *call) {
  Magnitude m = {.low = -1, .high = 1};
  FOR_EACH (argument, call->arguments) m = hull(m, magnitude_of_value(c, known, argument));
  FOR_EACH (result, call->results) note(c, &known->values, value_storage(result), m);
}

void magnitudes_estimate(Context *c, Magnitudes *known, const Graph *function) {
  FOR_EACH (binding, function->bindings) {
    context_poll(c);
    if (binding_regions(binding).count) estimate_control(c, known, binding);
    if (binding->kind != BINDING_KERNEL) continue;
    BlockList blocks = kernel_plain_blocks(c, binding->kernel);
    if (blocks.count)
      estimate_blocks(c, known, binding, blocks);
    else
      estimate_opaque(c, known, binding);
  }
}
