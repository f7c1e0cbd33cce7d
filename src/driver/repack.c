// Makes new weights for an artifact that exists. The new models are compiled as its record says,
// up to the C. If that has the artifact's fingerprint, their weights are the ones that it needs.
#include <string.h>

#include "driver/record.h"
#include "driver/weights_file.h"

typedef LIST(TenonEntrySource) SourceList;

typedef struct Repacking {
  Job job; // with the recorded options
  const char *artifact;
  Record record;
  SourceList models;
} Repacking;

static const char *entry_name(RecordedEntry entry) { return entry.name ? entry.name : "main"; }

static _Noreturn void refuse_entries(const Repacking *r, const char *reason) {
  Context *c = r->job.c;
  StringList wanted = {0};
  FOR_EACH (entry, r->record.entries) PUSH(c, wanted, format(c, "%s=MODEL", entry_name(entry)));
  fail(c, ERROR_INVALID, "%s; '%s' takes %s", reason, r->artifact, join(c, wanted, " "));
}

// In the artifact's order, and under its names.
static SourceList match_entries(const Repacking *r, const TenonEntrySource *given, int count) {
  Context *c = r->job.c;
  NameList names = {0};
  SourceList models = {0};
  FOR_EACH (entry, r->record.entries) {
    PUSH(c, names, name_of(c, entry_name(entry)));
    PUSH(c, models, (TenonEntrySource){.name = entry.name});
  }
  EXPECT(c, names.items && models.items);
  FOR_RANGE (i, given ? count : 0) {
    if (!given[i].name && names.count > 1) refuse_entries(r, "a model has no entry's name");
    Name name = given[i].name ? name_of(c, given[i].name) : names.items[0];
    int place = INDEX_OF(names, name);
    if (place < 0) refuse_entries(r, format(c, "there is no entry '%s'", name));
    if (models.items[place].model) refuse_entries(r, format(c, "'%s' is given twice", name));
    models.items[place].model = given[i].model;
  }
  FOR_RANGE (i, models.count)
    if (!models.items[i].model)
      refuse_entries(r, format(c, "the entry '%s' has no model", names.items[i]));
  return models;
}

// A pass may change weights and leave the code as it is, so the fingerprint cannot vouch for it.
static void require_user_passes(const Repacking *r, StringList present) {
  FOR_EACH (pass, r->record.user_passes)
    if (!CONTAINS(present, pass))
      fail(r->job.c, ERROR_INVALID,
           "'%s' was compiled with the pass '%s', which is not one of Tenon's; repack from a "
           "program that adds that pass, as it did to compile",
           r->artifact, pass);
}

static void compare_user_passes(const Repacking *r, StringList ran) {
  require_user_passes(r, ran);
  FOR_EACH (pass, ran)
    if (!CONTAINS(r->record.user_passes, pass))
      fail(r->job.c, ERROR_INVALID, "'%s' was compiled without the pass '%s'; repack without it",
           r->artifact, pass);
}

// Returns a path at which the compiler now finds this text.
static const char *hold(Context *c, const char *name, const char *text) {
  HeldFile file = {format(c, RECORD_SECTION "/%s", name),
                   .bytes = {(const unsigned char *)text, strlen(text)}};
  file_hold(c, CLONE(c, &file));
  return file.path;
}

static void add_files(Context *c, const Record *record, Options *options) {
  FOR_EACH (file, record->includes) PUSH(c, options->includes, hold(c, file.path, file.text));
  StringList schedules = {0};
  FOR_EACH (entry, record->entries) {
    if (!entry.schedule) continue;
    const char *path = hold(c, format(c, "%s.schedule", entry_name(entry)), entry.schedule);
    PUSH(c, schedules, entry.name ? format(c, "%s=%s", entry.name, path) : path);
  }
  if (schedules.count) options->schedule = join(c, schedules, ",");
}

// Of the caller's options, only its passes and whatever watches them remain.
static void take_options(Context *c, void *data) {
  Repacking *r = data;
  const Options *caller = r->job.options;
  Options options = options_default(c);
  options.pipeline = caller->pipeline;
  options.instruments = caller->instruments;
  options.printing = caller->printing;
  options.times_passes = caller->times_passes;
  options.verifies_each = caller->verifies_each;
  options.dumps = caller->dumps;
  options.decisions = r->record.decisions;
  FOR_EACH (option, r->record.options) options_set(c, &options, option.name, option.value);
  add_files(c, &r->record, &options);
  r->job.options = CLONE(c, &options);
  r->job.target = r->record.target;
}

