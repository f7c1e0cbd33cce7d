// Builds a pipeline, and finds its passes and rows by name.
#include "pass/manager.h"

void pipeline_define_key(Context *c, Pipeline *pipeline, const ConfigKey *key) {
  FOR_EACH (other, pipeline->keys)
    if (string_equal(other->name, key->name))
      fail(c, ERROR_INVALID, "there is a configuration key '%s' already", key->name);
  PUSH(c, pipeline->keys, key);
}

void pipeline_define(Context *c, Pipeline *pipeline, const Pass *pass) {
  if (CONTAINS(pipeline->passes, pass)) return;
  FOR_EACH (other, pipeline->passes)
    if (string_equal(other->name, pass->name))
      fail(c, ERROR_INVALID, "there is a pass '%s' already", pass->name);
  PUSH(c, pipeline->passes, pass);
  FOR_RANGE (i, MAX_PASS_KEYS)
    if (pass->keys[i]) pipeline_define_key(c, pipeline, pass->keys[i]);
}

void pipeline_add_stage(Context *c, Pipeline *pipeline, const Pass *stage) {
  pipeline_define(c, pipeline, stage);
  FOR_EACH (pass, pass_leaves(c, stage)) {
    pipeline_define(c, pipeline, pass);
    PUSH(c, pipeline->rows, (PassRow){pass, stage});
  }
}

void pipeline_insert(Context *c, Pipeline *pipeline, const Pass *pass, const char *after) {
  int place = after ? pipeline_row(c, pipeline, after) + 1 : 0;
  Pipeline old = *pipeline;
  FOR_EACH (need, pipeline_passes(c, &old, pass->needs))
    FOR_EACH (leaf, pass_leaves(c, need))
      if (pipeline_next_row(&old, leaf, 0) >= place)
        fail(c, ERROR_INVALID, "'%s' needs '%s', so its place must be after that", pass->name,
             need->name);
  pipeline->rows = SLICE(old.rows, 0, place);
  PUSH(c, pipeline->rows, (PassRow){pass, old.rows.items[place ? place - 1 : 0].stage});
  APPEND(c, pipeline->rows, SLICE(old.rows, place, old.rows.count));
}

static const Pass *pipeline_pass(Context *c, const Pipeline *pipeline, const char *name) {
  StringList names = {0};
  FOR_EACH (pass, pipeline->passes) {
    if (string_equal(pass->name, name)) return pass;
    PUSH(c, names, pass->name);
  }
  const char *hint = suggest(c, name, names);
  fail(c, ERROR_INVALID, "there is no pass '%s'%s", name,
       *hint ? hint : format(c, "; the passes are %s", join(c, names, ", ")));
}

PassList pipeline_passes(Context *c, const Pipeline *pipeline, const char *names) {
  PassList passes = {0};
  FOR_EACH (name, string_split(c, names ? names : "", ", \t\r\n"))
    PUSH(c, passes, pipeline_pass(c, pipeline, name));
  return passes;
}

const char *pipeline_row_name(Context *c, const Pipeline *pipeline, int row) {
  const Pass *pass = pipeline->rows.items[row].pass;
  int runs = 0;
  FOR_RANGE (i, row + 1) runs += pipeline->rows.items[i].pass == pass;
  return runs > 1 ? format(c, "%s.%d", pass->name, runs) : pass->name;
}

int pipeline_row(Context *c, const Pipeline *pipeline, const char *name) {
  for (int row = pipeline->rows.count; row-- > 0;)
    if (string_equal(pipeline_row_name(c, pipeline, row), name) ||
        string_equal(pipeline->rows.items[row].stage->name, name))
      return row;
  fail(c, ERROR_INVALID, "'%s' has no place in the pipeline",
       pipeline_pass(c, pipeline, name)->name);
}

int pipeline_next_row(const Pipeline *pipeline, const Pass *pass, int begin) {
  for (int row = begin; row < pipeline->rows.count; row++)
    if (pipeline->rows.items[row].pass == pass || pipeline->rows.items[row].stage == pass)
      return row;
  return -1;
}

PassList pipeline_prerequisites(Context *c, const Pipeline *pipeline, const Pass *pass) {
  PassList passes = {0};
  for (int row = pipeline_next_row(pipeline, pass, 0) - 1; row >= 0 && !passes.count; row--)
    if (pipeline->rows.items[row].pass->essential) PUSH(c, passes, pipeline->rows.items[row].pass);
  FOR_EACH (need, pipeline_passes(c, pipeline, pass->needs)) PUSH_UNIQUE(c, passes, need);
  return passes;
}
