#include "control/fleet/window_commands.h"

#include "control/auth/access.h"
#include "control/fleet/windows.h"
#include "control/projects/project_commands.h"
#include "model/projects/quota.h"

namespace tranche::control {
namespace {

constexpr Duration longest_window = std::chrono::days(366);
/// An hour short of a week, for the week in which the clocks go forward.
constexpr Duration longest_weekly_window = std::chrono::hours(7 * 24 - 1);

Result<Window> checked_window(Window window, const Caller& caller, const Draft& draft,
                              const Calendar& calendar) {
  const auto longest = window.is_weekly ? longest_weekly_window : longest_window;
  if (window.duration < std::chrono::seconds(1) || window.duration > longest) {
    return fail_at("duration", "a {}window lasts from 1s to {}.\nGive another --duration.",
                   window.is_weekly ? "weekly " : "", to_text(longest));
  }
  if (!occurrence_of(window, calendar, draft.now())) {
    return fail_at("start", "that would have ended at {}.\nGive a later --start.",
                   to_text(window.start + window.duration, calendar.zone));
  }
  if (draft.state().windows.size() >= most_windows) {
    return fail(Code::too_large,
                "there are {} reservations and planned drains, which is the most.\nDelete some: "
                "tranche reservation list",
                most_windows);
  }
  window.created_by = caller.name;
  window.created_at = draft.now();
  return window;
}

Result<> check_may_hold(const Window& reservation, const Project& project, const Draft& draft,
                        const Calendar& calendar) {
  const auto& state = draft.state();
  const auto too_low = [&](const char* kind, const std::string& name, MilliGpus limit,
                           std::string_view flag) -> Result<> {
    auto wanted = reservation.gpus;
    for (const auto& [others_name, other] : state.windows) {
      if (other.project == project.name && ever_overlap(reservation, other, calendar, draft.now()))
        wanted += other.gpus;
    }
    if (gpus(wanted) <= limit || gpus(wanted) > draft.node().all_gpus()) return {};
    return at_field("gpus",
                    fail(Code::quota_exceeded,
                         "{0} \"{1}\" may hold {2} GPUs at once, and could not use the {3} "
                         "that would be kept.\nRaise that first: tranche {0} set {1} {4}{3}",
                         kind, name, to_text(limit), wanted, flag));
  };
  const Entitlements entitlements(state, draft.node().all_gpus());
  TRY(too_low("project", project.name, entitlements.of(project).limit, "--limit "));
  if (const auto& model = reservation.gpu_model; model && project.model_limits.contains(*model)) {
    TRY(too_low("project", project.name, project.model_limits.at(*model),
                fmt::format("--model-limit {}=", *model)));
  }
  if (!project.department) return {};
  return too_low("department", *project.department,
                 entitlements.of(state.departments.at(*project.department)).limit, "--limit ");
}

std::vector<Disturbed> disturbed_by(const Closure& closure, const SchedulerInput& input) {
  std::vector<Disturbed> all;
  const auto add = [&](std::size_t node, std::optional<std::size_t> card) {
    for (const auto& each : disturbed_on(node, card, closure, input)) {
      if (std::ranges::count(all, each.job, &Disturbed::job) == 0) all.push_back(each);
    }
  };
  for (const auto& entry : closure.cards) {
    if (closure.is_of_whole_node) add(entry.first, std::nullopt);
    for_each_card(closure.is_of_whole_node ? 0 : entry.second,
                  [&](std::size_t card) { add(entry.first, card); });
  }
  return all;
}

/// Empty if there is none.
std::string names_of_those(Disturbance how, const std::vector<Disturbed>& all) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string> names;
  for (const auto& each : all) {
    if (each.how == how) names.push_back(each.job->known_as());
  }
  if (const auto count = names.size(); count > most_named) {
    names.resize(most_named);
    names.push_back(fmt::format("and {} more", count - most_named));
  }
  return join(names, ", ");
}

bool share_a_card(const Closure& one, const Closure& other) {
  return std::ranges::any_of(one.cards, [&](const auto& entry) {
    return other.cards.contains(entry.first) && (other.cards.at(entry.first) & entry.second) != 0;
  });
}

}  // namespace

