// Runs a launch, one block at a time, with a fiber for each thread.
//
// A warp runs as far as it can before the next one starts, and so does each of its threads. The
// order changes from one block to the next, so code that lacks a barrier reads poison or stale
// data, and goes wrong every time and not once in a million.
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "shim.h"

enum { MAX_THREADS = 1024, STACK_BYTES = 256 << 10, MAX_ARRAYS = 32, SHARED_OWNER = -1 };

typedef enum { READY, AT_BARRIER, AT_EXCHANGE, FINISHED } State;

typedef struct {
  void *resume[5]; // for __builtin_longjmp, since swapcontext makes a system call
  bool exists;
  State state;
  int site;
  ShimIndex index;
  ShimWord *registers;
  void (*action)(ShimWord **lanes);
} Fiber;

typedef struct {
  int site;
  unsigned bytes;
  ShimWord address;
  void *data;
} SharedArray;

struct ShimPlace shim_place;
static Fiber fibers[MAX_THREADS], scheduler, *current;
static const ShimFunction *running;
static const ShimWord *running_arguments;
static SharedArray arrays[MAX_ARRAYS];
static int array_count;

void shim_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("shim: ", stderr);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  ShimIndex block = shim_place.block, thread = shim_place.thread;
  if (running)
    fprintf(stderr, "; in %s, block (%u, %u, %u), thread (%u, %u, %u)", running->name, block.x,
            block.y, block.z, thread.x, thread.y, thread.z);
  fputs("\n", stderr);
  _exit(98);
}

// Fibers

__attribute__((noinline, noreturn)) static void resume(Fiber *fiber) {
  __builtin_longjmp(fiber->resume, 1);
}

__attribute__((noinline)) static void pause_as(State state, int site) {
  current->state = state;
  current->site = site;
  if (!__builtin_setjmp(current->resume)) resume(&scheduler);
}

static void fiber_main(void) {
  for (;;) {
    shim_ptx_start_thread();
    running->run(running_arguments);
    pause_as(FINISHED, 0);
  }
}

__attribute__((noinline)) static void start(Fiber *fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_size = STACK_BYTES;
  context.uc_stack.ss_sp = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  makecontext(&context, fiber_main, 0);
  fiber->exists = true;
  setcontext(&context);
}

__attribute__((noinline)) static void run_fiber(Fiber *fiber) {
  current = fiber;
  shim_place.thread = fiber->index;
  if (__builtin_setjmp(scheduler.resume)) return;
  if (current->exists) resume(current);
  start(current);
}

// What kernels call

unsigned shim_thread_number(void) { return current - fibers; }

void shim_barrier(int site) { pause_as(AT_BARRIER, site); }

void shim_meet_warp(int site, ShimWord *registers, void (*action)(ShimWord **lanes)) {
  current->registers = registers;
  current->action = action;
  pause_as(AT_EXCHANGE, site);
}

static void exchange(ShimWord **lanes) {
  for (int lane = 0; lane < SHIM_WARP; lane++) lanes[lane][0] = lanes[lanes[lane][2]][1];
}

ShimWord shim_shuffle(int site, ShimWord value, unsigned lane) {
  if (lane >= SHIM_WARP) shim_fail("line %d reads lane %u of a warp", site, lane);
  ShimWord registers[] = {0, value, lane};
  shim_meet_warp(site, registers, exchange);
  return registers[0];
}

void *shim_shared_array(int site, unsigned bytes, unsigned most_in_all) {
  unsigned total = bytes;
  for (int i = 0; i < array_count; total += arrays[i++].bytes)
    if (arrays[i].site == site) return arrays[i].data;
  if (total > most_in_all || array_count == MAX_ARRAYS)
    shim_fail("a block declares %u bytes of shared memory, and may have %u", total, most_in_all);
  ShimWord address = shim_allocate(bytes, SHARED_OWNER);
  arrays[array_count] = (SharedArray){site, bytes, address, shim_resolve(address, 0, SHARED_OWNER)};
  return arrays[array_count++].data;
}

