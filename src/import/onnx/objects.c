// Sequences and optionals in a model: their declared types, and the nodes on them that are no plain
// call of a row.
#include "import/onnx/structure.h"
#include "import/onnx/tensor.h"
#include "ir/growing.h"
#include "ir/object.h"
#include "ir/spell.h"

// A SequenceMap over no more tensors than this, if they are known, is read once for each.
enum { MOST_UNROLLED = 16 };

// Each tensor has its own shape, so a named dimension is as open as one without a name.
const Type *onnx_object_type(Context *c, const OnnxDeclaration *declared) {
  Contents contents = {.optional = declared && declared->kind == ONNX_OPTIONAL};
  if (contents.optional) declared = declared->inner;
  contents.sequence = declared && declared->kind == ONNX_SEQUENCE;
  if (contents.sequence) declared = declared->inner;
  if (!declared || declared->kind != ONNX_TENSOR || (!contents.optional && !contents.sequence) ||
      declared->shape.count > MAX_RANK || !onnx_element_type(declared->element, &contents.element))
    return NULL;
  contents.ranked = declared->has_shape;
  FOR_EACH (axis, declared->shape)
    PUSH(c, contents.shape, axis.extent < 0 ? NULL : expr_index(c, axis.extent));
  return type_object(c, contents);
}

const Type *onnx_object_with_shape(Context *c, const Type *type, const InputShape *given) {
  Contents contents = *type->contents;
  bool fits = contents.ranked ? contents.shape.count == given->extents.count
                              : given->extents.count <= MAX_RANK;
  ExprList shape = {0};
  FOR_RANGE (axis, fits ? given->extents.count : 0) {
    const Expr *declared = contents.ranked ? contents.shape.items[axis] : NULL;
    int64_t extent = given->extents.items[axis];
    fits &= extent < 0 || !declared || expr_is(declared, extent);
    PUSH(c, shape, extent < 0 ? declared : expr_index(c, extent));
  }
  if (!fits)
    fail(c, ERROR_INVALID,
         "--input-shapes does not fit the tensors of '%s', which is %s; keep their rank and their "
         "fixed extents",
         given->name, type_spell(c, type));
  contents.ranked = true;
  contents.shape = shape;
  return type_object(c, contents);
}

const OnnxDeclaration *onnx_declare_object(Context *c, Name name, const Type *type) {
  const Contents *contents = type->contents;
  OnnxDeclaration declared = {name, ONNX_TENSOR, onnx_element_number(contents->element),
                              .has_shape = contents->ranked};
  FOR_EACH (extent, contents_extents(c, contents))
    PUSH(c, declared.shape, (OnnxDimension){extent, name_of(c, "?")});
  if (contents->sequence)
    declared = (OnnxDeclaration){name, ONNX_SEQUENCE, .inner = CLONE(c, &declared)};
  if (contents->optional)
    declared = (OnnxDeclaration){name, ONNX_OPTIONAL, .inner = CLONE(c, &declared)};
  return CLONE(c, &declared);
}

// One such node, with its inputs.
typedef struct Task {
  Importer *im;
  const OnnxNode *node;
  ValueList inputs;
  const OnnxGraph *body;
} Task;

static Maker maker_of(const Task *t, int output) {
  Context *c = t->im->c;
  Name label = t->node->outputs.items[output];
  return (Maker){t->im->builder, LIST_OF(c, StringList, t->node->name),
                 spell_identifier(c, label ? label : "unused"), label};
}

bool importer_add_optional(Importer *im, const OnnxNode *node, ValueList arguments,
                           ValueList *results) {
  Context *c = im->c;
  if (node->outputs.count != 1) fail(c, ERROR_INVALID, "Optional has one output");
  Maker at = maker_of(&(Task){im, .node = node}, 0);
  if (arguments.count && LAST(arguments)) {
    PUSH(c, *results, maker_apply(at, "Optional", arguments, (AttributeList){0}));
    return true;
  }
  const OnnxAttribute *held = onnx_attribute(node, "type");
  if (!held) fail(c, ERROR_INVALID, "Optional needs an input, or the attribute 'type'");
  const Type *type =
      onnx_object_type(c, &(OnnxDeclaration){.kind = ONNX_OPTIONAL, .inner = held->type});
  if (!type)
    fail(c, ERROR_UNSUPPORTED, "an optional of anything but a tensor or a sequence of tensors");
  Contents contents = *type->contents;
  contents.absent = contents.empty = true;
  PUSH(c, *results,
       object_call(at, "none", type_object(c, contents), (ValueList){0}, (AttributeList){0}));
  return true;
}

