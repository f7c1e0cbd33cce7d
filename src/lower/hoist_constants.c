// Moves the work that a kernel does on its constants alone, such as packing its weights, to compile
// time. Each allocation that such work fills becomes a constant of the module.
//
//   def dense(x, w, y):                         def dense_packed(w, w.packed):
//       w.packed = allocate(...)                    for ...: w.packed[...] = w[...]
//       for ...: w.packed[...] = w[...]   =>    w_packed = dense_packed(w)
//       for ...: y[...] += ...                  def dense(x, w.packed, y):
//                                                   for ...: y[...] += ...
#include "ir/spell.h"
#include "lower/passes.h"

// A statement at the top of a kernel or of one of its variants, and the buffers from outside it
// that it uses.
typedef struct Nest {
  const Stmt *stmt;
  BufferList reads, writes;
  bool closed; // it uses no size or outer variable, and cannot fail
} Nest;

typedef LIST(Nest) NestList;

typedef struct Split {
  const Kernel *rest;  // takes the inputs that it still reads, then the result of each maker
  KernelList makers;   // their inputs are among the original's
  BufferList original; // the inputs before the split
} Split;

typedef struct Hoister {
  Map splits;
  Set calls;
} Hoister;

static BufferList buffers_of(Context *c, ExprList accesses, BufferList except) {
  BufferList buffers = {0};
  FOR_EACH (access, accesses)
    if (!CONTAINS(except, access->buffer)) PUSH_UNIQUE(c, buffers, access->buffer);
  return buffers;
}

static NestList find_nests(Context *c, StmtList body, ExprList outer) {
  NestList nests = {0};
  FOR_EACH (s, body) {
    StmtList only = stmt_list(c, s);
    BufferList own = {0};
    FOR_EACH (inner, stmts_find(c, only, STMT_ALLOCATE)) PUSH(c, own, inner->allocate.buffer);
    Nest nest = {s, buffers_of(c, stmts_reads(c, only), own),
                 buffers_of(c, stmts_writes(c, only), own), true};
    if (stmts_find_exprs(c, only, EXPR_CHECKED).count) nest.closed = false;
    FOR_EACH (variable, outer) nest.closed &= !stmts_use(c, only, variable);
    if (stmt_variable(s)) PUSH(c, outer, stmt_variable(s));
    PUSH(c, nests, nest);
  }
  return nests;
}

static bool all_among(BufferList some, BufferList all) {
  FOR_EACH (buffer, some)
    if (!CONTAINS(all, buffer)) return false;
  return true;
}

static bool any_among(BufferList some, BufferList all) {
  FOR_EACH (buffer, some)
    if (CONTAINS(all, buffer)) return true;
  return false;
}

static BufferList without(Context *c, BufferList all, BufferList some) {
  BufferList rest = {0};
  FOR_EACH (buffer, all)
    if (!CONTAINS(some, buffer)) PUSH(c, rest, buffer);
  return rest;
}

static bool has_fixed_size(const Buffer *buffer) {
  FOR_RANGE (i, buffer->shape.count)
    if (!expr_is_constant(buffer->shape.items[i]) || !expr_is_constant(buffer->strides.items[i]))
      return false;
  return true;
}

// Starts from every allocation, and strikes out those that run-time work writes until none is left.
static BufferList find_hoistable(Context *c, const Kernel *kernel, NestList nests) {
  BufferList constants = {0}, hoistable = {0};
  FOR_EACH (parameter, kernel->parameters)
    if (parameter.role == ROLE_CONSTANT) PUSH(c, constants, parameter.buffer);
  FOR_EACH (nest, nests) {
    const Stmt *s = nest.stmt;
    if (s->kind == STMT_ALLOCATE && s->allocate.buffer->scope == SCOPE_GLOBAL &&
        !s->allocate.address && has_fixed_size(s->allocate.buffer))
      PUSH(c, hoistable, s->allocate.buffer);
  }

  for (int before = -1; before != hoistable.count;) {
    before = hoistable.count;
    BufferList seen = {0}; // by run-time work, which must not miss a later change
    FOR_EACH (nest, nests) {
      if (nest.closed && nest.writes.count && all_among(nest.writes, hoistable) &&
          all_among(without(c, nest.reads, constants), hoistable) && !any_among(nest.writes, seen))
        continue;
      hoistable = without(c, hoistable, nest.writes);
      APPEND(c, seen, nest.reads);
    }
  }
  return hoistable;
}

