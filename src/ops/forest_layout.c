// Lays a forest out so that one step, with no branch in it, serves every kind of node:
//
//   feature, bound, next, flip = nodes[at]
//   at = next - (x[feature] ^ flip <= bound)
//
// A node's children are neighbours, and the roots come first. `flip` is 0 or a float's sign bit: a
// NaN fails every test, so a node that lets it pass tests the opposite, of the negated feature. A
// set becomes a binary search. A leaf's bound is NaN, so it leads to itself; its `flip` is its row
// of `votes`, which holds the weights of a run of targets that starts at its item of `firsts`.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "ops/forest.h"

enum { FEATURE, BOUND, NEXT, FLIP, FIELDS };
enum { LANES = 8 }; // walks at once: enough to hide the latency of the second-level cache
enum { MAX_ELEMENTS = 1 << 28 };

// The bound that holds exactly the numbers below `value`. NaN holds none.
static double below(double value) { return value == -INFINITY ? NAN : nextafter(value, -INFINITY); }

static int compare_reals(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static int add_node(Context *c, Forest *forest, TreeNode node) {
  PUSH(c, forest->nodes, node);
  return forest->nodes.count - 1;
}

// Each member cuts the numbers twice, just below it and at it. This finds which of the pieces from
// `low` to `high` holds the feature; the odd ones are the members.
static int add_search(Context *c, Forest *forest, const TreeNode *set, int low, int high) {
  if (low == high) return low % 2 ? set->passed : set->failed;
  int cut = (low + high) / 2;
  double member = set->members.items[cut / 2];
  TreeNode node = {cut % 2 ? TEST_LEQ : TEST_LT, .feature = set->feature, .threshold = member};
  node.passed = add_search(c, forest, set, low, cut);
  node.failed = add_search(c, forest, set, cut + 1, high);
  return add_node(c, forest, node);
}

// Leaves only the four tests of order.
static void replace_set(Context *c, Forest *forest, int position) {
  TreeNode set = forest->nodes.items[position];
  if (set.test != TEST_MEMBER && !isnan(set.threshold)) PUSH(c, set.members, set.threshold);
  if (set.members.count)
    qsort(set.members.items, (size_t)set.members.count, sizeof(double), compare_reals);
  if (set.test == TEST_NEQ) // a NaN differs from everything
    set = (TreeNode){TEST_EQ, false, set.feature, set.failed, set.passed, .members = set.members};
  int search = add_search(c, forest, &set, 0, 2 * set.members.count);
  forest->nodes.items[position] = set.members.count && !set.missing_passes
                                      ? forest->nodes.items[search]
                                      : (TreeNode){TEST_LEQ,
                                                   false,
                                                   set.feature,
                                                   search,
                                                   set.missing_passes ? set.passed : set.failed,
                                                   .threshold = INFINITY};
}

// The test `x <= bound`, or `-x <= bound`.
typedef struct Step {
  bool negates;
  double bound;
  int passed, failed;
} Step;

static Step step_of(const TreeNode *node) {
  bool negates = node->test == TEST_GTE || node->test == TEST_GT;
  double bound = negates ? -node->threshold : node->threshold;
  if (node->test == TEST_LT || node->test == TEST_GT) bound = below(bound);
  if (!node->missing_passes) return (Step){negates, bound, node->passed, node->failed};
  return (Step){!negates, isnan(bound) ? INFINITY : below(-bound), node->failed, node->passed};
}

// Rounding down keeps the test's outcome for every float32.
static int64_t bound_bits(DType type, double bound) {
  if (type == DTYPE_FLOAT64) return (Scalar){.real = bound}.integer;
  float single = (float)bound;
  if (single > bound) single = nextafterf(single, -INFINITY);
  int32_t bits;
  memcpy(&bits, &single, sizeof bits);
  return bits;
}

// Leaves with equal votes share a row, so a forest of pure leaves has one for each class.
typedef struct Ballots {
  Context *c;
  const Forest *forest;
  int width;
  Column votes, firsts;
  Set rows;
} Ballots;

typedef struct Ballot {
  const Scalar *weights;
  int width, first, row;
} Ballot;

static bool same_ballot(const void *stored, const void *candidate) {
  const Ballot *a = stored, *b = candidate;
  size_t size = (size_t)a->width * sizeof(Scalar);
  return a->first == b->first && !memcmp((const char *)a->weights, (const char *)b->weights, size);
}

static int first_target(const TreeNode *leaf, int limit) {
  FOR_EACH (vote, leaf->votes) limit = (int)integer_min(limit, vote.target);
  return limit;
}

static Ballots ballots_create(Context *c, const Forest *forest, DType type) {
  int width = 1, leaves = 0;
  FOR_EACH (node, forest->nodes) {
    if (node.test != TEST_LEAF) continue;
    int first = first_target(&node, forest->targets);
    FOR_EACH (vote, node.votes) width = (int)integer_max(width, vote.target - first + 1);
    leaves++;
  }
  if ((int64_t)leaves * width > MAX_ELEMENTS)
    fail(c, ERROR_UNSUPPORTED, "more than 2^28 weights in the leaves of a forest");
  Ballots ballots = {c, forest, width, column_create(c, "votes", type, leaves * width),
                     .firsts = column_create(c, "firsts", DTYPE_INT32, leaves)};
  ballots.votes.count = ballots.firsts.count = 0;
  return ballots;
}

// A minimum or a maximum has NaN where there is no vote.
static int ballot_row(Ballots *b, const TreeNode *leaf) {
  Aggregate aggregate = b->forest->aggregate;
  Scalar *weights = b->votes.items + b->votes.count;
  Ballot ballot = {weights, b->width, first_target(leaf, b->forest->targets - b->width),
                   b->firsts.count};
  FOR_RANGE (i, b->width) weights[i].real = aggregate >= AGGREGATE_MIN ? NAN : 0;
  FOR_EACH (vote, leaf->votes) {
    if (aggregate >= AGGREGATE_MIN && isnan(vote.weight))
      fail(b->c, ERROR_UNSUPPORTED, "a leaf's weight of NaN, under MIN or MAX");
    double *weight = &weights[vote.target - ballot.first].real;
    *weight = aggregate == AGGREGATE_MIN   ? fmin(*weight, vote.weight)
              : aggregate == AGGREGATE_MAX ? fmax(*weight, vote.weight)
                                           : *weight + vote.weight;
  }
  uint64_t hash = hash_bytes((uint64_t)ballot.first, weights, (size_t)b->width * sizeof *weights);
  const Ballot *equal = set_find(&b->rows, hash, same_ballot, &ballot);
  if (equal) return equal->row;
  set_add(b->c, &b->rows, hash, CLONE(b->c, &ballot));
  b->votes.count += b->width;
  b->firsts.items[b->firsts.count++].integer = ballot.first;
  return ballot.row;
}

// Breadth first, so that the upper levels, which every row reads, lie together. Gives the node at
// each place of the table, and sets each branch's `next`, and each leaf's row.
static IntegerList arrange(const Forest *forest, Ballots *ballots, int *links) {
  IntegerList order = forest->roots;
  bool *seen = NEW_ARRAY(ballots->c, bool, forest->nodes.count);
  FOR_RANGE (place, order.count) {
    int64_t position = order.items[place];
    const TreeNode *node = &forest->nodes.items[position];
    if (seen[position]) continue;
    seen[position] = true;
    links[position] = node->test == TEST_LEAF ? ballot_row(ballots, node) : order.count + 1;
    if (node->test == TEST_LEAF) continue;
    PUSH(ballots->c, order, step_of(node).passed);
    PUSH(ballots->c, order, step_of(node).failed);
  }
  return order;
}

// Trees that give no vote fill the last group.
static void add_groups(Tables *t, Forest *forest) {
  int trees = forest->roots.count, group = 1;
  while (group < trees && group < LANES) group *= 2;
  int blank = add_node(t->c, forest, (TreeNode){.test = TEST_LEAF});
  while (!forest->roots.count || forest->roots.count % group) PUSH(t->c, forest->roots, blank);
  tables_add_integer(t, "trees", trees);
  tables_add_integer(t, "trees_at_once", group);
  tables_add_integer(t, "rows_at_once", LANES / group);
}

void forest_lay_out(Tables *t, Forest *forest, DType type) {
  Context *c = t->c;
  FOR_RANGE (i, forest->nodes.count) {
    Test test = forest->nodes.items[i].test;
    if (test >= TEST_EQ && test <= TEST_MEMBER) replace_set(c, forest, i);
  }
  add_groups(t, forest);
  if (forest->nodes.count > MAX_ELEMENTS / FIELDS)
    fail(c, ERROR_UNSUPPORTED, "more than 2^26 nodes in a forest");
  Ballots ballots = ballots_create(c, forest, type);
  int *links = NEW_ARRAY(c, int, forest->nodes.count), features = 1;
  IntegerList order = arrange(forest, &ballots, links);

  DType word = type == DTYPE_FLOAT64 ? DTYPE_UINT64 : DTYPE_UINT32;
  Column nodes = column_create(c, "nodes", word, order.count * FIELDS);
  FOR_RANGE (place, order.count) {
    const TreeNode *node = &forest->nodes.items[order.items[place]];
    int link = links[order.items[place]];
    bool is_leaf = node->test == TEST_LEAF;
    Step step = step_of(node);
    Scalar *fields = &nodes.items[(int64_t)place * FIELDS];
    fields[FEATURE].integer = node->feature;
    fields[BOUND].integer = bound_bits(type, is_leaf ? NAN : step.bound);
    fields[NEXT].integer = is_leaf ? place : link;
    fields[FLIP].integer = is_leaf ? link : step.negates ? bound_bits(type, -0.0) : 0;
    features = (int)integer_max(features, node->feature + 1);
  }
  tables_add_rows(t, "nodes", nodes, FIELDS);
  tables_add_rows(t, "votes", ballots.votes, ballots.width);
  tables_add(t, "firsts", ballots.firsts);
  tables_add_integer(t, "features", features);
  tables_add_integer(t, "targets", forest->targets);
  tables_add_integer(t, "aggregate", forest->aggregate);
}
