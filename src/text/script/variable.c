// Variables: their frames, the lets that keep their values, and the cells of those that change at
// run time.
#include <string.h>

#include "ir/spell.h"
#include "text/script/reader.h"

// An index is written out wherever it is used, so that it stays affine; up to this many nodes.
enum { MAX_REPEATED_SIZE = 200 };

Name script_fresh(ScriptReader *r, const char *wish) {
  bool dotted = spell_is_name(wish) && strchr(wish, '.');
  if (!dotted) wish = spell_identifier(r->c, wish);
  // A trace finds `i_` as `i`, and a second `i` is still `i_2`.
  Name aside = name_format(r->c, "%s_", wish);
  if (CONTAINS(r->sizes, expr_index_variable(r->c, wish)) && !namer_has(&r->names, aside))
    wish = aside;
  return namer_fresh(r->c, &r->names, wish);
}

void script_emit(ScriptReader *r, const Stmt *s) { PUSH(r->c, r->body, s); }

void script_insert(ScriptReader *r, int mark, StmtList list) {
  if (!list.count) return;
  StmtList since = SLICE(r->body, mark, r->body.count);
  r->body = SLICE(r->body, 0, mark);
  APPEND(r->c, r->body, list);
  APPEND(r->c, r->body, since);
}

const Expr *script_pin_scalar(ScriptReader *r, const Expr *e, const char *wish) {
  Context *c = r->c;
  bool for_prover = e->type == DTYPE_INDEX || e->type == DTYPE_BOOL;
  if (expr_is_constant(e) || e->kind == EXPR_VARIABLE) return e;
  if (for_prover && expr_is_pure(e) && e->size <= MAX_REPEATED_SIZE) return e;
  const Expr *variable = expr_variable(c, script_fresh(r, wish), e->type, 1);
  script_emit(r, stmt_let(c, variable, e));
  overflow_note_let(r, variable, e);
  r->place.facts = facts_let(c, r->place.facts, variable, e);
  const Expr *expanded =
      expr_is_pure(e) ? expr_substitute(c, e, r->size_lets, r->size_values) : NULL;
  if (expanded && expanded->size <= MAX_REPEATED_SIZE && script_is_of_sizes(r, expanded)) {
    PUSH(c, r->size_lets, variable);
    PUSH(c, r->size_values, expanded);
  }
  return variable;
}

Object script_pin(ScriptReader *r, Object o, const char *wish) {
  if (o.kind == OBJECT_SCALAR) o.scalar = script_pin_scalar(r, o.scalar, wish);
  if (o.kind != OBJECT_LIST) return o;
  ObjectList items = {0};
  FOR_EACH (item, o.items) PUSH(r->c, items, script_pin(r, item, wish));
  return object_list(items);
}

static bool reads_any(Context *c, Object o, ExprList writes) {
  if (o.kind == OBJECT_LIST)
    FOR_EACH (item, o.items)
      if (reads_any(c, item, writes)) return true;
  if (o.kind == OBJECT_SCALAR)
    FOR_EACH (load, expr_find(c, o.scalar, EXPR_LOAD))
      FOR_EACH (write, writes)
        if (load->buffer == write->buffer) return true;
  return false;
}

Object script_protect(ScriptReader *r, Object o, int mark) {
  StmtList since = SLICE(r->body, mark, r->body.count);
  if (!since.count || !reads_any(r->c, o, stmts_writes(r->c, since))) return o;
  r->body = SLICE(r->body, 0, mark);
  o = script_pin(r, o, "earlier");
  APPEND(r->c, r->body, since);
  return o;
}

Variable *frame_find(const Frame *frame, Name name) {
  FOR_RANGE (i, frame->variables.count)
    if (frame->variables.items[i].name == name) return &frame->variables.items[i];
  return NULL;
}

Variable *frame_bind(ScriptReader *r, Name name, Object value) {
  if (!frame_find(r->frame, name)) PUSH(r->c, r->frame->variables, (Variable){.name = name});
  Variable *variable = frame_find(r->frame, name);
  variable->value = value;
  variable->wanted = NULL;
  return variable;
}

const Syntax *globals_find(SyntaxList globals, Name name) {
  FOR_EACH (s, globals) {
    if (s->kind == SYNTAX_DEF && s->word == name) return s;
    if (s->kind != SYNTAX_ASSIGN || !s->right) continue;
    if (syntax_is_name(s->left, name)) return s;
    FOR_EACH (target, s->left->kind == SYNTAX_TUPLE ? s->left->items : (SyntaxList){0})
      if (syntax_is_name(target, name)) return s;
  }
  return NULL;
}

// A number of the module is worked out by itself, and again at each use if that takes statements.
static Object read_global(ScriptReader *r, const Syntax *name, const Syntax *s) {
  if (s->kind == SYNTAX_DEF) return (Object){OBJECT_FUNCTION, .function = {s, NULL}};
  FOR_EACH (constant, r->call->constants) {
    if (constant.keyword != name->word) continue;
    if (!map_get(&r->kept, name->word)) {
      Object input = script_input(r, constant, name->word);
      map_put(r->c, &r->kept, name->word, input.view);
    }
    return (Object){OBJECT_TENSOR, .view = map_get(&r->kept, name->word)};
  }
  if (syntax_is_call(s->right, "constant"))
    syntax_fail(r->c, name, "`%s` is a tensor that is not known here; pass it as an argument",
                name->word);
  if (syntax_is_call(s->right, "import_model"))
    syntax_fail(r->c, name,
                "a script cannot call a model; call `%s` from a graph function, and pass its "
                "result to the script",
                name->word);
  for (const Frame *frame = r->frame; frame; frame = frame->caller)
    if (frame->function == s) syntax_fail(r->c, name, "`%s` is defined by itself", name->word);
  const Frame *frame = map_get(&r->globals, s);
  if (frame) return frame_find(frame, name->word)->value;
  int mark = r->body.count;
  frame = frame_enter(r, s, NULL);
  script_read_suite(r, LIST_OF(r->c, SyntaxList, s));
  frame_leave(r);
  if (r->body.count == mark) map_put(r->c, &r->globals, s, frame);
  return frame_find(frame, name->word)->value;
}

