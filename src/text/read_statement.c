// Reads the statements of kernels and host functions.
#include <string.h>

#include "ir/instruction.h"
#include "ir/spell.h"
#include "text/kernel_reader.h"

static Name name_to_bind(KernelReader *r, const Syntax *name) {
  names_check_new(&r->names, name);
  return r->namer ? namer_fresh(r->c, r->namer, name->word) : name->word;
}

const Expr *bind_variable(KernelReader *r, const Syntax *name, DType type, int lanes) {
  const Expr *variable = expr_variable(r->c, name_to_bind(r, name), type, lanes);
  map_put(r->c, &r->names.variables, name->word, variable);
  PUSH(r->c, r->bound, name->word);
  return variable;
}

const Buffer *bind_buffer(KernelReader *r, const Syntax *name, Buffer draft) {
  draft.name = name_to_bind(r, name);
  const Buffer *buffer = buffer_make(r->c, draft);
  map_put(r->c, &r->names.buffers, name->word, buffer);
  PUSH(r->c, r->bound, name->word);
  return buffer;
}

static void unbind_down_to(KernelReader *r, int count) {
  while (r->bound.count > count) {
    Name name = POP(r->bound);
    map_put(r->c, &r->names.variables, name, NULL);
    map_put(r->c, &r->names.buffers, name, NULL);
  }
}

static StmtList read_suite(KernelReader *r, SyntaxList suite) {
  int outside = r->bound.count;
  StmtList list = {0};
  FOR_EACH (s, suite) read_statement(r, s, &list);
  unbind_down_to(r, outside);
  return list;
}

static const Stmt *read_loop(KernelReader *r, const Syntax *s) {
  static const char *const words[] = {
#define X(kind, spelling) spelling,
      LOOP_KINDS(X)
#undef X
  };
  Context *c = r->c;
  int kind = 0, outside = r->bound.count;
  while (kind < COUNT_OF(words) && !syntax_is_call(s->right, words[kind])) kind++;
  if (kind == COUNT_OF(words))
    syntax_fail(c, s->right, "a loop runs over range, parallel, vectorize, unroll or bind");
  Loop loop = {.kind = (LoopKind)kind};
  bool bound = loop.kind == LOOP_THREAD || loop.kind == LOOP_TENSORIZED;
  const Syntax **given = call_arguments(c, s->right, bound ? "thread, extent" : "extent");
  if (bound) loop.thread = literal_string(c, given[0]);
  loop.extent = read_index(&r->names, given[bound]);
  literal_name(c, s->left);
  loop.variable = bind_variable(r, s->left, DTYPE_INDEX, 1);
  map_put(c, &r->extents, loop.variable, loop.extent);
  loop.body = read_suite(r, s->body);
  map_put(c, &r->extents, loop.variable, NULL);
  unbind_down_to(r, outside);
  return stmt_loop(c, loop);
}

static Axis read_axis(KernelReader *r, const Syntax *s, bool reduces) {
  const char *forms = "an axis is `name=loop` or `name=(binding, extent)`";
  if (s->kind != SYNTAX_KEYWORD) syntax_fail(r->c, s, "%s", forms);
  ExprList parts = read_indices(&r->names, literal_items(r->c, s->value));
  const Expr *extent = parts.count == 1 ? map_get(&r->extents, parts.items[0]) : NULL;
  if (parts.count == 2) extent = parts.items[1];
  if (!extent) syntax_fail(r->c, s, "%s", forms);
  return (Axis){.binding = parts.items[0], .extent = extent, .reduces = reduces};
}

static const Stmt *read_block(KernelReader *r, const Syntax *s) {
  Context *c = r->c;
  const Syntax *head = s->value;
  if (!syntax_is_call(head, "block") || !head->items.count)
    syntax_fail(c, head,
                "expected `block(\"name\", ...)`; `init()` may only come first in a block");
  Block block = {.name = literal_string(c, head->items.items[0])};
  SyntaxList axes = {0}, body = s->body;
  for (int i = 1; i < head->items.count; i++) {
    const Syntax *item = head->items.items[i];
    bool reduces = syntax_is_call(item, "reduce"), named = item->kind == SYNTAX_KEYWORD;
    if (reduces || syntax_is_call(item, "spatial")) {
      FOR_EACH (axis, item->items) PUSH(c, block.axes, read_axis(r, axis, reduces));
      APPEND(c, axes, item->items);
    } else if (named && string_equal(item->word, "where")) {
      block.predicate = read_typed(&r->names, item->value, DTYPE_BOOL, 1);
    } else if (named && string_equal(item->word, "opaque")) {
      block.opaque = literal_bool(c, item->value);
    } else {
      syntax_fail(c, item, "expected `spatial(...)`, `reduce(...)`, `where=` or `opaque=`");
    }
  }
  int outside = r->bound.count;
  FOR_RANGE (i, axes.count)
    block.axes.items[i].variable = bind_variable(r, axes.items[i], DTYPE_INDEX, 1);
  if (body.count && body.items[0]->kind == SYNTAX_WITH &&
      syntax_is_call(body.items[0]->value, "init")) {
    block.init = read_suite(r, body.items[0]->body);
    body = SLICE(body, 1, body.count);
  }
  block.body = read_suite(r, body);
  unbind_down_to(r, outside);
  return stmt_block(c, block);
}

