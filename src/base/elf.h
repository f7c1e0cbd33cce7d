// Reads shared libraries and static archives as data, so their processor does not matter and none
// of their code runs. Only 64-bit little-endian ELF is known. No offset in a file is trusted.
#ifndef TENON_BASE_ELF_H
#define TENON_BASE_ELF_H

#include "base/system.h"

typedef struct ElfFile {
  const char *path;
  bool is_archive;
  LIST(Bytes) objects; // the file itself, or the archive's members that are ELF
} ElfFile;

// Whether these first bytes of a file are those of an ELF file or of an archive.
bool elf_recognizes(Bytes start);
// Fails if the file is neither, or is truncated. Any function below fails on a damaged one.
ElfFile elf_open(Context *c, const char *path);

// The first section of this name, in whichever member has one. Returns no data if there is none.
Bytes elf_section(Context *c, const ElfFile *file, const char *name);
// "x86_64", "aarch64", or the number that ELF has for another processor.
const char *elf_processor(Context *c, const ElfFile *file);

// What a shared library asks of the dynamic linker: "libm.so.6", and "GLIBC_2.27".
StringList elf_needed_libraries(Context *c, const ElfFile *file);
StringList elf_needed_versions(Context *c, const ElfFile *file);

#endif
