// Builds and runs both sides of a verification, and compares them.
#include "tools/verify.h"

#include <math.h>
#include <string.h>

#include "base/system.h"
#include "graph/passes.h"
#include "ir/interpret.h"
#include "lower/passes.h"
#include "tools/inputs.h"
#include "tools/npz.h"
#include "tools/session.h"
#include "tools/string_arrays.h"

typedef struct Verifier {
  Context *c;
  const Job *job;
  const TenonVerification *request;
  Passage passage;
  const Graph *graph; // the entry as it was read, without tuples
  Map stored;         // the names of the values that the first build keeps in memory
  DLTensor *inputs;
} Verifier;

static void note_stored(const PassContext *context, const Pass *pass, const Module *module,
                        void *stored) {
  if (pass != &pass_separate_outputs) return;
  FOR_EACH (binding, LAST(module->graphs)->bindings)
    if (binding->kind != BINDING_VIEW)
      FOR_EACH (result, binding->results)
        map_put(context->c, stored, name_of(context->c, value_label(result)), result);
}

static Session *build(Verifier *v, const Graph *graph) {
  Context *c = v->c;
  Options *options = CLONE(c, v->job->options);
  PUSH(c, options->instruments, (Instrument){.before = note_stored, .data = &v->stored});
  EntryJob entry = {.job = *v->job, .passage = v->passage};
  entry.job.options = options;
  Module *module = CLONE(c, entry.passage.progress.module);
  module->graphs = LIST_COPY(c, module->graphs);
  LAST(module->graphs) = graph;
  // A constant that was only an output is no longer part of the module.
  Builder *trimmer = builder_create(c);
  trimmer->module = *module;
  module->constants = builder_finish(trimmer)->constants;
  entry.passage.progress.module = module;
  const char *path = format(c, "%s/model.so", folder_temporary(c));
  job_compile(LIST_OF(c, EntryJobList, entry), path);
  return session_open(c, path, (Opening){.threads = v->request->threads});
}

static const DLTensor *run(Verifier *v, Session *session) {
  Context *c = v->c;
  if (!v->inputs) {
    StringList notes = {0};
    InputRequest request = {v->request->inputs, .fill_mode = FILL_RANDOM};
    v->inputs = inputs_gather(c, session->signature, &request, &notes);
    inputs_fill(c, session->signature, v->inputs, request.fill_mode);
    FOR_EACH (note, notes) job_note(v->job, note);
  }
  session_bind(c, session, v->inputs);
  tenon_model_seed(session->model, 0); // as the interpreter draws
  session_run(c, session);
  return session->outputs;
}

static const Graph *with_outputs(Context *c, const Graph *graph, OutputList outputs) {
  Graph *copy = CLONE(c, graph);
  copy->outputs = outputs;
  return copy;
}

static bool holds_numbers(const Value *value) {
  return value->type->kind == TYPE_TENSOR && dtype_is_element(value->type->element);
}

// Every value between the inputs and the outputs, in order. A subgraph that is read several times
// repeats its names, and of those the first counts.
static OutputList inner_values(Context *c, const Graph *graph) {
  Uses uses = graph_uses(c, graph);
  OutputList values = {0};
  Map named = {0};
  FOR_EACH (binding, graph->bindings)
    FOR_EACH (result, binding->results) {
      Name name = name_of(c, value_label(result));
      if (!holds_numbers(result) || uses_is_output(&uses, result) ||
          binding->kind == BINDING_STORAGE || map_get(&named, name))
        continue;
      map_put(c, &named, name, result);
      PUSH(c, values, (Output){name, result});
    }
  return values;
}

static DLTensor *interpret(Verifier *v, OutputList wanted) {
  Context *c = v->c;
  job_progress(v->job, "interpreting", 0, 0);
  ArrayList inputs = {0};
  FOR_EACH (parameter, v->graph->parameters) {
    if (!holds_numbers(parameter) && !parameter->type->contents)
      fail(c, ERROR_UNSUPPORTED,
           "the interpreter is given only tensors of numbers, and the input '%s' is %s; compare "
           "with another tool's results instead",
           value_label(parameter), type_spell(c, parameter->type));
    const DLTensor *input = &v->inputs[inputs.count];
    PUSH(c, inputs,
         (Array){parameter->type->element, {input->shape, input->ndim, NULL}, input->data});
    if (array_holds_strings(input)) LAST(inputs).data = strings_to_handles(c, input);
  }
  ArrayList results = interpret_graph(
      c, graph_receiving_objects(c, v->passage.progress.module, with_outputs(c, v->graph, wanted)),
      inputs);
  DLTensor *arrays = NEW_ARRAY(c, DLTensor, results.count);
  FOR_RANGE (i, results.count) {
    Array result = results.items[i];
    DLDataType dtype = {(uint8_t)dtype_code(result.type), (uint8_t)dtype_bits(result.type), 1};
    arrays[i] = array_describe(c, dtype, result.shape.count, result.shape.items);
    arrays[i].data = result.data;
    if (result.type == DTYPE_STRING) arrays[i].data = strings_from_handles(c, &arrays[i]);
  }
  return arrays;
}

