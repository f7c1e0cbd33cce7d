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

const Module *import_model(Context *c, const char *path, const ImportOptions *options,
                           ModelSummary *summary) {
  if (!summary) summary = NEW(c, ModelSummary);
  *summary = (ModelSummary){0};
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
  return onnx_import(c, opening.model, options, summary);
}
