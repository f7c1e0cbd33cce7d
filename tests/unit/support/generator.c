// Random names, expressions and messages.
#include "support/generator.h"

#include "ir/dot.h"

// Words that mean something to Python or to the language, and texts that are no names at all.
static const char words[] =
    "x y i n _ __ a_2 k.o k.0 x.shape a.if v.range None True if for def lambda class while break "
    "yield is print match range parallel vectorize unroll bind tensorize const_range min max abs "
    "div rem select checked check worker workers address splat ramp partial likely inf nan ninf pi "
    "float32 float32x8 int8 index bool string block init spatial reduce where opaque allocate "
    "store "
    "prefetch atomic_add message origins faults input output constant scratch storage view tensor "
    "tuple sequence optional kernel host size schedule tenon data source operator rewrite opset "
    "loop item len compute output_tensor import_model main Relu Add MatMul reals expressions "
    "branch carry results sum zip enumerate int float";
static const char *const oddities[] = {
    "",       " ",     "input:0", "/a/b.1",    "9lives",       "caf\xc3\xa9",  "\xff\xfe",   "a\nb",
    "\r\n\t", "\"'\\", "{} {",    "#line 3 #", "\"\"\" \\x41", "\xe2\x80\xa8", "a\xc2\xb7z",
};

const char *draw_text(Generator *g) {
  StringList choices = string_split(g->c, words, " ");
  if (draw(g, 0, 2)) return DRAW_FROM(g, choices);
  if (draw(g, 0, 2)) return name_of(g->c, random_item(&g->random, oddities));
  char bytes[6] = {0};
  FOR_RANGE (i, COUNT_OF(bytes) - 1) bytes[i] = (char)draw(g, 0, 255);
  return name_of(g->c, bytes);
}

const char *draw_identifier(Generator *g) { return spell_identifier(g->c, draw_text(g)); }

Name draw_name(Generator *g) {
  Namer names = {0};
  FOR_EACH (variable, g->variables) namer_reserve(g->c, &names, variable->name);
  FOR_EACH (buffer, g->buffers) namer_reserve(g->c, &names, buffer->name);
  const char *text = draw_text(g);
  return namer_fresh(g->c, &names, spell_is_name(text) ? text : spell_identifier(g->c, text));
}

DType draw_type(Generator *g) {
  DType type = (DType)draw(g, 0, DTYPE_COUNT - 1);
  return dtype_class(type) == CLASS_HANDLE ? DTYPE_INDEX : type;
}

// Half are at the edges: in a float type these are -0, denormals, infinities and NaNs.
static int64_t draw_bits(Generator *g, DType type) {
  int bits = dtype_bits(type);
  int fraction = type == DTYPE_FLOAT16 ? 10 : type == DTYPE_BFLOAT16 ? 7 : bits == 32 ? 23 : 52;
  uint64_t sign = (uint64_t)1 << (bits - 1), any = random_bits(&g->random);
  uint64_t infinity = (sign - 1) >> fraction << fraction;
  uint64_t edges[] = {0, 1, sign - 1, infinity, infinity | 1, infinity | any, infinity - 1};
  return (int64_t)(draw_one_in(g, 2) ? any : random_item(&g->random, edges) | (any & sign));
}

const Expr *draw_constant(Generator *g, DType type) {
  static const DType by_size[] = {
      [1] = DTYPE_UINT8, [2] = DTYPE_UINT16, [4] = DTYPE_UINT32, [8] = DTYPE_UINT64};
  Context *c = g->c;
  if (draw_one_in(g, 2) || type == DTYPE_INDEX || type == DTYPE_BOOL || dtype_bits(type) < 8)
    return expr_integer(c, type, draw(g, -3, 5));
  return expr_bitcast(c, type, expr_integer(c, by_size[dtype_bytes(type)], draw_bits(g, type)));
}

const Expr *draw_load(Generator *g, const Buffer *buffer, int lanes, int depth) {
  Context *c = g->c;
  ExprList indices = {0};
  FOR_RANGE (axis, buffer->shape.count)
    PUSH(c, indices, draw_expr(g, DTYPE_INDEX, axis ? 1 : lanes, depth));
  return expr_load(c, buffer, indices);
}

static const Expr *draw_leaf(Generator *g, DType type, int lanes) {
  Context *c = g->c;
  ExprList fitting = {0};
  FOR_EACH (variable, g->variables)
    if (variable->lanes == 1 || variable->lanes == lanes) PUSH(c, fitting, variable);
  if (!fitting.count || draw_one_in(g, 3)) return expr_splat(c, draw_constant(g, type), lanes);
  const Expr *variable = DRAW_FROM(g, fitting);
  FOR_EACH (other, fitting)
    if (other->type == type && (variable->type != type || draw_one_in(g, 2))) variable = other;
  return expr_splat(c, expr_cast(c, type, variable), lanes);
}

// Whether the kind can give a value of this type.
static bool can_give(ExprKind kind, DType type) {
  int flags = expr_info(kind)->flags;
  if (kind == EXPR_AND || kind == EXPR_OR || kind == EXPR_NOT || flags & (IS_HINT | IS_COMPARISON))
    return type == DTYPE_BOOL;
  if (kind >= EXPR_BIT_AND && kind <= EXPR_POPCOUNT) return dtype_is_integer(type);
  if (dot_of_kind(kind) || kind == EXPR_WORDS) return type == DTYPE_INT32;
  if (kind == EXPR_BROADCAST || kind == EXPR_WORKER || kind == EXPR_RAMP)
    return type == DTYPE_INDEX;
  if (kind == EXPR_CONSTANT || kind == EXPR_VARIABLE || kind == EXPR_ADDRESS) return false;
  if (flags & IS_MATH) return dtype_is_float(type);
  return type != DTYPE_BOOL || !(flags & IS_ARITHMETIC) || kind == EXPR_CAST || kind == EXPR_SELECT;
}

