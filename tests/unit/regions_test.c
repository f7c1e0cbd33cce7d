// Random graphs of nested branches, loops, tuples and calls: whatever the pipeline makes of one
// must compute what the interpreter makes of the original.
#include <limits.h>

#include "driver/pipeline.h"
#include "ir/verify.h"
#include "support/run.h"

enum { WIDTH = 8, DEEPEST = 3 };

// Every value in a pool is a float32[rows, WIDTH].
typedef struct Maker {
  Builder *b;
  Random *random;
  const Expr *rows;
  const Value *weights;
  const Graph *callee; // takes a pair and gives a pair; NULL while it is being made
} Maker;

static const Value *add(Maker *m, Binding draft) {
  draft.results = builder_draft(m->b, "v", NULL, NULL);
  return builder_add(m->b, draft)->results.items[0];
}

static const Value *apply(Maker *m, const char *name, const Value *x, const Value *y) {
  Context *c = m->b->c;
  return add(m, (Binding){BINDING_OPERATOR,
                          .arguments = y ? LIST_OF(c, ValueList, x, y) : LIST_OF(c, ValueList, x),
                          .call.op = operator_find(c, name, INT_MAX)});
}

static const Value *pick(Maker *m, ValueList pool) {
  EXPECT(m->b->c, pool.items);
  return pool.items[random_between(m->random, 0, pool.count - 1)];
}

static const Value *number(Maker *m, int64_t low, int64_t high) {
  int64_t value = random_between(m->random, low, high);
  return builder_data(m->b, "number", DTYPE_INT64, (ExprList){0}, CLONE(m->b->c, &value));
}

static const Value *pair(Maker *m, ValueList pool) {
  ValueList items = {0};
  FOR_RANGE (i, 2) PUSH(m->b->c, items, pick(m, pool));
  return add(m, (Binding){BINDING_TUPLE, .arguments = items});
}

static void add_to_pool(Maker *m, ValueList *pool, const Value *value) {
  Context *c = m->b->c;
  if (value->type->kind == TYPE_TENSOR) PUSH(c, *pool, value);
  FOR_RANGE (i, value->type->parts.count)
    PUSH(c, *pool,
         add(m, (Binding){BINDING_ITEM, .arguments = LIST_OF(c, ValueList, value), .item = i}));
}

static ValueList add_steps(Maker *m, ValueList pool, const Value *integer, int depth);

static void finish(Maker *m, Binding control, int results, ValueList *pool) {
  FOR_RANGE (i, results) APPEND(m->b->c, control.results, builder_draft(m->b, "r", NULL, NULL));
  ValueList given = builder_add(m->b, control)->results;
  FOR_EACH (value, SLICE(given, (int)control.control.conditional, given.count))
    add_to_pool(m, pool, value);
}

static void add_branch(Maker *m, ValueList *pool, const Value *integer, int depth) {
  Context *c = m->b->c;
  // As in text, an `if` that the sizes have decided already is not built.
  const Expr *few = expr_lt(c, m->rows, expr_index(c, random_between(m->random, 1, 6)));
  bool by_tensor =
      expr_is_constant(simplify(c, m->b->facts, few)) || random_between(m->random, 0, 1);
  Binding branch = {BINDING_IF, .control = {by_tensor ? NULL : few, .by_tensor = by_tensor}};
  if (by_tensor) PUSH(c, branch.arguments, apply(m, "Less", integer, number(m, 1, 2)));
  FOR_RANGE (side, 2) {
    builder_begin_region(m->b, &branch);
    ValueList inside = add_steps(m, *pool, integer, depth + 1);
    builder_output(m->b, NULL, LAST(inside));
    builder_output(m->b, NULL, pair(m, inside));
    builder_end_region(m->b, &branch);
  }
  finish(m, branch, 2, pool);
}

// Its count is a number, a size, a tensor or nothing.
static Binding draft_loop(Maker *m, const Value *integer) {
  Context *c = m->b->c;
  Binding loop = {.kind = BINDING_LOOP};
  int64_t kind = random_between(m->random, 0, 3);
  if (kind == 0) loop.control.expression = expr_index(c, random_between(m->random, 0, 4));
  if (kind == 1) loop.control.expression = expr_offset(c, m->rows, -2);
  loop.control.by_tensor = kind == 2;
  if (kind == 2) PUSH(c, loop.arguments, integer);
  loop.control.conditional = kind == 3 || random_between(m->random, 0, 1);
  if (loop.control.conditional) PUSH(c, loop.arguments, apply(m, "Less", integer, number(m, 1, 4)));
  return loop;
}

static void add_loop(Maker *m, ValueList *pool, const Value *integer, int depth) {
  Builder *b = m->b;
  Binding loop = draft_loop(m, integer);
  FOR_RANGE (i, 2) PUSH(b->c, loop.arguments, pick(m, *pool));
  PUSH(b->c, loop.arguments, pair(m, *pool));
  builder_begin_region(b, &loop);
  const Value *iteration = builder_parameter(b, (Value){.name = "i"});
  if (loop.control.conditional) {
    builder_parameter(b, (Value){.name = "going"});
    builder_output(b, NULL, apply(m, "Less", iteration, number(m, 0, 3)));
  }
  ValueList carried = {0};
  FOR_RANGE (i, 3) add_to_pool(m, &carried, builder_parameter(b, (Value){.name = "carried"}));
  ValueList inside = LIST_OF(b->c, ValueList, pick(m, *pool));
  APPEND(b->c, inside, carried);
  inside = add_steps(m, inside, iteration, depth + 1);
  builder_output(b, NULL, apply(m, "Add", LAST(inside), carried.items[0]));
  builder_output(b, NULL, pick(m, carried)); // the same again, or another's
  builder_output(b, NULL, pair(m, inside));
  builder_end_region(b, &loop);
  finish(m, loop, 3 + loop.control.conditional, pool);
}

