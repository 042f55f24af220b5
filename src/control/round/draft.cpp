#include "control/round/draft.h"

#include "core/text.h"

namespace tranche::control {

namespace {

State without_the_queue(const State& state) {
  // Named one by one, so that a part which is added to the state cannot be forgotten here.
  const auto& [jobs, last_job, active, projects, departments, maintenance, tokens, settings,
               access_keys, gpus, instances, images, prices, open_charges, balances, notices, pools,
               sessions, people, logins, windows, users, spending, notifications] = state;
  State copy{{},          last_job, active,   projects,    departments,
             maintenance, tokens,   settings, access_keys, gpus,
             instances,   images,   {},       {},          balances};
  copy.windows = windows;
  copy.users = users;
  for (const auto* job : state.active_jobs()) {
    if (job->status.attempt || job->is_instance_run())
      copy.jobs.emplace_hint(copy.jobs.end(), job->id, *job);
  }
  return copy;
}

}  // namespace

Draft::Draft(const SchedulerInput& input)
    : state_(without_the_queue(input.state)),
      cluster_(&input.cluster),
      conditions_(&input.conditions),
      workload_profile_(&input.workload_profile),
      policy_(&input.policy),
      now_(input.now) {}

void Draft::record(Change change) {
  state_.apply(change);
  changes_.push_back(std::move(change));
}

std::string Draft::new_id(std::string_view prefix) {
  constexpr const char* key = "last_id";
  // An odd step visits every number once, and neighbours look nothing alike.
  constexpr std::uint32_t step = 0x9E37'79B1;
  const auto last = state_.settings.find(key);
  const auto before = last == state_.settings.end()
                          ? static_cast<std::uint32_t>(now_.time_since_epoch().count())
                          : parse_integer<std::uint32_t>(last->second, 16).value_or(0);
  const auto digits = fmt::format("{:08x}", before + step);
  record(Setting{key, digits});
  return fmt::format("{}-{}", prefix, digits);
}

}  // namespace tranche::control
