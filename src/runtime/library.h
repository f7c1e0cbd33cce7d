// Opens an artifact's file and finds its description.
#ifndef TENON_RUNTIME_LIBRARY_H
#define TENON_RUNTIME_LIBRARY_H

#include "runtime/embed/artifact.h"
#include "tenon/status.h"

typedef struct {
  void *handle;
  const TenonArtifact *first;    // as the library gives it
  const TenonArtifact *artifact; // that, or the fallback that suits this CPU
} TenonLibrary;

// Leaves the message of a failure for tenon_last_error.
TENON_HIDDEN TenonStatus tenon_library_open(const char *path, TenonLibrary *library);
TENON_HIDDEN void tenon_library_close(TenonLibrary *library);

#endif
