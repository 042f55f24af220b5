#include "scheduler/explain/wait.h"

#include <fmt/format.h>

#include "core/overloaded.h"
#include "core/text.h"

namespace tranche {
namespace {

constexpr const char* of_the_half = " of the half that jobs with no GPU may have";

struct Words {
  Code code;
  std::string what;
  std::string starts_when;
  std::string next_step;
  const char* reason = nullptr;
};

std::string need_of(const Request& request) {
  const auto count = static_cast<std::size_t>(request.resources.gpus);
  const auto card = request.placement.gpu_model ? *request.placement.gpu_model + " card" : "card";
  if (request.resources.mig)
    return fmt::format("a {} partition of 1 {}", *request.resources.mig, card);
  if (request.placement.takes_any_device) return fmt::format("{} nvidia.com/gpu", count);
  if (!request.resources.gpu_memory) return counted(count, "whole " + card);
  return fmt::format("{}{} on {}", to_text(*request.resources.gpu_memory),
                     request.resources.gpu_compute
                         ? fmt::format(" and {}% of the time", *request.resources.gpu_compute)
                         : "",
                     counted(count, card));
}

std::string gpus_text(MilliGpus amount, const std::string& model = "") {
  return fmt::format("{} {}GPU{}", to_text(amount), model.empty() ? "" : model + " ",
                     amount == gpus(1) ? "" : "s");
}

std::string way_to_borrow(const Job& job) {
  return job.is_pod() ? "make the pod again with the label tranche.dev/preemptible=true"
                      : "submit it without --no-preempt";
}

Words in_words(const Job& job, const OverLimit& over) {
  const auto limit = gpus_text(over.limit, over.scope == Scope::model ? over.name : "");
  const auto held = to_text(over.held);
  auto holder = fmt::format("project \"{}\" holds {} of its {}", job.spec.project, held, limit);
  auto next_step = fmt::format("see what holds them: tranche ps --project {}", job.spec.project);
  if (over.scope == Scope::member) {
    holder = fmt::format("{} holds {} of their {} in project \"{}\"", job.spec.user, held, limit,
                         job.spec.project);
  } else if (over.scope == Scope::firm) {
    holder = fmt::format(
        "jobs that cannot be preempted hold {} of the {} that project \"{}\" is "
        "guaranteed",
        held, limit, job.spec.project);
    next_step = way_to_borrow(job) + ", so that it may borrow";
  } else if (over.scope == Scope::department) {
    holder = fmt::format("department \"{}\" holds {} of its {}", over.name, held, limit);
    next_step = fmt::format("see what holds them: tranche department show {}", over.name);
  }
  const auto promised = over.promised > MilliGpus{}
                            ? fmt::format(", earlier jobs wait for {}", to_text(over.promised))
                            : "";
  return {Code::quota_exceeded,
          fmt::format("{}{}, and this needs {} more.", holder, promised, to_text(over.needed)),
          fmt::format("that has fallen by {}, or the {} is raised",
                      gpus_text(over.held + over.promised + over.needed - over.limit),
                      over.scope == Scope::firm ? "quota" : "limit"),
          next_step};
}

Words in_words(const Job& job, const CardsBusy& busy, const TimeZone& zone) {
  const auto suitable = counted(static_cast<std::size_t>(busy.suitable), "suitable card");
  const auto& request = job.spec.request;
  std::string found;
  std::string starts_when = "enough of the jobs on those cards have ended";
  std::string next_step = "see what holds the cards: tranche status";
  if (busy.kept_for) {
    found = fmt::format("the room that is free is kept for {}, which is ahead of it",
                        to_text(*busy.kept_for));
    starts_when = fmt::format("{} has started, and there is room again", to_text(*busy.kept_for));
    if (busy.kept_until) {
      next_step = fmt::format(
          "give it a --time that, with its grace period, ends by {}, so that it can go first",
          to_text(*busy.kept_until, zone));
    }
  } else if (request.resources.mig) {
    found = fmt::format("the partitions in use leave no place for it on the {}", suitable);
  } else if (busy.most_time_free && busy.with_room == 0) {
    found =
        fmt::format("other shares leave at most {}% of the time of any card that has the memory",
                    *busy.most_time_free / 10);
  } else if (request.resources.gpu_memory && busy.with_room == 0) {
    found = fmt::format("the most that is free on any of the {} is {}", suitable,
                        to_text(busy.most_free));
  } else {
    found = fmt::format("{} of the {} {} free", busy.with_room, suitable,
                        busy.with_room == 1 || busy.suitable == 1 ? "is" : "are");
  }
  return {Code::insufficient_capacity,
          fmt::format("this needs {}, and {}.", need_of(request), found), starts_when, next_step};
}

std::string trouble_with(std::size_t index, const CardCondition& condition) {
  if (condition.takes_work()) {
    return fmt::format("processes outside Tranche hold {} of card {}", to_text(condition.outside),
                       index);
  }
  return fmt::format("card {} takes no work ({})", index,
                     condition.fault.value_or(condition.drained.value_or("")));
}

Words in_words(const Job& job, const CardsUnusable& unusable) {
  std::vector<std::string> causes;
  causes.reserve(unusable.cards.size());
  for (const auto& [index, condition] : unusable.cards) {
    causes.push_back(trouble_with(index, condition));
  }
  return {Code::insufficient_capacity,
          fmt::format("this needs {}, and {}.", need_of(job.spec.request), join(causes, "; ")),
          "enough of those cards are back", "see the cards and who is on them: tranche status"};
}

Words in_words(const Job& /*job*/, const NodeDrained& node) {
  return {Code::insufficient_capacity, fmt::format("the node takes no work ({}).", node.drained),
          "an administrator resumes the node", "see how it stands: tranche node list"};
}

Words in_words(const Job& /*job*/, const CpusBusy& busy) {
  return {Code::insufficient_capacity,
          fmt::format("this needs {} CPUs, and other jobs leave {}{}.", to_text(busy.needed),
                      to_text(busy.free), busy.crowded ? of_the_half : ""),
          fmt::format("{} more are free", to_text(left_of(busy.needed, busy.free))),
          "ask for fewer with --cpus"};
}

Words in_words(const Job& /*job*/, const MemoryBusy& busy) {
  return {Code::insufficient_capacity,
          fmt::format("this needs {} of host memory, and other jobs leave {}{}.",
                      to_text(busy.needed), to_text(busy.free), busy.crowded ? of_the_half : ""),
          fmt::format("{} more is free", to_text(left_of(busy.needed, busy.free))),
          "ask for less with --memory"};
}

Words in_words(const Job& job, const Clearing& /*clearing*/) {
  return {Code::insufficient_capacity,
          fmt::format("this needs {}, and the jobs in its way are being paused or ended.",
                      job.resources().gpus > 0 ? need_of(job.spec.request) : "CPUs and memory"),
          "their GPU memory has been copied out, or their grace period is over",
          "see which they are: tranche ps", "reclaiming"};
}

Words in_words(const Job& job, const OwnCardsBusy& busy) {
  const auto cards =
      fmt::format("card{} {}", busy.cards.size() > 1 ? "s" : "", fmt::join(busy.cards, " and "));
  Words words{Code::insufficient_capacity,
              fmt::format("it must go back to {}, and {} is in its place.", cards, busy.holder),
              "there is room for it there", "see what holds the cards: tranche status"};
  if (busy.can_move) {
    words.what =
        fmt::format("{} is in its place on {}, and no other cards of that model have room.",
                    busy.holder, cards);
    words.starts_when = "enough of them have";
  }
  if (!busy.is_stranded) return words;
  words.what += " That has no time limit, so this is stranded.";
  words.reason = "stranded";
  words.next_step = fmt::format(
      "start it again on any card, from the beginning or its last checkpoint: tranche requeue {}",
      to_text(job.id));
  return words;
}

Words in_words(const Job& job, const Reserved& /*reserved*/) {
  return {Code::insufficient_capacity,
          fmt::format("this needs {}, and the room that is left is reserved for flexible GPUs.",
                      need_of(job.spec.request)),
          "one of those is released, or other work that cannot be preempted ends",
          fmt::format("{}, so that it may borrow them", way_to_borrow(job))};
}

Words in_words(const Job& /*job*/, const AfterOthers& after) {
  const auto others = to_text(after.dependency.jobs);
  return {Code::invalid_state, fmt::format("it comes after {}, which has not finished.", others),
          fmt::format("{} has {}", others, after.dependency.must_succeed ? "succeeded" : "ended"),
          fmt::format("see how that stands: tranche why {}", others), "dependency"};
}

Words in_words(const Job& /*job*/, const ArrayFull& full) {
  return {Code::quota_exceeded,
          fmt::format("its array may run {} at once; {} running or paused, and the rest of those "
                      "places go to earlier tasks.",
                      counted(static_cast<std::size_t>(full.most), "task"),
                      fmt::format("{} {}", full.running, full.running == 1 ? "is" : "are")),
          "enough of the earlier tasks have ended", "see them: tranche ps", "array-limit"};
}

Words in_words(const Job& /*job*/, const GuardUnproved& /*unproved*/) {
  return {Code::unavailable, "the guard that caps a share is still to be proved on this driver.",
          "that has been done, on a card with 2.5 GiB free", "ask for a whole card"};
}

Words in_words(const Job& job, const Unfunded& unfunded) {
  const auto& [code, message, field] = unfunded.why;
  const auto* more = code == Code::insufficient_credits ? "an administrator has granted it more"
                                                        : "an administrator has allowed it more";
  if (!unfunded.is_projects) more = "a manager of the project has raised that";
  return {
      code, message.substr(0, message.find('\n')),
      fmt::format("{}{}", code == Code::insufficient_credits ? "" : "the next period begins, or ",
                  more),
      fmt::format("see how it stands: tranche project show {}", job.spec.project)};
}

Words in_words(const Job& job, const Impossible& impossible) {
  const auto& message = impossible.why.message;
  return {impossible.why.code, message.substr(0, message.find('\n')),
          "an administrator has changed that",
          fmt::format("give it up: tranche cancel {}", to_text(job.id))};
}

Words in_words(const Job& job, const OwnerRemoved& /*removed*/) {
  return {
      Code::permission_denied,
      fmt::format("{} is no longer a member of project \"{}\".", job.spec.user, job.spec.project),
      "they are one again", fmt::format("end it: tranche cancel {}", to_text(job.id))};
}

Words in_words(const Job& /*job*/, const OutOfDisk& disk) {
  const auto& message = disk.why.message;
  return {disk.why.code, message.substr(0, message.find('\n')), "there is room again",
          "delete instances, snapshots, images or jobs' files: tranche discard ID"};
}

Words in_words(const Job& /*job*/, const Withheld& withheld) {
  return {Code::insufficient_capacity, withheld.what, withheld.starts_when,
          "see the others: tranche ps", "group"};
}

Words in_words(const Job& job, const OnHold& held) {
  const auto& task = job.batch().task;
  return {Code::invalid_state, fmt::format("it is held by {}.", held.hold.by), "it is released",
          fmt::format("{}: tranche release {}",
                      held.hold.is_imposed ? "ask them to release it" : "release it",
                      task ? array_id(task->array.first) : to_text(job.id)),
          "held"};
}

Words in_words(const Job& job, const NotBefore& timed, const TimeZone& zone) {
  return {Code::invalid_state,
          fmt::format("it is not to begin before {}.", to_text(timed.begin, zone)),
          "that time has come",
          fmt::format("change it: tranche update {} --begin now", to_text(job.id)), "begin-time"};
}

Words in_words(const Job& job, const WindowInWay& window) {
  Words words{
      Code::insufficient_capacity, fmt::format("what would serve it is {}.", to_text(window)),
      "that is over, or there is room elsewhere", "see the windows: tranche reservation list",
      window.project.empty() ? "maintenance" : "reservation"};
  if (window.is_for_good) {
    words.what += " That comes back each week, and this would not make way for it.";
    words.starts_when =
        "its time limit lets it end between two of those, or there is room elsewhere";
  } else if (window.time_left) {
    words.what += " Until then, only work that ends in time or can be paused starts there.";
  }
  if ((window.time_left || window.is_for_good) && !job.is_pod() && !job.is_instance_run()) {
    words.next_step =
        fmt::format("have it end in time: tranche update {} --time {}", to_text(job.id),
                    window.time_left ? to_text(*window.time_left) : "DURATION");
  }
  return words;
}

Words in_words(const Job& job, const BehindAll& behind) {
  if (behind.overran) {
    return {
        Code::insufficient_capacity,
        fmt::format("it had gone ahead of {}, which now comes first.", to_text(*behind.overran)),
        "that has started, and there is room again", "see what waits: tranche ps"};
  }
  return {
      Code::insufficient_capacity, "other work has, or waits for, its cards or its quota.",
      fmt::format("nothing else wants those, or sooner after: tranche resume {}", to_text(job.id)),
      "see what waits: tranche ps"};
}

std::string from_now(Time then, Time now) {
  return to_text(Duration(std::chrono::ceil<std::chrono::seconds>(std::max(then, now) - now)));
}

std::string in_words(const std::string& project, const Stake& stake) {
  return fmt::format("\"{}\" held {}, with a quota of {} and a fair share of {}", project,
                     gpus_text(stake.held), to_text(stake.guarantee), to_text(stake.share));
}

std::string in_words(const Job& job, const Lending& lending, Time now) {
  const auto& stake = lending.stake;
  const auto standing = fmt::format(
      " Other projects borrow {}. With this, \"{}\" would hold {}, against a quota of {} and a "
      "fair share of {}",
      gpus_text(lending.lent), job.spec.project,
      to_text(stake.held + stake.promised + lending.needed), to_text(stake.guarantee),
      to_text(stake.share));
  const auto right = stake.right_to(lending.needed);
  if (right == Right::none) return standing + ", so it takes nothing back.";
  if (right == Right::share && lending.protected_until) {
    return fmt::format(
        "{}. It may take back from a borrower that has had its minimum run time, "
        "the next in {}.",
        standing, from_now(*lending.protected_until, now));
  }
  return fmt::format("{}. No preemption makes room for it without {}.", standing,
                     right == Right::share
                         ? "touching a project within its fair share, ending a long run that "
                           "cannot be paused, or taking a project below its quota"
                         : "touching a project within its quota, or work that cannot be preempted");
}

}  // namespace

std::string to_text(const WindowInWay& window) {
  if (window.project.empty()) {
    return fmt::format("set aside for maintenance {}{}", window.when,
                       window.reason.empty() ? "" : " (" + window.reason + ')');
  }
  return fmt::format(R"(kept for project "{}" by reservation "{}", {})", window.project,
                     window.name, window.when);
}

Explanation explain(const Job& job, const Wait& wait, Time now, const TimeZone& zone) {
  auto words =
      std::visit(Overloaded{[&](const NotBefore& cause) { return in_words(job, cause, zone); },
                            [&](const CardsBusy& cause) { return in_words(job, cause, zone); },
                            [&](const auto& cause) { return in_words(job, cause); }},
                 wait.cause);
  if (wait.lending) words.what += in_words(job, *wait.lending, now);
  const auto* timed = get_if<NotBefore>(&wait.cause);
  if (wait.due && !holds_alternative<Clearing>(wait.cause) &&
      (timed == nullptr || timed->begin < *wait.due)) {
    words.starts_when += fmt::format(
        ": by their time limits, in {}, at {}", from_now(*wait.due, now),
        to_text(std::chrono::ceil<std::chrono::seconds>(std::max(*wait.due, now)), zone));
  }
  return {words.code, std::string(words.reason != nullptr ? words.reason : name_of(words.code)),
          std::move(words.what), std::move(words.starts_when), std::move(words.next_step)};
}

std::string explain(const Job& job, const Eviction& eviction) {
  if (eviction.for_window)
    return fmt::format("it made way, since what it was on is {}.", to_text(*eviction.for_window));
  if (eviction.has_overrun) {
    return fmt::format(
        "it had gone ahead of {} because jobs like it had been short, and it ran longer than "
        "those.",
        to_text(eviction.for_job));
  }
  if (job.is_paused()) {
    return fmt::format(
        "it was paused, and {} of project \"{}\" needed the host memory{} that it still had.",
        eviction.for_instance ? "an instance" : to_text(eviction.for_job), eviction.for_project,
        job.granted()->partition() != nullptr ? " or the partition" : "");
  }
  if (eviction.for_instance) {
    return fmt::format(
        "it was preempted for an instance of project \"{}\", which wanted the GPUs that it had "
        "reserved.",
        eviction.for_project);
  }
  if (job.resources().gpus == 0) {
    return fmt::format(
        "it was preempted for {}, which is within the quota of project \"{}\". It had no GPU, and "
        "held over half of the server's CPUs or memory.",
        to_text(eviction.for_job), eviction.for_project);
  }
  const bool by_quota = eviction.claimants_stake.right_to(eviction.needed) == Right::quota;
  return fmt::format(
      "it was preempted for {}, which needed {} within the {} of project \"{}\". Project {}; {}.",
      to_text(eviction.for_job), gpus_text(eviction.needed), by_quota ? "quota" : "fair share",
      eviction.for_project, in_words(job.spec.project, eviction.stake),
      in_words(eviction.for_project, eviction.claimants_stake));
}

std::string not_paused(const std::string& eviction, const std::string& why) {
  return fmt::format("{} It could not be paused: {}", eviction, why.substr(0, why.find('\n')));
}

}  // namespace tranche
