// Reads the expressions of a script, in Python's order.
#include <math.h>
#include <string.h>

#include "ir/spell.h"
#include "text/script/reader.h"

void script_descend(ScriptReader *r, const Syntax *at) {
  if (++r->depth > MAX_NESTING)
    syntax_fail(r->c, at, "with its calls inlined, this is nested over %d levels deep",
                MAX_NESTING);
  if (++r->evaluations > MAX_EVALUATIONS)
    syntax_fail(r->c, at,
                "inlined and unrolled, the script has over %d parts; loop over `range` "
                "instead",
                MAX_EVALUATIONS);
}

// `[a, a]` takes two steps to make, but twice as many as `a` to go through.
static void count_items(ScriptReader *r, const Syntax *at, Object o) {
  FOR_EACH (item, o.kind == OBJECT_LIST ? o.items : (ObjectList){0}) {
    if (item.kind != OBJECT_LIST) continue;
    r->evaluations += item.items.count;
    script_descend(r, at);
    count_items(r, at, item);
    r->depth--;
  }
}

ObjectList script_read_all(ScriptReader *r, SyntaxList list) {
  ObjectList values = {0};
  FOR_EACH (s, list) {
    int mark = r->body.count;
    bool spreads = s->kind == SYNTAX_UNARY && *s->word == '*';
    Object value = script_read(r, spreads || s->kind == SYNTAX_KEYWORD ? s->value : s);
    values = script_protect(r, object_list(values), mark).items;
    if (spreads)
      APPEND(r->c, values, as_items(r, s, value));
    else
      PUSH(r->c, values, value);
  }
  return values;
}

static Object read_attribute_of(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  Object owner;
  if (s->value->kind == SYNTAX_NAME && !strchr(s->value->word, '.') &&
      !script_lookup(r, s->value, &owner)) {
    FOR_EACH (word, script_builtin_names(c))
      if (string_equal(word, s->word))
        syntax_fail(c, s, "`%s` is not imported; write `%s` alone", s->value->word, word);
    script_fail_unknown(r, s->value);
  }
  owner = script_read(r, s->value);
  bool is_tensor = owner.kind == OBJECT_TENSOR;
  if (!is_tensor && !object_is_number(owner))
    syntax_fail(c, s, "this is %s, which has no attributes", object_describe(c, owner));
  ExprList shape = is_tensor ? view_shape(owner.view) : (ExprList){0};
  if (string_equal(s->word, "shape")) return object_shape(c, shape);
  if (string_equal(s->word, "T")) return shape.count ? view_transposed(c, owner.view) : owner;
  if (string_equal(s->word, "ndim")) return object_integer(shape.count);
  if (string_equal(s->word, "size")) return object_scalar(expr_product(c, shape));
  if (string_equal(s->word, "dtype"))
    return (Object){OBJECT_DTYPE,
                    .dtype = is_tensor ? owner.view->buffer->type : number_stored_type(owner)};
  const char *written = syntax_text(c, s->value);
  if (string_equal(s->word, "max") || string_equal(s->word, "min")) // `max(x, 0)` compares with 0
    syntax_fail(c, s, "`%s` is no method; write `%s(%s)`, or `a%s(%s, axis=...)` along an axis",
                s->word, s->word, written, s->word, written);
  FOR_EACH (word, script_builtin_names(c))
    if (string_equal(word, s->word))
      syntax_fail(c, s, "`%s` is no method; write `%s(%s)`", word, word, written);
  syntax_fail(
      c, s, "a tensor has `shape`, `ndim`, `size`, `dtype`, `T` and `astype`, but no `%s`%s",
      s->word, suggest(c, s->word, LIST_OF(c, StringList, "shape", "ndim", "size", "dtype")));
}