Result<> create_reservation(Draft& draft, const Caller& caller, Window order,
                            const Calendar& calendar) {
  TRY(check_administrator(caller, "make a reservation"));
  TRY(check_good_name("reservation", order.name));
  if (const auto other = window_named(draft.state(), order.name)) {
    return at_field("name", fail(Code::invalid_state,
                                 "reservation \"{0}\" exists.\nChoose another name, or delete it: "
                                 "tranche reservation delete {0}",
                                 (*other)->name));
  }
  const auto& project =
      *TRY(at_field("project", project_for(caller, draft.state(), order.project)));
  if (order.gpus < 1)
    return fail_at("gpus", "a reservation keeps whole cards.\nAsk for 1 or more.");
  const auto window = TRY(checked_window(std::move(order), caller, draft, calendar));
  auto placed = TRY(with_cards(window, draft.scheduler_input(), calendar));
  TRY(check_may_hold(window, project, draft, calendar));
  draft.record(std::move(placed));
  return {};
}

Result<std::string> plan_drain(Draft& draft, const Caller& caller, const NodePart& part,
                               Window order, const Calendar& calendar) {
  // For its checks alone.
  const auto subject = TRY(drain(caller, part, order.reason, draft.state())).subject;
  auto window = TRY(checked_window(std::move(order), caller, draft, calendar));
  window.node = part.node->name;
  window.card = part.card;
  if (part.card) window.cards = {subject};
  const auto input = draft.scheduler_input();
  const auto closure = closure_of(window, input.cluster, calendar, draft.now());
  if (const auto stay = names_of_those(Disturbance::cannot_leave, disturbed_by(closure, input));
      !stay.empty()) {
    return fail(Code::invalid_state,
                "this would still be running then, and can be neither paused nor preempted: {}.\n"
                "End it, or give a job a time limit first: tranche update ID --time DURATION",
                stay);
  }
  window.name = draft.new_id("drain");
  draft.record(window);
  for (const auto windows = draft.state().windows; const auto& [name, other] : windows) {
    if (other.is_drain() || !ever_overlap(window, other, calendar, draft.now()) ||
        !share_a_card(closure, closure_of(other, input.cluster, calendar, draft.now())))
      continue;
    auto moved = with_cards(other, input, calendar);
    if (!moved) {
      return fail(Code::insufficient_capacity,
                  "reservation \"{0}\" has those cards then, and there are no others for it.\n"
                  "Choose another time, or delete it: tranche reservation delete {0}",
                  name);
    }
    draft.record(std::move(*moved));
  }
  return window.name;
}

Result<const Window*> window_named(const State& state, const std::string& name) {
  for (const auto& [own, window] : state.windows) {
    if (lowercase(own) == lowercase(name)) return &window;
  }
  return fail(
      Code::not_found,
      "there is no reservation or planned drain \"{}\".\nSee them: tranche reservation list",
      printable(name));
}

Result<DeletedWindow> delete_window(const Caller& caller, const std::string& name,
                                    const State& state) {
  TRY(check_administrator(caller, "delete a reservation"));
  return DeletedWindow{TRY(window_named(state, name))->name};
}

std::vector<Change> end_drains_of(const NodePart& part, const State& state,
                                  const Calendar& calendar, Time now) {
  std::vector<Change> changes;
  for (const auto& [name, window] : state.windows) {
    const auto present = occurrence_of(window, calendar, now);
    const bool is_its = window.node == part.node->name || !part.node->can(Capability::multi_node);
    if (!window.is_drain() || !is_its || window.card != part.card || !present ||
        now < present->start)
      continue;
    if (const auto next = occurrence_of(window, calendar, present->end)) {
      get<Window>(changes.emplace_back(window)).start = next->start;
    } else {
      changes.emplace_back(DeletedWindow{name});
    }
  }
  return changes;
}

std::vector<std::string> warnings_about(const Window& window, const SchedulerInput& input,
                                        const Calendar& calendar) {
  std::vector<std::string> warnings;
  const auto disturbed =
      disturbed_by(closure_of(window, input.cluster, calendar, input.now), input);
  if (const auto ended = names_of_those(Disturbance::ended, disturbed); !ended.empty())
    warnings.push_back(
        fmt::format("this cannot be paused, and is ended if it still runs then: {}.", ended));
  if (const auto stay = names_of_those(Disturbance::cannot_leave, disturbed); !stay.empty())
    warnings.push_back(fmt::format("this is in the way, and does not leave by itself: {}.", stay));
  const auto lacking = std::ranges::count_if(window.cards, [&](const std::string& uuid) {
    const auto number = input.cluster.whole().index_of(uuid);
    return !number || !input.conditions.cards[*number].takes_work();
  });
  if (lacking > 0 && !window.is_drain()) {
    warnings.push_back(fmt::format("{} of its {} cards take no work now. See why: tranche status",
                                   lacking, window.gpus));
  }
  return warnings;
}

}  // namespace tranche::control
