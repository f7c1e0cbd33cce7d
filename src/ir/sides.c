// Finds the side of each value, by joining those that must share one into groups.
#include "ir/sides.h"

typedef struct Group {
  struct Group *parent;
  bool settled;
  Side side;
} Group;

static Group *find(const Sides *sides, const void *member) {
  Group *group = map_get(&sides->groups, member);
  for (; group && group->parent; group = group->parent)
    if (group->parent->parent) group->parent = group->parent->parent;
  return group;
}

static Group *group_of(Context *c, Sides *sides, const void *member) {
  if (!map_get(&sides->groups, member)) map_put(c, &sides->groups, member, NEW(c, Group));
  return find(sides, member);
}

static void settle(Sides *sides, Group *group, Side side, const Value *value, const Kernel *by) {
  if (group->settled && group->side != side && !sides->torn)
    sides->torn = value, sides->culprit = by, sides->wanted = side;
  group->settled = true;
  group->side = side;
}

static void put(Context *c, Sides *sides, const Value *value, Side side, const Kernel *by) {
  const Value *storage = value_storage(value);
  if (!value_is_constant(storage)) settle(sides, group_of(c, sides, storage), side, value, by);
}

static void unite(Context *c, Sides *sides, const void *member, const Value *value) {
  if (value_is_constant(value_storage(value))) return;
  Group *a = group_of(c, sides, member), *b = group_of(c, sides, value_storage(value));
  if (a == b) return;
  if (a->settled) settle(sides, b, a->side, value, NULL);
  a->parent = b;
}

static void unite_all(Context *c, Sides *sides, ValueList inside, ValueList outside) {
  FOR_RANGE (i, inside.count) unite(c, sides, inside.items[i], outside.items[i]);
}

static void survey_control(Context *c, Sides *sides, const Binding *control) {
  if (control_tensor(control)) put(c, sides, control_tensor(control), SIDE_HOST, NULL);
  FOR_RANGE (r, control->control.regions.count) {
    const Graph *region = control->control.regions.items[r];
    unite_all(c, sides, graph_captures(region), control_captured(control, r));
    FOR_RANGE (i, region->outputs.count)
      unite(c, sides, &region->outputs.items[i], control->results.items[i]);
    if (control->kind != BINDING_LOOP) continue;
    ValueList inputs = graph_inputs(region),
              carried = SLICE(inputs, 1, inputs.count - control->control.scanned);
    put(c, sides, inputs.items[0], SIDE_HOST, NULL);
    if (control->control.conditional) put(c, sides, carried.items[0], SIDE_HOST, NULL);
    unite_all(c, sides, carried, control_carried(control));
    unite_all(c, sides, carried, control->results);
    unite_all(c, sides, control_rows(control), control_scanned(control));
  }
}

static void survey_call(Context *c, Sides *sides, const Binding *call) {
  ValueList values = binding_values(c, call);
  FOR_RANGE (i, values.count)
    put(c, sides, values.items[i], kernel_side(call->kernel, i), call->kernel);
}

Sides sides_of(Context *c, const Graph *function) {
  Sides sides = {0};
  FOR_EACH (graph, graph_with_regions(c, function)) {
    FOR_RANGE (i, graph->outputs.count)
      unite(c, &sides, &graph->outputs.items[i], graph->outputs.items[i].value);
    FOR_EACH (binding, graph->bindings) {
      if (binding->kind == BINDING_KERNEL) survey_call(c, &sides, binding);
      if (binding->kind == BINDING_READ)
        put(c, &sides, binding->arguments.items[0], SIDE_HOST, NULL);
      if (binding_regions(binding).count) survey_control(c, &sides, binding);
    }
  }
  return sides;
}

static Side side_of(const Sides *sides, const void *member) {
  const Group *group = find(sides, member);
  return group ? group->side : SIDE_HOST;
}

Side sides_value(const Sides *sides, const Value *value) {
  return side_of(sides, value_storage(value));
}

Side sides_output(const Sides *sides, const Graph *graph, int position) {
  return side_of(sides, &graph->outputs.items[position]);
}
