// Adds a user's passes, sequences, instruments and keys to a compiler. A failure adds nothing.
#include <string.h>

#include "driver/api/api.h"

typedef struct Addition {
  TenonCompiler *compiler;
  const void *given;
  const char *name, *steps; // of a sequence
} Addition;

static const void *given(Context *c, const Addition *addition) {
  if (!addition->given) fail(c, ERROR_INVALID, "what should be added is NULL");
  return addition->given;
}

static const char *optional(Context *c, const char *string) {
  return string ? name_of(c, string) : NULL;
}

// A name must survive in a list on the command line, and in the heading of a dump.
static const char *checked_name(Context *c, const char *name, const char *also) {
  const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  name = api_string(c, name, "the name");
  if (!*name || name[strspn(name, format(c, "%s%s", letters, also))] || string_equal(name, "all"))
    fail(c, ERROR_INVALID,
         "'%s' cannot be the name: use letters, digits and any of %s, and not 'all'", name, also);
  return name;
}

static void add_pass(Context *c, void *data) {
  const Addition *addition = data;
  TenonPass user = *(const TenonPass *)given(c, addition);
  Pipeline pipeline = addition->compiler->options.pipeline;
  Pass draft = {checked_name(c, user.name, "-_"), user.level,
                name_of(c, user.summary ? user.summary : ""), .needs = optional(c, user.needs)};
  if (!user.run || user.kind > TENON_PASS_KERNEL || user.level < 0)
    fail(c, ERROR_INVALID, "the pass '%s' needs a function, a kind and a level of 0 or more",
         draft.name);
  pipeline_passes(c, &pipeline, draft.needs); // so no pass can need itself
  const Pass *pass = user_pass(c, addition->compiler, draft, user);
  pipeline_define(c, &pipeline, pass);
  if (user.after) pipeline_insert(c, &pipeline, pass, *user.after ? user.after : NULL);
  addition->compiler->options.pipeline = pipeline;
}

TenonStatus tenon_compiler_add_pass(TenonCompiler *compiler, const TenonPass *pass) {
  return api_guard(compiler, compiler->c, add_pass, &(Addition){compiler, .given = pass});
}

static void add_sequence(Context *c, void *data) {
  const Addition *addition = data;
  Pipeline *pipeline = &addition->compiler->options.pipeline;
  const char *names = api_string(c, addition->steps, "the list of passes");
  PassList steps = pipeline_passes(c, pipeline, names);
  PUSH(c, steps, NULL);
  Pass sequence = {checked_name(c, addition->name, "-_"), .summary = format(c, "Runs %s", names),
                   .steps = steps.items};
  pipeline_define(c, pipeline, CLONE(c, &sequence));
}

TenonStatus tenon_compiler_add_sequence(TenonCompiler *compiler, const char *name,
                                        const char *passes) {
  return api_guard(compiler, compiler->c, add_sequence,
                   &(Addition){compiler, .name = name, .steps = passes});
}

static void add_instrument(Context *c, void *data) {
  const Addition *addition = data;
  const TenonInstrument *instrument = given(c, addition);
  PUSH(c, addition->compiler->options.instruments,
       user_instrument(c, addition->compiler, *instrument));
}

TenonStatus tenon_compiler_add_instrument(TenonCompiler *compiler,
                                          const TenonInstrument *instrument) {
  return api_guard(compiler, compiler->c, add_instrument,
                   &(Addition){compiler, .given = instrument});
}

static ConfigType config_type(Context *c, const TenonKey *key) {
  switch (key->type) {
  case TENON_KEY_BOOL: return CONFIG_BOOL;
  case TENON_KEY_INTEGER: return CONFIG_INTEGER;
  case TENON_KEY_REAL: return CONFIG_REAL;
  case TENON_KEY_CHOICE: api_string(c, key->choices, "the list of choices"); return CONFIG_CHOICE;
  }
  fail(c, ERROR_INVALID, "a key's type cannot be %d", (int)key->type);
}

static void add_key(Context *c, void *data) {
  const Addition *addition = data;
  const TenonKey *user = given(c, addition);
  ConfigKey key = {checked_name(c, user->name, "-_."), config_type(c, user), .low = user->low,
                   .high = user->high, .choices = optional(c, user->choices)};
  key.preset = api_string(c, user->preset, "the key's default");
  key.summary = name_of(c, user->summary ? user->summary : "");
  config_parse(c, &key, key.preset);
  pipeline_define_key(c, &addition->compiler->options.pipeline, CLONE(c, &key));
}

TenonStatus tenon_compiler_add_key(TenonCompiler *compiler, const TenonKey *key) {
  return api_guard(compiler, compiler->c, add_key, &(Addition){compiler, .given = key});
}
