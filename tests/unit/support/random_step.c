#include "support/random_step.h"

#include "schedule/primitives.h"

typedef struct Draw {
  Context *c;
  Random *random;
  Schedule *schedule;
  Nest nest;
} Draw;

#define PICK(d, list) ((list).items[random_between((d)->random, 0, (list).count - 1)])

static bool one_in(Draw *d, int n) { return random_between(d->random, 1, n) == 1; }
static Name any_loop(Draw *d) { return name_of_loop(PICK(d, d->nest.loops)); }
static Name last_loop(Draw *d) { return name_of_loop(LAST(d->nest.loops)); }

static const char *any_scope(Draw *d) {
  return one_in(d, 2) ? "\"global\"" : one_in(d, 4) ? "\"shared\"" : "\"local\"";
}

static const char *any_place(Draw *d) {
  const char *scope = any_scope(d);
  return one_in(d, 5) ? scope : format(d->c, "%s, at=%s", scope, any_loop(d));
}

static Name any_operand(Draw *d) {
  BufferList operands = buffers_read(d->c, d->nest.block->body);
  return operands.count ? PICK(d, operands)->name : d->nest.block->name;
}

static const char *any_tail(Draw *d) {
  static const char *const tails[] = {"\"guard\"", "\"peel\"", "\"pad\"", "\"shift\""};
  return random_item(d->random, tails);
}

static int any_factor(Draw *d) {
  static const int factors[] = {1, 2, 2, 3, 3, 4, 4, 5, 8, 16};
  return random_item(d->random, factors);
}

static const char *split_of(Draw *d, Name loop, int factor) {
  return format(d->c, "split(%s, %d, tail=%s)", loop, factor, any_tail(d));
}

static const char *draw_split(Draw *d) {
  Name loop = any_loop(d);
  int factor = any_factor(d);
  if (one_in(d, 6)) return format(d->c, "split(%s, parts=%d, tail=%s)", loop, factor, any_tail(d));
  return split_of(d, loop, factor);
}

static const char *draw_fuse(Draw *d) {
  int first = (int)random_between(d->random, 0, d->nest.loops.count - 1);
  int end = first + (one_in(d, 4) ? 3 : 2);
  StringList names = {0};
  for (int i = first; i < end && i < d->nest.loops.count; i++)
    PUSH(d->c, names, name_of_loop(d->nest.loops.items[i]));
  return format(d->c, "fuse(%s)", join(d->c, names, ", "));
}

static const char *some_loops(Draw *d, int draws) {
  StringList names = {0};
  FOR_RANGE (i, draws) PUSH_UNIQUE(d->c, names, any_loop(d));
  return join(d->c, names, ", ");
}

static const char *draw_reorder(Draw *d) { return format(d->c, "reorder(%s)", some_loops(d, 5)); }
static const char *draw_parallel(Draw *d) { return format(d->c, "parallel(%s)", any_loop(d)); }
static const char *draw_unroll(Draw *d) { return format(d->c, "unroll(%s)", any_loop(d)); }

static const char *draw_vectorize(Draw *d) {
  if (one_in(d, 2)) return format(d->c, "vectorize(%s)", one_in(d, 3) ? any_loop(d) : last_loop(d));
  const char *split = split_of(d, last_loop(d), 2 << random_between(d->random, 0, 2));
  return format(d->c, "%s\nvectorize(%s.i)", split, last_loop(d));
}

static const char *draw_compute_inline(Draw *d) {
  return format(d->c, "compute_inline(%s)", any_operand(d));
}

static const char *draw_compute_at(Draw *d) {
  Name producer = any_operand(d), loop = any_loop(d);
  const char *scope = any_scope(d), *shape = one_in(d, 3) ? ", shape=\"box\"" : "";
  return format(d->c, "compute_at(%s, %s, %s%s)", producer, loop, scope, shape);
}

static const char *draw_cache_write(Draw *d) {
  return format(d->c, "cache_write(%s, %s)", d->nest.block->name, any_place(d));
}

