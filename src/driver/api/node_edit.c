// Replaces nodes by text. The module is printed with a marker in the place of each, and the marker
// gives way to the user's text; so that text is read in its scope, by the one reader, and verified.
// The copies that hold the markers are not interned, and are good for nothing but printing.
#include <stdlib.h>
#include <string.h>

#include "driver/api/node.h"
#include "text/text.h"

const char *edit_refusal(const TenonNode *root, const TenonNode *node) {
  if (!node || !node->data) return "there is no node to replace";
  const TenonNode *top = node;
  bool fixed = node->field.flags & (FIELD_FIXED | FIELD_LIST);
  for (; top->parent; top = top->parent) {
    Sort holder = top->parent->field.sort;
    fixed |= top->field.flags & FIELD_REFERENCE || holder == SORT_TYPE || holder == SORT_BUFFER;
  }
  if (top != root) return "the node is not of the module that this pass was given";
  Sort sort = node->field.sort;
  if (!fixed &&
      (sort == SORT_MODULE || sort == SORT_GRAPH || sort == SORT_BINDING || sort == SORT_VALUE ||
       sort == SORT_KERNEL || sort == SORT_STATEMENT || sort == SORT_EXPRESSION))
    return NULL;
  return format(root->c,
                "this `%s` cannot be replaced alone; replace the statement, binding or "
                "function around it",
                node->kind);
}

// Where a copy of the parent holds the node.
static char *slot_of(TenonNode *node);

// A copy of the node's struct, or of its list's items, which the copy of its parent leads to.
static void *editable(TenonNode *node) {
  if (node->copy) return node->copy;
  Context *c = node->c;
  Sort sort = node->field.sort;
  if (node->field.flags & FIELD_LIST)
    node->copy =
        allocate_copy(c, node_list(node).items, (size_t)node->parts.count * sort_item_size(sort));
  else if (sort_is_pointed_to(sort))
    node->copy = allocate_copy(c, node->data, sort_size(sort));
  else
    return node->copy = slot_of(node);
  if (node->parent) memcpy(slot_of(node), (void *)&node->copy, sizeof node->copy);
  return node->copy;
}

static char *slot_of(TenonNode *node) {
  return (char *)editable(node->parent) + node->field.offset;
}

static void mark(Context *c, TenonNode *node, Name marker) {
  void *copy = editable(node);
  const Expr *flag = expr_variable(c, marker, DTYPE_BOOL, 1);
  Sort sort = node->field.sort;
  if (sort == SORT_EXPRESSION) {
    const Expr *e = node->data;
    *(Expr *)copy = *expr_variable(c, marker, e->type, e->lanes);
  }
  if (sort == SORT_STATEMENT) *(Stmt *)copy = (Stmt){STMT_LET, .let = {flag, expr_bool(c, true)}};
  if (sort == SORT_BINDING)
    *(Binding *)copy = (Binding){BINDING_CHECK, .check = {flag, {.text = ""}}};
  if (sort == SORT_VALUE) ((Value *)copy)->name = marker;
  if (sort == SORT_KERNEL) *(Kernel *)copy = (Kernel){.name = marker};
  if (sort == SORT_GRAPH) *(Graph *)copy = (Graph){.name = marker};
}

// The `pass` keeps a suite from being empty.
static void add_lines(Context *c, Text *out, const char *text, int indentation) {
  FOR_EACH (line, string_split(c, text, "\n"))
    text_format(c, out, "%*s%s\n", indentation, "", line);
  text_format(c, out, "%*spass\n", indentation, "");
}

// Adds the text from `done` through the marker from `begin` to `end`, with the edit in the place of
// the marker's word, line or paragraph. Returns what remains.
static const char *splice(Context *c, Text *out, const char *done, const char *begin,
                          const char *end, Edit edit) {
  Sort sort = edit.node->field.sort;
  if (sort == SORT_EXPRESSION || sort == SORT_VALUE) {
    text_format(c, out, "%.*s(%s)", (int)(begin - done), done, edit.text);
    return end;
  }
  bool paragraph = sort == SORT_KERNEL || sort == SORT_GRAPH;
  while (begin > done &&
         (begin[-1] != '\n' || (paragraph && begin - 1 > done && begin[-2] != '\n')))
    begin--;
  text_add_bytes(c, out, done, (size_t)(begin - done));
  add_lines(c, out, edit.text, (int)strspn(begin, " "));
  const char *rest = strstr(end, paragraph ? "\n\n" : "\n");
  return rest ? rest + 1 : "";
}

static bool lies_in_replaced(const TenonNode *node) {
  while (node->parent && !node->parent->replaced) node = node->parent;
  return node->parent;
}

const char *edits_print(TenonNode *root, EditList edits) {
  Context *c = root->c;
  // No name of the module can hold a control character, and a string spells it as an escape.
  const char *sign = "\001";
  FOR_EACH (edit, edits)
    if (edit.node == root) return edit.text;
  int waiting = 0;
  FOR_RANGE (i, edits.count) {
    if (lies_in_replaced(edits.items[i].node)) continue;
    mark(c, edits.items[i].node, name_format(c, "%s%d%s", sign, i, sign));
    waiting++;
  }
  Text out = {0};
  const char *rest = print_module_to_reread(c, editable(root));
  for (const char *begin; (begin = strstr(rest, sign)); waiting--) {
    char *end;
    long number = strtol(begin + 1, &end, 10);
    if (*end != *sign || number < 0 || number >= edits.count)
      fail(c, ERROR_UNSUPPORTED, "a comment of the module holds a control character; remove it");
    rest = splice(c, &out, rest, begin, end + 1, edits.items[number]);
  }
  if (waiting > 0)
    fail(c, ERROR_INVALID,
         "a replaced node is not in the module's text; replace the one around it");
  text_add(c, &out, rest);
  return text_string(&out);
}
