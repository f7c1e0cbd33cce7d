// Compares a compiled model with the interpreter, or with arrays that another tool has made.
//
// A value can be seen only if it is an output, and an output cannot be fused away. So the model is
// compiled twice: as it would be shipped, which decides about its outputs, and with its layers as
// further outputs, which shows where an error starts. Against the interpreter, a layer is a value
// that the first build keeps in memory, so that the second has nearly the same kernels.
#ifndef TENON_TOOLS_VERIFY_H
#define TENON_TOOLS_VERIFY_H

#include "driver/job.h"
#include "tools/difference.h"

typedef struct Layer {
  const char *name, *type;
  const char *node; // the one that computes it, with its operator; or NULL
  bool is_output, has_nan, differs;
  Difference difference;
} Layer;

typedef LIST(Layer) LayerList;

typedef struct Verdict {
  const char *reference; // "the interpreter"
  LayerList layers;      // in the model's order, then the outputs
  StringList skipped;    // the outputs that were not compared
  const Layer *mismatch; // the first that differs; or NULL
  const Layer *nan;      // the first value that holds a NaN, which need be no layer; or NULL
} Verdict;

Verdict verify_model(const Job *job, const TenonVerification *request);

const char *verdict_text(Context *c, const Verdict *verdict);
const char *verdict_json(Context *c, const Verdict *verdict);

#endif
