// Decides which values of an `if` or a loop travel as objects, and packs and unpacks them.
#include "ir/growing.h"

#include "ir/object.h"

static Contents contents_of(const Type *type) {
  return type->contents ? *type->contents : contents_of_tensor(type);
}

static bool is_box(const Contents *contents) { return !contents->optional && !contents->sequence; }

bool types_can_meet(const Type *a, const Type *b) {
  if (a->kind != TYPE_TENSOR || b->kind != TYPE_TENSOR) return false;
  if (!a->contents && !b->contents) return types_alike(a, b);
  Contents first = contents_of(a), second = contents_of(b);
  return first.sequence == second.sequence && first.element == second.element;
}

static const Value *packed(Maker at, const Value *value, Contents contents) {
  if (value->type->contents) return value;
  return object_pack(maker_aside(at, "box"), contents, LIST_OF(at.b->c, ValueList, value));
}

// The draft of a result or a parameter that holds `contents`, or of the box that it comes in.
static const Value *object_draft(Builder *b, const Value *draft, const Contents *contents) {
  const Type *type = type_object(b->c, *contents);
  if (!is_box(contents)) return builder_draft(b, draft->name, draft->label, type).items[0];
  return builder_draft(b, format(b->c, "%s_box", draft->name), NULL, type).items[0];
}

static const Value *unboxed(Maker at, const Value *value, const Contents *contents) {
  return contents && is_box(contents) ? object_unpack(at, value, NULL) : value;
}

// NULL for a result that needs no object, or that the builder will refuse.
static const Contents *branch_contents(Builder *b, const Binding *draft, const OpenBranch *sides,
                                       int position) {
  Context *c = b->c;
  const Type *first = sides[0].values.items[position]->type;
  const Type *second = sides[1].values.items[position]->type;
  if (!types_can_meet(first, second)) return NULL;
  if (!first->contents && !second->contents) {
    const Type *both = branches_type(c, draft->control.expression, sides[0].region.facts,
                                     sides[1].region.facts, first, second);
    if (both && builder_has_sizes(b, both)) return NULL;
  }
  return contents_join(c, b->facts, contents_within(c, contents_of(first), b->graph.symbols),
                       contents_within(c, contents_of(second), b->graph.symbols));
}

ValueList branches_add(Builder *b, Binding draft, const OpenBranch branches[2]) {
  Context *c = b->c;
  ValueList wanted = draft.results;
  FOR_RANGE (side, 2)
    if (branches[side].values.count != wanted.count)
      fail(c, ERROR_INVALID, "a branch gives %d values, not %d", branches[side].values.count,
           wanted.count);
  const Contents **held = NEW_ARRAY(c, const Contents *, wanted.count);
  draft.results = LIST_COPY(c, wanted);
  FOR_RANGE (i, wanted.count) {
    held[i] = branch_contents(b, &draft, branches, i);
    if (held[i]) draft.results.items[i] = object_draft(b, wanted.items[i], held[i]);
  }
  FOR_RANGE (side, 2) {
    builder_resume_region(b, branches[side].region);
    FOR_RANGE (i, wanted.count) {
      const Value *value = branches[side].values.items[i];
      builder_output(b, NULL,
                     held[i] ? packed(maker_for(b, &draft, value), value, *held[i]) : value);
    }
    builder_end_region(b, &draft);
  }
  ValueList added = builder_add(b, draft)->results, results = {0};
  FOR_RANGE (i, wanted.count)
    PUSH(c, results, unboxed(maker_for(b, &draft, wanted.items[i]), added.items[i], held[i]));
  return results;
}

// A loop carries its own values, and then a sequence for each output whose rows cannot be written
// in place, because their number or their shape is not known beforehand.
struct OpenLoop {
  Builder *b;
  Binding given, draft;
  OpenRegion start;      // the graph around it, before anything was added for it
  int carried, stacked;  // how many of `given`'s results are of each kind
  const Contents **held; // for each of those; NULL if it needs no object
  ValueList gathered;    // the body's sequences of rows
  bool keeps_sequences;
  enum { UNREAD, SCOUTING, READING } stage;
};

