// What this machine's processors can do, and how many of them the process may use. This file is
// built for the baseline CPU, so that it can refuse an artifact whose kernels would crash.
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/embed/host.h"

typedef struct {
  const char *name;
#if defined(__x86_64__)
  uint32_t leaf, subleaf, word, bit;
  uint32_t state; // the registers that the system must save, as bits of XCR0
#else
  unsigned long capability;
#endif
} CpuFeature;

#if defined(__x86_64__)
#include <cpuid.h>

enum { EAX, EBX, ECX, EDX };
enum { XMM = 0, YMM = 0x06, ZMM = 0xe6 };

static const CpuFeature cpu_features[] = {
    {"sse", 1, 0, EDX, 25, XMM},           {"sse2", 1, 0, EDX, 26, XMM},
    {"sse3", 1, 0, ECX, 0, XMM},           {"ssse3", 1, 0, ECX, 9, XMM},
    {"sse4.1", 1, 0, ECX, 19, XMM},        {"sse4.2", 1, 0, ECX, 20, XMM},
    {"popcnt", 1, 0, ECX, 23, XMM},        {"movbe", 1, 0, ECX, 22, XMM},
    {"lzcnt", 0x80000001, 0, ECX, 5, XMM}, {"bmi", 7, 0, EBX, 3, XMM},
    {"bmi2", 7, 0, EBX, 8, XMM},           {"avx", 1, 0, ECX, 28, YMM},
    {"fma", 1, 0, ECX, 12, YMM},           {"f16c", 1, 0, ECX, 29, YMM},
    {"avx2", 7, 0, EBX, 5, YMM},           {"avxvnni", 7, 1, EAX, 4, YMM},
    {"avx512f", 7, 0, EBX, 16, ZMM},       {"avx512dq", 7, 0, EBX, 17, ZMM},
    {"avx512cd", 7, 0, EBX, 28, ZMM},      {"avx512bw", 7, 0, EBX, 30, ZMM},
    {"avx512vl", 7, 0, EBX, 31, ZMM},      {"avx512vbmi", 7, 0, ECX, 1, ZMM},
    {"avx512vnni", 7, 0, ECX, 11, ZMM},    {"avx512bf16", 7, 1, EAX, 5, ZMM},
    {"avx512fp16", 7, 0, EDX, 23, ZMM},
};

static uint32_t saved_registers(void) {
  unsigned words[4], low = 0, high = 0;
  if (__get_cpuid(1, &words[EAX], &words[EBX], &words[ECX], &words[EDX]) &&
      words[ECX] & bit_OSXSAVE)
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

static bool cpu_has(const CpuFeature *feature) {
  unsigned words[4];
  return __get_cpuid_count(feature->leaf, feature->subleaf, &words[EAX], &words[EBX], &words[ECX],
                           &words[EDX]) &&
         words[feature->word] >> feature->bit & 1 &&
         (saved_registers() & feature->state) == feature->state;
}
#else
#include <sys/auxv.h>

// The bits of AArch64's AT_HWCAP.
static const CpuFeature cpu_features[] = {
    {"neon", 1UL << 1}, {"fp16", 1UL << 10}, {"dotprod", 1UL << 20}, {"sve", 1UL << 22}};

static bool cpu_has(const CpuFeature *feature) { return getauxval(AT_HWCAP) & feature->capability; }
#endif

static bool cpu_has_named(const char *name, size_t length) {
  for (size_t i = 0; i < sizeof cpu_features / sizeof *cpu_features; i++)
    if (!strncmp(cpu_features[i].name, name, length) && !cpu_features[i].name[length])
      return cpu_has(&cpu_features[i]);
  return false;
}

static TenonPhrase missing_features(const TenonArtifact *artifact) {
  TenonPhrase missing = {""};
  for (const char *name = artifact->cpu_features; *name; name += strspn(name, " ")) {
    size_t length = strcspn(name, " ");
    if (length && !cpu_has_named(name, length))
      tenon_phrase_add(&missing, "%s%.*s", *missing.text ? ", " : "", (int)length, name);
    name += length;
  }
  return missing;
}

TenonPhrase tenon_cpu_targets(const TenonArtifact *artifact) {
  TenonPhrase names = {""};
  for (; artifact; artifact = artifact->fallback)
    tenon_phrase_add(&names, "%s%s", *names.text ? ", " : "", artifact->target);
  return names;
}

// Where there is a choice, TENON_MAX_TARGET rules out whatever comes before the target it names.
static const TenonArtifact *best_allowed(const TenonArtifact *artifact) {
  const char *cap = getenv("TENON_MAX_TARGET");
  if (!artifact->fallback || !cap || !*cap) return artifact;
  for (const TenonArtifact *each = artifact; each; each = each->fallback)
    if (!strcmp(each->target, cap)) return each;
  TenonPhrase names = tenon_cpu_targets(artifact);
  tenon_error_set("TENON_MAX_TARGET is '%s'; set it to one of %s, or unset it", cap, names.text);
  return NULL;
}

const TenonArtifact *tenon_cpu_pick(const TenonArtifact *artifact) {
  for (artifact = best_allowed(artifact); artifact; artifact = artifact->fallback) {
    TenonPhrase missing = missing_features(artifact);
    if (!*missing.text) return artifact;
    if (!artifact->fallback)
      tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                           "this CPU lacks %s, which the model needs; compile it again on this "
                           "machine, or with a --target that this CPU has",
                           missing.text);
  }
  return NULL;
}

