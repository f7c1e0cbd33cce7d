// Plans a kernel for the interpreter. A block becomes its predicate, lets and stores, and its init
// becomes a nest of its own before the first reduction loop.
#include "ir/external.h"
#include "ir/instruction.h"
#include "ir/interpret_machine.h"

static void *find(Planner *p, const Map *map, Name name) {
  void *found = map_get(map, name);
  if (!found) fail(p->m->c, ERROR_INTERNAL, "cannot interpret '%s', which is not in scope", name);
  return found;
}

Node *plan_variable(Planner *p, const Expr *variable) {
  Node *node = CLONE(p->m->c, &(Node){.e = variable});
  map_put(p->m->c, &p->variables, variable->name, node);
  return node;
}

Tensor *plan_tensor(Planner *p, const Buffer *buffer) { return find(p, &p->tensors, buffer->name); }

static Node *plan_node(Planner *p, Formula *formula, const Expr *e);

// Plans all of a node but its own evaluation.
static Node *plan_operands(Planner *p, Formula *formula, const Expr *e) {
  Context *c = p->m->c;
  if (e->lanes > ROW_SIZE)
    fail(c, ERROR_UNSUPPORTED, "a vector has %d lanes; the most is %d", e->lanes, ROW_SIZE);
  p->needs_order |= e->lanes > 1;
  Node node = {.e = e, .owner = formula};
  const Expr *access = e->kind == EXPR_PARTIAL ? e->access : e;
  ExprList operands = expr_operands(access);
  if (access->kind == EXPR_LOAD) node.tensor = plan_tensor(p, access->buffer);
  if (e->kind == EXPR_PARTIAL) PUSH(c, operands, e->active);
  if (e->kind == EXPR_CONDITIONAL) {
    operands = SLICE(operands, 0, 1);
    node.then = plan_formula(p, e->then);
    node.otherwise = plan_formula(p, e->otherwise);
  }
  FOR_EACH (operand, operands) PUSH(c, node.operands, plan_node(p, formula, operand));
  return CLONE(c, &node);
}

// Equal expressions share a node within one formula, where no store or guard comes between them.
static Node *plan_node(Planner *p, Formula *formula, const Expr *e) {
  Context *c = p->m->c;
  if (expr_info(e->kind)->flags & IS_HINT) return plan_node(p, formula, e->value);
  if (e->kind == EXPR_WORKER) e = expr_index(c, 0);
  if (e->kind == EXPR_VARIABLE) {
    p->needs_order |= e->lanes > 1;
    return find(p, &p->variables, e->name);
  }
  Node *node = map_get(&p->nodes, e);
  if (node && (node->owner == formula || expr_is_constant(e))) return node;
  node = plan_operands(p, formula, e);
  map_put(c, &p->nodes, e, node);
  if (expr_is_constant(e))
    node->row.first = e->constant;
  else
    PUSH(c, formula->nodes, node);
  return node;
}

const Formula *plan_formula(Planner *p, const Expr *e) {
  Formula *formula = NEW(p->m->c, Formula);
  formula->result = plan_node(p, formula, e);
  return formula;
}

const Formula *plan_target(Planner *p, const Expr *target) {
  Formula *formula = NEW(p->m->c, Formula);
  formula->result = plan_operands(p, formula, target);
  return formula;
}

static FormulaList plan_formulas(Planner *p, ExprList list) {
  FormulaList formulas = {0};
  FOR_EACH (e, list) PUSH(p->m->c, formulas, plan_formula(p, e));
  return formulas;
}

Wording plan_wording(Planner *p, Message message) {
  return (Wording){message.text, plan_formulas(p, message.values)};
}

WordingList plan_faults(Planner *p, MessageList faults) {
  WordingList wordings = {0};
  FOR_EACH (fault, faults) PUSH(p->m->c, wordings, plan_wording(p, fault));
  return wordings;
}

static Tensor *declare_tensor(Planner *p, const Buffer *buffer) {
  Context *c = p->m->c;
  Tensor *tensor = CLONE(c, &(Tensor){.buffer = buffer});
  tensor->shape_formulas = plan_formulas(p, buffer->shape);
  tensor->stride_formulas = plan_formulas(p, buffer->strides);
  tensor->shape = NEW_ARRAY(c, int64_t, buffer->shape.count);
  tensor->strides = NEW_ARRAY(c, int64_t, buffer->shape.count);
  map_put(c, &p->tensors, buffer->name, tensor);
  return tensor;
}

