// `import_model`. A call of a model reads its nodes anew at the arguments' types, so the model
// is specialised to them; its weights are added once. Another text's entry is simply a function.
#include "base/system.h"
#include "text/graph/reader.h"

typedef struct Model {
  const char *path;
  LoadedModel general; // for any sizes that the model allows; its module may be NULL
} Model;

typedef struct Loading {
  ModuleReader *module;
  const char *path;
  ValueList inputs;
  LoadedModel loaded;
  const Function *entry;
} Loading;

static void load_model(Context *c, void *data) {
  Loading *loading = data;
  loading->loaded = loading->module->options->load(c, loading->path, loading->inputs);
}

static void load_text(Context *c, void *data) {
  Loading *loading = data;
  ModuleReader *importer = loading->module;
  ModuleReader *module = module_reader(importer->builder, loading->path, importer->options);
  module->importer = importer;
  module->places = importer->places;
  module->imports = importer->imports;
  loading->entry = read_file(module, file_read_text(c, loading->path));
  if (!loading->entry)
    fail(c, ERROR_INVALID, "'%s' defines no function; the last one is its entry", loading->path);
  if (module->after)
    fail(c, ERROR_UNSUPPORTED, "'%s' is a dump after the pass %s; import what it was made from",
         loading->path, module->after);
}

static void refuse_cycle(GraphReader *r, const Syntax *at, const char *path) {
  const char *chain = path;
  for (const ModuleReader *module = r->module; module; module = module->importer) {
    chain = format(r->c, "%s imports %s", module->path, chain);
    if (file_same(module->path, path))
      syntax_fail(r->c, at, "a file cannot import itself, but %s", chain);
  }
}

static const Function *load_function(GraphReader *r, const Syntax *at, const char *path) {
  Context *c = r->c;
  Loading loading = {.module = r->module, .path = path};
  if (path_has_extension(path, ".tns")) {
    syntax_blame(c, at, load_text, &loading);
    return loading.entry;
  }
  syntax_blame(c, at, load_model, &loading);
  Model model = {.path = path, .general = loading.loaded};
  return CLONE(c, (&(Function){FUNCTION_MODEL, r->module, at, .model = CLONE(c, &model)}));
}

Term import_function(GraphReader *r, Call call) {
  Context *c = r->c;
  Term name = match_all_arguments(r, "import_model", LIST_OF(c, StringList, "path"), call).items[0];
  if (name.kind != TERM_STRING) term_refuse(c, name, "a file's name, in quotes");
  if (!r->constant) syntax_fail(c, call.at, "import a model at the top level, and call it here");
  if (!r->module->options) syntax_fail(c, call.at, "this text is in no file, so it cannot import");
  const char *path = path_beside(c, r->module->path, name.string);
  if (!file_held(c, path) && !file_exists(path))
    syntax_fail(c, name.at, "there is no file '%s'; a relative path starts at this file's folder",
                path);
  refuse_cycle(r, name.at, path);
  ImportList *imports = r->module->imports;
  FOR_EACH (earlier, *imports)
    if (file_same(earlier.path, path))
      return (Term){TERM_FUNCTION, call.at, .function = earlier.function};
  const Function *function = load_function(r, name.at, path);
  PUSH(c, *imports, (Import){path, function});
  return (Term){TERM_FUNCTION, call.at, .function = function};
}

// A model that cannot be imported for all sizes may yet be for those of this call.
static const Module *module_for_call(GraphReader *r, const Model *model, const Syntax *at,
                                     TermList given) {
  if (model->general.module) return model->general.module;
  Loading loading = {.module = r->module, .path = model->path};
  FOR_RANGE (i, given.count) {
    const Type *type = value_of_term(r, given.items[i], NULL, NO_WISH)->type;
    APPEND(r->c, loading.inputs,
           builder_draft(r->builder, model->general.inputs.items[i], NULL, type));
  }
  syntax_blame(r->c, at, load_model, &loading);
  return loading.loaded.module;
}

typedef struct Calling {
  GraphReader *r;
  const Model *model;
  ValueList inputs;
  OutputList outputs;
} Calling;

static void add_model(Context *c, void *data) {
  Calling *calling = data;
  GraphReader *r = calling->r;
  int before = r->builder->graph.bindings.count;
  calling->outputs = r->module->options->call(calling->model->general.open, r->builder,
                                              calling->inputs, r->constant);
  if (r->constant && r->builder->graph.bindings.count != before)
    fail(c, ERROR_INVALID, "this model branches, loops or checks, so only a function can call it");
}

Term call_model(GraphReader *r, const Function *function, Call call) {
  Context *c = r->c;
  const Model *model = function->model;
  const char *name = path_base(model->path);
  TermList given = match_all_arguments(r, name, model->general.inputs, call);
  const Module *module = module_for_call(r, model, call.at, given);
  const Graph *graph = LAST(module->graphs);
  fit_arguments(r, name, call.at, graph, given);

  Calling calling = {.r = r, .model = model};
  FOR_EACH (input, given) PUSH(c, calling.inputs, input.value);
  reader_count_steps(r, call.at, (int64_t)STEPS_OF_BINDING * graph->bindings.count);
  syntax_blame(c, call.at, add_model, &calling);
  Term outputs = {TERM_TUPLE, call.at, .items = {0}};
  FOR_EACH (output, calling.outputs)
    PUSH(c, outputs.items,
         (Term){TERM_VALUE, call.at, .label = output.label, .value = output.value});
  return outputs.items.count == 1 ? outputs.items.items[0] : outputs;
}
