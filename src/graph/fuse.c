// Makes one kernel of each group of blocks. The blocks stay whole and the values between them
// become allocations; it is the schedule that inlines them or computes them per tile.
//
//   c = conv(x, w); s = add(c, b); y = relu(s)   ->   y = conv_add_relu(x, w, b)
#include "graph/groups.h"
#include "graph/passes.h"
#include "pass/pins.h"

enum { MOST_NAMES = 4 }; // of blocks, in the name of a kernel

typedef struct Fuser {
  const PassContext *context;
  Uses uses;
  Map blocks, groups;
} Fuser;

typedef struct Fusion {
  Builder *b;
  Fuser *fuser;
  BindingList calls;
  Namer names;
  Map buffers; // of old values
  Binding call;
  ParameterList inputs, outputs;
  StmtList body;
} Fusion;

static bool escapes(const Fusion *f, const Value *value) {
  FOR_EACH (reader, uses_readers(&f->fuser->uses, value))
    if (!CONTAINS(f->calls, reader)) return true;
  return uses_is_output(&f->fuser->uses, value) || value->definition == LAST(f->calls);
}

static const Buffer *renamed(Fusion *f, const Value *value, const Buffer *old, Name wish) {
  Buffer buffer = *old;
  buffer.name = namer_fresh(f->b->c, &f->names, wish);
  const Buffer *made = buffer_make(f->b->c, buffer);
  map_put(f->b->c, &f->buffers, value, made);
  return made;
}

static const Buffer *input_buffer(Fusion *f, const Value *value, Parameter parameter) {
  const Buffer *buffer = map_get(&f->buffers, value);
  if (buffer) return buffer;
  parameter.buffer = renamed(f, value, parameter.buffer, parameter.buffer->name);
  PUSH(f->b->c, f->inputs, parameter);
  PUSH(f->b->c, f->call.arguments, builder_current(f->b, value));
  return parameter.buffer;
}

static void add_block(Fusion *f, const Binding *call) {
  Context *c = f->b->c;
  Block block = *call_fusable_block(c, &f->fuser->blocks, call);
  BufferList from = {0}, to = {0};
  FOR_RANGE (i, call->arguments.count) {
    Parameter parameter = call->kernel->parameters.items[i];
    PUSH(c, from, parameter.buffer);
    PUSH(c, to, input_buffer(f, call->arguments.items[i], parameter));
  }
  FOR_EACH (result, call->results) {
    PUSH(c, from, call->kernel->parameters.items[from.count].buffer);
    PUSH(c, to,
         renamed(f, result, LAST(from), call->results.count > 1 ? LAST(from)->name : block.name));
    if (escapes(f, result)) {
      PUSH(c, f->outputs, (Parameter){LAST(to), ROLE_OUTPUT});
      PUSH(c, f->call.results, result);
    } else {
      PUSH(c, f->body, stmt_allocate(c, LAST(to), NULL));
    }
  }

  IntegerList numbers = {0};
  FOR_EACH (fault, call->site.faults) {
    PUSH(c, numbers, f->call.site.faults.count);
    PUSH(c, f->call.site.faults, fault);
  }
  FOR_EACH (origin, call->site.origins) PUSH_UNIQUE(c, f->call.site.origins, name_of(c, origin));

  block = block_with_checks(c, block_with_buffers(c, block, from, to), numbers);
  EXPECT(c, to.count > call->arguments.count && to.items);
  block.name = to.items[call->arguments.count]->name;
  block.init = stmts_share(c, stmts_expand_lets(c, block.init), &f->names, "t");
  block.body = stmts_share(c, stmts_expand_lets(c, block.body), &f->names, "t");
  PUSH(c, f->body, block_nest(c, block));
}

static void fuse_group(Builder *b, Fuser *fuser, BindingList calls) {
  Context *c = b->c;
  Fusion f = {b, fuser, calls, .call = {.kind = BINDING_KERNEL}};
  StringList words = {0};
  FOR_EACH (symbol, b->graph.symbols) namer_reserve(c, &f.names, symbol.variable->name);
  FOR_EACH (call, calls) {
    const Block *block = call_fusable_block(c, &fuser->blocks, call);
    FOR_EACH (axis, block->axes) namer_reserve(c, &f.names, axis.variable->name);
    if (words.count < MOST_NAMES) PUSH_UNIQUE(c, words, block->name);
  }
  FOR_EACH (call, calls) add_block(&f, call);

  Kernel kernel = {join(c, words, "_"), .parameters = f.inputs, .body = f.body};
  APPEND(c, kernel.parameters, f.outputs);
  f.call.kernel = kernel_close(c, kernel, b->graph.symbols);
  const Binding *added = builder_add(b, f.call);
  FOR_RANGE (i, f.call.results.count)
    builder_replace(b, f.call.results.items[i], added->results.items[i]);
}

static void visit(Builder *b, const Binding *old, void *data) {
  Fuser *fuser = data;
  const BindingList *group = map_get(&fuser->groups, old);
  if (!group || group->count == 1)
    builder_keep(b, old);
  else if (old == LAST(*group))
    fuse_group(b, fuser, *group);
}

// The groups among those calls that are pinned to `side`, or else among those that have no pin.
static void find_groups(Fuser *fuser, const Graph *graph, bool pinned, Side side) {
  Context *c = fuser->context->c;
  Graph part = *graph;
  part.bindings = (BindingList){0};
  FOR_EACH (call, graph->bindings) {
    const Pin *pin = pins_find(c, fuser->context->pins, call);
    if (pin ? pinned && pin_side(pin) == side : !pinned) PUSH(c, part.bindings, call);
  }
  Target target = *fuser->context->target;
  if (side == SIDE_HOST) target.device = NULL;
  PassContext context = *fuser->context;
  context.target = &target;
  Map groups = groups_find(&context, &part, &fuser->uses, &fuser->blocks);
  FOR_EACH (call, part.bindings) map_put(c, &fuser->groups, call, map_get(&groups, call));
}

static void enter(Builder *b, const Graph *graph, void *data) {
  Fuser *fuser = data;
  fuser->uses = graph_uses(b->c, graph);
  find_groups(fuser, graph, false, SIDE_DEVICE);
  if (!fuser->context->pins) return;
  FOR_RANGE (side, SIDES) find_groups(fuser, graph, true, (Side)side);
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){enter, visit, .data = CLONE(context->c, &(Fuser){.context = context})};
}

const Pass pass_fuse = {
    .name = "fuse",
    .summary = "Makes one kernel of each group of blocks",
    .level = 1,
    .keys = {&fuse_chains},
    .on_graphs = rewriter,
};
