// Writes and reads an artifact's record. Each line is a call, so the language's parser reads it:
//
//   record(1, "0.1.0")
//   target("x86-64-v3", 32768, 524288)
//   option("dim", "batch=1")
//   entry("")
//   decision("rows", -4127055128817302341, 6)
//   layer("layer 'fc'", 7203511294855302113, 911370452)
#include "driver/record.h"

#include <inttypes.h>
#include <string.h>

#include "base/elf.h"
#include "driver/pipeline.h"
#include "ir/spell.h"
#include "text/reader.h"

#define RECORD_START "record(1, "

// The target and the files have lines of their own, which hold nothing of this machine's paths.
static bool shapes_kernels(Context *c, const char *option) {
  static const char options[] =
      "opt-level input-shapes dim input-names output-names weights "
      "disabled-pass required-pass pass-config pin precision demote-float64";
  return CONTAINS(string_split(c, options, " "), name_of(c, option));
}

Record record_start(Context *c, EntryJobList entries) {
  const EntryJob *first = &entries.items[0];
  Record record = {tenon_version(), .target = first->job.target};
  if (record.target->device) record.device = first->job.options->target;
  FOR_EACH (option, first->job.options->given)
    if (shapes_kernels(c, option.name)) PUSH(c, record.options, option);
  Namer names = {0};
  FOR_EACH (file, first->passage.includes)
    PUSH(c, record.includes, (TextFile){namer_fresh(c, &names, path_base(file.path)), file.text});
  FOR_EACH (entry, entries)
    PUSH(c, record.entries,
         (RecordedEntry){entry.name, entry.passage.schedule_text, entry.passage.runs});
  return record;
}

void record_add(Context *c, Record *record, const Lowered *lowered) {
  PassList standard = pipeline_standard(c).passes;
  FOR_EACH (pass, lowered->done)
    if (!CONTAINS(standard, pass)) PUSH_UNIQUE(c, record->user_passes, name_of(c, pass->name));
  APPEND(c, record->decisions, lowered->decisions);
}

// Writing.

static void add_line(Context *c, Text *text, const char *word, StringList strings,
                     IntegerList numbers) {
  StringList parts = {0};
  FOR_EACH (string, strings) PUSH(c, parts, spell_string(c, string));
  FOR_EACH (number, numbers) PUSH(c, parts, format(c, "%" PRId64, number));
  text_format(c, text, "%s(%s)\n", word, join(c, parts, ", "));
}

const char *record_text(Context *c, const Record *r) {
#define STRINGS(...) LIST_OF(c, StringList, __VA_ARGS__)
#define NUMBERS(...) LIST_OF(c, IntegerList, __VA_ARGS__)
  Text text = {0};
  IntegerList none = {0};
  text_format(c, &text, RECORD_START "%s)\n", spell_string(c, r->version));
  for (const Target *t = r->target; t; t = t->fallback)
    add_line(c, &text, "target", STRINGS(t->device ? t->cpu_name : t->name),
             NUMBERS(t->level1_bytes, t->level2_bytes));
  if (r->device) add_line(c, &text, "device", STRINGS(r->device), none);
  FOR_EACH (option, r->options)
    add_line(c, &text, "option", STRINGS(option.name, option.value), none);
  FOR_EACH (file, r->includes) add_line(c, &text, "include", STRINGS(file.path, file.text), none);
  FOR_EACH (entry, r->entries) {
    add_line(c, &text, "entry", STRINGS(entry.name ? entry.name : ""), none);
    if (entry.schedule) add_line(c, &text, "schedule", STRINGS(entry.schedule), none);
    FOR_EACH (passes, entry.runs) add_line(c, &text, "run", STRINGS(passes), none);
  }
  FOR_EACH (pass, r->user_passes) add_line(c, &text, "user_pass", STRINGS(pass), none);
  FOR_EACH (taken, decisions_settled(c, r->decisions))
    add_line(c, &text, "decision", STRINGS(taken.name),
             NUMBERS((int64_t)taken.subject, taken.value));
  FOR_EACH (port, r->fingerprint.inputs) add_line(c, &text, "input", STRINGS(port), none);
  FOR_EACH (port, r->fingerprint.outputs) add_line(c, &text, "output", STRINGS(port), none);
  FOR_EACH (layer, r->fingerprint.layers)
    add_line(c, &text, "layer", STRINGS(layer.name),
             NUMBERS((int64_t)layer.code, (int64_t)layer.places));
  add_line(c, &text, "weights", STRINGS(r->weights_inside ? "inside" : "separate"),
           NUMBERS((int64_t)r->fingerprint.hash));
  return text_string(&text);
}

// Reading.

typedef struct Reader {
  Context *c;
  const char *text;
  SyntaxList lines; // those that are left
  Record record;
  // The arguments of the line that was taken last.
  const char *strings[2];
  int64_t numbers[2];
} Reader;

