// Looks decisions up, and lists those that were taken.
#include "pass/choices.h"

#include <inttypes.h>
#include <string.h>

static Name key_of(Context *c, Decision decision) {
  return name_format(c, "%" PRIx64 " %s", decision.subject, decision.name);
}

Choices *choices_create(Context *c, DecisionList given) {
  Choices *choices = NEW(c, Choices);
  FOR_RANGE (i, given.count)
    map_put(c, &choices->given, key_of(c, given.items[i]), &given.items[i]);
  return choices;
}

DecisionList decisions_settled(Context *c, DecisionList taken) {
  Map firsts = {0}, disputed = {0};
  FOR_RANGE (i, taken.count) {
    Name key = key_of(c, taken.items[i]);
    const Decision *first = map_get(&firsts, key);
    if (!first) map_put(c, &firsts, key, &taken.items[i]);
    if (first && first->value != taken.items[i].value) map_put(c, &disputed, key, key);
  }
  DecisionList settled = {0};
  FOR_RANGE (i, taken.count) {
    Name key = key_of(c, taken.items[i]);
    if (map_get(&firsts, key) == &taken.items[i] && !map_get(&disputed, key))
      PUSH(c, settled, taken.items[i]);
  }
  return settled;
}

Decider decider_start(Context *c, Choices *choices, const Target *target, const char *structure) {
  uint64_t hash = hash_bytes(0, target->name, strlen(target->name));
  return (Decider){c, choices, .subject = hash_bytes(hash, structure, strlen(structure))};
}

int64_t decider_pick(Decider *decider, const char *name, IntegerList candidates,
                     int64_t preferred) {
  Context *c = decider->c;
  Decision decision = {decider->subject, namer_fresh(c, &decider->names, name), preferred,
                       candidates};
  const Decision *given =
      decider->choices ? map_get(&decider->choices->given, key_of(c, decision)) : NULL;
  if (given && !decider->defaults_only && CONTAINS(candidates, given->value))
    decision.value = given->value;
  decider->overrode |= decision.value != preferred;
  PUSH(c, decider->taken, decision);
  return decision.value;
}

void decider_finish(const Decider *decider) {
  if (decider->choices) APPEND(decider->c, decider->choices->taken, decider->taken);
}