static Layer describe(Context *c, Output seen, const DLTensor *array) {
  Layer layer = {seen.label, array_type_text(c, array), .has_nan = array_has_nan(array)};
  const Binding *source = seen.value->definition;
  if (!source || !source->site.origins.count) return layer;
  layer.node = source->site.origins.items[0];
  if (source->kind == BINDING_OPERATOR)
    layer.node = format(c, "%s (%s)", layer.node, source->call.op->name);
  return layer;
}

// A few roundings to float16 are already more than sums in float32 lose.
static double default_tolerance(const Verifier *v) {
  bool is_coarse = false;
  FOR_EACH (option, v->job->options->given)
    if (string_equal(option.name, "precision")) is_coarse = !string_equal(option.value, "float32");
  FOR_EACH (binding, v->graph->bindings)
    FOR_EACH (result, binding->results) is_coarse |= dtype_is_half(result->type->element);
  return is_coarse ? 5e-2 : 1e-3;
}

// What is compared. The layers come first, then the outputs.
typedef struct Selection {
  OutputList values;
  int layers;
  LIST(const DLTensor *) actual;
  StringList skipped;
  LayerList miscounted; // the sequences and optionals that hold another number of tensors
} Selection;

static bool is_wanted(Verifier *v, const Npz *file, Output value, bool is_output) {
  if (!file) return is_output || map_get(&v->stored, value.label);
  FOR_EACH (name, file->names)
    if (string_equal(name, value.label)) return true;
  return file->lone_array.size && is_output && v->graph->outputs.count == 1;
}

// Each tensor of a sequence or an optional is compared under the name that it has in a file.
static void select_object(Context *c, Selection *s, const Npz *file, const Session *session,
                          int position, Output output) {
  const TenonTensorInfo *port = &session->signature->outputs[position];
  StringList expected = object_names(c, file, port);
  if (!expected.count) {
    PUSH(c, s->skipped, output.label);
    return;
  }
  NamedArrays held = objects_spread(c, port, &session->outputs[position], 1);
  int count = object_count(c, port, held.names), wanted = object_count(c, port, expected);
  if (count != wanted) {
    Layer layer = {output.label, array_port_text(c, port), .is_output = true, .differs = true};
    layer.difference = (Difference){.error = INFINITY,
                                    .worst = format(c, "its length is %d, not %d", count, wanted)};
    PUSH(c, s->miscounted, layer);
  }
  FOR_RANGE (i, count < wanted ? count : wanted) {
    PUSH(c, s->values, (Output){name_of(c, held.names.items[i]), output.value});
    PUSH(c, s->actual, &held.arrays.items[i]);
  }
}

static Selection run_compiled(Verifier *v, const Npz *file) {
  Context *c = v->c;
  Session *session = build(v, v->graph);
  const DLTensor *outputs = run(v, session);
  Selection s = {0};
  FOR_EACH (value, inner_values(c, v->graph))
    if (is_wanted(v, file, value, false)) PUSH(c, s.values, value);
  s.layers = s.values.count;
  const DLTensor *layers = s.layers ? run(v, build(v, with_outputs(c, v->graph, s.values))) : NULL;
  FOR_RANGE (i, s.layers) PUSH(c, s.actual, &layers[i]);
  FOR_RANGE (i, v->graph->outputs.count) {
    Output output = v->graph->outputs.items[i];
    if (file && !file->lone_array.size && tenon_port_is_object(&session->signature->outputs[i])) {
      select_object(c, &s, file, session, i, output);
      continue;
    }
    if (!is_wanted(v, file, output, true) || !holds_numbers(output.value)) {
      PUSH(c, s.skipped, output.label);
      continue;
    }
    PUSH(c, s.values, output);
    PUSH(c, s.actual, &outputs[i]);
  }
  return s;
}

