// Loads and stores of vectors in the GPU languages, and atomic additions. Neighbouring lanes move
// in one access where they are proved to be aligned. All others go lane by lane, and so does a
// thread's own array, which a cast of its address would keep out of registers.
#include "base/integer.h"
#include "emit/alignment.h"
#include "emit/device_dialect.h"

static bool moves_whole(Access access) {
  int bytes = dtype_bytes(access.form.type) * access.form.lanes;
  return !access.stride.text && !access.offsets.text && access.scope != SCOPE_LOCAL &&
         device_is_aligned(access.form) && access.alignment >= integer_min(bytes, WIDEST_ACCESS);
}

// "load_shared_aligned", "store_global_partial_wide"
static const char *access_name(Printer *p, const char *verb, Access access) {
  static const char *const scopes[] = {"global", "shared", "local"};
  bool has_indices = access.stride.text || access.offsets.text || access.active.text;
  return format(p->c, "%s_%s%s%s%s", verb, scopes[access.scope], c_access_suffix(p->c, access),
                access.form.lanes > 1 && moves_whole(access) ? "_aligned" : "",
                has_indices && p->index == DTYPE_INT64 ? "_wide" : "");
}

static const char *lane_place(Printer *p, Access access, int lane) {
  Code offsets = code_make(p, access.offsets.form, GRIP_ATOM, "offsets");
  if (access.offsets.text) return format(p->c, "p[%s]", device_lane(p, offsets, lane).text);
  return format(p->c, "p[%d%s]", lane, access.stride.text ? " * stride" : "");
}

static const char *lanes_body(Printer *p, Access access, bool stores) {
  Context *c = p->c;
  Code value = code_make(p, access.form, GRIP_ATOM, "value");
  CodeList lanes = {0};
  Text lines = {0};
  FOR_RANGE (i, access.form.lanes) {
    const char *place = lane_place(p, access, i);
    if (stores && access.active.text) text_format(c, &lines, "if (active > %d) ", i);
    if (stores) text_format(c, &lines, "%s = %s;\n", place, device_lane(p, value, i).text);
    if (access.active.text) place = format(c, "active > %d ? %s : 0", i, place);
    PUSH(c, lanes, (Code){.text = place});
  }
  return stores ? text_string(&lines) : device_vector_body(p, access.form, lanes);
}

static const char *access_body(Printer *p, Access access, bool stores) {
  Context *c = p->c;
  if (!moves_whole(access)) return lanes_body(p, access, stores);
  const char *place = format(c, "*(%s%s%s *)p", stores ? "" : "const ",
                             p->language->spaces[access.scope], device_type(p, access.form));
  if (!access.active.text) return format(c, stores ? "%s = value;" : "return %s;", place);
  const char *whole = format(c, stores ? "{\n  %s = value;\n  return;\n}" : "return %s;", place);
  return format(c, "if (active >= %d) %s\n%s", access.form.lanes, whole,
                lanes_body(p, access, stores));
}

static Code call_access(Printer *p, Access access, const Code *value) {
  CodeList arguments = {0};
  Form form = access.form;
  if (form.type == DTYPE_INDEX) access.form.type = p->index;
  const char *name = access_name(p, value ? "store" : "load", access);
  Helper helper = c_access_helper(p, name, access, value, &arguments);
  if (printer_lacks(p, helper.name))
    helper_define(p, &helper, access_body(p, access, value != NULL));
  return code_call(p, form, helper.name, arguments);
}

Code device_load(Printer *p, Access access) { return call_access(p, access, NULL); }
Code device_store(Printer *p, Access access, Code value) { return call_access(p, access, &value); }

// An element narrower than a word is swapped with its neighbours. The first guess is just that.
static const char swapping[] = "$Z"
                               "for ($W seen = 0;;) {\n"
                               "  const $W old = seen;\n"
                               "  const $T before = $B;\n"
                               "  const $W after = $A;\n"
                               "  if ($C) return before;\n"
                               "}";

static const char *swapping_body(Printer *p, Access access, Code term) {
  Context *c = p->c;
  Form form = access.form, own = c_integer_form(form, CLASS_UNSIGNED);
  Form word = {dtype_bits(form.type) == 64 ? DTYPE_UINT64 : DTYPE_UINT32, 1};
  bool is_narrow = own.type != word.type;
  const char *space = p->language->spaces[access.scope], *type = device_type(p, word);
  const char *swap = helper_builtin(p, "compare_swap", word, NULL,
                                    LIST_OF(c, StringList, "word", "old", space, "seen", "after"));
  if (!swap || (is_narrow && p->target->gpu->language == LANGUAGE_METAL))
    fail(c, ERROR_UNSUPPORTED,
         "%s: the target '%s' has no atomic addition of %s; use int32, uint32 or float32",
         p->kernel->name, p->target->name, dtype_name(form.type));

  Code old = code_make(p, own, GRIP_PREFIX, is_narrow ? "(%s)(old >> shift)" : "(%s)old",
                       device_type(p, own));
  Code sum = OPERATE(p, EXPR_ADD, form, code_make(p, form, GRIP_ATOM, "before"), term);
  const char *before = OPERATE(p, EXPR_BITCAST, form, old).text;
  const char *after = OPERATE(p, EXPR_BITCAST, own, sum).text;
  const char *start = format(c, "%s%s *const word = (%s%s *)p;\n", space, type, space, type);
  if (is_narrow) {
    start =
        format(c,
               "const int place = (int)((%s)p & 3), shift = 8 * place;\n"
               "%s%s *const word = (%s%s *)(p - place / %d);\n",
               p->language->types[DTYPE_UINT64], space, type, space, type, dtype_bytes(form.type));
    after = format(c, "old ^ (%s)(%s ^ %s) << shift", type, old.text, after);
  }
  return string_expand(
      c, swapping, "ZWTBAC",
      LIST_OF(c, StringList, start, type, device_type(p, form), before, after, swap));
}

Code device_atomic_add(Printer *p, Access access, Code value) {
  if (access.form.type == DTYPE_INDEX) access.form.type = value.form.type = DTYPE_INT64;
  Form form = access.form;
  Helper helper = helper_begin(p, access_name(p, "atomic_add", access), form, device_type(p, form));
  if (printer_lacks(p, helper.name)) {
    if (dtype_bits(form.type) == 64) device_require(p, p->language->atomics64);
    helper_parameter(p, &helper, printer_pointer_type(p, form.type, access.scope, false), "p",
                     access.pointer.form);
    Code term = helper_parameter(p, &helper, helper.result, "value", form);
    StringList operands =
        LIST_OF(p->c, StringList, "p", "value", p->language->spaces[access.scope]);
    const char *body = helper_builtin(p, "atomic_add", form, "return ", operands);
    helper_define(p, &helper, body ? body : swapping_body(p, access, term));
  }
  return code_call(p, form, helper.name, LIST_OF(p->c, CodeList, access.pointer, value));
}
