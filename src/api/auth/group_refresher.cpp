#include "api/auth/group_refresher.h"

#include <condition_variable>

#include "control/auth/rights.h"
#include "control/projects/member_commands.h"
#include "oidc/provider.h"
#include "os/clock.h"
#include "os/log.h"

namespace tranche::api {
namespace {

/// Under the half hour after which Keycloak, by default, forgets a sign-in that is not refreshed.
constexpr Duration between_confirmations = std::chrono::minutes(10);
constexpr Duration between_passes = std::chrono::minutes(1);

std::vector<Person> people_due(const control::Snapshot& snapshot) {
  std::vector<Person> due;
  const auto now = os::now();
  for (const auto& [name, person] : snapshot.state().people) {
    if (!person.refresh_token.empty() && now - person.confirmed_at >= between_confirmations &&
        control::has_credentials(person, snapshot.state(), now))
      due.push_back(person);
  }
  return due;
}

void confirm(const Person& asked, const oidc::Settings& provider, control::Service& service) {
  const auto said = oidc::ask_again(provider, asked.refresh_token);
  if (!said) log::warning("{} is not confirmed: {}", asked.name, said.error().message);
  if (!said && said.error().code == Code::unavailable) return;
  (void)service.change([&](const control::Snapshot& snapshot, Time now) {
    std::vector<Change> changes;
    auto person = snapshot.state().people.at(asked.name);
    // They have signed in meanwhile.
    if (person.refresh_token != asked.refresh_token) return changes;
    person.refresh_token.clear();
    if (said && said->subject == person.subject) {
      std::tie(person.groups, person.refresh_token, person.confirmed_at) =
          std::tie(said->groups, said->refresh_token, now);
      for (auto& project :
           control::follow_groups({person.name, person.uid}, person.groups, snapshot.state()))
        changes.emplace_back(std::move(project));
    }
    changes.emplace_back(std::move(person));
    return changes;
  });
}

}  // namespace

GroupRefresher::GroupRefresher(control::Service& service, const ConsoleSettings& settings) {
  if (!settings.provider) return;
  thread_ = std::jthread([&service, provider = *settings.provider](const std::stop_token& stopped) {
    std::mutex mutex;
    std::unique_lock locked(mutex);
    while (!stopped.stop_requested()) {
      for (const auto& person : service.read(people_due)) confirm(person, provider, service);
      std::condition_variable_any().wait_for(locked, stopped, between_passes, [] { return false; });
    }
  });
}

}  // namespace tranche::api
