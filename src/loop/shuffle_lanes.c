// Replaces strided accesses, which go lane by lane, by contiguous ones and shuffles. Accesses that
// start at neighbouring elements are the columns of a matrix whose rows lie a stride apart. If the
// stride is a small power of two, the rows are taken several to a vector; otherwise each row is a
// vector, and the matrix is transposed in registers.
//
//   y[ramp(0, 2, 4)] = a                  y[ramp(0, 1, 4)] = zip_low(a, b)
//   y[ramp(1, 2, 4)] = b           ->     y[ramp(4, 1, 4)] = zip_high(a, b)
#include "base/integer.h"
#include "loop/passes.h"
#include "loop/statements.h"

// A lone column is worth its shuffles up to this stride.
enum { LONGEST_LONE_STRIDE = 4 };

typedef struct Matrix {
  const Buffer *buffer; // NULL if the access is no column
  const Expr *corner, *stride;
  int lanes, rows, columns;
} Matrix;

static Matrix column_at(const Expr *access) {
  const Expr *load = access->kind == EXPR_PARTIAL ? access->access : access;
  if (load->kind != EXPR_LOAD || load->indices.count != 1) return (Matrix){0};
  const Expr *index = load->indices.items[0];
  if (index->kind != EXPR_RAMP || expr_is(index->stride, 1) || !expr_is_pure(index) ||
      load->lanes & (load->lanes - 1))
    return (Matrix){0};
  int64_t rows = load->lanes;
  if (access != load)
    rows = expr_is_constant(access->active) ? access->active->constant.integer : 0;
  if (rows < 2) return (Matrix){0};
  return (Matrix){load->buffer, index->base, index->stride, load->lanes, (int)rows, 1};
}

static const Expr *access_to(Context *c, Matrix m, const Expr *first, const Expr *stride,
                             int count) {
  const Expr *load =
      expr_load(c, m.buffer, LIST_OF(c, ExprList, expr_ramp(c, first, stride, m.lanes)));
  return expr_binary(c, EXPR_PARTIAL, load, expr_index(c, count));
}

static const Expr *column(Context *c, Matrix m, int number) {
  return access_to(c, m, expr_offset(c, m.corner, number), m.stride, m.rows);
}

// The stride, if several rows share a vector; else 0.
static int short_stride(Matrix m) {
  int64_t stride = expr_is_constant(m.stride) ? m.stride->constant.integer : 0;
  return stride > 1 && stride < m.lanes && !(stride & (stride - 1)) ? (int)stride : 0;
}

static int most_columns(Matrix m) { return short_stride(m) ? short_stride(m) : m.lanes; }

// The contiguous accesses that cover the matrix, with NULL for those beyond its end.
static ExprList cover(Context *c, Matrix m) {
  ExprList accesses = {0};
  int stride = short_stride(m), end = (m.rows - 1) * stride + m.columns;
  FOR_RANGE (i, most_columns(m)) {
    const Expr *offset = stride ? expr_index(c, (int64_t)i * m.lanes) : expr_scale(c, m.stride, i);
    int count = stride ? end - i * m.lanes : i < m.rows ? m.columns : 0;
    const Expr *first = expr_add(c, m.corner, offset);
    PUSH(c, accesses, count > 0 ? access_to(c, m, first, expr_index(c, 1), count) : NULL);
  }
  return accesses;
}

// NULL is a vector whose lanes do not matter.
static const Expr *shuffle(Context *c, ExprKind kind, const Expr *left, const Expr *right) {
  if (!left && !right) return NULL;
  return expr_binary(c, kind, left ? left : right, right ? right : left);
}

// Zips the first half of all the lanes with the second, or undoes that.
static ExprList riffle(Context *c, ExprList vectors, bool undo) {
  const Expr *const *old = vectors.items;
  vectors = LIST_COPY(c, vectors);
  for (int i = 0, pair = 0, half = vectors.count / 2; i < half; i++, pair += 2) {
    if (undo) {
      vectors.items[i] = shuffle(c, EXPR_EVEN_LANES, old[pair], old[pair + 1]);
      vectors.items[half + i] = shuffle(c, EXPR_ODD_LANES, old[pair], old[pair + 1]);
    } else {
      vectors.items[pair] = shuffle(c, EXPR_ZIP_LOW, old[i], old[half + i]);
      vectors.items[pair + 1] = shuffle(c, EXPR_ZIP_HIGH, old[i], old[half + i]);
    }
  }
  return vectors;
}

