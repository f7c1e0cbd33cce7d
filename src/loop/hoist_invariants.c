// Computes before a loop what does not change in it. An index is a sum, so each loop adds its own
// terms to those of the loops around it; the constant stays behind, for accesses that differ only
// in it to share the rest.
//
//   for i in range(m):                             for i in range(m):
//       for k in range(n):                             at = i*n
//           s[()] += x[i*n + k + 1]*r[()]      ->      held = r[()]
//                                                      for k in range(n):
//                                                          s[()] += x[at + k + 1]*held
//
// Data leaves only an innermost loop, and only so much of it as registers can hold. Nothing leaves
// a parallel or bound loop, where each task would have to fetch it, and no data passes a barrier.
#include "base/integer.h"
#include "ir/polynomial.h"
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

// An enclosing loop.
typedef struct Frame {
  StmtList lets; // to go before it
  Map *indices;  // those hoisted so far into the list that holds it
  Map values;    // likewise for data, which only this loop may use
  BufferList written;
  bool is_innermost, is_entered; // the second: it runs at least once
  int vectors;                   // hoisted only to be kept in registers
} Frame;

typedef struct Hoister {
  Context *c;
  Namer namer;
  int spare_vectors;
  LIST(Frame *) frames;
  int floor;  // the depth of the innermost parallel loop's body
  Map depths; // of each variable and allocation: the number of loops around its scope
} Hoister;

// Where an expression is evaluated.
typedef struct Place {
  int depth;
  bool is_guarded; // not in every iteration of the innermost loop
  Map *done;
} Place;

static int depth_of(const Hoister *h, const void *name) {
  return (int)integer_max(map_get_integer(&h->depths, name), h->floor);
}

// The least depth at which all the variables of `e` exist.
static int level_of(const Hoister *h, const Expr *e) {
  int level = h->floor;
  FOR_EACH (variable, expr_find(h->c, e, EXPR_VARIABLE))
    level = (int)integer_max(level, depth_of(h, variable));
  return level;
}

static const Expr *bind_before_loop(Hoister *h, int level, Map *known, const Expr *value,
                                    const char *wish) {
  Context *c = h->c;
  const Expr *variable = map_get(known, value);
  if (variable) return variable;
  variable = expr_variable(c, namer_fresh(c, &h->namer, wish), value->type, value->lanes);
  PUSH(c, h->frames.items[level]->lets, stmt_let(c, variable, value));
  map_put(c, known, value, variable);
  map_put_integer(c, &h->depths, variable, level);
  return variable;
}

static const Expr *hoist(Hoister *h, Place place, const Expr *e);

static const Expr *hoist_operands(Hoister *h, Place place, const Expr *e) {
  Context *c = h->c;
  ExprList operands = {0};
  FOR_EACH (operand, expr_operands(e)) {
    PUSH(c, operands, hoist(h, place, operand));
    if (e->kind == EXPR_CONDITIONAL) place = (Place){place.depth, true, NEW(c, Map)};
  }
  return expr_rebuild(c, e, operands);
}

// A term for a let at `level`, with its outer factors and the insides of its atoms further out.
static const Expr *hoist_term(Hoister *h, Place place, int level, Term term) {
  Context *c = h->c;
  if (level < place.depth) place = (Place){level, true, NEW(c, Map)};
  const Expr *outer = expr_index(c, 1), *inner = expr_index(c, term.coefficient);
  FOR_EACH (atom, polynomial_atoms(c, term.product)) {
    if (expr_is_pure(atom) && level_of(h, atom) < level)
      outer = expr_mul(c, outer, atom);
    else
      inner = expr_mul(c, inner,
                       expr_is_pure(atom) ? hoist_operands(h, place, atom) : hoist(h, place, atom));
  }
  return expr_mul(c, hoist(h, place, outer), inner);
}

static const Expr *hoist_sum(Hoister *h, Place place, const Expr *e) {
  Context *c = h->c;
  const Expr **parts = NEW_ARRAY(c, const Expr *, place.depth + 1);
  FOR_EACH (term, polynomial_terms(c, e)) {
    if (!term.product) continue;
    int level = expr_is_pure(term.product) ? level_of(h, term.product) : place.depth;
    const Expr *part = hoist_term(h, place, level, term);
    parts[level] = parts[level] ? expr_add(c, parts[level], part) : part;
  }
  const Expr *sum = expr_index(c, 0);
  FOR_RANGE (level, place.depth + 1) {
    if (!parts[level]) continue;
    sum = expr_add(c, sum, parts[level]);
    if (level < place.depth && sum->kind != EXPR_VARIABLE && !expr_is_constant(sum))
      sum = bind_before_loop(h, level, h->frames.items[level]->indices, sum, "at");
  }
  return expr_offset(c, sum, polynomial_constant(e));
}

// Whether the C compiler has `e` at hand in any case, or must see it where it is used.
static bool stays_in_place(const Expr *e) {
  if (e->kind == EXPR_SPLAT) return stays_in_place(e->value);
  if (e->kind == EXPR_LOAD) return !e->indices.count && e->buffer->scope == SCOPE_LOCAL;
  return e->kind == EXPR_RAMP || e->kind == EXPR_ADDRESS || !expr_operands(e).count ||
         (e->type == DTYPE_BOOL && e->lanes == 1);
}

static bool can_leave_loop(Hoister *h, Place place, const Expr *e) {
  if (place.depth <= h->floor || stays_in_place(e)) return false;
  const Frame *frame = h->frames.items[place.depth - 1];
  if (!frame->is_innermost || level_of(h, e) >= place.depth) return false;
  bool is_certain = frame->is_entered && !place.is_guarded;
  if (e->holds & HOLDS_CHECK && !is_certain) return false;
  FOR_EACH (load, expr_find(h->c, e, EXPR_LOAD)) {
    if (CONTAINS(frame->written, load->buffer) || depth_of(h, load->buffer) >= place.depth)
      return false;
    if (!is_certain && !stays_in_place(load)) return false;
  }
  return true;
}

