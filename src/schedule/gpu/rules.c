// Picks the rule for each stage of a kernel that runs on a GPU.
#include "schedule/gpu/rules.h"

void gpu_rules(Schedule *s) {
  FOR_EACH (stage, stages_with_epilogues(s))
    if (stage.anchor && stage.shape.kind == BLOCK_CONTRACTION) gpu_rule_contraction(s, &stage);
  gpu_launch_nests(s);
}
