// Each thread's latest failure. It hangs from a pthread key, because _Thread_local
// would make every artifact depend on the dynamic linker's own library.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/host.h"

static pthread_once_t error_once = PTHREAD_ONCE_INIT;
static pthread_key_t error_key;
static bool error_key_exists;

// The key's destructor is libc's, so a thread may outlive an unloaded artifact.
static void create_error_key(void) { error_key_exists = !pthread_key_create(&error_key, free); }

__attribute__((destructor)) static void delete_error_key(void) {
  if (!error_key_exists) return;
  error_key_exists = false;
  free(pthread_getspecific(error_key));
  pthread_key_delete(error_key);
}

static TenonFailure *latest_failure(void) {
  pthread_once(&error_once, create_error_key);
  return error_key_exists ? pthread_getspecific(error_key) : NULL;
}

// Where memory has run out, an older record is reused to say so, rather than left to mislead.
void tenon_error_write(int32_t kind, const char *start, const char *format, va_list arguments) {
  static const char no_memory[] = "out of memory";
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  size_t kept = strlen(start), room = (length < 0 ? 0 : (size_t)length) + sizeof no_memory;
  TenonFailure *previous = latest_failure(), *failure = calloc(1, sizeof *failure + kept + room);
  if (failure && error_key_exists && !pthread_setspecific(error_key, failure)) {
    failure->kind = kind;
    vsnprintf(mempcpy(failure->text, start, kept), room, format, arguments);
    free(previous);
    return;
  }
  free(failure);
  if (!previous) return;
  previous->kind = TENON_FAILURE_UNSUPPORTED;
  memcpy(previous->text, no_memory, sizeof no_memory);
}

int32_t tenon_error_set(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tenon_error_write(TENON_FAILURE_INVALID, "", format, arguments);
  va_end(arguments);
  return 1;
}

int32_t tenon_error_set_kind(int32_t kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tenon_error_write(kind, "", format, arguments);
  va_end(arguments);
  return 1;
}

int32_t tenon_error_add(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tenon_error_write(tenon_error_kind(), tenon_error_get(), format, arguments);
  va_end(arguments);
  return 1;
}

const char *tenon_error_get(void) {
  const TenonFailure *failure = latest_failure();
  return failure ? failure->text : "";
}

int32_t tenon_error_kind(void) {
  const TenonFailure *failure = latest_failure();
  return failure ? failure->kind : 0;
}

TenonFailure *tenon_error_take(void) {
  TenonFailure *failure = latest_failure();
  if (failure) pthread_setspecific(error_key, NULL);
  return failure;
}

void tenon_phrase_add(TenonPhrase *phrase, const char *format, ...) {
  size_t length = strlen(phrase->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(phrase->text + length, sizeof phrase->text - length, format, arguments);
  va_end(arguments);
}
