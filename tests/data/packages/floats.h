// Room for one input and one output, the file that fills the first, and the printing of the second.
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FLOATS = 1 << 18 };
static float input[MAX_FLOATS], output[MAX_FLOATS];

static void die(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void read_input(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file || !fread(input, sizeof *input, MAX_FLOATS, file)) die("cannot read the input");
  fclose(file);
}

static void print_output(long count) {
  for (long i = 0; i < count; i++) printf("%.9g\n", output[i]);
}
