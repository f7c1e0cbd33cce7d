// What `tenon run` and `tenon inspect` say about an artifact.
#ifndef TENON_TOOLS_REPORT_H
#define TENON_TOOLS_REPORT_H

#include "tools/inputs.h"
#include "tools/roofs.h"
#include "tools/session.h"

// The results of a session, and which of them to report.
typedef struct Report {
  const Session *session;
  bool summary; // each output's range and mean
  int top;      // how many of each row's largest elements, or 0
  const Timing *timing;
  const Profile *profile;
} Report;

const char *report_text(Context *c, const Report *report);
const char *report_json(Context *c, const Report *report);
// These two need a profile. One run in the Trace Event format of Chrome and Perfetto:
const char *report_trace(Context *c, const Report *report);
// An HTML page that needs no other file. `roofs` may be NULL.
const char *report_page(Context *c, const Report *report, const char *title, const Roofs *roofs);

typedef struct ArtifactQuery {
  InputRequest sizes;
  int threads;
  bool lists_calls;
} ArtifactQuery;

// What a library or an archive needs, and each entry's signature, arithmetic and memory. `notes`
// gets the sizes that had to be assumed.
const char *report_artifact(Context *c, const char *path, const ArtifactQuery *query,
                            StringList *notes);

// The top elements are found in each row of an output: each entry of the first axis, which is the
// batch, or the whole of a vector.
typedef struct Rows {
  int64_t count, length;
} Rows;

Rows report_rows(const DLTensor *output);

#endif
