// Aligned blocks, and the cache that lets a call reuse the warm, already mapped workspace of an
// earlier one. The cache takes no lock, so it is safe for concurrent callers and across a fork.
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/embed/host.h"

enum { HUGE_PAGE = 2 << 20 };

// A workspace follows a header, which holds its capacity.
enum { WORKSPACE_HEADER = TENON_ALIGNMENT };

static void *allocate_aligned(size_t alignment, int64_t bytes) {
  void *block;
  if (bytes < 0 || (uint64_t)bytes > SIZE_MAX / 2) return NULL;
  return posix_memalign(&block, alignment, bytes ? (size_t)bytes : 1) ? NULL : block;
}

void *tenon_memory_allocate(int64_t bytes) { return allocate_aligned(TENON_ALIGNMENT, bytes); }

// Kernels stride through the workspace, and miss the TLB much less on huge pages. Those are also
// physically contiguous, so they spread evenly over the sets of the caches.
static int64_t *new_workspace(int64_t bytes) {
  if (bytes < 0 || bytes > INT64_MAX / 2) return NULL;
  int64_t total = bytes + WORKSPACE_HEADER;
  bool huge = total >= HUGE_PAGE / 8;
  if (huge) total = (total + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
  int64_t *header = allocate_aligned(huge ? HUGE_PAGE : TENON_ALIGNMENT, total);
  if (!header) return NULL;
  if (huge) madvise(header, (size_t)total, MADV_HUGEPAGE);
  *header = total - WORKSPACE_HEADER;
  return header;
}

void *tenon_workspace_take(TenonWorkspaces *cache, int64_t bytes) {
  int64_t *header = NULL;
  for (size_t i = 0; !header && i < sizeof cache->spare / sizeof *cache->spare; i++)
    header = atomic_exchange(&cache->spare[i], NULL);
  if (!header || *header < bytes) {
    free(header);
    header = new_workspace(bytes);
  }
  return header ? (char *)header + WORKSPACE_HEADER : NULL;
}

// A block that is too small makes way for one with room to spare, so the cache has no more blocks
// than calls have held at once.
void *tenon_workspace_take_best(TenonWorkspaces *cache, int64_t bytes) {
  int64_t *best = NULL;
  for (size_t i = 0; i < sizeof cache->spare / sizeof *cache->spare; i++) {
    if (!atomic_load_explicit(&cache->spare[i], memory_order_relaxed)) continue;
    int64_t *other = atomic_exchange(&cache->spare[i], NULL);
    if (other && (!best || tenon_block_suits_better(*other, *best, bytes))) {
      int64_t *worse = best;
      best = other;
      other = worse;
    }
    if (other) free(atomic_exchange(&cache->spare[i], other));
  }
  if (!best || *best < bytes) {
    int64_t roomy = best ? *best + *best / 4 : 0;
    free(best);
    best = new_workspace(roomy > bytes ? roomy : bytes);
  }
  return best ? (char *)best + WORKSPACE_HEADER : NULL;
}

void tenon_workspace_return(TenonWorkspaces *cache, void *workspace) {
  void *header = (char *)workspace - WORKSPACE_HEADER;
  for (size_t i = 0; header && i < sizeof cache->spare / sizeof *cache->spare; i++)
    header = atomic_exchange(&cache->spare[i], header);
  free(header);
}

void tenon_workspace_clear(TenonWorkspaces *cache) {
  for (size_t i = 0; i < sizeof cache->spare / sizeof *cache->spare; i++)
    free(atomic_exchange(&cache->spare[i], NULL));
}
