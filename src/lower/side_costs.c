// Counts a kernel's steps, and how many of them a device would have to take one after another.
#include "lower/side_costs.h"

#include <math.h>

#include "ir/block.h"
#include "ir/races.h"

// In nanoseconds. A step is a load, or an expression's arithmetic. A lone thread of a device waits
// out the latency of each, which a full device hides.
#define HOST_STEP 0.5
#define HOST_LANES 4.0
#define DEVICE_STEP 20.0
#define LAUNCH 4000.0
#define ROUND_TRIP 20000.0
#define COPIED_BYTE 0.1
#define DEVICE_THREADS 16384.0

// A loop that the data ends is taken to run at least so often.
#define FEW_ITERATIONS 2.0

typedef struct Cost {
  double steps;  // in all
  double device; // nanoseconds
} Cost;

// Where a statement stands.
typedef struct Position {
  const Facts *facts;
  bool launched;    // in a thread's program
  bool may_spread;  // its loops could still join those that make up the launch
  double remaining; // the elements of the largest operand that the loops around it leave to it
} Position;

static Cost list_cost(Context *c, StmtList list, Position at);

static bool is_independent(Context *c, const Facts *facts, const Loop *loop) {
  if (!expr_is_pure(loop->extent)) return false;
  if (loop->kind == LOOP_PARALLEL || loop->kind == LOOP_THREAD) return true;
  return !stmts_find(c, loop->body, STMT_ATOMIC).count && !stmts_break(loop->body) &&
         !race_find(c, facts, loop).first.element;
}

// Whether the host can take the statement's decision, around the launches in it.
static bool follows_sizes(Context *c, const Stmt *s) {
  FOR_EACH (e, stmt_expressions(c, s))
    if (!expr_is_pure(e)) return false;
  return s->kind != STMT_WHILE && !(s->kind == STMT_LOOP && stmts_break(s->loop.body));
}

static Cost repeated_cost(Context *c, const Stmt *s, Position at) {
  bool is_counted = s->kind == STMT_LOOP && expr_is_pure(s->loop.extent);
  double trips = is_counted ? fmax(0, (double)expr_estimate(c, s->loop.extent))
                            : fmax(FEW_ITERATIONS, at.remaining);
  bool spreads = is_counted && at.may_spread && is_independent(c, at.facts, &s->loop);
  StmtList body = *stmt_body(s, 0);
  Position inside = {stmt_facts_inside(c, at.facts, s, 0),
                     .launched = at.launched || spreads || !follows_sizes(c, s),
                     .remaining = at.remaining / fmax(trips, 1)};
  inside.may_spread = !inside.launched || (at.may_spread && is_counted && body.count == 1);
  Cost once = list_cost(c, body, inside), all = {trips * once.steps, trips * once.device};
  if (spreads) all.device = fmax(once.device, all.steps * DEVICE_STEP / DEVICE_THREADS);
  if (spreads && !at.launched) all.device += LAUNCH;
  return all;
}

static Cost statement_cost(Context *c, const Stmt *s, Position at) {
  if (s->kind == STMT_LOOP || s->kind == STMT_WHILE) return repeated_cost(c, s, at);
  Cost cost = {0};
  FOR_EACH (e, stmt_expressions(c, s))
    if (s->kind != STMT_BLOCK) cost.steps += expr_find(c, e, EXPR_LOAD).count + 1;
  cost.device = cost.steps * DEVICE_STEP;
  if (!follows_sizes(c, s)) at.launched = true, at.may_spread = false;
  for (int i = 0; stmt_body(s, i); i++) {
    Position inside = at;
    inside.facts = stmt_facts_inside(c, at.facts, s, i);
    Cost part = list_cost(c, *stmt_body(s, i), inside);
    cost.steps += part.steps;
    cost.device += part.device;
  }
  return cost;
}

// The rules share out every axis of a plain nest, its sums too.
static Cost list_cost(Context *c, StmtList list, Position at) {
  Cost cost = {0};
  FOR_EACH (s, list) {
    bool is_plain = !at.launched && block_of_nest(c, s);
    Cost part = statement_cost(c, s, is_plain ? (Position){.launched = true} : at);
    cost.steps += part.steps;
    cost.device += is_plain ? LAUNCH + part.steps * DEVICE_STEP / DEVICE_THREADS : part.device;
    at.facts = stmt_facts_after(c, at.facts, s);
  }
  return cost;
}

static double typical_count(Context *c, const Buffer *buffer) {
  double count = 1;
  FOR_EACH (extent, buffer->shape) count *= fmax(0, (double)expr_estimate(c, extent));
  return count;
}

static Cost kernel_cost(Context *c, const Kernel *kernel) {
  Position top = {symbols_facts(c, kernel->sizes), .may_spread = true};
  FOR_EACH (parameter, kernel->parameters)
    top.remaining = fmax(top.remaining, typical_count(c, parameter.buffer));
  return list_cost(c, kernel->body, top);
}

static double copies_time(Context *c, const Kernel *kernel) {
  double bytes = 0;
  FOR_EACH (parameter, kernel->parameters)
    if (parameter.role == ROLE_INPUT || parameter.role == ROLE_OUTPUT)
      bytes += typical_count(c, parameter.buffer) * dtype_bytes(parameter.buffer->type);
  return ROUND_TRIP + bytes * COPIED_BYTE;
}

bool kernel_is_too_serial(Context *c, const Kernel *kernel) {
  if (kernel_plain_blocks(c, kernel).count) return false;
  Cost cost = kernel_cost(c, kernel);
  return cost.steps * HOST_STEP + copies_time(c, kernel) < cost.device;
}

bool kernel_is_cheaper_than_copies(Context *c, const Kernel *kernel) {
  double lanes = kernel_plain_blocks(c, kernel).count ? HOST_LANES : 1;
  return kernel_cost(c, kernel).steps * HOST_STEP / lanes < copies_time(c, kernel);
}
