// The C dialect's files, functions and tasks. A parallel loop becomes a function over a
// range of its iterations, which takes whatever it uses of the kernel around it:
//
//   for i in parallel(n):           static void task_loop(float *restrict y, int64_t begin, ...
//       y[i] = ...                  tenon_launch(context, task, &(struct task){y}, n);
#include "emit/c_dialect.h"

#include "emit/launch.h"
#include "ir/instruction.h"
#include "lower/program.h"

// The keys of two locals that the IR has no names for. No name of the IR has a space.
#define C_CONTEXT "the context"
#define C_WORKER "the worker"

Code c_context(Printer *p) {
  const Local *context = printer_find(p, name_of(p->c, C_CONTEXT), false);
  return code_make(p, (Form){DTYPE_ADDRESS, 1}, GRIP_ATOM, "%s", context->name);
}

static bool is_in_task(Printer *p) {
  const Local *worker = map_get(&p->locals, name_of(p->c, C_WORKER));
  return worker && worker->function == p->function;
}

static Code c_worker(Printer *p) {
  Form form = {DTYPE_INDEX, 1};
  if (!is_in_task(p)) return code_make(p, form, GRIP_PREFIX, "(int64_t)0");
  return code_make(p, form, GRIP_ATOM, "%s", printer_find(p, name_of(p->c, C_WORKER), false)->name);
}

static Code c_likely(Printer *p, Code condition) {
  if (c_is_plain(p)) return condition;
  return code_make(p, condition.form, GRIP_ATOM, "__builtin_expect(%s, 1)", condition.text);
}

static Code c_has_failed(Printer *p) {
  return code_call(p, (Form){DTYPE_BOOL, 1}, "tenon_has_failed",
                   LIST_OF(p->c, CodeList, c_context(p)));
}

static const char *c_array_suffix(Printer *p) {
  return c_is_plain(p) ? ""
                       : format(p->c, " __attribute__((aligned(%d)))", p->target->vector_bytes);
}

// Starts the body of a function whose parameters have been declared.
static void function_begin(Printer *p) { PUSH(p->c, p->function->lines, ""); }

static void function_end(Printer *p, const char *head) {
  printer_end_scope(p, 0);
  text_format(p->c, &p->functions, "\n%s {\n", head);
  FOR_EACH (line, p->function->lines) text_add(p->c, &p->functions, line);
  text_add(p->c, &p->functions, "}\n");
}

static const char *parameter_declaration(Printer *p, const Local *local, LocalList captures) {
  bool alone = local->kind == LOCAL_POINTER || local->kind == LOCAL_ARRAY;
  FOR_EACH (other, captures) alone &= other == local || other->root != local->root;
  return code_declaration(p->c, local->type,
                          format(p->c, "%s%s", alone ? "restrict " : "", local->name));
}

// The loop takes its captures as parameters, which is the only place where compilers heed
// `restrict`. Returns the `data` of the launch.
static const char *define_task(Printer *p, const char *task) {
  Context *c = p->c;
  LocalList captures = p->function->captures;
  StringList parameters = {0}, arguments = {0}, names = {0};
  Text fields = {0};
  FOR_EACH (local, captures) {
    PUSH(c, parameters, parameter_declaration(p, local, captures));
    PUSH(c, arguments, format(c, "captured->%s", local->name));
    PUSH(c, names, local->name);
    text_format(c, &fields, "  %s;\n", code_declaration(c, local->type, local->name));
  }
  PUSH(c, parameters, "int64_t begin, int64_t end, int64_t worker");
  PUSH(c, arguments, "begin, end, worker");
  function_end(p, format(c, "static void %s_loop(%s)", task, join(c, parameters, ", ")));

  if (captures.count)
    text_format(c, &p->functions, "\nstruct %s {\n%s};\n", task, text_string(&fields));
  text_format(c, &p->functions,
              "\nstatic void %s(void *data, int64_t begin, int64_t end, int32_t worker) {\n"
              "  %s;\n  %s_loop(%s);\n}\n",
              task,
              captures.count ? format(c, "const struct %s *captured = data", task) : "(void)data",
              task, join(c, arguments, ", "));
  return captures.count ? format(c, "&(struct %s){%s}", task, join(c, names, ", ")) : "NULL";
}