static Object read_name(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  Object found = {OBJECT_DTYPE, .dtype = DTYPE_FLOAT64};
  if (script_lookup(r, s, &found)) return found;
  if (syntax_is_name(s, "ninf")) return object_real(c, -INFINITY);
  if (syntax_is_name(s, "pi")) return object_real(c, M_PI);
  if (syntax_is_name(s, "None")) return (Object){0};
  if (syntax_is_name(s, "True") || syntax_is_name(s, "False"))
    return object_scalar(expr_bool(c, literal_bool(c, s)));
  if (syntax_is_name(s, "int")) found.dtype = DTYPE_INT64;
  if (syntax_is_name(s, "int") || syntax_is_name(s, "float")) return found;
  if (dtype_parse(s->word, &found.dtype) && dtype_is_element(found.dtype)) return found;
  const Syntax *attribute = syntax_attribute(c, s);
  if (!attribute) script_fail_unknown(r, s);
  return read_attribute_of(r, attribute);
}

static bool is_comparison(const Syntax *s) {
  if (s->kind != SYNTAX_BINARY) return false;
  Precedence level = spell_precedence(s->word);
  return level == PRECEDENCE_COMPARISON || level == PRECEDENCE_NONE; // `in` and `is` have none
}

// The comparisons of `a < b < c`, which the parser has joined by `and`; none for anything else.
static SyntaxList links_of(Context *c, const Syntax *s) {
  if (is_comparison(s)) return LIST_OF(c, SyntaxList, s);
  if (!syntax_is_logic(s) || !is_comparison(s->right)) return (SyntaxList){0};
  const Syntax *before = syntax_is_logic(s->left) ? s->left->right : s->left;
  if (before->right != s->right->left) return (SyntaxList){0};
  SyntaxList links = links_of(c, s->left);
  PUSH(c, links, s->right);
  return links;
}

typedef struct Chain {
  Object first;
  SyntaxList links;
} Chain;

static Object compare_pair(ScriptReader *r, const Object *pair, const void *data) {
  const Syntax *link = data;
  return object_scalar(script_compare(r, link, link->word, pair[0], pair[1]));
}

// Each operand is evaluated once, and only if all before it have held.
static Object read_chain(ScriptReader *r, const void *data) {
  const Chain *chain = data;
  const Syntax *link = chain->links.items[0];
  int mark = r->body.count;
  Chain rest = {script_read(r, link->right), SLICE(chain->links, 1, chain->links.count)};
  Object first = script_protect(r, chain->first, mark);
  if (rest.links.count) rest.first = script_pin(r, rest.first, "middle");
  ObjectList pair = LIST_OF(r->c, ObjectList, first, rest.first);
  bool is_test = spell_precedence(link->word) == PRECEDENCE_NONE;
  Object holds = is_test ? compare_pair(r, pair.items, link)
                         : script_map(r, link, pair, compare_pair, link, (Wish){0});
  if (!rest.links.count) return holds;
  return script_branch(r, link, as_truth(r, link, holds), (Arm){read_chain, &rest},
                       arm_giving(r, object_scalar(expr_bool(r->c, false))));
}

// `a and b` and `a or b`, as the arm `second` reads `b`.
static Object short_circuit(ScriptReader *r, const Syntax *s, Object first, Arm second) {
  bool is_and = *s->word == 'a';
  bool is_bool = first.kind == OBJECT_SCALAR && first.scalar->type == DTYPE_BOOL;
  if (!is_bool) first = script_pin(r, first, "operand");
  Arm decided = arm_giving(r, is_bool ? object_scalar(expr_bool(r->c, !is_and)) : first);
  return script_branch(r, s, as_truth(r, s->left, first), is_and ? second : decided,
                       is_and ? decided : second);
}

static Object read_truth(ScriptReader *r, const void *s) {
  return object_scalar(script_read_condition(r, s));
}

const Expr *script_read_condition(ScriptReader *r, const Syntax *s) {
  if (!syntax_is_logic(s) || links_of(r->c, s).count) return as_truth(r, s, script_read(r, s));
  script_descend(r, s);
  Object truth = short_circuit(r, s, read_truth(r, s->left), (Arm){read_truth, s->right});
  r->depth--;
  return truth.scalar;
}

