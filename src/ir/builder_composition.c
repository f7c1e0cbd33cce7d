// A call of an operator that is a composition leaves only its parts in the graph. They carry the
// call's origins, and their checks speak of the model's node.
#include "ir/builder_parts.h"
#include "ir/spell.h"

Message builder_naming_node(const Builder *b, const Binding *call, Message message) {
  Context *c = b->c;
  if (b->composing) call = b->composing;
  StringList origins = call->site.origins;
  const char *op = call->call.op->name;
  message.text = origins.count ? format(c, "node '%s' (%s): %s",
                                        spell_literally(c, origins.items[0]), op, message.text)
                               : format(c, "%s: %s", op, message.text);
  return message;
}

typedef struct Composition {
  Builder *b;
  const Binding *call;
  ValueList results;
} Composition;

static void add_parts(Context *c, void *data) {
  Composition *composition = data;
  composition->results = c->operators->compose(composition->b, composition->call);
  int asked = composition->call->results.count, given = composition->results.count;
  if (given < asked)
    fail(c, ERROR_INVALID, "%s is asked for %d outputs; it has %d",
         composition->call->call.op->name, asked, given);
}

// A result that the parts made is still theirs alone, so it can take the model's name.
static void settle_result(Builder *b, const Binding *call, const Value *draft, const Value *part) {
  Context *c = b->c;
  if (draft->type && !types_agree(c, b->facts, draft->type, part->type))
    fail(c, ERROR_INVALID, "`%s` is declared as %s, but is %s", draft->name,
         type_spell(c, draft->type), type_spell(c, part->type));
  if (part->definition && !part->label && !CONTAINS(call->arguments, part))
    ((Value *)part)->label = draft->label;
}

const Binding *builder_compose(Builder *b, Binding draft) {
  Context *c = b->c;
  Binding *call = CLONE(c, &draft);
  const Binding *outer = b->composing;
  OpenRegion before = {b->graph, b->facts, b->frame};
  Composition composition = {.b = b, .call = call};
  b->composing = outer ? outer : call;
  bool added = attempt(c, add_parts, &composition);
  b->composing = outer;
  if (!added) { // the importer goes on, to find all that is wrong
    b->graph = before.graph, b->facts = before.facts, b->frame = before.frame;
    fail(c, c->error_kind, "%s", c->error);
  }
  FOR_RANGE (i, draft.results.count)
    settle_result(b, call, draft.results.items[i], composition.results.items[i]);
  call->results = composition.results;
  return call;
}
