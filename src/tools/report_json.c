// The results of a run, as one JSON object. docs/command-line.md lists its keys.
#include "tools/report.h"

#include <inttypes.h>
#include <math.h>

// The length of the UTF-8 character at `text`, or 0 if there is no valid one.
static int character_length(const unsigned char *text) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*text < 0x80) return 1;
  int length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
  uint32_t code = *text & (0x7f >> length);
  for (int i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= smallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

static const char *json_string(Context *c, const char *string) {
  Text text = {0};
  for (const unsigned char *rest = (const unsigned char *)string; *rest;) {
    int length = character_length(rest);
    if (!length || *rest < ' ')
      text_format(c, &text, "\\u%04x", length ? *rest : 0xfffd);
    else
      text_format(c, &text, "%s%.*s", *rest == '"' || *rest == '\\' ? "\\" : "", length, rest);
    rest += length ? length : 1;
  }
  return format(c, "\"%s\"", text_string(&text));
}

// JSON has no NaN or infinity.
static const char *json_number(Context *c, double number) {
  return isfinite(number) ? format(c, "%.9g", number) : "null";
}

static const char *json_array(Context *c, StringList items) {
  return format(c, "[%s]", join(c, items, ", "));
}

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

static const char *json_tensors(Context *c, const TenonTensorInfo *ports, const DLTensor *arrays,
                                int count, int top) {
  StringList tensors = {0};
  FOR_RANGE (i, count) {
    StringList shape = {0};
    FOR_RANGE (axis, arrays[i].ndim) PUSH(c, shape, format(c, "%" PRId64, arrays[i].shape[axis]));
    PUSH(c, tensors,
         format(c, "{\"name\": %s, \"dtype\": \"%s\", \"shape\": %s%s%s}",
                json_string(c, ports[i].name), tenon_dtype_name(arrays[i].dtype),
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
                "\"bytes\": %.0f, \"gflops\": %s, \"tasks\": %" PRId64 "}",
                json_string(c, call->kernel), json_string(c, call->nodes), call->seconds * 1e3,
                call->operations, call->bytes,
                json_number(c, call->operations / call->seconds / 1e9), call->tasks));
  }
  return json_array(c, rows);
}

const char *report_json(Context *c, const Report *report) {
  const Session *session = report->session;
  const TenonSignature *signature = session->signature;
  const Timing *timing = report->timing;
  Text out = {0};
  text_format(c, &out, "{\"threads\": %d, \"load_ms\": %.6f", tenon_model_threads(session->model),
              session->load_seconds * 1e3);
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
                json_profile(c, report->profile, signature->call_count));
  text_add(c, &out, "}\n");
  return text_string(&out);
}
