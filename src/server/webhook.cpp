#include "server/webhook.h"

#include <algorithm>

#include "core/json.h"
#include "http/client.h"
#include "os/clock.h"
#include "os/log.h"

namespace tranche::server {
namespace {

using namespace std::chrono_literals;
using control::Snapshot;

/// `text` is what Slack and Mattermost show.
Json body_of(const Notice& notice, const Node& node) {
  return {{"id", notice.id},
          {"event", notice.event},
          {"project", notice.project},
          {"seconds_left", notice.left / 1s},
          {"at", to_text(notice.at)},
          {"server", node.name},
          {"simulated", node.simulated},
          {"text", notice.message}};
}

}  // namespace

Result<> post_json(const http::Url& url, const Json& body, int interrupt) {
  const http::Request request{.method = "POST", .target = url.target, .body = to_text(body)};
  const auto response = TRY(http::exchange(url.address, request, {5s, interrupt, mib(1).count}));
  if (response && response->status / 100 == 2) return {};
  return fail(Code::unavailable, "{}",
              response ? fmt::format("HTTP status {}", response->status) : "no answer");
}

void Webhook::deliver(int interrupt) {
  while (os::uptime() >= next_try_ && !os::is_readable(interrupt, 0ms)) {
    Notice notice;
    const auto body = service_->read([&](const Snapshot& snapshot) {
      const auto& notices = snapshot.state().notices;
      return notices.empty() ? Json() : body_of(notice = notices.begin()->second, snapshot.node());
    });
    if (body.is_null()) return;
    const auto what = notice.message.substr(0, notice.message.find('\n'));
    const auto sent = url_ ? post_json(*url_, body, interrupt) : Result<>();
    // The rest of its URL may be a secret.
    if (url_ && !sent)
      log::warning("the webhook at {} did not take \"{}\": {}", url_->address.text(), what,
                   sent.error().message);
    if (sent) log::info("{}", what);
    const bool is_over =
        (sent || os::now() - notice.at > 24h) && service_->change([&](const auto&... /*any*/) {
          return std::vector<Change>{DeliveredNotice{notice.id}};
        });
    pause_ = is_over ? 0s : std::clamp<Duration>(pause_ * 2, 1s, 10min);
    next_try_ = os::uptime() + pause_;
  }
}

}  // namespace tranche::server
