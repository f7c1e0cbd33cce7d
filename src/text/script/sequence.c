// What loops run over: ranges of every kind, lists, the rows of tensors, and `enumerate`, `zip` and
// `reversed` of those.
#include "ir/spell.h"
#include "text/script/reader.h"

static Object object_of(Context *c, Sequence sequence) {
  return (Object){OBJECT_SEQUENCE, .sequence = CLONE(c, &sequence)};
}

Sequence sequence_below(Context *c, const Expr *count) {
  return (Sequence){SEQUENCE_RANGE, count, expr_index(c, 0), expr_index(c, 1), .loop = LOOP_SERIAL};
}

Sequence script_sequence(ScriptReader *r, const Syntax *at, Object iterable) {
  Context *c = r->c;
  if (iterable.kind == OBJECT_SEQUENCE) return *iterable.sequence;
  Sequence items = {SEQUENCE_ITEMS, .parts = LIST_OF(c, ObjectList, iterable)};
  items.expands = iterable.kind == OBJECT_LIST;
  if (items.expands)
    items.count = expr_index(c, iterable.items.count);
  else if (iterable.kind == OBJECT_TENSOR && view_shape(iterable.view).count)
    items.count = view_shape(iterable.view).items[0];
  else
    syntax_fail(c, at, "expected a range, a list or a tensor, but this is %s",
                object_describe(c, iterable));
  return items;
}

static Object item_of_part(ScriptReader *r, const Syntax *at, Object part, Object position) {
  Sequence sequence = script_sequence(r, at, part);
  return sequence_item(r, at, &sequence, position);
}

Object sequence_item(ScriptReader *r, const Syntax *at, const Sequence *s, Object position) {
  Context *c = r->c;
  const Expr *index = as_index(r, at, position);
  ObjectList items = {0};
  switch (s->kind) {
  case SEQUENCE_RANGE: index = expr_add(c, s->start, expr_mul(c, index, s->step)); break;
  case SEQUENCE_REVERSED: index = expr_sub(c, expr_offset(c, s->count, -1), index); break;
  case SEQUENCE_ZIP:
    FOR_EACH (part, s->parts) PUSH(c, items, item_of_part(r, at, part, position));
    return object_list(items);
  case SEQUENCE_ITEMS: {
    Object item = script_subscript(r, at, s->parts.items[0], position);
    bool is_element =
        item.kind == OBJECT_TENSOR && item.view->indices.count && !view_shape(item.view).count;
    return is_element ? as_number(r, at, item) : item;
  }
  }
  Object item =
      expr_is_constant(index) ? object_integer(index->constant.integer) : object_scalar(index);
  return s->kind == SEQUENCE_RANGE ? item : item_of_part(r, at, s->parts.items[0], item);
}

static const Expr *count_of(ScriptReader *r, const Expr *span, const Expr *step) {
  Context *c = r->c;
  if (prove(c, r->place.facts, quote(c, "_1 > 0", step))) return expr_ceil_div(c, span, step);
  if (prove(c, r->place.facts, quote(c, "_1 < 0", step)))
    return expr_ceil_div(c, expr_scale(c, span, -1), expr_scale(c, step, -1));
  return quote(c, "-(-_1 // _2)", span, step);
}

// `stop`, `start, stop` or `start, stop, step`.
static Sequence read_range(ScriptReader *r, const Syntax *call, SyntaxList arguments) {
  Context *c = r->c;
  ObjectList given = script_read_all(r, arguments);
  if (given.count < 1 || given.count > 3 || syntax_positional(call).count != call->items.count)
    syntax_fail(c, call,
                "`%s` counts up to `stop`, over `start, stop`, or over `start, stop, step`",
                call->value->word);
  const Expr *bounds[] = {expr_index(c, 0), NULL, expr_index(c, 1)};
  static const char *const names[] = {"start", "stop", "step"};
  FOR_RANGE (i, given.count) {
    const Syntax *at = given.count == arguments.count ? arguments.items[i] : call;
    int place = given.count == 1 ? 1 : i;
    bounds[place] = script_pin_scalar(r, as_index(r, at, given.items[i]), names[place]);
  }
  const Expr *step = bounds[2];
  if (expr_is(step, 0))
    syntax_fail(c, arguments.count == 3 ? LAST(arguments) : call,
                "the step of a range cannot be 0");
  step = script_checked(r, call, quote(c, "_1 != 0", step), step, expr_index(c, 1),
                        "the step of a range cannot be 0");
  step = script_pin_scalar(r, step, "step");
  overflow_check(r, call, EXPR_SUB, &bounds[1], &bounds[0]);
  const Expr *count = count_of(r, expr_sub(c, bounds[1], bounds[0]), step);
  return (Sequence){SEQUENCE_RANGE, count, bounds[0], step, .loop = LOOP_SERIAL};
}

