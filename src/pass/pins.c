// Reads pins, and finds the calls that they name.
#include "pass/pins.h"

#include <string.h>

#include "ir/builder.h"
#include "target/table.h"

Pin pin_parse(Context *c, const char *text) {
  const char *sign = strrchr(text, '='); // a node's name may have one too
  StringList places = LIST_OF(c, StringList, "cpu", "device");
  APPEND(c, places, gpu_names(c));
  FOR_EACH (place, places)
    if (sign && sign > text && string_equal(sign + 1, place))
      return (Pin){name_of(c, text), name_of_bytes(c, text, (size_t)(sign - text)), place};
  fail(c, ERROR_INVALID,
       "--pin takes NAME=cpu or NAME=device, where NAME is an operator, a node or a script and may "
       "have a `*`, not '%s'",
       text);
}

Side pin_side(const Pin *pin) { return string_equal(pin->place, "cpu") ? SIDE_HOST : SIDE_DEVICE; }

// Only the latest star ever needs to take more, so no name takes long.
static bool fits(const char *pattern, const char *name) {
  const char *star = NULL, *taken = NULL;
  while (*name) {
    if (*pattern == '*')
      star = ++pattern, taken = name;
    else if (*pattern == *name)
      pattern++, name++;
    else if (star)
      pattern = star, name = ++taken;
    else
      return false;
  }
  return !pattern[strspn(pattern, "*")];
}

typedef struct Matcher {
  PinList given;
  Pins *pins;
  Map counts;  // how many calls have each origin
  Map kernels; // their names
  const Graph *entry;
} Matcher;

// NULL for what is no call of an operator or a kernel.
static const char *callee_name(const Binding *binding) {
  if (binding->kind == BINDING_OPERATOR) return binding->call.op->name;
  return binding->kind == BINDING_KERNEL ? binding->kernel->name : NULL;
}

static const Pin *last_match(Context *c, Matcher *m, StringList names) {
  const Pin *found = NULL;
  FOR_RANGE (i, m->given.count)
    FOR_EACH (name, names) {
      if (!fits(m->given.items[i].pattern, name)) continue;
      found = &m->given.items[i];
      map_put(c, &m->pins->matched, found->text, found);
    }
  return found;
}

// A script that is called at several types becomes `f`, `f_2` and so on.
static const char *script_name(Context *c, const Matcher *m, const char *kernel) {
  const char *mark = strrchr(kernel, '_');
  if (!mark || !mark[1] || mark[1 + strspn(mark + 1, "0123456789")]) return kernel;
  Name stem = name_of_bytes(c, kernel, (size_t)(mark - kernel));
  return map_get(&m->kernels, stem) ? stem : kernel;
}

// All that a pin may call it by. The entry's name would let a pattern take in the whole model.
static StringList names_of(Builder *b, const Matcher *m, const Binding *call) {
  Context *c = b->c;
  StringList names = LIST_COPY(c, call->site.origins);
  PUSH(c, names, callee_name(call));
  if (call->kind == BINDING_KERNEL) PUSH(c, names, script_name(c, m, call->kernel->name));
  if (b->graph.name != m->entry->name) PUSH(c, names, b->graph.name);
  return names;
}

static void visit(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Matcher *m = data;
  StringList origins = old->site.origins;
  bool is_call = callee_name(old) && old->results.count;
  const Pin *pin = is_call ? last_match(c, m, names_of(b, m, old)) : NULL;
  if (!pin) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  if (!origins.count || map_get_integer(&m->counts, name_of(c, LAST(origins))) > 1) {
    draft.site.origins = LIST_COPY(c, origins);
    PUSH(c, draft.site.origins, format(c, "%s %s", callee_name(old), old->results.items[0]->name));
  }
  map_put(c, &m->pins->by_origin, name_of(c, LAST(draft.site.origins)), pin);
  builder_add_for(b, old, draft);
}

static void check_place(Context *c, Pin pin, const Target *target) {
  if (pin_side(&pin) == SIDE_HOST) return;
  if (!target->device)
    fail(c, ERROR_INVALID, "--pin %s: the target '%s' has no device; add --target cuda or opencl",
         pin.text, target->name);
  if (!string_equal(pin.place, "device") && !string_equal(pin.place, target->device->name))
    fail(c, ERROR_INVALID, "--pin %s: the target's device is %s; use %s=device", pin.text,
         target->device->name, pin.pattern);
}

const Pins *pins_match(Context *c, PinList given, const Target *target, const Module **module) {
  FOR_EACH (pin, given) check_place(c, pin, target);
  Matcher m = {given, NEW(c, Pins), .entry = LAST((*module)->graphs)};
  FOR_EACH (kernel, (*module)->kernels) map_put(c, &m.kernels, kernel->name, kernel);
  FOR_EACH (function, (*module)->graphs)
    FOR_EACH (graph, graph_with_regions(c, function))
      FOR_EACH (binding, graph->bindings)
        FOR_EACH (origin, callee_name(binding) ? binding->site.origins : (StringList){0}) {
          Name name = name_of(c, origin);
          map_put_integer(c, &m.counts, name, map_get_integer(&m.counts, name) + 1);
        }
  Module marked = *module_rewrite(c, *module, (Rewriter){.visit = visit, .data = &m});
  marked.after = (*module)->after;
  *module = CLONE(c, &marked);
  return m.pins;
}

void pin_refuse_unmatched(Context *c, Pin pin) {
  fail(c, ERROR_INVALID,
       "--pin %s: no operator, node, script or function is called '%s'; `tenon opt` prints the "
       "model with all of those",
       pin.text, pin.pattern);
}

const Pin *pins_find(Context *c, const Pins *pins, const Binding *call) {
  const Pin *found = NULL;
  FOR_EACH (origin, pins ? call->site.origins : (StringList){0}) {
    const Pin *pin = map_get(&pins->by_origin, name_of(c, origin));
    if (pin && found && pin_side(pin) != pin_side(found))
      fail(c, ERROR_INVALID,
           "--pin %s and --pin %s cannot both hold: the nodes %s have become one operator; pin "
           "them alike, or keep them apart with -O0",
           found->text, pin->text, join(c, call->site.origins, ", "));
    if (pin) found = pin;
  }
  return found;
}

bool pins_agree(Context *c, const Pins *pins, const Binding *a, const Binding *b) {
  const Pin *first = pins_find(c, pins, a), *second = pins_find(c, pins, b);
  return first && second ? pin_side(first) == pin_side(second) : first == second;
}
