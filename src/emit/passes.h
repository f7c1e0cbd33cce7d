// The pass that makes sure that the emitter can print each launch for its device.
#ifndef TENON_EMIT_PASSES_H
#define TENON_EMIT_PASSES_H

#include "pass/pass.h"

extern const Pass pass_check_limits;

#endif
