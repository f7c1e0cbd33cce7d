// Python's operators, and casts. On tensors each calls the operator that means the same; all else
// is a step of a script.
#include "text/graph/reader.h"
#include "text/script/object.h"

typedef struct Infix {
  const char *word, *op, *op_on_bools;
  bool compares;
} Infix;

static const Infix infixes[] = {
    {"+", "Add", NULL, false},         {"-", "Sub", NULL, false},
    {"*", "Mul", NULL, false},         {"/", "Div", NULL, false},
    {"//", "Div", NULL, false},        {"%", "Mod", NULL, false},
    {"**", "Pow", NULL, false},        {"@", "MatMul", NULL, false},
    {"<", "Less", NULL, true},         {"<=", "LessOrEqual", NULL, true},
    {">", "Greater", NULL, true},      {">=", "GreaterOrEqual", NULL, true},
    {"==", "Equal", "Equal", true},    {"!=", "Equal", "Equal", true},
    {"&", "BitwiseAnd", "And", false}, {"|", "BitwiseOr", "Or", false},
    {"^", "BitwiseXor", "Xor", false}, {"<<", "BitShift", NULL, false},
    {">>", "BitShift", NULL, false},
};

bool operators_take(Term t) { return !term_is_tensor(t) || !dtype_is_tiny(term_dtype(t)); }

Term apply_cast(GraphReader *r, DType type, Term t, ValueList wish) {
  Context *c = r->c;
  t.weak = t.literal = false;
  if (type == DTYPE_INDEX && t.kind != TERM_NUMBER)
    syntax_fail(c, t.at, "a tensor holds no `index`; cast it to int64");
  if (t.kind == TERM_NUMBER && dtype_class(type) != CLASS_HANDLE)
    t.number = expr_cast(c, type, t.number);
  if (t.kind == TERM_NUMBER && (type == DTYPE_INDEX || type == DTYPE_BOOL)) return t;
  if (!term_is_tensor(t)) return term_value(t.at, tensor_of_term(r, t, type, wish));
  if (term_dtype(t) == type) return t;
  if (dtype_is_tiny(type) || !operators_take(t))
    return compute_call(r, dtype_name(type), (Call){t.at, LIST_OF(c, TermList, t), .wish = wish});
  Term to = {TERM_DTYPE, t.at, name_of(c, "to"), .dtype = type};
  return APPLY(r, t.at, "Cast", wish, t, to);
}

static NumberType promotes_as(Term t) {
  DType type = term_dtype(t);
  if ((t.kind == TERM_VALUE && !t.weak) || type == DTYPE_BOOL || type == DTYPE_UINT64)
    return (NumberType){type, false};
  if (dtype_is_float(type)) return (NumberType){DTYPE_FLOAT64, true};
  return (NumberType){DTYPE_INDEX, t.literal || term_has_items(t)};
}

static DType promote(Context *c, const Syntax *at, NumberType a, NumberType b) {
  NumberType common;
  if (!number_promote(a, b, &common))
    syntax_fail(c, at, "no type holds both %s and %s; cast one side", dtype_name(a.type),
                dtype_name(b.type));
  if (common.type == DTYPE_INDEX) return DTYPE_INT64;
  return common.weak && dtype_is_float(common.type) ? DTYPE_FLOAT32 : common.type;
}

DType common_dtype(Context *c, Term a, Term b) {
  return promote(c, a.at, promotes_as(a), promotes_as(b));
}

DType real_dtype(Context *c, const Syntax *at, DType type) {
  if (dtype_is_float(type)) return type;
  return promote(c, at, (NumberType){type, false}, (NumberType){DTYPE_FLOAT32, false});
}

Term operand_as(GraphReader *r, DType type, Term t) {
  if (term_is_tensor(t)) return apply_cast(r, type, t, NO_WISH);
  return term_value(t.at, tensor_of_term(r, t, type, NO_WISH));
}

