// The instructions that CUDA text asks for by name, after NVIDIA's "Parallel Thread Execution ISA".
//
// The layouts of `ldmatrix` and `mma.sync` were checked once against a float16 matrix product,
// written by hand, that gives right results on an H200: it gives them here too.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

// Halves

float shim_widen(ShimWord bits, int is_bfloat16) {
  union {
    uint32_t bits;
    float value;
  } wide = {(uint32_t)bits << 16};
  union {
    uint16_t bits;
    _Float16 value;
  } narrow = {(uint16_t)bits};
  return is_bfloat16 ? wide.value : (float)narrow.value;
}

ShimWord shim_narrow(double value, int is_bfloat16) {
  if (value != value) return 0x7fff;
  union {
    float value;
    uint32_t bits;
  } wide = {(float)value};
  union {
    _Float16 value;
    uint16_t bits;
  } narrow = {(_Float16)value};
  return is_bfloat16 ? (wide.bits + 0x7fff + (wide.bits >> 16 & 1)) >> 16 : narrow.bits;
}

// An address in shared memory is an offset.
static unsigned char *shared_at(ShimWord address, ShimWord bytes, const char *instruction) {
  address = (uint32_t)address;
  if (address + bytes > shim_place.shared_bytes)
    shim_fail("%s reaches byte %llu of %u of shared memory", instruction, address + bytes,
              shim_place.shared_bytes);
  if (address % bytes) shim_fail("%s has a misaligned address in shared memory", instruction);
  return shim_place.shared + address;
}

// Asynchronous copies. One may land at any time between its start and the wait for it, so its
// destination is poison from the first moment to the last.

typedef struct {
  unsigned char *to, data[16];
  unsigned bytes, group;
} Copy;

typedef struct {
  Copy *copies;
  unsigned count, capacity, groups;
} Queue;

static Queue queues[1024];

void shim_ptx_start_thread(void) { queues[shim_thread_number()].count = 0; }

void shim_copy_async(const ShimWord *r, ShimWord source_bytes) {
  Queue *queue = &queues[shim_thread_number()];
  Copy copy = {shared_at(r[0], r[2], "cp.async"), {0}, r[2], queue->groups};
  if (source_bytes > copy.bytes) shim_fail("cp.async reads more than it writes");
  // The address must be aligned even if nothing is read from it.
  if (r[1] % copy.bytes) shim_fail("cp.async has a misaligned address in global memory");
  if (source_bytes) memcpy(copy.data, (const void *)r[1], source_bytes);
  memset(copy.to, SHIM_POISON, copy.bytes);
  if (queue->count == queue->capacity)
    queue->copies = realloc(queue->copies, (queue->capacity += 64) * sizeof copy);
  queue->copies[queue->count++] = copy;
}

void shim_commit_copies(void) { queues[shim_thread_number()].groups++; }

void shim_await_copies(ShimWord groups_left) {
  Queue *queue = &queues[shim_thread_number()];
  unsigned done = 0;
  for (; done < queue->count && queue->groups - queue->copies[done].group > groups_left; done++)
    memcpy(queue->copies[done].to, queue->copies[done].data, queue->copies[done].bytes);
  if (done) memmove(queue->copies, queue->copies + done, (queue->count -= done) * sizeof(Copy));
}

// Tensor cores. In an 8 x 8 matrix of halves, a lane holds two neighbours of the row `lane / 4`,
// from the column `lane % 4 * 2`. The instruction's variant is equal in all lanes.

static int matrix_count, is_transposed, tile_depth, has_bfloat16;

// Lanes 8m to 8m + 7 give the addresses of the rows of matrix m.
static void load_matrices(ShimWord **lanes) {
  for (int m = 0; m < matrix_count; m++) {
    uint16_t matrix[8][8];
    for (int row = 0; row < 8; row++)
      memcpy(matrix[row], shared_at(lanes[8 * m + row][matrix_count], 16, "ldmatrix"), 16);
    for (int lane = 0; lane < SHIM_WARP; lane++) {
      int i = lane / 4, j = lane % 4 * 2;
      lanes[lane][m] = is_transposed ? matrix[j][i] | (ShimWord)matrix[j + 1][i] << 16
                                     : matrix[i][j] | (ShimWord)matrix[i][j + 1] << 16;
    }
  }
}

void shim_load_matrices(int site, ShimWord *r, int count, int transposed) {
  matrix_count = count;
  is_transposed = transposed;
  shim_meet_warp(site, r, load_matrices);
}

// d = a b + c, with a 16 x depth and b depth x 8. The registers of a go down before they go along.
static void multiply_tiles(ShimWord **lanes) {
  int first_a = 4, first_b = first_a + tile_depth / 4, first_c = first_b + tile_depth / 8;
  float a[16][16], b[8][16];
  for (int lane = 0; lane < SHIM_WARP; lane++)
    for (int k = 0; k < tile_depth / 8; k++)
      for (int half = 0; half < 2; half++) {
        const ShimWord *r = lanes[lane];
        int i = lane / 4, j = 8 * k + lane % 4 * 2 + half;
        a[i][j] = shim_widen(r[first_a + 2 * k] >> 16 * half, has_bfloat16);
        a[i + 8][j] = shim_widen(r[first_a + 2 * k + 1] >> 16 * half, has_bfloat16);
        b[i][j] = shim_widen(r[first_b + k] >> 16 * half, has_bfloat16);
      }
  for (int lane = 0; lane < SHIM_WARP; lane++)
    for (int element = 0; element < 4; element++) {
      int i = lane / 4 + element / 2 * 8, j = lane % 4 * 2 + element % 2;
      union {
        uint32_t bits;
        float value;
      } sum = {(uint32_t)lanes[lane][first_c + element]};
      for (int k = 0; k < tile_depth; k++) sum.value += a[i][k] * b[j][k];
      lanes[lane][element] = sum.bits;
    }
}

void shim_multiply_tiles(int site, ShimWord *r, int depth, int is_bfloat16) {
  tile_depth = depth;
  has_bfloat16 = is_bfloat16;
  shim_meet_warp(site, r, multiply_tiles);
}
