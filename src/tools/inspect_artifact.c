// The one function of tenon/compiler.h that needs the tools.
#include "driver/api/api.h"
#include "tools/report.h"

typedef struct Request {
  const TenonCompiler *compiler;
  const char *path;
  ArtifactQuery query;
} Request;

static void inspect(Context *c, void *data) {
  Request *request = data;
  Job job = api_job(c, request->compiler, request->path);
  ArtifactQuery *query = &request->query;
  if (query->threads < 1)
    fail(c, ERROR_INVALID, "the number of threads is 1 or more, not %d", query->threads);
  query->sizes.shapes = job.options->import.input_shapes;
  query->sizes.sizes = job.options->import.dimensions;
  FOR_EACH (size, query->sizes.sizes)
    if (size.low != size.high)
      fail(c, ERROR_INVALID, "a compiled model runs at one size; give '%s' one value", size.name);
  StringList notes = {0};
  job_say(&job, report_artifact(c, job.model, query, &notes));
  FOR_EACH (note, notes) job_say(&job, format(c, "note: %s\n", note));
}

TenonStatus tenon_compiler_inspect_artifact(TenonCompiler *compiler, const char *artifact,
                                            int threads, bool calls) {
  Request request = {compiler, artifact, {.threads = threads, .lists_calls = calls}};
  Context *c = context_create();
  TenonStatus status = api_guard(compiler, c, inspect, &request);
  context_destroy(c);
  return status;
}
