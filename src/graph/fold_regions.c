// Does what is known about an `if` or a loop at compile time. A tensor that decides one becomes an
// expression if its element is known; a decided `if` gives way to its branch, and a loop that never
// runs to its first values; a value that a loop hands on unchanged is no longer carried.
//
//   loop n times, carrying h and w:                 loop n times, carrying h:
//       next = MatMul(h, w)                =>           next = MatMul(h, w)
//       yield next, w                                   yield next
#include "graph/passes.h"
#include "graph/splice.h"

static const Expr *known_element(Builder *b, const Value *old) {
  const Type *type = builder_current(b, old)->type;
  return type->known ? type->elements.items[0] : NULL;
}

static Binding with_known_decider(Builder *b, const Binding *old) {
  Binding binding = *old;
  const Expr *element = old->control.by_tensor ? known_element(b, control_tensor(old)) : NULL;
  if (!element || element->type == DTYPE_UINT64) return binding;
  binding.control.by_tensor = false;
  binding.control.expression =
      old->kind == BINDING_LOOP ? expr_cast(b->c, DTYPE_INDEX, element) : element;
  binding.arguments = SLICE(old->arguments, 1, old->arguments.count);
  return binding;
}

static bool never_runs(Builder *b, const Binding *loop) {
  Context *c = b->c;
  const Expr *count = loop->control.expression;
  if (count && prove(c, b->facts, expr_le(c, count, expr_index(c, 0)))) return true;
  const Expr *going =
      loop->control.conditional ? known_element(b, control_carried(loop).items[0]) : NULL;
  return going && prove(c, b->facts, expr_unary(c, EXPR_NOT, going));
}

static void fold_loop(Builder *b, const Binding *loop, Rewriter inside) {
  const Graph *body = loop->control.regions.items[0];
  bool skipped = !loop->control.stacked && never_runs(b, loop);
  Map unchanged = {0};
  FOR_RANGE (i, control_carried(loop).count) {
    const Value *result = loop->results.items[i], *input = body->parameters.items[i + 1];
    bool is_condition = loop->control.conditional && !i;
    if (!skipped && (is_condition || body->outputs.items[i].value != input)) continue;
    replace_laid_out(b, result, result->type, builder_current(b, control_carried(loop).items[i]));
    builder_replace(b, input, builder_current(b, result));
    map_put(b->c, &unchanged, result, result);
  }
  if (!skipped) splice_control(b, loop, &unchanged, inside);
}

static void visit(Builder *b, const Binding *old, void *data) {
  if (!binding_regions(old).count) {
    builder_keep(b, old);
    return;
  }
  Rewriter inside = {.visit = visit, .data = data};
  Binding control = with_known_decider(b, old);
  if (old->kind == BINDING_LOOP)
    fold_loop(b, &control, inside);
  else if (!splice_decided_branch(b, &control, inside))
    splice_control(b, &control, NULL, inside);
}

static const Module *run(const PassContext *context, const Module *module) {
  Context *c = context->c;
  if (!module_has_binding(c, module, BINDING_IF) && !module_has_binding(c, module, BINDING_LOOP))
    return module;
  return module_rewrite(c, module, (Rewriter){.visit = visit});
}

const Pass pass_fold_regions = {
    .name = "fold-regions",
    .summary = "Removes the branches, loops and carried values that are decided at compile time",
    .until = "expand-operators",
    .on_module = run,
};
