// A GPU's instructions that are no function of one thread's values: they finish later, or a whole
// warp runs them together. So each is a statement, which no pass moves or guards. Only loop passes
// make them, from plain loops and stores that mean the same.
//
// A host function has a few too, for the blocks that it allocates.
#ifndef TENON_IR_INSTRUCTION_H
#define TENON_IR_INSTRUCTION_H

#include "ir/stmt.h"

typedef enum InstructionKind {
  // copy_async(to, from, count, condition) starts to copy elements from global to shared memory, or
  // to store zeros if the condition is false. commit_copies() closes a group of those that the
  // thread has started, and await_copies(n) waits for all but the last n groups.
  INSTRUCTION_COPY,
  INSTRUCTION_COMMIT,
  INSTRUCTION_AWAIT,
  // Reads matrices of 8 by 8 halves from shared memory. Lane 8*m + r gives the address of row r of
  // matrix m; lane 4*r + q gets elements 2*q and 2*q + 1 of that row, or column, as word m.
  INSTRUCTION_LOAD_MATRICES,
  INSTRUCTION_MMA, // a*b + sums, for a warp's tile; see ir/mma.h
  // An allocation without an address in a host function is a block from the allocator, which may
  // have none to give. hand_over(slot, block) stores the address of one for the caller to free.
  INSTRUCTION_HAS_MEMORY,
  INSTRUCTION_RELEASE,
  INSTRUCTION_HAND_OVER,
} InstructionKind;

typedef struct ValueType {
  DType type;
  int lanes; // 0 for no value
} ValueType;

typedef struct Instruction {
  const char *name;
  InstructionKind kind;
  ValueType result, operands[4];
  bool transposes; // LOAD_MATRICES
  DType factors;   // MMA
} Instruction;

static inline bool instruction_is_hosts(const Instruction *op) {
  return op->kind >= INSTRUCTION_HAS_MEMORY;
}

const Instruction *instruction_named(const char *name); // or NULL
int instruction_arity(const Instruction *op);
// A statement for the instruction of that name, which gives no value.
const Stmt *instruction_call(Context *c, const char *name, ExprList operands);

#endif
