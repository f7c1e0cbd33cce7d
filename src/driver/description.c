// The description is an ELF note, whose type is the version of its format. It holds a row of
// strings, each ending with a NUL: the fields in the order below, numbers in decimal, and a count
// before each list. One set of functions both writes and reads it, so the two cannot disagree.
#include "driver/description.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "driver/host_work.h"
#include "emit/emit.h"
#include "ir/object.h"
#include "ir/spell.h"
#include "runtime/embed/artifact.h"

#define SECTION ".note.tenon"
enum { FORMAT_VERSION = 3, OWNER_BYTES = 8 }; // the owner is "Tenon", padded

typedef struct Stream {
  Context *c;
  const char *path; // of the file that is being read, or NULL when writing
  Bytes unread;
  StringList written;
} Stream;

static void require(const Stream *s, bool condition) {
  if (condition) return;
  EXPECT(s->c, s->path);
  fail(s->c, ERROR_INVALID, "cannot read '%s': its description is damaged; compile it again",
       s->path);
}

static void pass_string(Stream *s, const char **string) {
  if (!s->path) {
    PUSH(s->c, s->written, *string);
    return;
  }
  require(s, memchr(s->unread.data, 0, s->unread.size));
  *string = (const char *)s->unread.data;
  size_t size = strlen(*string) + 1;
  s->unread = (Bytes){s->unread.data + size, s->unread.size - size};
}

static int64_t pass_number(Stream *s, int64_t number, int64_t least, int64_t most) {
  const char *text = format(s->c, "%" PRId64, number);
  pass_string(s, &text);
  char *end;
  number = strtoll(text, &end, 10);
  require(s, *text && !*end && number >= least && number <= most);
  return number;
}

#define PASS_NUMBER(s, field, least, most)                                                         \
  ((field) = (__typeof__(field))pass_number(s, field, least, most))

// A list grows as it is read, so a damaged count runs out of bytes before it runs out of memory.
#define PASS_LIST(s, list, pass_item)                                                              \
  for (int at = 0, count = (int)pass_number(s, (list).count, 0, INT32_MAX); at < count; at++) {    \
    if ((s)->path) PUSH((s)->c, list, (ITEM_TYPE(list)){0});                                       \
    pass_item(s, &(list).items[at]);                                                               \
  }

static void pass_symbol(Stream *s, DescribedSymbol *symbol) {
  pass_string(s, &symbol->info.name);
  pass_string(s, &symbol->variable);
  PASS_NUMBER(s, symbol->info.min, 0, INT64_MAX);
  PASS_NUMBER(s, symbol->info.max, symbol->info.min, INT64_MAX);
}

static void pass_contents(Stream *s, TenonContentsInfo *contents) {
  PASS_NUMBER(s, contents->is_sequence, 0, 1);
  PASS_NUMBER(s, contents->is_optional, 0, 1);
  if (!contents->is_sequence && !contents->is_optional) return;
  PASS_NUMBER(s, contents->dtype.code, 0, UINT8_MAX);
  PASS_NUMBER(s, contents->dtype.bits, 1, UINT8_MAX);
  PASS_NUMBER(s, contents->dtype.lanes, 1, 1);
  PASS_NUMBER(s, contents->rank, -1, TENON_MAX_RANK);
  FOR_RANGE (axis, contents->rank) PASS_NUMBER(s, contents->shape[axis], -1, INT64_MAX);
}

static void pass_port(Stream *s, TenonTensorInfo *port) {
  pass_string(s, &port->name);
  PASS_NUMBER(s, port->dtype.code, 0, UINT8_MAX);
  PASS_NUMBER(s, port->dtype.bits, 1, UINT8_MAX);
  PASS_NUMBER(s, port->dtype.lanes, 1, 1);
  PASS_NUMBER(s, port->rank, 0, TENON_MAX_RANK);
  FOR_RANGE (axis, port->rank)
    if (PASS_NUMBER(s, port->shape[axis], -1, INT64_MAX) < 0)
      pass_string(s, &port->dimension_names[axis]);
  pass_contents(s, &port->contents);
}

static void pass_guard(Stream *s, DescribedGuard *guard) {
  pass_string(s, &guard->condition);
  pass_string(s, &guard->message);
  PASS_LIST(s, guard->values, pass_string)
}

static void pass_kernel(Stream *s, DescribedKernel *kernel) {
  pass_string(s, &kernel->name);
  pass_string(s, &kernel->operations);
  pass_string(s, &kernel->bytes);
  pass_string(s, &kernel->kind);
  pass_string(s, &kernel->reason);
}

