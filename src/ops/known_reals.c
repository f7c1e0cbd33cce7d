// Makes a few floats of the run known, for an operator whose sizes follow from them. Symbols are
// integers, so they hold the bits:
//
//   scales      has the elements      bitcast(float32, uint32(scales_words_at0)), ...
#include "ir/builder.h"
#include "ops/definition.h"

static int words_in(DType type) { return type == DTYPE_FLOAT64 ? 2 : 1; }

// A float64 gives its low half and then its high one; any other float, the bits of a float32.
static void float_words(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  const Expr *count = expr_index(c, words_in(x.value->type));
  ExprList shape = exprs_join(c, x.shape, LIST_OF(c, ExprList, count));
  const Expr *word = expr_is(count, 1) ? quote(c, "bitcast(uint32, float32(_1))", x.value)
                                       : quote(c, "uint32(bitcast(uint64, _1) >> uint64(_2 * 32))",
                                               x.value, place(d, rank(x)));
  call_yield(d, tensor_of(shape, word));
}

bool reals_are_readable(Context *c, const Type *type) {
  int64_t count = type_count(c, type);
  return dtype_is_float(type->element) && count >= 0 &&
         count * words_in(type->element) <= MAX_KNOWN_ELEMENTS;
}

const Value *reals_known(Builder *b, const Value *value, Site site) {
  Context *c = b->c;
  Binding call = {BINDING_OPERATOR, .arguments = LIST_OF(c, ValueList, value), .site = site,
                  .results = builder_draft(b, format(c, "%s_words", value->name), NULL, NULL)};
  call.call.op = c->operators->find("float_words", OPS_NEWEST_OPSET);
  const Value *bits = builder_add(b, call)->results.items[0];
  ExprList words = builder_known(b, bits, KNOWN_CLAMPED, site)->type->elements, elements = {0};
  DType type = value->type->element;
  for (int i = 0; i < words.count; i += words_in(type))
    PUSH(c, elements,
         type == DTYPE_FLOAT64
             ? quote(c, "bitcast(float64, uint64(_1) | uint64(_2) << 32)", words.items[i],
                     words.items[i + 1])
             : expr_cast(c, type, expr_bitcast(c, DTYPE_FLOAT32, words.items[i])));
  Value known = {name_format(c, "%s_known", value->name), value->label,
                 type_with_elements(c, type_plain(c, value->type), elements), NULL};
  Binding draft = draft_known(c, CLONE(c, &known));
  draft.site = site;
  return builder_add(b, draft)->results.items[0];
}

const Operator known_operators[] = {{"float_words", 1, "x: real", .build = float_words}, {0}};
