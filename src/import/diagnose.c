// Recognises the files that people mistake for models, suggests names, and lists refusals.
#include "import/diagnose.h"

#include <ctype.h>
#include <string.h>

#include "base/integer.h"
#include "runtime/embed/artifact.h"

enum { HEAD_SIZE = 4096, MAX_CHOICES = 12, MAX_NEAREST = 5, MAX_NODES = 8 };

typedef struct Lookalike {
  size_t offset;
  const char *magic;
  const char *mention; // must also occur near the start; or NULL
  const char *verdict;
} Lookalike;

#define CHECKPOINT                                                                                 \
  "is a PyTorch checkpoint, not an ONNX model; load it in PyTorch and export it with "             \
  "torch.onnx.export"
#define WEB_PAGE                                                                                   \
  "is a web page, not an ONNX model; download the file itself (the link with 'resolve' or 'raw' "  \
  "in it, not 'blob')"
#define ARCHIVE(kind) "is " kind ", not an ONNX model; unpack it first"
#define ARRAYS "holds NumPy arrays, not an ONNX model; such files go after --inputs"
#define FOREIGN(kind, tool) "is " kind ", not an ONNX model; convert it with " tool

// The first that matches counts.
static const Lookalike LOOKALIKES[] = {
    {0, "PK\3\4", "data.pkl", CHECKPOINT},
    {0, "PK\3\4", ".npy", ARRAYS},
    {0, "PK\3\4", "metadata.json", FOREIGN("a Keras model", "tf2onnx")},
    {0, "PK\3\4", NULL, ARCHIVE("a zip archive")},
    {0, "\x80\x02\x8a\x0a", NULL, CHECKPOINT},
    {0, "\x80", "torch", CHECKPOINT},
    {0, "\x80\x02", NULL, FOREIGN("a Python pickle", "its framework's exporter")},
    {0, "\x80\x03", NULL, FOREIGN("a Python pickle", "its framework's exporter")},
    {0, "\x80\x04", NULL, FOREIGN("a Python pickle", "its framework's exporter")},
    {0, "\x80\x05", NULL, FOREIGN("a Python pickle", "its framework's exporter")},
    {0, "\x93NUMPY", NULL, ARRAYS},
    {0, TENON_WEIGHTS_MAGIC, NULL,
     "holds a library's weights, not a model; name the library, which `tenon run` can give them "
     "with --weights-file"},
    {0, "\x89HDF", NULL, FOREIGN("an HDF5 file, as Keras saves", "tf2onnx")},
    {4, "TFL3", NULL, FOREIGN("a TensorFlow Lite model", "tf2onnx")},
    {4, "ORTM", NULL, "is in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {0, "GGUF", NULL, "is a GGUF file, not an ONNX model; export the original model to ONNX"},
    {8, "{\"", "data_offsets",
     "is a safetensors file, which has weights but no graph; load it in its framework and export "
     "the model to ONNX"},
    {0, "\x1f\x8b", NULL, ARCHIVE("a gzip archive")},
    {257, "ustar", NULL, ARCHIVE("a tar archive")},
    {0, "\177ELF", NULL, "is compiled code, not an ONNX model; give the .onnx file"},
    {0, "\x08\x01\x12", "tensorflow", FOREIGN("a TensorFlow SavedModel", "tf2onnx")},
    {0, "\x0a", "Placeholder", FOREIGN("a TensorFlow graph", "tf2onnx")},
};

static bool mentions(Bytes head, const char *text) {
  return memmem(head.data, head.size, text, strlen(text)) != NULL;
}

static bool has_at(Bytes head, size_t offset, const char *magic) {
  size_t size = strlen(magic);
  return offset + size <= head.size && memcmp(head.data + offset, magic, size) == 0;
}

static const char *diagnose_text(Bytes head) {
  for (size_t i = 0; i < head.size; i++)
    if (head.data[i] < ' ' && !isspace(head.data[i])) return NULL;
  size_t first = has_at(head, 0, "\xef\xbb\xbf") ? 3 : 0;
  while (first < head.size && isspace(head.data[first])) first++;
  if (has_at(head, first, "<")) return WEB_PAGE;
  if (mentions(head, "ir_version"))
    return "is ONNX in a text form; save it in the binary form with onnx.save";
  if (has_at(head, first, "{")) return "is JSON text, not an ONNX model; give the .onnx file";
  if (mentions(head, "def "))
    return "is a script, not an ONNX model; if it is in Tenon's language, end its name in .tns";
  return "is text, not an ONNX model; read it, for it may be the message of a failed download";
}

static Bytes head_of(Bytes file) {
  return (Bytes){file.data, file.size < HEAD_SIZE ? file.size : HEAD_SIZE};
}

const char *diagnose_pointer(Bytes file) {
  if (!mentions(head_of(file), "version https://git-lfs")) return NULL;
  return "is a Git LFS pointer, not the file itself; run `git lfs pull`, or download the real file";
}

const char *diagnose_file(Bytes file) {
  if (!file.size) return "is empty; download or export it again";
  if (diagnose_pointer(file)) return diagnose_pointer(file);
  Bytes head = head_of(file);
  FOR_RANGE (i, COUNT_OF(LOOKALIKES)) {
    const Lookalike *kind = &LOOKALIKES[i];
    if (has_at(head, kind->offset, kind->magic) &&
        (!kind->mention || mentions(head, kind->mention)))
      return kind->verdict;
  }
  return diagnose_text(head);
}

static const char *quote_some(Context *c, const char *const *names, int count, int limit) {
  StringList quoted = {0};
  FOR_RANGE (i, integer_min(count, limit)) PUSH(c, quoted, format(c, "'%s'", names[i]));
  const char *list = join(c, quoted, ", ");
  return count > limit ? format(c, "%s and %d more", list, count - limit) : list;
}

// Counts the pairs of adjacent letters that the two share, less a little for a different length.
static int64_t likeness(const char *wrong, const char *name) {
  int64_t shared = 0, excess = (int64_t)strlen(name) - (int64_t)strlen(wrong);
  for (const char *pair = wrong; pair[0] && pair[1]; pair++)
    shared += strstr(name, (char[]){pair[0], pair[1], '\0'}) != NULL;
  return 8 * shared - integer_max(excess, -excess);
}

const char *diagnose_choices(Context *c, const char *wrong, NameList names) {
  if (!names.count) return "it has none";
  if (names.count <= MAX_CHOICES)
    return format(c, "choose from %s", quote_some(c, names.items, names.count, MAX_CHOICES));
  NameList nearest = {0};
  while (nearest.count < MAX_NEAREST) {
    Name best = NULL;
    FOR_EACH (name, names)
      if (!CONTAINS(nearest, name) && (!best || likeness(wrong, name) > likeness(wrong, best)))
        best = name;
    PUSH(c, nearest, best);
  }
  return format(c, "the nearest of its %d are %s", names.count,
                quote_some(c, nearest.items, nearest.count, MAX_NEAREST));
}

const char *diagnose_omission(const char *op) {
  static const char *const omissions[][2] = {
      {"ImageDecoder", " (Tenon has no image codecs; decode the image first, and pass its pixels)"},
      {"RegexFullMatch", " (Tenon has no regular expressions; match first, and pass the result)"},
      {"ai.onnx.preview.training.", " (Tenon does not train; export the model for inference)"},
  };
  FOR_RANGE (i, COUNT_OF(omissions))
    if (!strncmp(op, omissions[i][0], strlen(omissions[i][0]))) return omissions[i][1];
  return "";
}

const char *diagnose_refusals(Context *c, const char *path, RefusalList refusals) {
  Text text = {0};
  text_format(c, &text, "'%s' needs what Tenon does not support:\n", path);
  FOR_EACH (refusal, refusals) {
    StringList nodes = refusal.nodes;
    text_format(c, &text, "  %s\n", refusal.reason);
    if (nodes.count)
      text_format(c, &text, "      in %s %s\n", nodes.count == 1 ? "node" : "nodes",
                  quote_some(c, nodes.items, nodes.count, MAX_NODES));
  }
  if (strstr(text_string(&text), "com.microsoft.nchwc."))
    text_add(c, &text,
             "ONNX Runtime wrote the nchwc operators for one processor. Use the original model, or "
             "optimise it with ORT_ENABLE_EXTENDED instead of ORT_ENABLE_ALL.\n");
  text_add(
      c, &text,
      "Export the model without these, or cut them off with --input-names and --output-names.");
  return text_string(&text);
}
