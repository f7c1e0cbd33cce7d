// linked INPUT: runs a classifier of fixed shape that is linked into the program.
#include "floats.h"
#include "model.h"

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  read_input(argv[1]);
  int64_t shape[2];
  model_instance *model = model_open(0);
  if (!model || model_output_shapes(model, shape) || model_run(model, input, output))
    die(model_error());
  model_close(model);
  print_output(shape[0] * shape[1]);
  return 0;
}
