// Whatever steps the primitives accept, the kernel still computes its definition: as scheduled, as
// lowered, and as compiled.
//
// TENON_TEST_SEEDS sets how many schedules are drawn. An argument is the first seed, so that
// `TENON_TEST_SEEDS=1 schedule_property_test 77` repeats a failure.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "ir/verify.h"
#include "schedule/primitives.h"
#include "support/lowering.h"
#include "support/native.h"

enum { DEFAULT_SEEDS = 1000, MOST_COPIES = 48, COMPILED_TOGETHER = 14, SEEDS_PER_COMPILED = 12 };

static const char *const definitions[] = {"dense",  "convolution", "pool",    "softmax",
                                          "argmax", "transpose",   "stencil", "border"};
static const char *const extents[] = {
    "M=7; K=5; N=19", "M=8; K=4; N=16", "M=1; K=9; N=10", "M=13; K=1; N=3", "M=5; K=8; N=1",
    "M=m; K=6; N=12", "M=6; K=d; N=9",  "M=5; K=3; N=n",  "M=m; K=d; N=n",
};
static const char *const sizes[] = {
    "m=9, d=5, n=17", "m=4, d=8, n=8", "1", "m=0", "d=0, n=2", "n=0"};

// What the acceptance of steps is counted by.
static const char *const features[] = {
    "\"guard\"",      "\"peel\"",   "\"pad\"",    "\"shift\"",   "fuse",
    "reorder",        "parallel",   "vectorize",  "unroll",      "\"local\"",
    "compute_inline", "compute_at", "cache_read", "cache_write", "\"global\"",
    "rfactor",        "prefetch",   "\"box\"",    "# in slices", "split_sum",
};

typedef struct Trial {
  int first_seed, seeds, seed;
  int accepted[COUNT_OF(features)];
  char story[4096]; // how to repeat the case in hand; empty after a success
} Trial;

// Drawing steps. Arguments come from the nest of one block, so that many of the steps are legal.

typedef struct Draw {
  Context *c;
  Random random;
  Schedule schedule;
  Nest nest;
  const char *step;
} Draw;

#define PICK(d, list) ((list).items[random_between(&(d)->random, 0, (list).count - 1)])

static bool one_in(Draw *d, int n) { return random_between(&d->random, 1, n) == 1; }
static Name loop_name(const Stmt *loop) { return loop->loop.variable->name; }
static Name any_loop(Draw *d) { return loop_name(PICK(d, d->nest.loops)); }
static Name last_loop(Draw *d) { return loop_name(LAST(d->nest.loops)); }
static const char *any_scope(Draw *d) { return one_in(d, 2) ? "\"local\"" : "\"global\""; }

static const char *any_place(Draw *d) {
  const char *scope = any_scope(d);
  return one_in(d, 5) ? scope : format(d->c, "%s, at=%s", scope, any_loop(d));
}

static Name any_operand(Draw *d) {
  ExprList operands = block_operands(d->c, d->nest.block);
  return operands.count ? PICK(d, operands)->buffer->name : d->nest.block->name;
}

static const char *split_of(Draw *d, Name loop, int factor) {
  return format(d->c, "split(%s, %d, tail=%s)", loop, factor,
                features[random_between(&d->random, TAIL_GUARD, TAIL_SHIFT)]);
}

static const char *draw_split(Draw *d) {
  static const int factors[] = {1, 2, 2, 3, 3, 4, 4, 5, 8, 16};
  Name loop = any_loop(d);
  return split_of(d, loop, random_item(&d->random, factors));
}

static const char *draw_fuse(Draw *d) {
  int first = (int)random_between(&d->random, 0, d->nest.loops.count - 1);
  int end = first + (one_in(d, 4) ? 3 : 2);
  StringList names = {0};
  for (int i = first; i < end && i < d->nest.loops.count; i++)
    PUSH(d->c, names, loop_name(d->nest.loops.items[i]));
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
  if (one_in(d, 2)) return format(d->c, "vectorize(%s)", last_loop(d));
  const char *split = split_of(d, last_loop(d), 2 << random_between(&d->random, 0, 2));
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
    if (block_reduces_over(d->c, d->nest.block, around->loop.variable)) loop = loop_name(around);
  if (!block_reduces(d->nest.block)) return draw_cache_write(d);
  const char *split = split_of(d, loop, 2 + one_in(d, 2));
  Name at = name_format(d->c, "%s.o", loop), other = any_loop(d);
  const char *order = other == loop ? "" : format(d->c, "reorder(%s, %s)\n", at, other);
  return format(d->c, "%s\n%scache_write(%s, %s, at=%s) # in slices", split, order,
                d->nest.block->name, any_scope(d), at);
}

