// Applies the rules that the user has written, before any pass of ours changes what they look for.
//
//   rewrite(Mul(x, Sigmoid(x)), Silu(x))
//
//   s = Sigmoid(x)       becomes      y = Silu(x)
//   y = Mul(x, s)
#include "graph/passes.h"
#include "pass/rewrite.h"
#include "text/syntax.h"

// Dead calls would count as readers.
static const Module *apply_rewrites(const PassContext *context, const Module *module) {
  if (!module->rules.count) return module;
  module = rewrite_by_users(context->c, pass_run(context, &pass_eliminate_dead, module));
  return pass_run(context, &pass_eliminate_dead, module);
}

static const char *find_rule(Context *c, const Module *module) {
  if (!module->rules.count) return NULL;
  return format(c, "the rule at %s", syntax_place(c, module->rules.items[0]));
}

const Pass pass_apply_rewrites = {
    .name = "apply-rewrites",
    .summary = "Applies the user's rewrite rules",
    .essential = true,
    .find_work = find_rule,
    .on_module = apply_rewrites,
};
