// What the sweeps of fusion share: groups.c has the first three, and chains.c the last.
#ifndef TENON_GRAPH_SWEEPS_H
#define TENON_GRAPH_SWEEPS_H

#include "graph/groups.h"

// Bounds the size of one kernel, and so the time that compiling it takes.
enum { MOST_BLOCKS = 48 };

typedef struct Node Node;

typedef struct Group {
  Node *root;
  int size;
  bool tiled, reduces, transforms;
  uint32_t rows; // the axes of the root's result along which rows are independent
  BindingList calls;
  ValueList inputs;     // what it reads from other groups
  struct Group *joined; // the group that has taken over its calls
} Group;

// The call of a single block.
struct Node {
  const Binding *call;
  const Block *block;
  BlockKind kind;
  bool assembles;  // it only copies, from here or from there: a pad or a concatenation
  bool transforms; // see `block_switches`
  bool tiled; // a contraction, a window or a transform, or a map that could be the epilogue of one
  int position;
  Group *group;
  const Expr *along[MAX_RANK]; // this block's variable for each of the group's row axes
};

typedef struct Finder {
  Context *c;
  const Target *target;
  const Uses *uses;
  Map nodes;
} Finder;

static inline const Value *result_of(const Node *node) { return node->call->results.items[0]; }

// Whether a device can launch the group's kernel with these inputs too.
bool group_has_room(const Finder *f, const Group *group, ValueList more);
// The group whose only result is `value`, if nothing but `reader` reads it; or NULL.
Group *group_feeding(Finder *f, const Value *value, const Group *reader);
// Lets the groups before `last` join it as earlier stages, as far as that pays.
void chain_groups(Finder *f, Group *last);
// The same for a GPU, if the node is the anchor of its group.
void chain_groups_for_gpu(Finder *f, const Node *anchor);

#endif
