// Finds a text's operators and rules, and what each of them uses.
#include "text/extension.h"

#include <limits.h>
#include <string.h>

#include "base/system.h"
#include "ir/external.h"
#include "ir/spell.h"
#include "text/reader.h"
#include "text/script/script.h"

static ExtensionList *files_read(Context *c) {
  static const char key = 0;
  ExtensionList *files = map_get(parsed_literals(c), &key);
  if (!files) map_put(c, parsed_literals(c), &key, files = NEW(c, ExtensionList));
  return files;
}

ExtensionList extension_files(Context *c) { return *files_read(c); }

const Extension *extension_of_rule(Context *c, const Syntax *rule) {
  FOR_EACH (file, extension_files(c))
    if (file->source == rule->source) return file;
  fail(c, ERROR_INTERNAL, "a rule belongs to no file");
}

static bool is_decorator(const Syntax *s, const char *word) {
  return syntax_is_name(s, word) || syntax_is_call(s, word);
}

// An external function is an operator too.
static const Syntax *operator_decorator(const Syntax *s) {
  FOR_EACH (decorator, s->decorators)
    if (is_decorator(decorator, "operator") || is_decorator(decorator, "external"))
      return decorator;
  return NULL;
}

// The last operator above it, if the statement is `with schedule(that):`.
static const Syntax *scheduled_operator(SyntaxList statements, const Syntax *with) {
  if (with->kind != SYNTAX_WITH || !syntax_is_call(with->value, "schedule")) return NULL;
  const Syntax *found = NULL;
  FOR_EACH (s, statements)
    if (operator_decorator(s) && s->begin < with->begin && with->value->items.count == 1 &&
        syntax_is_name(with->value->items.items[0], s->word))
      found = s;
  return found;
}

static bool extends(SyntaxList statements, const Syntax *s) {
  return operator_decorator(s) || scheduled_operator(statements, s) || syntax_is_call(s, "rewrite");
}

const Syntax *extension_helper(const Extension *file, Name name) {
  const Syntax *found = NULL;
  FOR_EACH (s, file->statements)
    if (s->kind == SYNTAX_DEF && s->word == name) found = s;
  return found && !operator_decorator(found) ? found : NULL;
}

typedef struct Marking {
  Context *c;
  Map *needed;
  const Operator *forbidden; // one that is being defined, and so must not be called
} Marking;

static void mark(const Marking *m, const Extension *file, const Syntax *statement);

static bool assigns(Context *c, const Syntax *s, Name name) {
  if (s->kind != SYNTAX_ASSIGN) return false;
  FOR_EACH (target, literal_items(c, s->left))
    if (target->kind == SYNTAX_NAME && target->word == name) return true;
  return false;
}

bool extension_assigns(Context *c, const Extension *file, Name name) {
  FOR_EACH (s, file->statements)
    if (assigns(c, s, name)) return true;
  return false;
}

static bool calls_older(const Syntax *call, const Operator *op) {
  const Syntax *opset = syntax_keyword(call, "opset");
  return opset && opset->kind == SYNTAX_INTEGER && opset->integer < op->since;
}

// A local name may bring in a global one that it hides, which does no harm.
static void mark_names(const Marking *m, const Extension *file, const Syntax *s) {
  Context *c = m->c;
  if (m->forbidden && syntax_is_call(s, m->forbidden->name) && !calls_older(s, m->forbidden))
    syntax_fail(c, s, "`%s` is defined by way of itself; use a loop", m->forbidden->name);
  FOR_EACH (part, syntax_parts(c, s)) mark_names(m, file, part);
  if (s->kind != SYNTAX_NAME) return;
  Name name = name_of_bytes(c, s->word, strcspn(s->word, "."));
  FOR_EACH (global, file->statements)
    if (global == extension_helper(file, name) || assigns(c, global, name)) mark(m, file, global);
  FOR_EACH (op, *c->operators->defined)
    if (op->name == name) mark(m, op->file, op->def);
}

static void mark(const Marking *m, const Extension *file, const Syntax *statement) {
  if (map_get(m->needed, statement)) return;
  map_put(m->c, m->needed, statement, statement);
  mark_names(m, file, statement);
  FOR_EACH (op, *m->c->operators->defined)
    if (op->def == statement && op->schedule) map_put(m->c, m->needed, op->schedule, op);
}

void extension_mark(Context *c, const Extension *file, const Syntax *statement, Map *needed) {
  mark(&(Marking){c, needed, NULL}, file, statement);
}

static Name read_external(Context *c, const Syntax *def, const Syntax *function) {
  if (!function || !*literal_string(c, function))
    syntax_fail(c, def->decorators.items[0],
                "this needs the name of a function, as in `@external(\"blas.matmul\")`");
  if (external_is_builtin(literal_string(c, function)))
    syntax_fail(c, function, "names that start with `%s` are Tenon's own; choose another",
                BUILTIN_PREFIX);
  if (!def->annotation)
    syntax_fail(c, def, "an external function states its results, as in `-> float32[m, n]`");
  return literal_string(c, function);
}

static Operator read_decorator(Context *c, const Syntax *def) {
  const Syntax *decorator = def->decorators.items[0];
  if (def->decorators.count > 1) syntax_fail(c, decorator, "an operator has one decorator");
  Operator op = {.name = def->word, .since = 1, .def = def, .node = def->word};
  bool is_external = is_decorator(decorator, "external");
  if (decorator->kind != SYNTAX_CALL)
    decorator = CLONE(c, (&(Syntax){SYNTAX_CALL, .value = decorator}));
  const Syntax **given = call_arguments(c, decorator,
                                        is_external ? "function=, *, domain=, name=, since="
                                                    : "*, domain=, name=, since=");
  if (is_external) op.external = read_external(c, def, *given++);
  const char *domain = given[0] ? literal_string(c, given[0]) : "";
  if (given[1]) op.node = literal_string(c, given[1]);
  if (given[2]) op.since = (int)literal_integer(c, given[2], 1, INT_MAX);
  if (*domain && !string_equal(domain, "ai.onnx"))
    op.node = name_format(c, "%s.%s", domain, op.node);
  return op;
}

