// Finds what a call means, and inlines the functions of the text.
#include <limits.h>

#include "text/script/reader.h"

Frame *frame_enter(ScriptReader *r, const Syntax *function, const Frame *outer) {
  r->frame = CLONE(r->c, (&(Frame){.outer = outer, .caller = r->frame, .function = function}));
  return r->frame;
}

void frame_leave(ScriptReader *r) { r->frame = r->frame->caller; }

ActualList script_read_actuals(ScriptReader *r, const Syntax *call) {
  ObjectList values = script_read_all(r, call->items);
  int positional = syntax_positional(call).count, spread = values.count - call->items.count;
  ActualList actuals = {0};
  FOR_RANGE (i, values.count) {
    const Syntax *s = i >= positional + spread ? call->items.items[i - spread]
                      : spread                 ? call
                                               : call->items.items[i];
    bool named = s->kind == SYNTAX_KEYWORD;
    PUSH(r->c, actuals, (Actual){named ? s->word : NULL, named ? s->value : s, values.items[i]});
  }
  return actuals;
}

static void check_callable(ScriptReader *r, const Syntax *at, const Syntax *function) {
  Context *c = r->c;
  if (syntax_kind_decorator(function))
    syntax_fail(c, at, "`%s` is exact IR, which only a graph function can call", function->word);
  int depth = 0;
  for (const Frame *frame = r->frame; frame; frame = frame->caller) {
    if (frame->function == function)
      syntax_fail(c, at, "`%s` calls itself; calls are inlined, so write a loop instead",
                  function->word ? function->word : "lambda");
    depth += frame->function != NULL;
  }
  if (depth >= MAX_CALL_DEPTH)
    syntax_fail(c, at, "calls are nested over %d levels deep here", MAX_CALL_DEPTH);
}

typedef struct Inlining {
  ScriptReader *r;
  ObjectList outputs;
  Object result;
} Inlining;

static void check_result(ScriptReader *r, const Syntax *annotation, DType type, ExprList shape,
                         Object result) {
  Context *c = r->c;
  ExprList given = result.kind == OBJECT_TENSOR ? view_shape(result.view) : (ExprList){0};
  if (result.kind != OBJECT_TENSOR || result.view->buffer->type != type ||
      given.count != shape.count)
    syntax_fail(c, annotation, "the function gives %s instead", object_describe(c, result));
  script_check_sized(r, annotation, given);
  FOR_RANGE (axis, shape.count)
    script_require(r, annotation, expr_eq(c, given.items[axis], shape.items[axis]),
                   format(c, "axis %d of the result has size {}, not {}", axis),
                   LIST_OF(c, ExprList, given.items[axis], shape.items[axis]));
}

static void read_callee(Context *c, void *data) {
  (void)c;
  Inlining *inlining = data;
  ScriptReader *r = inlining->r;
  const Syntax *annotation = r->frame->function->annotation;
  DType type;
  bool is_tensor = annotation && annotation->kind == SYNTAX_SUBSCRIPT &&
                   annotation->value->kind == SYNTAX_NAME &&
                   dtype_parse(annotation->value->word, &type);
  ExprList shape = {0};
  if (is_tensor)
    shape = script_shape(r, annotation, object_list(script_read_all(r, annotation->items)));
  Object result = script_read_body(r);
  if (is_tensor && (shape.count || !object_is_number(result)))
    check_result(r, annotation, type, shape, result);
  if (object_is_number(result) && annotation && annotation->kind == SYNTAX_NAME &&
      dtype_parse(annotation->word, &type))
    result = object_scalar(as_type(r, annotation, result, type));
  ObjectList outputs = inlining->outputs;
  if (result.kind == OBJECT_NONE && outputs.count)
    result = outputs.count == 1 ? outputs.items[0] : object_list(outputs);
  inlining->result = result;
}

