// Tells a script from a graph function, by its text alone.
#include <string.h>

#include "text/script/reader.h"

static bool is_element(const Syntax *target) {
  if (target->kind == SYNTAX_TUPLE)
    FOR_EACH (item, target->items)
      if (is_element(item)) return true;
  return target->kind == SYNTAX_SUBSCRIPT;
}

static bool names_kind_of_loop(const Syntax *s) {
  return syntax_is_call(s, "parallel") || syntax_is_call(s, "vectorize") ||
         syntax_is_call(s, "bind");
}

static bool holds_script_statement(SyntaxList suite) {
  FOR_EACH (s, suite) {
    if (s->kind == SYNTAX_FOR && names_kind_of_loop(s->right)) return true;
    const Syntax *value = s->kind == SYNTAX_ASSIGN   ? s->right
                          : s->kind == SYNTAX_RETURN ? s->value
                                                     : s;
    if ((s->kind == SYNTAX_ASSIGN && is_element(s->left)) ||
        syntax_is_call(value, "output_tensor") || syntax_is_call(value, "allocate") ||
        syntax_is_call(value, "atomic_add") || holds_script_statement(s->body) ||
        holds_script_statement(s->otherwise))
      return true;
  }
  return false;
}

bool is_script_decorator(const Syntax *s) {
  if (s->kind == SYNTAX_CALL && !s->items.count) s = s->value;
  if (s->kind != SYNTAX_NAME) return false;
  const char *dot = strrchr(s->word, '.'); // as in `@tenon.script`
  return string_equal(dot ? dot + 1 : s->word, "script");
}

bool syntax_defines_script(const Syntax *def) {
  if (syntax_kind_decorator(def)) return false;
  FOR_EACH (decorator, def->decorators)
    if (is_script_decorator(decorator)) return true;
  FOR_EACH (parameter, def->items)
    if (syntax_is_call(parameter->annotation, "output")) return true;
  return holds_script_statement(def->body);
}

typedef struct Survey {
  Context *c;
  const Syntax *def;
  int loops; // around the part at hand
  bool reads_in_loop;
} Survey;

// Of the parameter that `s` names; 0 for anything else.
static int rank_of(const Survey *survey, const Syntax *s) {
  FOR_EACH (parameter, survey->def->items)
    if (syntax_is_name(s, parameter->word) && parameter->annotation)
      return parameter->annotation->items.count;
  return 0;
}

static bool is_builtin(Context *c, const Syntax *callee) {
  FOR_EACH (name, script_builtin_names(c))
    if (syntax_is_name(callee, name)) return !string_equal(name, "compute");
  return false;
}

static bool has_only_numbers(Survey *survey, const Syntax *s) {
  Context *c = survey->c;
  SyntaxList parts = syntax_parts(c, s);
  if (s->kind == SYNTAX_SLICE || s->kind == SYNTAX_YIELD || rank_of(survey, s)) return false;
  if (s->kind == SYNTAX_ASSIGN && s->annotation && s->annotation->kind != SYNTAX_NAME) return false;
  if (s->kind == SYNTAX_CALL && !is_builtin(c, s->value)) return false;
  if (syntax_is_call(s, "len")) return true;
  if (s->kind == SYNTAX_SUBSCRIPT && s->items.count &&
      rank_of(survey, s->value) == s->items.count) {
    survey->reads_in_loop |= survey->loops > 0;
    parts = s->items;
  }
  if (s->kind == SYNTAX_FOR && rank_of(survey, s->right) == 1) {
    survey->reads_in_loop = true;
    parts = s->body;
  }
  bool loops = s->kind == SYNTAX_FOR || s->kind == SYNTAX_WHILE || s->kind == SYNTAX_GENERATOR;
  survey->loops += loops;
  FOR_EACH (part, parts)
    if (!has_only_numbers(survey, part)) return false;
  survey->loops -= loops;
  return true;
}

bool syntax_loops_over_elements(Context *c, const Syntax *def) {
  Survey survey = {c, def, 0, false};
  FOR_EACH (parameter, def->items) {
    const Syntax *type = parameter->annotation;
    DType element;
    if (type && type->kind == SYNTAX_SUBSCRIPT) type = type->value;
    if (!parameter->value &&
        !(type && type->kind == SYNTAX_NAME && dtype_parse(type->word, &element)))
      return false;
  }
  FOR_EACH (s, def->body)
    if (!has_only_numbers(&survey, s)) return false;
  return survey.reads_in_loop;
}
