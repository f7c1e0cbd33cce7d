#include "support/random_script.h"

enum { MOST_STAGES = 4, MARGIN = 4 };

// A stage stores matrix $T of $R by $C from the one before, $P, which is larger by `rows` and
// `columns`; $Q is any earlier one. `w` is a large square, `f` has 3 weights, and `p` indexes them.
typedef struct Stage {
  int rows, columns;
  const char *text;
} Stage;

#define EACH "    for i in range($R):\n        for j in range($C):\n            "
#define NEXT "\n            "

static const Stage stages[] = {
    {0, 0, EACH "$T[i, j] = $P[i, j] * 0.5 + $Q[i, j]"},
    {0, 0, EACH "$T[i, j] = max($P[i, j], 0.0) * $P[i, j] + f[1]"},
    {0, 0, EACH "$T[i, j] = $P[i, j] - 0.25"},
    {0, 0, EACH "$T[i, j] = $P[i, j - 1] + $P[-1, j]"},
    {0, 0,
     "    for i in range($R):\n        for first in range(2):" NEXT
     "for j in range(first, $C, 2):" NEXT "    $T[i, j] = $P[i, j] + first"},
    {0, 0, EACH "$T[i, j] = $P[$R - 1 - i, j] + w[j, 0]"},
    {2, 0, EACH "$T[i, j] = $P[i, j] + $P[i + 1, j] * 0.5 - $P[i + 2, j]"},
    {1, 1, EACH "$T[i, j] = $P[i, j + 1] - $P[i + 1, j] + $Q[i, j]"},
    {0, 0, EACH "$T[i, j] = ($P[i - 1, j] if i > 0 else 0.0) + $P[i, j]"},
    {2, 0,
     EACH "$T[i, j] = 0.0" NEXT "for r in range(3):" NEXT "    $T[i, j] += $P[i + r, j] * f[r]"},
    {0, 0,
     EACH "$T[i, j] = f[0]" NEXT "for r in range(3):" NEXT
          "    $T[i, j] += ($P[i, j + r - 1] if 0 <= j + r - 1 < $C else 0.0) * f[r]"},
    {0, 0,
     EACH "$T[i, j] = 0.0" NEXT "for r in range(3):" NEXT "    if 0 <= i + r - 1 < $R:" NEXT
          "        $T[i, j] += $P[i + r - 1, j] * f[r]"},
    {1, 2,
     EACH "$T[i, j] = -inf" NEXT "for r in range(2):" NEXT "    for q in range(3):" NEXT
          "        $T[i, j] = max($T[i, j], $P[i + r, j + q])"},
    {0, 0,
     EACH "$T[i, j] = 0.0" NEXT "for k in range($C):" NEXT "    $T[i, j] += $P[i, k] * w[k, j]"},
    {0, 0,
     EACH "acc$T = f[2]" NEXT "for k in range($C):" NEXT "    acc$T += $P[i, k] * w[j, k]" NEXT
          "$T[i, j] = acc$T * 0.5"},
    {0, 0,
     "    for i in range($R):\n        sum$T = 0.0\n        for k in range($C):" NEXT
     "sum$T += $P[i, k]\n        for j in range($C):" NEXT "$T[i, j] = $P[i, j] - sum$T * 0.25"},
    {0, 0, EACH "$T[i, j] = $P[i, j]\n" EACH "$T[i, j] = $T[i, j] * 0.5 + 1.0"},
    {0, 0,
     EACH "$T[i, j] = $Q[i, j]\n" EACH "for r in range(3):" NEXT "    $T[i, j] += $P[i, j] * f[r]"},
    {0, 0, EACH "$T[i, j] = $P[i, j] + ($T[i, j - 1] * 0.5 if j > 0 else 0.0)"},
    {0, 0, EACH "$T[i, j] = $P[i, j] + ($T[i - 1, j + 1] if i > 0 and j + 1 < $C else 0.0)"},
    {0, 0,
     "    for i in parallel($R):\n        for j in vectorize($C):" NEXT
     "$T[i, j] = $P[i, j] * f[0]"},
    {0, 0, EACH "$T[i, j] = 0.0" NEXT "for r in unroll(3):" NEXT "    $T[i, j] += $P[i, j] * f[r]"},
    {0, 0, EACH "$T[i, j] = 0.0\n" EACH "atomic_add($T[i // 2, j // 3], $P[i, j])"},
    {0, 0,
     EACH "$T[i, j] = abs($P[i, j])" NEXT "while $T[i, j] > 64.0:" NEXT
          "    $T[i, j] = $T[i, j] * 0.5"},
    {0, 0,
     "    for i in range($R):\n        scale = $P[i, 0] * 0.5\n        for j in range($C):" NEXT
     "$T[i, j] = $P[i, j] * scale + ($T[i - 1, j] * 0.5 if i > 0 else 0.0)\n"
     "        for j in range($C):" NEXT "$T[i, j] = $T[i, j] - scale"},
    {0, 0, EACH "$T[i, j] = 0.0\n" EACH "$T[i, j // 2] += $P[i, j]"},
    {0, 0, EACH "$T[i, j] = $P[i, j] * f[p[j]]"},
    {0, 0, EACH "$T[i, j] = 1.0" NEXT "for k in range(j):" NEXT "    $T[i, j] += $P[i, k]"},
    {0, 0,
     EACH "$T[i, j] = 0.0" NEXT "for k in range($C):" NEXT "    if $P[i, k] > 0.5:" NEXT
          "        break" NEXT "    $T[i, j] += w[k, j]"},
};

static const char *const sizes[][2] = {{"7", "19"}, {"8", "16"}, {"1", "10"},
                                       {"13", "3"}, {"4", "12"}, {"m", "12"},
                                       {"5", "n"},  {"m", "n"},  {"m", "8"}};

static const char *plus(Context *c, const char *size, int margin) {
  return margin ? format(c, "%s + %d", size, margin) : size;
}

const char *random_script(Context *c, Random *random) {
  const char *const *size = random_item(random, sizes);
  const char *height = plus(c, size[0], MARGIN), *width = plus(c, size[1], MARGIN);
  Text text = {0};
  text_format(c, &text,
              "def drawn(x: float32[%s, %s], w: float32[%s, %s], f: float32[3], p: int64[%s],\n"
              "          unread: float32[%s, %s]):\n",
              height, width, width, width, width, size[0], size[1]);
  StringList made = LIST_OF(c, StringList, "x"), outputs = {0};
  int count = (int)random_between(random, 1, MOST_STAGES), rows = MARGIN, columns = MARGIN;
  while (made.count <= count) {
    Stage stage = random_item(random, stages);
    if (stage.rows > rows || stage.columns > columns) continue;
    rows -= stage.rows;
    columns -= stage.columns;
    const char *name = format(c, "t%d", made.count);
    const char *earlier = made.items[random_between(random, 0, made.count - 1)];
    const char *r = plus(c, size[0], rows), *k = plus(c, size[1], columns);
    if (made.count == count || !random_between(random, 0, 7)) {
      text_format(c, &text, "    %s = output_tensor((%s, %s), \"float32\")\n", name, r, k);
      PUSH(c, outputs, name);
    } else {
      text_format(c, &text, "    %s = allocate(float32[%s, %s])\n", name, r, k);
    }
    StringList values = LIST_OF(c, StringList, name, LAST(made), earlier, r, k);
    text_format(c, &text, "%s\n", string_expand(c, stage.text, "TPQRC", values));
    PUSH(c, made, name);
  }
  text_format(c, &text, "    return %s\n", join(c, outputs, ", "));
  return text_string(&text);
}
