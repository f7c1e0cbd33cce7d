// Prints the mean embedding of each row of token ids. One artifact serves any batch and length.
//
//   tenon compile minilm.onnx -o minilm.so --name minilm
//   cc embed.c ./minilm.so -o embed
//   ./embed 2  101 7592 2088 102  101 2204 2851 102      # BATCH, then its rows; 0 is padding
#include <stdio.h>
#include <stdlib.h>

#include "minilm.h"

int main(int argc, char **argv) {
  int64_t count = argc - 2, batch = count > 0 ? atoll(argv[1]) : 0, width = 384;
  if (batch < 1 || count % batch) return fputs("usage: embed BATCH TOKEN...\n", stderr), 2;
  int64_t length = count / batch, ids[count], mask[count], types[count];
  for (int i = 0; i < count; i++) {
    char *end;
    ids[i] = strtoll(argv[i + 2], &end, 10), mask[i] = ids[i] != 0, types[i] = 0;
    if (*end) return fprintf(stderr, "embed: '%s' is not a token's number\n", argv[i + 2]), 2;
  }

  float *hidden = malloc(sizeof(float) * count * width);
  minilm_instance *model = minilm_open(0);
  if (!hidden || !model || minilm_run(model, batch, length, ids, mask, types, hidden))
    return fprintf(stderr, "embed: %s\n", hidden ? minilm_error() : "out of memory"), 1;

  for (int64_t row = 0; row < count; row += length)
    for (int j = 0; j < width; j++) {
      float sum = 0, tokens = 0;
      for (int64_t i = row; i < row + length; i++)
        if (mask[i]) sum += hidden[i * width + j], tokens++;
      printf("%.7g%c", tokens ? sum / tokens : 0, j + 1 < width ? ' ' : '\n');
    }
  minilm_close(model);
  free(hidden);
}
