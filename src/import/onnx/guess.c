// Ranks are static, so an If whose branches differ in rank can take only one of them. PyTorch
// writes such a node for `squeeze` of a symbolic size. The model is read with each in turn, and the
// one that the rest of it suits better is kept; the run checks that the condition agrees.
#include <limits.h>

#include "import/onnx/importer.h"

enum { MAX_NODES_READ = 1 << 18 };

typedef struct Search {
  ModelReader *read;
  void *job;
  int64_t nodes;
} Search;

// A later node that cannot be typed outweighs all that the model declares.
static int objections(const Importer *im) { return im->invalid ? INT_MAX : im->objections; }

static Importer *with_guess(Search *s, const Importer *im, int branch) {
  Guess guess = {im->undecided->name, branch, im->guesses};
  s->nodes += im->model->graph->nodes.count + im->inner_nodes;
  return s->read(im->c, s->job, CLONE(im->c, &guess));
}

static Importer *refused(Importer *im) {
  importer_note(
      im, im->undecided, ERROR_UNSUPPORTED,
      "an If whose branches differ in rank, where the rest of the model rules out neither "
      "(fix the size that decides, with --dim)");
  return im;
}

// Further guesses only add objections, so a side that is already worse needs none.
static Importer *settle(Search *s, Importer *im) {
  if (!im->undecided || im->invalid) return im;
  if (s->nodes > MAX_NODES_READ) return refused(im);
  Importer *first = with_guess(s, im, 0), *second = with_guess(s, im, 1);
  bool swapped = objections(second) < objections(first);
  Importer *likely = settle(s, swapped ? second : first), *other = swapped ? first : second;
  if (objections(likely) < objections(other)) return likely;
  other = settle(s, other);
  if (objections(other) < objections(likely)) return other;
  return likely->invalid || objections(likely) < objections(other) ? likely : refused(im);
}

Importer *importer_settle(Context *c, ModelReader *read, void *job) {
  return settle(&(Search){read, job, 0}, read(c, job, NULL));
}
