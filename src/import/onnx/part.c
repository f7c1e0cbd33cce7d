// Cuts a graph at named values and sorts what is left. Nodes that are in order keep their order.
#include "import/onnx/part.h"

#include "import/diagnose.h"

typedef enum State { UNNEEDED, NEEDED, OPEN, PLACED } State;

typedef struct Selection {
  Context *c;
  const OnnxGraph *graph;
  Map given, needed; // of values
  Map states;        // of nodes
} Selection;

static NameList find_values(Context *c, const OnnxModel *model, StringList names,
                            const char *flag) {
  NameList values = {0};
  FOR_EACH (text, names) {
    Name name = name_of(c, text);
    if (!CONTAINS(model->graph->values, name))
      fail(c, ERROR_INVALID,
           "%s: the model has no value '%s'; %s (`tenon inspect --values` lists all)", flag, name,
           diagnose_choices(c, name, model->graph->values));
    PUSH_UNIQUE(c, values, name);
  }
  return values;
}

// The node that must run for `value`, or NULL.
static const OnnxNode *producer(const Selection *s, Name value) {
  return value && !map_get(&s->given, value) ? map_get(&s->graph->producers, value) : NULL;
}

static NameList node_reads(Context *c, const OnnxNode *node) {
  NameList reads = node->inputs;
  APPEND(c, reads, node->captures);
  return reads;
}

static bool exists(const Selection *s, Name value) {
  return map_get(&s->graph->defined, value) || map_get(&s->given, value);
}

static void mark_needed(Selection *s, NameList outputs) {
  Context *c = s->c;
  NameList pending = {0};
  FOR_EACH (output, outputs) {
    if (!exists(s, output))
      fail(c, ERROR_INVALID, "nothing defines the output '%s'; export the model again", output);
    PUSH(c, pending, output);
  }
  while (pending.count) {
    Name value = POP(pending);
    map_put(c, &s->needed, value, value);
    const OnnxNode *node = producer(s, value);
    if (!node || map_get_integer(&s->states, node) == NEEDED) continue;
    map_put_integer(c, &s->states, node, NEEDED);
    FOR_EACH (input, node_reads(c, node)) {
      if (input && !exists(s, input))
        fail(c, ERROR_INVALID,
             "node '%s' reads '%s', which nothing defines; export the model again", node->name,
             input);
      if (input) PUSH(c, pending, input);
    }
  }
}

typedef struct Visit {
  const OnnxNode *node;
  NameList reads;
  int next;
} Visit;

static OnnxNodeList sort_needed(Selection *s) {
  Context *c = s->c;
  OnnxNodeList sorted = {0};
  LIST(Visit) stack = {0};
  FOR_EACH (root, s->graph->nodes) {
    if (map_get_integer(&s->states, root) == NEEDED)
      PUSH(c, stack, (Visit){root, node_reads(c, root), 0});
    while (stack.count) {
      Visit *top = &LAST(stack);
      if (top->next == top->reads.count) {
        map_put_integer(c, &s->states, top->node, PLACED);
        PUSH(c, sorted, POP(stack).node);
        continue;
      }
      map_put_integer(c, &s->states, top->node, OPEN);
      Name input = top->reads.items[top->next++];
      const OnnxNode *node = producer(s, input);
      State state = node ? (State)map_get_integer(&s->states, node) : PLACED;
      if (state == OPEN)
        fail(c, ERROR_INVALID,
             "the graph has a cycle: node '%s' reads '%s', which depends on that node; export the "
             "model again",
             top->node->name, input);
      if (state == NEEDED) PUSH(c, stack, (Visit){node, node_reads(c, node), 0});
    }
  }
  return sorted;
}

Part onnx_select_part(Context *c, const OnnxModel *model, StringList inputs, StringList outputs) {
  Part part = {.inputs = find_values(c, model, inputs, "--input-names")};
  part.outputs =
      outputs.count ? find_values(c, model, outputs, "--output-names") : model->graph->outputs;
  if (!part.outputs.count)
    fail(c, ERROR_INVALID, "the model has no outputs; choose some values with --output-names");

  Selection s = {.c = c, .graph = model->graph};
  FOR_EACH (input, part.inputs) map_put(c, &s.given, input, input);
  mark_needed(&s, part.outputs);
  part.nodes = sort_needed(&s);
  bool whole = !inputs.count && !outputs.count;
  FOR_EACH (input, model->graph->inputs)
    if (whole || (map_get(&s.needed, input) && !map_get(&s.given, input)))
      PUSH(c, part.inputs, input);
  return part;
}

OnnxNodeList onnx_sort_graph(Context *c, const OnnxGraph *graph) {
  Selection s = {.c = c, .graph = graph};
  FOR_EACH (capture, graph->captures) map_put(c, &s.given, capture, capture);
  mark_needed(&s, graph->outputs);
  return sort_needed(&s);
}
