// Kernel templates, and the loop passes in their order.
#include "support/lowering.h"

#include <stdio.h>
#include <string.h>

#include "driver/pipeline.h"
#include "ir/verify.h"
#include "loop/passes.h"
#include "support/test.h"

const Kernel *kernel_from_template(Context *c, const char *name, const char *values) {
  FILE *file = fopen(format(c, "%s/data/kernels/%s.tns.in", TEST_SOURCE_DIR, name), "r");
  assert_non_null(file);
  values = format(c, "; %s", values);
  Text text = {0};
  for (int next; (next = fgetc(file)) != EOF;) {
    if (next != '$') {
      text_format(c, &text, "%c", next);
      continue;
    }
    const char *key = format(c, "; %c=", fgetc(file)), *value = strstr(values, key);
    if (!value) fail_msg("no value follows `%s`", key);
    value += strlen(key);
    text_add_bytes(c, &text, value, strcspn(value, ";"));
  }
  fclose(file);
  return test_kernel(c, text_string(&text));
}

KernelList lowering_stages(Context *c, const Kernel *kernel, const char *target, int level) {
  static const Pass *const passes[] = {
      &pass_pad_tails,         &pass_lower_blocks,        &pass_peel_tails,
      &pass_narrow_loops,      &pass_simplify_statements, &pass_lower_threads,
      &pass_form_fmas,         &pass_plan_scratch,        &pass_flatten_buffers,
      &pass_vectorize_loops,   &pass_unroll_loops,        &pass_simplify_statements,
      &pass_promote_locals,    &pass_approximate_math,    &pass_hoist_invariants,
      &pass_share_expressions, &pass_lower_divisions,
  };
  PassContext context = {.c = c, .target = target_parse(c, target), .level = level};
  KernelList stages = {0};
  FOR_RANGE (i, COUNT_OF(passes)) {
    if (passes[i]->level > level) continue;
    kernel = passes[i]->on_kernel(&context, kernel);
    verify_kernel(c, kernel, ERROR_INTERNAL);
    PUSH(c, stages, kernel);
  }
  return stages;
}

const Kernel *lowered(Context *c, const Kernel *kernel, const char *target, int level) {
  KernelList stages = lowering_stages(c, kernel, target, level);
  return LAST(stages);
}

const Module *pipeline_run(const PassContext *context, const Module *module, const char *first,
                           const char *last) {
  Context *c = context->c;
  Pipeline pipeline = pipeline_standard(c);
  int begin = first ? pipeline_row(c, &pipeline, first) : 0;
  int end = last ? pipeline_row(c, &pipeline, last) + 1 : pipeline.rows.count;
  FOR_EACH (row, SLICE(pipeline.rows, begin, end))
    if (pass_is_enabled(context, row.pass)) module = pass_run(context, row.pass, module);
  return module;
}
