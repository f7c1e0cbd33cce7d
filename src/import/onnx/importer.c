// Imports the part of a model that the options select, and sums it up.
#include "import/onnx/importer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "import/diagnose.h"
#include "import/onnx/part.h"
#include "import/onnx/structure.h"
#include "import/onnx/tensor.h"
#include "ir/spell.h"
#include "ops/ops.h"

static void refuse(Importer *im, const OnnxNode *node, Name reason) {
  Context *c = im->c;
  if (!map_get_integer(&im->refusal_numbers, reason)) {
    PUSH(c, im->refusals, (Refusal){.reason = reason});
    map_put_integer(c, &im->refusal_numbers, reason, im->refusals.count);
  }
  Refusal *refusal = &im->refusals.items[map_get_integer(&im->refusal_numbers, reason) - 1];
  if (node) PUSH_UNIQUE(c, refusal->nodes, node->name);
}

void importer_note(Importer *im, const OnnxNode *node, ErrorKind kind, const char *text) {
  Context *c = im->c;
  // The builder's messages start with the node; refusals are grouped without it.
  const char *prefix = node ? format(c, "node '%s' (%s): ", node->name, node->op) : "";
  if (strncmp(text, prefix, strlen(prefix)) == 0) text += strlen(prefix);
  if (kind == ERROR_INTERNAL) fail(c, kind, "%s%s", prefix, text);
  if (kind == ERROR_UNSUPPORTED) refuse(im, node, name_of(c, text));
  // Past a refusal, types rest on the model's hints, and an error may be theirs.
  if (kind != ERROR_INVALID || im->invalid || im->refusals.count) return;
  im->invalid = format(c, "%s%s", prefix, text);
  im->misfit = false;
}

void importer_note_failure(Importer *im, const OnnxNode *node) {
  importer_note(im, node, im->c->error_kind, im->c->error);
}

static Importer *importer_for(Builder *b, const OnnxModel *model, Map *weights) {
  OnnxScope *scope = CLONE(b->c, &(OnnxScope){.graph = model->graph});
  return CLONE(b->c, (&(Importer){b->c, model, .builder = b, .scope = scope, .weights = weights}));
}

static Importer *begin(Context *c, const OnnxModel *model, const ImportOptions *options) {
  Importer *im = importer_for(builder_create(c), model, NEW(c, Map));
  im->options = options;
  builder_begin_graph(im->builder, "main");
  namer_reserve(c, &im->builder->names, symbol_workers(c).variable->name);
  return im;
}

// The declared results of a refused node stand in for the real ones, so that the nodes after it can
// be typed too. Integers do not, since they may be shapes that those nodes would need to know.
static void add_nodes(Importer *im, OnnxNodeList nodes) {
  FOR_EACH (node, nodes) {
    context_poll(im->c);
    if (importer_add_node(im, node) || !im->refusals.count) continue;
    FOR_EACH (output, node->outputs) {
      const OnnxDeclaration *hint = importer_hint(im, output);
      DType type;
      if (hint && hint->shape.count > 1 && onnx_element_type(hint->element, &type) &&
          dtype_is_float(type))
        importer_add_input(im, hint);
    }
  }
}

// An extent that is a formula becomes a dimension of its own, since a symbol is a whole extent.
static const OnnxDeclaration *declare_value(const Importer *im, Name name, const Type *type) {
  Context *c = im->c;
  if (type->contents) return onnx_declare_object(c, name, type);
  OnnxDeclaration result = {name, ONNX_TENSOR, onnx_element_number(type->element),
                            .has_shape = true};
  FOR_EACH (extent, type->shape) {
    OnnxDimension dimension = {-1, name_of(c, spell_expr(c, extent))};
    if (expr_is_constant(extent)) dimension = (OnnxDimension){extent->constant.integer, NULL};
    FOR_EACH (symbol, im->builder->graph.symbols)
      if (symbol.variable == extent) dimension.name = symbol.label;
    PUSH(c, result.shape, dimension);
  }
  return CLONE(c, &result);
}

// `survey`, if not NULL, has imported what comes before the inputs.
static OnnxDeclarationList declare_inputs(Context *c, const OnnxModel *model, NameList inputs,
                                          Importer *survey) {
  OnnxDeclarationList declarations = {0};
  FOR_EACH (name, inputs) {
    const Value *value = survey ? importer_value(survey, name, NULL) : NULL;
    const OnnxDeclaration *declaration = value ? declare_value(survey, name, value->type)
                                               : map_get(&model->graph->declarations, name);
    PUSH(c, declarations, declaration ? declaration : CLONE(c, &(OnnxDeclaration){.name = name}));
  }
  return declarations;
}

