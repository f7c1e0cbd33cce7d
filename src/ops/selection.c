// Operators that pick elements by their values. The definitions are in selection.tns.
#include "ops/definition.h"

// clang-format off
const Operator selection_operators[] = {
  {"NonZero",           9,  "x",                                                  .graph = "non_zero"},
  {"Compress",          9,  "x, condition: bool, *, axis: int=None",              .graph = "compress"},
  {"Unique",            11, "x, *, axis: int=None, sorted=1",                     .graph = "unique"},
  {"TopK",              1,  "x: number, *, k: int, axis=-1",                      .graph = "top_k"},
  {"TopK",              10, "x: number, k: integer, *, axis=-1, largest=1, sorted=1",
                                                                                  .graph = "top_k"},
  {"NonMaxSuppression", 10, "boxes: real, scores, max_output_boxes_per_class: integer=None, "
                            "iou_threshold=None, score_threshold=None, *, center_point_box=0",
                                                                                  .graph = "suppress"},
  {0},
};
// clang-format on
