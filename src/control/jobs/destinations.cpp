#include "control/jobs/destinations.h"

#include <set>

#include "core/text.h"

namespace tranche::control {
namespace {

constexpr std::size_t longest_destination = 500;

bool is_mailbox_name(std::string_view text) {
  return !text.empty() && !text.starts_with('-') &&
         lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._+-='") ==
             std::string::npos;
}

/// A server may resolve dots and escapes, and so leave the path that was allowed.
bool is_under(const std::string& url, const std::string& allowed) {
  if (!url.starts_with(allowed)) return false;
  const auto rest = lowercase(url.substr(allowed.size()));
  const auto path = rest.substr(0, rest.find('?'));
  return (allowed.ends_with('/') || path.empty() || path.starts_with('/')) &&
         path.find("..") == std::string::npos && path.find('%') == std::string::npos &&
         std::ranges::all_of(rest,
                             [](char c) { return c > ' ' && c < '\x7F' && c != '\\' && c != '#'; });
}

}  // namespace

Result<std::vector<NotifyEvent>> parse_notify_events(std::string_view text) {
  const auto lower = lowercase(trim(text));
  if (lower == "none") return std::vector<NotifyEvent>();
  if (lower == "all") return std::vector{NotifyEvent::end, NotifyEvent::fail, NotifyEvent::preempt};
  std::set<NotifyEvent> events;
  for (const auto word : split(lower, ',')) {
    const auto event = value_in(notify_event_names, trim(word));
    if (!event) {
      events.clear();
      break;
    }
    events.insert(*event);
  }
  if (!events.empty()) return std::vector(events.begin(), events.end());
  return fail(Code::invalid_argument,
              "\"{}\" is no list of events.\nWrite any of end, fail and preempt, joined by commas, "
              "or none.",
              printable(shortened(text, 100, "...")));
}

bool is_mail_address(std::string_view text) {
  const auto at = text.find('@');
  return at != std::string_view::npos && is_mailbox_name(text.substr(0, at)) &&
         is_mailbox_name(text.substr(at + 1));
}

Result<> check_destination(const std::string& to, const Destinations& allowed) {
  if (to.size() > longest_destination)
    return fail_at("notify_to", "an address has at most {} characters.\nShorten it.",
                   longest_destination);
  if (is_webhook(to)) {
    if (std::ranges::any_of(allowed.webhooks, [&](const auto& each) { return is_under(to, each); }))
      return {};
    return at_field("notify_to",
                    fail(Code::permission_denied,
                         "this server does not post to that URL.\nAsk an administrator "
                         "to allow it, in notifications.webhooks."));
  }
  if (!allowed.has_mail) {
    return at_field(
        "notify", fail(Code::invalid_state,
                       "this server sends no mail.\nAsk an administrator to set notifications.smtp "
                       "or to install a sendmail{}.",
                       allowed.webhooks.empty() ? "" : ", or give --notify-to a webhook's URL"));
  }
  if (is_mail_address(to) || (allowed.has_local_mail && is_mailbox_name(to))) return {};
  return fail_at("notify_to",
                 "\"{}\" is no mail address.\nGive one with --notify-to, or once and for all: "
                 "tranche user set --notify-to ADDRESS",
                 printable(to));
}

Result<std::string> destination_for(const Caller& user, const std::string& asked,
                                    const State& state, const Destinations& allowed) {
  auto to = asked.empty() ? state.record_of(user).notify.to : asked;
  if (to.empty()) {
    const bool needs_domain = !allowed.mail_domain.empty() && !is_mail_address(user.name);
    to = needs_domain ? user.name + '@' + allowed.mail_domain : user.name;
  }
  TRY(check_destination(to, allowed));
  return to;
}

Result<Subscription> subscription_for(const Caller& user,
                                      const std::optional<std::vector<NotifyEvent>>& events,
                                      const std::string& to, const State& state,
                                      const Destinations& allowed) {
  auto wanted = events.value_or(state.record_of(user).notify.events);
  if (wanted.empty() && !events && !to.empty()) wanted = {NotifyEvent::end};
  if (wanted.empty()) return Subscription{};
  const auto destination = destination_for(user, to, state, allowed);
  // A default that the server no longer serves holds up no job.
  if (!destination && !events && to.empty()) return Subscription{};
  return Subscription{std::move(wanted), TRY(destination)};
}

}  // namespace tranche::control
