// Sequences and optionals as named arrays. The tensors of the sequence `xs` are `xs[0]`, `xs[1]`
// and so on, and one without any is an empty array `xs[]`. An optional that is absent has no array.
#ifndef TENON_TOOLS_OBJECTS_H
#define TENON_TOOLS_OBJECTS_H

#include "tools/npz.h"

typedef struct NamedArrays {
  StringList names;
  LIST(DLTensor) arrays;
} NamedArrays;

// The arrays in a model's inputs or outputs. A port that is a tensor gives itself.
NamedArrays objects_spread(Context *c, const TenonTensorInfo *ports, const DLTensor *values,
                           int count);
// The names under which a file has the arrays of such a port, in order; none if it lacks them.
StringList object_names(Context *c, const Npz *npz, const TenonTensorInfo *port);
// How many tensors those names stand for.
int object_count(Context *c, const TenonTensorInfo *port, StringList names);
// An input that holds those arrays, converted as any input is.
DLTensor object_read(Context *c, const Npz *npz, const TenonTensorInfo *port, StringList names,
                     StringList *notes);
// One that holds a single tensor, whose open extents are 1.
DLTensor object_make_up(Context *c, const TenonTensorInfo *port, FillMode mode, uint64_t seed);

#endif