static Object combine_lists(ScriptReader *r, const Syntax *s, Object a, Object b) {
  if (a.kind != OBJECT_LIST) return combine_lists(r, s, b, a);
  ObjectList items = a.items;
  if (string_equal(s->word, "+") && b.kind == OBJECT_LIST) {
    APPEND(r->c, items, b.items);
  } else if (string_equal(s->word, "*")) {
    int64_t times = as_constant(r, s, b);
    items = (ObjectList){0};
    for (; times > 0 && a.items.count && items.count <= MAX_EXPANSION; times--)
      APPEND(r->c, items, a.items);
  } else {
    syntax_fail(r->c, s, "a list can be added to a list, or repeated with `*`, and no more");
  }
  if (items.count > MAX_EXPANSION)
    syntax_fail(r->c, s, "a list holds at most %d items", MAX_EXPANSION);
  return object_list(items);
}

static Object combine_numbers(ScriptReader *r, const Object *numbers, const void *data) {
  const Syntax *s = data;
  ExprKind kind = string_equal(s->word, "**") ? EXPR_POWER : expr_kind_spelled(s->word, 2);
  return script_binary(r, s, kind, numbers[0], numbers[1]);
}

Object script_combine(ScriptReader *r, const Syntax *s, Object a, Object b, Wish wish) {
  Context *c = r->c;
  bool on_tensors = object_is_whole_tensor(a) || object_is_whole_tensor(b);
  if (!on_tensors && (a.kind == OBJECT_LIST || b.kind == OBJECT_LIST))
    return combine_lists(r, s, a, b);
  if (*s->word != '@')
    return script_map(r, s, LIST_OF(c, ObjectList, a, b), combine_numbers, s, wish);
  if (!on_tensors) syntax_fail(c, s, "`@` multiplies tensors; for numbers write `*`");
  return script_multiply(r, s, a, b, wish);
}

Object script_read_masked(ScriptReader *r, const Syntax *s, Wish wish) {
  r->masked = s;
  return script_read_for(r, s, wish);
}

// Whether reading it before its turn changes nothing.
static bool is_plain(const Syntax *s) {
  if (s->kind == SYNTAX_BINARY) return is_plain(s->left) && is_plain(s->right);
  return s->kind == SYNTAX_INTEGER || s->kind == SYNTAX_NAME;
}

// The bits that `... & 0xFFFFFFFF` or `... % 2**32` keeps, with which Python's hashes wrap; or -1.
static Wide mask_of(ScriptReader *r, const Syntax *s) {
  bool is_modulo = string_equal(s->word, "%");
  if ((!is_modulo && !string_equal(s->word, "&")) || s->left->kind != SYNTAX_BINARY ||
      !is_plain(s->right))
    return -1;
  int mark = r->body.count;
  Object right = script_read(r, s->right);
  r->body = SLICE(r->body, 0, mark);
  if (right.kind != OBJECT_INTEGER) return -1;
  Wide mask = right.integer - is_modulo;
  return mask > UINT64_MAX || (is_modulo && mask & right.integer) ? -1 : mask;
}

// The low bits of these follow from the low bits of their left operand, and but for `<<` of both.
static bool keeps_low_bits(const Syntax *s) {
  return (!s->word[1] && strchr("+-*&|^", *s->word)) || string_equal(s->word, "<<");
}

static Object read_binary(ScriptReader *r, const Syntax *s, Wish wish) {
  bool masked = r->masked == s && keeps_low_bits(s);
  r->masked = NULL;
  SyntaxList links = links_of(r->c, s);
  if (links.count) return read_chain(r, &(Chain){script_read(r, links.items[0]->left), links});
  Wide mask = mask_of(r, s);
  Object left = (masked || mask >= 0 ? script_read_masked : script_read_for)(r, s->left, (Wish){0});
  if (syntax_is_logic(s)) return short_circuit(r, s, left, arm_reading(s->right));
  int mark = r->body.count;
  Object right =
      (masked && *s->word != '<' ? script_read_masked : script_read_for)(r, s->right, (Wish){0});
  left = script_protect(r, left, mark);
  if (mask >= INT64_MAX && object_is_number(left) && !dtype_is_float(number_type(left).type)) {
    if (mask > INT64_MAX && left.kind == OBJECT_SCALAR)
      left = object_scalar(as_cast(r, s, left, DTYPE_UINT64));
    return script_binary(r, s, EXPR_BIT_AND, left, object_integer(mask));
  }
  Object low =
      masked ? overflow_wrapped(r, s, expr_kind_spelled(s->word, 2), left, right) : (Object){0};
  return low.kind == OBJECT_NONE ? script_combine(r, s, left, right, wish) : low;
}

