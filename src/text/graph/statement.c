// The statements of graph functions, but for assertions, branches and loops.
#include <string.h>

#include "ir/spell.h"
#include "text/graph/reader.h"

ValueList declared_drafts(GraphReader *r, SyntaxList targets) {
  Context *c = r->c;
  ValueList drafts = {0};
  FOR_EACH (target, targets) {
    Name name = target->kind == SYNTAX_NAME ? target->word : name_of(c, "parts");
    Names names = {.c = c};
    Value draft = read_annotation(r, &names, map_get(&r->annotations, name));
    if (map_get(&r->annotations, name)) map_put(c, &r->annotations, name, NULL);
    draft.name = name;
    PUSH(c, drafts, CLONE(c, &draft));
  }
  return drafts;
}

void bind_target(GraphReader *r, const Syntax *target, Term t) {
  Context *c = r->c;
  if (target->kind == SYNTAX_NAME) {
    if (!spell_is_name(target->word))
      syntax_fail(c, target, "`%s` is a word of the language; choose another name", target->word);
    if (r->scope == r->module->scope && scope_find(r->scope, target->word))
      syntax_fail(c, target, "`%s` is defined already; choose another name", target->word);
    scope_bind(c, r->scope, target->word, t);
    return;
  }
  if (target->kind != SYNTAX_TUPLE && target->kind != SYNTAX_LIST)
    syntax_fail(c, target, "expected a name");
  if (term_is_tensor(t)) syntax_fail(c, t.at, "this gives one value, not %d", target->items.count);
  TermList items = items_of(r, t);
  if (items.count != target->items.count)
    syntax_fail(c, t.at, "this gives %d values, not %d", items.count, target->items.count);
  FOR_RANGE (i, items.count) bind_target(r, target->items.items[i], items.items[i]);
}

// A number fills a declared tensor, and a flat list gives its elements.
static Term as_declared(GraphReader *r, Term t, const Value *draft) {
  Context *c = r->c;
  const Type *type = draft->type;
  if (!type || (t.kind == TERM_VALUE && t.value->type == type)) return t;
  ValueList wish = LIST_OF(c, ValueList, draft);
  bool is_number = t.kind == TERM_NUMBER;
  bool is_flat = t.kind == TERM_LIST && t.items.count && t.items.items[0].kind == TERM_NUMBER;
  if (type->kind == TYPE_TENSOR && (is_number || is_flat) && type->shape.count > is_flat) {
    Term elements = operand_as(r, type->element, t);
    return APPLY(r, t.at, is_number ? "Expand" : "Reshape", wish, elements,
                 term_indices(c, t.at, type->shape));
  }
  const Value *value = value_of_term(r, t, type, wish);
  if (!types_agree(c, r->builder->facts, type, value->type))
    syntax_fail(c, t.at, "`%s` is declared as %s, but is %s", draft->name, type_spell(c, type),
                type_spell(c, value->type));
  return term_value(t.at, value);
}

static void read_update(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  const char *word = name_of_bytes(c, s->word, strlen(s->word) - 1);
  ValueList wish = builder_draft(r->builder, literal_name(c, s->left), NULL, NULL);
  Term old = evaluate(r, s->left);
  Term change = evaluate(r, s->right);
  bind_target(r, s->left, apply_infix(r, s, word, old, change, wish));
}

void read_assignment(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  if (*s->word != '=') {
    read_update(r, s);
    return;
  }
  bool is_typed = s->annotation && parameter_is_typed(s);
  if (is_typed) map_put(c, &r->annotations, literal_name(c, s->left), s->annotation);
  if (!s->right) return;
  ValueList drafts = declared_drafts(r, literal_items(c, s->left));
  Term t = evaluate_for(r, s->right, drafts);
  if (drafts.count == 1 && s->left->kind == SYNTAX_NAME) {
    t = as_declared(r, t, drafts.items[0]);
  } else if (term_has_items(t) && t.items.count == drafts.count) {
    t.items = LIST_COPY(c, t.items);
    FOR_RANGE (i, drafts.count)
      t.items.items[i] = as_declared(r, t.items.items[i], drafts.items[i]);
  }
  bind_target(r, s->left, t);
}

