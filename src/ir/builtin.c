// The table of built-in libraries, and the kernels that call their functions.
#include "ir/builtin.h"

#include <string.h>

TENON_DECLARE_LIBRARY(objects);
TENON_DECLARE_LIBRARY(strings);
TENON_DECLARE_LIBRARY(random);

static const struct {
  const char *name;
  const TenonBuiltin *table;
} libraries[] = {
    {"objects", TENON_TABLE(objects)},
    {"strings", TENON_TABLE(strings)},
    {"random", TENON_TABLE(random)},
};

BuiltinRow builtin_find(Context *c, const char *function) {
  StringList words = string_split(c, function, ".");
  FOR_RANGE (i, words.count == 3 ? COUNT_OF(libraries) : 0) {
    const TenonBuiltin *table = libraries[i].table;
    if (!string_equal(libraries[i].name, words.items[1])) continue;
    for (int position = 0; table[position].name; position++)
      if (string_equal(table[position].name, words.items[2]))
        return (BuiltinRow){libraries[i].name, position, table[position].call};
  }
  fail(c, ERROR_INVALID, "there is no built-in function '%s'; no other's name starts with '%s'",
       function, BUILTIN_PREFIX);
}

static void add_parameter(Context *c, Kernel *kernel, Namer *names, const Type *type, Role role) {
  Name name = namer_fresh(c, names, role == ROLE_OUTPUT ? "result" : "argument");
  const Buffer *buffer =
      buffer_make(c, (Buffer){.name = name, .type = type->element, .shape = type->shape});
  PUSH(c, kernel->parameters, (Parameter){buffer, role});
}

const Binding *builder_builtin(Builder *b, const char *function, Binding draft,
                               AttributeList attributes) {
  Context *c = b->c;
  External external = {name_of(c, function), .attributes = LIST_COPY(c, attributes)};
  FOR_RANGE (i, attributes.count)
    external.attributes.items[i].name = name_of(c, attributes.items[i].name);
  Kernel kernel = {.name = name_of(c, join(c, string_split(c, strchr(function, '.'), "."), "_")),
                   .work = expr_index(c, 0)};
  Namer names = {0};
  FOR_EACH (symbol, b->graph.symbols) namer_reserve(c, &names, symbol.variable->name);
  ValueList given = {0};
  FOR_EACH (argument, draft.arguments) {
    if (!argument) {
      PUSH(c, external.omitted, given.count + external.omitted.count);
      continue;
    }
    add_parameter(c, &kernel, &names, argument->type, ROLE_INPUT);
    PUSH(c, given, argument);
  }
  FOR_EACH (result, draft.results) add_parameter(c, &kernel, &names, result->type, ROLE_OUTPUT);
  kernel.external = CLONE(c, &external);
  return builder_add(b, (Binding){BINDING_KERNEL, .arguments = given, .results = draft.results,
                                  .site = {.origins = draft.site.origins},
                                  .kernel = kernel_close(c, kernel, b->graph.symbols)});
}

bool binding_calls_builtin(const Binding *binding, const char *function) {
  return binding && binding->kind == BINDING_KERNEL && binding->kernel->external &&
         string_equal(binding->kernel->external->function, function);
}

const char *external_place(Context *c, const Kernel *kernel, StringList origins) {
  if (!origins.count) return format(c, "in '%s': ", kernel->name);
  return format(c, "node%s '%s': ", origins.count > 1 ? "s" : "", join(c, origins, "', '"));
}