// A tile inside the outer half of a sum resumes what the tile before has left.
static const char *draw_slices(Draw *d) {
  Name loop = any_loop(d);
  FOR_EACH (around, d->nest.loops)
    if (block_reduces_over(d->c, d->nest.block, around->loop.variable)) loop = name_of_loop(around);
  if (!block_reduces(d->nest.block)) return draw_cache_write(d);
  const char *split = split_of(d, loop, 2 + one_in(d, 2));
  Name at = name_format(d->c, "%s.o", loop), other = any_loop(d);
  const char *order = other == loop ? "" : format(d->c, "reorder(%s, %s)\n", at, other);
  return format(d->c, "%s\n%scache_write(%s, %s, at=%s) # in slices", split, order,
                d->nest.block->name, any_scope(d), at);
}

static const char *draw_cache_read(Draw *d) {
  Name buffer = any_operand(d);
  StringList readers = {0};
  FOR_EACH (other, nests_below(d->schedule, NULL))
    FOR_EACH (read, buffers_read(d->c, other.block->body))
      if (read->name == buffer) PUSH(d->c, readers, other.block->name);
  const char *all = format(d->c, "[%s]", join(d->c, readers, ", "));
  const char *blocks = readers.count > 1 && one_in(d, 2) ? all : d->nest.block->name;
  return format(d->c, "cache_read(%s, %s, %s)", blocks, buffer, any_place(d));
}

static const char *draw_rfactor(Draw *d) {
  Name block = d->nest.block->name;
  Name loop = last_loop(d);
  if (one_in(d, 4))
    return format(d->c, "split(%s, parts=3)\nrfactor(%s, %s.o)\nparallel(%s.o)", loop, block, loop,
                  loop);
  if (one_in(d, 2)) return format(d->c, "rfactor(%s, %s)", block, some_loops(d, 1 + one_in(d, 3)));
  const char *split = split_of(d, loop, 4);
  return format(d->c, "%s\nrfactor(%s, %s.i, scope=%s)", split, block, loop,
                one_in(d, 4) ? any_scope(d) : "None");
}

static const char *draw_split_sum(Draw *d) {
  return format(d->c, "split_sum(%s, %s, %d)", d->nest.block->name, last_loop(d),
                1 + one_in(d, 2) + one_in(d, 2));
}

static const char *draw_split_online(Draw *d) {
  Name loop = last_loop(d);
  return format(d->c, "split_online(%s, %s, %d)", d->nest.block->name, loop, any_factor(d));
}

// A padded step of the sum, in a tile of its own and with its operands in shared memory.
static const char *draw_drop_tails(Draw *d) {
  Name block = d->nest.block->name, sum = last_loop(d), at = any_loop(d);
  if (d->nest.block->opaque || one_in(d, 3)) return format(d->c, "drop_tails(%s)", block);
  const char *steps = format(d->c, "split(%s, %d, tail=\"pad\")\ncache_write(%s, at=%s)", sum,
                             any_factor(d), block, at);
  FOR_EACH (load, block_operands(d->c, d->nest.block))
    if (!one_in(d, 6))
      steps = format(d->c, "%s\ncache_read(%s, %s, \"shared\", at=%s.o)", steps, block,
                     load->buffer->name, sum);
  return format(d->c, "%s\ndrop_tails(%s)", steps, block);
}

static const char *draw_pipeline(Draw *d) {
  Name loop = any_loop(d), operand = any_operand(d);
  int stages = any_factor(d);
  if (one_in(d, 4)) return format(d->c, "pipeline(%s, %d)", loop, stages);
  return format(d->c, "cache_read(%s, %s, \"shared\", at=%s)\npipeline(%s, %d)",
                d->nest.block->name, operand, loop, loop, stages);
}

static const char *draw_prefetch(Draw *d) {
  Name buffer = any_operand(d), ahead = any_loop(d);
  return format(d->c, "prefetch(%s, %s, %s, %s)", d->nest.block->name, buffer, ahead, any_loop(d));
}

static const char *draw_tile(Draw *d) {
  Name first = any_loop(d), second = any_loop(d);
  int rows = any_factor(d), columns = any_factor(d);
  return format(d->c, "tile(%s, %s, %d, %d, tail=%s)", first, second, rows, columns, any_tail(d));
}