// Scheduling

// The `i`th of `count` things: forwards, backwards, or outwards from the middle.
static ShimWord in_order(ShimWord order, ShimWord i, ShimWord count) {
  if (order % 3 == 2) return i % 2 ? count / 2 - (i + 1) / 2 : count / 2 + i / 2;
  return order % 3 ? count - 1 - i : i;
}

// Whether any of the threads is in that state; then they must all be, and at one line.
static bool all_wait(const Fiber *threads, unsigned count, State state, const char *what) {
  const Fiber *waiting = threads;
  while (waiting < threads + count && waiting->state != state) waiting++;
  if (waiting == threads + count) return false;
  for (const Fiber *other = threads; other < threads + count; other++)
    if (other->state != state || other->site != waiting->site)
      shim_fail("thread %td waits at the %s of line %d, which thread %td does not reach",
                waiting - fibers, what, waiting->site, other - fibers);
  return true;
}

static void run_warp(Fiber *warp, unsigned count, ShimWord order) {
  for (;;) {
    for (unsigned i = 0; i < count; i++) run_fiber(&warp[in_order(order, i, count)]);
    if (!all_wait(warp, count, AT_EXCHANGE, "warp's exchange")) return;
    if (count < SHIM_WARP)
      shim_fail("line %d needs a whole warp, not %u threads", warp->site, count);
    ShimWord *lanes[SHIM_WARP];
    for (unsigned i = 0; i < count; i++) lanes[i] = warp[i].registers;
    warp->action(lanes);
  }
}

static ShimIndex index_in(ShimIndex size, ShimWord number) {
  return (ShimIndex){number % size.x, number / size.x % size.y, number / size.x / size.y};
}

static void run_block(unsigned threads, ShimWord order) {
  for (int i = 0; i < array_count; i++) memset(arrays[i].data, SHIM_POISON, arrays[i].bytes);
  unsigned warps = (threads + SHIM_WARP - 1) / SHIM_WARP;
  do {
    for (unsigned i = 0; i < warps; i++) {
      unsigned first = in_order(order, i, warps) * SHIM_WARP;
      run_warp(&fibers[first], threads - first < SHIM_WARP ? threads - first : SHIM_WARP, order);
    }
  } while (all_wait(fibers, threads, AT_BARRIER, "barrier"));
}

static void on_signal(int number) {
  shim_fail("%s", number == SIGSEGV || number == SIGBUS ? "an access outside any allocation"
                  : number == SIGFPE                    ? "an integer division by zero"
                                     : "a misaligned access, or an index outside a local array");
}

void shim_launch(const ShimFunction *function, ShimIndex grid, ShimIndex block,
                 unsigned shared_bytes, const ShimWord *arguments) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
  static ShimWord launches;
  enum { SIGNALS = sizeof signals / sizeof *signals };
  struct sigaction ours = {.sa_handler = on_signal}, theirs[SIGNALS];
  for (int i = 0; i < SIGNALS; i++) sigaction(signals[i], &ours, &theirs[i]);

  running = function;
  running_arguments = arguments;
  shim_place = (struct ShimPlace){.block_size = block, .grid_size = grid};
  shim_place.shared = shared_bytes ? shim_shared_array(0, shared_bytes, shared_bytes) : NULL;
  shim_place.shared_bytes = shared_bytes;
  unsigned threads = block.x * block.y * block.z;
  for (unsigned i = 0; i < threads; i++) fibers[i].index = index_in(block, i);
  ShimWord blocks = (ShimWord)grid.x * grid.y * grid.z;
  launches++;
  for (ShimWord i = 0; i < blocks; i++) {
    shim_place.block = index_in(grid, in_order(launches, i, blocks));
    run_block(threads, launches + i);
  }
  while (array_count) shim_free(arrays[--array_count].address, SHARED_OWNER);
  running = NULL;

  for (int i = 0; i < SIGNALS; i++) sigaction(signals[i], &theirs[i], NULL);
}
