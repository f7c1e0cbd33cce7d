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

static void verify_region(ModuleVerifier *m, const Binding *control, int position) {
  Verifier *v = &m->verifier;
  const Graph *region = control->control.regions.items[position];
  Map locals = m->locals;
  const Facts *facts = m->facts;
  int bound = v->bound.count;
  m->locals = (Map){0};
  m->facts = control_facts(v->c, facts, control, position);
  ValueList inputs = graph_inputs(region), captured = control_captured(control, position);
  if (control->kind == BINDING_LOOP) {
    REQUIRE(v, inputs.count, "a loop's body takes the number of the iteration");
    verify_agrees(m, inputs.items[0], type_tensor(v->c, DTYPE_INT64, (ExprList){0}));
    verify_all_agree(m, SLICE(inputs, 1, inputs.count), control->results, (Sizes){0});
  } else {
    REQUIRE(v, !inputs.count, "a branch takes nothing but its captures");
  }
  FOR_EACH (input, inputs) verify_definition(m, input, NULL);
  FOR_RANGE (i, captured.count)
    define_capture(m, graph_captures(region).items[i], captured.items[i]);
  verify_bindings(m, region);
  verify_all_agree(m, graph_results(v->c, region), control->results, (Sizes){0});
  verifier_unbind_down_to(v, bound);
  m->locals = locals;
  m->facts = facts;
}

void verify_control(ModuleVerifier *m, const Binding *binding) {
  Verifier *v = &m->verifier;
  Control control = binding->control;
  bool is_loop = binding->kind == BINDING_LOOP;
  int arguments = control.by_tensor + (is_loop ? binding->results.count : 0);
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
  if (is_loop) verify_all_agree(m, carried, binding->results, (Sizes){0});
  REQUIRE(v,
          !control.conditional ||
              (carried.count && control_can_decide(v->c, BINDING_IF, carried.items[0]->type)),
          "a conditional loop carries one bool first");
  FOR_RANGE (i, control.regions.count) verify_region(m, binding, i);
}
