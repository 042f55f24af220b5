#include "api/pulls.h"

#include <algorithm>
#include <thread>

#include "control/carry_out.h"
#include "control/images.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

constexpr int most_at_once = 16;
constexpr std::size_t most_remembered = 1000;

}  // namespace

Result<> Pulls::begin(const std::string& reference, std::function<void()> then) {
  const std::scoped_lock locked(mutex_);
  const auto is_under_way = [](const auto& entry) { return entry.second.status.under_way; };
  if (pulls_.size() > most_remembered) std::erase_if(pulls_, std::not_fn(is_under_way));
  auto& pull = pulls_[reference];
  if (!pull.status.under_way) {
    if (std::ranges::count_if(pulls_, is_under_way) >= most_at_once) {
      return fail(Code::unavailable,
                  "{} images are being pulled, which is the most.\nTry again shortly.",
                  most_at_once);
    }
    pull.status = {.under_way = true};
    std::thread([this, reference] { see_through(reference); }).detach();
  }
  if (then) pull.waiting.push_back(std::move(then));
  return {};
}

Pulls::Status Pulls::status_of(const std::string& reference) {
  const std::scoped_lock locked(mutex_);
  const auto found = pulls_.find(reference);
  return found == pulls_.end() ? Status{} : found->second.status;
}

void Pulls::see_through(const std::string& reference) {
  const auto note = [&](const runtime::Images::Progress& progress) {
    const std::scoped_lock locked(mutex_);
    pulls_[reference].status.progress = progress;
  };
  const auto pulled = images_ ? images_->pull(reference, note)
                              : Image{.reference = reference, .pulled_at = os::now()};
  const auto recorded = pulled.and_then([&](const Image& image) {
    return control::carry_out(*service_, {}, [&](control::Draft& draft) {
      control::record_image(draft, image);
      return Result<>();
    });
  });
  std::unique_lock locked(mutex_);
  const auto over = std::exchange(pulls_[reference], {});
  if (!recorded) pulls_[reference].status.failure = recorded.error();
  locked.unlock();
  for (const auto& then : over.waiting) then();
}

}  // namespace tranche::api