static Sources compile_to_c(const Repacking *r) {
  Context *c = r->job.c;
  EntryJobList entries = job_start_entries(&r->job, r->models.items, r->models.count);
  FOR_RANGE (i, entries.count) {
    EntryJob *entry = &entries.items[i];
    FOR_EACH (names, r->record.entries.items[i].runs) {
      PassList passes = pipeline_passes(c, &r->job.options->pipeline, names);
      entry->passage = job_run(&entry->job, entry->passage, passes);
    }
  }
  return job_generate(entries);
}

static _Noreturn void refuse_difference(const Repacking *r, const char *difference) {
  Context *c = r->job.c;
  const char *advice = "Compile the new model instead.";
  if (!string_equal(r->record.version, tenon_version()))
    advice = format(c,
                    "The library was compiled by Tenon %s, and this is %s, whose code may differ "
                    "for the same model. Repack with that version, or compile the new model.",
                    r->record.version, tenon_version());
  else if (r->record.weights_inside)
    advice = "Compile the new model instead; with --weights separate, less of a library depends on "
             "the values of its weights.";
  StringList models = {0};
  FOR_EACH (source, r->models) PUSH(c, models, source.model);
  fail(c, ERROR_INVALID, "cannot repack '%s' for '%s': %s.\n%s", join(c, models, "' and '"),
       r->artifact, difference, advice);
}

static void check_output(const Repacking *r, const char *output) {
  Context *c = r->job.c;
  if (file_same(output, r->artifact))
    fail(c, ERROR_INVALID, "'%s' is the library itself; name a .weights file", output);
  FOR_EACH (source, r->models)
    if (file_same(output, source.model))
      fail(c, ERROR_INVALID, "'%s' is the model itself; name a .weights file", output);
  const char *const others[] = {".so", ".a", ".h", ".onnx", ".tns"};
  FOR_RANGE (i, COUNT_OF(others))
    if (string_equal(path_extension(output), others[i]))
      fail(c, ERROR_INVALID, "repack writes weights, not a %s file; use '%s'", others[i],
           path_with_extension(c, output, ".weights"));
  const char *beside = path_base(path_with_extension(c, r->artifact, ".weights"));
  if (r->record.weights_inside && string_equal(path_base(output), beside) &&
      file_same(path_folder(c, output), path_folder(c, r->artifact)))
    fail(c, ERROR_INVALID,
         "'%s' has its weights inside, and would ignore '%s'; compile it with --weights separate, "
         "or name another file and open the library with that",
         r->artifact, output);
}

void job_repack(const Job *job, const char *artifact, const TenonEntrySource *models, int count,
                const char *output) {
  Context *c = job->c;
  Repacking r = {*job, artifact, .record = record_read(c, artifact)};
  r.models = match_entries(&r, models, count);
  check_output(&r, output);
  PendingFile *file = file_begin(c, output);

  StringList defined = {0};
  FOR_EACH (pass, job->options->pipeline.passes) PUSH(c, defined, name_of(c, pass->name));
  require_user_passes(&r, defined);
  if (!attempt(c, take_options, &r))
    fail(c, c->error_kind, "cannot take the options that '%s' was compiled with by Tenon %s: %s",
         artifact, r.record.version, c->error);

  Sources sources = compile_to_c(&r);
  compare_user_passes(&r, sources.record.user_passes);
  const char *difference =
      fingerprint_difference(c, &r.record.fingerprint, &sources.record.fingerprint);
  if (difference) refuse_difference(&r, difference);

  sources.separate_weights = true;
  weights_file_write(job, &sources, NULL, file);
  job_progress(job, "finishing", 0, 0);
  file_commit(c, file);
  if (r.record.weights_inside)
    job_say(job, format(c,
                        "'%s' has weights inside, and uses '%s' only when it is opened with that "
                        "file, as by tenon run --weights-file, or tenon.load(weights=) in Python\n",
                        artifact, output));
}
