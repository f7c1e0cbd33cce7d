// Works out a small result's elements at compile time, as expressions over the symbols, by
// substituting into its blocks. This is what makes arithmetic on shapes vanish:
//
//   Shape(x)             [int64(batch), int64(seq), int64(384)]
//   Gather(that, 1)      int64(seq)
//   Div(that, 2)         int64(seq // 2)
#include <math.h>

#include "ir/floats.h"
#include "ops/definition.h"

// Bounds on the work for one result, in instances of blocks, and on the nodes of one element.
enum { MOST_STEPS = 16 * MAX_KNOWN_ELEMENTS, LARGEST_ELEMENT = 256 };

typedef struct Evaluation {
  Definition *d;
  Map values; // of the expressions seen so far
  Map stored; // the elements that scripts have stored
  int steps;
  int open_branches; // conditionals around the expression that could not be decided
} Evaluation;

// NULL stands for unknown.
static const Expr *evaluate(Evaluation *v, const Expr *e);

// The number of elements, or -1 if the shape is not constant.
static int64_t constant_count(Context *c, ExprList shape) {
  FOR_EACH (size, shape)
    if (!expr_is_constant(size)) return -1;
  return expr_product(c, shape)->constant.integer;
}

// Runs one instance of a block's stores. `values` holds what their targets hold.
static bool run_stores(Evaluation *v, StmtList stores, ExprList variables, ExprList indices,
                       ExprList *values) {
  Context *c = v->d->c;
  if (++v->steps > MOST_STEPS) return false;
  ExprList targets = {0}, next = {0};
  FOR_RANGE (i, values->count) PUSH(c, targets, stores.items[i]->store.target);
  FOR_EACH (store, stores) {
    const Expr *value = expr_substitute(c, store->store.value, targets, *values);
    value = evaluate(v, expr_substitute(c, value, variables, indices));
    if (!value) return false;
    PUSH(c, next, value);
  }
  *values = next;
  return true;
}

static bool run_store(Evaluation *v, const Stmt *s) {
  Context *c = v->d->c;
  const Expr *value = evaluate(v, s->store.value), *target = s->store.target;
  if (!value || constant_count(c, target->indices) < 0) return false;
  if (map_get(&v->stored, target)) v->values = (Map){0}; // they may rest on what it held
  map_put(c, &v->stored, target, value);
  return true;
}

// Follows a script as far as it has only loops of constant extent, lets and stores.
static bool run_script(Evaluation *v, StmtList body) {
  Context *c = v->d->c;
  FOR_RANGE (position, body.count) {
    const Stmt *s = body.items[position];
    if (++v->steps > MOST_STEPS) return false;
    if (s->kind == STMT_LET) {
      const Expr *value = evaluate(v, s->let.value);
      StmtList rest = SLICE(body, position + 1, body.count);
      return value && run_script(v, stmts_substitute_one(c, rest, s->let.variable, value));
    }
    if (s->kind == STMT_STORE) {
      if (!run_store(v, s)) return false;
      continue;
    }
    if (s->kind != STMT_LOOP || !expr_is_constant(s->loop.extent)) return false;
    ExprList variable = LIST_OF(c, ExprList, s->loop.variable);
    for (int64_t i = 0; i < s->loop.extent->constant.integer; i++) {
      ExprList index = LIST_OF(c, ExprList, expr_index(c, i));
      if (!run_script(v, stmts_substitute(c, s->loop.body, variable, index))) return false;
    }
  }
  return true;
}

static const Expr *run_block(Evaluation *v, Block block, const Expr *load) {
  Context *c = v->d->c;
  if (block.opaque)
    return map_get(&v->stored, load) || run_script(v, block.body) ? map_get(&v->stored, load)
                                                                  : NULL;
  ExprList variables = {0}, reduced = {0}, values = {0};
  FOR_EACH (axis, block.axes) {
    PUSH(c, variables, axis.variable);
    if (axis.reduces) PUSH(c, reduced, axis.extent);
  }
  int64_t count = constant_count(c, reduced);
  if (count < 0 || count > MOST_STEPS) return NULL;
  FOR_EACH (store, block.init) PUSH(c, values, store->store.value);
  FOR_RANGE (step, count) {
    ExprList indices = exprs_join(c, load->indices, shape_indices(c, reduced, step));
    if (!run_stores(v, block.body, variables, indices, &values)) return NULL;
  }
  FOR_RANGE (i, values.count)
    if (block.body.items[i]->store.target->buffer == load->buffer) return values.items[i];
  return NULL;
}

static const Expr *evaluate_load(Evaluation *v, const Expr *load) {
  Definition *d = v->d;
  const Buffer *buffer = load->buffer;
  FOR_RANGE (axis, buffer->shape.count) {
    const Expr *index = load->indices.items[axis];
    if (!expr_is_constant(index)) return NULL;
    if (!prove(d->c, d->facts, expr_within(d->c, index, buffer->shape.items[axis]))) return NULL;
  }
  int64_t writer = map_get_integer(&d->writers, buffer);
  const Type *type = map_get(&d->types, buffer);
  if (writer && !type) return run_block(v, d->blocks.items[writer - 1], load);
  if (!type) type = d->arguments.items[INDEX_OF(d->inputs, buffer)]->type;
  if (!type->known) return NULL;
  return type->elements.items[buffer_offset(d->c, buffer, load->indices)->constant.integer];
}

static const Expr *evaluate_choice(Evaluation *v, const Expr *e) {
  const Expr *condition = evaluate(v, e->condition);
  if (!condition) return NULL;
  if (expr_is_constant(condition))
    return evaluate(v, expr_is(condition, true) ? e->then : e->otherwise);
  v->open_branches++;
  const Expr *then = evaluate(v, e->then);
  const Expr *otherwise = then ? evaluate(v, e->otherwise) : NULL;
  v->open_branches--;
  return otherwise ? expr_ternary(v->d->c, EXPR_SELECT, condition, then, otherwise) : NULL;
}