static Name read_thread(ScriptReader *r, const Syntax *call) {
  Context *c = r->c;
  if (call->items.count < 2) syntax_fail(c, call, "expected `bind(\"threadIdx.x\", extent)`");
  const Syntax *s = call->items.items[0];
  Name thread = as_string(r, s, script_read(r, s));
  if (!CONTAINS(thread_names(c), thread))
    syntax_fail(c, s, "the threads are %s%s", join(c, thread_names(c), ", "),
                suggest(c, thread, thread_names(c)));
  return thread;
}

static Sequence read_counting(ScriptReader *r, const Syntax *call, LoopKind kind, bool expands) {
  Name thread = kind == LOOP_THREAD ? read_thread(r, call) : NULL;
  Sequence range = read_range(r, call, SLICE(call->items, thread != NULL, call->items.count));
  if (expands || kind == LOOP_UNROLLED) {
    range.count = simplify(r->c, r->place.facts, range.count);
    if (!expr_is_constant(range.count))
      syntax_fail(r->c, call,
                  "`%s` needs a count that is known at compile time, not `%s`; use `range`",
                  call->value->word, spell_expr(r->c, range.count));
  }
  range.loop = kind;
  range.thread = thread;
  range.expands = expands;
  return range;
}

// The shortest of the parts decides the count, and the first that has a kind the kind of loop.
static Sequence zip(ScriptReader *r, const Syntax *call, ObjectList parts) {
  Sequence zipped = {SEQUENCE_ZIP, .parts = parts};
  FOR_EACH (part, parts) {
    Sequence own = script_sequence(r, call, part);
    zipped.count = zipped.count ? expr_min(r->c, zipped.count, own.count) : own.count;
    zipped.expands |= own.expands;
    if (zipped.loop != LOOP_SERIAL) continue;
    zipped.loop = own.loop;
    zipped.thread = own.thread;
  }
  if (!parts.count) syntax_fail(r->c, call, "`zip` needs something to run over");
  if (zipped.expands)
    zipped.count = expr_index(r->c, as_constant(r, call, object_scalar(zipped.count)));
  return zipped;
}

bool script_read_sequence(ScriptReader *r, const Syntax *call, Object *sequence) {
  static const LoopKind kinds[] = {LOOP_SERIAL, LOOP_PARALLEL, LOOP_VECTORIZED, LOOP_UNROLLED,
                                   LOOP_THREAD};
  Context *c = r->c;
  Sequence read = {0};
  FOR_RANGE (i, COUNT_OF(kinds))
    if (syntax_is_call(call, loop_kind_name(kinds[i])))
      read = read_counting(r, call, kinds[i], false);
  if (syntax_is_call(call, "const_range")) read = read_counting(r, call, LOOP_SERIAL, true);
  if (syntax_is_call(call, "zip"))
    read = zip(r, call, script_pin(r, object_list(script_read_all(r, call->items)), "item").items);
  if (syntax_is_call(call, "enumerate") || syntax_is_call(call, "reversed")) {
    Object part = script_pin(r, script_read(r, call_arguments(c, call, "sequence")[0]), "item");
    read = script_sequence(r, call, part);
    read.kind = *call->value->word == 'e' ? SEQUENCE_ZIP : SEQUENCE_REVERSED;
    read.parts = read.kind == SEQUENCE_ZIP
                     ? LIST_OF(c, ObjectList, object_of(c, sequence_below(c, read.count)), part)
                     : LIST_OF(c, ObjectList, part);
  }
  if (read.count) *sequence = object_of(c, read);
  return read.count != NULL;
}