static Address plan_address(Planner *p, const Expr *address) {
  EXPECT(p->m->c, address->kind == EXPR_ADDRESS);
  return (Address){plan_tensor(p, address->buffer), plan_formula(p, address->value)};
}

static void add_step(Planner *p, StepList *steps, Step step) {
  PUSH(p->m->c, *steps, CLONE(p->m->c, &step));
}

static void plan_let(Planner *p, StepList *steps, const Expr *variable, const Expr *value) {
  const Formula *formula = plan_formula(p, value);
  map_put(p->m->c, &p->variables, variable->name, formula->result);
  if (formula->nodes.count) add_step(p, steps, (Step){STEP_LET, .let = formula});
}

const Expr *store_update(const Stmt *store) {
  return store->store.value->lanes > 1 ? NULL : stmt_term(store);
}

static Step plan_store(Planner *p, const Stmt *s) {
  const Expr *update = store_update(s);
  Step step = {update ? STEP_UPDATE : STEP_STORE, .store.combiner = s->store.value->kind};
  step.store.value = plan_formula(p, update ? update : s->store.value);
  step.store.target = plan_target(p, s->store.target);
  return step;
}

static const Stmt *init_block(Context *c, const Block *block, ExprList dropped) {
  Block init = {.name = block->name, .body = block->init, .opaque = block->opaque};
  init.predicate = condition_without(c, block->predicate, dropped);
  FOR_EACH (axis, block->axes)
    if (!axis.reduces) PUSH(c, init.axes, axis);
  return stmt_block(c, init);
}

// The part of `list` that leads to `target`, without its reduction loops and whatever depends on
// them, around its init alone. `dropped` holds the variables that have gone so far.
static StmtList init_nest(Context *c, StmtList list, const Stmt *target, ExprList dropped) {
  StmtList lets = {0};
  FOR_EACH (s, list) {
    StmtList inner = {0};
    if (s == target) {
      inner = stmt_list(c, init_block(c, &s->block, dropped));
    } else if (s->kind == STMT_LET) {
      if (s->let.value->holds & HOLDS_LOAD || expr_uses_any(c, s->let.value, dropped))
        PUSH(c, dropped, s->let.variable);
      else
        PUSH(c, lets, s);
    } else if (s->kind == STMT_LOOP) {
      Loop loop = s->loop;
      bool reduces = block_reduces_over(c, &target->block, loop.variable);
      ExprList inside = dropped;
      if (reduces) PUSH(c, inside, loop.variable);
      inner = loop.body = init_nest(c, loop.body, target, inside);
      if (inner.count && !reduces) inner = stmt_list(c, stmt_loop(c, loop));
    } else if (s->kind == STMT_IF) {
      const Expr *condition = s->branch.condition;
      inner = init_nest(c, s->branch.then, target, dropped);
      if (!inner.count) {
        condition = expr_unary(c, EXPR_NOT, condition);
        inner = init_nest(c, s->branch.otherwise, target, dropped);
      }
      condition = condition_without(c, condition, dropped);
      if (inner.count) inner = stmt_list(c, stmt_if(c, condition, inner, (StmtList){0}));
    }
    APPEND(c, lets, inner);
    if (inner.count) return lets;
  }
  return (StmtList){0};
}

static bool init_is_due(Planner *p, const Stmt *block) {
  return block->block.init.count && !map_get_integer(&p->initialised, block);
}

// Whether the loop `s` and those directly inside it, up to a reduction loop, each count one spatial
// axis of `block`. Its init may then go before them all, which leaves the nest whole.
static bool leads_to_reduction(Context *c, const Stmt *s, const Block *block) {
  if (s->kind != STMT_LOOP) return false;
  if (block_reduces_over(c, block, s->loop.variable)) return true;
  if (block->opaque || s->loop.body.count != 1) return false;
  if (stmts_find(c, s->loop.body, STMT_BLOCK).count != 1) return false;
  FOR_EACH (axis, block->axes)
    if (axis.binding == s->loop.variable)
      return leads_to_reduction(c, s->loop.body.items[0], block);
  return false;
}