static const char *draw_cache_read(Draw *d) {
  Name buffer = any_operand(d);
  return format(d->c, "cache_read(%s, %s, %s)", d->nest.block->name, buffer, any_place(d));
}

static const char *draw_rfactor(Draw *d) {
  Name block = d->nest.block->name;
  if (one_in(d, 2)) return format(d->c, "rfactor(%s, %s)", block, some_loops(d, 1 + one_in(d, 3)));
  return format(d->c, "%s\nrfactor(%s, %s.i)", split_of(d, last_loop(d), 4), block, last_loop(d));
}

static const char *draw_split_sum(Draw *d) {
  return format(d->c, "split_sum(%s, %s, %d)", d->nest.block->name, last_loop(d),
                1 + one_in(d, 2) + one_in(d, 2));
}

static const char *draw_prefetch(Draw *d) {
  Name buffer = any_operand(d), ahead = any_loop(d);
  return format(d->c, "prefetch(%s, %s, %s, %s)", d->nest.block->name, buffer, ahead, any_loop(d));
}

static const char *(*const draws[])(Draw *d) = {
    draw_split,      draw_split,       draw_split,      draw_split,      draw_fuse,
    draw_reorder,    draw_reorder,     draw_reorder,    draw_parallel,   draw_vectorize,
    draw_unroll,     draw_compute_at,  draw_compute_at, draw_compute_at, draw_compute_inline,
    draw_cache_read, draw_cache_write, draw_rfactor,    draw_rfactor,    draw_prefetch,
    draw_slices,     draw_split_sum,   draw_split_sum,
};

// Unrolling multiplies the code, and the time that the C compiler takes.
static bool is_small(Schedule *s) {
  FOR_EACH (nest, nests_below(s, NULL)) {
    int64_t copies = 1;
    FOR_EACH (loop, nest.loops)
      if (loop->loop.kind == LOOP_UNROLLED) copies *= loop->loop.extent->constant.integer;
    if (copies > MOST_COPIES) return false;
  }
  return true;
}

static void take_step(Context *c, void *data) {
  (void)c;
  Draw *d = data;
  schedule_step(&d->schedule, "%s", d->step);
}

// Only a block whose loops are as defined can be placed, so most schedules start at the last one.
static Nest any_nest(Draw *d, bool early) {
  NestList nests = nests_below(&d->schedule, NULL);
  return early && !one_in(d, 8) ? LAST(nests) : PICK(d, nests);
}

static void tell(Trial *trial, const char *heading, const char *trace, const char *step) {
  snprintf(trial->story, sizeof trial->story, "seed %d, %s\n%s%s\n", trial->seed, heading, trace,
           step);
}

typedef struct Case {
  const Kernel *definition, *scheduled;
  const char *heading, *trace;
} Case;

static Case draw_case(Context *c, Trial *trial) {
  Draw d = {c, .random = {(uint64_t)trial->seed}};
  const char *name = definitions[trial->seed % COUNT_OF(definitions)];
  const char *values = random_item(&d.random, extents);
  const char *heading = format(c, "%s with %s", name, values), *trace = "";
  const Kernel *definition = kernel_from_template(c, format(c, "definitions/%s", name), values);
  d.schedule = schedule_start(c, target_parse(c, "native"), definition);
  int tries = (int)random_between(&d.random, 4, 24);
  FOR_RANGE (i, tries) {
    d.nest = any_nest(&d, i < tries / 3);
    if (!d.nest.loops.count) continue;
    d.step = random_item(&d.random, draws)(&d);
    tell(trial, heading, trace, d.step);
    bool taken = attempt(c, take_step, &d);
    if (!taken && c->error_kind != ERROR_INVALID) fail_msg("%s", c->error);
    if (taken && is_small(&d.schedule)) {
      verify_kernel(c, d.schedule.kernel, ERROR_INTERNAL);
      trace = format(c, "%s%s\n", trace, d.step);
      FOR_RANGE (j, COUNT_OF(features)) trial->accepted[j] += strstr(d.step, features[j]) != NULL;
    } else {
      // A refused step may have been taken in part.
      d.schedule = schedule_start(c, d.schedule.target, definition);
      schedule_step(&d.schedule, "%s", trace);
    }
  }
  tell(trial, heading, trace, "");
  return (Case){definition, d.schedule.kernel, heading, trace};
}

