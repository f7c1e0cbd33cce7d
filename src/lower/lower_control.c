// An `if` and a loop in a host function. Each region is a host function of its own.
//
// A loop copies nothing between iterations. The first reads the first values where they are and
// writes the results' memory; later ones go back and forth between that and a spare place:
//
//   trips[()] = 0
//   for trip in range(count):
//       if trips[()] == 0:        body(trips, first, result)
//       elif trips[()] & 1 == 1:  body(trips, result, spare)
//       else:                     body(trips, spare, result)
//       trips[()] = trips[()] + 1
//   if trips[()] == 0:        copy(first, result)
//   elif trips[()] & 1 == 0:  copy(spare, result)
//
// The body also gets the address of row `trips[()]` in each tensor that is scanned or stacked.
#include "lower/host.h"
#include "lower/storage.h"

// Where a loop's carried values are: before the first iteration, after an odd number of them, and
// after an even number.
enum { AT_FIRST, AT_RESULT, AT_SPARE, PLACES };

typedef struct HostLoop {
  const Expr *trips_address, *trips;
  ExprList places[PLACES];
  const Expr *fresh, *odd; // which of them holds
} HostLoop;

// Names the element at `address`, and returns a load of it.
static const Expr *name_element(Host *host, const char *name, DType type, const Expr *address,
                                StmtList *list) {
  Context *c = host->b->c;
  const Buffer *cell =
      buffer_make(c, (Buffer){.name = namer_fresh(c, &host->names, name), .type = type});
  PUSH(c, *list, stmt_allocate(c, cell, address));
  return expr_load(c, cell, (ExprList){0});
}

// NULL for a loop without a count.
static const Expr *decider(Host *host, const Binding *control, StmtList *list) {
  const Value *tensor = control_tensor(control);
  if (!tensor) return control->control.expression;
  Context *c = host->b->c;
  bool is_loop = control->kind == BINDING_LOOP;
  const Expr *address = host_address(host, tensor, SIDE_HOST);
  const Expr *element =
      name_element(host, is_loop ? "count" : "condition", tensor->type->element, address, list);
  if (element->type == DTYPE_UINT64)
    element = expr_min(c, element, expr_integer(c, DTYPE_UINT64, INT64_MAX));
  return is_loop ? expr_cast(c, DTYPE_INDEX, element) : element;
}

StmtList host_branch(Host *host, const Binding *branch) {
  Context *c = host->b->c;
  StmtList list = {0}, sides[2];
  const Expr *condition = decider(host, branch, &list);
  FOR_RANGE (i, 2) {
    const Kernel *side =
        host_of_region(host, branch->control.regions.items[i], i ? "else" : "then");
    ExprList inputs = host_addresses(host, control_captured(branch, i));
    ExprList outputs = host_addresses(host, branch->results);
    sides[i] = stmt_list(c, host_call_region(host, side, inputs, outputs));
  }
  PUSH(c, list, stmt_if(c, condition, sides[0], sides[1]));
  return list;
}

static StmtList copy_to_results(Host *host, const Binding *loop, const HostLoop *l, int place) {
  Context *c = host->b->c;
  StmtList copies = {0};
  EXPECT(c, l->places[place].items && l->places[AT_RESULT].items);
  FOR_RANGE (i, control_carried(loop).count) {
    const Expr *bytes = storage_size(c, NULL, type_plain(c, loop->results.items[i]->type));
    ExprList addresses =
        LIST_OF(c, ExprList, l->places[place].items[i], l->places[AT_RESULT].items[i]);
    Side side = sides_value(host->sides, loop->results.items[i]);
    const Kernel *copy = storage_copy_kernel(c, DTYPE_UINT8, bytes, side, side, host->symbols);
    PUSH(c, copies, host_call(host, copy, addresses, (Site){.origins = loop->site.origins}));
  }
  return copies;
}

static const Stmt *by_place(Context *c, const HostLoop *l, const StmtList cases[PLACES]) {
  const Stmt *later = stmt_if(c, l->odd, cases[AT_RESULT], cases[AT_SPARE]);
  return stmt_if(c, l->fresh, cases[AT_FIRST], stmt_list(c, later));
}

// `rows` are what the body calls them, which tells the side of a constant.
static ExprList row_addresses(Host *host, const HostLoop *l, ValueList tensors, ValueList rows) {
  Context *c = host->b->c;
  const Expr *trip = expr_cast(c, DTYPE_INDEX, l->trips);
  ExprList addresses = {0};
  FOR_RANGE (i, tensors.count) {
    Value row = *tensors.items[i];
    Layout layout = row.type->layout;
    layout.storage = value_storage(tensors.items[i]);
    layout.offset = expr_add(c, layout.offset, expr_mul(c, trip, layout.strides.items[0]));
    row.type = type_with_layout(c, row.type, layout);
    PUSH(c, addresses, host_address(host, &row, sides_value(host->sides, rows.items[i])));
  }
  return addresses;
}