// Deals one lane of each vector in turn into as many vectors, or undoes that. With a vector for
// each lane, both are a transposition: zips cost less where few results are wanted, and unzips
// where few operands are given.
static ExprList interleave(Context *c, ExprList vectors, bool undo) {
  for (int run = 1; run < vectors.count; run *= 2) vectors = riffle(c, vectors, undo);
  return vectors;
}

// The columns that are read whenever `e` is evaluated.
static void collect_columns(Context *c, const Expr *e, Map *seen, ExprList *columns) {
  if (!(e->holds & HOLDS_LOAD) || e->kind == EXPR_CONDITIONAL || map_get(seen, e)) return;
  map_put(c, seen, e, e);
  if (column_at(e).buffer) PUSH(c, *columns, e);
  if (e->kind == EXPR_PARTIAL) return;
  FOR_EACH (operand, expr_operands(e)) collect_columns(c, operand, seen, columns);
}

// The lanes beyond a partial load's rows read as 0, as the load's own did.
static void read_columns(Context *c, Matrix m, Map *replacements) {
  ExprList vectors = cover(c, m);
  const Expr *zero = expr_splat(c, expr_integer(c, m.buffer->type, 0), m.lanes);
  FOR_RANGE (i, vectors.count)
    if (!vectors.items[i]) vectors.items[i] = zero;
  vectors = interleave(c, vectors, short_stride(m));
  EXPECT(c, vectors.count);
  FOR_RANGE (i, m.columns) map_put(c, replacements, column(c, m, i), vectors.items[i]);
}

// From the top down, so that a load under a PARTIAL is not taken for a whole one.
static const Expr *replace_columns(Context *c, const Expr *e, Map *replacements) {
  const Expr *known = map_get(replacements, e);
  if (known || !(e->holds & HOLDS_LOAD) || e->kind == EXPR_PARTIAL) return known ? known : e;
  ExprList operands = {0};
  FOR_EACH (operand, expr_operands(e)) PUSH(c, operands, replace_columns(c, operand, replacements));
  map_put(c, replacements, e, known = expr_rebuild(c, e, operands));
  return known;
}

static const Expr *value_of(const Stmt *s) {
  return s->kind == STMT_LET ? s->let.value : s->store.value;
}

// `run` is lets and stores.
static StmtList shuffle_loads(Context *c, StmtList run) {
  ExprList columns = {0};
  Map seen = {0}, replacements = {0};
  FOR_EACH (s, run) collect_columns(c, value_of(s), &seen, &columns);
  if (!columns.count) return run;
  BufferList written = {0};
  FOR_EACH (target, stmts_writes(c, run)) PUSH_UNIQUE(c, written, target->buffer);
  FOR_EACH (first, columns) {
    Matrix m = column_at(first);
    if (map_get(&replacements, first) || CONTAINS(written, m.buffer)) continue;
    // The emitter has a shorter way to every third element.
    if (expr_is(m.stride, 3) && m.rows == m.lanes) continue;
    while (m.columns < most_columns(m) && CONTAINS(columns, column(c, m, m.columns))) m.columns++;
    if (m.columns > 1 || (short_stride(m) && short_stride(m) <= LONGEST_LONE_STRIDE))
      read_columns(c, m, &replacements);
  }
  StmtList result = {0};
  FOR_EACH (s, run) {
    const Expr *value = replace_columns(c, value_of(s), &replacements);
    PUSH(c, result,
         s->kind == STMT_LET ? stmt_let(c, s->let.variable, value)
                             : stmt_store(c, s->store.target, value));
  }
  return result;
}

static bool reads_buffer(Context *c, const Stmt *s, const Buffer *buffer) {
  FOR_EACH (load, expr_find(c, value_of(s), EXPR_LOAD))
    if (load->buffer == buffer) return true;
  return false;
}

