#include "api/routes/pauses.h"

#include "control/auth/access.h"
#include "control/jobs/pausing.h"

namespace tranche::api {

Result<Job> suspend(const Call& call, const FindJob& find) {
  // So that what it holds on its cards is known.
  call.backend->look_at_cards();
  return call.commit([&](const control::Snapshot& snapshot, Time now) -> Result<Job> {
    const auto job = TRY(find(snapshot, "suspend"));
    const auto message = fmt::format("it was suspended by {}.", call.caller.name);
    auto changed = control::suspended(job, Pause::Cause::asked, message, snapshot.measure(job),
                                      snapshot.scheduler_input(now));
    if (job.granted() == nullptr || job.status.stop) return changed;
    return about("it cannot be paused", std::move(changed));
  });
}

Result<Job> resume(const Call& call, const FindJob& find) {
  // So that it is not restored into memory which somebody outside has just taken.
  call.backend->look_at_cards();
  return call.commit([&](const control::Snapshot& snapshot, Time /*now*/) -> Result<Job> {
    const auto job = TRY(find(snapshot, "resume"));
    TRY(control::check_still_member(call.caller, snapshot.state(), job.spec.project));
    if (snapshot.state().has_removed_owner_of(job)) {
      return fail(Code::invalid_state,
                  "{0} is no longer a member of project \"{1}\".\nAdd them again first: tranche "
                  "project add-member {1} {0}",
                  job.spec.user, job.spec.project);
    }
    if (job.pause() != nullptr) TRY(snapshot.conditions().check_funded(job));
    return control::resumed(job);
  });
}

}  // namespace tranche::api
