// Users' passes, instruments and keys. A callback gets a TenonPassContext, through which nothing
// jumps: what goes wrong is kept there, and becomes a failure once the callback has returned.
#include <string.h>

#include "driver/api/api.h"
#include "driver/api/node.h"
#include "graph/passes.h"
#include "ir/spell.h"
#include "ir/verify.h"
#include "text/extension.h"
#include "text/text.h"

struct TenonPassContext {
  const PassContext *context;
  const TenonCompiler *compiler;
  const Pass *pass; // NULL on entering and leaving
  const char *who;  // for messages
  TenonNode *root;
  bool may_change;
  EditList edits;
  RuleList rules;
  const char *error;
};

typedef struct UserPass {
  Pass pass;
  TenonPass given;
  const TenonCompiler *compiler;
} UserPass;

typedef struct UserInstrument {
  TenonInstrument given;
  const TenonCompiler *compiler;
} UserInstrument;

const char *tenon_pass_name(const TenonPassContext *context) {
  return context->pass ? context->pass->name : "";
}

int tenon_pass_level(const TenonPassContext *context) { return context->context->level; }

const TenonNode *tenon_pass_module(const TenonPassContext *context) { return context->root; }

typedef struct Request {
  TenonPassContext *call;
  const TenonNode *node;
  const char *text;
} Request;

static TenonStatus serve(void (*action)(Context *, void *), Request *request) {
  TenonPassContext *call = request->call;
  Context *c = call->context->c;
  if (attempt(c, action, request)) return TENON_OK;
  if (!call->error) call->error = c->error;
  return TENON_ERROR_INVALID;
}

static void refuse(Context *c, void *data) {
  fail(c, ERROR_INVALID, "%s", api_string(c, ((const Request *)data)->text, "the message"));
}

TenonStatus tenon_pass_fail(TenonPassContext *context, const char *message) {
  return serve(refuse, &(Request){context, .text = message});
}

const char *tenon_pass_error(const TenonPassContext *context) {
  return context->error ? context->error : "";
}

static void read_setting(Context *c, void *data) {
  Request *request = data;
  const ConfigKey *key = config_find(c, request->call->compiler->options.pipeline.keys,
                                     api_string(c, request->text, "the key"));
  request->node = node_of_setting(c, config_get(c, request->call->context->config, key));
}

const TenonNode *tenon_pass_config(TenonPassContext *context, const char *key) {
  Request request = {context, .text = key};
  return serve(read_setting, &request) ? NULL : request.node;
}

static const char *change_text(Context *c, const Request *request) {
  if (!request->call->may_change) fail(c, ERROR_INVALID, "only a pass can change the module");
  return api_string(c, request->text, "the text");
}

static void add_edit(Context *c, void *data) {
  const Request *request = data;
  Edit edit = {(TenonNode *)request->node, change_text(c, request)};
  const char *refusal = edit_refusal(request->call->root, edit.node);
  if (refusal) fail(c, ERROR_INVALID, "%s", refusal);
  if (edit.node->replaced) fail(c, ERROR_INVALID, "this `%s` is replaced twice", edit.node->kind);
  PUSH(c, request->call->edits, edit);
  edit.node->replaced = true;
}

TenonStatus tenon_pass_replace(TenonPassContext *context, const TenonNode *node, const char *text) {
  return serve(add_edit, &(Request){context, node, text});
}

static void add_rules(Context *c, void *data) {
  const Request *request = data;
  SyntaxList statements = syntax_parse(c, name_of(c, "the rules"), change_text(c, request));
  FOR_EACH (s, statements)
    if (s->kind != SYNTAX_DEF && s->kind != SYNTAX_ASSIGN && !syntax_is_call(s, "rewrite"))
      syntax_fail(c, s, "expected `rewrite(pattern, replacement)`");
  extension_take(c, statements, &request->call->rules);
}

TenonStatus tenon_pass_rewrite(TenonPassContext *context, const char *rules) {
  return serve(add_rules, &(Request){context, .text = rules});
}

static void check(const TenonPassContext *call, TenonStatus status) {
  if (status || call->error)
    fail(call->context->c, status == TENON_ERROR_UNSUPPORTED ? ERROR_UNSUPPORTED : ERROR_INVALID,
         "%s failed%s%s", call->who, call->error ? ": " : "", call->error ? call->error : "");
}

static void add_with_regions(Context *c, NodeList *graphs, TenonNode *graph) {
  PUSH(c, *graphs, graph);
  FOR_EACH (binding, ((const Graph *)graph->data)->bindings) {
    if (!binding_regions(binding).count) continue;
    TenonNode *holder = node_find(graph, SORT_BINDING, binding);
    FOR_EACH (region, binding_regions(binding))
      add_with_regions(c, graphs, node_find(holder, SORT_GRAPH, region));
  }
}

// What the callback is called on, in turn.
static NodeList subjects_of(Context *c, TenonPassKind kind, TenonNode *root) {
  const Module *module = root->data;
  NodeList subjects = {0};
  switch (kind) {
  case TENON_PASS_MODULE: return LIST_OF(c, NodeList, root);
  case TENON_PASS_GRAPH:
    FOR_EACH (graph, module->graphs)
      add_with_regions(c, &subjects, node_find(root, SORT_GRAPH, graph));
    break;
  case TENON_PASS_KERNEL:
    FOR_EACH (kernel, module_running_kernels(c, module))
      PUSH(c, subjects, node_find(root, SORT_KERNEL, kernel));
    break;
  }
  return subjects;
}

