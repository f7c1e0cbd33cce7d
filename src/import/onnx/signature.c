// A model's inputs become parameters, and their unknown dimensions become symbols, or the numbers
// that --input-shapes and --dim give them.
#include "import/diagnose.h"
#include "import/onnx/importer.h"
#include "import/onnx/tensor.h"
#include "ir/spell.h"

static const char *spell_shape(Context *c, OnnxShape shape) {
  StringList parts = {0};
  FOR_EACH (axis, shape)
    PUSH(c, parts, axis.extent < 0 ? axis.name : format(c, "%lld", (long long)axis.extent));
  return format(c, "[%s]", join(c, parts, ", "));
}

const char *onnx_spell_declaration(Context *c, const OnnxDeclaration *declaration) {
  if (declaration && (declaration->kind == ONNX_SEQUENCE || declaration->kind == ONNX_OPTIONAL))
    return format(c, "%s[%s]", onnx_kind_name(declaration->kind),
                  onnx_spell_declaration(c, declaration->inner));
  if (declaration && declaration->kind != ONNX_TENSOR) return onnx_kind_name(declaration->kind);
  if (!declaration || !declaration->element) return "unknown";
  return format(c, "%s%s", onnx_element_name(c, declaration->element),
                declaration->has_shape ? spell_shape(c, declaration->shape) : "[...]");
}

static const InputShape *given_shape(const Importer *im, Name input) {
  const InputShape *found = NULL;
  InputShapeList shapes = im->options->input_shapes;
  FOR_RANGE (i, shapes.count)
    if (string_equal(shapes.items[i].name, input)) found = &shapes.items[i];
  return found;
}

// A dimension answers to the model's name for it and to its symbol's.
static bool names_dimension(Context *c, const char *word, Name dimension) {
  return string_equal(word, dimension) || string_equal(word, spell_identifier(c, dimension));
}

static DimensionRange given_range(const Importer *im, Name dimension) {
  DimensionRange found = {dimension, .high = INT64_MAX};
  FOR_EACH (range, im->options->dimensions)
    if (names_dimension(im->c, range.name, dimension)) found = range;
  return found;
}

static void set_extent(Importer *im, Name dimension, const Expr *extent) {
  map_put(im->c, &im->extents, dimension, extent);
  PUSH(im->c, im->dimensions, dimension);
}

static void fix_dimension(Importer *im, Name input, Name dimension, int64_t extent) {
  Context *c = im->c;
  const Expr *earlier = map_get(&im->extents, dimension);
  if (earlier && !expr_is(earlier, extent))
    fail(c, ERROR_INVALID,
         "--input-shapes makes the dimension '%s' both %s and, in '%s', %lld; it has one size in "
         "all inputs",
         dimension, spell_expr(c, earlier), input, (long long)extent);
  DimensionRange range = given_range(im, dimension);
  if (extent < range.low || extent > range.high)
    fail(c, ERROR_INVALID,
         "--input-shapes makes the dimension '%s' of '%s' %lld, but --dim allows %lld..%lld",
         dimension, input, (long long)extent, (long long)range.low, (long long)range.high);
  if (!earlier) set_extent(im, dimension, expr_index(c, extent));
}

static bool shape_admits(OnnxShape shape, IntegerList extents) {
  if (shape.count != extents.count) return false;
  FOR_RANGE (axis, shape.count) {
    int64_t declared = shape.items[axis].extent, given = extents.items[axis];
    if (declared >= 0 && given >= 0 && declared != given) return false;
  }
  return true;
}

// The declaration with the shape that is given for it. Only an input's own declaration binds.
static const OnnxDeclaration *apply_shape(Importer *im, const OnnxDeclaration *input) {
  Context *c = im->c;
  const InputShape *given = given_shape(im, input->name);
  if (!given || input->kind != ONNX_TENSOR) return input;
  if (input->has_shape && shape_admits(input->shape, given->extents)) {
    FOR_RANGE (axis, input->shape.count)
      if (input->shape.items[axis].extent < 0 && given->extents.items[axis] >= 0)
        fix_dimension(im, input->name, input->shape.items[axis].name, given->extents.items[axis]);
    return input;
  }
  OnnxDeclaration changed = {input->name, input->kind, input->element, .has_shape = true};
  FOR_RANGE (axis, given->extents.count)
    PUSH(
        c, changed.shape,
        (OnnxDimension){given->extents.items[axis], name_format(c, "%s_dim%d", input->name, axis)});
  if (input->has_shape && CONTAINS(im->model->graph->inputs, input->name))
    fail(c, ERROR_INVALID,
         "--input-shapes gives '%s' the shape %s, but the model takes %s; keep its rank and its "
         "fixed extents, or export it with other ones",
         input->name, spell_shape(c, changed.shape), spell_shape(c, input->shape));
  return CLONE(c, &changed);
}

