// Gives each kernel the trace of its default schedule. Maps that cost nothing to repeat are
// inlined, what remains falls into stages, and each stage's costliest block picks its rule. What no
// rule covers keeps its plain loops, and rule_opaque.c sees what can be done for those.
#include "schedule/rules.h"

#include "ir/polynomial.h"
#include "schedule/gpu/rules.h"
#include "schedule/passes.h"
#include "text/text.h"

// A map of at most this cost is computed again by each reader, rather than stored.
enum { CHEAP_MAP = 3 };

Choice choose(Schedule *s, const char *name, IntegerList candidates, int64_t preferred) {
  StringList spelled = {0};
  PUSH_UNIQUE(s->c, candidates, preferred);
  FOR_EACH (candidate, candidates) PUSH(s->c, spelled, format(s->c, "%lld", (long long)candidate));
  int64_t taken = decider_pick(&s->decider, name, candidates, preferred);
  return (Choice){taken, format(s->c, "choose(\"%s\", [%s], %lld)", name, join(s->c, spelled, ", "),
                                (long long)taken)};
}

bool choose_whether(Schedule *s, const char *name, bool preferred) {
  Choice choice = CHOOSE(s, name, preferred, false, true);
  schedule_step(s, "%s", choice.text);
  return choice.value;
}

typedef struct Read {
  const Block *reader;
  const Expr *load;
} Read;

typedef LIST(Read) ReadList;

static ReadList reads_of(Context *c, BlockList blocks, const Block *producer) {
  ReadList reads = {0};
  FOR_EACH (reader, blocks)
    FOR_EACH (load, block_operands(c, reader))
      FOR_EACH (target, stmts_writes(c, producer->body))
        if (load->buffer == target->buffer) PUSH(c, reads, (Read){reader, load});
  return reads;
}

// Whether the load's indices are the reader's variables, each once, give or take a constant.
static bool reads_each_element_once(Context *c, Read read) {
  ExprList variables = {0};
  FOR_EACH (index, read.load->indices)
    PUSH(c, variables, expr_offset(c, index, -polynomial_constant(index)));
  int count = 0;
  FOR_EACH (axis, read.reader->axes) {
    if (!expr_is(axis.extent, 1) && !CONTAINS(variables, axis.variable)) return false;
    count += !expr_is(axis.extent, 1);
  }
  FOR_EACH (variable, variables) count -= !expr_is(variable, 0);
  return count == 0;
}

static bool is_anchor(Schedule *s, const Block *block) {
  BlockKind kind = block_shape(s->c, s->kernel, block).kind;
  return (kind == BLOCK_CONTRACTION || kind == BLOCK_WINDOW) &&
         stmts_writes(s->c, block->body).count == 1;
}

static bool worth_inlining(Schedule *s, BlockList blocks, const Block *block) {
  Context *c = s->c;
  if (!block_value(c, block) || !expr_is(block->predicate, true)) return false;
  ReadList reads = reads_of(c, blocks, block);
  FOR_EACH (read, reads) {
    bool widens_for_map = block_widens(c, block) && !block_reduces(read.reader);
    if (!(widens_for_map || reads_each_element_once(c, read)) || is_anchor(s, read.reader))
      return false;
    // A GPU's rule for rows keeps such a map in registers.
    if (s->target->gpu && reads.count > 1 && block_reduces(read.reader)) return false;
  }
  return reads.count == 1 || (reads.count > 1 && block_cost(c, block) <= CHEAP_MAP);
}

// Consumers first, so that the two halves of a diamond are one reader by the time its top is seen.
static void inline_maps(Schedule *s) {
  BlockList defined = kernel_plain_blocks(s->c, s->kernel), blocks = defined;
  for (int i = defined.count - 2; i >= 0; i--) {
    if (!worth_inlining(s, blocks, blocks.items[i])) continue;
    schedule_step(s, "compute_inline(%s)", blocks.items[i]->name);
    blocks = kernel_plain_blocks(s->c, s->kernel);
  }
}