// The blocks whose init goes just before the loop `s`.
static StmtList inits_before(Planner *p, const Stmt *s) {
  Context *c = p->m->c;
  StmtList blocks = {0};
  FOR_EACH (block, stmts_find(c, s->loop.body, STMT_BLOCK))
    if (init_is_due(p, block) && leads_to_reduction(c, s, &block->block))
      PUSH_UNIQUE(c, blocks, block);
  return blocks;
}

static void plan_list(Planner *p, StepList *steps, StmtList list);

static bool joins_nest(Planner *p, StmtList body, ExprList variables) {
  if (body.count != 1 || body.items[0]->kind != STMT_LOOP) return false;
  const Expr *extent = body.items[0]->loop.extent;
  return variables.count < MAX_NEST_DEPTH && !(extent->holds & HOLDS_LOAD) &&
         !expr_uses_any(p->m->c, extent, variables) && !inits_before(p, body.items[0]).count;
}

static void plan_loop(Planner *p, StepList *steps, const Stmt *s) {
  Context *c = p->m->c;
  StmtList body = stmt_list(c, s), blocks = inits_before(p, s);
  FOR_EACH (block, blocks) {
    plan_list(p, steps, init_nest(c, body, block, (ExprList){0}));
    map_put_integer(c, &p->initialised, block, true);
  }
  Nest *nest = NEW(c, Nest);
  ExprList variables = {0};
  do {
    const Loop *loop = &body.items[0]->loop;
    const Formula *extent = plan_formula(p, loop->extent);
    PUSH(c, nest->levels, (Level){plan_variable(p, loop->variable), extent, false});
    PUSH(c, variables, loop->variable);
    body = loop->body;
  } while (joins_nest(p, body, variables));

  p->needs_order = false;
  plan_list(p, &nest->body, body);
  if (!p->needs_order) nest_analyse(p, nest, body);
  p->needs_order = true;
  add_step(p, steps, (Step){STEP_NEST, .nest = nest});
  FOR_EACH (block, blocks) map_put_integer(c, &p->initialised, block, false);
}

static Step plan_block(Planner *p, const Stmt *s) {
  Step step = {STEP_IF, .branch.condition = plan_formula(p, s->block.predicate)};
  FOR_EACH (axis, s->block.axes) plan_let(p, &step.branch.then, axis.variable, axis.binding);
  if (init_is_due(p, s)) { // it has no reduction loop
    plan_list(p, &step.branch.then, s->block.init);
    p->needs_order = true;
  }
  plan_list(p, &step.branch.then, s->block.body);
  return step;
}

static Step plan_if(Planner *p, const Stmt *s) {
  Step step = {STEP_IF, .branch.condition = plan_formula(p, s->branch.condition)};
  plan_list(p, &step.branch.then, s->branch.then);
  plan_list(p, &step.branch.otherwise, s->branch.otherwise);
  return step;
}

static Step plan_while(Planner *p, const Stmt *s) {
  Step step = {STEP_WHILE, .branch.condition = plan_formula(p, s->repeat.condition)};
  plan_list(p, &step.branch.then, s->repeat.body);
  return step;
}

static Step plan_allocate(Planner *p, const Stmt *s) {
  Step step = {.kind = STEP_ALLOCATE};
  if (s->allocate.address) step.allocate.address = plan_address(p, s->allocate.address);
  step.allocate.tensor = declare_tensor(p, s->allocate.buffer);
  step.allocate.tensor->aliases = s->allocate.address != NULL;
  return step;
}

// The machine fails by itself if it has no memory, and frees what it has allocated.
static void plan_instruction(Planner *p, StepList *steps, const Stmt *s) {
  const Instruction *op = s->instruction.op;
  const Expr *const *operands = s->instruction.operands.items;
  if (!instruction_is_hosts(op))
    fail(p->m->c, ERROR_UNSUPPORTED, "only compiled code can run a device's instructions");
  if (op->kind == INSTRUCTION_HAS_MEMORY)
    plan_let(p, steps, s->instruction.variable, expr_bool(p->m->c, true));
  if (op->kind == INSTRUCTION_HAND_OVER)
    add_step(p, steps,
             (Step){STEP_HAND_OVER, .allocate = {plan_tensor(p, operands[1]->buffer),
                                                 plan_address(p, operands[0])}});
}

