// The instructions of ir/instruction.h, as inline PTX. Each is a helper around one `asm`.
#include "emit/alignment.h"
#include "emit/device_dialect.h"
#include "ir/instruction.h"

#define SHARED_ADDRESS(pointer) "\"r\"((unsigned)__cvta_generic_to_shared(" pointer "))"

static Code pointer_parameter(Printer *p, Helper *helper, const Expr *address, const char *name,
                              bool read_only) {
  const Buffer *buffer = address->buffer;
  const char *type = printer_pointer_type(p, buffer->type, buffer->scope, read_only);
  return helper_parameter(p, helper, type, name, form_of(address));
}

static Code call_helper(Printer *p, Form form, const Helper *helper, ExprList operands) {
  CodeList arguments = {0};
  FOR_EACH (operand, operands) PUSH(p->c, arguments, printer_expr(p, operand));
  return code_call(p, form, helper->name, arguments);
}

// An ordinary store lands sooner than it must, which is as good.
static void print_plain_copy(Printer *p, ExprList operands) {
  Context *c = p->c;
  const Expr *accesses[2];
  int count = (int)operands.items[2]->constant.integer;
  FOR_RANGE (i, 2) {
    const Expr *at = operands.items[i]->value;
    if (count > 1) at = expr_ramp(c, at, expr_index(c, 1), count);
    accesses[i] = expr_load(c, operands.items[i]->buffer, LIST_OF(c, ExprList, at));
  }
  const Expr *zeros = expr_splat(c, expr_integer(c, accesses[0]->type, 0), count);
  const Expr *value = expr_ternary(c, EXPR_CONDITIONAL, operands.items[3], accesses[1], zeros);
  printer_line(p, "%s;", printer_store(p, accesses[0], value));
}

// With a source size of 0 nothing is read, whatever the address. Only whole vectors may pass by the
// first-level cache.
static void print_copy(Printer *p, ExprList operands) {
  Context *c = p->c;
  const Expr *to = operands.items[0], *from = operands.items[1], *inside = operands.items[3];
  Form form = {to->buffer->type, (int)operands.items[2]->constant.integer};
  int bytes = form.lanes * dtype_bytes(form.type);
  if (alignment_of(&p->alignments, to) < bytes || alignment_of(&p->alignments, from) < bytes) {
    print_plain_copy(p, operands);
    return;
  }
  Helper helper = helper_begin(p, "copy_async", form, "void");
  if (printer_lacks(p, helper.name)) {
    pointer_parameter(p, &helper, to, "to", false);
    pointer_parameter(p, &helper, from, "from", true);
    helper_parameter(p, &helper, "bool", "inside", form_of(inside));
    helper_define(p, &helper,
                  format(c,
                         "asm volatile(\"cp.async.%s.shared.global [%%0], [%%1], %d, %%2;\"\n"
                         "  :: " SHARED_ADDRESS("to") ", \"l\"(from), \"r\"(inside ? %d : 0));",
                         bytes == WIDEST_ACCESS ? "cg" : "ca", bytes, bytes));
  }
  printer_line(p, "%s;",
               call_helper(p, form, &helper, LIST_OF(c, ExprList, to, from, inside)).text);
}

// The operands of an `asm`, so far.
typedef struct Bindings {
  StringList constraints;
  int count;
} Bindings;

// Binds each lane of a vector, and returns their placeholders: "{%2,%3}".
static const char *bind_lanes(Printer *p, Bindings *bindings, const char *constraint, Code vector) {
  Context *c = p->c;
  StringList places = {0};
  FOR_RANGE (i, vector.form.lanes) {
    PUSH(c, bindings->constraints,
         format(c, "\"%s\"(%s)", constraint, device_lane(p, vector, i).text));
    PUSH(c, places, format(c, "%%%d", bindings->count++));
  }
  return format(c, "{%s}", join(c, places, ","));
}

