// Decides where each kernel runs. Where a value lies follows from that.
#include "lower/placement.h"

Side placement_home(const Placement *p, const Value *value) {
  return map_get_integer(&p->homes, value_storage(value)) == SIDE_DEVICE + 1 ? SIDE_DEVICE
                                                                             : SIDE_HOST;
}

bool placement_needs(const Placement *p, const Value *value, Side side) {
  return map_get_integer(&p->needs, value) >> side & 1;
}

const Kernel *placement_kernel(Context *c, const Placement *p, const Binding *call) {
  if (kernel_is_transfer(call->kernel)) return call->kernel;
  Kernel *kernel = CLONE(c, call->kernel);
  kernel->on_host = map_get(&p->reasons, call);
  kernel->on_device = !kernel->on_host;
  return kernel;
}

Placement placement_decide(const PassContext *context, const Graph *function) {
  Context *c = context->c;
  Placement p = {0};
  FOR_EACH (graph, graph_with_regions(c, function)) {
    FOR_EACH (value, graph->parameters) map_put_integer(c, &p.homes, value, SIDE_DEVICE + 1);
    FOR_EACH (binding, graph->bindings)
      FOR_EACH (value, binding->results) map_put_integer(c, &p.homes, value, SIDE_DEVICE + 1);
  }
  return p;
}
