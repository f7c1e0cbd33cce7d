// From a device's source to a library that is loaded. SHIM_PYTHON, SHIM_TRANSLATOR and SHIM_FOLDER
// are defined when this is built.
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim.h"

void *shim_compile(const char *language, const char *text, ShimWord bytes) {
  ShimWord hash = 14695981039346656037ULL; // FNV-1a
  for (ShimWord i = 0; i < bytes; i++) hash = (hash ^ (unsigned char)text[i]) * 1099511628211ULL;
  char source[4096], library[4096];
  snprintf(source, sizeof source, "%s/%016llx-%d.%s", SHIM_FOLDER, hash, getpid(), language);
  snprintf(library, sizeof library, "%s/%016llx.so", SHIM_FOLDER, hash);
  if (access(library, R_OK)) {
    FILE *file = fopen(source, "w");
    if (!file || fwrite(text, 1, bytes, file) != bytes || fclose(file))
      shim_fail("cannot write %s", source);
    char *words[] = {SHIM_PYTHON, "-IS", SHIM_TRANSLATOR, source, library, NULL};
    pid_t child;
    int status;
    if (posix_spawn(&child, words[0], NULL, NULL, words, environ) ||
        waitpid(child, &status, 0) != child || status)
      shim_fail("%s does not compile", source);
  }
  void *loaded = dlopen(library, RTLD_NOW);
  if (!loaded) shim_fail("%s", dlerror());
  return loaded;
}

const ShimFunction *shim_function(void *library, const char *name) {
  char symbol[1024];
  snprintf(symbol, sizeof symbol, "shim_function_%s", name);
  return dlsym(library, symbol);
}
