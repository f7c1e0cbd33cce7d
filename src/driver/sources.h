// The C files of an artifact. runtime/embed/artifact.h says what each kind holds.
#ifndef TENON_DRIVER_SOURCES_H
#define TENON_DRIVER_SOURCES_H

#include "driver/job.h"
#include "driver/listing.h"
#include "driver/nvrtc.h"
#include "driver/record.h"
#include "driver/signature.h"
#include "emit/emit.h"
#include "lower/program.h"

// What one entry runs on its device.
typedef struct DeviceCode {
  DeviceSource source;
  Bytes image;           // what the driver loads: that text, or what it was compiled to
  LIST(CudaUsage) usage; // of each function, once it is compiled
} DeviceCode;

// The generated code of one entry, for one instruction set.
typedef struct Variant {
  const Signature *signature;
  const Target *target;
  const char *suffix; // keeps its names apart from those of the others; empty if it is alone
  const char *prefix; // of its kernels' symbols
  Program program;
  StmtList calls; // of compute kernels, in the order of their numbers
  // Two kernels that only the wrapper calls. One stores the outputs' extents and then the size of
  // each workspace; the other, the operations and the bytes of each compute kernel.
  const Kernel *extents, *costs;
  Listing listing;
  DeviceCode *device;      // NULL if the entry does without one
  const Kernel *explainer; // gives the message for a check that failed there; or NULL
} Variant;

typedef LIST(const Variant *) VariantList;

typedef struct Sources {
  Context *c;
  const char *name;
  const char *device; // its kind, such as "cuda"; or NULL
  SignatureList entries;
  StringList models;    // the name of each entry's file
  VariantList variants; // those of one target, entry by entry, and then those of its fallback
  StringList externals; // the functions that they look up
  StringList libraries; // of built-in functions
  const char *strings;  // the constant ones, as C, if any variant needs their text; else NULL
  WeightList weights;   // of all of them, in the order of their offsets
  int64_t weight_bytes;
  bool separate_weights, tvm_ffi;
  Record record;
} Sources;

// Takes the entries as far as C, and writes nothing.
Sources job_generate(EntryJobList entries);
// Adds the next variant. All were lowered in this order, and with the same Weights.
const Variant *sources_add_variant(Sources *s, const Target *target, Lowered lowered);

// A variant's code, as at most `limit` files of about the same size.
StringList sources_kernels(const Sources *s, const Variant *v, int limit);
const char *sources_program(const Sources *s, const Variant *v); // carries its device code
bool sources_draw(const Sources *s);                             // random numbers
const char *sources_header(const Sources *s);
const char *sources_wrapper(const Sources *s);
const char *sources_host(const Sources *s);    // needs no variant
const char *sources_tvm_ffi(const Sources *s); // a part of the host
// A file of runtime/embed after all that it includes; and a library of built-in functions.
const char *sources_with_includes(const Sources *s, const char *name);
const char *sources_library(const Sources *s, const char *library);
// Defines the weights as the bytes of the file at `path`.
const char *sources_weights(const Sources *s, const char *path);

// strings.c. Whether a variant's calls need the text of strings; the constant ones, as C; and the
// function that stands in for the variant's `run`.
bool variant_needs_text(const Variant *v);
const char *sources_string_constants(Context *c);
const char *sources_run_with_strings(const Sources *s, const Variant *v);

DeviceCode *device_code_emit(Context *c, const Variant *v);
// Only CUDA is compiled ahead of time.
void device_code_compile(const Job *job, DeviceCode *code);

// Any bytes, as rows of a string literal.
const char *sources_bytes(Context *c, Bytes bytes);
// A file of runtime/embed, ready to be pasted.
const char *sources_embedded(Context *c, const char *name);

#endif