// To learn the types at a cut, the nodes before it are imported into a module that is thrown away.
// Its obstacles do not count: they may be the very reason for the cut.
static Importer *survey_cut(Context *c, const OnnxModel *model, const ImportOptions *options) {
  Importer *survey = begin(c, model, options);
  importer_add_inputs(survey, declare_inputs(c, model, model->graph->inputs, NULL));
  if (options->input_names.count)
    add_nodes(survey, onnx_select_part(c, model, (StringList){0}, options->input_names).nodes);
  return survey;
}

static void add_signature(Importer *im, Part part) {
  Context *c = im->c;
  bool cut = im->options->input_names.count || im->options->output_names.count;
  Importer *survey = cut ? survey_cut(c, im->model, im->options) : NULL;
  importer_add_inputs(im, declare_inputs(c, im->model, part.inputs, survey));
  NameList inputs = part.inputs, dimensions = im->dimensions;
  if (survey) {
    FOR_EACH (input, im->model->graph->inputs) PUSH_UNIQUE(c, inputs, input);
    FOR_EACH (dimension, survey->dimensions) PUSH_UNIQUE(c, dimensions, dimension);
  }
  importer_check_options(im, inputs, dimensions);
}

static PortList describe(const Importer *im, NameList names) {
  Context *c = im->c;
  PortList ports = {0};
  FOR_EACH (name, names) {
    if (!name) continue;
    const Value *value = map_get(&im->scope->values, name);
    const char *type =
        value ? type_spell(c, value->type)
              : onnx_spell_declaration(c, map_get(&im->model->graph->declarations, name));
    PUSH(c, ports, (Port){name, type});
  }
  return ports;
}

static int compare_counts(const void *left, const void *right) {
  const OperatorCount *a = left, *b = right;
  return a->count != b->count ? b->count - a->count : strcmp(a->name, b->name);
}

// With those of their subgraphs and of the functions that they call, each as it is written: once.
static OnnxNodeList all_nodes(const Importer *im, OnnxNodeList nodes) {
  Context *c = im->c;
  Map called = {0};
  FOR_RANGE (i, nodes.count) {
    const OnnxNode *node = nodes.items[i];
    FOR_EACH (attribute, node->attributes)
      if (attribute.graph) APPEND(c, nodes, attribute.graph->nodes);
    const OnnxFunction *function = importer_function(im, node);
    if (!function || map_get(&called, function)) continue;
    map_put(c, &called, function, function);
    APPEND(c, nodes, function->body->nodes);
  }
  return nodes;
}

static OperatorCountList count_operators(Context *c, OnnxNodeList nodes) {
  OperatorCountList counts = {0};
  NameList ops = {0};
  Map totals = {0};
  FOR_EACH (node, nodes) {
    int64_t total = map_get_integer(&totals, node->op);
    if (!total) PUSH(c, ops, node->op);
    map_put_integer(c, &totals, node->op, total + 1);
  }
  FOR_EACH (op, ops) PUSH(c, counts, (OperatorCount){op, (int)map_get_integer(&totals, op)});
  if (counts.count)
    qsort(counts.items, (size_t)counts.count, sizeof(OperatorCount), compare_counts);
  return counts;
}

static ModelSummary summarise(const Importer *im, Part part) {
  Context *c = im->c;
  const OnnxModel *model = im->model;
  NameList values = {0};
  FOR_EACH (node, part.nodes) APPEND(c, values, node->outputs);
  return (ModelSummary){
      .format = format(c, "ONNX, opset %lld%s%s", (long long)model->opset,
                       *model->producer ? ", from " : "", model->producer),
      .inputs = describe(im, part.inputs),
      .outputs = describe(im, part.outputs),
      .values = describe(im, values),
      .operators = count_operators(c, all_nodes(im, part.nodes)),
      .weight_bytes = im->weight_bytes,
      .refusals = im->refusals,
  };
}

// Results are keyed by name, so an output that is listed twice is one output.
static NameList distinct(Context *c, NameList names) {
  NameList result = {0};
  Map seen = {0};
  FOR_EACH (name, names) {
    if (!map_get(&seen, name)) PUSH(c, result, name);
    map_put(c, &seen, name, name);
  }
  return result;
}