// Whether they meet in a type that holds each of them, if it is a literal.
static bool meet_exactly(Context *c, Term a, Term b) {
  NumberType common;
  if (!number_promote(promotes_as(a), promotes_as(b), &common)) return false;
  FOR_EACH (t, LIST_OF(c, TermList, a, b)) {
    bool is_size = t.kind == TERM_NUMBER && t.number->type == DTYPE_INDEX && !t.literal;
    if (is_size && dtype_is_integer(common.type) && common.type != DTYPE_INT64) return false;
    if (t.literal && t.number->type == DTYPE_INDEX &&
        !number_fits(object_integer(t.number->constant.integer), common.type))
      return false;
  }
  return true;
}

bool operators_compare(Context *c, Term a, Term b) {
  return operators_take(a) && operators_take(b) && meet_exactly(c, a, b);
}

// ONNX's Div truncates, which is one too many exactly where the two remainders differ.
static Term floor_divide(GraphReader *r, const Syntax *at, Term a, Term b, ValueList wish) {
  Context *c = r->c;
  DType type = term_dtype(a);
  if (dtype_class(type) == CLASS_UNSIGNED) return APPLY(r, at, "Div", wish, a, b);
  Term quotient = APPLY(r, at, "Div", NO_WISH, a, b);
  Term floored = APPLY(r, at, "Mod", NO_WISH, a, b);
  Term truncated =
      APPLY(r, at, "Mod", NO_WISH, a, b, with_keyword(c, "fmod", term_integer(c, at, 1)));
  return apply_infix(r, at, "-", quotient, apply_infix(r, at, "!=", floored, truncated, NO_WISH),
                     wish);
}

static Term apply_operator(GraphReader *r, const Syntax *at, const Infix *infix, Term a, Term b,
                           ValueList wish) {
  Context *c = r->c;
  DType type = common_dtype(c, a, b);
  if (string_equal(infix->word, "/") && !dtype_is_float(type))
    type = term_is_weak(a) && term_is_weak(b) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
  if (type == DTYPE_BOOL && !infix->op_on_bools) type = DTYPE_INT64;
  a = operand_as(r, type, a);
  b = operand_as(r, type, b);
  if (string_equal(infix->word, "//")) return floor_divide(r, at, a, b, wish);
  if (string_equal(infix->word, "!="))
    return APPLY(r, at, "Not", wish, APPLY(r, at, "Equal", NO_WISH, a, b));
  if (string_equal(infix->op, "BitShift")) {
    Term way = {TERM_STRING, at, .string = *infix->word == '<' ? "LEFT" : "RIGHT"};
    return APPLY(r, at, infix->op, wish, a, b, with_keyword(c, "direction", way));
  }
  return APPLY(r, at, type == DTYPE_BOOL ? infix->op_on_bools : infix->op, wish, a, b);
}

static bool is_constant_from(Term t, int64_t least) {
  return term_is_constant(t) && !dtype_is_float(t.number->type) &&
         t.number->constant.integer >= least;
}

static bool has_known_elements(Term t) {
  return term_is_tensor(t) ? t.value->type->known : term_is_numeric(t);
}

// An operator reports no zero divisor, negative shift or negative power of an integer.
static bool operator_serves(Context *c, const Infix *infix, Term a, Term b) {
  if (infix->compares) return operators_compare(c, a, b);
  if (*infix->word == '@') return true;
  if (!operators_take(a) || !operators_take(b)) return false;
  bool real = dtype_is_float(term_dtype(a)) || dtype_is_float(term_dtype(b));
  if (real) return !string_equal(infix->word, "//"); // 1.0 // 0.1 is 9, not floor(1.0 / 0.1)
  if (has_known_elements(a) && has_known_elements(b)) return true; // so a shape stays known
  if (string_equal(infix->op, "Div") || string_equal(infix->op, "Mod"))
    return is_constant_from(b, INT64_MIN) && !expr_is(b.number, 0);
  if (string_equal(infix->op, "Pow") || string_equal(infix->op, "BitShift"))
    return is_constant_from(b, 0);
  return true;
}

