// Contractions on a GPU: matrix products, convolutions and attention's products alike.
//
//   for block = (batch, tile of rows, tile of columns):
//     for step of the sum:
//       all threads: a[rows, terms], b[terms, columns] = the operands, or 0 past an edge
//       each thread: its sums, in registers, += a * b
//     tile[rows, columns] = the sums; or their total, if the threads share each step in parts
//     all threads: result = epilogue(tile)
//
// All axes that only the scalar operand follows are one run of rows, and all summed axes one run of
// terms. So a convolution is a matrix product, whose rows and terms each add an offset of their own
// where a tile is filled. The sums pass through shared memory, which lets the epilogue store whole
// lines whichever way the inner tile is laid out.
#include "schedule/contraction.h"
#include "base/integer.h"
#include "schedule/gpu/product.h"

// Rounds that are unrolled: a fill's, so that its loads overlap, and an epilogue's.
enum { MOST_FILLS = 16, MOST_EPILOGUES = 4 };

// The result's loops, by what they are to the product.
typedef struct Roles {
  NameList batch, rows;
  Name column;
  int64_t group; // the columns that share their scalars, or 0 for all
} Roles;

static Roles find_roles(Schedule *s, const Stage *stage, Name at) {
  Context *c = s->c;
  BlockShape shape = stage->shape;
  Roles roles = {0};
  FOR_EACH (axis, tiled_axes(s, stage, at, shape.scalar)) {
    if (axis.variable == shape.inner)
      roles.column = axis.loop;
    else if (!expr_uses(c, shape.panel, axis.variable))
      PUSH(c, roles.rows, axis.loop);
  }
  FOR_EACH (loop, loops_of(s, stage->result, at))
    if (loop != roles.column && !CONTAINS(roles.rows, loop)) PUSH(c, roles.batch, loop);
  FOR_EACH (quotient, expr_find(c, shape.scalar, EXPR_FLOOR_DIV))
    if (quotient->left == shape.inner)
      roles.group = integer_gcd(roles.group, known_extent(quotient->right));
  return roles;
}

// A result that takes one column, or whose groups start elsewhere than the product's, has no tiles.
static bool has_tiles(Schedule *s, const Stage *stage, Roles roles) {
  if (!roles.column || !roles.group) return roles.column;
  Nest nest = schedule_nest(s, stage->result);
  const Expr *target = block_target(stage->anchor);
  const Expr *read = nest_reads(s->c, &nest, target->buffer).items[0];
  return read->indices.items[INDEX_OF(target->indices, stage->shape.inner)]->kind == EXPR_VARIABLE;
}

static const Expr *iterations(Schedule *s, NameList loops) {
  const Expr *count = expr_index(s->c, 1);
  FOR_EACH (loop, loops) count = expr_mul(s->c, count, loop_extent(s, loop));
  return count;
}

static Factor describe_side(Schedule *s, const Stage *stage, const Expr *operand,
                            const Expr *count) {
  Factor side = {operand, count, .is_staged = true};
  int64_t least[2] = {INT64_MAX, INT64_MAX}; // stride of a spatial axis, and of a summed one
  side.is_packed = operand == stage->shape.panel && is_constant(s, operand->buffer);
  FOR_EACH (axis, stage->anchor->axes) {
    int64_t stride = access_stride(s->c, operand, axis.variable);
    if (stride && !known_extent(axis.extent)) side.is_packed = false;
    if (stride && !expr_is(axis.extent, 1))
      least[axis.reduces] = integer_min(least[axis.reduces], stride);
  }
  side.runs_along_sum = !side.is_packed && least[true] < least[false];
  return side;
}

static Product describe(Schedule *s, const Stage *stage, Roles roles) {
  const Gpu *gpu = s->target->gpu;
  Product p = {s, stage, .most_threads = gpu->max_threads, .most_bytes = gpu->shared_bytes};
  p.rows = describe_side(s, stage, stage->shape.scalar, iterations(s, roles.rows));
  p.columns = describe_side(s, stage, stage->shape.panel, loop_extent(s, roles.column));
  p.batch = iterations(s, roles.batch);
  p.depth = iterations(s, summed_loops(s->c, stage->anchor, NULL));
  p.sums = stage->anchor->name;
  return p;
}

