#include "os/library.h"

#include <dlfcn.h>
#include <link.h>

namespace tranche::os {

Result<Library> Library::open(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return fail(Code::unavailable, "{}", dlerror());
  return Library(handle);
}

Result<void*> Library::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) return fail(Code::unavailable, "{} has no {}", path().native(), symbol);
  return address;
}

Path Library::path() const {
  link_map* loaded = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  return loaded->l_name;
}

}  // namespace tranche::os
