#include "os/durable.h"

#include <fcntl.h>

#include <cstdio>

namespace tranche::os {

Result<> sync(const Path& path) {
  if (fsync(TRY(open_file(path, O_RDONLY)).get()) != 0) return cannot("write {}", path.native());
  return {};
}

Result<> rename_durably(const Path& from, const Path& to) {
  TRY(sync(from));
  if (std::rename(from.c_str(), to.c_str()) != 0) return cannot("replace {}", to.native());
  return sync(to.parent_path());
}

}  // namespace tranche::os
