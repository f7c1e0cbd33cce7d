// Ensembles of decision trees. forest_read.c makes one form of ONNX's two, and forest_layout.c the
// tables that forest.tns walks.
#ifndef TENON_OPS_FOREST_H
#define TENON_OPS_FOREST_H

#include "ops/tables.h"

// In the order of TreeEnsemble's numbers.
typedef enum Test {
  TEST_LEQ,
  TEST_LT,
  TEST_GTE,
  TEST_GT,
  TEST_EQ,
  TEST_NEQ,
  TEST_MEMBER,
  TEST_LEAF
} Test;
typedef enum Aggregate { AGGREGATE_AVERAGE, AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX } Aggregate;

typedef struct Vote {
  int target;
  double weight;
} Vote;

typedef struct TreeNode {
  Test test;
  bool missing_passes; // a NaN
  int feature;
  int passed, failed; // its children, as positions in the forest; several nodes may share one
  double threshold;
  RealList members;
  LIST(Vote) votes;
} TreeNode;

typedef struct Forest {
  LIST(TreeNode) nodes;
  IntegerList roots;
  int targets;
  Aggregate aggregate;
} Forest;

// The `tables` of the three operators.
void forest_classifier_tables(Tables *t);
void forest_regressor_tables(Tables *t);
void forest_ensemble_tables(Tables *t);

// Adds the parameters of `forest_scores`, for features of type float32 or float64. The forest has
// no cycle, and is of no use afterwards.
void forest_lay_out(Tables *t, Forest *forest, DType type);

#endif
