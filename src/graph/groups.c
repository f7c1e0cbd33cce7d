// Groups grow from a result backwards: a block joins when all of its readers are in one group, so
// no cycle can form and each block is looked at once. There are four sweeps.
//
// 1. Tiled groups: a contraction or a window, with the maps that turn its result into the group's,
//    element for element.
// 2. Row groups, of what is left: maps and row reductions that can be done one row at a time. A
//    group of maps alone is the case in which a row is one element.
// 3. A group of maps that follows another group, element for element, joins it even though others
//    read the value between them; the kernel then has two outputs.
// 4. Groups become stages of one kernel; see chains.c and chains_gpu.c.
#include "graph/sweeps.h"

// Elements that are not worth sharing between threads, should a group be a single row.
enum { SMALL_TENSOR = 1 << 14 };

// A launch's buffers that are no inputs: two outputs, scratch, and the record of a fault.
enum { OTHER_BUFFERS = 5 };

const ConfigKey fuse_chains = {
    "fuse.chains", CONFIG_BOOL, "true",
    .summary = "From level 2, makes one kernel of several products, as in attention"};

typedef struct Read {
  const Node *reader;
  const Expr *load;
} Read;

typedef LIST(Read) ReadList;

static ReadList reads_by(Context *c, const Node *reader, const Value *value) {
  ReadList reads = {0};
  FOR_EACH (load, block_operands(c, reader->block))
    if (call_value(reader->call, load->buffer) == value) PUSH(c, reads, (Read){reader, load});
  return reads;
}

bool group_has_room(const Finder *f, const Group *group, ValueList more) {
  const Target *device = f->target->device;
  return !device || group->inputs.count + more.count + OTHER_BUFFERS <= device->gpu->max_buffers;
}

// Every read of the node's result, if they are unguarded and all in one group that has room.
static ReadList reads_in_one_group(Finder *f, const Node *node) {
  Context *c = f->c;
  ReadList reads = {0}, none = {0};
  if (uses_is_output(f->uses, result_of(node)) || node->assembles) return none;
  FOR_EACH (call, uses_readers(f->uses, result_of(node))) {
    const Node *reader = map_get(&f->nodes, call);
    if (!reader || !reader->group || reader->group->size == MOST_BLOCKS) return none;
    if ((reads.count && reads.items[0].reader->group != reader->group) || reader->assembles)
      return none;
    FOR_EACH (read, reads_by(c, reader, result_of(node))) {
      if (access_is_guarded(c, reader->block, read.load)) return none;
      PUSH(c, reads, read);
    }
  }
  return reads;
}

static void join_group(Context *c, Node *node, Group *group) {
  node->group = group;
  group->size++;
  ValueList inputs = LIST_COPY(c, node->call->arguments);
  FOR_EACH (input, group->inputs)
    if (input->definition != node->call) PUSH_UNIQUE(c, inputs, input);
  group->inputs = inputs;
  group->tiled = group->tiled || (node->tiled && node->kind != BLOCK_MAP);
  group->transforms = group->transforms || node->transforms;
  group->reduces = group->reduces || node->kind != BLOCK_MAP;
}

static void start_group(Context *c, Node *node) {
  Group *group = NEW(c, Group);
  group->root = node;
  join_group(c, node, group);
  const Expr *target = block_target(node->block);
  FOR_RANGE (i, target->indices.count) {
    node->along[i] = target->indices.items[i];
    if (!expr_is(target->buffer->shape.items[i], 1)) group->rows |= 1u << i;
  }
}

static bool all_aligned(ReadList reads) {
  FOR_EACH (read, reads)
    if (read.reader->kind != BLOCK_MAP || !access_is_aligned(read.reader->block, read.load))
      return false;
  return reads.count;
}

static bool could_be_tiled(Finder *f, const Node *node) {
  if (node->kind != BLOCK_MAP || node->transforms) return node->kind != BLOCK_ROW;
  FOR_EACH (argument, node->call->arguments) {
    const Node *source = map_get(&f->nodes, argument->definition);
    if (source && source->tiled && uses_only_reader(f->uses, argument) &&
        all_aligned(reads_by(f->c, node, argument)))
      return true;
  }
  return false;
}

