// The runtime's one lock, which guards the registry and the modules' imports. Nothing of a user's,
// such as a finaliser, may run under it.
#ifndef TENON_RUNTIME_LOCK_H
#define TENON_RUNTIME_LOCK_H

#include "runtime/embed/artifact.h"

TENON_HIDDEN void tenon_lock(void);
TENON_HIDDEN void tenon_unlock(void);

#endif
