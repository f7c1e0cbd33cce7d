// Generators: `sum(a[i, k] * b[k] for k in range(n))` and its like, and lists that are made of one.
#include "text/script/reader.h"

// The clauses that are still to be read.
typedef struct Generation {
  const Syntax *element;
  SyntaxList clauses;
  Iteration *consume;
  void *data;
  bool makes_list; // so that a loop of constant length is unrolled
} Generation;

static Object generate(ScriptReader *r, const void *data);

static void read_clause(ScriptReader *r, Object item, void *data) {
  const Generation *g = data;
  const Syntax *clause = g->clauses.items[0];
  Generation rest = *g;
  rest.clauses = SLICE(g->clauses, 1, g->clauses.count);
  script_assign(r, clause->left, item);
  const Expr *kept =
      clause->condition ? script_read_condition(r, clause->condition) : expr_bool(r->c, true);
  script_branch(r, clause, kept, (Arm){generate, &rest}, arm_giving(r, (Object){0}));
}

static Object generate(ScriptReader *r, const void *data) {
  const Generation *g = data;
  if (!g->clauses.count) {
    g->consume(r, script_read(r, g->element), g->data);
    return (Object){0};
  }
  const Syntax *clause = g->clauses.items[0];
  Sequence sequence = script_sequence(r, clause->right, script_read(r, clause->right));
  if (sequence.loop != LOOP_SERIAL && sequence.loop != LOOP_UNROLLED)
    syntax_fail(r->c, clause->right,
                "a generator takes its items in order; run over `range`, and "
                "let a schedule `rfactor` it");
  sequence.expands |= g->makes_list && expr_is_constant(sequence.count);
  script_descend(r, clause);
  frame_enter(r, NULL, r->frame);
  script_loop(r, clause, &sequence, script_counter_name(clause, &sequence), read_clause, (void *)g);
  frame_leave(r);
  r->depth--;
  return (Object){0};
}

typedef struct Collection {
  const Syntax *at;
  int guards;
  ObjectList items;
} Collection;

static void collect(ScriptReader *r, Object item, void *data) {
  Collection *collection = data;
  if (r->place.guards != collection->guards)
    syntax_fail(r->c, collection->at,
                "a list is made at compile time, so its loops and conditions must be known then; "
                "`compute` makes a tensor");
  PUSH(r->c, collection->items, script_pin(r, item, "item"));
}

Object script_read_comprehension(ScriptReader *r, const Syntax *generator) {
  Collection collection = {generator, r->place.guards, {0}};
  generate(r, &(Generation){generator->value, generator->items, collect, &collection, true});
  return object_list(collection.items);
}

// Terms combine as an expression for as long as there is no loop at run time, and then in a cell.
typedef struct Reduction {
  const Syntax *at;
  ExprKind combiner;
  Object total; // None before the first term of a minimum or a maximum
  int guards;
  Name key;
  const Cell *cell;
  StmtList before; // makes the cell
} Reduction;

static Object combine_numbers(ScriptReader *r, const Object *pair, const void *data) {
  const Reduction *reduction = data;
  ExprKind combiner = reduction->combiner;
  if (combiner != EXPR_AND && combiner != EXPR_OR)
    return script_binary(r, reduction->at, combiner, pair[0], pair[1]);
  return object_scalar(expr_binary(r->c, combiner, pair[0].scalar, pair[1].scalar));
}

static Object combine(ScriptReader *r, const Reduction *reduction, Object total, Object term) {
  ObjectList pair = LIST_OF(r->c, ObjectList, total, term);
  return script_map(r, reduction->at, pair, combine_numbers, reduction, (Wish){0});
}