// Makes the rows one loop, outside of the columns. Where there are none, it has one iteration.
static Name line_up(Schedule *s, Roles *roles) {
  Context *c = s->c;
  NameList order = names_joined(c, roles->batch, roles->rows);
  PUSH(c, order, roles->column);
  reorder_loops(s, order);
  if (roles->rows.count) return fuse_loops(s, roles->rows, "rows");
  schedule_step(s, "split(%s, parts=1)", roles->column);
  roles->column = LAST(s->history.splits).inner;
  return LAST(s->history.splits).outer;
}

// Brings the anchor to the tile, as `for step: for row, column, term`.
static void cut_into_steps(Product *p) {
  Schedule *s = p->s;
  Context *c = s->c;
  schedule_step(s, "compute_at(%s, %s, \"shared\")", p->sums, p->at);
  NameList tile = loops_of(s, p->sums, p->at);
  p->rows.loop = tile.items[0];
  p->columns.loop = tile.items[1];
  const Factor *lead = p->rows.runs_along_sum || p->columns.is_packed ? &p->rows : &p->columns;
  NameList sums = summed_loops(c, p->stage->anchor, lead->operand);
  reorder_loops(s, sums);
  Choice depth = CHOOSE(s, "depth", p->tile.depth, 16, 32, 64, 128);
  Halves steps = split_loop(s, fuse_loops(s, sums, "terms"), depth.text, "pad");
  p->tile.depth = depth.value;
  p->step = steps.outer;
  p->terms = steps.inner;
  reorder_loops(s, LIST_OF(c, NameList, p->step, p->rows.loop, p->columns.loop, p->terms));
}

// Returns the tile, if there is one. A row of it that runs along the sum, or that tensor cores
// read, is an odd number of vectors long, so that the rows that neighbouring threads read lie in
// different banks.
static const Buffer *stage_operand(const Product *p, const Factor *side) {
  Schedule *s = p->s;
  Context *c = s->c;
  Name operand = side->operand->buffer->name;
  if (!side->is_staged && !side->is_packed) return NULL;
  reorder_loops(s, side->runs_along_sum ? LIST_OF(c, NameList, side->loop, p->terms)
                                        : LIST_OF(c, NameList, p->terms, side->loop));
  if (side->is_packed) gpu_cache_operand(s, p->sums, operand, "global", NULL);
  if (!side->is_staged) return NULL;
  const Buffer *tile = gpu_cache_operand(s, p->sums, operand, "shared", p->step);
  int64_t lanes = target_lanes(s->target, dtype_bytes(tile->type));
  if ((side->runs_along_sum || p->instruction) && tile->shape.count == 2)
    schedule_step(s, "storage_align(%s, 0, %lld, offset=%lld)", tile->name, 2 * (long long)lanes,
                  (long long)lanes);
  return tile;
}

// The threads go along whichever of the tile's axes the result has innermost.
static void share_epilogue(const Product *p, int64_t threads) {
  Schedule *s = p->s;
  Context *c = s->c;
  Nest nest = schedule_nest(s, p->stage->result);
  NameList tile = loops_of(s, nest.block->name, p->at);
  const Expr *target = in_loop_terms(c, &nest, block_target(nest.block));
  int64_t down = access_stride(c, target, expr_index_variable(c, tile.items[0]));
  if (down && down < access_stride(c, target, expr_index_variable(c, tile.items[1])))
    reorder_loops(s, LIST_OF(c, NameList, tile.items[1], tile.items[0]));
  gpu_share_block(s, nest.block->name, p->at, threads, MOST_EPILOGUES);
}

// All that happens inside of `at`, where the result has a loop over rows and one over columns.
static void multiply_tile(Product *p) {
  Schedule *s = p->s;
  Context *c = s->c;
  Name anchor = p->sums;
  cut_into_steps(p);
  const Buffer *tiles[] = {stage_operand(p, &p->rows), stage_operand(p, &p->columns)};
  if (!expr_is(schedule_nest(s, anchor).block->predicate, true))
    schedule_step(s, "drop_tails(%s)", anchor);
  (p->instruction ? product_multiply_on_cores : product_multiply_in_registers)(p);
  Choice stages = CHOOSE(s, "stages", p->tile.stages, 1, 2, 3, 4);
  p->tile.stages = stages.value;
  if (!product_tile_fits(p, p->tile)) refuse(s, "the tile is too large for the device");

  int64_t threads = product_threads(p->tile);
  FOR_RANGE (i, COUNT_OF(tiles))
    if (tiles[i]) gpu_share_block(s, tiles[i]->name, p->step, threads, MOST_FILLS);
  if (p->sums != anchor) {
    NameList total = loops_of(s, anchor, p->at);
    reorder_loops(s, names_joined(c, SLICE(total, 1, total.count), total));
    gpu_share_block(s, anchor, p->at, threads, MOST_EPILOGUES);
  }
  share_epilogue(p, threads);
  if (tiles[0] || tiles[1]) schedule_step(s, "pipeline(%s, %s)", p->step, stages.text);
}

