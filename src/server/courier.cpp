#include "server/courier.h"

#include "control/jobs/destinations.h"
#include "control/round/snapshot.h"
#include "core/json.h"
#include "os/clock.h"
#include "os/log.h"
#include "server/mail.h"
#include "server/webhook.h"

namespace tranche::server {
namespace {

constexpr Duration notifications_last = std::chrono::days(3);
constexpr Duration longest_backoff = std::chrono::minutes(10);

/// `text` is what Slack and Mattermost show, and they read <…> in it as a mention or a link.
Json post_of(const Notification& it) {
  std::string text;
  for (const char letter : it.text) {
    const std::map<char, const char*> entities{{'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}};
    text += entities.contains(letter) ? entities.at(letter) : std::string(1, letter);
  }
  return {{"id", it.id},           {"event", it.event},     {"job", it.job},
          {"project", it.project}, {"user", it.user},       {"state", it.state},
          {"at", to_text(it.at)},  {"subject", it.subject}, {"text", text}};
}

}  // namespace

Courier::Courier(control::Service& service, const Config& config)
    : service_(&service), config_(&config) {
  service.after_each_round([this](const control::Snapshot& snapshot) {
    const auto revision = snapshot.revisions().changes.at(Change(Notification{}).index());
    if (std::exchange(revision_seen_, revision) != revision) news_.ring();
  });
}

void Courier::start() {
  thread_ = std::jthread(std::bind_front(&Courier::run, this));
}

void Courier::run(const std::stop_token& stopped) {
  const std::stop_callback wake(stopped, [&] {
    stopping_.ring();
    news_.ring();
  });
  while (true) {
    news_.quiet();
    if (stopped.stop_requested()) return;
    if (const auto notification = next_due()) {
      deliver(*notification);
    } else {
      os::is_readable(news_.fd(), std::chrono::seconds(backoffs_.empty() ? 30 : 1));
    }
  }
}

std::optional<Notification> Courier::next_due() {
  const auto snapshot = service_->snapshot();
  const auto& waiting = snapshot->state().notifications;
  if (waiting.empty()) backoffs_.clear();
  const auto now = os::uptime();
  for (const auto& [id, notification] : waiting) {
    const auto backoff = backoffs_.find(notification.to);
    if (backoff == backoffs_.end() || backoff->second.next_try <= now) return notification;
  }
  return std::nullopt;
}

Result<> Courier::send(const Notification& notification) {
  // The operator may have changed what is allowed since.
  TRY(control::check_destination(notification.to, config_->settings.destinations));
  if (!is_webhook(notification.to)) return mail(notification, config_->mail, stopping_.fd());
  return post_json(TRY(http::Url::parse(notification.to)), post_of(notification), stopping_.fd());
}

void Courier::deliver(const Notification& notification) {
  const auto sent = send(notification);
  const bool is_hopeless = !sent && (sent.error().code == Code::invalid_argument ||
                                     sent.error().code == Code::permission_denied ||
                                     os::now() - notification.at > notifications_last);
  if (!sent) {
    // A webhook's URL may be a secret, so the log names the user.
    const auto& why = sent.error().message;
    log::warning("cannot notify {} of {}: {}; {}", notification.user, notification.job,
                 why.substr(0, why.find('\n')), is_hopeless ? "giving up" : "trying again later");
  }
  if ((sent || is_hopeless) && service_->change([&](const auto&... /*any*/) {
        return std::vector<Change>{SentNotification{notification.id}};
      })) {
    if (sent) backoffs_.erase(notification.to);
    return;
  }
  auto& backoff = backoffs_[notification.to];
  backoff.pause = std::clamp<Duration>(backoff.pause * 2, std::chrono::seconds(1), longest_backoff);
  backoff.next_try = os::uptime() + backoff.pause;
}

}  // namespace tranche::server
