// Reads the ways of naming a target: ours, `native`, `portable`, and TVM's.
//
//   x86-64-v3      llvm -mcpu=haswell      {"kind": "llvm", "mcpu": "haswell"}
//
// Any of them takes the size of the second-level cache: `aarch64 -l2-cache=256K`. A GPU takes the
// options of gpus.c, and those of its host: `cuda -arch=sm_90 -host=aarch64`.
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "target/table.h"

#define BLANKS " \t\r\n"

// LLVM's names for processors, and for the features that decide a row; the least able row first.
static const struct {
  const char *target, *processors, *features;
} families[] = {
    {"x86-64-v2",
     "x86-64-v2 nehalem corei7 westmere sandybridge corei7-avx ivybridge core-avx-i silvermont "
     "goldmont goldmont-plus tremont btver2 bdver1 bdver2 bdver3",
     "+sse4.2 +avx"},
    {"x86-64-v3",
     "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake arrowlake "
     "lunarlake sierraforest knl knm bdver4 znver1 znver2 znver3",
     "+avx2"},
    {"x86-64-v4", "x86-64-v4 skylake-avx512 skx cannonlake", "+avx512f +avx512bw"},
    {"x86-64-v4-vnni",
     "cascadelake cooperlake icelake-client icelake-server tigerlake rocketlake sapphirerapids "
     "emeraldrapids graniterapids znver4 znver5",
     "+avx512vnni"},
    {"aarch64", "cortex-a53 cortex-a57 cortex-a72 cortex-a73 carmel", "+neon"},
    {"aarch64-dotprod",
     "cortex-a55 cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-x1 neoverse-n1 neoverse-n2 "
     "neoverse-v1 neoverse-v2 apple-m1 apple-m2 apple-m3 apple-m4",
     "+dotprod"},
};

static bool has_word(Context *c, const char *words, const char *word) {
  return CONTAINS(string_split(c, words, " "), name_of(c, word));
}

static const char *native_name(void) {
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
  if (!(HAS("sse4.2") && HAS("popcnt"))) return "c";
  if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))) return "x86-64-v2";
  if (!(HAS("avx512f") && HAS("avx512vl") && HAS("avx512bw") && HAS("avx512dq")))
    return "x86-64-v3";
  return HAS("avx512vnni") ? "x86-64-v4-vnni" : "x86-64-v4";
#elif defined(__aarch64__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? "aarch64-dotprod" : "aarch64";
#else
  return "c";
#endif
}

static const Target *target_native(Context *c) {
  Target *target = CLONE(c, target_named(c, native_name()));
#ifdef _SC_LEVEL2_CACHE_SIZE
  long level1 = sysconf(_SC_LEVEL1_DCACHE_SIZE), level2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (level1 > 0) target->level1_bytes = level1;
  if (level2 > 0) target->level2_bytes = level2;
#endif
  return target;
}

static const Target *target_portable(Context *c) {
  const Target *best = NULL;
  FOR_EACH (name, LIST_OF(c, StringList, "x86-64-v2", "x86-64-v3", "x86-64-v4")) {
    Target *target = CLONE(c, target_named(c, name));
    target->fallback = best;
    best = target;
  }
  return best;
}

// NAME-generic gets the schedules of NAME, in vector code that any CPU can run. NULL for any other
// word.
static const Target *target_generic(Context *c, const char *word) {
  const char *dash = strrchr(word, '-');
  if (!dash || !string_equal(dash, "-generic")) return NULL;
  const Target *model = target_named(c, name_of_bytes(c, word, dash - word));
  if (!model) return NULL;
  Target *target = CLONE(c, model);
  target->name = word;
  target->architecture = NULL;
  target->builtins = (BuiltinList){0};
  target->features = target->baseline_flags = (StringList){0};
  target->compiler_flags = target_named(c, "c")->compiler_flags;
  PUSH(c, target->compiler_flags, "-Wno-psabi");
  return target;
}

// The host does little, so it asks little of the CPU.
static const Target *target_host(Context *c) {
  const char *native = native_name();
  return target_named(c, strstr(native, "x86-64")    ? "x86-64-v2"
                         : strstr(native, "aarch64") ? "aarch64"
                                                     : native);
}

static const Target *target_of_word(Context *c, const char *word) {
  if (string_equal(word, "native")) return target_native(c);
  if (string_equal(word, "portable")) return target_portable(c);
  const Target *target = target_named(c, word);
  return target ? target : target_generic(c, word);
}

static _Noreturn void refuse(Context *c, const char *text, const char *reason) {
  fail(c, ERROR_INVALID,
       "cannot compile for the target '%s': %s; use native, portable, %s, %s, or TVM's "
       "spelling of one, such as 'llvm -mcpu=haswell'",
       text, reason, join(c, target_names(c), ", "), join(c, gpu_names(c), ", "));
}

// What a TVM target says, in either of its forms.
typedef struct Request {
  const char *kind, *host, *processor, *triple, *cache;
  StringList features;
  SettingList gpu;
} Request;

// Whether the object that `text` opens closes, with its strings and lists, just where `text` ends.
static bool is_whole_object(Context *c, const char *text) {
  LIST(char) closers = {0};
  for (text += strspn(text, BLANKS); *text; text++) {
    bool in_string = closers.count && strchr("\"'", LAST(closers));
    if (closers.count && *text == LAST(closers))
      closers.count--;
    else if (!in_string && strchr("{[\"'", *text))
      PUSH(c, closers, *text == '{' ? '}' : *text == '[' ? ']' : *text);
    if (!closers.count) return !text[1 + strspn(text + 1, BLANKS)];
  }
  return false;
}

