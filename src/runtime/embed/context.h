// All that generated code knows about the program around it. This file is pasted at the top of
// every generated C file, so it stays small and is plain C99.
#ifndef TENON_RUNTIME_EMBED_CONTEXT_H
#define TENON_RUNTIME_EMBED_CONTEXT_H

#include <stddef.h>
#include <stdint.h>

// The weights, the workspace and the allocator's blocks start at multiples of this. The caller's
// inputs and outputs are aligned only to their element type.
#define TENON_ALIGNMENT 64

#ifdef __GNUC__
#define TENON_HELPER static inline __attribute__((unused))
#else
#define TENON_HELPER static inline
#endif

// Does iterations [begin, end) of a parallel loop. Tasks that run at the same time have different
// `worker`s, each below the context's `workers`.
typedef void TenonTask(void *data, int64_t begin, int64_t end, int32_t worker);

// Covers [0, count) with calls of `task`, and returns when all of them have.
typedef void TenonParallelFor(void *threads, TenonTask *task, void *data, int64_t count);

// Hears of a kernel call twice: before it, with no `tasks`, and after it, with the fewest
// iterations that any of its parallel loops had, or 1.
typedef void TenonObserve(void *observer, int32_t call, int64_t tasks);

// An instance's series of random draws, which its calls share.
typedef struct {
  uint64_t seed;
  size_t count; // so far
} TenonDraws;

// One call of a model. Concurrent calls have a context each.
typedef struct TenonContext {
  const unsigned char *weights;
  unsigned char *workspace; // holds whatever an earlier call left

  int32_t workers;
  TenonParallelFor *parallel_for;
  void *threads;

  // These three take `host` first. `allocate` and `lookup` give NULL when they fail.
  void *(*allocate)(void *host, int64_t bytes);
  void (*release)(void *host, void *block);
  void *(*lookup)(void *host, const char *function);
  // Optional, for tenon_hold's large blocks: as the first two, but the memory is kept for later
  // calls.
  void *(*borrow)(void *host, int64_t bytes);
  void (*give_back)(void *host, void *block);
  void *host;
  struct TenonHeld *held; // the latest of tenon_hold's blocks; the caller drops those that are left
  struct TenonStrings *strings; // the texts behind the handles of string tensors; or NULL

  TenonDraws *draws;

  struct TenonDeviceCall *device; // NULL on the CPU
  void *stream;

  TenonObserve *observe; // optional
  void *observer;
  int64_t tasks; // of the call that is being observed

  // The first check that failed inside a kernel, for the host function to turn into an error.
  int32_t failed;
  int32_t failed_check;
  int64_t failed_value;

  char *error;
  size_t error_capacity; // at least 1
  // Optional. Tries to give `error` this capacity, and keeps its text.
  void (*grow_error)(struct TenonContext *context, size_t capacity);
  int32_t error_kind; // what an external function returned when it failed; or 0
} TenonContext;

// What lies before a block that the call holds.
typedef struct TenonHeld {
  struct TenonHeld *earlier, *later;
  int32_t is_borrowed;
} TenonHeld;

// A block from the allocator that cannot outlive the call; or NULL. No task may call these.
TENON_HELPER void *tenon_hold_from(TenonContext *context, int32_t is_borrowed, int64_t bytes) {
  if (bytes < 0 || bytes > INT64_MAX / 2) bytes = INT64_MAX / 2;
  TenonHeld *held = (TenonHeld *)(is_borrowed ? context->borrow : context->allocate)(
      context->host, TENON_ALIGNMENT + bytes);
  if (!held) return NULL;
  held->is_borrowed = is_borrowed;
  held->earlier = context->held;
  held->later = NULL;
  if (context->held) context->held->later = held;
  context->held = held;
  return (char *)held + TENON_ALIGNMENT;
}

TENON_HELPER void *tenon_hold(TenonContext *context, int64_t bytes) {
  return tenon_hold_from(context, context->borrow && bytes >= 1 << 16, bytes);
}

TENON_HELPER void tenon_drop(TenonContext *context, void *block) {
  if (!block) return;
  TenonHeld *held = (TenonHeld *)(void *)((char *)block - TENON_ALIGNMENT);
  if (held->earlier) held->earlier->later = held->later;
  *(held->later ? &held->later->earlier : &context->held) = held->earlier;
  (held->is_borrowed ? context->give_back : context->release)(context->host, held);
}

TENON_HELPER void tenon_launch(TenonContext *context, TenonTask *task, void *data, int64_t count) {
  if (context->observe && (!context->tasks || count < context->tasks)) context->tasks = count;
  if (count > 1 && context->workers > 1)
    context->parallel_for(context->threads, task, data, count);
  else if (count > 0)
    task(data, 0, count, 0);
}

TENON_HELPER void tenon_observe(TenonContext *context, int32_t call, int32_t done) {
  if (!context->observe) return;
  context->observe(context->observer, call, done && !context->tasks ? 1 : context->tasks);
  context->tasks = 0;
}

// Any task may call this. The record may be read once the launch has returned.
TENON_HELPER void tenon_check_failed(TenonContext *context, int32_t check, int64_t value) {
#ifdef __ATOMIC_RELAXED
  if (__atomic_exchange_n(&context->failed, 1, __ATOMIC_RELAXED)) return;
#else
  if (context->failed) return;
  context->failed = 1;
#endif
  context->failed_check = check;
  context->failed_value = value;
}

TENON_HELPER int32_t tenon_has_failed(const TenonContext *context) {
#ifdef __ATOMIC_RELAXED
  return __atomic_load_n(&context->failed, __ATOMIC_RELAXED);
#else
  return context->failed;
#endif
}

TENON_HELPER void tenon_reserve_error(TenonContext *context, size_t capacity) {
  if (capacity > context->error_capacity && context->grow_error)
    context->grow_error(context, capacity);
}

// Sets the error to `text` with the next of `values` in each {}, and returns 1. A literal brace is
// written twice.
TENON_HELPER int32_t tenon_fail(TenonContext *context, const char *text, const int64_t *values) {
  size_t capacity = 1; // an opening brace may stand for 20 digits
  for (const char *each = text; *each; each++) capacity += *each == '{' ? 20 : 1;
  tenon_reserve_error(context, capacity);
  char *out = context->error, *const end = out + context->error_capacity - 1;
  for (; *text && out < end; text++) {
    if (text[0] == '{' && text[1] == '}') {
      const int64_t value = *values++;
      uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
      char digits[20];
      int length = 0;
      for (; rest || !length; rest /= 10) digits[length++] = (char)('0' + rest % 10);
      if (value < 0) *out++ = '-';
      while (length && out < end) *out++ = digits[--length];
      text++;
    } else {
      if ((text[0] == '{' || text[0] == '}') && text[1] == text[0]) text++;
      *out++ = *text;
    }
  }
  *out = '\0';
  return 1;
}

#endif
