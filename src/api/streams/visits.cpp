#include "api/streams/visits.h"

#include "control/instances/instance_lookup.h"

namespace tranche::api {

using control::Controller;

Result<Job> run_to_visit(const Backend& backend, const Caller& caller,
                         const std::string& instance) {
  return backend.service->read([&](const Controller& controller) -> Result<Job> {
    auto found = TRY(control::run_to_enter(caller, controller.state(), instance));
    const auto funded = controller.conditions().check_funded(found.spec.project);
    if (funded || found.pause() == nullptr || found.resources().gpus == 0) return found;
    return fail(funded.error().code,
                "{0} is paused, and {1}. To reach its files meanwhile: tranche "
                "instance resize {0} --size cpu --restart",
                found.known_as(), funded.error().message);
  });
}

Result<bool> visit(const Backend& backend, const Job& run) {
  if (run.pause() != nullptr) backend.look_at_cards();
  bool is_waking = false;
  const auto noted = backend.service->change([&](Controller& controller, Time now) {
    controller.note_visit(run.id, now);
    const auto& jobs = controller.state().jobs;
    is_waking = jobs.contains(run.id) && jobs.at(run.id).pause() != nullptr;
    return Result<>();
  });
  // A full disk keeps nobody out of one that is running.
  if (is_waking) TRY(noted);
  return is_waking;
}

}  // namespace tranche::api