static bool join_tiles(Finder *f, Node *node) {
  ReadList reads = reads_in_one_group(f, node);
  if (node->kind == BLOCK_ROW || !reads.count || !all_aligned(reads)) return false;
  Group *group = reads.items[0].reader->group;
  if (node->tiled && (group->tiled || group->transforms)) return false;
  if (!group_has_room(f, group, node->call->arguments)) return false;
  join_group(f->c, node, group);
  return true;
}

// Whether rows that take in the `lost` axes are still contiguous, and still many or else small.
static bool rows_can_widen(Context *c, const Group *group, uint32_t lost) {
  const Buffer *result = block_target(group->root->block)->buffer;
  uint32_t kept = group->rows & ~lost;
  if (!kept) return expr_estimate(c, expr_product(c, result->shape)) <= SMALL_TENSOR;
  FOR_RANGE (i, result->shape.count)
    FOR_RANGE (j, result->shape.count)
      if ((lost >> i & 1) && (kept >> j & 1) &&
          expr_estimate(c, result->strides.items[i]) > expr_estimate(c, result->strides.items[j]))
        return false;
  return true;
}

static bool indexed_by_variables(const Read *read) {
  FOR_EACH (index, read->load->indices)
    if (!expr_is(index, 0) && !block_axis(read->reader->block, index)) return false;
  return true;
}

// A map that resamples a widened tensor can widen just the elements that it picks. The rows of its
// group end there, so nothing joins behind the cast.
static bool join_widening(Finder *f, Node *node, ReadList reads) {
  FOR_EACH (read, reads)
    if (read.reader != reads.items[0].reader || read.reader->kind != BLOCK_MAP) return false;
  if (!block_widens(f->c, node->block)) return false;
  node->assembles = true;
  join_group(f->c, node, reads.items[0].reader->group);
  return true;
}

static bool join_rows(Finder *f, Node *node) {
  ReadList reads = reads_in_one_group(f, node);
  if (!reads.count || (node->kind != BLOCK_MAP && node->kind != BLOCK_ROW)) return false;
  Group *group = reads.items[0].reader->group;
  if (group->tiled || group->transforms || !group_has_room(f, group, node->call->arguments))
    return false;
  FOR_EACH (read, reads)
    if (!indexed_by_variables(&read)) return join_widening(f, node, reads);
  uint32_t lost = 0;
  FOR_RANGE (axis, MAX_RANK) {
    if (!(group->rows >> axis & 1)) continue;
    int at = INDEX_OF(reads.items[0].load->indices, reads.items[0].reader->along[axis]);
    FOR_EACH (read, reads)
      if (INDEX_OF(read.load->indices, read.reader->along[axis]) != at) at = -1;
    if (at < 0) lost |= 1u << axis;
    node->along[axis] = at < 0 ? NULL : block_target(node->block)->indices.items[at];
  }
  if (lost && !rows_can_widen(f->c, group, lost)) return false;
  group->reduces = group->reduces || lost;
  group->rows &= ~lost;
  join_group(f->c, node, group);
  return true;
}

// The one group whose result this group of maps follows, reading nothing else but constants.
static Group *leader_of(Finder *f, const Group *group) {
  Group *leader = NULL;
  FOR_EACH (call, group->calls)
    FOR_EACH (argument, call->arguments) {
      const Node *source = map_get(&f->nodes, argument->definition);
      if (value_is_constant(argument) || (source && source->group == group)) continue;
      if (!source || (leader && leader != source->group) || source != source->group->root)
        return NULL;
      const Node *reader = map_get(&f->nodes, call);
      ReadList reads = reads_by(f->c, reader, argument);
      if (!reads.count || !all_aligned(reads) || source->assembles || reader->assembles ||
          access_is_guarded(f->c, reader->block, reads.items[0].load))
        return NULL;
      leader = source->group;
    }
  return leader;
}

