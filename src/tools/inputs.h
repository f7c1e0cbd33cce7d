// Makes a model's inputs, from a file of arrays and by filling.
#ifndef TENON_TOOLS_INPUTS_H
#define TENON_TOOLS_INPUTS_H

#include "import/import.h"
#include "tools/array.h"

typedef struct InputRequest {
  const char *path; // a .npz or .npy file, or NULL
  bool may_fill;    // the inputs that the file lacks
  FillMode fill_mode;
  InputShapeList shapes;
  DimensionRangeList sizes; // each a single value
} InputRequest;

// The inputs, in the signature's order. Those to be filled have a shape and no data yet. A symbolic
// dimension that nothing sets is 1, or the nearest size in its range. `notes` gets a line about
// that, and about anything else that the user may not have meant.
DLTensor *inputs_gather(Context *c, const TenonSignature *signature, const InputRequest *request,
                        StringList *notes);
// Only the size of each symbol.
const int64_t *inputs_sizes(Context *c, const TenonSignature *signature,
                            const InputRequest *request, StringList *notes);
void inputs_fill(Context *c, const TenonSignature *signature, DLTensor *inputs, FillMode mode);

#endif
