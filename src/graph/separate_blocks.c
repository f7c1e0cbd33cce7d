// Gives each block of a definition a kernel of its own. From here on the graph is a graph of
// blocks, and a norm that a model spells out looks just like one that it names.
//
//   y = softmax(x)   ->   m = amax(x); e = exp(x, m); s = sum(e); y = divide(e, s)
#include "graph/blocks.h"
#include "graph/passes.h"
#include "graph/versions.h"

// One block's kernel, with the buffers of the whole that its parameters stand for.
typedef struct Piece {
  const Kernel *kernel;
  BufferList inputs, outputs;
  IntegerList checks; // the numbers that its checks had
} Piece;

typedef LIST(Piece) PieceList;

// One spatial axis for each axis of the result, in that order, and then the reduction axes.
static Block in_result_order(Context *c, Namer *names, Block block) {
  const Expr *target = block_target(&block);
  AxisList axes = {0};
  ExprList indices = {0};
  FOR_EACH (index, target->indices) {
    const Axis *axis = block_axis(&block, index);
    const Expr *variable = axis ? index : expr_index_variable(c, namer_fresh(c, names, "unit"));
    PUSH(c, axes, axis ? *axis : (Axis){variable, expr_index(c, 1), NULL, false});
    PUSH(c, indices, variable);
  }
  ExprList from = {0}, to = {0};
  FOR_EACH (written, stmts_writes(c, block.body)) {
    if (!LISTS_EQUAL(written->indices, target->indices)) return block;
    PUSH(c, from, written);
    PUSH(c, to, expr_load(c, written->buffer, indices));
  }
  FOR_EACH (axis, block.axes) {
    if (axis.reduces) PUSH(c, axes, axis);
    if (!expr_is(axis.extent, 1)) continue;
    PUSH(c, from, axis.variable);
    PUSH(c, to, expr_index(c, 0));
  }
  block.axes = axes;
  block.init = stmts_substitute(c, block.init, from, to);
  block.body = stmts_substitute(c, block.body, from, to);
  return block;
}

// Finds the buffers that the statements share with others, and makes parameters of them.
static Kernel with_parameters(Context *c, const Kernel *whole, StmtList body, Piece *piece) {
  BufferList own = {0};
  FOR_EACH (s, stmts_find(c, body, STMT_ALLOCATE)) PUSH(c, own, s->allocate.buffer);
  FOR_EACH (target, stmts_writes(c, body))
    if (!CONTAINS(own, target->buffer)) PUSH_UNIQUE(c, piece->outputs, target->buffer);
  FOR_EACH (load, stmts_find_exprs(c, body, EXPR_LOAD))
    if (!CONTAINS(own, load->buffer) && !CONTAINS(piece->outputs, load->buffer))
      PUSH_UNIQUE(c, piece->inputs, load->buffer);
  BufferList all = piece->inputs;
  APPEND(c, all, piece->outputs);
  Kernel kernel = {0};
  FOR_RANGE (i, all.count) {
    const Parameter *old = kernel_parameter(whole, all.items[i]);
    Buffer buffer = *all.items[i];
    buffer.scope = SCOPE_GLOBAL;
    Role role = i >= piece->inputs.count            ? ROLE_OUTPUT
                : old && old->role == ROLE_CONSTANT ? ROLE_CONSTANT
                                                    : ROLE_INPUT;
    PUSH(c, kernel.parameters, (Parameter){buffer_make(c, buffer), role});
  }
  return kernel;
}

static Piece make_piece(Context *c, const Kernel *whole, Step step) {
  Piece piece = {0};
  Block block = step.block ? *step.block : (Block){.body = step.body};
  StmtList statements = step.block ? block_stores(c, &block) : step.body;
  Kernel kernel = with_parameters(c, whole, statements, &piece);
  BufferList all = piece.inputs, global = {0};
  APPEND(c, all, piece.outputs);
  FOR_EACH (parameter, kernel.parameters) PUSH(c, global, parameter.buffer);

  IntegerList numbers = {0};
  FOR_EACH (check, stmts_find_exprs(c, block_statements(c, &block), EXPR_CHECKED)) {
    PUSH_UNIQUE(c, piece.checks, check->check);
    EXPECT(c, check->check >= 0);
    while (numbers.count <= check->check) PUSH(c, numbers, 0);
    numbers.items[check->check] = INDEX_OF(piece.checks, check->check);
  }
  Block own = block_with_checks(c, block_with_buffers(c, block, all, global), numbers);
  kernel.name = step.block ? block.name : whole->name;
  kernel.body = own.body;
  if (step.block) {
    Namer names = kernel_namer(c, whole);
    stmts_reserve_names(c, step.body, &names);
    own = in_result_order(c, &names, own);
    kernel.body = stmt_list(c, block_nest_where(c, own, block_condition(c, &block)));
  }
  piece.kernel = kernel_close(c, kernel, whole->sizes);
  return piece;
}

typedef struct Separator {
  Map pieces;     // by kernel
  bool has_rules; // they will share each block between threads, in tiles of their own choice
} Separator;

static PieceList pieces_of(Context *c, Separator *separator, const Kernel *kernel) {
  PieceList *pieces = map_get(&separator->pieces, kernel);
  if (pieces) return *pieces;
  map_put(c, &separator->pieces, kernel, pieces = NEW(c, PieceList));
  StepList steps = kernel_steps(c, kernel, separator->has_rules);
  FOR_EACH (step, steps) PUSH(c, *pieces, make_piece(c, kernel, step));
  return *pieces;
}

static void separate(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  bool is_ours = old->kind == BINDING_KERNEL && !old->kernel->external;
  PieceList pieces = is_ours ? pieces_of(c, data, old->kernel) : (PieceList){0};
  if (!pieces.count) {
    builder_keep(b, old);
    return;
  }
  BufferList buffers = kernel_inputs(c, old->kernel);
  ValueList values = builder_redraft(b, old).arguments;
  FOR_EACH (piece, pieces) {
    Binding call = {BINDING_KERNEL, .site = {.origins = old->site.origins}, .kernel = piece.kernel};
    FOR_EACH (input, piece.inputs) PUSH(c, call.arguments, values.items[INDEX_OF(buffers, input)]);
    FOR_EACH (check, piece.checks) PUSH(c, call.site.faults, old->site.faults.items[check]);
    FOR_EACH (output, piece.outputs) {
      if (kernel_parameter(old->kernel, output))
        PUSH(c, call.results, call_value(old, output));
      else
        APPEND(c, call.results, builder_draft(b, output->name, NULL, NULL));
    }
    APPEND(c, buffers, piece.outputs);
    APPEND(c, values, builder_add(b, call)->results);
  }
  FOR_EACH (output, kernel_outputs(c, old->kernel))
    builder_replace(b, call_value(old, output), values.items[INDEX_OF(buffers, output)]);
}

static Rewriter rewriter(const PassContext *context) {
  Separator separator = {.has_rules = context->level >= 2};
  return (Rewriter){.visit = separate, .data = CLONE(context->c, &separator)};
}

const Pass pass_separate_blocks = {
    .name = "separate-blocks",
    .summary = "Gives each block a kernel of its own",
    .level = 1,
    .on_graphs = rewriter,
};
