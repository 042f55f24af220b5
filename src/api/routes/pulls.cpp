#include "api/routes/pulls.h"

#include <algorithm>
#include <thread>

#include "control/instances/images.h"
#include "control/round/carry_out.h"

namespace tranche::api {
namespace {

constexpr int most_at_once = 16;
constexpr std::size_t most_remembered = 1000;

}  // namespace

Result<> Pulls::begin(const Order& order, std::function<void()> then) {
  const std::scoped_lock locked(mutex_);
  const auto is_under_way = [](const auto& entry) { return entry.second.status.under_way; };
  if (pulls_.size() > most_remembered) std::erase_if(pulls_, std::not_fn(is_under_way));
  auto& pull = pulls_[order.key()];
  if (!pull.status.under_way) {
    if (std::ranges::count_if(pulls_, is_under_way) >= most_at_once) {
      return fail(Code::unavailable,
                  "{} images are being pulled, which is the most.\nTry again shortly.",
                  most_at_once);
    }
    pull.status = {.under_way = true};
    std::thread([this, order] { see_through(order); }).detach();
  }
  if (then) pull.waiting.push_back(std::move(then));
  return {};
}

Pulls::Status Pulls::status_of(const Order& order) {
  const std::scoped_lock locked(mutex_);
  const auto found = pulls_.find(order.key());
  return found == pulls_.end() ? Status{} : found->second.status;
}

void Pulls::see_through(const Order& order) {
  const auto note = [&](const platform::PullProgress& progress) {
    const std::scoped_lock locked(mutex_);
    pulls_[order.key()].status.progress = progress;
  };
  const auto pulled = storage_->pull(order.reference, order.login, note);
  const auto recorded = pulled.and_then([&](Image image) {
    image.project = order.project;
    return control::carry_out(*service_, {}, [&](control::Draft& draft) {
      control::record_image(draft, image);
      return Result<>();
    });
  });
  std::unique_lock locked(mutex_);
  const auto over = std::exchange(pulls_[order.key()], {});
  if (!recorded) pulls_[order.key()].status.failure = recorded.error();
  locked.unlock();
  for (const auto& then : over.waiting) then();
}

}  // namespace tranche::api
