// A device's source: one function for each launch, which is one thread's program.
//
//   for b in bind("blockIdx.x", n):          __kernel void f(... y, ... x) {
//       for t in bind("threadIdx.x", 64):      const int b = (int)get_group_id(0);
//           y[64*b + t] = x[t]                 const int t = (int)get_local_id(0); ...
#include "emit/device_dialect.h"

#include "emit/alignment.h"

static const char *expand(Printer *p, const char *pattern, const char *keys, StringList texts) {
  return string_expand(p->c, pattern, keys, texts);
}

void device_shared_array(Printer *p, const char *type, const char *name, int64_t count,
                         int64_t offset) {
  (void)offset;
  printer_line(p, "%s%s %s[%d] __attribute__((aligned(%d)));", p->language->spaces[SCOPE_SHARED],
               type, name, (int)count, WIDEST_ACCESS);
}

static void print_bound_loop(Printer *p, const Stmt *s) {
  Context *c = p->c;
  const Loop *loop = &s->loop;
  int axis = launch_axis(loop);
  const char *pattern =
      launch_counts_blocks(loop) ? p->language->block_index : p->language->thread_index;
  StringList axes = LIST_OF(c, StringList, format(c, "%d", axis), format(c, "%c", 'x' + axis));
  Code index = {expand(p, pattern, "AX", axes), GRIP_ATOM, form_of(loop->variable), NULL};
  printer_let(p, loop->variable, code_convert(p, index.form, index));
  p->facts = stmt_facts_inside(c, p->facts, s, 0);
  printer_statements(p, loop->body);
}

static void print_shuffle(Printer *p, const Stmt *s) {
  Context *c = p->c;
  Code value = printer_expr(p, s->shuffle.value);
  if (value.constant) value = code_convert(p, value.form, value);
  StringList operands =
      LIST_OF(c, StringList, value.text, format(c, "%d", (int)s->shuffle.mask->constant.integer));
  value.text = helper_builtin(p, "shuffle_xor", value.form, NULL, operands);
  EXPECT(c, value.text);
  printer_let(p, s->shuffle.variable, value);
}

static void device_statement(Printer *p, const Stmt *s) {
  if (s->kind == STMT_LOOP && s->loop.kind == LOOP_THREAD)
    print_bound_loop(p, s);
  else if (s->kind == STMT_BARRIER)
    printer_line(p, "%s;", p->language->barrier);
  else if (s->kind == STMT_SHUFFLE)
    print_shuffle(p, s);
  else if (s->kind == STMT_INSTRUCTION)
    cuda_instruction(p, s);
  else // A shared buffer is declared already, and a GPU's other threads hide what a prefetch would.
    EXPECT(p->c, s->kind == STMT_ALLOCATE || s->kind == STMT_PREFETCH);
}

void device_close_loop(Printer *p, const Stmt *s) {
  bool repeats = s->kind == STMT_WHILE || (s->kind == STMT_LOOP && s->loop.kind != LOOP_THREAD);
  if (repeats && p->language->closes_loops &&
      stmts_find(p->c, *stmt_body(s, 0), STMT_BARRIER).count)
    printer_line(p, "%s;", p->language->barrier);
}

static Code device_likely(Printer *p, Code condition) { return (void)p, condition; }

static Code device_has_failed(Printer *p) {
  return code_make(p, (Form){DTYPE_BOOL, 1}, GRIP_ATOM, "tenon_has_failed(tenon_fault)");
}

static Code device_worker(Printer *p) {
  fail(p->c, ERROR_INTERNAL, "%s: a device has no workers", p->kernel->name);
}

static const char *device_array_suffix(Printer *p) { return (void)p, ""; }

static const char *device_math(Printer *p, const char *name, DType type) {
  return p->language->math(p, string_equal(name, "nearbyint") ? "rint" : name, type);
}

static const Dialect device_dialect = {
    .reserved =
        " alignas alignof and and_eq asm auto bitand bitor break case catch class compl concept "
        "const"
        " const_cast consteval constexpr constinit continue decltype default delete do dynamic_cast"
        " else enum explicit export extern false for friend goto if inline mutable namespace new"
        " noexcept not not_eq nullptr operator or or_eq private protected public register"
        " reinterpret_cast requires restrict return signed sizeof static static_assert static_cast"
        " struct switch template this thread_local throw true try typedef typeid typename typeof"
        " union unsigned using virtual void volatile while xor xor_eq"
        " assert errno i386 linux unix offsetof math_errhandling stdin stdout stderr"
        " atan atanf ceil ceilf cos cosf erf erfc erfcf erff exp expf expm1 expm1f fabs fabsf floor"
        " floorf fmod fmodf log log1p log1pf logf pow powf rint rintf sin sinf sqrt sqrtf tanh"
        " tanhf ",
    .reserves = device_reserves,
    .type = device_type,
    .literal = device_literal,
    .math = device_math,
    .operate = device_operate,
    .load = device_load,
    .store = device_store,
    .atomic_add = device_atomic_add,
    .likely = device_likely,
    .has_failed = device_has_failed,
    .worker = device_worker,
    .array_suffix = device_array_suffix,
    .statement = device_statement,
};

// The parameter that a buffer of the host's code lies in.
static const Parameter *root_of(Printer *p, const Launch *launch, const Buffer *buffer) {
  for (int i = launch->around.count; i--;) {
    const Stmt *s = launch->around.items[i];
    if (s->kind == STMT_ALLOCATE && s->allocate.buffer == buffer && s->allocate.address)
      buffer = s->allocate.address->buffer;
  }
  const Parameter *root = kernel_parameter(p->kernel, buffer);
  if (!root)
    fail(p->c, ERROR_INTERNAL, "%s: a launch uses the host's '%s'", p->kernel->name, buffer->name);
  return root;
}

