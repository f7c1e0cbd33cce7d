// Counts the references to sequences and optionals. A graph owns what its bindings make, and a
// loop's body also what it carries; each of those is released after its last use, unless it is
// handed on as an output. A copy of a handle is one more reference. The caller's sequences are
// another thing than ours, so they are converted on the way in and out.
//
//   def main(xs, x):                      def main(xs, x):
//                                             own = receive(xs)
//       ys = insert(xs, x)         =>         ys = insert(own, x)
//                                             release(own)
//                                             result = deliver(ys)
//                                             release(ys)
//       return ys                             return result
#include "ir/builtin.h"
#include "ir/object.h"
#include "lower/passes.h"

// Of the graph that is being rewritten, over its old values.
typedef struct Counter {
  Map last_use; // a binding; or the graph, for an output
  Map owned;
} Counter;

static bool is_object(const Value *value) { return value && value->type->element == DTYPE_OBJECT; }

static void count(Builder *b, const char *function, const Value *object) {
  object_call((Maker){.b = b}, function, NULL, LIST_OF(b->c, ValueList, object),
              (AttributeList){0});
}

// Returns whether the graph owns the value no longer.
static bool disown_if_last(Builder *b, Counter *counter, const Value *old, const void *use) {
  if (!map_get(&counter->owned, old) || map_get(&counter->last_use, old) != use) return false;
  map_put(b->c, &counter->owned, old, NULL);
  return true;
}

static void release_if_last(Builder *b, Counter *counter, const Value *old, const void *use) {
  if (disown_if_last(b, counter, old, use)) count(b, "release", builder_current(b, old));
}

static const Contents *port_contents(Context *c, const Value *port) {
  if (!port->type->contents)
    fail(c, ERROR_INVALID, "`%s` needs the type of a sequence or an optional", port->name);
  return port->type->contents;
}

static const Value *receive(Builder *b, const Value *input) {
  Context *c = b->c;
  const Contents *contents = port_contents(c, input);
  Attribute shape = {"shape", ATTRIBUTE_INTEGERS, .integers = contents_extents(c, contents)};
  AttributeList attributes =
      LIST_OF(c, AttributeList, attribute_integer("sequence", contents->sequence),
              attribute_integer("optional", contents->optional),
              attribute_integer("code", dtype_code(contents->element)),
              attribute_integer("bits", dtype_bits(contents->element)),
              attribute_integer("ranked", contents->ranked), shape);
  Maker at = {b, LIST_OF(c, StringList, value_label(input)), format(c, "%s_received", input->name),
              NULL};
  return object_call(at, "receive", input->type, LIST_OF(c, ValueList, input), attributes);
}

static void enter(Builder *b, const Graph *graph, void *data) {
  Context *c = b->c;
  Counter *counter = data;
  *counter = (Counter){0};
  FOR_EACH (binding, graph->bindings)
    FOR_EACH (value, binding->arguments)
      if (is_object(value)) map_put(c, &counter->last_use, value, binding);
  FOR_EACH (output, graph->outputs)
    if (is_object(output.value)) map_put(c, &counter->last_use, output.value, graph);
  FOR_EACH (input, graph_inputs(graph)) {
    if (!is_object(input)) continue;
    if (!b->frame) builder_replace(b, input, receive(b, builder_current(b, input)));
    map_put(c, &counter->owned, input, input);
    release_if_last(b, counter, input, NULL);
  }
}

// A loop takes over the first of what it carries, so that this does not outlive one iteration.
static void hand_to_loop(Builder *b, Counter *counter, const Binding *loop) {
  FOR_EACH (first, control_carried(loop)) {
    if (!is_object(first)) continue;
    bool is_captured = CONTAINS(control_captured(loop, 0), first);
    if (is_captured || !disown_if_last(b, counter, first, loop))
      count(b, "retain", builder_current(b, first));
  }
}

