// Looks for NVRTC: at TENON_NVRTC, or else under CUDA_HOME, on the linker's path, under
// /usr/local/cuda, and among the Python packages beside which pip has installed us.
#include "driver/nvrtc_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

static const char sonames[] = "libnvrtc.so.13 libnvrtc.so.12 libnvrtc.so.11.2 libnvrtc.so";

// The file that holds this address, with no link in its path.
static const char *file_of(Context *c, const void *address) {
  Dl_info info;
  char *path = dladdr(address, &info) ? realpath(info.dli_fname, NULL) : NULL;
  if (!path) path = realpath("/proc/self/exe", NULL); // a command that was found in PATH
  context_defer(c, free, path);
  return path ? path : "";
}

// Our library is in site-packages/tenon/lib, and the command in the environment's bin.
static StringList pip_folders(Context *c) {
  const char *own = path_folder(c, file_of(c, sonames));
  StringList folders = {0};
  FOR_EACH (packages, LIST_OF(c, StringList, "../..", "../lib/python3*/site-packages")) {
    glob_t found;
    if (glob(format(c, "%s/%s/nvidia/cu*/lib", own, packages), 0, NULL, &found)) continue;
    for (size_t i = 0; i < found.gl_pathc; i++)
      PUSH(c, folders, format(c, "%s", found.gl_pathv[i]));
    globfree(&found);
  }
  return folders;
}

// An empty folder stands for the linker's path. The library stays open, since it cannot be unloaded
// safely.
static void *open_in(Context *c, StringList folders) {
  FOR_EACH (folder, folders)
    FOR_EACH (name, string_split(c, sonames, " ")) {
      void *library = dlopen(*folder ? format(c, "%s/%s", folder, name) : name, RTLD_NOW);
      if (library) return library;
    }
  return NULL;
}

static void *find(Context *c) {
  const char *chosen = system_variable("TENON_NVRTC"), *home = system_variable("CUDA_HOME");
  if (chosen) return shared_library_open(c, chosen);
  StringList folders = {0};
  if (home)
    folders = LIST_OF(c, StringList, format(c, "%s/lib64", home), format(c, "%s/lib", home));
  APPEND(c, folders, LIST_OF(c, StringList, "", "/usr/local/cuda/lib64"));
  APPEND(c, folders, pip_folders(c));
  void *library = open_in(c, folders);
  if (!library)
    fail(c, ERROR_UNSUPPORTED,
         "compiling for cuda needs NVRTC, and libnvrtc.so was not found; install the CUDA toolkit "
         "and set CUDA_HOME, or `pip install nvidia-cuda-nvrtc`, or set TENON_NVRTC to the "
         "library's path. --output-format source needs none");
  return library;
}

// Returns the symbol's address.
static void *look_up(Context *c, void *library, const char *symbol, void *field) {
  void *address = dlsym(library, symbol);
  if (!address)
    fail(c, ERROR_UNSUPPORTED,
         "the NVRTC library lacks %s; set TENON_NVRTC to a libnvrtc.so of CUDA 11.2 or later",
         symbol);
  memcpy(field, (const void *)&address, sizeof address);
  return address;
}

static NvrtcOutput look_up_output(Context *c, void *library, const char *symbol) {
  NvrtcOutput output;
  look_up(c, library, format(c, "%sSize", symbol), (void *)&output.size);
  look_up(c, library, symbol, (void *)&output.get);
  return output;
}

static void require_capability(Context *c, void *library, const Nvrtc *nvrtc, int capability) {
  int (*count_them)(int *), (*get_them)(int *), count = 0;
  look_up(c, library, "nvrtcGetNumSupportedArchs", (void *)&count_them);
  look_up(c, library, "nvrtcGetSupportedArchs", (void *)&get_them);
  count_them(&count);
  int *supported = NEW_ARRAY(c, int, count);
  get_them(supported);
  StringList names = {0};
  FOR_RANGE (i, count) {
    if (supported[i] == capability) return;
    PUSH(c, names, format(c, "sm_%d", supported[i]));
  }
  fail(c, ERROR_UNSUPPORTED,
       "NVRTC %d.%d (%s) does not compile for sm_%d, only for %s; change -arch, or set TENON_NVRTC "
       "to another release's library",
       nvrtc->major, nvrtc->minor, nvrtc->path, capability, join(c, names, ", "));
}

const Nvrtc *nvrtc_open(Context *c, int capability) {
  void *library = find(c);
  Nvrtc *nvrtc = NEW(c, Nvrtc);
  int (*version)(int *major, int *minor);
  look_up(c, library, "nvrtcVersion", (void *)&version);
  version(&nvrtc->major, &nvrtc->minor);
  nvrtc->path = file_of(c, look_up(c, library, "nvrtcCreateProgram", (void *)&nvrtc->create));
  look_up(c, library, "nvrtcCompileProgram", (void *)&nvrtc->compile);
  look_up(c, library, "nvrtcDestroyProgram", (void *)&nvrtc->destroy);
  look_up(c, library, "nvrtcGetErrorString", (void *)&nvrtc->error_string);
  nvrtc->watch = (__typeof__(nvrtc->watch))shared_library_function(library, "nvrtcSetFlowCallback");
  nvrtc->log = look_up_output(c, library, "nvrtcGetProgramLog");
  nvrtc->binary = look_up_output(c, library, "nvrtcGetCUBIN");
  nvrtc->ptx = look_up_output(c, library, "nvrtcGetPTX");
  require_capability(c, library, nvrtc, capability);

  // NVRTC opens this by name, and not every build of it looks in its own folder.
  dlopen(format(c, "%s/libnvrtc-builtins.so.%d.%d", path_folder(c, nvrtc->path), nvrtc->major,
                nvrtc->minor),
         RTLD_NOW);
  return nvrtc;
}
