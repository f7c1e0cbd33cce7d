// A model's names are any text. In a header they become identifiers that no C or C++ program has a
// meaning for.
#include "driver/signature.h"

#include <string.h>

#include "emit/emit.h"
#include "ir/object.h"
#include "ir/spell.h"

// Keywords, the usual macros in lower case, and the header's own words.
static const char reserved[] =
    "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class "
    "co_await co_return co_yield compl complex concept const const_cast consteval constexpr "
    "constinit continue decltype default delete die do double dynamic_cast else enum errno "
    "explicit "
    "export extern false float for free friend goto i386 if imaginary inline instance int linux "
    "long "
    "malloc mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires resources restrict return short signed "
    "sizeof "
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

static void check_object(Context *c, const char *label, const Type *type, const char *role) {
  const Contents *contents = type->contents;
  if (!contents || (!contents->sequence && !contents->optional))
    fail(c, ERROR_INVALID, "%s '%s' is %s; it must be a tensor, a sequence or an optional", role,
         label, type_spell(c, type));
  if (!emit_stored_type(contents->element) || dtype_class(contents->element) == CLASS_HANDLE)
    fail(c, ERROR_UNSUPPORTED,
         "%s '%s' is %s; there a sequence or an optional holds bools or numbers", role, label,
         type_spell(c, type));
}

static Argument tensor_argument(Context *c, Namer *namer, const char *label, const Type *type,
                                const char *role) {
  if (type->kind != TYPE_TENSOR || !emit_stored_type(type->element))
    fail(c, ERROR_UNSUPPORTED, "%s '%s' is not a tensor of booleans, floats or whole bytes", role,
         label);
  if (type->element == DTYPE_OBJECT) check_object(c, label, type, role);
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

Signature signature_of(Context *c, const Graph *graph, const char *name, const char *entry) {
  Signature s = {.name = name,
                 .entry = entry ? entry : "main",
                 .prefix = entry ? format(c, "%s_%s", name, entry) : name,
                 .symbols = graph->symbols};
  Namer namer = {0};
  FOR_EACH (word, string_split(c, reserved, " ")) namer_reserve(c, &namer, word);
  FOR_EACH (word,
            string_split(
                c,
                "instance resources tensor sequence host open open_with_weights free error close",
                " "))
    namer_reserve(c, &namer, name_format(c, "%s_%s", name, word));
  FOR_EACH (word, string_split(c, "output_shapes workspace_bytes run run_with", " "))
    namer_reserve(c, &namer, name_format(c, "%s_%s", s.prefix, word));

  FOR_EACH (symbol, graph->symbols) {
    const char *label = symbol_label(symbol);
    if (symbol.low < 0)
      fail(c, ERROR_INVALID, "dimension '%s' of an entry cannot be negative; use low=0", label);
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

bool signature_is_late(Context *c, const Signature *s, const Expr *extent) {
  ExprList given = symbols_variables(c, s->symbols);
  FOR_EACH (variable, expr_find(c, extent, EXPR_VARIABLE))
    if (!CONTAINS(given, variable)) return true;
  return false;
}

bool signature_allocates(Context *c, const Signature *s, Argument output) {
  FOR_EACH (extent, output.type->shape)
    if (signature_is_late(c, s, extent)) return true;
  return false;
}

bool signature_returns(Context *c, const Signature *s, Argument output) {
  return output.type->element == DTYPE_STRING || signature_allocates(c, s, output);
}

void signature_settle(Context *c, Signature *s, const Graph *lowered) {
  FOR_RANGE (i, s->outputs.count) {
    Argument settled = s->outputs.items[i];
    settled.type = lowered->outputs.items[i].value->type;
    if (signature_allocates(c, s, s->outputs.items[i]) || signature_allocates(c, s, settled))
      s->outputs.items[i] = settled;
  }
}

const char *signature_extent(Context *c, const Signature *s, const Expr *extent) {
  if (signature_is_late(c, s, extent)) return "?";
  FOR_RANGE (i, s->symbols.count)
    if (s->symbols.items[i].variable == extent) return s->sizes.items[i].label;
  return spell_expr(c, extent);
}

const Argument *signature_find_object(const Signature *s) {
  FOR_RANGE (i, s->inputs.count)
    if (s->inputs.items[i].type->contents) return &s->inputs.items[i];
  FOR_RANGE (i, s->outputs.count)
    if (s->outputs.items[i].type->contents) return &s->outputs.items[i];
  return NULL;
}
