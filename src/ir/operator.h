// The record of an operator. ops/ fills a table of them, which reaches the rest of the compiler
// through the context.
#ifndef TENON_IR_OPERATOR_H
#define TENON_IR_OPERATOR_H

#include "ir/graph.h"

struct Builder;
struct Definition;
struct Tables;

typedef struct Operator {
  const char *name;      // with its domain, unless that is the default: "ai.onnx.ml.Scaler"
  int since;             // the first opset of that domain that this row covers
  const char *signature; // "x, *, axis=-1"
  const char *as;        // the definition as a formula, or in C, or
  void (*build)(struct Definition *definition);
  const char *graph; // as a composition: the name of a graph function in ops/*.tns
  void (*tables)(struct Tables *tables); // optional: makes constants for that; see ops/tables.h
  // As a composition in C, which adds bindings and gives the results. Defaults are filled in.
  ValueList (*compose)(struct Builder *b, const Binding *call);
  bool commutes; // two arguments may change places

  // A user's operator has these instead of a signature and a definition; see text/extension.h.
  const struct Syntax *def, *schedule; // the second may be NULL
  const struct Extension *file;
  Name node;     // what ONNX calls it, with its domain: "com.example.Swish"
  Name external; // the function that computes it at run time; or NULL
} Operator;

typedef LIST(const Operator *) OperatorList;

// The element types that an argument may have.
typedef struct Family {
  const char *name, *description;
  int classes; // a bit for each DTypeClass
} Family;

// A parameter of an operator; ops/signature.h has the notation.
typedef struct Formal {
  Name name;
  bool required;

  // Of an argument.
  const Family *family;
  int same_as; // the position of the argument whose element type it has

  // Of an attribute.
  AttributeKind kind;
  bool any_kind;
  const Attribute *fallback;
  StringList choices;
} Formal;

typedef LIST(Formal) FormalList;

typedef struct Formals {
  FormalList arguments, attributes;
  bool variadic; // its one argument repeats
} Formals;

typedef struct Requirement {
  const Expr *condition;
  Message message;
} Requirement;

typedef LIST(Requirement) RequirementList;

// An operator's definition at particular types and attributes.
typedef struct Instance {
  // Allocations and plain nests (`block_nest`), over row-major buffers. Each block stores whole
  // buffers at exactly its spatial variables, in order, and each buffer has one such block. Only a
  // script's block is different: it is opaque. An external kernel has all of its function's
  // outputs, of which the call may take only the first few.
  const Kernel *kernel;
  IntegerList arguments; // for each input of the kernel, the argument that it is
  TypeList results;
  RequirementList requirements; // what could not be proved about the symbols
  MessageList faults;           // for the kernel's checks
} Instance;

typedef struct OperatorTable {
  // The built-in row that covers `opset`, or NULL; and all of them.
  const Operator *(*find)(const char *name, int opset);
  OperatorList (*rows)(Context *c);
  OperatorList *defined; // by users, in order
  const Formals *(*signature)(Context *c, const Operator *op);
  // Fails if the call is invalid or unsupported. `call` has no results yet.
  const Instance *(*instantiate)(Context *c, SymbolList symbols, const Facts *facts,
                                 const Binding *call, int result_count);
  // Whether a call is a composition: by its row, or since it has strings in place of numbers.
  bool (*is_composed)(const Binding *call);
  // Adds the parts of a composition, and gives its results, up to as many as `call` has drafts.
  ValueList (*compose)(struct Builder *b, const Binding *call);
  int64_t (*type_number)(DType type); // what an attribute such as Cast's `to` holds; 0 for none
  // As `instantiate`, for a call with its drafts that is about to be added. An integer argument
  // that the definition must know is read first, and the known tensor takes its place in `call`.
  const Instance *(*instantiate_in)(struct Builder *b, Binding *call);
} OperatorTable;

// The row, built in or a user's, that text calls `name` at `opset`; or NULL.
const Operator *operator_find(Context *c, const char *name, int opset);
// The user's row for an ONNX node at a version of its domain; or NULL.
const Operator *operator_find_node(Context *c, Name node, int64_t version);
StringList operator_names(Context *c);
// The position of the formal of that name, or -1.
int formal_find(FormalList formals, Name name);

#endif
