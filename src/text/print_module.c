// Prints a module: its version, kernels, constants and graphs, so that each precedes its uses.
#include <limits.h>

#include "ir/spell.h"
#include "text/extension.h"
#include "text/function.h"

static const char *print_type(Context *c, const Type *type, const char *label, bool with_elements) {
  StringList arguments = {0}, parts = {0};
  FOR_EACH (part, type->parts) PUSH(c, parts, print_type(c, part, NULL, true));
  if (type->kind == TYPE_TENSOR)
    PUSH(c, arguments, type_spell(c, type));
  else
    PUSH(c, arguments, format(c, "tuple[%s]", parts.count ? join(c, parts, ", ") : "()"));
  if (label) PUSH(c, arguments, format(c, "label=%s", spell_string(c, label)));
  if (type->kind == TYPE_TENSOR) {
    Layout layout = type->layout;
    if (layout.storage)
      PUSH(c, arguments, format(c, "storage=%s", spell_name(c, layout.storage->name)));
    if (!expr_is(layout.offset, 0))
      PUSH(c, arguments, format(c, "offset=%s", spell_expr(c, layout.offset)));
    print_strides(c, &arguments, type->shape, layout.strides);
    if (type->known && with_elements)
      PUSH(c, arguments, format(c, "elements=[%s]", spell_exprs(c, type->elements)));
  }
  return arguments.count == 1 ? arguments.items[0] : print_call(c, "tensor", arguments);
}

static const char *print_declaration(Context *c, const Value *value) {
  bool is_data = value->definition && value->definition->kind == BINDING_DATA;
  return format(c, "%s: %s", spell_undotted(c, value->name),
                print_type(c, value->type, value->label, !is_data));
}

// `functions` has the names of the module's functions so far, which hide operators that give no
// opset.
static void print_operator(Context *c, const Map *functions, const Binding *binding,
                           StringList *arguments) {
  const Operator *op = binding->call.op;
  FOR_EACH (attribute, binding->call.attributes) PUSH(c, *arguments, print_attribute(c, attribute));
  if (op != operator_find(c, op->name, INT_MAX) || map_get(functions, name_of(c, op->name)))
    PUSH(c, *arguments, format(c, "opset=%d", op->since));
}

static StringList value_names(Context *c, ValueList values) {
  StringList names = {0};
  FOR_EACH (value, values) PUSH(c, names, value ? spell_name(c, value->name) : "None");
  return names;
}

// "a, b", or "()" for none.
static const char *print_bare(Context *c, StringList names) {
  return names.count ? join(c, names, ", ") : "()";
}

static const char *print_group(Context *c, StringList names) {
  return format(c, "(%s%s)", join(c, names, ", "), names.count == 1 ? "," : "");
}

static void print_binding(Printer *p, const Map *functions, const Binding *binding);

static void print_region(Printer *p, const Map *functions, const Graph *region) {
  Context *c = p->c;
  p->depth++;
  FOR_EACH (binding, region->bindings) print_binding(p, functions, binding);
  print_line(p, "yield %s", print_bare(c, value_names(c, graph_results(c, region))));
  p->depth--;
}

static const char *print_inputs(Context *c, const char *word, ValueList inputs, ValueList sources) {
  StringList names = value_names(c, sources), pairs = {0};
  EXPECT(c, inputs.count >= names.count);
  FOR_RANGE (i, names.count)
    PUSH(c, pairs, format(c, "%s=%s", spell_undotted(c, inputs.items[i]->name), names.items[i]));
  return print_call(c, word, pairs);
}

// A body's inputs have the types that the loop gives them, so only a label or an object's
// contents need declaring.
static void print_body_inputs(Printer *p, const Binding *loop, StringList *arguments) {
  Context *c = p->c;
  ValueList inputs = graph_inputs(loop->control.regions.items[0]);
  FOR_EACH (input, inputs)
    if (input->label || input->type->contents || input->type->kind != TYPE_TENSOR ||
        !type_is_row_major(c, input->type))
      print_line(p, "%s", print_declaration(c, input));
  PUSH(c, *arguments,
       print_inputs(c, "carry", SLICE(inputs, 1, inputs.count), control_carried(loop)));
  if (loop->control.scanned)
    PUSH(c, *arguments, print_inputs(c, "scan", control_rows(loop), control_scanned(loop)));
}

static void print_control(Printer *p, const Map *functions, const Binding *binding) {
  Context *c = p->c;
  Control control = binding->control;
  FOR_EACH (result, binding->results) print_line(p, "%s", print_declaration(c, result));
  StringList arguments = LIST_OF(c, StringList,
                                 control.by_tensor    ? spell_name(c, control_tensor(binding)->name)
                                 : control.expression ? spell_expr(c, control.expression)
                                                      : "None");
  if (binding->kind == BINDING_LOOP) print_body_inputs(p, binding, &arguments);
  PUSH(c, arguments, format(c, "results=%s", print_group(c, value_names(c, binding->results))));
  if (control.conditional) PUSH(c, arguments, "conditional=True");
  print_site(c, &arguments, binding->site);
  const Graph *first = control.regions.items[0];
  if (binding->kind == BINDING_LOOP) {
    print_line(p, "for %s in %s:", spell_name(c, first->parameters.items[0]->name),
               print_call(c, "loop", arguments));
  } else {
    print_line(p, "if %s:", print_call(c, "branch", arguments));
    print_region(p, functions, first);
    print_line(p, "else:");
  }
  print_region(p, functions, LAST(control.regions));
}