static void start_cell(ScriptReader *r, Reduction *reduction, Object term) {
  Context *c = r->c;
  ExprKind combiner = reduction->combiner;
  NumberType type = number_type(term);
  bool counts = combiner == EXPR_ADD || combiner == EXPR_MUL;
  if (counts) number_promote((NumberType){DTYPE_INDEX, false}, type, &type);
  if (!counts && type.type == DTYPE_INDEX) type = (NumberType){DTYPE_INT64, false};
  const char *name = format(c, "partial_%s", reduction->at->value->word);
  reduction->cell = cell_create(r, &reduction->before, name, reduction->key, type);
  const Expr *element = reduction->cell->element;
  const Expr *identity = combiner == EXPR_AND || combiner == EXPR_OR
                             ? expr_bool(c, combiner == EXPR_AND)
                             : combiner_identity(c, combiner, element->type);
  PUSH(c, reduction->before, stmt_store(c, element, identity));
}

static void accumulate(ScriptReader *r, Object term, void *data) {
  Reduction *reduction = data;
  const Syntax *at = reduction->at;
  bool logical = reduction->combiner == EXPR_AND || reduction->combiner == EXPR_OR;
  bool is_unrolled = r->place.guards == reduction->guards;
  if (object_is_whole_tensor(term) && (logical || !is_unrolled))
    syntax_fail(r->c, at, "`%s` takes numbers here; write `%s(v for row in x for v in row)`",
                at->value->word, at->value->word);
  if (logical) term = object_scalar(as_truth(r, at, term));
  if (!is_unrolled || !object_is_whole_tensor(term)) term = as_number(r, at, term);
  if (is_unrolled) {
    Object total = reduction->total;
    total = total.kind == OBJECT_NONE ? term : combine(r, reduction, total, term);
    reduction->total = script_pin(r, total, "so_far");
    return;
  }
  if (!reduction->cell) start_cell(r, reduction, term);
  const Cell *cell = reduction->cell;
  cell_store(r, at, cell, combine(r, reduction, number_of(cell->element, cell->type), term));
}

static Object first_total(Context *c, ExprKind combiner) {
  if (combiner == EXPR_MIN || combiner == EXPR_MAX) return (Object){0};
  if (combiner == EXPR_ADD || combiner == EXPR_MUL) return object_integer(combiner == EXPR_MUL);
  return object_scalar(expr_bool(c, combiner == EXPR_AND));
}

static void read_terms(ScriptReader *r, const Syntax *call, Reduction *reduction) {
  Context *c = r->c;
  bool extreme = reduction->combiner == EXPR_MIN || reduction->combiner == EXPR_MAX;
  if (extreme && call->items.count > 1 && syntax_positional(call).count == call->items.count) {
    FOR_EACH (term, script_read_all(r, call->items))
      reduction->total = reduction->total.kind == OBJECT_NONE
                             ? term
                             : combine(r, reduction, reduction->total, term);
    return;
  }
  if (call->items.count > 1 && script_reduces_axes(call)) {
    reduction->total = script_read_axes_reduction(r, call, (Wish){0});
    return;
  }
  const Syntax *s = call_arguments(c, call, "items")[0];
  if (s->kind == SYNTAX_GENERATOR) {
    generate(r, &(Generation){s->value, s->items, accumulate, reduction, false});
    return;
  }
  Object items = script_read(r, s);
  if (items.kind == OBJECT_TENSOR && view_shape(items.view).count > 1 &&
      script_reduces_axes(call)) {
    reduction->total = script_reduce_axes(r, call, items, (Wish){0});
    return;
  }
  Sequence sequence = script_sequence(r, s, items);
  sequence.loop = LOOP_SERIAL;
  script_loop(r, s, &sequence, "turn", accumulate, reduction);
}

Object script_read_reduction(ScriptReader *r, const Syntax *call, ExprKind combiner) {
  Reduction reduction = {call, combiner, first_total(r->c, combiner), r->place.guards,
                         .key = script_key(r, call, "total")};
  int mark = r->body.count;
  read_terms(r, call, &reduction);
  if (!reduction.cell && reduction.total.kind == OBJECT_NONE)
    syntax_fail(r->c, call, "`%s` is given nothing", call->value->word);
  if (!reduction.cell) return reduction.total;
  script_insert(r, mark, reduction.before);
  Object total = number_of(reduction.cell->element, reduction.cell->type);
  if (objects_same(reduction.total, first_total(r->c, combiner))) return total;
  return combine(r, &reduction, reduction.total, total);
}
