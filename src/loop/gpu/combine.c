// Combines the threads' results: by shuffles as far as they lie in one warp, and from there through
// a tree in shared memory, whose root every thread computes for itself.
#include "loop/gpu/combine.h"

#include "base/integer.h"
#include "loop/statements.h"
#include "text/text.h"

enum { TREE_BRANCHES = 16, ROOT_BRANCHES = 32 };

static const Expr *identity(Context *c, ExprKind kind, DType type) {
  if (kind == EXPR_AND || kind == EXPR_OR) return expr_bool(c, kind == EXPR_AND);
  return combiner_identity(c, kind, type);
}

StmtList start_parts(Context *c, const Operation *operation, ExprList parts) {
  StmtList list = {0};
  FOR_RANGE (i, parts.count) {
    const Expr *part = parts.items[i];
    PUSH(c, list, stmt_allocate(c, part->buffer, NULL));
    PUSH(c, list,
         stmt_store(c, part,
                    operation->general ? expr_integer(c, part->type, 0)
                                       : identity(c, operation->kinds[i], part->type)));
  }
  return list;
}

static const Expr *choose(Context *c, const Expr *condition, const Expr *then,
                          const Expr *otherwise) {
  return expr_ternary(c, EXPR_SELECT, condition, then, otherwise);
}

static const Expr *fresh(const Team *team, const char *wish, DType type) {
  return expr_variable(team->c, namer_fresh(team->c, team->namer, wish), type, 1);
}

static const Expr *named(const Team *team, const Expr *value, StmtList *list) {
  PUSH(team->c, *list, stmt_let(team->c, fresh(team, "combined", value->type), value));
  return LAST(*list)->let.variable;
}

StmtList combine_into(const Team *team, const Operation *operation, ExprList targets, ExprList left,
                      ExprList right) {
  Context *c = team->c;
  const Expr **values = NEW_ARRAY(c, const Expr *, left.count);
  StmtList list = {0};
  EXPECT(c, left.count > 0 && right.count == left.count);
  if (operation->general) {
    int count = left.count - 1;
    ExprList both =
        combiner_apply(c, operation->general, SLICE(left, 0, count), SLICE(right, 0, count));
    FOR_RANGE (i, count) {
      const Expr *value = choose(c, LAST(left), both.items[i], right.items[i]);
      values[i] = named(team, choose(c, LAST(right), value, left.items[i]), &list);
    }
    values[count] = expr_or(c, LAST(left), LAST(right));
  } else {
    FOR_RANGE (i, left.count)
      values[i] = expr_binary(c, operation->kinds[i], left.items[i], right.items[i]);
  }
  FOR_RANGE (i, targets.count) PUSH(c, list, stmt_store(c, targets.items[i], values[i]));
  return list;
}

// Within a warp.

// The neighbour's value, which travels as one or two words.
static const Expr *exchange(const Team *team, const Expr *value, int64_t mask, StmtList *list) {
  Context *c = team->c;
  DType type = value->type;
  if (type == DTYPE_INDEX)
    return expr_cast(c, type, exchange(team, expr_cast(c, DTYPE_INT64, value), mask, list));
  if (dtype_bits(type) < 32) {
    DType word = dtype_is_float(type) ? DTYPE_FLOAT32 : DTYPE_INT32;
    return expr_cast(c, type, exchange(team, expr_cast(c, word, value), mask, list));
  }
  if (dtype_bits(type) == 32) {
    PUSH(c, *list, stmt_shuffle(c, fresh(team, "other", type), value, expr_index(c, mask)));
    return LAST(*list)->shuffle.variable;
  }
  const Expr *bits = expr_bitcast(c, DTYPE_UINT64, value);
  const Expr *low = exchange(team, quote(c, "uint32(_1)", bits), mask, list);
  const Expr *high = exchange(team, quote(c, "uint32(_1 >> 32)", bits), mask, list);
  return expr_bitcast(c, type, quote(c, "uint64(_1) << 32 | uint64(_2)", high, low));
}

// How many neighbours along `axis` can reach each other by shuffles. `stride` is the distance
// between two of them, in threads.
static int64_t warp_width(const Team *team, int axis, int64_t stride) {
  int64_t warp = team->target->gpu->warp_size;
  if (!warp || team_size(team) % warp || warp % stride) return 1;
  return integer_gcd(warp / stride, team->extents[axis]);
}

// Where the order matters, both partners put the lower one's result on the left.
static StmtList shuffle_step(const Team *team, const Operation *operation, ExprList parts,
                             const Expr *is_lower, int64_t mask) {
  Context *c = team->c;
  StmtList list = {0};
  ExprList left = {0}, right = {0};
  FOR_RANGE (i, parts.count) {
    const Expr *own = parts.items[i], *other = exchange(team, own, mask, &list);
    PUSH(c, left, operation->general ? choose(c, is_lower, own, other) : own);
    PUSH(c, right, operation->general ? choose(c, is_lower, other, own) : other);
  }
  return stmts_joined(c, list, combine_into(team, operation, parts, left, right));
}

