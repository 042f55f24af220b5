#include "api/streams/events.h"

#include <sys/socket.h>

#include "core/json.h"
#include "os/unix_socket.h"

namespace tranche::api {
namespace {

using namespace std::chrono_literals;
using control::Revisions;

/// The longest silence, so that a listener can tell a quiet server from a lost one. Each beat says
/// "samples", whether one came or not: a driver that hangs changes a card's health by sending none.
constexpr auto beat = 2s;
constexpr auto shortest_pause = 100ms;

template <typename... Kinds>
bool differ(const Revisions& one, const Revisions& other) {
  const auto differ_at = [&](std::size_t kind) {
    return one.changes.at(kind) != other.changes.at(kind);
  };
  return (differ_at(Change(Kinds{}).index()) || ...);
}

Json topics_between(const Revisions& told, const Revisions& latest) {
  auto topics = Json::array();
  for (const auto& [topic, has_changed] :
       {std::pair("jobs", &differ<Job>),
        std::pair("instances", &differ<Instance, ForgottenInstance>),
        std::pair("gpus", &differ<FlexibleGpu, ReleasedGpu>),
        std::pair("projects",
                  &differ<Project, DeletedProject, Department, DeletedDepartment, Balance>),
        std::pair("reservations", &differ<Window, DeletedWindow>),
        std::pair("users", &differ<UserRecord>),
        std::pair("nodes", &differ<Maintenance, Window, DeletedWindow>),
        std::pair("pools", &differ<Pool, DeletedPool>), std::pair("prices", &differ<Price>),
        std::pair("images", &differ<Image, DeletedImage>), std::pair("ledger", &differ<Entry>),
        std::pair("audit", &differ<AuditRecord>)}) {
    if (has_changed(told, latest)) topics.push_back(topic);
  }
  return topics;
}

bool tell(const os::Fd& stream, const Json& topics) {
  const auto line = to_text(Json{{"changed", topics}}) + '\n';
  return send(stream.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL) ==
         std::ssize(line);
}

}  // namespace

Events::Events() : thread_([this](const std::stop_token& stopped) { run(stopped); }) {}

void Events::note(const Revisions& revisions) {
  const std::scoped_lock locked(mutex_);
  latest_ = revisions;
  if (!listeners_.empty()) has_news_.notify_one();
}

Result<os::Fd> Events::listen(const std::string& user) {
  auto permit = TRY(limit_.take(user));
  auto ends = TRY(os::make_socket_pair());
  tell(ends.first, Json::array());
  const std::scoped_lock locked(mutex_);
  listeners_.push_back({std::move(ends.first), std::move(permit)});
  has_news_.notify_one();
  return std::move(ends.second);
}

void Events::run(const std::stop_token& stopped) {
  using Clock = std::chrono::steady_clock;
  Revisions told;
  auto next_beat = Clock::now();
  std::unique_lock locked(mutex_);
  while (has_news_.wait(locked, stopped, [&] { return !listeners_.empty(); }) &&
         !stopped.stop_requested()) {
    has_news_.wait_until(locked, stopped, next_beat,
                         [&] { return told.changes != latest_.changes; });
    auto topics = topics_between(told, latest_);
    told.changes = latest_.changes;
    const bool is_beat = Clock::now() >= next_beat;
    if (is_beat) {
      next_beat = Clock::now() + beat;
      topics.push_back("samples");
    }
    if (!topics.empty())
      listeners_.remove_if([&](const Listener& each) { return !tell(each.stream, topics); });
    has_news_.wait_for(locked, stopped, shortest_pause, [] { return false; });
  }
}

}  // namespace tranche::api
