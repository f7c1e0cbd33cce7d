// A product's inner tile, by multiply-adds. A thread's rows and columns are strided over the
// block's tile, so that neighbouring threads read neighbouring vectors, or the same one.
//
//   for thread = (part, down, across):
//     for slice of the step:
//       a[rows, 4] = a tile's vectors, where it runs along the sum
//       for term in the slice:
//         sums[rows, vectors, 4] += a[row, term] * b tile[term, vectors, 4]
#include "base/integer.h"
#include "schedule/gpu/product.h"

// A step of so many multiply-adds is unrolled whole, unless the device's code is built when it
// runs.
enum { MOST_UNROLLED = 1024 };

// A side's loop, as `for group: for thread: for lane`.
typedef struct Share {
  const Factor *side;
  Name group, thread, lane; // there may be no lane
} Share;

static Share share_side(const Product *p, const Factor *side, int64_t *threads, const char *name) {
  Schedule *s = p->s;
  Choice choice = CHOOSE(s, name, *threads, 1, 2, 4, 8, 16, 32);
  int64_t extent = known_extent(loop_extent(s, side->loop)), lanes = product_lanes(p);
  if (extent % choice.value) refuse(s, "the threads do not divide the tile");
  *threads = choice.value;
  while (lanes > 1 && (side->runs_along_sum || extent / choice.value % lanes)) lanes /= 2;
  Halves vectors = {side->loop, NULL};
  if (lanes > 1) vectors = split_evenly(s, side->loop, lanes);
  Halves groups = split_loop(s, vectors.outer, choice.text, NULL);
  return (Share){side, groups.outer, groups.inner, vectors.inner};
}

static NameList own_loops(Context *c, Share share) {
  return share.lane ? LIST_OF(c, NameList, share.group, share.lane)
                    : LIST_OF(c, NameList, share.group);
}

static void unroll_tile(Schedule *s, NameList loops, bool has_lanes) {
  has_lanes = has_lanes && loops.count && !expr_is(loop_extent(s, LAST(loops)), 1);
  FOR_EACH (loop, loops)
    schedule_step(s, "%s(%s)", has_lanes && loop == LAST(loops) ? "vectorize" : "unroll", loop);
}

// Reads by vectors an operand that the multiply-adds take an element at a time.
static void read_ahead(const Product *p, Share share, Name at, NameList order) {
  Schedule *s = p->s;
  if (!share.side->is_staged) return;
  reorder_loops(s, order);
  const Buffer *held =
      gpu_cache_operand(s, p->sums, share.side->operand->buffer->name, "local", at);
  unroll_tile(s, loops_of(s, held->name, at), true);
}

Name product_split_step(Product *p, int64_t length, Name *run) {
  Schedule *s = p->s;
  Halves runs = split_evenly(s, p->terms, length);
  *run = runs.inner;
  p->terms = runs.outer;
  Choice parts = CHOOSE(s, "parts", p->tile.parts, 1, 2, 4, 8, 16);
  if (known_extent(loop_extent(s, runs.outer)) % parts.value)
    refuse(s, "the parts do not divide the step");
  p->tile.parts = parts.value;
  Halves slices = split_loop(s, runs.outer, parts.text, NULL);
  p->terms = slices.outer;
  reorder_loops(s, LIST_OF(s->c, NameList, slices.inner, p->rows.loop, p->columns.loop,
                           slices.outer, runs.inner));
  if (parts.value == 1) return NULL;
  schedule_step(s, "rfactor(%s, %s, scope=\"shared\")", p->sums, slices.inner);
  p->sums = nests_below(s, find_loop(s, slices.inner).stmt).items[0].block->name;
  return slices.inner;
}

void product_multiply_in_registers(Product *p) {
  Schedule *s = p->s;
  Context *c = s->c;
  Name run, part = product_split_step(p, integer_min(product_lanes(p), p->tile.depth), &run);
  Share rows = share_side(p, &p->rows, &p->tile.down, "threads down"),
        columns = share_side(p, &p->columns, &p->tile.across, "threads across");
  NameList threads = LIST_OF(c, NameList, rows.thread, columns.thread);
  if (part) threads = names_joined(c, LIST_OF(c, NameList, part), threads);
  NameList own = names_joined(c, own_loops(c, rows), own_loops(c, columns)),
           terms = LIST_OF(c, NameList, p->terms, run), in_slice = SLICE(terms, 1, 2);
  reorder_loops(s, names_joined(c, names_joined(c, threads, terms), own));
  Name thread = fuse_loops(s, threads, "thread");

  if (p->rows.runs_along_sum) read_ahead(p, rows, p->terms, names_joined(c, own, in_slice));
  if (p->columns.runs_along_sum) read_ahead(p, columns, p->terms, names_joined(c, own, in_slice));
  reorder_loops(s, names_joined(c, in_slice, own));
  if (rows.lane) read_ahead(p, rows, run, own);

  schedule_step(s, "cache_write(%s, \"local\", at=%s)", p->sums, p->at);
  const Buffer *registers = block_target(schedule_nest(s, p->sums).block)->buffer;
  NameList stored = loops_of(s, registers->name, p->at);
  unroll_tile(s, SLICE(stored, 1, stored.count), columns.lane);
  unroll_tile(s, names_joined(c, in_slice, own), columns.lane);
  int64_t each = p->tile.rows * p->tile.columns * p->tile.depth / product_threads(p->tile);
  bool builds_late = s->target->gpu->language != LANGUAGE_CUDA;
  if (choose_whether(s, "unroll step", each <= MOST_UNROLLED && !builds_late))
    schedule_step(s, "unroll(%s)", p->terms);
  schedule_step(s, "bind(%s, \"threadIdx.x\"); bind(%s, \"threadIdx.x\")", thread, stored.items[0]);
}
