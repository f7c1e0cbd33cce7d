// The passes that take a model to its host function, in order.
#ifndef TENON_DRIVER_PIPELINE_H
#define TENON_DRIVER_PIPELINE_H

#include "pass/manager.h"

Pipeline pipeline_standard(Context *c);

// A table of the passes, in order, and one of the configuration keys.
const char *pipeline_describe(Context *c, const Pipeline *pipeline);

#endif
