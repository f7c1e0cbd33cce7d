// What the host's C says to a device: launches and copies.
//
//   for b in bind("blockIdx.x", n):          tenon_device_launch(context, &(TenonLaunch){
//       for t in bind("threadIdx.x", 64):        7, {n, 1, 1}, {64, 1, 1}, 0, 2, 0,
//           y[b, t] = x[b, t]                    (const TenonAddress[]){y, x}, NULL});
#include "emit/c_dialect.h"
#include "emit/launch.h"

static const char *device_address(Printer *p, const Buffer *buffer) {
  const Local *local = printer_find(p, buffer->name, false);
  if (local->kind == LOCAL_ADDRESS) return local->name;
  return format(p->c, "(TenonAddress){(void *)%s, 0}", local->name);
}

void c_copy_body(Printer *p) {
  Context *c = p->c;
  ParameterList parameters = p->kernel->parameters;
  EXPECT(c, parameters.count == 2);
  const Buffer *from = parameters.items[0].buffer, *to = parameters.items[1].buffer;
  const char *direction = from->scope != SCOPE_DEVICE ? "TO_DEVICE"
                          : to->scope != SCOPE_DEVICE ? "TO_HOST"
                                                      : "WITHIN_DEVICE";
  const Expr *bytes = expr_scale(c, expr_product(c, to->shape), dtype_bytes(to->type));
  printer_line(p, "tenon_device_transfer(%s, TENON_%s, %s, %s, %s);", c_context(p).text, direction,
               device_address(p, to), device_address(p, from), printer_expr(p, bytes).text);
}

// A scalar of any type travels as an int64: a float as its bits.
static const char *scalar_argument(Printer *p, const Expr *e) {
  if (e->lanes > 1)
    fail(p->c, ERROR_INTERNAL, "%s: the vector '%s' is bound outside its launch", p->kernel->name,
         e->name);
  if (dtype_is_float(e->type))
    e = expr_bitcast(p->c, c_integer_form(form_of(e), CLASS_UNSIGNED).type, e);
  return printer_expr(p, e->type == DTYPE_INDEX ? e : expr_cast(p->c, DTYPE_INT64, e)).text;
}

static const char *array_of(Context *c, const char *type, StringList items) {
  return items.count ? format(c, "(const %s[]){%s}", type, join(c, items, ", ")) : "NULL";
}

// Only CUDA is told at the launch; the other languages declare their shared memory.
static int64_t shared_bytes(Printer *p, const Launch *launch) {
  int64_t bytes = 0;
  if (p->target->device->gpu->language == LANGUAGE_CUDA)
    FOR_EACH (buffer, launch->shared) bytes += launch_shared_bytes(p->c, buffer);
  return bytes;
}

void c_launch(Printer *p) {
  Context *c = p->c;
  if (!p->target->device)
    fail(c, ERROR_UNSUPPORTED, "%s is on a device, and the target '%s' has none", p->kernel->name,
         p->target->name);
  const Launch *launch = p->launches++;
  StringList grid = {0}, block = {0}, addresses = {0}, scalars = {0};
  FOR_RANGE (axis, 3) {
    PUSH(c, grid, printer_expr(p, launch->grid[axis]).text);
    PUSH(c, block, format(c, "%d", (int)launch->block[axis]));
  }
  FOR_EACH (buffer, launch->buffers) {
    const Local *local = printer_find(p, buffer->name, false);
    if (local->kind != LOCAL_ADDRESS)
      fail(c, ERROR_INTERNAL, "%s: a launch uses the host's '%s'", p->kernel->name, buffer->name);
    PUSH(c, addresses, local->name);
  }
  FOR_EACH (scalar, launch->scalars) PUSH(c, scalars, scalar_argument(p, scalar));
  if (launch->has_checks) {
    PUSH(c, addresses, format(c, "%s->device->fault", c_context(p).text));
    PUSH(c, scalars, C_CALL_NUMBER);
  }
  printer_line(p, "tenon_device_launch(%s, &(TenonLaunch){%d, {%s}, {%s}, %d, %d, %d,",
               c_context(p).text, p->next_launch++, join(c, grid, ", "), join(c, block, ", "),
               (int)shared_bytes(p, launch), addresses.count, scalars.count);
  printer_line(p, "    %s, %s});", array_of(c, "TenonAddress", addresses),
               array_of(c, "int64_t", scalars));
}
