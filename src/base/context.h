// The context owns everything that one compilation makes: its memory, its open resources and its
// error. Nothing is freed singly, so a failure can jump straight to the public entry point.
#ifndef TENON_BASE_CONTEXT_H
#define TENON_BASE_CONTEXT_H

#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(pattern, first) __attribute__((format(printf, pattern, first)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof(*(array))))

typedef enum ErrorKind {
  ERROR_NONE,
  ERROR_INVALID,     // the input is wrong
  ERROR_UNSUPPORTED, // the input is right, and we cannot handle it
  ERROR_INTERNAL,    // our bug
} ErrorKind;

typedef struct Context {
  struct Chunk *chunks; // the arena
  char *free_space;
  size_t free_size;
  struct Slot *spare_slots[64]; // what hash tables have given back, by the logarithm of its size
  struct Cleanup *cleanups;

  jmp_buf *handler;
  ErrorKind error_kind;
  const char *error;
  const atomic_bool *interrupted; // another thread or a signal handler may set it; or NULL

  // Tables that later folders keep here, so that the compiler has no globals.
  struct Set *names, *expressions, *buffers;
  struct Map *quotations, *held_files;
  const struct OperatorTable *operators;
  struct TenonStrings *strings; // the texts behind the handles of string tensors
  const struct Target *target;  // what a script asks for `max_num_threads`; or NULL
  bool keeps_border_tests;      // a script's sum skips its border, instead of multiplying zeros
} Context;

// Returns NULL when memory is exhausted.
Context *context_create(void);
// Runs the cleanups, last first, and frees the arena.
void context_destroy(Context *c);
// Runs only those that were deferred since `c->cleanups` was `mark`.
void context_release(Context *c, const struct Cleanup *mark);
void context_defer(Context *c, void (*cleanup)(void *), void *resource);

// Zeroed memory, aligned for any scalar, that lives as long as the context.
void *allocate(Context *c, size_t size);
void *allocate_copy(Context *c, const void *source, size_t size);
#define NEW(c, type) ((type *)allocate(c, sizeof(type)))
#define NEW_ARRAY(c, type, count) ((type *)allocate(c, sizeof(type) * (size_t)(count)))
#define CLONE(c, pointer) allocate_copy(c, pointer, sizeof(*(pointer)))

// Runs `action`, and returns false if it failed; `c->error` and `c->error_kind` then say why.
bool attempt(Context *c, void (*action)(Context *, void *), void *data);
// Jumps to the innermost `attempt`.
_Noreturn void fail(Context *c, ErrorKind kind, const char *pattern, ...) PRINTF_LIKE(3, 4);

// Fails if the work has been interrupted. Loops that can take long call it at each step.
static inline void context_poll(Context *c) {
  if (c->interrupted && atomic_load(c->interrupted)) fail(c, ERROR_INVALID, "interrupted");
}

// States what the compiler itself must have ensured.
#define EXPECT(c, condition)                                                                       \
  ((condition) ? (void)0 : fail(c, ERROR_INTERNAL, "%s: expected %s", __func__, #condition))

#endif
