// Loads and stores of vectors. Neighbouring lanes move in one unaligned access, or under the
// target's mask, and every third one by shuffles; any others go lane by lane.
// Atomic additions are here too.
#include <string.h>

#include "emit/c_dialect.h"

static bool is_contiguous(Access access) { return !access.stride.text && !access.offsets.text; }

const char *c_access_suffix(Context *c, Access access) {
  return format(c, "%s%s", access.active.text ? "_partial" : "",
                access.offsets.text  ? "_scattered"
                : access.stride.text ? "_strided"
                                     : "");
}

Helper c_access_helper(Printer *p, const char *operation, Access access, const Code *value,
                       CodeList *arguments) {
  Context *c = p->c;
  const char *type = c_type(p, access.form);
  Helper helper = helper_begin(p, operation, access.form, value ? "void" : type);
  helper_parameter(p, &helper, printer_pointer_type(p, access.form.type, access.scope, !value), "p",
                   access.pointer.form);
  PUSH(c, *arguments, access.pointer);
  const Code parts[] = {access.stride, access.offsets, access.active, value ? *value : (Code){0}};
  const char *const names[] = {"stride", "offsets", "active", "value"};
  FOR_RANGE (i, COUNT_OF(parts)) {
    if (!parts[i].text) continue;
    helper_parameter(p, &helper, c_type(p, parts[i].form), names[i], parts[i].form);
    PUSH(c, *arguments, parts[i]);
  }
  return helper;
}

static const char *whole_body(Printer *p, Form form, bool stores) {
  return format(p->c, "typedef %s unaligned __attribute__((aligned(1), may_alias));\n%s",
                c_type(p, form),
                stores ? "*(unaligned *)p = value;" : "return *(const unaligned *)p;");
}

// NULL if the target has no masked access of this type.
static const char *masked_body(Printer *p, Form form, bool stores) {
  Context *c = p->c;
  const char *body =
      helper_builtin(p, stores ? "store_partial" : "load_partial", form, stores ? "" : "return ",
                     LIST_OF(c, StringList, "p", "count", "first_lanes", "value"));
  if (!body) return NULL;
  if (strstr(body, "first_lanes")) {
    Form integers = c_integer_form(form, CLASS_SIGNED);
    Code lanes = OPERATE(p, EXPR_RAMP, integers, c_literal(p, expr_index(c, 0)),
                         c_literal(p, expr_index(c, 1)));
    body =
        format(c, "const %s first_lanes = %s < count;\n%s", c_type(p, integers), lanes.text, body);
  }
  return format(c, "const int count = active < 0 ? 0 : active > %d ? %d : (int)active;\n%s",
                form.lanes, form.lanes, body);
}

static const char *lanes_body(Printer *p, Access access, bool stores) {
  Context *c = p->c;
  int lanes = access.form.lanes;
  const char *offset = access.offsets.text ? "offsets[i]" : access.stride.text ? "i * stride" : "i";
  const char *loop =
      access.active.text
          ? format(c, "for (int i = 0; i < %d && i < active; i++)", lanes)
          : format(c, "#pragma GCC unroll %d\nfor (int i = 0; i < %d; i++)", lanes, lanes);
  if (stores) return format(c, "%s p[%s] = value[i];", loop, offset);
  return format(c, "%s value = {0};\n%s value[i] = p[%s];\nreturn value;", c_type(p, access.form),
                loop, offset);
}

static Code call_access(Printer *p, Access access, const Code *value) {
  CodeList arguments = {0};
  const char *operation =
      format(p->c, "%s%s", value ? "store" : "load", c_access_suffix(p->c, access));
  Helper helper = c_access_helper(p, operation, access, value, &arguments);
  if (printer_lacks(p, helper.name)) {
    const char *body = NULL;
    if (is_contiguous(access))
      body = (access.active.text ? masked_body : whole_body)(p, access.form, value != NULL);
    helper_define(p, &helper, body ? body : lanes_body(p, access, value != NULL));
  }
  return code_call(p, access.form, helper.name, arguments);
}

static Code shuffled(Printer *p, const char *name, IntegerList lanes, Code a, Code b) {
  const char *type = c_type(p, a.form);
  Helper helper = helper_begin(p, name, a.form, type);
  if (printer_lacks(p, helper.name)) {
    helper_parameter(p, &helper, type, "a", a.form);
    helper_parameter(p, &helper, type, "b", a.form);
    helper_define(p, &helper, c_shuffle_body(p, a.form, lanes));
  }
  return code_call(p, a.form, helper.name, LIST_OF(p->c, CodeList, a, b));
}

// One channel of three, from three whole vectors. The last ends with the last element wanted.
static Code load_thirds(Printer *p, Access access) {
  Context *c = p->c;
  int lanes = access.form.lanes, starts[] = {0, lanes, 2 * lanes - 2};
  Code parts[COUNT_OF(starts)];
  FOR_RANGE (i, COUNT_OF(starts)) {
    Code pointer =
        code_make(p, access.pointer.form, GRIP_ATOM, "((%s) + %d)", access.pointer.text, starts[i]);
    parts[i] = call_access(p, (Access){access.form, .pointer = pointer}, NULL);
  }
  IntegerList first = {0}, last = {0};
  FOR_RANGE (i, lanes) {
    bool early = 3 * i < 2 * lanes;
    PUSH(c, first, early ? 3 * i : i);
    PUSH(c, last, early ? i : lanes + 3 * i - starts[2]);
  }
  return shuffled(p, "last_thirds", last, shuffled(p, "first_thirds", first, parts[0], parts[1]),
                  parts[2]);
}

Code c_load(Printer *p, Access access) {
  bool whole = access.in_thirds && !access.active.text && access.form.type != DTYPE_BOOL;
  return whole ? load_thirds(p, access) : call_access(p, access, NULL);
}

Code c_store(Printer *p, Access access, Code value) { return call_access(p, access, &value); }

// No order is needed, since only the end of the parallel loop publishes the sum.
Code c_atomic_add(Printer *p, Access access, Code value) {
  Code pointer = access.pointer;
  Form form = value.form;
  const char *type = c_type(p, form);
  Helper helper = helper_begin(p, "atomic_add", form, type);
  if (printer_lacks(p, helper.name)) {
    helper_parameter(p, &helper, printer_pointer_type(p, form.type, access.scope, false), "p",
                     pointer.form);
    Code term = helper_parameter(p, &helper, type, "value", form);
    const char *body = "return __atomic_fetch_add(p, value, __ATOMIC_RELAXED);";
    if (dtype_is_float(form.type))
      body =
          format(p->c,
                 "%s old, sum;\n__atomic_load(p, &old, __ATOMIC_RELAXED);\ndo sum = %s;\n"
                 "while (!__atomic_compare_exchange(p, &old, &sum, 1, __ATOMIC_RELAXED, "
                 "__ATOMIC_RELAXED));\nreturn old;",
                 type, OPERATE(p, EXPR_ADD, form, code_make(p, form, GRIP_ATOM, "old"), term).text);
    helper_define(p, &helper, body);
  }
  return code_call(p, form, helper.name, LIST_OF(p->c, CodeList, pointer, value));
}
