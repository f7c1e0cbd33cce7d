// runtime OUT.so INPUT N C H W: runs an artifact on an image with libtenon_runtime.
#include <tenon/runtime.h>

#include "floats.h"

int main(int argc, char **argv) {
  if (argc != 7) return 2;
  read_input(argv[2]);
  int64_t shape[4], scores_shape[TENON_MAX_RANK];
  for (int axis = 0; axis < 4; axis++) shape[axis] = atol(argv[3 + axis]);
  DLTensor image = {input, {kDLCPU, 0}, 4, {kDLFloat, 32, 1}, shape, NULL, 0};
  DLTensor scores = {.shape = scores_shape};

  TenonModel *model;
  if (tenon_model_load(argv[1], 0, &model) ||
      tenon_model_describe_outputs(model, &image, 1, &scores, 1))
    die(tenon_last_error());
  scores.data = output;
  if (tenon_model_run(model, &image, 1, &scores, 1)) die(tenon_last_error());
  tenon_model_close(model);
  print_output(scores_shape[0] * scores_shape[1]);
  return 0;
}