static bool is_elementwise(Finder *f, const Group *group) {
  if (group->reduces) return false;
  FOR_EACH (call, group->calls) {
    const Node *node = map_get(&f->nodes, call);
    if (node != group->root && !all_aligned(reads_in_one_group(f, node))) return false;
  }
  return true;
}

// The merged group runs where the follower ends, so no one may need the leader's result before
// that.
static void follow_leader(Finder *f, Group *group) {
  Group *leader = is_elementwise(f, group) ? leader_of(f, group) : NULL;
  if (!leader || leader->joined || leader->size + group->size > MOST_BLOCKS) return;
  if (!group_has_room(f, leader, group->inputs)) return;
  if (!leader->tiled && !is_elementwise(f, leader)) return;
  const Type *first = result_of(leader->root)->type, *second = result_of(group->root)->type;
  if (!LISTS_EQUAL(first->layout.strides, second->layout.strides)) return;
  FOR_EACH (call, uses_readers(f->uses, result_of(leader->root))) {
    const Node *reader = map_get(&f->nodes, call);
    if (!reader || (reader->group != group && reader->position < group->root->position)) return;
  }
  APPEND(f->c, leader->calls, group->calls);
  APPEND(f->c, leader->inputs, group->inputs);
  leader->joined = group->joined = leader;
}

// What a node is, apart from where it stands; equal kernels share it.
static Node node_of(Context *c, Map *known, const Binding *call, const Block *block) {
  Node *node = map_get(known, block);
  if (!node) {
    const Expr *value = block_value(c, block);
    bool chooses =
        value && value->kind == EXPR_CONDITIONAL && !(value->condition->holds & HOLDS_LOAD);
    map_put(c, known, block, node = NEW(c, Node));
    node->block = block;
    node->kind = call->results.count > 1 ? BLOCK_WINDOW : block_shape(c, call->kernel, block).kind;
    node->transforms = block_switches(c, block).count > 0;
    node->assembles = !expr_is(block->predicate, true) || (chooses && !node->transforms);
  }
  return *node;
}

Map groups_find(const PassContext *context, const Graph *graph, const Uses *uses, Map *blocks) {
  Context *c = context->c;
  Finder f = {c, context->target, .uses = uses};
  LIST(Node *) nodes = {0};
  Map known = {0};
  FOR_EACH (call, graph->bindings) {
    const Block *block = (f.target->device ? call_fusable_block : call_block)(c, blocks, call);
    if (!block) continue;
    Node node = node_of(c, &known, call, block);
    node.call = call;
    node.position = nodes.count;
    node.tiled = could_be_tiled(&f, &node);
    PUSH(c, nodes, CLONE(c, &node));
    map_put(c, &f.nodes, call, LAST(nodes));
  }

  for (int i = nodes.count - 1; i >= 0; i--)
    if (!join_tiles(&f, nodes.items[i])) start_group(c, nodes.items[i]);
  FOR_EACH (node, nodes)
    if (!node->group->tiled && !node->group->transforms) node->group = NULL;
  for (int i = nodes.count - 1; i >= 0; i--)
    if (!nodes.items[i]->group && !join_rows(&f, nodes.items[i])) start_group(c, nodes.items[i]);
  FOR_EACH (node, nodes) PUSH(c, node->group->calls, node->call);
  FOR_EACH (node, nodes)
    if (node == node->group->root) follow_leader(&f, node->group);
  bool chains = context->level >= 2 && config_get(c, context->config, &fuse_chains).boolean;
  for (int i = nodes.count - 1; i >= 0 && chains; i--)
    if (f.target->device)
      chain_groups_for_gpu(&f, nodes.items[i]);
    else if (nodes.items[i] == nodes.items[i]->group->root)
      chain_groups(&f, nodes.items[i]->group);

  Map groups = {0};
  FOR_EACH (node, nodes)
    map_put(c, &groups, node->call,
            &(node->group->joined ? node->group->joined : node->group)->calls);
  return groups;
}
