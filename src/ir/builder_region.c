// Building the regions of an `if` or a loop, and typing its results.
#include "ir/builder_parts.h"
#include "ir/object.h"
#include "ir/spell.h"

static void check_decider(Context *c, const Binding *control) {
  const Value *tensor = control_tensor(control);
  if (!tensor) return;
  const Type *type = tensor->type;
  bool is_if = control->kind == BINDING_IF;
  if (!control_can_decide(c, control->kind, type))
    fail(c, ERROR_INVALID, "%s must be one %s, but `%s` is %s",
         is_if ? "the condition of an `if`" : "the count of a loop", is_if ? "bool" : "integer",
         tensor->name, type_spell(c, type));
}

static void check_conditional(Context *c, const Binding *loop) {
  ValueList carried = control_carried(loop);
  EXPECT(c, carried.count > 0);
  if (!control_can_decide(c, BINDING_IF, carried.items[0]->type))
    fail(c, ERROR_INVALID, "the condition of a loop must be one bool, but `%s` is %s",
         carried.items[0]->name, type_spell(c, carried.items[0]->type));
}

static void check_scanned(const Builder *b, const Binding *loop, const Value *scanned) {
  Context *c = b->c;
  const Type *type = scanned->type;
  const Expr *count = loop->control.expression;
  if (!count || type->kind != TYPE_TENSOR || !type->shape.count ||
      !prove(c, b->facts, expr_le(c, count, type->shape.items[0])))
    fail(c, ERROR_INVALID,
         "a loop scans tensors that have a row for each iteration, and its count must be a size; "
         "but `%s` is %s",
         scanned->name, type_spell(c, type));
}

void builder_begin_region(Builder *b, const Binding *control) {
  Context *c = b->c;
  check_decider(c, control);
  if (control->control.conditional) check_conditional(c, control);
  Frame frame = {.outer = b->frame, .parent = b->graph, .parent_facts = b->facts};
  if (control->kind == BINDING_LOOP) {
    PUSH(c, frame.input_types, type_tensor(c, DTYPE_INT64, (ExprList){0}));
    FOR_EACH (first, control_carried(control))
      PUSH(c, frame.input_types, type_plain(c, first->type));
    FOR_EACH (scanned, control_scanned(control)) {
      check_scanned(b, control, scanned);
      PUSH(c, frame.input_types, type_of_row(c, scanned->type));
    }
  }
  b->frame = CLONE(c, &frame);
  b->graph = (Graph){.name = b->graph.name, .symbols = b->graph.symbols};
  b->facts = control_facts(c, b->facts, control, control->control.regions.count);
}

static const Value *capture_in(Context *c, Frame *frame, const Value *value) {
  if (!frame) return value;
  const Value *own = map_get(&frame->inside, value);
  if (own) return own;
  value = capture_in(c, frame->outer, value);
  own = map_get(&frame->inside, value);
  if (own) return own;
  Value *capture = CLONE(c, (&(Value){value->name, value->label, value->type, NULL}));
  if (value->type->kind == TYPE_TENSOR)
    capture->type =
        type_with_layout(c, value->type, (Layout){.strides = value->type->layout.strides});
  map_put(c, &frame->inside, value, capture);
  map_put(c, &frame->inside, capture, capture);
  PUSH(c, frame->captured, value);
  PUSH(c, frame->captures, capture);
  return capture;
}

const Value *builder_capture(Builder *b, const Value *value) {
  return !value || value_is_constant(value) ? value : capture_in(b->c, b->frame, value);
}

static Map used_values(Context *c, const Graph *graph) {
  Map used = {0};
  FOR_EACH (binding, graph->bindings)
    FOR_EACH (value, binding_values(c, binding)) {
      map_put(c, &used, value, value);
      map_put(c, &used, value_storage(value), value);
    }
  FOR_EACH (output, graph->outputs) map_put(c, &used, output.value, output.value);
  return used;
}