static DLTensor *read_expected(Verifier *v, const Npz *file, OutputList values) {
  Context *c = v->c;
  DLTensor *arrays = NEW_ARRAY(c, DLTensor, values.count);
  Map known = {0}, sequences = {0};
  FOR_RANGE (i, values.count) {
    EXPECT(c, npz_read(c, file, values.items[i].label, &arrays[i]));
    map_put(c, &known, name_of(c, values.items[i].label), file);
  }
  FOR_EACH (input, v->graph->parameters) map_put(c, &known, name_of(c, value_label(input)), file);
  StringList names = {0};
  FOR_EACH (output, v->graph->outputs) {
    map_put(c, &known, name_of(c, output.label), file);
    if (!holds_numbers(output.value)) map_put(c, &sequences, name_of(c, output.label), file);
    PUSH(c, names, output.label);
  }
  FOR_EACH (value, inner_values(c, v->graph)) PUSH(c, names, value.label);
  FOR_EACH (name, file->names) {
    Name whole = name_format(c, "%.*s", (int)strcspn(name, "["), name); // of a sequence's tensor
    if (!map_get(&known, name_of(c, name)) && !map_get(&sequences, whole))
      job_note(v->job, format(c, "'%s' is not compared: the model computes no such value%s", name,
                              suggest(c, name, names)));
  }
  return arrays;
}

// Fusion hides most values, but the interpreter can show those that led to the first NaN.
static const Layer *trace_nan(Verifier *v, OutputList compared, int position) {
  Context *c = v->c;
  const Value *last = compared.items[position].value;
  const Value *before = position ? compared.items[position - 1].value : NULL;
  OutputList between = {0};
  FOR_EACH (value, inner_values(c, v->graph)) {
    if (value.value == last) break;
    PUSH(c, between, value);
    if (value.value == before) between = (OutputList){0};
  }
  const DLTensor *arrays = between.count ? interpret(v, between) : NULL;
  FOR_RANGE (i, between.count) {
    Layer layer = describe(c, between.items[i], &arrays[i]);
    if (layer.has_nan) return CLONE(c, &layer);
  }
  return NULL;
}

static const Layer *first_nan(Verifier *v, Selection s, LayerList layers) {
  FOR_RANGE (i, v->graph->parameters.count) {
    const Value *input = v->graph->parameters.items[i];
    if (!holds_numbers(input)) continue;
    Layer layer = describe(v->c, (Output){value_label(input), input}, &v->inputs[i]);
    if (layer.has_nan) return CLONE(v->c, &layer);
  }
  FOR_RANGE (i, layers.count) {
    if (!layers.items[i].has_nan) continue;
    const Layer *earlier = v->request->expected ? NULL : trace_nan(v, s.values, i);
    return earlier ? earlier : &layers.items[i];
  }
  return NULL;
}

Verdict verify_model(const Job *job, const TenonVerification *request) {
  Context *c = job->c;
  Npz opened = request->expected ? npz_open(c, request->expected) : (Npz){0};
  const Npz *file = request->expected ? &opened : NULL;
  Verifier v = {c, job, request, .passage = job_start(job, NULL)};
  Module *module = CLONE(c, module_flatten_tuples(c, v.passage.progress.module));
  module->after = v.passage.progress.module->after;
  v.passage.progress.module = module;
  v.graph = LAST(module->graphs);

  Selection s = run_compiled(&v, file);
  const DLTensor *expected = file ? read_expected(&v, file, s.values) : interpret(&v, s.values);
  if (!s.values.count && !s.miscounted.count)
    fail(c, ERROR_INVALID, "there is nothing to compare: %s",
         file ? format(c, "no array of '%s' has the name of a value of the model", file->path)
              : "the model computes no tensor of numbers");

  double tolerance = request->tolerance > 0 ? request->tolerance : default_tolerance(&v);
  Verdict verdict = {.reference = file ? "the expected arrays" : "the interpreter",
                     .skipped = s.skipped};
  FOR_RANGE (i, s.values.count) {
    Layer layer = describe(c, s.values.items[i], s.actual.items[i]);
    layer.is_output = i >= s.layers;
    layer.difference = difference_of(c, s.actual.items[i], &expected[i]);
    layer.differs = layer.difference.error > (layer.difference.exact ? 0 : tolerance);
    PUSH(c, verdict.layers, layer);
  }
  APPEND(c, verdict.layers, s.miscounted);
  for (int i = verdict.layers.count; i--;)
    if (verdict.layers.items[i].differs) verdict.mismatch = &verdict.layers.items[i];
  verdict.nan = first_nan(&v, s, verdict.layers);
  return verdict;
}
