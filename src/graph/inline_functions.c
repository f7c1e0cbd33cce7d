// Puts the bindings of each called graph function in place of the call, over the caller's symbols,
// so that later passes see one graph. Only the entry is left.
//
//   def layer(x: float32[n, 64]):
//       return Relu(MatMul(x, w))              def main(a: float32[2 * m, 64]):
//   def main(a: float32[2 * m, 64]):     =>        h: float32[2 * m, 64] = MatMul(a, w)
//       return layer(a)                            return Relu(h)
#include "base/integer.h"
#include "graph/passes.h"
#include "graph/splice.h"

enum { MAX_BINDINGS = 1 << 20, MAX_CALL_DEPTH = 256 };

// The call whose callee is being visited.
typedef struct Caller {
  const Graph *callee; // NULL in the entry itself
  Sizes sizes;
} Caller;

static void visit(Builder *b, const Binding *old, void *data);

// The checks that the call needs came before it.
static void inline_call(Builder *b, const Binding *old) {
  Context *c = b->c;
  Binding call = *old;
  call.arguments = builder_redraft(b, old).arguments;
  Caller caller = {old->callee, callee_sizes(c, &call)};
  FOR_RANGE (i, call.arguments.count) {
    const Value *parameter = old->callee->parameters.items[i];
    const Type *type =
        type_substitute(c, parameter->type, caller.sizes.symbols, caller.sizes.values);
    replace_laid_out(b, parameter, type, call.arguments.items[i]);
  }
  ValueList outputs = splice_body(b, old->callee, (Rewriter){.visit = visit, .data = &caller});
  FOR_RANGE (i, outputs.count)
    replace_laid_out(b, old->results.items[i], old->results.items[i]->type, outputs.items[i]);
}

static void visit(Builder *b, const Binding *old, void *data) {
  const Caller *caller = data;
  Binding binding = caller->callee ? binding_resized(b, old, caller->sizes) : *old;
  if (old->kind == BINDING_CALL)
    inline_call(b, &binding);
  else
    splice_binding(b, &binding, (Rewriter){.visit = visit, .data = data});
  replace_results(b, old, &binding);
}

// Functions that each call the one before them twice would double the entry at every step.
static void refuse_too_large(Context *c, const Module *module) {
  Map sizes = {0}, depths = {0};
  FOR_EACH (function, module->graphs) {
    int64_t size = 0, depth = 0;
    FOR_EACH (graph, graph_with_regions(c, function))
      FOR_EACH (binding, graph->bindings) {
        const Graph *callee = binding->kind == BINDING_CALL ? binding->callee : NULL;
        size += 1 + (callee ? map_get_integer(&sizes, callee) : 0);
        if (callee) depth = integer_max(depth, 1 + map_get_integer(&depths, callee));
      }
    if (size > MAX_BINDINGS || depth > MAX_CALL_DEPTH)
      fail(c, ERROR_UNSUPPORTED,
           "`%s` is too large to inline: calls may nest %d deep and come to %d bindings; repeat "
           "with a loop instead",
           function->name, MAX_CALL_DEPTH, MAX_BINDINGS);
    map_put_integer(c, &sizes, function, size);
    map_put_integer(c, &depths, function, depth);
  }
}

static const Module *run(const PassContext *context, const Module *module) {
  Context *c = context->c;
  if (!module_has_binding(c, module, BINDING_CALL)) return module;
  refuse_too_large(c, module);
  Module entry = *module;
  entry.graphs = LIST_OF(c, GraphList, LAST(module->graphs));
  return module_rewrite(c, &entry, (Rewriter){.visit = visit, .data = &(Caller){0}});
}

static const char *find_call(Context *c, const Module *module) {
  return module_has_binding(c, module, BINDING_CALL) ? "a call of a graph function" : NULL;
}

const Pass pass_inline_functions = {
    .name = "inline-functions",
    .summary = "Puts each called graph function in place of its call",
    .essential = true,
    .find_work = find_call,
    .on_module = run,
};