static const char *advise_definition(Context *c, const OnnxNode *node) {
  const char *name = node->op + (node->standard ? 0 : strlen(node->domain) + 1);
  const char *function = spell_function(c, spell_identifier(c, name));
  if (operator_find(c, function, INT_MAX)) function = format(c, "My%s", function);
  StringList keywords = {0}, parameters = {0};
  if (!node->standard) PUSH(c, keywords, format(c, "domain=%s", spell_string(c, node->domain)));
  if (!string_equal(function, name)) PUSH(c, keywords, format(c, "name=%s", spell_string(c, name)));
  FOR_RANGE (i, node->inputs.count) PUSH(c, parameters, format(c, "x%d", i));
  if (node->attributes.count) PUSH(c, parameters, "*");
  FOR_EACH (attribute, node->attributes)
    PUSH(c, parameters, spell_identifier(c, attribute.plain.name));
  return format(c,
                "\nOr define an operator in a .tns file, and give that with --include:\n"
                "  @operator%s\n  def %s(%s): ...",
                keywords.count ? format(c, "(%s)", join(c, keywords, ", ")) : "", function,
                join(c, parameters, ", "));
}

static void fail_at_obstacles(const Importer *im) {
  Context *c = im->c;
  if (im->invalid) fail(c, ERROR_INVALID, "%s", im->invalid);
  if (im->refusals.count)
    fail(c, ERROR_UNSUPPORTED, "%s%s", diagnose_refusals(c, im->model->path, im->refusals),
         im->undefined ? advise_definition(c, im->undefined) : "");
}

static OutputList outputs_of(const Importer *im, Part part) {
  OutputList outputs = {0};
  FOR_EACH (name, part.outputs)
    PUSH(im->c, outputs, (Output){name, map_get(&im->scope->values, name)});
  return outputs;
}

// A model that becomes a module of its own.
typedef struct Whole {
  const OnnxModel *model;
  const ImportOptions *options;
  Part part;
} Whole;

static Importer *read_whole(Context *c, void *job, const Guess *guesses) {
  const Whole *whole = job;
  Importer *im = begin(c, whole->model, whole->options);
  im->guesses = guesses;
  add_signature(im, whole->part);
  add_nodes(im, whole->part.nodes);
  FOR_EACH (output, whole->part.outputs) importer_value(im, output, NULL);
  return im;
}

const Module *onnx_import(Context *c, const OnnxModel *model, const ImportOptions *options,
                          ModelSummary *summary) {
  if (model->opset > OPS_NEWEST_OPSET)
    fail(c, ERROR_UNSUPPORTED,
         "'%s' uses opset %lld, and the newest that Tenon knows is %d; export it with an older "
         "opset, or lower it with onnx.version_converter",
         model->path, (long long)model->opset, OPS_NEWEST_OPSET);
  Part part = onnx_select_part(c, model, options->input_names, options->output_names);
  part.outputs = distinct(c, part.outputs);
  Importer *im = importer_settle(c, read_whole, &(Whole){model, options, part});
  *summary = summarise(im, part);
  fail_at_obstacles(im);
  FOR_EACH (output, outputs_of(im, part)) builder_output(im->builder, output.label, output.value);
  builder_end_graph(im->builder);
  return builder_finish(im->builder);
}

// A model that becomes part of another graph.
typedef struct Inlined {
  Importer blank;
  OpenRegion before;
  Part part;
  ValueList inputs;
  const Importer *latest; // whose bindings the builder has
} Inlined;

static Importer *read_inlined(Context *c, void *job, const Guess *guesses) {
  Inlined *inlined = job;
  Importer *im = CLONE(c, &inlined->blank);
  im->scope = CLONE(c, im->scope);
  im->guesses = guesses;
  inlined->latest = im;
  builder_resume_region(im->builder, inlined->before);
  FOR_RANGE (i, inlined->inputs.count)
    importer_define(im, inlined->part.inputs.items[i], inlined->inputs.items[i]);
  FOR_EACH (node, inlined->part.nodes) importer_add_node(im, node);
  FOR_EACH (output, inlined->part.outputs) importer_value(im, output, NULL);
  return im;
}

OutputList onnx_call(Builder *b, const OnnxModel *model, Map *weights, ValueList inputs,
                     bool constant) {
  Context *c = b->c;
  Part part = onnx_select_part(c, model, (StringList){0}, (StringList){0});
  part.outputs = distinct(c, part.outputs);
  EXPECT(c, inputs.count == part.inputs.count);
  Inlined inlined = {
      *importer_for(b, model, weights), {b->graph, b->facts, b->frame}, part, inputs, NULL};
  inlined.blank.constant = constant;
  Importer *im = importer_settle(c, read_inlined, &inlined);
  fail_at_obstacles(im);
  if (im != inlined.latest) im = read_inlined(c, &inlined, im->guesses);
  return outputs_of(im, part);
}
