// Checks a kernel against the rules of ir/kernel.h and ir/stmt.h, in one walk.
#include "ir/builtin.h"
#include "ir/dot.h"
#include "ir/mma.h"
#include "ir/spell.h"
#include "ir/verifier.h"

typedef struct KernelVerifier {
  Verifier verifier;
  const Kernel *kernel;
  Map read_only;  // buffers
  StmtList loops; // a stack of those around the statement at hand
  NameList units; // the names of loops and blocks
  Name repeated;  // one that came twice, which is a fault only if there are blocks
  bool has_blocks;
  const Stmt *innermost; // the loop or `while` that a `break` would leave
} KernelVerifier;

static void verify_list(KernelVerifier *k, StmtList list);

static void note_unit(KernelVerifier *k, Name name) {
  if (CONTAINS(k->units, name) && !k->repeated) k->repeated = name;
  PUSH(k->verifier.c, k->units, name);
}

static void bind_variable(Verifier *v, const Expr *variable, DType type, int lanes) {
  REQUIRE(v, variable->kind == EXPR_VARIABLE, "`%s` is no variable", spell_expr(v->c, variable));
  REQUIRE(v, variable->type == type && variable->lanes == lanes, "`%s` is %s, but is given %s",
          variable->name, spell_dtype(v->c, variable->type, variable->lanes),
          spell_dtype(v->c, type, lanes));
  verifier_bind(v, variable->name, variable);
}

static void bind_buffer(Verifier *v, const Buffer *buffer) {
  bool local = buffer->scope == SCOPE_LOCAL;
  REQUIRE(v, buffer->shape.count <= MAX_RANK, "`%s` has over %d axes", buffer->name, MAX_RANK);
  REQUIRE(v, buffer->strides.count == buffer->shape.count, "`%s` needs a stride for each axis",
          buffer->name);
  REQUIRE(v, buffer->lanes == 1 || (local && !buffer->shape.count),
          "`%s` has lanes, so it must be local and of rank 0", buffer->name);
  verify_indices(v, buffer->shape);
  verify_indices(v, buffer->strides);
  FOR_RANGE (i, buffer->shape.count) {
    const Expr *extent = buffer->shape.items[i], *stride = buffer->strides.items[i];
    REQUIRE(v, !local || (expr_is_constant(extent) && expr_is_constant(stride)),
            "`%s` is local, so its extents and strides must be constant", buffer->name);
    REQUIRE(v, !((extent->holds | stride->holds) & HOLDS_LOAD),
            "the layout of `%s` depends on memory", buffer->name);
  }
  verifier_bind(v, buffer->name, buffer);
}

// `loop` is NULL for the body of a block, which no `break` may leave.
static void verify_body(KernelVerifier *k, const Stmt *loop, StmtList body) {
  const Stmt *outer = k->innermost;
  k->innermost = loop;
  verify_list(k, body);
  k->innermost = outer;
}

static void verify_break(const KernelVerifier *k) {
  const Stmt *s = k->innermost;
  REQUIRE(&k->verifier, s, "a `break` needs a loop around it, within the same block");
  REQUIRE(&k->verifier,
          s->kind == STMT_WHILE || s->loop.kind == LOOP_SERIAL || s->loop.kind == LOOP_UNROLLED,
          "a `break` cannot leave the `%s` loop `%s`, whose iterations have no order",
          loop_kind_name(s->loop.kind), s->loop.variable->name);
}

static void verify_loop(KernelVerifier *k, const Stmt *s) {
  Verifier *v = &k->verifier;
  const Loop *loop = &s->loop;
  int outside = v->bound.count;
  verify_typed(v, loop->extent, DTYPE_INDEX);
  bind_variable(v, loop->variable, DTYPE_INDEX, 1);
  Name name = loop->variable->name;
  REQUIRE(v, loop->kind != LOOP_UNROLLED || expr_is_constant(loop->extent),
          "`%s` needs a constant extent, but loop `%s` has `%s`", loop_kind_name(loop->kind), name,
          spell_expr(v->c, loop->extent));
  REQUIRE(v,
          loop->kind != LOOP_THREAD ||
              (loop->thread && CONTAINS(thread_names(v->c), name_of(v->c, loop->thread))),
          "loop `%s` is bound to no thread; the threads are %s", name,
          join(v->c, thread_names(v->c), ", "));
  REQUIRE(v,
          loop->kind != LOOP_TENSORIZED || dot_named(loop->instruction) ||
              mma_named(loop->instruction),
          "there is no instruction `%s`", loop->instruction);
  note_unit(k, name);
  PUSH(v->c, k->loops, s);
  verify_body(k, s, loop->body);
  (void)POP(k->loops);
  verifier_unbind_down_to(v, outside);
}

