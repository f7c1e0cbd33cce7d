// Parses the options. Each message shows what was given and a spelling that would do.
#include "driver/options.h"

#include <string.h>

#include "driver/pipeline.h"
#include "driver/shapes.h"
#include "graph/passes.h"
#include "target/target.h"

#define BLANKS " \t\r\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static _Noreturn void refuse(Context *c, const char *option, const char *wanted,
                             const char *value) {
  fail(c, ERROR_INVALID, "%s takes %s, not '%s'", option, wanted, value);
}

// The position of `value` among the words of `choices`, or -1.
static int choice(Context *c, const char *choices, const char *value) {
  StringList words = string_split(c, choices, " ");
  return INDEX_OF(words, name_of(c, value));
}

static const char *trimmed(Context *c, const char *begin, const char *end) {
  while (begin < end && strchr(BLANKS, *begin)) begin++;
  while (begin < end && strchr(BLANKS, end[-1])) end--;
  return name_of_bytes(c, begin, (size_t)(end - begin));
}

static void set_target(Context *c, Options *options, const char *value) {
  target_parse(c, value);
  options->target = value;
}

static void set_cross_compiler(Context *c, Options *options, const char *value) {
  if (!value[strspn(value, BLANKS)])
    refuse(c, "--cross-compiler", "a C compiler, such as aarch64-linux-gnu-gcc", value);
  options->cross_compiler = value;
}

static void set_cross_compiler_options(Context *c, Options *options, const char *value) {
  const char *earlier = options->cross_compiler_options;
  options->cross_compiler_options = earlier ? format(c, "%s %s", earlier, value) : value;
}

bool options_is_identifier(const char *name) {
  return strspn(name, LETTERS) && !name[strspn(name, LETTERS DIGITS "_")];
}

static void set_name(Context *c, Options *options, const char *value) {
  if (!options_is_identifier(value))
    refuse(c, "--name", "a C identifier: a letter, then letters, digits and underscores", value);
  if (string_equal(value, "tenon") || !strncmp(value, "tenon_", strlen("tenon_")))
    refuse(c, "--name", "a name that Tenon's own functions do not start with", value);
  options->name = value;
}

static void set_level(Context *c, Options *options, const char *value) {
  options->level = choice(c, "0 1 2 3", value);
  if (options->level < 0) refuse(c, "-O", "0, 1, 2 or 3", value);
}

static void set_input_shapes(Context *c, Options *options, const char *value) {
  FOR_EACH (shape, shapes_parse_inputs(c, value)) {
    FOR_EACH (earlier, options->import.input_shapes)
      if (string_equal(earlier.name, shape.name))
        fail(c, ERROR_INVALID, "--input-shapes names '%s' twice; keep one", shape.name);
    PUSH(c, options->import.input_shapes, shape);
  }
}

static void set_dimension(Context *c, Options *options, const char *value) {
  DimensionRange range = shapes_parse_dimension(c, value);
  FOR_EACH (earlier, options->import.dimensions)
    if (string_equal(earlier.name, range.name))
      fail(c, ERROR_INVALID, "--dim names '%s' twice; keep one", range.name);
  PUSH(c, options->import.dimensions, range);
}

static void add_names(Context *c, StringList *names, const char *option, const char *value) {
  int before = names->count;
  for (const char *cursor = value; *(cursor += strspn(cursor, "," BLANKS));) {
    const char *name = shapes_accept_quoted(c, &cursor), *word = cursor;
    cursor += strcspn(cursor, ",");
    const char *bare = trimmed(c, word, cursor);
    if (name && *bare) refuse(c, option, "a comma after a name in quotes", value);
    if (!name) name = bare;
    if (CONTAINS(*names, name)) fail(c, ERROR_INVALID, "%s has '%s' twice; keep one", option, name);
    if (*name) PUSH(c, *names, name);
  }
  if (names->count == before) refuse(c, option, "names of values, separated by commas", value);
}

static void set_input_names(Context *c, Options *options, const char *value) {
  add_names(c, &options->import.input_names, "--input-names", value);
}

static void set_output_names(Context *c, Options *options, const char *value) {
  add_names(c, &options->import.output_names, "--output-names", value);
}

static void set_dumps(Context *c, Options *options, const char *value) {
  FOR_EACH (word, string_split(c, value, "," BLANKS)) {
    int stage = choice(c, "graph trace loop c", word);
    if (stage < 0) refuse(c, "--dump-code", "any of graph, trace, loop and c", word);
    options->dumps |= 1u << stage;
  }
}

static void set_format(Context *c, Options *options, const char *value) {
  int chosen = choice(c, "so source", value);
  if (chosen < 0) refuse(c, "--output-format", "so or source", value);
  options->format = (OutputFormat)chosen;
}

static void set_abi(Context *c, Options *options, const char *value) {
  if (!string_equal(value, "tvm-ffi")) refuse(c, "--abi", "tvm-ffi", value);
  options->tvm_ffi = true;
}

static void set_weights(Context *c, Options *options, const char *value) {
  if (!string_equal(value, "separate")) refuse(c, "--weights", "separate", value);
  options->separate_weights = true;
}

// A stage stands for the passes in it.
static PassList named_passes(Context *c, const Options *options, const char *option,
                             const char *value) {
  PassList passes = {0};
  FOR_EACH (pass, pipeline_passes(c, &options->pipeline, value)) {
    APPEND(c, passes, pass_leaves(c, pass));
    FOR_EACH (row, options->pipeline.rows)
      if (row.stage == pass) PUSH_UNIQUE(c, passes, row.pass);
  }
  if (!passes.count) refuse(c, option, "names of passes, separated by commas", value);
  return passes;
}

