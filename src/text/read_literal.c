// Reads what needs no names: numbers, strings, element types, and the arguments of built-in calls.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/arithmetic.h"
#include "ir/strings.h"
#include "text/reader.h"

static bool is_negated(const Syntax *s) { return s->kind == SYNTAX_UNARY && *s->word == '-'; }

bool literal_is_number(const Syntax *s) {
  if (s->kind == SYNTAX_INTEGER || s->kind == SYNTAX_REAL || syntax_is_call(s, "nan")) return true;
  if (is_negated(s)) s = s->value;
  return syntax_is_name(s, "inf") || syntax_is_name(s, "nan");
}

static Scalar convert(Scalar value, DType from, DType to) {
  Scalar result = value;
  if (from != to) arithmetic_apply(EXPR_CAST, from, to, (const Scalar *[]){&value}, &result, 1);
  return result;
}

static Scalar real_of(Context *c, const Syntax *s) {
  if (s->kind == SYNTAX_REAL) return (Scalar){.real = s->real};
  if (is_negated(s)) return (Scalar){.integer = real_of(c, s->value).integer | INT64_MIN};
  if (s->kind == SYNTAX_NAME) return (Scalar){.real = *s->word == 'i' ? INFINITY : NAN};
  const Syntax *bits = call_arguments(c, s, "bits")[0];
  Scalar value = {.integer = bits->integer};
  if (bits->kind != SYNTAX_INTEGER || !isnan(value.real))
    syntax_fail(c, bits, "expected the bits of a float64 that is NaN");
  return value;
}

Scalar literal_number(Context *c, const Syntax *s, DType type, bool cast) {
  if (type == DTYPE_STRING) return string_handle(c, literal_string(c, s));
  if (!literal_is_number(s)) syntax_fail(c, s, "expected a number");
  if (dtype_class(type) == CLASS_HANDLE) syntax_fail(c, s, "no number is a %s", dtype_name(type));
  bool real = s->kind != SYNTAX_INTEGER;
  DType written = real ? DTYPE_FLOAT64 : s->above_int64 ? DTYPE_UINT64 : DTYPE_INT64;
  Scalar value = real ? real_of(c, s) : (Scalar){.integer = s->integer};
  Scalar result = convert(value, written, type), bytes;
  if (real && isnan(value.real) && dtype_is_float(type)) { // a cast would change the payload
    arithmetic_store(type, &bytes, 1, &value, 1);
    arithmetic_load(type, &bytes, 1, &result, 1);
  }
  if (cast || dtype_is_float(type)) return result;
  bool fits = real ? convert(result, type, written).real == value.real
                   : result.integer == value.integer &&
                         (value.integer >= 0 || s->above_int64 == (type == DTYPE_UINT64));
  if (!fits)
    syntax_fail(c, s, "%s cannot hold %s; cast one side", dtype_name(type), syntax_text(c, s));
  return result;
}

int64_t literal_integer(Context *c, const Syntax *s, int64_t low, int64_t high) {
  if (s->kind != SYNTAX_INTEGER || s->above_int64) syntax_fail(c, s, "expected an integer");
  if (s->integer < low) syntax_fail(c, s, "this must be at least %" PRId64, low);
  if (s->integer > high) syntax_fail(c, s, "this must be at most %" PRId64, high);
  return s->integer;
}

bool literal_bool(Context *c, const Syntax *s) {
  if (!syntax_is_name(s, "True") && !syntax_is_name(s, "False"))
    syntax_fail(c, s, "expected True or False");
  return *s->word == 'T';
}

Name literal_string(Context *c, const Syntax *s) {
  if (s->kind != SYNTAX_STRING) syntax_fail(c, s, "expected a string in quotes");
  return s->word;
}

Name literal_name(Context *c, const Syntax *s) {
  if (s->kind != SYNTAX_NAME) syntax_fail(c, s, "expected a name");
  return s->word;
}

SyntaxList literal_items(Context *c, const Syntax *s) {
  return s->kind == SYNTAX_TUPLE || s->kind == SYNTAX_LIST ? s->items : LIST_OF(c, SyntaxList, s);
}

bool literal_dtype(Context *c, const char *word, DType *type, int *lanes) {
  *lanes = 0;
  const char *cross = strrchr(word, 'x');
  if (!cross || cross[1] < '1' || cross[1] > '9') return dtype_parse(word, type);
  char *end;
  long count = strtol(cross + 1, &end, 10);
  if (*end || count > MAX_LANES) return false;
  *lanes = (int)count;
  return dtype_parse(name_of_bytes(c, word, (size_t)(cross - word)), type);
}
