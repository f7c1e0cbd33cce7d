// Computes in float32 whatever the model computes in float64, for a device that has no such type.
// It happens only on request. The ports of the model, of its regions and of external functions keep
// their types, so a conversion stands at each; that is all that is left of float64.
//
//   def main(x: float64[n]):                 t: float32[n] = convert(x)
//       y: float64[n] = exp(x)       ->      u: float32[n] = exp(t)
//                                            y: float64[n] = convert(u)
#include <math.h>

#include "graph/blocks.h"
#include "graph/drafts.h"
#include "graph/passes.h"
#include "ir/interpret.h"

const ConfigKey demote_float64 = {"demote-float64.enabled", CONFIG_BOOL, "false",
                                  .summary = "Whether it runs; --demote-float64 sets it"};

typedef struct Demoter {
  Map conversions; // of new values to the other type, in the graph that is being built
  const Kernel *kernel;
} Demoter;

static DType demoted(DType type) { return type == DTYPE_FLOAT64 ? DTYPE_FLOAT32 : type; }

static const Buffer *demote_buffer(Context *c, const Buffer *buffer) {
  Buffer draft = *buffer;
  draft.type = demoted(draft.type);
  return buffer_make(c, draft);
}

static void require_range(Context *c, double number, const char *owner) {
  double rounded = expr_number(c, DTYPE_FLOAT32, number)->constant.real;
  if (isfinite(number) && number != 0 && (isinf(rounded) || rounded == 0))
    fail(c, ERROR_UNSUPPORTED,
         "--demote-float64: `%s` holds %g, which is too %s for float32; rescale the model, or "
         "use a target that has float64",
         owner, number, rounded == 0 ? "small" : "large");
}

// From the top down, since no node could be built over operands of which only some have changed.
static const Expr *demote_expr(Context *c, const Demoter *d, Map *done, const Expr *e) {
  const Expr *result = map_get(done, e);
  if (result) return result;
  ExprList operands = {0};
  FOR_EACH (operand, expr_operands(e)) PUSH(c, operands, demote_expr(c, d, done, operand));
  if (e->kind == EXPR_BITCAST && (e->type == DTYPE_FLOAT64 || e->value->type == DTYPE_FLOAT64))
    fail(c, ERROR_UNSUPPORTED,
         "--demote-float64: kernel `%s` depends on the bits of a float64; use a target that has it",
         d->kernel->name);
  if (expr_is_constant(e) && e->type == DTYPE_FLOAT64)
    require_range(c, e->constant.real, d->kernel->name);
  if (e->kind == EXPR_CONSTANT)
    result = expr_cast(c, demoted(e->type), e);
  else if (e->kind == EXPR_VARIABLE)
    result = expr_variable(c, e->name, demoted(e->type), e->lanes);
  else if (e->kind == EXPR_CAST)
    result = expr_cast(c, demoted(e->type), demote_expr(c, d, done, e->value));
  else if (e->kind == EXPR_LOAD)
    result = expr_load(c, demote_buffer(c, e->buffer), operands);
  else if (e->kind == EXPR_ADDRESS)
    result = expr_address(c, demote_buffer(c, e->buffer), demote_expr(c, d, done, e->value));
  else
    result = expr_rebuild(c, e, operands);
  map_put(c, done, e, result);
  return result;
}

static StmtList demote_list(Context *c, const Demoter *d, Map *done, StmtList list) {
  StmtList result = {0};
  FOR_EACH (s, list) {
    ExprList expressions = stmt_expressions(c, s);
    BodyList bodies = stmt_bodies(c, s);
    FOR_RANGE (i, expressions.count)
      expressions.items[i] = demote_expr(c, d, done, expressions.items[i]);
    FOR_RANGE (i, bodies.count) bodies.items[i] = demote_list(c, d, done, bodies.items[i]);
    Stmt named = *s;
    if (s->kind == STMT_ALLOCATE) named.allocate.buffer = demote_buffer(c, s->allocate.buffer);
    if (s->kind == STMT_LET) named.let.variable = demote_expr(c, d, done, s->let.variable);
    if (s->kind == STMT_ATOMIC && s->atomic.old)
      named.atomic.old = demote_expr(c, d, done, s->atomic.old);
    PUSH(c, result, stmt_rebuild(c, CLONE(c, &named), expressions, bodies));
  }
  return result;
}

static const Kernel *demote_kernel(Context *c, Demoter *d, const Kernel *old) {
  Map done = {0};
  d->kernel = old;
  Kernel kernel = *kernel_with_body(c, old, demote_list(c, d, &done, old->body));
  kernel.parameters = LIST_COPY(c, kernel.parameters);
  FOR_RANGE (i, kernel.parameters.count)
    kernel.parameters.items[i].buffer = demote_buffer(c, kernel.parameters.items[i].buffer);
  map_clear(c, &done);
  return CLONE(c, &kernel);
}

static void require_constant_in_range(Context *c, const Value *constant) {
  const Type *type = constant->type;
  int64_t count = strides_span(c, type->shape, type->layout.strides)->constant.integer;
  double *elements = NEW_ARRAY(c, double, count), largest = 0;
  constant_evaluate(c, constant, elements);
  for (int64_t i = 0; i < count; i++)
    if (isfinite(elements[i]) && fabs(elements[i]) > fabs(largest)) largest = elements[i];
  require_range(c, largest, value_label(constant));
}

static const Value *as_type(Builder *b, Demoter *d, const Value *value, DType type, Site site) {
  if (value->type->element == type) return value;
  if (!map_get(&d->conversions, value)) {
    if (value_is_constant(value) && type == DTYPE_FLOAT32) require_constant_in_range(b->c, value);
    map_put(b->c, &d->conversions, value, add_conversion(b, value, type, site));
  }
  return map_get(&d->conversions, value);
}

static void visit(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  if (old->kind == BINDING_VIEW) {
    keep_view(b, old);
    return;
  }
  bool demotes = old->kind == BINDING_KERNEL && !old->kernel->external;
  Binding draft = builder_redraft(b, old);
  FOR_RANGE (i, old->arguments.count) {
    DType type = old->arguments.items[i]->type->element;
    draft.arguments.items[i] =
        as_type(b, data, draft.arguments.items[i], demotes ? demoted(type) : type, old->site);
  }
  if (demotes) {
    FOR_RANGE (i, old->results.count) {
      const Value *result = draft.results.items[i];
      draft.results.items[i] = draft_with_element(c, result, demoted(result->type->element));
    }
    draft.kernel = demote_kernel(c, data, old->kernel);
    draft = call_with_strides(b, draft);
  }
  builder_add_for(b, old, draft);
}

static void enter(Builder *b, const Graph *graph, void *data) {
  (void)graph;
  map_clear(b->c, &((Demoter *)data)->conversions);
}

static void restore_outputs(Builder *b, const Graph *old, void *data) {
  b->graph.outputs = LIST_COPY(b->c, b->graph.outputs);
  FOR_RANGE (i, old->outputs.count) {
    Output *output = &b->graph.outputs.items[i];
    output->value =
        as_type(b, data, output->value, old->outputs.items[i].value->type->element, (Site){0});
  }
}

static const Module *run(const PassContext *context, const Module *module) {
  if (!config_get(context->c, context->config, &demote_float64).boolean) return module;
  return module_rewrite(context->c, module,
                        (Rewriter){enter, visit, restore_outputs, &(Demoter){.kernel = NULL}});
}

const Pass pass_demote_float64 = {
    .name = "demote-float64",
    .summary = "Computes in float32 what the model computes in float64, if asked to",
    .keys = {&demote_float64},
    .on_module = run,
};