// Passes know the built-in operators by name, so none of those names may mean anything else. A node
// of another domain may have a user's definition, which then comes before ours.
static void check_names(Context *c, const Operator *op) {
  const Syntax *def = op->def;
  bool is_standard = !strchr(op->node, '.');
  if ((is_standard && c->operators->find(op->node, INT_MAX)) || string_equal(op->node, "Constant"))
    syntax_fail(c, def,
                "`%s` is built in; choose another name, and send its calls to yours with "
                "`rewrite(%s(...), Yours(...))`",
                op->node, op->node);
  if (c->operators->find(op->name, INT_MAX))
    syntax_fail(c, def,
                "`%s` is built in; call the function something else, and give the model's name for "
                "it as `name=%s`",
                op->name, spell_string(c, op->name));
  const char *usable = spell_function(c, spell_identifier(c, op->name));
  if (!string_equal(op->name, usable))
    syntax_fail(c, def, "`%s` cannot name an operator; try `%s`, with `name=%s`", op->name, usable,
                spell_string(c, op->name));
  FOR_EACH (other, *c->operators->defined)
    if ((other->name == op->name || other->node == op->node) && other->since == op->since)
      syntax_fail(c, def, "`%s` is defined already, at %s; a later version needs `since=`",
                  other->name == op->name ? op->name : op->node, syntax_place(c, other->def));
}

static void define_operator(Context *c, const Extension *file, const Syntax *def) {
  Operator draft = read_decorator(c, def);
  draft.file = file;
  FOR_EACH (s, file->statements) {
    if (scheduled_operator(file->statements, s) != def) continue;
    if (draft.external) syntax_fail(c, s, "`%s` is external, so it has no schedule", def->word);
    if (draft.schedule) syntax_fail(c, s, "`%s` has a schedule already", def->word);
    if (!syntax_defines_script(def))
      syntax_fail(c, s, "`%s` is a formula, and only a script has a schedule; use --schedule",
                  def->word);
    draft.schedule = s;
  }
  const Operator *op = CLONE(c, &draft);
  check_names(c, op);
  FOR_EACH (s, file->statements)
    if (s->kind == SYNTAX_DEF && s->word == op->name && !operator_decorator(s))
      syntax_fail(c, s->begin > def->begin ? s : def, "`%s` is defined already", op->name);
  mark(&(Marking){c, NEW(c, Map), op}, file, def);
  c->operators->signature(c, op);
  PUSH(c, *c->operators->defined, op);
}

// The statement of `file` at the same place that has the same lines, however they end; or NULL.
static const Syntax *twin_in(Context *c, const Extension *file, const Syntax *s) {
  const char *place = syntax_place(c, s);
  StringList lines = string_split(c, syntax_text(c, s), "\r\n");
  FOR_EACH (other, file->statements) {
    if (other->kind != s->kind || other->word != s->word) continue;
    StringList others = string_split(c, syntax_text(c, other), "\r\n");
    if (LISTS_EQUAL(lines, others) && string_equal(syntax_place(c, other), place)) return other;
  }
  return NULL;
}

// Whether the statements are a file that has been read, or what a module has printed of one.
static bool take_again(Context *c, const Extension *file, SyntaxList statements, RuleList *rules) {
  if (file->source->name != statements.items[0]->source->name) return false;
  FOR_EACH (s, statements)
    if (!twin_in(c, file, s)) return false;
  FOR_EACH (s, statements)
    if (syntax_is_call(s, "rewrite")) PUSH_UNIQUE(c, *rules, twin_in(c, file, s));
  return true;
}

static void take_file(Context *c, SyntaxList statements, RuleList *rules) {
  FOR_EACH (file, extension_files(c))
    if (take_again(c, file, statements, rules)) return;
  Extension *file = CLONE(c, (&(Extension){statements.items[0]->source, .statements = statements}));
  PUSH(c, *files_read(c), file);
  FOR_EACH (s, statements) {
    if (operator_decorator(s)) define_operator(c, file, s);
    if (syntax_is_call(s, "rewrite")) PUSH(c, file->rules, s);
  }
  APPEND(c, *rules, file->rules);
}

SyntaxList extension_take(Context *c, SyntaxList statements, RuleList *rules) {
  SyntaxList others = {0};
  bool has_own = false;
  FOR_EACH (s, statements) {
    has_own |= extends(statements, s);
    if (s->kind == SYNTAX_WITH && syntax_is_call(s->value, "source"))
      extension_take(c, extension_parse_source(c, s), rules);
    else if (!extends(statements, s))
      PUSH(c, others, s);
  }
  if (has_own) take_file(c, statements, rules);
  return others;
}

void extension_include(Context *c, const char *path, RuleList *rules) {
  SyntaxList statements = syntax_parse(c, path, file_read_text(c, path));
  SyntaxList others = extension_take(c, statements, rules);
  FOR_EACH (s, others)
    if (s->kind == SYNTAX_CALL && !syntax_is_call(s, "tenon") && !syntax_is_call(s, "data"))
      syntax_fail(c, s, "expected a function or `rewrite(...)`%s",
                  suggest(c, syntax_text(c, s->value), LIST_OF(c, StringList, "rewrite")));
  if (others.count == statements.count)
    fail(c, ERROR_INVALID,
         "'%s' has nothing to include: no function under `@operator` or `@external`, and no "
         "`rewrite(...)`",
         path);
}
