// Reads the signatures of built-in rows and of users' operators.
#include "ops/signature.h"
#include "text/argument.h"
#include "text/extension.h"

enum { INTEGER_CLASSES = 1 << CLASS_SIGNED | 1 << CLASS_UNSIGNED };

static const Family families[] = {
    {"any", "of any type", ~FAMILY_OBJECTS},
    {"number", "of a float or integer type", 1 << CLASS_FLOAT | INTEGER_CLASSES},
    {"real", "of a float type", 1 << CLASS_FLOAT},
    {"integer", "of an integer type", INTEGER_CLASSES},
    {"text", "string", 1 << CLASS_HANDLE},
    {"bool", "bool", 1 << CLASS_BOOL},
    {"sequence", "a sequence", FAMILY_OBJECTS},
    {"value", "a tensor, a sequence or an optional", ~0},
};

static const struct {
  const char *annotation, *description;
} kinds[] = {
    [ATTRIBUTE_INTEGER] = {"int", "an integer"},
    [ATTRIBUTE_REAL] = {"float", "a float"},
    [ATTRIBUTE_STRING] = {"str", "a string"},
    [ATTRIBUTE_INTEGERS] = {"ints", "a list of integers"},
    [ATTRIBUTE_REALS] = {"floats", "a list of floats"},
    [ATTRIBUTE_EXPRESSIONS] = {"exprs", "a list of typed elements"},
    [ATTRIBUTE_STRINGS] = {"strs", "a list of strings"},
};

const char *signature_describe(AttributeKind kind) { return kinds[kind].description; }

bool signature_is_type(const Syntax *annotation) {
  DType type;
  if (!annotation || annotation->kind == SYNTAX_BINARY) return false;
  if (annotation->kind != SYNTAX_NAME) return annotation->kind != SYNTAX_STRING;
  return !syntax_is_name(annotation, "bool") && dtype_parse(annotation->word, &type);
}

static _Noreturn void refuse_annotation(Context *c, const Syntax *s, const char *what,
                                        StringList choices) {
  syntax_fail(c, s, "an %s's annotation is one of %s%s", what, join(c, choices, ", "),
              suggest(c, syntax_text(c, s), choices));
}

static Formal read_argument(Context *c, const Operator *op, const Syntax *parameter,
                            FormalList earlier) {
  const char *word = parameter->word + (parameter->word[0] == '*');
  const Syntax *annotation = parameter->annotation;
  Formal formal = {name_of(c, word), .required = !parameter->value, .family = families,
                   .same_as = op->def || annotation ? earlier.count : 0};
  if (formal.required && earlier.count && !LAST(earlier).required && op->def)
    syntax_fail(c, parameter, "`%s` follows an optional argument, so it needs `=None` too", word);
  if (!annotation || signature_is_type(annotation)) return formal;
  int model = formal_find(earlier, annotation->word);
  if (model >= 0) {
    formal.same_as = model;
    return formal;
  }
  StringList choices = {0};
  for (; formal.family < families + COUNT_OF(families); formal.family++) {
    if (formal.family->classes & FAMILY_OBJECTS && !op->compose) continue;
    if (syntax_is_name(annotation, formal.family->name)) return formal;
    PUSH(c, choices, formal.family->name);
  }
  FOR_EACH (other, earlier) PUSH(c, choices, other.name);
  PUSH(c, choices, "float32[m, n]");
  refuse_annotation(c, annotation, "argument", choices);
}

static bool is_choice(const Syntax *s) {
  return s && s->kind == SYNTAX_BINARY && string_equal(s->word, "|") &&
         s->right->kind == SYNTAX_STRING && (s->left->kind == SYNTAX_STRING || is_choice(s->left));
}

static StringList read_choices(Context *c, const Syntax *s) {
  if (s->kind == SYNTAX_STRING) return LIST_OF(c, StringList, s->word);
  StringList choices = read_choices(c, s->left);
  PUSH(c, choices, s->right->word);
  return choices;
}

static Attribute read_default(Context *c, const Syntax *s) {
  if (s->kind == SYNTAX_INTEGER)
    return (Attribute){.kind = ATTRIBUTE_INTEGER, .integer = s->integer};
  // ONNX's attributes are float32, and so are their defaults.
  if (s->kind == SYNTAX_REAL) return (Attribute){.kind = ATTRIBUTE_REAL, .real = (float)s->real};
  if (s->kind != SYNTAX_LIST)
    return (Attribute){.kind = ATTRIBUTE_STRING, .string = read_choices(c, s).items[0]};
  Attribute list = {.kind = ATTRIBUTE_INTEGERS, .integers = {0}};
  FOR_EACH (item, s->items) PUSH(c, list.integers, item->integer);
  return list;
}

