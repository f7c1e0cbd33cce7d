// Instruments that print, time and verify.
#include "pass/instruments.h"

#include <string.h>

#include "base/system.h"
#include "ir/verify.h"
#include "text/text.h"

typedef struct Printer {
  Speaker speaker;
  Printing printing;
  const char *before; // the text of the module that the running pass was given
} Printer;

static void print(Context *c, const Printer *p, const char *when, const Pass *pass,
                  const char *text) {
  p->speaker.say(p->speaker.listener, format(c, "# %s %s\n", when, pass->name));
  p->speaker.say(p->speaker.listener, text);
}

static void print_before(const PassContext *context, const Pass *pass, const Module *module,
                         void *data) {
  Printer *p = data;
  bool wanted = CONTAINS(p->printing.before, pass), waits = p->printing.only_changed;
  bool compared = waits && CONTAINS(p->printing.after, pass);
  p->before = wanted || compared ? print_module(context->c, module) : NULL;
  if (wanted && !waits) print(context->c, p, "before", pass, p->before);
}

// The heading, which is the first line, changes with every pass.
static bool same_but_heading(const char *a, const char *b) {
  return string_equal(a + strcspn(a, "\n"), b + strcspn(b, "\n"));
}

static void print_after(const PassContext *context, const Pass *pass, const Module *module,
                        void *data) {
  const Printer *p = data;
  bool wanted = CONTAINS(p->printing.after, pass), waited = p->printing.only_changed && p->before;
  if (!wanted && !waited) return;
  const char *text = print_module(context->c, module);
  if (waited && same_but_heading(text, p->before)) return;
  if (waited && CONTAINS(p->printing.before, pass)) print(context->c, p, "before", pass, p->before);
  if (wanted) print(context->c, p, "after", pass, text);
}

Instrument instrument_printing(Context *c, Speaker speaker, Printing printing) {
  Printer printer = {speaker, .printing = printing};
  return (Instrument){.before = print_before, .after = print_after, .data = CLONE(c, &printer)};
}

typedef struct Clock {
  Speaker speaker;
  double started, total;
} Clock;

static void start_clock(const PassContext *context, const Pass *pass, const Module *module,
                        void *data) {
  (void)context, (void)pass, (void)module;
  ((Clock *)data)->started = system_seconds();
}

static void say_time(Context *c, const Clock *clock, const char *name, double seconds,
                     const char *more) {
  clock->speaker.say(clock->speaker.listener,
                     format(c, "# %-22s %9.1f ms  %6.0f MB%s\n", name, 1e3 * seconds,
                            (double)system_peak_bytes() / 1e6, more));
}

static void stop_clock(const PassContext *context, const Pass *pass, const Module *module,
                       void *data) {
  Clock *clock = data;
  double seconds = system_seconds() - clock->started;
  clock->total += seconds;
  say_time(context->c, clock, pass->name, seconds,
           format(context->c, "  %5d kernels", module->kernels.count));
}

static void say_total(const PassContext *context, void *data) {
  const Clock *clock = data;
  say_time(context->c, clock, "total", clock->total, "");
}

Instrument instrument_timing(Context *c, Speaker speaker) {
  Clock clock = {.speaker = speaker};
  return (Instrument){
      .exit = say_total, .before = start_clock, .after = stop_clock, .data = CLONE(c, &clock)};
}

static const char *line_around(Context *c, const char *text, size_t offset) {
  while (offset && text[offset - 1] != '\n') offset--;
  return name_of_bytes(c, text + offset, strcspn(text + offset, "\n"));
}

static void check_module(Context *c, void *module) {
  verify_module(c, module, ERROR_INTERNAL);
  const char *printed = print_module_to_reread(c, module);
  const char *again = print_module_to_reread(c, read_module(c, "printed", printed));
  size_t same = 0;
  while (printed[same] && printed[same] == again[same]) same++;
  if (printed[same] != again[same])
    fail(c, ERROR_INTERNAL, "the line\n%s\nreads back as\n%s", line_around(c, printed, same),
         line_around(c, again, same));
}

static void check_after(Context *c, const char *stage, const Module *module) {
  if (!attempt(c, check_module, (void *)module))
    fail(c, ERROR_INTERNAL, "after %s: %s", stage, c->error);
}

static void verify_first(const PassContext *context, const Module *module, void *data) {
  (void)data;
  check_after(context->c, "reading", module);
}

static void verify_after(const PassContext *context, const Pass *pass, const Module *module,
                         void *data) {
  (void)data;
  check_after(context->c, pass->name, module);
}

Instrument instrument_verifying(void) {
  return (Instrument){.enter = verify_first, .after = verify_after};
}
