// Sizes and positions of tensors, in bytes.
#ifndef TENON_LOWER_STORAGE_H
#define TENON_LOWER_STORAGE_H

#include "ir/graph.h"

// Of the weights, the workspace, and everything placed in them: a cache line.
enum { STORAGE_ALIGNMENT = 64 };

// Converts a number of elements, rounding up.
const Expr *storage_bytes(Context *c, DType element, const Expr *count);
// From the start of a tensor's memory through its last element.
const Expr *storage_size(Context *c, const Facts *facts, const Type *type);
// The least multiple of the alignment that holds `bytes`.
const Expr *storage_align(Context *c, const Expr *bytes);
// Refuses a size that no machine's address space holds.
void storage_limit(Context *c, double bytes);

// How code on the host sees a tensor of this type.
Parameter storage_parameter(Context *c, const char *name, const Type *type, Role role, Side side);
const Type *storage_type(Context *c, const Expr *bytes); // uint8[bytes]
// A plain loop, which needs no kernel pass and which a C compiler knows for `memcpy`.
// If either end is on the device, it is a transfer.
const Kernel *storage_copy_kernel(Context *c, DType element, const Expr *count, Side from, Side to,
                                  SymbolList symbols);

// Whether a value owns memory that neither the caller nor the weights provide.
bool storage_is_temporary(const Map *output_storages, const Value *storage);
// Maps the storage of each output to its position plus one.
Map storage_of_outputs(Context *c, const Graph *graph);

#endif
