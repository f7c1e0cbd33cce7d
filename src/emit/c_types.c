// C's types and literals, and the definitions of helpers.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "emit/c_dialect.h"
#include "emit/conversions.h"
#include "emit/emit.h"

static const char *form_name(Context *c, Form form) {
  if (form.type == DTYPE_STRING) form.type = DTYPE_UINT64;
  const char *element = dtype_name(form.type == DTYPE_INDEX ? DTYPE_INT64 : form.type);
  return form.lanes > 1 ? format(c, "%sx%d", element, form.lanes) : element;
}

const char *emit_element(Context *c, DType type) {
  return format(c, "{%d, %d, 1}", dtype_code(type), dtype_bits(type));
}

const char *emit_stored_type(DType type) {
  switch (type) {
  case DTYPE_INT8: return "int8_t";
  case DTYPE_INT16: return "int16_t";
  case DTYPE_INT32: return "int32_t";
  case DTYPE_INDEX:
  case DTYPE_INT64: return "int64_t";
  case DTYPE_BOOL:
  case DTYPE_INT2:
  case DTYPE_INT4:
  case DTYPE_UINT2:
  case DTYPE_UINT4:
  case DTYPE_FLOAT4_E2M1FN:
  case DTYPE_FLOAT6_E2M3FN:
  case DTYPE_FLOAT6_E3M2FN:
  case DTYPE_FLOAT8_E4M3FN:
  case DTYPE_FLOAT8_E4M3FNUZ:
  case DTYPE_FLOAT8_E5M2:
  case DTYPE_FLOAT8_E5M2FNUZ:
  case DTYPE_FLOAT8_E8M0FNU:
  case DTYPE_UINT8: return "uint8_t";
  case DTYPE_FLOAT16:
  case DTYPE_BFLOAT16:
  case DTYPE_UINT16: return "uint16_t";
  case DTYPE_UINT32: return "uint32_t";
  case DTYPE_STRING:
  case DTYPE_OBJECT:
  case DTYPE_UINT64: return "uint64_t";
  case DTYPE_FLOAT32: return "float";
  case DTYPE_FLOAT64: return "double";
  case DTYPE_ADDRESS: break;
  }
  return NULL;
}

const char *c_element_type(Context *c, DType type) {
  if (emit_stored_type(type)) return emit_stored_type(type);
  fail(c, ERROR_UNSUPPORTED,
       "generated code cannot hold %s; use bool, a float, or an integer of 8 to 64 bits",
       dtype_name(type));
}

const char *c_spell_type(Printer *p, Form form) {
  if (form.lanes == 1) return c_element_type(p->c, form.type);
  if (c_is_plain(p))
    fail(p->c, ERROR_UNSUPPORTED, "%s uses vectors, and the target '%s' has none", p->kernel->name,
         p->target->name);
  const char *name = form_name(p->c, form);
  DType element = form.type == DTYPE_BOOL ? DTYPE_INT32 : form.type;
  if (printer_lacks(p, name))
    text_format(p->c, &p->preamble, "typedef %s %s __attribute__((vector_size(%d)));\n",
                c_element_type(p->c, element), name, dtype_bytes(element) * form.lanes);
  return name;
}

Form c_integer_form(Form form, DTypeClass class) {
  int bits = form.type == DTYPE_BOOL && form.lanes > 1 ? 32 : 8 * dtype_bytes(form.type);
  DType type = DTYPE_BOOL;
  while (dtype_class(type) != class || dtype_bits(type) < bits) type++;
  return (Form){type, form.lanes};
}

static void need_math_header(Printer *p) {
  if (printer_lacks(p, "<math.h>")) text_add(p->c, &p->preamble, "#include <math.h>\n");
}

const char *c_spell_math(Printer *p, const char *name, DType type) {
  if (c_is_plain(p)) need_math_header(p);
  return format(p->c, "%s%s%s", c_is_plain(p) ? "" : "__builtin_", name,
                type == DTYPE_FLOAT32 ? "f" : "");
}

static const char *integer_literal(Context *c, DType type, int64_t value) {
  if (type == DTYPE_UINT64) return format(c, "UINT64_C(%" PRIu64 ")", (uint64_t)value);
  if (value == INT64_MIN) return "INT64_MIN";
  if (value == INT32_MIN && type == DTYPE_INT32) return "INT32_MIN";
  return format(c, "%" PRId64 "%s", value, type == DTYPE_UINT32 ? "u" : "");
}

