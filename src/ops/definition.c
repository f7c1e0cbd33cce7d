// Runs a row on a call, and makes a kernel of the blocks that its results need.
#include "ops/definition.h"

#include "ir/block.h"
#include "ir/builder.h"
#include "ops/naming.h"
#include "ops/widening.h"

static const Buffer *make_input(Definition *d, int position) {
  Context *c = d->c;
  const Value *argument = d->arguments.items[position];
  if (!argument) return NULL;
  FormalList formals = d->signature->arguments;
  const char *wish = d->signature->variadic ? format(c, "%s%d", formals.items[0].name, position)
                                            : formals.items[position].name;
  Name name = namer_fresh(c, &d->names, spell_identifier(c, wish));
  const Type *type = argument->type;
  return buffer_make(c, (Buffer){.name = name, .type = type->element, .shape = type->shape});
}

// Whether `t` is just what one of the blocks has stored.
static bool is_stored(Definition *d, Tensor t) {
  if (t.value->kind != EXPR_LOAD || !map_get_integer(&d->writers, t.value->buffer)) return false;
  Tensor stored = tensor_load(d, t.value->buffer);
  return t.value == stored.value && LISTS_EQUAL(t.shape, stored.shape);
}

void call_yield(Definition *d, Tensor t) {
  DType type = widening_result_type(d->op, d->arguments, d->attributes);
  if (t.value->type == DTYPE_FLOAT32 && type != DTYPE_FLOAT32) {
    const Expr *moved = expr_unwiden(d->c, t.value);
    t.value = expr_cast(d->c, type, moved ? moved : t.value);
  }
  call_yield_exactly(d, t);
}

void call_yield_exactly(Definition *d, Tensor t) {
  if (d->results.count == d->result_count) return;
  t.shape = sizes_as_named(d, t.shape); // even if the arguments have become constants since
  if (!is_stored(d, t) || CONTAINS(d->results, t.value->buffer))
    t = tensor_store(d, string_lower(d->c, d->op->name), t);
  PUSH(d->c, d->results, t.value->buffer);
}

// The blocks that the results depend on, in order. Marks the buffers that they need.
static BlockList live_blocks(Definition *d, Map *needed) {
  Context *c = d->c;
  FOR_EACH (result, d->results) map_put(c, needed, result, result);
  bool *live = NEW_ARRAY(c, bool, d->blocks.count);
  for (int i = d->blocks.count - 1; i >= 0; i--) {
    StmtList body = d->blocks.items[i].body;
    FOR_EACH (target, stmts_writes(c, body)) live[i] |= map_get(needed, target->buffer) != NULL;
    if (!live[i]) continue;
    FOR_EACH (load, stmts_reads(c, body)) map_put(c, needed, load->buffer, load->buffer);
  }
  BlockList blocks = {0};
  FOR_RANGE (i, d->blocks.count)
    if (live[i]) PUSH(c, blocks, &d->blocks.items[i]);
  return blocks;
}

static void make_kernel(Definition *d, Instance *instance) {
  Context *c = d->c;
  Map needed = {0};
  BlockList blocks = live_blocks(d, &needed);
  Kernel kernel = {.name = name_of(c, spell_identifier(c, string_lower(c, d->op->name)))};
  FOR_RANGE (i, d->inputs.count) {
    const Buffer *input = d->inputs.items[i];
    if (!input || !(map_get(&needed, input) || d->op->external)) continue;
    PUSH(c, kernel.parameters, (Parameter){input, ROLE_INPUT});
    PUSH(c, instance->arguments, i);
  }
  FOR_EACH (result, d->results) PUSH(c, kernel.parameters, (Parameter){result, ROLE_OUTPUT});
  BufferList stored = {0};
  FOR_EACH (block, blocks)
    FOR_EACH (target, stmts_writes(c, block->body))
      if (map_get_integer(&d->writers, target->buffer)) PUSH_UNIQUE(c, stored, target->buffer);
  FOR_EACH (buffer, stored)
    if (!CONTAINS(d->results, buffer)) PUSH(c, kernel.body, stmt_allocate(c, buffer, NULL));
  FOR_EACH (block, blocks) {
    bool inlined = map_get(&d->inlined, block->name);
    APPEND(c, kernel.body, inlined ? block->body : stmt_list(c, block_nest(c, *block)));
  }
  if (d->op->external) {
    kernel.external = user_external(d);
    kernel.work = kernel_work(c, &kernel); // nothing will schedule it
  }
  instance->kernel = kernel_close(c, kernel, d->symbols);
}

static const Type *result_type(Definition *d, const Buffer *result) {
  const Type *type = type_tensor(d->c, result->type, result->shape);
  ExprList elements = {0};
  return !d->op->external && known_elements(d, result, &elements)
             ? type_with_elements(d->c, type, elements)
             : type;
}

// `d` has the context, the place, the arguments and the number of results.
static const Instance *instantiate(Definition d, const Binding *call) {
  Context *c = d.c;
  const Operator *op = d.op = call->call.op;
  int result_count = d.result_count;
  d.signature = signature_read(c, op);
  d.attributes = signature_bind(c, call);
  d.origins = call->site.origins;
  while (d.arguments.count && !LAST(d.arguments)) d.arguments.count--;
  if (result_count < 1) invalid(&d, "%s is asked for no output; it has at least one", op->name);
  FOR_EACH (symbol, d.symbols) namer_reserve(c, &d.names, symbol.variable->name);
  FOR_RANGE (i, d.arguments.count) PUSH(c, d.inputs, make_input(&d, i));
  if (op->schedule) return user_instantiate_scheduled(&d);

  (op->external && op->def ? user_yield_external
   : op->def               ? user_yield
   : op->build             ? op->build
                           : formula_yield)(&d);
  if (d.results.count < result_count)
    invalid(&d, "%s is asked for %d outputs; it has %d", op->name, result_count, d.results.count);

  Instance *instance = NEW(c, Instance);
  make_kernel(&d, instance);
  FOR_EACH (result, SLICE(d.results, 0, result_count))
    PUSH(c, instance->results, result_type(&d, result));
  instance->requirements = d.requirements;
  instance->faults = d.faults;
  return instance;
}

const Instance *definition_instantiate(Context *c, SymbolList symbols, const Facts *facts,
                                       const Binding *call, int result_count) {
  Definition d = {c, .arguments = call->arguments, .result_count = result_count, .symbols = symbols,
                  .facts = facts};
  return instantiate(d, call);
}

const Instance *definition_instantiate_in(Builder *b, Binding *call) {
  call->arguments = LIST_COPY(b->c, call->arguments);
  Definition d = {b->c,
                  .arguments = call->arguments,
                  .result_count = call->results.count,
                  .builder = b,
                  .call = call,
                  .symbols = b->graph.symbols,
                  .facts = b->facts};
  return instantiate(d, call);
}