static void pass_usage(Stream *s, CudaUsage *usage) {
  pass_string(s, &usage->function);
  PASS_NUMBER(s, usage->registers, 0, INT32_MAX);
  PASS_NUMBER(s, usage->stack_bytes, 0, INT32_MAX);
  PASS_NUMBER(s, usage->spill_bytes, 0, INT32_MAX);
}

static void pass_call(Stream *s, DescribedCall *call) {
  PASS_NUMBER(s, call->kernel, 0, INT32_MAX);
  pass_string(s, &call->nodes);
}

static void pass_entry(Stream *s, DescribedEntry *entry) {
  pass_string(s, &entry->name);
  PASS_LIST(s, entry->symbols, pass_symbol)
  PASS_LIST(s, entry->inputs, pass_port)
  PASS_LIST(s, entry->outputs, pass_port)
  PASS_LIST(s, entry->guards, pass_guard)
  pass_string(s, &entry->workspace);
  pass_string(s, &entry->device_workspace);
  pass_string(s, &entry->device_ports);
  PASS_LIST(s, entry->kernels, pass_kernel)
  PASS_LIST(s, entry->calls, pass_call)
  PASS_LIST(s, entry->usage, pass_usage)
  FOR_EACH (call, entry->calls) require(s, call.kernel < entry->kernels.count);
}

static void pass_target(Stream *s, DescribedTarget *target) {
  pass_string(s, &target->name);
  pass_string(s, &target->device);
  PASS_LIST(s, target->features, pass_string)
  PASS_LIST(s, target->entries, pass_entry)
  require(s, target->entries.count);
}

static void pass_description(Stream *s, Description *d) {
  pass_string(s, &d->name);
  PASS_NUMBER(s, d->abi_version, 1, INT32_MAX);
  PASS_NUMBER(s, d->has_tvm_ffi, 0, 1);
  PASS_NUMBER(s, d->weight_bytes, 0, INT64_MAX);
  PASS_NUMBER(s, d->has_separate_weights, 0, 1);
  PASS_LIST(s, d->externals, pass_string)
  PASS_LIST(s, d->targets, pass_target)
  require(s, d->targets.count);
}

Description description_read(Context *c, const ElfFile *file) {
  Bytes note = elf_section(c, file, SECTION);
  if (!note.data)
    fail(c, ERROR_INVALID,
         "cannot read '%s': it is a library, but not one that this Tenon's `compile` made",
         file->path);
  Stream s = {c, .path = file->path};
  Elf64_Nhdr header;
  size_t start = sizeof header + OWNER_BYTES;
  require(&s, note.size >= start);
  memcpy(&header, note.data, sizeof header);
  if (header.n_type != FORMAT_VERSION)
    fail(c, ERROR_UNSUPPORTED,
         "cannot read '%s': its description has format %" PRIu32 " and this Tenon reads format %d; "
         "use the Tenon that compiled it",
         file->path, header.n_type, FORMAT_VERSION);
  require(&s, header.n_descsz <= note.size - start);
  s.unread = (Bytes){note.data + start, header.n_descsz};
  Description description = {0};
  pass_description(&s, &description);
  return description;
}

// From what was compiled.

_Static_assert(MAX_RANK <= TENON_MAX_RANK, "every shape fits in a TenonTensorInfo");

static TenonContentsInfo describe_contents(Context *c, const Contents *contents) {
  DLDataType dtype = {(uint8_t)dtype_code(contents->element),
                      (uint8_t)dtype_bits(contents->element), 1};
  IntegerList extents = contents_extents(c, contents);
  TenonContentsInfo info = {contents->sequence, contents->optional, dtype,
                            .rank = contents->ranked ? extents.count : -1};
  FOR_RANGE (axis, extents.count) info.shape[axis] = extents.items[axis];
  return info;
}

static DescribedPorts describe_ports(Context *c, const Signature *signature, ArgumentList ports) {
  DescribedPorts list = {0};
  FOR_EACH (port, ports) {
    DType element = port.type->element;
    DLDataType dtype = {(uint8_t)dtype_code(element), (uint8_t)dtype_bits(element), 1};
    TenonTensorInfo info = {port.label, dtype, .rank = port.type->shape.count};
    FOR_RANGE (axis, info.rank) {
      const Expr *extent = port.type->shape.items[axis];
      info.shape[axis] = expr_is_constant(extent) ? extent->constant.integer : -1;
      info.dimension_names[axis] = signature_extent(c, signature, extent);
    }
    if (port.type->contents) info.contents = describe_contents(c, port.type->contents);
    PUSH(c, list, info);
  }
  return list;
}

