// Kernels of several stages: attention, Winograd's convolution, and the blocks of mobile networks.
//
//   for outer axes, band:                    shared between threads
//     each stage, for what this band needs, into scratch that stays in the cache
//     for panel of columns:                  only if a product's columns run on to the result
//       the stages from that product on
//
// If the weights are too large to stay in the cache, the panels are shared between threads too, so
// that each thread streams only its own; the stages before them then run first, whole. If that
// leaves few tasks, every stage runs whole, which costs no more: the weights set the pace.
#include "base/integer.h"
#include "schedule/contraction.h"

// A band has enough rows for a few tiles of a product, and is long against the edges it repeats.
enum { FEWEST_ROWS = 12, ROWS_OF_WHOLE_TILES = 24, SHORTEST_WITH_EDGES = 4 };

static NameList rule_for(Schedule *s, const Stage *stage, Name at) {
  if (!stage->anchor) return rule_rows(s, stage, at);
  return (stage->shape.kind == BLOCK_CONTRACTION ? rule_contraction : rule_window)(s, stage, at);
}

void rule_alone(Schedule *s, const Stage *stage) { share_loops(s, rule_for(s, stage, NULL)); }

typedef struct Plan {
  Schedule *s;
  StageList stages; // the last first
  BlockList blocks;
  double bytes; // of the values between the stages, in one iteration of the loops so far
  int64_t weight_bytes, tasks;
  bool is_long;
  bool streams; // the weights do not stay in the cache
} Plan;

// How the stages use one axis of the result.
typedef struct Course {
  const Axis *axis;
  ExprList along;
  bool through_all, has_edges;
  bool is_batch, is_inner; // of some stage
  const Stage *columns_of; // a product before the last stage
  int64_t unit;            // a band is a multiple of this
  double rows;             // the fewest that one index along it gives a product; 0 without any
} Course;

static const Expr *along_in(const Plan *plan, const Course *course, const Block *block) {
  return course->along.items[INDEX_OF(plan->blocks, block)];
}

// A size that strides have divided would come to a row or two, but is seldom so short.
static int64_t typical_rows(Context *c, const Expr *extent) {
  return integer_max(expr_estimate(c, extent), known_extent(extent) ? 0 : FEWEST_ROWS);
}

// The rows of a product for one index of `variable`, and of the axes outside of it.
static double rows_inside(Context *c, const Stage *stage, const Expr *variable) {
  const Expr *target = block_target(stage->anchor);
  double rows = 1;
  FOR_EACH (i, access_order(c, stage->anchor, stage->shape.scalar)) {
    const Axis *axis = block_axis(stage->anchor, target->indices.items[i]);
    if (axis && axis->variable == variable)
      rows = 1;
    else if (axis && !expr_uses(c, stage->shape.panel, axis->variable))
      rows *= (double)typical_rows(c, axis->extent);
  }
  return rows;
}

static void note_stage(const Plan *plan, Course *course, const Stage *stage) {
  Context *c = plan->s->c;
  const Block *lead = stage->anchor ? stage->anchor : LAST(stage->blocks);
  const Expr *variable = along_in(plan, course, lead);
  if (!variable) return;
  BlockShape shape = block_shape(c, plan->s->kernel, lead);
  course->is_inner = course->is_inner || variable == shape.inner;
  if (shape.kind == BLOCK_WINDOW)
    course->has_edges =
        course->has_edges || (stage != &LAST(plan->stages) && block_slides(c, lead));
  if (shape.kind != BLOCK_CONTRACTION || !stage->anchor) return;
  if (variable == shape.inner && stage != plan->stages.items) course->columns_of = stage;
  course->is_batch = course->is_batch || expr_uses(c, shape.panel, variable);
  double rows = rows_inside(c, stage, variable) / (double)course->unit;
  if (!course->rows || rows < course->rows) course->rows = rows;
}

static Course course_of(const Plan *plan, const Axis *axis) {
  Context *c = plan->s->c;
  Course course = {axis, follow_axis(c, plan->blocks, axis->variable), .unit = 1};
  course.through_all = !CONTAINS(course.along, NULL);
  FOR_RANGE (i, plan->blocks.count)
    FOR_EACH (cases, block_switches(c, plan->blocks.items[i]))
      if (cases.variable == course.along.items[i]) course.unit = cases.period;
  FOR_RANGE (i, plan->stages.count) note_stage(plan, &course, &plan->stages.items[i]);
  return course;
}

// Streaming the weights once more costs more than letting part of a band fall out of the cache.
static double room(const Plan *plan) {
  return (double)plan->s->target->level2_bytes * (plan->streams ? 1.25 : 0.6);
}

