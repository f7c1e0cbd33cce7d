// A model's inputs, outputs and sizes, as C sees them, and the header that declares them.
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
  const char *name; // starts the name of each function
  SymbolList symbols;
  ArgumentList sizes, inputs, outputs;
} Signature;

// Fails if a type or a shape cannot cross into C.
Signature signature_of(Context *c, const Graph *graph, const char *name);
// An extent in the model's own words.
const char *signature_extent(Context *c, const Signature *s, const Expr *extent);

// The heads of NAME_output_shapes, NAME_workspace_bytes and NAME_run.
const char *signature_shapes_function(Context *c, const Signature *s);
const char *signature_workspace_function(Context *c, const Signature *s);
const char *signature_run_function(Context *c, const Signature *s);
// `model` is the name of its file.
const char *signature_header(Context *c, const Signature *s, const char *model);

#endif
