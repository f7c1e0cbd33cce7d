// Gives a device kernel 32-bit indices where none can exceed them. A GPU has no wider registers,
// so these halve the cost of each address. Where that rests on the sizes, the host checks them.
//
//   @kernel(on_device=True)                 @kernel(on_device=True, narrow=True)
//   def f(x: float32[n, 64]):       ->      def f(x: float32[n, 64]):
//       for b in bind(..., n): ...              assert 64*float64(n) + 64 <= 2147483647, "..."
//
// A kernel keeps 64 bits if an index comes from data, or if its sizes' ranges need them.
#include <math.h>

#include "base/integer.h"
#include "loop/passes.h"
#include "text/text.h"

enum { MOST_TERMS = 48 };

// A bound on a magnitude is a sum of such terms. It is in float64, so that the check cannot wrap.
typedef struct Summand {
  double factor;
  const Expr *sizes; // a product of sizes and of reciprocals; or 1
  double most;       // that `sizes` can be
} Summand;

// An empty one is no bound.
typedef LIST(Summand) Bound;

typedef struct Survey {
  Map bounds;  // for each variable and each local buffer of indices
  Map meaning; // for the variables that depend on the sizes alone, how
  Map read;    // the local buffers of indices whose bounds have been relied on
  Map done;    // for the expressions of the statement at hand
  bool in_launch, is_unbounded;
  Bound all;
} Survey;

static Bound constant(Context *c, double value) {
  return LIST_OF(c, Bound, {value, expr_number(c, DTYPE_FLOAT64, 1), 1});
}

// Their sum; or else what is at least each of them.
static Bound merge(Context *c, Bound a, Bound b, bool adds) {
  if (!a.count || !b.count) return (Bound){0};
  a = LIST_COPY(c, a);
  FOR_EACH (term, b) {
    int i = 0;
    while (i < a.count && a.items[i].sizes != term.sizes) i++;
    if (i == a.count)
      PUSH(c, a, term);
    else
      a.items[i].factor =
          adds ? a.items[i].factor + term.factor : fmax(a.items[i].factor, term.factor);
  }
  return a.count > MOST_TERMS ? (Bound){0} : a;
}

static const Expr *times(Context *c, const Expr *a, const Expr *b) {
  if (expr_is(a, 1) || expr_is(b, 1)) return expr_is(a, 1) ? b : a;
  return expr_compare(a, b) < 0 ? expr_mul(c, a, b) : expr_mul(c, b, a);
}

static Bound multiply(Context *c, Bound a, Bound b) {
  if (!a.count || !b.count) return (Bound){0};
  Bound product = constant(c, 0);
  FOR_EACH (x, a)
    FOR_EACH (y, b) {
      Summand term = {x.factor * y.factor, times(c, x.sizes, y.sizes), x.most * y.most};
      if (term.factor) product = merge(c, product, LIST_OF(c, Bound, term), true);
    }
  return product;
}

// The same index in terms of the sizes; or NULL.
static const Expr *meaning(Context *c, const Survey *survey, const Expr *e) {
  ExprList variables = expr_find(c, e, EXPR_VARIABLE), meanings = {0};
  if (!expr_is_pure(e) || e->lanes > 1) return NULL;
  FOR_EACH (variable, variables) {
    PUSH(c, meanings, map_get(&survey->meaning, variable));
    if (!LAST(meanings)) return NULL;
  }
  return expr_substitute(c, e, variables, meanings);
}

static Bound reciprocal(Context *c, const Survey *survey, const Expr *divisor) {
  divisor = meaning(c, survey, divisor->kind == EXPR_SPLAT ? divisor->value : divisor);
  if (!divisor) return constant(c, 1);
  if (expr_is_constant(divisor)) return constant(c, 1 / fmax((double)divisor->constant.integer, 1));
  const Expr *real = expr_cast(c, DTYPE_FLOAT64, quote(c, "max(_1, 1)", divisor));
  return LIST_OF(c, Bound, {1, quote(c, "1 / _1", real), 1});
}

static Bound recall(const Map *map, const void *key) {
  const Bound *bound = map_get(map, key);
  return bound ? *bound : (Bound){0};
}

