// Prints a module: its version, kernels, constants and graphs, so that each precedes its uses.
#include <limits.h>

#include "ir/spell.h"
#include "text/function.h"

static const char *print_type(Context *c, const Type *type, const char *label, bool with_elements) {
  static const char *const words[] = TYPE_WORDS;
  StringList arguments = {0}, parts = {0};
  FOR_EACH (part, type->parts) PUSH(c, parts, print_type(c, part, NULL, true));
  if (type->kind == TYPE_TENSOR)
    PUSH(c, arguments, spell_tensor(c, type->element, type->shape));
  else
    PUSH(c, arguments,
         format(c, "%s[%s]", words[type->kind], parts.count ? join(c, parts, ", ") : "()"));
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

// `kernels` has the names of the module's kernels, which hide operators that give no opset.
static void print_operator(Context *c, const Map *kernels, const Binding *binding,
                           StringList *arguments) {
  const Operator *op = binding->call.op;
  FOR_EACH (attribute, binding->call.attributes) PUSH(c, *arguments, print_attribute(c, attribute));
  if (op != c->operators->find(op->name, INT_MAX) || map_get(kernels, name_of(c, op->name)))
    PUSH(c, *arguments, format(c, "opset=%d", op->since));
}

static void print_binding(Printer *p, const Map *kernels, const Binding *binding) {
  Context *c = p->c;
  StringList arguments = {0}, results = {0};
  FOR_EACH (argument, binding->arguments)
    PUSH(c, arguments, argument ? spell_name(c, argument->name) : "None");
  const char *callee = NULL;
  Site site = binding->site;
  switch (binding->kind) {
  case BINDING_CHECK:
    print_line(p, "assert %s, %s", spell_expr(c, binding->check.condition),
               print_message_text(c, binding->check.message, binding->site));
    return;
  case BINDING_OPERATOR:
    callee = binding->call.op->name;
    site.faults = (MessageList){0}; // they follow from the operator
    print_operator(c, kernels, binding, &arguments);
    break;
  case BINDING_KERNEL: callee = spell_undotted(c, binding->kernel->name); break;
  case BINDING_CALL:
  case BINDING_TUPLE:
  case BINDING_ITEM:
  case BINDING_IF:
  case BINDING_LOOP: fail(c, ERROR_UNSUPPORTED, "this binding has no text");
  case BINDING_STORAGE: callee = "storage"; break;
  case BINDING_VIEW: callee = "view"; break;
  case BINDING_DATA:
    callee = "constant";
    print_data(p, &arguments, binding);
    break;
  }
  print_site(c, &arguments, site);
  const char *call = print_call(c, callee, arguments);
  if (binding->results.count == 1) {
    print_line(p, "%s = %s", print_declaration(c, binding->results.items[0]), call);
    return;
  }
  FOR_EACH (result, binding->results) {
    print_line(p, "%s", print_declaration(c, result));
    PUSH(c, results, spell_name(c, result->name));
  }
  print_line(p, "%s = %s", results.count ? join(c, results, ", ") : "()", call);
}

static void print_graph(Printer *p, const Map *kernels, const Graph *graph) {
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
  FOR_EACH (binding, graph->bindings) print_binding(p, kernels, binding);
  print_line(p, "return %s", outputs.count ? join(c, outputs, ", ") : "()");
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

const char *print_module(Context *c, const Module *module) {
  return print_module_into(c, module, NULL);
}

const char *print_module_into(Context *c, const Module *module, const char *folder) {
  Printer p = {.c = c, .section.folder = folder};
  Map kernels = kernels_by_name(c, module);
  print_line(&p, "tenon(version=%d%s)", TEXT_VERSION,
             module->after ? format(c, ", after=\"%s\"", module->after) : "");
  FOR_EACH (kernel, module->kernels) {
    text_add(c, &p.text, "\n");
    print_kernel_to(&p, kernel);
  }
  if (module->constants.count) text_add(c, &p.text, "\n");
  FOR_EACH (binding, module->constants) print_binding(&p, &kernels, binding);
  FOR_EACH (graph, module->graphs) {
    text_add(c, &p.text, "\n");
    print_graph(&p, &kernels, graph);
  }
  section_print(c, &p.section, &p.text);
  return text_string(&p.text);
}
