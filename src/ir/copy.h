// The one routine that permutes, packs, pads and broadcasts elements in memory.
#ifndef TENON_IR_COPY_H
#define TENON_IR_COPY_H

#include <stdint.h>

enum { MAX_COPY_AXES = 32 };

// Strides are in elements, of either sign. A source stride of 0 repeats an element.
typedef struct CopyAxis {
  int64_t extent, destination_stride, source_stride;
} CopyAxis;

// Elements have 1, 2, 4 or 8 bytes and any alignment. They are copied in no particular order.
void copy_strided(void *destination, const void *source, int element_bytes, const CopyAxis *axes,
                  int axis_count);

#endif
