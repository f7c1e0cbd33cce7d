// The primitive that lets a loop's shared tiles be filled ahead of their use. It only gives each
// tile a ring of stages, so the loop means what it did; loop/pipeline_loops.c moves the fills.
//
//   for k in range(n):                          t = allocate(float32[3, 64], "shared")
//       t = allocate(float32[64], "shared")     for k in range(n):
//       t[i] = x[k, i]                    ->        t[k % 3, i] = x[k, i]
//       ... t[j] ...                                ... t[k % 3, j] ...
#include "base/integer.h"
#include "schedule/primitives.h"

enum { MOST_STAGES = 16, STAGE_ALIGNMENT = 16 };

typedef struct Ring {
  const Buffer *tile, *ring;
  const Expr *stage;
} Ring;

static const Expr *into_stage(Context *c, const Expr *e, void *data) {
  const Ring *ring = data;
  if (e->kind != EXPR_LOAD || e->buffer != ring->tile) return e;
  ExprList indices = LIST_OF(c, ExprList, ring->stage);
  APPEND(c, indices, e->indices);
  return expr_load(c, ring->ring, indices);
}

static Ring ring_for(Schedule *s, const Loop *loop, const Buffer *tile, int64_t stages) {
  Context *c = s->c;
  require_elementwise(s, tile);
  const Expr *span = buffer_span(c, tile);
  if (!expr_is_constant(span) || tile->shape.count == MAX_RANK)
    refuse(s, "`%s` must have a constant size, and room for one more axis", tile->name);
  int64_t stride =
      integer_round_up(span->constant.integer, STAGE_ALIGNMENT / dtype_bytes(tile->type));
  Buffer draft = *tile;
  draft.shape = LIST_OF(c, ExprList, expr_index(c, stages));
  draft.strides = LIST_OF(c, ExprList, expr_index(c, stride));
  APPEND(c, draft.shape, tile->shape);
  APPEND(c, draft.strides, tile->strides);
  return (Ring){tile, buffer_make(c, draft),
                expr_floor_mod(c, loop->variable, draft.shape.items[0])};
}

// Whether the statement writes only tiles, from what the loop does not write.
static bool fills_tiles(Context *c, const Loop *loop, const Stmt *stmt, BufferList tiles) {
  StmtList alone = stmt_list(c, stmt);
  FOR_EACH (buffer, buffers_written(c, alone))
    if (!CONTAINS(tiles, buffer)) return false;
  FOR_EACH (buffer, buffers_read(c, alone))
    if (stmts_write_to(c, loop->body, buffer)) return false;
  return true;
}

// The shared buffers that the loop allocates, fills before all else, and then only reads.
static BufferList find_tiles(Schedule *s, const Loop *loop) {
  Context *c = s->c;
  BufferList shared = {0}, tiles = {0};
  int fills = 0;
  for (; fills < loop->body.count; fills++) {
    const Stmt *stmt = loop->body.items[fills];
    if (stmt->kind != STMT_ALLOCATE && (stmt_variable(stmt) || !fills_tiles(c, loop, stmt, shared)))
      break;
    if (stmt->kind == STMT_ALLOCATE && stmt->allocate.buffer->scope == SCOPE_SHARED)
      PUSH(c, shared, stmt->allocate.buffer);
  }
  FOR_EACH (tile, buffers_written(c, SLICE(loop->body, 0, fills))) {
    if (stmts_write_to(c, SLICE(loop->body, fills, loop->body.count), tile))
      refuse(s, "`%s` is written again after it is filled, so it cannot be filled ahead",
             tile->name);
    PUSH(c, tiles, tile);
  }
  if (!tiles.count)
    refuse(s,
           "loop `%s` must start by filling shared tiles of its own, from buffers that it does not "
           "write; see cache_read",
           loop->variable->name);
  return tiles;
}

void primitive_pipeline(Schedule *s, Name name, int64_t stages) {
  Context *c = s->c;
  const Stmt *old = find_loop(s, name).stmt;
  Loop loop = old->loop;
  if (stages < 1 || stages > MOST_STAGES)
    refuse(s, "a pipeline has from 1 to %d stages, not %lld", MOST_STAGES, (long long)stages);
  if (loop.kind != LOOP_SERIAL)
    refuse(s, "loop `%s` is already marked %s", name, loop_kind_name(loop.kind));
  require_counted(s, old, "pipeline");
  BufferList tiles = find_tiles(s, &loop);
  if (stages == 1) return;
  StmtList result = {0}, body = {0};
  FOR_EACH (stmt, loop.body)
    if (stmt->kind != STMT_ALLOCATE || !CONTAINS(tiles, stmt->allocate.buffer)) PUSH(c, body, stmt);
  FOR_EACH (tile, tiles) {
    Ring ring = ring_for(s, &loop, tile, stages);
    body = stmts_transform_exprs(c, body, into_stage, &ring);
    PUSH(c, result, stmt_allocate(c, ring.ring, NULL));
  }
  PUSH(c, result, loop_with_body(c, old, body));
  replace_stmt(s, old, result);
}