OpenLoop *loop_open(Builder *b, Binding draft) {
  Context *c = b->c;
  ValueList firsts = control_carried(&draft);
  OpenLoop l = {b, draft, .start = {b->graph, b->facts, b->frame}, .carried = firsts.count};
  l.stacked = draft.results.count - l.carried;
  EXPECT(c, l.stacked >= 0);
  l.held = NEW_ARRAY(c, const Contents *, draft.results.count);
  FOR_RANGE (i, l.carried) l.held[i] = firsts.items[i]->type->contents;
  return CLONE(c, &l);
}

void loop_keep_sequences(OpenLoop *l) { l->keeps_sequences = true; }

static Maker maker_of_result(const OpenLoop *l, int position) {
  return maker_for(l->b, &l->given, l->given.results.items[position]);
}

static void draft_loop(OpenLoop *l) {
  Builder *b = l->b;
  ValueList given = l->given.arguments, wanted = l->given.results;
  int begin = l->given.control.by_tensor;
  l->draft = l->given;
  l->draft.arguments = SLICE(given, 0, begin);
  l->draft.results = (ValueList){0};
  FOR_RANGE (i, wanted.count) {
    const Contents *held = l->held[i];
    Maker at = maker_of_result(l, i);
    if (i < l->carried) {
      const Value *first = given.items[begin + i];
      PUSH(b->c, l->draft.arguments, held ? packed(maker_aside(at, "first"), first, *held) : first);
      PUSH(b->c, l->draft.results, held ? object_draft(b, wanted.items[i], held) : wanted.items[i]);
    } else if (held) {
      PUSH(b->c, l->draft.arguments, object_pack(maker_aside(at, "none"), *held, (ValueList){0}));
      APPEND(b->c, l->draft.results, builder_draft(b, maker_aside(at, "rows").name, NULL, NULL));
    }
  }
  APPEND(b->c, l->draft.arguments, SLICE(given, begin + l->carried, given.count));
}

// A sequence that starts empty has no rank until the body has been read, yet the body may take a
// tensor from it in all but the first iteration. So that iteration is read first, by itself: it
// gets the first values, on which such a test is decided.
static bool needs_scouting(const OpenLoop *l) {
  FOR_RANGE (i, l->stage == UNREAD ? l->carried : 0)
    if (l->held[i] && l->held[i]->empty && !l->held[i]->ranked) return true;
  return false;
}

static void give_first_values(const OpenLoop *l, ValueList inputs) {
  static const int64_t zero = 0;
  inputs.items[0] = builder_data(l->b, "first_iteration", DTYPE_INT64, (ExprList){0}, &zero);
  FOR_RANGE (i, l->carried) inputs.items[i + 1] = control_carried(&l->given).items[i];
}

ValueList loop_begin(OpenLoop *l, ValueList drafts) {
  Builder *b = l->b;
  Context *c = b->c;
  l->stage = needs_scouting(l) ? SCOUTING : READING;
  draft_loop(l);
  builder_begin_region(b, &l->draft);
  ValueList inputs = {0};
  l->gathered = (ValueList){0};
  FOR_RANGE (i, 1 + l->carried) {
    const Value *draft = drafts.items[i];
    const Contents *held = i ? l->held[i - 1] : NULL;
    Value plain = {draft->name, draft->label, NULL, NULL};
    PUSH(c, inputs, builder_parameter(b, held ? *object_draft(b, draft, held) : plain));
  }
  for (int i = l->carried; i < l->carried + l->stacked; i++) {
    if (!l->held[i]) continue;
    Value rows = {.name = maker_aside(maker_of_result(l, i), "so_far").name,
                  .type = type_object(c, *l->held[i])};
    PUSH(c, l->gathered, builder_parameter(b, rows));
  }
  FOR_EACH (row, SLICE(drafts, 1 + l->carried, drafts.count))
    PUSH(c, inputs, builder_parameter(b, (Value){row->name, row->label, NULL, NULL}));
  EXPECT(c, inputs.items && inputs.count > l->carried);
  for (int i = 1; i <= l->carried; i++)
    inputs.items[i] =
        unboxed(maker_for(b, &l->given, drafts.items[i]), inputs.items[i], l->held[i - 1]);
  if (l->stage == SCOUTING) give_first_values(l, inputs);
  return inputs;
}