static StmtList make_serial(Context *c, const Facts *facts, const Stmt *s, void *data) {
  (void)facts, (void)data;
  if (s->kind != STMT_LOOP) return stmt_list(c, s);
  Loop plain = {.variable = s->loop.variable, .extent = s->loop.extent, .body = s->loop.body};
  return stmt_list(c, stmt_loop(c, plain));
}

// The kernel that computes `result`, from the nests that lead to it.
static const Kernel *make_maker(Context *c, const Kernel *kernel, NestList nests,
                                const Buffer *result) {
  BufferList needed = LIST_OF(c, BufferList, result);
  bool *taken = NEW_ARRAY(c, bool, nests.count);
  for (int i = nests.count; i--;) {
    if (!(taken[i] = any_among(nests.items[i].writes, needed))) continue;
    APPEND(c, needed, nests.items[i].reads);
    APPEND(c, needed, nests.items[i].writes);
  }
  Kernel maker = {.name = name_of(c, spell_identifier(c, result->name))};
  FOR_EACH (parameter, kernel->parameters)
    if (CONTAINS(needed, parameter.buffer)) PUSH(c, maker.parameters, parameter);
  PUSH(c, maker.parameters, (Parameter){result, ROLE_OUTPUT});
  FOR_RANGE (i, nests.count) {
    const Stmt *s = nests.items[i].stmt;
    if (taken[i] || (s->kind == STMT_ALLOCATE && s->allocate.buffer != result &&
                     CONTAINS(needed, s->allocate.buffer)))
      PUSH(c, maker.body, s);
  }
  maker.name = name_format(c, "make_%s", maker.name);
  maker.body = stmts_transform(c, NULL, maker.body, make_serial, NULL);
  return CLONE(c, &maker);
}

typedef struct Splitter {
  Context *c;
  const Kernel *kernel;
  Namer names;
  KernelList makers;
  ParameterList made; // what the rest of the kernel calls each maker's result
} Splitter;

// The statements without their work on constants. Each branch of a specialised kernel packs its
// own weights; where two pack alike their makers are equal, and the result is stored once.
static StmtList take_work(Splitter *p, StmtList body, ExprList outer, bool in_branch) {
  Context *c = p->c;
  NestList nests = find_nests(c, body, outer);
  BufferList hoistable = find_hoistable(c, p->kernel, nests), read = {0};
  StmtList rest = {0};
  FOR_EACH (nest, nests) {
    const Stmt *s = nest.stmt;
    if (s->kind == STMT_ALLOCATE ? CONTAINS(hoistable, s->allocate.buffer)
                                 : any_among(nest.writes, hoistable))
      continue;
    if (stmt_variable(s)) PUSH(c, outer, stmt_variable(s));
    if (s->kind == STMT_IF && expr_is_pure(s->branch.condition)) {
      StmtList then = take_work(p, s->branch.then, outer, true);
      s = stmt_if(c, s->branch.condition, then, take_work(p, s->branch.otherwise, outer, true));
    }
    PUSH(c, rest, s);
    APPEND(c, read, nest.reads);
  }
  FOR_EACH (buffer, hoistable) {
    if (!CONTAINS(read, buffer)) continue;
    PUSH(c, p->makers, make_maker(c, p->kernel, nests, buffer));
    Buffer draft = *buffer;
    if (in_branch) draft.name = namer_fresh(c, &p->names, draft.name);
    PUSH(c, p->made, (Parameter){buffer_make(c, draft), ROLE_CONSTANT});
    if (in_branch) rest = stmts_replace_buffer(c, rest, buffer, LAST(p->made).buffer);
  }
  return rest;
}

