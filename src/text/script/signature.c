// A script's parameters: which argument each gets, and what its annotation asks of it.
//
//   x: float32[m, 64]    a tensor; a new name is bound to its extent, and the rest must agree
//   x: [m, n]            a tensor of any element type
//   eps: float32         a number, or a tensor of rank 0
//   y: output(T)         a tensor that the script makes, zeroed, unless the caller gives one
#include "ir/polynomial.h"
#include "text/matching.h"
#include "text/script/reader.h"

bool annotated_as_output(const Syntax *parameter) {
  return syntax_is_call(parameter->annotation, "output");
}

const Syntax *annotated_type(Context *c, const Syntax *parameter) {
  const Syntax *s = parameter->annotation;
  if (!s || s->kind != SYNTAX_CALL) return s;
  bool wraps =
      annotated_as_output(parameter) || syntax_is_call(s, "input") || syntax_is_call(s, "constant");
  if (!wraps || s->items.count != 1)
    syntax_fail(c, s,
                "a script's parameter has a plain type, such as `float32[n, 64]`; strides "
                "and workspace are for exact IR, under `@kernel`");
  return call_arguments(c, s, "type")[0];
}

static bool is_shaped(const Syntax *type) {
  return type->kind == SYNTAX_LIST ||
         (type->kind == SYNTAX_SUBSCRIPT && !syntax_is_name(type->value, "list"));
}

static const char *function_name(const Syntax *def) { return def->word ? def->word : "lambda"; }

// One for each parameter. Its `at` is NULL where none is given.
static Actual *match(ScriptReader *r, const Syntax *at, const Syntax *def, ActualList actuals) {
  Context *c = r->c;
  Actual *matched = NEW_ARRAY(c, Actual, def->items.count);
  Matching m = {at, function_name(def), .next = 0};
  FOR_EACH (parameter, def->items) PUSH(c, m.parameters, parameter->word);
  FOR_EACH (actual, actuals) {
    int position = matching_take(c, &m, actual.keyword, actual.at);
    if (*def->items.items[position]->word == '*')
      PUSH(c, matched[position].value.items, actual.value);
    else
      matched[position] = actual;
  }
  FOR_RANGE (i, def->items.count) {
    const Syntax *parameter = def->items.items[i];
    if (*parameter->word == '*')
      matched[i] = (Actual){NULL, at, object_list(matched[i].value.items)};
    if (!matched[i].at && parameter->value)
      matched[i] = (Actual){NULL, parameter->value, script_read(r, parameter->value)};
    if (!matched[i].at && !annotated_as_output(parameter)) matching_fail_missing(c, &m, i);
  }
  return matched;
}

static _Noreturn void fail_misfit(ScriptReader *r, const Syntax *parameter, Actual actual) {
  syntax_fail(r->c, actual.at, "`%s` takes `%s` as %s, but this is %s",
              function_name(r->frame->function), parameter->word,
              syntax_text(r->c, annotated_type(r->c, parameter)),
              object_describe(r->c, actual.value));
}

static bool is_new_name(ScriptReader *r, const Syntax *s) {
  return s->kind == SYNTAX_NAME && !syntax_attribute(r->c, s) && !frame_find(r->frame, s->word) &&
         !globals_find(r->call->globals, s->word);
}

// The schedule of the called script may speak of its sizes too.
static void bind_size(ScriptReader *r, Name name, const Expr *value) {
  frame_bind(r, name, object_scalar(value));
  if (r->frame->caller->function) return;
  PUSH(r->c, r->named_sizes, expr_index_variable(r->c, name));
  PUSH(r->c, r->named_values, value);
}

static void bind_sizes(ScriptReader *r, const Syntax *parameter, const Syntax *type,
                       Actual actual) {
  if (actual.value.kind != OBJECT_TENSOR) fail_misfit(r, parameter, actual);
  ExprList shape = view_shape(actual.value.view);
  if (shape.count != type->items.count ||
      (type->value &&
       as_dtype(r, type, script_read(r, type->value)) != actual.value.view->buffer->type))
    fail_misfit(r, parameter, actual);
  FOR_RANGE (axis, shape.count)
    if (is_new_name(r, type->items.items[axis]))
      bind_size(r, type->items.items[axis]->word, shape.items[axis]);
}

static void find_new_names(ScriptReader *r, const Syntax *s, NameList *names) {
  if (is_new_name(r, s)) PUSH_UNIQUE(r->c, *names, s->word);
  FOR_EACH (part, s->kind == SYNTAX_CALL ? s->items : syntax_parts(r->c, s))
    find_new_names(r, part, names);
}

// Binds a size that is no whole extent anywhere, as `n` in `float32[2 * n + 1]`.
static void solve_size(ScriptReader *r, const Syntax *s, Actual actual, const Expr *given) {
  Context *c = r->c;
  NameList names = {0};
  find_new_names(r, s, &names);
  if (names.count != 1) return;
  const Expr *unknown = expr_index_variable(c, "?"), *slope, *rest;
  frame_bind(r, names.items[0], object_scalar(unknown));
  if (!polynomial_linear(c, as_index(r, s, script_read(r, s)), unknown, &slope, &rest) ||
      !expr_is_constant(slope) || expr_is(slope, 0))
    syntax_fail(c, s, "`%s` cannot be told from this; make it the whole extent of some parameter",
                names.items[0]);
  const Expr *size = expr_floor_div(c, expr_sub(c, given, rest), slope);
  bind_size(r, names.items[0], size);
  script_require(r, actual.at, expr_le(c, expr_index(c, 0), size),
                 format(c, "a size of {} would make `%s` negative", names.items[0]),
                 LIST_OF(c, ExprList, given));
}

