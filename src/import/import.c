// Opens a model's file and hands it to the reader of its format.
#include "import/import.h"

#include "import/diagnose.h"
#include "import/onnx/importer.h"

// Every exporter writes the version of ONNX's IR first.
enum { ONNX_FIRST_BYTE = 0x08 };

typedef struct Opening {
  const char *path;
  Bytes bytes;
  const OnnxModel *model;
} Opening;

static void read_onnx(Context *c, void *data) {
  Opening *opening = data;
  opening->model = onnx_read(c, opening->path, opening->bytes);
}

static const OnnxModel *read_file(Context *c, const char *path) {
  if (*path && !file_held(c, path) && file_exists(format(c, "%s/.", path)))
    fail(c, ERROR_INVALID, "'%s' is a folder; give the model's file in it, such as model.onnx",
         path);
  Opening opening = {.path = path, .bytes = file_map(c, path)};
  if (!attempt(c, read_onnx, &opening)) {
    const char *verdict = diagnose_file(opening.bytes);
    if (!verdict && opening.bytes.data[0] != ONNX_FIRST_BYTE)
      verdict = "is not an ONNX model; export the model to ONNX, or download it again";
    fail(c, c->error_kind, "'%s' %s", path, verdict ? verdict : c->error);
  }
  return opening.model;
}

const Module *import_model(Context *c, const char *path, const ImportOptions *options,
                           ModelSummary *summary) {
  if (!summary) summary = NEW(c, ModelSummary);
  *summary = (ModelSummary){0};
  return onnx_import(c, read_file(c, path), options, summary);
}

struct OpenModel {
  const OnnxModel *model;
  Map weights;
};

OpenModel *import_open(Context *c, const char *path) {
  return CLONE(c, &(OpenModel){.model = read_file(c, path)});
}

OutputList import_call(OpenModel *model, Builder *b, ValueList inputs, bool constant) {
  return onnx_call(b, model->model, &model->weights, inputs, constant);
}
