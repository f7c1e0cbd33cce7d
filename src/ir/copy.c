// A strided copy is halved until both its sides fit the first-level cache, so that a transpose
// uses the whole of each line that it fetches.
#include "ir/copy.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/list.h"

enum { TILE_BYTES = 16 * 1024 };

typedef struct Box {
  int element_bytes, rank;
  CopyAxis axes[MAX_COPY_AXES + 1]; // strides in bytes; the destination's smallest is last
} Box;

#define COPY_EACH(size)                                                                            \
  for (int64_t i = 0; i < axis.extent; i++)                                                        \
  memcpy(destination + i * axis.destination_stride, source + i * axis.source_stride, size)

static void copy_row(char *destination, const char *source, int size, CopyAxis axis) {
  if (axis.destination_stride == size && axis.source_stride == size)
    memcpy(destination, source, (size_t)(axis.extent * size));
  else if (size == 1)
    COPY_EACH(1);
  else if (size == 2)
    COPY_EACH(2);
  else if (size == 4)
    COPY_EACH(4);
  else
    COPY_EACH(8);
}

static void copy_tile(char *destination, const char *source, const Box *box, int depth) {
  CopyAxis axis = box->axes[depth];
  if (depth == box->rank - 1) {
    copy_row(destination, source, box->element_bytes, axis);
    return;
  }
  for (int64_t i = 0; i < axis.extent; i++)
    copy_tile(destination + i * axis.destination_stride, source + i * axis.source_stride, box,
              depth + 1);
}

// How far an axis reaches on the side where it is denser. Halving the farthest breaks up the fewest
// cache lines.
static int64_t axis_reach(CopyAxis axis) {
  int64_t stride = llabs(axis.destination_stride);
  if (axis.source_stride) stride = integer_min(stride, llabs(axis.source_stride));
  return (axis.extent - 1) * (stride + 1);
}

static void copy_box(char *destination, const char *source, Box *box) {
  int64_t bytes = box->element_bytes;
  CopyAxis *farthest = box->axes;
  FOR_RANGE (i, box->rank) {
    bytes *= box->axes[i].extent;
    if (axis_reach(box->axes[i]) > axis_reach(*farthest)) farthest = &box->axes[i];
  }
  if (bytes <= TILE_BYTES) {
    copy_tile(destination, source, box, 0);
    return;
  }
  int64_t extent = farthest->extent, half = extent / 2;
  farthest->extent = half;
  copy_box(destination, source, box);
  farthest->extent = extent - half;
  copy_box(destination + half * farthest->destination_stride,
           source + half * farthest->source_stride, box);
  farthest->extent = extent;
}

static void box_insert(Box *box, CopyAxis axis) {
  int place = box->rank++;
  for (; place && llabs(box->axes[place - 1].destination_stride) < llabs(axis.destination_stride);
       place--)
    box->axes[place] = box->axes[place - 1];
  box->axes[place] = axis;
}

// Joins neighbouring axes that are contiguous on both sides.
static void box_merge(Box *box) {
  int last = 0;
  for (int i = 1; i < box->rank; i++) {
    CopyAxis outer = box->axes[last], inner = box->axes[i];
    if (outer.destination_stride == inner.extent * inner.destination_stride &&
        outer.source_stride == inner.extent * inner.source_stride)
      inner.extent *= outer.extent;
    else
      last++;
    box->axes[last] = inner;
  }
  box->rank = last + 1;
}

void copy_strided(void *destination, const void *source, int element_bytes, const CopyAxis *axes,
                  int axis_count) {
  Box box = {.element_bytes = element_bytes, .axes = {{1, 0, 0}}};
  FOR_RANGE (i, axis_count) {
    if (axes[i].extent <= 0) return;
    if (axes[i].extent > 1)
      box_insert(&box, (CopyAxis){axes[i].extent, axes[i].destination_stride * element_bytes,
                                  axes[i].source_stride * element_bytes});
  }
  box_merge(&box);
  copy_box(destination, source, &box);
}