static const Expr *hoist_value(Hoister *h, Place place, const Expr *e) {
  if (!can_leave_loop(h, place, e)) return NULL;
  Frame *frame = h->frames.items[place.depth - 1];
  const Expr *known = map_get(&frame->values, e);
  if (known) return known;
  bool only_loads = e->kind == EXPR_LOAD || (e->kind == EXPR_SPLAT && e->value->kind == EXPR_LOAD);
  if (e->lanes > 1 && only_loads && frame->vectors++ >= h->spare_vectors) return NULL;
  const Expr *value = hoist(h, (Place){place.depth - 1, true, NEW(h->c, Map)}, e);
  const Expr *variable = bind_before_loop(h, place.depth - 1, &frame->values, value, "held");
  map_put(h->c, &frame->values, e, variable);
  return variable;
}

// An access that is a store's target, or that a PARTIAL narrows, is not a value by itself.
static const Expr *hoist_inside_access(Hoister *h, Place place, const Expr *e) {
  if (e->kind != EXPR_PARTIAL) return hoist_operands(h, place, e);
  const Expr *access = hoist_operands(h, place, e->access);
  return expr_binary(h->c, EXPR_PARTIAL, access, hoist(h, place, e->active));
}

static const Expr *hoist(Hoister *h, Place place, const Expr *e) {
  if (place.depth <= h->floor || !expr_operands(e).count) return e;
  const Expr *result = map_get(place.done, e);
  if (result) return result;
  bool is_sum =
      expr_is_pure(e) || e->kind == EXPR_ADD || e->kind == EXPR_SUB || e->kind == EXPR_MUL;
  if (e->type == DTYPE_INDEX && e->lanes == 1 && is_sum)
    result = hoist_sum(h, place, e);
  else if (!(result = hoist_value(h, place, e)))
    result = hoist_inside_access(h, place, e);
  map_put(h->c, place.done, e, result);
  return result;
}

static StmtList hoist_list(Hoister *h, const Facts *facts, bool is_guarded, StmtList list);

// The loop, after what has left it.
static StmtList hoist_loop(Hoister *h, const Facts *facts, Map *indices, Loop loop,
                           const Expr *extent) {
  Context *c = h->c;
  Frame frame = {.indices = indices,
                 .is_innermost = !stmts_find(c, loop.body, STMT_LOOP).count &&
                                 !stmts_find(c, loop.body, STMT_WHILE).count &&
                                 !stmts_find(c, loop.body, STMT_BARRIER).count,
                 .is_entered = prove(c, facts, expr_lt(c, expr_index(c, 0), loop.extent))};
  if (frame.is_innermost)
    FOR_EACH (target, stmts_writes(c, loop.body)) PUSH_UNIQUE(c, frame.written, target->buffer);
  int floor = h->floor;
  PUSH(c, h->frames, &frame);
  if (loop.kind != LOOP_SERIAL) h->floor = h->frames.count;
  map_put_integer(c, &h->depths, loop.variable, h->frames.count);
  StmtList body = hoist_list(h, facts_loop(c, facts, loop.variable, loop.extent), false, loop.body);
  (void)POP(h->frames);
  h->floor = floor;
  PUSH(c, frame.lets, loop_with(c, loop, extent, body));
  return frame.lets;
}

static StmtList hoist_list(Hoister *h, const Facts *facts, bool is_guarded, StmtList list) {
  Context *c = h->c;
  Place place = {h->frames.count, is_guarded, NEW(c, Map)};
  Map indices = {0};
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = take_first(&list);
    ExprList expressions = stmt_expressions(c, s);
    FOR_RANGE (i, expressions.count) {
      bool is_target = !i && (stmt_target(s) || s->kind == STMT_PREFETCH);
      expressions.items[i] =
          (is_target ? hoist_inside_access : hoist)(h, place, expressions.items[i]);
    }
    if (s->kind == STMT_LOOP) {
      APPEND(c, result, hoist_loop(h, facts, &indices, s->loop, expressions.items[0]));
      continue;
    }
    if (s->kind == STMT_LET && expressions.items[0]->kind == EXPR_VARIABLE) {
      list = stmts_substitute_one(c, list, s->let.variable, expressions.items[0]);
      continue;
    }
    if (stmt_variable(s)) map_put_integer(c, &h->depths, stmt_variable(s), place.depth);
    if (s->kind == STMT_ALLOCATE) map_put_integer(c, &h->depths, s->allocate.buffer, place.depth);
    BodyList bodies = stmt_bodies(c, s), changed = {0};
    FOR_RANGE (i, bodies.count)
      PUSH(c, changed, hoist_list(h, stmt_facts_inside(c, facts, s, i), true, bodies.items[i]));
    PUSH(c, result, stmt_rebuild(c, s, expressions, changed));
    facts = stmt_facts_after(c, facts, s);
    place.is_guarded |= stmts_break((StmtList){&s, 1, NULL});
  }
  return result;
}

static const Kernel *hoist_invariants(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Hoister h = {c, kernel_namer(c, kernel), .spare_vectors = context->target->vector_registers / 3};
  return kernel_with_body(c, kernel,
                          hoist_list(&h, symbols_facts(c, kernel->sizes), false, kernel->body));
}

const Pass pass_hoist_invariants = {
    .name = "hoist-invariants",
    .summary = "Computes before a loop what does not change in it",
    .level = 1,
    .on_kernel = hoist_invariants,
};
