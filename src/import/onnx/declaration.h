// The part of the reader that decodes declared types.
#ifndef TENON_IMPORT_ONNX_DECLARATION_H
#define TENON_IMPORT_ONNX_DECLARATION_H

#include "import/onnx/model.h"

typedef LIST(OnnxDeclaration *) DeclarationList;

// A TypeProto that lies `depth` deep in others; and a ValueInfoProto.
OnnxDeclaration *onnx_read_type(Context *c, Wire message, Name name, int depth);
OnnxDeclaration *onnx_read_declaration(Context *c, Wire message);
// Indexes the declarations, of which the last for each name counts, and names unknown dimensions.
void onnx_declare(Context *c, OnnxGraph *graph, DeclarationList declarations);

#endif
