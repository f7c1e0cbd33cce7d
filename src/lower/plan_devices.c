// Marks each kernel with the side that it runs on, and copies each value that is read on the other
// side from where it lies, once. lower/placement.h takes the decisions.
//
//   a = dense(x, w)                 a = dense(x, w)               # on the device
//   s = sort(a)            =>       a_host = to_host(a)
//   y = add(a, s)                   s = sort(a_host)              # on the host
//                                   s_device = to_device(s)
//                                   y = add(a, s_device)          # on the device
//
// It comes before place-values, while each value is still written whole by one kernel. A transfer
// keeps its strides, so nothing is then placed across the border.
#include "graph/blocks.h"
#include "lower/late.h"
#include "lower/passes.h"
#include "lower/placement.h"
#include "lower/storage.h"

typedef struct Planner {
  const PassContext *context;
  Placement placement;
  Uses uses;
  Map copies;   // for an old value, its new twin on the other side
  Map controls; // the binding of each old region
} Planner;

static bool is_dense(Context *c, const Type *type) {
  ExprList strides = type->layout.strides;
  ExprList dense = strides_in_order(c, type->shape, strides_order(c, strides));
  return LISTS_EQUAL(strides, dense);
}

static const Value *add_view(Builder *b, const Value *like, const Value *owner, const Type *type) {
  Layout layout = type->layout;
  layout.storage = value_storage(owner);
  Binding view = {BINDING_VIEW, .arguments = LIST_OF(b->c, ValueList, owner),
                  .results =
                      builder_draft(b, like->name, NULL, type_with_layout(b->c, type, layout))};
  return builder_add(b, view)->results.items[0];
}

// Copies a value that has no gaps. A profile and a report call the copy by the value's `label`.
static const Value *add_transfer(Builder *b, const Value *value, const char *label, Side to) {
  Context *c = b->c;
  const Type *type = value->type;
  const char *name = format(c, "%s_%s", value->name, to == SIDE_DEVICE ? "device" : "host");
  Layout layout = {.strides = type->layout.strides};
  Binding call = {BINDING_KERNEL, .arguments = LIST_OF(c, ValueList, value),
                  .results = builder_draft(b, name, NULL, type_with_layout(c, type, layout)),
                  .site = {.origins = LIST_OF(c, StringList, label)},
                  .kernel = storage_copy_kernel(c, type->element, expr_product(c, type->shape),
                                                (Side)!to, to, b->graph.symbols)};
  return builder_add(b, call)->results.items[0];
}

// The gaps of a value that owns its memory travel with it.
static const Value *transfer_owner(Builder *b, const Value *old, Side to) {
  Context *c = b->c;
  const Value *value = builder_current(b, old);
  const Type *type = value->type;
  if (is_dense(c, type) && expr_is(type->layout.offset, 0))
    return add_transfer(b, value, value_label(old), to);
  const Expr *end =
      expr_add(c, type->layout.offset, strides_span(c, type->shape, type->layout.strides));
  const Type *flat = type_tensor(c, type->element, LIST_OF(c, ExprList, end));
  const Value *twin = add_transfer(b, add_view(b, old, value, flat), value_label(old), to);
  return add_view(b, twin, twin, type);
}

static bool is_small_part(Context *c, const Value *view) {
  const Type *part = view->type, *whole = value_storage(view)->type;
  return 2 * expr_estimate(c, expr_product(c, part->shape)) <=
         expr_estimate(c, expr_product(c, whole->shape));
}

static bool readers_take_any_strides(Context *c, const Planner *p, const Value *value) {
  FOR_EACH (reader, uses_readers(&p->uses, value))
    if (reader->kind != BINDING_KERNEL || call_keeps_strides(c, reader)) return false;
  return true;
}

static const Value *on_side(Builder *b, Planner *p, const Value *old, Side side);

// A small part of a value goes alone, gathered first if it has gaps. Any other view is a view of
// the twin of the whole.
static const Value *transfer_view(Builder *b, Planner *p, const Value *old, Side to) {
  Context *c = b->c;
  const Value *value = builder_current(b, old), *owner = value_storage(old);
  if (!map_get(&p->copies, owner) && is_small_part(c, old)) {
    if (is_dense(c, value->type)) return add_transfer(b, value, value_label(old), to);
    if (readers_take_any_strides(c, p, old)) {
      const Type *type = value->type;
      ExprList strides = strides_in_order(c, type->shape, strides_order(c, type->layout.strides));
      value = add_copy_on(b, (Side)!to, value, strides, old->definition->site);
      return add_transfer(b, value, value_label(old), to);
    }
  }
  return add_view(b, old, on_side(b, p, owner, to), value->type);
}

// The new value that stands for `old` on that side.
static const Value *on_side(Builder *b, Planner *p, const Value *old, Side side) {
  if (value_is_constant(value_storage(old)) || placement_home(&p->placement, old) == side)
    return builder_current(b, old);
  const Value *twin = map_get(&p->copies, old);
  if (!twin) {
    twin =
        old->type->layout.storage ? transfer_view(b, p, old, side) : transfer_owner(b, old, side);
    map_put(b->c, &p->copies, old, twin);
  }
  return builder_capture(b, twin);
}