static Split split_kernel(Context *c, const Kernel *kernel) {
  Splitter splitter = {c, kernel, .names = kernel_namer(c, kernel)};
  ExprList sizes = {0};
  FOR_EACH (size, kernel->sizes) PUSH(c, sizes, size.variable);
  Kernel rest = *kernel;
  rest.body = take_work(&splitter, kernel->body, sizes, false);
  Split split = {kernel, splitter.makers, kernel_inputs(c, kernel)};
  if (!split.makers.count) return split;

  BufferList read = buffers_of(c, stmts_reads(c, rest.body), (BufferList){0});
  ParameterList inputs = SLICE(kernel->parameters, 0, split.original.count);
  rest.parameters = (ParameterList){0};
  FOR_EACH (input, inputs)
    if (input.role != ROLE_CONSTANT || CONTAINS(read, input.buffer))
      PUSH(c, rest.parameters, input);
  APPEND(c, rest.parameters, splitter.made);
  APPEND(c, rest.parameters, SLICE(kernel->parameters, inputs.count, kernel->parameters.count));
  split.rest = CLONE(c, &rest);
  return split;
}

// Those of a call's `arguments` that `part` takes too.
static ValueList arguments_for(Context *c, const Split *split, const Kernel *part,
                               ValueList arguments) {
  ValueList taken = {0};
  FOR_RANGE (i, arguments.count)
    if (kernel_parameter(part, split->original.items[i])) PUSH(c, taken, arguments.items[i]);
  return taken;
}

static bool same_call(const void *stored, const void *candidate) {
  const Binding *a = stored, *b = candidate;
  return a->kernel == b->kernel && LISTS_EQUAL(a->arguments, b->arguments);
}

static const Value *call_once(Builder *b, Hoister *h, const Kernel *maker, ValueList arguments) {
  Binding draft = {.kind = BINDING_KERNEL,
                   .constant = true,
                   .arguments = arguments,
                   .kernel = builder_kernel(b, maker)};
  uint64_t hash = hash_pointer(0, draft.kernel);
  FOR_EACH (argument, arguments) hash = hash_pointer(hash, argument);
  const Binding *call = set_find(&h->calls, hash, same_call, &draft);
  if (!call) {
    const char *name = arguments.count
                           ? format(b->c, "%s_packed", arguments.items[0]->name)
                           : spell_identifier(b->c, LAST(maker->parameters).buffer->name);
    draft.results = builder_draft(b, name, NULL, NULL);
    call = builder_add(b, draft);
    set_add(b->c, &h->calls, hash, call);
  }
  return call->results.items[0];
}

static void visit(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Hoister *h = data;
  Binding draft = builder_redraft(b, old);
  if (old->kind == BINDING_KERNEL && kernel_is_generated(old->kernel)) {
    const Split *split = map_get(&h->splits, old->kernel);
    if (!split) {
      Split made = split_kernel(c, old->kernel);
      map_put(c, &h->splits, old->kernel, split = CLONE(c, &made));
    }
    ValueList arguments = arguments_for(c, split, split->rest, draft.arguments);
    FOR_EACH (maker, split->makers)
      PUSH(c, arguments, call_once(b, h, maker, arguments_for(c, split, maker, draft.arguments)));
    draft.arguments = arguments;
    draft.kernel = builder_kernel(b, split->rest);
  }
  builder_add_for(b, old, draft);
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){.visit = visit, .data = NEW(context->c, Hoister)};
}

const Pass pass_hoist_constants = {
    .name = "hoist-constants",
    .summary = "Moves work on constants, such as packing, to compile time",
    .level = 2,
    .on_graphs = rewriter,
};
