// The built-in functions that need the text of strings. None depends on the program's locale.
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

#include "runtime/embed/builtin.h"
#include "runtime/embed/strings.h"

#define WHITESPACE " \t\n\v\f\r"

static void *data_of(TenonArgument tensor) { return tenon_argument_view(tensor)->data; }
static int64_t count_of(TenonArgument tensor) {
  return tenon_view_count(tenon_argument_view(tensor));
}

static const char *text_at(const TenonContext *context, TenonArgument tensor, int64_t position) {
  return tenon_strings_text(context->strings, ((const uint64_t *)data_of(tensor))[position]);
}

static int32_t finish(TenonContext *context) {
  return context->strings->lacks_memory ? tenon_fail_for_memory(context) : 0;
}

// Runs a function in a locale, on this thread alone.
static int32_t in_locale(const char *name, TenonBuiltinFunction *function, TenonContext *context,
                         const TenonArgument *arguments, int32_t count) {
  locale_t locale = newlocale(LC_CTYPE_MASK | LC_NUMERIC_MASK, name, (locale_t)0);
  if (!locale) {
    tenon_fail(context, ", which this system lacks", NULL);
    tenon_fail_after(context, name);
    return tenon_fail_after(context, "it needs the locale ");
  }
  locale_t earlier = uselocale(locale);
  int32_t status = function(context, arguments, count);
  uselocale(earlier);
  freelocale(locale);
  return status;
}

// a, b -> joined
static int32_t concat(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  uint64_t *joined = data_of(arguments[count - 1]);
  for (int64_t i = 0, end = count_of(arguments[0]); i < end; i++) {
    const char *a = text_at(context, arguments[0], i), *b = text_at(context, arguments[1], i);
    size_t size = strlen(a) + strlen(b);
    char *draft = tenon_strings_draft(context->strings, size);
    if (!draft) break;
    stpcpy(stpcpy(draft, a), b);
    joined[i] = tenon_strings_add(context->strings, draft, size);
  }
  return finish(context);
}

// Splitting. The delimiter and the most splits are the last two arguments.

typedef struct {
  const char *rest; // NULL after the last part
  const char *delimiter;
  int64_t splits; // that are left; negative for no limit
} Splitter;

static Splitter splitter_for(const char *text, const TenonArgument *last_two) {
  const char *delimiter = last_two[0].as.pointer;
  if (!*delimiter) text += strspn(text, WHITESPACE);
  return (Splitter){*text ? text : NULL, delimiter, last_two[1].as.integer};
}

// Steps past the part that `rest` starts with, and returns its size.
static size_t take_part(Splitter *s) {
  const char *part = s->rest, *end = NULL;
  if (s->splits--) end = *s->delimiter ? strstr(part, s->delimiter) : strpbrk(part, WHITESPACE);
  if (end) {
    s->rest = end + (*s->delimiter ? strlen(s->delimiter) : strspn(end, WHITESPACE));
    if (!*s->delimiter && !*s->rest) s->rest = NULL;
    return (size_t)(end - part);
  }
  size_t size = strlen(part);
  while (!*s->delimiter && size && strchr(WHITESPACE, part[size - 1])) size--;
  s->rest = NULL;
  return size;
}

// x -> counts, most
static int32_t count_parts(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  int64_t *counts = data_of(arguments[1]), *most = data_of(arguments[2]);
  *most = 0;
  for (int64_t i = 0, end = count_of(arguments[0]); i < end; i++) {
    Splitter splitter = splitter_for(text_at(context, arguments[0], i), arguments + count - 2);
    for (counts[i] = 0; splitter.rest; counts[i]++) take_part(&splitter);
    if (counts[i] > *most) *most = counts[i];
  }
  return 0;
}

// x, most -> parts
static int32_t split(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  const TenonTensorView *result = tenon_argument_view(arguments[2]);
  uint64_t *parts = result->data;
  for (int64_t i = 0, end = count_of(arguments[0]); i < end; i++) {
    Splitter splitter = splitter_for(text_at(context, arguments[0], i), arguments + count - 2);
    for (int64_t k = 0; k < result->shape[result->rank - 1]; k++) {
      const char *part = splitter.rest;
      *parts++ = part ? tenon_strings_add(context->strings, part, take_part(&splitter)) : 0;
    }
  }
  return finish(context);
}

// Case, a character at a time, as the C library has it.

// Bytes that are no character stay as they are.
static size_t write_in_case(char *out, const char *text, int upper) {
  const char *start = out;
  for (const char *end = text + strlen(text); text < end;) {
    mbstate_t state = {0};
    wchar_t wide = 0;
    size_t size = mbrtowc(&wide, text, (size_t)(end - text), &state);
    if (size > MB_LEN_MAX) {
      *out++ = *text++;
      continue;
    }
    wint_t changed = upper ? towupper((wint_t)wide) : towlower((wint_t)wide);
    if (changed == (wint_t)wide)
      out = mempcpy(out, text, size);
    else
      out += wcrtomb(out, (wchar_t)changed, &state);
    text += size;
  }
  return (size_t)(out - start);
}