bool script_lookup(ScriptReader *r, const Syntax *name, Object *found) {
  for (const Frame *frame = r->frame; frame; frame = frame->outer) {
    const Variable *variable = frame_find(frame, name->word);
    if (!variable) continue;
    if (variable->value.kind == OBJECT_UNSET && variable->wanted &&
        (r->again || !script_knows(r, variable->wanted))) {
      script_learn(r, variable->wanted); // any integer will do, since this reading is void
      *found = object_scalar(cell_allocate(r, &r->body, name->word, DTYPE_INDEX));
      return true;
    }
    if (variable->value.kind == OBJECT_UNSET)
      syntax_fail(r->c, name, "`%s` %s", name->word, variable->value.string);
    *found = variable->value;
    return true;
  }
  const Syntax *global = globals_find(r->call->globals, name->word);
  if (global) *found = read_global(r, name, global);
  return global != NULL;
}

void script_fail_unknown(ScriptReader *r, const Syntax *name) {
  Context *c = r->c;
  StringList known = {0};
  for (const Frame *frame = r->frame; frame; frame = frame->outer)
    FOR_EACH (variable, frame->variables)
      if (spell_is_name(variable.name)) PUSH(c, known, variable.name);
  FOR_EACH (s, r->call->globals) {
    if (s->kind == SYNTAX_DEF) PUSH(c, known, s->word);
    if (s->kind == SYNTAX_ASSIGN && s->left->kind == SYNTAX_NAME) PUSH(c, known, s->left->word);
  }
  APPEND(c, known, script_builtin_names(c));
  FOR_EACH (word, known)
    if (string_equal(word, name->word))
      syntax_fail(c, name, "`%s` is a function; call it, as in `%s(...)`", word, word);
  syntax_fail(c, name, "`%s` is not defined here%s", name->word, suggest(c, name->word, known));
}

void script_assign_name(ScriptReader *r, const Syntax *name, Object value) {
  Context *c = r->c;
  if (!spell_is_name(name->word))
    syntax_fail(c, name, "`%s` is a word of the language; choose another name", name->word);
  const Variable *variable = frame_find(r->frame, name->word);
  if (variable && variable->annotated)
    value = object_scalar(as_type(r, name, value, variable->type));
  if (!variable || !variable->cell) {
    frame_bind(r, name->word, script_pin(r, value, name->word));
    return;
  }
  if (variable->cell->concurrency < r->place.concurrency)
    syntax_fail(c, name,
                "`%s` is set outside of a loop whose iterations run at the same time, so they "
                "cannot assign to it; add to an element with `atomic_add`, or sum over `range` "
                "and let a schedule `rfactor` it",
                name->word);
  cell_store(r, name, variable->cell, as_number(r, name, value));
}

Name script_key(ScriptReader *r, const Syntax *at, const char *what) {
  return name_format(r->c, "%s/%d:%s", r->path, at->begin, what);
}

void script_learn(ScriptReader *r, Name key) {
  map_put(r->c, r->learned, key, key);
  r->again = true;
}

bool script_knows(const ScriptReader *r, Name key) { return map_get(r->learned, key) != NULL; }

const Expr *cell_allocate(ScriptReader *r, StmtList *list, const char *wish, DType type) {
  Context *c = r->c;
  const Buffer *buffer =
      buffer_make(c, (Buffer){script_fresh(r, wish), type, .scope = SCOPE_LOCAL});
  PUSH(c, *list, stmt_allocate(c, buffer, NULL));
  return expr_load(c, buffer, (ExprList){0});
}

const Cell *cell_create(ScriptReader *r, StmtList *list, const char *wish, Name key,
                        NumberType type) {
  const NumberType *learned = map_get(r->learned, key);
  Cell cell = {.type = learned ? *learned : type, .key = key, .concurrency = r->place.concurrency};
  cell.type.weak &= cell.type.type != DTYPE_INDEX; // what changes is no literal
  cell.element = cell_allocate(r, list, wish, cell.type.type);
  overflow_note_cell(r, &cell);
  return CLONE(r->c, &cell);
}

void cell_store(ScriptReader *r, const Syntax *at, const Cell *cell, Object number) {
  Context *c = r->c;
  const NumberType *learned = map_get(r->learned, cell->key);
  NumberType known = learned ? *learned : cell->type, needed;
  if (!number_widen(known, number, &needed))
    syntax_fail(
        c, at, "no type holds both %s, which this has been so far, and %s; cast one of them",
        dtype_name(known.type),
        number.kind == OBJECT_INTEGER ? wide_spell(c, number.integer) : object_describe(c, number));
  if (number_types_equal(needed, cell->type)) {
    const Expr *value = as_type(r, at, number, needed.type);
    overflow_note_store(r, cell, value);
    script_emit(r, stmt_store(c, cell->element, value));
  } else {
    map_put(c, r->learned, cell->key, CLONE(c, &needed));
    r->again = true;
  }
}
