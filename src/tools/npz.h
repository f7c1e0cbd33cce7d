// Files of named arrays, as numpy.savez writes them.
#ifndef TENON_TOOLS_NPZ_H
#define TENON_TOOLS_NPZ_H

#include "tools/array.h"
#include "tools/zip.h"

// An open file. An array is read only when asked for, so the others may hold anything.
typedef struct Npz {
  const char *path;
  StringList names;
  ZipEntryList entries;
  Bytes lone_array; // set, with no names, if the file is a .npy
} Npz;

Npz npz_open(Context *c, const char *path);
// Finds an array by name. A .npy file's array answers to any name.
bool npz_read(Context *c, const Npz *npz, const char *name, DLTensor *array);

// The file appears whole or not at all.
void npz_write(Context *c, const char *path, StringList names, const DLTensor *arrays);

#endif
