// Shares one set of options out among the entries of an artifact. A name that starts with an
// entry's and a dot, as in `--dim decode.seq=1`, is for that entry. Any other shape, dimension or
// pin is for each entry that has it and was given none of its own, and at least one must have it.
#include <string.h>

#include "driver/job.h"

typedef struct Share {
  Context *c;
  StringList entries;
  const char *entry; // whose share is being taken
  Map *found;        // as in ImportOptions
} Share;

// The entry that `text` starts with, if `separator` follows it; or NULL.
static const char *entry_named(StringList entries, const char *text, char separator) {
  FOR_EACH (entry, entries)
    if (!strncmp(text, entry, strlen(entry)) && text[strlen(entry)] == separator) return entry;
  return NULL;
}

// What one of the `given` shapes or dimensions is called in this entry; NULL if it is for others.
static const char *size_name(const Share *share, StringList given, const char *name,
                             bool *optional) {
  const char *entry = entry_named(share->entries, name, '.');
  *optional = !entry;
  if (entry) return entry == share->entry ? name + strlen(entry) + 1 : NULL;
  Name own = name_format(share->c, "%s.%s", share->entry, name);
  return CONTAINS(given, own) ? NULL : name;
}

// Those of `words` that are for this entry, without its name. With several entries, each needs one.
static StringList own_words(const Share *share, const char *flag, StringList words,
                            char separator) {
  StringList own = {0};
  FOR_EACH (word, words) {
    const char *entry = entry_named(share->entries, word, separator);
    if (!entry && share->entries.count > 1)
      fail(share->c, ERROR_INVALID, "%s: say which entry '%s' is for, as in %s%c%s", flag, word,
           share->entry, separator, word);
    if (!entry || entry == share->entry)
      PUSH(share->c, own, entry ? word + strlen(entry) + 1 : word);
  }
  return own;
}

static const Options *own_options(const Share *share, const Options *all) {
  Context *c = share->c;
  ImportOptions own = {.found = share->found};
  StringList shapes = {0}, dimensions = {0};
  FOR_EACH (shape, all->import.input_shapes) PUSH(c, shapes, name_of(c, shape.name));
  FOR_EACH (range, all->import.dimensions) PUSH(c, dimensions, name_of(c, range.name));
  FOR_EACH (shape, all->import.input_shapes) {
    shape.name = size_name(share, shapes, shape.name, &shape.optional);
    if (shape.name) PUSH(c, own.input_shapes, shape);
  }
  FOR_EACH (range, all->import.dimensions) {
    range.name = size_name(share, dimensions, range.name, &range.optional);
    if (range.name) PUSH(c, own.dimensions, range);
  }
  own.input_names = own_words(share, "--input-names", all->import.input_names, '.');
  own.output_names = own_words(share, "--output-names", all->import.output_names, '.');
  Options *options = CLONE(c, all);
  options->import = own;
  options->pins = (PinList){0};
  FOR_EACH (pin, all->pins) {
    pin.pattern = size_name(share, (StringList){0}, pin.pattern, &(bool){false});
    if (pin.pattern) PUSH(c, options->pins, pin);
  }
  if (all->schedule) {
    StringList files = own_words(share, "--schedule", string_split(c, all->schedule, ","), '=');
    options->schedule = files.count ? LAST(files) : NULL;
  }
  return options;
}

static void check_found(const Share *share, const char *flag, const char *what, const char *name) {
  if (!entry_named(share->entries, name, '.') && !map_get(share->found, name_of(share->c, name)))
    fail(share->c, ERROR_INVALID, "%s: no entry has %s '%s'", flag, what, name);
}

static StringList entry_names(Context *c, const TenonEntrySource *sources, int count) {
  StringList names = {0};
  FOR_RANGE (i, count) {
    if (!sources[i].name || !sources[i].model)
      fail(c, ERROR_INVALID, "each entry needs a name and a model, as in encode=encoder.onnx");
    Name name = name_of(c, sources[i].name);
    if (!options_is_identifier(name))
      fail(c, ERROR_INVALID,
           "'%s' cannot name an entry; use a letter, then letters, digits and underscores", name);
    if (CONTAINS(names, name)) fail(c, ERROR_INVALID, "two entries are called '%s'", name);
    PUSH(c, names, name);
  }
  return names;
}

static void start(Context *c, void *data) {
  EntryJob *entry = data;
  (void)c;
  entry->passage = job_start(&entry->job, NULL);
}

EntryJobList job_start_entries(const Job *job, const TenonEntrySource *sources, int count) {
  Context *c = job->c;
  if (!sources || count < 1) fail(c, ERROR_INVALID, "there is no model to compile");
  if (count == 1 && !sources->name && sources->model) {
    EntryJob lone = {.job = *job};
    lone.job.model = sources->model;
    start(c, &lone);
    return LIST_OF(c, EntryJobList, lone);
  }
  Share share = {c, entry_names(c, sources, count), .found = NEW(c, Map)};
  EntryJobList entries = {0};
  FOR_RANGE (i, count) {
    EntryJob entry = {share.entry = share.entries.items[i], .job = *job};
    entry.job.model = sources[i].model;
    entry.job.options = own_options(&share, job->options);
    if (!attempt(c, start, &entry)) fail(c, c->error_kind, "entry '%s': %s", entry.name, c->error);
    PUSH(c, entries, entry);
  }
  FOR_EACH (shape, job->options->import.input_shapes)
    check_found(&share, "--input-shapes", "an input", shape.name);
  FOR_EACH (range, job->options->import.dimensions)
    check_found(&share, "--dim", "a symbolic dimension", range.name);
  FOR_EACH (pin, job->options->pins)
    if (!map_get(share.found, pin.text)) pin_refuse_unmatched(c, pin);
  return entries;
}
