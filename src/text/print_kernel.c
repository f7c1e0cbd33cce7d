// Prints kernels and host functions, leaving out whatever the reader would assume.
#include <string.h>

#include "ir/external.h"
#include "ir/instruction.h"
#include "ir/spell.h"
#include "text/function.h"

static const char *const role_words[] = ROLE_WORDS, *const scope_words[] = SCOPE_WORDS;

// `extents` maps the variable of each enclosing loop to its extent.
static void print_suite(Printer *p, Map *extents, StmtList list);

static StringList buffer_arguments(Context *c, const Buffer *buffer) {
  const char *shape = buffer->shape.count ? spell_exprs(c, buffer->shape) : "()";
  const char *element = spell_dtype(c, buffer->type, buffer->lanes);
  StringList arguments = LIST_OF(c, StringList, format(c, "%s[%s]", element, shape));
  if (buffer->scope != SCOPE_GLOBAL)
    PUSH(c, arguments, spell_string(c, scope_words[buffer->scope]));
  print_strides(c, &arguments, buffer->shape, buffer->strides);
  return arguments;
}

static void print_loop(Printer *p, Map *extents, const Loop *loop) {
  Context *c = p->c;
  StringList arguments = {0};
  if (loop->thread) PUSH(c, arguments, spell_string(c, loop->thread));
  PUSH(c, arguments, spell_expr(c, loop->extent));
  print_line(p, "for %s in %s:", spell_expr(c, loop->variable),
             print_call(c, loop_kind_name(loop->kind), arguments));
  map_put(c, extents, loop->variable, loop->extent);
  print_suite(p, extents, loop->body);
  map_put(c, extents, loop->variable, NULL);
}

static const char *print_axis(Context *c, const Map *extents, Axis axis) {
  const char *name = spell_undotted(c, axis.variable->name), *binding = spell_expr(c, axis.binding);
  if (map_get(extents, axis.binding) == axis.extent) return format(c, "%s=%s", name, binding);
  return format(c, "%s=(%s, %s)", name, binding, spell_expr(c, axis.extent));
}

static void print_block(Printer *p, Map *extents, const Block *block) {
  Context *c = p->c;
  StringList arguments = LIST_OF(c, StringList, spell_string(c, block->name)), group = {0};
  FOR_RANGE (i, block->axes.count) {
    Axis axis = block->axes.items[i];
    PUSH(c, group, print_axis(c, extents, axis));
    if (i + 1 < block->axes.count && block->axes.items[i + 1].reduces == axis.reduces) continue;
    PUSH(c, arguments, print_call(c, axis.reduces ? "reduce" : "spatial", group));
    group = (StringList){0};
  }
  if (!expr_is(block->predicate, 1))
    PUSH(c, arguments, format(c, "where=%s", spell_expr(c, block->predicate)));
  if (block->opaque) PUSH(c, arguments, "opaque=True");
  print_line(p, "with %s:", print_call(c, "block", arguments));
  if (block->init.count) {
    p->depth++;
    print_line(p, "with init():");
    print_suite(p, extents, block->init);
    p->depth--;
  }
  print_suite(p, extents, block->body);
}

static void print_if(Printer *p, Map *extents, const Stmt *s, const char *word) {
  print_line(p, "%s %s:", word, spell_expr(p->c, s->branch.condition));
  print_suite(p, extents, s->branch.then);
  StmtList otherwise = s->branch.otherwise;
  if (otherwise.count == 1 && otherwise.items[0]->kind == STMT_IF) {
    print_if(p, extents, otherwise.items[0], "elif");
  } else if (otherwise.count) {
    print_line(p, "else:");
    print_suite(p, extents, otherwise);
  }
}

static void print_allocate(Printer *p, const Buffer *buffer, const Expr *address) {
  Context *c = p->c;
  StringList arguments = buffer_arguments(c, buffer);
  if (address) PUSH(c, arguments, format(c, "at=%s", spell_expr(c, address)));
  print_line(p, "%s = %s", spell_name(c, buffer->name), print_call(c, "allocate", arguments));
}

static void print_atomic(Printer *p, const Stmt *s) {
  Context *c = p->c;
  const char *old = s->atomic.old ? format(c, "%s = ", spell_expr(c, s->atomic.old)) : "";
  print_line(p, "%satomic_add(%s)", old, spell_exprs(c, stmt_expressions(c, s)));
}

// A pass may have folded the statement's own check away, and left any expression in its place.
static void print_check(Printer *p, const Expr *e) {
  Context *c = p->c;
  if (e->kind == EXPR_CHECKED && e->otherwise == expr_integer(c, e->type, 0))
    print_line(p, "check(%s, %lld)", spell_exprs(c, SLICE(expr_operands(e), 0, 2)),
               (long long)e->check);
  else
    print_line(p, "check(True, %s, 0)", spell_expr(c, e));
}

static void print_kernel_call(Printer *p, const Stmt *s) {
  Context *c = p->c;
  StringList arguments = {0};
  FOR_EACH (argument, s->call.arguments) {
    bool whole = argument->kind == EXPR_ADDRESS && expr_is(argument->value, 0);
    PUSH(c, arguments, whole ? spell_name(c, argument->buffer->name) : spell_expr(c, argument));
  }
  print_site(c, &arguments, s->call.site);
  print_line(p, "%s", print_call(c, spell_undotted(c, s->call.kernel->name), arguments));
}