static void refuse_contradictions(Context *c, const Options *options) {
  FOR_EACH (pass, options->disabled) {
    if (pass->essential)
      fail(c, ERROR_INVALID, "'%s' cannot be disabled: lowering cannot do without it", pass->name);
    if (CONTAINS(options->required, pass))
      fail(c, ERROR_INVALID, "'%s' is both required and disabled; keep one", pass->name);
  }
}

static void set_disabled(Context *c, Options *options, const char *value) {
  APPEND(c, options->disabled, named_passes(c, options, "--disabled-pass", value));
  refuse_contradictions(c, options);
}

static void set_required(Context *c, Options *options, const char *value) {
  APPEND(c, options->required, named_passes(c, options, "--required-pass", value));
  refuse_contradictions(c, options);
}

static void set_config(Context *c, Options *options, const char *value) {
  StringList pairs = string_split(c, value, ",");
  if (!pairs.count) refuse(c, "--pass-config", "KEY=VALUE", value);
  FOR_EACH (pair, pairs) {
    const char *sign = strchr(pair, '=');
    if (!sign) refuse(c, "--pass-config", "KEY=VALUE", pair);
    const ConfigKey *key = config_find(c, options->pipeline.keys, trimmed(c, pair, sign));
    PUSH(c, options->config, config_parse(c, key, trimmed(c, sign + 1, pair + strlen(pair))));
  }
}

static PassList passes_to_print(Context *c, const Options *options, const char *option,
                                const char *value) {
  if (string_equal(value, "all")) return options->pipeline.passes;
  return named_passes(c, options, option, value);
}

static void set_print_before(Context *c, Options *options, const char *value) {
  APPEND(c, options->printing.before, passes_to_print(c, options, "--print-ir-before", value));
}

static void set_print_after(Context *c, Options *options, const char *value) {
  APPEND(c, options->printing.after, passes_to_print(c, options, "--print-ir-after", value));
}

// A flag without a value gives "".
static bool is_on(Context *c, const char *option, const char *value) {
  return !*value || config_parse(c, &(ConfigKey){option, .type = CONFIG_BOOL}, value).boolean;
}

static void set_print_changed(Context *c, Options *options, const char *value) {
  options->printing.only_changed = is_on(c, "--print-ir-changed", value);
}

static void set_times(Context *c, Options *options, const char *value) {
  options->times_passes = is_on(c, "--print-pass-times", value);
}

static void set_verify(Context *c, Options *options, const char *value) {
  options->verifies_each = is_on(c, "--verify-each", value);
}

static void set_precision(Context *c, Options *options, const char *value) {
  if (choice(c, "float16 bfloat16 float32", value) < 0)
    refuse(c, "--precision", "float16, bfloat16 or float32", value);
  PUSH(c, options->config, config_parse(c, &precision_type, value));
}

static void set_demotion(Context *c, Options *options, const char *value) {
  PUSH(c, options->config,
       (ConfigValue){&demote_float64, .boolean = is_on(c, "--demote-float64", value)});
}

static void set_schedule(Context *c, Options *options, const char *value) {
  if (options->schedule && !string_equal(options->schedule, value))
    fail(c, ERROR_INVALID, "--schedule is given twice; put all the traces in one file");
  options->schedule = value;
}

static void set_pin(Context *c, Options *options, const char *value) {
  PUSH(c, options->pins, pin_parse(c, value));
}

static void set_include(Context *c, Options *options, const char *value) {
  if (!*value) refuse(c, "--include", "a .tns file", value);
  PUSH(c, options->includes, value);
}

static const struct {
  const char *option;
  void (*set)(Context *c, Options *options, const char *value);
} setters[] = {
    {"target", set_target},
    {"cross-compiler", set_cross_compiler},
    {"cross-compiler-options", set_cross_compiler_options},
    {"name", set_name},
    {"opt-level", set_level},
    {"precision", set_precision},
    {"demote-float64", set_demotion},
    {"input-shapes", set_input_shapes},
    {"dim", set_dimension},
    {"input-names", set_input_names},
    {"output-names", set_output_names},
    {"dump-code", set_dumps},
    {"output-format", set_format},
    {"weights", set_weights},
    {"abi", set_abi},
    {"schedule", set_schedule},
    {"pin", set_pin},
    {"include", set_include},
    {"disabled-pass", set_disabled},
    {"required-pass", set_required},
    {"pass-config", set_config},
    {"print-ir-before", set_print_before},
    {"print-ir-after", set_print_after},
    {"print-ir-changed", set_print_changed},
    {"print-pass-times", set_times},
    {"verify-each", set_verify},
};

Options options_default(Context *c) {
  return (Options){
      .target = "native", .name = "model", .level = 3, .pipeline = pipeline_standard(c)};
}

void options_set(Context *c, Options *options, const char *option, const char *value) {
  StringList known = {0};
  FOR_RANGE (i, COUNT_OF(setters)) {
    PUSH(c, known, setters[i].option);
    if (!string_equal(option, setters[i].option)) continue;
    Options changed = *options;
    setters[i].set(c, &changed, name_of(c, value));
    PUSH(c, changed.given, (Option){setters[i].option, name_of(c, value)});
    *options = changed;
    return;
  }
  fail(c, ERROR_INVALID, "there is no option '%s'; the options are %s", option,
       join(c, known, ", "));
}
