// The domain ai.onnx.ml. Its attributes become tables, and forest.tns, predictors.tns and
// features.tns do the work.
#include <inttypes.h>

#include "ir/strings.h"
#include "ops/forest.h"

static Column required(const Tables *t, const char *names) {
  Column column = tables_column(t, names);
  if (!column.count)
    fail(t->c, ERROR_INVALID, "it needs one of %s",
         join(t->c, string_split(t->c, names, " "), ", "));
  return column;
}

static bool takes_strings(const Tables *t) {
  return t->call->arguments.items[0]->type->element == DTYPE_STRING;
}

static void svm_tables(Tables *t) {
  Column counts = tables_column(t, "vectors_per_class");
  Column starts = column_create(t->c, "starts", DTYPE_INT64, counts.count + 1);
  FOR_RANGE (i, counts.count) {
    int64_t count = counts.items[i].integer;
    if (count < 0 || count > INT32_MAX)
      fail(t->c, ERROR_INVALID, "'vectors_per_class' holds %" PRId64 ", which is no count", count);
    starts.items[i + 1].integer = starts.items[i].integer + count;
  }
  tables_add(t, "starts", starts);
  tables_add_integer(t, "vectors", LAST(starts).integer);
  tables_of_lists(t);
}

static Scalar default_value(const Tables *t, DType type) {
  Column given = tables_column(t, "default_tensor");
  if (given.count == 1 && given.type == type) return given.items[0];
  if (given.count)
    fail(t->c, ERROR_INVALID, "'default_tensor' must be one %s, like the values", dtype_name(type));
  if (type == DTYPE_STRING)
    return string_handle(t->c, attribute_find(t->attributes, "default_string")->string);
  if (dtype_is_float(type))
    return (Scalar){.real = attribute_find(t->attributes, "default_float")->real};
  return (Scalar){.integer = tables_integer(t, "default_int64")};
}

static void add_encoder(Tables *t, Column keys, Column values, bool last_wins) {
  column_check_length(t->c, values, keys);
  Column with_default = column_create(t->c, "values", values.type, values.count + 1);
  FOR_RANGE (i, values.count) with_default.items[i] = values.items[i];
  LAST(with_default) = default_value(t, values.type);
  tables_add(t, "values", with_default);
  tables_add_dictionary(t, "label", keys, last_wins);
}

// The input's type says which way these go.
static void add_two_way_encoder(Tables *t, Column strings, Column integers) {
  bool forwards = takes_strings(t);
  add_encoder(t, forwards ? strings : integers, forwards ? integers : strings, true);
}

static void category_tables(Tables *t) {
  Column strings = required(t, "cats_strings");
  add_two_way_encoder(t, strings, required(t, "cats_int64s"));
}

static void class_tables(Tables *t) {
  Column strings = required(t, "classes_strings");
  Column positions = column_create(t->c, "positions", DTYPE_INT64, strings.count);
  FOR_RANGE (i, strings.count) positions.items[i].integer = i;
  add_two_way_encoder(t, strings, positions);
}

static void label_tables(Tables *t) {
  Column keys = required(t, "keys_int64s keys_floats keys_strings keys_tensor");
  Column values = required(t, "values_int64s values_floats values_strings values_tensor");
  add_encoder(t, keys, values, t->call->call.op->since >= 4);
}

static void one_hot_tables(Tables *t) {
  Column categories = required(t, "cats_int64s cats_strings");
  tables_add_integer(t, "categories", categories.count);
  tables_add_dictionary(t, "category", categories, true);
}

static void vocabulary_tables(Tables *t) {
  Column words = required(t, "int64_vocabulary string_vocabulary");
  tables_add_integer(t, "words", words.count);
  tables_add_dictionary(t, "word", words, true);
}

#define TRANSFORM "post_transform='NONE'|'SOFTMAX'|'LOGISTIC'|'SOFTMAX_ZERO'|'PROBIT'"
#define LABELS(integers) "classlabels_" integers ": ints=None, classlabels_strings: strs=None"
#define LINEAR "x: number, *, coefficients: floats, intercepts: floats=None, " TRANSFORM
#define LINEAR_CLASSIFIER LINEAR ", multi_class=0, " LABELS("ints")
#define SVM                                                                                        \
  "x: number, *, coefficients: floats, rho: floats, support_vectors: floats=None, "                \
  "kernel_type='LINEAR'|'POLY'|'RBF'|'SIGMOID', kernel_params: floats=None, " TRANSFORM
#define SVM_CLASSIFIER                                                                             \
  SVM ", vectors_per_class: ints=None, prob_a: floats=None, prob_b: floats=None, " LABELS("ints")

#define BRANCHES                                                                                   \
  "nodes_featureids: ints, nodes_truenodeids: ints, nodes_falsenodeids: ints, "                    \
  "nodes_missing_value_tracks_true: ints=None"
#define TREES(kind)                                                                                \
  "*, nodes_treeids: ints, nodes_nodeids: ints, nodes_modes: strs, nodes_values: floats=None, "    \
  "nodes_hitrates: floats=None, " BRANCHES ", " kind "_treeids: ints, " kind                       \
  "_nodeids: ints, " kind "_ids: ints, " kind                                                      \
  "_weights: floats=None, base_values: floats=None, " TRANSFORM
