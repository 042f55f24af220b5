#include "platform/kube/pods/merged_log.h"

#include <fcntl.h>

#include "os/secrets.h"

namespace tranche::kube {
namespace {

constexpr std::size_t longest_line = std::size_t{64} << 10U;

os::Path edition_file(const os::Path& log) {
  return log.native() + "-edition";
}

os::Fd opened(const os::Path& file, Bytes size) {
  if (!os::is_present(file)) {
    (void)os::write_file(edition_file(file), os::random_hex(8), 0600);
    (void)os::write_file(file, launch::empty_log(size), 0600);
  }
  return os::open_file(file, O_RDWR).value_or(os::Fd());
}

}  // namespace

MergedLog::MergedLog(const os::Path& file, Bytes size) : writer_(opened(file, size)) {}

void MergedLog::append(int rank, std::string_view bytes) {
  const std::scoped_lock locked(mutex_);
  auto& line = begun_lines_[rank];
  for (const char byte : bytes) {
    if (byte != '\n') line += byte;
    if (byte == '\n' || line.size() == longest_line) write_line(rank);
  }
}

void MergedLog::end(int rank) {
  const std::scoped_lock locked(mutex_);
  if (!begun_lines_[rank].empty()) write_line(rank);
}

void MergedLog::write_line(int rank) {
  writer_.append(fmt::format("{}: {}\n", rank, std::exchange(begun_lines_[rank], {})));
}

std::string MergedLog::edition_of(const os::Path& file) {
  return os::read_file(edition_file(file)).value_or("");
}

}  // namespace tranche::kube
