// Reads a kernel's decorators and parameters, and the outputs of one that is written as a script.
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

static bool declares_output(const Syntax *s) {
  return s->kind == SYNTAX_ASSIGN && syntax_is_call(s->right, "output_tensor");
}

bool syntax_defines_kernel(const Syntax *def) {
  FOR_EACH (parameter, def->items)
    if (syntax_is_call(parameter->annotation, role_words[ROLE_OUTPUT])) return true;
  FOR_EACH (s, def->body)
    if (declares_output(s)) return true;
  return syntax_kind_decorator(def) != NULL;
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

static const Buffer *read_output_tensor(KernelReader *r, const Syntax *s) {
  Context *c = r->c;
  const Syntax **given = call_arguments(c, s->right, "shape, dtype=");
  Buffer draft = {.type = DTYPE_FLOAT32};
  draft.shape = read_shape(&r->names, given[0], literal_items(c, given[0]));
  const Syntax *type = given[1];
  if (type && ((type->kind != SYNTAX_STRING && type->kind != SYNTAX_NAME) ||
               !dtype_parse(type->word, &draft.type)))
    syntax_fail(c, type, "expected an element type, such as \"float32\"");
  literal_name(c, s->left);
  return bind_buffer(r, s->left, draft);
}

// The tensors that `last` returns become parameters, and the others allocations.
static void finish_script(KernelReader *r, Kernel *kernel, BufferList tensors, const Syntax *last) {
  Context *c = r->c;
  if (last->kind != SYNTAX_RETURN || !last->value)
    syntax_fail(c, last, "a script ends by returning its outputs");
  FOR_EACH (name, literal_items(c, last->value)) {
    const Buffer *buffer = names_buffer(&r->names, name);
    if (!CONTAINS(tensors, buffer) || kernel_parameter(kernel, buffer))
      syntax_fail(c, name, "only an `output_tensor` can be returned, and only once");
    PUSH(c, kernel->parameters, (Parameter){buffer, ROLE_OUTPUT});
  }
  StmtList body = {0};
  FOR_EACH (tensor, tensors)
    if (!kernel_parameter(kernel, tensor)) PUSH(c, body, stmt_allocate(c, tensor, NULL));
  APPEND(c, body, kernel->body);
  kernel->body = body;
  kernel->body = script_blocks(c, kernel, tensors);
}

static void read_body(KernelReader *r, Kernel *kernel, SyntaxList body) {
  BufferList tensors = {0};
  FOR_EACH (s, body) {
    if (declares_output(s))
      PUSH(r->c, tensors, read_output_tensor(r, s));
    else if (!tensors.count || s != LAST(body) || s->kind != SYNTAX_RETURN)
      read_statement(r, s, &kernel->body);
  }
  if (tensors.count) finish_script(r, kernel, tensors, LAST(body));
}

Kernel read_kernel(ModuleReader *module, const KernelText *text, ExprList sizes, ExprList values) {
  Context *c = module->c;
  KernelReader r = {.c = c, .module = module, .names = {.c = c, .declares_sizes = true}};
  const Syntax *def = text->def, *decorator = syntax_kind_decorator(def);
  Kernel kernel = {.name = def->word, .trace = text->trace};
  kernel.kind = is_word(decorator, "host") ? KERNEL_HOST : KERNEL_COMPUTE;

  SymbolList declared = read_sizes(&r.names, def, decorator);
  FOR_RANGE (i, sizes.count) map_put(c, &r.names.variables, sizes.items[i]->name, values.items[i]);
  FOR_EACH (parameter, def->items) PUSH(c, kernel.parameters, read_parameter(&r, parameter));
  kernel.sizes = sizes_complete(c, declared, parameter_extents(c, kernel.parameters));
  r.names.declares_sizes = false;

  if (decorator && decorator->kind == SYNTAX_CALL) {
    const Syntax *work = call_arguments(c, decorator, "*, work=")[0];
    if (work) kernel.work = read_index(&r.names, work);
  }
  read_body(&r, &kernel, def->body);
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
