#include "programs/guard/mappings.h"

#include <sys/mman.h>

#include <algorithm>

#include "programs/guard/guard.h"

namespace tranche::guard {
namespace {

/// As many mappings as Linux allows a process by default.
constexpr std::size_t most_ranges = 65'536;

}  // namespace

bool Mappings::add(std::uintptr_t start, std::size_t length) {
  if (ranges_ == nullptr) {
    void* room = Map{nullptr,
                     most_ranges * sizeof(Range),
                     PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                     -1,
                     0}
                     .forward();
    if (room == MAP_FAILED) return false;
    ranges_ = static_cast<Range*>(room);
  }
  if (count_ == most_ranges) return false;
  ranges_[count_++] = {start, start + length};
  return true;
}

std::uint64_t Mappings::remove(std::uintptr_t start, std::size_t length) {
  const auto end = start + length;
  std::uint64_t removed = 0;
  for (auto index = count_; index-- > 0;) {
    const auto range = ranges_[index];
    if (range.end <= start || end <= range.start) continue;
    removed += std::min(range.end, end) - std::max(range.start, start);
    ranges_[index] = ranges_[--count_];
    // A piece that cannot be remembered stays charged.
    if (range.start < start) (void)add(range.start, start - range.start);
    if (end < range.end) (void)add(end, range.end - end);
  }
  return removed;
}

}  // namespace tranche::guard
