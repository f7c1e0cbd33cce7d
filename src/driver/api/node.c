// The accessors of nodes. A node's parts are made when they are first asked for and then kept, so
// each place in the module has one node.
#include "driver/api/node.h"

#include <inttypes.h>
#include <string.h>

#include "driver/api/api.h"
#include "ir/spell.h"
#include "text/function.h"

// `slot` is where the parent holds it.
static TenonNode *node_at(Context *c, TenonNode *parent, Field field, const void *slot) {
  TenonNode *node = NEW(c, TenonNode);
  *node = (TenonNode){c, parent, field, .data = slot};
  if (sort_is_pointed_to(field.sort) && !(field.flags & FIELD_LIST))
    memcpy((void *)&node->data, slot, sizeof node->data);
  node_describe(node);
  return node;
}

TenonNode *node_of_module(Context *c, const Module *module) {
  return node_at(c, NULL, (Field){.sort = SORT_MODULE}, (const void *)&module);
}

TenonNode *node_of_setting(Context *c, ConfigValue value) {
  static const Sort sorts[] = {[CONFIG_BOOL] = SORT_BOOL,
                               [CONFIG_INTEGER] = SORT_INTEGER,
                               [CONFIG_REAL] = SORT_REAL,
                               [CONFIG_CHOICE] = SORT_STRING};
  const ConfigValue *kept = CLONE(c, &value);
  return node_at(c, NULL, (Field){.sort = sorts[value.key->type]}, &kept->integer);
}

AnyList node_list(const TenonNode *node) {
  AnyList list = {0};
  if (node->field.flags & FIELD_LIST) memcpy(&list, node->data, sizeof list);
  return list;
}

static NodeList node_parts(TenonNode *node) {
  if (node->parts.count) return node->parts;
  Context *c = node->c;
  NodeList parts = {0}, children = {0};
  AnyList list = node_list(node);
  FOR_RANGE (i, list.count) {
    Field item = node->field;
    item.flags &= ~FIELD_LIST;
    item.offset = (size_t)i * sort_item_size(item.sort);
    PUSH(c, parts, node_at(c, node, item, list.items + item.offset));
    children = parts;
  }
  FOR_EACH (field, node->fields) {
    PUSH(c, parts, node_at(c, node, field, (const char *)node->data + field.offset));
    if (LAST(parts)->data && !(field.flags & FIELD_REFERENCE)) PUSH(c, children, LAST(parts));
  }
  node->children = children;
  return node->parts = parts;
}

TenonNode *node_find(TenonNode *from, Sort sort, const void *data) {
  for (TenonNode *outer = from; outer; outer = outer->parent) {
    if (outer->field.flags & FIELD_LIST) continue;
    FOR_EACH (part, node_parts(outer)) {
      if (part->field.sort != sort || !(part->field.flags & FIELD_LIST)) continue;
      FOR_EACH (item, node_parts(part))
        if (item->data == data) return item;
    }
  }
  return NULL;
}

// Making nodes and text takes memory, and an accessor must not jump when there is none.
typedef struct Query {
  TenonNode *node;
  int position;
  const void *answer;
} Query;

static const void *ask(void (*action)(Context *, void *), const TenonNode *node, int position) {
  Query query = {(TenonNode *)node, .position = position};
  return node && api_attempt(node->c, action, &query) ? query.answer : NULL;
}

static void get_children(Context *c, void *data) {
  Query *query = data;
  (void)c;
  node_parts(query->node);
  query->answer = &query->node->children;
}

static void get_field(Context *c, void *data) {
  Query *query = data;
  NodeList parts = node_parts(query->node);
  EXPECT(c, parts.items);
  TenonNode *part = parts.items[query->position];
  bool owned_elsewhere = part->field.flags & FIELD_REFERENCE && part->field.sort != SORT_BUFFER &&
                         part->field.sort != SORT_VALUE;
  const TenonNode *owner =
      owned_elsewhere ? node_find(query->node, part->field.sort, part->data) : NULL;
  query->answer = !part->data ? NULL : owner ? owner : part;
}

const char *tenon_node_kind(const TenonNode *node) { return node ? node->kind : "none"; }

const TenonNode *tenon_node_parent(const TenonNode *node) { return node ? node->parent : NULL; }

int tenon_node_field_count(const TenonNode *node) { return node ? node->fields.count : 0; }

const char *tenon_node_field_name(const TenonNode *node, int i) {
  return 0 <= i && i < tenon_node_field_count(node) ? node->fields.items[i].name : NULL;
}

