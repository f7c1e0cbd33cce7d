// Building a module from an older one.
#include "ir/builder_parts.h"

const Value *builder_current(Builder *b, const Value *old) {
  if (!old) return NULL;
  const Value *current = map_get(&b->replacements, old);
  return builder_capture(b, current ? current : old);
}

void builder_replace(Builder *b, const Value *old, const Value *replacement) {
  map_put(b->c, &b->replacements, old, replacement);
}

Binding builder_redraft(Builder *b, const Binding *old) {
  Context *c = b->c;
  Binding draft = *old;
  draft.arguments = LIST_COPY(c, old->arguments);
  FOR_RANGE (i, draft.arguments.count)
    draft.arguments.items[i] = builder_current(b, old->arguments.items[i]);
  if (old->kind == BINDING_OPERATOR) draft.call.instance = NULL;
  if (old->kind == BINDING_CALL) draft.callee = map_get(&b->replacements, old->callee);
  draft.results = LIST_COPY(c, old->results);
  FOR_RANGE (i, draft.results.count) {
    Value result = *old->results.items[i];
    Layout layout = result.type->layout;
    if (old->kind != BINDING_OPERATOR && !layout.storage) continue;
    if (layout.storage) {
      // The owner may have moved into other memory itself.
      const Value *owner = builder_current(b, layout.storage);
      layout.storage = value_storage(owner);
      layout.offset = expr_add(c, layout.offset, owner->type->layout.offset);
    }
    result.type = old->kind == BINDING_OPERATOR ? NULL : type_with_layout(c, result.type, layout);
    draft.results.items[i] = CLONE(c, &result);
  }
  return draft;
}

const Binding *builder_add_for(Builder *b, const Binding *old, Binding draft) {
  const Binding *added = builder_add(b, draft);
  FOR_RANGE (i, old->results.count)
    builder_replace(b, old->results.items[i], added->results.items[i]);
  return added;
}

// Whether an operator would see no difference.
static bool alike(const Value *a, const Value *b) {
  if (a == b || a->type == b->type) return true;
  return a->type->element == b->type->element && LISTS_EQUAL(a->type->shape, b->type->shape) &&
         a->type->known == b->type->known && LISTS_EQUAL(a->type->elements, b->type->elements);
}

void builder_keep(Builder *b, const Binding *old) {
  Binding draft = builder_redraft(b, old);
  bool unchanged = old->kind == BINDING_OPERATOR;
  FOR_RANGE (i, old->arguments.count)
    unchanged = unchanged && alike(old->arguments.items[i], draft.arguments.items[i]);
  if (unchanged) {
    draft.call.instance = old->call.instance;
    draft.results = old->results;
  }
  builder_add_for(b, old, draft);
}

void builder_end_graph_for(Builder *b, const Graph *old) {
  builder_end_graph(b);
  map_put(b->c, &b->replacements, old, LAST(b->module.graphs));
}

Builder *builder_with_constants(Context *c, const Module *module) {
  Builder *b = builder_create(c);
  b->module.constants = module->constants;
  b->module.rules = module->rules;
  FOR_EACH (constant, module->constants) {
    if (constant->kind == BINDING_KERNEL) builder_kernel(b, constant->kernel);
    FOR_EACH (result, constant->results) namer_reserve(c, &b->names, result->name);
  }
  FOR_EACH (function, module->graphs)
    FOR_EACH (graph, graph_with_regions(c, function))
      FOR_EACH (symbol, graph_read_symbols(c, graph))
        namer_reserve(c, &b->names, symbol.variable->name);
  return b;
}

static void rewrite_regions(Builder *b, Stale stale, const Rewriter *rewriter);

// Builds the new graph, whose parameters exist, and then the regions that it has taken over.
static void rewrite_body(Builder *b, const Graph *graph, const Rewriter *rewriter) {
  if (rewriter->enter) rewriter->enter(b, graph, rewriter->data);
  FOR_EACH (binding, graph->bindings) {
    context_poll(b->c);
    rewriter->visit(b, binding, rewriter->data);
  }
  FOR_EACH (output, graph->outputs)
    builder_output(b, output.label, builder_current(b, output.value));
  if (rewriter->leave) rewriter->leave(b, graph, rewriter->data);

  StaleList waiting = b->stale;
  b->stale = (StaleList){0};
  FOR_EACH (stale, waiting) rewrite_regions(b, *stale, rewriter);
}