typedef struct Outcome {
  TenonPassContext *call;
  const Module *module;
} Outcome;

static const char *ports_of(Context *c, const Graph *graph) {
  StringList inputs = {0}, outputs = {0};
  FOR_EACH (input, graph->parameters)
    PUSH(c, inputs,
         format(c, "%s: %s", value_label(input),
                spell_tensor(c, input->type->element, input->type->shape)));
  FOR_EACH (output, graph->outputs) {
    const Type *type = output.value->type;
    PUSH(c, outputs,
         format(c, "%s: %s", output.label, spell_tensor(c, type->element, type->shape)));
  }
  return format(c, "(%s) -> (%s)", join(c, inputs, ", "), join(c, outputs, ", "));
}

// The header of an artifact is written from the module as it was before the pipeline ran.
static void require_same_signature(Context *c, const Graph *old, const Graph *changed) {
  const char *before = ports_of(c, old), *after = ports_of(c, changed);
  if (!string_equal(before, after))
    fail(c, ERROR_INVALID, "the entry must stay %s, but has become %s", before, after);
}

// The module's own rules still wait for their pass.
static const Module *apply_rules(const PassContext *context, const Module *module, RuleList rules) {
  Module given = *module;
  given.rules = rules;
  Module *rewritten = CLONE(context->c, pass_run(context, &pass_apply_rewrites, &given));
  rewritten->rules = module->rules;
  verify_module(context->c, rewritten, ERROR_INVALID);
  return rewritten;
}

static void make_changes(Context *c, void *data) {
  Outcome *outcome = data;
  const TenonPassContext *call = outcome->call;
  const Module *old = outcome->module;
  if (call->edits.count)
    outcome->module = read_module(c, "the changed module", edits_print(call->root, call->edits));
  if (!outcome->module->graphs.count) fail(c, ERROR_INVALID, "the module has no graph left");
  if (call->rules.count) outcome->module = apply_rules(call->context, outcome->module, call->rules);
  if (outcome->module == old) return;
  Module changed = *outcome->module;
  changed.after = old->after;
  require_same_signature(c, LAST(old->graphs), LAST(changed.graphs));
  progress_check(c, &call->compiler->options.pipeline, &changed);
}

static const Module *run_user_pass(const PassContext *context, const Module *module) {
  Context *c = context->c;
  const UserPass *user = (const UserPass *)context->pass;
  TenonPassContext call = {context,
                           user->compiler,
                           context->pass,
                           format(c, "the pass '%s'", user->pass.name),
                           node_of_module(c, module),
                           .may_change = true};
  FOR_EACH (subject, subjects_of(c, user->given.kind, call.root))
    check(&call, user->given.run(user->given.user, &call, subject));
  Outcome outcome = {&call, module};
  if (!attempt(c, make_changes, &outcome))
    fail(c, c->error_kind, "%s made a change that is refused: %s", call.who, c->error);
  return outcome.module;
}

static TenonPassContext watch(const PassContext *context, const UserInstrument *user,
                              const Pass *pass, const Module *module) {
  return (TenonPassContext){context, user->compiler, pass, "an instrument",
                            .root = module ? node_of_module(context->c, module) : NULL};
}

static void notify(TenonPassContext call, const UserInstrument *user, TenonWatch *callback) {
  if (callback) check(&call, callback(user->given.user, &call));
}

static void enter(const PassContext *context, const Module *module, void *data) {
  const UserInstrument *user = data;
  notify(watch(context, user, NULL, module), user, user->given.enter);
}

static void leave(const PassContext *context, void *data) {
  const UserInstrument *user = data;
  notify(watch(context, user, NULL, NULL), user, user->given.exit);
}

static bool should_run(const PassContext *context, const Pass *pass, const Module *module,
                       void *data) {
  const UserInstrument *user = data;
  TenonPassContext call = watch(context, user, pass, module);
  bool answer = !user->given.should_run || user->given.should_run(user->given.user, &call);
  check(&call, TENON_OK);
  return answer;
}

static void before(const PassContext *context, const Pass *pass, const Module *module, void *data) {
  const UserInstrument *user = data;
  notify(watch(context, user, pass, module), user, user->given.before);
}

static void after(const PassContext *context, const Pass *pass, const Module *module, void *data) {
  const UserInstrument *user = data;
  notify(watch(context, user, pass, module), user, user->given.after);
}

const Pass *user_pass(Context *c, const TenonCompiler *compiler, Pass pass, TenonPass given) {
  pass.on_module = run_user_pass;
  UserPass *user = CLONE(c, (&(UserPass){pass, given, compiler}));
  return &user->pass;
}

Instrument user_instrument(Context *c, const TenonCompiler *compiler, TenonInstrument given) {
  return (Instrument){enter,  leave, should_run,
                      before, after, CLONE(c, (&(UserInstrument){given, compiler}))};
}
