// The thread pool. A call holds it from its first launch to its end, and works as worker 0.
//
// A launch cuts the iterations into one contiguous share for each worker, always in the same way,
// so that a worker tends to read what it wrote in the kernel before. Everyone claims chunks of
// their own share and then of the others'. The holder never waits for a worker to arrive, only for
// chunks already claimed, so a worker that is asleep, descheduled or never started costs little.
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "runtime/embed/host.h"

// How long an idle worker spins: through a serial kernel, and across the gap between two calls in
// a loop. After the first few microseconds it yields to any thread that wants its CPU.
enum { SPIN_IN_CALL_NS = 2000000, SPIN_BETWEEN_CALLS_NS = 100000, SPINS_BEFORE_YIELD = 256 };
enum { INVITED_BITS = 16 };

static int32_t invited_workers(uint64_t launch) { return launch & ((1 << INVITED_BITS) - 1); }

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// One turn of a waiting loop. Returns whether it gave up the CPU.
static bool spin(uint32_t *turns) {
  if (++*turns % SPINS_BEFORE_YIELD == 0) return !sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
  return false;
}

// Chunks shrink with what is left of a share: few claims at first, and an even finish.
static void run_shares(TenonPool *pool, int32_t worker, int32_t workers) {
  for (int32_t i = 0; i < workers; i++) {
    TenonWorker *owner = &pool->workers[(worker + i) % workers];
    int64_t begin = atomic_load_explicit(&owner->next, memory_order_relaxed);
    while (begin < owner->end) {
      int64_t left = owner->end - begin, chunk = left / 4 > pool->grain ? left / 4 : pool->grain;
      int64_t end = begin + (chunk < left ? chunk : left);
      if (!atomic_compare_exchange_weak(&owner->next, &begin, end)) continue;
      pool->task(pool->data, begin, end, worker);
      begin = end;
    }
  }
}

// Returns a launch other than `previous` that invites this worker, or 0 when the pool stops.
static uint64_t await_launch(TenonWorker *self, int32_t worker, uint64_t previous) {
  TenonPool *pool = self->pool;
  int64_t idle_since = now_ns();
  bool drowsy = false;
  for (uint32_t turns = 0;;) {
    uint64_t launch = atomic_load(&pool->launch);
    if (launch != previous && worker < invited_workers(launch)) return launch;
    if (atomic_load(&pool->stopping)) return 0;
    if (drowsy) {
      sem_wait(&self->alarm);
      drowsy = false;
      idle_since = now_ns();
    } else if (spin(&turns)) {
      drowsy = now_ns() - idle_since >
               (atomic_load(&pool->holder) ? SPIN_IN_CALL_NS : SPIN_BETWEEN_CALLS_NS);
      // Say so, then look once more: the holder either sees this or has its launch seen.
      if (drowsy) atomic_store(&self->asleep, true);
    }
  }
}

static void *work(void *argument) {
  TenonWorker *self = argument;
  TenonPool *pool = self->pool;
  int32_t worker = (int32_t)(self - pool->workers);
  for (uint64_t launch = 0; (launch = await_launch(self, worker, launch));) {
    // The holder closes a launch and then waits until nobody is inside. So a worker that finds it
    // still open from the inside may use it.
    atomic_fetch_add(&pool->inside, 1);
    if (atomic_load(&pool->launch) == launch) run_shares(pool, worker, invited_workers(launch));
    atomic_fetch_sub(&pool->inside, 1);
  }
  return NULL;
}

static void wake(TenonWorker *worker) {
  if (atomic_load(&worker->asleep) && atomic_exchange(&worker->asleep, false))
    sem_post(&worker->alarm);
}

// Workers block every signal, which leaves the program's handlers on the program's threads.
static void start_workers(TenonPool *pool) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  while (pool->started < pool->granted - 1) {
    TenonWorker *worker = &pool->workers[pool->started + 1];
    worker->pool = pool;
    atomic_store(&worker->asleep, false);
    sem_init(&worker->alarm, 0, 0);
    if (pthread_create(&worker->thread, NULL, work, worker))
      pool->granted = pool->started + 1; // the call goes on with the threads that there are
    else
      pool->started++;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void pool_parallel_for(void *self, TenonTask *task, void *data, int64_t count) {
  TenonPool *pool = self;
  if (pool->started < pool->granted - 1) start_workers(pool);
  int32_t workers = count < pool->granted ? (int32_t)count : pool->granted;
  if (workers < 1) return;

  int64_t share = count / workers, extra = count % workers, begin = 0;
  for (int32_t i = 0; i < workers; i++) {
    atomic_store_explicit(&pool->workers[i].next, begin, memory_order_relaxed);
    pool->workers[i].end = begin += share + (i < extra);
  }
  pool->task = task;
  pool->data = data;
  pool->grain = share / 64 + 1;

  atomic_store(&pool->launch, ++pool->serial << INVITED_BITS | (uint64_t)workers);
  for (int32_t i = 1; i < workers; i++) wake(&pool->workers[i]);
  run_shares(pool, 0, workers);
  atomic_store(&pool->launch, 0);
  for (uint32_t turns = 0; atomic_load(&pool->inside);) spin(&turns);
}

// A forked child inherits the pool's memory but none of its threads, nor any call that held it.
static bool hold(TenonPool *pool) {
  pid_t process = getpid(), holder = atomic_load(&pool->holder);
  if (holder == process || !atomic_compare_exchange_strong(&pool->holder, &holder, process))
    return false;
  if (pool->process != process) {
    pool->process = process;
    pool->started = 0;
    atomic_store(&pool->launch, 0);
    atomic_store(&pool->inside, 0);
    atomic_store(&pool->stopping, false);
  }
  return true;
}

static int32_t pool_acquire(void *self, int32_t wanted) {
  TenonPool *pool = self;
  if (wanted < 2 || !hold(pool)) return 1;
  return pool->granted = wanted < TENON_MAX_THREADS ? wanted : TENON_MAX_THREADS;
}

static void pool_release(void *self) { atomic_store(&((TenonPool *)self)->holder, 0); }

TenonThreads tenon_pool_threads(TenonPool *pool) {
  return (TenonThreads){pool_acquire, pool_parallel_for, pool_release, pool};
}

void tenon_pool_stop(TenonPool *pool) {
  if (!hold(pool)) return;
  atomic_store(&pool->stopping, true);
  for (int32_t i = 1; i <= pool->started; i++) wake(&pool->workers[i]);
  for (; pool->started; pool->started--) {
    pthread_join(pool->workers[pool->started].thread, NULL);
    sem_destroy(&pool->workers[pool->started].alarm);
  }
  atomic_store(&pool->stopping, false);
  pool_release(pool);
}
