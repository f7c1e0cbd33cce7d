// Writes an artifact's header. A model's names are any text: in a comment they lose their control
// characters, and in code they become identifiers that no C or C++ program has a meaning for.
#include "driver/signature.h"

#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "emit/emit.h"
#include "ir/spell.h"

enum { COLUMNS = 100, EXAMPLE_SIZE = 8 };

// Keywords, the usual macros in lower case, and the header's own words.
static const char reserved[] =
    "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class "
    "co_await co_return co_yield compl complex concept const const_cast consteval constexpr "
    "constinit continue decltype default delete die do double dynamic_cast else enum errno "
    "explicit "
    "export extern false float for free friend goto i386 if imaginary inline instance int linux "
    "long "
    "malloc mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires restrict return short signed sizeof "
    "static "
    "static_assert static_cast stderr stdin stdout struct switch template this thread_local throw "
    "true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void "
    "volatile while xor xor_eq";

// In lower case, which keeps it clear of most macros.
static const char *identifier_for(Context *c, Namer *namer, const char *label, const char *role) {
  char *plain = allocate_copy(c, label, strlen(label) + 1);
  for (char *p = plain; *p; p++) {
    if ('A' <= *p && *p <= 'Z') *p += 'a' - 'A';
    if (!('a' <= *p && *p <= 'z') && !('0' <= *p && *p <= '9')) *p = '_';
  }
  StringList words = string_split(c, plain, "_");
  const char *wish = words.count ? join(c, words, "_") : role;
  if (*wish <= '9') wish = format(c, "%s_%s", role, wish);
  if (words.count > 1 && string_equal(LAST(words), "t")) wish = format(c, "%s_%s", wish, role);
  return namer_fresh(c, namer, wish);
}

static Argument tensor_argument(Context *c, Namer *namer, const char *label, const Type *type,
                                const char *role) {
  if (type->kind != TYPE_TENSOR || !emit_stored_type(type->element))
    fail(c, ERROR_UNSUPPORTED, "%s '%s' is not a tensor of booleans, floats or whole bytes", role,
         label);
  return (Argument){label, identifier_for(c, namer, label, role), .type = type};
}

static void check_input(Context *c, Argument input) {
  bool plain = type_is_row_major(c, input.type);
  FOR_EACH (extent, input.type->shape)
    plain &= expr_is_constant(extent) || extent->kind == EXPR_VARIABLE;
  if (!plain)
    fail(c, ERROR_UNSUPPORTED,
         "input '%s' is %s; an input must be row-major, and each extent a number or a name",
         input.label, spell_tensor(c, input.type->element, input.type->shape));
}

Signature signature_of(Context *c, const Graph *graph, const char *name) {
  Signature s = {.name = name, .symbols = graph->symbols};
  Namer namer = {0};
  FOR_EACH (word, string_split(c, reserved, " ")) namer_reserve(c, &namer, word);
  FOR_EACH (
      word,
      string_split(c, "instance host open output_shapes workspace_bytes run free error close", " "))
    namer_reserve(c, &namer, name_format(c, "%s_%s", name, word));

  FOR_EACH (symbol, graph->symbols) {
    const char *label = symbol_label(symbol);
    PUSH(c, s.sizes, (Argument){label, .identifier = identifier_for(c, &namer, label, "size")});
  }
  FOR_EACH (input, graph->parameters) {
    const char *label = value_label(input);
    PUSH(c, s.inputs, tensor_argument(c, &namer, label, input->type, "input"));
    check_input(c, LAST(s.inputs));
  }
  FOR_EACH (output, graph->outputs) {
    Argument argument = tensor_argument(c, &namer, output.label, output.value->type, "output");
    if (argument.type->shape.count)
      argument.shape_identifier =
          namer_fresh(c, &namer, format(c, "%s_shape", argument.identifier));
    PUSH(c, s.outputs, argument);
  }
  if (!s.outputs.count) fail(c, ERROR_INVALID, "the model has no output; there is nothing to run");
  return s;
}

const char *signature_extent(Context *c, const Signature *s, const Expr *extent) {
  FOR_RANGE (i, s->symbols.count)
    if (s->symbols.items[i].variable == extent) return s->sizes.items[i].label;
  return spell_expr(c, extent);
}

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