static bool is_output(Schedule *s, const Block *block) {
  return kernel_parameter(s->kernel, block_target(block)->buffer);
}

// The map that alone reads the anchor, element for element; or NULL.
static const Block *epilogue_of(Schedule *s, BlockList blocks, const Block *anchor) {
  ReadList reads = reads_of(s->c, blocks, anchor);
  bool has = reads.count == 1 && !block_reduces(reads.items[0].reader) &&
             reads_each_element_once(s->c, reads.items[0]) && !is_output(s, anchor);
  return has ? reads.items[0].reader : NULL;
}

// A tile is summed in registers and stored by a map, so an anchor that lacks one gets a copy.
static void add_epilogues(Schedule *s, bool outputs) {
  BlockList blocks = kernel_plain_blocks(s->c, s->kernel), claimed = {0};
  FOR_EACH (block, blocks) {
    if (!is_anchor(s, block) || (outputs && !is_output(s, block))) continue;
    const Block *epilogue = epilogue_of(s, blocks, block);
    if (!epilogue || CONTAINS(claimed, epilogue)) schedule_step(s, "cache_write(%s)", block->name);
    PUSH(s->c, claimed, epilogue);
  }
}

static bool joins_rows(Schedule *s, BlockList blocks, const Block *block, const Stage *stage) {
  if (stage->anchor || block_switches(s->c, LAST(stage->blocks)).count) return false;
  FOR_EACH (other, blocks)
    if (is_anchor(s, other) && epilogue_of(s, blocks, other) == block) return false;
  FOR_EACH (read, reads_of(s->c, blocks, block))
    if (!CONTAINS(stage->blocks, read.reader)) return false;
  return true;
}

// The last stage first.
static StageList find_stages(Schedule *s) {
  Context *c = s->c;
  BlockList blocks = kernel_plain_blocks(c, s->kernel);
  EXPECT(c, blocks.count > 0);
  StageList stages = {0};
  for (int i = blocks.count - 1; i >= 0; i--) {
    const Block *block = blocks.items[i];
    Stage *home = NULL;
    FOR_RANGE (j, stages.count) {
      Stage *stage = &stages.items[j];
      if (is_anchor(s, block) ? epilogue_of(s, blocks, block) == LAST(stage->blocks)
                              : joins_rows(s, blocks, block, stage))
        home = stage;
    }
    if (!home) {
      PUSH(c, stages, (Stage){.result = block->name});
      home = &LAST(stages);
    } else if (is_anchor(s, block)) {
      home->anchor = block;
      home->shape = block_shape(c, s->kernel, block);
    }
    BlockList later = home->blocks;
    home->blocks = LIST_OF(c, BlockList, block);
    APPEND(c, home->blocks, later);
  }
  return stages;
}

StageList stages_with_epilogues(Schedule *s) {
  add_epilogues(s, false);
  return find_stages(s);
}

static void cpu_rules(Schedule *s) {
  StageList stages = stages_with_epilogues(s);
  if (stages.count > 1) {
    rule_stages(s, stages);
    return;
  }
  if (contraction_split_sum(s, &stages.items[0]))
    stages = stages_with_epilogues(s);
  else
    contraction_specialize(s, &stages.items[0]);
  FOR_EACH (stage, stages) rule_alone(s, &stage);
}

static bool is_schedulable(BlockList blocks) {
  FOR_EACH (block, blocks)
    FOR_EACH (axis, block->axes)
      if (expr_is(axis.extent, 0)) return false;
  return blocks.count;
}

typedef struct Job {
  Schedule schedule;
  int level;
} Job;

