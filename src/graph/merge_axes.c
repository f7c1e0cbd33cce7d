// Leaves each kernel with the axes that its work really has. Axes of extent 1 go; an axis that is
// indexed by its quotient, as a grouped convolution's channels are, is split; and axes that are
// contiguous in every operand merge.
//
//   y[0, m, h, w] += x[0, c, h, w] * k[m, c, 0, 0]   ->   y[m, w] += x[c, w] * k[m, c]
//
// The unit of change is a family: block variables and buffer axes that index one another directly.
#include "graph/blocks.h"
#include "graph/passes.h"

// A variable of a block, or an axis of a buffer.
typedef struct Member {
  const void *owner;
  int position;
  const Expr *extent;
  int parent;
  bool indexed_oddly; // an axis of a buffer, by something other than its variable
  bool checked;       // an axis of a buffer, by an index that is checked
  bool used_oddly;    // a variable, other than as a whole index
} Member;

typedef struct Families {
  Context *c;
  const Kernel *kernel;
  BlockList blocks;
  BufferList buffers;
  LIST(Member) members;
  Map first; // each owner's first member
} Families;

static int member_of(const Families *f, const void *owner, int position) {
  return (int)map_get_integer(&f->first, owner) + position;
}

static int family_of(const Families *f, int member) {
  while (f->members.items[member].parent != member) member = f->members.items[member].parent;
  return member;
}

static void add_members(Families *f, const void *owner, ExprList extents) {
  map_put_integer(f->c, &f->first, owner, f->members.count);
  FOR_RANGE (i, extents.count)
    PUSH(f->c, f->members, (Member){owner, i, extents.items[i], .parent = f->members.count});
}

static void mark_used(Families *f, const Block *block, const Expr *e) {
  FOR_RANGE (i, block->axes.count)
    if (expr_uses(f->c, e, block->axes.items[i].variable))
      f->members.items[member_of(f, block, i)].used_oddly = true;
}

static void link_accesses(Families *f, const Block *block, const Expr *e, Map *seen) {
  if (map_get(seen, e)) return;
  map_put(f->c, seen, e, e);
  if (e->kind == EXPR_VARIABLE) mark_used(f, block, e);
  ExprList operands = expr_operands(e);
  FOR_RANGE (i, operands.count) {
    const Axis *axis = e->kind == EXPR_LOAD ? block_axis(block, operands.items[i]) : NULL;
    int member = e->kind == EXPR_LOAD ? member_of(f, e->buffer, i) : -1;
    if (axis && axis->extent == e->buffer->shape.items[i]) {
      int variable = member_of(f, block, (int)(axis - block->axes.items));
      f->members.items[family_of(f, member)].parent = family_of(f, variable);
      continue;
    }
    if (member >= 0) f->members.items[member].indexed_oddly = true;
    if (member >= 0 && operands.items[i]->holds & HOLDS_CHECK)
      f->members.items[member].checked = true;
    link_accesses(f, block, operands.items[i], seen);
  }
}

static Families find_families(Context *c, const Kernel *kernel) {
  Families f = {c, kernel, .blocks = kernel_plain_blocks(c, kernel)};
  FOR_EACH (parameter, kernel->parameters) PUSH(c, f.buffers, parameter.buffer);
  FOR_EACH (allocation, stmts_find(c, kernel->body, STMT_ALLOCATE))
    PUSH(c, f.buffers, allocation->allocate.buffer);
  FOR_EACH (buffer, f.buffers) add_members(&f, buffer, buffer->shape);
  FOR_EACH (block, f.blocks) {
    ExprList extents = {0};
    FOR_EACH (axis, block->axes) PUSH(c, extents, axis.extent);
    add_members(&f, block, extents);
    Map seen = {0};
    mark_used(&f, block, block_condition(c, block));
    FOR_EACH (s, block_statements(c, block))
      FOR_EACH (e, stmt_expressions(c, s)) link_accesses(&f, block, e, &seen);
  }
  return f;
}

// The owner's position in a family: -1 if it has none, and -2 if it has several.
static int position_in(const Families *f, const void *owner, int count, int family) {
  int found = -1;
  FOR_RANGE (i, count)
    if (family_of(f, member_of(f, owner, i)) == family) found = found == -1 ? i : -2;
  return found;
}