static const Stmt *read_if(KernelReader *r, const Syntax *s) {
  const Expr *condition = read_typed(&r->names, s->condition, DTYPE_BOOL, 1);
  StmtList then = read_suite(r, s->body);
  return stmt_if(r->c, condition, then, read_suite(r, s->otherwise));
}

static const Stmt *read_while(KernelReader *r, const Syntax *s) {
  const Expr *condition = read_typed(&r->names, s->condition, DTYPE_BOOL, 1);
  return stmt_while(r->c, condition, read_suite(r, s->body));
}

Buffer read_buffer(KernelReader *r, const Syntax *type, const Syntax *scope,
                   const Syntax *strides) {
  static const char *const words[] = SCOPE_WORDS;
  Buffer draft = read_tensor(&r->names, type);
  draft.strides = read_strides(&r->names, strides, draft.shape);
  while (scope && !string_equal(literal_string(r->c, scope), words[draft.scope]))
    if ((int)++draft.scope == COUNT_OF(words))
      syntax_fail(r->c, scope, "a scope is \"global\", \"shared\", \"local\" or \"device\"");
  return draft;
}

static const Expr *read_address(KernelReader *r, const Syntax *s) {
  if (s->kind != SYNTAX_NAME) return read_typed(&r->names, s, DTYPE_ADDRESS, 1);
  return expr_address(r->c, names_buffer(&r->names, s), expr_index(r->c, 0));
}

static const Stmt *read_allocate(KernelReader *r, const Syntax *s) {
  const Syntax **given = call_arguments(r->c, s->right, "type, scope=, *, strides=, at=");
  Buffer draft = read_buffer(r, given[0], given[1], given[2]);
  const Expr *address = given[3] ? read_address(r, given[3]) : NULL;
  return stmt_allocate(r->c, bind_buffer(r, s->left, draft), address);
}

static const Stmt *read_let(KernelReader *r, const Syntax *s) {
  const Expr *value;
  if (s->annotation) {
    Buffer type = read_tensor(&r->names, s->annotation);
    if (type.shape.count) syntax_fail(r->c, s->annotation, "a tensor comes from `allocate(type)`");
    value = read_typed(&r->names, s->right, type.type, type.lanes ? type.lanes : 1);
  } else {
    value = read_value(&r->names, s->right);
  }
  return stmt_let(r->c, bind_variable(r, s->left, value->type, value->lanes), value);
}

static const Stmt *read_store(KernelReader *r, const Syntax *place, const Syntax *value) {
  const Expr *target = read_value(&r->names, place);
  if (target->kind != EXPR_LOAD && target->kind != EXPR_PARTIAL)
    syntax_fail(r->c, place, "only an element of a buffer can be stored to");
  return stmt_store(r->c, target, read_typed(&r->names, value, target->type, target->lanes));
}

// `old` names what the element held before, unless it is NULL.
static const Stmt *read_atomic(KernelReader *r, const Syntax *call, const Syntax *old) {
  const Syntax **given = call_arguments(r->c, call, "element, value");
  const Stmt *store = read_store(r, given[0], given[1]);
  const Expr *target = store->store.target;
  return stmt_atomic(r->c, target, store->store.value,
                     old ? bind_variable(r, old, target->type, 1) : NULL);
}

static const Stmt *read_shuffle(KernelReader *r, const Syntax *call, const Syntax *name) {
  const Syntax **given = call_arguments(r->c, call, "value, mask");
  const Expr *value = read_value(&r->names, given[0]), *mask = read_index(&r->names, given[1]);
  return stmt_shuffle(r->c, bind_variable(r, name, value->type, value->lanes), value, mask);
}

// The instruction that the syntax calls, or NULL.
static const Instruction *called_instruction(const Syntax *s) {
  bool is_named = s->kind == SYNTAX_CALL && s->value->kind == SYNTAX_NAME;
  return is_named ? instruction_named(s->value->word) : NULL;
}

static const Stmt *read_instruction(KernelReader *r, const Syntax *call, const Syntax *name) {
  const Instruction *op = called_instruction(call);
  if (call->items.count != instruction_arity(op) || !name != !op->result.lanes)
    syntax_fail(r->c, call, "`%s` takes %d operands, and gives %s value", op->name,
                instruction_arity(op), op->result.lanes ? "a" : "no");
  ExprList operands = {0};
  FOR_RANGE (i, call->items.count)
    PUSH(r->c, operands,
         read_typed(&r->names, call->items.items[i], op->operands[i].type, op->operands[i].lanes));
  const Expr *variable = name ? bind_variable(r, name, op->result.type, op->result.lanes) : NULL;
  return stmt_instruction(r->c, op, variable, operands);
}

