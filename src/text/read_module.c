// Reads the top level of a text: the version, functions, traces and constants.
#include <string.h>

#include "ir/verify.h"
#include "text/function.h"

// Checks the version, and returns the row of the pipeline that a dump came after; or NULL.
static const char *read_heading(Context *c, const Syntax *call) {
  const Syntax **arguments = call_arguments(c, call, "version, after=");
  const Syntax *version = arguments[0], *after = arguments[1];
  if (literal_integer(c, version, 1, INT64_MAX) > TEXT_VERSION)
    syntax_fail(c, version, "a newer Tenon wrote this text; this one reads version %d",
                TEXT_VERSION);
  return after ? literal_string(c, after) : NULL;
}

// A trace follows its kernel in the text, but is part of it. Gives them by the kernel's name.
static Map find_schedules(Context *c, SyntaxList statements) {
  Map schedules = {0};
  FOR_EACH (s, statements) {
    if (s->kind != SYNTAX_WITH) continue;
    if (!syntax_is_call(s->value, "schedule"))
      syntax_fail(c, s->value, "expected `schedule(kernel)`");
    Name name = literal_name(c, call_arguments(c, s->value, "kernel")[0]);
    if (map_get(&schedules, name)) syntax_fail(c, s, "`%s` has a schedule already", name);
    map_put(c, &schedules, name, s);
  }
  return schedules;
}

// The top-level statements that are read together: one function, or a run of constants.
typedef struct Item {
  ModuleReader *module;
  SyntaxList statements;
  const Syntax *schedule;
  const Kernel *kernel; // the result, if it is one
} Item;

static void read_item(Context *c, void *data) {
  Item *item = data;
  ModuleReader *module = item->module;
  const Syntax *s = item->statements.items[0];
  if (s->kind == SYNTAX_ASSIGN) {
    read_constants(module, item->statements);
  } else if (syntax_defines_kernel(s)) {
    KernelText text = {.def = s, .trace = item->schedule ? trace_read(c, item->schedule) : NULL};
    Kernel draft = read_kernel(module, &text, (ExprList){0}, (ExprList){0});
    verify_kernel(c, &draft, ERROR_INVALID);
    item->kernel = text.kernel = builder_kernel(module->builder, CLONE(c, &draft));
    map_put(c, &module->kernels, s->word, CLONE(c, &text));
  } else {
    read_graph(module, s);
  }
}

static void verify_written(Context *c, void *module) { verify_module(c, module, ERROR_INVALID); }

const Module *read_program(Context *c, const char *name, const char *text, const Kernel **entry) {
  *entry = NULL;
  SyntaxList statements = syntax_parse(c, name, text);
  ModuleReader module = {.c = c, .builder = builder_create(c)};
  Map schedules = find_schedules(c, statements), functions = {0};
  const char *after = NULL;
  statements = section_take(c, &module.files, statements);
  FOR_RANGE (i, statements.count) {
    const Syntax *s = statements.items[i];
    Item item = {.module = &module, .statements = SLICE(statements, i, i + 1)};
    if (syntax_is_call(s, "tenon")) {
      after = read_heading(c, s);
    } else if (s->kind == SYNTAX_DEF) {
      if (map_get(&functions, s->word)) syntax_fail(c, s, "`%s` is defined already", s->word);
      map_put(c, &functions, s->word, s);
      item.schedule = map_get(&schedules, s->word);
      syntax_blame(c, s, read_item, &item);
      *entry = item.kernel;
    } else if (s->kind == SYNTAX_WITH) {
      const Syntax *kernel = call_arguments(c, s->value, "kernel")[0];
      if (!map_get(&module.kernels, kernel->word))
        syntax_fail(c, kernel, "no kernel `%s` is defined above", kernel->word);
    } else if (s->kind == SYNTAX_ASSIGN) {
      for (; i + 1 < statements.count && statements.items[i + 1]->kind == SYNTAX_ASSIGN; i++)
        item.statements.count++;
      syntax_blame(c, s, read_item, &item);
    } else if (s->kind != SYNTAX_STRING) {
      syntax_fail(c, s, "expected a function, a schedule or a constant");
    }
  }
  if (!attempt(c, verify_written, &module.builder->module))
    fail(c, c->error_kind, "%s: %s", name, c->error);
  Module *read = CLONE(c, builder_finish(module.builder));
  read->after = after;
  return read;
}

const Module *read_module(Context *c, const char *name, const char *text) {
  const Kernel *entry;
  return read_program(c, name, text, &entry);
}
