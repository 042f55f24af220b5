#include "tests/simulation/callers.h"

#include <array>

#include "control/billing/billing_commands.h"
#include "control/fleet/node_commands.h"
#include "control/fleet/window_commands.h"
#include "control/instances/gpu_commands.h"
#include "control/instances/instance_commands.h"
#include "control/jobs/admission.h"
#include "control/jobs/job_commands.h"
#include "control/jobs/pausing.h"
#include "control/projects/member_commands.h"
#include "control/projects/project_commands.h"

namespace tranche::simulation {
namespace {

using control::Controller;
using control::Draft;

constexpr std::array projects{"default", "vision", "speech", "course"};
constexpr std::array profiles{"1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb"};
/// So that a long run neither drowns in its queue nor reserves every card for good.
constexpr std::size_t most_jobs = 24;
constexpr std::size_t few_jobs = 6;
constexpr std::size_t most_gpus = 3;
constexpr std::size_t most_windows = 3;

Caller administrator() {
  return {"root", UnixIdentity{}, true};
}

void record(Controller& controller, const auto& changes) {
  for (const auto& change : changes) controller.record(change);
}

}  // namespace

/// Each may work in any project.
Caller Callers::anybody() {
  const auto uid = static_cast<std::uint32_t>(1000 + dice_->under(3));
  return {std::to_string(uid), UnixIdentity{uid, uid}, true};
}

std::string Callers::any_project() {
  return dice_->among(projects);
}

void Callers::expect(std::string subject, std::string what,
                     std::function<bool(const State&)> is_kept) {
  awaited_[std::move(subject)] = {std::move(what), std::move(is_kept)};
}

void Callers::give_up(const std::string& subject) {
  awaited_.erase(subject);
  auditor_->release(subject);
}

void Callers::hear(bool is_acknowledged) {
  for (auto& [subject, promise] : std::exchange(awaited_, {})) {
    if (is_acknowledged) auditor_->promise(subject, std::move(promise));
  }
}

Request Callers::any_request() {
  Request request{.resources = {.cpus = cpus(1), .memory = gib(2)},
                  .policy = {.priority = dice_->under(3),
                             .preemptible = !dice_->one_in(5),
                             .requeue = !dice_->one_in(6),
                             .may_pause = !dice_->one_in(3)}};
  if (dice_->one_in(3)) request.policy.time_limit = std::chrono::minutes(1 + dice_->under(90));
  if (dice_->one_in(8)) request.policy.retries = 1;
  if (dice_->one_in(12)) request.resources.memory = gib(96);
  if (keeps_to_quotas_) {
    request.resources.gpus = dice_->one_in(2) ? 1 : 2 + dice_->under(3);
    request.policy.preemptible = true;
    return request;
  }
  switch (dice_->under(6)) {
    case 0:
      request.resources.gpus = dice_->under(3);
      break;
    case 1:
      request.resources.mig = dice_->among(profiles);
      break;
    case 2:
      request.resources.gpu_compute = 10 + dice_->under(80);
      [[fallthrough]];
    case 3:
      request.resources.gpu_memory = gib(1 + dice_->under(30));
      break;
    default:
      break;
  }
  return request;
}

Result<> Callers::submit(Controller& controller, Time now) {
  const auto& queued = controller.state().jobs;
  if (queued.size() >= (keeps_to_quotas_ ? few_jobs : most_jobs))
    return change_a_job(controller, now);
  control::Submission submission{
      {.command = {"true"}, .directory = "/", .request = any_request()}, {}, any_project()};
  if (dice_->one_in(10)) submission.array = control::parse_array("0-2%2").value();
  if (!queued.empty() && dice_->one_in(10)) {
    const auto other = dice_->among(queued).first;
    submission.batch.after = {{{other, other}, dice_->one_in(2)}};
  }
  if (dice_->one_in(10)) submission.batch.begin = now + std::chrono::minutes(dice_->under(30));
  for (const auto& job :
       TRY(control::submit(anybody(), submission, controller.scheduler_input(now)))) {
    controller.record(job);
    expect(to_text(job.id), to_text(job.id) + " was submitted",
           [auditor = auditor_, id = job.id, at = now](const State& stored) {
             const auto found = auditor->job(stored, id);
             return found && found->spec.submitted_at == at;
           });
  }
  return {};
}

Result<> Callers::change_a_job(Controller& controller, Time now) {
  if (controller.state().jobs.empty()) return {};
  const auto job = dice_->among(controller.state().jobs).second;
  if (job.status.outcome) return {};
  if (!job.is_instance_run() && dice_->one_in(4)) {
    record(controller,
           TRY(job.status.hold ? control::released(administrator(), {job}, controller.state(), now)
               : job.status.attempt ? control::requeued(administrator(), {job}, now)
                                    : control::held(administrator(), {job}, now)));
  } else if (job.is_instance_run() || dice_->one_in(2)) {
    controller.record(
        TRY(job.pause() != nullptr
                ? control::resumed(job)
                : control::suspended(job, Pause::Cause::asked, "", controller.measure(job),
                                     controller.scheduler_input(now))));
  } else if (const auto told = control::cancelled(administrator(), job, dice_->one_in(2), now)) {
    controller.record(*told);
    expect(to_text(job.id), to_text(job.id) + " was cancelled",
           [auditor = auditor_, id = job.id](const State& stored) {
             const auto found = auditor->job(stored, id);
             return found && (found->status.outcome ||
                              (found->status.stop && !found->status.stop->may_requeue()));
           });
  }
  return {};
}

Result<> Callers::grant(Controller& controller, Time now) {
  const auto note = fmt::format("grant {}", ++grants_);
  const auto project = any_project();
  record(controller,
         TRY(control::grant_credits(administrator(), project, {1 + dice_->under(30'000'000)}, note,
                                    controller.books(now))));
  expect(note, note + " was made", [auditor = auditor_, note](const State& /*stored*/) {
    return auditor->grants_noted(note) == 1;
  });
  return {};
}

/// A little more than they have spent, or none.
Result<> Callers::set_a_budget(Controller& controller) {
  const auto& state = controller.state();
  const MemberKey key{any_project(), anybody().name};
  auto credits = std::optional(Credits{dice_->under(3'000'000)});
  if (state.spending.contains(key)) *credits += state.spending.at(key).credits;
  if (dice_->one_in(3)) credits.reset();
  controller.record(TRY(control::add_member(
      administrator(), key.first, {key.second, parse_integer<std::uint32_t>(key.second)}, state,
      {.credits = control::Setter<Credits>(std::in_place, credits)})));
  return {};
}

Result<> Callers::plan_a_window(Controller& controller, Time now) {
  if (const auto& windows = controller.state().windows; windows.size() >= most_windows) {
    const auto name = dice_->among(windows).first;
    give_up(name);
    controller.record(TRY(control::delete_window(administrator(), name, controller.state())));
    return {};
  }
  Window window{.start = now + std::chrono::minutes(dice_->under(60)),
                .duration = std::chrono::minutes(1 + dice_->under(120))};
  const auto& calendar = controller.settings().calendar;
  Draft draft(controller.scheduler_input(now));
  if (dice_->one_in(3)) {
    const auto card = TRY(control::find_part(controller, controller.node().name,
                                             dice_->under(std::ssize(controller.node().cards))));
    TRY(control::plan_drain(draft, administrator(), card, window, calendar));
  } else {
    window.name = fmt::format("class-{}", ++reservations_);
    window.project = any_project();
    window.gpus = 1 + dice_->under(2);
    TRY(control::create_reservation(draft, administrator(), window, calendar));
    expect(window.name, window.name + " was reserved",
           [auditor = auditor_, window](const State& stored) {
             return auditor->latest_time() >= window.start + window.duration ||
                    (stored.windows.contains(window.name) &&
                     std::ssize(stored.windows.at(window.name).cards) == window.gpus);
           });
  }
  record(controller, draft.changes());
  return {};
}

Result<> Callers::administer(Controller& controller, Time now) {
  const auto& state = controller.state();
  if (dice_->one_in(4)) {
    const auto order = dice_->one_in(8)
                           ? control::PriceOrder{cpu_subject, Credits{dice_->under(2) * 50'000LL}}
                           : control::PriceOrder{"a100", Credits{dice_->under(5'000'000)}};
    controller.record(
        TRY(control::set_price(administrator(), order, controller.settings().calendar, now)));
  } else if (dice_->one_in(2)) {
    const int number = dice_->under(std::ssize(controller.node().cards));
    const auto card = TRY(control::find_part(controller, controller.node().name, number));
    // Or a job of one card would take a whole partition, and never have to take anything back.
    const bool is_cut =
        keeps_to_quotas_ && controller.node().cards[static_cast<std::size_t>(number)].mig;
    if (is_cut || dice_->one_in(keeps_to_quotas_ ? 20 : 5)) {
      controller.record(TRY(control::drain(administrator(), card, "", state)));
    } else {
      controller.record(TRY(control::resume(administrator(), card, state, now)));
    }
  } else {
    const auto name = any_project();
    const auto quota =
        keeps_to_quotas_ ? gpus(dice_->under(3)) : MilliGpus{500LL * dice_->under(5)};
    const auto more = keeps_to_quotas_ ? gpus(4) : MilliGpus{500LL * dice_->under(7)};
    const control::ProjectEdit edit{{quota, quota + more}};
    controller.record(TRY(
        state.projects.contains(name)
            ? control::edit_project(administrator(), name, edit, state, controller.node())
            : control::create_project(administrator(), name, edit, state, controller.node(), now)));
    give_up(name);
    expect(name, name + " has its quota", [name, quota](const State& stored) {
      return stored.projects.contains(name) && stored.projects.at(name).quota == quota;
    });
  }
  return {};
}

Result<> Callers::use_gpus(Draft& draft) {
  const auto& state = draft.state();
  if (state.gpus.size() < most_gpus && dice_->one_in(2)) {
    const auto request = any_request();
    const control::GpuOrder order{{"a100", request.resources.gpu_memory, request.resources.mig},
                                  any_project()};
    const auto id = TRY(control::allocate_gpu(draft, anybody(), order));
    expect(id, id + " was allocated",
           [id](const State& stored) { return stored.gpus.contains(id); });
    return {};
  }
  if (state.gpus.empty()) return {};
  const auto gpu = dice_->among(state.gpus).second;
  if (!gpu.instance.empty()) return control::detach_gpu(draft, administrator(), gpu.id);
  if (!state.instances.empty() && !dice_->one_in(3))
    return control::attach_gpu(draft, administrator(), gpu.id, dice_->among(state.instances).first);
  give_up(gpu.id);
  return control::release_gpu(draft, administrator(), gpu.id);
}

Result<> Callers::use_instances(Draft& draft) {
  std::vector<std::string> ids;
  for (const auto& [id, instance] : draft.state().instances) {
    if (!instance.is_deleted()) ids.push_back(id);
  }
  if (ids.size() < 3 && dice_->one_in(2)) {
    const Size size{"size", SizeStyle::aws, 1, gib(2), "", dice_->under(2), {"a100"}};
    const auto id =
        TRY(control::create_instance(draft, anybody(), {{.size = size}, any_project()}));
    expect(id, id + " was created", [id](const State& stored) {
      return stored.instances.contains(id) && !stored.instances.at(id).is_deleted();
    });
    return {};
  }
  if (ids.empty()) return {};
  const auto id = dice_->among(ids);
  if (dice_->one_in(4)) {
    give_up(id);
    return control::delete_instance(draft, administrator(), id);
  }
  if (dice_->one_in(2)) return control::start_instance(draft, administrator(), id);
  return dice_->one_in(3) ? control::reboot_instance(draft, administrator(), id)
                          : control::stop_instance(draft, administrator(), id, dice_->one_in(2));
}

void Callers::send_one(Controller& controller, Time now) {
  const int choice = keeps_to_quotas_ ? 6 + dice_->under(13) : dice_->under(22);
  if (choice < 6) {
    Draft draft(controller.scheduler_input(now));
    if (choice < 3 ? use_gpus(draft) : use_instances(draft)) record(controller, draft.changes());
  } else if (choice < 14) {
    (void)submit(controller, now);
  } else if (choice < 16) {
    (void)change_a_job(controller, now);
  } else if (choice < 19) {
    (void)administer(controller, now);
  } else if (choice == 19) {
    (void)set_a_budget(controller);
  } else if (choice == 20) {
    (void)plan_a_window(controller, now);
  } else {
    (void)grant(controller, now);
  }
}

void Callers::go_home(Controller& controller, Time now) {
  const auto state = controller.state();
  for (const auto& [id, job] : state.jobs) {
    if (job.is_instance_run() || job.status.outcome) continue;
    if (const auto told = control::cancelled(administrator(), job, false, now))
      controller.record(*told);
  }
  const auto carry_out = [&](const std::string& id, auto command) {
    give_up(id);
    Draft draft(controller.scheduler_input(now));
    if (command(draft, administrator(), id)) record(controller, draft.changes());
  };
  for (const auto& [id, instance] : state.instances) carry_out(id, control::delete_instance);
  for (const auto& [id, gpu] : state.gpus) carry_out(id, control::release_gpu);
}

}  // namespace tranche::simulation
