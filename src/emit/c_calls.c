// How a kernel is declared and called in C, and how a host function fails.
#include "emit/c_dialect.h"
#include "emit/launch.h"

void c_failure(Printer *p, const char *condition, Message message, StringList values) {
  Context *c = p->c;
  FOR_EACH (value, message.values)
    PUSH(c, values, printer_expr(p, expr_cast(c, DTYPE_INDEX, value)).text);
  printer_line(p, "if (%s) return tenon_fail(%s, %s, %s);", condition, c_context(p).text,
               emit_string(c, p->anonymous ? "" : message.text),
               values.count ? format(c, "(const int64_t[]){%s}", join(c, values, ", ")) : "NULL");
}

static bool is_read_only(Parameter parameter) {
  return parameter.role == ROLE_INPUT || parameter.role == ROLE_CONSTANT;
}

static bool is_on_device(const Kernel *kernel, Parameter parameter) {
  return kernel->on_device || parameter.buffer->scope == SCOPE_DEVICE;
}

static const char *parameter_type(Context *c, const Kernel *kernel, Parameter parameter) {
  if (is_on_device(kernel, parameter)) return "TenonAddress";
  return format(c, "%s%s *", is_read_only(parameter) ? "const " : "",
                c_element_type(c, parameter.buffer->type));
}

Local c_parameter(Context *c, const Kernel *kernel, Parameter parameter) {
  return (Local){is_on_device(kernel, parameter) ? LOCAL_ADDRESS : LOCAL_POINTER,
                 parameter_type(c, kernel, parameter), .read_only = is_read_only(parameter)};
}

static StringList parameter_types(Context *c, const Kernel *kernel) {
  StringList types = {0};
  FOR_EACH (parameter, kernel->parameters) PUSH(c, types, parameter_type(c, kernel, parameter));
  FOR_RANGE (i, kernel->sizes.count) PUSH(c, types, "int64_t");
  return types;
}

bool c_has_status(Context *c, const Kernel *kernel) {
  return kernel->kind == KERNEL_HOST ||
         (kernel->on_device && stmts_find(c, kernel->body, STMT_ASSERT).count);
}

static const char *declare_callee(Printer *p, const Kernel *callee) {
  const char *symbol = emit_symbol(p->c, p->prefix, callee);
  if (printer_lacks(p, symbol))
    text_format(p->c, &p->preamble, "TENON_KERNEL %s;\n", emit_prototype(p->c, p->prefix, callee));
  return symbol;
}

// A function that calls the kernel between the two calls of the profiling hook. It leaves a host
// function with one call for each kernel, which matters to the C compiler when there are thousands.
static const char *define_observed(Printer *p, const Kernel *callee) {
  Context *c = p->c;
  const char *symbol = declare_callee(p, callee), *name = format(c, "tenon_call_%s", symbol);
  if (!printer_lacks(p, name)) return name;
  StringList types = parameter_types(c, callee);
  Text parameters = {0}, arguments = {0};
  FOR_RANGE (i, types.count) {
    text_format(c, &parameters, ", %s", code_declaration(c, types.items[i], format(c, "a%d", i)));
    text_format(c, &arguments, ", a%d", i);
  }
  if (kernel_checks_on_device(c, callee)) text_add(c, &arguments, ", call");
  bool fails = c_has_status(c, callee);
  text_format(c, &p->functions,
              "\nTENON_OUTLINED static %s %s(TenonContext *context, int32_t call%s) {\n"
              "  tenon_observe(context, call, 0);\n"
              "  %s%s(context%s);\n"
              "  tenon_observe(context, call, 1);\n%s}\n",
              fails ? "int32_t" : "void", name, text_string(&parameters),
              fails ? "const int32_t status = " : "", symbol, text_string(&arguments),
              fails ? "  return status;\n" : "");
  return name;
}

// Each argument, after a comma.
static const char *print_arguments(Printer *p, const Stmt *s) {
  Context *c = p->c;
  const Kernel *callee = s->call.kernel;
  const Parameter *parameters = callee->parameters.items;
  Text text = {0};
  FOR_RANGE (i, s->call.arguments.count) {
    const Expr *argument = s->call.arguments.items[i];
    Code code = printer_expr(p, argument);
    if (argument->kind == EXPR_ADDRESS && argument->buffer->type != parameters[i].buffer->type &&
        !is_on_device(callee, parameters[i]))
      text_format(c, &text, ", (%s)%s", parameter_type(c, callee, parameters[i]),
                  code_operand(p, code, GRIP_PREFIX));
    else
      text_format(c, &text, ", %s", code.text);
  }
  return text_string(&text);
}

static void print_try(Printer *p, const char *call) {
  if (printer_lacks(p, "TENON_TRY"))
    text_add(p->c, &p->preamble,
             "#define TENON_TRY(call) \\\n  do { const int32_t tenon_status = call;"
             " if (tenon_status) return tenon_status; } while (0)\n");
  printer_line(p, "TENON_TRY(%s);", call);
}

void c_call(Printer *p, const Stmt *s) {
  Context *c = p->c;
  const Kernel *callee = printer_callee(p, s->call.kernel);
  const char *context = c_context(p).text, *arguments = print_arguments(p, s);
  if (callee->kind == KERNEL_HOST) {
    print_try(p, format(c, "%s(%s%s)", declare_callee(p, callee), context, arguments));
    return;
  }
  const char *call =
      format(c, "%s(%s, %d%s)", define_observed(p, callee), context, p->next_call++, arguments);
  if (c_has_status(c, callee))
    print_try(p, call);
  else
    printer_line(p, "%s;", call);
  if (kernel_is_transfer(callee) && kernel_side(callee, 1) == SIDE_HOST)
    printer_line(p, "if (tenon_device_has_failed(context)) return 1;");
  if (callee->external) {
    c_external_failure(p, s);
    return;
  }
  if (!kernel_checks_on_host(c, callee)) return;
  MessageList faults = s->call.site.faults;
  FOR_RANGE (i, faults.count) {
    const char *check = i + 1 < faults.count ? format(c, " && context->failed_check == %d", i) : "";
    c_failure(p, format(c, "context->failed%s", check), faults.items[i],
              LIST_OF(c, StringList, "context->failed_value"));
  }
}

const char *c_function_head(Context *c, const char *prefix, const Kernel *kernel,
                            StringList parameters) {
  if (kernel_checks_on_device(c, kernel)) PUSH(c, parameters, "int32_t " C_CALL_NUMBER);
  return format(c, "%s %s(%s)", c_has_status(c, kernel) ? "int32_t" : "void",
                emit_symbol(c, prefix, kernel), join(c, parameters, ", "));
}

const char *emit_prototype(Context *c, const char *prefix, const Kernel *kernel) {
  StringList types = LIST_OF(c, StringList, "TenonContext *");
  APPEND(c, types, parameter_types(c, kernel));
  return c_function_head(c, prefix, kernel, types);
}
