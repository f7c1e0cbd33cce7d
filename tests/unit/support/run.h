// Runs kernels and graphs in the interpreter on random inputs, and compares what they give.
//
// `sizes` reads like "m=5, n=19". A bare number, as in "7, n=19", is for the sizes that are not
// named; without one they are 3. Each is moved into its symbol's range.
#ifndef TENON_TESTS_SUPPORT_RUN_H
#define TENON_TESTS_SUPPORT_RUN_H

#include "ir/interpret.h"
#include "support/test.h"

IntegerList sizes_for(Context *c, SymbolList symbols, const char *sizes);

// Floats lie between -1 and 1. The 64-bit integers, which often index, lie between 0 and 2.
Array array_random(Context *c, Random *random, DType type, IntegerList shape);
int64_t array_count(Array array);
double array_element(Array array, int64_t position);

// The outputs. An input's elements depend on the seed and on its position among the inputs, not on
// its strides, so a kernel and a graph with the same signature see the same numbers.
ArrayList run_kernel(Context *c, const Kernel *kernel, const char *sizes, uint64_t seed);
ArrayList run_graph(Context *c, const Graph *graph, const char *sizes, uint64_t seed);

// `run_kernel`, with something else in the interpreter's place.
typedef void Executor(Context *c, const Kernel *kernel, MemoryList memory, IntegerList sizes,
                      const void *data);
ArrayList run_kernel_by(Context *c, const Kernel *kernel, const char *sizes, uint64_t seed,
                        Executor *execute, const void *data);

// Integers must be equal, and floats within `tolerance` times the largest finite expected one.
void assert_arrays_close(ArrayList actual, ArrayList expected, double tolerance);

// The two give the same outputs, up to the rounding of reordered float32 sums.
void assert_kernels_agree(Context *c, const Kernel *actual, const Kernel *expected,
                          const char *sizes);
void assert_graphs_agree(Context *c, const Graph *actual, const Graph *expected, const char *sizes);
// Compares the entries: the last graph of each, or the last kernel where it has none.
void assert_modules_agree(Context *c, const Module *actual, const Module *expected,
                          const char *sizes);

#endif
