// Reads a model of any format. IR text needs more than parsing: its entry may be a kernel, which
// gets a graph that calls it, and the options narrow the ranges of its symbols.
#include <inttypes.h>

#include "base/system.h"
#include "driver/job.h"
#include "ir/builder.h"
#include "ir/spell.h"
#include "ir/verify.h"
#include "text/text.h"

static const Module *wrap_kernel(Context *c, const Kernel *kernel) {
  if (kernel->kind == KERNEL_HOST)
    fail(c, ERROR_UNSUPPORTED, "the entry `%s` is a host function; end with a graph or a kernel",
         kernel->name);
  Builder *b = builder_create(c);
  builder_begin_graph(b, "main");
  FOR_EACH (size, kernel->sizes)
    if (size.variable != symbol_workers(c).variable) builder_symbol(b, size);

  // The caller supplies every input, so none is known at compile time.
  Kernel *entry = CLONE(c, kernel);
  entry->parameters = LIST_COPY(c, kernel->parameters);
  Binding call = {.kind = BINDING_KERNEL, .site.origins = LIST_OF(c, StringList, kernel->name)};
  FOR_EACH (input, kernel_inputs(c, kernel)) {
    entry->parameters.items[call.arguments.count].role = ROLE_INPUT;
    Value draft = {.name = name_of(c, spell_identifier(c, input->name)),
                   .label = input->name,
                   .type = type_of_buffer(c, input)};
    PUSH(c, call.arguments, builder_parameter(b, draft));
  }
  FOR_EACH (output, kernel_outputs(c, kernel))
    APPEND(c, call.results, builder_draft(b, spell_identifier(c, output->name), NULL, NULL));
  const char *fault = format(c, "in '%s', the value {} fails a check", kernel->name);
  FOR_EACH (check, stmts_find_exprs(c, kernel->body, EXPR_CHECKED))
    while (call.site.faults.count <= check->check)
      PUSH(c, call.site.faults, (Message){.text = fault});

  call.kernel = builder_kernel(b, entry);
  ValueList results = builder_add(b, call)->results;
  FOR_RANGE (i, results.count) builder_output(b, format(c, "output%d", i), results.items[i]);
  builder_end_graph(b);
  return builder_finish(b);
}

static void narrow(Context *c, Symbol *symbol, int64_t low, int64_t high) {
  if (low > symbol->high || high < symbol->low)
    fail(c, ERROR_INVALID,
         "dimension '%s' cannot be %" PRId64 ": it is from %" PRId64 " to %" PRId64,
         symbol->variable->name, low, symbol->low, symbol->high);
  if (low > symbol->low) symbol->low = low;
  if (high < symbol->high) symbol->high = high;
}

static void apply_range(Context *c, SymbolList symbols, DimensionRange range) {
  StringList names = {0};
  FOR_RANGE (i, symbols.count) {
    Symbol *symbol = &symbols.items[i];
    PUSH(c, names, symbol_label(*symbol));
    if (!string_equal(LAST(names), range.name) && !string_equal(symbol->variable->name, range.name))
      continue;
    narrow(c, symbol, range.low, range.high);
    return;
  }
  fail(c, ERROR_INVALID, "--dim names '%s', but the symbolic dimensions are: %s", range.name,
       names.count ? join(c, names, ", ") : "none");
}

static void apply_shape(Context *c, const Graph *graph, InputShape shape) {
  StringList names = {0};
  const Type *type = NULL;
  FOR_EACH (input, graph->parameters) {
    PUSH(c, names, value_label(input));
    if (string_equal(LAST(names), shape.name)) type = input->type;
  }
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
         spell_tensor(c, type->element, type->shape));
}

static const Module *apply_options(Context *c, const Module *module, const ImportOptions *options) {
  if (options->input_names.count || options->output_names.count)
    fail(c, ERROR_UNSUPPORTED,
         "--input-names and --output-names cut imported models only; edit the .tns file instead");
  Graph *entry = CLONE(c, LAST(module->graphs));
  entry->symbols = LIST_COPY(c, entry->symbols);
  FOR_EACH (range, options->dimensions) apply_range(c, entry->symbols, range);
  FOR_EACH (shape, options->input_shapes) apply_shape(c, entry, shape);
  entry->outputs = LIST_COPY(c, entry->outputs);
  FOR_RANGE (i, entry->outputs.count)
    if (!entry->outputs.items[i].label) entry->outputs.items[i].label = format(c, "output%d", i);

  Module *changed = CLONE(c, module);
  changed->graphs = LIST_OF(c, GraphList, entry);
  return changed;
}

static Port port_of(Context *c, const char *name, const Value *value) {
  return (Port){name, spell_tensor(c, value->type->element, value->type->shape)};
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
  FOR_EACH (binding, graph->bindings) {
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
      summary.weight_bytes += (type_count(c, type) * dtype_bits(type->element) + 7) / 8;
  }
  return summary;
}

const Module *job_load(const Job *job, ModelSummary *summary) {
  Context *c = job->c;
  job_progress(job, "reading", 0, 0);
  c->target = job->target;
  if (!job->text && !string_equal(path_extension(job->model), ".tns"))
    return import_model(c, job->model, &job->options->import, summary);

  const Kernel *entry;
  const char *text = job->text ? job->text : file_read_text(c, job->model);
  const Module *module = read_program(c, job->model, text, &entry);
  if (entry) module = wrap_kernel(c, entry);
  if (!module->graphs.count)
    fail(c, ERROR_INVALID, "'%s' defines no function; the last one is the entry", job->model);
  module = apply_options(c, module, &job->options->import);
  verify_module(c, module, ERROR_INVALID);
  if (summary) *summary = summarise(c, module);
  return module;
}
