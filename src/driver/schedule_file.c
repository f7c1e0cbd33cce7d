// A trace from a file is for a kernel as the user wrote it, just as if it stood beside that kernel;
// or else for one that the graph passes make, as `--dump-code trace` prints it. The definitions in
// such a dump only confirm that the kernels are still the same.
#include "driver/schedule_file.h"

#include "base/system.h"
#include "schedule/passes.h"
#include "text/reader.h"

typedef struct Entry {
  const Syntax *name; // of the kernel; for bare steps, the first of them
  bool bare;
  const char *trace;
  const Syntax *definition; // or NULL
  const char *refusal;      // why the trace does not fit the user's kernel of that name; or NULL
} Entry;

struct ScheduleFile {
  LIST(Entry) entries;
};

static Entry read_entry(Context *c, SyntaxList statements, const Syntax *with) {
  Entry entry = {call_arguments(c, with->value, "kernel")[0], .trace = trace_read(c, with)};
  Name name = literal_name(c, entry.name);
  FOR_EACH (s, statements)
    if (s->kind == SYNTAX_DEF && s->word == name) entry.definition = s;
  return entry;
}

static bool is_trace(const Syntax *s) {
  return s->kind == SYNTAX_WITH && syntax_is_call(s->value, "schedule");
}

static ScheduleFile parse(Context *c, const char *path) {
  SyntaxList statements = syntax_parse(c, path, file_read_text(c, path)), steps = {0};
  ScheduleFile file = {0};
  FOR_EACH (s, statements) {
    if (is_trace(s)) {
      Entry entry = read_entry(c, statements, s);
      FOR_EACH (earlier, file.entries)
        if (earlier.name->word == entry.name->word)
          syntax_fail(c, entry.name, "`%s` has a schedule already", entry.name->word);
      PUSH(c, file.entries, entry);
    } else if (s->kind != SYNTAX_DEF && s->kind != SYNTAX_STRING && !syntax_is_call(s, "tenon")) {
      PUSH(c, steps, s);
    }
  }
  if (steps.count && file.entries.count)
    syntax_fail(c, steps.items[0], "expected `with schedule(kernel):`, as elsewhere in this file");
  if (steps.count)
    PUSH(c, file.entries, (Entry){steps.items[0], true, .trace = trace_read_steps(c, steps)});
  if (!file.entries.count)
    fail(c, ERROR_INVALID, "'%s' holds no schedule: no steps, and no `with schedule(kernel):`",
         path);
  return file;
}

// The first part of `written` that is not as in `expected`, or NULL.
static const Syntax *difference(Context *c, const Syntax *written, const Syntax *expected) {
  SyntaxList parts = syntax_parts(c, written), others = syntax_parts(c, expected);
  if (written->kind != expected->kind || written->word != expected->word ||
      written->integer != expected->integer || parts.count != others.count)
    return written;
  const Syntax *found = NULL;
  for (int i = 0; i < parts.count && !found; i++)
    found = difference(c, parts.items[i], others.items[i]);
  return found;
}

static const Syntax *definition_difference(Context *c, const Entry *entry, const Kernel *kernel) {
  if (!entry->definition) return NULL;
  SyntaxList printed = syntax_parse(c, "printed", print_kernel(c, kernel));
  return difference(c, entry->definition, printed.items[0]);
}

static const Kernel *find_kernel(const Entry *entry, KernelList kernels) {
  FOR_EACH (kernel, kernels)
    if (entry->bare ? kernels.count == 1 : kernel->name == entry->name->word) return kernel;
  return NULL;
}

static const Kernel *with_trace(Context *c, const Kernel *kernel, const Entry *entry) {
  Kernel *traced = CLONE(c, kernel);
  traced->trace = entry->trace;
  return traced;
}

typedef struct Trial {
  const PassContext *context;
  const Kernel *kernel;
} Trial;

static void replay(Context *c, void *data) {
  const Trial *trial = data;
  (void)c;
  pass_apply_schedules.on_kernel(trial->context, trial->kernel);
}

