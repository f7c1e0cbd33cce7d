// Reads the decorators and parameters of a kernel that is written as exact IR.
#include "ir/external.h"
#include "text/kernel_reader.h"

static const char *const role_words[] = ROLE_WORDS;

static bool is_word(const Syntax *s, const char *word) {
  return syntax_is_name(s, word) || syntax_is_call(s, word);
}

const Syntax *syntax_kind_decorator(const Syntax *def) {
  FOR_EACH (decorator, def->decorators)
    if (is_word(decorator, "kernel") || is_word(decorator, "host")) return decorator;
  return NULL;
}

static Parameter read_parameter(KernelReader *r, const Syntax *s) {
  if (!s->annotation || s->value || *s->word == '*')
    syntax_fail(r->c, s, "a parameter has a type and no default, as in `x: float32[n]`");
  FOR_RANGE (role, COUNT_OF(role_words))
    if (syntax_is_call(s->annotation, role_words[role])) {
      const Syntax **given = call_arguments(r->c, s->annotation, "type, scope=, *, strides=");
      return (Parameter){bind_buffer(r, s, read_buffer(r, given[0], given[1], given[2])),
                         (Role)role};
    }
  return (Parameter){bind_buffer(r, s, read_buffer(r, s->annotation, NULL, NULL)), ROLE_INPUT};
}

static const External *read_external(Names *names, const Syntax *function, const Syntax *attributes,
                                     const Syntax *omitted) {
  Context *c = names->c;
  External external = {.function = literal_string(c, function)};
  if (attributes && (!syntax_is_call(attributes, "dict") || syntax_positional(attributes).count))
    syntax_fail(c, attributes, "expected names and values, as in `dict(alpha=1.0)`");
  FOR_EACH (keyword, attributes ? attributes->items : (SyntaxList){0})
    PUSH(c, external.attributes, read_attribute(names, keyword));
  FOR_EACH (position, omitted ? literal_items(c, omitted) : (SyntaxList){0})
    PUSH(c, external.omitted, literal_integer(c, position, 0, INT32_MAX));
  return CLONE(c, &external);
}

static void read_decorator(Names *names, const Syntax *call, Kernel *kernel) {
  const Syntax **given = call_arguments(
      names->c, call, "*, work=, external=, attributes=, omitted=, on_device=, on_host=, narrow=");
  if (given[4]) kernel->on_device = literal_bool(names->c, given[4]);
  if (given[5]) kernel->on_host = literal_string(names->c, given[5]);
  if (given[6]) kernel->is_narrow = literal_bool(names->c, given[6]);
  if (given[0]) kernel->work = read_index(names, given[0]);
  if (given[1])
    kernel->external = read_external(names, given[1], given[2], given[3]);
  else if (given[2] || given[3])
    syntax_fail(names->c, call, "only a kernel with `external=` has `attributes=` and `omitted=`");
}

Kernel read_kernel(ModuleReader *module, const KernelText *text, ExprList sizes, ExprList values) {
  Context *c = module->c;
  KernelReader r = {.c = c, .module = module, .names = {.c = c, .declares_sizes = true}};
  const Syntax *def = text->def, *decorator = syntax_kind_decorator(def);
  Kernel kernel = {.name = def->word, .trace = trace_with_sizes(c, text->trace, sizes, values)};
  kernel.kind = is_word(decorator, "host") ? KERNEL_HOST : KERNEL_COMPUTE;

  SymbolList declared = read_sizes(&r.names, def, decorator);
  FOR_RANGE (i, sizes.count) map_put(c, &r.names.variables, sizes.items[i]->name, values.items[i]);
  FOR_EACH (parameter, def->items) PUSH(c, kernel.parameters, read_parameter(&r, parameter));
  kernel.sizes = sizes_complete(c, declared, parameter_extents(c, kernel.parameters));
  r.names.declares_sizes = false;

  if (decorator->kind == SYNTAX_CALL) read_decorator(&r.names, decorator, &kernel);
  FOR_EACH (s, def->body) read_statement(&r, s, &kernel.body);
  return kernel;
}

StmtList read_inlined(Context *c, const Syntax *def, BufferList arguments, Namer *namer) {
  KernelReader r = {.c = c, .names = {.c = c}, .namer = namer};
  EXPECT(c, def->items.count == arguments.count);
  FOR_RANGE (i, arguments.count) {
    const Syntax *parameter = def->items.items[i];
    const Buffer *buffer = arguments.items[i];
    map_put(c, &r.names.buffers, parameter->word, buffer);
    if (!parameter->annotation) continue;
    SyntaxList extents = literal_items(c, parameter->annotation);
    EXPECT(c, extents.count == buffer->shape.count);
    FOR_RANGE (axis, extents.count)
      map_put(c, &r.names.variables, literal_name(c, extents.items[axis]),
              buffer->shape.items[axis]);
  }
  StmtList body = {0};
  FOR_EACH (s, def->body) read_statement(&r, s, &body);
  return body;
}