// `of` has the bounds of its operands.
static Bound derive(Context *c, Survey *survey, const Expr *e, const Bound of[3]) {
  ExprKind kind = e->kind;
  if (kind == EXPR_CONSTANT) return constant(c, fabs((double)e->constant.integer));
  if (kind == EXPR_VARIABLE) return recall(&survey->bounds, e);
  if (kind == EXPR_LOAD) {
    map_put(c, &survey->read, e->buffer, e);
    return recall(&survey->bounds, e->buffer);
  }
  if (kind == EXPR_CAST && e->value->type == DTYPE_BOOL) return constant(c, 1);
  if (kind == EXPR_CAST && dtype_is_integer(e->value->type) && dtype_bits(e->value->type) < 32)
    return constant(c, ldexp(1, dtype_bits(e->value->type)));
  if (kind == EXPR_NEG || kind == EXPR_ABS || kind == EXPR_SPLAT || kind == EXPR_PARTIAL ||
      expr_info(kind)->flags & IS_HINT)
    return of[0];
  if (kind == EXPR_ADD || kind == EXPR_SUB) return merge(c, of[0], of[1], true);
  if (kind == EXPR_MUL) return multiply(c, of[0], of[1]);
  if (kind == EXPR_RAMP) return merge(c, of[0], multiply(c, of[1], constant(c, e->lanes)), true);
  if (kind == EXPR_REM || kind == EXPR_FLOOR_MOD) return of[1];
  if (kind == EXPR_DIV || kind == EXPR_FLOOR_DIV)
    return merge(c, multiply(c, of[0], reciprocal(c, survey, e->right)),
                 constant(c, kind == EXPR_FLOOR_DIV), true);
  if (kind == EXPR_MIN || kind == EXPR_MAX || kind == EXPR_BROADCAST)
    return merge(c, of[0], of[1], false);
  if (kind == EXPR_SELECT || kind == EXPR_CONDITIONAL || kind == EXPR_CHECKED)
    return merge(c, of[1], of[2], false);
  return (Bound){0};
}

// Anywhere but in a thread's own memory, an index has 64 bits.
static bool shows_bits(const Expr *e) {
  if (e->kind == EXPR_BITCAST) return e->value->type == DTYPE_INDEX;
  if (e->kind == EXPR_ADDRESS) return e->buffer->type == DTYPE_INDEX;
  return e->kind == EXPR_LOAD && e->type == DTYPE_INDEX && e->buffer->scope != SCOPE_LOCAL;
}

// Gives an index's bound, and notes those of all the indices that a device computes on the way.
static Bound visit(Context *c, Survey *survey, const Expr *e) {
  if (map_get(&survey->done, e)) return recall(&survey->done, e);
  ExprList operands = expr_operands(e);
  Bound of[3] = {{0}}, bound = {0};
  FOR_RANGE (i, operands.count) of[integer_min(i, 2)] = visit(c, survey, operands.items[i]);
  if (e->type == DTYPE_INDEX) {
    bound = derive(c, survey, e, of);
    if (survey->in_launch) survey->all = merge(c, survey->all, bound, false);
  }
  survey->is_unbounded |= shows_bits(e);
  map_put(c, &survey->done, e, CLONE(c, &bound));
  return bound;
}

// A store that follows a read may reach it in a later iteration, and so is not followed.
static void visit_store(Context *c, Survey *survey, const Stmt *s) {
  const Buffer *buffer = stmt_target(s)->buffer;
  Bound bound = merge(c, recall(&survey->bounds, buffer), visit(c, survey, s->store.value), false);
  survey->is_unbounded |= map_get(&survey->read, buffer) != NULL;
  map_put(c, &survey->bounds, buffer, CLONE(c, &bound));
  visit(c, survey, s->store.target);
  map_put(c, &survey->read, buffer, NULL);
}

static void bind(Context *c, Survey *survey, const Stmt *s) {
  const Expr *variable = s->kind == STMT_LOOP ? s->loop.variable : stmt_variable(s);
  if (s->kind == STMT_ALLOCATE) {
    Bound zero = s->allocate.address ? (Bound){0} : constant(c, 0);
    map_put(c, &survey->bounds, s->allocate.buffer, CLONE(c, &zero));
    map_put(c, &survey->read, s->allocate.buffer, NULL);
  }
  if (!variable || variable->type != DTYPE_INDEX) return;
  const Expr *value = s->kind == STMT_LOOP  ? s->loop.extent
                      : s->kind == STMT_LET ? s->let.value
                                            : NULL;
  Bound bound = value ? visit(c, survey, value) : (Bound){0};
  if (s->kind == STMT_LOOP && expr_is_constant(value))
    bound = constant(c, fmax((double)value->constant.integer - 1, 0));
  map_put(c, &survey->bounds, variable, CLONE(c, &bound));
  map_put(c, &survey->meaning, variable, s->kind == STMT_LET ? meaning(c, survey, value) : NULL);
}

