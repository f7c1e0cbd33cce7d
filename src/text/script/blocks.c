// Finds the blocks in a script's plain loop nests.
//
//   for i in range(m):             for i in range(m):
//       for k in range(n):    ->       for k in range(n):
//           y[i] += x[i, k]                with block("y", spatial(vi=i), reduce(vk=k)):
//                                              with init():
//                                                  y[vi] = float32(0)
//                                              y[vi] = y[vi] + x[vi, vk]
#include "ir/polynomial.h"
#include "ir/spell.h"
#include "text/function.h"

typedef struct Script {
  Context *c;
  Namer names; // everything in the kernel
  Namer units; // the loops and blocks so far
  Map is_zero; // the buffers that should hold zeros, and that nothing has touched yet
  StmtList body;
} Script;

// Loops with one statement each and extents that do not depend on each other, and what they hold.
typedef struct Nest {
  StmtList loops, body;
  ExprList variables, extents;
} Nest;

static Nest nest_of(Context *c, const Stmt *s) {
  Nest nest = {.body = stmt_list(c, s)};
  while (nest.body.count == 1 && (s = nest.body.items[0])->kind == STMT_LOOP &&
         !expr_uses_any(c, s->loop.extent, nest.variables)) {
    PUSH(c, nest.loops, s);
    PUSH(c, nest.variables, s->loop.variable);
    PUSH(c, nest.extents, s->loop.extent);
    nest.body = s->loop.body;
  }
  return nest;
}

// The element that an iteration stores, if it stores one and reads no other of that buffer.
static const Expr *only_target(Context *c, StmtList body) {
  if (!body.count || LAST(body)->kind != STMT_STORE) return NULL;
  FOR_EACH (s, SLICE(body, 0, body.count - 1))
    if (s->kind != STMT_LET) return NULL;
  const Expr *target = LAST(body)->store.target;
  if (target->lanes > 1) return NULL;
  FOR_EACH (read, stmts_reads(c, body))
    if (read->buffer == target->buffer && read != target) return NULL;
  return target;
}

// Finds the loops that tell the stored elements apart: each index may move with one of its own.
static bool find_spatial(Context *c, const Nest *nest, const Expr *target, ExprList *spatial) {
  FOR_EACH (s, nest->body)
    if (s->kind == STMT_LET && exprs_use(c, target->indices, s->let.variable)) return false;
  FOR_EACH (index, target->indices) {
    if (index->holds & HOLDS_LOAD) return false;
    FOR_EACH (variable, nest->variables) {
      const Expr *slope, *rest;
      if (!expr_uses(c, index, variable)) continue;
      if (!polynomial_linear(c, index, variable, &slope, &rest) || !expr_is_constant(slope) ||
          expr_uses_any(c, rest, nest->variables))
        return false;
      PUSH_UNIQUE(c, *spatial, variable);
    }
  }
  return true;
}

static bool covers_buffer(Context *c, const Nest *nest, const Expr *target, ExprList spatial) {
  if (!LISTS_EQUAL(spatial, target->indices)) return false;
  ExprList extents = exprs_substitute(c, spatial, nest->variables, nest->extents);
  return LISTS_EQUAL(extents, target->buffer->shape);
}

static Axis axis_for(Script *script, const Nest *nest, const Expr *loop, bool reduces) {
  Context *c = script->c;
  Name name = namer_fresh(c, &script->names, format(c, "v%s", spell_identifier(c, loop->name)));
  const Expr *extent = expr_substitute(c, loop, nest->variables, nest->extents);
  return (Axis){expr_index_variable(c, name), extent, loop, reduces};
}

static void add_zeros(Script *script, const Buffer *buffer) {
  Context *c = script->c;
  if (!map_get(&script->is_zero, buffer)) return;
  map_put(c, &script->is_zero, buffer, NULL);
  Block block = {.name = namer_fresh(c, &script->names, format(c, "%s_zero", buffer->name))};
  ExprList indices = {0};
  FOR_EACH (extent, buffer->shape) {
    PUSH(c, indices, expr_index_variable(c, namer_fresh(c, &script->names, "z")));
    PUSH(c, block.axes, (Axis){.variable = LAST(indices), .extent = extent});
  }
  const Expr *zero = expr_integer(c, buffer->type, 0);
  block.body = stmt_list(c, stmt_store(c, expr_load(c, buffer, indices), zero));
  PUSH(c, script->body, block_nest(c, block));
}