static StringList first_parameters(Context *c, const Signature *s, const char *qualifier) {
  StringList parts =
      LIST_OF(c, StringList, format(c, "%s%s_instance *instance", qualifier, s->name));
  FOR_EACH (size, s->sizes) PUSH(c, parts, format(c, "int64_t %s", size.identifier));
  return parts;
}

const char *signature_shapes_function(Context *c, const Signature *s) {
  StringList parts = first_parameters(c, s, "const ");
  FOR_EACH (output, s->outputs)
    if (output.shape_identifier)
      PUSH(c, parts,
           format(c, "int64_t %s[%d]", output.shape_identifier, output.type->shape.count));
  return wrap(c, "", format(c, "int %s_output_shapes", s->name), parts);
}

const char *signature_workspace_function(Context *c, const Signature *s) {
  return wrap(c, "", format(c, "int64_t %s_workspace_bytes", s->name),
              first_parameters(c, s, "const "));
}

const char *signature_run_function(Context *c, const Signature *s) {
  StringList parts = first_parameters(c, s, "");
  FOR_EACH (input, s->inputs)
    PUSH(c, parts,
         format(c, "const %s *%s", emit_stored_type(input.type->element), input.identifier));
  FOR_EACH (output, s->outputs)
    PUSH(c, parts, format(c, "%s *%s", emit_stored_type(output.type->element), output.identifier));
  return wrap(c, "", format(c, "int %s_run", s->name), parts);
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
    text_format(c, text, "//   %-7s %-*s  %s[%s]\n", i < s->inputs.count ? "input" : "output",
                width, in_comment(c, ports.items[i].label), dtype_name(type->element),
                join(c, extents, ", "));
  }
}

static void add_checked_call(Context *c, Text *text, const Signature *s, const char *function,
                             StringList arguments) {
  const char *call = wrap(c, "//   ", format(c, "if (%s_%s", s->name, function), arguments);
  text_format(c, text, "%s)\n//     die(%s_error());\n", call, s->name);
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
    PUSH(c, run, output.identifier);
    if (!output.shape_identifier) continue;
    PUSH(c, measure, output.shape_identifier);
    text_format(c, text, "//   int64_t %s[%d];\n", LAST(measure), output.type->shape.count);
  }
  add_checked_call(c, text, s, "output_shapes", measure);
  FOR_EACH (output, s->outputs) {
    const char *type = emit_stored_type(output.type->element);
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
  add_checked_call(c, text, s, "run", run);
  text_format(c, text, "//   %s_close(instance);\n", s->name);
}

static const char declarations[] =
    "#ifndef TENON_MODEL_$N_H\n"
    "#define TENON_MODEL_$N_H\n\n"
    "#include <stdint.h>\n\n"
    "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
    "typedef struct $N_instance $N_instance;\n\n"
    "// `threads` is 0 for TENON_NUM_THREADS, or else every CPU allowed. Returns NULL on failure.\n"
    "$N_instance *$N_open(int threads);\n\n"
    "// Gives the shapes of the outputs at these sizes. Returns 0 on success.\n"
    "$S;\n\n"
    "// The working memory that a run at these sizes takes, or -1 on failure.\n"
    "$W;\n\n"
    "// Arrays are dense and row-major. Several threads may call this at once. Returns 0 on "
    "success.\n"
    "$R;\n\n"
    "// Frees an output that $N_run allocated because its size depends on data.\n"
    "void $N_free(void *data);\n\n"
    "// The message of this thread's latest failure.\n"
    "const char *$N_error(void);\n\n"
    "void $N_close($N_instance *instance);\n\n"
    "#ifdef __cplusplus\n}\n#endif\n\n"
    "#endif\n";

const char *signature_header(Context *c, const Signature *s, const char *model) {
  Text text = {0};
  text_format(c, &text, "// %s: compiled by Tenon from %s.\n//\n", s->name, in_comment(c, model));
  describe_ports(c, &text, s);
  text_add(c, &text, "//\n");
  add_example(c, &text, s);
  StringList parts = LIST_OF(c, StringList, s->name, signature_shapes_function(c, s),
                             signature_workspace_function(c, s), signature_run_function(c, s));
  text_add(c, &text, string_expand(c, declarations, "NSWR", parts));
  return text_string(&text);
}