static int64_t band_length(const Plan *plan, const Course *course, double bytes_per_index) {
  int64_t extent = known_extent(course->axis->extent), unit = course->unit;
  if (course->rows == 1) unit = ROWS_OF_WHOLE_TILES;
  if (!extent) return course->rows == 1 ? 2 * unit : integer_max(unit, SHORTEST_WITH_EDGES);
  int64_t least = course->has_edges ? SHORTEST_WITH_EDGES : 1;
  if (course->rows) least = integer_max(least, (int64_t)((FEWEST_ROWS - 1) / course->rows) + 1);
  int64_t most = (int64_t)(room(plan) / bytes_per_index);
  int64_t tasks = plan->streams                         ? 1
                  : course->has_edges && !plan->is_long ? ENOUGH_TASKS / 4
                                                        : ENOUGH_TASKS;
  most = integer_min(most, integer_ceil_div(extent, integer_ceil_div(tasks, plan->tasks)));
  int64_t units = integer_ceil_div(extent, unit);
  int64_t length = integer_max(most / unit, integer_ceil_div(least, unit));
  if (plan->streams && most >= extent) return units * unit;
  int64_t bands = integer_ceil_div(units, length);
  // Rounding the length up may have lost a band.
  while (bands < units &&
         integer_ceil_div(units, integer_ceil_div(units, bands)) * plan->tasks < tasks &&
         units / (bands + 1) * unit >= least)
    bands++;
  // Two threads, and four, finish together only if the bands come out even.
  if (bands > 1 && bands < ENOUGH_TASKS && bands * plan->tasks % 2 &&
      units / (bands + 1) * unit >= least)
    bands++;
  return integer_ceil_div(units, bands) * unit;
}

// The loops of the tasks. Axes are taken whole from the outside in, until a band of one is enough.
static NameList cut_into_bands(Plan *plan, int64_t *rows) {
  Schedule *s = plan->s;
  Context *c = s->c;
  const Block *result = LAST(plan->blocks);
  const Expr *target = block_target(result);
  LIST(Course) courses = {0};
  FOR_EACH (i, access_order(c, result, target)) {
    const Axis *axis = block_axis(result, target->indices.items[i]);
    Course course = axis ? course_of(plan, axis) : (Course){0};
    if (course.through_all && !course.is_inner) PUSH(c, courses, course);
  }
  NameList outer = {0};
  FOR_RANGE (i, courses.count)
    if (courses.items[i].is_batch) {
      const Axis *axis = courses.items[i].axis;
      PUSH(c, outer, axis->binding->name);
      plan->bytes /= (double)integer_max(expr_estimate(c, axis->extent), 1);
      plan->tasks *= integer_max(known_extent(axis->extent), 1);
    }
  FOR_RANGE (i, courses.count) {
    const Course *course = &courses.items[i];
    if (course->is_batch) continue;
    const Expr *extent = course->axis->extent;
    plan->bytes /= (double)integer_max(expr_estimate(c, extent), 1);
    bool plain = course->unit == 1 && !(course->has_edges && i + 2 >= courses.count);
    bool finer = i + 1 < courses.count && course->rows != 1 && plain;
    if (finer && (!known_extent(extent) || plan->bytes > room(plan))) {
      PUSH(c, outer, course->axis->binding->name);
      plan->tasks *= integer_max(known_extent(extent), 1);
      continue;
    }
    int64_t unit = course->unit;
    Choice band = CHOOSE(s, "band", band_length(plan, course, plan->bytes), unit, 2 * unit,
                         4 * unit, 8 * unit);
    PUSH(c, outer, split_loop(s, course->axis->binding->name, band.text, "pad").outer);
    *rows = integer_max((int64_t)(course->rows * (double)band.value), 1);
    break;
  }
  return outer;
}

// Where all stages have the same columns, as an expansion and its depthwise window do, a panel of
// them is a task that repeats nothing. Returns the loop over those panels, or NULL.
static Name cut_into_common_panels(Plan *plan) {
  Schedule *s = plan->s;
  const Block *result = LAST(plan->blocks);
  FOR_RANGE (i, result->axes.count) {
    Course course =
        result->axes.items[i].reduces ? (Course){0} : course_of(plan, &result->axes.items[i]);
    if (!course.through_all || !course.columns_of) continue;
    int64_t width = contraction_width(s, course.columns_of, ROWS_OF_WHOLE_TILES);
    int64_t extent = known_extent(course.axis->extent);
    if (extent <= width || extent % width || !choose_whether(s, "common panels", true)) continue;
    plan->bytes /= (double)extent / (double)width;
    plan->tasks *= extent / width;
    return split_evenly(s, course.axis->binding->name, width).outer;
  }
  return NULL;
}

