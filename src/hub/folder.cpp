#include "hub/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace tranche::hub {

Result<std::string> Folder::read(const std::string& name, std::uint64_t offset,
                                 std::size_t length) {
  const auto cannot_read = [](const std::string& why) {
    return fail(
        errno == ENOENT ? Code::not_found : Code::invalid_argument,
        "it cannot be read: {}.\nCheck the name, and that all of the model has been downloaded.",
        why);
  };
  // Without blocking, or a pipe would be waited on for ever.
  const os::Fd file(open((path_ / name).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0)
    return cannot_read(std::generic_category().message(errno));
  errno = 0;
  if (!S_ISREG(status.st_mode)) return cannot_read("it is no ordinary file");
  const auto size = static_cast<std::uint64_t>(status.st_size);
  std::string bytes(std::min<std::uint64_t>(length, size - std::min<std::uint64_t>(offset, size)),
                    '\0');
  const auto got = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (got < 0) return cannot_read(std::generic_category().message(errno));
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

}  // namespace tranche::hub