static StmtList one_iteration(Host *host, const Binding *loop, const HostLoop *l) {
  Context *c = host->b->c;
  const Kernel *body = host_of_region(host, loop->control.regions.items[0], "body");
  ValueList stacked = SLICE(loop->results, control_carried(loop).count, loop->results.count);
  StmtList calls[PLACES];
  FOR_RANGE (from, PLACES) {
    ExprList inputs = LIST_OF(c, ExprList, l->trips_address);
    APPEND(c, inputs, l->places[from]);
    APPEND(c, inputs, row_addresses(host, l, control_scanned(loop), control_rows(loop)));
    APPEND(c, inputs, host_addresses(host, control_captured(loop, 0)));
    ExprList outputs = LIST_COPY(c, l->places[from == AT_RESULT ? AT_SPARE : AT_RESULT]);
    APPEND(c, outputs, row_addresses(host, l, stacked, stacked));
    calls[from] = stmt_list(c, host_call_region(host, body, inputs, outputs));
  }
  const Expr *next = expr_add(c, l->trips, expr_integer(c, DTYPE_INT64, 1));
  return LIST_OF(c, StmtList, by_place(c, l, calls), stmt_store(c, l->trips, next));
}

static const Expr *is_going(Host *host, const HostLoop *l, StmtList *list) {
  Context *c = host->b->c;
  const Expr *at[PLACES];
  FOR_RANGE (i, PLACES) {
    EXPECT(c, l->places[i].items);
    at[i] = name_element(host, "going", DTYPE_BOOL, l->places[i].items[0], list);
  }
  return expr_ternary(c, EXPR_CONDITIONAL, l->fresh, at[AT_FIRST],
                      expr_ternary(c, EXPR_CONDITIONAL, l->odd, at[AT_RESULT], at[AT_SPARE]));
}

static HostLoop begin_loop(Host *host, const Binding *loop, StmtList *list) {
  Context *c = host->b->c;
  FOR_EACH (first, control_carried(loop))
    if (!type_is_row_major(c, first->type))
      fail(c, ERROR_INTERNAL, "'%s' is not row-major: run separate-outputs", first->name);
  int carried = control_carried(loop).count;
  ExprList own =
      host_addresses(host, SLICE(loop->control.regions.items[0]->parameters, 0, 1 + carried));
  EXPECT(c, own.items);
  HostLoop l = {.trips_address = own.items[0]};
  FOR_RANGE (i, carried) {
    Side side = sides_value(host->sides, loop->results.items[i]);
    PUSH(c, l.places[AT_FIRST], host_address(host, control_carried(loop).items[i], side));
  }
  l.places[AT_RESULT] = host_addresses(host, SLICE(loop->results, 0, carried));
  l.places[AT_SPARE] = SLICE(own, 1, own.count);
  l.trips = name_element(host, "trips", DTYPE_INT64, l.trips_address, list);
  const Expr *zero = expr_integer(c, DTYPE_INT64, 0), *one = expr_integer(c, DTYPE_INT64, 1);
  l.fresh = expr_eq(c, l.trips, zero);
  l.odd = expr_eq(c, expr_binary(c, EXPR_BIT_AND, l.trips, one), one);
  PUSH(c, *list, stmt_store(c, l.trips, zero));
  return l;
}

StmtList host_loop(Host *host, const Binding *loop) {
  Context *c = host->b->c;
  StmtList list = {0}, body = {0};
  const Expr *count = decider(host, loop, &list);
  HostLoop l = begin_loop(host, loop, &list);
  const Expr *going = loop->control.conditional ? is_going(host, &l, &list) : NULL;
  if (count && going)
    PUSH(c, body,
         stmt_if(c, expr_unary(c, EXPR_NOT, going), stmt_list(c, stmt_break(c)), (StmtList){0}));
  APPEND(c, body, one_iteration(host, loop, &l));
  if (count) {
    const Expr *trip = expr_index_variable(c, namer_fresh(c, &host->names, "trip"));
    PUSH(c, list, stmt_loop(c, (Loop){.variable = trip, .extent = count, .body = body}));
  } else {
    PUSH(c, list, stmt_while(c, going, body));
  }
  if (!control_carried(loop).count) return list;
  StmtList from_first = copy_to_results(host, loop, &l, AT_FIRST);
  const Stmt *from_spare = stmt_if(c, expr_unary(c, EXPR_NOT, l.odd),
                                   copy_to_results(host, loop, &l, AT_SPARE), (StmtList){0});
  PUSH(c, list, stmt_if(c, l.fresh, from_first, stmt_list(c, from_spare)));
  return list;
}
