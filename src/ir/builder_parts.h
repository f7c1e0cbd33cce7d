// What the files of the builder share.
#ifndef TENON_IR_BUILDER_PARTS_H
#define TENON_IR_BUILDER_PARTS_H

#include "ir/builder.h"

// An open region, and the graph that was being built when it began.
typedef struct Frame {
  struct Frame *outer;
  Graph parent;
  const Facts *parent_facts;
  TypeList input_types;
  Map inside; // from its own values to themselves, and from outer ones to their captures
  ValueList captured, captures;
} Frame;

typedef struct Stale {
  Binding *binding;
  const Facts *facts;
  SymbolList symbols;
} Stale;

const Binding *builder_compose(Builder *b, Binding draft);
void builder_bind_symbols(Builder *b, const Binding *read);
void builder_narrow_symbol(Builder *b, const Expr *condition); // of a check that has been added
// The graph being built, as it is kept: without the symbols that it reads itself.
Graph *builder_close_graph(Builder *b);

// These check a draft's arguments, add the checks that it needs, and give its results' types.
TypeList builder_type_call(Builder *b, const Binding *call);
TypeList builder_type_tuple(Builder *b, const Binding *tuple);
TypeList builder_type_item(Builder *b, const Binding *item);
TypeList builder_type_control(Builder *b, Binding *control);

#endif
