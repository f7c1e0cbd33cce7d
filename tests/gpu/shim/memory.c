// Device memory. Each allocation is a mapping of its own between two guards, and is aligned to no
// more than the 16 bytes that generated code may count on, so that it can end at the second.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "shim.h"

enum { GUARD = 1 << 20, PAGE = 1 << 16, ALIGNMENT = 16 };
static const ShimWord device_bit = 1ULL << 54;

typedef struct Allocation {
  unsigned char *pages, *data;
  size_t page_bytes, bytes;
  int owner;
  struct Allocation *next;
} Allocation;

static Allocation *allocations;

static size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

ShimWord shim_allocate(ShimWord bytes, int owner) {
  size_t page_bytes = round_up(bytes, PAGE);
  unsigned char *pages = mmap(NULL, page_bytes + 2 * GUARD, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages += GUARD, page_bytes, PROT_READ | PROT_WRITE))
    shim_fail("this machine cannot spare %llu bytes", bytes);
  memset(pages, SHIM_POISON, page_bytes);
  Allocation *allocation = malloc(sizeof *allocation);
  *allocation = (Allocation){pages,      pages + page_bytes - round_up(bytes, ALIGNMENT),
                             page_bytes, bytes,
                             owner,      allocations};
  allocations = allocation;
  return (ShimWord)allocation->data | device_bit;
}

// The link to the allocation that holds the address, or that it ends; or to none.
static Allocation **find(ShimWord address, int owner) {
  if (!(address & device_bit)) shim_fail("%#llx is not an address on the device", address);
  Allocation **link = &allocations;
  while (*link && (address ^ device_bit) - (ShimWord)(*link)->data > (*link)->bytes)
    link = &(*link)->next;
  if (*link && (*link)->owner != owner)
    shim_fail("device %d was given memory of device %d", owner, (*link)->owner);
  return link;
}

static void check_untouched(const unsigned char *begin, const unsigned char *end) {
  for (; begin < end; begin++)
    if (*begin != SHIM_POISON) shim_fail("a kernel wrote just outside an allocation");
}

void shim_free(ShimWord address, int owner) {
  Allocation **link = find(address, owner), *freed = *link;
  if (!freed || (ShimWord)freed->data != (address ^ device_bit))
    shim_fail("%#llx is freed, but is not the start of a live allocation", address);
  check_untouched(freed->pages, freed->data);
  check_untouched(freed->data + freed->bytes, freed->pages + freed->page_bytes);
  // The addresses stay reserved, so that a later use faults.
  mmap(freed->pages, freed->page_bytes, PROT_NONE,
       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  *link = freed->next;
  free(freed);
}

void *shim_resolve(ShimWord address, ShimWord bytes, int owner) {
  const Allocation *allocation = *find(address, owner);
  unsigned char *data = (unsigned char *)(address ^ device_bit);
  if (!allocation || bytes > (ShimWord)(allocation->data + allocation->bytes - data))
    shim_fail("a copy of %llu bytes does not lie within one live allocation", bytes);
  return data;
}

void *shim_resolve_argument(ShimWord address, int owner) {
  if (address < PAGE) return (void *)address; // an empty tensor may have no memory
  find(address, owner);
  return (void *)(address ^ device_bit);
}

ShimWord shim_allocated_bytes(int owner) {
  ShimWord bytes = 0;
  for (const Allocation *each = allocations; each; each = each->next)
    if (each->owner == owner) bytes += each->bytes;
  return bytes;
}
