// Reads a model's file into a module with one graph, `main`. Weights stay in the mapped file.
#ifndef TENON_IMPORT_IMPORT_H
#define TENON_IMPORT_IMPORT_H

#include "ir/builder.h"

// The extents of one input. An extent of -1 stays as the model declares it.
typedef struct InputShape {
  const char *name;
  IntegerList extents;
  bool optional; // a model that lacks the input ignores it
} InputShape;

// The values that a dimension may take, inclusive. It is fixed if they are equal.
typedef struct DimensionRange {
  const char *name;
  int64_t low, high;
  bool optional;
} DimensionRange;

typedef LIST(InputShape) InputShapeList;
typedef LIST(DimensionRange) DimensionRangeList;

// Every name is the model's own. `{0}` imports the model as it is.
typedef struct ImportOptions {
  InputShapeList input_shapes;
  DimensionRangeList dimensions;
  StringList input_names, output_names; // values at which to cut the graph
  Map *found; // gets the Name of each shape and dimension that the model has; or NULL
} ImportOptions;

static inline void import_note_found(Context *c, const ImportOptions *options, const char *name) {
  if (options->found) map_put(c, options->found, name_of(c, name), name);
}

// A value of the model, and its type in words: "float32[batch, 3]".
typedef struct Port {
  const char *name, *type;
} Port;

typedef struct OperatorCount {
  const char *name;
  int count;
} OperatorCount;

// One thing that cannot be compiled, and the nodes that need it. There may be none.
typedef struct Refusal {
  const char *reason;
  StringList nodes;
} Refusal;

typedef LIST(Port) PortList;
typedef LIST(OperatorCount) OperatorCountList;
typedef LIST(Refusal) RefusalList;

// What can be said of a model, or of the part that the options cut out, even if it is unsupported.
typedef struct ModelSummary {
  const char *format; // "ONNX, opset 17, from pytorch 2.1"; NULL if the file could not be read
  PortList inputs, outputs;
  PortList values;             // the results of the nodes, in order, as far as they could be typed
  OperatorCountList operators; // the most frequent first
  int64_t weight_bytes;
  RefusalList refusals;
} ModelSummary;

// Fails as invalid input; or as unsupported, with all the refusals in one message. `summary` may be
// NULL. It is filled in before either failure, so a caller that uses `attempt` can still show it.
// The context must have its operator table.
const Module *import_model(Context *c, const char *path, const ImportOptions *options,
                           ModelSummary *summary);

// A model that a program calls. Each call adds its nodes where the builder stands, at the types of
// the inputs, which must suit the model; its weights are added once. Failures are as above.
typedef struct OpenModel OpenModel;
OpenModel *import_open(Context *c, const char *path);
OutputList import_call(OpenModel *model, Builder *b, ValueList inputs, bool constant);

#endif
