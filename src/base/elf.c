// The section headers of ELF files, and the member headers of archives. A member lies at any even
// offset, so every struct is copied out before it is read.
#include "base/elf.h"

#include <ar.h>
#include <elf.h>
#include <string.h>

// Some bytes of the file at `path`.
typedef struct Span {
  Context *c;
  const char *path;
  Bytes bytes;
} Span;

static _Noreturn void fail_damaged(Span span) {
  fail(span.c, ERROR_INVALID,
       "cannot read '%s': the file is truncated or damaged; copy or compile it again", span.path);
}

static Span span_part(Span span, uint64_t offset, uint64_t size) {
  if (offset > span.bytes.size || size > span.bytes.size - offset) fail_damaged(span);
  span.bytes = (Bytes){span.bytes.data + offset, size};
  return span;
}

#define READ(type, span, offset)                                                                   \
  (*(type *)memcpy(&(type){0}, span_part(span, offset, sizeof(type)).bytes.data, sizeof(type)))

static const char *span_string(Span table, uint64_t offset) {
  const unsigned char *start = span_part(table, offset, 1).bytes.data;
  if (!memchr(start, 0, table.bytes.size - offset)) fail_damaged(table);
  return (const char *)start;
}

static bool starts_with(Bytes bytes, const char *magic) {
  return bytes.size >= strlen(magic) && !memcmp(bytes.data, magic, strlen(magic));
}

bool elf_recognizes(Bytes start) { return starts_with(start, ELFMAG) || starts_with(start, ARMAG); }

static Elf64_Shdr section_header(Span object, uint64_t index) {
  Elf64_Ehdr header = READ(Elf64_Ehdr, object, 0);
  Span table = span_part(object, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  return READ(Elf64_Shdr, table, index * sizeof(Elf64_Shdr));
}

static Span section_bytes(Span object, Elf64_Shdr section) {
  return span_part(object, section.sh_offset, section.sh_size);
}

static void add_object(ElfFile *file, Span object) {
  Elf64_Ehdr header = READ(Elf64_Ehdr, object, 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
    fail(object.c, ERROR_UNSUPPORTED,
         "cannot read '%s': it is not for a 64-bit little-endian processor", object.path);
  // An unfinished copy may end in zeros.
  if (header.e_shnum > 1 && section_header(object, header.e_shnum - 1U).sh_type == SHT_NULL)
    fail_damaged(object);
  PUSH(object.c, file->objects, object.bytes);
}

// The index of symbols and the table of long names are members too, but not ELF.
static void add_members(ElfFile *file, Span archive) {
  for (uint64_t offset = SARMAG; offset < archive.bytes.size;) {
    struct ar_hdr header = READ(struct ar_hdr, archive, offset);
    if (memcmp(header.ar_fmag, ARFMAG, sizeof header.ar_fmag) != 0) fail_damaged(archive);
    uint64_t size = 0;
    FOR_RANGE (i, COUNT_OF(header.ar_size))
      if (header.ar_size[i] >= '0' && header.ar_size[i] <= '9')
        size = size * 10 + (uint64_t)(header.ar_size[i] - '0');
    Span member = span_part(archive, offset + sizeof header, size);
    if (starts_with(member.bytes, ELFMAG)) add_object(file, member);
    offset += sizeof header + size + size % 2;
  }
}

ElfFile elf_open(Context *c, const char *path) {
  Span whole = {c, path, file_map(c, path)};
  if (!elf_recognizes(whole.bytes))
    fail(c, ERROR_INVALID,
         "cannot read '%s': it is not a compiled model; make one with `tenon compile MODEL -o "
         "OUT.so`",
         path);
  ElfFile file = {path, .is_archive = starts_with(whole.bytes, ARMAG)};
  if (file.is_archive)
    add_members(&file, whole);
  else
    add_object(&file, whole);
  return file;
}

typedef struct Section {
  Span object, content; // both empty if there is no such section
  Elf64_Shdr header;
} Section;

static Section find_section(Context *c, const ElfFile *file, const char *name) {
  FOR_EACH (bytes, file->objects) {
    Span object = {c, file->path, bytes};
    Elf64_Ehdr header = READ(Elf64_Ehdr, object, 0);
    FOR_RANGE (i, header.e_shnum) {
      Span names = section_bytes(object, section_header(object, header.e_shstrndx));
      Elf64_Shdr section = section_header(object, i);
      if (section.sh_type != SHT_NOBITS && string_equal(span_string(names, section.sh_name), name))
        return (Section){object, section_bytes(object, section), section};
    }
  }
  return (Section){0};
}

// A section's strings lie in another, to which it links.
static Name section_name(const Section *section, uint64_t offset) {
  Span object = section->object;
  Span strings = section_bytes(object, section_header(object, section->header.sh_link));
  return name_of(object.c, span_string(strings, offset));
}

Bytes elf_section(Context *c, const ElfFile *file, const char *name) {
  return find_section(c, file, name).content.bytes;
}

const char *elf_processor(Context *c, const ElfFile *file) {
  if (!file->objects.count) return "no processor";
  Span first = {c, file->path, file->objects.items[0]};
  int machine = READ(Elf64_Ehdr, first, 0).e_machine;
  if (machine == EM_X86_64) return "x86_64";
  return machine == EM_AARCH64 ? "aarch64" : format(c, "ELF machine %d", machine);
}

StringList elf_needed_libraries(Context *c, const ElfFile *file) {
  Section section = find_section(c, file, ".dynamic");
  StringList libraries = {0};
  for (uint64_t offset = 0; offset < section.content.bytes.size; offset += sizeof(Elf64_Dyn)) {
    Elf64_Dyn entry = READ(Elf64_Dyn, section.content, offset);
    if (entry.d_tag == DT_NEEDED) PUSH(c, libraries, section_name(&section, entry.d_un.d_val));
  }
  return libraries;
}

// A chain of libraries, each with a chain of versions. Links only lead forward, and 0 is the end.
StringList elf_needed_versions(Context *c, const ElfFile *file) {
  Section section = find_section(c, file, ".gnu.version_r");
  StringList versions = {0};
  if (!section.content.bytes.size) return versions;
  Elf64_Verneed library = {.vn_next = 1};
  for (uint64_t offset = 0; library.vn_next; offset += library.vn_next) {
    library = READ(Elf64_Verneed, section.content, offset);
    Elf64_Vernaux version = {.vna_next = library.vn_cnt};
    for (uint64_t at = offset + library.vn_aux; version.vna_next; at += version.vna_next) {
      version = READ(Elf64_Vernaux, section.content, at);
      PUSH_UNIQUE(c, versions, section_name(&section, version.vna_name));
    }
  }
  return versions;
}
