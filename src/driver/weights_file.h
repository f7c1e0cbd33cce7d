// Evaluates an artifact's weights into a file.
#ifndef TENON_DRIVER_WEIGHTS_FILE_H
#define TENON_DRIVER_WEIGHTS_FILE_H

#include "driver/sources.h"
#include "driver/toolchain.h"

// Weights that are separate start with the header that ties them to the library; the others are the
// bytes for the assembler to take in. The toolchain, if there is one, is kept busy meanwhile.
void weights_file_write(const Job *job, const Sources *sources, Toolchain *toolchain,
                        PendingFile *file);

#endif
