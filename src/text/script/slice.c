// Slices of tensors, which are views as in NumPy, and stores to all the elements of a view.
//
//   y[i, 1:] += x[::2]     ->     for k in range(max(n - 1, 0)): y[i, 1 + k] += x[2 * k]
#include "ir/spell.h"
#include "text/script/reader.h"

View view_spelled_out(Context *c, View view) {
  if (view.axes.count) return view;
  view.shape = view_shape(&view);
  while (view.indices.count < view.buffer->shape.count) {
    PUSH(c, view.axes, (ViewAxis){view.indices.count, expr_index(c, 1)});
    PUSH(c, view.indices, expr_index(c, 0));
  }
  view.type = NULL;
  return view;
}

void view_advance(Context *c, View *view, int axis, const Expr *position) {
  ViewAxis along = view->axes.items[axis];
  view->indices = LIST_COPY(c, view->indices);
  const Expr **index = &view->indices.items[along.of_buffer];
  *index = expr_add(c, *index, expr_mul(c, position, along.step));
}

Object view_transposed(Context *c, const View *whole) {
  View view = view_spelled_out(c, *whole), turned = view;
  turned.axes = (ViewAxisList){0};
  turned.shape = (ExprList){0};
  for (int axis = view.axes.count - 1; axis >= 0; axis--) {
    PUSH(c, turned.axes, view.axes.items[axis]);
    PUSH(c, turned.shape, view.shape.items[axis]);
  }
  return object_tensor(c, turned);
}

// One end of a slice, counted from the start of the axis.
static const Expr *read_end(ScriptReader *r, const Syntax *s, const Expr *extent,
                            const Expr *omitted) {
  Object given = s ? script_read(r, s) : (Object){0};
  if (given.kind == OBJECT_NONE) return omitted;
  const Expr *end = script_pin_scalar(r, as_index(r, s, given), "end");
  if (!script_is_of_sizes(r, end)) { // so that no difference of two ends can overflow
    end = simplify(r->c, r->place.facts, quote(r->c, "max(min(_1, _2), -_2 - 1)", end, extent));
    end = script_pin_scalar(r, end, "end");
  }
  return simplify(r->c, r->place.facts, quote(r->c, "select(_1 < 0, _1 + _2, _1)", end, extent));
}

Object view_sliced(ScriptReader *r, const Syntax *s, const View *whole, int axis) {
  Context *c = r->c;
  View view = view_spelled_out(c, *whole);
  int64_t step = s->value ? as_constant(r, s->value, script_read(r, s->value)) : 1;
  if (!step || step == INT64_MIN) syntax_fail(c, s->value, "the step of a slice cannot be 0");
  bool rises = step > 0;
  const Expr *extent = view.shape.items[axis];
  const Expr *least = expr_index(c, rises ? 0 : -1), *most = expr_add(c, least, extent);
  const Expr *start = read_end(r, s->left, extent, rises ? least : most);
  const Expr *stop = read_end(r, s->right, extent, rises ? most : least);
  // An end beyond the other side leaves the slice empty, and stays, which keeps the indices plain.
  start = simplify(c, r->place.facts, rises ? expr_max(c, start, least) : expr_min(c, start, most));
  stop = simplify(c, r->place.facts, rises ? expr_min(c, stop, most) : expr_max(c, stop, least));
  const Expr *span = rises ? expr_sub(c, stop, start) : expr_sub(c, start, stop);
  const Expr *count = expr_ceil_div(c, span, expr_index(c, rises ? step : -step));
  view_advance(c, &view, axis, start);
  view.axes = LIST_COPY(c, view.axes);
  view.shape = LIST_COPY(c, view.shape);
  view.axes.items[axis].step = expr_scale(c, view.axes.items[axis].step, step);
  view.shape.items[axis] = simplify(c, r->place.facts, expr_max(c, count, expr_index(c, 0)));
  return object_tensor(c, view);
}

typedef struct Spreading {
  const Syntax *at, *operation;
  Object target, value;
} Spreading;

static int rank_of(Object o) {
  if (o.kind == OBJECT_LIST) return 1 + (o.items.count ? rank_of(o.items.items[0]) : 0);
  return o.kind == OBJECT_TENSOR ? view_shape(o.view).count : 0;
}

static const Expr *length_of(ScriptReader *r, const Syntax *at, Object o) {
  return script_sequence(r, at, o).count;
}

static void spread(ScriptReader *r, Spreading s);

static void spread_item(ScriptReader *r, Object position, void *data) {
  Spreading s = *(const Spreading *)data;
  if (rank_of(s.value) == rank_of(s.target)) {
    bool stretches = expr_is(length_of(r, s.at, s.value), 1);
    s.value = script_subscript(r, s.at, s.value, stretches ? object_integer(0) : position);
  }
  s.target = script_subscript(r, s.at, s.target, position);
  spread(r, s);
}

static void check_lengths(ScriptReader *r, const Syntax *at, const Expr *given, const Expr *room) {
  Context *c = r->c;
  const Expr *equal = expr_eq(c, given, room);
  if (expr_is(given, 1) || prove(c, r->place.facts, equal)) return;
  if (script_is_of_sizes(r, equal) && !r->place.uncertain) {
    script_require(r, at, equal, "{} values do not fit {} places",
                   LIST_OF(c, ExprList, given, room));
    return;
  }
  script_emit_check(r, at, equal, given, "{} values do not fit this slice");
}

static void spread(ScriptReader *r, Spreading s) {
  if (!rank_of(s.target)) {
    if (s.operation)
      s.value = script_combine(r, s.operation, as_number(r, s.at, s.target), s.value, (Wish){0});
    view_store(r, s.at, s.target.view, s.value);
    return;
  }
  Sequence positions = sequence_below(r->c, length_of(r, s.at, s.target));
  if (rank_of(s.value) == rank_of(s.target))
    check_lengths(r, s.at, length_of(r, s.at, s.value), positions.count);
  script_loop(r, s.at, &positions, "place", spread_item, &s);
}

static Object apart_from(ScriptReader *r, const Syntax *at, const View *target, Object value) {
  if (value.kind == OBJECT_LIST) {
    ObjectList items = {0};
    FOR_EACH (item, value.items) PUSH(r->c, items, apart_from(r, at, target, item));
    return object_list(items);
  }
  if (!object_is_whole_tensor(value)) return script_pin(r, as_number(r, at, value), "value");
  if (value.view->buffer != target->buffer) return value;
  return script_copy(r, at, value, target->buffer->type);
}

void view_store_all(ScriptReader *r, const Syntax *at, const View *view, const Syntax *operation,
                    Object value) {
  Context *c = r->c;
  Object target = object_tensor(c, *view);
  if (rank_of(value) > rank_of(target))
    syntax_fail(c, at, "this is %s, which cannot hold %s", object_describe(c, target),
                object_describe(c, value));
  Syntax place = {.source = at->source, .begin = at->begin, .end = at->end};
  spread(r, (Spreading){&place, operation, target, apart_from(r, at, view, value)});
}
