// A CPU multiplies in float32, and would convert a half each time that it meets one. So a product's
// operands are widened before it, and what follows from it stays float32 until something needs the
// half: an output, a region, or a call that names a type. Later passes then see a float32 model.
//
//   h = Conv(x, w)         becomes      h = Conv(float32(x), float32(w))
//   y = Relu(h)                         y = float16(Relu(h))
//
// The values in between are not rounded, so they only come closer to the exact ones.
#include "graph/drafts.h"
#include "graph/passes.h"
#include "ops/ops.h"

typedef struct Widener {
  Map wide; // the float32 that stands for an old value, in the graph that is being built
} Widener;

static bool is_half(const Value *value) { return value && dtype_is_half(value->type->element); }

static bool multiplies_halves(const Binding *call) {
  static const char *const products[] = {"Attention", "Conv", "ConvTranspose",
                                         "Einsum",    "Gemm", "MatMul"};
  FOR_RANGE (i, COUNT_OF(products))
    if (binding_calls(call, products[i])) return is_half(call->arguments.items[0]);
  return false;
}

// Whether it means the same of float32 as of halves. A known result keeps the value that it has.
static bool takes_any_float(const Binding *call) {
  const Operator *op = call->call.op;
  if (op->def || op->external || binding_calls(call, "CastLike")) return false;
  FOR_EACH (result, call->results)
    if (result->type->known) return false;
  return !binding_calls(call, "BitCast") && !binding_calls(call, "QuantizeLinear");
}

static bool follows_product(const Widener *w, const Binding *call) {
  FOR_EACH (argument, call->arguments)
    if (argument && map_get(&w->wide, argument)) return true;
  return false;
}

// Exporters cast to float32 around what overflows a half, and back.
static void visit_cast(Builder *b, Widener *w, const Binding *old) {
  const Value *wide = map_get(&w->wide, old->arguments.items[0]), *result = old->results.items[0];
  if (wide && result->type->element == DTYPE_FLOAT32)
    builder_replace(b, result, wide);
  else
    builder_keep(b, old);
}

static void visit(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Widener *w = data;
  if (binding_calls(old, "Cast")) {
    visit_cast(b, w, old);
    return;
  }
  if (old->kind != BINDING_OPERATOR || !takes_any_float(old) ||
      !(multiplies_halves(old) || follows_product(w, old))) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  FOR_RANGE (i, old->arguments.count) {
    const Value *argument = old->arguments.items[i];
    if (!is_half(argument)) continue;
    const Value *wide = map_get(&w->wide, argument);
    Binding reason = {.constant = value_is_constant(draft.arguments.items[i]), .site = old->site};
    draft.arguments.items[i] =
        wide ? wide : ops_add_cast(b, &reason, draft.arguments.items[i], DTYPE_FLOAT32);
  }
  FOR_RANGE (i, old->results.count) {
    const Value *result = old->results.items[i];
    draft.results.items[i] = builder_draft(b, result->name, result->label, NULL).items[0];
  }
  ValueList results = builder_add(b, draft)->results;
  FOR_RANGE (i, results.count) {
    const Value *result = old->results.items[i], *made = results.items[i];
    if (made->type->element != result->type->element) map_put(c, &w->wide, result, made);
    builder_replace(b, result, ops_add_cast(b, old, made, result->type->element));
  }
}

static bool has_work(Context *c, const Module *module) {
  FOR_EACH (function, module->graphs)
    FOR_EACH (graph, graph_with_regions(c, function))
      FOR_EACH (binding, graph->bindings)
        if (multiplies_halves(binding)) return true;
  return false;
}

static const Module *run(const PassContext *context, const Module *module) {
  if (context->target->device || !has_work(context->c, module)) return module;
  module = module_rewrite(context->c, module,
                          (Rewriter){.visit = visit, .data = NEW(context->c, Widener)});
  return pass_eliminate_dead.on_module(context, module);
}

const Pass pass_widen_products = {
    .name = "widen-products",
    .summary = "On a CPU, computes a model of halves in float32 from its first product on",
    .level = 2,
    .until = "expand-operators",
    .on_module = run,
};
