// The table of instructions that are statements.
#include "ir/instruction.h"

// clang-format off
#define ADDRESS {DTYPE_ADDRESS, 1}
#define INDEX {DTYPE_INDEX, 1}
#define WORDS(count) {DTYPE_UINT32, count}
#define SUMS {DTYPE_FLOAT32, 4}

static const Instruction instructions[] = {
  {"copy_async",        INSTRUCTION_COPY,   .operands = {ADDRESS, ADDRESS, INDEX, {DTYPE_BOOL, 1}}},
  {"commit_copies",     INSTRUCTION_COMMIT, .operands = {{0}}},
  {"await_copies",      INSTRUCTION_AWAIT,  .operands = {INDEX}},
  {"ldmatrix_x2",       INSTRUCTION_LOAD_MATRICES, WORDS(2), {ADDRESS}, .transposes = false},
  {"ldmatrix_x4",       INSTRUCTION_LOAD_MATRICES, WORDS(4), {ADDRESS}, .transposes = false},
  {"ldmatrix_x2_trans", INSTRUCTION_LOAD_MATRICES, WORDS(2), {ADDRESS}, .transposes = true},
  {"ldmatrix_x4_trans", INSTRUCTION_LOAD_MATRICES, WORDS(4), {ADDRESS}, .transposes = true},
  {"mma_float16",       INSTRUCTION_MMA, SUMS, {WORDS(4), WORDS(2), SUMS}, .factors = DTYPE_FLOAT16},
  {"mma_bfloat16",      INSTRUCTION_MMA, SUMS, {WORDS(4), WORDS(2), SUMS}, .factors = DTYPE_BFLOAT16},
  {"has_memory",        INSTRUCTION_HAS_MEMORY, {DTYPE_BOOL, 1}, .operands = {ADDRESS}},
  {"release",           INSTRUCTION_RELEASE,    .operands = {ADDRESS}},
  {"hand_over",         INSTRUCTION_HAND_OVER,  .operands = {ADDRESS, ADDRESS}},
};
// clang-format on

const Instruction *instruction_named(const char *name) {
  FOR_RANGE (i, COUNT_OF(instructions))
    if (string_equal(instructions[i].name, name)) return &instructions[i];
  return NULL;
}

int instruction_arity(const Instruction *op) {
  int arity = 0;
  while (arity < COUNT_OF(op->operands) && op->operands[arity].lanes) arity++;
  return arity;
}

const Stmt *instruction_call(Context *c, const char *name, ExprList operands) {
  return stmt_instruction(c, instruction_named(name), NULL, operands);
}
