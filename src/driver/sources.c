// Puts an artifact's C files together from generated code.
#include "driver/sources.h"

#include <string.h>

#include "base/integer.h"
#include "driver/header.h"
#include "emit/emit.h"
#include "ir/builtin.h"
#include "lower/storage.h"
#include "text/text.h"

// Below this many statements, a file costs more to start on than to compile.
enum { LEAST_STATEMENTS = 300 };

const char *sources_bytes(Context *c, Bytes bytes) {
  enum { ROW_BYTES = 22 };
  Text text = {0};
  for (size_t i = 0; i < bytes.size; i++) {
    unsigned char byte = bytes.data[i];
    char escape[] = {'\\', (char)('0' + (byte >> 6)), (char)('0' + (byte >> 3 & 7)),
                     (char)('0' + (byte & 7))};
    if (i % ROW_BYTES == 0) text_add(c, &text, "\"\n        \"");
    text_add_bytes(c, &text, escape, sizeof escape);
  }
  return format(c, "\"%s\"", text_string(&text));
}

const char *sources_weights(const Sources *s, const char *path) {
  Context *c = s->c;
  Text escaped = {0};
  for (const unsigned char *p = (const unsigned char *)path; *p; p++)
    text_format(c, &escaped, *p < ' ' || *p > '~' || *p == '"' || *p == '\\' ? "\\%03o" : "%c", *p);
  const char *assembly =
      string_expand(c,
                    ".pushsection .rodata\n"
                    ".balign 64\n"
                    ".globl $N_weights\n"
                    ".hidden $N_weights\n"
                    "$N_weights:\n"
                    ".incbin \"$P\"\n"
                    ".popsection\n",
                    "NP", LIST_OF(c, StringList, s->name, text_string(&escaped)));
  return format(c, "__asm__(%s);\n", emit_string(c, assembly));
}

// A kernel that stores `values` to its one parameter.
static const Kernel *table_kernel(Context *c, const Variant *v, Name name, DType type,
                                  ExprList values) {
  SymbolList symbols = v->signature->symbols;
  PUSH(c, symbols, symbol_workers(c));
  const Type *row = type_tensor(c, type, LIST_OF(c, ExprList, expr_index(c, values.count)));
  Parameter table = storage_parameter(c, "table.values", row, ROLE_OUTPUT, SIDE_HOST);
  Kernel draft = {.name = name, .parameters = LIST_OF(c, ParameterList, table)};
  FOR_RANGE (i, values.count) {
    const Expr *cell = expr_load(c, table.buffer, LIST_OF(c, ExprList, expr_index(c, i)));
    PUSH(c, draft.body, stmt_store(c, cell, expr_cast(c, type, values.items[i])));
  }
  return kernel_close(c, draft, symbols);
}

// An axis of stride 0 reads the same bytes again.
static const Expr *bytes_touched(Context *c, const Kernel *kernel) {
  const Expr *bytes = expr_index(c, 0);
  FOR_EACH (parameter, kernel->parameters) {
    const Buffer *buffer = parameter.buffer;
    const Expr *count = expr_index(c, parameter.role != ROLE_SCRATCH);
    FOR_RANGE (axis, buffer->shape.count)
      if (!expr_is(buffer->strides.items[axis], 0))
        count = expr_mul(c, count, buffer->shape.items[axis]);
    bytes = expr_add(c, bytes, storage_bytes(c, buffer->type, count));
  }
  return bytes;
}

bool sources_draw(const Sources *s) {
  return CONTAINS(s->libraries, builtin_find(s->c, DRAWING_FUNCTION).library);
}

const char *sources_header(const Sources *s) {
  return header_text(s->c, s->entries, s->models, s->externals, sources_draw(s), s->device);
}

// A cost that the data decides is not known, which a profile takes 0 to mean.
static const Expr *cost_if_early(Context *c, const Variant *v, const Expr *cost) {
  bool is_known = cost && !expr_uses_any(c, cost, symbols_variables(c, v->program.read));
  return is_known ? cost : expr_index(c, 0);
}

static void add_tables(Context *c, Variant *v) {
  ExprList extents = {0}, costs = {0};
  FOR_EACH (output, v->signature->outputs)
    FOR_EACH (extent, output.type->shape)
      PUSH(c, extents, signature_is_late(c, v->signature, extent) ? expr_index(c, -1) : extent);
  PUSH(c, extents, v->program.workspace_bytes);
  if (v->device) PUSH(c, extents, v->program.device_workspace_bytes);

  Namer namer = {0};
  FOR_EACH (kernel, v->program.kernels) {
    namer_reserve(c, &namer, kernel->name);
    APPEND(c, v->calls, program_calls(c, kernel));
    if (kernel->kind != KERNEL_COMPUTE) continue;
    PUSH(c, costs, cost_if_early(c, v, kernel->work));
    PUSH(c, costs, cost_if_early(c, v, bytes_touched(c, kernel)));
  }
  v->extents = table_kernel(c, v, namer_fresh(c, &namer, "extents"), DTYPE_INT64, extents);
  v->costs = table_kernel(c, v, namer_fresh(c, &namer, "costs"), DTYPE_FLOAT64, costs);
  if (v->device)
    v->explainer = emit_fault_explainer(c, namer_fresh(c, &namer, "explain"), v->program.kernels,
                                        v->signature->symbols);
}

