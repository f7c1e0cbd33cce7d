// What glibc 2.28 exported from the libraries that have changed since. libc itself needs no
// stand-in, as long as runtime/embed calls nothing of it that is newer: no `stat`, which came in
// 2.33, and no `strtol` or `scanf`, which the headers of 2.38 rename.
#include "driver/glibc.h"

#include <stdlib.h>
#include <string.h>

typedef struct Exports {
  const char *soname;
  const char *original; // have the first version that glibc had on the processor
  const char *version, *renewed;
} Exports;

// A stand-in hides the real library from the linker, so libm's has whatever a C compiler might
// call in place of what the kernels do.
static const Exports exports[] = {
    {"libm.so.6",
     "acos acosf acosh acoshf asin asinf asinh asinhf atan atanf atan2 atan2f atanh atanhf cbrt "
     "cbrtf ceil ceilf copysign copysignf cos cosf cosh coshf erf erff erfc erfcf exp exp10 exp10f "
     "exp2 expm1 expm1f fabs fabsf floor floorf fma fmaf fmax fmaxf fmin fminf fmod fmodf hypot "
     "hypotf llrint llrintf llround llroundf log log10 log10f log1p log1pf log2 lrint lrintf "
     "lround lroundf nearbyint nearbyintf pow remainder remainderf rint rintf round roundf sin "
     "sinf sincos sincosf sinh sinhf sqrt sqrtf tan tanf tanh tanhf trunc truncf",
     "GLIBC_2.27", "exp2f expf log2f logf powf"},
    {"libpthread.so.0",
     "pthread_create pthread_getspecific pthread_join pthread_key_create pthread_key_delete "
     "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_once "
     "pthread_setspecific pthread_sigmask sem_destroy sem_init sem_post sem_wait",
     NULL, NULL},
    {"libdl.so.2", "dlclose dlerror dlopen dlsym", NULL, NULL},
};

const char glibc_probe[] = "#include <limits.h>\n"
                           "#if defined __GLIBC__ && __GLIBC_MINOR__ > 28 && defined __LP64__\n"
                           "#if defined __x86_64__\n"
                           "first_version GLIBC_2.2.5\n"
                           "#elif defined __aarch64__\n"
                           "first_version GLIBC_2.17\n"
                           "#endif\n"
                           "#endif\n";

static void add_version(Context *c, StandIn *stand_in, const char *version, const char *functions) {
  StringList names = string_split(c, functions, " ");
  Text source = {0};
  FOR_EACH (name, names)
    text_format(c, &source, "__attribute__((visibility(\"default\"))) void %s(void) {}\n", name);
  stand_in->source = format(c, "%s%s", stand_in->source, text_string(&source));
  stand_in->version_script =
      format(c, "%s%s { global: %s;%s };\n", stand_in->version_script, version,
             join(c, names, "; "), *stand_in->version_script ? "" : " local: *;");
}

StandInList glibc_stand_ins(Context *c, const char *probed) {
  StandInList list = {0};
  const char *line = strstr(probed, "first_version ");
  StringList words = string_split(c, line ? line : "", " \n");
  FOR_RANGE (i, words.count > 1 ? COUNT_OF(exports) : 0) {
    StandIn stand_in = {exports[i].soname, "", ""};
    add_version(c, &stand_in, words.items[1], exports[i].original);
    if (exports[i].version) add_version(c, &stand_in, exports[i].version, exports[i].renewed);
    PUSH(c, list, stand_in);
  }
  return list;
}

const char *glibc_needed(Context *c, StringList versions) {
  static const char prefix[] = "GLIBC_2.";
  long newest = -1;
  FOR_EACH (version, versions) {
    if (string_equal(version, "GLIBC_ABI_DT_RELR")) version = "GLIBC_2.36"; // packed relocations
    if (strncmp(version, prefix, strlen(prefix)) != 0) continue;
    long minor = strtol(version + strlen(prefix), NULL, 10);
    if (minor > newest) newest = minor;
  }
  return newest < 0 ? NULL : format(c, "2.%ld", newest);
}
