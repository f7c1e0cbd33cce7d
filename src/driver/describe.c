// What `tenon opt --list-passes` prints.
#include "base/table.h"
#include "driver/pipeline.h"

static const char *names_of(Context *c, PassList passes) {
  StringList names = {0};
  FOR_EACH (pass, passes) PUSH(c, names, pass->name);
  return join(c, names, ",");
}

static void add_pass(Context *c, Table *table, const Pipeline *pipeline, const Pass *pass,
                     const char *name) {
  const char *level = pass->steps ? "" : pass->essential ? "always" : format(c, "%d", pass->level);
  PassList needs = pass->steps ? (PassList){0} : pipeline_prerequisites(c, pipeline, pass);
  TABLE_ROW(c, *table, name, level, names_of(c, needs), pass->until ? pass->until : "",
            pass->summary);
}

const char *pipeline_describe(Context *c, const Pipeline *pipeline) {
  Table passes = {.alignment = "lllll"}, keys = {.alignment = "llll"};
  TABLE_ROW(c, passes, "Pass", "Level", "Needs", "Free until", "Does");
  FOR_RANGE (i, pipeline->rows.count) {
    PassRow row = pipeline->rows.items[i];
    if (pipeline_next_row(pipeline, row.stage, 0) == i)
      add_pass(c, &passes, pipeline, row.stage, row.stage->name);
    add_pass(c, &passes, pipeline, row.pass, format(c, "  %s", row.pass->name));
  }
  FOR_EACH (pass, pipeline->passes)
    if (pipeline_next_row(pipeline, pass, 0) < 0) add_pass(c, &passes, pipeline, pass, pass->name);

  TABLE_ROW(c, keys, "Key", "Takes", "Default", "Meaning");
  FOR_EACH (key, pipeline->keys)
    TABLE_ROW(c, keys, key->name, config_range(c, key), key->preset, key->summary);

  Text text = {0};
  table_print(c, &text, &passes);
  text_add(c, &text, "\n");
  table_print(c, &text, &keys);
  return text_string(&text);
}
