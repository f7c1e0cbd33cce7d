// `break`, `continue` and `return`. The IR has only the first, so the others set a flag, on which
// the statements that they skip depend; unless, as is usual, nothing is left to skip.
#include "text/script/reader.h"

Exit exit_here(const ScriptReader *r) {
  return (Exit){.guards = r->place.guards, .followed = r->followed};
}

void exit_close(ScriptReader *r, const Exit *exit, int mark) {
  Context *c = r->c;
  ExprList pending = {0};
  FOR_EACH (flag, r->pending)
    if (flag != exit->flag) PUSH(c, pending, flag);
  r->pending = pending;
  script_insert(r, mark, exit->prologue);
}

static bool is_certain(const ScriptReader *r, const Exit *exit) {
  return r->place.guards == exit->guards;
}

static bool is_at_end(const ScriptReader *r, const Exit *exit) {
  return r->followed == exit->followed;
}

static void set_flag(ScriptReader *r, Exit *exit, const char *wish) {
  Context *c = r->c;
  if (!exit->flag) {
    exit->flag = cell_allocate(r, &exit->prologue, wish, DTYPE_BOOL);
    PUSH(c, exit->prologue, stmt_store(c, exit->flag, expr_bool(c, false)));
  }
  script_emit(r, stmt_store(c, exit->flag, expr_bool(c, true)));
}

static void check_ordered(ScriptReader *r, const Syntax *s, const OpenLoop *loop) {
  if (loop->kind == LOOP_SERIAL || loop->kind == LOOP_UNROLLED) return;
  syntax_fail(r->c, s, "`%s` cannot leave a `%s` loop, whose iterations have no order; use `range`",
              s->kind == SYNTAX_BREAK ? "break" : "return", loop_kind_name(loop->kind));
}

// The innermost loop of this function that is one in the kernel too; or NULL.
static OpenLoop *real_loop(const ScriptReader *r) {
  OpenLoop *loop = r->frame->loop;
  while (loop && loop->expands) loop = loop->outer;
  return loop;
}

static void read_loop_exit(ScriptReader *r, const Syntax *s) {
  OpenLoop *loop = r->frame->loop;
  bool breaks = s->kind == SYNTAX_BREAK;
  if (!loop) syntax_fail(r->c, s, "`%s` is outside of any loop", breaks ? "break" : "continue");
  r->left = breaks ? LEFT_BY_BREAK : LEFT_BY_CONTINUE;
  if (is_certain(r, &loop->next) && (!breaks || loop->expands)) return;
  if (!breaks && is_at_end(r, &loop->next)) {
    r->left |= LEFT_AT_END;
  } else if (loop->expands) { // it needs a loop to leave, and cells for its variables
    script_learn(r, loop->key);
  } else if (breaks) {
    check_ordered(r, s, loop);
    loop->breaks = true;
    script_emit(r, stmt_break(r->c));
  } else {
    set_flag(r, &loop->next, "skipped");
    PUSH_UNIQUE(r->c, r->pending, loop->next.flag);
  }
}

// Stores one of the function's results in the cells that the first of them made, and gives those.
static Object keep_result(ScriptReader *r, const Syntax *s, Name key, Object value,
                          const Object *kept) {
  Context *c = r->c;
  if (value.kind == OBJECT_LIST &&
      (!kept || (kept->kind == OBJECT_LIST && kept->items.count == value.items.count))) {
    ObjectList items = {0};
    FOR_RANGE (i, value.items.count)
      PUSH(c, items,
           keep_result(r, s, name_format(c, "%s.%d", key, i), value.items.items[i],
                       kept ? &kept->items.items[i] : NULL));
    return object_list(items);
  }
  if (object_is_number(value) && (!kept || kept->kind == OBJECT_SCALAR)) {
    StmtList *prologue = &r->frame->end.prologue;
    Cell cell = kept ? (Cell){kept->scalar, number_type(*kept), key, 0}
                     : *cell_create(r, prologue, "result", key, number_type(value));
    if (!kept) PUSH(c, *prologue, stmt_store(c, cell.element, expr_integer(c, cell.type.type, 0)));
    cell_store(r, s, &cell, value);
    return number_of(cell.element, cell.type);
  }
  if (kept && !objects_same(*kept, value))
    syntax_fail(c, s,
                "which `return` is reached is known only at run time, so all must give "
                "numbers, or the same tensors");
  if (value.kind == OBJECT_TENSOR && !is_certain(r, &r->frame->end) &&
      (value.view->indices.count || value.view->guards > r->frame->end.guards))
    syntax_fail(c, s, "`%s` is made inside a loop or a branch; make it before, to return it here",
                value.view->name);
  return value;
}

void script_resume_return(ScriptReader *r) {
  Context *c = r->c;
  OpenLoop *loop = real_loop(r);
  const Expr *flag = r->frame->end.flag;
  if (!loop) {
    PUSH_UNIQUE(c, r->pending, flag);
    return;
  }
  loop->returns = true;
  script_emit(r, stmt_if(c, flag, stmt_list(c, stmt_break(c)), (StmtList){0}));
}

static void read_return(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  Frame *frame = r->frame;
  Object value = s->value ? script_read(r, s->value) : (Object){0};
  for (const OpenLoop *loop = frame->loop; loop; loop = loop->outer) check_ordered(r, s, loop);
  bool jumps = !is_certain(r, &frame->end) && !is_at_end(r, &frame->end);
  if (jumps && !script_knows(r, frame->key)) script_learn(r, frame->key);
  if (script_knows(r, frame->key))
    frame->result = keep_result(r, s, name_format(c, "%s.", frame->key), value,
                                frame->result.kind == OBJECT_UNSET ? NULL : &frame->result);
  else // a variable that no script can name, which branches treat like any other
    frame_bind(r, name_of(c, "return"), script_pin(r, value, "result"));
  frame->ending = s;
  r->left = LEFT_BY_RETURN;
  if (!jumps) {
    if (!script_knows(r, frame->key)) r->left |= LEFT_AT_END;
    return;
  }
  set_flag(r, &frame->end, "returned");
  OpenLoop *loop = real_loop(r);
  if (loop) {
    loop->returns = true;
    script_emit(r, stmt_break(c));
  } else {
    PUSH_UNIQUE(c, r->pending, frame->end.flag);
  }
}

void script_read_exit(ScriptReader *r, const Syntax *s) {
  if (s->kind == SYNTAX_RETURN)
    read_return(r, s);
  else
    read_loop_exit(r, s);
}

Object script_read_body(ScriptReader *r) {
  Context *c = r->c;
  Frame *frame = r->frame;
  const Syntax *def = frame->function;
  if (def->kind == SYNTAX_LAMBDA) return script_read(r, def->value);
  int mark = r->body.count;
  frame->end = exit_here(r);
  frame->key = script_key(r, def, "return");
  frame->result = object_unset(NULL);
  frame_bind(r, name_of(c, "return"), (Object){0});
  script_read_suite(r, def->body);
  exit_close(r, &frame->end, mark);
  bool always = r->left;
  r->left = 0;
  if (frame->result.kind != OBJECT_UNSET) {
    // A reading that learned of a jump midway has missed the returns before it, and is void.
    if (!always && frame->result.kind != OBJECT_NONE && !r->again)
      syntax_fail(c, def, "`%s` may reach its end without a `return`", def->word);
    return frame->result;
  }
  Object result = frame_find(frame, name_of(c, "return"))->value;
  if (result.kind == OBJECT_UNSET)
    syntax_fail(c, frame->ending, "the result of `%s` %s", def->word, result.string);
  return result;
}
