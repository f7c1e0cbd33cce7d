// The primitive that computes a value wherever it is read: compute_inline.
#include "schedule/primitives.h"

static const Expr *inline_load(Context *c, const Expr *e, void *data) {
  const Producer *p = data;
  if (e->kind != EXPR_LOAD || e->buffer != p->target->buffer) return e;
  return expr_substitute(c, block_value(c, p->nest.block), block_variables(c, p->nest.block),
                         variables_at(c, p, e));
}

// An output can be inlined too, if a map that visits every element stores it on the way.
static const Expr *output_store(Schedule *s, const Producer *p) {
  Context *c = s->c;
  if (!p->readers.count) refuse(s, "`%s` is an output", p->target->buffer->name);
  const Nest *heir = &LAST(p->readers);
  const Expr *load = nest_reads(c, heir, p->target->buffer).items[0];
  if (!block_of_nest(c, own_root(c, heir)) ||
      !CONTAINS(statements_after(s, p->root), own_root(c, heir)) || block_reduces(heir->block) ||
      !expr_is(heir->block->predicate, true) || !access_is_aligned(heir->block, load))
    refuse(s, "`%s` is an output, and its last reader `%s` does not visit each element once",
           p->target->buffer->name, heir->block->name);
  return load;
}

static StmtList inlined(Schedule *s, Producer *p, StmtList list, const Expr *also_stored) {
  Context *c = s->c;
  StmtList stores = {0};
  if (also_stored) PUSH(c, stores, stmt_store(c, also_stored, inline_load(c, also_stored, p)));
  APPEND(c, stores, stmts_transform_exprs(c, stmts_expand_lets(c, list), inline_load, p));
  return stmts_share(c, stores, &s->names, "t");
}

void primitive_compute_inline(Schedule *s, Name name) {
  Context *c = s->c;
  Producer p = find_producer(s, name);
  if (!block_value(c, p.nest.block)) refuse(s, "block `%s` is a reduction; see compute_at", name);
  const Expr *output = p.allocation ? NULL : output_store(s, &p);
  FOR_EACH (reader, p.readers) {
    Block block = *reader.block;
    if (block.opaque) continue;
    block.init = inlined(s, &p, block.init, NULL);
    block.body = inlined(s, &p, block.body, reader.stmt == LAST(p.readers).stmt ? output : NULL);
    replace_stmt(s, reader.stmt, stmt_list(c, stmt_block(c, block)));
  }
  // What is left are reads outside of blocks and in opaque ones.
  FOR_EACH (later, statements_after(s, p.root)) {
    StmtList only = stmt_list(c, later);
    if (!CONTAINS(buffers_read(c, only), p.target->buffer)) continue;
    if (output)
      refuse(s, "`%s` is an output, and an opaque block reads it", p.target->buffer->name);
    replace_stmt(s, later, stmts_transform_exprs(c, only, inline_load, &p));
  }
  remove_producer(s, &p);
}
