// Reads the top level of a text: the version, functions, traces and constants.
#include <string.h>

#include "ir/verify.h"
#include "text/function.h"

static void check_version(Context *c, const Syntax *call) {
  const Syntax *version = call_arguments(c, call, "version")[0];
  if (literal_integer(c, version, 1, INT64_MAX) > TEXT_VERSION)
    syntax_fail(c, version, "a newer Tenon wrote this text; this one reads version %d",
                TEXT_VERSION);
}

// The lines of the suite as they are written, comments too, without their indentation.
static const char *read_trace(Context *c, const Syntax *with) {
  const char *source = with->source->text, *line = source + with->value->end;
  const char *first = with->body.count ? source + with->body.items[0]->begin : NULL;
  const char *header_end = line + strcspn(line, "\r\n");
  line = first && first < header_end ? first : header_end;
  Text trace = {0};
  for (;;) {
    const char *start = line + strspn(line, " \t\r\n");
    bool indented_comment = *start == '#' && (start[-1] == ' ' || start[-1] == '\t');
    if (start >= source + with->end && !indented_comment) return text_string(&trace);
    line = start + strcspn(start, "\r\n");
    Name text = name_of_bytes(c, start, (size_t)(line - start));
    if (!string_equal(text, "pass")) text_format(c, &trace, "%s\n", text);
  }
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

static void verify_written_kernel(Context *c, void *kernel) {
  verify_kernel(c, kernel, ERROR_INVALID);
}

static void verify_written_module(Context *c, void *module) {
  verify_module(c, module, ERROR_INVALID);
}

static const Kernel *define_kernel(ModuleReader *module, const Syntax *def,
                                   const Syntax *schedule) {
  Context *c = module->c;
  KernelText text = {.def = def, .trace = schedule ? read_trace(c, schedule) : NULL};
  Kernel draft = read_kernel(module, &text, (ExprList){0}, (ExprList){0});
  syntax_blame(c, def, verify_written_kernel, &draft);
  text.kernel = builder_kernel(module->builder, CLONE(c, &draft));
  map_put(c, &module->kernels, def->word, CLONE(c, &text));
  return text.kernel;
}

const Module *read_program(Context *c, const char *name, const char *text, const Kernel **entry) {
  *entry = NULL;
  SyntaxList statements = syntax_parse(c, name, text);
  ModuleReader module = {.c = c, .builder = builder_create(c)};
  Map schedules = find_schedules(c, statements), functions = {0};
  FOR_RANGE (i, statements.count) {
    const Syntax *s = statements.items[i];
    if (syntax_is_call(s, "tenon")) {
      check_version(c, s);
    } else if (s->kind == SYNTAX_DEF) {
      if (map_get(&functions, s->word)) syntax_fail(c, s, "`%s` is defined already", s->word);
      map_put(c, &functions, s->word, s);
      *entry = NULL;
      if (syntax_defines_kernel(s))
        *entry = define_kernel(&module, s, map_get(&schedules, s->word));
      else
        read_graph(&module, s);
    } else if (s->kind == SYNTAX_WITH) {
      const Syntax *kernel = call_arguments(c, s->value, "kernel")[0];
      if (!map_get(&module.kernels, kernel->word))
        syntax_fail(c, kernel, "no kernel `%s` is defined above", kernel->word);
    } else if (s->kind == SYNTAX_ASSIGN) {
      int first = i;
      while (i + 1 < statements.count && statements.items[i + 1]->kind == SYNTAX_ASSIGN) i++;
      read_constants(&module, SLICE(statements, first, i + 1));
    } else if (s->kind != SYNTAX_STRING) {
      syntax_fail(c, s, "expected a function, a schedule or a constant");
    }
  }
  if (!attempt(c, verify_written_module, &module.builder->module))
    fail(c, c->error_kind, "%s: %s", name, c->error);
  return builder_finish(module.builder);
}

const Module *read_module(Context *c, const char *name, const char *text) {
  const Kernel *entry;
  return read_program(c, name, text, &entry);
}
