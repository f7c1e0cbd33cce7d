// Turns the records of an ONNX model into a module.
//
// An obstacle does not stop the work: it is noted, the values that depend on it go without a type,
// and every later node is still checked as far as it can be. So one run finds all that is wrong.
#ifndef TENON_IMPORT_ONNX_IMPORTER_H
#define TENON_IMPORT_ONNX_IMPORTER_H

#include "import/import.h"
#include "import/onnx/model.h"
#include "ir/builder.h"

const Module *onnx_import(Context *c, const OnnxModel *model, const ImportOptions *options,
                          ModelSummary *summary);

// See import_call.
OutputList onnx_call(Builder *b, const OnnxModel *model, Map *weights, ValueList inputs,
                     bool constant);

typedef struct OnnxScope OnnxScope;

// A call of a local function that is being read.
typedef struct OnnxCall {
  const OnnxNode *node;
  const OnnxFunction *function;
  const OnnxScope *caller;
} OnnxCall;

// A graph that is being read.
struct OnnxScope {
  const OnnxGraph *graph;
  OnnxScope *outer;     // whose names it sees; NULL for the model's graph and a function's body
  const OnnxCall *call; // the innermost that it is part of, or NULL
  int depth;            // 0 for the model's graph
  bool untyped;         // its nodes are only checked
  Map values;           // by the model's names; absent where there is no type
};

// The branch to take at an If whose branches differ in rank.
typedef struct Guess {
  const char *node;
  int branch;
  const struct Guess *earlier;
} Guess;

typedef struct Importer {
  Context *c;
  const OnnxModel *model;
  const ImportOptions *options;
  Builder *builder;
  bool constant; // whether the bindings are the module's
  OnnxScope *scope;
  Map inputs;  // the declarations of the values that the caller supplies
  Map extents; // an expression for each dimension's name
  NameList dimensions;
  Map files;
  Map *weights; // the value of each tensor of the file that has been read
  int64_t weight_bytes;
  RefusalList refusals;
  Map refusal_numbers;       // by reason, from 1
  const OnnxNode *undefined; // the first whose operator a user could define
  const char *invalid;       // the first error in the model itself
  bool misfit;               // whether that is about types and sizes, which other ones might mend

  Map homes;           // the scope of each subgraph's node
  Map sizing;          // the branches whose condition is found to decide sizes
  int64_t inner_nodes; // how many have been read in subgraphs and functions

  const Guess *guesses;
  const OnnxNode *undecided; // the first If that needs one more
  int objections;            // ranks that are not as declared, and branches that cannot run
} Importer;

// importer.c. These note an obstacle, or the failure of an `attempt`. `node` may be NULL.
void importer_note(Importer *im, const OnnxNode *node, ErrorKind kind, const char *text);
void importer_note_failure(Importer *im, const OnnxNode *node);

// signature.c. The first fails if --input-shapes contradicts the model; the second returns false
// as `attempt` does; the third fails if an option has a name that is not in its list.
typedef LIST(const OnnxDeclaration *) OnnxDeclarationList;
void importer_add_inputs(Importer *im, OnnxDeclarationList inputs);
bool importer_add_input(Importer *im, const OnnxDeclaration *input);
void importer_check_options(const Importer *im, NameList inputs, NameList dimensions);
const char *onnx_spell_declaration(Context *c, const OnnxDeclaration *declaration);

// branch_inputs.c. The first renames the dimensions of inputs that only one branch reads. Where
// one is read, the second checks what their names said; it returns false once it has noted why not.
OnnxDeclarationList onnx_separate_branches(Context *c, const OnnxGraph *graph,
                                           OnnxDeclarationList inputs);
bool importer_check_namesakes(Importer *im, Name input, const OnnxNode *reader);

// objects.c. The type of a sequence or an optional of tensors, or NULL for anything else; such a
// type with the shape that an option gives its tensors; and its declaration.
const Type *onnx_object_type(Context *c, const OnnxDeclaration *declared);
const Type *onnx_object_with_shape(Context *c, const Type *type, const InputShape *given);
const OnnxDeclaration *onnx_declare_object(Context *c, Name name, const Type *type);

// scope.c. The scope that defines a name; what the current graph declares about one, or NULL; a
// draft of the value that is to have it; and giving it that value. The last three take NULL too.
OnnxScope *importer_owner(const Importer *im, Name name);
const OnnxDeclaration *importer_hint(const Importer *im, Name name);
ValueList importer_draft(const Importer *im, Name name, const Type *type);
void importer_define(Importer *im, Name name, const Value *value);
// These read a graph where the builder stands, and return whether all its outputs have values. An
// input may be NULL. The third reads a node's subgraphs only for what is wrong in them.
bool importer_add_scope(Importer *im, OnnxScope scope, ValueList inputs, ValueList *outputs);
bool importer_add_graph(Importer *im, const OnnxGraph *graph, ValueList inputs, ValueList *outputs);
void importer_check_subgraphs(Importer *im, const OnnxNode *node);

// guess.c. Reads the model as often as it takes, and gives the reading that needs no more guesses.
typedef Importer *ModelReader(Context *c, void *job, const Guess *guesses);
Importer *importer_settle(Context *c, ModelReader *read, void *job);

// ranks.c. Edits a call whose result's rank would be open. `hint` declares that result, or is NULL.
void onnx_settle_ranks(Builder *b, Binding *call, const OnnxDeclaration *hint);

// node.c. An initializer is read when it is first asked for; `reader` may be NULL. The second
// returns whether the node's results have values.
const Value *importer_value(Importer *im, Name name, const OnnxNode *reader);
bool importer_add_node(Importer *im, const OnnxNode *node);

#endif
