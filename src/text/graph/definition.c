// Reads a `def`: decides what kind of function it is, and gives the entry a graph if it has none.
#include "ir/spell.h"
#include "ir/verify.h"
#include "text/graph/reader.h"
#include "text/script/script.h"

// A size that the options fix becomes a number, unless kernels are written over it.
static bool may_vanish(const ModuleReader *module, Symbol symbol) {
  if (symbol.low != symbol.high || module->after) return false;
  FOR_EACH (s, module->statements)
    if (s->kind == SYNTAX_DEF && module->is_printed && syntax_kind_decorator(s)) return false;
  return true;
}

// Opens a graph, and binds its sizes and parameters. The options narrow those of the entry.
static TermList begin_graph(GraphReader *r, const Syntax *def, Graph signature, bool is_entry,
                            bool keeps_sizes) {
  Context *c = r->c;
  const ReadOptions *options = r->module->options;
  SymbolList written = signature.symbols;
  signature.symbols = LIST_COPY(c, written);
  if (is_entry) options->narrow(c, &signature, options->data);
  builder_begin_graph(r->builder, signature.name);
  ExprList sizes = {0}, values = {0};
  FOR_RANGE (i, written.count) {
    Symbol symbol = signature.symbols.items[i];
    bool is_narrowed = symbol.low != written.items[i].low || symbol.high != written.items[i].high;
    bool vanishes = is_narrowed && !keeps_sizes && may_vanish(r->module, symbol);
    if (!vanishes) builder_symbol(r->builder, symbol);
    PUSH(c, sizes, symbol.variable);
    PUSH(c, values, vanishes ? expr_index(c, symbol.low) : symbol.variable);
    scope_bind(c, r->scope, symbol.variable->name, term_number(def, LAST(values)));
  }
  TermList parameters = {0};
  FOR_EACH (parameter, signature.parameters) {
    Value draft = *parameter;
    if (!LISTS_EQUAL(sizes, values)) draft.type = type_substitute(c, draft.type, sizes, values);
    // Callers know an input of the entry by the name that it was written with.
    if (is_entry && !draft.label && namer_has(&r->builder->names, draft.name))
      draft.label = draft.name;
    PUSH(c, parameters, term_value(def, builder_parameter(r->builder, draft)));
    scope_bind(c, r->scope, parameter->name, LAST(parameters));
    map_put(c, r->module->places, LAST(parameters).value->name, def);
  }
  map_put(c, r->module->places, r->builder->graph.name, def);
  return parameters;
}

static const Graph *end_graph(GraphReader *r, const Syntax *def, Term returned) {
  add_outputs(r, def, returned);
  builder_end_graph(r->builder);
  return LAST(r->builder->module.graphs);
}

static const Graph *read_graph(ModuleReader *module, const Syntax *def, bool is_entry) {
  GraphReader r = reader_for_function(module, 0);
  begin_graph(&r, def, read_signature(&r, def), is_entry, false);
  return end_graph(&r, def, read_body(&r, def));
}

static const Value *input_draft(Context *c, Name name, const Type *type) {
  return CLONE(c, (&(Value){name_of(c, spell_identifier(c, name)), name, type, NULL}));
}

static void wrap_script(const Function *script, ScriptCall declared) {
  Context *c = script->home->c;
  Graph signature = {.name = "main", .symbols = declared.symbols};
  FOR_EACH (input, declared.arguments)
    PUSH(c, signature.parameters, input_draft(c, input.keyword, input.type));
  GraphReader r = reader_for_function(script->home, 0);
  Call call = {script->def, begin_graph(&r, script->def, signature, true, false),
               .site.origins = LIST_OF(c, StringList, script->def->word)};
  FOR_RANGE (i, call.arguments.count)
    call.arguments.items[i].keyword = declared.arguments.items[i].keyword;
  end_graph(&r, script->def, call_script(&r, script, call));
}

