// The names of targets, and what their rows hold.
#include "support/test.h"
#include "target/table.h"

static const char *name_for(Context *c, const char *text) { return target_parse(c, text)->name; }

TEST(each_name_reads_as_its_row) {
  FOR_EACH (name, target_names(c)) assert_string_equal(name_for(c, name), name);
  assert_int_equal(target_lanes(target_parse(c, "x86-64-v4"), 4), 16);
  assert_int_equal(target_lanes(target_parse(c, "c"), 4), 1);
  assert_true(target_parse(c, "native")->level2_bytes > target_parse(c, "native")->level1_bytes);
}

TEST(tvm_spellings_name_rows) {
  assert_string_equal(name_for(c, "llvm"), name_for(c, "native"));
  assert_string_equal(name_for(c, "llvm -mcpu=native"), name_for(c, "native"));
  assert_string_equal(name_for(c, "llvm -mcpu=haswell"), "x86-64-v3");
  assert_string_equal(name_for(c, "llvm -keys=cpu -mcpu=skylake -num-cores 4"), "x86-64-v3");
  assert_string_equal(name_for(c, "llvm -mcpu=nehalem -mattr=+fma,+avx2"), "x86-64-v3");
  assert_string_equal(name_for(c, "llvm -mtriple=x86_64-linux-gnu"), "x86-64-v2");
  assert_string_equal(name_for(c, "llvm -mtriple=aarch64-linux-gnu -mattr=+neon"), "aarch64");
  assert_string_equal(name_for(c, "llvm -mtriple=arm64 -mattr=+neon,+dotprod"), "aarch64-dotprod");
  assert_string_equal(name_for(c, "llvm -mcpu=cascadelake"), "x86-64-v4-vnni");
  assert_string_equal(name_for(c, "{\"kind\":\"llvm\",\"mcpu\":\"skylake-avx512\"}"), "x86-64-v4");
  assert_string_equal(name_for(c, "{\"mattr\": [\"+avx2\"], \"kind\": \"llvm\"}"), "x86-64-v3");
}

TEST(portable_falls_back_one_level_at_a_time) {
  StringList names = {0};
  for (const Target *each = target_parse(c, "portable"); each; each = each->fallback)
    PUSH(c, names, each->name);
  assert_string_equal(join(c, names, " "), "x86-64-v4 x86-64-v3 x86-64-v2");
  assert_null(target_parse(c, "x86-64-v4")->fallback);
}

TEST(a_generic_target_keeps_the_shape_and_drops_the_instructions) {
  const Target *generic = target_parse(c, "x86-64-v4-generic");
  assert_int_equal(generic->vector_bytes, 64);
  assert_int_equal(generic->vector_registers, 32);
  assert_int_equal(generic->builtins.count + generic->features.count, 0);
  assert_fails(c, "none of that name", name_for(c, "z80-generic"));
}

TEST(any_target_takes_the_size_of_its_cache) {
  assert_int_equal(target_parse(c, "native -l2-cache=64K")->level2_bytes, 64 << 10);
  assert_int_equal(target_parse(c, "llvm -l2-cache=3M -mcpu=haswell")->level2_bytes, 3 << 20);
  assert_int_equal(target_parse(c, "portable -l2-cache=8K")->fallback->level2_bytes, 8 << 10);
  FOR_EACH (size, LIST_OF(c, StringList, "", "64", "0K", "2000M", "64KB"))
    assert_fails(c, "from 1K to 1024M", name_for(c, format(c, "c -l2-cache=%s", size)));
}

static const Gpu *gpu_for(Context *c, const char *text) {
  return target_parse(c, text)->device->gpu;
}

TEST(an_architecture_says_what_a_card_has) {
  assert_string_equal(gpu_for(c, "cuda")->architecture, "sm_80");
  // It must also run on the later cards that have the least.
  assert_int_equal(gpu_for(c, "cuda")->shared_bytes, gpu_for(c, "cuda -arch=sm_86")->shared_bytes);
  assert_int_equal(gpu_for(c, "cuda -arch=sm_90")->processors, 132);
  assert_int_equal(gpu_for(c, "{\"kind\": \"cuda\", \"arch\": \"sm_90a\"}")->shared_bytes,
                   227 << 10);
  assert_string_equal(gpu_for(c, "nvidia/nvidia-h100")->architecture, "sm_90");
  assert_false(gpu_for(c, "cuda -arch=sm_75")->has_async_copy);
  assert_false(gpu_for(c, "cuda -arch=sm_75")->has_tensor_cores);
  assert_fails(c, "sm_70, sm_72, sm_75, sm_80", gpu_for(c, "cuda -arch=sm_35"));
  assert_fails(c, "only cuda takes -arch", gpu_for(c, "opencl -arch=sm_80"));
  assert_fails(c, "only a GPU takes -arch", gpu_for(c, "native -arch=sm_80"));
}

