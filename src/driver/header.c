// Writes an artifact's header: a worked example for each entry, and then the declarations. It
// includes no header of ours.
#include "driver/header.h"

#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "emit/emit.h"
#include "ir/object.h"

enum { COLUMNS = 100, EXAMPLE_SIZE = 8 };

// `head(a, b)`, over as many lines as it takes. Each of them starts with `margin`.
static const char *wrap(Context *c, const char *margin, const char *head, StringList parts) {
  Text text = {0};
  text_format(c, &text, "%s%s(", margin, head);
  size_t column = text.size;
  FOR_RANGE (i, parts.count) {
    size_t width = strlen(parts.items[i]) + strlen(", ");
    if (i && column + width + strlen(");") > COLUMNS) {
      text_format(c, &text, ",\n%s%*s", margin, (int)strlen(head) + 1, "");
      column = strlen(margin) + strlen(head) + 1;
    } else if (i) {
      text_add(c, &text, ", ");
    }
    text_add(c, &text, parts.items[i]);
    column += width;
  }
  return format(c, "%s)", text_string(&text));
}

static StringList with_sizes(Context *c, const Signature *s, StringList parts) {
  FOR_EACH (size, s->sizes) PUSH(c, parts, format(c, "int64_t %s", size.identifier));
  return parts;
}

static const char *shape_parameter(Context *c, Argument output) {
  return format(c, "int64_t %s[%d]", output.shape_identifier, output.type->shape.count);
}

static StringList with_shapes(Context *c, const Signature *s, StringList parts) {
  FOR_EACH (output, s->outputs)
    if (output.shape_identifier) PUSH(c, parts, shape_parameter(c, output));
  return parts;
}

// What a port's pointer points to. An output that is a sequence or an optional is a pointer itself.
static const char *pointee(Context *c, const Signature *s, Argument port) {
  const Contents *contents = port.type->contents;
  if (port.type->element == DTYPE_STRING) return "char";
  if (!contents) return emit_stored_type(port.type->element);
  return format(c, "%s_%s", s->name, contents->sequence ? "sequence" : "tensor");
}

static bool is_pointer(Context *c, const Signature *s, Argument output) {
  return output.type->contents || signature_returns(c, s, output);
}

static StringList with_arrays(Context *c, const Signature *s, StringList parts) {
  FOR_EACH (input, s->inputs)
    PUSH(c, parts,
         format(c, "const %s *%s%s", pointee(c, s, input),
                input.type->element == DTYPE_STRING ? "const *" : "", input.identifier));
  FOR_EACH (output, s->outputs) {
    bool is_late = is_pointer(c, s, output);
    PUSH(c, parts,
         format(c, "%s %s%s%s", pointee(c, s, output),
                output.type->element == DTYPE_STRING ? "*" : "", is_late ? "**" : "*",
                output.identifier));
    if (is_late && output.shape_identifier) PUSH(c, parts, shape_parameter(c, output));
  }
  return parts;
}

Heads header_heads(Context *c, const Signature *s) {
  const char *instance = format(c, "%s_instance *instance", s->name);
  const char *resources = format(c, "const %s_resources *resources", s->name);
  StringList asks = with_sizes(c, s, LIST_OF(c, StringList, format(c, "const %s", instance)));
  StringList runs = with_sizes(c, s, LIST_OF(c, StringList, instance));
  StringList borrows = with_sizes(c, s, LIST_OF(c, StringList, instance, resources));
  return (Heads){wrap(c, "", format(c, "int %s_output_shapes", s->prefix), with_shapes(c, s, asks)),
                 wrap(c, "", format(c, "int64_t %s_workspace_bytes", s->prefix), asks),
                 wrap(c, "", format(c, "int %s_run", s->prefix), with_arrays(c, s, runs)),
                 wrap(c, "", format(c, "int %s_run_with", s->prefix), with_arrays(c, s, borrows))};
}

// The opening comment.

// It must not end a line, where a backslash would join the next one to it.
static const char *in_comment(Context *c, const char *text) {
  char *copy = allocate_copy(c, text, strlen(text) + 1);
  for (char *p = copy; *p; p++)
    if ((unsigned char)*p < ' ') *p = ' ';
  return copy;
}

static void describe_ports(Context *c, Text *text, const Signature *s) {
  ArgumentList ports = s->inputs;
  APPEND(c, ports, s->outputs);
  int width = 0;
  FOR_EACH (port, ports) width = (int)integer_max(width, (int64_t)strlen(port.label));
  FOR_RANGE (i, ports.count) {
    const Type *type = ports.items[i].type;
    StringList extents = {0};
    FOR_EACH (extent, type->shape) PUSH(c, extents, in_comment(c, signature_extent(c, s, extent)));
    const char *spelled =
        type->contents ? contents_spell(c, type->contents)
                       : format(c, "%s[%s]", dtype_name(type->element), join(c, extents, ", "));
    text_format(c, text, "//   %-7s %-*s  %s\n", i < s->inputs.count ? "input" : "output", width,
                in_comment(c, ports.items[i].label), spelled);
  }
}