// The lets and the store of `body`, reading `value` where they read `target`.
static StmtList with_old_value(Context *c, StmtList body, const Expr *target, const Expr *value) {
  StmtList changed = {0};
  FOR_EACH (s, SLICE(body, 0, body.count - 1))
    PUSH(c, changed, stmt_let(c, s->let.variable, expr_replace(c, s->let.value, target, value)));
  PUSH(c, changed, stmt_store(c, target, expr_replace(c, LAST(body)->store.value, target, value)));
  return changed;
}

// The nest around a block, or NULL if it is not of that form.
static const Stmt *plain_block(Script *script, const Stmt *s) {
  Context *c = script->c;
  Nest nest = nest_of(c, s);
  const Expr *target = only_target(c, nest.body);
  ExprList spatial = {0}, loops = {0}, variables = {0};
  if (!target || !find_spatial(c, &nest, target, &spatial)) return NULL;
  ExprList reads = stmts_reads(c, nest.body);
  bool reduces = spatial.count < nest.loops.count, accumulates = CONTAINS(reads, target);
  if (reduces && !accumulates) return NULL;

  Block block = {.name = namer_fresh(c, &script->units, target->buffer->name), .body = nest.body};
  if (map_get(&script->is_zero, target->buffer) && covers_buffer(c, &nest, target, spatial)) {
    map_put(c, &script->is_zero, target->buffer, NULL);
    const Expr *zero = expr_integer(c, target->type, 0);
    if (reduces) {
      block.init = stmt_list(c, stmt_store(c, target, zero));
    } else if (accumulates) {
      block.body = with_old_value(c, block.body, target, zero);
    }
  }
  FOR_EACH (loop, spatial) PUSH(c, block.axes, axis_for(script, &nest, loop, false));
  FOR_EACH (loop, nest.variables)
    if (!CONTAINS(spatial, loop)) PUSH(c, block.axes, axis_for(script, &nest, loop, true));
  FOR_EACH (axis, block.axes) {
    PUSH(c, loops, axis.binding);
    PUSH(c, variables, axis.variable);
  }
  block.init = stmts_substitute(c, block.init, loops, variables);
  block.body = stmts_substitute(c, block.body, loops, variables);
  s = stmt_block(c, block);
  for (int i = nest.loops.count - 1; i >= 0; i--) {
    Loop loop = nest.loops.items[i]->loop;
    loop.body = stmt_list(c, s);
    s = stmt_loop(c, loop);
  }
  return s;
}

static const Stmt *opaque_block(Script *script, const Stmt *s) {
  Context *c = script->c;
  Block block = {.body = stmt_list(c, s), .opaque = true};
  ExprList writes = stmts_writes(c, block.body);
  block.name = namer_fresh(c, &script->units, writes.count ? LAST(writes)->buffer->name : "nest");
  return stmt_block(c, block);
}

// Scripts reuse `i` from nest to nest, but a trace must be able to tell the loops apart.
static StmtList rename_loop(Context *c, const Facts *facts, const Stmt *s, void *data) {
  (void)facts;
  Script *script = data;
  if (s->kind != STMT_LOOP) return stmt_list(c, s);
  Loop loop = s->loop;
  if (namer_fresh(c, &script->units, loop.variable->name) == loop.variable->name)
    return stmt_list(c, s);
  loop.variable = expr_index_variable(c, namer_fresh(c, &script->names, loop.variable->name));
  namer_reserve(c, &script->units, loop.variable->name);
  loop.body = stmts_substitute(c, loop.body, LIST_OF(c, ExprList, s->loop.variable),
                               LIST_OF(c, ExprList, loop.variable));
  return stmt_list(c, stmt_loop(c, loop));
}

StmtList script_blocks(Context *c, const Kernel *kernel, BufferList zeroed) {
  Script script = {.c = c, .names = kernel_namer(c, kernel)};
  FOR_EACH (buffer, zeroed) map_put(c, &script.is_zero, buffer, buffer);
  FOR_EACH (s, stmts_transform(c, NULL, kernel->body, rename_loop, &script)) {
    bool is_nest = s->kind == STMT_LOOP || s->kind == STMT_STORE || s->kind == STMT_IF;
    if (is_nest && !stmts_find(c, stmt_list(c, s), STMT_BLOCK).count) {
      const Stmt *plain = plain_block(&script, s);
      s = plain ? plain : opaque_block(&script, s);
    }
    FOR_EACH (access, stmts_find_exprs(c, stmt_list(c, s), EXPR_LOAD))
      add_zeros(&script, access->buffer);
    PUSH(c, script.body, s);
  }
  FOR_EACH (buffer, zeroed) add_zeros(&script, buffer);
  return script.body;
}
