// The text of a module's kernels.
#include <stdio.h>
#include <stdlib.h>

#include "runtime/listing.h"
#include "runtime/module.h"
#include "runtime/value.h"

// A kernel's strings, in the listing's order.
static const char *const parts[] = {"name", "definition", "trace", "c"};
enum { PART_COUNT = sizeof parts / sizeof *parts };

// Writes one part of each kernel, under its name.
static void write_parts(FILE *out, const char *text, size_t size, int wanted) {
  const char *name = text, *comment = wanted == PART_COUNT - 1 ? "//" : "#";
  int part = 0;
  for (const char *at = text; at < text + size; at += strlen(at) + 1) {
    if (!part) name = at;
    if (part == wanted && *at)
      fprintf(out, "%s%s %s\n%s", ftell(out) ? "\n" : "", comment, name, at);
    part = (part + 1) % PART_COUNT;
  }
}

static TenonStatus refuse_damaged(void) {
  return tenon_set_error(TENON_ERROR_INVALID,
                         "the artifact's text of its kernels is damaged; compile it again");
}

static TenonStatus write_entry(FILE *out, const TenonEntry *entry, int wanted) {
  if (!entry->listing_bytes) return TENON_OK;
  const unsigned char *packed = entry->listing;
  TenonListingReader reader = {packed, packed + entry->listing_bytes};
  size_t size = tenon_listing_number(&reader);
  if (size == SIZE_MAX) return refuse_damaged();
  char *text = malloc(size + 1);
  if (!text) return tenon_out_of_memory();
  bool is_whole = tenon_listing_expand(&reader, text, size);
  if (is_whole) write_parts(out, text, size, wanted);
  free(text);
  return is_whole ? TENON_OK : refuse_damaged();
}

TenonStatus tenon_module_source(const TenonModule *module, const char *format, TenonValue *source) {
  REFUSE_NULL(source);
  *source = (TenonValue){0};
  REFUSE_NULL(module);
  REFUSE_NULL(format);
  int wanted = PART_COUNT - 1;
  while (wanted && strcmp(parts[wanted], format)) wanted--;
  if (!wanted)
    return tenon_set_error(TENON_ERROR_INVALID,
                           "there is no source in the format '%s'; ask for c, definition or trace",
                           format);

  char *text = NULL;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  if (!out) return tenon_out_of_memory();
  TenonStatus status = TENON_OK;
  for (int32_t i = 0; !status && i < tenon_module_entry_count(module); i++)
    status = write_entry(out, module->bindings[i].entry, wanted);
  bool is_cut = ferror(out);
  if ((fclose(out) || is_cut || !text) && !status) status = tenon_out_of_memory();
  if (!status) status = tenon_value_from_string(text, source);
  free(text);
  return status;
}