// Tensor cores read either axis of a tile, but a packed one needs less padding along the sum.
static void offer_tensor_cores(Product *p, ProductTile fixed) {
  p->instruction = product_instruction(p);
  if (!p->instruction) return;
  Product with = *p;
  with.columns.runs_along_sum |= with.columns.is_packed;
  if (product_best_tile(&with, fixed).rows && choose_whether(p->s, "tensor cores", true))
    *p = with;
  else
    p->instruction = NULL;
}

// A weight is packed by the tile's columns and depth, so entries that share it agree on those.
static ProductTile follow_precedents(const Product *p, ValueList weights) {
  Schedule *s = p->s;
  ProductTile fixed = {.columns = precedent_find(s->c, s->precedents, "columns", weights),
                       .depth = precedent_find(s->c, s->precedents, "depth", weights)};
  ProductTile tile = product_best_tile(p, fixed);
  return tile.rows ? tile : product_best_tile(p, (ProductTile){0});
}

bool gpu_rule_contraction(Schedule *s, const Stage *stage) {
  Context *c = s->c;
  Roles roles = find_roles(s, stage, NULL);
  if (!has_tiles(s, stage, roles)) return false;
  if (roles.group) {
    Halves groups = split_loop(s, roles.column, format(c, "%lld", (long long)roles.group), "pad");
    PUSH(c, roles.batch, groups.outer);
    roles.column = groups.inner;
  }
  Product p = describe(s, stage, roles);
  ValueList weights = contraction_weights(s, stage);
  offer_tensor_cores(&p, (ProductTile){0});
  p.tile = follow_precedents(&p, weights);

  Name row = line_up(s, &roles);
  Choice height = CHOOSE(s, "rows", p.tile.rows, 16, 32, 64, 128),
         width = CHOOSE(s, "columns", p.tile.columns, 16, 32, 64, 128);
  Halves rows = split_loop(s, row, height.text, "pad"),
         columns = split_loop(s, roles.column, width.text, "pad");
  reorder_loops(s, LIST_OF(c, NameList, rows.outer, columns.outer, rows.inner, columns.inner));
  p.tile.rows = height.value;
  p.tile.columns = width.value;
  p.at = columns.outer;
  if (p.columns.is_packed)
    p.columns.is_staged = choose_whether(s, "stage panel", product_stages_panel(&p, p.tile));
  multiply_tile(&p);
  precedent_set(c, s->precedents, "columns", weights, p.tile.columns);
  precedent_set(c, s->precedents, "depth", weights, p.tile.depth);

  NameList blocks = names_joined(c, roles.batch, LIST_OF(c, NameList, rows.outer, columns.outer));
  schedule_step(s, "bind(%s, \"blockIdx.x\")", fuse_loops(s, blocks, "tile"));
  return true;
}

void gpu_contraction_inside(Schedule *s, const Stage *stage, Name at, int64_t threads,
                            int64_t shared_bytes) {
  Roles roles = find_roles(s, stage, at);
  EXPECT(s->c, roles.column && !roles.group && !roles.batch.count);
  Product p = describe(s, stage, roles);
  p.at = at;
  p.most_threads = threads;
  p.most_bytes = shared_bytes;
  ProductTile fixed = {.rows = known_extent(p.rows.count),
                       .columns = known_extent(p.columns.count)};
  offer_tensor_cores(&p, fixed);
  // A tensor core can test nothing, so it needs the zeros that a copy has past the edge.
  p.rows.is_staged = p.instruction || kernel_parameter(s->kernel, p.rows.operand->buffer);
  p.tile = product_best_tile(&p, fixed);
  if (!p.tile.rows) refuse(s, "no tile of `%s` fits the device", p.sums);
  p.columns.is_staged = product_stages_panel(&p, p.tile);
  line_up(s, &roles);
  multiply_tile(&p);
}
