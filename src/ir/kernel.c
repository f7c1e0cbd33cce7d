// Questions about a whole kernel.
#include "ir/kernel.h"

Symbol symbol_workers(Context *c) {
  return (Symbol){expr_index_variable(c, "workers"), 1, INT64_MAX, NULL};
}

const Expr *symbol_admits(Context *c, Symbol symbol, const Expr *value) {
  const Expr *above = expr_le(c, expr_index(c, symbol.low), value);
  if (symbol.high == INT64_MAX) return above;
  return expr_and(c, above, expr_le(c, value, expr_index(c, symbol.high)));
}

const char *symbol_range_words(Context *c, Symbol symbol) {
  if (symbol.high == INT64_MAX) return format(c, "at least %lld", (long long)symbol.low);
  return format(c, "from %lld to %lld", (long long)symbol.low, (long long)symbol.high);
}

ExprList symbols_variables(Context *c, SymbolList symbols) {
  ExprList variables = {0};
  FOR_EACH (symbol, symbols) PUSH(c, variables, symbol.variable);
  return variables;
}

const Facts *symbols_facts(Context *c, SymbolList symbols) {
  return facts_of_symbols(c, NULL, symbols);
}

const Facts *facts_of_symbols(Context *c, const Facts *facts, SymbolList symbols) {
  FOR_EACH (symbol, symbols)
    facts = facts_range(c, facts, symbol.variable, expr_index(c, symbol.low),
                        symbol.high == INT64_MAX ? NULL : expr_index(c, symbol.high));
  return facts;
}

const Kernel *kernel_with_body(Context *c, const Kernel *kernel, StmtList body) {
  Kernel *copy = CLONE(c, kernel);
  copy->body = body;
  return copy;
}

const Kernel *kernel_close(Context *c, Kernel draft, SymbolList symbols) {
  draft.name = name_of(c, draft.name);
  draft.sizes = (SymbolList){0};
  FOR_EACH (symbol, symbols) {
    bool used = draft.work && expr_uses(c, draft.work, symbol.variable);
    FOR_EACH (parameter, draft.parameters)
      used = used || exprs_use(c, parameter.buffer->shape, symbol.variable) ||
             exprs_use(c, parameter.buffer->strides, symbol.variable);
    symbol.label = NULL;
    if (used || stmts_use(c, draft.body, symbol.variable)) PUSH(c, draft.sizes, symbol);
  }
  return CLONE(c, &draft);
}

static BufferList buffers_in_roles(Context *c, const Kernel *kernel, Role one, Role other) {
  BufferList buffers = {0};
  FOR_EACH (parameter, kernel->parameters)
    if (parameter.role == one || parameter.role == other) PUSH(c, buffers, parameter.buffer);
  return buffers;
}

BufferList kernel_inputs(Context *c, const Kernel *kernel) {
  return buffers_in_roles(c, kernel, ROLE_INPUT, ROLE_CONSTANT);
}

BufferList kernel_outputs(Context *c, const Kernel *kernel) {
  return buffers_in_roles(c, kernel, ROLE_OUTPUT, ROLE_OUTPUT);
}

const Parameter *kernel_parameter(const Kernel *kernel, const Buffer *buffer) {
  FOR_RANGE (i, kernel->parameters.count)
    if (kernel->parameters.items[i].buffer == buffer) return &kernel->parameters.items[i];
  return NULL;
}

Namer kernel_namer(Context *c, const Kernel *kernel) {
  Namer namer = {0};
  FOR_EACH (parameter, kernel->parameters) namer_reserve(c, &namer, parameter.buffer->name);
  FOR_EACH (size, kernel->sizes) namer_reserve(c, &namer, size.variable->name);
  namer_reserve(c, &namer, symbol_workers(c).variable->name);
  stmts_reserve_names(c, kernel->body, &namer);
  return namer;
}

static int64_t count_arithmetic(Context *c, Map *seen, const Expr *e) {
  if (e->kind == EXPR_LOAD || e->type == DTYPE_INDEX || map_get(seen, e)) return 0;
  map_put(c, seen, e, e);
  // A narrow float's conversion is part of its load or store.
  bool moves =
      e->kind == EXPR_CAST && (dtype_is_narrow(e->type) || dtype_is_narrow(e->value->type));
  bool counts = (expr_info(e->kind)->flags & IS_ARITHMETIC) && e->type != DTYPE_BOOL && !moves;
  int64_t count = counts + (e->kind == EXPR_FMA);
  FOR_EACH (operand, expr_operands(e)) count += count_arithmetic(c, seen, operand);
  return count;
}

const Expr *kernel_work(Context *c, const Kernel *kernel) {
  const Expr *work = expr_index(c, 0);
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_BLOCK)) {
    Map seen = {0};
    int64_t each = 0;
    FOR_EACH (part, s->block.body)
      FOR_EACH (e, stmt_expressions(c, part)) each += count_arithmetic(c, &seen, e);
    const Expr *total = expr_index(c, each);
    FOR_EACH (axis, s->block.axes) total = expr_mul(c, total, axis.extent);
    work = expr_add(c, work, total);
  }
  return work;
}

const Stmt *block_nest(Context *c, Block block) {
  block.axes = LIST_COPY(c, block.axes);
  FOR_RANGE (i, block.axes.count) {
    Axis *axis = &block.axes.items[i];
    axis->binding = expr_index_variable(c, format(c, "%s.%s", block.name, axis->variable->name));
  }
  const Stmt *nest = stmt_block(c, block);
  for (int i = block.axes.count - 1; i >= 0; i--) {
    Axis axis = block.axes.items[i];
    nest = stmt_loop(c, (Loop){axis.binding, axis.extent, .body = stmt_list(c, nest)});
  }
  return nest;
}