static Step plan_assert(Planner *p, const Stmt *s) {
  Step step = {STEP_ASSERT, .assertion.condition = plan_formula(p, s->assertion.condition)};
  step.assertion.wording = plan_wording(p, s->assertion.message);
  return step;
}

static Step plan_call(Planner *p, const Stmt *s) {
  Context *c = p->m->c;
  ExprList arguments = s->call.arguments;
  int count = s->call.kernel->parameters.count;
  EXPECT(c, arguments.count == count + s->call.kernel->sizes.count);
  Step step = {STEP_CALL, .call = {s->call.kernel, .origins = s->call.site.origins}};
  FOR_RANGE (i, count) PUSH(c, step.call.addresses, plan_address(p, arguments.items[i]));
  for (int i = count; i < arguments.count; i++)
    PUSH(c, step.call.sizes, plan_formula(p, arguments.items[i]));
  step.call.faults = plan_faults(p, s->call.site.faults);
  return step;
}

static void plan_list(Planner *p, StepList *steps, StmtList list) {
  FOR_EACH (s, list) {
    switch (s->kind) {
    case STMT_LOOP: plan_loop(p, steps, s); break;
    case STMT_BLOCK: add_step(p, steps, plan_block(p, s)); break;
    case STMT_LET: plan_let(p, steps, s->let.variable, s->let.value); break;
    case STMT_STORE: add_step(p, steps, plan_store(p, s)); break;
    case STMT_ALLOCATE: add_step(p, steps, plan_allocate(p, s)); break;
    case STMT_IF: add_step(p, steps, plan_if(p, s)); break;
    case STMT_WHILE: add_step(p, steps, plan_while(p, s)); break;
    case STMT_BREAK: add_step(p, steps, (Step){.kind = STEP_BREAK}); break;
    case STMT_ATOMIC: plan_list(p, steps, stmt_atomic_alone(p->m->c, s)); break;
    case STMT_CHECK:
      add_step(p, steps, (Step){STEP_LET, .let = plan_formula(p, s->check.value)});
      break;
    case STMT_BARRIER:
    case STMT_PREFETCH: break;
    case STMT_SHUFFLE: fail(p->m->c, ERROR_UNSUPPORTED, "only compiled code can run `shuffle_xor`");
    case STMT_INSTRUCTION: plan_instruction(p, steps, s); break;
    case STMT_ASSERT: add_step(p, steps, plan_assert(p, s)); break;
    case STMT_CALL: add_step(p, steps, plan_call(p, s)); break;
    }
    p->needs_order |= s->kind == STMT_ALLOCATE || s->kind == STMT_ASSERT || s->kind == STMT_CALL ||
                      s->kind == STMT_WHILE || s->kind == STMT_BREAK || s->kind == STMT_ATOMIC;
  }
}

const Plan *plan_kernel(Machine *m, const Kernel *kernel) {
  Plan *plan = map_get(&m->plans, kernel);
  if (plan) return plan;
  Context *c = m->c;
  bool builtin = kernel->external && external_is_builtin(kernel->external->function);
  if (!builtin && kernel_needs_function(kernel))
    fail(c, ERROR_UNSUPPORTED,
         "only compiled code can call the external function '%s'; give its declaration a body to "
         "interpret",
         kernel->external->function);
  Planner p = {.m = m};
  plan = CLONE(c, &(Plan){.kernel = kernel});
  FOR_EACH (size, kernel->sizes) PUSH(c, plan->sizes, plan_variable(&p, size.variable));
  FOR_EACH (parameter, kernel->parameters)
    PUSH(c, plan->parameters, declare_tensor(&p, parameter.buffer));
  if (builtin)
    add_step(&p, &plan->body, (Step){STEP_BUILTIN, .builtin = builtin_plan(c, plan)});
  else
    plan_list(&p, &plan->body, kernel->body);
  map_put(c, &m->plans, kernel, plan);
  return plan;
}