static const Expr *extent_of(Importer *im, OnnxDimension dimension) {
  Context *c = im->c;
  if (dimension.extent >= 0) return expr_index(c, dimension.extent);
  const Expr *extent = map_get(&im->extents, dimension.name);
  if (extent) return extent;
  DimensionRange range = given_range(im, dimension.name);
  if (range.low == range.high) {
    extent = expr_index(c, range.low);
  } else {
    Name name = namer_fresh(c, &im->builder->names, spell_identifier(c, dimension.name));
    extent = expr_index_variable(c, name);
    builder_symbol(im->builder, (Symbol){extent, range.low, range.high, dimension.name});
  }
  set_extent(im, dimension.name, extent);
  return extent;
}

typedef struct Input {
  Importer *importer;
  const OnnxDeclaration *declaration;
} Input;

static const Type *input_type(Importer *im, const OnnxDeclaration *input) {
  Context *c = im->c;
  const Type *object = onnx_object_type(c, input);
  const InputShape *given = given_shape(im, input->name);
  if (object) return given ? onnx_object_with_shape(c, object, given) : object;
  const char *what = format(c, "input '%s'", input->name);
  ExprList shape = {0};
  FOR_EACH (dimension, input->shape) PUSH(c, shape, extent_of(im, dimension));
  DType element;
  if (input->kind != ONNX_TENSOR)
    fail(c, ERROR_UNSUPPORTED, "the %s type of %s", onnx_spell_declaration(c, input), what);
  if (!input->element)
    fail(c, ERROR_INVALID,
         "the type of %s is not declared and cannot be worked out; run ONNX's shape inference on "
         "the model",
         what);
  if (!onnx_element_type(input->element, &element))
    fail(c, ERROR_UNSUPPORTED, "the type %s of %s", onnx_element_name(c, input->element), what);
  if (!input->has_shape)
    fail(c, ERROR_INVALID,
         "%s has no declared shape; give it one, as in --input-shapes \"%s:[1,8]\"", what,
         input->name);
  onnx_check_shape(c, what, shape);
  return type_tensor(c, element, shape);
}

static void add_parameter(Context *c, void *data) {
  Importer *im = ((Input *)data)->importer;
  const OnnxDeclaration *input = ((Input *)data)->declaration;
  Value draft = {.name = name_of(c, spell_identifier(c, input->name)),
                 .label = input->name,
                 .type = input_type(im, input)};
  map_put(c, &im->scope->values, input->name, builder_parameter(im->builder, draft));
}

bool importer_add_input(Importer *im, const OnnxDeclaration *input) {
  return attempt(im->c, add_parameter, &(Input){im, input});
}

void importer_add_inputs(Importer *im, OnnxDeclarationList inputs) {
  inputs = onnx_separate_branches(im->c, im->model->graph, inputs);
  OnnxDeclarationList shaped = {0};
  FOR_EACH (input, inputs) PUSH(im->c, shaped, apply_shape(im, input));
  FOR_EACH (input, shaped) {
    map_put(im->c, &im->inputs, input->name, input);
    if (!importer_add_input(im, input)) importer_note_failure(im, NULL);
  }
}

void importer_check_options(const Importer *im, NameList inputs, NameList dimensions) {
  Context *c = im->c;
  FOR_EACH (shape, im->options->input_shapes)
    if (CONTAINS(inputs, name_of(c, shape.name)))
      import_note_found(c, im->options, shape.name);
    else if (!shape.optional)
      fail(c, ERROR_INVALID, "--input-shapes: the model has no input '%s'; %s", shape.name,
           diagnose_choices(c, shape.name, inputs));
  FOR_EACH (range, im->options->dimensions) {
    bool found = false;
    FOR_EACH (dimension, dimensions) found |= names_dimension(c, range.name, dimension);
    if (found)
      import_note_found(c, im->options, range.name);
    else if (!range.optional)
      fail(c, ERROR_INVALID, "--dim: the model has no symbolic dimension '%s'; %s", range.name,
           diagnose_choices(c, range.name, dimensions));
  }
}
