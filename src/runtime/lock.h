// The runtime's two locks.
#ifndef TENON_RUNTIME_LOCK_H
#define TENON_RUNTIME_LOCK_H

#include "runtime/embed/artifact.h"

// Guards the registry and the modules' imports. Nothing of a user's, such as a finaliser, may run
// under it.
TENON_HIDDEN void tenon_lock(void);
TENON_HIDDEN void tenon_unlock(void);

// Held around dlopen and dlclose. The dynamic linker has a lock of its own, but a fork does not
// wait for that one, and ThreadSanitizer cannot see it. A library's constructor may take both.
TENON_HIDDEN void tenon_lock_linker(void);
TENON_HIDDEN void tenon_unlock_linker(void);

#endif
