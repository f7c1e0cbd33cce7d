// The blocks that a host function allocates, for sizes that depend on data. Whoever calls the entry
// takes back those that a failure leaves.
#include "emit/c_dialect.h"
#include "ir/instruction.h"

static bool is_handed_over(Printer *p, const Buffer *block) {
  FOR_EACH (s, stmts_find(p->c, p->kernel->body, STMT_INSTRUCTION))
    if (s->instruction.op->kind == INSTRUCTION_HAND_OVER &&
        LAST(s->instruction.operands)->buffer == block)
      return true;
  return false;
}

void c_allocate_block(Printer *p, const Buffer *block) {
  Context *c = p->c;
  const char *context = c_context(p).text, *bytes = printer_expr(p, block->shape.items[0]).text;
  const Local *local =
      printer_declare(p, block->name, c_parameter(c, p->kernel, (Parameter){block, ROLE_OUTPUT}));
  if (block->scope == SCOPE_DEVICE)
    printer_line(p, "const TenonAddress %s = {%s->device->hold(%s->device, %s), 0};", local->name,
                 context, context, bytes);
  else if (is_handed_over(p, block))
    printer_line(p, "uint8_t *const %s = (uint8_t *)%s->allocate(%s->host, %s);", local->name,
                 context, context, bytes);
  else
    printer_line(p, "uint8_t *const %s = (uint8_t *)tenon_hold(%s, %s);", local->name, context,
                 bytes);
}

void c_block_instruction(Printer *p, const Stmt *s) {
  const Expr *address = LAST(s->instruction.operands);
  bool on_device = address->buffer->scope == SCOPE_DEVICE;
  const char *block = format(p->c, "%s%s", printer_find(p, address->buffer->name, false)->name,
                             on_device ? ".buffer" : "");
  InstructionKind kind = s->instruction.op->kind;
  if (kind == INSTRUCTION_HAS_MEMORY) {
    Code granted = code_make(p, (Form){DTYPE_BOOL, 1}, GRIP_COMPARISON, "%s != NULL", block);
    printer_let(p, s->instruction.variable, granted);
  } else if (kind == INSTRUCTION_HAND_OVER) {
    Code slot = printer_expr(p, s->instruction.operands.items[0]);
    printer_line(p, "*(void **)%s = %s;", code_operand(p, slot, GRIP_PREFIX), block);
  } else if (on_device) {
    printer_line(p, "%1$s->device->drop(%1$s->device, %2$s);", c_context(p).text, block);
  } else {
    printer_line(p, "tenon_drop(%s, %s);", c_context(p).text, block);
  }
}
