// The results of a run, for people.
#include "tools/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/table.h"
#include "ir/spell.h"
#include "tools/string_arrays.h"

static void start_section(Context *c, Text *out) {
  if (out->size) text_add(c, out, "\n");
}

static const char *describe_strings(Context *c, const DLTensor *array) {
  enum { MAX_SHOWN = 4 };
  StringList shown = {0};
  for (int64_t i = 0; i < array_count(array) && i <= MAX_SHOWN; i++)
    PUSH(c, shown, i < MAX_SHOWN ? spell_string(c, array_strings(array)[i]) : "...");
  return shown.count ? join(c, shown, ", ") : "empty";
}

static const char *describe_values(Context *c, const DLTensor *array) {
  if (array_holds_strings(array)) return describe_strings(c, array);
  int64_t count = array_count(array), nans = 0;
  if (count <= 1) return count ? format(c, "%.7g", array_get(array, 0)) : "empty";
  double min = NAN, max = NAN, sum = 0;
  for (int64_t i = 0; i < count; i++) {
    double value = array_get(array, i);
    min = fmin(min, value);
    max = fmax(max, value);
    sum += value;
    nans += value != value;
  }
  return format(c, "min %.6g, max %.6g, %s", min, max,
                nans ? format(c, "%" PRId64 " NaN", nans)
                     : format(c, "mean %.6g", sum / (double)count));
}

static void print_summary(Context *c, Text *out, const Session *session) {
  Table table = {.alignment = "lll"};
  NamedArrays outputs = session_outputs(c, session);
  FOR_RANGE (i, outputs.names.count) {
    const DLTensor *output = &outputs.arrays.items[i];
    TABLE_ROW(c, table, outputs.names.items[i], array_type_text(c, output),
              describe_values(c, output));
  }
  table_print(c, out, &table);
}

Rows report_rows(const DLTensor *output) {
  int64_t elements = array_count(output), count = output->ndim > 1 ? output->shape[0] : 1;
  return elements && !array_holds_strings(output) ? (Rows){count, elements / count} : (Rows){0, 0};
}

static void print_top(Context *c, Text *out, const Session *session, int wanted) {
  Table table = {.alignment = "lrrr"};
  TABLE_ROW(c, table, "output", "rank", "index", "value");
  NamedArrays outputs = session_outputs(c, session);
  FOR_RANGE (i, outputs.names.count) {
    const DLTensor *output = &outputs.arrays.items[i];
    const char *name = outputs.names.items[i];
    Rows rows = report_rows(output);
    for (int64_t row = 0, begin = 0; row < rows.count; row++, begin += rows.length) {
      const char *label = rows.count > 1 ? format(c, "%s[%" PRId64 "]", name, row) : name;
      IntegerList top = array_top(c, output, begin, begin + rows.length, wanted);
      FOR_RANGE (rank, top.count)
        TABLE_ROW(c, table, rank ? "" : label, format(c, "%d", rank + 1),
                  format(c, "%" PRId64, top.items[rank]),
                  format(c, "%.6g", array_get(output, begin + top.items[rank])));
    }
  }
  start_section(c, out);
  table_print(c, out, &table);
}

static int slowest_first(const void *a, const void *b) {
  const TenonCallProfile *const *left = a, *const *right = b;
  if ((*left)->seconds != (*right)->seconds) return (*left)->seconds < (*right)->seconds ? 1 : -1;
  return (*left > *right) - (*left < *right);
}

static const char *billions_a_second(Context *c, double amount, double seconds) {
  return amount > 0 && seconds > 0 ? format(c, "%.1f", amount / seconds / 1e9) : "-";
}

static void add_profile_row(Context *c, Table *table, const char *number,
                            const TenonCallProfile *call, double total_seconds) {
  TABLE_ROW(c, *table, number, call->kernel, format(c, "%.3f", call->seconds * 1e3),
            format(c, "%.1f%%", total_seconds > 0 ? 100 * call->seconds / total_seconds : 0),
            billions_a_second(c, call->operations, call->seconds),
            billions_a_second(c, call->bytes, call->seconds),
            call->tasks ? format(c, "%" PRId64, call->tasks) : "",
            call->runs > 1 ? format(c, "%s (%lld runs)", call->nodes, (long long)call->runs)
                           : call->nodes);
}

static void print_profile(Context *c, Text *out, const TenonCallProfile *calls, int count) {
  TenonCallProfile total = {.kernel = "total", .nodes = ""};
  const TenonCallProfile **order = NEW_ARRAY(c, const TenonCallProfile *, count);
  FOR_RANGE (i, count) {
    order[i] = &calls[i];
    total.seconds += calls[i].seconds;
    total.operations += calls[i].operations;
    total.bytes += calls[i].bytes;
  }
  qsort(order, count, sizeof *order, slowest_first);

  Table table = {.alignment = "rlrrrrrl"};
  TABLE_ROW(c, table, "call", "kernel", "ms", "share", "GFLOP/s", "GB/s", "tasks", "nodes");
  FOR_RANGE (i, count)
    if (order[i]->runs)
      add_profile_row(c, &table, format(c, "%td", order[i] - calls), order[i], total.seconds);
  add_profile_row(c, &table, "", &total, total.seconds);
  start_section(c, out);
  table_print(c, out, &table);
}

static void print_timing(Context *c, Text *out, const Session *session, const Timing *timing) {
  int threads = tenon_model_threads(session->model);
  start_section(c, out);
  const char *place =
      session->signature->device.device_type == kDLCPU
          ? format(c, "%d thread%s", threads, threads == 1 ? "" : "s")
          : format(c, "%s (%s), copies included", session->device, session->device_name);
  text_format(c, out, "median %.3f ms, min %.3f ms, max %.3f ms over %d run%s on %s\n",
              timing->median * 1e3, timing->min * 1e3, timing->max * 1e3, timing->runs,
              timing->runs == 1 ? "" : "s", place);
  text_format(c, out, "load %.3f ms, first run %.3f ms\n", session->load_seconds * 1e3,
              timing->first * 1e3);
}

const char *report_text(Context *c, const Report *report) {
  const Session *session = report->session;
  Text out = {0};
  if (report->summary) print_summary(c, &out, session);
  if (report->top) print_top(c, &out, session, report->top);
  if (report->profile)
    print_profile(c, &out, report->profile->calls, session->signature->call_count);
  if (report->timing) print_timing(c, &out, session, report->timing);
  return text_string(&out);
}
