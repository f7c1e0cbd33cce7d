// Replaces each tuple by its tensors, wherever it is passed, carried or returned. After this pass
// every value is a tensor.
//
//   def main(p: tuple[float32[n], float32[n]]):        def main(p_0: float32[n], p_1: float32[n]):
//       s = Add(p[0], p[1])                       =>       s = Add(p_0, p_1)
//       t = (s, p)                                         return s, p_0, p_1
//       return t
#include "graph/passes.h"
#include "graph/splice.h"
#include "text/function.h"

typedef struct Flattener {
  Map tuples; // from each old tuple to the new tensors in it
} Flattener;

// A draft for each tensor in a value.
static ValueList tensor_drafts(Builder *b, Value whole) {
  Context *c = b->c;
  const Type *type = whole.type;
  if (type->kind == TYPE_TENSOR) return builder_draft(b, whole.name, whole.label, type);
  ValueList drafts = {0};
  FOR_RANGE (i, type->parts.count) {
    Value item = {format(c, "%s_%d", whole.name, i),
                  whole.label ? format(c, "%s_%d", whole.label, i) : NULL, type->parts.items[i],
                  NULL};
    APPEND(c, drafts, tensor_drafts(b, item));
  }
  return drafts;
}

static int count_tensors(const Type *type) {
  int count = type->kind != TYPE_TUPLE;
  FOR_EACH (part, type->parts) count += count_tensors(part);
  return count;
}

static ValueList tensors_of(Builder *b, const Flattener *f, ValueList olds) {
  ValueList tensors = {0};
  FOR_EACH (old, olds) {
    const ValueList *items = map_get(&f->tuples, old);
    if (items)
      APPEND(b->c, tensors, *items);
    else
      PUSH(b->c, tensors, builder_current(b, old));
  }
  return tensors;
}

// Shares out `tensors` among the old values, in order.
static void replace_all(Builder *b, Flattener *f, ValueList olds, ValueList tensors) {
  int begin = 0;
  FOR_EACH (old, olds) {
    ValueList own = SLICE(tensors, begin, begin + count_tensors(old->type));
    begin += own.count;
    if (old->type->kind == TYPE_TENSOR)
      replace_laid_out(b, old, old->type, own.items[0]);
    else
      map_put(b->c, &f->tuples, old, CLONE(b->c, &own));
  }
}

static void add_parameters(Builder *b, Flattener *f, ValueList olds) {
  ValueList tensors = {0};
  FOR_EACH (old, olds)
    FOR_EACH (draft, tensor_drafts(b, *old)) PUSH(b->c, tensors, builder_parameter(b, *draft));
  replace_all(b, f, olds, tensors);
}

static void add_flattened(Builder *b, Flattener *f, const Binding *old, Binding draft) {
  FOR_EACH (result, old->results) APPEND(b->c, draft.results, tensor_drafts(b, *result));
  replace_all(b, f, old->results, builder_add(b, draft)->results);
}

static void visit(Builder *b, Flattener *f, const Binding *old);

static void flatten_control(Builder *b, Flattener *f, const Binding *old) {
  Binding draft = {old->kind, .site = old->site, .control = old->control};
  draft.control.regions = (GraphList){0};
  if (old->control.by_tensor) PUSH(b->c, draft.arguments, builder_current(b, control_tensor(old)));
  APPEND(b->c, draft.arguments, tensors_of(b, f, control_carried(old)));
  APPEND(b->c, draft.arguments, tensors_of(b, f, control_scanned(old)));
  FOR_RANGE (i, old->control.regions.count) {
    const Graph *region = old->control.regions.items[i];
    builder_begin_region(b, &draft);
    add_parameters(b, f, graph_inputs(region));
    replace_all(b, f, graph_captures(region), tensors_of(b, f, control_captured(old, i)));
    FOR_EACH (binding, region->bindings) visit(b, f, binding);
    FOR_EACH (tensor, tensors_of(b, f, graph_results(b->c, region)))
      builder_output(b, NULL, tensor);
    builder_end_region(b, &draft);
  }
  add_flattened(b, f, old, draft);
}

static void flatten_item(Builder *b, Flattener *f, const Binding *old) {
  ValueList tensors = tensors_of(b, f, old->arguments);
  int begin = 0;
  FOR_EACH (part, SLICE(old->arguments.items[0]->type->parts, 0, old->item))
    begin += count_tensors(part);
  replace_all(b, f, old->results, SLICE(tensors, begin, tensors.count));
}

static void visit(Builder *b, Flattener *f, const Binding *old) {
  switch (old->kind) {
  case BINDING_TUPLE: replace_all(b, f, old->results, tensors_of(b, f, old->arguments)); break;
  case BINDING_ITEM: flatten_item(b, f, old); break;
  case BINDING_IF:
  case BINDING_LOOP: flatten_control(b, f, old); break;
  case BINDING_CALL:
    add_flattened(b, f, old,
                  (Binding){BINDING_CALL, .arguments = tensors_of(b, f, old->arguments),
                            .site = old->site, .callee = builder_redraft(b, old).callee});
    break;
  case BINDING_OPERATOR:
  case BINDING_KERNEL:
  case BINDING_CHECK:
  case BINDING_READ:
  case BINDING_DATA:
  case BINDING_STORAGE:
  case BINDING_VIEW: builder_keep(b, old); break;
  }
}

// An output that is called after its position stays so.
static void add_outputs(Builder *b, const Flattener *f, const Graph *graph) {
  Context *c = b->c;
  FOR_RANGE (i, graph->outputs.count) {
    Output output = graph->outputs.items[i];
    bool numbered = !output.label || string_equal(output.label, output_default_label(c, i));
    ValueList drafts = tensor_drafts(b, (Value){"", output.label, output.value->type, NULL});
    ValueList tensors = tensors_of(b, f, LIST_OF(c, ValueList, output.value));
    EXPECT(c, drafts.count == tensors.count);
    FOR_RANGE (k, drafts.count)
      builder_output(
          b, numbered ? output_default_label(c, b->graph.outputs.count) : drafts.items[k]->label,
          tensors.items[k]);
  }
}

static bool has_only_tensors(Context *c, const Module *module) {
  FOR_EACH (function, module->graphs)
    FOR_EACH (parameter, function->parameters)
      if (parameter->type->kind != TYPE_TENSOR) return false;
  return !module_has_binding(c, module, BINDING_TUPLE);
}

const Module *module_flatten_tuples(Context *c, const Module *module) {
  if (has_only_tensors(c, module)) return module;
  Builder *b = builder_with_constants(c, module);
  Flattener f = {0};
  FOR_EACH (graph, module->graphs) {
    builder_begin_graph(b, graph->name);
    FOR_EACH (symbol, graph->symbols) builder_symbol(b, symbol);
    add_parameters(b, &f, graph->parameters);
    FOR_EACH (binding, graph->bindings) visit(b, &f, binding);
    add_outputs(b, &f, graph);
    builder_end_graph_for(b, graph);
  }
  return builder_finish(b);
}

static const Module *run(const PassContext *context, const Module *module) {
  return module_flatten_tuples(context->c, module);
}

static const char *find_tuple(Context *c, const Module *module) {
  return has_only_tensors(c, module) ? NULL : "a value that is no tensor";
}

const Pass pass_flatten_tuples = {
    .name = "flatten-tuples",
    .summary = "Replaces each tuple by the tensors in it",
    .essential = true,
    .find_work = find_tuple,
    .on_module = run,
};