static void visit_list(Context *c, Survey *survey, StmtList list) {
  FOR_EACH (s, list) {
    map_clear(c, &survey->done);
    if (s->kind == STMT_STORE && s->store.value->type == DTYPE_INDEX)
      visit_store(c, survey, s);
    else
      FOR_EACH (e, stmt_expressions(c, s)) visit(c, survey, e);
    survey->is_unbounded |= s->kind == STMT_ATOMIC && s->atomic.value->type == DTYPE_INDEX;
    bind(c, survey, s);
    bool was_in_launch = survey->in_launch;
    survey->in_launch |= s->kind == STMT_LOOP && s->loop.kind == LOOP_THREAD;
    FOR_EACH (body, stmt_bodies(c, s)) visit_list(c, survey, body);
    survey->in_launch = was_in_launch;
  }
}

static Bound bound_indices(Context *c, const Kernel *kernel) {
  Survey survey = {.all = constant(c, 0)};
  FOR_EACH (size, kernel->sizes) {
    double most = size.high == INT64_MAX ? INFINITY : (double)size.high;
    const Expr *magnitude = expr_cast(c, DTYPE_FLOAT64, size.variable);
    if (size.low < 0) magnitude = expr_unary(c, EXPR_ABS, magnitude);
    Bound bound = LIST_OF(c, Bound, {1, magnitude, fmax(most, -(double)size.low)});
    map_put(c, &survey.bounds, size.variable, CLONE(c, &bound));
    map_put(c, &survey.meaning, size.variable, size.variable);
  }
  visit_list(c, &survey, kernel->body);
  return survey.is_unbounded ? (Bound){0} : survey.all;
}

typedef struct Trial {
  const Kernel *kernel;
  const Expr *fits;
} Trial;

// Puts each size at the top of its range, or at a typical value where it has none.
static void try_sizes(Context *c, void *data) {
  Trial *trial = data;
  FOR_EACH (size, trial->kernel->sizes) {
    int64_t typical = integer_max(expr_estimate(c, size.variable), size.low);
    const Expr *value = expr_index(c, size.high == INT64_MAX ? typical : size.high);
    trial->fits = expr_replace(c, trial->fits, size.variable, value);
  }
}

// A product of sizes that come from data may not even fit 64 bits there.
static bool fits_as_expected(Context *c, const Kernel *kernel, const Expr *fits) {
  Trial trial = {kernel, fits};
  return attempt(c, try_sizes, &trial) && expr_is(trial.fits, true);
}

static const Stmt *check(Context *c, const Kernel *kernel, const Expr *fits) {
  Message message = {0};
  StringList parts = {0};
  FOR_EACH (size, kernel->sizes) {
    if (!expr_uses(c, fits, size.variable)) continue;
    PUSH(c, parts, format(c, "%s = {}", size.variable->name));
    PUSH(c, message.values, size.variable);
  }
  message.text =
      name_format(c,
                  "with %s, a kernel's indices may not fit 32 bits; compile with a --dim "
                  "range that reaches these sizes, or --disabled-pass narrow-indices",
                  join(c, parts, " and "));
  return stmt_assert(c, fits, message);
}

static const Kernel *narrow_indices(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (!kernel->on_device || kernel->is_narrow) return kernel;
  Bound bound = bound_indices(c, kernel);
  const Expr *sum = NULL;
  double most = 0;
  FOR_EACH (term, bound) {
    const Expr *part = times(c, expr_number(c, DTYPE_FLOAT64, term.factor), term.sizes);
    sum = sum ? expr_add(c, sum, part) : part;
    most += term.factor ? term.factor * term.most : 0;
  }
  if (!sum) return kernel;

  Kernel narrow = *kernel;
  narrow.is_narrow = true;
  if (most <= INT32_MAX) return CLONE(c, &narrow);
  const Expr *fits = expr_le(c, sum, expr_number(c, DTYPE_FLOAT64, INT32_MAX));
  if (!fits_as_expected(c, kernel, fits)) return kernel;
  narrow.body = stmt_list(c, check(c, kernel, fits));
  APPEND(c, narrow.body, kernel->body);
  return CLONE(c, &narrow);
}

const Pass pass_narrow_indices = {
    .name = "narrow-indices",
    .summary = "Gives a device's kernels 32-bit indices where they fit",
    .level = 1,
    .on_kernel = narrow_indices,
};
