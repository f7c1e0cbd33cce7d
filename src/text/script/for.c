// The `for` statement. Its counter is kept for the statements after it only once a reading has
// found that they use it, so that other loops stay plain.
#include "text/script/reader.h"

typedef struct ForLoop {
  const Syntax *s;
  const Cell *last; // keeps the counter for the statements after the loop; or NULL
} ForLoop;

static void read_for_body(ScriptReader *r, Object item, void *data) {
  const ForLoop *loop = data;
  if (loop->last) cell_store(r, loop->s, loop->last, item);
  script_assign(r, loop->s->left, item);
  script_read_suite(r, loop->s->body);
}

// Whether the loop's variable can still be read after it.
static bool can_outlive(ScriptReader *r, const Syntax *s, const Sequence *sequence) {
  if (s->left->kind != SYNTAX_NAME || sequence->kind != SEQUENCE_RANGE || sequence->expands ||
      sequence->loop != LOOP_SERIAL)
    return false;
  Name name = s->left->word;
  const Variable *before = frame_find(r->frame, name);
  return !(before && before->cell) && !suite_changes(r->c, s->body, name);
}

// If the loop does not run, its variable has the value from before, or none.
static void read_keeping_counter(ScriptReader *r, const Syntax *s, const Sequence *sequence) {
  Context *c = r->c;
  Name name = s->left->word;
  const Variable *before = frame_find(r->frame, name);
  bool had_value = before && object_is_number(before->value);
  ForLoop loop = {s, cell_create(r, &r->body, name, script_key(r, s, "last"),
                                 (NumberType){DTYPE_INDEX, false})};
  cell_store(r, s, loop.last, had_value ? before->value : object_integer(0));
  script_loop(r, s, sequence, name, read_for_body, &loop);
  Object last = script_pin(r, number_of(loop.last->element, loop.last->type), name);
  if (!had_value)
    last.scalar = script_checked(r, s->left, quote(c, "_1 > 0", sequence->count), last.scalar,
                                 expr_integer(c, last.scalar->type, 0),
                                 format(c, "`%s` has no value, since its loop did not run", name));
  frame_bind(r, name, last);
}

const char *script_counter_name(const Syntax *clause, const Sequence *sequence) {
  const Syntax *target = clause->left;
  if (sequence->kind == SEQUENCE_ZIP && target->items.count) target = target->items.items[0];
  return target->kind == SYNTAX_NAME ? target->word : "turn";
}

static void read_for_loop(ScriptReader *r, const Syntax *s) {
  Object iterable = script_pin(r, script_read(r, s->right), "item");
  Sequence sequence = script_sequence(r, s->right, iterable);
  Name key = can_outlive(r, s, &sequence) ? script_key(r, s, "counter") : NULL;
  if (key && script_knows(r, key)) {
    read_keeping_counter(r, s, &sequence);
    return;
  }
  script_loop(r, s, &sequence, script_counter_name(s, &sequence), read_for_body,
              &(ForLoop){s, NULL});
  if (key) frame_find(r->frame, s->left->word)->wanted = key;
}

// The prover knows nothing of memory. So an integer that an outer loop changes, and this one only
// reads, is taken out of its cell meanwhile: the `stride` of a tree reduction, say.
void script_read_for_loop(ScriptReader *r, const Syntax *s) {
  VariableList before = {0};
  FOR_EACH (variable, r->frame->variables) {
    Name name = variable.name;
    if (!variable.cell || variable.cell->type.type != DTYPE_INDEX ||
        suite_changes(r->c, LIST_OF(r->c, SyntaxList, s), name) || !syntax_mentions(r->c, s, name))
      continue;
    PUSH(r->c, before, variable);
    frame_bind(r, name, script_pin(r, variable.value, name));
  }
  read_for_loop(r, s);
  FOR_EACH (variable, before) frame_bind(r, variable.name, variable.value);
}