static void add_checked_call(Context *c, Text *text, const Signature *s, const char *function,
                             StringList arguments) {
  const char *call = wrap(c, "//   ", format(c, "if (%s_%s", s->prefix, function), arguments);
  text_format(c, text, "%s)\n//     die(%s_error());\n", call, s->name);
}

static void add_output(Context *c, Text *text, const Signature *s, Argument output) {
  const char *type = pointee(c, s, output);
  if (output.type->contents) {
    text_format(c, text, "//   %s *%s; // the run allocates it\n", type, output.identifier);
    return;
  }
  if (output.type->element == DTYPE_STRING) {
    text_format(c, text,
                "//   char **%s; // the run allocates one block, of pointers and their UTF-8\n",
                output.identifier);
    return;
  }
  if (signature_allocates(c, s, output)) {
    text_format(c, text,
                "//   %s *%s; // sized by data: the run allocates it, and gives its shape\n", type,
                output.identifier);
    return;
  }
  const char *line = format(c, "//   %s *%s = malloc(sizeof(%s)", type, output.identifier, type);
  FOR_RANGE (axis, output.type->shape.count) {
    const char *factor = format(c, " * %s[%d]", output.shape_identifier, axis);
    if (strlen(line) + strlen(factor) + strlen(");") > COLUMNS) {
      text_format(c, text, "%s\n", line);
      line = "//      ";
    }
    line = format(c, "%s%s", line, factor);
  }
  text_format(c, text, "%s);\n", line);
}

static void add_example(Context *c, Text *text, const Signature *s) {
  text_format(c, text, "//   %s_instance *instance = %s_open(0);\n", s->name, s->name);
  text_format(c, text, "//   if (!instance) die(%s_error());\n", s->name);
  StringList measure = LIST_OF(c, StringList, "instance");
  FOR_RANGE (i, s->sizes.count) {
    Symbol symbol = s->symbols.items[i];
    int64_t size = integer_min(integer_max(i ? EXAMPLE_SIZE : 1, symbol.low), symbol.high);
    PUSH(c, measure, s->sizes.items[i].identifier);
    text_format(c, text, "//   int64_t %s = %" PRId64 ";\n", LAST(measure), size);
  }
  StringList run = measure;
  FOR_EACH (input, s->inputs) PUSH(c, run, input.identifier);
  FOR_EACH (output, s->outputs) {
    bool is_late = is_pointer(c, s, output);
    PUSH(c, run, format(c, "%s%s", is_late ? "&" : "", output.identifier));
    if (!output.shape_identifier) continue;
    if (is_late) PUSH(c, run, output.shape_identifier);
    PUSH(c, measure, output.shape_identifier);
    text_format(c, text, "//   int64_t %s[%d];\n", LAST(measure), output.type->shape.count);
  }
  add_checked_call(c, text, s, "output_shapes", measure);
  FOR_EACH (output, s->outputs) add_output(c, text, s, output);
  add_checked_call(c, text, s, "run", run);
  FOR_EACH (output, s->outputs)
    if (is_pointer(c, s, output))
      text_format(c, text, "//   %s_free(%s);\n", s->name, output.identifier);
  text_format(c, text, "//   %s_close(instance);\n", s->name);
}

// The declarations.

static const char opening[] =
    "#ifndef TENON_MODEL_$N_H\n"
    "#define TENON_MODEL_$N_H\n\n"
    "#include <stdint.h>\n\n"
    "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
    "typedef struct $N_instance $N_instance;\n\n"
    "// What the program lends to one run. Whatever is NULL, the instance supplies.\n"
    "typedef struct {\n"
    "  void *workspace; // aligned to 64 bytes\n"
    "  int64_t workspace_bytes;\n"
    "  // Covers [0, count) with calls of `task`, and returns when all of them have. Tasks that "
    "run at\n"
    "  // the same time must get different `worker`s, each below the instance's number of "
    "threads.\n"
    "  void (*parallel_for)(void *self,\n"
    "                       void (*task)(void *data, int64_t begin, int64_t end, int32_t worker),\n"
    "                       void *data, int64_t count);\n"
    "  void *parallel_self;\n"
    "  void *stream; // $S\n"
    "} $N_resources;\n\n"
    "// `threads` is 0 for TENON_NUM_THREADS, or else every CPU allowed. Returns NULL on failure.\n"
    "$N_instance *$N_open(int threads);\n"
    "// The same with the weights in that file, such as `tenon repack` writes.\n"
    "$N_instance *$N_open_with_weights(int threads, const char *path);\n\n";