static const char *task_name(Printer *p) {
  for (int number = 1;; number++) {
    const char *name =
        format(p->c, "tenon_%s_task%d", printer_identifier(p->c, p->kernel->name), number);
    if (printer_lacks(p, name)) return name;
  }
}

static void print_parallel(Printer *p, const Stmt *s) {
  if (is_in_task(p)) {
    printer_loop(p, s, NULL, NULL);
    return;
  }
  Function *kernel = p->function;
  p->function = CLONE(p->c, &(Function){.depth = 1});
  printer_declare(p, name_of(p->c, C_WORKER), (Local){LOCAL_VALUE, "int64_t", .name = "worker"});
  function_begin(p);
  printer_loop(p, s, "begin", "end");
  const char *task = task_name(p), *data = define_task(p, task);
  p->function = kernel;
  Code count = printer_expr(p, s->loop.extent);
  printer_line(p, "tenon_launch(%s, %s, %s, %s);", c_context(p).text, task, data, count.text);
}

static void print_prefetch(Printer *p, const Expr *target) {
  if (c_is_plain(p)) return;
  const Expr *offset = buffer_offset(p->c, target->buffer, target->indices);
  printer_line(p, "__builtin_prefetch(%s, 0, 2);", printer_address(p, target->buffer, offset).text);
}

static void c_statement(Printer *p, const Stmt *s) {
  if (s->kind == STMT_PREFETCH) {
    print_prefetch(p, s->prefetch.target);
  } else if (s->kind == STMT_BARRIER) {
    return; // one thread has none to wait for
  } else if (s->kind == STMT_LOOP && p->kernel->on_device) {
    EXPECT(p->c, s->loop.kind == LOOP_THREAD);
    c_launch(p);
  } else if (s->kind == STMT_ALLOCATE) {
    c_allocate_block(p, s->allocate.buffer);
  } else if (s->kind == STMT_INSTRUCTION && instruction_is_hosts(s->instruction.op)) {
    c_block_instruction(p, s);
  } else if (s->kind == STMT_SHUFFLE || s->kind == STMT_INSTRUCTION) {
    fail(p->c, ERROR_UNSUPPORTED, "%s: only a device's threads can work as a warp",
         p->kernel->name);
  } else if (s->kind == STMT_LOOP) {
    if (s->loop.kind == LOOP_THREAD)
      fail(p->c, ERROR_UNSUPPORTED, "%s: the target '%s' has no '%s'; use a parallel loop",
           p->kernel->name, p->target->name, s->loop.thread);
    print_parallel(p, s);
  } else if (!c_has_status(p->c, p->kernel) || is_in_task(p)) {
    fail(p->c, ERROR_UNSUPPORTED, "%s: only the serial code of a host function may assert or call",
         p->kernel->name);
  } else if (s->kind == STMT_CALL) {
    c_call(p, s);
  } else {
    Code broken = printer_expr(p, expr_unary(p->c, EXPR_NOT, s->assertion.condition));
    c_failure(p, broken.text, s->assertion.message, (StringList){0});
  }
}

static const Dialect c_dialect = {
    .reserved =
        " alignas alignof asm auto bool break case char const constexpr continue default do double"
        " else enum extern false float for goto if inline int long nullptr register restrict return"
        " short signed sizeof static static_assert struct switch thread_local true typedef typeof"
        " typeof_unqual union unsigned void volatile while"
        " i386 linux unix offsetof math_errhandling"
        " atan atanf ceil ceilf cos cosf erf erfc erfcf erff exp expf expm1 expm1f fabs fabsf "
        "floor floorf"
        " fmod fmodf log log1p log1pf logf nearbyint nearbyintf pow powf sin sinf sqrt sqrtf tanh"
        " tanhf begin context end worker ",
    .may_leave = "TENON_MAY_LEAVE",
    .type = c_spell_type,
    .literal = c_literal,
    .math = c_spell_math,
    .operate = c_spell,
    .load = c_load,
    .store = c_store,
    .atomic_add = c_atomic_add,
    .likely = c_likely,
    .has_failed = c_has_failed,
    .worker = c_worker,
    .array_suffix = c_array_suffix,
    .statement = c_statement,
};

