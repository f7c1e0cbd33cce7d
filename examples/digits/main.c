// Classifies handwritten digits with the compiled model, and draws them above the answers.
//
//   tenon compile digits.onnx -o digits.so --name digits
//   cc main.c ./digits.so -o digits && ./digits samples.txt
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

enum { MAX_SAMPLES = 8, SIDE = 8, DARKEST = 16, CLASSES = 10 };

typedef struct {
  int count, labels[MAX_SAMPLES];
  float images[MAX_SAMPLES][SIDE * SIDE];
} Samples;

static void die(const char *message) {
  fprintf(stderr, "digits: %s\n", message);
  exit(1);
}

// The file holds whole numbers: a label, then its 64 pixels, and so on.
static Samples read_samples(const char *path) {
  Samples samples = {0};
  FILE *file = fopen(path, "r");
  if (!file) die("cannot open the file of samples");
  while (samples.count < MAX_SAMPLES && fscanf(file, "%d", &samples.labels[samples.count]) == 1) {
    float *image = samples.images[samples.count++];
    for (float *pixel = image; pixel < image + SIDE * SIDE; pixel++)
      if (fscanf(file, "%f", pixel) != 1 || !(*pixel >= 0 && *pixel <= DARKEST))
        die("an image needs 64 numbers from 0 to 16");
  }
  fclose(file);
  if (samples.count == 0) die("the file holds no samples");
  return samples;
}

static void draw(const Samples *samples) {
  static const char *const shades[] = {" ", "░", "▒", "▓", "█"};
  for (int row = 0; row < SIDE; row++) {
    printf("\n%10s", "");
    for (int i = 0; i < samples->count; i++)
      for (int column = 0; column < SIDE; column++)
        fputs(shades[(int)(samples->images[i][row * SIDE + column] * 4 / DARKEST + 0.5f)], stdout);
  }
}

static int most_likely(const float probabilities[CLASSES]) {
  int best = 0;
  for (int digit = 1; digit < CLASSES; digit++)
    if (probabilities[digit] > probabilities[best]) best = digit;
  return best;
}

int main(int argc, char **argv) {
  if (argc != 2) die("usage: digits samples.txt");
  Samples samples = read_samples(argv[1]);

  float probabilities[MAX_SAMPLES][CLASSES];
  digits_instance *model = digits_open(0);
  if (!model || digits_run(model, samples.count, samples.images[0], probabilities[0]))
    die(digits_error());
  digits_close(model);

  draw(&samples);
  printf("\n\nlabel  ");
  for (int i = 0; i < samples.count; i++) printf("%8d", samples.labels[i]);
  printf("\nanswer ");
  for (int i = 0; i < samples.count; i++) printf("%8d", most_likely(probabilities[i]));
  printf("\nconfidence");
  for (int i = 0; i < samples.count; i++)
    printf("%6.1f%% ", 100 * probabilities[i][most_likely(probabilities[i])]);
  printf("\n");
  return 0;
}
