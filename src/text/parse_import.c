// Python's `import` lines, so that one text serves in a .py file and in a .tns file. They bring in
// nothing: after `import numpy as np`, `np.exp` is another spelling of `exp`.
#include <string.h>

#include "text/parser.h"

// What means in NumPy and in `math` what it means here. `np.max` and `math.pow`, say, do not.
static const char shared_names[] =
    "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 bool inf nan pi "
    "exp exp2 expm1 log log2 log10 log1p sqrt erf sin cos tan asin acos atan atan2 sinh cosh tanh "
    "hypot abs floor ceil trunc round sign power minimum maximum clip where isnan isinf isfinite";

static const char *const counterparts[][2] = {
    {"zeros", "output_tensor(shape, dtype)"},
    {"empty", "output_tensor(shape, dtype)"},
    {"zeros_like", "output_tensor(x.shape, x.dtype)"},
    {"empty_like", "output_tensor(x.shape, x.dtype)"},
    {"ones", "compute(shape, lambda i: 1.0)"},
    {"arange", "compute((n,), lambda i: i)"},
    {"dot", "a @ b"},
    {"matmul", "a @ b"},
    {"sum", "sum(x)"},
    {"max", "amax(x)"},
    {"min", "amin(x)"},
    {"pow", "x ** y"},
    {"fabs", "abs(x)"},
    {"e", "exp(1)"},
    {"arcsin", "asin(x)"},
    {"arccos", "acos(x)"},
    {"arctan", "atan(x)"},
    {"arctan2", "atan2(y, x)"},
};

static bool accept_word(Parser *p, const char *word) {
  if (p->lexer.token.kind != TOKEN_NAME || !string_equal(p->lexer.token.word, word)) return false;
  lexer_advance(&p->lexer);
  return true;
}

static Name parse_module(Parser *p, const char *known) {
  int begin = p->lexer.token.begin;
  Name module = parser_expect_name(p);
  FOR_EACH (word, string_split(p->c, known, " "))
    if (string_equal(word, module)) return module;
  if (string_equal(module, "numpy"))
    lexer_fail(&p->lexer, begin, "write `import numpy as np`, and `np.` before its names");
  lexer_fail(&p->lexer, begin,
             format(p->c,
                    "only tenon, numpy and math can be imported; remove `%s`, or for a model or a "
                    ".tns file write `net = import_model(\"FILE\")`",
                    module));
}

// What follows `from`. Its names are known without it.
static void parse_names(Parser *p) {
  parse_module(p, "tenon math __future__");
  if (!accept_word(p, "import")) parser_fail_expecting(p, "`import`");
  if (parser_accept(p, "*")) return;
  bool bracketed = parser_accept(p, "(");
  do {
    Name name = parser_expect_name(p);
    int begin = p->lexer.token.begin;
    if (accept_word(p, "as"))
      lexer_fail(&p->lexer, begin, format(p->c, "`%s` cannot be renamed; use that name", name));
  } while (parser_accept(p, ",") && !parser_sees(p, ")"));
  if (bracketed) parser_expect(p, ")");
}

bool parse_import(Parser *p) {
  if (accept_word(p, "from")) {
    parse_names(p);
    return true;
  }
  if (!accept_word(p, "import")) return false;
  do {
    PythonImport import = {.module = parse_module(p, "tenon numpy math")};
    import.alias = accept_word(p, "as") ? parser_expect_name(p) : import.module;
    PUSH(p->c, p->lexer.source->imports, import);
  } while (parser_accept(p, ","));
  return true;
}

static void check_shared(const Parser *p, Token token, const char *name) {
  Context *c = p->c;
  StringList shared = string_split(c, shared_names, " ");
  FOR_EACH (word, shared)
    if (string_equal(word, name)) return;
  const char *advice = suggest(c, name, shared);
  FOR_RANGE (i, COUNT_OF(counterparts))
    if (string_equal(counterparts[i][0], name))
      advice = format(c, "; write `%s`", counterparts[i][1]);
  if (!*advice) advice = "; loop over the elements, or call an ONNX operator";
  lexer_fail(&p->lexer, token.begin, format(c, "the language has no `%s`%s", token.word, advice));
}

Name parser_unqualified(const Parser *p, Token token) {
  FOR_EACH (import, p->lexer.source->imports) {
    size_t size = strlen(import.alias);
    if (strncmp(token.word, import.alias, size) != 0 || token.word[size] != '.') continue;
    const char *name = token.word + size + 1;
    if (!string_equal(import.module, "tenon")) check_shared(p, token, name);
    return name_of(p->c, name);
  }
  return token.word;
}
