// The rows of the pools over regions, which regions.tns defines.
#include "ops/definition.h"

#define ALIGN                                                                                      \
  "x: real, rois, batch_indices: integer, *, mode='avg'|'max', output_height=1, output_width=1, "  \
  "sampling_ratio=0, spatial_scale=1.0, coordinate_transformation_mode="

const Operator regions_operators[] = {
    {"RoiAlign", 10, ALIGN "'output_half_pixel'", .graph = "roi_align"},
    {"RoiAlign", 16, ALIGN "'half_pixel'|'output_half_pixel'", .graph = "roi_align"},
    {"MaxRoiPool", 1, "x: real, rois, *, pooled_shape: ints, spatial_scale=1.0",
     .graph = "max_roi_pool"},
    {0},
};
