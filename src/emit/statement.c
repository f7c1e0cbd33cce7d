// Prints the statements that every dialect spells alike.
#include "base/integer.h"
#include "emit/alignment.h"
#include "emit/device_dialect.h"

static void print_body(Printer *p, const Stmt *s, int body) {
  const Facts *outer = p->facts;
  p->facts = stmt_facts_inside(p->c, outer, s, body);
  p->function->depth++;
  printer_statements(p, stmt_bodies(p->c, s).items[body]);
  p->function->depth--;
  p->facts = outer;
}

static void print_statement(Printer *p, const Stmt *s);

// The first vector variable that the body of an unrolled sum updates at each of its steps, or NULL.
static const Expr *stepped_variable(Printer *p, StmtList body) {
  ExprList updated = {0};
  FOR_EACH (s, body) {
    if (s->kind != STMT_STORE || s->store.target->kind != EXPR_LOAD) continue;
    if (s->store.target->buffer->lanes == 1) continue;
    if (CONTAINS(updated, s->store.target)) return s->store.target;
    PUSH(p->c, updated, s->store.target);
  }
  return NULL;
}

// GCC gives each step's accumulators registers of their own, and then moves and spills them. If the
// loop may seem to end after any step, they all meet there, and so each keeps one register. The
// same mark keeps GCC from holding on to one step's loads for the next.
static void print_steps(Printer *p, const Stmt *loop, const Expr *variable, const char *label) {
  const Facts *outer = p->facts;
  int locals = p->function->scope.count, steps = 0;
  p->facts = stmt_facts_inside(p->c, outer, loop, 0);
  p->function->depth++;
  FOR_EACH (s, loop->loop.body) {
    if (s->kind == STMT_STORE && s->store.target == variable && steps++)
      printer_line(p, "%s(%s);", p->dialect->may_leave, label);
    print_statement(p, s);
    p->facts = stmt_facts_after(p->c, p->facts, s);
  }
  printer_end_scope(p, locals);
  p->function->depth--;
  p->facts = outer;
}

void printer_loop(Printer *p, const Stmt *s, const char *begin, const char *end) {
  const Loop *loop = &s->loop;
  const char *type = p->dialect->type(p, form_of(loop->variable)), *limit = "";
  if (!begin) begin = "0";
  if (!end) end = code_operand(p, printer_expr(p, loop->extent), GRIP_SUM);
  const char *name =
      printer_declare(p, loop->variable->name, (Local){LOCAL_VALUE, type, .used = true})->name;
  if (loop->extent->holds & (HOLDS_LOAD | HOLDS_CHECK)) { // the body may change what it reads
    Name once = namer_fresh(p->c, &p->namer, format(p->c, "%s_end", name));
    limit = format(p->c, ", %s = %s", once, end);
    end = once;
  }
  printer_line(p, "for (%s %s = %s%s; %s < %s; %s++) {", type, name, begin, limit, name, end, name);
  bool is_innermost = !stmts_find(p->c, loop->body, STMT_LOOP).count;
  const Expr *stepped =
      p->dialect->may_leave && is_innermost ? stepped_variable(p, loop->body) : NULL;
  Name label = stepped ? namer_fresh(p->c, &p->namer, format(p->c, "%s_done", name)) : NULL;
  if (stepped)
    print_steps(p, s, stepped, label);
  else
    print_body(p, s, 0);
  printer_line(p, "}");
  if (stepped) printer_line(p, "%s:;", label);
}

// After a failed check the loop would work on stand-in values, and might never end.
static void print_while(Printer *p, const Stmt *s) {
  Code condition = printer_expr(p, s->repeat.condition);
  if (stmts_find_exprs(p->c, p->kernel->body, EXPR_CHECKED).count)
    printer_line(p, "while (%s && !%s) {", code_operand(p, condition, GRIP_AND),
                 code_operand(p, p->dialect->has_failed(p), GRIP_PREFIX));
  else
    printer_line(p, "while (%s) {", condition.text);
  print_body(p, s, 0);
  printer_line(p, "}");
}

void printer_let(Printer *p, const Expr *variable, Code code) {
  if (!variable) {
    printer_line(p, "(void)%s;", code_operand(p, code, GRIP_PREFIX));
    return;
  }
  const char *type = p->dialect->type(p, form_of(variable));
  const Local *local = printer_declare(p, variable->name, (Local){LOCAL_VALUE, .type = type});
  printer_line(p, "const %s %s = %s;", type, local->name, code.text);
}

static void print_atomic(Printer *p, const Stmt *s) {
  Access access = printer_access(p, s->atomic.target);
  Code value = printer_expr(p, s->atomic.value);
  printer_let(p, s->atomic.old, p->dialect->atomic_add(p, access, value));
}

