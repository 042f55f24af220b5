#include "programs/simdriver/work.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "programs/simdriver/kernel.h"
#include "programs/simdriver/ledger.h"

namespace tranche::sim {
namespace {

// Times are in microseconds.
constexpr std::int64_t bin_length = 250'000;
constexpr std::int64_t bin_count = 32;
constexpr std::int64_t deepest_queue = 1024;
/// Two busy processes got this much of one's work done on an H200.
constexpr double efficiency_when_shared = 0.92;

std::int64_t now() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::floor<std::chrono::microseconds>(time).count();
}

std::size_t bin_at(std::int64_t time) {
  return static_cast<std::size_t>(time / bin_length % bin_count);
}

struct Queue {
  std::int64_t ledger_row;
  double pending;
  /// The card's time that it had in each of the last bins.
  std::array<float, bin_count> had;

  [[nodiscard]] bool is_blank() const {
    return pending <= 0 && std::ranges::all_of(had, [](float time) { return time == 0; });
  }
};

/// Nothing runs the card. Whoever looks at it works out what has happened since the last look.
struct Queues {
  std::int64_t as_of;
  std::array<Queue, 32> of_processes;

  [[nodiscard]] double busy() const {
    return static_cast<double>(
        std::ranges::count_if(of_processes, [](const Queue& each) { return each.pending > 0; }));
  }
  /// The part of a busy process's work that gets done in a unit of time.
  [[nodiscard]] double rate() const { return busy() > 1 ? efficiency_when_shared / busy() : 1; }

  void advance(std::int64_t until) {
    // From before a reboot.
    if (as_of > until) *this = {};
    while (as_of < until) {
      if (busy() == 0) as_of = std::max(as_of, until - (bin_count + 1) * bin_length);
      auto step = std::min(until, (as_of / bin_length + 1) * bin_length) - as_of;
      const double sharers = busy();
      const double done_in_a_unit = rate();
      for (const auto& queue : of_processes) {
        if (queue.pending > 0)
          step = std::min(step, static_cast<std::int64_t>(queue.pending / done_in_a_unit) + 1);
      }
      for (auto& queue : of_processes) {
        if (queue.pending <= 0) continue;
        queue.pending = std::max(queue.pending - static_cast<double>(step) * done_in_a_unit, 0.0);
        queue.had.at(bin_at(as_of)) += static_cast<float>(static_cast<double>(step) / sharers);
      }
      as_of += step;
      if (as_of % bin_length != 0) continue;
      for (auto& queue : of_processes) queue.had.at(bin_at(as_of)) = 0;
    }
  }

  /// Null if it has none, and none is spare.
  Queue* of_row(std::int64_t row) {
    auto* found = std::ranges::find(of_processes, row, &Queue::ledger_row);
    if (found == of_processes.end()) found = std::ranges::find_if(of_processes, &Queue::is_blank);
    if (found == of_processes.end()) return nullptr;
    found->ledger_row = row;
    return found;
  }
};

/// Gives `use` the queues as they are now. Only a change takes the lock, since a process may be
/// frozen for long at any point but in a launch.
template <typename Use>
auto with_queues(std::uint32_t card, bool changes, Use use) {
  const auto path = home() + "/state/kernels/" + std::to_string(card);
  const int fd = open(path.c_str(), (changes ? O_RDWR : O_RDONLY) | O_CLOEXEC);
  if (changes) flock(fd, LOCK_EX);
  Queues queues{};
  if (pread(fd, &queues, sizeof queues, 0) != sizeof queues) queues = {};
  queues.advance(now());
  auto result = use(queues);
  if (changes && pwrite(fd, &queues, sizeof queues, 0) != sizeof queues) result = {};
  close(fd);
  return result;
}

/// Waits until no more than that much of this process's work is left.
void wait_until_left(std::uint32_t card, double most) {
  const auto row = own_row_on(card);
  while (true) {
    const double too_much = with_queues(card, false, [&](Queues& queues) {
      const auto* queue = queues.of_row(row);
      return queue != nullptr ? queue->pending - most : 0;
    });
    if (too_much <= 0) return;
    // The least that it can take.
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(too_much));
  }
}

}  // namespace

bool queue_kernel(std::uint32_t card, std::chrono::microseconds length) {
  const auto row = own_row_on(card);
  const double pending = with_queues(card, true, [&](Queues& queues) {
    auto* queue = queues.of_row(row);
    return queue != nullptr ? queue->pending += static_cast<double>(length.count()) : 0;
  });
  const auto most = static_cast<double>(length.count() * deepest_queue);
  if (pending > most) wait_until_left(card, most);
  return pending > 0;
}

void finish_kernels(std::uint32_t card) {
  wait_until_left(card, 0);
}

std::map<std::uint32_t, double> time_by_process(std::uint32_t card,
                                                std::chrono::microseconds over) {
  return with_queues(card, false, [&](const Queues& queues) {
    // From the nearest edge of a bin.
    const auto back =
        std::clamp<std::int64_t>(over.count(), bin_length, (bin_count - 2) * bin_length);
    const auto from = (queues.as_of - back + bin_length / 2) / bin_length * bin_length;
    std::map<std::uint32_t, double> parts;
    for (const auto& queue : queues.of_processes) {
      double had = 0;
      for (auto time = from; time <= queues.as_of; time += bin_length)
        had += queue.had.at(bin_at(time));
      if (had > 0)
        parts[pid_of_row(queue.ledger_row)] += had / static_cast<double>(queues.as_of - from);
    }
    return parts;
  });
}

}  // namespace tranche::sim