static Flow read_jump(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  if (s->kind == SYNTAX_RETURN) {
    Term returned = s->value ? evaluate(r, s->value) : (Term){.kind = TERM_NONE, .at = s};
    scope_bind(c, r->scope, name_of(c, RETURNED), returned);
    return FLOW_RETURN;
  }
  const Term *going = scope_find(r->scope, name_of(c, GOING));
  if (!going || going->kind == TERM_UNSET) syntax_fail(c, s, "this is outside any loop");
  if (s->kind == SYNTAX_BREAK)
    scope_bind(c, r->scope, name_of(c, GOING), term_number(s, expr_bool(c, false)));
  return FLOW_LEAVE_ITERATION;
}

typedef struct Step {
  GraphReader *r;
  SyntaxList statements; // the one to read, and the rest of its suite
  Flow flow;
  bool took_rest;
} Step;

static void read_step(Context *c, void *data) {
  Step *step = data;
  GraphReader *r = step->r;
  const Syntax *s = step->statements.items[0];
  if (s->kind == SYNTAX_STRING || read_exact_region(r, s) || read_append(r, s)) return;
  if (s->kind == SYNTAX_ASSIGN) {
    read_assignment(r, s);
  } else if (s->kind == SYNTAX_ASSERT) {
    read_check(r, s);
  } else if (s->kind == SYNTAX_IF) {
    step->flow =
        read_if(r, s, SLICE(step->statements, 1, step->statements.count), &step->took_rest);
  } else if (s->kind == SYNTAX_FOR || s->kind == SYNTAX_WHILE) {
    step->flow = read_loop(r, s);
  } else if (s->kind == SYNTAX_RETURN || s->kind == SYNTAX_BREAK || s->kind == SYNTAX_CONTINUE) {
    step->flow = read_jump(r, s);
  } else if (s->kind == SYNTAX_DEF) {
    syntax_fail(c, s, "define a function at the top level");
  } else if (s->kind != SYNTAX_CALL || evaluate(r, s).kind != TERM_NONE) {
    syntax_fail(c, s, "expected a binding, such as `y = Relu(x)`");
  }
}

Flow read_suite(GraphReader *r, SyntaxList statements) {
  FOR_RANGE (i, statements.count) {
    Step step = {.r = r, .statements = SLICE(statements, i, statements.count)};
    reader_descend(r, statements.items[i]);
    syntax_blame(r->c, statements.items[i], read_step, &step);
    r->depth--;
    if (step.flow != FLOW_ON || step.took_rest) return step.flow;
  }
  return FLOW_ON;
}

Term read_body(GraphReader *r, const Syntax *def) {
  if (read_suite(r, def->body) != FLOW_RETURN) return (Term){.kind = TERM_NONE, .at = def};
  return *scope_find(r->scope, name_of(r->c, RETURNED));
}

const char *output_default_label(Context *c, int position) {
  return format(c, "output%d", position);
}

void add_outputs(GraphReader *r, const Syntax *def, Term returned) {
  Context *c = r->c;
  if (returned.kind == TERM_NONE)
    syntax_fail(c, def->body.count ? LAST(def->body) : def,
                "a graph function ends by returning its outputs");
  bool several =
      returned.kind == TERM_TUPLE || (returned.kind == TERM_LIST && !term_is_numeric(returned));
  TermList items = several ? returned.items : LIST_OF(c, TermList, returned);
  NameList labels = {0};
  FOR_EACH (item, items) {
    Name label = item.label ? name_of(c, item.label) : NULL;
    if (CONTAINS(labels, label) && syntax_is_call(item.at, "output"))
      syntax_fail(c, item.at, "another output is called '%s' already", label);
    if (!label || CONTAINS(labels, label))
      label = name_of(c, output_default_label(c, labels.count));
    PUSH(c, labels, label);
    builder_output(r->builder, label, value_of_term(r, item, NULL, NO_WISH));
  }
}
