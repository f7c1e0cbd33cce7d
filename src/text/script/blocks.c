// Finds the blocks in a script's loops. Each outermost statement is flattened, distributed into
// perfect nests, and restated; if any step fails, it stays as written, in an opaque block. Then the
// nest that gives a reduction its first value becomes that block's init.
//
//   for i in range(m):             for i in range(m):
//       acc = 0.0                      for k in range(n):
//       for k in range(n):    ->           with block("acc", spatial(vi=i), reduce(vk=k)):
//           acc += x[i, k]                     with init(): acc[vi] = float32(0)
//       y[i] = acc / n                         acc[vi] = acc[vi] + x[vi, vk]
//                                  for y.i in range(m):
//                                      with block("y", spatial(vi=y.i)): y[vi] = acc[vi] / n
#include "text/script/blocks.h"

#include <string.h>

#include "ir/block.h"
#include "ir/spell.h"
#include "text/function.h"

typedef struct Script {
  Former f;
  BufferList zeroed; // those that should hold zeros, and that nothing has touched yet
  NestList nests;
  Namer units;        // the loops and blocks
  Map axis_variables; // by the name that they are derived from
} Script;

static void add_zeros(Script *script, const Buffer *buffer) {
  Context *c = script->f.c;
  const Expr *element;
  Nest nest = nest_over(&script->f, buffer, name_format(c, "%s_zero", buffer->name), &element);
  nest.stores = stmt_list(c, stmt_store(c, element, expr_integer(c, buffer->type, 0)));
  PUSH(c, script->nests, nest);
}

// Whether the buffer was waiting for its zeros; it waits no longer.
static bool take_zeroed(Script *script, const Buffer *buffer) {
  FOR_RANGE (i, script->zeroed.count) {
    if (script->zeroed.items[i]->name != buffer->name) continue;
    script->zeroed.items[i] = LAST(script->zeroed);
    script->zeroed.count--;
    return true;
  }
  return false;
}

// What the map `earlier` leaves in each element that `nest` stores as `target`, provided that it
// sets just those elements; or NULL.
static const Expr *value_left(const Former *f, const Nest *earlier, const Nest *nest,
                              const Expr *target) {
  Context *c = f->c;
  Coverage first, second;
  if (earlier->opaque || earlier->stores.count != 1 || nest_reduces(c, earlier) ||
      nest_target(earlier)->buffer != target->buffer ||
      !nest_coverage(f, earlier, nest_target(earlier), &first) ||
      !nest_coverage(f, nest, target, &second) || first.where != second.where ||
      first.variables.count != earlier->loops.count)
    return NULL;
  const Expr *value = earlier->stores.items[0]->store.value;
  if (stmts_disturb(c, nest->stores, value)) return NULL;
  if (nest_target(earlier) == target) return value;
  ExprList settings = exprs_substitute(c, first.values, first.places, target->indices);
  return expr_substitute(c, value, first.variables, simplify_all(c, nest_facts(f, nest), settings));
}

// The same, for the last nest that touches the target's buffer, whose position goes to `at`.
static const Expr *first_value(const Script *script, const Nest *nest, const Expr *target,
                               int *at) {
  Context *c = script->f.c;
  StmtList between = {0};
  for (*at = script->nests.count - 1; *at >= 0; --*at) {
    const Nest *earlier = &script->nests.items[*at];
    StmtList statements = nest_statements(c, earlier);
    if (accesses_of(c, statements, target->buffer).count) {
      const Expr *value = value_left(&script->f, earlier, nest, target);
      return value && !stmts_disturb(c, between, value) ? value : NULL;
    }
    APPEND(c, between, statements);
  }
  return NULL;
}

// Whether the user has said how the loops run, so that they stay as they are.
static bool is_by_hand(const Former *f, const Stmt *s) {
  return (f->kernel->trace ? stmts_have_marks : stmts_are_scheduled)(f->c, stmt_list(f->c, s));
}

