// Calls of kernels, which are read again if their sizes differ from the arguments'.
#include "ir/spell.h"
#include "text/graph/reader.h"

// What each of a kernel's sizes is at a call: an argument's extent, or else the caller's size of
// that name.
static void bind_sizes(GraphReader *r, const Kernel *kernel, ValueList arguments, Fit *fit) {
  Context *c = r->c;
  BufferList inputs = kernel_inputs(c, kernel);
  FOR_RANGE (i, arguments.count)
    fit_shape(c, fit, inputs.items[i]->shape, arguments.items[i]->type);
  FOR_EACH (size, kernel->sizes) {
    const Term *own = scope_find(r->scope, size.variable->name);
    if (CONTAINS(fit->sizes, size.variable) || size.variable == symbol_workers(c).variable)
      continue;
    if (!own || own->kind != TERM_NUMBER || own->number->type != DTYPE_INDEX) continue;
    PUSH(c, fit->sizes, size.variable);
    PUSH(c, fit->values, own->number);
  }
}

// A kernel that is written over `m` and called with `batch` is read again over `batch`.
static const Kernel *kernel_at_call(GraphReader *r, const Function *function, const Syntax *at,
                                    ValueList arguments) {
  Context *c = r->c;
  const Kernel *kernel = function->kernel->kernel;
  Fit fit = {0};
  bind_sizes(r, kernel, arguments, &fit);
  if (LISTS_EQUAL(fit.sizes, fit.values)) return kernel;
  FOR_EACH (size, kernel->sizes) {
    if (size.low == 0 && size.high == INT64_MAX) continue;
    const Expr *value = expr_substitute(c, size.variable, fit.sizes, fit.values);
    if (value == size.variable) continue;
    Interval range = facts_interval(c, r->builder->facts, value);
    if (range.low < size.low || range.high > size.high)
      syntax_fail(c, at, "`%s` may lie outside the range of `%s`; narrow it with `@size`",
                  spell_expr(c, value), size.variable->name);
  }
  Kernel draft = read_kernel(function->home, function->kernel, fit.sizes, fit.values);
  return kernel_close(c, draft, r->builder->graph.symbols);
}

MessageList faults_completed(Context *c, const Kernel *kernel, MessageList faults) {
  const char *text = format(c, "in '%s', the value {} fails a check", kernel->name);
  FOR_EACH (check, stmts_find_exprs(c, kernel->body, EXPR_CHECKED))
    while (faults.count <= check->check) PUSH(c, faults, (Message){.text = text});
  return faults;
}

Term add_kernel_call(GraphReader *r, Call call, Binding draft) {
  Context *c = r->c;
  BufferList outputs = kernel_outputs(c, draft.kernel);
  if (call.wish.count > 1 && call.wish.count != outputs.count)
    syntax_fail(c, call.at, "`%s` gives %d values, not %d", draft.kernel->name, outputs.count,
                call.wish.count);
  if (call.wish.count == outputs.count)
    draft.results = call.wish;
  else
    FOR_EACH (output, outputs)
      APPEND(c, draft.results, drafts_for(r, NO_WISH, 1, spell_identifier(c, output->name)));
  draft.site = site_for(r, call.at, draft.site);
  return term_of_values(c, call.at, add_binding(r, call.at, draft));
}

Term call_kernel(GraphReader *r, const Function *function, Call call) {
  Context *c = r->c;
  BufferList inputs = kernel_inputs(c, function->kernel->kernel);
  StringList names = {0};
  FOR_EACH (input, inputs) PUSH(c, names, input->name);
  TermList given = match_all_arguments(r, function->def->word, names, call);
  Binding draft = {BINDING_KERNEL, .site = call.site};
  FOR_RANGE (i, inputs.count)
    PUSH(c, draft.arguments,
         value_of_term(r, given.items[i], type_of_buffer(c, inputs.items[i]), NO_WISH));
  draft.kernel = kernel_at_call(r, function, call.at, draft.arguments);
  if (r->module->names_lines)
    draft.site.faults = faults_completed(c, draft.kernel, call.site.faults);
  return add_kernel_call(r, call, draft);
}
