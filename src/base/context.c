// The arena, deferred cleanups, and failure by `longjmp`.
#include "base/context.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "runtime/embed/strings.h"

enum { CHUNK_SIZE = 1 << 20, ALIGNMENT = alignof(int64_t) };

typedef struct Chunk {
  struct Chunk *previous;
  alignas(max_align_t) char space[];
} Chunk;

typedef struct Cleanup {
  struct Cleanup *previous;
  void (*run)(void *);
  void *resource;
} Cleanup;

Context *context_create(void) { return calloc(1, sizeof(Context)); }

void context_release(Context *c, const Cleanup *mark) {
  for (; c->cleanups != mark; c->cleanups = c->cleanups->previous)
    c->cleanups->run(c->cleanups->resource);
}

void context_destroy(Context *c) {
  if (!c) return;
  context_release(c, NULL);
  if (c->strings) tenon_strings_clear(c->strings);
  while (c->chunks) {
    Chunk *chunk = c->chunks;
    c->chunks = chunk->previous;
    free(chunk);
  }
  free(c);
}

void context_defer(Context *c, void (*cleanup)(void *), void *resource) {
  Cleanup entry = {c->cleanups, cleanup, resource};
  c->cleanups = CLONE(c, &entry);
}

static _Noreturn void jump(Context *c, ErrorKind kind, const char *message) {
  c->error_kind = kind;
  c->error = message;
  longjmp(*c->handler, 1);
}

static char *add_chunk(Context *c, size_t size) {
  Chunk *chunk = size < SIZE_MAX / 2 ? calloc(1, sizeof(Chunk) + size) : NULL;
  if (!chunk) jump(c, ERROR_UNSUPPORTED, "out of memory");
  chunk->previous = c->chunks;
  c->chunks = chunk;
  return chunk->space;
}

void *allocate(Context *c, size_t size) {
  if (size > CHUNK_SIZE / 8) return add_chunk(c, size);
  size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (size >= c->free_size) {
    c->free_space = add_chunk(c, CHUNK_SIZE);
    c->free_size = CHUNK_SIZE;
  }
  void *memory = c->free_space;
  c->free_space += size;
  c->free_size -= size;
  return memory;
}

void *allocate_copy(Context *c, const void *source, size_t size) {
  void *memory = allocate(c, size);
  return size ? memcpy(memory, source, size) : memory;
}

bool attempt(Context *c, void (*action)(Context *, void *), void *data) {
  jmp_buf here;
  jmp_buf *outer = c->handler;
  c->handler = &here;
  if (setjmp(here)) {
    c->handler = outer;
    return false;
  }
  action(c, data);
  c->handler = outer;
  return true;
}

void fail(Context *c, ErrorKind kind, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *message = format_list(c, pattern, arguments);
  va_end(arguments);
  jump(c, kind, message);
}
