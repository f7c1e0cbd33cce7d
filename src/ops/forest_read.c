// Reads a forest out of a call's attributes, and trusts none of them.
#include <inttypes.h>
#include <math.h>

#include "ir/spell.h"
#include "ops/forest.h"

static const char *const test_names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
static const char *const aggregate_names[] = {"AVERAGE", "SUM", "MIN", "MAX"};

// A column that has an item for each of `model`'s.
static Column beside(const Tables *t, const char *names, Column model) {
  Column column = tables_column(t, names);
  column_check_length(t->c, column, model);
  return column;
}

static int item_below(Context *c, Column column, int position, int limit) {
  int64_t item = column.items[position].integer;
  if (item < 0 || item >= limit)
    fail(c, ERROR_INVALID, "item %d of '%s' is %" PRId64 "; it must be from 0 to %d", position,
         column.name, item, limit - 1);
  return (int)item;
}

static int integer_between(const Tables *t, const char *name, int least, int most) {
  int64_t integer = tables_integer(t, name);
  if (integer < least || integer > most)
    fail(t->c, ERROR_INVALID, "'%s' is %" PRId64 "; it must be from %d to %d", name, integer, least,
         most);
  return (int)integer;
}

// What both forms say about a node, but for its children.
static void read_tests(const Tables *t, Forest *forest, Column tests, const char *thresholds) {
  Column features = beside(t, "nodes_featureids", tests), values = beside(t, thresholds, tests);
  Column missing = tables_column(t, "nodes_missing_value_tracks_true");
  if (missing.count) column_check_length(t->c, missing, tests);
  FOR_RANGE (i, tests.count) {
    TreeNode node = {(Test)tests.items[i].integer, missing.count && missing.items[i].integer,
                     .threshold = column_real(values, i)};
    if (node.test != TEST_LEAF) node.feature = item_below(t->c, features, i, INT32_MAX);
    PUSH(t->c, forest->nodes, node);
  }
}

// Takes away nodes that have no parent left. Any that stay lie on a cycle, or below one.
static void check_for_cycles(Context *c, const Forest *forest) {
  int *parents = NEW_ARRAY(c, int, forest->nodes.count);
  FOR_EACH (node, forest->nodes)
    if (node.test != TEST_LEAF) parents[node.passed]++, parents[node.failed]++;
  IntegerList orphans = {0};
  FOR_RANGE (i, forest->nodes.count)
    if (!parents[i]) PUSH(c, orphans, i);
  FOR_RANGE (i, orphans.count) {
    const TreeNode *node = &forest->nodes.items[orphans.items[i]];
    if (node->test == TEST_LEAF) continue;
    if (!--parents[node->passed]) PUSH(c, orphans, node->passed);
    if (!--parents[node->failed]) PUSH(c, orphans, node->failed);
  }
  FOR_RANGE (i, forest->nodes.count)
    if (parents[i])
      fail(c, ERROR_INVALID, "a tree has a cycle, which leads to the node at position %d", i);
}

static void finish(Tables *t, Forest *forest) {
  check_for_cycles(t->c, forest);
  bool is_double = t->call->arguments.items[0]->type->element == DTYPE_FLOAT64;
  forest_lay_out(t, forest, is_double ? DTYPE_FLOAT64 : DTYPE_FLOAT32);
}

// The older form: a node is a leaf or a branch, and goes by its tree's number and its own.

typedef struct NodeName {
  int64_t tree, id;
} NodeName;

typedef struct Directory {
  NodeName *names; // by position
  Set nodes, trees;
} Directory;

static bool same_tree(const void *stored, const void *candidate) {
  return ((const NodeName *)stored)->tree == ((const NodeName *)candidate)->tree;
}

static bool same_node(const void *stored, const void *candidate) {
  return same_tree(stored, candidate) &&
         ((const NodeName *)stored)->id == ((const NodeName *)candidate)->id;
}

static uint64_t hash_node(NodeName name) {
  return hash_mix(hash_mix(0, (uint64_t)name.tree), (uint64_t)name.id);
}