OpenRegion builder_suspend_region(Builder *b) {
  OpenRegion region = {b->graph, b->facts, b->frame};
  b->graph = region.frame->parent;
  b->facts = region.frame->parent_facts;
  b->frame = region.frame->outer;
  return region;
}

void builder_resume_region(Builder *b, OpenRegion region) {
  b->graph = region.graph;
  b->facts = region.facts;
  b->frame = region.frame;
}

void builder_end_region(Builder *b, Binding *control) {
  Context *c = b->c;
  const Frame *frame = b->frame;
  EXPECT(c, frame && b->graph.parameters.count == frame->input_types.count);
  Graph *region = builder_close_graph(b);
  Map used = used_values(c, region);
  FOR_RANGE (i, frame->captures.count) {
    if (!map_get(&used, frame->captures.items[i])) continue;
    PUSH(c, region->parameters, frame->captures.items[i]);
    PUSH(c, control->arguments, frame->captured.items[i]);
    region->captures++;
  }
  map_clear(c, &used);
  PUSH(c, control->control.regions, region);
  map_put(c, &b->regions, region, region);
  builder_suspend_region(b);
}

// The regions give this shape, but what makes it a shape may have been checked only inside them.
static void require_extents(Builder *b, const Binding *control, const Type *type) {
  Context *c = b->c;
  FOR_EACH (extent, type_extents(c, type)) {
    Message message = {format(c, "%s gives a result with the extent %s, which is {}",
                              control->kind == BINDING_IF ? "an `if`" : "a loop",
                              spell_literally(c, spell_expr(c, extent))),
                       LIST_OF(c, ExprList, extent)};
    builder_add(b, (Binding){BINDING_CHECK, .site = {.origins = control->site.origins},
                             .check = {expr_le(c, expr_index(c, 0), extent), message}});
  }
}

static const Facts *facts_at_end(const Builder *b, const Binding *control, int region) {
  return graph_facts(b->c, control_facts(b->c, b->facts, control, region),
                     control->control.regions.items[region]);
}

// Its extents are the first type's where the condition holds, and else the second's.
static const Type *selected_type(Context *c, const Expr *condition, const Type *a, const Type *b) {
  TypeList parts = {0};
  FOR_RANGE (i, a->parts.count)
    PUSH(c, parts, selected_type(c, condition, a->parts.items[i], b->parts.items[i]));
  if (a->kind != TYPE_TENSOR) return CLONE(c, (&(Type){a->kind, .parts = parts}));
  ExprList shape = LIST_COPY(c, a->shape);
  FOR_RANGE (i, shape.count)
    if (shape.items[i] != b->shape.items[i])
      shape.items[i] = expr_ternary(c, EXPR_SELECT, condition, shape.items[i], b->shape.items[i]);
  return type_tensor(c, a->element, shape);
}

const Type *branches_type(Context *c, const Expr *condition, const Facts *if_true,
                          const Facts *if_false, const Type *first, const Type *second) {
  if (first->contents && second->contents) {
    const Contents *both = contents_join(c, NULL, *first->contents, *second->contents);
    return both ? type_object(c, *both) : NULL;
  }
  if (types_agree(c, if_false, first, second)) return first;
  if (types_agree(c, if_true, first, second)) return second;
  if (!condition || !types_alike(first, second)) return NULL;
  const Type *either = selected_type(c, condition, first, second);
  bool proved = types_agree(c, if_true, first, either) && types_agree(c, if_false, second, either);
  return proved ? either : NULL;
}

