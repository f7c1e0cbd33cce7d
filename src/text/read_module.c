// Reads the top level of a text: the version, functions, traces, constants and imports.
#include "ir/verify.h"
#include "text/extension.h"
#include "text/graph/reader.h"

static void read_heading(ModuleReader *module, const Syntax *call) {
  Context *c = module->c;
  const Syntax **arguments = call_arguments(c, call, "version, after=");
  const Syntax *version = arguments[0], *after = arguments[1];
  if (literal_integer(c, version, 1, INT64_MAX) > TEXT_VERSION)
    syntax_fail(c, version, "a newer Tenon wrote this text; this one reads version %d",
                TEXT_VERSION);
  module->after = after ? literal_string(c, after) : NULL;
  module->is_printed = true;
  module->names_lines = false;
}

// A trace follows its kernel in the text, but is part of it. Gives them by the kernel's name.
static Map find_schedules(Context *c, SyntaxList statements) {
  Map schedules = {0};
  NameList functions = {0};
  FOR_EACH (s, statements) {
    if (s->kind == SYNTAX_DEF) PUSH(c, functions, s->word);
    if (s->kind != SYNTAX_WITH) continue;
    if (!syntax_is_call(s->value, "schedule"))
      syntax_fail(c, s->value, "expected `schedule(kernel)`");
    const Syntax *kernel = call_arguments(c, s->value, "kernel")[0];
    Name name = literal_name(c, kernel);
    if (!CONTAINS(functions, name))
      syntax_fail(c, kernel, "no kernel `%s` is defined above%s", name,
                  suggest(c, name, (StringList){functions.items, functions.count, NULL}));
    if (map_get(&schedules, name)) syntax_fail(c, s, "`%s` has a schedule already", name);
    map_put(c, &schedules, name, s);
  }
  return schedules;
}

typedef struct FileReader {
  ModuleReader *module;
  GraphReader constants;
  Map schedules;
  const Syntax *statement, *last_def;
  const Function *last;
} FileReader;

static void read_definition(FileReader *file, const Syntax *def) {
  ModuleReader *module = file->module;
  Context *c = module->c;
  if (scope_find(module->scope, def->word))
    syntax_fail(c, def, "`%s` is defined already", def->word);
  const Syntax *schedule = map_get(&file->schedules, def->word);
  file->last =
      read_function(module, def, schedule ? trace_read(c, schedule) : NULL, def == file->last_def);
  scope_bind(c, module->scope, def->word, (Term){TERM_FUNCTION, def, .function = file->last});
}

static void read_item(Context *c, void *data) {
  FileReader *file = data;
  const Syntax *s = file->statement;
  if (syntax_is_call(s, "tenon"))
    read_heading(file->module, s);
  else if (s->kind == SYNTAX_DEF)
    read_definition(file, s);
  else if (s->kind == SYNTAX_ASSIGN)
    read_assignment(&file->constants, s);
  else if (s->kind != SYNTAX_WITH && s->kind != SYNTAX_STRING)
    syntax_fail(c, s, "expected a function, a schedule or a constant, or `rewrite(...)`");
}

ModuleReader *module_reader(Builder *builder, const char *path, const ReadOptions *options) {
  Context *c = builder->c;
  return CLONE(c, (&(ModuleReader){c, builder, path, options, .scope = scope_inside(c, NULL),
                                   .places = NEW(c, Map), .imports = NEW(c, ImportList),
                                   .names_lines = options != NULL}));
}

const Function *read_statements(ModuleReader *module) {
  Context *c = module->c;
  FileReader file = {.module = module, .schedules = find_schedules(c, module->statements)};
  file.constants = (GraphReader){c, module->builder, module, module->scope, .constant = true};
  FOR_EACH (s, module->statements)
    if (s->kind == SYNTAX_DEF) file.last_def = s;
  FOR_EACH (s, module->statements) {
    file.statement = s;
    syntax_blame(c, s, read_item, &file);
  }
  return file.last;
}

const Function *read_file(ModuleReader *module, const char *text) {
  Context *c = module->c;
  module->statements = section_take(c, &module->files, syntax_parse(c, module->path, text));
  module->statements = extension_take(c, module->statements, &module->builder->module.rules);
  return read_statements(module);
}

typedef struct Verification {
  const Module *module;
  Name culprit;
} Verification;

static void verify_written(Context *c, void *data) {
  Verification *verification = data;
  verify_module_naming(c, verification->module, ERROR_INVALID, &verification->culprit);
}

const Module *read_program(Context *c, const char *path, const char *text,
                           const ReadOptions *options) {
  ModuleReader *module = module_reader(builder_create(c), path, options);
  if (!read_file(module, text) && options)
    fail(c, ERROR_INVALID, "'%s' defines no function; the last one is the entry", path);
  Verification verification = {&module->builder->module, NULL};
  if (!attempt(c, verify_written, &verification)) {
    const Syntax *place =
        verification.culprit ? map_get(module->places, verification.culprit) : NULL;
    if (place) syntax_fail(c, place, "%s", c->error);
    fail(c, c->error_kind, "%s: %s", path, c->error);
  }
  Module *read = CLONE(c, builder_finish(module->builder));
  read->after = module->after;
  return read;
}

const Module *read_module(Context *c, const char *name, const char *text) {
  return read_program(c, name, text, NULL);
}
