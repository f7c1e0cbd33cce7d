// Matches a rule's pattern against a call and the calls that feed it.
#include <float.h>
#include <limits.h>
#include <math.h>

#include "ir/arithmetic.h"
#include "ir/spell.h"
#include "pass/rewrite_engine.h"
#include "text/reader.h"

enum { NEAR_EPSILONS = 8 };

typedef LIST(Operand) OperandList;

const Operand *match_captured(const Match *m, Name name) {
  FOR_RANGE (i, m->captures.count)
    if (m->captures.items[i].name == name) return &m->captures.items[i].operand;
  return NULL;
}

static bool holds_only(Context *c, Operand operand, double number) {
  if (operand.value) {
    const Type *type = operand.value->type;
    if (!type->known || (!dtype_is_float(type->element) && number != trunc(number))) return false;
    const Expr *wanted = expr_number(c, type->element, number);
    if (!dtype_is_float(type->element) &&
        expr_cast(c, DTYPE_FLOAT64, wanted)->constant.real != number)
      return false;
    FOR_EACH (element, type->elements)
      if (element != wanted) return false;
    return true;
  }
  const Attribute *a = operand.attribute;
  if (a && a->kind == ATTRIBUTE_INTEGER) return (double)a->integer == number;
  // ONNX's attributes are float32.
  if (a && a->kind == ATTRIBUTE_REAL)
    return (a->real == number || a->real == (float)number) && !signbit(a->real) == !signbit(number);
  if (!a || a->kind != ATTRIBUTE_INTEGERS) return false;
  FOR_EACH (integer, a->integers)
    if ((double)integer != number) return false;
  return true;
}

