// NumPy's format for one array.
#ifndef TENON_TOOLS_NPY_H
#define TENON_TOOLS_NPY_H

#include "base/system.h"
#include "tools/array.h"

bool npy_has_magic(Bytes file);

// A copy of the array in this machine's byte order and in row-major order, whatever the file's.
// `what` names it in messages.
DLTensor npy_parse(Context *c, const char *what, Bytes file);

// What precedes the array's data in its file.
Bytes npy_header(Context *c, const DLTensor *array);

#endif
