// A model's inputs, outputs and sizes, as C sees them.
#ifndef TENON_DRIVER_SIGNATURE_H
#define TENON_DRIVER_SIGNATURE_H

#include "ir/graph.h"

typedef struct Argument {
  const char *label;            // the model's name for it
  const char *identifier;       // its name in the header
  const char *shape_identifier; // of an output that is no scalar
  const Type *type;             // NULL for a size
} Argument;

typedef LIST(Argument) ArgumentList;

typedef struct Signature {
  const char *name, *entry; // the artifact's, and this model's within it
  const char *prefix;       // of the functions that are this model's alone
  SymbolList symbols;
  ArgumentList sizes, inputs, outputs;
} Signature;

typedef LIST(Signature) SignatureList;

// `entry` is NULL for a lone model. Fails if a type or a shape cannot cross into C.
Signature signature_of(Context *c, const Graph *graph, const char *name, const char *entry);
bool signature_is_late(Context *c, const Signature *s, const Expr *extent); // the data decides it
// Whether a run allocates this output, and gives the caller its address.
bool signature_allocates(Context *c, const Signature *s, Argument output);
// The same as the caller sees it, to whom strings come in a block of their own too.
bool signature_returns(Context *c, const Signature *s, Argument output);
// The `lowered` graph has the last word on which outputs the data sizes: a size may have turned out
// constant, or be spelled with an equal one from data.
void signature_settle(Context *c, Signature *s, const Graph *lowered);
// An extent in the model's own words.
const char *signature_extent(Context *c, const Signature *s, const Expr *extent);
// The first input or output that is a sequence or an optional; or NULL.
const Argument *signature_find_object(const Signature *s);

#endif