// A change to axes: `outer` merges into `inner`, or `inner` is split by `factor`, or, with neither,
// every axis of extent 1 goes.
typedef struct Change {
  const Families *f;
  int outer, inner;
  int64_t factor;
  BufferList buffers; // the new ones
} Change;

typedef enum Fate { KEPT, DROPPED, WIDENED, SPLIT } Fate;

// A check would go with the axis that it guards.
static bool is_checked(const Families *f, int family) {
  FOR_RANGE (i, f->members.count)
    if (f->members.items[i].checked && family_of(f, i) == family) return true;
  return false;
}

static Fate fate_of(const Change *change, const void *owner, int position) {
  int member = member_of(change->f, owner, position), family = family_of(change->f, member);
  if (change->inner < 0) {
    bool is_unit = expr_is(change->f->members.items[member].extent, 1);
    return is_unit && !is_checked(change->f, family) ? DROPPED : KEPT;
  }
  if (family == change->inner) return change->factor ? SPLIT : WIDENED;
  return family == change->outer ? DROPPED : KEPT;
}

static const Expr *widened(const Change *change, const Expr *extent) {
  return expr_mul(change->f->c, change->f->members.items[change->outer].extent, extent);
}

static const Buffer *change_buffer(const Change *change, const Buffer *old) {
  Context *c = change->f->c;
  Buffer buffer = {old->name, old->type, .scope = old->scope};
  FOR_RANGE (i, old->shape.count) {
    const Expr *extent = old->shape.items[i], *stride = old->strides.items[i];
    Fate fate = fate_of(change, old, i);
    if (fate == DROPPED) continue;
    if (fate == SPLIT) {
      PUSH(c, buffer.shape, expr_floor_div(c, extent, expr_index(c, change->factor)));
      PUSH(c, buffer.strides, expr_scale(c, stride, change->factor));
      extent = expr_index(c, change->factor);
    }
    PUSH(c, buffer.shape, fate == WIDENED ? widened(change, extent) : extent);
    PUSH(c, buffer.strides, stride);
  }
  return buffer_make(c, buffer);
}

static const Expr *change_access(Context *c, const Expr *e, void *data) {
  const Change *change = data;
  if (e->kind != EXPR_LOAD) return e;
  ExprList indices = {0};
  FOR_RANGE (i, e->indices.count) {
    const Expr *index = e->indices.items[i], *factor = expr_index(c, change->factor);
    Fate fate = fate_of(change, e->buffer, i);
    if (fate == SPLIT) PUSH(c, indices, expr_floor_div(c, index, factor));
    if (fate != DROPPED) PUSH(c, indices, fate == SPLIT ? expr_floor_mod(c, index, factor) : index);
  }
  return expr_load(c, change->buffers.items[INDEX_OF(change->f->buffers, e->buffer)], indices);
}

static StmtList change_statements(const Change *change, StmtList list, const Facts *facts,
                                  ExprList from, ExprList to) {
  Context *c = change->f->c;
  StmtList changed = {0};
  FOR_EACH (s, stmts_transform_exprs(c, list, change_access, (void *)change)) {
    ExprList expressions = exprs_substitute(c, stmt_expressions(c, s), from, to);
    if (change->factor) expressions = simplify_all(c, facts, expressions);
    PUSH(c, changed, stmt_rebuild(c, s, expressions, (BodyList){0}));
  }
  return changed;
}

static const Stmt *change_block(const Change *change, const Block *old) {
  Context *c = change->f->c;
  Block block = *old;
  block.axes = (AxisList){0};
  ExprList from = {0}, to = {0};
  FOR_RANGE (i, old->axes.count) {
    Axis axis = old->axes.items[i];
    Fate fate = fate_of(change, old, i);
    PUSH(c, from, axis.variable);
    PUSH(c, to, fate == DROPPED ? expr_index(c, 0) : axis.variable);
    if (fate == SPLIT) {
      Namer names = kernel_namer(c, change->f->kernel);
      Axis group = axis;
      group.variable = expr_index_variable(c, namer_fresh(c, &names, "group"));
      axis.extent = expr_index(c, change->factor);
      group.extent = expr_floor_div(c, group.extent, axis.extent);
      LAST(to) = expr_add(c, expr_mul(c, group.variable, axis.extent), axis.variable);
      PUSH(c, block.axes, group);
    }
    if (fate == WIDENED) axis.extent = widened(change, axis.extent);
    // A reduction keeps a loop to put its init before.
    bool last_reduction = axis.reduces && i == old->axes.count - 1 && !block_reduces(&block);
    if (fate != DROPPED || last_reduction) PUSH(c, block.axes, axis);
  }
  const Facts *facts = block_facts(c, symbols_facts(c, change->f->kernel->sizes), &block);
  block.init = change_statements(change, old->init, facts, from, to);
  block.body = change_statements(change, old->body, facts, from, to);
  return block_nest_where(c, block, expr_substitute(c, block_condition(c, old), from, to));
}

