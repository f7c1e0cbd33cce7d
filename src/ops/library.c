// The functions of ops/*.tns, and the rows that one of them composes.
#include "text/library.h"

#include "ir/builder.h"
#include "ops/definition.h"
#include "ops/tables.h"
#include "ops/widening.h"

static const struct {
  const char *name, *text;
} files[] = {
#include "embedded/ops/files.inc"
};

static Library *library(Context *c) {
  Library *opened = map_get(ops_parsed(c), files);
  if (opened) return opened;
  SyntaxList statements = {0};
  FOR_RANGE (i, COUNT_OF(files))
    APPEND(c, statements, syntax_parse_library(c, files[i].name, files[i].text));
  opened = library_open(c, statements);
  map_put(c, ops_parsed(c), files, opened);
  return opened;
}

const Syntax *ops_function(Context *c, const char *name) { return library_find(library(c), name); }

const Value *ops_add_cast(Builder *b, const Binding *reason, const Value *value, DType type) {
  Context *c = b->c;
  if (value->type->element == type) return value;
  Attribute to = {name_of(c, "to"), ATTRIBUTE_INTEGER, .integer = c->operators->type_number(type)};
  Binding cast = {
      BINDING_OPERATOR,
      .constant = reason->constant,
      .arguments = LIST_OF(c, ValueList, value),
      .results = builder_draft(b, format(c, "%s_%s", value->name, dtype_name(type)), NULL, NULL),
      .site.origins = reason->site.origins,
      .call = {.op = c->operators->find("Cast", OPS_NEWEST_OPSET),
               .attributes = LIST_OF(c, AttributeList, to)}};
  return builder_add(b, cast)->results.items[0];
}

bool ops_is_composed(const Binding *call) {
  return call->call.op->graph || call->call.op->compose || ops_row_for_strings(call);
}

// A composition in text is widened and rounded as a whole, as any other definition is. One that
// takes its arguments as they are chooses its results' types itself.
ValueList ops_compose(Builder *b, const Binding *call) {
  Context *c = b->c;
  const Operator *op = ops_row_for_strings(call);
  if (!op) op = call->call.op;
  AttributeList attributes = signature_bind(c, call);
  Binding wide = *call;
  wide.call.attributes = attributes;
  if (op->compose) return op->compose(b, &wide);
  Tables tables = {c, b, call, .attributes = attributes};
  if (op->tables) op->tables(&tables);
  wide.call.attributes = tables.attributes;
  wide.arguments = LIST_COPY(c, call->arguments);
  FOR_RANGE (i, call->arguments.count)
    if (widening_applies(c, call->call.op, call->arguments, i))
      wide.arguments.items[i] = ops_add_cast(b, call, call->arguments.items[i], DTYPE_FLOAT32);
  ValueList results = library_compose(library(c), b, op->graph, &wide, &tables.constants);
  DType type = widening_result_type(call->call.op, call->arguments, attributes);
  bool widened = !LISTS_EQUAL(wide.arguments, call->arguments);
  FOR_RANGE (i, widened ? results.count : 0)
    if (results.items[i]->type->element == DTYPE_FLOAT32)
      results.items[i] = ops_add_cast(b, call, results.items[i], type);
  return results;
}
