// Reads the statements of a script.
#include <string.h>

#include "text/script/reader.h"

void script_assign(ScriptReader *r, const Syntax *target, Object value) {
  Context *c = r->c;
  if (target->kind == SYNTAX_NAME) {
    const Syntax *attribute = syntax_attribute(c, target);
    if (attribute && frame_find(r->frame, attribute->value->word) &&
        frame_find(r->frame, attribute->value->word)->value.kind == OBJECT_TENSOR)
      syntax_fail(c, target, "an attribute of a tensor cannot be assigned to");
    script_assign_name(r, target, value);
  } else if (target->kind == SYNTAX_SUBSCRIPT) {
    int mark = r->body.count;
    const View *view = script_read_target(r, target);
    value = script_protect(r, value, mark);
    if (view_shape(view).count)
      view_store_all(r, target, view, NULL, value);
    else
      view_store(r, target, view, value);
  } else if (target->kind == SYNTAX_TUPLE || target->kind == SYNTAX_LIST) {
    ObjectList items = as_items(r, target, value), pinned = {0};
    if (items.count != target->items.count)
      syntax_fail(c, target, "these are %d targets for %d values", target->items.count,
                  items.count);
    FOR_RANGE (i, items.count) { // all are read before any is written: `a, b = b, a`
      const Syntax *name = target->items.items[i];
      PUSH(c, pinned,
           script_pin(r, items.items[i], name->kind == SYNTAX_NAME ? name->word : "item"));
    }
    FOR_RANGE (i, items.count) script_assign(r, target->items.items[i], pinned.items[i]);
  } else {
    syntax_fail(c, target, "only a name or an element of a tensor can be assigned to");
  }
}

static void read_update(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  Syntax operation = *s;
  operation.kind = SYNTAX_BINARY;
  operation.word = name_of_bytes(c, s->word, strlen(s->word) - 1);
  Object old = s->left->kind == SYNTAX_NAME ? script_read(r, s->left) : (Object){0};
  bool in_place = s->left->kind != SYNTAX_NAME || (old.kind == OBJECT_TENSOR && old.view->writable);
  const View *element = in_place ? script_read_target(r, s->left) : NULL;
  if (element && view_shape(element).count) {
    view_store_all(r, s->left, element, &operation, script_read(r, s->right));
    return;
  }
  if (element) old = object_scalar(view_load(r, element));
  int mark = r->body.count;
  Object operand = script_read(r, s->right);
  Object value = script_combine(r, &operation, script_protect(r, old, mark), operand, (Wish){0});
  if (element)
    view_store(r, s->left, element, value);
  else
    script_assign_name(r, s->left, value);
}

// `x: float32 = value` fixes the type of a number.
static void read_declaration(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  Name name = literal_name(c, s->left);
  if (s->annotation->kind == SYNTAX_SUBSCRIPT)
    syntax_fail(c, s->annotation, "a tensor takes no annotation here; `allocate` gives its type");
  if (!s->right) syntax_fail(c, s, "this needs a value");
  DType type = as_dtype(r, s->annotation, script_read(r, s->annotation));
  if (syntax_is_name(s->annotation, "int")) type = DTYPE_INDEX;
  Object value = object_scalar(as_type(r, s->right, script_read(r, s->right), type));
  if (syntax_is_name(s->annotation, "float")) value.weak = true;
  script_assign_name(r, s->left, value);
  Variable *variable = frame_find(r->frame, name);
  variable->annotated = !value.weak && !variable->cell;
  variable->type = type;
}

static void read_assignment(ScriptReader *r, const Syntax *s) {
  if (*s->word != '=') {
    read_update(r, s);
  } else if (s->annotation) {
    read_declaration(r, s);
  } else {
    Wish wish = {s->left->kind == SYNTAX_NAME ? s->left->word : NULL,
                 s->left->kind == SYNTAX_TUPLE ? s->left->items.count : 0};
    script_assign(r, s->left, script_read_for(r, s->right, wish));
  }
}