static void wrap_kernel(ModuleReader *module, const Syntax *def, const Kernel *kernel) {
  Context *c = module->c;
  if (kernel->kind == KERNEL_HOST)
    fail(c, ERROR_UNSUPPORTED, "the entry `%s` is a host function; end with a graph or a kernel",
         kernel->name);
  Graph signature = {.name = "main"};
  FOR_EACH (size, kernel->sizes)
    if (size.variable != symbol_workers(c).variable) PUSH(c, signature.symbols, size);
  FOR_EACH (input, kernel_inputs(c, kernel))
    PUSH(c, signature.parameters, input_draft(c, input->name, type_of_buffer(c, input)));
  GraphReader r = reader_for_function(module, 0);
  Binding call = {BINDING_KERNEL, .site = {LIST_OF(c, StringList, kernel->name),
                                           faults_completed(c, kernel, (MessageList){0})}};
  call.kernel = kernel;
  FOR_EACH (input, begin_graph(&r, def, signature, true, true))
    PUSH(c, call.arguments, input.value);
  FOR_EACH (output, kernel_outputs(c, kernel))
    APPEND(c, call.results, drafts_for(&r, NO_WISH, 1, spell_identifier(c, output->name)));
  end_graph(&r, def, term_of_values(c, def, add_binding(&r, def, call)));
}

static void read_exact(Function *function, bool is_entry) {
  ModuleReader *module = function->home;
  Context *c = module->c;
  KernelText text = {.def = function->def, .trace = function->trace};
  Kernel draft = read_kernel(module, &text, (ExprList){0}, (ExprList){0});
  verify_kernel(c, &draft, ERROR_INVALID);
  // The caller supplies every input of the entry, so none is known at compile time.
  FOR_RANGE (i, is_entry ? draft.parameters.count : 0)
    if (draft.parameters.items[i].role == ROLE_CONSTANT)
      draft.parameters.items[i].role = ROLE_INPUT;
  text.kernel = builder_kernel(module->builder, CLONE(c, &draft));
  function->kernel = CLONE(c, &text);
  map_put(c, &module->kernels, function->def->word, function->kernel);
  map_put(c, module->places, text.kernel->name, function->def);
  if (is_entry) wrap_kernel(module, function->def, text.kernel);
}

// A script with types is read where it stands, so that its mistakes show even if nothing calls it.
static void read_script(const Function *script, bool is_entry) {
  ModuleReader *module = script->home;
  Context *c = module->c;
  ScriptCall declared = script_declared_call(c, script->def, module->statements);
  if (is_entry) {
    wrap_script(script, declared);
    return;
  }
  declared.constants = script_constants(&(GraphReader){.c = c}, module, &(TermList){0});
  declared.trace = script->trace;
  const Kernel *kernel = script_instantiate(c, script->def, declared)->kernel;
  if (!module->options)
    map_put(c, module->places, builder_kernel(module->builder, kernel)->name, script->def);
}

static const Syntax *untyped_parameter(const Syntax *def) {
  FOR_EACH (parameter, def->items)
    if (!parameter_is_typed(parameter) || parameter->value) return parameter;
  return NULL;
}

// As the entry, a function whose other parameters have defaults is called with those.
static void wrap_inlined(const Function *function) {
  Context *c = function->home->c;
  GraphReader r = reader_for_function(function->home, 0);
  Graph signature = read_signature(&r, function->def);
  Call call = {.at = function->def,
               .arguments = begin_graph(&r, function->def, signature, true, false)};
  FOR_RANGE (i, call.arguments.count)
    call.arguments.items[i].keyword = name_of(c, value_label(signature.parameters.items[i]));
  end_graph(&r, function->def, call_function(&r, function, call));
}

const Function *read_function(ModuleReader *module, const Syntax *def, const char *trace,
                              bool is_last) {
  Context *c = module->c;
  Function *function = CLONE(c, (&(Function){FUNCTION_INLINED, module, def, trace, .graph = NULL}));
  bool is_entry = is_last && module->options && !module->importer;
  FOR_EACH (parameter, is_entry ? def->items : (SyntaxList){0})
    if (!parameter_is_typed(parameter) && !parameter->value && *parameter->word != '*')
      syntax_fail(c, parameter,
                  "the last function is the entry, so a parameter has a type, as in "
                  "`x: float32[n]` or `k: int64`, or else a default");
  if (syntax_kind_decorator(def)) {
    function->kind = FUNCTION_KERNEL;
    read_exact(function, is_entry);
  } else if (syntax_defines_script(def) || syntax_loops_over_elements(c, def)) {
    function->kind = FUNCTION_SCRIPT;
    if (!script_is_generic(def) && !def->source->is_library) read_script(function, is_entry);
  } else if (trace) {
    syntax_fail(c, def, "`%s` is a graph function; only a script or a kernel has a schedule",
                def->word);
  } else if (untyped_parameter(def) || def->source->is_library) {
    if (is_entry) wrap_inlined(function);
  } else if (!is_last || !module->importer) {
    function->graph = read_graph(module, def, is_entry);
    function->kind = FUNCTION_GRAPH;
  }
  return function;
}
