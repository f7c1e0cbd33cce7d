// Writes the C file that ties an artifact together: the tables that describe it, the two functions
// through which the host reaches generated code, and the functions of its header.
#include <inttypes.h>

#include "driver/sources.h"
#include "emit/emit.h"

// DLPack's code for each class of element.
static int element_code(DType type) {
  switch (dtype_class(type)) {
  case CLASS_INDEX:
  case CLASS_SIGNED: return 0;
  case CLASS_UNSIGNED: return 1;
  case CLASS_FLOAT: return type == DTYPE_BFLOAT16 ? 4 : 2;
  case CLASS_HANDLE: return 3;
  case CLASS_BOOL: break;
  }
  return 6;
}

static int symbol_position(const Sources *s, const Expr *variable) {
  FOR_RANGE (i, s->signature.symbols.count)
    if (s->signature.symbols.items[i].variable == variable) return i;
  return -1;
}

// A pointer to an array of `items`, of which C allows no empty one.
static const char *array(Context *c, const char *type, StringList items, const char *separator) {
  return items.count ? format(c, "(%s[]){%s}", type, join(c, items, separator)) : "NULL";
}

static const char *table(Context *c, const char *type, StringList rows) {
  if (!rows.count) return "NULL";
  return format(c, "(const %s[]){\n        %s}", type, join(c, rows, ",\n        "));
}

static const char *symbol_table(const Sources *s) {
  Context *c = s->c;
  StringList rows = {0};
  FOR_RANGE (i, s->signature.symbols.count) {
    Symbol symbol = s->signature.symbols.items[i];
    const char *label = emit_string(c, s->signature.sizes.items[i].label);
    PUSH(c, rows, format(c, "{%s, %" PRId64 ", %" PRId64 "}", label, symbol.low, symbol.high));
  }
  return table(c, "TenonSymbol", rows);
}

static const char *dimension(const Sources *s, const Expr *extent) {
  Context *c = s->c;
  if (expr_is_constant(extent))
    return format(c, "{%" PRId64 ", -1, NULL}", extent->constant.integer);
  const char *text = emit_string(c, signature_extent(c, &s->signature, extent));
  return format(c, "{-1, %d, %s}", symbol_position(s, extent), text);
}

static const char *port_table(const Sources *s, ArgumentList ports) {
  Context *c = s->c;
  StringList rows = {0};
  FOR_EACH (port, ports) {
    StringList shape = {0};
    FOR_EACH (extent, port.type->shape) PUSH(c, shape, dimension(s, extent));
    DType element = port.type->element;
    PUSH(c, rows,
         format(c, "{%s, {%d, %d, 1}, %d, %s}", emit_string(c, port.label), element_code(element),
                dtype_bits(element), shape.count, array(c, "const TenonDimension", shape, ", ")));
  }
  return table(c, "TenonPort", rows);
}

// A call of generated code, from a function that has `context` and `sizes`.
static const char *call(const Sources *s, const Variant *v, const Kernel *kernel,
                        StringList pointers) {
  Context *c = s->c;
  StringList arguments = LIST_OF(c, StringList, "context");
  APPEND(c, arguments, pointers);
  FOR_EACH (size, kernel->sizes) {
    int position = symbol_position(s, size.variable);
    PUSH(c, arguments, position < 0 ? "context->workers" : format(c, "sizes[%d]", position));
  }
  return format(c, "%s(%s)", emit_symbol(c, v->prefix, kernel), join(c, arguments, ", "));
}

static void add_measure(const Sources *s, const Variant *v, Text *text) {
  Context *c = s->c;
  int count = v->extents->body.count - 1;
  text_format(
      c, text,
      "static int32_t measure%s(TenonContext *context, const int64_t *sizes, int64_t *extents,\n"
      "                       int64_t *workspace_bytes) {\n"
      "  (void)sizes;\n",
      v->suffix);
  if (v->program.guard)
    text_format(c, text, "  if (%s) return 1;\n", call(s, v, v->program.guard, (StringList){0}));
  text_format(c, text,
              "  int64_t values[%d];\n"
              "  %s;\n"
              "  for (int i = 0; i < %d; i++) extents[i] = values[i];\n"
              "  *workspace_bytes = values[%d];\n"
              "  return 0;\n"
              "}\n\n",
              count + 1, call(s, v, v->extents, LIST_OF(c, StringList, "values")), count, count);
}

