// The types of objects: `sequence[T]`, `optional[T]`, `optional[sequence[T]]`, and `box[T]` for
// exactly one tensor. An extent of T that is `None` is open, and a T without a shape has any rank.
#include "ir/object.h"
#include "text/graph/reader.h"

// The type inside `word[...]`; or NULL.
static const Syntax *inside(Context *c, const Syntax *s, const char *word) {
  if (s->kind != SYNTAX_SUBSCRIPT || !syntax_is_name(s->value, word)) return NULL;
  if (s->items.count != 1) syntax_fail(c, s, "expected one type inside");
  return s->items.items[0];
}

static void read_held(GraphReader *r, Names *names, const Syntax *s, Contents *contents) {
  Context *c = r->c;
  // Each tensor has its own shape, so none of them gives a size its value.
  bool declares = names->declares_sizes;
  names->declares_sizes = false;
  Syntax closed = {SYNTAX_SUBSCRIPT, s->source, s->begin, s->end, .value = s};
  contents->ranked = s->kind == SYNTAX_SUBSCRIPT;
  if (contents->ranked) closed.value = s->value;
  SyntaxList written = contents->ranked ? s->items : (SyntaxList){0};
  FOR_EACH (item, written)
    if (!syntax_is_name(item, "None")) PUSH(c, closed.items, item);
  Buffer tensor = read_tensor(names, exact_syntax(r, names, CLONE(c, &closed)));
  names->declares_sizes = declares;
  if (tensor.lanes > 1 || tensor.type == DTYPE_OBJECT)
    syntax_fail(c, s, "expected a tensor's type, such as `float32[None, 64]`");
  contents->element = tensor.type;
  contents->shape = tensor.shape;
  if (closed.items.count == written.count) return;
  if (tensor.shape.count != closed.items.count)
    syntax_fail(c, s, "expected one size for each axis");
  contents->shape = (ExprList){0};
  int next = 0;
  FOR_EACH (item, written)
    PUSH(c, contents->shape, syntax_is_name(item, "None") ? NULL : tensor.shape.items[next++]);
}

const Type *read_object_type(GraphReader *r, Names *names, const Syntax *s) {
  Context *c = r->c;
  const Syntax *optional = inside(c, s, "optional");
  const Syntax *sequence = inside(c, optional ? optional : s, "sequence");
  const Syntax *held = sequence ? sequence : optional ? optional : inside(c, s, "box");
  if (!held) return NULL;
  Contents contents = {.optional = optional, .sequence = sequence};
  read_held(r, names, held, &contents);
  return type_object(c, contents);
}
