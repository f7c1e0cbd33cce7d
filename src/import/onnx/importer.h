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

typedef struct Importer {
  Context *c;
  const OnnxModel *model;
  const ImportOptions *options;
  Builder *builder;
  Map values;  // by the model's names; absent where there is no type
  Map inputs;  // the declarations of the values that the caller supplies
  Map extents; // an expression for each dimension's name
  NameList dimensions;
  Map files;
  int64_t weight_bytes;
  RefusalList refusals;
  Map refusal_numbers;       // by reason, from 1
  const OnnxNode *undefined; // the first whose operator a user could define
  const char *invalid;       // the first error in the model itself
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

// ranks.c. Edits a call whose result's rank would be open. `hint` declares that result, or is NULL.
void onnx_settle_ranks(Builder *b, Binding *call, const OnnxDeclaration *hint);

// node.c. An initializer is read when it is first asked for; `reader` may be NULL. The second
// returns whether the node's results have values.
const Value *importer_value(Importer *im, Name name, const OnnxNode *reader);
bool importer_add_node(Importer *im, const OnnxNode *node);

#endif
