// The file of --schedule: traces for kernels by name, or bare steps for a lone kernel.
#ifndef TENON_DRIVER_SCHEDULE_FILE_H
#define TENON_DRIVER_SCHEDULE_FILE_H

#include "pass/pass.h"

typedef struct ScheduleFile ScheduleFile;

// Gives the module's own kernels their traces at once. Returns the traces that must wait for
// `pass_attach_schedules`, or NULL.
const ScheduleFile *schedule_file_read(const PassContext *context, const char *path,
                                       const Module **module);
// Refuses a module that will not come to that pass.
_Noreturn void schedule_file_refuse_unused(Context *c, const ScheduleFile *file, const char *why);

extern const Pass pass_attach_schedules;

#endif