static bool has_default(const Syntax *parameter) {
  return parameter->value && !syntax_is_name(parameter->value, "None");
}

// The kind that an annotation names, or -1.
static int annotated_kind(const Syntax *annotation) {
  FOR_RANGE (kind, COUNT_OF(kinds))
    if (syntax_is_name(annotation, kinds[kind].annotation)) return kind;
  return is_choice(annotation) ? ATTRIBUTE_STRING : -1;
}

static Attribute default_of(Context *c, const Operator *op, const Syntax *parameter) {
  const Syntax *s = parameter->value;
  if (!op->def || is_choice(s)) return read_default(c, s);
  ScriptCall scope = {.at = s, .globals = op->file->statements};
  return argument_as_attribute(c, s, parameter->word, script_evaluate(c, s, scope));
}

static Formal read_attribute(Context *c, const Operator *op, const Syntax *parameter) {
  static const char *const taken[] = {"opset", "origins", "faults", "like"};
  FOR_RANGE (i, COUNT_OF(taken))
    if (string_equal(parameter->word, taken[i]))
      syntax_fail(c, parameter, "`%s=` means something else in a call; choose another name",
                  taken[i]);
  const Syntax *annotation = parameter->annotation;
  const Syntax *choices = annotation ? annotation : parameter->value;
  Formal formal = {.name = parameter->word, .required = !parameter->value};
  if (is_choice(choices)) formal.choices = read_choices(c, choices);
  if (syntax_is_name(annotation, "bool")) {
    formal.kind = ATTRIBUTE_INTEGER;
  } else if (annotated_kind(annotation) >= 0) {
    formal.kind = (AttributeKind)annotated_kind(annotation);
  } else if (annotation) {
    StringList names = {0};
    FOR_RANGE (kind, COUNT_OF(kinds)) PUSH(c, names, kinds[kind].annotation);
    refuse_annotation(c, annotation, "attribute", names);
  }
  formal.any_kind = !annotation && !has_default(parameter);
  if (!has_default(parameter)) return formal;
  Attribute fallback = default_of(c, op, parameter);
  fallback.name = formal.name;
  if (!annotation) formal.kind = fallback.kind;
  fallback = signature_fit(c, formal, fallback);
  formal.fallback = CLONE(c, &fallback);
  return formal;
}

typedef struct Reading {
  const Operator *op;
  const Syntax *parameter;
  Formals *formals;
  bool starred;
} Reading;

static void read_parameter(Context *c, void *data) {
  Reading *r = data;
  const Syntax *parameter = r->parameter;
  Formals *formals = r->formals;
  bool star = parameter->word[0] == '*', starred = r->starred;
  r->starred |= star;
  if (string_equal(parameter->word, "*") || syntax_is_call(parameter->annotation, "output")) return;
  Name name = name_of(c, parameter->word + star);
  if (formal_find(formals->arguments, name) >= 0 || formal_find(formals->attributes, name) >= 0)
    syntax_fail(c, parameter, "`%s` is a parameter already", name);
  if (starred || has_default(parameter) || annotated_kind(parameter->annotation) >= 0) {
    PUSH(c, formals->attributes, read_attribute(c, r->op, parameter));
    return;
  }
  if (star && formals->arguments.count)
    syntax_fail(c, parameter, "an argument that repeats is the only one");
  PUSH(c, formals->arguments, read_argument(c, r->op, parameter, formals->arguments));
  formals->variadic = star;
}

const Formals *signature_read(Context *c, const Operator *op) {
  Reading r = {op, .formals = map_get(ops_parsed(c), op)};
  if (r.formals) return r.formals;
  r.formals = NEW(c, Formals);
  FOR_EACH (parameter,
            op->def ? op->def->items : syntax_parse_parameters(c, op->name, op->signature)) {
    r.parameter = parameter;
    syntax_blame(c, parameter, read_parameter, &r);
  }
  map_put(c, ops_parsed(c), op, r.formals);
  return r.formals;
}

SyntaxList formula_syntax(Context *c, const char *formula) {
  SyntaxList *statements = map_get(ops_parsed(c), formula);
  if (!statements) {
    statements = NEW(c, SyntaxList);
    *statements = syntax_parse(c, "formula", formula);
    map_put(c, ops_parsed(c), formula, statements);
  }
  return *statements;
}