static bool is_sequence(const Value *value) {
  return value && value->type->contents && value->type->contents->sequence;
}

// The length that all of its sequences must have.
static const Expr *common_length(const Task *t) {
  Context *c = t->im->c;
  Maker at = maker_aside(maker_of(t, 0), "length");
  Site site = {.origins = at.origins};
  const char *text = format(
      c, "node '%s' (SequenceMap): the sequences have {} and {} tensors; they must have as many",
      spell_literally(c, t->node->name));
  const Expr *first = NULL;
  FOR_EACH (input, t->inputs) {
    if (!is_sequence(input)) continue;
    const Value *count =
        maker_apply(at, "SequenceLength", LIST_OF(c, ValueList, input), (AttributeList){0});
    const Expr *length = expr_cast(
        c, DTYPE_INDEX, builder_known(at.b, count, KNOWN_CLAMPED, site)->type->elements.items[0]);
    if (!first) first = length;
    builder_add(at.b, (Binding){BINDING_CHECK, .site = site,
                                .check = {expr_eq(c, first, length),
                                          {text, LIST_OF(c, ExprList, first, length)}}});
  }
  return first;
}

// Gives what the body makes of the tensors at one position.
static bool map_once(const Task *t, const Value *position, ValueList *results) {
  Context *c = t->im->c;
  Maker at = maker_aside(maker_of(t, 0), "item");
  ValueList arguments = {0};
  FOR_EACH (input, t->inputs)
    PUSH(c, arguments,
         is_sequence(input) ? maker_apply(at, "SequenceAt", LIST_OF(c, ValueList, input, position),
                                          (AttributeList){0})
                            : input);
  return importer_add_graph(t->im, t->body, arguments, results);
}

static bool map_unrolled(const Task *t, int count, ValueList *results) {
  Context *c = t->im->c;
  ValueList *columns = NEW_ARRAY(c, ValueList, t->node->outputs.count);
  FOR_RANGE (i, count) {
    const Value *position = builder_data(t->im->builder, "position", DTYPE_INT64, (ExprList){0},
                                         CLONE(c, &(int64_t){i}));
    ValueList mapped = {0};
    if (!map_once(t, position, &mapped)) return false;
    FOR_RANGE (k, mapped.count) PUSH(c, columns[k], mapped.items[k]);
  }
  FOR_RANGE (k, t->node->outputs.count)
    PUSH(c, *results,
         maker_apply(maker_of(t, k), "SequenceConstruct", columns[k], (AttributeList){0}));
  return true;
}

static bool map_in_loop(const Task *t, const Expr *count, ValueList *results) {
  Builder *b = t->im->builder;
  Binding draft = {BINDING_LOOP, .results = structure_drafts(t->im, t->node->outputs),
                   .site = structure_site(b->c, t->node), .control.expression = count};
  OpenLoop *loop = loop_open(b, draft);
  loop_keep_sequences(loop);
  ValueList mapped = {0};
  do {
    ValueList inputs = loop_begin(loop, builder_draft(b, "position", NULL, NULL));
    if (!map_once(t, inputs.items[0], &mapped)) return false;
  } while (!loop_end(loop, (ValueList){0}, mapped));
  *results = loop_add(loop);
  return true;
}

bool importer_add_sequence_map(Importer *im, const OnnxNode *node, ValueList arguments,
                               ValueList *results) {
  Context *c = im->c;
  structure_require_given(c, arguments);
  Task t = {im, node, arguments, structure_graph(c, node, "body", arguments.count)};
  if (!node->outputs.count || t.body->outputs.count != node->outputs.count)
    fail(c, ERROR_INVALID, "'body' gives %d values, but the node has %d outputs",
         t.body->outputs.count, node->outputs.count);
  if (!arguments.count || !is_sequence(arguments.items[0]))
    fail(c, ERROR_INVALID, "the first input of SequenceMap must be a sequence");
  const Expr *count = common_length(&t);
  int64_t known = expr_is_constant(count) ? count->constant.integer : 0;
  return known > 0 && known <= MOST_UNROLLED ? map_unrolled(&t, (int)known, results)
                                             : map_in_loop(&t, count, results);
}