static bool always_leaves(SyntaxList suite) {
  const Syntax *s = suite.count ? LAST(suite) : NULL;
  if (s && s->kind == SYNTAX_IF) return always_leaves(s->body) && always_leaves(s->otherwise);
  return s && (s->kind == SYNTAX_BREAK || s->kind == SYNTAX_CONTINUE || s->kind == SYNTAX_RETURN);
}

static Object read_arm(ScriptReader *r, const void *suite) {
  script_read_suite(r, *(const SyntaxList *)suite);
  return (Object){0};
}

static Object leave(ScriptReader *r, const void *unused) {
  (void)unused;
  r->left = LEFT_BY_CONTINUE;
  return (Object){0};
}

// Where one arm always leaves, `rest` belongs to the other, and knows what that knows. Returns
// whether it has been read so.
static bool read_if(ScriptReader *r, const Syntax *s, SyntaxList rest) {
  const Expr *condition = script_decide(r, script_read_condition(r, s->condition));
  SyntaxList arms[] = {s->body, s->otherwise};
  bool takes_rest =
      !expr_is_constant(condition) && always_leaves(arms[0]) != always_leaves(arms[1]);
  if (takes_rest) {
    SyntaxList *staying = &arms[always_leaves(arms[0])];
    APPEND(r->c, *staying, rest);
  }
  r->followed -= takes_rest && rest.count;
  script_branch(r, s, condition, (Arm){read_arm, &arms[0]}, (Arm){read_arm, &arms[1]});
  r->followed += takes_rest && rest.count;
  return takes_rest;
}

static void read_effect(ScriptReader *r, const Syntax *s) {
  if (s->kind == SYNTAX_WITH)
    syntax_fail(r->c, s, "a script's blocks are found for it; to write them, add `@kernel`");
  if (s->kind == SYNTAX_YIELD) syntax_fail(r->c, s, "a script has no `yield`; assign, or `return`");
  if (s->kind != SYNTAX_CALL)
    syntax_fail(r->c, s, "this does nothing; assign its value, or remove it");
  script_read(r, s);
}

typedef struct Step {
  ScriptReader *r;
  const Syntax *s;
  SyntaxList rest;
} Step;

static void read_statement_of(Context *c, void *data) {
  (void)c;
  Step *step = data;
  ScriptReader *r = step->r;
  const Syntax *s = step->s;
  if (s->kind == SYNTAX_ASSIGN) {
    read_assignment(r, s);
  } else if (s->kind == SYNTAX_FOR) {
    script_read_for_loop(r, s);
  } else if (s->kind == SYNTAX_WHILE) {
    script_read_while(r, s);
  } else if (s->kind == SYNTAX_IF) {
    if (read_if(r, s, step->rest)) step->rest = (SyntaxList){0};
  } else if (s->kind == SYNTAX_ASSERT) {
    script_read_assert(r, s);
  } else if (s->kind == SYNTAX_BREAK || s->kind == SYNTAX_CONTINUE || s->kind == SYNTAX_RETURN) {
    script_read_exit(r, s);
  } else if (s->kind == SYNTAX_DEF) {
    frame_bind(r, s->word, (Object){OBJECT_FUNCTION, .function = {s, r->frame}});
  } else if (s->kind != SYNTAX_STRING && !syntax_is_name(s, "...")) {
    read_effect(r, s);
  }
}

void script_read_suite(ScriptReader *r, SyntaxList suite) {
  Context *c = r->c;
  while (suite.count && !r->left) {
    const Syntax *s = suite.items[0];
    script_descend(r, s);
    if (r->pending.count) { // the rest runs only if none of the exits has been taken
      const Expr *taken = expr_bool(c, false);
      FOR_EACH (flag, r->pending) taken = expr_or(c, taken, flag);
      script_branch(r, s, taken, (Arm){leave, NULL}, (Arm){read_arm, &suite});
      suite = (SyntaxList){0};
    } else {
      Step step = {r, s, SLICE(suite, 1, suite.count)};
      int followed = r->followed;
      r->followed += step.rest.count && s->kind != SYNTAX_RETURN && s->kind != SYNTAX_CONTINUE;
      syntax_blame(c, s, read_statement_of, &step);
      r->followed = followed;
      suite = step.rest;
    }
    r->depth--;
  }
}