static void add_entry(const Sources *s, const Variant *v, Text *text) {
  Context *c = s->c;
  StringList pointers = {0};
  int inputs = 0, outputs = 0;
  FOR_EACH (parameter, v->program.entry->parameters) {
    switch (parameter.role) {
    case ROLE_INPUT: PUSH(c, pointers, format(c, "inputs[%d]", inputs++)); break;
    case ROLE_CONSTANT: PUSH(c, pointers, "context->weights"); break;
    case ROLE_OUTPUT: PUSH(c, pointers, format(c, "outputs[%d]", outputs++)); break;
    case ROLE_SCRATCH: PUSH(c, pointers, "context->workspace"); break;
    }
  }
  text_format(
      c, text,
      "static int32_t entry%s(TenonContext *context, const int64_t *sizes, const void *const "
      "*inputs,\n"
      "                     void **outputs, int64_t *extents) {\n"
      "  (void)sizes, (void)inputs, (void)extents;\n"
      "  return %s;\n"
      "}\n\n",
      v->suffix, call(s, v, v->program.entry, pointers));
}

// Adds the function that gives the cost of each kernel, and returns the table of calls.
static const char *add_costs(const Sources *s, const Variant *v, Text *text) {
  Context *c = s->c;
  if (!v->calls.count) return "NULL";
  text_format(c, text,
              "static TenonCost cost%s(int kernel, const int64_t *sizes) {\n"
              "  TenonContext context[1] = {{.workers = 1}};\n"
              "  double values[%d];\n"
              "  (void)sizes;\n"
              "  %s;\n"
              "  return (TenonCost){values[2 * kernel], values[2 * kernel + 1]};\n"
              "}\n\n",
              v->suffix, v->costs->body.count,
              call(s, v, v->costs, LIST_OF(c, StringList, "values")));
  Map numbers = {0};
  int count = 0;
  FOR_EACH (kernel, v->program.kernels) {
    if (kernel->kind != KERNEL_COMPUTE) continue;
    text_format(c, text,
                "static TenonCost cost%d%s(const int64_t *sizes) { return cost%s(%d, sizes); }\n",
                count, v->suffix, v->suffix, count);
    map_put_integer(c, &numbers, kernel, count++);
  }
  StringList rows = {0};
  FOR_EACH (each, v->calls) {
    const Kernel *kernel = each->call.kernel;
    PUSH(c, rows,
         format(c, "{%s, %s, cost%d%s}", emit_string(c, kernel->name),
                emit_string(c, join(c, each->call.site.origins, ", ")),
                (int)map_get_integer(&numbers, kernel), v->suffix));
  }
  return table(c, "TenonCall", rows);
}

// Any bytes, as rows of a string literal.
static const char *byte_rows(Context *c, Bytes bytes) {
  enum { ROW_BYTES = 22 };
  Text text = {0};
  for (size_t i = 0; i < bytes.size; i++)
    text_format(c, &text, "%s\\%03o", i % ROW_BYTES ? "" : "\"\n        \"", bytes.data[i]);
  return format(c, "\"%s\"", text_string(&text));
}

static bool has_weights_inside(const Sources *s) { return s->weight_bytes && !s->separate_weights; }

static void add_artifact(const Sources *s, const Variant *v, const Variant *fallback, Text *text) {
  Context *c = s->c;
  const Signature *signature = &s->signature;
  const char *name = signature->name, *calls = add_costs(s, v, text);
  Bytes listing = listing_pack(c, v->listing);
  text_format(c, text,
              "\nstatic const TenonArtifact artifact%s = {\n"
              "    .abi_version = TENON_ABI_VERSION,\n"
              "    .name = \"%s\",\n"
              "    .target = %s,\n"
              "    .cpu_features = %s,\n",
              v->suffix, name, emit_string(c, v->target->name),
              emit_string(c, join(c, v->target->features, " ")));
  const char *counted = "    .%1$s_count = %2$d,\n    .%1$ss = %3$s,\n";
  text_format(c, text, counted, "symbol", signature->symbols.count, symbol_table(s));
  text_format(c, text, counted, "input", signature->inputs.count, port_table(s, signature->inputs));
  text_format(c, text, counted, "output", signature->outputs.count,
              port_table(s, signature->outputs));
  text_format(c, text, counted, "call", v->calls.count, calls);
  text_format(c, text,
              "    .weights = %s,\n"
              "    .weight_bytes = %" PRId64 ",\n"
              "    .measure = measure%s,\n"
              "    .entry = entry%s,\n"
              "    .host = &%s_host,\n",
              has_weights_inside(s) ? format(c, "%s_weights", name) : "NULL", s->weight_bytes,
              v->suffix, v->suffix, name);
  if (fallback) text_format(c, text, "    .fallback = &artifact%s,\n", fallback->suffix);
  text_format(c, text, "    .listing_bytes = %zu,\n    .listing = %s,\n};\n\n", listing.size,
              byte_rows(c, listing));
}

