// Decides where each value lies, once the kernels are placed. A kernel's result lies on its side.
// The result of an `if` or a loop lies where its regions make it. An input lies on the device if
// only the device reads it.
#include "lower/placement.h"

static bool has_home(const Placement *p, const Value *value) {
  return map_get_integer(&p->homes, value_storage(value));
}

Side placement_home(const Placement *p, const Value *value) {
  bool on_device = map_get_integer(&p->homes, value_storage(value)) == SIDE_DEVICE + 1;
  return on_device ? SIDE_DEVICE : SIDE_HOST;
}

bool placement_needs(const Placement *p, const Value *value, Side side) {
  return map_get_integer(&p->needs, value_storage(value)) >> side & 1;
}

static void settle(Context *c, Placement *p, const Value *value, Side side) {
  const Value *storage = value_storage(value);
  if (has_home(p, value) && placement_home(p, value) != side)
    fail(c, ERROR_UNSUPPORTED,
         "kernels on the host and on the device both write to the storage `%s`; pin them alike",
         storage->name);
  map_put_integer(c, &p->homes, storage, side + 1);
}

static void need(Context *c, Placement *p, const Value *value, Side side) {
  const Value *storage = value_storage(value);
  map_put_integer(c, &p->needs, storage, map_get_integer(&p->needs, storage) | 1 << side);
}

static void survey_call(Context *c, Placement *p, const Binding *call) {
  const Kernel *kernel = placement_kernel(c, p, call);
  int position = 0;
  FOR_EACH (argument, call->arguments) need(c, p, argument, kernel_side(kernel, position++));
  FOR_EACH (result, call->results) settle(c, p, result, kernel_side(kernel, position++));
}

// What a region only passes on has no home yet, and no say.
static Side result_side(const Placement *p, const Binding *control, int position) {
  if (map_get(&p->deciding, control->results.items[position])) return SIDE_HOST;
  bool made[SIDES] = {false, false};
  FOR_EACH (region, control->control.regions) {
    const Value *output = region->outputs.items[position].value;
    if (has_home(p, output)) made[placement_home(p, output)] = true;
  }
  return made[SIDE_HOST] && !made[SIDE_DEVICE] ? SIDE_HOST : SIDE_DEVICE;
}

static void survey_graph(Context *c, Placement *p, const Graph *graph);

static void survey_control(Context *c, Placement *p, const Binding *control) {
  GraphList regions = control->control.regions;
  if (control_tensor(control)) need(c, p, control_tensor(control), SIDE_HOST);
  FOR_EACH (region, regions) survey_graph(c, p, region);
  FOR_RANGE (i, control->results.count) {
    Side side = result_side(p, control, i);
    settle(c, p, control->results.items[i], side);
    FOR_EACH (region, regions) need(c, p, region->outputs.items[i].value, side);
    if (i >= control_carried(control).count) continue;
    need(c, p, control_carried(control).items[i], side);
    settle(c, p, regions.items[0]->parameters.items[i + 1], side);
  }
  FOR_RANGE (i, control->control.scanned) {
    const Value *row = control_rows(control).items[i];
    Side side = placement_needs(p, row, SIDE_DEVICE) ? SIDE_DEVICE : SIDE_HOST;
    settle(c, p, row, side);
    need(c, p, control_scanned(control).items[i], side);
  }
  FOR_RANGE (r, regions.count)
    FOR_RANGE (i, regions.items[r]->captures)
      FOR_RANGE (side, SIDES)
        if (placement_needs(p, graph_captures(regions.items[r]).items[i], (Side)side))
          need(c, p, control_captured(control, r).items[i], (Side)side);
}

static void survey_graph(Context *c, Placement *p, const Graph *graph) {
  FOR_EACH (binding, graph->bindings) {
    if (binding->kind == BINDING_KERNEL) survey_call(c, p, binding);
    if (binding->kind == BINDING_READ) need(c, p, binding->arguments.items[0], SIDE_HOST);
    if (binding_regions(binding).count) survey_control(c, p, binding);
  }
}

static void settle_captures(Context *c, Placement *p, const Binding *control) {
  GraphList regions = binding_regions(control);
  FOR_RANGE (r, regions.count)
    FOR_RANGE (i, regions.items[r]->captures)
      settle(c, p, graph_captures(regions.items[r]).items[i],
             placement_home(p, control_captured(control, r).items[i]));
}

void placement_of_values(Context *c, const Graph *function, Placement *p) {
  survey_graph(c, p, function);
  FOR_EACH (input, function->parameters)
    if (placement_needs(p, input, SIDE_DEVICE) && !placement_needs(p, input, SIDE_HOST))
      settle(c, p, input, SIDE_DEVICE);
  FOR_EACH (graph, graph_with_regions(c, function))
    FOR_EACH (binding, graph->bindings) settle_captures(c, p, binding);
}