static void print_assignment(Printer *p, ValueList results, const char *right) {
  Context *c = p->c;
  if (results.count == 1) {
    print_line(p, "%s = %s", print_declaration(c, results.items[0]), right);
    return;
  }
  FOR_EACH (result, results) print_line(p, "%s", print_declaration(c, result));
  print_line(p, "%s = %s", print_bare(c, value_names(c, results)), right);
}

static void print_read(Printer *p, const Binding *read) {
  Context *c = p->c;
  StringList arguments = value_names(c, read->arguments);
  PUSH(c, arguments, spell_string(c, read->read.label));
  print_site(c, &arguments, read->site);
  print_line(p, "%s = %s", spell_exprs(c, symbols_variables(c, read->read.symbols)),
             print_call(c, "read_sizes", arguments));
}

static void print_binding(Printer *p, const Map *functions, const Binding *binding) {
  Context *c = p->c;
  StringList arguments = value_names(c, binding->arguments);
  const char *callee = NULL;
  Site site = binding->site;
  switch (binding->kind) {
  case BINDING_CHECK:
    print_line(p, "assert %s, %s", spell_expr(c, binding->check.condition),
               print_message_text(c, binding->check.message, binding->site));
    return;
  case BINDING_READ: print_read(p, binding); return;
  case BINDING_IF:
  case BINDING_LOOP: print_control(p, functions, binding); return;
  case BINDING_TUPLE: print_assignment(p, binding->results, print_group(c, arguments)); return;
  case BINDING_ITEM:
    print_assignment(p, binding->results,
                     format(c, "%s[%d]", print_bare(c, arguments), binding->item));
    return;
  case BINDING_OPERATOR:
    callee = binding->call.op->name;
    site.faults = (MessageList){0}; // they follow from the operator
    print_operator(c, functions, binding, &arguments);
    break;
  case BINDING_KERNEL: callee = spell_undotted(c, binding->kernel->name); break;
  case BINDING_CALL: callee = spell_undotted(c, binding->callee->name); break;
  case BINDING_STORAGE: callee = "storage"; break;
  case BINDING_VIEW: callee = "view"; break;
  case BINDING_DATA:
    callee = "constant";
    print_data(p, &arguments, binding);
    if (binding->data.trainable) PUSH(c, arguments, "trainable=True");
    break;
  }
  print_site(c, &arguments, site);
  print_assignment(p, binding->results, print_call(c, callee, arguments));
}

static void print_graph(Printer *p, const Map *functions, const Graph *graph) {
  Context *c = p->c;
  StringList parameters = {0}, outputs = {0};
  FOR_EACH (parameter, graph->parameters) PUSH(c, parameters, print_declaration(c, parameter));
  FOR_EACH (output, graph->outputs) {
    const char *name = spell_name(c, output.value->name);
    if (output.label && !string_equal(output.label, output_default_label(c, outputs.count)))
      name = format(c, "output(%s, %s)", spell_string(c, output.label), name);
    PUSH(c, outputs, name);
  }
  print_sizes(p, graph->symbols, value_extents(c, graph->parameters));
  print_def(p, graph->name, parameters);
  p->depth++;
  FOR_EACH (binding, graph->bindings) print_binding(p, functions, binding);
  print_line(p, "return %s", print_bare(c, outputs));
  p->depth--;
}

static Map kernels_by_name(Context *c, const Module *module) {
  Map kernels = {0};
  FOR_EACH (kernel, module->kernels) map_put(c, &kernels, kernel->name, kernel);
  return kernels;
}

const char *print_type_alone(Context *c, const Type *type) {
  return print_type(c, type, NULL, true);
}

const char *print_binding_alone(Context *c, const Module *module, const Binding *binding) {
  Printer p = {.c = c};
  Map kernels = kernels_by_name(c, module);
  print_binding(&p, &kernels, binding);
  return text_string(&p.text);
}

const char *print_graph_alone(Context *c, const Module *module, const Graph *graph) {
  Printer p = {.c = c};
  Map kernels = kernels_by_name(c, module);
  print_graph(&p, &kernels, graph);
  return text_string(&p.text);
}

static const char *print_whole(Printer p, const Module *module) {
  Context *c = p.c;
  Map functions = kernels_by_name(c, module);
  print_line(&p, "tenon(version=%d%s)", TEXT_VERSION,
             module->after ? format(c, ", after=\"%s\"", module->after) : "");
  extension_print(c, module, &p.text);
  FOR_EACH (kernel, module->kernels) {
    text_add(c, &p.text, "\n");
    print_kernel_to(&p, kernel);
  }
  if (module->constants.count) text_add(c, &p.text, "\n");
  FOR_EACH (binding, module->constants) print_binding(&p, &functions, binding);
  FOR_EACH (graph, module->graphs) {
    text_add(c, &p.text, "\n");
    print_graph(&p, &functions, graph);
    map_put(c, &functions, graph->name, graph);
  }
  section_print(c, &p.section, &p.text);
  return text_string(&p.text);
}

const char *print_module(Context *c, const Module *module) {
  return print_whole((Printer){.c = c}, module);
}

const char *print_module_into(Context *c, const Module *module, const char *folder) {
  return print_whole((Printer){.c = c, .section.folder = folder}, module);
}

const char *print_module_lending(Context *c, const Module *module, HeldFileList *files) {
  return print_whole((Printer){.c = c, .lent = files}, module);
}

const char *print_module_to_reread(Context *c, const Module *module) {
  HeldFileList files = {0};
  const char *text = print_module_lending(c, module, &files);
  FOR_RANGE (i, files.count) file_hold(c, &files.items[i]);
  return text;
}