// Allows for a few roundings, and for a constant that was typed with six or seven digits.
static bool is_near(Operand operand, double number) {
  const Attribute *a = operand.attribute;
  if (a)
    return a->kind == ATTRIBUTE_REAL && fabs(a->real / number - 1) <= NEAR_EPSILONS * FLT_EPSILON;
  const Type *type = operand.value ? operand.value->type : NULL;
  if (!type || !type->known || !dtype_is_float(type->element)) return false;
  double slack = NEAR_EPSILONS * (type->element == DTYPE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
  if (dtype_is_half(type->element)) number = arithmetic_round(type->element, number);
  FOR_EACH (element, type->elements)
    if (!expr_is_constant(element) || !(fabs(element->constant.real / number - 1) <= slack))
      return false;
  return true;
}

static double real_of(Context *c, const Syntax *s) {
  return literal_number(c, s, DTYPE_FLOAT64, true).real;
}

// The items of a list attribute or of a known vector, each as an operand of its own.
static bool items_of(Context *c, Operand operand, OperandList *items) {
  const Type *type = operand.value ? operand.value->type : NULL;
  if (type && type->known && type->shape.count == 1) {
    FOR_EACH (element, type->elements) {
      const Type *one = type_with_elements(c, type_tensor(c, type->element, (ExprList){0}),
                                           LIST_OF(c, ExprList, element));
      PUSH(c, *items, (Operand){.value = CLONE(c, (&(Value){operand.value->name, .type = one}))});
    }
    return true;
  }
  Argument list = operand.attribute ? argument_of_attribute(c, *operand.attribute) : (Argument){0};
  if (list.kind != ARGUMENT_LIST || operand.attribute->kind == ATTRIBUTE_EXPRESSIONS) return false;
  FOR_EACH (item, list.items)
    PUSH(c, *items, operand_of(c, argument_as_attribute(c, NULL, NULL, item)));
  return true;
}

static bool same_attribute(Context *c, const Attribute *a, const Attribute *b) {
  return a == b || (a && b && string_equal(spell_attribute(c, *a), spell_attribute(c, *b)));
}

static bool match(Match *m, const Syntax *pattern, Operand operand);
static bool match_call(Match *m, const Syntax *pattern, const Binding *call);

static bool match_definition(Match *m, const Syntax *pattern, const Value *value) {
  return value && value->definition && !value_is_constant(value) &&
         value->definition->results.count == 1 && match_call(m, pattern, value->definition);
}

static bool match_list(Match *m, SyntaxList patterns, Operand operand) {
  OperandList items = {0};
  if (!items_of(m->b->c, operand, &items) || items.count != patterns.count) return false;
  FOR_RANGE (i, items.count)
    if (!match(m, patterns.items[i], items.items[i])) return false;
  return true;
}

static bool match_either(Match *m, const Syntax *pattern, Operand operand) {
  Match before = *m;
  if (match(m, pattern->left, operand)) return true;
  m->captures = before.captures, m->calls = before.calls;
  return match(m, pattern->right, operand);
}

static bool match(Match *m, const Syntax *pattern, Operand operand) {
  Context *c = m->b->c;
  const Value *value = operand.value;
  const Attribute *attribute = operand.attribute;
  if (rule_is_word(pattern, SYNTAX_BINARY, "|")) return match_either(m, pattern, operand);
  if (syntax_is_call(pattern, "near")) return is_near(operand, real_of(c, pattern->items.items[0]));
  if (literal_is_number(pattern)) return holds_only(c, operand, real_of(c, pattern));
  if (syntax_is_name(pattern, "True") || syntax_is_name(pattern, "False"))
    return holds_only(c, operand, literal_bool(c, pattern));
  if (pattern->kind == SYNTAX_LIST) return match_list(m, pattern->items, operand);
  if (pattern->kind == SYNTAX_STRING)
    return attribute && attribute->kind == ATTRIBUTE_STRING &&
           string_equal(attribute->string, pattern->word);
  if (pattern->kind == SYNTAX_CALL)
    return value && map_get_integer(&m->engine->readers, value) == 1 &&
           match_definition(m, pattern, value);
  if (pattern->kind != SYNTAX_NAME) syntax_fail(c, pattern, "this is not a pattern");
  if (syntax_is_name(pattern, "_")) return true;
  if (syntax_is_name(pattern, "None")) return !value && !attribute;
  const Operand *earlier = match_captured(m, pattern->word);
  if (earlier) return earlier->value == value && same_attribute(c, earlier->attribute, attribute);
  PUSH(c, m->captures, (Capture){pattern->word, operand});
  const Syntax *spelled = syntax_keyword(m->rule, pattern->word);
  return !spelled || match_definition(m, spelled, value);
}

// Whether the callee of a pattern, which may be `A | B`, has this operator.
static bool match_callee(const Syntax *callee, const Operator *op) {
  if (rule_is_word(callee, SYNTAX_BINARY, "|"))
    return match_callee(callee->left, op) || match_callee(callee->right, op);
  return syntax_is_name(callee, op->name);
}

static const Attribute *default_of(Context *c, const Binding *call, Name name) {
  FormalList formals = c->operators->signature(c, call->call.op)->attributes;
  int position = formal_find(formals, name);
  return position < 0 ? NULL : formals.items[position].fallback;
}

// A user's pattern fits only a call of which it leaves nothing out that could change its meaning.
static bool shows_all(const Match *m, const Syntax *pattern, const Binding *call) {
  Context *c = m->b->c;
  const Syntax *opset = syntax_keyword(pattern, "opset"), *replacement = m->rule->items.items[1];
  bool kept = pattern == m->rule->items.items[0] && replacement->kind == SYNTAX_CALL &&
              syntax_keyword(replacement, "like");
  int version = opset && opset->kind == SYNTAX_INTEGER ? (int)opset->integer : INT_MAX;
  bool any_opset = opset ? opset->kind != SYNTAX_INTEGER : kept;
  if (!any_opset && operator_find(c, call->call.op->name, version) != call->call.op) return false;
  FOR_EACH (attribute, call->call.attributes)
    if (!kept && !syntax_keyword(pattern, attribute.name) &&
        !same_attribute(c, &attribute, default_of(c, call, attribute.name)))
      return false;
  return true;
}

static bool match_attribute(Match *m, const Syntax *keyword, const Binding *call) {
  if (string_equal(keyword->word, "opset")) return true;
  const Attribute *attribute = attribute_find(call->call.attributes, keyword->word);
  if (!attribute && m->engine->for_users) attribute = default_of(m->b->c, call, keyword->word);
  return match(m, keyword->value, (Operand){.attribute = attribute});
}

static bool match_call(Match *m, const Syntax *pattern, const Binding *call) {
  if (call->kind != BINDING_OPERATOR || !match_callee(pattern->value, call->call.op)) return false;
  if (m->engine->for_users && !shows_all(m, pattern, call)) return false;
  ValueList arguments = call->arguments;
  bool commutes = call->call.op->commutes && arguments.count == 2;
  bool swapped = commutes && (m->swaps >> m->commutative_count++ & 1);
  int position = 0;
  FOR_EACH (item, pattern->items) {
    bool keyword = item->kind == SYNTAX_KEYWORD;
    Operand operand = {0};
    if (!keyword && position < arguments.count)
      operand.value = arguments.items[position++ ^ swapped];
    if (!(keyword ? match_attribute(m, item, call) : match(m, item, operand))) return false;
  }
  while (position < arguments.count)
    if (arguments.items[position++]) return false;
  PUSH(m->b->c, m->calls, call);
  return true;
}

bool match_rule(Match *m, const Binding *root, bool (*accept)(Match *m)) {
  const Syntax *pattern = m->rule->items.items[0];
  if (!match_callee(pattern->value, root->call.op)) return false;
  int depth = 0;
  for (unsigned swaps = 0; swaps < 1u << depth; swaps++) {
    *m = (Match){m->b, m->engine, m->rule, m->result, .swaps = swaps};
    PUSH(m->b->c, m->captures, (Capture){name_of(m->b->c, "result"), {.value = m->result}});
    if (match_call(m, pattern, root) && accept(m)) return true;
    if (m->commutative_count > depth) depth = m->commutative_count;
  }
  return false;
}