static const Infix *infix_find(const char *word) {
  FOR_RANGE (i, COUNT_OF(infixes))
    if (string_equal(infixes[i].word, word)) return &infixes[i];
  return NULL;
}

Term apply_infix(GraphReader *r, const Syntax *at, const char *word, Term a, Term b,
                 ValueList wish) {
  Context *c = r->c;
  const Infix *infix = infix_find(word); // `in` and `is` have none
  if (infix && term_is_tensor(a) && term_has_items(b)) b = operand_as(r, common_dtype(c, a, b), b);
  if (infix && term_is_tensor(b) && term_has_items(a)) a = operand_as(r, common_dtype(c, a, b), a);
  TermList operands = {0};
  if (term_is_tensor(a) && b.kind == TERM_STRING) b = operand_as(r, term_dtype(a), b);
  if (term_is_tensor(b) && a.kind == TERM_STRING) a = operand_as(r, term_dtype(b), a);
  Syntax step = {SYNTAX_BINARY, at->source, at->begin, at->end, .word = name_of(c, word)};
  step.left = operand_syntax(c, &operands, a);
  step.right = operand_syntax(c, &operands, b);
  if (!infix || (!term_is_tensor(a) && !term_is_tensor(b))) {
    Term folded = fold_step(r, step, operands);
    if (folded.kind == TERM_LIST)
      folded.kind = (term_has_items(a) ? a : b).kind == TERM_LIST ? TERM_LIST : TERM_TUPLE;
    return folded;
  }
  Term result = operator_serves(c, infix, a, b) ? apply_operator(r, at, infix, a, b, wish)
                                                : compute_step(r, step, operands, wish);
  result.weak = term_is_weak(a) && term_is_weak(b);
  return result;
}

// Whether it is arithmetic on nothing but numbers, which a script takes in one step, so that
// `(1 << 64) - 1` may pass through more than 64 bits.
static bool is_on_numbers(const GraphReader *r, const Syntax *s) {
  if (s->kind == SYNTAX_BINARY)
    return infix_find(s->word) && is_on_numbers(r, s->right) && is_on_numbers(r, s->left);
  if (s->kind == SYNTAX_UNARY) return *s->word == '-' && is_on_numbers(r, s->value);
  const Term *bound = s->kind == SYNTAX_NAME ? scope_find(r->scope, s->word) : NULL;
  return bound ? bound->kind == TERM_NUMBER : literal_is_number(s);
}

Term evaluate_binary(GraphReader *r, const Syntax *s, ValueList wish) {
  if (syntax_is_logic(s)) return evaluate_logic(r, s);
  if (is_on_numbers(r, s)) return fold_expression(r, s);
  Term a = evaluate(r, s->left);
  Term b = evaluate(r, s->right);
  return apply_infix(r, s, s->word, a, b, wish);
}

Term evaluate_unary(GraphReader *r, const Syntax *s, ValueList wish) {
  Context *c = r->c;
  if (*s->word == '*') syntax_fail(c, s, "`*` spreads a list over a call's arguments only");
  bool is_not = string_equal(s->word, "not");
  Term t = is_not ? evaluate_condition(r, s->value) : evaluate(r, s->value);
  TermList operands = {0};
  Syntax step = *s;
  step.value = operand_syntax(c, &operands, t);
  if (!term_is_tensor(t)) return fold_step(r, step, operands);
  if (*s->word == '+') return t;
  bool is_bool = term_dtype(t) == DTYPE_BOOL, negates = *s->word == '-';
  bool is_signed = dtype_class(term_dtype(t)) != CLASS_UNSIGNED && !is_bool;
  if (!operators_take(t) || (negates && !is_signed)) return compute_step(r, step, operands, wish);
  Term result = APPLY(r, s, negates ? "Neg" : is_bool ? "Not" : "BitwiseNot", wish, t);
  result.weak = t.weak;
  return result;
}
