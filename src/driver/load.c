// Reads a model of any format. IR text takes two things from here: the importers, for the models
// that it names, and the options, which narrow the sizes of its entry.
#include <inttypes.h>

#include "base/system.h"
#include "driver/job.h"
#include "ir/spell.h"
#include "text/extension.h"
#include "text/text.h"

typedef struct Importing {
  const char *path;
  ImportOptions options;
  ModelSummary summary;
  const Module *module;
} Importing;

static void import_named(Context *c, void *data) {
  Importing *importing = data;
  importing->module = import_model(c, importing->path, &importing->options, &importing->summary);
}

static LoadedModel load_named(Context *c, const char *path, ValueList inputs) {
  Importing importing = {.path = path};
  FOR_EACH (input, inputs) {
    InputShape shape = {.name = input->name};
    FOR_EACH (extent, input->type->shape)
      PUSH(c, shape.extents, expr_is_constant(extent) ? extent->constant.integer : -1);
    PUSH(c, importing.options.input_shapes, shape);
  }
  // A model that could be read, and has inputs, gets a second try at the sizes of a call.
  if (!attempt(c, import_named, &importing) && (inputs.count || !importing.summary.inputs.count))
    fail(c, c->error_kind, "%s", c->error);
  LoadedModel loaded = {.module = importing.module,
                        .open = inputs.count ? NULL : import_open(c, path)};
  FOR_EACH (input, importing.summary.inputs) PUSH(c, loaded.inputs, input.name);
  return loaded;
}

static void narrow(Context *c, Symbol *symbol, int64_t low, int64_t high) {
  if (low > symbol->high || high < symbol->low)
    fail(c, ERROR_INVALID,
         "dimension '%s' cannot be %" PRId64 ": it is from %" PRId64 " to %" PRId64,
         symbol->variable->name, low, symbol->low, symbol->high);
  if (low > symbol->low) symbol->low = low;
  if (high < symbol->high) symbol->high = high;
}

// These two return whether the graph has what the option names.
static bool apply_range(Context *c, SymbolList symbols, DimensionRange range) {
  StringList names = {0};
  FOR_RANGE (i, symbols.count) {
    Symbol *symbol = &symbols.items[i];
    PUSH(c, names, symbol_label(*symbol));
    if (!string_equal(LAST(names), range.name) && !string_equal(symbol->variable->name, range.name))
      continue;
    narrow(c, symbol, range.low, range.high);
    return true;
  }
  if (range.optional) return false;
  fail(c, ERROR_INVALID, "--dim names '%s', but the symbolic dimensions are: %s", range.name,
       names.count ? join(c, names, ", ") : "none");
}

static bool apply_shape(Context *c, const Graph *graph, InputShape shape) {
  StringList names = {0};
  const Type *type = NULL;
  FOR_EACH (input, graph->parameters) {
    PUSH(c, names, value_label(input));
    if (string_equal(LAST(names), shape.name)) type = input->type;
  }
  if (!type && shape.optional) return false;
  if (!type)
    fail(c, ERROR_INVALID, "--input-shapes names '%s', but the inputs are: %s", shape.name,
         names.count ? join(c, names, ", ") : "none");
  bool fits = type->shape.count == shape.extents.count;
  for (int axis = 0; fits && axis < type->shape.count; axis++) {
    const Expr *extent = type->shape.items[axis];
    int64_t wanted = shape.extents.items[axis];
    if (wanted < 0) continue;
    fits = extent->kind == EXPR_VARIABLE || expr_is(extent, wanted);
    FOR_RANGE (i, graph->symbols.count)
      if (graph->symbols.items[i].variable == extent)
        narrow(c, &graph->symbols.items[i], wanted, wanted);
  }
  if (!fits)
    fail(c, ERROR_INVALID, "--input-shapes does not fit '%s', which is %s", shape.name,
         type_spell(c, type));
  return true;
}

static void apply_options(Context *c, Graph *entry, const void *data) {
  const ImportOptions *options = data;
  FOR_EACH (range, options->dimensions)
    if (apply_range(c, entry->symbols, range)) import_note_found(c, options, range.name);
  FOR_EACH (shape, options->input_shapes)
    if (apply_shape(c, entry, shape)) import_note_found(c, options, shape.name);
}

static Port port_of(Context *c, const char *name, const Value *value) {
  return (Port){name, type_spell(c, value->type)};
}

static void count_operator(Context *c, OperatorCountList *counts, const char *name) {
  int i = 0;
  while (i < counts->count && !string_equal(counts->items[i].name, name)) i++;
  if (i == counts->count) PUSH(c, *counts, (OperatorCount){name, 0});
  OperatorCount raised = {name, counts->items[i].count + 1};
  for (; i && counts->items[i - 1].count < raised.count; i--)
    counts->items[i] = counts->items[i - 1];
  counts->items[i] = raised;
}

static ModelSummary summarise(Context *c, const Module *module) {
  const Graph *graph = LAST(module->graphs);
  ModelSummary summary = {.format = "Tenon IR text"};
  FOR_EACH (input, graph->parameters)
    PUSH(c, summary.inputs, port_of(c, value_label(input), input));
  FOR_EACH (output, graph->outputs)
    PUSH(c, summary.outputs, port_of(c, output.label, output.value));
  BindingList bindings = {0};
  FOR_EACH (function, module->graphs)
    FOR_EACH (part, graph_with_regions(c, function)) APPEND(c, bindings, part->bindings);
  FOR_EACH (binding, bindings) {
    FOR_EACH (value, binding->results)
      PUSH(c, summary.values, port_of(c, value_label(value), value));
    if (binding->kind == BINDING_KERNEL)
      count_operator(c, &summary.operators, binding->kernel->name);
    if (binding->kind == BINDING_OPERATOR)
      count_operator(c, &summary.operators, binding->call.op->name);
  }
  FOR_EACH (binding, module->constants) {
    const Type *type = LAST(binding->results)->type;
    if (binding->kind == BINDING_DATA)
      summary.weight_bytes += type_count(c, type) * dtype_bytes(type->element);
  }
  return summary;
}

static const Module *load_model(const Job *job, ModelSummary *summary) {
  Context *c = job->c;
  const HeldFile *held = file_held(c, job->model);
  if (!job->text && !(held && held->is_text) && !path_has_extension(job->model, ".tns"))
    return import_model(c, job->model, &job->options->import, summary);

  const ImportOptions *given = &job->options->import;
  if (given->input_names.count || given->output_names.count)
    fail(c, ERROR_UNSUPPORTED,
         "--input-names and --output-names cut imported models only; edit the .tns file instead");
  ReadOptions options = {load_named, import_call, apply_options, given};
  const char *text = job->text ? job->text : file_read_text(c, job->model);
  const Module *module = read_program(c, job->model, text, &options);
  if (summary) *summary = summarise(c, module);
  return module;
}

const Module *job_load(const Job *job, ModelSummary *summary) {
  Context *c = job->c;
  job_progress(job, "reading", 0, 0);
  c->target = job->target;
  c->keeps_border_tests = job->options->level < 2;
  RuleList rules = {0};
  FOR_EACH (path, job->options->includes) extension_include(c, path, &rules);
  Module *module = CLONE(c, load_model(job, summary));
  FOR_EACH (rule, module->rules) PUSH_UNIQUE(c, rules, rule);
  module->rules = rules;
  return module;
}