// The stores from the first of `run` on that fill one column after another, with the lets between
// them; or nothing, if they are better left as they are.
static StmtList find_stored_matrix(Context *c, const Facts *facts, StmtList run, Matrix *m) {
  *m = run.items[0]->kind == STMT_STORE ? column_at(run.items[0]->store.target) : (Matrix){0};
  if (!m->buffer) return (StmtList){0};
  int end = 1;
  for (int i = 1; i < run.count && m->columns < most_columns(*m); i++) {
    const Stmt *s = run.items[i];
    if (reads_buffer(c, s, m->buffer)) break;
    if (s->kind == STMT_LET) continue;
    if (s->store.target != column(c, *m, m->columns)) break;
    m->columns++;
    end = i + 1;
  }
  // A vector of several rows cannot leave gaps, and rows must not overlap.
  bool fits = short_stride(*m) ? m->columns == short_stride(*m)
                               : prove(c, facts, expr_le(c, expr_index(c, m->columns), m->stride));
  return SLICE(run, 0, m->columns > 1 && fits ? end : 0);
}

// Undoing a riffle of 6L lanes halves each position, modulo 6L - 1. Dividing by 2L that way takes
// lane i of the column that starts at 2Lk to 3i + k.
static ExprList interleave_thirds(Context *c, ExprList columns, int lanes) {
  ExprList vectors = {0};
  FOR_EACH (values, columns) APPEND(c, vectors, LIST_OF(c, ExprList, values, NULL));
  for (int run = 1; run < 2 * lanes; run *= 2) vectors = riffle(c, vectors, true);
  return vectors;
}

static StmtList store_columns(Context *c, Namer *namer, Matrix m, StmtList statements) {
  StmtList result = {0};
  ExprList vectors = {0}, targets = cover(c, m);
  FOR_EACH (s, statements) {
    if (s->kind == STMT_STORE) {
      PUSH(c, vectors, expr_variable(c, namer_fresh(c, namer, "column"), m.buffer->type, m.lanes));
      s = stmt_let(c, LAST(vectors), expr_splat(c, s->store.value, m.lanes));
    }
    PUSH(c, result, s);
  }
  if (expr_is(m.stride, 3) && m.columns == 3 && m.rows == m.lanes) {
    vectors = interleave_thirds(c, vectors, m.lanes);
    targets = (ExprList){0};
    FOR_RANGE (i, m.columns)
      PUSH(c, targets,
           access_to(c, m, expr_offset(c, m.corner, (int64_t)i * m.lanes), expr_index(c, 1),
                     m.lanes));
  } else {
    while (vectors.count < targets.count) PUSH(c, vectors, NULL);
    vectors = interleave(c, vectors, !short_stride(m));
  }
  EXPECT(c, vectors.items);
  FOR_RANGE (i, targets.count)
    if (targets.items[i]) PUSH(c, result, stmt_store(c, targets.items[i], vectors.items[i]));
  return result;
}

static StmtList shuffle_stores(Context *c, const Facts *facts, StmtList run, Namer *namer) {
  StmtList result = {0};
  while (run.count) {
    Matrix m;
    StmtList statements = find_stored_matrix(c, facts, run, &m);
    if (statements.count)
      APPEND(c, result, store_columns(c, namer, m, statements));
    else
      PUSH(c, result, run.items[0]);
    run = SLICE(run, (int)integer_max(statements.count, 1), run.count);
  }
  return result;
}

static StmtList shuffle_list(Context *c, const Facts *facts, StmtList list, void *namer) {
  StmtList result = {0};
  while (list.count) {
    int end = 0;
    while (end < list.count &&
           (list.items[end]->kind == STMT_LET || list.items[end]->kind == STMT_STORE))
      end++;
    APPEND(c, result, shuffle_stores(c, facts, shuffle_loads(c, SLICE(list, 0, end)), namer));
    list = SLICE(list, end, list.count);
    if (list.count)
      PUSH(c, result, change_bodies(c, facts, take_first(&list), shuffle_list, namer));
  }
  return result;
}

static const Kernel *shuffle_lanes(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Namer namer = kernel_namer(c, kernel);
  const Facts *facts = symbols_facts(c, kernel->sizes);
  return kernel_with_body(c, kernel, shuffle_list(c, facts, kernel->body, &namer));
}

const Pass pass_shuffle_lanes = {
    .name = "shuffle-lanes",
    .summary = "Replaces strided accesses by contiguous ones and shuffles",
    .level = 2,
    .on_kernel = shuffle_lanes,
};