static void check_extents(ScriptReader *r, const Syntax *parameter, const Syntax *type,
                          Actual actual) {
  Context *c = r->c;
  FOR_RANGE (axis, type->items.count) {
    const Syntax *s = type->items.items[axis];
    const Expr *given = view_shape(actual.value.view).items[axis];
    solve_size(r, s, actual, given);
    const Expr *wanted = as_index(r, s, script_read(r, s));
    if (!script_is_of_sizes(r, wanted))
      syntax_fail(c, s, "an extent follows from sizes and constants");
    script_require(r, actual.at, expr_eq(c, given, wanted),
                   format(c, "axis %d of `%s` has size {}, but `%s` takes {}", axis,
                          parameter->word, function_name(r->frame->function)),
                   LIST_OF(c, ExprList, given, wanted));
  }
}

// The argument of a parameter whose annotation is one word.
static Object fit_word(ScriptReader *r, const Syntax *parameter, const Syntax *type,
                       Actual actual) {
  Object o = actual.value;
  if (syntax_is_name(type, "str") || syntax_is_name(type, "list") ||
      syntax_is_name(type, "tuple") || type->kind == SYNTAX_SUBSCRIPT) {
    if (o.kind != (syntax_is_name(type, "str") ? OBJECT_STRING : OBJECT_LIST))
      fail_misfit(r, parameter, actual);
    return o;
  }
  DType element = as_dtype(r, type, script_read(r, type));
  bool is_python = syntax_is_name(type, "int") || syntax_is_name(type, "float");
  if (o.kind == OBJECT_TENSOR) {
    if (view_shape(o.view).count || (!is_python && o.view->buffer->type != element))
      fail_misfit(r, parameter, actual);
    if (!is_python) return o;
    o = as_number(r, actual.at, o);
  }
  if (!object_is_number(o) || (dtype_is_float(number_type(o).type) && !dtype_is_float(element)))
    fail_misfit(r, parameter, actual);
  if (is_python && !dtype_is_float(element))
    return o.kind == OBJECT_INTEGER ? o : object_scalar(as_index(r, actual.at, o));
  return number_of(as_type(r, actual.at, o, element), (NumberType){element, is_python});
}

static void check_ranges(ScriptReader *r, const Syntax *at, const Syntax *def) {
  Context *c = r->c;
  FOR_EACH (size, script_declared_sizes(c, def, &(Names){.c = c})) {
    const Variable *variable = frame_find(r->frame, size.variable->name);
    if (!variable)
      syntax_fail(c, def, "`%s` is the extent of no input of `%s`", size.variable->name, def->word);
    const Expr *value = as_index(r, at, variable->value);
    FOR_RANGE (upper, 1 + (size.high < INT64_MAX)) {
      const Expr *bound = expr_index(c, upper ? size.high : size.low);
      script_require(r, at, upper ? expr_le(c, value, bound) : expr_le(c, bound, value),
                     format(c, "`%s` of `%s` is {}; it must be at %s {}", size.variable->name,
                            def->word, upper ? "most" : "least"),
                     LIST_OF(c, ExprList, value, bound));
    }
  }
}

static Object make_output(ScriptReader *r, const Syntax *parameter) {
  const Syntax *type = annotated_type(r->c, parameter);
  const Syntax *element = type->kind == SYNTAX_SUBSCRIPT ? type->value : type;
  Buffer draft = {.type = as_dtype(r, element, script_read(r, element))};
  draft.shape = script_shape(r, type, object_list(script_read_all(r, type->items)));
  return script_zeros(r, parameter, parameter->word, draft);
}

ObjectList script_bind_parameters(ScriptReader *r, const Syntax *at, ActualList actuals) {
  Context *c = r->c;
  const Syntax *def = r->frame->function;
  Actual *matched = match(r, at, def, actuals);
  ObjectList outputs = {0};
  FOR_RANGE (i, def->items.count) {
    const Syntax *parameter = def->items.items[i], *type = annotated_type(c, parameter);
    Name name = name_of(c, parameter->word + (*parameter->word == '*'));
    Object value = matched[i].value;
    if (!matched[i].at || !*name) continue;
    if (frame_find(r->frame, name))
      syntax_fail(c, parameter, "`%s` is defined already; choose another name", name);
    bool typed = type && value.kind != OBJECT_NONE && *parameter->word != '*';
    if (typed && !is_shaped(type)) value = fit_word(r, parameter, type, matched[i]);
    frame_bind(r, name, script_pin(r, value, name));
    if (typed && is_shaped(type)) bind_sizes(r, parameter, type, matched[i]);
  }
  check_ranges(r, at, def);
  FOR_RANGE (i, def->items.count) {
    const Syntax *parameter = def->items.items[i], *type = annotated_type(c, parameter);
    if (!matched[i].at)
      matched[i].value = frame_bind(r, parameter->word, make_output(r, parameter))->value;
    else if (type && is_shaped(type) && matched[i].value.kind == OBJECT_TENSOR)
      check_extents(r, parameter, type, matched[i]);
    if (annotated_as_output(parameter)) PUSH(c, outputs, matched[i].value);
  }
  return outputs;
}