// The course of the result's axis that is a product's columns and that not all stages have.
static Course find_panels(const Plan *plan) {
  const Block *result = LAST(plan->blocks);
  FOR_RANGE (i, plan->stages.items[0].anchor ? 0 : result->axes.count) {
    Course course =
        result->axes.items[i].reduces ? (Course){0} : course_of(plan, &result->axes.items[i]);
    if (course.columns_of && !course.through_all) return course;
  }
  return (Course){0};
}

static Plan plan_for(Schedule *s, StageList stages) {
  Context *c = s->c;
  Plan plan = {s, stages, kernel_plain_blocks(c, s->kernel), .tasks = 1};
  plan.is_long = kernel_cycles(s) >= LONG_KERNEL;
  FOR_EACH (stage, SLICE(stages, 1, stages.count))
    plan.bytes += (double)buffer_bytes(c, block_target(LAST(stage.blocks))->buffer);
  FOR_EACH (parameter, s->kernel->parameters)
    if (parameter.role == ROLE_CONSTANT) plan.weight_bytes += buffer_bytes(c, parameter.buffer);
  return plan;
}

// Whether the values between the stages are too few to make tasks enough out of bands and panels.
static bool has_few_bands(const Plan *plan) { return 2 * plan->bytes < ENOUGH_TASKS * room(plan); }

// Bands of an image of any size are short, and each would stream all the weights.
static bool has_open_image(const Stage *product) {
  int open = 0;
  FOR_EACH (axis, product->anchor->axes) open += !known_extent(axis.extent);
  return open > 1;
}

// A product that stands alone has its weights in another order.
static bool wants_stages_alone(const Plan *plan, const Stage *product) {
  enum { IN_BANDS = 1, ALONE };
  Schedule *s = plan->s;
  ValueList weights = contraction_weights(s, product);
  int64_t way = precedent_find(s->c, s->precedents, "stages", weights);
  if (!way) way = has_few_bands(plan) || has_open_image(product) ? ALONE : IN_BANDS;
  precedent_set(s->c, s->precedents, "stages", weights, way);
  return way == ALONE;
}

void rule_stages(Schedule *s, StageList stages) {
  Context *c = s->c;
  Plan plan = plan_for(s, stages);
  Course panels = find_panels(&plan);
  if (panels.axis) {
    plan.streams =
        choose_whether(s, "share panels", plan.weight_bytes > s->target->level2_bytes / 2);
    if (plan.streams &&
        choose_whether(s, "stages alone", wants_stages_alone(&plan, panels.columns_of))) {
      FOR_EACH (stage, stages) rule_alone(s, &stage);
      return;
    }
    // Of the products, only one panel exists at a time.
    const Block *product = LAST(panels.columns_of->blocks);
    double width = (double)contraction_width(s, panels.columns_of, ROWS_OF_WHOLE_TILES);
    plan.bytes -=
        (double)buffer_bytes(c, block_target(product)->buffer) *
        (1 - width / (double)integer_max(expr_estimate(c, panels.axis->extent), (int64_t)width));
  }
  int64_t rows = 1;
  Name common = cut_into_common_panels(&plan);
  NameList tasks = cut_into_bands(&plan, &rows);
  if (common) PUSH(c, tasks, common);
  NameList outer = tasks;
  if (panels.axis) {
    int64_t lanes = target_lanes(s->target, dtype_bytes(DTYPE_FLOAT32));
    Choice width =
        CHOOSE(s, "panel", contraction_width(s, panels.columns_of, rows), 2 * lanes, 4 * lanes);
    PUSH(c, outer, split_loop(s, panels.axis->binding->name, width.text, "pad").outer);
  }
  reorder_loops(s, names_joined(c, outer, loops_of(s, stages.items[0].result, NULL)));

  Name before_panels = tasks.count && !plan.streams ? LAST(tasks) : NULL;
  FOR_RANGE (i, stages.count) {
    const Stage *stage = &stages.items[i];
    Name at =
        panels.axis && along_in(&plan, &panels, LAST(stage->blocks)) ? LAST(outer) : before_panels;
    if (i && at) schedule_step(s, "compute_at(%s, %s, shape=\"box\")", stage->result, at);
    if (at)
      rule_for(s, stage, at);
    else
      rule_alone(s, stage);
  }
  share_loops(s, plan.streams || !tasks.count ? outer : tasks);
}