static void add_variant(const Sources *s, const Variant *v, const Variant *fallback, Text *text) {
  Context *c = s->c;
  FOR_EACH (kernel,
            LIST_OF(c, KernelList, v->program.guard, v->program.entry, v->extents, v->costs))
    if (kernel) text_format(c, text, "%s;\n", emit_prototype(c, v->prefix, kernel));
  text_add(c, text, "\n");
  add_measure(s, v, text);
  add_entry(s, v, text);
  add_artifact(s, v, fallback, text);
}

static const char *identifiers(Context *c, const char *type, ArgumentList arguments) {
  StringList names = {0};
  FOR_EACH (argument, arguments) PUSH(c, names, argument.identifier);
  return array(c, type, names, ", ");
}

static void add_functions(const Sources *s, Text *text) {
  static const char form[] =
      "const TenonArtifact *tenon_artifact(void) { return &artifact$v; }\n\n"
      "$N_instance *$N_open(int threads) {\n"
      "  return ($N_instance *)$N_host.open(&artifact$v, threads, NULL);\n"
      "}\n\n"
      "$S {\n"
      "  return $N_host.measure((const TenonInstance *)instance, $n,\n"
      "      $s, NULL);\n"
      "}\n\n"
      "$W {\n"
      "  int64_t bytes_ = -1;\n"
      "  $N_host.measure((const TenonInstance *)instance, $n, NULL, &bytes_);\n"
      "  return bytes_;\n"
      "}\n\n"
      "$R {\n"
      "  return $N_host.run((TenonInstance *)instance, $n,\n"
      "      $i,\n"
      "      $o, NULL);\n"
      "}\n\n"
      "void $N_free(void *data) { $N_host.free(data); }\n"
      "const char *$N_error(void) { return $N_host.error(); }\n"
      "void $N_close($N_instance *instance) { $N_host.close((TenonInstance *)instance); }\n";
  Context *c = s->c;
  const Signature *signature = &s->signature;
  StringList shapes = {0};
  FOR_EACH (output, signature->outputs)
    PUSH(c, shapes, output.shape_identifier ? output.shape_identifier : "NULL");
  StringList parts = LIST_OF(
      c, StringList, signature->name, s->variants.items[0]->suffix,
      signature_shapes_function(c, signature), signature_workspace_function(c, signature),
      signature_run_function(c, signature), identifiers(c, "int64_t", signature->sizes),
      array(c, "int64_t *", shapes, ", "), identifiers(c, "const void *", signature->inputs),
      identifiers(c, "void *", signature->outputs));
  text_add(c, text, string_expand(c, form, "NvSWRnsio", parts));
}

const char *sources_wrapper(const Sources *s) {
  Context *c = s->c;
  Text text = {0};
  text_format(c, &text, "%s\n%s\n", sources_embedded(c, "context.h"),
              sources_embedded(c, "artifact.h"));
  text_format(c, &text, "#pragma GCC visibility push(default)\n%s#pragma GCC visibility pop\n\n",
              s->header);
  const char *name = s->signature.name;
  text_format(c, &text, "extern TENON_HIDDEN const TenonHost %s_host;\n", name);
  if (has_weights_inside(s))
    text_format(c, &text, "extern TENON_HIDDEN const unsigned char %s_weights[];\n", name);
  const Variant *fallback = NULL;
  for (int i = s->variants.count; i-- > 0; fallback = s->variants.items[i])
    add_variant(s, s->variants.items[i], fallback, &text);
  add_functions(s, &text);
  return text_string(&text);
}
