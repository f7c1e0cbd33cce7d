// Scheduling is two passes, so that the trace in between is all that passes from one to the other.
#ifndef TENON_SCHEDULE_PASSES_H
#define TENON_SCHEDULE_PASSES_H

#include "pass/pass.h"

extern const Pass pass_choose_schedules; // gives each kernel without a trace the default rules' one
extern const Pass pass_choose_launches;  // gives a device's kernels the plain one, at any level
extern const Pass pass_apply_schedules;

#endif
