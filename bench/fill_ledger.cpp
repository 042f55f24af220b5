// Fills a store with a million charges of May 2026, through the server's own code.

#include <cstdio>
#include <random>
#include <span>

#include "store/sql_store.h"

namespace tranche {
namespace {

constexpr int charges = 1'000'000;
constexpr std::size_t in_a_commit = 10'000;

Result<> fill(const std::string& path) {
  using namespace std::chrono;
  constexpr std::array models{"nvidia-a100-40gb", "nvidia-h100-80gb", "nvidia-l40s"};
  const auto store = TRY(store::open_sqlite_store(path));
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same ledger each time.
  std::vector<Change> changes;
  for (int charge = 0; charge < charges; ++charge) {
    const auto user = random() % 300;
    const auto length = static_cast<std::int64_t>(1 + random() % 3600);
    const Time at = sys_days(2026y / May / 1) + Duration(days(31)) * charge / charges;
    changes.emplace_back(
        Entry{.at = at,
              .day = to_text(day_in_utc(at)),
              .holder = fmt::format("job-{}.1", charge + 1),
              .rate = {fmt::format("project-{}", user % 30), fmt::format("user-{}", user),
                       models.at(random() % models.size()), gpus(1)},
              .seconds = length,
              .per_hour = {3'600'000},
              .amount = {-length * 1000}});
    if (changes.size() == in_a_commit) TRY(store->commit(std::exchange(changes, {})));
  }
  return store->commit(changes);
}

}  // namespace
}  // namespace tranche

int main(int count, char** words) try {
  const std::span arguments(words, static_cast<std::size_t>(count));
  const auto filled = arguments.size() == 2 ? tranche::fill(arguments[1])
                                            : tranche::fail(tranche::Code::invalid_argument,
                                                            "usage: fill_ledger STORE");
  if (!filled) std::puts(filled.error().message.c_str());
  return filled ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