// A tree's root is the first of its nodes.
static Directory read_names(Context *c, Forest *forest, Column trees, Column ids) {
  Directory directory = {.names = NEW_ARRAY(c, NodeName, trees.count)};
  FOR_RANGE (i, trees.count) {
    NodeName *name = &directory.names[i];
    *name = (NodeName){trees.items[i].integer, ids.items[i].integer};
    if (set_find(&directory.nodes, hash_node(*name), same_node, name))
      fail(c, ERROR_INVALID, "tree %" PRId64 " has two nodes numbered %" PRId64, name->tree,
           name->id);
    set_add(c, &directory.nodes, hash_node(*name), name);
    uint64_t hash = hash_mix(0, (uint64_t)name->tree);
    if (set_find(&directory.trees, hash, same_tree, name)) continue;
    set_add(c, &directory.trees, hash, name);
    PUSH(c, forest->roots, i);
  }
  return directory;
}

static int find_node(Context *c, const Directory *directory, Column trees, Column ids, int i) {
  NodeName name = {trees.items[i].integer, ids.items[i].integer};
  const NodeName *found = set_find(&directory->nodes, hash_node(name), same_node, &name);
  if (!found)
    fail(c, ERROR_INVALID, "item %d of '%s' is %" PRId64 ", but tree %" PRId64 " has no such node",
         i, ids.name, name.id, name.tree);
  return (int)(found - directory->names);
}

static Column read_named_tests(const Tables *t) {
  Context *c = t->c;
  NameList names = {0}, modes = attribute_find(t->attributes, "nodes_modes")->strings;
  FOR_RANGE (test, COUNT_OF(test_names)) PUSH(c, names, name_of(c, test_names[test]));
  Column tests = column_create(c, "nodes_modes", DTYPE_INT64, modes.count);
  FOR_RANGE (i, modes.count) {
    int test = INDEX_OF(names, modes.items[i]);
    if (test < 0 || test == TEST_MEMBER)
      fail(c, ERROR_INVALID,
           "'nodes_modes' holds %s; it must be LEAF, or BRANCH_ and LEQ, LT, GTE, GT, EQ or NEQ",
           spell_string(c, modes.items[i]));
    tests.items[i].integer = test;
  }
  return tests;
}

// The votes' attributes start with `kind`. Those for a branch count for nothing.
static void read_named_nodes(const Tables *t, Forest *forest, const char *kind) {
  Context *c = t->c;
  Column tests = read_named_tests(t), trees = beside(t, "nodes_treeids", tests);
  read_tests(t, forest, tests, "nodes_values nodes_values_as_tensor");
  if (!forest->nodes.items) fail(c, ERROR_INVALID, "'nodes_modes' is empty; a tree has a node");
  Directory directory = read_names(c, forest, trees, beside(t, "nodes_nodeids", tests));
  Column passed = beside(t, "nodes_truenodeids", tests);
  Column failed = beside(t, "nodes_falsenodeids", tests);
  FOR_RANGE (i, tests.count) {
    TreeNode *node = &forest->nodes.items[i];
    if (node->test == TEST_LEAF) continue;
    node->passed = find_node(c, &directory, trees, passed, i);
    node->failed = find_node(c, &directory, trees, failed, i);
  }
  Column targets = tables_column(t, format(c, "%s_ids", kind));
  Column weights = beside(t, format(c, "%1$s_weights %1$s_weights_as_tensor", kind), targets);
  Column ids = beside(t, format(c, "%s_nodeids", kind), targets);
  trees = beside(t, format(c, "%s_treeids", kind), targets);
  FOR_RANGE (i, targets.count) {
    TreeNode *node = &forest->nodes.items[find_node(c, &directory, trees, ids, i)];
    PUSH(c, node->votes,
         (Vote){item_below(c, targets, i, forest->targets), column_real(weights, i)});
  }
}

static void add_base(Tables *t) {
  Column base = tables_column(t, "base_values base_values_as_tensor");
  if (base.count) tables_add(t, "base", base);
}