static bool binds_axis(Context *c, const Block *block, const Expr *loop, bool reduces) {
  FOR_EACH (axis, block->axes)
    if (axis.reduces == reduces && expr_uses(c, axis.binding, loop)) return true;
  return false;
}

static void verify_reduction(KernelVerifier *k, const Block *block) {
  Verifier *v = &k->verifier;
  Context *c = v->c;
  ExprList summed = {0}; // the reduction's axes and loops
  FOR_EACH (axis, block->axes)
    if (axis.reduces) PUSH(c, summed, axis.variable);
  FOR_EACH (s, k->loops) {
    const Expr *loop = s->loop.variable;
    if (!binds_axis(c, block, loop, true)) continue;
    REQUIRE(v, !binds_axis(c, block, loop, false),
            "loop `%s` drives both a spatial and a reduction axis of block `%s`", loop->name,
            block->name);
    REQUIRE(v, s->loop.kind != LOOP_PARALLEL, "block `%s` reduces over the parallel loop `%s`",
            block->name, loop->name);
    PUSH(c, summed, loop);
  }
  FOR_EACH (variable, summed) {
    REQUIRE(v, !stmts_use(c, block->init, variable),
            "the init of block `%s` uses `%s`, over which it reduces", block->name, variable->name);
    FOR_EACH (s, block->body)
      REQUIRE(v, s->kind != STMT_STORE || !expr_uses(c, stmt_target(s), variable),
              "block `%s` reduces over `%s`, so that cannot index its store", block->name,
              variable->name);
  }
}

static void verify_straight(const Verifier *v, const Block *block, StmtList list) {
  bool storing = false;
  FOR_EACH (s, list) {
    storing |= s->kind == STMT_STORE;
    REQUIRE(v, s->kind == (storing ? STMT_STORE : STMT_LET),
            "block `%s` must hold lets and then stores, or be opaque", block->name);
  }
}

static void verify_block(KernelVerifier *k, const Block *block) {
  Verifier *v = &k->verifier;
  REQUIRE(v, k->kernel->kind != KERNEL_HOST, "a host function cannot hold block `%s`", block->name);
  k->has_blocks = true;
  note_unit(k, block->name);
  verify_typed(v, block->predicate, DTYPE_BOOL);
  FOR_EACH (axis, block->axes) {
    verify_typed(v, axis.extent, DTYPE_INDEX);
    verify_typed(v, axis.binding, DTYPE_INDEX);
  }
  int outside = v->bound.count;
  FOR_EACH (axis, block->axes) bind_variable(v, axis.variable, DTYPE_INDEX, 1);
  verify_body(k, NULL, block->init);
  verify_body(k, NULL, block->body);
  verifier_unbind_down_to(v, outside);
  if (block->opaque) return;
  verify_straight(v, block, block->init);
  verify_straight(v, block, block->body);
  verify_reduction(k, block);
}

static void verify_writable(const KernelVerifier *k, const Buffer *buffer) {
  REQUIRE(&k->verifier, !map_get(&k->read_only, buffer), "`%s` is an input, and cannot be written",
          buffer->name);
}

static void verify_store(KernelVerifier *k, const Stmt *s) {
  Verifier *v = &k->verifier;
  Context *c = v->c;
  const Expr *target = stmt_expression(s, 0), *value = stmt_expression(s, 1);
  REQUIRE(v, stmt_target(s)->kind == EXPR_LOAD, "`%s` cannot be stored to", spell_expr(c, target));
  verify_expr(v, target);
  verify_expr(v, value);
  verify_writable(k, stmt_target(s)->buffer);
  REQUIRE(v, target->type == value->type && target->lanes == value->lanes,
          "`%s` is %s, but is given %s", spell_expr(c, target),
          spell_dtype(c, target->type, target->lanes), spell_dtype(c, value->type, value->lanes));
}

static void verify_atomic(KernelVerifier *k, const Stmt *s) {
  Verifier *v = &k->verifier;
  const Expr *target = s->atomic.target;
  verify_store(k, s);
  REQUIRE(v,
          target->lanes == 1 && target->type != DTYPE_BOOL &&
              dtype_class(target->type) != CLASS_HANDLE,
          "`atomic_add` adds to one number, but `%s` is %s", spell_expr(v->c, target),
          spell_dtype(v->c, target->type, target->lanes));
  if (s->atomic.old) bind_variable(v, s->atomic.old, target->type, 1);
}

