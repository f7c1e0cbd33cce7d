// Constant data and operators' attributes, each reader beside its printer.
#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "base/system.h"
#include "ir/arithmetic.h"
#include "ir/spell.h"
#include "text/function.h"

enum { MAX_LISTED = 256, NUMBERS_PER_LINE = 8, BYTES_PER_LINE = 40 };

static const char hex_digits[] = "0123456789abcdef";

static int64_t byte_count(DType type, int64_t count) {
  return integer_ceil_div(count * dtype_bits(type), 8);
}

// The elements as a list, or NULL if that would not read back as the same bytes.
static const char *print_numbers(Context *c, DType type, const void *bytes, int64_t count) {
  if (count > MAX_LISTED || dtype_bits(type) < 8) return NULL;
  Scalar row[MAX_LISTED], copy[MAX_LISTED];
  arithmetic_load(type, bytes, 1, row, count);
  arithmetic_store(type, copy, 1, row, count);
  if (count && memcmp(copy, bytes, (size_t)byte_count(type, count)) != 0) return NULL;
  bool folded = count > NUMBERS_PER_LINE;
  Text text = {0};
  FOR_RANGE (i, count) {
    if (i) text_add(c, &text, ",");
    text_add(c, &text, folded && i % NUMBERS_PER_LINE == 0 ? "\n    " : i ? " " : "");
    text_add(c, &text, spell_scalar(c, type, row[i]));
  }
  return format(c, "[%s%s]", text_string(&text), folded ? ",\n" : "");
}

static const char *print_bytes(Context *c, const unsigned char *bytes, int64_t size) {
  bool folded = size > BYTES_PER_LINE;
  Text text = {0};
  text_add(c, &text, folded ? "hex=(\n    \"" : "hex=\"");
  for (int64_t i = 0; i < size; i++) {
    if (i && i % BYTES_PER_LINE == 0) text_add(c, &text, "\"\n    \"");
    text_add_bytes(c, &text, (char[]){hex_digits[bytes[i] >> 4], hex_digits[bytes[i] & 15]}, 2);
  }
  text_add(c, &text, folded ? "\"\n)" : "\"");
  return text_string(&text);
}

void print_data(Context *c, StringList *arguments, const Binding *data) {
  if (data->data.path) {
    PUSH(c, *arguments, format(c, "file=%s", spell_string(c, data->data.path)));
    PUSH(c, *arguments, format(c, "offset=%" PRId64, data->data.offset));
    return;
  }
  const Type *type = data->results.items[0]->type;
  int64_t count = type_count(c, type);
  const char *numbers = print_numbers(c, type->element, data->data.bytes, count);
  PUSH(c, *arguments,
       numbers ? numbers : print_bytes(c, data->data.bytes, byte_count(type->element, count)));
}

// Lists may nest, as the tensor's rows do.
static void collect_leaves(Context *c, const Syntax *s, SyntaxList *leaves) {
  if (s->kind != SYNTAX_LIST && s->kind != SYNTAX_TUPLE)
    PUSH(c, *leaves, s);
  else
    FOR_EACH (item, s->items) collect_leaves(c, item, leaves);
}

static const void *read_numbers(Context *c, const Syntax *s, DType type, int64_t count) {
  SyntaxList leaves = {0};
  collect_leaves(c, s, &leaves);
  if (leaves.count != count)
    syntax_fail(c, s, "the type has %" PRId64 " elements, but here are %d", count, leaves.count);
  if (dtype_bits(type) < 8) syntax_fail(c, s, "%s data is given as `hex=`", dtype_name(type));
  Scalar *row = NEW_ARRAY(c, Scalar, count);
  FOR_RANGE (i, leaves.count) {
    const Syntax *leaf = leaves.items[i];
    row[i] = type == DTYPE_BOOL && leaf->kind == SYNTAX_NAME
                 ? (Scalar){.integer = literal_bool(c, leaf)}
                 : literal_number(c, leaf, type, false);
  }
  void *bytes = allocate(c, (size_t)byte_count(type, count));
  arithmetic_store(type, bytes, 1, row, count);
  return bytes;
}

static const void *read_bytes(Context *c, const Syntax *s, int64_t size) {
  const char *digits = literal_string(c, s);
  size_t length = strspn(digits, "0123456789abcdefABCDEF");
  if (digits[length] || (int64_t)length != 2 * size)
    syntax_fail(c, s, "the type needs exactly %" PRId64 " hexadecimal digits", 2 * size);
  unsigned char *bytes = allocate(c, (size_t)size);
  for (size_t i = 0; i < length; i++) {
    int digit = digits[i] <= '9' ? digits[i] - '0' : (digits[i] | 0x20) - 'a' + 10;
    bytes[i / 2] = (unsigned char)(bytes[i / 2] << 4 | digit);
  }
  return bytes;
}

typedef struct MappedFile {
  Name path;
  Bytes bytes;
} MappedFile;

static void map_file(Context *c, void *data) {
  MappedFile *file = data;
  file->bytes = file_map(c, file->path);
}

static const void *read_mapped(ModuleReader *module, const Syntax *s, int64_t offset,
                               int64_t size) {
  Context *c = module->c;
  MappedFile *file = map_get(&module->files, literal_string(c, s));
  if (!file) {
    file = NEW(c, MappedFile);
    file->path = s->word;
    syntax_blame(c, s, map_file, file);
    map_put(c, &module->files, file->path, file);
  }
  if (size > (int64_t)file->bytes.size - offset)
    syntax_fail(c, s, "the file has %zu bytes, too few for %" PRId64 " at offset %" PRId64,
                file->bytes.size, size, offset);
  return file->bytes.data + offset;
}