static const char *matrices_body(Printer *p, Helper *helper, const Instruction *op, Form form,
                                 const Expr *address) {
  Bindings outputs = {0};
  pointer_parameter(p, helper, address, "row", true);
  const char *words = bind_lanes(p, &outputs, "=r", code_make(p, form, GRIP_ATOM, "words"));
  return format(p->c,
                "%s words;\n"
                "asm volatile(\"ldmatrix.sync.aligned.m8n8.x%d%s.shared.b16 %s, [%%%d];\"\n"
                "  : %s\n  : " SHARED_ADDRESS("row") " : \"memory\");\nreturn words;",
                helper->result, form.lanes, op->transposes ? ".trans" : "", words, outputs.count,
                join(p->c, outputs.constraints, ", "));
}

// It is volatile so that it stays where the whole warp runs it, even if only some threads use it.
static const char *mma_body(Printer *p, Helper *helper, const Instruction *op, ExprList operands) {
  static const char *const names[] = {"a", "b", "sums"};
  Code given[3];
  FOR_RANGE (i, 3) {
    Form form = form_of(operands.items[i]);
    given[i] = helper_parameter(p, helper, device_type(p, form), names[i], form);
  }
  Bindings outputs = {0};
  const char *sums = bind_lanes(p, &outputs, "+f", given[2]);
  Bindings inputs = {.count = outputs.count};
  const char *a = bind_lanes(p, &inputs, "r", given[0]), *b = bind_lanes(p, &inputs, "r", given[1]);
  const char *type = op->factors == DTYPE_FLOAT16 ? "f16" : "bf16";
  return format(p->c,
                "asm volatile(\"mma.sync.aligned.m16n8k16.row.col.f32.%s.%s.f32 %s, %s, %s, %s;\"\n"
                "  : %s\n  : %s);\nreturn sums;",
                type, type, sums, a, b, sums, join(p->c, outputs.constraints, ", "),
                join(p->c, inputs.constraints, ", "));
}

static void print_of_warp(Printer *p, const Stmt *s) {
  const Instruction *op = s->instruction.op;
  ExprList operands = s->instruction.operands;
  Form form = form_of(s->instruction.variable);
  bool loads = op->kind == INSTRUCTION_LOAD_MATRICES;
  Helper helper = helper_begin(
      p, op->name, loads ? (Form){operands.items[0]->buffer->type, 1} : form, device_type(p, form));
  if (printer_lacks(p, helper.name))
    helper_define(p, &helper,
                  loads ? matrices_body(p, &helper, op, form, operands.items[0])
                        : mma_body(p, &helper, op, operands));
  printer_let(p, s->instruction.variable, call_helper(p, form, &helper, operands));
}

void cuda_instruction(Printer *p, const Stmt *s) {
  const Instruction *op = s->instruction.op;
  const Gpu *gpu = p->target->gpu;
  if (!(op->result.lanes ? gpu->has_tensor_cores : gpu->has_async_copy))
    fail(p->c, ERROR_UNSUPPORTED, "%s: the target '%s' has no `%s`", p->kernel->name,
         p->target->name, op->name);
  switch (op->kind) {
  case INSTRUCTION_COPY: print_copy(p, s->instruction.operands); break;
  case INSTRUCTION_COMMIT: printer_line(p, "asm volatile(\"cp.async.commit_group;\");"); break;
  case INSTRUCTION_AWAIT:
    printer_line(p, "asm volatile(\"cp.async.wait_group %d;\" ::: \"memory\");",
                 (int)s->instruction.operands.items[0]->constant.integer);
    break;
  case INSTRUCTION_LOAD_MATRICES:
  case INSTRUCTION_MMA: print_of_warp(p, s); break;
  case INSTRUCTION_HAS_MEMORY:
  case INSTRUCTION_RELEASE:
  case INSTRUCTION_HAND_OVER: fail(p->c, ERROR_INTERNAL, "only a host function has `%s`", op->name);
  }
}
