// A module that the user holds between calls. It owns a context, in which every version of it
// stays, so a node of an earlier version remains valid.
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "driver/api/api.h"
#include "driver/api/node.h"
#include "text/text.h"

struct TenonIr {
  TenonCompiler *compiler;
  Context *c;
  const char *model;
  Passage passage;
  HeldFileList lent; // the constants of `lent_module`, and then its text
  const Module *lent_module;
  bool busy; // one of its passes is calling the user
};

typedef struct Call {
  TenonIr *ir;
  const char *argument, *text;
  const TenonNode *root;
} Call;

static TenonStatus serve(void (*action)(Context *, void *), Call *call) {
  TenonIr *ir = call->ir;
  if (ir->busy)
    return api_report(
        ir->compiler, ERROR_INVALID,
        "the module is running a pass; a callback must use the nodes that it is given");
  ir->busy = true;
  TenonStatus status = api_guard(ir->compiler, ir->c, action, call);
  ir->busy = false;
  return status;
}

static void load(Context *c, void *data) {
  const Call *call = data;
  Job job = api_job(c, call->ir->compiler, call->argument);
  job.text = call->text ? format(c, "%s", call->text) : NULL;
  call->ir->model = job.model;
  call->ir->passage = job_start(&job, NULL);
}

static TenonStatus open_ir(TenonCompiler *compiler, const char *model, const char *text,
                           TenonIr **result) {
  *result = NULL;
  TenonIr *ir = calloc(1, sizeof *ir);
  if (!ir) return api_report(compiler, ERROR_UNSUPPORTED, "out of memory");
  *ir = (TenonIr){compiler, .c = context_create()};
  TenonStatus status = serve(load, &(Call){ir, model, .text = text});
  if (status)
    tenon_ir_free(ir);
  else
    *result = ir;
  return status;
}

TenonStatus tenon_ir_load(TenonCompiler *compiler, const char *model, TenonIr **ir) {
  return open_ir(compiler, model, NULL, ir);
}

TenonStatus tenon_ir_parse(TenonCompiler *compiler, const char *name, const char *text,
                           TenonIr **ir) {
  if (text) return open_ir(compiler, name, text, ir);
  *ir = NULL;
  return api_report(compiler, ERROR_INVALID, "the text is NULL");
}

void tenon_ir_free(TenonIr *ir) {
  if (ir) context_destroy(ir->c);
  free(ir);
}

static void run(Context *c, void *data) {
  const Call *call = data;
  TenonIr *ir = call->ir;
  Job job = api_job(c, ir->compiler, ir->model);
  const char *names = api_string(c, call->argument, "the list of passes");
  Passage passage = job_run(&job, ir->passage, pipeline_passes(c, &job.options->pipeline, names));
  context_poll(c); // the last pass may have taken it for a refusal, and done less
  ir->passage = passage;
}

TenonStatus tenon_ir_run(TenonIr *ir, const char *passes) {
  return serve(run, &(Call){ir, .argument = passes});
}

static void find_root(Context *c, void *data) {
  Call *call = data;
  call->root = node_of_module(c, call->ir->passage.progress.module);
}

const TenonNode *tenon_ir_root(TenonIr *ir) {
  Call call = {.ir = ir};
  return serve(find_root, &call) ? NULL : call.root;
}

// Text has no place for traces that still wait for their kernels.
static const Module *printable_module(Context *c, const TenonIr *ir) {
  if (ir->passage.schedules)
    schedule_file_refuse_unused(c, ir->passage.schedules,
                                "the module has no such kernel before attach-schedules has run");
  return ir->passage.progress.module;
}

static void lend(Context *c, void *data) {
  TenonIr *ir = ((const Call *)data)->ir;
  const Module *module = printable_module(c, ir);
  if (module == ir->lent_module) return;
  HeldFileList files = {0};
  const char *text = print_module_lending(c, module, &files);
  PUSH(c, files, (HeldFile){.bytes.data = (const unsigned char *)text, .is_text = true});
  ir->lent = files;
  ir->lent_module = module;
}

TenonStatus tenon_compiler_add_ir(TenonCompiler *compiler, const char *path, TenonIr *ir) {
  if (serve(lend, &(Call){.ir = ir}))
    return api_report(compiler, ERROR_INVALID, ir->compiler->error);
  FOR_EACH (file, ir->lent) {
    if (file.is_text) file.path = path;
    TenonStatus status = api_hold(compiler, file);
    if (status) return status;
  }
  return TENON_OK;
}

static void save(Context *c, void *data) {
  const Call *call = data;
  const TenonIr *ir = call->ir;
  Job job = api_job(c, ir->compiler, ir->model);
  const Module *module = printable_module(c, ir);
  const char *path = call->argument;
  if (!path) {
    job_say(&job, print_module(c, module));
    return;
  }
  if (!path_has_extension(path, ".tns"))
    fail(c, ERROR_INVALID, "IR text is known by its extension; name the output '%s'",
         path_with_extension(c, path, ".tns"));
  if (file_same(path, ir->model))
    fail(c, ERROR_INVALID, "'%s' is the model itself; name another output", path);
  PendingFile *file = file_begin(c, path);
  const char *text = print_module_into(c, module, path_folder(c, path));
  file_append(c, file, text, strlen(text));
  file_commit(c, file);
}

// Temporary files, and outputs that are not whole, go at once rather than with the module.
static TenonStatus serve_with_files(void (*action)(Context *, void *), Call *call) {
  const struct Cleanup *mark = call->ir->c->cleanups;
  TenonStatus status = serve(action, call);
  context_release(call->ir->c, mark);
  return status;
}

TenonStatus tenon_ir_save(TenonIr *ir, const char *path) {
  return serve_with_files(save, &(Call){ir, .argument = path});
}

static void compile(Context *c, void *data) {
  const Call *call = data;
  Job job = api_job(c, call->ir->compiler, call->ir->model);
  EntryJob lone = {.job = job, .passage = call->ir->passage};
  job_compile(LIST_OF(c, EntryJobList, lone), api_string(c, call->argument, "the output's path"));
}

TenonStatus tenon_ir_compile(TenonIr *ir, const char *output) {
  return serve_with_files(compile, &(Call){ir, .argument = output});
}
