// An entry is a file named by its key's hash: the whole key, the content, and a checksum. It
// appears at once and is never changed, so concurrent compilations need no lock; and since the key
// and the checksum are compared, neither a collision nor a damaged file can give the wrong object.
#include "driver/cache.h"

#include <inttypes.h>
#include <string.h>

typedef struct Entry {
  const char *key, *path;
  size_t key_size;
  Bytes content;
} Entry;

static const char *cache_folder(Context *c) {
  const char *own = system_variable("TENON_CACHE_DIR");
  const char *shared = system_variable("XDG_CACHE_HOME"), *home = system_variable("HOME");
  if (own) return own;
  if (shared) return format(c, "%s/tenon", shared);
  return home ? format(c, "%s/.cache/tenon", home) : NULL;
}

static Entry entry_for(Context *c, const char *key) {
  Entry entry = {.key = key, .key_size = strlen(key) + 1};
  const char *folder = cache_folder(c);
  if (folder)
    entry.path = format(c, "%s/objects/%016" PRIx64, folder, hash_bytes(0, key, entry.key_size));
  return entry;
}

static void read_entry(Context *c, void *data) {
  Entry *entry = data;
  Bytes file = file_map(c, entry->path);
  uint64_t checksum;
  if (file.size < entry->key_size + sizeof checksum) return;
  Bytes content = {file.data + entry->key_size, file.size - entry->key_size - sizeof checksum};
  checksum = hash_bytes(0, content.data, content.size);
  if (!memcmp(file.data, entry->key, entry->key_size) &&
      !memcmp(content.data + content.size, &checksum, sizeof checksum))
    entry->content = content;
}

static void write_entry(Context *c, void *data) {
  const Entry *entry = data;
  uint64_t checksum = hash_bytes(0, entry->content.data, entry->content.size);
  folder_make(c, path_folder(c, entry->path));
  PendingFile *file = file_begin(c, entry->path);
  file_append(c, file, entry->key, entry->key_size);
  file_append(c, file, entry->content.data, entry->content.size);
  file_append(c, file, &checksum, sizeof checksum);
  file_commit(c, file);
}

Bytes cache_find(Context *c, const char *key) {
  Entry entry = entry_for(c, key);
  if (entry.path) attempt(c, read_entry, &entry);
  return entry.content;
}

void cache_store(Context *c, const char *key, Bytes content) {
  Entry entry = entry_for(c, key);
  entry.content = content;
  if (entry.path) attempt(c, write_entry, &entry);
}
