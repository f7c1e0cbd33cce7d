// A size from data is none after all if its tensor has become known or constant, or has been read
// already. The later bindings get the elements in place of the symbols.
//
//   s = constant([2, 3])
//   a, b = read_sizes(s, "s")          becomes      y: float32[2, 3] = fill(x)
//   y: float32[a, b] = fill(x)
#include "graph/passes.h"
#include "graph/splice.h"
#include "ir/interpret.h"

static const Expr *as_size(Builder *b, const Expr *element, Symbol symbol) {
  Context *c = b->c;
  bool is_size = element->kind == EXPR_CAST && element->value->type == DTYPE_INDEX;
  if (element->type == DTYPE_UINT64 && !is_size)
    element = expr_min(c, element, expr_integer(c, DTYPE_UINT64, symbol.high));
  const Expr *size = expr_max(c, expr_cast(c, DTYPE_INDEX, element), expr_index(c, symbol.low));
  // As everywhere, what follows from shapes is taken to be no larger than a size can be.
  if (!is_size) size = expr_min(c, size, expr_index(c, symbol.high));
  return simplify(c, b->facts, size);
}

// Gives false if only the run can tell.
static bool find_sizes(Builder *b, const Binding *read, ExprList *sizes) {
  const Value *value = builder_current(b, read->arguments.items[0]);
  const Binding *earlier = builder_earlier_read(b, value);
  if (earlier) {
    *sizes = symbols_variables(b->c, earlier->read.symbols);
    return true;
  }
  ExprList elements = value->type->elements;
  if (!value->type->known && !constant_elements(b->c, value, &elements)) return false;
  FOR_EACH (element, elements)
    if (element->size > LONGEST_READ_SIZE) return false;
  FOR_RANGE (i, elements.count)
    PUSH(b->c, *sizes, as_size(b, elements.items[i], read->read.symbols.items[i]));
  return true;
}

static void visit(Builder *b, const Binding *old, void *data) {
  Sizes *folded = data;
  ExprList sizes = {0};
  if (old->kind == BINDING_READ && find_sizes(b, old, &sizes)) {
    APPEND(b->c, folded->symbols, symbols_variables(b->c, old->read.symbols));
    APPEND(b->c, folded->values, sizes);
    return;
  }
  Binding binding = binding_resized(b, old, *folded);
  splice_binding(b, &binding, (Rewriter){.visit = visit, .data = data});
  replace_results(b, old, &binding);
}

static const Module *run(const PassContext *context, const Module *module) {
  if (!module_has_binding(context->c, module, BINDING_READ)) return module;
  return module_rewrite(context->c, module,
                        (Rewriter){.visit = visit, .data = NEW(context->c, Sizes)});
}

const Pass pass_fold_reads = {
    .name = "fold-reads",
    .summary = "Replaces sizes from data that have become known, or are read twice",
    .level = 1,
    .until = "expand-operators",
    .on_module = run,
};
