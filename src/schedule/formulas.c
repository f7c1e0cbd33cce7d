// Reads the formulas in a trace: its numbers, its conditions and its maps of indices.
#include "schedule/steps.h"
#include "text/reader.h"

// `w.shape` is read as a buffer of indices, whose elements are then put in.
typedef struct Shapes {
  ExprList elements, extents;
} Shapes;

static void offer_shape(Names *names, Shapes *shapes, const Buffer *buffer) {
  Context *c = names->c;
  ExprList rank = LIST_OF(c, ExprList, expr_index(c, buffer->shape.count));
  const Buffer *shape =
      buffer_make(c, (Buffer){format(c, "%s.shape", buffer->name), DTYPE_INDEX, .shape = rank});
  map_put(c, &names->buffers, shape->name, shape);
  FOR_RANGE (i, buffer->shape.count)
    PUSH(c, shapes->elements, expr_load(c, shape, LIST_OF(c, ExprList, expr_index(c, i))));
  APPEND(c, shapes->extents, buffer->shape);
}

static void offer_number(Names *names, const char *name, int64_t number) {
  map_put(names->c, &names->variables, name_of(names->c, name), expr_index(names->c, number));
}

const Syntax *step_choice(const Syntax *syntax) {
  return syntax_is_call(syntax, "choose") && syntax->items.count == 3 ? LAST(syntax->items)
                                                                      : syntax;
}

const Expr *step_formula(Schedule *s, const Syntax *syntax, DType type, ExprList variables) {
  Context *c = s->c;
  Names names = {c, .listed = variables, .variables = map_copy(c, &s->numbers)};
  FOR_EACH (size, s->kernel->sizes)
    if (!map_get(&s->numbers, size.variable->name))
      map_put(c, &names.variables, size.variable->name, size.variable);
  offer_number(&names, "target.lanes", target_lanes(s->target, dtype_bytes(DTYPE_FLOAT32)));
  offer_number(&names, "target.registers", s->target->vector_registers);
  Shapes shapes = {0};
  FOR_EACH (parameter, s->kernel->parameters) offer_shape(&names, &shapes, parameter.buffer);
  FOR_EACH (each, stmts_find(c, s->kernel->body, STMT_ALLOCATE))
    offer_shape(&names, &shapes, each->allocate.buffer);

  const Expr *e = read_typed(&names, step_choice(syntax), type, 1);
  e = expr_substitute(c, e, shapes.elements, shapes.extents);
  if (e->holds & ~(HOLDS_DIVISION | HOLDS_SELECT))
    syntax_fail(c, syntax, "expected arithmetic on numbers, sizes and extents such as x.shape[0]");
  return e;
}
