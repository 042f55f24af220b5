// tranche-vfio lend|take-back RECORD
//
// Moves the devices of a loan. It is a program of its own since a driver can hold it for ever.

#include <fcntl.h>
#include <sys/file.h>

#include <span>

#include "device/driver.h"
#include "device/loan.h"

namespace tranche {
namespace {

Result<> move_devices(std::string_view way, const os::Path& record) {
  // One that a crashed server left may still be at work.
  const auto lock = TRY(os::open_file(record, O_RDONLY));
  if (flock(lock.get(), LOCK_EX) != 0) return os::cannot("lock {}", record.native());
  if (!os::is_present(record)) return {};
  const auto loan = TRY(device::Loan::read(record));
  const auto sysfs = device::Driver().sysfs;
  if (way == "lend") return loan.lend(sysfs);
  TRY(loan.take_back(sysfs));
  os::remove_tree(record);
  return {};
}

}  // namespace
}  // namespace tranche

int main(int count, char** values) try {
  const std::span arguments(values, static_cast<std::size_t>(count));
  const std::string_view way = count == 3 ? arguments[1] : "";
  if (way != "lend" && way != "take-back") return 2;
  const auto moved = tranche::move_devices(way, arguments[2]);
  if (!moved) tranche::os::write_all(STDERR_FILENO, moved.error().message);
  return moved ? 0 : 1;
} catch (const std::exception& error) {
  tranche::os::write_all(STDERR_FILENO, error.what());
  return 1;
}
