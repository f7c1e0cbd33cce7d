// Sizes from data in a host function. A read is a let for each symbol. Memory of a late size is a
// block from the allocator, from the first binding that touches it through the last:
//
//   count = allocate(int64[()], at=address(workspace, 0))
//   n = index(min(max(count[()], -2**48), 2**48))
//   block = allocate(uint8[4 * n])
//   granted = has_memory(address(block, 0))
//   assert granted, ...
//   fill(address(block, 0), n)
//   release(address(block, 0))
//
// The block of an output is handed over to the caller instead, and its extents are stored for them.
#include "ir/instruction.h"
#include "ir/spell.h"
#include "lower/guards.h"
#include "lower/host.h"
#include "lower/storage.h"

static const Expr *start_of(Context *c, const Buffer *buffer) {
  return expr_address(c, buffer, expr_index(c, 0));
}

void host_read(Host *host, const Binding *read) {
  Context *c = host->b->c;
  const Value *value = read->arguments.items[0];
  const Type *type = value->type;
  Buffer draft = {namer_fresh(c, &host->names, value->name), type->element, .shape = type->shape,
                  .strides = type->layout.strides};
  const Buffer *cells = buffer_make(c, draft);
  StmtList lets = stmt_list(c, stmt_allocate(c, cells, host_address(host, value, SIDE_HOST)));
  FOR_RANGE (i, read->read.symbols.count) {
    Symbol symbol = read->read.symbols.items[i];
    const Expr *element = expr_load(c, cells, shape_indices(c, type->shape, i));
    if (dtype_bits(type->element) == 64) {
      element = expr_max(c, element, expr_integer(c, type->element, symbol.low));
      element = expr_min(c, element, expr_integer(c, type->element, symbol.high));
    }
    PUSH(c, lets, stmt_let(c, symbol.variable, expr_cast(c, DTYPE_INDEX, element)));
  }
  host_add_step(host, lets, STEP_DECLARES);
  APPEND(c, host->symbols, read->read.symbols);
}

static const char *node_words(Context *c, Site site) {
  return site.origins.count ? format(c, "node '%s': ", spell_literally(c, site.origins.items[0]))
                            : "";
}

static void guard_size(Host *host, const Expr *size, Site site) {
  Context *c = host->b->c;
  const Stmt *guard = guard_overflow(c, host->symbols, size, node_words(c, site));
  if (guard) host_add_step(host, stmt_list(c, guard), STEP_ASSERTS);
}

void host_guard_tests(Host *host, const Binding *binding) {
  Context *c = host->b->c;
  FOR_EACH (product, guards_tested_products(c, binding))
    if (late_has(c, host->late, product)) guard_size(host, product, binding->site);
}

const Buffer *host_allocate(Host *host, const char *name, const Expr *bytes, Side side, Site site) {
  Context *c = host->b->c;
  guard_size(host, bytes, site);
  const Buffer *block = storage_parameter(c, namer_fresh(c, &host->names, name),
                                          storage_type(c, bytes), ROLE_OUTPUT, side)
                            .buffer;
  const Expr *granted = expr_variable(c, namer_fresh(c, &host->names, "granted"), DTYPE_BOOL, 1);
  const char *text = format(c, "%sout of %smemory for {} bytes", node_words(c, site),
                            side == SIDE_DEVICE ? "the device's " : "");
  StmtList list = stmt_list(c, stmt_allocate(c, block, NULL));
  PUSH(c, list,
       stmt_instruction(c, instruction_named("has_memory"), granted,
                        LIST_OF(c, ExprList, start_of(c, block))));
  PUSH(c, list, stmt_assert(c, granted, (Message){text, LIST_OF(c, ExprList, bytes)}));
  host_add_step(host, list, STEP_DECLARES);
  return block;
}

void host_release(Host *host, const Buffer *block) {
  Context *c = host->b->c;
  const Stmt *release = instruction_call(c, "release", LIST_OF(c, ExprList, start_of(c, block)));
  host_add_step(host, stmt_list(c, release), STEP_CALLS);
}

// The values whose memory must exist while the binding runs. A loop has a spare for each that it
// carries.
static ValueList touched_storages(Context *c, const Binding *binding) {
  if (binding->kind == BINDING_STORAGE || binding->kind == BINDING_VIEW) return (ValueList){0};
  ValueList storages = {0};
  FOR_EACH (value, binding_values(c, binding)) PUSH_UNIQUE(c, storages, value_storage(value));
  if (binding->kind != BINDING_LOOP) return storages;
  ValueList inputs = binding->control.regions.items[0]->parameters;
  APPEND(c, storages, SLICE(inputs, 1, 1 + control_carried(binding).count));
  return storages;
}

void host_plan_blocks(Host *host) {
  Context *c = host->b->c;
  if (!host->late.count) return;
  FOR_EACH (binding, host->graph->bindings)
    FOR_EACH (storage, touched_storages(c, binding))
      if (late_has_type(c, host->late, storage->type) && !map_get(&host->buffers, storage) &&
          !map_get(&host->slots, storage))
        map_put(c, &host->last_uses, storage, binding);
}

void host_allocate_blocks(Host *host, const Binding *binding) {
  Context *c = host->b->c;
  if (!host->late.count) return;
  FOR_EACH (storage, touched_storages(c, binding)) {
    const Buffer *slot = map_get(&host->slots, storage);
    if (map_get(&host->blocks, storage) || !(slot || map_get(&host->last_uses, storage))) continue;
    const Buffer *block = host_allocate(host, storage->name, storage_size(c, NULL, storage->type),
                                        sides_value(host->sides, storage), binding->site);
    map_put(c, &host->blocks, storage, block);
    if (!slot) continue;
    ExprList addresses = LIST_OF(c, ExprList, start_of(c, slot), start_of(c, block));
    PUSH(c, LAST(host->steps).body, instruction_call(c, "hand_over", addresses));
  }
}

void host_release_blocks(Host *host, const Binding *binding) {
  if (!host->late.count) return;
  FOR_EACH (storage, touched_storages(host->b->c, binding))
    if (map_get(&host->last_uses, storage) == binding)
      host_release(host, map_get(&host->blocks, storage));
}

void host_store_shape(Host *host, const Buffer *extents, const Type *type) {
  Context *c = host->b->c;
  StmtList stores = {0};
  FOR_RANGE (axis, type->shape.count) {
    const Expr *cell = expr_load(c, extents, LIST_OF(c, ExprList, expr_index(c, axis)));
    PUSH(c, stores, stmt_store(c, cell, expr_cast(c, DTYPE_INT64, type->shape.items[axis])));
  }
  host_add_step(host, stores, STEP_CALLS);
}

const Value *host_receive(Host *host, const Value *old, const Value *slot, const Value *extents) {
  Builder *b = host->b;
  Context *c = b->c;
  const Binding *read =
      builder_add(b, builder_draft_read(b, extents, extents->name, (NameList){0}));
  ExprList shape = LIST_COPY(c, old->type->shape);
  FOR_RANGE (axis, shape.count)
    if (late_has(c, host->late, shape.items[axis]))
      shape.items[axis] = read->read.symbols.items[axis].variable;
  const Type *type = type_tensor(c, old->type->element, shape);
  Binding received = {BINDING_STORAGE, .arguments = LIST_OF(c, ValueList, slot),
                      .results = builder_draft(b, old->name, old->label, type)};
  return builder_add(b, received)->results.items[0];
}