static void add_listing(Context *c, Variant *v, const Map *definitions) {
  FOR_EACH (kernel, v->program.kernels) {
    if (kernel->kind != KERNEL_COMPUTE) continue;
    KernelText text = {kernel->name, "", "", emit_c_functions(c, v->target, v->prefix, kernel)};
    const char *launched = v->device ? map_get(&v->device->source.listings, kernel->name) : NULL;
    if (launched) text.source = format(c, "%s\n%s", launched, text.source);
    const Kernel *definition = map_get(definitions, kernel->name);
    if (definition) {
      Kernel plain = *definition;
      plain.trace = NULL;
      text.definition = print_kernel(c, &plain);
      if (definition->trace) text.trace = definition->trace;
    }
    PUSH(c, v->listing, text);
  }
}

const Variant *sources_add_variant(Sources *s, const Target *target, Lowered lowered) {
  Context *c = s->c;
  Variant *v = NEW(c, Variant);
  int entry = s->variants.count % s->entries.count;
  bool one_target = s->variants.count < s->entries.count && !target->fallback;
  v->signature = &s->entries.items[entry];
  v->target = target;
  v->suffix =
      format(c, "%s%s", s->entries.count == 1 ? "" : format(c, "_%d", entry),
             one_target ? "" : format(c, "_%s", join(c, string_split(c, target->name, "-"), "_")));
  v->prefix = format(c, "%s%s", s->name, v->suffix);
  v->program = program_of(c, lowered.module);
  signature_settle(c, &s->entries.items[entry], v->program.graph);
  v->device = device_code_emit(c, v);
  add_tables(c, v);
  add_listing(c, v, &lowered.definitions);
  record_add(c, &s->record, &lowered);
  fingerprint_add(c, &s->record.fingerprint, v->signature, target, &v->program, v->extents);
  PUSH(c, s->variants, v);
  FOR_EACH (function, v->program.externals) PUSH_UNIQUE(c, s->externals, function);
  FOR_EACH (library, v->program.libraries) PUSH_UNIQUE(c, s->libraries, library);
  if (variant_needs_text(v)) {
    s->strings = sources_string_constants(c);
    s->record.fingerprint.hash =
        hash_bytes(s->record.fingerprint.hash, s->strings, strlen(s->strings));
    PUSH_UNIQUE(c, s->libraries, name_of(c, "strings_call"));
  }

  FOR_EACH (part, v->program.weights)
    if (part.offset >= s->weight_bytes) PUSH(c, s->weights, part);
  s->weight_bytes = integer_max(s->weight_bytes, v->program.weight_bytes);
  return v;
}

static int64_t count_statements(Context *c, StmtList list) {
  int64_t count = list.count;
  FOR_EACH (s, list)
    FOR_EACH (body, stmt_bodies(c, s)) count += count_statements(c, body);
  return count;
}

StringList sources_kernels(const Sources *s, const Variant *v, int limit) {
  Context *c = s->c;
  KernelList kernels = v->program.kernels;
  APPEND(c, kernels, LIST_OF(c, KernelList, v->extents, v->costs));
  if (v->explainer) PUSH(c, kernels, v->explainer);
  int64_t total = 0;
  FOR_EACH (kernel, kernels) total += count_statements(c, kernel->body);
  int64_t share = integer_max(total / limit + 1, LEAST_STATEMENTS), size = 0;

  const char *context = sources_embedded(c, "context.h");
  if (s->device) context = format(c, "%s\n%s", context, sources_embedded(c, "device.h"));
  if (v->program.libraries.count)
    context = format(c, "%s\n%s", context, sources_with_includes(s, "builtin.h"));
  else if (v->program.externals.count)
    context = format(c, "%s\n%s\n%s", context, sources_embedded(c, "packed.h"),
                     sources_embedded(c, "external.h"));
  StringList files = {0};
  for (int begin = 0, end = 1; begin < kernels.count; end++) {
    size += count_statements(c, kernels.items[end - 1]->body);
    if (size < share && end < kernels.count) continue;
    const char *part = emit_c_part(c, v->target, v->prefix, kernels, begin, end);
    PUSH(c, files, format(c, "%s\n%s", context, part));
    begin = end;
    size = 0;
  }
  return files;
}