const TenonNode *tenon_node_field(const TenonNode *node, const char *name) {
  FOR_RANGE (i, name ? tenon_node_field_count(node) : 0)
    if (string_equal(node->fields.items[i].name, name)) return ask(get_field, node, i);
  return NULL;
}

int tenon_node_child_count(const TenonNode *node) {
  const NodeList *children = ask(get_children, node, 0);
  return children ? children->count : 0;
}

const TenonNode *tenon_node_child(const TenonNode *node, int i) {
  return 0 <= i && i < tenon_node_child_count(node) ? node->children.items[i] : NULL;
}

static bool is_plain(const TenonNode *node, Sort sort) {
  return node && node->data && node->field.sort == sort && !(node->field.flags & FIELD_LIST);
}

int64_t tenon_node_integer(const TenonNode *node) {
  if (is_plain(node, SORT_INT)) return *(const int *)node->data;
  if (is_plain(node, SORT_BOOL)) return *(const bool *)node->data;
  if (is_plain(node, SORT_LANES)) return *(const uint16_t *)node->data;
  return is_plain(node, SORT_INTEGER) ? *(const int64_t *)node->data : 0;
}

double tenon_node_real(const TenonNode *node) {
  return is_plain(node, SORT_REAL) ? *(const double *)node->data : (double)tenon_node_integer(node);
}

const char *tenon_node_string(const TenonNode *node) {
  static const char *const roles[] = ROLE_WORDS, *const scopes[] = SCOPE_WORDS;
  if (is_plain(node, SORT_OPERATOR)) return ((const Operator *)node->data)->name;
  if (is_plain(node, SORT_DTYPE)) return dtype_name(*(const DType *)node->data);
  if (is_plain(node, SORT_LOOP_KIND)) return loop_kind_name(*(const LoopKind *)node->data);
  if (is_plain(node, SORT_ROLE)) return roles[*(const Role *)node->data];
  if (is_plain(node, SORT_SCOPE)) return scopes[*(const Scope *)node->data];
  return is_plain(node, SORT_STRING) ? node->data : "";
}

static const char *text_of(Context *c, TenonNode *node);

static const char *list_text(Context *c, TenonNode *list) {
  Sort sort = list->field.sort;
  bool lines =
      sort == SORT_GRAPH || sort == SORT_BINDING || sort == SORT_KERNEL || sort == SORT_STATEMENT;
  StringList items = {0};
  FOR_EACH (item, node_parts(list)) PUSH(c, items, text_of(c, item));
  return join(c, items, lines ? "" : ", ");
}

static const Module *module_around(const TenonNode *node) {
  while (node->parent) node = node->parent;
  return node->data;
}

static const char *text_of(Context *c, TenonNode *node) {
  const void *data = node->data;
  if (!data) return "None";
  if (node->field.flags & FIELD_LIST) return list_text(c, node);
  switch (node->field.sort) {
  case SORT_MODULE: return print_module(c, data);
  case SORT_GRAPH: return print_graph_alone(c, module_around(node), data);
  case SORT_BINDING: return print_binding_alone(c, module_around(node), data);
  case SORT_TYPE: return print_type_alone(c, data);
  case SORT_KERNEL: return print_kernel(c, data);
  case SORT_STATEMENT: return print_statement_alone(c, data);
  case SORT_EXPRESSION: return spell_expr(c, data);
  case SORT_ATTRIBUTE: return print_attribute(c, *(const Attribute *)data);
  case SORT_VALUE: return spell_name(c, ((const Value *)data)->name);
  case SORT_BUFFER: return spell_name(c, ((const Buffer *)data)->name);
  case SORT_OUTPUT: return spell_name(c, ((const Output *)data)->value->name);
  case SORT_EXTERNAL:
  case SORT_SYMBOL:
  case SORT_PARAMETER:
  case SORT_AXIS: return text_of(c, node_parts(node).items[0]);
  case SORT_INTEGER:
  case SORT_INT:
  case SORT_BOOL:
  case SORT_LANES: return format(c, "%" PRId64, tenon_node_integer(node));
  case SORT_REAL: return spell_scalar(c, DTYPE_FLOAT64, (Scalar){.real = tenon_node_real(node)});
  case SORT_STRING: return spell_string(c, data);
  case SORT_OPERATOR:
  case SORT_DTYPE:
  case SORT_LOOP_KIND:
  case SORT_ROLE:
  case SORT_SCOPE: break;
  }
  return tenon_node_string(node);
}

static void get_text(Context *c, void *data) {
  Query *query = data;
  query->answer = text_of(c, query->node);
}

const char *tenon_node_text(const TenonNode *node) { return ask(get_text, node, 0); }
