// Runs each file in tests/passes as a test of its own. A file is a module before and after:
//
//   # Why this case matters, if that needs saying.
//   # passes: fold-constants, eliminate-dead
//   # sizes: n=5, m=19; 64               (optional; see support/run.h)
//   # target: x86-64-v3                  (optional; this is the default)
//   ...the module...
//   # after:
//   ...what the passes make of it, as printed...
//
// After each pass the module must verify and read back from its own text. The interpreter then runs
// both sides, so that a recorded result cannot enshrine a bug. With TENON_UPDATE_TESTS=1 the second
// half is written instead of compared. An argument picks the files whose names contain it.
// Without one, a last test sees to it that every rewrite rule of the compiler is applied somewhere.
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "driver/pipeline.h"
#include "ir/verify.h"
#include "pass/rewrite.h"
#include "support/run.h"
#include "support/turns.h"

static const char divider[] = "\n# after:\n";

// What follows `# key:` on its line.
static const char *setting(Context *c, const char *text, const char *key, const char *otherwise) {
  const char *mark = format(c, "\n# %s: ", key), *found = strstr(format(c, "\n%s", text), mark);
  if (!found) return otherwise;
  found += strlen(mark);
  return name_of_bytes(c, found, strcspn(found, "\n"));
}

static const Module *run_passes(Context *c, const char *text, const Module *module) {
  PassContext context = {.c = c, .level = 3};
  context.target = target_parse(c, setting(c, text, "target", "x86-64-v3"));
  Pipeline pipeline = pipeline_standard(c);
  PassList passes = pipeline_passes(c, &pipeline, setting(c, text, "passes", ""));
  if (!passes.count) fail_msg("the file needs a line `# passes: NAME, ...`");
  FOR_EACH (pass, passes) {
    module = pass_run(&context, pass, module);
    verify_module(c, module, ERROR_INTERNAL);
    assert_round_trip(c, module);
  }
  return module;
}

static void check_file(Context *c, const char *path) {
  const char *text = file_read_text(c, path), *expected = strstr(text, divider);
  if (expected) text = format(c, "%.*s\n", (int)(expected - text), text);
  const Module *before = read_module(c, path, text), *after = run_passes(c, text, before);
  bool launches =
      strstr(setting(c, text, "passes", ""), "lower-threads") && LAST(after->kernels)->on_device;
  FOR_EACH (sizes, string_split(c, setting(c, text, "sizes", "1; 5; 19"), ";")) {
    FOR_RANGE (backwards, launches ? 2 : 0)
      assert_kernels_agree(c, kernel_taking_turns(c, LAST(after->kernels), backwards),
                           LAST(before->kernels), sizes);
    if (!launches) assert_modules_agree(c, after, before, sizes);
  }

  const char *printed = print_module(c, after);
  if (system_variable("TENON_UPDATE_TESTS")) {
    const char *whole = format(c, "%s%s%s", text, divider + (expected != NULL), printed);
    file_write(c, path, whole, strlen(whole));
    return;
  }
  if (!expected) fail_msg("%s has no `# after:` yet; TENON_UPDATE_TESTS=1 writes it", path);
  assert_same_text(printed, expected + strlen(divider));
}

enum { MAX_RULES = 256 };

// The rules that the files have tried so far, and how often each was applied.
static struct {
  char *text;
  int count;
} rules[MAX_RULES];

static void count_rules(Context *c) {
  FOR_EACH (use, rewrite_uses(c)) {
    int i = 0;
    while (rules[i].text && !string_equal(rules[i].text, use.rule->source->text)) i++;
    assert_true(i + 1 < MAX_RULES);
    if (!rules[i].text) rules[i].text = strdup(use.rule->source->text);
    rules[i].count += use.count;
  }
}

TEST(every_rule_is_applied) {
  PassContext context = {.c = c, .target = target_parse(c, "x86-64-v3"), .level = 3};
  Pipeline pipeline = pipeline_standard(c);
  const Module *module = read_module(c, "empty", "def main(x: float32[1]): return x");
  FOR_EACH (pass, pipeline_passes(c, &pipeline, "simplify-graph")) pass_run(&context, pass, module);
  assert_true(rewrite_uses(c).count > 0);
  count_rules(c);
  StringList idle = {0};
  for (int i = 0; rules[i].text; i++)
    if (!rules[i].count) PUSH(c, idle, rules[i].text);
  if (idle.count) fail_msg("no file in tests/passes applies\n%s", join(c, idle, "\n"));
}

static void check_file_at(Context *c, void *path) {
  check_file(c, path);
  count_rules(c);
}

static void test_file(void **path) { test_with_data(check_file_at, *path); }

int main(int count, char **arguments) {
  glob_t files;
  if (glob(TEST_SOURCE_DIR "/passes/*.tns", 0, NULL, &files) != 0) return EXIT_FAILURE;
  struct CMUnitTest *tests = calloc(files.gl_pathc + 1, sizeof *tests);
  size_t chosen = 0;
  for (char **path = files.gl_pathv; tests && *path; path++)
    if (count < 2 || strstr(path_base(*path), arguments[1]))
      tests[chosen++] = (struct CMUnitTest){path_base(*path), test_file, .initial_state = *path};
  if (tests && count < 2)
    tests[chosen++] = (struct CMUnitTest)cmocka_unit_test(every_rule_is_applied);
  int failed = chosen ? _cmocka_run_group_tests("passes", tests, chosen, NULL, NULL) : 1;
  free(tests);
  globfree(&files);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