static void print_function(Printer *p, const Kernel *kernel) {
  Context *c = p->c;
  printer_begin_kernel(p, kernel);
  printer_lacks(p, emit_symbol(c, p->prefix, kernel));
  printer_declare(p, name_of(c, C_CONTEXT),
                  (Local){LOCAL_VALUE, "TenonContext *", .name = "context"});
  FOR_EACH (parameter, kernel->parameters)
    printer_declare(p, parameter.buffer->name, c_parameter(c, kernel, parameter));
  FOR_EACH (size, kernel->sizes)
    printer_declare(p, size.variable->name, (Local){LOCAL_VALUE, .type = "int64_t"});
  StringList parameters = {0};
  FOR_EACH (local, p->function->scope)
    PUSH(c, parameters, parameter_declaration(p, local, (LocalList){0}));

  p->launches = launches_of(c, kernel).items;
  function_begin(p);
  if (kernel->external)
    c_external_body(p);
  else if (kernel_is_transfer(kernel))
    c_copy_body(p);
  else
    printer_statements(p, kernel->body);
  if (c_has_status(c, kernel)) printer_line(p, "return 0;");
  function_end(p, format(c, "TENON_KERNEL %s", c_function_head(c, p->prefix, kernel, parameters)));
}

// A program may well compare an unsigned number with zero, or compare or assign a value to itself.
static const char prologue[] =
    "#ifdef __GNUC__\n"
    "#pragma GCC diagnostic ignored \"-Wtype-limits\"\n"
    "#pragma GCC diagnostic ignored \"-Wtautological-compare\"\n"
    "#define TENON_OUTLINED __attribute__((noinline))\n"
    "#define TENON_KERNEL __attribute__((visibility(\"hidden\"), noinline))\n"
    "#else\n"
    "#define TENON_OUTLINED\n"
    "#define TENON_KERNEL\n"
    "#endif\n"
    "#ifdef __clang__\n"
    "#pragma GCC diagnostic ignored \"-Wself-assign\"\n"
    "#endif\n"
    "#if defined __GNUC__ && !defined __clang__\n"
    "#pragma GCC diagnostic ignored \"-Wmaybe-uninitialized\" // a tile's spare room\n"
    "#pragma GCC diagnostic ignored \"-Wbool-compare\"\n"
    "#define TENON_MAY_LEAVE(label) __asm__ goto(\"\" : : : \"memory\" : label)\n"
    "#else\n"
    "#define TENON_MAY_LEAVE(label) if (0) goto label\n"
    "#endif\n\n";

const char *emit_c_part(Context *c, const Target *target, const char *prefix, KernelList kernels,
                        int begin, int end) {
  Printer p = {c, target, &c_dialect, .prefix = prefix};
  FOR_EACH (kernel, SLICE(kernels, 0, begin)) {
    if (kernel->kind == KERNEL_HOST) p.next_call += program_calls(c, kernel).count;
    p.next_launch += launches_of(c, kernel).count;
  }
  FOR_EACH (kernel, SLICE(kernels, begin, end)) print_function(&p, kernel);
  return format(c, "%s%s%s%s", prologue, text_string(&p.preamble), text_string(&p.helpers),
                text_string(&p.functions));
}

const char *emit_c_anonymous(Context *c, const Target *target, const Kernel *kernel) {
  Printer p = {c, target, &c_dialect, "model", .anonymous = true};
  Kernel nameless = *kernel;
  nameless.name = "self";
  print_function(&p, &nameless);
  return format(c, "%s%s%s%s", text_string(&p.preamble), text_string(&p.helpers),
                text_string(&p.functions),
                kernel->on_device ? device_anonymous(c, target, &nameless) : "");
}

const char *emit_c_functions(Context *c, const Target *target, const char *prefix,
                             const Kernel *kernel) {
  Printer p = {c, target, &c_dialect, .prefix = prefix};
  print_function(&p, kernel);
  return text_string(&p.functions) + 1; // past the blank line that precedes each function
}