// A reduction takes over the maps that give its first values, and any other nest a constant fill.
static void absorb_first_values(Script *script, Nest *nest) {
  Context *c = script->f.c;
  ExprList targets = stmts_writes(c, nest->stores), values = {0};
  IntegerList absorbed = {0};
  bool reduces = nest_reduces(c, nest);
  FOR_EACH (target, targets) {
    int at;
    const Expr *value = first_value(script, nest, target, &at);
    if (!value || (!reduces && !expr_is_constant(value))) return;
    FOR_EACH (loop, script->nests.items[at].loops)
      if (is_by_hand(&script->f, stmt_loop(c, loop))) return;
    PUSH(c, values, value);
    PUSH(c, absorbed, at);
  }
  NestList kept = {0};
  FOR_RANGE (i, script->nests.count)
    if (!CONTAINS(absorbed, i)) PUSH(c, kept, script->nests.items[i]);
  script->nests = kept;
  StmtList stores = {0};
  FOR_RANGE (i, targets.count) {
    const Expr *value = nest->stores.items[i]->store.value;
    value = reduces ? values.items[i] : expr_substitute(c, value, targets, values);
    PUSH(c, stores, stmt_store(c, targets.items[i], value));
  }
  *(reduces ? &nest->init : &nest->stores) = stores;
}

static void add_nest(Script *script, Nest nest) {
  Context *c = script->f.c;
  StmtList statements = nest_statements(c, &nest);
  ExprList uses = stmts_find_exprs(c, statements, EXPR_LOAD);
  APPEND(c, uses, stmts_find_exprs(c, statements, EXPR_ADDRESS));
  FOR_EACH (use, uses)
    if (take_zeroed(script, use->buffer) &&
        !(nest.opaque && stmt_overwrites(&script->f, nest.opaque, use->buffer)))
      add_zeros(script, use->buffer);
  if (!nest.opaque) absorb_first_values(script, &nest);
  PUSH(c, script->nests, nest);
}

static void add_allocations(Script *script, BufferList buffers) {
  Context *c = script->f.c;
  FOR_EACH (buffer, buffers)
    PUSH(c, script->nests, (Nest){.opaque = stmt_allocate(c, buffer, NULL)});
}

// Loops that stay as they are must be one perfect nest already.
static bool add_plain(Script *script, const Stmt *s) {
  Former *f = &script->f;
  Context *c = f->c;
  StmtList flat;
  NestList nests = {0};
  BufferList buffers = {0};
  if (!flatten_statements(f, stmt_list(c, s), &flat) ||
      !distribute_loops(f, flat, &nests, &buffers))
    return false;
  bool by_hand = is_by_hand(f, s);
  if (by_hand && (nests.count != 1 || buffers.count)) return false;
  add_allocations(script, buffers);
  FOR_EACH (nest, nests) {
    BufferList staged = {0};
    NestList restated = by_hand ? nests : restate_nest(f, nest, &staged);
    add_allocations(script, staged);
    FOR_EACH (part, restated) add_nest(script, part);
  }
  return true;
}

static void add_statements(Script *script, StmtList list) {
  Context *c = script->f.c;
  bool aliases = stmts_find_exprs(c, list, EXPR_ADDRESS).count;
  while (list.count) {
    const Stmt *s = list.items[0];
    list = SLICE(list, 1, list.count);
    if (s->kind == STMT_LET &&
        (expr_is_pure(s->let.value) ||
         !stmts_use(c, stmts_find(c, list, STMT_ALLOCATE), s->let.variable))) {
      StmtList scalar = {0};
      list = flatten_let(c, s, list, &scalar);
      add_statements(script, scalar);
    } else if (s->kind == STMT_LET || s->kind == STMT_ALLOCATE || aliases ||
               !add_plain(script, s)) {
      add_nest(script, (Nest){.opaque = s});
    }
  }
}

static const Stmt *opaque_block(Script *script, const Stmt *s) {
  Context *c = script->f.c;
  Block block = {.body = stmt_list(c, s), .opaque = true};
  if (s->kind == STMT_ALLOCATE || stmt_variable(s) || stmts_find(c, block.body, STMT_BLOCK).count)
    return s;
  ExprList writes = stmts_writes(c, block.body);
  block.name = namer_fresh(c, &script->units, writes.count ? LAST(writes)->buffer->name : "nest");
  return stmt_block(c, block);
}

