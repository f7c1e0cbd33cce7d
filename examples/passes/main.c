// Compiles a model with two passes and an instrument of its own.
//
//   cc examples/passes/main.c -I include -L build -ltenon -Wl,-rpath,build -o passes
//   ./passes examples/digits/digits.onnx digits.so clip-relu.limit=4
//
// `clip-relu` gives each Relu an upper limit, as one might before quantising a network.
// `count-loops` reports each kernel's loops once it has been scheduled.
#include <stdio.h>
#include <string.h>

#include "tenon/compiler.h"

static bool is(const TenonNode *node, const char *kind) {
  return !strcmp(tenon_node_kind(node), kind);
}

static const char *string_of(const TenonNode *node, const char *field) {
  return tenon_node_string(tenon_node_field(node, field));
}

static const char *first_of(const TenonNode *node, const char *list) {
  return tenon_node_text(tenon_node_child(tenon_node_field(node, list), 0));
}

static TenonStatus clip_relu(void *user, TenonPassContext *context, const TenonNode *graph) {
  (void)user;
  double limit = tenon_node_real(tenon_pass_config(context, "clip-relu.limit"));
  const TenonNode *body = tenon_node_field(graph, "body");
  for (int i = 0; i < tenon_node_child_count(body); i++) {
    const TenonNode *call = tenon_node_child(body, i);
    if (!is(call, "operator") || strcmp(string_of(call, "name"), "Relu")) continue;
    char text[1024];
    if (snprintf(text, sizeof text, "%s = Clip(%s, min=0.0, max=%#.9g, opset=6)",
                 first_of(call, "results"), first_of(call, "arguments"), limit) >= (int)sizeof text)
      return tenon_pass_fail(context, "a name is too long");
    tenon_pass_replace(context, call, text);
  }
  return TENON_OK;
}

static int loops_in(const TenonNode *node, const char *over) {
  int count = is(node, "for") && (!over || !strcmp(string_of(node, "over"), over));
  for (int i = 0; i < tenon_node_child_count(node); i++)
    count += loops_in(tenon_node_child(node, i), over);
  return count;
}

static TenonStatus count_loops(void *user, TenonPassContext *context, const TenonNode *kernel) {
  (void)user, (void)context;
  printf("%s: %d loops, %d vectorized\n", string_of(kernel, "name"), loops_in(kernel, NULL),
         loops_in(kernel, "vectorize"));
  return TENON_OK;
}

// The instrument tells which passes change the number of kernels.
static TenonStatus note_kernels(void *user, TenonPassContext *context) {
  int *before = user;
  int now = tenon_node_child_count(tenon_node_field(tenon_pass_module(context), "kernels"));
  if (now != *before) printf("%s leaves %d kernels\n", tenon_pass_name(context), now);
  *before = now;
  return TENON_OK;
}

int main(int count, char **arguments) {
  if (count < 3 || count > 4) {
    fputs("usage: passes MODEL OUT.so [KEY=VALUE]\n", stderr);
    return 2;
  }
  int kernels = 0;
  TenonKey limit = {"clip-relu.limit", "Where each Relu stops", TENON_KEY_REAL, "6", .high = 1e6};
  TenonPass clip = {"clip-relu", "Limits each Relu", TENON_PASS_GRAPH, .after = "eliminate-dead",
                    .run = clip_relu};
  TenonPass loops = {"count-loops",     "Prints each kernel's loops", TENON_PASS_KERNEL,
                     .level = 2,        .needs = "choose-schedules",  .after = "apply-schedules",
                     .run = count_loops};
  TenonInstrument watch = {.after = note_kernels, .user = &kernels};

  TenonCompiler *compiler = tenon_compiler_new();
  if (!compiler) return 1;
  bool failed = tenon_compiler_add_key(compiler, &limit) ||
                tenon_compiler_add_pass(compiler, &clip) ||
                tenon_compiler_add_pass(compiler, &loops) ||
                tenon_compiler_add_instrument(compiler, &watch) ||
                (count == 4 && tenon_compiler_set(compiler, "pass-config", arguments[3])) ||
                tenon_compiler_compile(compiler, arguments[1], arguments[2]);
  if (failed) fprintf(stderr, "%s\n", tenon_compiler_error(compiler));
  tenon_compiler_free(compiler);
  return failed;
}
