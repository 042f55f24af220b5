#include "programs/guard/tally.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "programs/guard/rm_api.h"

namespace tranche::guard {
namespace {

constexpr std::uint32_t most_rows = 4096;

/// By syscall, since libc's `fcntl` has a newer symbol version on some systems.
bool set_lock(int fd, std::uint32_t row, short type) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_start = row;
  lock.l_len = 1;
  return syscall(SYS_fcntl, fd, F_OFD_SETLK, &lock) == 0;
}

/// A container may have several users, and only the job sees this file system. The file gets its
/// name once it has its mode, so that none of them finds it closed.
void make_for_all_users(const char* path) {
  std::array<char, PATH_MAX> draft{};
  (void)std::snprintf(draft.data(), draft.size(), "%s.XXXXXX", path);
  const int fd = mkostemp(draft.data(), O_CLOEXEC);
  if (fd < 0) return;
  // It fails if another process was first, whose file serves as well.
  if (syscall(SYS_fchmod, fd, 0666) == 0) std::ignore = link(draft.data(), path);
  unlink(draft.data());
  close(fd);
}

}  // namespace

/// A new file is all zeros, which is an empty table.
struct Tally::Table {
  using Row = std::array<std::atomic<std::uint64_t>, rm::most_devices>;

  std::atomic<std::uint32_t> rows_used;
  std::array<Row, most_rows> rows;

  [[nodiscard]] std::uint32_t row_count() const { return std::min(rows_used.load(), most_rows); }

  void clear(std::uint32_t row) {
    for (auto& bytes : rows[row]) bytes = 0;
  }
};

bool Tally::join(const char* path) {
  if (access(path, F_OK) != 0) make_for_all_users(path);
  // With O_CREAT, the kernel may refuse a file that another user made.
  const int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0) return false;
  const bool ready = ftruncate(fd, sizeof(Table)) == 0;
  std::uint32_t row = 0;
  while (ready && row < most_rows && !set_lock(fd, row, F_WRLCK)) ++row;
  void* mapped = ready && row < most_rows
                     ? mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  // The mapping keeps the lock, so a program that closes unknown descriptors loses nothing.
  close(fd);
  if (mapped == MAP_FAILED) return false;

  path_ = path;
  table_ = static_cast<Table*>(mapped);
  row_ = row;
  table_->clear(row);
  auto used = table_->rows_used.load();
  while (used <= row && !table_->rows_used.compare_exchange_weak(used, row + 1)) {
  }
  return true;
}

std::uint64_t Tally::sum(std::uint32_t card) const {
  std::uint64_t bytes = 0;
  for (std::uint32_t row = 0; row < table_->row_count(); ++row) bytes += table_->rows[row][card];
  return bytes;
}

void Tally::clear_rows_of_the_dead() {
  const int fd = open(path_, O_RDWR | O_CLOEXEC);
  if (fd < 0) return;
  for (std::uint32_t row = 0; row < table_->row_count(); ++row) {
    if (row == row_ || !set_lock(fd, row, F_WRLCK)) continue;
    table_->clear(row);
    set_lock(fd, row, F_UNLCK);
  }
  close(fd);
}

bool Tally::try_charge(std::uint32_t card, std::uint64_t bytes, std::uint64_t cap) {
  if (bytes > cap) return false;
  // Charging before looking means that two racing processes can never both pass the cap. They can
  // both back off when one would fit, which the further tries make unlikely.
  constexpr int tries = 4;
  for (int attempt = 0; attempt < tries; ++attempt) {
    charge(card, bytes);
    if (sum(card) <= cap) return true;
    refund(card, bytes);
    clear_rows_of_the_dead();
    sched_yield();
  }
  return false;
}

void Tally::charge(std::uint32_t card, std::uint64_t bytes) {
  table_->rows[row_][card] += bytes;
}

void Tally::refund(std::uint32_t card, std::uint64_t bytes) {
  table_->rows[row_][card] -= bytes;
}

bool Tally::try_charge_all(std::uint64_t bytes, std::uint64_t cap) {
  for (std::uint32_t card = 0; card < rm::most_devices; ++card) {
    if (try_charge(card, bytes, cap)) continue;
    while (card-- > 0) refund(card, bytes);
    return false;
  }
  return true;
}

void Tally::refund_all(std::uint64_t bytes) {
  for (std::uint32_t card = 0; bytes > 0 && card < rm::most_devices; ++card) refund(card, bytes);
}

std::uint64_t Tally::total(std::uint32_t card) {
  clear_rows_of_the_dead();
  return sum(card);
}

}  // namespace tranche::guard
