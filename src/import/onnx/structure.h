// The nodes that hold graphs, and so are no rows of the operator table.
#ifndef TENON_IMPORT_ONNX_STRUCTURE_H
#define TENON_IMPORT_ONNX_STRUCTURE_H

#include "import/onnx/importer.h"

// Gives a value for each of the node's outputs. It fails at a fault of the node itself, and returns
// false once an obstacle inside has been noted. Either way the caller closes the open regions.
typedef bool Structure(Importer *im, const OnnxNode *node, ValueList arguments, ValueList *results);

Structure importer_add_if, importer_add_loop, importer_add_scan, importer_add_flex_attention;
Structure importer_add_sequence_map, importer_add_optional; // the second holds a type instead
Structure importer_add_function; // also takes arguments without a type, which are NULL

// function.c. The local function that a node calls, or NULL; and a node as it is at the current
// call, with its full name, its attributes' values, and without the inputs that the call omits.
const OnnxFunction *importer_function(const Importer *im, const OnnxNode *node);
const OnnxNode *importer_bind_node(Importer *im, const OnnxNode *node);

// structure.c. The first is NULL for any other node.
Structure *structure_find(const Importer *im, const OnnxNode *node);
// These fail unless the attribute is of that kind. A list is filled up to `count` with zeros.
const OnnxGraph *structure_graph(Context *c, const OnnxNode *node, const char *name, int inputs);
IntegerList structure_integers(Context *c, const OnnxNode *node, const char *name, int count);
void structure_require_given(Context *c, ValueList arguments);
Site structure_site(Context *c, const OnnxNode *node);
ValueList structure_drafts(const Importer *im, NameList names);
// A step of the node's work, which a composition outside the table does. `wish` may be NULL.
const Value *structure_step(Importer *im, const OnnxNode *node, const Operator *step,
                            ValueList arguments, AttributeList attributes, Name wish);
// A tensor of one element of that type, as one of that rank, or of any if that is -1. `what` is its
// part in the node.
const Value *structure_single(Importer *im, const OnnxNode *node, const char *what,
                              const Value *value, DType type, int rank);

#endif
