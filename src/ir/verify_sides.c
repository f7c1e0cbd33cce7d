// Checks that nothing reads or writes memory on the other side from where it runs.
#include "ir/sides.h"
#include "ir/verify_module.h"

static const char *side_word(Side side) { return side == SIDE_DEVICE ? "device" : "host"; }

static void verify_transfer(const Verifier *v, const Kernel *kernel) {
  const Parameter *ends = kernel->parameters.items;
  const Buffer *from = ends[0].buffer, *to = ends[1].buffer;
  REQUIRE(v,
          ends[0].role < ROLE_OUTPUT && ends[1].role == ROLE_OUTPUT && from->type == to->type &&
              from->shape.count == 1 && LISTS_EQUAL(from->shape, to->shape) &&
              type_is_row_major(v->c, type_of_buffer(v->c, from)) &&
              LISTS_EQUAL(from->strides, to->strides) && !kernel->external && !kernel->trace,
          "only a transfer has a parameter in the scope \"device\", and it copies a flat input to "
          "an output of the same type");
}

static void verify_addresses(const Verifier *v, const Stmt *call) {
  const Kernel *callee = call->call.kernel;
  FOR_RANGE (i, callee->parameters.count) {
    const Buffer *buffer = call->call.arguments.items[i]->buffer;
    Side side = buffer->scope == SCOPE_DEVICE ? SIDE_DEVICE : SIDE_HOST;
    REQUIRE(v, side == kernel_side(callee, i), "`%s` is on the %s, but `%s` of `%s` is not",
            buffer->name, side_word(side), callee->parameters.items[i].buffer->name, callee->name);
  }
}

void verify_kernel_sides(const Verifier *v, const Kernel *kernel) {
  Context *c = v->c;
  REQUIRE(v,
          !kernel->on_device ||
              (kernel->kind == KERNEL_COMPUTE && !kernel->external && !kernel->on_host),
          "a host function, an external one and one that is `on_host` cannot be `on_device`");
  if (kernel_is_transfer(kernel)) {
    verify_transfer(v, kernel);
    return;
  }
  BufferList touched = {0};
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_ALLOCATE)) {
    if (kernel->kind != KERNEL_HOST || s->allocate.address) PUSH(c, touched, s->allocate.buffer);
    if (s->allocate.address) PUSH(c, touched, s->allocate.address->buffer);
  }
  if (kernel->kind == KERNEL_HOST) {
    FOR_EACH (load, stmts_find_exprs(c, kernel->body, EXPR_LOAD)) PUSH(c, touched, load->buffer);
    FOR_EACH (call, stmts_find(c, kernel->body, STMT_CALL)) verify_addresses(v, call);
  } else {
    FOR_EACH (parameter, kernel->parameters) PUSH(c, touched, parameter.buffer);
  }
  FOR_EACH (buffer, touched)
    REQUIRE(v, buffer->scope != SCOPE_DEVICE,
            "`%s` has the scope \"device\", so it can only be passed on by a host function, or "
            "copied by a transfer",
            buffer->name);
}

void verify_graph_sides(ModuleVerifier *m, const Graph *function) {
  const Verifier *v = &m->verifier;
  Sides sides = sides_of(v->c, function);
  if (!sides.torn) return;
  *m->culprit = sides.torn->name;
  const char *user =
      sides.culprit ? format(v->c, "`%s`", sides.culprit->name) : "an `if` or a loop";
  REQUIRE(v, false, "%s wants `%s` on the %s, but it lies on the %s; copy it with a transfer", user,
          sides.torn->name, side_word(sides.wanted), side_word((Side)!sides.wanted));
}
