// The IR as users see it: a tree of nodes, each a view of one struct of the IR or of one field. A
// table of fields for each kind of struct is all that the accessors and the editor know.
#ifndef TENON_DRIVER_API_NODE_H
#define TENON_DRIVER_API_NODE_H

#include "pass/pass.h"
#include "tenon/compiler.h"

typedef enum Sort {
  // Held by pointer.
  SORT_MODULE,
  SORT_GRAPH,
  SORT_BINDING,
  SORT_VALUE,
  SORT_TYPE,
  SORT_KERNEL,
  SORT_STATEMENT,
  SORT_EXPRESSION,
  SORT_BUFFER,
  SORT_EXTERNAL,
  SORT_OPERATOR, // shown as its name
  SORT_STRING,
  // Held in place.
  SORT_OUTPUT,
  SORT_ATTRIBUTE,
  SORT_SYMBOL,
  SORT_PARAMETER,
  SORT_AXIS,
  SORT_INTEGER,
  SORT_REAL,
  // Held in place, and shown as an integer or a word.
  SORT_INT,
  SORT_BOOL,
  SORT_LANES,
  SORT_DTYPE,
  SORT_LOOP_KIND,
  SORT_ROLE,
  SORT_SCOPE,
} Sort;

enum {
  FIELD_LIST = 1,
  FIELD_REFERENCE = 2, // to a node that has its own place in the tree; so it is no child
  FIELD_FIXED = 4,     // the printer relies on its form, so it cannot be replaced as a whole
};

typedef struct Field {
  const char *name;
  Sort sort;
  size_t offset;
  int flags;
} Field;

typedef LIST(Field) FieldList;
typedef LIST(TenonNode *) NodeList;

// What every LIST looks like.
typedef struct AnyList {
  const char *items;
  int count;
  ListRoom *room;
} AnyList;

struct TenonNode {
  Context *c;
  TenonNode *parent;
  Field field;      // where its parent holds it; an item has the offset among its list's items
  const void *data; // the struct, the list or the plain value; NULL for what is omitted
  const char *kind;
  FieldList fields;
  NodeList parts;    // one for each field or item, made when first asked for
  NodeList children; // the parts that are neither absent nor references
  // For the editor.
  void *copy;
  bool replaced;
};

// node_fields.c

void node_describe(TenonNode *node); // fills in its kind and its fields
size_t sort_size(Sort sort);         // of what is ever copied, or is an item of a list
static inline bool sort_is_pointed_to(Sort sort) { return sort <= SORT_STRING; }
static inline size_t sort_item_size(Sort sort) {
  return sort_is_pointed_to(sort) ? sizeof(void *) : sort_size(sort);
}

// node.c

TenonNode *node_of_module(Context *c, const Module *module);
TenonNode *node_of_setting(Context *c, ConfigValue value);
AnyList node_list(const TenonNode *node); // empty unless it is a list
// The node at which the tree holds a struct that `from` refers to, or NULL.
TenonNode *node_find(TenonNode *from, Sort sort, const void *data);

// node_edit.c

typedef struct Edit {
  TenonNode *node;
  const char *text;
} Edit;

typedef LIST(Edit) EditList;

// Why text cannot replace this node of the tree under `root`; or NULL.
const char *edit_refusal(const TenonNode *root, const TenonNode *node);
// The module's text with the edits made. The tree is of no more use for editing.
const char *edits_print(TenonNode *root, EditList edits);

#endif