static void print_pointer(Printer *p, const Buffer *buffer, const Expr *address) {
  const Local *parent = printer_find(p, address->buffer->name, false);
  Code code = printer_expr(p, address);
  if (parent->kind == LOCAL_ADDRESS) {
    const Local *local =
        printer_declare(p, buffer->name, (Local){LOCAL_ADDRESS, .type = parent->type});
    printer_line(p, "const %s %s = %s;", local->type, local->name, code.text);
    return;
  }
  const char *type = printer_pointer_type(p, buffer->type, parent->scope, parent->read_only);
  Local draft = {LOCAL_POINTER, type, .read_only = parent->read_only, .scope = parent->scope,
                 .root = parent->root};
  const char *name = printer_declare(p, buffer->name, draft)->name;
  if (string_equal(type, parent->type))
    printer_line(p, "%sconst %s = %s;", type, name, code.text);
  else
    printer_line(p, "%sconst %s = (%s)%s;", type, name, type, code_operand(p, code, GRIP_PREFIX));
}

static const char *initial_value(Printer *p, const Buffer *variable) {
  if (variable->lanes == 1) return "0";
  if (!p->language) return "{0}";
  const Expr *zero = expr_integer(p->c, variable->type, 0);
  return printer_expr(p, expr_splat(p->c, zero, variable->lanes)).text;
}

static void print_allocation(Printer *p, const Buffer *buffer) {
  const Expr *span = buffer_span(p->c, buffer);
  if (buffer->scope != SCOPE_LOCAL || !expr_is_constant(span))
    fail(p->c, ERROR_INTERNAL, "%s: '%s' has no place in memory yet", p->kernel->name,
         buffer->name);
  const char *type = p->dialect->type(p, (Form){buffer->type, buffer->lanes});
  if (!buffer->shape.count) {
    Local draft = {LOCAL_VARIABLE, type, .scope = SCOPE_LOCAL};
    const char *name = printer_declare(p, buffer->name, draft)->name;
    printer_line(p, "%s %s = %s;", type, name, initial_value(p, buffer));
    return;
  }
  Local draft = {LOCAL_ARRAY, printer_pointer_type(p, buffer->type, SCOPE_LOCAL, false),
                 .scope = SCOPE_LOCAL};
  const Local *local = printer_declare(p, buffer->name, draft);
  printer_line(p, "%s %s[%lld]%s;", type, local->name,
               (long long)integer_max(span->constant.integer, 1), p->dialect->array_suffix(p));
}

static bool is_block(const Printer *p, const Buffer *buffer) {
  return p->kernel->kind == KERNEL_HOST && buffer->scope != SCOPE_LOCAL && buffer_is_bytes(buffer);
}

static void print_if(Printer *p, const Stmt *s, const char *lead) {
  printer_line(p, "%sif (%s) {", lead, printer_expr(p, s->branch.condition).text);
  print_body(p, s, 0);
  StmtList otherwise = s->branch.otherwise;
  if (otherwise.count == 1 && otherwise.items[0]->kind == STMT_IF) {
    print_if(p, otherwise.items[0], "} else ");
    return;
  }
  if (otherwise.count) {
    printer_line(p, "} else {");
    print_body(p, s, 1);
  }
  printer_line(p, "}");
}

static void print_statement(Printer *p, const Stmt *s) {
  if (p->language) alignment_learn(p->c, &p->alignments, s);
  switch (s->kind) {
  case STMT_LOOP:
    if (s->loop.kind == LOOP_PARALLEL || s->loop.kind == LOOP_THREAD)
      p->dialect->statement(p, s);
    else
      printer_loop(p, s, NULL, NULL);
    break;
  case STMT_BLOCK:
    fail(p->c, ERROR_INTERNAL, "%s: block '%s' is not lowered", p->kernel->name, s->block.name);
  case STMT_LET: printer_let(p, s->let.variable, printer_expr(p, s->let.value)); break;
  case STMT_STORE: printer_line(p, "%s;", printer_store(p, s->store.target, s->store.value)); break;
  case STMT_ALLOCATE:
    if (s->allocate.address)
      print_pointer(p, s->allocate.buffer, s->allocate.address);
    else if (p->language ? s->allocate.buffer->scope == SCOPE_SHARED
                         : is_block(p, s->allocate.buffer))
      p->dialect->statement(p, s);
    else
      print_allocation(p, s->allocate.buffer);
    break;
  case STMT_IF: print_if(p, s, ""); break;
  case STMT_WHILE: print_while(p, s); break;
  case STMT_BREAK: printer_line(p, "break;"); break;
  case STMT_ATOMIC: print_atomic(p, s); break;
  case STMT_CHECK: printer_let(p, NULL, printer_expr(p, s->check.value)); break;
  case STMT_PREFETCH:
  case STMT_BARRIER:
  case STMT_SHUFFLE:
  case STMT_INSTRUCTION:
  case STMT_ASSERT:
  case STMT_CALL: p->dialect->statement(p, s); break;
  }
  if (p->language) device_close_loop(p, s);
}

void printer_statements(Printer *p, StmtList list) {
  int outer = p->function->scope.count;
  FOR_EACH (s, list) {
    print_statement(p, s);
    p->facts = stmt_facts_after(p->c, p->facts, s);
  }
  printer_end_scope(p, outer);
}