// The fewest digits that read back as the same number.
static const char *finite_literal(Context *c, DType type, double value) {
  bool single = type == DTYPE_FLOAT32;
  const char *text = format(c, "%.1f", value);
  bool whole = value == floor(value) && value < 1e7;
  for (int digits = 1; !whole && digits <= 17; digits++) {
    text = format(c, "%.*g", digits, value);
    if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
  }
  return format(c, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0", single ? "f" : "");
}

static const char *magnitude_literal(Printer *p, DType type, double value) {
  if (isfinite(value)) return finite_literal(p->c, type, value);
  if (!c_is_plain(p))
    return isnan(value) ? format(p->c, "%s(\"\")", c_math_function(p, "nan", type))
                        : format(p->c, "%s()", c_math_function(p, "inf", type));
  need_math_header(p);
  return format(p->c, "%s%s", type == DTYPE_FLOAT32 ? "" : "(double)",
                isnan(value) ? "NAN" : "INFINITY");
}

static bool has_payload(Scalar real) { return isnan(real.real) && (uint64_t)real.integer << 13; }

Code c_literal(Printer *p, const Expr *constant) {
  Form form = form_of(constant);
  Scalar value = constant->constant;
  c_type(p, form);
  if (dtype_is_encoded(form.type)) {
    unsigned bits =
        (unsigned)expr_bitcast(p->c, dtype_holder(form.type), constant)->constant.integer;
    return (Code){format(p->c, "0x%0*x", 2 * dtype_bytes(form.type), bits), GRIP_ATOM, form,
                  constant};
  }
  if (dtype_is_float(form.type) && has_payload(value)) {
    const Expr *bits = expr_bitcast(p->c, c_integer_form(form, CLASS_UNSIGNED).type, constant);
    return OPERATE(p, EXPR_BITCAST, form, c_literal(p, bits));
  }
  const char *text = dtype_is_float(form.type)
                         ? format(p->c, "%s%s", signbit(value.real) ? "-" : "",
                                  magnitude_literal(p, form.type, fabs(value.real)))
                         : integer_literal(p->c, form.type, value.integer);
  return (Code){text, strchr("-(", text[0]) ? GRIP_PREFIX : GRIP_ATOM, form, constant};
}

Code c_splat_literal(Printer *p, const Expr *constant, int lanes) {
  return printer_expr(p, lanes > 1 ? expr_splat(p->c, constant, lanes) : constant);
}

Helper helper_begin(Printer *p, const char *operation, Form form, const char *result) {
  return (Helper){.name = format(p->c, "%s_%s", operation, form_name(p->c, form)),
                  .result = result};
}

Code helper_parameter(Printer *p, Helper *helper, const char *type, const char *name, Form form) {
  PUSH(p->c, helper->declarations, code_declaration(p->c, type, name));
  PUSH(p->c, helper->parameters, code_make(p, form, GRIP_ATOM, "%s", name));
  return LAST(helper->parameters);
}

void helper_define(Printer *p, const Helper *helper, const char *body) {
  Context *c = p->c;
  // Left to itself, a compiler stops inlining in a large kernel, and then spills every register.
  const char *start = p->helper_start ? p->helper_start
                      : c_is_plain(p) ? "static inline "
                                      : "static inline __attribute__((always_inline))\n";
  text_format(c, &p->helpers, "\n%s%s %s(%s) {\n", start, helper->result, helper->name,
              join(c, helper->declarations, ", "));
  while (*body) {
    int length = (int)strcspn(body, "\n");
    text_format(c, &p->helpers, "%s%.*s\n", body[0] == '#' ? "" : "  ", length, body);
    body += length + (body[length] != '\0');
  }
  text_add(c, &p->helpers, "}\n");
}

const char *helper_builtin(Printer *p, const char *operation, Form form, const char *lead,
                           StringList operands) {
  Context *c = p->c;
  const Builtin *builtin = target_builtin(p->target, operation, form_name(c, form));
  if (!builtin) return NULL;
  bool is_whole = !lead || strstr(builtin->spelling, "return");
  const char *body = is_whole ? builtin->spelling : format(c, "%s%s;", lead, builtin->spelling);
  if (builtin->clang_spelling)
    body = format(c, "#ifdef __clang__\n%s%s;\n#else\n%s\n#endif", lead, builtin->clang_spelling,
                  body);
  return string_expand(c, body, "01234", operands);
}
