// Ranks are static, but some of ONNX's follow from a size: the length of Reshape's shape, or how
// many of Squeeze's extents are 1. There the rank that the model declares stands in, and the run
// checks it.
#include <string.h>

#include "import/onnx/importer.h"
#include "ops/ops.h"

// A list's length is `input` times the rank of the first argument plus `result` times the result's.
static const struct {
  const char *op, *list; // `op` is the start of a name
  int input, result;
} lengths[] = {
    {"Reshape", "shape", 0, 1}, {"Expand", "shape", 0, 1},    {"ConstantOfShape", "shape", 0, 1},
    {"Squeeze", "axes", 1, -1}, {"Unsqueeze", "axes", -1, 1}, {"Reduce", "axes", 1, -1},
    {"Tile", "repeats", 1, 0},  {"Pad", "pads", 2, 0},        {"Resize", "scales", 1, 0},
    {"Resize", "sizes", 1, 0},  {"Upsample", "scales", 1, 0},
};

static void require_count(Builder *b, const Binding *call, const Expr *count, int expected,
                          const char *what) {
  Context *c = b->c;
  Message message = {format(c, "%s; the ranks that the model declares need %d", what, expected),
                     LIST_OF(c, ExprList, count)};
  builder_add(b, (Binding){BINDING_CHECK, .site = call->site,
                           .check = {expr_eq(c, count, expr_index(c, expected)),
                                     builder_naming_node(b, call, message)}});
}

// Gives a list of symbolic length a constant one.
static void fix_length(Builder *b, Binding *call, const char *name, int length) {
  Context *c = b->c;
  int position =
      formal_find(c->operators->signature(c, call->call.op)->arguments, name_of(c, name));
  const Value *list =
      position >= 0 && position < call->arguments.count ? call->arguments.items[position] : NULL;
  if (!list || list->type->shape.count != 1 || type_count(c, list->type) >= 0) return;
  require_count(b, call, list->type->shape.items[0], length, format(c, "'%s' has {} values", name));
  ExprList shape = LIST_OF(c, ExprList, expr_index(c, length));
  const Value *sizes = builder_sizes(b, format(c, "%s_length", list->name), shape, call->site);
  Binding reshape = {BINDING_OPERATOR, .arguments = LIST_OF(c, ValueList, list, sizes),
                     .site = call->site,
                     .results = builder_draft(b, list->name, list->label, NULL)};
  reshape.call.op = c->operators->find("Reshape", OPS_NEWEST_OPSET);
  call->arguments.items[position] = builder_add(b, reshape)->results.items[0];
}

// Names the axes of a Squeeze that has none, if `count` must include some that are symbols.
static void name_unit_axes(Builder *b, Binding *call, int count) {
  Context *c = b->c;
  const Value *x = call->arguments.items[0];
  ExprList possible = {0}, axes = {0};
  FOR_RANGE (i, count) PUSH(c, axes, expr_index(c, 0));
  const Expr *units = expr_index(c, 0);
  int certain = 0;
  FOR_RANGE (axis, x->type->shape.count) {
    const Expr *unit =
        simplify(c, b->facts, expr_eq(c, x->type->shape.items[axis], expr_index(c, 1)));
    certain += expr_is(unit, true);
    if (!expr_is(unit, false)) PUSH(c, possible, expr_index(c, axis));
    units = expr_add(c, units, expr_cast(c, DTYPE_INDEX, unit));
    // The i-th lies past every axis up to which there are only i.
    FOR_RANGE (i, count)
      axes.items[i] = expr_add(c, axes.items[i],
                               expr_cast(c, DTYPE_INDEX, expr_le(c, units, expr_index(c, i))));
  }
  if (count <= certain || count > possible.count) return;
  require_count(b, call, units, count, "'x' has {} axes of size 1");
  const Value *named = builder_sizes(b, format(c, "%s_units", x->name),
                                     count == possible.count ? possible : axes, call->site);
  call->call.op = c->operators->find("Squeeze", OPS_NEWEST_OPSET);
  call->arguments = LIST_OF(c, ValueList, x, named);
}

static bool lists_every_axis(const Binding *call) {
  bool padded_in_part = string_equal(call->call.op->name, "Pad") && call->arguments.count > 3;
  return !padded_in_part && !attribute_find(call->call.attributes, "axes");
}

void onnx_settle_ranks(Builder *b, Binding *call, const OnnxDeclaration *hint) {
  const Value *first = call->arguments.count ? call->arguments.items[0] : NULL;
  if (!first || call->call.op->def || !lists_every_axis(call)) return;
  const char *op = call->call.op->name;
  int input = first->type->shape.count, result = hint && hint->has_shape ? hint->shape.count : -1;
  FOR_RANGE (i, COUNT_OF(lengths)) {
    if (strncmp(op, lengths[i].op, strlen(lengths[i].op)) != 0) continue;
    int length = lengths[i].input * input + lengths[i].result * result;
    if (length > 0 && (result >= 0 || !lengths[i].result))
      fix_length(b, call, lengths[i].list, length);
  }
  if (string_equal(op, "Squeeze") && call->arguments.count == 1 && result >= 0)
    name_unit_axes(b, call, input - result);
}
