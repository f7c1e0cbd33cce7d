// What an artifact says about itself, for `tenon inspect`.
#include "tools/report.h"

#include <inttypes.h>

#include "base/table.h"

static const char *describe_range(Context *c, const TenonSymbolInfo *symbol) {
  if (symbol->max == INT64_MAX) return format(c, "%" PRId64 " or more", symbol->min);
  return format(c, "%" PRId64 " to %" PRId64, symbol->min, symbol->max);
}

static void print_signature(Context *c, Text *out, const TenonSignature *signature) {
  Table table = {.alignment = "lll"};
  FOR_RANGE (i, signature->input_count)
    TABLE_ROW(c, table, "input", signature->inputs[i].name,
              array_port_text(c, &signature->inputs[i]));
  FOR_RANGE (i, signature->output_count)
    TABLE_ROW(c, table, "output", signature->outputs[i].name,
              array_port_text(c, &signature->outputs[i]));
  FOR_RANGE (i, signature->symbol_count)
    TABLE_ROW(c, table, "dimension", signature->symbols[i].name,
              describe_range(c, &signature->symbols[i]));
  table_print(c, out, &table);
}

static int count_kernels(Context *c, const TenonCallProfile *calls, int count) {
  NameList kernels = {0};
  FOR_RANGE (i, count) PUSH_UNIQUE(c, kernels, name_of(c, calls[i].kernel));
  return kernels.count;
}

static void add_costs(Context *c, Table *facts, const Session *session,
                      const TenonCallProfile *calls, int64_t workspace) {
  int count = session->signature->call_count, threads = tenon_model_threads(session->model);
  double operations = 0;
  FOR_RANGE (i, count) operations += calls[i].operations;
  TABLE_ROW(c, *facts, "workspace",
            format(c, "%s on %d thread%s", table_quantity(c, (double)workspace, "B"), threads,
                   threads == 1 ? "" : "s"));
  TABLE_ROW(c, *facts, "arithmetic", table_quantity(c, operations, "FLOP"));
  TABLE_ROW(
      c, *facts, "kernels",
      format(c, "%d, in %d call%s", count_kernels(c, calls, count), count, count == 1 ? "" : "s"));
}

static void print_calls(Context *c, Text *out, const TenonCallProfile *calls, int count) {
  Table table = {.alignment = "rlrrl"};
  TABLE_ROW(c, table, "call", "kernel", "arithmetic", "memory", "nodes");
  FOR_RANGE (i, count)
    TABLE_ROW(c, table, format(c, "%d", i), calls[i].kernel,
              table_quantity(c, calls[i].operations, "FLOP"),
              table_quantity(c, calls[i].bytes, "B"), calls[i].nodes);
  text_add(c, out, "\n");
  table_print(c, out, &table);
}

const char *report_artifact(Context *c, const Session *session, const DLTensor *inputs,
                            bool calls) {
  const TenonSignature *signature = session->signature;
  Table facts = {.alignment = "ll"};
  TABLE_ROW(c, facts, "name", signature->name);
  bool has_choice = !string_equal(signature->target, signature->targets);
  TABLE_ROW(c, facts, "target",
            has_choice ? format(c, "portable: %s", signature->targets) : signature->target);
  if (has_choice) TABLE_ROW(c, facts, "runs here as", signature->target);
  TABLE_ROW(c, facts, "CPU needs", *signature->cpu_features ? signature->cpu_features : "nothing");
  TABLE_ROW(c, facts, "weights", table_quantity(c, (double)signature->weight_bytes, "B"));

  // Sizes that the model refuses spoil only the figures that depend on them.
  TenonCallProfile *costs = NEW_ARRAY(c, TenonCallProfile, signature->call_count);
  int64_t workspace = 0;
  bool measured =
      !tenon_model_workspace_bytes(session->model, inputs, signature->input_count, &workspace) &&
      !tenon_model_describe_calls(session->model, inputs, signature->input_count, costs);
  if (measured)
    add_costs(c, &facts, session, costs, workspace);
  else
    TABLE_ROW(c, facts, "workspace", format(c, "unknown, because %s", tenon_last_error()));

  Text out = {0};
  print_signature(c, &out, signature);
  text_add(c, &out, "\n");
  table_print(c, &out, &facts);
  if (calls && measured) print_calls(c, &out, costs, signature->call_count);
  return text_string(&out);
}