static const Kernel *apply(Change change) {
  const Families *f = change.f;
  Context *c = f->c;
  FOR_EACH (buffer, f->buffers) PUSH(c, change.buffers, change_buffer(&change, buffer));
  Kernel kernel = *f->kernel;
  kernel.parameters = LIST_COPY(c, kernel.parameters);
  kernel.body = (StmtList){0};
  FOR_RANGE (i, change.buffers.count) {
    if (i < kernel.parameters.count)
      kernel.parameters.items[i].buffer = change.buffers.items[i];
    else
      PUSH(c, kernel.body, stmt_allocate(c, change.buffers.items[i], NULL));
  }
  FOR_EACH (block, f->blocks) PUSH(c, kernel.body, change_block(&change, block));
  return CLONE(c, &kernel);
}

static bool can_merge(const Families *f, int outer, int inner) {
  FOR_RANGE (i, f->members.count) {
    Member member = f->members.items[i];
    int family = family_of(f, i);
    if ((family == outer || family == inner) && (member.indexed_oddly || member.used_oddly))
      return false;
  }
  FOR_EACH (block, f->blocks) {
    int a = position_in(f, block, block->axes.count, outer);
    int b = position_in(f, block, block->axes.count, inner);
    if (a == -1 && b == -1) continue;
    if (a < 0 || b < 0 || block->axes.items[a].reduces != block->axes.items[b].reduces)
      return false;
    // Only a sum or the like may take its terms in another order.
    ExprKind combiner;
    if (block->axes.items[a].reduces && b != a + 1 && !block_term(f->c, block, &combiner))
      return false;
  }
  FOR_EACH (buffer, f->buffers) {
    int a = position_in(f, buffer, buffer->shape.count, outer);
    int b = position_in(f, buffer, buffer->shape.count, inner);
    if (a == -1 && b == -1) continue;
    if (a < 0 || b < 0 ||
        buffer->strides.items[a] !=
            expr_mul(f->c, buffer->strides.items[b], buffer->shape.items[b]))
      return false;
  }
  return true;
}

static bool find_merge(const Families *f, Change *change) {
  FOR_EACH (block, f->blocks)
    FOR_RANGE (i, block->axes.count)
      FOR_RANGE (j, block->axes.count) {
        *change = (Change){f, family_of(f, member_of(f, block, i)),
                           .inner = family_of(f, member_of(f, block, j))};
        if (change->outer != change->inner && can_merge(f, change->outer, change->inner))
          return true;
      }
  return false;
}

static bool has_room_to_split(const Families *f) {
  FOR_EACH (buffer, f->buffers)
    if (2 * buffer->shape.count > MAX_RANK) return false;
  return true;
}

static bool find_split(const Families *f, Change *change) {
  FOR_EACH (block, f->blocks)
    FOR_EACH (quotient, stmts_find_exprs(f->c, block->body, EXPR_FLOOR_DIV)) {
      const Axis *axis = block_axis(block, quotient->left);
      if (block_switches(f->c, block).count) break; // its rule splits it, evenly or not
      if (!axis || !expr_is_constant(axis->extent) || !expr_is_constant(quotient->right)) continue;
      int64_t extent = axis->extent->constant.integer, factor = quotient->right->constant.integer;
      if (extent <= factor || extent % factor || !has_room_to_split(f)) continue;
      int member = member_of(f, block, (int)(axis - block->axes.items));
      *change = (Change){f, -1, family_of(f, member), .factor = factor};
      return true;
    }
  return false;
}

static const Kernel *run(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Families f = find_families(c, kernel);
  if (kernel->trace || !f.blocks.count) return kernel;
  Change change = {&f, -1, .inner = -1};
  do f = find_families(c, apply(change));
  while (find_split(&f, &change) || find_merge(&f, &change));
  return f.kernel;
}

const Pass pass_merge_axes = {
    .name = "merge-axes",
    .summary = "Leaves each kernel with its essential axes",
    .level = 1,
    .on_kernel = run,
};