// `+`, `-` or `~`.
static Object apply_sign(ScriptReader *r, const Object *numbers, const void *data) {
  Context *c = r->c;
  const Syntax *s = data;
  Object value = as_number(r, s->value, numbers[0]);
  if (*s->word == '+') return value;
  if (*s->word == '-') return script_unary(r, s, EXPR_NEG, value);
  DType type = number_type(value).type;
  if (dtype_is_float(type)) syntax_fail(c, s, "`~` takes an integer, but this is a float");
  if (type == DTYPE_BOOL) return object_scalar(expr_unary(c, EXPR_NOT, value.scalar));
  if (value.kind == OBJECT_INTEGER || type == DTYPE_INDEX)
    return script_binary(r, s, EXPR_SUB, object_integer(-1), value);
  return object_scalar(expr_binary(c, EXPR_BIT_XOR, value.scalar, expr_integer(c, type, -1)));
}

static Object read_unary(ScriptReader *r, const Syntax *s, Wish wish) {
  Context *c = r->c;
  if (*s->word == 'n')
    return object_scalar(expr_unary(c, EXPR_NOT, script_read_condition(r, s->value)));
  if (*s->word == '*') syntax_fail(c, s, "`*` cannot spread a list here");
  return script_map(r, s, LIST_OF(c, ObjectList, script_read(r, s->value)), apply_sign, s, wish);
}

static Object read_by_kind(ScriptReader *r, const Syntax *s, Wish wish) {
  Context *c = r->c;
  if (s->kind == SYNTAX_INTEGER)
    return object_integer(s->above_int64 ? (Wide)(uint64_t)s->integer : s->integer);
  if (literal_is_number(s)) return object_real(c, literal_number(c, s, DTYPE_FLOAT64, false).real);
  if (s->kind == SYNTAX_NAME && !syntax_is_name(s, "...")) return read_name(r, s);
  if (s->kind == SYNTAX_STRING) return (Object){OBJECT_STRING, .string = s->word};
  if (s->kind == SYNTAX_TUPLE || s->kind == SYNTAX_LIST)
    return object_list(script_read_all(r, s->items));
  if (s->kind == SYNTAX_UNARY) return read_unary(r, s, wish);
  if (s->kind == SYNTAX_BINARY) return read_binary(r, s, wish);
  if (s->kind == SYNTAX_TERNARY)
    return script_branch(r, s, script_read_condition(r, s->condition), arm_reading(s->left),
                         arm_reading(s->right));
  if (s->kind == SYNTAX_CALL) return script_read_call(r, s, wish);
  if (s->kind == SYNTAX_ATTRIBUTE) return read_attribute_of(r, s);
  if (s->kind == SYNTAX_GENERATOR) return script_read_comprehension(r, s);
  if (s->kind == SYNTAX_LAMBDA) return (Object){OBJECT_FUNCTION, .function = {s, r->frame}};
  if (s->kind != SYNTAX_SUBSCRIPT)
    syntax_fail(c, s, "only a tensor, or a list by itself, can be sliced");
  Object o = script_read_subscript(r, s);
  return o.kind == OBJECT_TENSOR && !object_is_whole_tensor(o) ? as_number(r, s, o) : o;
}

Object script_read_for(ScriptReader *r, const Syntax *s, Wish wish) {
  script_descend(r, s);
  Object value = read_by_kind(r, s, wish);
  if (s->kind != SYNTAX_NAME) count_items(r, s, value);
  r->depth--;
  return value;
}

Object script_read(ScriptReader *r, const Syntax *s) { return script_read_for(r, s, (Wish){0}); }
