// The data of one constant, the reader beside the printer. Small data stands in its line; the rest
// is in a file that the line names, or in the text's data section (text/section.h).
#include <inttypes.h>
#include <string.h>

#include "ir/arithmetic.h"
#include "ir/spell.h"
#include "text/function.h"

enum { MAX_LISTED = 64, NUMBERS_PER_LINE = 8 };

static int64_t byte_count(DType type, int64_t count) { return count * dtype_bytes(type); }

// The elements as a list, or NULL if that would not read back as the same bytes.
static const char *print_numbers(Context *c, DType type, const void *bytes, int64_t count) {
  Scalar *row = NEW_ARRAY(c, Scalar, count), *copy = NEW_ARRAY(c, Scalar, count);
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

// The constant as a file in memory, which is named after its address.
static HeldFile held_data(Context *c, const Binding *data, Bytes bytes) {
  HeldFile file = {format(c, "/memory/%p-%zu", (const void *)bytes.data, bytes.size), bytes,
                   .offset = data->data.offset};
  if (!data->data.path) return file;
  const HeldFile *whole = file_held(c, data->data.path);
  file.origin = whole ? whole->origin : path_absolute(c, data->data.path);
  file.offset += whole ? whole->offset : 0;
  return file;
}

void print_data(Printer *p, StringList *arguments, const Binding *data) {
  Context *c = p->c;
  const Type *type = data->results.items[0]->type;
  int64_t count = type_count(c, type);
  Bytes bytes = {data->data.bytes, (size_t)byte_count(type->element, count)};
  if (count <= MAX_LISTED || type->element == DTYPE_STRING) { // whose bytes are only handles
    const char *numbers = print_numbers(c, type->element, bytes.data, count);
    PUSH(c, *arguments, numbers ? numbers : format(c, "hex=%s", print_hex(c, &bytes, 1)));
    return;
  }
  HeldFile file = held_data(c, data, bytes);
  if (p->lent) {
    PUSH(c, *p->lent, file);
    PUSH(c, *arguments, format(c, "file=%s", spell_string(c, file.path)));
  } else if (file.origin && !p->section.folder) {
    PUSH(c, *arguments, format(c, "file=%s", spell_string(c, file.origin)));
    PUSH(c, *arguments, format(c, "offset=%" PRId64, file.offset));
  } else {
    PUSH(c, *arguments, format(c, "offset=%" PRId64, section_add(c, &p->section, bytes)));
  }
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
  Bytes bytes = read_hex(c, s);
  if ((int64_t)bytes.size != size)
    syntax_fail(c, s, "the type needs exactly %" PRId64 " hexadecimal digits", 2 * size);
  return bytes.data;
}

// `file` is NULL for the data section.
static void read_stored(ModuleReader *module, const Syntax *file, const Syntax *offset,
                        int64_t size, Binding *draft) {
  Context *c = module->c;
  const Store *store =
      file ? store_of_file(c, &module->files, file) : store_of_section(c, &module->files, offset);
  int64_t start = offset ? literal_integer(c, offset, 0, INT64_MAX) : 0;
  if (size > (int64_t)store->bytes.size - start)
    syntax_fail(c, file ? file : offset,
                "the %s has %zu bytes, too few for %" PRId64 " at offset %" PRId64,
                file ? "file" : "data section", store->bytes.size, size, start);
  draft->data.bytes = store->bytes.data + start;
  draft->data.path = store->path;
  draft->data.offset = store->path ? start : 0;
}

void read_data(ModuleReader *module, const Syntax *call, const Type *type, Binding *draft) {
  Context *c = module->c;
  const Syntax **given = call_arguments(c, call, "elements=, *, hex=, file=, offset=, trainable=");
  const Syntax *elements = given[0], *hex = given[1], *file = given[2], *offset = given[3];
  if (!!elements + !!hex + (file || offset) != 1)
    syntax_fail(c, call, "a constant has its elements, `hex=`, or `file=` with `offset=`");
  int64_t count = type->kind == TYPE_TENSOR ? type_count(c, type) : -1;
  if (count < 0 || count > INT64_MAX / 128 || !dtype_is_element(type->element))
    syntax_fail(c, call, "a constant is a tensor of numbers or strings, with constant extents");
  if (type->element == DTYPE_STRING && !elements)
    syntax_fail(c, call, "strings are given as a list");
  int64_t size = byte_count(type->element, count);
  if (elements) draft->data.bytes = read_numbers(c, elements, type->element, count);
  if (hex) draft->data.bytes = read_bytes(c, hex, size);
  if (file || offset) read_stored(module, file, offset, size, draft);
  draft->data.trainable = given[4] && literal_bool(c, given[4]);
  if (draft->data.trainable && !dtype_is_float(type->element))
    syntax_fail(c, given[4], "only a tensor of floats is trainable");
}