// Why the kernel's trace cannot be applied, or NULL.
static const char *refusal_of(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (attempt(c, replay, &(Trial){context, kernel})) return NULL;
  if (c->error_kind == ERROR_INTERNAL) fail(c, c->error_kind, "%s", c->error);
  return c->error;
}

static const Kernel *substitute(Context *c, const Kernel *kernel, void *traced) {
  const Kernel *changed = map_get(traced, kernel);
  (void)c;
  return changed ? changed : kernel;
}

const ScheduleFile *schedule_file_read(const PassContext *context, const char *path,
                                       const Module **module) {
  Context *c = context->c;
  ScheduleFile waiting = {0};
  KernelList kernels = module_running_kernels(c, *module);
  Map traced = {0};
  FOR_EACH (entry, parse(c, path).entries) {
    const Kernel *kernel = find_kernel(&entry, kernels);
    bool fits = kernel && !definition_difference(c, &entry, kernel);
    if (fits) entry.refusal = refusal_of(context, with_trace(c, kernel, &entry));
    if (fits && !entry.refusal)
      map_put(c, &traced, kernel, with_trace(c, kernel, &entry));
    else
      PUSH(c, waiting.entries, entry);
  }
  if (traced.entries.count) {
    Module *changed = CLONE(c, module_change_kernels(c, *module, substitute, &traced));
    changed->after = (*module)->after;
    *module = changed;
  }
  return waiting.entries.count ? CLONE(c, &waiting) : NULL;
}

void schedule_file_refuse_unused(Context *c, const ScheduleFile *file, const char *why) {
  Entry entry = file->entries.items[0];
  if (entry.refusal) fail(c, ERROR_INVALID, "%s", entry.refusal);
  syntax_fail(c, entry.name, "this trace is not applied: %s", why);
}

static _Noreturn void refuse_unknown(Context *c, const Entry *entry, KernelList kernels) {
  if (entry->refusal) fail(c, ERROR_INVALID, "%s", entry->refusal);
  StringList names = {0};
  FOR_EACH (kernel, kernels) PUSH(c, names, kernel->name);
  const char *listed =
      format(c, "; the kernels are: %s", names.count ? join(c, names, ", ") : "none");
  if (entry->bare)
    syntax_fail(c, entry->name,
                "bare steps are for a lone kernel; put them under `with "
                "schedule(kernel):`%s",
                listed);
  const char *hint = suggest(c, entry->name->word, names);
  syntax_fail(c, entry->name, "there is no kernel `%s`%s", entry->name->word,
              *hint ? hint : listed);
}

static const Module *attach_schedules(const PassContext *context, const Module *module) {
  if (!context->schedules) return module;
  Context *c = context->c;
  KernelList kernels = module_running_kernels(c, module);
  Map traced = {0};
  FOR_EACH (entry, context->schedules->entries) {
    const Kernel *kernel = find_kernel(&entry, kernels);
    if (!kernel) refuse_unknown(c, &entry, kernels);
    const Syntax *changed = definition_difference(c, &entry, kernel);
    if (changed)
      syntax_fail(c, changed,
                  "the kernel `%s` is not defined like this here; --schedule changes only its "
                  "steps, so restore or delete this definition",
                  kernel->name);
    const Kernel *result = with_trace(c, kernel, &entry);
    const char *refusal = entry.refusal ? refusal_of(context, result) : NULL;
    if (refusal && !string_equal(refusal, entry.refusal))
      fail(c, ERROR_INVALID,
           "%s\nNor does the trace fit the kernel that --dump-code trace prints:\n%s",
           entry.refusal, refusal);
    map_put(c, &traced, kernel, result);
  }
  return module_change_kernels(c, module, substitute, &traced);
}

const Pass pass_attach_schedules = {
    .name = "attach-schedules",
    .summary = "Gives kernels the traces of the --schedule file",
    .essential = true,
    .on_module = attach_schedules,
};
