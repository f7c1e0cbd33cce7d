// The record of an operator. ops/ fills a table of them, which reaches the rest of the compiler
// through the context.
#ifndef TENON_IR_OPERATOR_H
#define TENON_IR_OPERATOR_H

#include "ir/graph.h"

struct Definition;

typedef struct Operator {
  const char *name;
  int since;             // the first opset that this row covers
  const char *signature; // "x, *, axis=-1"
  const char *as;        // the definition as a formula, or
  void (*build)(struct Definition *definition);
  bool commutes; // two arguments may change places
} Operator;

typedef struct Requirement {
  const Expr *condition;
  Message message;
} Requirement;

typedef LIST(Requirement) RequirementList;

// An operator's definition at particular types and attributes.
typedef struct Instance {
  // Allocations and plain nests (`block_nest`), over row-major buffers. Each block stores whole
  // buffers at exactly its spatial variables, in order, and each buffer has one such block. Only a
  // script's block is different: it is opaque.
  const Kernel *kernel;
  IntegerList arguments; // for each input of the kernel, the argument that it is
  TypeList results;
  RequirementList requirements; // what could not be proved about the symbols
  MessageList faults;           // for the kernel's checks
} Instance;

typedef struct OperatorTable {
  // The row that covers `opset`, or NULL.
  const Operator *(*find)(const char *name, int opset);
  // Fails if the call is invalid or unsupported. `call` has no results yet.
  const Instance *(*instantiate)(Context *c, SymbolList symbols, const Facts *facts,
                                 const Binding *call, int result_count);
} OperatorTable;

#endif
