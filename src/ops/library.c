// The functions of ops/*.tns, and the rows that one of them composes.
#include "text/library.h"

#include "ops/definition.h"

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

ValueList ops_compose(Builder *b, const Binding *call) {
  Binding bound = *call;
  bound.call.attributes = signature_bind(b->c, call);
  if (call->call.op->compose) return call->call.op->compose(b, &bound);
  return library_compose(library(b->c), b, call, bound.call.attributes);
}