static const Expr *draw_access(Generator *g, ExprKind kind, DType type, int lanes, int depth) {
  const Buffer *buffer = g->buffers.count ? DRAW_FROM(g, g->buffers) : NULL;
  if (!buffer || (buffer->lanes > 1 && buffer->lanes != lanes)) return NULL;
  const Expr *e = draw_load(g, buffer, lanes, depth);
  if (kind == EXPR_PARTIAL) e = expr_binary(g->c, kind, e, draw_expr(g, DTYPE_INDEX, 1, depth));
  return expr_cast(g->c, type, e);
}

static const Expr *draw_conversion(Generator *g, ExprKind kind, DType type, int lanes, int depth) {
  Context *c = g->c;
  DType other = draw_type(g);
  if (kind == EXPR_WORDS) return expr_unary(c, kind, draw_expr(g, DTYPE_INT16, 2 * lanes, depth));
  if (kind == EXPR_BITCAST) {
    bool fits = dtype_bits(other) == dtype_bits(type) && type != DTYPE_BOOL && type != DTYPE_INDEX;
    return fits ? expr_bitcast(c, type, draw_expr(g, other, lanes, depth)) : NULL;
  }
  const Expr *value = draw_expr(g, other, lanes, depth);
  bool may_overflow = type == DTYPE_INDEX && !value->variables;
  return may_overflow ? NULL : expr_cast(c, type, value);
}

// NULL where this draw gives no value of the type.
static const Expr *draw_node(Generator *g, ExprKind kind, DType type, int lanes, int depth) {
  Context *c = g->c;
  const ExprInfo *info = expr_info(kind);
  if (!can_give(kind, type) || (info->flags & IS_SHUFFLE && lanes == 1)) return NULL;
  if (kind == EXPR_WORKER) return expr_worker(c);
  if (kind == EXPR_SPLAT) return draw_expr(g, type, 1, depth);
  if (kind == EXPR_LOAD || kind == EXPR_PARTIAL) return draw_access(g, kind, type, lanes, depth);
  if (kind == EXPR_CAST || kind == EXPR_BITCAST || kind == EXPR_WORDS)
    return draw_conversion(g, kind, type, lanes, depth);
  if (info->flags & IS_COMPARISON) type = draw_type(g);
  bool across = kind >= EXPR_LANE_SUM && kind <= EXPR_LANE_MAX;
  bool chooses = kind == EXPR_SELECT || kind == EXPR_CONDITIONAL || kind == EXPR_CHECKED;
  const Expr *x[3] = {0};
  FOR_RANGE (i, info->arity)
    x[i] = chooses && !i ? draw_expr(g, DTYPE_BOOL, kind == EXPR_SELECT ? lanes : 1, depth)
                         : draw_expr(g, type,
                                     across              ? 4
                                     : kind == EXPR_RAMP ? 1
                                                         : lanes,
                                     depth);
  if (kind == EXPR_RAMP) return expr_ramp(c, x[0], x[1], lanes);
  if (kind == EXPR_CHECKED) return expr_checked(c, draw(g, 0, 2), x[0], x[1], x[2]);
  if (info->arity == 3) return expr_ternary(c, kind, x[0], x[1], x[2]);
  return info->arity == 2 ? expr_binary(c, kind, x[0], x[1]) : expr_unary(c, kind, x[0]);
}

const Expr *draw_expr(Generator *g, DType type, int lanes, int depth) {
  if (!depth || draw_one_in(g, 5)) return draw_leaf(g, type, lanes);
  for (;;) {
    const Expr *e =
        draw_node(g, (ExprKind)draw(g, 0, expr_kind_count() - 1), type, lanes, depth - 1);
    if (e) return expr_splat(g->c, e, lanes);
  }
}

const Expr *draw_extent(Generator *g, ExprList sizes) {
  Context *c = g->c;
  if (!sizes.count || draw_one_in(g, 2)) return expr_index(c, draw(g, 0, 5));
  const Expr *size = DRAW_FROM(g, sizes), *other = DRAW_FROM(g, sizes);
  if (draw(g, 0, 2)) return size;
  return quote(c, draw_one_in(g, 2) ? "(_1 + 3) // 4 * _2" : "min(_1, 7) + _2", size, other);
}

Message draw_message(Generator *g, bool is_fault) {
  Context *c = g->c;
  Message message = {.text = spell_literally(c, draw_text(g))};
  if (is_fault) message.text = format(c, "{}%s", message.text);
  while (draw_one_in(g, 3)) {
    PUSH(c, message.values, draw_leaf(g, draw_type(g), 1));
    message.text = format(c, "%s {}", message.text);
  }
  return message;
}

Site draw_site(Generator *g) {
  Site site = {0};
  while (draw_one_in(g, 3)) PUSH(g->c, site.origins, draw_text(g));
  while (draw_one_in(g, 3)) PUSH(g->c, site.faults, draw_message(g, true));
  return site;
}
