// Decides where each kernel runs. It runs on the device, unless the first of these that applies
// says otherwise:
//
// 1. It must stay on the host: the device cannot do it.
// 2. It is pinned, or its author has bound or scheduled its loops.
// 3. It works on a few integers, which decide control flow or come from sizes alone.
// 4. It is so serial that the host is faster, even with the copies.
// 5. It is cheap, and both its operands and its readers are on the host.
#include "graph/passes.h"
#include "ir/block.h"
#include "lower/placement.h"
#include "lower/side_costs.h"
#include "pass/pins.h"

// A launch also takes its scratch and the fault record.
enum { SPARE_BUFFERS = 2 };

typedef struct Placer {
  Context *c;
  const PassContext *context;
  Placement *placement;
  bool demotes; // the device lacks float64, so the host converts at the ports
  Map sources;  // for a value that crosses a region's border, those that it may be
  Map deciders; // the calls that make what is `deciding`
  Map counted;  // the storages that follow from sizes and numbers of iterations alone
  Map fixed;    // the calls that rule 2 has placed
  Map verdicts; // for each kernel, 1 if it is wide enough and 2 if it is too serial
} Placer;

static bool is_few_integers(Context *c, const Type *type) {
  int64_t count = type_count(c, type);
  return 0 <= count && count <= MAX_KNOWN_ELEMENTS && !dtype_is_float(type->element);
}

static bool works_on_few_integers(Context *c, const Binding *call) {
  if (!call || call->kind != BINDING_KERNEL) return false;
  FOR_EACH (value, binding_values(c, call))
    if (!is_few_integers(c, value->type)) return false;
  return true;
}

// Control flow.

static void add_source(Placer *p, const Value *value, const Value *source) {
  ValueList *sources = map_get(&p->sources, value);
  if (!sources) map_put(p->c, &p->sources, value, sources = NEW(p->c, ValueList));
  PUSH(p->c, *sources, source);
}

// Returns what the binding goes by.
static ValueList survey_control(Placer *p, const Binding *control) {
  Context *c = p->c;
  ValueList deciding = {0}, firsts = control_carried(control);
  if (control_tensor(control)) PUSH(c, deciding, control_tensor(control));
  if (control->control.conditional) PUSH(c, deciding, control->results.items[0]);
  FOR_RANGE (r, control->control.regions.count) {
    const Graph *region = control->control.regions.items[r];
    FOR_RANGE (i, region->captures)
      add_source(p, graph_captures(region).items[i], control_captured(control, r).items[i]);
    FOR_RANGE (i, region->outputs.count)
      add_source(p, control->results.items[i], region->outputs.items[i].value);
    FOR_RANGE (i, firsts.count) {
      add_source(p, control->results.items[i], firsts.items[i]);
      add_source(p, region->parameters.items[i + 1], control->results.items[i]);
    }
    FOR_RANGE (i, control->control.scanned)
      add_source(p, control_rows(control).items[i], control_scanned(control).items[i]);
    if (control->kind == BINDING_LOOP) map_put(c, &p->counted, region->parameters.items[0], region);
  }
  return deciding;
}

static void find_deciders(Placer *p, GraphList graphs) {
  Context *c = p->c;
  ValueList waiting = {0};
  FOR_EACH (graph, graphs)
    FOR_EACH (binding, graph->bindings) {
      if (binding->kind == BINDING_READ) APPEND(c, waiting, binding->arguments);
      if (binding_regions(binding).count) APPEND(c, waiting, survey_control(p, binding));
    }
  while (waiting.count) {
    const Value *storage = value_storage(POP(waiting));
    if (value_is_constant(storage) || !is_few_integers(c, storage->type) ||
        map_get(&p->placement->deciding, storage))
      continue;
    map_put(c, &p->placement->deciding, storage, storage);
    const ValueList *sources = map_get(&p->sources, storage);
    if (sources) APPEND(c, waiting, *sources);
    if (!works_on_few_integers(c, storage->definition)) continue;
    map_put(c, &p->deciders, storage->definition, storage);
    APPEND(c, waiting, storage->definition->arguments);
  }
}

// One call.

static bool follows_from_sizes(Placer *p, const Binding *call) {
  if (!works_on_few_integers(p->c, call)) return false;
  FOR_EACH (argument, call->arguments)
    if (!value_is_constant(argument) && !map_get(&p->counted, value_storage(argument)))
      return false;
  FOR_EACH (result, call->results) map_put(p->c, &p->counted, value_storage(result), call);
  return true;
}

// Why the device cannot run the kernel, or NULL. Without leave to demote it, a float64 that the
// device lacks is an error later on, and no reason to stay behind.
static const char *obstacle(const Placer *p, const Kernel *kernel) {
  const Gpu *gpu = p->context->target->device->gpu;
  if (kernel->external) return "it is an external function";
  if (kernel->parameters.count + SPARE_BUFFERS > gpu->max_buffers)
    return format(p->c, "it has %d operands, and a launch takes %d", kernel->parameters.count,
                  gpu->max_buffers - SPARE_BUFFERS);
  FOR_EACH (parameter, kernel->parameters) {
    DType type = parameter.buffer->type;
    bool is_demoted = type == DTYPE_FLOAT64 && p->demotes;
    if (dtype_class(type) == CLASS_HANDLE || is_demoted)
      return format(p->c, "the device has no %s", dtype_name(type));
  }
  return NULL;
}

