// What versions.c and versions_blocks.c share.
#ifndef TENON_GRAPH_VERSIONER_H
#define TENON_GRAPH_VERSIONER_H

#include "graph/blocks.h"
#include "graph/versions.h"
#include "ir/coverage.h"

// What a buffer holds by now: a formula of its element's places, often a load of a version.
typedef struct Contents {
  ExprList places;
  const Expr *value;
  const Buffer *version; // that holds it, or NULL if nothing has needed one yet
} Contents;

typedef struct Versioner {
  Context *c;
  const Kernel *kernel;
  const Facts *facts;
  Namer names;
  ExprList targets; // of each statement in turn
  Map contents;     // of the buffers that have been written
  StepList steps;
} Versioner;

// versions.c
const Buffer *version_make(Versioner *v, const Buffer *like, ExprList shape);
Contents *version_contents(Versioner *v, const Buffer *buffer);
void version_set(Versioner *v, const Buffer *buffer, const Buffer *version);
// The version that holds the buffer's contents, which a new step stores if there is none.
const Buffer *version_stored(Versioner *v, const Buffer *buffer);
AxisList versioner_axes(Versioner *v, ExprList shape); // spatial ones, for all of the shape
void versioner_add_block(Versioner *v, Block block);   // as a plain nest

// versions_blocks.c
// The block of a nest that `versioner_add_simple` can take; or NULL.
const Block *versioner_simple_block(const Versioner *v, const Stmt *s);
void versioner_add_simple(Versioner *v, const Block *written);
// Whether no sum among the blocks starts from a bias.
bool blocks_start_from_identity(Context *c, BlockList blocks);

#endif
