#include "programs/simdriver/ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "programs/simdriver/kernel.h"
#include "programs/simdriver/mig.h"

namespace tranche::sim {
namespace {

// Byte N of the file is locked by whoever owns row N.
constexpr off_t most_rows = 8192;
constexpr off_t writers_lock = most_rows;
// A second lock for each row is its process's own, so the kernel gives that process's pid as the
// asker's pid namespace has it. Any close of the file would drop it, so none is made.
constexpr off_t first_pid_lock = writers_lock + 1;
constexpr off_t row_size = sizeof(Holder);

int open_ledger() {
  return open((home() + "/state/memory").c_str(), O_RDWR | O_CLOEXEC);
}

/// Returns the lock's type after the call, or -1.
int lock_byte(int fd, int command, off_t byte, short type) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_start = byte;
  lock.l_len = 1;
  return fcntl(fd, command, &lock) == 0 ? lock.l_type : -1;
}

/// 0 if the process is in no pid namespace that this one can see into.
std::uint32_t pid_of_row(int fd, off_t row) {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_start = first_pid_lock + row;
  lock.l_len = 1;
  const bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
  return held && lock.l_pid > 0 ? static_cast<std::uint32_t>(lock.l_pid) : 0;
}

int descriptor_for_reading() {
  static std::mutex mutex;
  static std::map<pid_t, int> by_process;
  const std::scoped_lock locked(mutex);
  auto& fd = by_process.try_emplace(getpid(), -1).first->second;
  if (fd < 0) fd = open_ledger();
  return fd;
}

struct OwnRow {
  int fd = -1;
  off_t number = 0;
  Holder holder{};
};

std::mutex rows_mutex;

/// Each row has a descriptor of its own, which stays open for the life of the process.
OwnRow* own_row(std::uint32_t card) {
  static std::map<std::pair<pid_t, std::uint32_t>, OwnRow> rows;
  auto& row = rows[{getpid(), card}];
  if (row.fd >= 0) return &row;
  const auto instance = own_instance(card);
  if (!instance) return nullptr;
  row = {open_ledger(),
         0,
         {static_cast<std::uint32_t>(getpid()), static_cast<std::uint16_t>(card),
          static_cast<std::uint16_t>(*instance), 0, 0}};
  if (row.fd < 0) return nullptr;
  while (row.number < most_rows && lock_byte(row.fd, F_OFD_SETLK, row.number, F_WRLCK) < 0) {
    ++row.number;
  }
  lock_byte(row.fd, F_SETLK, first_pid_lock + row.number, F_WRLCK);
  return &row;
}

bool store(const OwnRow& row) {
  return pwrite(row.fd, &row.holder, row_size, row.number * row_size) == row_size;
}

}  // namespace

std::vector<Holder> holders_of(std::uint32_t card) {
  std::vector<Holder> holders;
  const int fd = descriptor_for_reading();
  Holder holder{};
  for (off_t row = 0; row < most_rows && pread(fd, &holder, row_size, row * row_size) == row_size;
       ++row) {
    const bool holds = holder.card == card && holder.bytes + holder.managed_bytes > 0;
    if (!holds || lock_byte(fd, F_OFD_GETLK, row, F_WRLCK) != F_WRLCK) continue;
    holder.pid = pid_of_row(fd, row);
    holders.push_back(holder);
  }
  return holders;
}

std::uint64_t free_bytes_of(std::uint32_t card, std::uint32_t instance) {
  const auto& facts = machine().cards.at(card);
  auto free =
      instance != 0 ? profile_of(card, instance).bytes : facts.total_bytes - facts.reserved_bytes;
  for (const auto& holder : holders_of(card)) {
    if (instance != 0 && holder.instance != instance) continue;
    free -= std::min(free, holder.bytes + holder.managed_bytes);
  }
  return free;
}

bool hold(std::uint32_t card, std::int64_t bytes, std::int64_t managed_bytes) {
  const std::scoped_lock among_threads(rows_mutex);
  auto* row = own_row(card);
  // Storing first replaces what a dead process left in a row that was just taken over.
  if (row == nullptr || !store(*row)) return false;

  lock_byte(row->fd, F_OFD_SETLKW, writers_lock, F_WRLCK);
  bool held =
      bytes + managed_bytes <= static_cast<std::int64_t>(free_bytes_of(card, row->holder.instance));
  if (held) {
    row->holder.bytes += static_cast<std::uint64_t>(bytes);
    row->holder.managed_bytes += static_cast<std::uint64_t>(managed_bytes);
    held = store(*row);
  }
  lock_byte(row->fd, F_OFD_SETLK, writers_lock, F_UNLCK);
  return held;
}

std::int64_t own_row_on(std::uint32_t card) {
  const std::scoped_lock among_threads(rows_mutex);
  const auto* row = own_row(card);
  return row != nullptr ? row->number : -1;
}

std::uint32_t pid_of_row(std::int64_t row) {
  return pid_of_row(descriptor_for_reading(), row);
}

}  // namespace tranche::sim