// One that lies column by column, once layouts are chosen.
static const Value *transposed_product(Maker *m, const Value *x) {
  const Value *product = apply(m, "MatMul", m->weights, apply(m, "Transpose", x, NULL));
  return apply(m, "Transpose", apply(m, "Tanh", product, NULL), NULL);
}

static void add_step(Maker *m, ValueList *pool, const Value *integer, int depth) {
  Context *c = m->b->c;
  const Value *y = pick(m, *pool), *x = LAST(*pool);
  int64_t kind = random_between(m->random, 0, depth < DEEPEST ? 7 : 3);
  if (kind == 0) PUSH(c, *pool, apply(m, "Tanh", apply(m, "Add", x, y), NULL));
  if (kind == 1) PUSH(c, *pool, transposed_product(m, y));
  if (kind == 2) PUSH(c, *pool, apply(m, "MatMul", x, apply(m, "Neg", m->weights, NULL)));
  if (kind == 3 && m->callee) {
    ValueList arguments = LIST_OF(c, ValueList, pair(m, *pool), integer);
    add_to_pool(m, pool,
                add(m, (Binding){BINDING_CALL, .arguments = arguments, .callee = m->callee}));
  }
  if (kind == 4 || kind == 5) add_branch(m, pool, integer, depth);
  if (kind >= 6) add_loop(m, pool, integer, depth);
}

static ValueList add_steps(Maker *m, ValueList pool, const Value *integer, int depth) {
  for (int64_t steps = random_between(m->random, !depth * 2, 3); steps--;)
    add_step(m, &pool, integer, depth);
  return pool;
}

static void add_function(Maker *m, const char *name, const char *size) {
  Builder *b = m->b;
  Context *c = b->c;
  builder_begin_graph(b, name);
  m->rows = expr_index_variable(c, size);
  builder_symbol(b, (Symbol){.variable = m->rows, .high = INT64_MAX});
  const Type *type =
      type_tensor(c, DTYPE_FLOAT32, LIST_OF(c, ExprList, m->rows, expr_index(c, WIDTH)));
  if (!m->callee) type = type_tuple(c, LIST_OF(c, TypeList, type, type));
  const Value *x = builder_parameter(b, (Value){.name = "x", .type = type});
  const Value *integer = builder_parameter(
      b, (Value){.name = "k", .type = type_tensor(c, DTYPE_INT64, (ExprList){0})});
  ValueList pool = {0};
  add_to_pool(m, &pool, x);
  pool = add_steps(m, pool, integer, m->callee ? 0 : DEEPEST - 1);
  EXPECT(c, pool.items);
  if (m->callee) builder_output(b, "last", LAST(pool));
  builder_output(b, "pair", pair(m, SLICE(pool, pool.count / 2, pool.count)));
  builder_end_graph(b);
}

static const Module *random_module(Context *c, Random *random) {
  Maker m = {builder_create(c), random, .callee = NULL};
  float *weights = NEW_ARRAY(c, float, WIDTH *WIDTH);
  FOR_RANGE (i, WIDTH * WIDTH) weights[i] = (float)random_real(random) / 2;
  const Expr *width = expr_index(c, WIDTH);
  m.weights = builder_data(m.b, "w", DTYPE_FLOAT32, LIST_OF(c, ExprList, width, width), weights);
  add_function(&m, "helper", "m");
  m.callee = LAST(m.b->module.graphs);
  add_function(&m, "main", "n");
  return builder_finish(m.b);
}

static void assert_same_outputs(Context *c, const Module *actual, const Module *expected) {
  FOR_EACH (sizes, LIST_OF(c, StringList, "0", "1", "4", "5")) {
    uint64_t seed = (uint64_t)*sizes;
    assert_arrays_close(run_graph(c, LAST(actual->graphs), sizes, seed),
                        run_graph(c, LAST(expected->graphs), sizes, seed), 1e-4);
  }
}

static void check_seed(Context *c, void *data) {
  int seed = *(int *)data;
  const Module *original = random_module(c, &(Random){seed}), *module = original;
  verify_module(c, original, ERROR_INTERNAL);
  module = assert_round_trip(c, module);
  PassContext context = {.c = c, .target = target_parse(c, "x86-64-v3"), .level = seed % 4};
  FOR_EACH (row, pipeline_standard(c).rows) {
    if (!pass_is_enabled(&context, row.pass)) continue;
    module = pass_run(&context, row.pass, module);
    verify_module(c, module, ERROR_INTERNAL);
    // Passes over kernels leave the graphs' text alone, and have tests of their own.
    if (!row.pass->on_kernel) module = assert_round_trip(c, module);
  }
  assert_same_outputs(c, module, original);
}

static void the_pipeline_keeps_the_meaning_of_random_regions(void **state) {
  (void)state;
  FOR_RANGE (seed, 40) test_with_data(check_seed, &seed);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(the_pipeline_keeps_the_meaning_of_random_regions));
}