static TypeList type_branches(Builder *b, const Binding *branch) {
  Context *c = b->c;
  GraphList regions = branch->control.regions;
  EXPECT(c, regions.count == 2);
  OutputList then = regions.items[0]->outputs, otherwise = regions.items[1]->outputs;
  if (then.count != otherwise.count)
    fail(c, ERROR_INVALID, "one branch gives %d values, and the other %d", then.count,
         otherwise.count);
  const Facts *if_true = facts_at_end(b, branch, 0), *if_false = facts_at_end(b, branch, 1);
  TypeList types = {0};
  FOR_RANGE (i, then.count) {
    const Value *first = then.items[i].value, *second = otherwise.items[i].value;
    const Type *type =
        branches_type(c, branch->control.expression, if_true, if_false, first->type, second->type);
    if (!type || !builder_has_sizes(b, type))
      fail(c, ERROR_UNSUPPORTED,
           "branches whose results differ in %s are not supported: `%s` is %s, and `%s` is %s",
           types_alike(first->type, second->type) ? "shape" : "type or rank", first->name,
           type_spell(c, first->type), second->name, type_spell(c, second->type));
    require_extents(b, branch, type);
    PUSH(c, types, type_plain(c, type));
  }
  return types;
}

static const Type *type_stacked(Builder *b, const Binding *loop, const Value *row) {
  Context *c = b->c;
  if (!loop->control.expression || loop->control.conditional)
    fail(c, ERROR_INVALID, "a loop that stacks `%s` has no condition, and its count is a size",
         row->name);
  if (row->type->kind != TYPE_TENSOR || row->type->shape.count == MAX_RANK)
    fail(c, ERROR_INVALID, "a loop stacks tensors of a rank below %d, but `%s` is %s", MAX_RANK,
         row->name, type_spell(c, row->type));
  if (!builder_has_sizes(b, row->type))
    fail(c, ERROR_INVALID,
         "the rows that a loop stacks have one shape, but `%s` is sized inside it", row->name);
  require_extents(b, loop, row->type);
  return control_stacked_type(c, b->facts, loop, row->type);
}

// Of an object, the body's input says what it may hold in any iteration.
static const Type *type_carried(Context *c, const Value *input, const Value *later) {
  const Contents *before = input->type->contents, *after = later->type->contents;
  if (before && after && (before->empty > after->empty || before->absent > after->absent))
    fail(c, ERROR_INVALID, "`%s` starts with nothing in it, so it needs an annotation",
         input->name);
  return type_plain(c, input->type);
}

static TypeList type_loop(Builder *b, const Binding *loop) {
  Context *c = b->c;
  Control control = loop->control;
  EXPECT(c, control.regions.count == 1);
  if (!control.expression && !control.by_tensor && !control.conditional)
    fail(c, ERROR_INVALID, "a loop needs a count or a condition");
  ValueList carried = control_carried(loop);
  OutputList next = control.regions.items[0]->outputs;
  if (next.count - control.stacked != carried.count)
    fail(c, ERROR_INVALID, "the loop carries %d values, but its body gives %d", carried.count,
         next.count - control.stacked);
  const Facts *facts = facts_at_end(b, loop, 0);
  TypeList types = {0};
  FOR_RANGE (i, carried.count) {
    const Value *first = carried.items[i], *later = next.items[i].value;
    if (!types_agree(c, facts, first->type, later->type))
      fail(c, ERROR_UNSUPPORTED,
           "a carried value whose type or shape changes between iterations is not supported: it "
           "starts as `%s`, %s, and becomes `%s`, %s",
           first->name, type_spell(c, first->type), later->name, type_spell(c, later->type));
    PUSH(c, types, type_carried(c, control.regions.items[0]->parameters.items[i + 1], later));
  }
  FOR_EACH (row, SLICE(next, carried.count, next.count))
    PUSH(c, types, type_stacked(b, loop, row.value));
  return types;
}

TypeList builder_type_control(Builder *b, Binding *control) {
  Context *c = b->c;
  EXPECT(c, control->control.regions.count > 0);
  if (map_get(&b->regions, control->control.regions.items[0]))
    return control->kind == BINDING_IF ? type_branches(b, control) : type_loop(b, control);
  PUSH(c, b->stale, CLONE(c, (&(Stale){control, b->facts, b->graph.symbols})));
  TypeList types = {0};
  FOR_EACH (result, control->results) PUSH(c, types, result->type);
  return types;
}
