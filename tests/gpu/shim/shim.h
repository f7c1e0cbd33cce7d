// A GPU played by the CPU, for tests. This is what translated kernels and the stand-ins for drivers
// share. It includes nothing, since a kernel may use any name that a header would declare.
//
// Whatever a real device would punish, or leave undefined, ends the process with status 98 and a
// line that starts with "shim:". An error code could be swallowed.
#ifndef SHIM_H
#define SHIM_H

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned long long ShimWord;

typedef struct {
  unsigned x, y, z;
} ShimIndex;

enum { SHIM_WARP = 32, SHIM_POISON = 0xff }; // bytes of poison are a NaN in every type of float

__attribute__((noreturn, format(printf, 1, 2))) void shim_fail(const char *format, ...);

// memory.c. An allocation starts out poisoned, and ends where a guard begins. Its address means
// nothing to the CPU, so host code that follows one crashes.

ShimWord shim_allocate(ShimWord bytes, int owner);
void shim_free(ShimWord address, int owner);
// Where the bytes really are. They must lie in one live allocation of that owner.
void *shim_resolve(ShimWord address, ShimWord bytes, int owner);
// Likewise, for a kernel's argument. That may point anywhere until it is used.
void *shim_resolve_argument(ShimWord address, int owner);
ShimWord shim_allocated_bytes(int owner);

// threads.c

// A translated library has one for each kernel, named shim_function_NAME.
typedef struct {
  const char *name;
  void (*run)(const ShimWord *arguments); // as one thread
  const char *parameters;                 // a letter for each: `p` is a pointer and `s` a scalar
  unsigned max_threads;
} ShimFunction;

extern struct ShimPlace {
  ShimIndex thread, block, block_size, grid_size;
  unsigned char *shared;
  unsigned shared_bytes;
} shim_place;

// One launch runs at a time.
void shim_launch(const ShimFunction *function, ShimIndex grid, ShimIndex block,
                 unsigned shared_bytes, const ShimWord *arguments);
// Shared memory that a kernel declares with its size. A `site` is a line of the source.
void *shim_shared_array(int site, unsigned bytes, unsigned most_in_all);
void shim_barrier(int site);
// Waits for the whole warp, and has `action` called once with every lane's registers.
void shim_meet_warp(int site, ShimWord *registers, void (*action)(ShimWord **lanes));
ShimWord shim_shuffle(int site, ShimWord value, unsigned lane);
unsigned shim_thread_number(void);

// ptx.c. `r` holds an instruction's operands in the order of its text.

void shim_ptx_start_thread(void);
void shim_copy_async(const ShimWord *r, ShimWord source_bytes);
void shim_commit_copies(void);
void shim_await_copies(ShimWord groups_left);
void shim_load_matrices(int site, ShimWord *r, int count, int transposed);
void shim_multiply_tiles(int site, ShimWord *r, int depth, int is_bfloat16);
float shim_widen(ShimWord bits, int is_bfloat16);
ShimWord shim_narrow(double value, int is_bfloat16);

// compile.c. Runs translate.py on the text, and returns what `dlopen` does.

void *shim_compile(const char *language, const char *text, ShimWord bytes);
const ShimFunction *shim_function(void *library, const char *name); // or 0

#ifdef __cplusplus
}
#endif

#endif