// The binding is in its new graph already, and changes in place.
static void rewrite_regions(Builder *b, Stale stale, const Rewriter *rewriter) {
  Binding old = *stale.binding, *fresh = stale.binding;
  int own = old.control.by_tensor + control_carried(&old).count + old.control.scanned;
  fresh->arguments = SLICE(old.arguments, 0, own);
  fresh->control.regions = (GraphList){0};
  const Facts *facts = b->facts;
  SymbolList symbols = b->graph.symbols;
  b->facts = stale.facts;
  b->graph.symbols = stale.symbols;
  FOR_RANGE (r, old.control.regions.count) {
    const Graph *region = old.control.regions.items[r];
    builder_begin_region(b, fresh);
    FOR_EACH (input, graph_inputs(region)) builder_replace(b, input, builder_parameter(b, *input));
    ValueList captured = control_captured(&old, r);
    FOR_RANGE (i, captured.count)
      builder_replace(b, graph_captures(region).items[i], builder_capture(b, captured.items[i]));
    rewrite_body(b, region, rewriter);
    builder_end_region(b, fresh);
  }
  b->facts = facts;
  b->graph.symbols = symbols;
}

const Module *module_rewrite(Context *c, const Module *module, Rewriter rewriter) {
  if (!module->graphs.count) return module;
  Builder *b = builder_with_constants(c, module);
  FOR_EACH (graph, module->graphs) {
    builder_begin_graph(b, graph->name);
    FOR_EACH (symbol, graph->symbols) builder_symbol(b, symbol);
    FOR_EACH (parameter, graph->parameters)
      builder_replace(b, parameter, builder_parameter(b, *parameter));
    rewrite_body(b, graph, &rewriter);
    builder_end_graph_for(b, graph);
  }
  return builder_finish(b);
}

KernelList module_running_kernels(Context *c, const Module *module) {
  KernelList kernels = {0};
  Map seen = {0};
  FOR_EACH (function, module->graphs)
    FOR_EACH (graph, graph_with_regions(c, function))
      FOR_EACH (binding, graph->bindings) {
        if (binding->kind != BINDING_KERNEL || map_get(&seen, binding->kernel)) continue;
        if (!kernel_is_generated(binding->kernel)) continue;
        map_put(c, &seen, binding->kernel, binding);
        PUSH(c, kernels, binding->kernel);
      }
  if (module->graphs.count) return kernels;
  FOR_EACH (constant, module->constants)
    if (constant->kind == BINDING_KERNEL) map_put(c, &seen, constant->kernel, constant);
  FOR_EACH (kernel, module->kernels)
    if (!map_get(&seen, kernel) && kernel_is_generated(kernel)) PUSH(c, kernels, kernel);
  return kernels;
}

static void change_call(Builder *b, const Binding *old, void *changed) {
  if (old->kind != BINDING_KERNEL || !kernel_is_generated(old->kernel)) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  draft.kernel = map_get(changed, old->kernel);
  builder_add_for(b, old, draft);
}

const Module *module_change_kernels(Context *c, const Module *module, KernelChange *change,
                                    void *data) {
  KernelList kernels = module_running_kernels(c, module);
  Map changed = {0};
  bool any = false;
  FOR_EACH (kernel, kernels) {
    context_poll(c);
    const Kernel *after = change(c, kernel, data);
    map_put(c, &changed, kernel, after);
    // A trace that is equal may still point into another file.
    any = any || after->trace != kernel->trace || !kernel_equal(kernel, after);
  }
  if (!any) return module; // in a large graph, rebuilding the calls costs more than the kernels
  if (module->graphs.count)
    return module_rewrite(c, module, (Rewriter){.visit = change_call, .data = &changed});
  Builder *b = builder_with_constants(c, module);
  FOR_EACH (kernel, module->kernels)
    if (!kernel_is_generated(kernel)) builder_kernel(b, kernel);
  FOR_EACH (kernel, kernels) builder_kernel(b, map_get(&changed, kernel));
  return builder_finish(b);
}