static const char *draw_bind(Draw *d) {
  Name loop = any_loop(d);
  StringList threads = thread_names(d->c);
  return format(d->c, "bind(%s, \"%s\")", loop, PICK(d, threads));
}

static const char *draw_reverse_compute_at(Draw *d) {
  Name consumer = d->nest.block->name;
  FOR_EACH (other, nests_below(d->schedule, NULL))
    FOR_EACH (buffer, buffers_written(d->c, d->nest.block->body))
      if (other.stmt != d->nest.stmt && CONTAINS(buffers_read(d->c, other.block->body), buffer))
        consumer = other.block->name;
  Name loop = any_loop(d);
  return format(d->c, "reverse_compute_at(%s, %s, %s)", consumer, loop,
                one_in(d, 3) ? any_scope(d) : "None");
}

static const char *draw_rolling_buffer(Draw *d) {
  Name producer = any_operand(d), loop = any_loop(d);
  if (one_in(d, 4)) return format(d->c, "rolling_buffer(%s)", producer);
  return format(d->c, "compute_at(%s, %s, shape=\"box\")\nrolling_buffer(%s)", producer, loop,
                producer);
}

static const char *draw_decompose_reduction(Draw *d) {
  return format(d->c, "decompose_reduction(%s, %s)", d->nest.block->name,
                one_in(d, 3) ? "None" : any_loop(d));
}

static const Buffer *any_buffer(Draw *d) {
  ExprList accesses = stmts_find_exprs(d->c, d->nest.block->body, EXPR_LOAD);
  return PICK(d, accesses)->buffer;
}

// The map changes the last two axes, or the only one.
static const char *draw_transform_layout(Draw *d) {
  static const char *const of_two[] = {"b, a",
                                       "b // 4, a, b % 4",
                                       "a // 2, b // 8, a % 2, b % 8",
                                       "a + 1, b + 2",
                                       "a, a + b",
                                       "a * 2, b",
                                       "a + b",
                                       "b // 8, b // 2 % 4, a, b % 2",
                                       "a, b // 2",
                                       "a, b ^ a % 4",
                                       "b * 3 + a % 3, a // 3"};
  static const char *const of_one[] = {"b // 2, b % 2", "b % 3, b // 3", "b + 1"};
  const Buffer *buffer = any_buffer(d);
  const char *outer = "";
  FOR_RANGE (i, buffer->shape.count - 2) outer = format(d->c, "%su%d, ", outer, i);
  if (buffer->shape.count == 2 && one_in(d, 4))
    return format(d->c,
                  "transform_layout(%s, lambda a, b: (%s.shape[1] - 1 - b) * %s.shape[0] + a)",
                  buffer->name, buffer->name, buffer->name);
  bool two = buffer->shape.count > 1;
  return format(d->c, "transform_layout(%s, lambda %s%s: (%s%s))", buffer->name, outer,
                two ? "a, b" : "b", outer,
                two ? random_item(d->random, of_two) : random_item(d->random, of_one));
}

static const char *draw_storage_align(Draw *d) {
  Name buffer = any_buffer(d)->name;
  int axis = one_in(d, 3);
  return format(d->c, "storage_align(%s, %d, 8, %d)", buffer, axis, one_in(d, 2));
}

static const char *draw_border(Draw *d) {
  return format(d->c, "pad(%s, %s) # a border", d->nest.block->name, any_operand(d));
}

static const char *draw_pad(Draw *d) {
  Name loop = any_loop(d);
  int multiple = any_factor(d);
  return format(d->c, "pad(%s, [%s], [%d]%s)", d->nest.block->name, loop, multiple,
                one_in(d, 5) ? ", value=-inf" : "");
}

// The block gets a vectorized tile, with an operand's producer beside it.
static const char *draw_prefetch_tile(Draw *d) {
  Name producer = any_operand(d), loop = last_loop(d);
  const char *split = split_of(d, loop, 4);
  return format(d->c, "%s\ncompute_at(%s, %s.o)\nvectorize(%s.i)\nprefetch_tile(%s, %s, %s.%s.i)",
                split, producer, loop, loop, d->nest.block->name, any_operand(d), producer,
                without_block_name(loop, d->nest.block->name));
}

