// Checks the bindings that give a graph its structure: calls, tuples, `if` and loops.
#include "ir/verify_module.h"

static void verify_agrees(const ModuleVerifier *m, const Value *value, const Type *type) {
  const Verifier *v = &m->verifier;
  REQUIRE(v, types_agree(v->c, m->facts, value->type, type), "`%s` is %s, and must be %s",
          value->name, type_spell(v->c, value->type), type_spell(v->c, type));
}

static void verify_all_agree(const ModuleVerifier *m, ValueList values, ValueList models,
                             Sizes sizes) {
  const Verifier *v = &m->verifier;
  REQUIRE(v, values.count == models.count, "%d values stand where %d must", values.count,
          models.count);
  FOR_RANGE (i, values.count)
    verify_agrees(m, values.items[i],
                  type_substitute(v->c, models.items[i]->type, sizes.symbols, sizes.values));
}

void verify_graph_call(const ModuleVerifier *m, const Binding *call) {
  const Verifier *v = &m->verifier;
  REQUIRE(v, map_get(&m->functions, call->callee),
          "`%s` is called, but is no earlier graph of the module", call->callee->name);
  REQUIRE(v, !graph_reads_sizes(v->c, call->callee), "`%s` is called, but reads sizes from data",
          call->callee->name);
  Sizes sizes = callee_sizes(v->c, call);
  verify_all_agree(m, call->arguments, call->callee->parameters, sizes);
  verify_all_agree(m, call->results, graph_results(v->c, call->callee), sizes);
}

void verify_tuple(const ModuleVerifier *m, const Binding *tuple) {
  const Verifier *v = &m->verifier;
  REQUIRE(v, tuple->results.count == 1, "a tuple is one value");
  TypeList parts = {0};
  FOR_EACH (item, tuple->arguments) PUSH(v->c, parts, item->type);
  verify_agrees(m, tuple->results.items[0], type_tuple(v->c, parts));
}

void verify_item(const ModuleVerifier *m, const Binding *item) {
  const Verifier *v = &m->verifier;
  REQUIRE(v, item->arguments.count == 1 && item->results.count == 1,
          "an item is one value, of one tuple");
  const Value *tuple = item->arguments.items[0];
  REQUIRE(v,
          tuple->type->kind == TYPE_TUPLE && 0 <= item->item &&
              item->item < tuple->type->parts.count,
          "`%s` has no item %d", tuple->name, item->item);
  verify_agrees(m, item->results.items[0], tuple->type->parts.items[item->item]);
}

static void define_capture(ModuleVerifier *m, const Value *capture, const Value *captured) {
  Verifier *v = &m->verifier;
  Layout layout = capture->type->layout;
  verify_agrees(m, capture, captured->type);
  REQUIRE(v,
          capture->name == captured->name && !capture->definition && !layout.storage &&
              LISTS_EQUAL(layout.strides, captured->type->layout.strides),
          "the capture `%s` must have the name and the strides of `%s`", capture->name,
          captured->name);
  map_put(v->c, &m->locals, capture, capture);
}

static void verify_row(const ModuleVerifier *m, const Binding *loop, const Value *row,
                       const Value *scanned) {
  const Verifier *v = &m->verifier;
  const Expr *count = loop->control.expression;
  ExprList shape = scanned->type->shape;
  REQUIRE(v, count && shape.count && prove(v->c, m->facts, expr_le(v->c, count, shape.items[0])),
          "`%s` must have a row for each iteration", scanned->name);
  const Type *type = type_of_row(v->c, scanned->type);
  verify_agrees(m, row, type);
  REQUIRE(v, LISTS_EQUAL(row->type->layout.strides, type->layout.strides),
          "the row `%s` must have the strides of `%s`", row->name, scanned->name);
}