// Takes the next line if it is a call of `word`, which has so many strings and then numbers.
static bool take(Reader *r, const char *word, int strings, int numbers) {
  if (!r->lines.count || !syntax_is_call(r->lines.items[0], word)) return false;
  SyntaxList items = r->lines.items[0]->items;
  if (items.count != strings + numbers) return false;
  FOR_RANGE (i, strings) r->strings[i] = literal_string(r->c, items.items[i]);
  FOR_RANGE (i, numbers)
    r->numbers[i] = literal_integer(r->c, items.items[strings + i], INT64_MIN, INT64_MAX);
  r->lines = SLICE(r->lines, 1, r->lines.count);
  return true;
}

// What `native` found is all in the name and the sizes of the caches.
static void read_targets(Reader *r) {
  const Target **next = &r->record.target;
  while (take(r, "target", 1, 2)) {
    Target *target = CLONE(r->c, target_parse(r->c, r->strings[0]));
    FOR_RANGE (i, 2)
      if (r->numbers[i] < 1 || r->numbers[i] > INT32_MAX)
        fail(r->c, ERROR_INVALID, "a cache has %" PRId64 " bytes", r->numbers[i]);
    target->level1_bytes = r->numbers[0];
    target->level2_bytes = r->numbers[1];
    *next = target;
    next = &target->fallback;
  }
  if (!r->record.target || !take(r, "device", 1, 0)) return;
  const Target *device = target_parse(r->c, r->strings[0])->device;
  if (!device) fail(r->c, ERROR_INVALID, "'%s' is no device", r->strings[0]);
  Target *host = CLONE(r->c, r->record.target);
  host->cpu_name = host->name;
  host->name = device->name;
  host->device = device;
  r->record.target = host;
  r->record.device = r->strings[0];
}

static void read_entries(Reader *r) {
  while (take(r, "entry", 1, 0)) {
    RecordedEntry entry = {.name = *r->strings[0] ? r->strings[0] : NULL};
    if (take(r, "schedule", 1, 0)) entry.schedule = r->strings[0];
    while (take(r, "run", 1, 0)) PUSH(r->c, entry.runs, r->strings[0]);
    PUSH(r->c, r->record.entries, entry);
  }
}

static void read_lines(Context *c, void *data) {
  Reader *r = data;
  Record *record = &r->record;
  const char *const *strings = r->strings;
  const int64_t *numbers = r->numbers;
  r->lines = syntax_parse(c, RECORD_SECTION, r->text);
  record->version = literal_string(c, call_arguments(c, r->lines.items[0], "format, tenon")[1]);
  r->lines = SLICE(r->lines, 1, r->lines.count);
  read_targets(r);
  while (take(r, "option", 2, 0)) {
    if (!shapes_kernels(c, strings[0])) fail(c, ERROR_INVALID, "it has the option %s", strings[0]);
    PUSH(c, record->options, (Option){strings[0], strings[1]});
  }
  while (take(r, "include", 2, 0)) PUSH(c, record->includes, (TextFile){strings[0], strings[1]});
  read_entries(r);
  while (take(r, "user_pass", 1, 0)) PUSH(c, record->user_passes, strings[0]);
  while (take(r, "decision", 1, 2))
    PUSH(c, record->decisions, (Decision){(uint64_t)numbers[0], strings[0], .value = numbers[1]});
  Fingerprint *print = &record->fingerprint;
  while (take(r, "input", 1, 0)) PUSH(c, print->inputs, strings[0]);
  while (take(r, "output", 1, 0)) PUSH(c, print->outputs, strings[0]);
  while (take(r, "layer", 1, 2))
    PUSH(c, print->layers, (Layer){strings[0], (uint64_t)numbers[0], (uint64_t)numbers[1]});
  if (!take(r, "weights", 1, 1) || r->lines.count || !record->target || !record->entries.count)
    fail(c, ERROR_INVALID, "a line is missing or out of place");
  record->weights_inside = string_equal(strings[0], "inside");
  print->hash = (uint64_t)numbers[0];
}

Record record_read(Context *c, const char *artifact) {
  ElfFile file = elf_open(c, artifact);
  Bytes section = elf_section(c, &file, RECORD_SECTION);
  if (!section.data)
    fail(c, ERROR_INVALID, "'%s' has no record of a compilation; name what tenon compile wrote",
         artifact);
  const char *text = (const char *)section.data;
  Reader reader = {c, .text = name_of_bytes(c, text, strnlen(text, section.size))};
  if (strncmp(reader.text, RECORD_START, strlen(RECORD_START)))
    fail(c, ERROR_UNSUPPORTED,
         "the record in '%s' is of another format; repack with the Tenon that compiled it",
         artifact);
  if (!attempt(c, read_lines, &reader))
    fail(c, ERROR_INVALID, "cannot read the record in '%s': %s", artifact, c->error);
  return reader.record;
}