// Returns whether the carried value has to allow more than it did.
static bool widen_carried(OpenLoop *l, int position, const Value *next) {
  Context *c = l->b->c;
  const Value *first = control_carried(&l->given).items[position];
  const Contents *held = l->held[position];
  if (!held && types_agree(c, l->b->facts, first->type, next->type)) return false;
  if (!types_can_meet(held && !is_box(held) ? type_object(c, *held) : first->type, next->type))
    fail(c, ERROR_UNSUPPORTED,
         "a carried value whose type or rank changes between iterations is not supported: it "
         "starts as `%s`, %s, and becomes `%s`, %s",
         first->name, type_spell(c, first->type), next->name, type_spell(c, next->type));
  const Contents *joined = contents_join(c, l->b->facts, held ? *held : contents_of(first->type),
                                         contents_of(next->type));
  Contents wider = contents_within(c, *joined, l->start.graph.symbols);
  l->held[position] = CLONE(c, &wider);
  return !held || !contents_equal(held, &wider);
}

// Returns whether the rows need another sequence than they have.
static bool widen_stacked(OpenLoop *l, int position, const Value *row) {
  Context *c = l->b->c;
  if (row->type->kind != TYPE_TENSOR || row->type->contents)
    fail(c, ERROR_INVALID, "a loop stacks tensors, but `%s` is %s", row->name,
         type_spell(c, row->type));
  const Contents *held = l->held[position];
  Contents rows = contents_within(c, contents_of_tensor(row->type), l->start.graph.symbols);
  rows.sequence = true;
  bool is_counted = l->given.control.expression && !l->given.control.conditional;
  l->held[position] =
      is_counted && !l->keeps_sequences && !CONTAINS(rows.shape, NULL) ? NULL : CLONE(c, &rows);
  return held && l->held[position] ? !contents_equal(held, &rows) : held != l->held[position];
}

bool loop_end(OpenLoop *l, ValueList next, ValueList rows) {
  Builder *b = l->b;
  Context *c = b->c;
  if (next.count != l->carried || rows.count != l->stacked)
    fail(c, ERROR_INVALID, "the loop has %d results, but its body gives %d",
         l->carried + l->stacked, next.count + rows.count);
  bool changed = l->stage == SCOUTING;
  FOR_RANGE (i, l->carried) changed |= widen_carried(l, i, next.items[i]);
  FOR_RANGE (i, l->stacked) changed |= widen_stacked(l, l->carried + i, rows.items[i]);
  if (changed) {
    builder_resume_region(b, l->start);
    return false;
  }
  FOR_RANGE (i, l->carried) {
    const Value *value = next.items[i];
    builder_output(b, NULL,
                   l->held[i] ? packed(maker_for(b, &l->given, value), value, *l->held[i]) : value);
  }
  int taken = 0;
  FOR_RANGE (i, l->stacked) {
    const Contents *held = l->held[l->carried + i];
    if (!held) continue;
    ValueList arguments = LIST_OF(c, ValueList, l->gathered.items[taken++], rows.items[i], NULL);
    builder_output(b, NULL,
                   object_call(maker_aside(maker_of_result(l, l->carried + i), "more"), "insert",
                               type_object(c, *held), arguments, (AttributeList){0}));
  }
  FOR_RANGE (i, l->stacked) {
    if (l->held[l->carried + i]) continue;
    builder_output(b, NULL, rows.items[i]);
    PUSH(c, l->draft.results, l->given.results.items[l->carried + i]);
    l->draft.control.stacked++;
  }
  builder_end_region(b, &l->draft);
  return true;
}

ValueList loop_add(OpenLoop *l) {
  Context *c = l->b->c;
  ValueList added = builder_add(l->b, l->draft)->results, results = {0};
  FOR_RANGE (i, l->carried)
    PUSH(c, results, unboxed(maker_of_result(l, i), added.items[i], l->held[i]));
  int gathered = l->carried, in_place = l->carried + l->gathered.count;
  if (l->keeps_sequences) {
    APPEND(c, results, SLICE(added, l->carried, added.count));
    return results;
  }
  for (int i = l->carried; i < l->carried + l->stacked; i++)
    PUSH(c, results,
         l->held[i] ? object_join(maker_of_result(l, i), added.items[gathered++], 0, true, true)
                    : added.items[in_place++]);
  return results;
}
