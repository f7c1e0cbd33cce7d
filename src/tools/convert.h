// Gives an array from a file the element type that a model takes.
#ifndef TENON_TOOLS_CONVERT_H
#define TENON_TOOLS_CONVERT_H

#include "tools/array.h"

// NumPy saves the one-byte types of ml_dtypes without their names. If `wanted` is one of those,
// such an array is taken to have it.
DLTensor convert_unnamed(DLTensor array, DLDataType wanted);

// Floats become other floats and integers other integers, with a note, unless a value would not
// survive. Anything else fails, with the fix. `path` is the file's.
DLTensor convert_input(Context *c, const char *path, const TenonTensorInfo *port, DLTensor array,
                       StringList *notes);

#endif
