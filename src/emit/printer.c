// Pieces of code, lines, and the names that the IR's variables and buffers get.
#include "emit/printer.h"

#include <string.h>

static const char lower_case[] = "abcdefghijklmnopqrstuvwxyz";

Code code_make(Printer *p, Form form, Grip grip, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *text = format_list(p->c, pattern, arguments);
  va_end(arguments);
  return (Code){.text = text, .grip = grip, .form = form};
}

const char *code_operand(Printer *p, Code code, Grip grip) {
  return code.grip >= grip ? code.text : format(p->c, "(%s)", code.text);
}

Code code_infix(Printer *p, Form form, Grip grip, Code left, const char *symbol, Code right) {
  Grip left_grip = grip == GRIP_LOOSE ? GRIP_PREFIX : grip + (grip == GRIP_COMPARISON);
  Grip right_grip = grip == GRIP_LOOSE ? GRIP_PREFIX : grip + 1;
  return code_make(p, form, grip, "%s %s %s", code_operand(p, left, left_grip), symbol,
                   code_operand(p, right, right_grip));
}

Code code_call(Printer *p, Form form, const char *function, CodeList arguments) {
  StringList texts = {0};
  FOR_EACH (argument, arguments) PUSH(p->c, texts, argument.text);
  return code_make(p, form, GRIP_ATOM, "%s(%s)", function, join(p->c, texts, ", "));
}

Code code_convert(Printer *p, Form form, Code value) {
  return code_make(p, form, GRIP_PREFIX, "(%s)%s", p->dialect->type(p, form),
                   code_operand(p, value, GRIP_PREFIX));
}

const char *code_declaration(Context *c, const char *type, const char *name) {
  return format(c, "%s%s%s", type, type[strlen(type) - 1] == '*' ? "" : " ", name);
}

bool printer_lacks(Printer *p, const char *name) {
  Name key = name_of(p->c, name);
  if (map_get(&p->defined, key)) return false;
  map_put(p->c, &p->defined, key, key);
  return true;
}

void printer_line(Printer *p, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *text = format_list(p->c, pattern, arguments);
  va_end(arguments);
  PUSH(p->c, p->function->lines, format(p->c, "%*s%s\n", 2 * p->function->depth, "", text));
}

void printer_begin_kernel(Printer *p, const Kernel *kernel) {
  p->kernel = kernel;
  p->function = CLONE(p->c, &(Function){.depth = 1});
  p->facts = symbols_facts(p->c, kernel->sizes);
  p->index = DTYPE_INT64;
  p->namer = (Namer){0};
  p->names = p->locals = (Map){0};
}

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

const char *printer_identifier(Context *c, const char *text) {
  char *copy = allocate_copy(c, text, strlen(text) + 1);
  for (char *at = copy; *at; at++)
    if (!strchr(lower_case, *at) && !(*at >= 'A' && *at <= 'Z') && !(*at >= '0' && *at <= '9'))
      *at = '_';
  return copy;
}

// The names of vector types are element types with lanes, and every helper's name ends with a type.
static bool ends_with_type(Context *c, const char *name) {
  const char *word = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
  DType type;
  return dtype_parse(name_of_bytes(c, word, strcspn(word, "x")), &type);
}

// Whether the language, its headers or the file itself could have a use for the name.
static bool name_is_risky(Printer *p, const char *name) {
  size_t length = strlen(name);
  bool is_macro = (length > 2 && !strpbrk(name, lower_case)) || starts_with(name, "M_");
  bool is_typedef = length > 2 && string_equal(name + length - 2, "_t");
  bool is_ours = starts_with(name, "tenon_") || starts_with(name, "Tenon") ||
                 starts_with(name, format(p->c, "%s_kernel_", p->prefix));
  return is_macro || is_typedef || is_ours || ends_with_type(p->c, name) ||
         strstr(p->dialect->reserved, format(p->c, " %s ", name)) ||
         (p->dialect->reserves && p->dialect->reserves(p, name));
}

static const char *printer_name(Printer *p, Name name) {
  const char *printed = map_get(&p->names, name);
  if (printed) return printed;
  const char *wish = p->anonymous ? "v" : printer_identifier(p->c, name);
  if (wish[0] == '_' || wish[0] <= '9') wish = format(p->c, "v%s", wish);
  if (name_is_risky(p, wish)) wish = format(p->c, "%s_", wish);
  printed = namer_fresh(p->c, &p->namer, wish);
  map_put(p->c, &p->names, name, printed);
  return printed;
}

const Kernel *printer_callee(Printer *p, const Kernel *callee) {
  if (!p->anonymous) return callee;
  Kernel *numbered = CLONE(p->c, callee);
  numbered->name = printer_name(p, name_format(p->c, "%s()", callee->name));
  return numbered;
}

Local *printer_declare(Printer *p, Name name, Local draft) {
  Local *local = CLONE(p->c, &draft);
  if (!local->name) local->name = printer_name(p, name);
  if (!local->root) local->root = local;
  local->function = p->function;
  local->line = p->function->lines.count;
  map_put(p->c, &p->locals, name, local);
  PUSH(p->c, p->function->scope, local);
  return local;
}

Local *printer_find(Printer *p, Name name, bool assigned) {
  Local *local = map_get(&p->locals, name);
  if (!local) fail(p->c, ERROR_INTERNAL, "%s: '%s' is not in scope", p->kernel->name, name);
  bool captured = local->function != p->function;
  if (captured && assigned && local->kind == LOCAL_VARIABLE)
    fail(p->c, ERROR_UNSUPPORTED,
         "%s: a parallel loop assigns '%s'; allocate it inside the loop, or give it an axis",
         p->kernel->name, name);
  if (captured) PUSH_UNIQUE(p->c, p->function->captures, local);
  local->used |= captured || !assigned || local->kind >= LOCAL_POINTER;
  return local;
}

void printer_end_scope(Printer *p, int count) {
  while (p->function->scope.count > count) {
    const Local *local = POP(p->function->scope);
    if (local->used) continue;
    const char **line = &p->function->lines.items[local->line];
    *line = format(p->c, "%s%*s(void)%s;\n", *line, 2 * p->function->depth, "", local->name);
  }
}

const char *emit_symbol(Context *c, const char *prefix, const Kernel *kernel) {
  const char *name = printer_identifier(c, kernel->name);
  if (string_equal(name, kernel->name)) return format(c, "%s_kernel_%s", prefix, name);
  // No name starts with a digit, so the hash keeps `a.b` apart from `a_b`.
  uint64_t hash = hash_bytes(0, kernel->name, strlen(kernel->name));
  return format(c, "%s_kernel_%u_%s", prefix, (unsigned)hash, name);
}

const char *emit_string(Context *c, const char *text) {
  Text literal = {0};
  text_add(c, &literal, "\"");
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    bool trigraph = at[0] == '?' && at[1] == '?';
    if (*at < ' ' || *at > '~' || trigraph)
      text_format(c, &literal, "\\%03o", *at);
    else
      text_format(c, &literal, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
  }
  text_add(c, &literal, "\"");
  return text_string(&literal);
}
