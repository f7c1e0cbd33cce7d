// The runtime's locks. A fork waits for them, so that the child finds what they guard whole.
#include "runtime/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t linker_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void tenon_lock(void) { pthread_mutex_lock(&mutex); }

void tenon_unlock(void) { pthread_mutex_unlock(&mutex); }

void tenon_lock_linker(void) { pthread_mutex_lock(&linker_mutex); }

void tenon_unlock_linker(void) { pthread_mutex_unlock(&linker_mutex); }

static void before_fork(void) {
  tenon_lock_linker();
  tenon_lock();
}

static void after_fork_in_parent(void) {
  tenon_unlock();
  tenon_unlock_linker();
}

// A recursive mutex knows its owner by a thread id, which the child does not inherit.
static void after_fork_in_child(void) {
  tenon_unlock();
  linker_mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

// The C library forgets these handlers when the runtime is unloaded.
__attribute__((constructor)) static void guard_forks(void) {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
