// Visiting one graph's bindings in the middle of another.
#include "graph/splice.h"

#include "graph/blocks.h"

bool module_has_binding(Context *c, const Module *module, BindingKind kind) {
  FOR_EACH (function, module->graphs)
    FOR_EACH (graph, graph_with_regions(c, function))
      FOR_EACH (binding, graph->bindings)
        if (binding->kind == kind) return true;
  return false;
}

void replace_laid_out(Builder *b, const Value *old, const Type *type, const Value *value) {
  bool alike = type->kind != TYPE_TENSOR ||
               LISTS_EQUAL(type->layout.strides, value->type->layout.strides) ||
               (type_is_row_major(b->c, type) && type_is_row_major(b->c, value->type));
  builder_replace(b, old, alike ? value : add_copy(b, value, type->layout.strides, (Site){0}));
}

ValueList splice_body(Builder *b, const Graph *graph, Rewriter rewriter) {
  FOR_EACH (binding, graph->bindings) rewriter.visit(b, binding, rewriter.data);
  ValueList outputs = {0};
  FOR_EACH (output, graph->outputs) PUSH(b->c, outputs, builder_current(b, output.value));
  return outputs;
}

// Makes a region's captures stand for what its binding passes.
static void splice_captures(Builder *b, const Binding *old, int region) {
  ValueList captures = graph_captures(old->control.regions.items[region]);
  FOR_RANGE (i, captures.count)
    builder_replace(b, captures.items[i],
                    builder_current(b, control_captured(old, region).items[i]));
}

bool splice_decided_branch(Builder *b, const Binding *old, Rewriter rewriter) {
  Context *c = b->c;
  const Expr *condition = old->control.expression;
  if (old->kind != BINDING_IF || !condition) return false;
  bool never = prove(c, b->facts, expr_unary(c, EXPR_NOT, condition));
  if (!never && !prove(c, b->facts, condition)) return false;
  splice_captures(b, old, never);
  ValueList outputs = splice_body(b, old->control.regions.items[never], rewriter);
  FOR_RANGE (i, outputs.count)
    replace_laid_out(b, old->results.items[i], old->results.items[i]->type, outputs.items[i]);
  return true;
}

static void splice_region(Builder *b, const Binding *old, IntegerList kept, Rewriter rewriter,
                          Binding *draft) {
  int position = draft->control.regions.count;
  const Graph *region = old->control.regions.items[position];
  builder_begin_region(b, draft);
  if (old->kind == BINDING_LOOP) {
    const Value *const *inputs = region->parameters.items;
    builder_replace(b, inputs[0], builder_parameter(b, *inputs[0]));
    FOR_EACH (i, SLICE(kept, 0, kept.count - draft->control.stacked))
      builder_replace(b, inputs[i + 1], builder_parameter(b, *inputs[i + 1]));
    FOR_EACH (row, control_rows(old)) builder_replace(b, row, builder_parameter(b, *row));
  }
  splice_captures(b, old, position);
  ValueList outputs = splice_body(b, region, rewriter);
  FOR_EACH (i, kept) builder_output(b, NULL, outputs.items[i]);
  builder_end_region(b, draft);
}

void splice_control(Builder *b, const Binding *old, const Map *dropped, Rewriter rewriter) {
  Context *c = b->c;
  Binding draft = {old->kind, .site = old->site, .control = old->control};
  draft.control.regions = (GraphList){0};
  draft.control.stacked = 0;
  if (old->control.by_tensor) PUSH(c, draft.arguments, builder_current(b, control_tensor(old)));
  IntegerList kept = {0};
  FOR_RANGE (i, old->results.count) {
    const Value *result = old->results.items[i];
    if (dropped && map_get(dropped, result)) continue;
    PUSH(c, kept, i);
    APPEND(c, draft.results, builder_draft(b, result->name, result->label, NULL));
    if (i < control_carried(old).count)
      PUSH(c, draft.arguments, builder_current(b, control_carried(old).items[i]));
    else if (old->kind == BINDING_LOOP)
      draft.control.stacked++;
  }
  FOR_EACH (scanned, control_scanned(old)) PUSH(c, draft.arguments, builder_current(b, scanned));
  FOR_RANGE (i, old->control.regions.count) splice_region(b, old, kept, rewriter, &draft);
  ValueList results = builder_add(b, draft)->results;
  FOR_RANGE (i, kept.count) builder_replace(b, old->results.items[kept.items[i]], results.items[i]);
}

void splice_binding(Builder *b, const Binding *old, Rewriter rewriter) {
  if (!binding_regions(old).count)
    builder_add_for(b, old, builder_redraft(b, old));
  else if (!splice_decided_branch(b, old, rewriter))
    splice_control(b, old, NULL, rewriter);
}

void replace_results(Builder *b, const Binding *old, const Binding *resized) {
  FOR_RANGE (i, old->results.count)
    builder_replace(b, old->results.items[i], builder_current(b, resized->results.items[i]));
}
