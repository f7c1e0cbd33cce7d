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
#include "text/text.h"

enum { MAX_BINDINGS = 1 << 20, MAX_CALL_DEPTH = 256 };

// The call whose callee is being visited.
typedef struct Caller {
  const Graph *callee; // NULL in the entry itself
  Sizes sizes;
} Caller;

static void visit(Builder *b, const Binding *old, void *data);

static ExprList resized(Context *c, ExprList list, Sizes sizes) {
  return exprs_substitute(c, list, sizes.symbols, sizes.values);
}

static const Kernel *resized_kernel(Builder *b, const Kernel *kernel, const Caller *caller) {
  Context *c = b->c;
  Sizes sizes = caller->sizes;
  // No name of the kernel's own may hide a symbol.
  Namer names = {0};
  FOR_EACH (symbol, b->graph.symbols) namer_reserve(c, &names, symbol.variable->name);
  FOR_EACH (size, kernel->sizes) namer_reserve(c, &names, size.variable->name);
  kernel = kernel_inline(c, kernel, (BufferList){0}, &names, 0);
  Kernel draft = *kernel;
  draft.body = stmts_substitute(c, kernel->body, sizes.symbols, sizes.values);
  if (draft.work) draft.work = expr_substitute(c, draft.work, sizes.symbols, sizes.values);
  draft.trace = trace_with_sizes(c, draft.trace, sizes.symbols, sizes.values);
  draft.parameters = LIST_COPY(c, kernel->parameters);
  FOR_RANGE (i, draft.parameters.count) {
    const Buffer *old = kernel->parameters.items[i].buffer;
    Buffer buffer = *old;
    buffer.shape = resized(c, old->shape, sizes);
    buffer.strides = resized(c, old->strides, sizes);
    draft.parameters.items[i].buffer = buffer_make(c, buffer);
    draft.body = stmts_replace_buffer(c, draft.body, old, draft.parameters.items[i].buffer);
  }
  SymbolList symbols = b->graph.symbols;
  PUSH(c, symbols, symbol_workers(c));
  return kernel_close(c, draft, symbols);
}

static AttributeList resized_attributes(Context *c, AttributeList attributes, Sizes sizes) {
  attributes = LIST_COPY(c, attributes);
  FOR_RANGE (i, attributes.count)
    if (attributes.items[i].kind == ATTRIBUTE_EXPRESSIONS)
      attributes.items[i].expressions = resized(c, attributes.items[i].expressions, sizes);
  return attributes;
}

// A callee's binding over the caller's symbols, but still over its own arguments and regions.
static Binding resized_binding(Builder *b, const Binding *old, const Caller *caller) {
  Context *c = b->c;
  Sizes sizes = caller->sizes;
  Binding binding = *old;
  binding.results = (ValueList){0};
  FOR_EACH (result, old->results)
    APPEND(c, binding.results,
           builder_draft(b, result->name, result->label,
                         type_substitute(c, result->type, sizes.symbols, sizes.values)));
  binding.site.faults = (MessageList){0};
  FOR_EACH (fault, old->site.faults)
    PUSH(c, binding.site.faults, (Message){fault.text, resized(c, fault.values, sizes)});
  switch (old->kind) {
  case BINDING_CHECK: return check_substitute(c, old, sizes);
  case BINDING_KERNEL: binding.kernel = resized_kernel(b, old->kernel, caller); break;
  case BINDING_OPERATOR:
    binding.call.attributes = resized_attributes(c, old->call.attributes, sizes);
    break;
  case BINDING_IF:
  case BINDING_LOOP:
    if (old->control.expression)
      binding.control.expression =
          expr_substitute(c, old->control.expression, sizes.symbols, sizes.values);
    break;
  case BINDING_READ:
  case BINDING_DATA:
  case BINDING_STORAGE:
  case BINDING_VIEW:
  case BINDING_CALL:
  case BINDING_TUPLE:
  case BINDING_ITEM: break;
  }
  return binding;
}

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
  Binding binding = caller->callee ? resized_binding(b, old, caller) : *old;
  Rewriter inside = {.visit = visit, .data = data};
  if (old->kind == BINDING_CALL)
    inline_call(b, &binding);
  else if (!binding_regions(old).count)
    builder_add_for(b, &binding, builder_redraft(b, &binding));
  else if (!splice_decided_branch(b, &binding, inside))
    splice_control(b, &binding, NULL, inside);
  FOR_RANGE (i, old->results.count)
    builder_replace(b, old->results.items[i], builder_current(b, binding.results.items[i]));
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
