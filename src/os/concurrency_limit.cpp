#include "os/concurrency_limit.h"

namespace tranche::os {

Result<ConcurrencyLimit::Permit> ConcurrencyLimit::take(const std::string& user,
                                                        std::int64_t count) const {
  const std::scoped_lock locked(tally_->mutex);
  const auto own = tally_->by_user.find(user);
  const bool is_greedy = (own != tally_->by_user.end() ? own->second : 0) + count > most_of_a_user_;
  if (is_greedy || tally_->all + count > most_) {
    return fail(
        Code::unavailable, "{} may have {} {} at once, and no more.\nTry again when one has ended.",
        is_greedy ? "one caller" : "the server", is_greedy ? most_of_a_user_ : most_, what_);
  }
  tally_->all += count;
  tally_->by_user[user] += count;
  return Permit(nullptr, [tally = tally_, user, count](void* /*nothing*/) {
    const std::scoped_lock again(tally->mutex);
    tally->all -= count;
    tally->by_user[user] -= count;
    if (tally->by_user[user] == 0) tally->by_user.erase(user);
  });
}

}  // namespace tranche::os