static void verify_body_inputs(const ModuleVerifier *m, const Binding *loop, ValueList inputs) {
  const Verifier *v = &m->verifier;
  int carried = control_carried(loop).count;
  REQUIRE(v, inputs.count == 1 + carried + loop->control.scanned,
          "a loop's body takes the number of the iteration, what is carried, and what is scanned");
  verify_agrees(m, inputs.items[0], type_tensor(v->c, DTYPE_INT64, (ExprList){0}));
  verify_all_agree(m, SLICE(inputs, 1, 1 + carried), SLICE(loop->results, 0, carried), (Sizes){0});
  FOR_RANGE (i, loop->control.scanned)
    verify_row(m, loop, control_rows(loop).items[i], control_scanned(loop).items[i]);
}

static void verify_region_outputs(const ModuleVerifier *m, const Binding *control,
                                  ValueList outputs) {
  const Verifier *v = &m->verifier;
  ValueList results = control->results;
  REQUIRE(v, outputs.count == results.count, "%d values stand where %d must", outputs.count,
          results.count);
  FOR_RANGE (i, results.count) {
    const Value *output = outputs.items[i], *result = results.items[i];
    if (i < results.count - control->control.stacked)
      verify_agrees(m, output, result->type);
    else
      verify_agrees(m, result, control_stacked_type(v->c, m->facts, control, output->type));
  }
}

static void verify_region(ModuleVerifier *m, const Binding *control, int position) {
  Verifier *v = &m->verifier;
  const Graph *region = control->control.regions.items[position];
  Map locals = m->locals;
  const Facts *facts = m->facts;
  int bound = v->bound.count;
  m->locals = (Map){0};
  m->facts = control_facts(v->c, facts, control, position);
  ValueList inputs = graph_inputs(region), captured = control_captured(control, position);
  if (control->kind == BINDING_LOOP)
    verify_body_inputs(m, control, inputs);
  else
    REQUIRE(v, !inputs.count, "a branch takes nothing but its captures");
  FOR_EACH (input, inputs) verify_definition(m, input, NULL);
  FOR_RANGE (i, captured.count)
    define_capture(m, graph_captures(region).items[i], captured.items[i]);
  verify_bindings(m, region);
  verify_region_outputs(m, control, graph_results(v->c, region));
  verifier_unbind_down_to(v, bound);
  m->locals = locals;
  m->facts = facts;
}

void verify_control(ModuleVerifier *m, const Binding *binding) {
  Verifier *v = &m->verifier;
  Control control = binding->control;
  bool is_loop = binding->kind == BINDING_LOOP;
  int arguments = control.by_tensor + control.scanned;
  if (is_loop) arguments += binding->results.count - control.stacked;
  FOR_EACH (region, control.regions) arguments += region->captures;
  REQUIRE(v, !binding->constant && control.regions.count == (is_loop ? 1 : 2),
          "an `if` has two regions and a loop has one, and both belong to a graph");
  REQUIRE(v, binding->arguments.count == arguments, "an `if` or a loop has %d arguments, not %d",
          binding->arguments.count, arguments);
  int deciders = (control.expression != NULL) + control.by_tensor;
  REQUIRE(v, deciders == 1 || (!deciders && control.conditional),
          "one expression or one tensor decides an `if` or a loop");
  if (control.expression) verify_typed(v, control.expression, is_loop ? DTYPE_INDEX : DTYPE_BOOL);
  const Value *tensor = control_tensor(binding);
  REQUIRE(v, !tensor || control_can_decide(v->c, binding->kind, tensor->type),
          "`%s` can be no condition or count", tensor->name);
  ValueList carried = control_carried(binding);
  verify_all_agree(m, carried, SLICE(binding->results, 0, carried.count), (Sizes){0});
  REQUIRE(v, !control.stacked || (is_loop && control.expression && !control.conditional),
          "only a loop whose count is known can stack");
  REQUIRE(v,
          !control.conditional ||
              (carried.count && control_can_decide(v->c, BINDING_IF, carried.items[0]->type)),
          "a conditional loop carries one bool first");
  FOR_RANGE (i, control.regions.count) verify_region(m, binding, i);
}
