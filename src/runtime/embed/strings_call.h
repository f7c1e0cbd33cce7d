// How an entry that has strings is called. The wrapper of such an artifact includes this file.
#ifndef TENON_RUNTIME_EMBED_STRINGS_CALL_H
#define TENON_RUNTIME_EMBED_STRINGS_CALL_H

#include "runtime/embed/artifact.h"
#include "runtime/embed/builtin.h"
#include "runtime/embed/strings.h"

typedef struct {
  const TenonEntry *entry;
  TenonRun *run; // takes and gives handles
  const TenonStringConstants *constants;
} TenonStringEntry;

// Is the entry's TenonRun, for a caller whose strings are pointers to their text.
TENON_HIDDEN int32_t TENON_TABLE(strings_call)(TenonStringEntry inner, TenonContext *context,
                                               const int64_t *sizes, const void *const *inputs,
                                               void **outputs, int64_t *extents);

#endif