void read_data(ModuleReader *module, const Syntax *call, const Type *type, Binding *draft) {
  Context *c = module->c;
  const Syntax **given = call_arguments(c, call, "elements=, *, hex=, file=, offset=");
  if (!!given[0] + !!given[1] + !!given[2] != 1 || (given[3] && !given[2]))
    syntax_fail(c, call, "a constant has its elements, `hex=`, or `file=` with `offset=`");
  int64_t count = type->kind == TYPE_TENSOR ? type_count(c, type) : -1;
  if (count < 0 || count > INT64_MAX / 128 || dtype_class(type->element) == CLASS_HANDLE)
    syntax_fail(c, call, "a constant is a tensor of numbers, with constant extents");
  int64_t size = byte_count(type->element, count);
  if (given[0]) draft->data.bytes = read_numbers(c, given[0], type->element, count);
  if (given[1]) draft->data.bytes = read_bytes(c, given[1], size);
  if (given[3]) draft->data.offset = literal_integer(c, given[3], 0, INT64_MAX);
  if (given[2]) {
    draft->data.bytes = read_mapped(module, given[2], draft->data.offset, size);
    draft->data.path = given[2]->word;
  }
}

static const char *print_real(Context *c, double real) {
  return spell_scalar(c, DTYPE_FLOAT64, (Scalar){.real = real});
}

static const char *print_attribute_value(Context *c, Attribute attribute) {
  StringList items = {0};
  bool has_typed = false;
  switch (attribute.kind) {
  case ATTRIBUTE_INTEGER: return format(c, "%" PRId64, attribute.integer);
  case ATTRIBUTE_REAL: return print_real(c, attribute.real);
  case ATTRIBUTE_STRING: return spell_string(c, attribute.string);
  case ATTRIBUTE_INTEGERS:
    FOR_EACH (integer, attribute.integers) PUSH(c, items, format(c, "%" PRId64, integer));
    break;
  case ATTRIBUTE_REALS:
    FOR_EACH (real, attribute.reals) PUSH(c, items, print_real(c, real));
    if (!items.count) return "reals()";
    break;
  case ATTRIBUTE_EXPRESSIONS:
    FOR_EACH (e, attribute.expressions) {
      PUSH(c, items, spell_expr(c, e));
      has_typed |= !expr_is_constant(e) || e->type != DTYPE_INDEX;
    }
    if (!has_typed) return print_call(c, "expressions", items);
    break;
  }
  return format(c, "[%s]", join(c, items, ", "));
}

const char *print_attribute(Context *c, Attribute attribute) {
  return format(c, "%s=%s", spell_undotted(c, attribute.name), print_attribute_value(c, attribute));
}

static AttributeKind attribute_kind(Context *c, const Syntax *s) {
  if (s->kind == SYNTAX_INTEGER || s->kind == SYNTAX_STRING)
    return s->kind == SYNTAX_INTEGER ? ATTRIBUTE_INTEGER : ATTRIBUTE_STRING;
  if (literal_is_number(s)) return ATTRIBUTE_REAL;
  if (syntax_is_name(s, "True") || syntax_is_name(s, "False")) return ATTRIBUTE_INTEGER;
  if (syntax_is_call(s, "reals")) return ATTRIBUTE_REALS;
  if (syntax_is_call(s, "expressions")) return ATTRIBUTE_EXPRESSIONS;
  if (s->kind != SYNTAX_LIST && s->kind != SYNTAX_TUPLE)
    syntax_fail(c, s, "an attribute is a number, a string or a list");
  AttributeKind kind = ATTRIBUTE_INTEGERS;
  FOR_EACH (item, s->items) {
    if (!literal_is_number(item)) return ATTRIBUTE_EXPRESSIONS;
    if (item->kind != SYNTAX_INTEGER) kind = ATTRIBUTE_REALS;
  }
  return kind;
}

Attribute read_attribute(Names *names, const Syntax *keyword) {
  Context *c = names->c;
  const Syntax *s = keyword->value;
  Attribute attribute = {.name = keyword->word, .kind = attribute_kind(c, s), .integers = {0}};
  switch (attribute.kind) {
  case ATTRIBUTE_INTEGER:
    attribute.integer =
        s->kind == SYNTAX_NAME ? literal_bool(c, s) : literal_integer(c, s, INT64_MIN, INT64_MAX);
    break;
  case ATTRIBUTE_REAL: attribute.real = literal_number(c, s, DTYPE_FLOAT64, false).real; break;
  case ATTRIBUTE_STRING: attribute.string = s->word; break;
  case ATTRIBUTE_INTEGERS:
    FOR_EACH (item, s->items)
      PUSH(c, attribute.integers, literal_integer(c, item, INT64_MIN, INT64_MAX));
    break;
  case ATTRIBUTE_REALS:
    FOR_EACH (item, s->items)
      PUSH(c, attribute.reals, literal_number(c, item, DTYPE_FLOAT64, false).real);
    break;
  case ATTRIBUTE_EXPRESSIONS:
    FOR_EACH (item, s->items) PUSH(c, attribute.expressions, read_value(names, item));
    break;
  }
  return attribute;
}
