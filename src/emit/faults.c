// Puts a device's fault record into words. Nobody waits for a launch, so the messages that a CPU's
// host function has after each call are gathered in a function that runs once the record is read:
//
//   assert record[0] != 7 or record[1] != 0, "node 'lookup': the index {} is not below {}", ...
#include "emit/emit.h"
#include "emit/launch.h"
#include "text/text.h"

typedef struct Explainer {
  const Buffer *record;
  ExprList sizes; // those that the explainer is told
  StmtList body;
  int next_call;
} Explainer;

static const Expr *field(Context *c, const Explainer *x, int position) {
  ExprList indices = LIST_OF(c, ExprList, expr_index(c, position));
  return expr_cast(c, DTYPE_INDEX, expr_load(c, x->record, indices));
}

static bool is_told(Context *c, const Explainer *x, const Expr *value) {
  FOR_EACH (variable, expr_find(c, value, EXPR_VARIABLE))
    if (!CONTAINS(x->sizes, variable)) return false;
  return expr_is_pure(value);
}

// Sizes that were read from data are gone by now.
static Message without_data_sizes(Context *c, const Explainer *x, Message message) {
  Text text = {0};
  ExprList values = {0};
  int hole = 0;
  for (const char *at = message.text; *at; at++) {
    int length = *at == '{' || *at == '}' ? 2 : 1;
    const Expr *value = at[0] == '{' && at[1] == '}' ? message.values.items[hole++] : NULL;
    if (value && hole > 1 && !is_told(c, x, value)) {
      text_add(c, &text, "a size from data");
    } else {
      text_add_bytes(c, &text, at, (size_t)length);
      if (value) PUSH(c, values, value);
    }
    at += length - 1;
  }
  return (Message){text_string(&text), values};
}

// The host function's lets, which `lets` holds, mean nothing where the message is given.
static void explain_call(Context *c, Explainer *x, const Stmt *s, StmtList lets) {
  int call = x->next_call++;
  MessageList faults = s->call.site.faults;
  if (!faults.count || !kernel_checks_on_device(c, s->call.kernel)) return;
  FOR_RANGE (check, faults.count) {
    Message message = {faults.items[check].text, LIST_OF(c, ExprList, field(c, x, 2))};
    FOR_EACH (value, faults.items[check].values) {
      for (int i = lets.count; i--;)
        value = expr_replace(c, value, lets.items[i]->let.variable, lets.items[i]->let.value);
      PUSH(c, message.values, value);
    }
    const Expr *other = quote(c, "_1 != _2 or _3 != _4", field(c, x, 0), expr_index(c, call),
                              field(c, x, 1), expr_index(c, check));
    PUSH(c, x->body, stmt_assert(c, other, without_data_sizes(c, x, message)));
  }
}

static void explain_list(Context *c, Explainer *x, StmtList list, StmtList lets) {
  FOR_EACH (s, list) {
    if (s->kind == STMT_LET) PUSH(c, lets, s);
    if (s->kind == STMT_CALL && s->call.kernel->kind == KERNEL_COMPUTE) explain_call(c, x, s, lets);
    FOR_EACH (body, stmt_bodies(c, s)) explain_list(c, x, body, lets);
  }
}

const Kernel *emit_fault_explainer(Context *c, Name name, KernelList kernels, SymbolList symbols) {
  Buffer record = {name_of(c, "fault.record"), DTYPE_INT64,
                   .shape = LIST_OF(c, ExprList, expr_index(c, 3))};
  Explainer x = {buffer_make(c, record), .sizes = symbols_variables(c, symbols)};
  bool has_checks = false;
  FOR_EACH (kernel, kernels) {
    if (kernel->kind == KERNEL_HOST) explain_list(c, &x, kernel->body, (StmtList){0});
    has_checks |= kernel_checks_on_device(c, kernel);
  }
  if (!has_checks) return NULL;
  Message unworded = {"a kernel's check has failed, at the value {}",
                      LIST_OF(c, ExprList, field(c, &x, 2))};
  PUSH(c, x.body, stmt_assert(c, expr_lt(c, field(c, &x, 0), expr_index(c, 0)), unworded));
  Kernel draft = {name, KERNEL_HOST, LIST_OF(c, ParameterList, {x.record, ROLE_INPUT}),
                  .body = x.body};
  return kernel_close(c, draft, symbols);
}