Object script_inline(ScriptReader *r, const Syntax *at, Closure function, ActualList actuals) {
  Context *c = r->c;
  const Syntax *def = function.syntax;
  check_callable(r, at, def);
  Name path = r->path;
  r->path = name_format(c, "%s/%d", path, at->begin);
  frame_enter(r, def, function.outer);
  Inlining inlining = {r, script_bind_parameters(r, at, actuals), {0}};
  if (!attempt(c, read_callee, &inlining)) {
    // What is wrong inside a generic function often comes from its arguments.
    bool tells_call = def->kind == SYNTAX_DEF && at != def && !at->source->is_library;
    fail(c, c->error_kind, "%s%s", c->error,
         tells_call ? format(c, "\nin the call of `%s` at %s", def->word, syntax_place(c, at))
                    : "");
  }
  frame_leave(r);
  r->path = path;
  return inlining.result;
}

static bool is_known_name(ScriptReader *r, const Syntax *name, Object *found) {
  return name->kind == SYNTAX_NAME && script_lookup(r, name, found);
}

// What people bring from Python and from other kernel languages.
static const char *const foreign[][2] = {
    {"print", "return the value, or `assert` on it"},
    {"prange", "write `parallel`"},
    {"grid", "write a `for` for each axis"},
    {"program_id", "loop over `parallel` or `bind`"},
    {"cdiv", "write `ceil_div`"},
    {"relu", "write `max(x, 0)`"},
    {"square", "write `x * x`"},
    {"zeros", "write `output_tensor(shape, dtype)`"},
    {"syncthreads", "end the `bind` loop and start another, since its end is a barrier"},
    {"isinstance", "test `x.dtype`, `x.ndim` or `x is None`"},
    {"atomic_max", "keep a maximum for each task, and combine them after the loop"},
    {"atomic_min", "keep a minimum for each task, and combine them after the loop"},
};

static _Noreturn void fail_unknown(ScriptReader *r, const Syntax *name) {
  Context *c = r->c;
  StringList known = script_builtin_names(c);
  FOR_EACH (s, r->call->globals)
    if (s->kind == SYNTAX_DEF) PUSH(c, known, s->word);
  APPEND(c, known, operator_names(c));
  FOR_RANGE (i, COUNT_OF(foreign))
    if (syntax_is_name(name, foreign[i][0]))
      syntax_fail(c, name, "a script has no `%s`; %s", name->word, foreign[i][1]);
  syntax_fail(c, name, "there is no function `%s`%s", name->word, suggest(c, name->word, known));
}

Object script_read_call(ScriptReader *r, const Syntax *call, Wish wish) {
  Context *c = r->c;
  const Syntax *name = call->value, *method = syntax_attribute(c, name);
  Object callee;
  if (method && string_equal(method->word, "astype")) {
    Object value = script_read(r, method->value);
    const Syntax *type = call_arguments(c, call, "dtype")[0];
    return script_cast(r, call, value, as_dtype(r, type, script_read(r, type)), wish);
  }
  if (!is_known_name(r, name, &callee)) {
    DType type;
    if (name->kind == SYNTAX_NAME && !method && !dtype_parse(name->word, &type)) {
      if (script_read_builtin(r, call, wish, &callee)) return callee;
      if (!operator_find(c, name->word, INT_MAX)) fail_unknown(r, name);
      return script_apply_operator(r, call, name->word, script_read_actuals(r, call), wish);
    }
    callee = script_read(r, name);
  }
  if (callee.kind == OBJECT_FUNCTION)
    return script_inline(r, call, callee.function, script_read_actuals(r, call));
  if (callee.kind != OBJECT_DTYPE)
    syntax_fail(c, name, "`%s` is %s here, which cannot be called", syntax_text(c, name),
                object_describe(c, callee));
  const Syntax *value = call_arguments(c, call, "value")[0];
  Object operand =
      (dtype_is_integer(callee.dtype) ? script_read_masked : script_read_for)(r, value, (Wish){0});
  return script_cast(r, value, operand, callee.dtype, wish);
}