// Checking them.

static int count_sizes(Case drawn) { return drawn.definition->sizes.count ? COUNT_OF(sizes) : 1; }

static void check_interpreted(Context *c, void *data) {
  Case drawn = draw_case(c, data);
  const char *printed = print_kernel(c, drawn.scheduled);
  assert_same_text(print_kernel(c, test_kernel(c, printed)), printed);
  FOR_RANGE (i, count_sizes(drawn))
    assert_kernels_agree(c, drawn.scheduled, drawn.definition, sizes[i]);
  const Kernel *loops = lowered(c, drawn.scheduled, "x86-64-v3", 3);
  FOR_RANGE (i, count_sizes(drawn)) assert_kernels_agree(c, loops, drawn.definition, sizes[i]);
}

static void random_schedules_compute_their_definitions(void **state) {
  Trial *trial = *state;
  FOR_RANGE (i, trial->seeds) {
    trial->seed = trial->first_seed + i;
    test_with_data(check_interpreted, trial);
  }
  trial->story[0] = '\0';
  FOR_RANGE (i, COUNT_OF(features))
    if (trial->accepted[i] < trial->seeds / 25)
      fail_msg("%s was accepted only %d times", features[i], trial->accepted[i]);
}

static void check_compiled(Context *c, void *data) {
  Trial *trial = data;
  Case cases[COMPILED_TOGETHER];
  KernelList kernels = {0};
  int first = trial->seed;
  FOR_RANGE (i, COMPILED_TOGETHER) {
    trial->seed = first + i;
    cases[i] = draw_case(c, trial);
    Kernel *kernel = CLONE(c, lowered(c, cases[i].scheduled, "native", 3));
    kernel->name = name_format(c, "seed%d", trial->seed);
    PUSH(c, kernels, kernel);
  }
  // GCC cannot always see that a tile is read only under the guard under which it was stored.
  Target *target = CLONE(c, target_parse(c, "native"));
  PUSH(c, target->compiler_flags, "-Wno-uninitialized");
  const Native *native = native_load(c, target, kernels);
  FOR_RANGE (i, COMPILED_TOGETHER) {
    trial->seed = first + i;
    tell(trial, cases[i].heading, cases[i].trace, "");
    FOR_RANGE (j, count_sizes(cases[i]))
      assert_native_agrees(c, native, kernels.items[i], cases[i].definition, sizes[j]);
  }
}

static void so_do_they_when_compiled(void **state) {
  Trial *trial = *state;
  for (int done = 0; done * SEEDS_PER_COMPILED < trial->seeds; done += COMPILED_TOGETHER) {
    trial->seed = trial->first_seed + done;
    test_with_data(check_compiled, trial);
  }
  trial->story[0] = '\0';
}

static int print_story(void **state) {
  const Trial *trial = *state;
  fputs(trial->story, stderr);
  return 0;
}

int main(int count, char **arguments) {
  const char *seeds = system_variable("TENON_TEST_SEEDS");
  Trial trial = {count > 1 ? (int)strtol(arguments[1], NULL, 10) : 0,
                 .seeds = seeds ? (int)strtol(seeds, NULL, 10) : DEFAULT_SEEDS};
  return RUN_TESTS(cmocka_unit_test_prestate_setup_teardown(
                       random_schedules_compute_their_definitions, NULL, print_story, &trial),
                   cmocka_unit_test_prestate_setup_teardown(so_do_they_when_compiled, NULL,
                                                            print_story, &trial));
}
