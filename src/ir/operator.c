// Looks operators up among the built-in rows and those that users have defined.
#include "ir/operator.h"

static const Operator *newer(const Operator *found, const Operator *op, int64_t version) {
  return op->since <= version && (!found || found->since < op->since) ? op : found;
}

const Operator *operator_find(Context *c, const char *name, int opset) {
  if (!c->operators) return NULL;
  const Operator *found = c->operators->find(name, opset);
  FOR_EACH (op, *c->operators->defined)
    if (string_equal(op->name, name)) found = newer(found, op, opset);
  return found;
}

const Operator *operator_find_node(Context *c, Name node, int64_t version) {
  const Operator *found = NULL;
  FOR_EACH (op, *c->operators->defined)
    if (op->node == node) found = newer(found, op, version);
  return found;
}

StringList operator_names(Context *c) {
  StringList names = {0};
  if (!c->operators) return names;
  FOR_EACH (op, c->operators->rows(c)) PUSH_UNIQUE(c, names, name_of(c, op->name));
  FOR_EACH (op, *c->operators->defined) PUSH_UNIQUE(c, names, name_of(c, op->name));
  return names;
}

int formal_find(FormalList formals, Name name) {
  FOR_RANGE (i, formals.count)
    if (formals.items[i].name == name) return i;
  return -1;
}
