// A .npz file is a zip archive with a NAME.npy for each array.
#include "tools/npz.h"

#include <string.h>

#include "tools/npy.h"
#include "tools/string_arrays.h"

static const char *array_name(Context *c, const char *file_name) {
  const char *dot = strrchr(file_name, '.');
  if (!dot || !string_equal(dot, ".npy")) return file_name;
  return format(c, "%.*s", (int)(dot - file_name), file_name);
}

Npz npz_open(Context *c, const char *path) {
  Npz npz = {.path = path};
  Bytes file = file_map(c, path);
  if (npy_has_magic(file)) {
    npz.lone_array = file;
    return npz;
  }
  if (file.size < 2 || memcmp(file.data, "PK", 2))
    fail(c, ERROR_INVALID, "'%s' is %s; save the arrays with numpy.savez(FILE, NAME=ARRAY, ...)",
         path, file.size ? "not a .npz file" : "empty");
  npz.entries = zip_entries(c, path, file);
  FOR_EACH (entry, npz.entries) PUSH(c, npz.names, array_name(c, entry.name));
  return npz;
}

bool npz_read(Context *c, const Npz *npz, const char *name, DLTensor *array) {
  if (npz->lone_array.data) {
    *array = npy_parse(c, format(c, "'%s'", npz->path), npz->lone_array);
    return true;
  }
  // Of two entries with one name, the later counts, as it does for NumPy.
  for (int i = npz->names.count - 1; i >= 0; i--) {
    if (!string_equal(npz->names.items[i], name)) continue;
    Bytes file = zip_extract(c, npz->path, &npz->entries.items[i]);
    *array = npy_parse(c, format(c, "array '%s' in '%s'", name, npz->path), file);
    return true;
  }
  return false;
}

void npz_write(Context *c, const char *path, StringList names, const DLTensor *arrays) {
  ZipMember *members = NEW_ARRAY(c, ZipMember, names.count);
  FOR_RANGE (i, names.count) {
    members[i].name = format(c, "%s.npy", names.items[i]);
    members[i].head = npy_header(c, &arrays[i]);
    members[i].body = (Bytes){arrays[i].data, tenon_tensor_bytes(&arrays[i])};
    if (array_holds_strings(&arrays[i])) members[i].body = strings_to_numpy(c, &arrays[i]);
  }
  zip_write(c, path, members, names.count);
}
