// The results of a run as JSON: one object, whose keys docs/command-line.md lists, and a trace.
#include "tools/report.h"

#include <inttypes.h>

#include "tools/json.h"

static const char *json_top(Context *c, const DLTensor *output, int wanted) {
  Rows rows = report_rows(output);
  StringList all = {0};
  for (int64_t row = 0, begin = 0; row < rows.count; row++, begin += rows.length) {
    StringList elements = {0};
    FOR_EACH (index, array_top(c, output, begin, begin + rows.length, wanted))
      PUSH(c, elements,
           format(c, "{\"index\": %" PRId64 ", \"value\": %s}", index,
                  json_number(c, array_get(output, begin + index))));
    PUSH(c, all, json_array(c, elements));
  }
  return json_array(c, all);
}

static const char *json_tensors(Context *c, const TenonTensorInfo *ports, const DLTensor *values,
                                int count, int top) {
  NamedArrays all = objects_spread(c, ports, values, count);
  const DLTensor *arrays = all.arrays.items;
  StringList tensors = {0};
  FOR_RANGE (i, all.names.count) {
    StringList shape = {0};
    FOR_RANGE (axis, arrays[i].ndim) PUSH(c, shape, format(c, "%" PRId64, arrays[i].shape[axis]));
    PUSH(c, tensors,
         format(c, "{\"name\": %s, \"dtype\": \"%s\", \"shape\": %s%s%s}",
                json_string(c, all.names.items[i]), tenon_dtype_name(arrays[i].dtype),
                json_array(c, shape), top ? ", \"top\": " : "",
                top ? json_top(c, &arrays[i], top) : ""));
  }
  return json_array(c, tensors);
}

static const char *json_profile(Context *c, const TenonCallProfile *calls, int count) {
  StringList rows = {0};
  FOR_RANGE (i, count) {
    const TenonCallProfile *call = &calls[i];
    PUSH(c, rows,
         format(c,
                "{\"kernel\": %s, \"nodes\": %s, \"ms\": %.6f, \"operations\": %.0f, "
                "\"bytes\": %.0f, \"gflops\": %s, \"tasks\": %" PRId64 ", \"runs\": %" PRId64 "}",
                json_string(c, call->kernel), json_string(c, call->nodes), call->seconds * 1e3,
                call->operations, call->bytes,
                json_number(c, call->operations / call->seconds / 1e9), call->tasks, call->runs));
  }
  return json_array(c, rows);
}

const char *report_json(Context *c, const Report *report) {
  const Session *session = report->session;
  const TenonSignature *signature = session->signature;
  const Timing *timing = report->timing;
  Text out = {0};
  text_format(c, &out, "{\"target\": %s, \"threads\": %d, \"load_ms\": %.6f",
              json_string(c, signature->target), tenon_model_threads(session->model),
              session->load_seconds * 1e3);
  text_format(c, &out, ", \"device\": %s, \"device_name\": %s", json_string(c, session->device),
              json_string(c, session->device_name));
  if (timing)
    text_format(c, &out,
                ", \"median_ms\": %.6f, \"min_ms\": %.6f, \"max_ms\": %.6f, \"first_ms\": %.6f, "
                "\"runs\": %d",
                timing->median * 1e3, timing->min * 1e3, timing->max * 1e3, timing->first * 1e3,
                timing->runs);
  text_format(
      c, &out, ", \"inputs\": %s, \"outputs\": %s",
      json_tensors(c, signature->inputs, session->inputs, signature->input_count, 0),
      json_tensors(c, signature->outputs, session->outputs, signature->output_count, report->top));
  if (report->profile)
    text_format(c, &out, ", \"profile\": %s",
                json_profile(c, report->profile->calls, signature->call_count));
  text_add(c, &out, "}\n");
  return text_string(&out);
}

const char *report_trace(Context *c, const Report *report) {
  const TenonSignature *signature = report->session->signature;
  const char *process = format(c, "%s (%s)", signature->name, signature->target);
  StringList events = {0};
  PUSH(c, events,
       JSON_OBJECT(c, "ph", "\"M\"", "pid", "1", "name", "\"process_name\"", "args",
                   JSON_OBJECT(c, "name", json_string(c, process))));
  FOR_RANGE (i, signature->call_count) {
    const TenonCallProfile *call = &report->profile->typical_run[i];
    if (!call->runs) continue;
    const char *details =
        format(c,
               "{\"call\": %d, \"nodes\": %s, \"operations\": %.0f, \"bytes\": %.0f, "
               "\"tasks\": %" PRId64 "}",
               i, json_string(c, call->nodes), call->operations, call->bytes, call->tasks);
    PUSH(
        c, events,
        format(c,
               "{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": %s, \"ts\": %.3f, \"dur\": %.3f, "
               "\"args\": %s}",
               json_string(c, call->kernel), call->start * 1e6, call->seconds * 1e6, details));
  }
  return format(c, "{\"traceEvents\": [\n%s\n]}\n", join(c, events, ",\n"));
}
