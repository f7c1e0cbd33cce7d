// Contractions on a GPU.
#include "schedule/gpu/rules.h"

bool gpu_rule_contraction(Schedule *s, const Stage *stage) {
  gpu_launch_block(s, stage->anchor->name);
  gpu_launch_block(s, stage->result);
  return true;
}