static void visit(Builder *b, const Binding *old, void *data) {
  Counter *counter = data;
  if (old->kind == BINDING_LOOP) hand_to_loop(b, counter, old);
  builder_keep(b, old);
  bool counts_itself =
      binding_regions(old).count || (old->kind == BINDING_KERNEL && old->kernel->external);
  FOR_EACH (result, old->results) {
    if (!is_object(result)) continue;
    if (!counts_itself) count(b, "retain", builder_current(b, result));
    map_put(b->c, &counter->owned, result, result);
  }
  FOR_EACH (argument, old->arguments)
    if (is_object(argument)) release_if_last(b, counter, argument, old);
  FOR_EACH (result, old->results)
    if (is_object(result)) release_if_last(b, counter, result, NULL);
}

// A copy has forgotten what it holds.
static const Value *deliver(Builder *b, Output output) {
  Context *c = b->c;
  const Value *source = output.value;
  while (!source->type->contents && source->definition && source->definition->arguments.count == 1)
    source = source->definition->arguments.items[0];
  const Contents *contents = port_contents(c, source);
  Maker at = {b, LIST_OF(c, StringList, output.label), format(c, "%s_delivered", source->name),
              NULL};
  const Value *delivered =
      object_call(at, "deliver", type_object(c, *contents), LIST_OF(c, ValueList, output.value),
                  LIST_OF(c, AttributeList, attribute_integer("sequence", contents->sequence)));
  count(b, "release", output.value);
  return delivered;
}

// Each output is a value of its own by now.
static void leave(Builder *b, const Graph *graph, void *data) {
  (void)graph, (void)data;
  b->graph.outputs = LIST_COPY(b->c, b->graph.outputs);
  FOR_RANGE (i, b->frame ? 0 : b->graph.outputs.count) {
    Output *output = &b->graph.outputs.items[i];
    if (is_object(output->value)) output->value = deliver(b, *output);
  }
}

// Once objects are counted, something is released.
static const char *find_uncounted(Context *c, const Module *module) {
  const Value *found = NULL;
  FOR_EACH (function, module->graphs)
    FOR_EACH (graph, graph_with_regions(c, function)) {
      FOR_EACH (input, graph->parameters) found = is_object(input) ? input : found;
      FOR_EACH (binding, graph->bindings) {
        if (binding_calls_builtin(binding, "tenon.objects.release")) return NULL;
        if (binding->kind == BINDING_KERNEL && binding->kernel->kind == KERNEL_HOST) return NULL;
        FOR_EACH (result, binding->results) found = is_object(result) ? result : found;
      }
    }
  return found ? format(c, "an object `%s` that nothing releases", found->name) : NULL;
}

static const Module *run(const PassContext *context, const Module *module) {
  if (!find_uncounted(context->c, module)) return module;
  return module_rewrite(context->c, module,
                        (Rewriter){enter, visit, leave, NEW(context->c, Counter)});
}

static void only_receive(Builder *b, const Graph *graph, void *entry) {
  FOR_EACH (input, graph == entry ? graph->parameters : (ValueList){0})
    if (is_object(input)) builder_replace(b, input, receive(b, builder_current(b, input)));
}

static void keep(Builder *b, const Binding *old, void *data) { (void)data, builder_keep(b, old); }

const Graph *graph_receiving_objects(Context *c, const Module *module, const Graph *entry) {
  bool takes_any = false;
  FOR_EACH (input, entry->parameters) takes_any |= is_object(input);
  if (!takes_any) return entry;
  Module whole = *module;
  whole.graphs = LIST_COPY(c, module->graphs);
  LAST(whole.graphs) = entry;
  return LAST(
      module_rewrite(c, &whole, (Rewriter){only_receive, keep, .data = (void *)entry})->graphs);
}

const Pass pass_count_objects = {
    .name = "count-objects",
    .summary = "Releases each sequence and optional after its last use",
    .essential = true,
    .find_work = find_uncounted,
    .on_module = run,
};
