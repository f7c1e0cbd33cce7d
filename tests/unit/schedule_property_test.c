// Whatever steps the primitives accept, the kernel still computes its definition: as scheduled, as
// lowered, as compiled, and as the launches of a GPU.
//
// TENON_TEST_SEEDS sets how many schedules are drawn. An argument is the first seed, so that
// `TENON_TEST_SEEDS=1 schedule_property_test 77` repeats a failure. TENON_TEST_ONLY is a pattern
// for the names of the tests to run. If TENON_TEST_SAVE names a folder, the GPU's cases are written
// there, for tests/gpu to run on each back end.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "driver/pipeline.h"
#include "ir/verify.h"
#include "schedule/primitives.h"
#include "support/lowering.h"
#include "support/native.h"
#include "support/random_script.h"
#include "support/random_step.h"
#include "support/turns.h"

enum { MOST_FEATURES = 64, BINDINGS = 12, MOST_TURNS = 20000, SEEDS_PER_LAUNCHED = 8 };
enum { DEFAULT_SEEDS = 600, MOST_COPIES = 48, COMPILED_TOGETHER = 14, SEEDS_PER_COMPILED = 12 };

static const char *const definitions[] = {"dense",  "convolution", "pool",    "softmax",
                                          "argmax", "transpose",   "stencil", "border",
                                          "bytes",  "online"};
static const char *const extents[] = {
    "M=7; K=5; N=19", "M=8; K=4; N=16", "M=1; K=9; N=10", "M=13; K=1; N=3", "M=5; K=8; N=1",
    "M=m; K=6; N=12", "M=6; K=d; N=9",  "M=5; K=3; N=n",  "M=m; K=d; N=n",
};
static const char *const sizes[] = {
    "m=9, d=5, n=17", "m=4, d=8, n=8", "1", "m=0", "d=0, n=2", "n=0"};

// What the acceptance of steps is counted by, besides their names.
static const char *const variants[] = {"\"guard\"", "\"peel\"",    "\"pad\"",    "\"shift\"",
                                       "parts=",    "\"local\"",   "\"shared\"", "\"global\"",
                                       "\"box\"",   "# in slices", "# a border"};

static StringList features(Context *c) {
  StringList all = {0};
  FOR_EACH (step, schedule_step_names(c)) PUSH(c, all, format(c, "\n%s(", step));
  FOR_RANGE (i, COUNT_OF(variants)) PUSH(c, all, variants[i]);
  return all;
}

typedef struct Trial {
  int first_seed, seeds, seed;
  int bindings; // how many steps for a GPU follow the others
  int accepted[MOST_FEATURES];
  int barriers, shuffles; // how many kernels have any
  char story[8192];       // how to repeat the case in hand; empty after a success
} Trial;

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

typedef struct Attempt {
  Schedule schedule;
  const char *step;
} Attempt;

static void take_step(Context *c, void *data) {
  (void)c;
  Attempt *next = data;
  schedule_step(&next->schedule, "%s", next->step);
}

static void tell(Trial *trial, const char *heading, const char *trace, const char *step) {
  snprintf(trial->story, sizeof trial->story, "seed %d, %s\n%s%s\n", trial->seed, heading, trace,
           step);
}

typedef struct Case {
  const Kernel *definition, *scheduled;
  const char *heading, *trace;
} Case;

// Scripts take turns with the definitions, which have what no script gives: blocks of two stores.
static Case draw_definition(Context *c, Trial *trial, Random *random) {
  if (trial->seed % 2) {
    const char *script = random_script(c, random);
    tell(trial, script, "", "");
    return (Case){test_kernel(c, script), .heading = format(c, "\n%s", script), .trace = ""};
  }
  const char *name = definitions[trial->seed / 2 % COUNT_OF(definitions)];
  const char *values = random_item(random, extents);
  return (Case){kernel_from_template(c, format(c, "definitions/%s", name), values),
                .heading = format(c, "%s with %s", name, values), .trace = ""};
}