// A check on known elements is a requirement on the symbols.
static const Expr *evaluate_check(Evaluation *v, const Expr *e) {
  Definition *d = v->d;
  const Expr *condition = evaluate(v, e->condition);
  const Expr *value = condition ? evaluate(v, e->then) : NULL;
  if (!value || (v->open_branches && !expr_is(condition, true))) return NULL;
  require_that(d, condition, fault_message(d->c, d->faults.items[e->check], value));
  return value;
}

static bool is_size(Definition *d, const Expr *e) {
  bool plain = expr_is_constant(e) || (e->kind == EXPR_CAST && e->value->type == DTYPE_INDEX);
  return e->type == DTYPE_INT64 && plain &&
         prove_nonnegative(d->c, d->facts, expr_cast(d->c, DTYPE_INDEX, e));
}

// Every kind of division is the same on sizes, and indices know only the floor.
static const Expr *divide_as_sizes(Definition *d, const Expr *e) {
  Context *c = d->c;
  bool quotient = e->kind == EXPR_DIV || e->kind == EXPR_FLOOR_DIV;
  if (!quotient && e->kind != EXPR_REM && e->kind != EXPR_FLOOR_MOD) return e;
  if (!is_size(d, e->left) || !is_size(d, e->right)) return e;
  const Expr *left = expr_cast(c, DTYPE_INDEX, e->left),
             *right = expr_cast(c, DTYPE_INDEX, e->right);
  return expr_cast(c, e->type,
                   expr_binary(c, quotient ? EXPR_FLOOR_DIV : EXPR_FLOOR_MOD, left, right));
}

static const Expr *evaluate_node(Evaluation *v, const Expr *e) {
  Context *c = v->d->c;
  if (e->kind == EXPR_CONDITIONAL || e->kind == EXPR_SELECT) return evaluate_choice(v, e);
  if (e->kind == EXPR_CHECKED) return evaluate_check(v, e);
  ExprList operands = {0};
  FOR_EACH (operand, expr_operands(e)) {
    PUSH(c, operands, evaluate(v, operand));
    if (!LAST(operands)) return NULL;
  }
  e = expr_rebuild(c, e, operands);
  return e->kind == EXPR_LOAD ? evaluate_load(v, e) : divide_as_sizes(v->d, e);
}

static const Expr *evaluate(Evaluation *v, const Expr *e) {
  if (e->kind == EXPR_CONSTANT || e->kind == EXPR_VARIABLE) return e;
  const Expr *value = map_get(&v->values, e);
  if (value) return value;
  value = evaluate_node(v, e);
  if (!value || value->size > LARGEST_ELEMENT) return NULL;
  value = simplify(v->d->c, v->d->facts, value);
  map_put(v->d->c, &v->values, e, value);
  return value;
}

bool known_elements(Definition *d, const Buffer *result, ExprList *elements) {
  Context *c = d->c;
  int64_t count = constant_count(c, result->shape);
  if (count < 0 || count > MAX_KNOWN_ELEMENTS) return false;
  Evaluation v = {.d = d};
  FOR_RANGE (i, count) {
    PUSH(c, *elements, evaluate(&v, expr_load(c, result, shape_indices(c, result->shape, i))));
    if (!LAST(*elements)) return false;
  }
  return true;
}

// The greatest magnitude up to which a type holds every whole number.
static int64_t exact_limit(DType type) {
  if (dtype_is_narrow(type))
    return (int64_t)fmin(2 << float_format(type).fraction_bits, float_largest(type));
  if (dtype_is_float(type)) return type == DTYPE_FLOAT32 ? 1 << 24 : LARGEST_SIZE;
  return dtype_bits(type) == 64 ? LARGEST_SIZE : ((int64_t)1 << (dtype_bits(type) - 1)) - 1;
}

// Exporters compute sizes in int32 and float32 too. That is arithmetic on indices as long as every
// step fits its type, which is then required.
static const Expr *see_through(Definition *d, const Expr *e) {
  if (e->kind == EXPR_CAST) return known_size(d, e->value);
  if (e->kind == EXPR_FLOOR || e->kind == EXPR_CEIL) return known_size(d, e->value);
  bool algebraic = e->kind == EXPR_ADD || e->kind == EXPR_SUB || e->kind == EXPR_MUL ||
                   e->kind == EXPR_MIN || e->kind == EXPR_MAX;
  const Expr *left = algebraic ? known_size(d, e->left) : NULL;
  const Expr *right = left ? known_size(d, e->right) : NULL;
  return right ? expr_binary(d->c, e->kind, left, right) : NULL;
}

const Expr *known_size(Definition *d, const Expr *element) {
  Context *c = d->c;
  DType type = element->type;
  bool real = dtype_is_float(type);
  if (real && expr_is_constant(element)) {
    double value = element->constant.real;
    return value == floor(value) && fabs(value) <= (double)LARGEST_SIZE
               ? expr_index(c, (int64_t)value)
               : NULL;
  }
  const Expr *size = real || dtype_class(type) == CLASS_SIGNED ? see_through(d, element) : NULL;
  if (!size) return real ? NULL : expr_cast(c, DTYPE_INDEX, element);
  if (dtype_bits(type) < 64)
    require(d, quote(c, "-_2 <= _1 and _1 <= _2", size, expr_index(c, exact_limit(type))),
            format(c, "the size {} is computed in %s, which cannot hold it", dtype_name(type)),
            size);
  return simplify(c, d->facts, size);
}