static int32_t write_cases(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  uint64_t *changed = data_of(arguments[1]);
  for (int64_t i = 0, end = count_of(arguments[0]); i < end; i++) {
    const char *text = text_at(context, arguments[0], i);
    char *draft = tenon_strings_draft(context->strings, 4 * strlen(text));
    if (!draft) break;
    size_t size = write_in_case(draft, text, arguments[count - 1].as.integer != 0);
    changed[i] = tenon_strings_add(context->strings, draft, size);
  }
  return finish(context);
}

// x -> changed; upper. The locale for UTF-8 is a file to load, and ASCII does without it.
static int32_t change_case(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  unsigned char bits = 0;
  for (int64_t i = 0, end = count_of(arguments[0]); i < end; i++)
    for (const char *p = text_at(context, arguments[0], i); *p; p++) bits |= (unsigned char)*p;
  return in_locale(bits > 127 ? "C.UTF-8" : "C", write_cases, context, arguments, count);
}

// Numbers, which have 64 bits, but that a float32 can be read too. These are the codes of DLPack.
enum { SIGNED, UNSIGNED, REAL };

static int32_t write_numbers(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  const TenonTensorView *x = tenon_argument_view(arguments[0]);
  uint64_t *texts = data_of(arguments[count - 1]);
  for (int64_t i = 0, end = tenon_view_count(x); i < end; i++) {
    char text[32];
    int size;
    if (x->type.code == SIGNED) {
      size = snprintf(text, sizeof text, "%" PRId64, ((const int64_t *)x->data)[i]);
    } else if (x->type.code == UNSIGNED) {
      size = snprintf(text, sizeof text, "%" PRIu64, ((const uint64_t *)x->data)[i]);
    } else {
      double real = ((const double *)x->data)[i];
      const char *word = isnan(real) ? "NaN" : real < 0 ? "-INF" : "INF";
      size = isfinite(real) ? snprintf(text, sizeof text, "%.8g", real)
                            : snprintf(text, sizeof text, "%s", word);
    }
    texts[i] = tenon_strings_add(context->strings, text, (size_t)size);
  }
  return finish(context);
}

static int is_all(const char *text, const char *end) {
  return end != text && !end[strspn(end, WHITESPACE)];
}

// An integer may be written as a float, whose fraction is dropped.
static int read_number(const char *text, const TenonTensorView *numbers, int64_t position) {
  char *end;
  if (numbers->type.code == REAL) {
    if (numbers->type.bits == 32)
      ((float *)numbers->data)[position] = strtof(text, &end);
    else
      ((double *)numbers->data)[position] = strtod(text, &end);
    return is_all(text, end);
  }
  uint64_t *bits = (uint64_t *)numbers->data + position;
  int is_signed = numbers->type.code == SIGNED || text[strspn(text, WHITESPACE)] == '-';
  errno = 0;
  *bits = is_signed ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
  if (is_all(text, end)) return !errno;
  double real = strtod(text, &end);
  if (!is_all(text, end) || !(real >= -0x1p63 && real < (is_signed ? 0x1p63 : 0x1p64))) return 0;
  *bits = is_signed ? (uint64_t)(int64_t)real : (uint64_t)real;
  return 1;
}

static int32_t read_numbers(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  const TenonTensorView *numbers = tenon_argument_view(arguments[count - 2]);
  for (int64_t i = 0, end = tenon_view_count(numbers); i < end; i++) {
    const char *text = text_at(context, arguments[0], i);
    if (read_number(text, numbers, i)) continue;
    tenon_fail(context,
               numbers->type.code == REAL ? "', element {}, is no number"
                                          : "', element {}, is no number that 64 bits hold",
               &i);
    tenon_fail_after(context, text);
    return tenon_fail_after(context, "the string '");
  }
  return 0;
}

// numbers -> texts
static int32_t print(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  return in_locale("C", write_numbers, context, arguments, count);
}

// texts -> numbers; ONNX's number for their type
static int32_t parse(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  return in_locale("C", read_numbers, context, arguments, count);
}

// Order, which is that of the bytes, and so of the code points.

typedef struct {
  const char *text;
  int64_t position;
} Placed;

static int compare_placed(const void *a, const void *b) {
  return strcmp(((const Placed *)a)->text, ((const Placed *)b)->text);
}

// x -> ranks: how many distinct strings come before each.
static int32_t ranks(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  int64_t *result = data_of(arguments[count - 1]), total = count_of(arguments[0]);
  Placed *sorted = malloc((size_t)(total + 1) * sizeof *sorted);
  if (!sorted) return tenon_fail_for_memory(context);
  for (int64_t i = 0; i < total; i++) sorted[i] = (Placed){text_at(context, arguments[0], i), i};
  qsort(sorted, (size_t)total, sizeof *sorted, compare_placed);
  for (int64_t i = 0, rank = 0; i < total; i++) {
    rank += i && compare_placed(&sorted[i - 1], &sorted[i]);
    result[sorted[i].position] = rank;
  }
  free(sorted);
  return 0;
}

TENON_LIBRARY(strings, {"concat", concat}, {"count_parts", count_parts}, {"split", split},
              {"change_case", change_case}, {"print", print}, {"parse", parse}, {"ranks", ranks});