static Case draw_case(Context *c, Trial *trial) {
  Random random = {(uint64_t)trial->seed};
  Case drawn = draw_definition(c, trial, &random);
  StringList counted = features(c);
  assert_true(counted.count <= MOST_FEATURES);
  Attempt next = {.schedule = schedule_start(c, target_parse(c, "native"), drawn.definition)};
  int tries = (int)random_between(&random, 4, 28);
  FOR_RANGE (i, tries + trial->bindings) {
    next.step = i < tries ? random_step(&next.schedule, &random, i < tries / 3)
                          : random_binding(&next.schedule, &random);
    if (!next.step) continue;
    tell(trial, drawn.heading, drawn.trace, next.step);
    Schedule before = next.schedule;
    bool taken = attempt(c, take_step, &next);
    if (!taken && c->error_kind != ERROR_INVALID) fail_msg("%s", c->error);
    if (taken && is_small(&next.schedule)) {
      verify_kernel(c, next.schedule.kernel, ERROR_INTERNAL);
      drawn.trace = format(c, "%s%s\n", drawn.trace, next.step);
      const char *lines = format(c, "\n%s", next.step);
      FOR_RANGE (j, counted.count) trial->accepted[j] += strstr(lines, counted.items[j]) != NULL;
    } else if (next.schedule.kernel != before.kernel || next.schedule.variants.count ||
               next.schedule.names.taken.entries.count != before.names.taken.entries.count) {
      // The step has been taken in part.
      next.schedule = schedule_start(c, next.schedule.target, drawn.definition);
      schedule_step(&next.schedule, "%s", drawn.trace);
    }
  }
  tell(trial, drawn.heading, drawn.trace, "");
  schedule_finish(&next.schedule);
  verify_kernel(c, next.schedule.kernel, ERROR_INTERNAL);
  drawn.scheduled = next.schedule.kernel;
  return drawn;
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

static void check_variety(Context *c, void *data) {
  const Trial *trial = data;
  StringList counted = features(c), rare = {0};
  FOR_RANGE (i, counted.count)
    if (trial->accepted[i] < trial->seeds / 200)
      PUSH(c, rare, format(c, "%s: %d", counted.items[i], trial->accepted[i]));
  if (rare.count) fail_msg("these were hardly ever accepted: %s", join(c, rare, ", "));
}

static void random_schedules_compute_their_definitions(void **state) {
  Trial *trial = *state;
  FOR_RANGE (i, trial->seeds) {
    trial->seed = trial->first_seed + i;
    test_with_data(check_interpreted, trial);
  }
  trial->story[0] = '\0';
  test_with_data(check_variety, trial);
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
  // Nor that a loop over a part of a tail, which it makes a memset, is never entered.
  PUSH(c, target->compiler_flags, "-Wno-stringop-overflow");
  PUSH(c, target->compiler_flags, "-Wno-unknown-warning-option");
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

// Blocks and warps are small, so that small kernels take several rounds and several shuffles.
static const Kernel *launched(Context *c, const Kernel *kernel, int warp_size) {
  Target *device = CLONE(c, target_parse(c, "opencl")->device);
  Gpu *gpu = CLONE(c, device->gpu);
  gpu->warp_size = warp_size;
  gpu->max_threads = 8;
  gpu->processors = 1;
  device->gpu = gpu;
  Kernel *draft = CLONE(c, kernel);
  draft->on_device = true;
  kernel = draft;
  PassContext context = {.c = c, .target = device, .level = 3};
  Pipeline pipeline = pipeline_standard(c);
  FOR_EACH (stage, pipeline_passes(c, &pipeline, "lower-kernels"))
    FOR_EACH (pass, pass_leaves(c, stage)) {
      if (!pass->on_kernel) continue;
      kernel = pass->on_kernel(&context, kernel);
      verify_kernel(c, kernel, ERROR_INTERNAL);
    }
  return kernel;
}

static void save_case(Context *c, const char *folder, int seed, Case drawn) {
  Kernel *kernel = CLONE(c, drawn.definition);
  kernel->trace = drawn.trace;
  const char *text = print_kernel(c, kernel);
  file_write(c, format(c, "%s/seed%d.tns", folder, seed), text, strlen(text));
}

// Roughly how often a thread stops, in all threads together.
static int64_t count_turns(Context *c, StmtList list) {
  int64_t turns = 0;
  FOR_EACH (s, list) {
    const Expr *extent = s->kind == STMT_LOOP ? s->loop.extent : expr_index(c, 1);
    int64_t times = expr_is_constant(extent) ? extent->constant.integer : 8;
    turns += s->kind == STMT_BARRIER || s->kind == STMT_SHUFFLE;
    FOR_EACH (body, stmt_bodies(c, s)) turns += times * count_turns(c, body);
  }
  return turns;
}

static void check_launched(Context *c, void *data) {
  Trial *trial = data;
  Case drawn = draw_case(c, trial);
  const char *folder = system_variable("TENON_TEST_SAVE");
  if (folder) save_case(c, folder, trial->seed, drawn);
  const Kernel *launches = launched(c, drawn.scheduled, trial->seed / 2 % 3 * 2);
  if (count_turns(c, launches->body) > MOST_TURNS) return; // it would take too long
  trial->barriers += stmts_find(c, launches->body, STMT_BARRIER).count > 0;
  trial->shuffles += stmts_find(c, launches->body, STMT_SHUFFLE).count > 0;
  FOR_RANGE (backwards, 2) {
    const Kernel *sequential = kernel_taking_turns(c, launches, backwards);
    verify_kernel(c, sequential, ERROR_INTERNAL);
    FOR_RANGE (i, backwards ? 1 : count_sizes(drawn))
      assert_kernels_agree(c, sequential, drawn.definition, sizes[i]);
  }
}

static void so_do_they_when_launched(void **state) {
  Trial *trial = *state;
  trial->bindings = BINDINGS;
  int count = (trial->seeds + SEEDS_PER_LAUNCHED - 1) / SEEDS_PER_LAUNCHED;
  FOR_RANGE (i, count) {
    trial->seed = trial->first_seed + i;
    test_with_data(check_launched, trial);
  }
  trial->story[0] = '\0';
  assert_true(trial->barriers >= count / 8 && trial->shuffles >= count / 50);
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
  if (system_variable("TENON_TEST_ONLY"))
    cmocka_set_test_filter(system_variable("TENON_TEST_ONLY"));
  return RUN_TESTS(
      cmocka_unit_test_prestate_setup_teardown(random_schedules_compute_their_definitions, NULL,
                                               print_story, &trial),
      cmocka_unit_test_prestate_setup_teardown(so_do_they_when_compiled, NULL, print_story, &trial),
      cmocka_unit_test_prestate_setup_teardown(so_do_they_when_launched, NULL, print_story,
                                               &trial));
}