static void verify_shuffle(KernelVerifier *k, const Stmt *s) {
  Verifier *v = &k->verifier;
  const Expr *value = s->shuffle.value, *mask = s->shuffle.mask;
  verify_typed(v, value, value->type);
  verify_typed(v, mask, DTYPE_INDEX);
  REQUIRE(v,
          value->type == DTYPE_INT32 || value->type == DTYPE_UINT32 || value->type == DTYPE_FLOAT32,
          "`shuffle_xor` passes an int32, a uint32 or a float32, but `%s` is %s",
          spell_expr(v->c, value), dtype_name(value->type));
  REQUIRE(v, expr_is_constant(mask) && mask->constant.integer > 0,
          "the mask of `shuffle_xor` must be a positive constant, not `%s`",
          spell_expr(v->c, mask));
  REQUIRE(v, k->kernel->on_device, "only a kernel on a device has warps for `shuffle_xor`");
  bind_variable(v, s->shuffle.variable, value->type, 1);
}

static const Buffer *verify_address(Verifier *v, const Expr *e) {
  REQUIRE(v, e->kind == EXPR_ADDRESS, "`%s` is not an address in a buffer", spell_expr(v->c, e));
  verify_expr(v, e);
  return e->buffer;
}

static void verify_instruction(KernelVerifier *k, const Stmt *s) {
  Verifier *v = &k->verifier;
  const Instruction *op = s->instruction.op;
  ExprList operands = s->instruction.operands;
  bool is_hosts = instruction_is_hosts(op);
  REQUIRE(v, is_hosts ? k->kernel->kind == KERNEL_HOST : k->kernel->on_device, "only %s has `%s`",
          is_hosts ? "a host function" : "a kernel on a device", op->name);
  REQUIRE(v,
          operands.count == instruction_arity(op) && !s->instruction.variable == !op->result.lanes,
          "`%s` takes %d operands, and gives %s value", op->name, instruction_arity(op),
          op->result.lanes ? "a" : "no");
  FOR_RANGE (i, operands.count) {
    const Expr *e = operands.items[i];
    ValueType wanted = op->operands[i];
    REQUIRE(v, e->type == wanted.type && e->lanes == wanted.lanes, "`%s` takes %s in place of `%s`",
            op->name, spell_dtype(v->c, wanted.type, wanted.lanes), spell_expr(v->c, e));
    verify_expr(v, e);
    if (e->type == DTYPE_INDEX)
      REQUIRE(v,
              expr_is_constant(e) && e->constant.integer >= (op->kind == INSTRUCTION_COPY) &&
                  e->constant.integer <= 16,
              "`%s` takes a small constant in place of `%s`", op->name, spell_expr(v->c, e));
    if (e->type == DTYPE_ADDRESS)
      REQUIRE(v, (verify_address(v, e)->scope == SCOPE_SHARED) == (!i && !is_hosts),
              "the first address of `%s`, and no other, must be in shared memory", op->name);
  }
  if (op->result.lanes)
    bind_variable(v, s->instruction.variable, op->result.type, op->result.lanes);
}

static void verify_allocate(KernelVerifier *k, const Buffer *buffer, const Expr *address) {
  Verifier *v = &k->verifier;
  const Buffer *owner = address ? verify_address(v, address) : NULL;
  bind_buffer(v, buffer);
  map_put(v->c, &k->read_only, buffer, owner ? map_get(&k->read_only, owner) : NULL);
}

static void verify_call(KernelVerifier *k, const Stmt *s) {
  Verifier *v = &k->verifier;
  const Kernel *callee = s->call.kernel;
  ExprList arguments = s->call.arguments;
  int buffers = callee->parameters.count;
  REQUIRE(v, k->kernel->kind == KERNEL_HOST, "only a host function can call `%s`", callee->name);
  REQUIRE(v, arguments.count == buffers + callee->sizes.count,
          "`%s` takes %d buffers and %d sizes, but is given %d arguments", callee->name, buffers,
          callee->sizes.count, arguments.count);
  FOR_RANGE (i, buffers) {
    const Buffer *buffer = verify_address(v, arguments.items[i]);
    if (callee->parameters.items[i].role >= ROLE_OUTPUT) verify_writable(k, buffer);
  }
  verify_indices(v, SLICE(arguments, buffers, arguments.count));
  verify_site(v, s->call.site);
}

// Each branch may be a variant of the same loops and blocks.
static void verify_branch(KernelVerifier *k, const Stmt *s) {
  NameList before = k->units;
  verify_typed(&k->verifier, s->branch.condition, DTYPE_BOOL);
  verify_list(k, s->branch.then);
  if (s->branch.otherwise.count) k->units = before;
  verify_list(k, s->branch.otherwise);
}