static void print_statement(Printer *p, Map *extents, const Stmt *s) {
  Context *c = p->c;
  switch (s->kind) {
  case STMT_LOOP: print_loop(p, extents, &s->loop); break;
  case STMT_BLOCK: print_block(p, extents, &s->block); break;
  case STMT_IF: print_if(p, extents, s, "if"); break;
  case STMT_ALLOCATE: print_allocate(p, s->allocate.buffer, s->allocate.address); break;
  case STMT_CALL: print_kernel_call(p, s); break;
  case STMT_PREFETCH: print_line(p, "prefetch(%s)", spell_expr(c, s->prefetch.target)); break;
  case STMT_BREAK: print_line(p, "break"); break;
  case STMT_BARRIER: print_line(p, "barrier()"); break;
  case STMT_SHUFFLE:
    print_line(p, "%s = shuffle_xor(%s)", spell_expr(c, s->shuffle.variable),
               spell_exprs(c, stmt_expressions(c, s)));
    break;
  case STMT_INSTRUCTION:
    print_line(p, "%s%s(%s)",
               stmt_variable(s) ? format(c, "%s = ", spell_expr(c, stmt_variable(s))) : "",
               s->instruction.op->name, spell_exprs(c, s->instruction.operands));
    break;
  case STMT_ATOMIC: print_atomic(p, s); break;
  case STMT_CHECK: print_check(p, s->check.value); break;
  case STMT_WHILE:
    print_line(p, "while %s:", spell_expr(c, s->repeat.condition));
    print_suite(p, extents, s->repeat.body);
    break;
  case STMT_LET:
    print_line(p, "%s = %s", spell_expr(c, s->let.variable), spell_expr(c, s->let.value));
    break;
  case STMT_STORE:
    print_line(p, s->store.target->kind == EXPR_LOAD ? "%s = %s" : "store(%s, %s)",
               spell_expr(c, s->store.target), spell_expr(c, s->store.value));
    break;
  case STMT_ASSERT:
    print_line(p, "assert %s, %s", spell_expr(c, s->assertion.condition),
               print_message_text(c, s->assertion.message, (Site){0}));
    break;
  }
}

static void print_suite(Printer *p, Map *extents, StmtList list) {
  p->depth++;
  if (!list.count) print_line(p, "pass");
  FOR_EACH (s, list) print_statement(p, extents, s);
  p->depth--;
}

const char *print_statement_alone(Context *c, const Stmt *s) {
  Printer p = {.c = c};
  print_statement(&p, &(Map){0}, s);
  return text_string(&p.text);
}

static void print_trace(Printer *p, const Kernel *kernel) {
  print_line(p, "\nwith schedule(%s):", spell_undotted(p->c, kernel->name));
  bool has_step = false;
  for (const char *line = kernel->trace; *(line += strspn(line, "\n"));) {
    int size = (int)strcspn(line, "\n");
    print_line(p, "    %.*s", size, line);
    has_step |= line[strspn(line, " ")] != '#';
    line += size;
  }
  if (!has_step) print_line(p, "    pass");
}

static StringList external_arguments(Context *c, const External *external) {
  StringList attributes = {0}, arguments = {0};
  FOR_EACH (attribute, external->attributes) PUSH(c, attributes, print_attribute(c, attribute));
  Attribute omitted = {"omitted", ATTRIBUTE_INTEGERS, .integers = external->omitted};
  PUSH(c, arguments, format(c, "external=%s", spell_string(c, external->function)));
  if (attributes.count)
    PUSH(c, arguments, format(c, "attributes=%s", print_call(c, "dict", attributes)));
  if (omitted.integers.count) PUSH(c, arguments, print_attribute(c, omitted));
  return arguments;
}

static void print_decorator(Printer *p, const Kernel *kernel) {
  Context *c = p->c;
  const char *word = kernel->kind == KERNEL_HOST ? "host" : "kernel";
  StringList arguments =
      kernel->external ? external_arguments(c, kernel->external) : (StringList){0};
  if (kernel->on_device) PUSH(c, arguments, "on_device=True");
  if (kernel->is_narrow) PUSH(c, arguments, "narrow=True");
  if (kernel->on_host)
    PUSH(c, arguments, format(c, "on_host=%s", spell_string(c, kernel->on_host)));
  if (kernel->work) PUSH(c, arguments, format(c, "work=%s", spell_expr(c, kernel->work)));
  print_line(p, "@%s", arguments.count ? print_call(c, word, arguments) : word);
}

void print_kernel_to(Printer *p, const Kernel *kernel) {
  Context *c = p->c;
  print_decorator(p, kernel);
  print_sizes(p, kernel->sizes, parameter_extents(c, kernel->parameters));
  StringList parameters = {0};
  FOR_EACH (parameter, kernel->parameters) {
    StringList arguments = buffer_arguments(c, parameter.buffer);
    bool plain = parameter.role == ROLE_INPUT && arguments.count == 1;
    const char *type =
        plain ? arguments.items[0] : print_call(c, role_words[parameter.role], arguments);
    PUSH(c, parameters, format(c, "%s: %s", spell_undotted(c, parameter.buffer->name), type));
  }
  print_def(p, kernel->name, parameters);
  print_suite(p, &(Map){0}, kernel->body);
  if (kernel->trace) print_trace(p, kernel);
}

const char *print_kernel(Context *c, const Kernel *kernel) {
  Printer p = {.c = c};
  print_kernel_to(&p, kernel);
  return text_string(&p.text);
}
