// The message of each thread's latest failure. It hangs from a pthread key, because _Thread_local
// would make every artifact depend on the dynamic linker's own library.
#include <stdarg.h>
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

static char *error_buffer(void) {
  pthread_once(&error_once, create_error_key);
  if (!error_key_exists) return NULL;
  char *buffer = pthread_getspecific(error_key);
  if (buffer) return buffer;
  buffer = calloc(1, TENON_ERROR_CAPACITY);
  if (!pthread_setspecific(error_key, buffer)) return buffer;
  free(buffer);
  return NULL;
}

int32_t tenon_error_set(const char *format, ...) {
  char message[TENON_ERROR_CAPACITY]; // an argument may be the previous message
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  char *buffer = error_buffer();
  if (buffer) memcpy(buffer, message, strlen(message) + 1);
  return 1;
}

const char *tenon_error_get(void) {
  const char *buffer = error_buffer();
  return buffer ? buffer : "out of memory";
}

void tenon_phrase_add(TenonPhrase *phrase, const char *format, ...) {
  size_t length = strlen(phrase->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(phrase->text + length, sizeof phrase->text - length, format, arguments);
  va_end(arguments);
}