// Two classes often have votes for only one, which is then `lone_class`; otherwise that is -1.
static void describe_votes(Tables *t, Forest *forest) {
  bool voted[2] = {false, false}, negative = false;
  FOR_EACH (node, forest->nodes)
    FOR_EACH (vote, node.votes) {
      voted[vote.target > 0] = true;
      negative |= vote.weight < 0;
    }
  int lone_class = forest->targets == 2 && voted[0] != voted[1] ? voted[1] : -1;
  if (lone_class == 0) forest->targets = 1;
  tables_add_integer(t, "lone_class", lone_class);
  tables_add_integer(t, "negative_votes", negative);
}

void forest_classifier_tables(Tables *t) {
  Column labels = tables_column(t, "classlabels_int64s classlabels_strings");
  if (!labels.count)
    fail(t->c, ERROR_INVALID, "there is no 'classlabels_int64s' or 'classlabels_strings'");
  Forest forest = {.targets = labels.count, .aggregate = AGGREGATE_SUM};
  read_named_nodes(t, &forest, "class");
  describe_votes(t, &forest);
  tables_add(t, "labels", labels);
  add_base(t);
  finish(t, &forest);
}

void forest_regressor_tables(Tables *t) {
  Forest forest = {.targets = integer_between(t, "n_targets", 1, INT32_MAX)};
  const char *aggregate = attribute_find(t->attributes, "aggregate_function")->string;
  while (!string_equal(aggregate_names[forest.aggregate], aggregate)) forest.aggregate++;
  read_named_nodes(t, &forest, "target");
  add_base(t);
  finish(t, &forest);
}

// The newer form: branches and leaves are in lists of their own, and go by their positions.

// Each set ends with a NaN; the last one need not.
static void read_members(const Tables *t, Forest *forest) {
  Column values = tables_column(t, "membership_values");
  int next = 0;
  FOR_RANGE (i, forest->nodes.count) {
    TreeNode *node = &forest->nodes.items[i];
    if (node->test != TEST_MEMBER) continue;
    if (next >= values.count)
      fail(t->c, ERROR_INVALID, "'membership_values' has no set for the node at position %d", i);
    for (; next < values.count && !isnan(column_real(values, next)); next++)
      PUSH(t->c, node->members, column_real(values, next));
    next++;
  }
}

static int child_of(Context *c, Column are_leaves, Column ids, int position, int leaves) {
  if (are_leaves.items[position].integer) return ids.count + item_below(c, ids, position, leaves);
  return item_below(c, ids, position, ids.count);
}

void forest_ensemble_tables(Tables *t) {
  Context *c = t->c;
  Forest forest = {.targets = integer_between(t, "n_targets", 1, INT32_MAX)};
  forest.aggregate = (Aggregate)integer_between(t, "aggregate_function", 0, AGGREGATE_MAX);
  Column tests = tables_column(t, "nodes_modes"), roots = tables_column(t, "tree_roots");
  FOR_RANGE (i, tests.count) item_below(c, tests, i, TEST_LEAF);
  FOR_RANGE (i, roots.count) PUSH(c, forest.roots, item_below(c, roots, i, tests.count));
  read_tests(t, &forest, tests, "nodes_splits");
  read_members(t, &forest);

  Column targets = tables_column(t, "leaf_targetids"), weights = beside(t, "leaf_weights", targets);
  Column passed = beside(t, "nodes_truenodeids", tests);
  Column failed = beside(t, "nodes_falsenodeids", tests);
  Column passed_leaves = beside(t, "nodes_trueleafs", tests);
  Column failed_leaves = beside(t, "nodes_falseleafs", tests);
  FOR_RANGE (i, tests.count) {
    forest.nodes.items[i].passed = child_of(c, passed_leaves, passed, i, targets.count);
    forest.nodes.items[i].failed = child_of(c, failed_leaves, failed, i, targets.count);
  }
  FOR_RANGE (i, targets.count) {
    TreeNode leaf = {.test = TEST_LEAF};
    PUSH(c, leaf.votes, (Vote){item_below(c, targets, i, forest.targets), column_real(weights, i)});
    PUSH(c, forest.nodes, leaf);
  }
  finish(t, &forest);
}
