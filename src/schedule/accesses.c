// What blocks and statements read and write.
#include "schedule/primitives.h"

const Expr *in_loop_terms(Context *c, const Nest *nest, const Expr *e) {
  const Block *block = nest->block;
  e = expr_substitute(c, e, block_variables(c, block), block_bindings(c, block));
  return simplify(c, nest->facts, e);
}

ExprList nest_reads(Context *c, const Nest *nest, const Buffer *buffer) {
  ExprList reads = {0};
  FOR_EACH (load, stmts_reads(c, block_stores(c, nest->block)))
    if (load->buffer == buffer) PUSH(c, reads, load);
  return reads;
}

bool nest_writes(Context *c, const Nest *nest, const Buffer *buffer) {
  FOR_EACH (target, stmts_writes(c, nest->block->body))
    if (target->buffer == buffer) return true;
  return false;
}

static BufferList buffers_of(Context *c, ExprList accesses) {
  BufferList buffers = {0};
  FOR_EACH (access, accesses) PUSH_UNIQUE(c, buffers, access->buffer);
  return buffers;
}

BufferList buffers_read(Context *c, StmtList list) { return buffers_of(c, stmts_reads(c, list)); }

BufferList buffers_written(Context *c, StmtList list) {
  return buffers_of(c, stmts_writes(c, list));
}

// Whether one block fills `copy` with elements of `original`, and perhaps a border.
static bool is_copy_of(Schedule *s, const Buffer *copy, const Buffer *original) {
  int writers = 0, copies = 0;
  FOR_EACH (nest, nests_below(s, NULL)) {
    if (!nest_writes(s->c, &nest, copy)) continue;
    const Expr *value = block_value(s->c, nest.block);
    if (value && value->kind == EXPR_CONDITIONAL && expr_is_constant(value->otherwise))
      value = value->then;
    writers++;
    copies += value && value->kind == EXPR_LOAD && value->buffer == original;
  }
  return writers == 1 && copies == 1;
}

ExprList operand_reads(Schedule *s, const Nest *nest, Name buffer) {
  Context *c = s->c;
  if (nest->block->opaque) refuse(s, "block `%s` is opaque", nest->block->name);
  ExprList operands = block_operands(c, nest->block), loads = {0};
  FOR_EACH (load, operands)
    if (load->buffer->name == buffer) PUSH(c, loads, load);
  if (loads.count) return loads;
  const Buffer *original = find_buffer(s, buffer);
  StringList others = {0};
  FOR_EACH (load, operands) {
    if (is_copy_of(s, load->buffer, original)) return nest_reads(c, nest, load->buffer);
    PUSH_UNIQUE(c, others, load->buffer->name);
  }
  refuse(s, "`%s` is no operand of block `%s`, which reads %s", buffer, nest->block->name,
         others.count ? join(c, others, ", ") : "nothing");
}

const Expr *only_read(Schedule *s, const Nest *nest, Name buffer) {
  ExprList loads = operand_reads(s, nest, buffer);
  if (loads.count != 1)
    refuse(s, "block `%s` must read `%s` in one place, not %d", nest->block->name, buffer,
           loads.count);
  return loads.items[0];
}

bool starts_from_target(Context *c, const Block *block) {
  BufferList read = buffers_read(c, block->init.count ? block->init : block->body);
  FOR_EACH (buffer, buffers_written(c, block->body))
    if (CONTAINS(read, buffer)) return true;
  return false;
}

// The one axis of `load` whose index uses the variable, or -1.
static int axis_using(Context *c, const Expr *load, const Expr *variable) {
  int found = -1, count = 0;
  FOR_RANGE (i, load->indices.count)
    if (variable && expr_uses(c, load->indices.items[i], variable)) {
      found = i;
      count += 1 + ((load->indices.items[i]->holds & HOLDS_LOAD) != 0);
    }
  return count == 1 ? found : -1;
}

ExprList follow_axis(Context *c, BlockList blocks, const Expr *variable) {
  ExprList along = {NEW_ARRAY(c, const Expr *, blocks.count), blocks.count, NULL};
  LAST(along) = variable;
  for (int i = blocks.count - 2; i >= 0; i--) {
    const Expr *target = block_target(blocks.items[i]);
    IntegerList axes = {0};
    for (int j = i + 1; j < blocks.count; j++)
      FOR_EACH (load, block_operands(c, blocks.items[j]))
        if (load->buffer == target->buffer)
          PUSH_UNIQUE(c, axes, axis_using(c, load, along.items[j]));
    if (axes.count == 1 && axes.items[0] >= 0 && stmts_writes(c, blocks.items[i]->body).count == 1)
      along.items[i] = target->indices.items[axes.items[0]];
  }
  return along;
}

bool visits_whole(Context *c, const Block *block, const Expr *access) {
  ExprList seen = {0};
  FOR_RANGE (i, access->indices.count) {
    const Expr *index = access->indices.items[i], *extent = access->buffer->shape.items[i];
    const Axis *axis = block_axis(block, index);
    if (expr_is(extent, 1) && expr_is(index, 0)) continue;
    if (!axis || axis->extent != extent || CONTAINS(seen, index)) return false;
    PUSH(c, seen, index);
  }
  return true;
}
