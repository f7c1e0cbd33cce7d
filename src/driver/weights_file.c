// Data goes straight from the model's file. Any other constant exists only while it is written.
#include "driver/weights_file.h"

#include <string.h>

#include "base/integer.h"
#include "ir/interpret.h"
#include "lower/storage.h"
#include "runtime/embed/artifact.h"

_Static_assert(sizeof(TenonWeightsHeader) % STORAGE_ALIGNMENT == 0, "the weights stay aligned");

void weights_file_write(const Job *job, const Sources *sources, Toolchain *toolchain,
                        PendingFile *file) {
  static const char padding[STORAGE_ALIGNMENT];
  Context *c = job->c;
  TenonWeightsHeader header = {.version = TENON_WEIGHTS_VERSION,
                               .fingerprint = sources->record.fingerprint.hash};
  memcpy(header.magic, TENON_WEIGHTS_MAGIC, sizeof header.magic);
  if (sources->separate_weights) file_append(c, file, &header, sizeof header);

  WeightList parts = sources->weights;
  int64_t largest = 0;
  FOR_EACH (part, parts)
    if (part.constant->definition->kind != BINDING_DATA) largest = integer_max(largest, part.bytes);
  void *room = allocate(c, largest);

  FOR_RANGE (i, parts.count) {
    job_progress(job, "packing weights", i, parts.count);
    Weight part = parts.items[i];
    const Binding *definition = part.constant->definition;
    const void *bytes = definition->kind == BINDING_DATA ? definition->data.bytes : room;
    if (bytes == room) constant_evaluate(c, part.constant, memset(room, 0, part.bytes));
    file_append(c, file, bytes, part.bytes);
    file_append(c, file, padding, integer_floor_mod(-part.bytes, STORAGE_ALIGNMENT));
    if (toolchain) toolchain_tend(toolchain);
  }
  if (sources->separate_weights) file_append(c, file, header.magic, sizeof header.magic);
}