// Takes a value of the option `key`. False if that option has all that it can take.
static bool request_take(Context *c, Request *request, const char *key, const char *value) {
  // In JSON a host has a kind of its own, which may come before the GPU's.
  if (string_equal(key, "kind") && request->kind && !request->host) {
    bool is_gpu = gpu_exists(value);
    if (!is_gpu && !gpu_exists(request->kind)) return false;
    request->host = is_gpu ? request->kind : value;
    if (is_gpu) request->kind = value;
    return true;
  }
  const char **field = string_equal(key, "kind")       ? &request->kind
                       : string_equal(key, "host")     ? &request->host
                       : string_equal(key, "mcpu")     ? &request->processor
                       : string_equal(key, "mtriple")  ? &request->triple
                       : string_equal(key, "l2-cache") ? &request->cache
                       : gpu_has_option(key)           ? &LAST(request->gpu).value
                                                       : NULL;
  if (field && *field) return false;
  if (field) *field = value;
  if (!string_equal(key, "mattr")) return true;
  PUSH(c, request->features, value);
  return value[0] == '+';
}

// `llvm -mcpu=haswell -mattr=+a,+b` and `{"kind": "llvm", "mattr": ["+a", "+b"]}` are both keys
// followed by their values, once the punctuation is gone.
static Request request_read(Context *c, const char *text) {
  bool is_json = text[strspn(text, BLANKS)] == '{';
  if (is_json && !is_whole_object(c, text)) refuse(c, text, "it is not one whole JSON object");
  Request request = {0};
  const char *key = "kind";
  FOR_EACH (word, string_split(c, text, BLANKS "{}[]\"':,=")) {
    const char *bare = join(c, string_split(c, word, "-_"), "-");
    if (gpu_has_option(bare)) PUSH(c, request.gpu, (Setting){bare, NULL});
    if (gpu_has_option(bare) ||
        has_word(c, "kind host mcpu mtriple mattr l2-cache num-cores keys model opt-level", bare))
      key = bare;
    else if ((!is_json && word[0] == '-') || !request_take(c, &request, key, word))
      refuse(c, text, format(c, "'%s' is not an option that is known", word));
  }
  if (string_equal(key, "l2-cache") && !request.cache) request.cache = "";
  if (!request.kind) refuse(c, text, "it names no kind of machine");
  return request;
}

// The name of the ablest row that the request asks for, or NULL if it asks for none.
static const char *request_row(Context *c, const char *text, Request request) {
  const char *name = NULL;
  bool known = !request.processor || has_word(c, "native generic", request.processor);
  FOR_RANGE (i, COUNT_OF(families)) {
    if (request.processor && has_word(c, families[i].processors, request.processor)) {
      name = families[i].target;
      known = true;
    }
    FOR_EACH (feature, request.features)
      if (has_word(c, families[i].features, feature)) name = families[i].target;
  }
  if (!known) refuse(c, text, format(c, "the processor '%s' is unknown", request.processor));
  if (!request.triple) return name;

  const char *machine = name_of_bytes(c, request.triple, strcspn(request.triple, "-"));
  if (has_word(c, "aarch64 arm64", machine))
    return name && strstr(name, "aarch64") ? name : "aarch64";
  if (!string_equal(machine, "x86_64"))
    refuse(c, text, format(c, "the architecture '%s' is not supported", machine));
  return name ? name : "x86-64-v2";
}

static const Target *request_cpu(Context *c, const char *text, const char *kind, Request request) {
  const char *name = request_row(c, text, request);
  if (string_equal(kind, "llvm")) return name ? target_named(c, name) : target_native(c);

  const Target *target = target_of_word(c, kind);
  if (!target) refuse(c, text, "there is none of that name");
  if (name) refuse(c, text, "only 'llvm' takes a processor");
  return target;
}

static const Target *request_target(Context *c, const char *text, Request request) {
  if (!gpu_exists(request.kind)) {
    const Target *target = request_cpu(c, text, request.kind, request);
    if (request.host || request.gpu.count)
      refuse(c, text,
             format(c, "only a GPU takes -%s", request.host ? "host" : request.gpu.items[0].key));
    return target;
  }
  if (!request.host && request_row(c, text, request)) request.host = "llvm";
  const Target *host = request.host ? request_cpu(c, text, request.host, request) : target_host(c);
  if (host->fallback) refuse(c, text, "a GPU's host has one instruction set");
  return target_of_gpu(c, request.kind, request.gpu, host);
}

static int64_t cache_bytes(Context *c, const char *size) {
  char *unit;
  int64_t count = strtoll(size, &unit, 10);
  int64_t kilobytes = string_equal(unit, "K") ? 1 : string_equal(unit, "M") ? 1024 : 0;
  if (!kilobytes || count < 1 || count > (1 << 20) / kilobytes)
    fail(c, ERROR_INVALID, "the target's -l2-cache is '%s'; give a size from 1K to 1024M", size);
  return count * kilobytes * 1024;
}

static const Target *with_cache(Context *c, const Target *target, int64_t bytes) {
  if (!target) return NULL;
  Target *changed = CLONE(c, target);
  changed->level2_bytes = bytes;
  changed->fallback = with_cache(c, target->fallback, bytes);
  return changed;
}

const Target *target_parse(Context *c, const char *text) {
  Request request = request_read(c, text);
  const Target *target = request_target(c, text, request);
  return request.cache ? with_cache(c, target, cache_bytes(c, request.cache)) : target;
}
