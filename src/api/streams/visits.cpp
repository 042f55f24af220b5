#include "api/streams/visits.h"

#include "control/instances/instance_lookup.h"

namespace tranche::api {

using control::Snapshot;

Result<Job> run_to_visit(const Backend& backend, const Caller& caller,
                         const std::string& instance) {
  const auto snapshot = backend.service->snapshot();
  auto found = TRY(control::run_to_enter(caller, snapshot->state(), instance));
  const auto funded = snapshot->conditions().check_funded(found);
  if (funded || found.pause() == nullptr) return found;
  if (snapshot->conditions().host_is_priced)
    return fail(funded.error().code, "{} is paused, and {}", found.known_as(),
                funded.error().message);
  return fail(funded.error().code,
              "{0} is paused, and {1}. To reach its files meanwhile: tranche "
              "instance resize {0} --size cpu --restart",
              found.known_as(), funded.error().message);
}

Result<bool> visit(const Backend& backend, const Job& run) {
  if (run.pause() != nullptr) backend.look_at_cards();
  const auto noted = backend.service->note_visit(run.id);
  const bool is_waking = backend.service->read([&](const Snapshot& snapshot) {
    const auto& jobs = snapshot.state().jobs;
    return jobs.contains(run.id) && jobs.at(run.id).pause() != nullptr;
  });
  // A full disk keeps nobody out of one that is running.
  if (is_waking) TRY(noted);
  return is_waking;
}

}  // namespace tranche::api
