// For the passes that reshape calls and regions, and so cannot leave regions to `module_rewrite`:
// these show a visitor the bindings of another graph at once, in the middle of the one being built.
#ifndef TENON_GRAPH_SPLICE_H
#define TENON_GRAPH_SPLICE_H

#include "ir/builder.h"

// Whether any function or region has a binding of this kind.
bool module_has_binding(Context *c, const Module *module, BindingKind kind);

// Makes `value` replace `old`, whose readers expect `type`: by a copy, if their strides differ.
void replace_laid_out(Builder *b, const Value *old, const Type *type, const Value *value);

// Visits the bindings of `graph`, whose parameters have their replacements, and returns what then
// stands for its outputs.
ValueList splice_body(Builder *b, const Graph *graph, Rewriter rewriter);

// Puts the branch that an `if` provably takes in its place. Returns false if there is none.
bool splice_decided_branch(Builder *b, const Binding *old, Rewriter rewriter);

// Adds an `if` or a loop again, visiting its regions. A result that `dropped` holds is left out,
// and so is the carried value behind it. `dropped` may be NULL.
void splice_control(Builder *b, const Binding *old, const Map *dropped, Rewriter rewriter);

// Adds any binding again, and has the `rewriter` visit its regions right away.
void splice_binding(Builder *b, const Binding *old, Rewriter rewriter);
// The binding with `sizes` substituted, but still over its own arguments and regions. Once that has
// been added, the second makes its results replace those of `old`.
Binding binding_resized(Builder *b, const Binding *old, Sizes sizes);
void replace_results(Builder *b, const Binding *old, const Binding *resized);

#endif