static const Stmt *read_check(KernelReader *r, const Syntax *call) {
  const Syntax **given = call_arguments(r->c, call, "condition, offender, number");
  const Expr *condition = read_typed(&r->names, given[0], DTYPE_BOOL, 1);
  const Expr *offender = read_value(&r->names, given[1]);
  return stmt_check(r->c, literal_integer(r->c, given[2], 0, INT32_MAX), condition, offender);
}

static const Stmt *read_assignment(KernelReader *r, const Syntax *s) {
  Context *c = r->c;
  if (!s->right) syntax_fail(c, s, "this needs a value");
  size_t operator_size = strlen(s->word) - 1;
  if (s->left->kind != SYNTAX_NAME && !operator_size) return read_store(r, s->left, s->right);
  if (s->left->kind != SYNTAX_NAME) {
    Syntax update = *s;
    update.kind = SYNTAX_BINARY;
    update.word = name_of_bytes(c, s->word, operator_size);
    return read_store(r, s->left, &update);
  }
  if (operator_size)
    syntax_fail(c, s, "a name keeps its value; what changes must be an element of a buffer");
  if (syntax_is_call(s->right, "atomic_add")) return read_atomic(r, s->right, s->left);
  if (syntax_is_call(s->right, "shuffle_xor")) return read_shuffle(r, s->right, s->left);
  if (called_instruction(s->right)) return read_instruction(r, s->right, s->left);
  return syntax_is_call(s->right, "allocate") ? read_allocate(r, s) : read_let(r, s);
}

static const Stmt *read_call(KernelReader *r, const Syntax *s) {
  Context *c = r->c;
  const KernelText *callee = map_get(&r->module->kernels, literal_name(c, s->value));
  if (!callee && syntax_is_call(s, "store")) {
    const Syntax **given = call_arguments(c, s, "target, value");
    return read_store(r, given[0], given[1]);
  }
  if (!callee && syntax_is_call(s, "prefetch"))
    return stmt_prefetch(c, read_value(&r->names, call_arguments(c, s, "element")[0]));
  if (!callee && syntax_is_call(s, "atomic_add")) return read_atomic(r, s, NULL);
  if (!callee && syntax_is_call(s, "barrier") && !s->items.count) return stmt_barrier(c);
  if (!callee && called_instruction(s)) return read_instruction(r, s, NULL);
  if (!callee && syntax_is_call(s, "check")) return read_check(r, s);
  if (!callee) syntax_fail(c, s, "no kernel `%s` is defined above", s->value->word);
  const Kernel *kernel = callee->kernel;
  SyntaxList given = call_without_site(c, s)->items;
  if (given.count != kernel->parameters.count + kernel->sizes.count)
    syntax_fail(c, s, "`%s` takes %d buffers and then %d sizes", s->value->word,
                kernel->parameters.count, kernel->sizes.count);
  ExprList arguments = {0};
  FOR_RANGE (i, given.count)
    PUSH(c, arguments,
         i < kernel->parameters.count ? read_address(r, given.items[i])
                                      : read_index(&r->names, given.items[i]));
  return stmt_call(c, kernel, arguments, read_site(&r->names, s));
}

static const Stmt *read_assert(KernelReader *r, const Syntax *s) {
  const Expr *condition = read_typed(&r->names, s->condition, DTYPE_BOOL, 1);
  Message message = {.text = format(r->c, "`%s` does not hold", spell_expr(r->c, condition))};
  if (s->value) message = read_message(&r->names, s->value);
  return stmt_assert(r->c, condition, message);
}

void read_statement(KernelReader *r, const Syntax *s, StmtList *list) {
  const Stmt *read = NULL;
  if (s->kind == SYNTAX_STRING) return; // a docstring
  if (s->kind == SYNTAX_FOR) read = read_loop(r, s);
  if (s->kind == SYNTAX_WITH) read = read_block(r, s);
  if (s->kind == SYNTAX_WHILE) read = read_while(r, s);
  if (s->kind == SYNTAX_BREAK) read = stmt_break(r->c);
  if (s->kind == SYNTAX_IF) read = read_if(r, s);
  if (s->kind == SYNTAX_ASSIGN) read = read_assignment(r, s);
  if (s->kind == SYNTAX_ASSERT) read = read_assert(r, s);
  if (s->kind == SYNTAX_CALL) read = read_call(r, s);
  if (s->kind == SYNTAX_RETURN)
    syntax_fail(r->c, s, "exact IR has no `return`; it stores to its `output(...)` parameters");
  if (!read) syntax_fail(r->c, s, "a kernel has no statement like this");
  PUSH(r->c, *list, read);
}
