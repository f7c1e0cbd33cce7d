// A user's wishes for where parts of a model run, as in `--pin Softmax=cpu`. They are matched
// against the model as it was read. From then on a call is pinned by its origins, which every pass
// hands on, so a pin outlives the operator that it named.
#ifndef TENON_PASS_PINS_H
#define TENON_PASS_PINS_H

#include "ir/graph.h"
#include "target/target.h"

typedef struct Pin {
  const char *text;    // as it was given
  const char *pattern; // for an operator, a node, a script or a function; `*` is any text
  const char *place;   // "cpu", "device", or a kind of device
} Pin;

typedef LIST(Pin) PinList;

typedef struct Pins {
  Map by_origin;
  Map matched; // the texts of those that name something
} Pins;

Pin pin_parse(Context *c, const char *text);
Side pin_side(const Pin *pin);

// Where two pins match one call, the later wins. A matched call that has no origin of its own is
// given one, which changes the module.
const Pins *pins_match(Context *c, PinList given, const Target *target, const Module **module);
_Noreturn void pin_refuse_unmatched(Context *c, Pin pin);
// The pin on a call, or NULL. Fails if it holds nodes that are pinned to both sides.
const Pin *pins_find(Context *c, const Pins *pins, const Binding *call);
// Whether neither call is pinned, or both are to one side, so that merging them moves nothing.
bool pins_agree(Context *c, const Pins *pins, const Binding *a, const Binding *b);

#endif
