// A profile as one HTML page. The files of page/ draw it from a JSON object, in which a model's
// names are strings, and stay so: the script only ever makes text nodes of them.
#include "tools/report.h"

#include <string.h>

#include "driver/listing.h"
#include "tools/json.h"

static const char markup[] = {
#include "embedded/tools/page/profile.html.inc"
};
static const char style[] = {
#include "embedded/tools/page/profile.css.inc"
};
static const char script[] = {
#include "embedded/tools/page/profile.js.inc"
};

static const char *json_kernels(Context *c, const TenonSignature *signature) {
  StringList kernels = {0};
  FOR_EACH (kernel, listing_unpack(c, (Bytes){signature->listing, signature->listing_bytes}))
    PUSH(c, kernels,
         JSON_OBJECT(c, "name", json_string(c, kernel.name), "definition",
                     json_string(c, kernel.definition), "trace", json_string(c, kernel.trace),
                     "source", json_string(c, kernel.source)));
  return json_array(c, kernels);
}

static const char *json_roofs(Context *c, const Roofs *roofs) {
  if (!roofs) return "null";
  return JSON_OBJECT(c, "gflops", json_number(c, roofs->operations / 1e9), "gigabytes",
                     json_number(c, roofs->bytes / 1e9));
}

const char *report_page(Context *c, const Report *report, const char *title, const Roofs *roofs) {
  const char *data =
      JSON_OBJECT(c, "title", json_string(c, title), "runs", json_number(c, report->profile->runs),
                  "roofs", json_roofs(c, roofs), "kernels",
                  json_kernels(c, report->session->signature), "run", report_json(c, report));
  Text page = {0};
  const char *rest = markup;
  // The markup has a $ for each part.
  FOR_EACH (part, LIST_OF(c, StringList, style, data, script)) {
    size_t length = strcspn(rest, "$");
    text_add_bytes(c, &page, rest, length);
    text_add(c, &page, part);
    rest += length + 1;
  }
  text_add(c, &page, rest);
  return text_string(&page);
}