static void verify_statement(KernelVerifier *k, const Stmt *s) {
  Verifier *v = &k->verifier;
  switch (s->kind) {
  case STMT_LOOP: verify_loop(k, s); break;
  case STMT_BLOCK: verify_block(k, &s->block); break;
  case STMT_STORE: verify_store(k, s); break;
  case STMT_ALLOCATE: verify_allocate(k, s->allocate.buffer, s->allocate.address); break;
  case STMT_CALL: verify_call(k, s); break;
  case STMT_LET:
    verify_expr(v, s->let.value);
    bind_variable(v, s->let.variable, s->let.value->type, s->let.value->lanes);
    break;
  case STMT_IF: verify_branch(k, s); break;
  case STMT_WHILE:
    verify_typed(v, s->repeat.condition, DTYPE_BOOL);
    verify_body(k, s, s->repeat.body);
    break;
  case STMT_BREAK: verify_break(k); break;
  case STMT_BARRIER: break;
  case STMT_SHUFFLE: verify_shuffle(k, s); break;
  case STMT_INSTRUCTION: verify_instruction(k, s); break;
  case STMT_ATOMIC: verify_atomic(k, s); break;
  case STMT_CHECK: verify_typed(v, s->check.value, s->check.value->type); break;
  case STMT_PREFETCH:
    REQUIRE(v, s->prefetch.target->kind == EXPR_LOAD && s->prefetch.target->lanes == 1,
            "`%s` is not one element to prefetch", spell_expr(v->c, s->prefetch.target));
    verify_expr(v, s->prefetch.target);
    break;
  case STMT_ASSERT:
    verify_typed(v, s->assertion.condition, DTYPE_BOOL);
    verify_message(v, s->assertion.message);
    break;
  }
}

static void verify_list(KernelVerifier *k, StmtList list) {
  int outside = k->verifier.bound.count;
  FOR_EACH (s, list) verify_statement(k, s);
  verifier_unbind_down_to(&k->verifier, outside);
}

static void verify_parameters(KernelVerifier *k) {
  Verifier *v = &k->verifier;
  Role previous = ROLE_INPUT;
  FOR_EACH (parameter, k->kernel->parameters) {
    bool is_input = parameter.role < ROLE_OUTPUT;
    bool of_device = parameter.role == ROLE_SCRATCH && parameter.buffer->scope == SCOPE_DEVICE;
    REQUIRE(v, of_device || previous < (is_input ? ROLE_OUTPUT : ROLE_SCRATCH),
            "`%s` is out of place: inputs come first, then outputs, then at most one scratch",
            parameter.buffer->name);
    bind_buffer(v, parameter.buffer);
    if (is_input) map_put(v->c, &k->read_only, parameter.buffer, parameter.buffer);
    previous = parameter.role;
  }
}

static void verify_external(const Verifier *v, const Kernel *kernel) {
  const External *external = kernel->external;
  REQUIRE(v, *external->function, "an external function needs a name");
  REQUIRE(v, kernel->kind == KERNEL_COMPUTE, "a host function cannot be external");
  REQUIRE(v, !kernel->trace, "an external kernel has no schedule");
  bool builtin = external_is_builtin(external->function);
  if (builtin) builtin_find(v->c, external->function);
  REQUIRE(v, builtin || kernel_outputs(v->c, kernel).count, "an external kernel needs an output");
  FOR_EACH (parameter, kernel->parameters) {
    const Buffer *buffer = parameter.buffer;
    REQUIRE(v,
            parameter.role != ROLE_SCRATCH && (builtin || external_takes_elements(buffer->type)) &&
                type_is_row_major(v->c, type_of_buffer(v->c, buffer)),
            "`%s` must be a row-major input or output, of bools or numbers of 8 to 64 bits",
            buffer->name);
  }
  FOR_EACH (attribute, external->attributes)
    REQUIRE(v, external_takes_attribute(attribute.kind),
            "the attribute `%s` must be a number, a string or a list of numbers", attribute.name);
  int count = kernel->parameters.count + external->attributes.count + external->omitted.count;
  int64_t previous = -1;
  FOR_EACH (position, external->omitted) {
    REQUIRE(v, previous < position && position < count,
            "the omitted positions must ascend, and lie among the %d arguments", count);
    previous = position;
  }
}

void verify_kernel(Context *c, const Kernel *kernel, ErrorKind blame) {
  const char *place = format(c, "kernel `%s`", kernel->name);
  KernelVerifier k = {.verifier = {.c = c, .blame = blame, .place = place}, .kernel = kernel};
  Verifier *v = &k.verifier;
  verify_name(v, kernel->name);
  verifier_bind_symbols(v, kernel->sizes);
  if (kernel->work) verify_typed(v, kernel->work, DTYPE_INDEX);
  verify_parameters(&k);
  if (kernel->external) verify_external(v, kernel);
  verify_list(&k, kernel->body);
  REQUIRE(v, !k.has_blocks || !k.repeated, "two loops or blocks are named `%s`", k.repeated);
}
