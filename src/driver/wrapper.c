// Writes the C file that ties an artifact together: the tables that describe it, the two functions
// through which the host reaches generated code, and the functions of its header.
#include <inttypes.h>

#include "driver/description.h"
#include "driver/header.h"
#include "driver/sources.h"
#include "emit/emit.h"
#include "ir/object.h"

static int symbol_position(const Variant *v, const Expr *variable) {
  FOR_RANGE (i, v->signature->symbols.count)
    if (v->signature->symbols.items[i].variable == variable) return i;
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

static const char *symbol_table(Context *c, const Variant *v) {
  StringList rows = {0};
  FOR_RANGE (i, v->signature->symbols.count) {
    Symbol symbol = v->signature->symbols.items[i];
    const char *label = emit_string(c, v->signature->sizes.items[i].label);
    PUSH(c, rows, format(c, "{%s, %" PRId64 ", %" PRId64 "}", label, symbol.low, symbol.high));
  }
  return table(c, "TenonSymbol", rows);
}

static const char *dimension(Context *c, const Variant *v, const Expr *extent) {
  if (expr_is_constant(extent))
    return format(c, "{%" PRId64 ", -1, NULL}", extent->constant.integer);
  if (signature_is_late(c, v->signature, extent)) return "{-1, -1, NULL}";
  const char *text = emit_string(c, signature_extent(c, v->signature, extent));
  return format(c, "{-1, %d, %s}", symbol_position(v, extent), text);
}

static const char *contents_row(Context *c, const Contents *contents) {
  if (!contents) return "NULL";
  StringList shape = {0};
  FOR_EACH (extent, contents_extents(c, contents)) PUSH(c, shape, format(c, "%" PRId64, extent));
  return format(c, "&(const TenonContents){%d, %d, %s, %d, %s}", contents->sequence,
                contents->optional, emit_element(c, contents->element),
                contents->ranked ? shape.count : -1, array(c, "const int64_t", shape, ", "));
}

static const char *port_table(Context *c, const Variant *v, ArgumentList ports, int first) {
  StringList rows = {0};
  FOR_EACH (port, ports) {
    bool on_device = program_port_side(&v->program, first + rows.count) == SIDE_DEVICE;
    StringList shape = {0};
    FOR_EACH (extent, port.type->shape) PUSH(c, shape, dimension(c, v, extent));
    PUSH(c, rows,
         format(c, "{%s, %s, %d, %s, %d, %s}", emit_string(c, port.label),
                emit_element(c, port.type->element), shape.count,
                array(c, "const TenonDimension", shape, ", "), on_device,
                contents_row(c, port.type->contents)));
  }
  return table(c, "TenonPort", rows);
}

// A call of generated code, from a function that has `context` and `sizes`.
static const char *call(Context *c, const Variant *v, const Kernel *kernel, StringList pointers) {
  StringList arguments = LIST_OF(c, StringList, "context");
  APPEND(c, arguments, pointers);
  FOR_EACH (size, kernel->sizes) {
    int position = symbol_position(v, size.variable);
    PUSH(c, arguments, position < 0 ? "context->workers" : format(c, "sizes[%d]", position));
  }
  return format(c, "%s(%s)", emit_symbol(c, v->prefix, kernel), join(c, arguments, ", "));
}

static void add_measure(Context *c, const Variant *v, Text *text) {
  int total = v->extents->body.count, count = total - (v->device ? 2 : 1);
  text_format(
      c, text,
      "static int32_t measure%s(TenonContext *context, const int64_t *sizes, int64_t *extents,\n"
      "                       int64_t *workspace_bytes) {\n"
      "  (void)sizes;\n",
      v->suffix);
  if (v->program.guard)
    text_format(c, text, "  if (%s) return 1;\n", call(c, v, v->program.guard, (StringList){0}));
  text_format(c, text,
              "  int64_t values[%d];\n"
              "  %s;\n"
              "  for (int i = 0; i < %d; i++) extents[i] = values[i];\n"
              "  *workspace_bytes = values[%d];\n",
              total, call(c, v, v->extents, LIST_OF(c, StringList, "values")), count, count);
  if (v->device) text_format(c, text, "  workspace_bytes[1] = values[%d];\n", count + 1);
  text_add(c, text, "  return 0;\n}\n\n");
}

// What the entry takes for its outputs, and then for the extents of those that it allocates.
static StringList output_pointers(Context *c, const Variant *v) {
  const Signature *s = v->signature;
  StringList pointers = {0}, shapes = {0};
  int first_extent = 0;
  FOR_EACH (output, s->outputs) {
    bool is_late = signature_allocates(c, s, output);
    PUSH(c, pointers, format(c, "%soutputs[%d]", is_late ? "(int64_t *)&" : "", pointers.count));
    if (is_late) PUSH(c, shapes, format(c, "extents + %d", first_extent));
    first_extent += output.type->shape.count;
  }
  APPEND(c, pointers, shapes);
  return pointers;
}

static void add_run(Context *c, const Variant *v, Text *text) {
  StringList pointers = {0}, results = output_pointers(c, v);
  int inputs = 0, outputs = 0;
  EXPECT(c, results.items);
  FOR_EACH (parameter, v->program.entry->parameters) {
    bool on_device = parameter.buffer->scope == SCOPE_DEVICE;
    const char *port = on_device ? "*(const TenonAddress *)" : "";
    const char *owner = on_device ? "context->device" : "context";
    switch (parameter.role) {
    case ROLE_INPUT: PUSH(c, pointers, format(c, "%sinputs[%d]", port, inputs++)); break;
    case ROLE_CONSTANT: PUSH(c, pointers, format(c, "%s->weights", owner)); break;
    case ROLE_OUTPUT: PUSH(c, pointers, format(c, "%s%s", port, results.items[outputs++])); break;
    case ROLE_SCRATCH: PUSH(c, pointers, format(c, "%s->workspace", owner)); break;
    }
  }
  text_format(c, text,
              "static int32_t run%s(TenonContext *context, const int64_t *sizes, const void *const "
              "*inputs,\n"
              "                   void **outputs, int64_t *extents) {\n"
              "  (void)sizes, (void)inputs, (void)extents;\n"
              "  return %s;\n"
              "}\n\n",
              v->suffix, call(c, v, v->program.entry, pointers));
}

// Adds the function that gives the cost of each kernel, and returns the table of calls.
static const char *add_costs(Context *c, const Variant *v, Text *text) {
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
              call(c, v, v->costs, LIST_OF(c, StringList, "values")));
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

// Adds what an entry with a device needs, and returns the fields of its row that say so.
static const char *add_device(Context *c, const Variant *v, Text *text) {
  text_format(c, text, "extern TENON_HIDDEN const TenonProgram %s_program;\n\n", v->prefix);
  const char *fields = format(c, "    .program = &%s_program,\n    .is_replayable = %d,\n",
                              v->prefix, program_is_replayable(c, &v->program));
  if (!v->explainer) return fields;
  const char *record = "(const int64_t[]){call, check, value}";
  text_format(
      c, text,
      "static int32_t explain%s(TenonContext *context, const int64_t *sizes, int64_t call,\n"
      "                       int64_t check, int64_t value) {\n"
      "  (void)sizes;\n"
      "  return %s;\n"
      "}\n\n",
      v->suffix, call(c, v, v->explainer, LIST_OF(c, StringList, record)));
  return format(c, "%s    .explain = explain%s,\n", fields, v->suffix);
}

// Adds the variant's functions, and returns its row in the table of entries.
static const char *add_entry(const Sources *sources, const Variant *v, Text *text) {
  Context *c = sources->c;
  FOR_EACH (kernel, LIST_OF(c, KernelList, v->program.guard, v->program.entry, v->extents, v->costs,
                            v->explainer))
    if (kernel) text_format(c, text, "%s;\n", emit_prototype(c, v->prefix, kernel));
  text_add(c, text, "\n");
  add_measure(c, v, text);
  add_run(c, v, text);
  if (variant_needs_text(v)) text_add(c, text, sources_run_with_strings(sources, v));
  const char *calls = add_costs(c, v, text);

  const Signature *s = v->signature;
  const char *counted = "    .%1$s_count = %2$d,\n    .%1$ss = %3$s,\n";
  Bytes listing = listing_pack(c, v->listing);
  Text row = {0};
  text_format(c, &row, "{\n    .name = \"%s\",\n", s->entry);
  text_format(c, &row, counted, "symbol", s->symbols.count, symbol_table(c, v));
  text_format(c, &row, counted, "input", s->inputs.count, port_table(c, v, s->inputs, 0));
  text_format(c, &row, counted, "output", s->outputs.count,
              port_table(c, v, s->outputs, s->inputs.count));
  text_format(c, &row, counted, "call", v->calls.count, calls);
  text_format(c, &row, "    .measure = measure%1$s,\n    .run = run%2$s%1$s,\n", v->suffix,
              variant_needs_text(v) ? "_with_strings" : "");
  if (v->device) text_add(c, &row, add_device(c, v, text));
  text_format(c, &row, "    .listing_bytes = %zu,\n    .listing = %s,\n}", listing.size,
              sources_bytes(c, listing));
  return text_string(&row);
}

static bool has_weights_inside(const Sources *s) { return s->weight_bytes && !s->separate_weights; }

// Describes the code for the target of that number. The next one is its fallback.
static void add_artifact(const Sources *s, int number, Text *text) {
  Context *c = s->c;
  int begin = number * s->entries.count, end = begin + s->entries.count;
  const Target *target = s->variants.items[begin]->target;
  StringList rows = {0}, externals = {0};
  for (int i = begin; i < end; i++) PUSH(c, rows, add_entry(s, s->variants.items[i], text));
  FOR_EACH (external, s->externals) PUSH(c, externals, emit_string(c, external));
  text_format(c, text, "\nstatic const TenonEntry entries%d[] = {%s};\n\n", number,
              join(c, rows, ", "));
  text_format(c, text,
              "static const TenonArtifact artifact%d = {\n"
              "    .abi_version = TENON_ABI_VERSION,\n"
              "    .name = \"%s\",\n"
              "    .target = %s,\n"
              "    .cpu_features = %s,\n",
              number, s->name, emit_string(c, target->name),
              emit_string(c, join(c, target->features, " ")));
  text_format(c, text, "    .entry_count = %d,\n    .entries = entries%d,\n", rows.count, number);
  text_format(c, text, "    .external_count = %d,\n    .externals = %s,\n", externals.count,
              array(c, "const char *const", externals, ", "));
  text_format(c, text, "    .weights = %s,\n    .weight_bytes = %" PRId64 ",\n",
              has_weights_inside(s) ? format(c, "%s_weights", s->name) : "NULL", s->weight_bytes);
  text_format(c, text, "    .fingerprint = 0x%016" PRIx64 "u,\n", s->record.fingerprint.hash);
  if (end < s->variants.count) text_format(c, text, "    .fallback = &artifact%d,\n", number + 1);
  if (s->device) text_format(c, text, "    .device = &%s_device,\n", s->name);
  text_format(c, text, "    .host = &%s_host,\n};\n\n", s->name);
}

static void add_record(const Sources *s, Text *text) {
  Context *c = s->c;
  text_add(c, text,
           "__attribute__((used, section(\"" RECORD_SECTION "\")))\nstatic const char record[] =");
  FOR_EACH (line, string_split(c, record_text(c, &s->record), "\n"))
    text_format(c, text, "\n    %s", emit_string(c, format(c, "%s\n", line)));
  text_add(c, text, ";\n");
}

// The header's functions.

static const char of_an_instance[] =
    "const TenonArtifact *tenon_artifact(void) { return &artifact0; }\n"
    "TENON_HIDDEN const TenonArtifact *const $N_artifact = &artifact0;\n\n"
    "$N_instance *$N_open(int threads) {\n"
    "  return ($N_instance *)$N_host.open(&artifact0, threads, NULL, NULL, NULL);\n"
    "}\n\n"
    "$N_instance *$N_open_with_weights(int threads, const char *path) {\n"
    "  return ($N_instance *)$N_host.open(&artifact0, threads, NULL, path, NULL);\n"
    "}\n\n"
    "void $N_free(void *data) { $N_host.free(data); }\n"
    "const char *$N_error(void) { return $N_host.error(); }\n"
    "void $N_close($N_instance *instance) { $N_host.close((TenonInstance *)instance); }\n";

static const char of_a_device[] =
    "\n$N_instance *$N_open_on_device(int threads, int device, const char *weights) {\n"
    "  const TenonPlacement placement = {.id = device};\n"
    "  return ($N_instance *)$N_host.open(&artifact0, threads, NULL, weights, &placement);\n"
    "}\n";

static const char providing[] =
    "\nint $N_provide($N_instance *instance, const char *name,\n"
    "    int (*call)(void *, const void *, int32_t, void *), void *self) {\n"
    "  typedef int Packed(void *, const TenonArgument *, int32_t, TenonArgument *);\n"
    "  return $N_host.provide((TenonInstance *)instance, name, (TenonCallee){(Packed *)call, "
    "self});\n"
    "}\n";

static const char seeding[] = "\nvoid $N_seed($N_instance *instance, uint64_t seed) {\n"
                              "  $N_host.seed((TenonInstance *)instance, seed);\n"
                              "}\n";

// A name that ends with an underscore is no parameter's.
static const char of_an_entry[] =
    "\n$S {\n"
    "  return $N_host.measure(&(TenonCaller){(TenonInstance *)instance, .entry = $E}, $n,\n"
    "      $s, NULL);\n"
    "}\n\n"
    "$W {\n"
    "  int64_t bytes_ = -1;\n"
    "  $N_host.measure(&(TenonCaller){(TenonInstance *)instance, .entry = $E}, $n, NULL, "
    "&bytes_);\n"
    "  return bytes_;\n"
    "}\n\n"
    "$R {\n"
    "  return $N_host.run(&(TenonCaller){(TenonInstance *)instance, .entry = $E}, $n,\n"
    "      $i,\n"
    "      $o, $a);\n"
    "}\n\n"
    "$L {\n"
    "  const TenonLoan *loan_ = (const TenonLoan *)resources;\n"
    "  return $N_host.run(&(TenonCaller){(TenonInstance *)instance, $E, .loan = loan_}, $n,\n"
    "      $i,\n"
    "      $o, $a);\n"
    "}\n";

static const char *identifiers(Context *c, const char *type, ArgumentList arguments) {
  StringList names = {0};
  FOR_EACH (argument, arguments) PUSH(c, names, argument.identifier);
  return array(c, type, names, ", ");
}

// The entry takes the address of the pointer to a sequence or an optional.
static ArgumentList input_addresses(Context *c, ArgumentList inputs) {
  inputs = LIST_COPY(c, inputs);
  FOR_RANGE (i, inputs.count)
    if (inputs.items[i].type->contents)
      inputs.items[i].identifier = format(c, "&%s", inputs.items[i].identifier);
  return inputs;
}

static const char *entry_functions(Context *c, const Signature *s, int number) {
  StringList shapes = {0}, found = {0};
  FOR_EACH (output, s->outputs) {
    PUSH(c, shapes, output.shape_identifier ? output.shape_identifier : "NULL");
    PUSH(c, found, signature_returns(c, s, output) ? LAST(shapes) : "NULL");
  }
  Heads heads = header_heads(c, s);
  StringList parts =
      LIST_OF(c, StringList, s->name, format(c, "%d", number), heads.output_shapes,
              heads.workspace_bytes, heads.run, heads.run_with, identifiers(c, "int64_t", s->sizes),
              array(c, "int64_t *", shapes, ", "),
              identifiers(c, "const void *", input_addresses(c, s->inputs)),
              identifiers(c, "void *", s->outputs), array(c, "int64_t *", found, ", "));
  return string_expand(c, of_an_entry, "NESWRLnsioa", parts);
}

const char *sources_wrapper(const Sources *s) {
  Context *c = s->c;
  Text text = {0};
  FOR_EACH (file, LIST_OF(c, StringList, "context.h", "packed.h", s->device ? "device.h" : NULL,
                          "artifact.h"))
    if (file) text_format(c, &text, "%s\n", sources_embedded(c, file));
  if (s->strings)
    text_format(c, &text, "%s%s\n", sources_with_includes(s, "strings_call.h"), s->strings);
  text_format(c, &text, "#pragma GCC visibility push(default)\n%s#pragma GCC visibility pop\n\n",
              sources_header(s));
  text_format(c, &text, "extern TENON_HIDDEN const TenonHost %s_host;\n", s->name);
  if (s->device)
    text_format(c, &text, "extern TENON_HIDDEN const TenonDeviceTable %s_device;\n", s->name);
  if (has_weights_inside(s))
    text_format(c, &text, "extern TENON_HIDDEN const unsigned char %s_weights[];\n", s->name);
  for (int i = s->variants.count / s->entries.count; i-- > 0;) add_artifact(s, i, &text);

  StringList name = LIST_OF(c, StringList, s->name);
  text_add(c, &text, string_expand(c, of_an_instance, "N", name));
  if (s->device) text_add(c, &text, string_expand(c, of_a_device, "N", name));
  if (s->externals.count) text_add(c, &text, string_expand(c, providing, "N", name));
  if (sources_draw(s)) text_add(c, &text, string_expand(c, seeding, "N", name));
  FOR_RANGE (i, s->entries.count) text_add(c, &text, entry_functions(c, &s->entries.items[i], i));

  text_add(c, &text, "\n#ifdef __ELF__ // for Tenon's own tools\n");
  add_record(s, &text);
  text_format(c, &text, "%s#endif\n", description_source(s));
  return text_string(&text);
}