// A compiler takes `restrict` to rule out other threads too, whatever barrier stands between.
static Pointer declare_buffer(Printer *p, const Launch *launch, const Buffer *buffer) {
  const Parameter *root = root_of(p, launch, buffer);
  bool read_only = root->role == ROLE_INPUT || root->role == ROLE_CONSTANT;
  bool is_alone = !stmts_find(p->c, launch->nest->loop.body, STMT_BARRIER).count;
  FOR_EACH (other, launch->buffers)
    is_alone &= other == buffer || root_of(p, launch, other) != root;
  Local draft = {LOCAL_POINTER, printer_pointer_type(p, buffer->type, SCOPE_GLOBAL, read_only),
                 .read_only = read_only, .used = true};
  const Local *local = printer_declare(p, buffer->name, draft);
  return (Pointer){local->type, local->name, read_only || is_alone};
}

// See `scalar_argument` for the host's side.
static void declare_scalar(Printer *p, const Expr *variable, const char *argument) {
  Form form = form_of(variable);
  Form bits = dtype_is_float(form.type) ? c_integer_form(form, CLASS_UNSIGNED) : form;
  Code value = OPERATE(p, EXPR_CAST, bits, (Code){argument, GRIP_ATOM, {DTYPE_INT64, 1}, NULL});
  printer_let(p, variable, bits.type == form.type ? value : OPERATE(p, EXPR_BITCAST, form, value));
}

static const char *print_head(Printer *p, const Launch *launch, const char *name) {
  Context *c = p->c;
  Head head = {.name = name, .launch = launch};
  FOR_EACH (buffer, launch->buffers) PUSH(c, head.buffers, declare_buffer(p, launch, buffer));
  FOR_RANGE (i, launch->scalars.count) PUSH(c, head.scalars, format(c, "tenon_scalar%d", i));
  if (launch->has_checks) {
    if (printer_lacks(p, "tenon_fault")) text_add(c, &p->helpers, p->language->faults);
    const char *type = printer_pointer_type(p, DTYPE_INT64, SCOPE_GLOBAL, false);
    PUSH(c, head.buffers, (Pointer){type, "tenon_fault", false});
    PUSH(c, head.scalars, "tenon_call_number");
  }
  const char *text = p->language->head(p, &head);
  FOR_RANGE (i, launch->scalars.count)
    declare_scalar(p, launch->scalars.items[i], head.scalars.items[i]);
  if (launch->has_checks)
    printer_line(p, "const %s tenon_call = %s;", p->language->types[DTYPE_INT64],
                 LAST(head.scalars));
  return text;
}

// OpenCL wants them in a function's outermost scope.
static void declare_shared(Printer *p, const Launch *launch) {
  int64_t offset = 0;
  FOR_EACH (buffer, launch->shared) {
    Local draft = {LOCAL_POINTER, printer_pointer_type(p, buffer->type, SCOPE_SHARED, false),
                   .scope = SCOPE_SHARED, .used = true};
    int64_t bytes = launch_shared_bytes(p->c, buffer);
    p->language->shared(p, device_type(p, (Form){buffer->type, 1}),
                        printer_declare(p, buffer->name, draft)->name,
                        bytes / dtype_bytes(buffer->type), offset);
    offset += bytes;
  }
}

static const char *print_launch(Printer *p, const Kernel *kernel, const Launch *launch,
                                const char *name, const Map *parameters) {
  Context *c = p->c;
  printer_begin_kernel(p, kernel);
  p->facts = launch->facts;
  if (kernel->is_narrow) p->index = DTYPE_INT32;
  p->alignments = map_copy(c, parameters);
  FOR_EACH (s, launch->around) alignment_learn(c, &p->alignments, s);
  const char *head = print_head(p, launch, name);
  declare_shared(p, launch);
  printer_statements(p, stmt_list(c, launch->nest));
  return format(c, "\n%s {\n%s}\n", head, join(c, p->function->lines, ""));
}

static DeviceSource print_source(Printer *p, KernelList kernels) {
  Context *c = p->c;
  static const DeviceLanguage *const languages[] = {&language_opencl, &language_cuda,
                                                    &language_metal};
  p->dialect = &device_dialect;
  p->language = languages[p->target->gpu->language];
  p->helper_start = p->language->helper;
  p->spaces = p->language->spaces;
  DeviceSource source = {.suffix = p->language->suffix};
  StringList definitions = {0};
  Map parameters = alignment_of_parameters(c, kernels);
  FOR_EACH (kernel, kernels) {
    LaunchList launches = launches_of(c, kernel);
    StringList own = {0};
    FOR_RANGE (i, launches.count) {
      // The number comes first, so that no two kernels' names can meet.
      const char *name = format(c, "%s_launch%d_%s", p->prefix, source.functions.count,
                                printer_identifier(c, kernel->name));
      PUSH(c, source.functions, name);
      PUSH(c, own,
           print_launch(p, kernel, &launches.items[i], name, map_get(&parameters, kernel->name)));
    }
    APPEND(c, definitions, own);
    if (own.count) map_put(c, &source.listings, kernel->name, join(c, own, "") + 1);
  }
  source.text = format(c, "%s%s%s%s", p->language->prologue, text_string(&p->preamble),
                       text_string(&p->helpers), join(c, definitions, ""));
  return source;
}

DeviceSource emit_device(Context *c, const Target *target, const char *prefix, KernelList kernels) {
  return print_source(&(Printer){c, target->device, .prefix = prefix}, kernels);
}

const char *device_anonymous(Context *c, const Target *target, const Kernel *kernel) {
  Printer p = {c, target->device, .prefix = "model", .anonymous = true};
  return print_source(&p, LIST_OF(c, KernelList, kernel)).text;
}
