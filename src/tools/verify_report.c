// A verification's verdict, for people and for programs, and its entry in tenon/compiler.h.
#include <math.h>

#include "base/table.h"
#include "driver/api/api.h"
#include "tools/json.h"
#include "tools/verify.h"

static const char *introduce(Context *c, const Layer *layer) {
  return layer->node ? format(c, "'%s', from %s", layer->name, layer->node)
                     : format(c, "'%s'", layer->name);
}

static const char *exception(Context *c, const Verdict *verdict) {
  StringList names = verdict->skipped;
  if (!names.count) return "";
  return format(c, ", but the %s '%s' %s not compared", names.count > 1 ? "outputs" : "output",
                join(c, names, "', '"), names.count > 1 ? "were" : "was");
}

static const char *conclusion(Context *c, const Verdict *verdict) {
  const Layer *first = verdict->mismatch;
  int outputs = 0, wrong_outputs = 0;
  FOR_EACH (layer, verdict->layers) {
    outputs += layer.is_output;
    wrong_outputs += layer.is_output && layer.differs;
  }
  const char *but = exception(c, verdict);
  if (!first) return format(c, "Every value agrees with %s%s.", verdict->reference, but);
  return format(c, "The first that differs from %s is %s: %s.%s", verdict->reference,
                introduce(c, first), first->difference.worst,
                outputs && !wrong_outputs ? format(c, " The outputs agree%s.", but) : "");
}

const char *verdict_text(Context *c, const Verdict *verdict) {
  Table table = {.alignment = "lllrl"};
  TABLE_ROW(c, table, "value", "type", "node", "error", "");
  FOR_EACH (layer, verdict->layers) {
    StringList marks = {0};
    if (layer.is_output) PUSH(c, marks, "output");
    if (layer.has_nan) PUSH(c, marks, "NaN");
    if (layer.differs) PUSH(c, marks, "DIFFERS");
    double error = layer.difference.error;
    TABLE_ROW(c, table, layer.name, layer.type, layer.node ? layer.node : "",
              error > 0 ? format(c, "%.1e", error) : "0", join(c, marks, ", "));
  }
  // A table of one column keeps a name's control characters off the terminal.
  Table closing = {.alignment = "l"};
  if (verdict->nan)
    TABLE_ROW(c, closing, format(c, "The first NaN is in %s.", introduce(c, verdict->nan)));
  TABLE_ROW(c, closing, conclusion(c, verdict));
  Text text = {0};
  table_print(c, &text, &table);
  text_add(c, &text, "\n");
  table_print(c, &text, &closing);
  return text_string(&text);
}

static const char *json_truth(bool truth) { return truth ? "true" : "false"; }

static const char *json_text(Context *c, const char *text) {
  return text ? json_string(c, text) : "null";
}

const char *verdict_json(Context *c, const Verdict *verdict) {
  StringList layers = {0};
  FOR_EACH (layer, verdict->layers)
    PUSH(c, layers,
         JSON_OBJECT(c, "name", json_string(c, layer.name), "type", json_string(c, layer.type),
                     "node", json_text(c, layer.node), "error",
                     json_number(c, layer.difference.error), "is_output",
                     json_truth(layer.is_output), "has_nan", json_truth(layer.has_nan), "differs",
                     json_truth(layer.differs)));
  const Layer *mismatch = verdict->mismatch, *nan = verdict->nan;
  return format(c, "%s\n",
                JSON_OBJECT(c, "layers", json_array(c, layers), "first_mismatch",
                            json_text(c, mismatch ? mismatch->name : NULL), "first_nan",
                            json_text(c, nan ? nan->name : NULL), "report",
                            json_string(c, verdict_text(c, verdict))));
}

typedef struct Request {
  TenonCompiler *compiler;
  const char *model;
  TenonVerification how;
  bool agrees;
} Request;

static void verify(Context *c, void *data) {
  Request *request = data;
  double tolerance = request->how.tolerance;
  if (!isfinite(tolerance) || tolerance < 0)
    fail(c, ERROR_INVALID, "the tolerance is %g; it must be a positive number", tolerance);
  Job job = api_job(c, request->compiler, request->model);
  Verdict verdict = verify_model(&job, &request->how);
  job_say(&job, (request->how.as_json ? verdict_json : verdict_text)(c, &verdict));
  request->agrees = !verdict.mismatch;
}

TenonStatus tenon_compiler_verify(TenonCompiler *compiler, const char *model,
                                  const TenonVerification *how, bool *agrees) {
  Request request = {compiler, model, .how = how ? *how : (TenonVerification){0}};
  Context *c = context_create();
  TenonStatus status = api_guard(compiler, c, verify, &request);
  context_destroy(c);
  if (agrees) *agrees = request.agrees;
  return status;
}