// Between warps.

typedef struct Tree {
  const Team *team;
  const Operation *operation;
  ExprList parts;
  int axis;
} Tree;

// The place of result number `slot`, in this thread's row of one level.
static ExprList slots_at(const Tree *tree, BufferList level, const Expr *slot) {
  Context *c = tree->team->c;
  ExprList indices = {0}, slots = {0};
  for (int axis = AXES - 1; axis >= 0; axis--)
    if (tree->team->extents[axis] > 1)
      PUSH(c, indices, axis == tree->axis ? slot : tree->team->variables[axis]);
  FOR_EACH (buffer, level) PUSH(c, slots, expr_load(c, buffer, indices));
  return slots;
}

static BufferList allocate_level(const Tree *tree, int64_t count, StmtList *list) {
  const Team *team = tree->team;
  Context *c = team->c;
  Buffer draft = {.scope = SCOPE_SHARED};
  for (int axis = AXES - 1; axis >= 0; axis--)
    if (team->extents[axis] > 1)
      PUSH(c, draft.shape, expr_index(c, axis == tree->axis ? count : team->extents[axis]));
  BufferList level = {0};
  FOR_EACH (part, tree->parts) {
    draft.name = namer_fresh(c, team->namer, format(c, "%ss", part->buffer->name));
    draft.type = part->type;
    PUSH(c, level, buffer_make(c, draft));
    PUSH(c, *list, stmt_allocate(c, LAST(level), NULL));
  }
  return level;
}

static StmtList copy_values(Context *c, ExprList to, ExprList from) {
  StmtList list = {0};
  FOR_RANGE (i, to.count) PUSH(c, list, stmt_store(c, to.items[i], from.items[i]));
  return list;
}

// Combines the results from `first` below `end` into the thread's parts.
static StmtList gather(const Tree *tree, BufferList level, const Expr *first, const Expr *end) {
  Context *c = tree->team->c;
  const Expr *branch = fresh(tree->team, "branch", DTYPE_INDEX);
  ExprList next = slots_at(tree, level, quote(c, "_1 + _2 + 1", first, branch));
  Loop loop = {branch, simplify(c, tree->team->facts, quote(c, "_1 - _2 - 1", end, first)),
               .body = combine_into(tree->team, tree->operation, tree->parts, tree->parts, next)};
  StmtList list = copy_values(c, tree->parts, slots_at(tree, level, first));
  PUSH(c, list, stmt_loop(c, loop));
  return list;
}

// Each run of `width` threads holds one result.
static StmtList climb_tree(const Tree *tree, int64_t width) {
  Context *c = tree->team->c;
  const Expr *thread = tree->team->variables[tree->axis], *run = expr_index(c, width);
  int64_t count = tree->team->extents[tree->axis] / width;
  StmtList list = {0};
  BufferList level = allocate_level(tree, count, &list);
  ExprList own = slots_at(tree, level, expr_floor_div(c, thread, run));
  PUSH(c, list, stmt_barrier(c));
  APPEND(c, list,
         guard(c, quote(c, "_1 % _2 == 0", thread, run), copy_values(c, own, tree->parts)));
  while (count > ROOT_BRANCHES) {
    const Expr *first = expr_scale(c, thread, TREE_BRANCHES);
    const Expr *end = expr_min(c, expr_offset(c, first, TREE_BRANCHES), expr_index(c, count));
    if (count % TREE_BRANCHES == 0) end = expr_offset(c, first, TREE_BRANCHES);
    StmtList node = gather(tree, level, first, end);
    count = integer_ceil_div(count, TREE_BRANCHES);
    level = allocate_level(tree, count, &list);
    APPEND(c, node, copy_values(c, slots_at(tree, level, thread), tree->parts));
    PUSH(c, list, stmt_barrier(c));
    APPEND(c, list, guard(c, expr_lt(c, thread, expr_index(c, count)), node));
  }
  PUSH(c, list, stmt_barrier(c));
  return stmts_joined(c, list, gather(tree, level, expr_index(c, 0), expr_index(c, count)));
}

StmtList combine_across(const Team *team, const Operation *operation, ExprList parts, int axis) {
  Context *c = team->c;
  int64_t stride = 1;
  FOR_RANGE (lower, axis) stride *= team->extents[lower];
  int64_t width = warp_width(team, axis, stride);
  StmtList list = {0};
  for (int64_t distance = 1; distance < width; distance *= 2) {
    const Expr *is_lower =
        quote(c, "_1 // _2 % 2 == 0", team->variables[axis], expr_index(c, distance));
    APPEND(c, list, shuffle_step(team, operation, parts, is_lower, distance * stride));
  }
  if (width == team->extents[axis]) return list;
  return stmts_joined(c, list, climb_tree(&(Tree){team, operation, parts, axis}, width));
}
