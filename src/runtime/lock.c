// The runtime's lock. A fork waits for it, so that the child finds it free and the tables whole.
#include "runtime/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void tenon_lock(void) { pthread_mutex_lock(&mutex); }

void tenon_unlock(void) { pthread_mutex_unlock(&mutex); }

// The C library forgets these handlers when the runtime is unloaded.
__attribute__((constructor)) static void guard_forks(void) {
  pthread_atfork(tenon_lock, tenon_unlock, tenon_unlock);
}