// strtoll by its own name, which the headers of glibc 2.38 would change to one that is new.
long long tenon_strtoll(const char *text, char **end, int base) __asm__("strtoll");

// The number at `position` in the first line of a control file, or 0 ("max", or no such file).
static int64_t read_control(const char *group, const char *name, int position) {
  char path[PATH_MAX], line[64];
  if (snprintf(path, sizeof path, "%s/%s", group, name) >= (int)sizeof path) return 0;
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  char *cursor = fgets(line, sizeof line, file);
  fclose(file);
  int64_t number = 0;
  for (int i = 0; cursor && i <= position; i++) number = tenon_strtoll(cursor, &cursor, 10);
  return number;
}

// A quota on any enclosing group applies too. Walking up also finds a container's own group, which
// is mounted at the root although its path is the host's.
static int32_t group_quota(const char *root, const char *path, bool unified, int32_t limit) {
  char group[PATH_MAX];
  if (snprintf(group, sizeof group, "%s%s%s/", root, unified ? "" : "/cpu", path) >=
      (int)sizeof group)
    return limit;
  for (char *slash; (slash = strrchr(group + strlen(root), '/'));) {
    *slash = '\0';
    int64_t quota = read_control(group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0) continue;
    int64_t period = read_control(group, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    if (period > 0 && (quota - 1) / period < limit) limit = (int32_t)((quota - 1) / period + 1);
  }
  return limit;
}

int32_t tenon_cpu_quota(const char *membership, const char *root) {
  int32_t limit = INT32_MAX;
  FILE *file = fopen(membership, "re");
  if (!file) return limit;
  // Lines are "0::/path" under cgroup v2, and "4:cpu,cpuacct:/path" under v1.
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
    if (!path) continue;
    bool unified = !*controllers, limits_cpu = unified;
    while (controllers) limits_cpu |= !strcmp(strsep(&controllers, ","), "cpu");
    if (limits_cpu) limit = group_quota(root, path, unified, limit);
  }
  fclose(file);
  return limit;
}

static int64_t default_threads(void) {
  const char *setting = getenv("TENON_NUM_THREADS");
  if (setting && *setting) {
    char *end;
    int64_t count = tenon_strtoll(setting, &end, 10);
    if (!*end && count > 0) return count;
    tenon_error_set("TENON_NUM_THREADS is '%s'; set it to a number from 1 up, or unset it",
                    setting);
    return 0;
  }
  cpu_set_t allowed;
  int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                 : CPU_COUNT(&allowed);
  int64_t quota = tenon_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  return count < quota ? count : quota;
}

int32_t tenon_cpu_threads(int32_t requested) {
  if (requested < 0) {
    tenon_error_set("cannot use %" PRId32 " threads; ask for 1 or more, or 0 for the default",
                    requested);
    return 0;
  }
  int64_t count = requested ? requested : default_threads();
  return (int32_t)(count < TENON_MAX_THREADS ? count : TENON_MAX_THREADS);
}