#define TENSORS(kind)                                                                              \
  "nodes_values_as_tensor: real=None, nodes_hitrates_as_tensor: real=None, " kind                  \
  "_weights_as_tensor: real=None, base_values_as_tensor: real=None, "
#define CLASSIFIER(tensors) "x: number, " tensors TREES("class") ", " LABELS("int64s")
#define REGRESSOR(tensors)                                                                         \
  "x: number, " tensors TREES("target") ", n_targets=1, "                                          \
                                        "aggregate_function='SUM'|'AVERAGE'|'MIN'|'MAX'"
#define ENSEMBLE                                                                                   \
  "x: real, nodes_modes: integer=None, nodes_splits: real=None, leaf_weights: real=None, "         \
  "membership_values: real=None, nodes_hitrates: real=None, *, tree_roots: ints, " BRANCHES        \
  ", nodes_trueleafs: ints, nodes_falseleafs: ints, leaf_targetids: ints, n_targets=1, "           \
  "aggregate_function=1, post_transform=0"

#define DEFAULTS "default_int64=-1, default_string='_Unused'"
#define CATEGORIES "x, *, cats_int64s: ints=None, cats_strings: strs=None"
#define ENCODER(tensors)                                                                           \
  "x, " tensors "*, keys_int64s: ints=None, keys_floats: floats=None, keys_strings: strs=None, "   \
  "values_int64s: ints=None, values_floats: floats=None, values_strings: strs=None, "              \
  "default_float=-0.0, " DEFAULTS
#define ENCODER_TENSORS "keys_tensor: any=None, values_tensor: any=None, default_tensor: any=None, "
#define IMPUTER                                                                                    \
  "x: number, *, imputed_value_floats: floats=None, imputed_value_int64s: ints=None, "             \
  "replaced_value_float=0.0, replaced_value_int64=0"
#define CAST_MAP                                                                                   \
  "x, keys: integer, *, cast_to='TO_FLOAT'|'TO_INT64'|'TO_STRING', map_form='DENSE'|'SPARSE', "    \
  "max_map=1"
#define VOCABULARY "x, keys: any, *, int64_vocabulary: ints=None, string_vocabulary: strs=None"

#define ML(name, since, signature, function, make)                                                 \
  { "ai.onnx.ml." name, since, signature, .graph = (function), .tables = (make) }

// clang-format off
const Operator machine_learning_operators[] = {
  ML("TreeEnsemble",           5, ENSEMBLE,                      "tree_ensemble",     forest_ensemble_tables),
  ML("TreeEnsembleClassifier", 1, CLASSIFIER(""),                "tree_classifier",   forest_classifier_tables),
  ML("TreeEnsembleClassifier", 3, CLASSIFIER(TENSORS("class")),  "tree_classifier",   forest_classifier_tables),
  ML("TreeEnsembleRegressor",  1, REGRESSOR(""),                 "tree_regressor",    forest_regressor_tables),
  ML("TreeEnsembleRegressor",  3, REGRESSOR(TENSORS("target")),  "tree_regressor",    forest_regressor_tables),
  ML("LinearClassifier",       1, LINEAR_CLASSIFIER,             "linear_classifier", tables_of_lists),
  ML("LinearRegressor",        1, LINEAR ", targets=1",          "linear_regressor",  tables_of_lists),
  ML("SVMClassifier",          1, SVM_CLASSIFIER,                "svm_classifier",    svm_tables),
  ML("SVMRegressor",           1, SVM ", n_supports=0, one_class=0", "svm_regressor", tables_of_lists),

  ML("CategoryMapper", 1, CATEGORIES ", " DEFAULTS,                  "label_encoder",   category_tables),
  ML("LabelEncoder",   1, "x, *, classes_strings: strs, " DEFAULTS,  "label_encoder",   class_tables),
  ML("LabelEncoder",   2, ENCODER(""),                               "label_encoder",   label_tables),
  ML("LabelEncoder",   4, ENCODER(ENCODER_TENSORS),                  "label_encoder",   label_tables),
  ML("OneHotEncoder",  1, CATEGORIES ", zeros=1",                    "one_hot_encoder", one_hot_tables),

  ML("ArrayFeatureExtractor", 1, "x, indices: integer",                       "array_feature_extractor", NULL),
  ML("Binarizer",             1, "x: number, *, threshold=0.0",               "binarizer",          NULL),
  ML("FeatureVectorizer",     1, "*inputs: number, inputdimensions: ints",    "feature_vectorizer", NULL),
  ML("Imputer",               1, IMPUTER,                                     "imputer",            tables_of_lists),
  ML("Normalizer",            1, "x: number, *, norm='MAX'|'L1'|'L2'",        "normalizer",         NULL),
  ML("Scaler",                1, "x: number, *, offset: floats=None, scale: floats=None", "scaler", tables_of_lists),

  ML("CastMap",        1, CAST_MAP,                          "cast_map",        NULL),
  ML("DictVectorizer", 1, VOCABULARY,                        "dict_vectorizer", vocabulary_tables),
  ML("ZipMap",         1, "x: real, *, " LABELS("int64s"),   "zip_map",         tables_of_lists),
  {0},
};
// clang-format on