static bool is_too_serial(Placer *p, const Kernel *kernel) {
  if (!map_get_integer(&p->verdicts, kernel))
    map_put_integer(p->c, &p->verdicts, kernel, 1 + kernel_is_too_serial(p->c, kernel));
  return map_get_integer(&p->verdicts, kernel) == 2;
}

static bool is_written_for_device(Context *c, const Kernel *kernel) {
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_LOOP))
    if (s->loop.kind == LOOP_THREAD) return true;
  return kernel->on_device || kernel->trace;
}

static const char *reason_for_host(Placer *p, const Binding *call) {
  Context *c = p->c;
  const Kernel *kernel = call->kernel;
  const Pin *pin = pins_find(c, p->context->pins, call);
  const char *reason = obstacle(p, kernel);
  if (reason && pin && pin_side(pin) == SIDE_DEVICE)
    fail(c, ERROR_UNSUPPORTED,
         "--pin %s: `%s` cannot run on the device, because %s; add a later --pin %s=cpu", pin->text,
         kernel->name, reason, LAST(call->site.origins));
  if (reason) return reason;
  if (pin || kernel->on_host || is_written_for_device(c, kernel)) {
    map_put(c, &p->fixed, call, call);
    if (!pin) return kernel->on_host;
    return pin_side(pin) == SIDE_HOST ? "it is pinned" : NULL;
  }
  if (follows_from_sizes(p, call)) return "it is arithmetic on sizes";
  if (map_get(&p->deciders, call)) return "it decides control flow";
  return is_too_serial(p, kernel) ? "it is too serial for the device" : NULL;
}

// Between two calls on the host.

static bool is_near_host(const Placer *p, const Map *between, const Binding *call) {
  return call && (map_get(&p->placement->reasons, call) || map_get(between, call));
}

static bool reads_only_host(const Placer *p, const Map *between, const Binding *call) {
  bool reads = false;
  FOR_EACH (argument, call->arguments) {
    if (value_is_constant(argument)) continue;
    if (!is_near_host(p, between, value_storage(argument)->definition)) return false;
    reads = true;
  }
  return reads;
}

// A view is in `between` if only the host reads it.
static bool feeds_only_host(const Placer *p, const Map *between, const Uses *uses,
                            const Binding *binding) {
  FOR_EACH (result, binding->results) {
    if (uses_is_output(uses, result)) return false;
    FOR_EACH (reader, uses_readers(uses, result))
      if (!is_near_host(p, between, reader)) return false;
  }
  return true;
}

static void keep_between(Placer *p, const Graph *graph) {
  Context *c = p->c;
  Map between = {0}, none = {0};
  FOR_EACH (binding, graph->bindings) {
    bool is_free = binding->kind == BINDING_KERNEL && !kernel_is_transfer(binding->kernel) &&
                   !map_get(&p->fixed, binding) && !is_near_host(p, &none, binding);
    if (binding->kind == BINDING_VIEW || (is_free && reads_only_host(p, &between, binding) &&
                                          kernel_is_cheaper_than_copies(c, binding->kernel)))
      map_put(c, &between, binding, binding);
  }
  Uses uses = graph_uses(c, graph);
  for (int i = graph->bindings.count; i--;)
    if (!feeds_only_host(p, &between, &uses, graph->bindings.items[i]))
      map_put(c, &between, graph->bindings.items[i], NULL);
  FOR_EACH (call, graph->bindings)
    if (call->kind == BINDING_KERNEL && map_get(&between, call) && reads_only_host(p, &none, call))
      map_put(c, &p->placement->reasons, call, name_of(c, "it lies between two calls on the host"));
}

void placement_of_kernels(const PassContext *context, const Graph *function, Placement *placement) {
  Context *c = context->c;
  Placer p = {c, context, .placement = placement};
  p.demotes = !context->target->device->gpu->has_float64 &&
              config_get(c, context->config, &demote_float64).boolean;
  GraphList graphs = graph_with_regions(c, function);
  find_deciders(&p, graphs);
  FOR_EACH (graph, graphs) {
    FOR_EACH (call, graph->bindings) {
      if (call->kind != BINDING_KERNEL || kernel_is_transfer(call->kernel)) continue;
      context_poll(c);
      const char *reason = reason_for_host(&p, call);
      if (reason) map_put(c, &placement->reasons, call, name_of(c, reason));
    }
    // Whoever demotes wants what lies between the conversions on the device.
    if (!p.demotes) keep_between(&p, graph);
  }
}

const Kernel *placement_kernel(Context *c, const Placement *placement, const Binding *call) {
  if (kernel_is_transfer(call->kernel)) return call->kernel;
  Kernel *kernel = CLONE(c, call->kernel);
  kernel->on_host = map_get(&placement->reasons, call);
  kernel->on_device = !kernel->on_host;
  return kernel;
}