static void take_steps(Context *c, void *data) {
  Job *job = data;
  Schedule *s = &job->schedule;
  bool plain = is_schedulable(kernel_plain_blocks(c, s->kernel));
  if (plain && job->level >= 2) add_epilogues(s, true);
  if (plain && job->level >= 1) inline_maps(s);
  if (s->target->gpu && plain && job->level >= 2)
    gpu_rules(s);
  else if (s->target->gpu)
    gpu_launch_nests(s, s->kernel->body);
  else if (job->level >= 2)
    (plain ? cpu_rules : rule_opaque)(s);
}

typedef struct Chooser {
  const PassContext *context;
  int level;
  Map calls; // a BindingList for each kernel
} Chooser;

static Job start_job(const Chooser *chooser, const Kernel *definition) {
  const PassContext *context = chooser->context;
  Context *c = context->c;
  const Target *target = pass_kernel_target(context, definition);
  Job job = {schedule_start(c, target, definition), chooser->level};
  const BindingList *calls = map_get(&chooser->calls, definition);
  job.schedule.precedents = context->precedents;
  if (calls) job.schedule.calls = *calls;
  Kernel nameless = *definition;
  nameless.name = name_of(c, "kernel");
  job.schedule.decider = decider_start(c, context->choices, target, print_kernel(c, &nameless));
  return job;
}

static const Kernel *choose_schedule(Context *c, const Kernel *definition, void *data) {
  const Chooser *chooser = data;
  const PassContext *context = chooser->context;
  if (definition->trace) return definition;
  Job job = start_job(chooser, definition);
  bool scheduled = attempt(c, take_steps, &job);
  // Each given decision was among the candidates, but together they may ask for an illegal step.
  if (!scheduled && job.schedule.decider.overrode) {
    job = start_job(chooser, definition);
    job.schedule.decider.defaults_only = true;
    scheduled = attempt(c, take_steps, &job);
  }
  // The rules expect what the graph passes make. Of anything else, the plain loops are still right.
  if (!scheduled && context->resumed && c->error_kind != ERROR_UNSUPPORTED) return definition;
  // The user wrote none of these steps, so a refused one is our fault.
  if (!scheduled)
    fail(c, c->error_kind == ERROR_INVALID ? ERROR_INTERNAL : c->error_kind,
         "the default schedule of kernel `%s` failed (-O1 does without it): %s", definition->name,
         c->error);
  decider_finish(&job.schedule.decider);
  Kernel *traced = CLONE(c, definition);
  traced->trace = job.schedule.trace.size ? text_string(&job.schedule.trace) : NULL;
  return traced;
}

static void note_calls(Context *c, const Graph *graph, Map *calls) {
  FOR_EACH (part, graph_with_regions(c, graph))
    FOR_EACH (binding, part->bindings) {
      if (binding->kind != BINDING_KERNEL) continue;
      BindingList *list = map_get(calls, binding->kernel);
      if (!list) map_put(c, calls, binding->kernel, list = NEW(c, BindingList));
      PUSH(c, *list, binding);
    }
}

static const Module *run(const PassContext *context, const Module *module) {
  Chooser chooser = {context, .level = context->level < 1 ? 1 : context->level};
  if (context->precedents) note_calls(context->c, LAST(module->graphs), &chooser.calls);
  return module_change_kernels(context->c, module, choose_schedule, &chooser);
}

const Pass pass_choose_schedules = {
    .name = "choose-schedules",
    .summary = "Gives each kernel without a trace that of the default rules",
    .level = 1,
    .needs = "separate-blocks",
    .on_module = run,
};

static const Kernel *choose_launches(Context *c, const Kernel *definition, void *chooser) {
  return definition->on_device ? choose_schedule(c, definition, chooser) : definition;
}

static const Module *run_plainly(const PassContext *context, const Module *module) {
  return module_change_kernels(context->c, module, choose_launches,
                               &(Chooser){context, .level = 0});
}

const Pass pass_choose_launches = {
    .name = "choose-launches",
    .summary = "Gives each device kernel still without a trace a thread for each element",
    .on_module = run_plainly,
};
