// Describes a model. What the file says comes first, and is shown even if the model is unsupported;
// the arithmetic and the memory are then those of the program that it compiles to.
#include <inttypes.h>

#include "base/integer.h"
#include "base/table.h"
#include "driver/host_work.h"
#include "driver/job.h"
#include "ir/spell.h"
#include "lower/storage.h"

typedef struct Reading {
  const Job *job;
  ModelSummary summary;
  Passage passage;
} Reading;

static void read_model(Context *c, void *data) {
  Reading *reading = data;
  (void)c;
  reading->passage = job_start(reading->job, &reading->summary);
}

static void say_table(const Job *job, const Table *table, const char *before) {
  Text text = {0};
  text_add(job->c, &text, before);
  table_print(job->c, &text, table);
  if (table->cells.count) job_say(job, text_string(&text));
}

static void say_signature(const Job *job, const ModelSummary *summary, SymbolList symbols) {
  Context *c = job->c;
  Table table = {.alignment = "lll"};
  FOR_EACH (port, summary->inputs) TABLE_ROW(c, table, "input", port.name, port.type);
  FOR_EACH (port, summary->outputs) TABLE_ROW(c, table, "output", port.name, port.type);
  FOR_EACH (symbol, symbols)
    TABLE_ROW(c, table, "dimension", symbol_label(symbol),
              symbol.high == INT64_MAX
                  ? format(c, "%" PRId64 " or more", symbol.low)
                  : format(c, "%" PRId64 " to %" PRId64, symbol.low, symbol.high));
  say_table(job, &table, "");
}

static void say_contents(const Job *job, const ModelSummary *summary, bool with_values) {
  Context *c = job->c;
  Table operators = {.alignment = "lr"}, values = {.alignment = "ll"};
  TABLE_ROW(c, operators, "operator", "nodes");
  FOR_EACH (each, summary->operators)
    TABLE_ROW(c, operators, each.name, format(c, "%d", each.count));
  if (summary->operators.count) say_table(job, &operators, "\n");
  TABLE_ROW(c, values, "value", "type");
  FOR_EACH (value, summary->values) TABLE_ROW(c, values, value.name, value.type);
  if (with_values) say_table(job, &values, "\n");
}

// A formula is shown as one while it is short enough to read.
static const char *amount(Context *c, const Expr *e, const char *unit, SymbolList symbols) {
  enum { MAX_FORMULA_NODES = 25, EXAMPLE_SIZE = 128 };
  if (expr_is_constant(e)) return table_quantity(c, (double)e->constant.integer, unit);
  if (e->size <= MAX_FORMULA_NODES) return format(c, "%s %s", spell_expr(c, e), unit);
  if (!symbols.count) return "depends on the data";
  StringList sizes = {0};
  FOR_EACH (symbol, symbols) {
    bool is_first = symbol.variable == symbols.items[0].variable;
    if (!expr_uses(c, e, symbol.variable)) continue;
    int64_t size = integer_min(integer_max(is_first ? 1 : EXAMPLE_SIZE, symbol.low), symbol.high);
    e = expr_replace(c, e, symbol.variable, expr_index(c, size));
    PUSH(c, sizes, format(c, "%s=%" PRId64, symbol_label(symbol), size));
  }
  return format(c, "%s at %s; --dim gives other sizes", amount(c, e, unit, (SymbolList){0}),
                join(c, sizes, ", "));
}

static SymbolList all_symbols(Context *c, const Program *program) {
  SymbolList symbols = program->graph->symbols;
  APPEND(c, symbols, program->read);
  return symbols;
}

static void add_device_memory(Context *c, Table *facts, const Program *program) {
  SymbolList symbols = program->graph->symbols;
  const Expr *workspace = program->device_workspace_bytes;
  const Expr *all = expr_add(c, workspace, program_device_port_bytes(c, program));
  TABLE_ROW(c, *facts, "device workspace", amount(c, workspace, "B", symbols));
  TABLE_ROW(c, *facts, "device memory in all",
            amount(c, expr_offset(c, all, program->weight_bytes), "B", symbols));
}

static Table host_work(Context *c, const Program *program) {
  Table table = {.alignment = "lll"};
  FOR_EACH (caller, program->kernels)
    FOR_EACH (s, program_calls(c, caller)) {
      const Kernel *kernel = s->call.kernel;
      const char *bytes = "";
      if (kernel_is_transfer(kernel)) {
        const Type *copied = type_of_buffer(c, kernel->parameters.items[0].buffer);
        bytes = amount(c, storage_size(c, NULL, copied), "B", all_symbols(c, program));
      }
      host_work_row(c, &table, host_work_kind(kernel), kernel->name,
                    join(c, s->call.site.origins, ", "), kernel->on_host ? kernel->on_host : "",
                    bytes);
    }
  return table;
}

static void add_costs(Context *c, Table *facts, const Program *program, bool has_device) {
  const Expr *one = expr_index(c, 1);
  int kernels = 0, calls = 0;
  FOR_EACH (kernel, program->kernels) {
    kernels += kernel->kind == KERNEL_COMPUTE;
    calls += program_calls(c, kernel).count;
  }
  Work work = program_work(c, program);
  SymbolList symbols = all_symbols(c, program);
  const Expr *workspace =
      expr_replace(c, program->workspace_bytes, symbol_workers(c).variable, one);
  TABLE_ROW(c, *facts, "compiled weights", table_quantity(c, (double)program->weight_bytes, "B"));
  TABLE_ROW(c, *facts, "workspace, 1 thread", amount(c, workspace, "B", symbols));
  if (program->read.count)
    TABLE_ROW(c, *facts, "sizes from data",
              format(c, "%s; their memory is allocated as they are read",
                     spell_exprs(c, symbols_variables(c, program->read))));
  if (has_device) add_device_memory(c, facts, program);
  TABLE_ROW(
      c, *facts, "arithmetic",
      format(c, "%s%s", amount(c, work.operations, "FLOP", symbols),
             work.per_iteration ? ", with one iteration of each loop that the data ends" : ""));
  TABLE_ROW(c, *facts, "kernels",
            format(c, "%d, in %d call%s", kernels, calls, calls == 1 ? "" : "s"));
  if (program->externals.count)
    TABLE_ROW(c, *facts, "external functions", join(c, program->externals, ", "));
}

void job_inspect(const Job *job, bool values) {
  Context *c = job->c;
  Reading reading = {.job = job};
  bool supported = attempt(c, read_model, &reading);
  ErrorKind kind = c->error_kind;
  const char *error = c->error;
  const ModelSummary *summary = &reading.summary;
  if (summary->format) {
    say_signature(job, summary,
                  supported ? LAST(reading.passage.progress.module->graphs)->symbols
                            : (SymbolList){0});
    say_contents(job, summary, values);
    Table facts = {.alignment = "ll"}, elsewhere = {.alignment = "lll"};
    TABLE_ROW(c, facts, "format", summary->format);
    TABLE_ROW(c, facts, "weights", table_quantity(c, (double)summary->weight_bytes, "B"));
    if (supported) {
      Program program = program_of(c, job_lower(job, reading.passage, NULL).module);
      add_costs(c, &facts, &program, job->target->device);
      elsewhere = host_work(c, &program);
    }
    say_table(job, &facts, "\n");
    say_table(job, &elsewhere, "\n");
  }
  if (!supported) fail(c, kind, "%s", error);
}
