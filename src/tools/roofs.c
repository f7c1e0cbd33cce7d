// Measures the roofs with the two kernels of roofs.tns.
#include "tools/roofs.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "target/target.h"

static const char program_text[] = {
#include "embedded/tools/roofs.tns.inc"
};

// A trial lasts about a millisecond, so that some pass undisturbed on a busy machine. Each reads
// the next slice of an array that is too large for the caches to keep.
enum { STEPS = 2000, TASKS_PER_THREAD = 8, STREAMS = 4, TRIALS = 200 };
enum { ARRAY_BYTES = 512 << 20, SLICE_BYTES_PER_THREAD = 8 << 20, FEWEST_SLICES = 2 };

const char *roofs_program(Context *c, const char *target_name, int threads) {
  const Target *target = target_parse(c, target_name);
  int lanes = target_lanes(target, sizeof(float)), tasks = TASKS_PER_THREAD * threads;
  int64_t slice_bytes =
      integer_min((int64_t)SLICE_BYTES_PER_THREAD * threads, ARRAY_BYTES / FEWEST_SLICES);
  const struct {
    const char *name;
    int value;
  } numbers[] = {
      {"TASKS", tasks},
      {"LANES", lanes},
      {"CHAINS", target->vector_registers * 3 / 4},
      {"STEPS", STEPS},
      {"STREAMS", STREAMS},
      {"LENGTH", (int)(slice_bytes / sizeof(float)) / (tasks * STREAMS * lanes)},
  };
  Text text = {0};
  for (const char *rest = program_text; *rest;) {
    size_t length = strspn(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    const char *word = name_of_bytes(c, rest, length ? length : 1);
    rest += strlen(word);
    FOR_RANGE (i, COUNT_OF(numbers))
      if (string_equal(word, numbers[i].name)) word = format(c, "%d", numbers[i].value);
    text_add(c, &text, word);
  }
  return text_string(&text);
}

// Untouched pages would all be one page of zeros. These bytes spell a float near 0.75.
static char *floats(Context *c, int64_t bytes) {
  DLTensor array = array_describe(c, (DLDataType){kDLUInt, 8, 1}, 1, &bytes);
  array_allocate(c, &array);
  return memset(array.data, 0x3f, bytes);
}

// A roof is what the machine can do at best, so the fastest trial counts.
Roofs roofs_measure(Context *c, Session *program) {
  enum { ARITHMETIC, MEMORY, KERNELS };
  DLTensor *inputs = NEW_ARRAY(c, DLTensor, KERNELS);
  char *array = floats(c, ARRAY_BYTES);
  FOR_RANGE (i, KERNELS) {
    const TenonTensorInfo *port = &program->signature->inputs[i];
    inputs[i] = array_describe(c, port->dtype, port->rank, port->shape);
    inputs[i].data = array;
  }
  session_bind(c, program, inputs);

  double operations = 2.0 * STEPS * (double)array_count(&inputs[ARITHMETIC]);
  size_t bytes = tenon_tensor_bytes(&inputs[MEMORY]);
  Roofs roofs = {0};
  FOR_RANGE (trial, TRIALS) {
    inputs[MEMORY].data = array + trial % (ARRAY_BYTES / bytes) * bytes;
    const TenonCallProfile *calls = session_profile_once(c, program);
    roofs.operations = fmax(roofs.operations, operations / calls[ARITHMETIC].seconds);
    roofs.bytes = fmax(roofs.bytes, (double)bytes / calls[MEMORY].seconds);
  }
  return roofs;
}
