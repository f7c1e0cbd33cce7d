// Types, names and literals in the GPU languages. A vector is the language's own where it has one,
// and otherwise a struct with the same members. Its bools are bytes, as a scalar is.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "emit/alignment.h"
#include "emit/conversions.h"
#include "emit/device_dialect.h"

void device_require(Printer *p, const char *text) {
  if (text && printer_lacks(p, text)) text_add(p->c, &p->preamble, text);
}

static const char *scalar_type(Printer *p, DType type) {
  c_element_type(p->c, type); // fails for what no generated code can hold
  if (type == DTYPE_INDEX) type = p->index;
  if (type == DTYPE_BOOL) type = DTYPE_UINT8;
  if (dtype_is_encoded(type)) type = dtype_holder(type);
  if (type == DTYPE_FLOAT64) {
    EXPECT(p->c, p->target->gpu->has_float64);
    device_require(p, p->language->float64);
  }
  return p->language->types[type];
}

static const char *member(Context *c, int lanes, int lane) {
  return lanes <= 4 ? format(c, "%c", "xyzw"[lane]) : format(c, "s%x", lane);
}

Code device_lane(Printer *p, Code vector, int lane) {
  Form form = {vector.form.type, 1};
  return code_make(p, form, GRIP_ATOM, "%s.%s", vector.text, member(p->c, vector.form.lanes, lane));
}

bool device_is_aligned(Form form) { return !(form.lanes & (form.lanes - 1)); }

static const char *vector_definition(Printer *p, Form form, const char *name) {
  Context *c = p->c;
  const char *element = scalar_type(p, form.type), *alignment = "";
  int bytes = dtype_bytes(form.type) * form.lanes;
  if (device_is_aligned(form)) {
    if (form.lanes <= p->language->native_lanes && bytes <= WIDEST_ACCESS)
      return format(c, "typedef %s%d %s;\n", element, form.lanes, name);
    const char *size = format(c, "%d", (int)integer_min(bytes, WIDEST_ACCESS));
    alignment = string_expand(c, p->language->alignment, "S", LIST_OF(c, StringList, size));
  }
  StringList members = {0};
  FOR_RANGE (i, form.lanes) PUSH(c, members, member(c, form.lanes, i));
  return format(c, "typedef struct %s{ %s %s; } %s;\n", alignment, element, join(c, members, ", "),
                name);
}

const char *device_type(Printer *p, Form form) {
  if (form.lanes == 1) return scalar_type(p, form.type);
  if (form.type == DTYPE_INDEX) form.type = p->index;
  // The languages reserve `float16x4` and `int4x4` for matrices.
  if (dtype_is_tiny(form.type)) form.type = DTYPE_UINT8;
  const char *element = form.type == DTYPE_FLOAT16 ? "half" : dtype_name(form.type);
  const char *name = format(p->c, "%sx%d", element, form.lanes);
  if (printer_lacks(p, name)) text_add(p->c, &p->preamble, vector_definition(p, form, name));
  return name;
}

const char *device_vector_body(Printer *p, Form form, CodeList lanes) {
  Text text = {0};
  Code result = code_make(p, form, GRIP_ATOM, "result");
  text_format(p->c, &text, "%s result;\n", device_type(p, form));
  FOR_RANGE (i, lanes.count)
    text_format(p->c, &text, "%s = %s;\n", device_lane(p, result, i).text, lanes.items[i].text);
  return format(p->c, "%sreturn result;", text_string(&text));
}

bool device_reserves(Printer *p, const char *name) {
  static const char types[] = " bool char uchar short ushort int uint long ulong longlong "
                              "ulonglong half bfloat float double quad dim ";
  static const char *const starts[] = {"as_", "atom", "cl_", "cles_", "cuda", "get_", "simd_"};
  FOR_RANGE (i, COUNT_OF(starts))
    if (!strncmp(name, starts[i], strlen(starts[i]))) return true;
  int stem = (int)strlen(name); // without the shape in `float4` or `half4x4`
  while (stem && strchr("0123456789x", name[stem - 1])) stem--;
  return strstr(types, format(p->c, " %.*s ", stem, name)) ||
         strstr(p->language->reserved, format(p->c, " %s ", name));
}

// No header gives them the macros for these.
static Code extreme_literal(Printer *p, const Expr *constant) {
  Form form = form_of(constant);
  int64_t value = constant->constant.integer;
  if (dtype_is_float(form.type)) {
    const Expr *bits = expr_bitcast(p->c, c_integer_form(form, CLASS_UNSIGNED).type, constant);
    return OPERATE(p, EXPR_BITCAST, form, device_literal(p, bits));
  }
  if (form.type != DTYPE_UINT64)
    return code_make(p, form, GRIP_ATOM, "(%" PRId64 " - 1)", value + 1);
  return code_make(p, form, GRIP_PREFIX, "(%s)%" PRIu64 "u", device_type(p, form), (uint64_t)value);
}

Code device_literal(Printer *p, const Expr *constant) {
  DType type = constant->type;
  Scalar value = constant->constant;
  bool is_extreme = dtype_is_float(type) ? !dtype_is_narrow(type) && !isfinite(value.real)
                                         : type == DTYPE_UINT64 || value.integer == INT64_MIN ||
                                               value.integer == INT32_MIN;
  if (!is_extreme) return c_literal(p, constant);
  Code code = extreme_literal(p, constant);
  code.constant = constant;
  return code;
}