// The variable of loop `i`, and of its copy `y.i`, is `vi`.
static const Expr *axis_variable(Script *script, Name loop, ExprList taken) {
  Context *c = script->f.c;
  const char *dot = strrchr(loop, '.');
  Name wish = name_format(c, "v%s", spell_identifier(c, dot ? dot + 1 : loop));
  const Expr *variable = map_get(&script->axis_variables, wish);
  if (!variable || CONTAINS(taken, variable))
    variable = expr_index_variable(c, namer_fresh(c, &script->f.names, wish));
  map_put(c, &script->axis_variables, wish, variable);
  return variable;
}

// Of the nests that have a copy of a loop, the first of the deepest keeps its name.
static bool keeps_name(const Script *script, const Nest *nest, const Expr *loop) {
  FOR_RANGE (i, script->nests.count) {
    const Nest *other = &script->nests.items[i];
    if (other->loops.count + (other < nest) > nest->loops.count &&
        CONTAINS(nest_variables(script->f.c, other), loop))
      return false;
  }
  return true;
}

static const Stmt *plain_block(Script *script, const Nest *nest) {
  Context *c = script->f.c;
  Name wish = nest->name ? nest->name : nest_target(nest)->buffer->name;
  Block block = {.name = namer_fresh(c, &script->units, wish)};
  LoopList loops = LIST_COPY(c, nest->loops);
  ExprList from = nest_variables(c, nest), to = {0};
  FOR_RANGE (i, loops.count) {
    Name name = from.items[i]->name;
    PUSH(c, to, axis_variable(script, name, to));
    if (keeps_name(script, nest, from.items[i])) continue;
    name = namer_fresh(c, &script->f.names, format(c, "%s.%s", block.name, name));
    loops.items[i].variable = expr_index_variable(c, name);
  }
  Coverage coverage;
  EXPECT(c, nest_coverage(&script->f, nest, nest_target(nest), &coverage));
  ExprList order = coverage.variables;
  FOR_EACH (variable, from) PUSH_UNIQUE(c, order, variable);
  FOR_EACH (variable, order) {
    int at = INDEX_OF(from, variable);
    EXPECT(c, at >= 0 && to.items);
    PUSH(c, block.axes,
         (Axis){to.items[at], loops.items[at].extent, loops.items[at].variable,
                nest_reduces_over(c, nest, nest->loops.items[at])});
  }
  block.init = stmts_substitute(c, nest->init, from, to);
  block.body = stmts_share(c, stmts_substitute(c, nest->stores, from, to), &script->f.names, "t");
  const Stmt *s = stmt_block(c, block);
  for (int i = loops.count - 1; i >= 0; i--) {
    loops.items[i].body = stmt_list(c, s);
    s = stmt_loop(c, loops.items[i]);
  }
  return s;
}

StmtList script_blocks(Context *c, const Kernel *kernel, BufferList zeroed) {
  Script script = {{c, kernel, kernel_facts(c, kernel), kernel_namer(c, kernel)},
                   .zeroed = LIST_COPY(c, zeroed)};
  StmtList body = tidy_scopes(&script.f, kernel->body), blocks = {0};
  FOR_EACH (s, stmts_find(c, body, STMT_LOOP))
    namer_reserve(c, &script.units, s->loop.variable->name);
  FOR_EACH (s, stmts_find(c, body, STMT_BLOCK)) namer_reserve(c, &script.units, s->block.name);
  add_statements(&script, body);
  FOR_EACH (output, kernel_outputs(c, kernel))
    if (take_zeroed(&script, output)) add_zeros(&script, output);
  FOR_RANGE (i, script.nests.count) {
    const Nest *nest = &script.nests.items[i];
    PUSH(c, blocks,
         nest->opaque ? opaque_block(&script, nest->opaque) : plain_block(&script, nest));
  }
  return blocks;
}
