// A binding over other sizes.
#include "graph/splice.h"
#include "text/text.h"

static ExprList resized(Context *c, ExprList list, Sizes sizes) {
  return exprs_substitute(c, list, sizes.symbols, sizes.values);
}

static const Kernel *resized_kernel(Builder *b, const Kernel *kernel, Sizes sizes) {
  Context *c = b->c;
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

Binding binding_resized(Builder *b, const Binding *old, Sizes sizes) {
  Context *c = b->c;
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
  case BINDING_KERNEL:
    if (sizes.symbols.count) binding.kernel = resized_kernel(b, old->kernel, sizes);
    break;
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