static Binding place_call(Builder *b, Planner *p, const Binding *old) {
  const Kernel *kernel = placement_kernel(b->c, &p->placement, old);
  Binding draft = builder_redraft(b, old);
  draft.kernel = kernel;
  bool gathered = false;
  FOR_RANGE (i, old->arguments.count) {
    const Value *argument = old->arguments.items[i];
    draft.arguments.items[i] = on_side(b, p, argument, kernel_side(kernel, i));
    ExprList strides = draft.arguments.items[i]->type->layout.strides;
    gathered |= !LISTS_EQUAL(strides, argument->type->layout.strides);
  }
  // Text may have several kernels write into one storage, whose twin is then out of date.
  FOR_EACH (result, old->results) map_put(b->c, &p->copies, value_storage(result), NULL);
  return gathered ? call_with_strides(b, draft) : draft;
}

// A region uses the twins that exist by now. What a loop's body needs is copied before the loop;
// what a branch needs, only if it is taken.
static void share_twins(Builder *b, Planner *p, const Binding *control, int region) {
  ValueList captures = graph_captures(control->control.regions.items[region]);
  FOR_RANGE (i, captures.count) {
    const Value *inner = captures.items[i], *outer = control_captured(control, region).items[i];
    Side other = (Side)!placement_home(&p->placement, outer);
    if (control->kind == BINDING_LOOP && placement_needs(&p->placement, inner, other))
      on_side(b, p, outer, other);
    map_put(b->c, &p->copies, inner, map_get(&p->copies, outer));
  }
}

static Binding place_control(Builder *b, Planner *p, const Binding *old) {
  Binding draft = builder_redraft(b, old);
  if (control_tensor(old)) draft.arguments.items[0] = on_side(b, p, control_tensor(old), SIDE_HOST);
  ValueList firsts = control_carried(old);
  FOR_RANGE (i, firsts.count)
    control_carried(&draft).items[i] =
        on_side(b, p, firsts.items[i], placement_home(&p->placement, old->results.items[i]));
  FOR_RANGE (i, old->control.scanned)
    control_scanned(&draft).items[i] =
        on_side(b, p, control_scanned(old).items[i],
                placement_home(&p->placement, control_rows(old).items[i]));
  FOR_RANGE (region, old->control.regions.count) {
    share_twins(b, p, old, region);
    map_put(b->c, &p->controls, old->control.regions.items[region], old);
  }
  return draft;
}

static Binding place_read(Builder *b, Planner *p, const Binding *old) {
  Binding draft = builder_redraft(b, old);
  draft.arguments.items[0] = on_side(b, p, old->arguments.items[0], SIDE_HOST);
  return draft;
}

static void enter(Builder *b, const Graph *graph, void *data) {
  Planner *p = data;
  if (!b->frame) {
    placement_of_kernels(p->context, graph, &p->placement);
    placement_of_values(b->c, graph, &p->placement);
  }
  p->uses = graph_uses(b->c, graph);
}

static void visit(Builder *b, const Binding *old, void *planner) {
  if (old->kind == BINDING_KERNEL)
    builder_add_for(b, old, place_call(b, planner, old));
  else if (binding_regions(old).count)
    builder_add_for(b, old, place_control(b, planner, old));
  else if (old->kind == BINDING_READ)
    builder_add(b, place_read(b, planner, old));
  else
    builder_keep(b, old);
}

static void fetch_late_outputs(Builder *b, Planner *p, const Graph *function) {
  Late late = late_of(b->c, function);
  FOR_RANGE (i, function->outputs.count) {
    const Value *old = function->outputs.items[i].value;
    if (late_has_type(b->c, late, type_plain(b->c, old->type)))
      b->graph.outputs.items[i].value = on_side(b, p, old, SIDE_HOST);
  }
}

// A function's outputs stay where they are made, unless the data sizes them. A region's go where
// its binding has them.
static void leave(Builder *b, const Graph *graph, void *data) {
  Planner *p = data;
  const Binding *control = map_get(&p->controls, graph);
  if (!control) {
    fetch_late_outputs(b, p, graph);
    return;
  }
  FOR_RANGE (i, graph->outputs.count) {
    Side side = placement_home(&p->placement, control->results.items[i]);
    b->graph.outputs.items[i].value = on_side(b, p, graph->outputs.items[i].value, side);
  }
}

static void keep(Builder *b, const Binding *old, void *data) {
  (void)data;
  builder_keep(b, old);
}

// An output that only views an input needs a copy, which is work to be placed like any other.
static void copy_passed_on(Builder *b, const Graph *graph, void *data) {
  (void)graph, (void)data;
  FOR_RANGE (i, b->graph.outputs.count) {
    const Value *value = b->graph.outputs.items[i].value;
    if (value_storage(value)->definition) continue;
    Site site = value->definition ? value->definition->site : (Site){0};
    b->graph.outputs.items[i].value =
        add_copy(b, value, strides_row_major(b->c, value->type->shape), site);
  }
}

static const Module *run(const PassContext *context, const Module *module) {
  if (!context->target->device) return module;
  module = module_rewrite(context->c, module, (Rewriter){.visit = keep, .leave = copy_passed_on});
  Planner planner = {.context = context};
  return module_rewrite(context->c, module, (Rewriter){enter, visit, leave, &planner});
}

const Pass pass_plan_devices = {
    .name = "plan-devices",
    .summary = "Decides which kernels run on the device, and copies values to and from it",
    .essential = true,
    .on_module = run,
};