static const char *draw_tensorize(Draw *d) {
  Name sum = last_loop(d), lanes = any_loop(d), block = d->nest.block->name;
  const char *split = split_of(d, sum, 4);
  return format(
      d->c,
      "%s\nsplit(%s, 8, tail=\"pad\")\nreorder(%s.o, %s.o, %s.i, %s.i)\ncache_read(%s, w)\n"
      "tensorize(%s.i, \"dot_uint8_int8\")",
      split, lanes, lanes, sum, lanes, sum, block, lanes);
}

// Later steps go to both variants, unless this one has a suite.
static const char *draw_specialize(Draw *d) {
  static const char *const tests[] = {"== 1", "== 7", "% 4 == 0", "< 8", "> 16"};
  SymbolList sizes = d->schedule->kernel->sizes;
  Name size = sizes.count ? PICK(d, sizes).variable->name : "7";
  const char *call = format(d->c, "specialize(%s %s)", size, random_item(d->random, tests));
  return one_in(d, 2) ? call : format(d->c, "with %s:\n    %s", call, draw_split(d));
}

static const char *draw_choose(Draw *d) {
  return format(d->c, "choose(\"anything\", [0, 1], %d)", one_in(d, 2));
}

static const struct {
  const char *(*draw)(Draw *d);
  int weight;
} kinds[] = {
    {draw_split, 7},
    {draw_tile, 2},
    {draw_fuse, 3},
    {draw_reorder, 6},
    {draw_parallel, 2},
    {draw_vectorize, 3},
    {draw_unroll, 2},
    {draw_bind, 1},
    {draw_compute_inline, 2},
    {draw_compute_at, 6},
    {draw_reverse_compute_at, 5},
    {draw_rolling_buffer, 5},
    {draw_cache_write, 3},
    {draw_slices, 2},
    {draw_cache_read, 3},
    {draw_rfactor, 4},
    {draw_decompose_reduction, 2},
    {draw_split_sum, 3},
    {draw_split_online, 1},
    {draw_transform_layout, 2},
    {draw_storage_align, 1},
    {draw_border, 4},
    {draw_pad, 2},
    {draw_drop_tails, 2},
    {draw_pipeline, 3},
    {draw_prefetch, 2},
    {draw_prefetch_tile, 7},
    {draw_tensorize, 4},
    {draw_specialize, 1},
    {draw_choose, 1},
};

// An opaque block stands for the loops that it holds, too.
static Nest any_nest(Draw *d, bool early) {
  NestList nests = nests_below(d->schedule, NULL);
  Nest nest = early && !one_in(d, 4) ? LAST(nests) : PICK(d, nests);
  APPEND(d->c, nest.loops, stmts_find(d->c, nest.block->body, STMT_LOOP));
  return nest;
}

const char *random_step(Schedule *s, Random *random, bool early) {
  Draw d = {s->c, random, .schedule = s};
  d.nest = any_nest(&d, early);
  if (!d.nest.loops.count) return NULL;
  // Few blocks are products of bytes, and other steps soon spoil those.
  if (early && find_buffer(s, name_of(d.c, "x"))->type == DTYPE_UINT8) return draw_tensorize(&d);
  if (d.nest.block->init.count > 2 && one_in(&d, 2)) return draw_split_online(&d);
  int total = 0, kind = 0;
  FOR_RANGE (i, COUNT_OF(kinds)) total += kinds[i].weight;
  for (int64_t left = random_between(random, 0, total - 1); left >= kinds[kind].weight; kind++)
    left -= kinds[kind].weight;
  return kinds[kind].draw(&d);
}

const char *random_binding(Schedule *s, Random *random) {
  Draw d = {s->c, random, .schedule = s};
  d.nest = any_nest(&d, false);
  if (!d.nest.loops.count) return NULL;
  bool is_block = one_in(&d, 4);
  Name loop = is_block ? name_of_loop(d.nest.loops.items[0]) : any_loop(&d);
  if (is_block && one_in(&d, 3)) loop = any_loop(&d);
  char axis = one_in(&d, 3) ? "yyz"[random_between(random, 0, 2)] : 'x';
  return format(d.c, "bind(%s, \"%sIdx.%c\")", loop, is_block ? "block" : "thread", axis);
}
