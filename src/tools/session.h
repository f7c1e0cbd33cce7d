// A loaded artifact with arrays for its inputs and outputs, to be run, timed or profiled.
#ifndef TENON_TOOLS_SESSION_H
#define TENON_TOOLS_SESSION_H

#include "tools/objects.h"

typedef struct Session {
  TenonModule *module;
  TenonModel *model;
  const TenonSignature *signature;
  const char *device, *device_name; // "cuda:0", and its maker's name for it
  double load_seconds;
  DLTensor *inputs, *outputs;
  bool *sized_by_data; // for each output
} Session;

typedef struct Timing {
  int runs;
  double first, median, min, max; // in seconds; the first run is not one of the others
} Timing;

typedef struct Profile {
  int runs;
  const TenonCallProfile *calls;       // each with its median time
  const TenonCallProfile *typical_run; // the calls of the one run whose time is the median
} Profile;

// `{0}` has the defaults.
typedef struct Opening {
  int threads;
  const char *entry;
  const char *weights; // a file to use in place of the artifact's own
  DLDevice device;
} Opening;

// The context closes it.
Session *session_open(Context *c, const char *path, Opening opening);
// Checks the inputs, and makes room for the outputs.
void session_bind(Context *c, Session *session, DLTensor *inputs);
void session_run(Context *c, Session *session);
NamedArrays session_outputs(Context *c, const Session *session); // of the latest run
const TenonCallProfile *session_profile_once(Context *c, Session *session);

// These two warm up, then measure `repeat` runs or, if that is 0, about a second's worth.
Timing session_time(Context *c, Session *session, int repeat);
Profile session_profile(Context *c, Session *session, int repeat);

#endif