TEST(options_describe_a_device) {
  const Target *small = target_parse(c, "opencl -max_num_threads=64 -shared-memory=16K -float64=0");
  assert_int_equal(small->device->max_num_threads, 64);
  assert_int_equal(small->device->gpu->shared_bytes, 16 << 10);
  assert_false(small->device->gpu->has_float64);
  assert_int_equal(gpu_for(c, "metal -max_shared_memory_per_block=16384")->shared_bytes, 16384);
  assert_int_equal(gpu_for(c, "cuda -processors=20 -arch=sm_90")->processors, 20);
  assert_false(gpu_for(c, "cuda -tensor-cores=false")->has_tensor_cores);
  assert_fails(c, "from 1 to 1024", gpu_for(c, "cuda -max-threads=2048"));
  assert_fails(c, "from 1 to 1024", gpu_for(c, "cuda -max-threads"));
  assert_fails(c, "from 1024 to 101376", gpu_for(c, "cuda -shared-memory=200K"));
  assert_fails(c, "metal lacks", gpu_for(c, "metal -float64=1"));
  assert_fails(c, "'2' is not an option", gpu_for(c, "cuda -processors=1,2"));
}

TEST(a_gpu_has_a_host) {
  FOR_EACH (text, LIST_OF(c, StringList, "cuda -host=aarch64", "cuda -mtriple=aarch64-linux-gnu",
                          "cuda -host='llvm -mcpu=carmel'",
                          "{'host': {'kind': 'llvm', 'mtriple': 'arm64'}, 'kind': 'cuda'}",
                          "{'kind': 'cuda', 'host': {'kind': 'llvm', 'mtriple': 'arm64'}}")) {
    assert_string_equal(target_parse(c, text)->architecture, "aarch64");
    assert_string_equal(gpu_for(c, text)->architecture, "sm_80");
  }
  assert_fails(c, "one instruction set", gpu_for(c, "cuda -host=portable"));
  assert_fails(c, "none of that name", gpu_for(c, "cuda -host=opencl"));
}

TEST(a_refusal_says_what_is_accepted) {
  assert_fails(c,
               "use native, portable, x86-64-v2, x86-64-v3, x86-64-v4, x86-64-v4-vnni, aarch64, "
               "aarch64-dotprod, c",
               name_for(c, "x86"));
  assert_int_equal(c->error_kind, ERROR_INVALID);
  assert_fails(c, "names no kind", name_for(c, ""));
  assert_fails(c, "whole JSON object", name_for(c, "{\"kind\":\"llvm\""));
  assert_fails(c, "whole JSON object", name_for(c, "{\"kind\":\"llvm}"));
  assert_fails(c, "whole JSON object", name_for(c, "{\"kind\":\"llvm\",\"keys\":[\"cpu\"}"));
  assert_fails(c, "whole JSON object", name_for(c, "{\"kind\":\"llvm\"}}"));
  assert_fails(c, "processor 'z80' is unknown", name_for(c, "llvm -mcpu=z80"));
  assert_fails(c, "architecture 'riscv64'", name_for(c, "llvm -mtriple=riscv64-linux-gnu"));
  assert_fails(c, "'-mcup' is not an option", name_for(c, "llvm -mcup=haswell"));
  assert_fails(c, "only 'llvm' takes a processor", name_for(c, "c -mcpu=haswell"));
}

TEST(a_row_overrides_the_builtins_that_it_inherits) {
  const Target *v3 = target_parse(c, "x86-64-v3"), *v4 = target_parse(c, "x86-64-v4");
  assert_contains(target_builtin(v3, "load_partial", "float32x8")->spelling, "maskload");
  assert_contains(target_builtin(v4, "load_partial", "float32x8")->spelling, "loadups256_mask");
  assert_ptr_equal(target_builtin(v4, "sqrt", "float32x4")->spelling,
                   target_builtin(v3, "sqrt", "float32x4")->spelling);
  assert_null(target_builtin(target_parse(c, "x86-64-v2"), "fma", "float32x4"));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(each_name_reads_as_its_row),
                   cmocka_unit_test(tvm_spellings_name_rows),
                   cmocka_unit_test(portable_falls_back_one_level_at_a_time),
                   cmocka_unit_test(a_generic_target_keeps_the_shape_and_drops_the_instructions),
                   cmocka_unit_test(any_target_takes_the_size_of_its_cache),
                   cmocka_unit_test(an_architecture_says_what_a_card_has),
                   cmocka_unit_test(options_describe_a_device), cmocka_unit_test(a_gpu_has_a_host),
                   cmocka_unit_test(a_refusal_says_what_is_accepted),
                   cmocka_unit_test(a_row_overrides_the_builtins_that_it_inherits));
}