static DescribedGuard describe_guard(Context *c, const Stmt *assertion) {
  Message message = assertion->assertion.message;
  DescribedGuard guard = {spell_expr(c, assertion->assertion.condition), .message = message.text};
  FOR_EACH (value, message.values) PUSH(c, guard.values, spell_expr(c, value));
  return guard;
}

static void describe_calls(Context *c, const Variant *v, DescribedEntry *entry) {
  Map numbers = {0};
  const Stmt *const *cost = v->costs->body.items; // two stores for each compute kernel
  FOR_EACH (kernel, v->program.kernels) {
    if (kernel->kind != KERNEL_COMPUTE) continue;
    map_put_integer(c, &numbers, kernel, entry->kernels.count);
    PUSH(c, entry->kernels,
         (DescribedKernel){kernel->name, spell_expr(c, cost[0]->store.value),
                           spell_expr(c, cost[1]->store.value), host_work_kind(kernel),
                           kernel->on_host ? kernel->on_host : ""});
    cost += 2;
  }
  FOR_EACH (each, v->calls)
    PUSH(c, entry->calls,
         (DescribedCall){map_get_integer(&numbers, each->call.kernel),
                         join(c, each->call.site.origins, ", ")});
}

static DescribedEntry describe_entry(Context *c, const Variant *v) {
  const Signature *s = v->signature;
  DescribedEntry entry = {s->entry,
                          .inputs = describe_ports(c, s, s->inputs),
                          .outputs = describe_ports(c, s, s->outputs),
                          .workspace = spell_expr(c, v->program.workspace_bytes),
                          .device_workspace = spell_expr(c, v->program.device_workspace_bytes),
                          .device_ports = spell_expr(c, program_device_port_bytes(c, &v->program))};
  if (v->device) APPEND(c, entry.usage, v->device->usage);
  FOR_RANGE (i, s->symbols.count) {
    Symbol symbol = s->symbols.items[i];
    TenonSymbolInfo info = {s->sizes.items[i].label, symbol.low, symbol.high};
    PUSH(c, entry.symbols, (DescribedSymbol){info, symbol.variable->name});
  }
  if (v->program.guard)
    FOR_EACH (assertion, stmts_find(c, v->program.guard->body, STMT_ASSERT))
      PUSH(c, entry.guards, describe_guard(c, assertion));
  describe_calls(c, v, &entry);
  return entry;
}

static DescribedTarget describe_target(Context *c, const Target *target) {
  DescribedTarget described = {target->name, "", .features = target->features};
  if (!target->device) return described;
  const char *architecture = target->device->gpu->architecture;
  described.device =
      architecture ? format(c, "%s -arch=%s", target->name, architecture) : target->name;
  return described;
}

static Description describe(const Sources *s) {
  Context *c = s->c;
  Description d = {s->name,         TENON_ABI_VERSION,   s->tvm_ffi,
                   s->weight_bytes, s->separate_weights, .externals = s->externals};
  FOR_RANGE (i, s->variants.count) {
    const Variant *v = s->variants.items[i];
    if (i % s->entries.count == 0) PUSH(c, d.targets, describe_target(c, v->target));
    PUSH(c, LAST(d.targets).entries, describe_entry(c, v));
  }
  return d;
}

const char *description_source(const Sources *s) {
  Context *c = s->c;
  Description description = describe(s);
  Stream stream = {.c = c};
  pass_description(&stream, &description);
  size_t size = 0;
  StringList literals = {0};
  FOR_EACH (string, stream.written) {
    size += strlen(string) + 1;
    PUSH(c, literals, format(c, "%s \"\\0\"", emit_string(c, string)));
  }
  return format(c,
                "\n__attribute__((section(\"" SECTION
                "\"), aligned(4), used)) static const struct {\n"
                "  uint32_t owner_bytes, text_bytes, format;\n"
                "  char owner[%d], text[%zu];\n"
                "} tenon_description = {sizeof \"Tenon\", %zu, %d, \"Tenon\",\n  %s};\n",
                OWNER_BYTES, size + 1, size + 1, FORMAT_VERSION, join(c, literals, "\n  "));
}
