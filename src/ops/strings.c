// Operators on the text of strings; strings.tns composes them. Those that only move or compare
// elements need nothing from here, since they work on handles.
#include <string.h>

#include "ops/definition.h"
#include "ops/tables.h"

static ExprList shape_of_first(Definition *d) { return call_tensors(d).items[0].shape; }

static void give_strings(Definition *d) { call_yield_external(d, DTYPE_STRING, shape_of_first(d)); }
static void give_integers(Definition *d) { call_yield_external(d, DTYPE_INT64, shape_of_first(d)); }

// The function reads as many elements of one as of the other.
static void concat(Definition *d) {
  require_shape(d, "b", call_tensor(d, "b"), shape_of_first(d));
  give_strings(d);
}

static void count_parts(Definition *d) {
  give_integers(d);
  call_yield_external(d, DTYPE_INT64, (ExprList){0});
}

static void split(Definition *d) {
  ExprList most = call_shape(d, "most");
  require_length(d, "most", most.count, 1);
  call_yield_external(d, DTYPE_STRING, exprs_join(d->c, shape_of_first(d), most));
}

static void print(Definition *d) {
  DType type = call_tensor(d, "x").value->type;
  if (dtype_bits(type) != 64) invalid(d, "'x' is %s; it must have 64 bits", dtype_name(type));
  give_strings(d);
}

static void parse(Definition *d) {
  DType type = call_dtype(d, "to");
  if (type == DTYPE_STRING || (dtype_bits(type) != 64 && type != DTYPE_FLOAT32))
    invalid(d, "'to' is %s; it must be float32, or a number of 64 bits", dtype_name(type));
  call_yield_external(d, type, shape_of_first(d));
}

// Languages that have a dotless i change case by rules of their own.
static void normalizer_tables(Tables *t) {
  const Attribute *locale = attribute_find(t->attributes, "locale");
  const char *name = locale ? locale->string : "";
  FOR_EACH (language, string_split(t->c, "az crh ku tr tt", " "))
    if (strcspn(name, "_-.@") == strlen(language) && !strncmp(name, language, strlen(language)))
      fail(t->c, ERROR_UNSUPPORTED, "the locale %s, which has its own rules of case", name);
  tables_of_lists(t);
}

static bool has_strings(const Binding *call) {
  FOR_EACH (argument, call->arguments)
    if (argument && argument->type->element == DTYPE_STRING) return true;
  const Attribute *to = attribute_find(call->call.attributes, "to");
  if (!to || to->kind > ATTRIBUTE_STRING || to->kind == ATTRIBUTE_REAL) return false;
  const char *name = to->kind == ATTRIBUTE_STRING ? to->string : ops_type_name(to->integer);
  return name && string_equal(name, "string");
}

static void cast_tables(Tables *t) {
  int64_t number = tables_integer(t, "to");
  DType type;
  if (t->call->arguments.count > 1) // CastLike
    type = t->call->arguments.items[1]->type->element;
  else if (!ops_numbered_type(number, &type))
    fail(t->c, ERROR_UNSUPPORTED, "a cast of strings to the type number %lld", (long long)number);
  PUSH(t->c, t->attributes,
       (Attribute){name_of(t->c, "dtype"), ATTRIBUTE_STRING, .string = dtype_name(type)});
}

const Operator *ops_row_for_strings(const Binding *call) {
  static const Operator rows[] = {
      {"Cast", .graph = "string_cast", .tables = cast_tables},
      {"CastLike", .graph = "string_cast", .tables = cast_tables},
      {"Unique", .graph = "string_unique"},
  };
  FOR_RANGE (i, COUNT_OF(rows))
    if (string_equal(rows[i].name, call->call.op->name) && has_strings(call)) return &rows[i];
  return NULL;
}

#define SPLITTING "delimiter='', maxsplit=-1"
#define NORMALIZER                                                                                 \
  "x: text, *, case_change_action='NONE'|'LOWER'|'UPPER', is_case_sensitive=0, locale: str=None, " \
  "stopwords: strs=None"
#define TF_IDF                                                                                     \
  "x, *, mode: 'TF'|'IDF'|'TFIDF', min_gram_length: int, max_gram_length: int, "                   \
  "max_skip_count: int, ngram_counts: ints, ngram_indexes: ints, pool_int64s: ints=None, "         \
  "pool_strings: strs=None, weights: floats=None"
#define BUILTIN(function, results) .external = "tenon.strings." function, .build = (results)

// clang-format off
const Operator strings_operators[] = {
  {"StringConcat",     20, "a: text, b",             .graph = "string_concatenate"},
  {"StringNormalizer", 10, NORMALIZER,               .graph = "string_normalizer", .tables = normalizer_tables},
  {"StringSplit",      20, "x: text, *, " SPLITTING, .graph = "string_split"},
  {"TfIdfVectorizer",  9,  TF_IDF,                   .graph = "tf_idf_vectorizer", .tables = tables_of_ngrams},

  {"strings_change_case", 1, "x: text, *, upper=0",                    BUILTIN("change_case", give_strings)},
  {"strings_concat",      1, "a: text, b",                             BUILTIN("concat", concat)},
  {"strings_count_parts", 1, "x: text, *, " SPLITTING,                 BUILTIN("count_parts", count_parts)},
  {"strings_parse",       1, "x: text, *, to: int",                    BUILTIN("parse", parse)},
  {"strings_print",       1, "x: number",                              BUILTIN("print", print)},
  {"strings_ranks",       1, "x: text",                                BUILTIN("ranks", give_integers)},
  {"strings_split",       1, "x: text, most: integer, *, " SPLITTING,  BUILTIN("split", split)},
  {0},
};
// clang-format on