static const char of_objects[] =
    "// A tensor of a sequence or an optional, and a sequence. An optional that is absent is NULL. "
    "A\n"
    "// run gives each such output as one block, with all that it points to, for $N_free.\n"
    "typedef struct {\n"
    "  const void *data;\n"
    "  int32_t rank;\n"
    "  const int64_t *shape;\n"
    "} $N_tensor;\n\n"
    "typedef struct {\n"
    "  int64_t count;\n"
    "  const $N_tensor *tensors;\n"
    "} $N_sequence;\n\n";

static const char of_a_device[] =
    "// Those two take the first $D device. This takes any, counting from 0; `weights` may be "
    "NULL.\n"
    "$N_instance *$N_open_on_device(int threads, int device, const char *weights);\n\n";

static const char running_on_a_device[] =
    "//\n"
    "// It runs on a device, through $D. Opening uploads the weights, and fails if there is no "
    "such\n"
    "// device. Arrays and a lent workspace are in the host's memory: a run copies in and out.\n";

static const char supplying_a_table[] = "// The program supplies the driver: `const "
                                        "TenonDeviceTable $N_device`, as host.c declares it.\n";

static const char *stream_words(const char *device) {
  if (!device) return "unused on the CPU";
  if (string_equal(device, "cuda")) return "a CUstream, which is a cudaStream_t";
  return string_equal(device, "opencl") ? "a cl_command_queue" : "whatever the device table takes";
}

static const char providing[] =
    "// Before a run, supply each function that the model calls, as a packed function:\n"
    "$X"
    "// `arguments` and `result` point to tenon/runtime.h's TenonValue. Returns 0 on success.\n"
    "int $N_provide($N_instance *instance, const char *name,\n"
    "    int (*call)(void *self, const void *arguments, int32_t count, void *result), void "
    "*self);\n\n";

static const char seeding[] = "// Starts the model's random draws anew, between runs. Nodes that "
                              "have a seed keep their own.\n"
                              "void $N_seed($N_instance *instance, uint64_t seed);\n\n";

static const char of_an_entry[] =
    "// Gives the shapes of the outputs at these sizes, with -1 for an extent that depends on "
    "data.\n"
    "// Returns 0 on success.\n"
    "$S;\n\n"
    "// The working memory that a run at these sizes takes, or -1 on failure.\n"
    "$W;\n\n"
    "// Arrays are dense and row-major. Several threads may call these at once. They return 0 on "
    "success.\n"
    "$R;\n"
    "$L;\n\n";

static const char closing[] =
    "// Frees an output that a run allocated because its size depends on data.\n"
    "void $N_free(void *data);\n\n"
    "// The message of this thread's latest failure.\n"
    "const char *$N_error(void);\n\n"
    "void $N_close($N_instance *instance);\n\n"
    "#ifdef __cplusplus\n}\n#endif\n\n"
    "#endif\n";

const char *header_text(Context *c, SignatureList entries, StringList models, StringList externals,
                        bool draws, const char *device) {
  Text text = {0}, called = {0};
  FOR_RANGE (i, entries.count) {
    const Signature *s = &entries.items[i];
    text_format(c, &text, "%s// %s: compiled by Tenon from %s.\n//\n", i ? "//\n" : "", s->prefix,
                in_comment(c, models.items[i]));
    describe_ports(c, &text, s);
    text_add(c, &text, "//\n");
    add_example(c, &text, s);
  }
  FOR_EACH (external, externals) text_format(c, &called, "//   \"%s\"\n", in_comment(c, external));
  StringList parts = LIST_OF(c, StringList, entries.items[0].name, text_string(&called), device,
                             stream_words(device));
  if (device) text_add(c, &text, string_expand(c, running_on_a_device, "NXDS", parts));
  if (device && string_equal(device, "metal"))
    text_add(c, &text, string_expand(c, supplying_a_table, "NXDS", parts));
  text_add(c, &text, string_expand(c, opening, "NXDS", parts));
  bool has_objects = false;
  FOR_EACH (entry, entries) has_objects |= signature_find_object(&entry) != NULL;
  if (has_objects) text_add(c, &text, string_expand(c, of_objects, "NXDS", parts));
  if (device) text_add(c, &text, string_expand(c, of_a_device, "NXDS", parts));
  if (externals.count) text_add(c, &text, string_expand(c, providing, "NXDS", parts));
  if (draws) text_add(c, &text, string_expand(c, seeding, "NXDS", parts));
  FOR_EACH (entry, entries) {
    Heads h = header_heads(c, &entry);
    StringList heads =
        LIST_OF(c, StringList, h.output_shapes, h.workspace_bytes, h.run, h.run_with);
    text_add(c, &text, string_expand(c, of_an_entry, "SWRL", heads));
  }
  text_add(c, &text, string_expand(c, closing, "NXDS", parts));
  return text_string(&text);
}
