#include "scheduler/wait.h"

#include "core/text.h"

namespace tranche {
namespace {

std::string need_of(const Request& request) {
  const auto count = static_cast<std::size_t>(request.gpus);
  const auto card = request.gpu_model ? *request.gpu_model + " card" : "card";
  if (!request.gpu_memory) return counted(count, "whole " + card);
  return fmt::format("{} on {}", to_text(*request.gpu_memory), counted(count, card));
}

Explanation in_words(const Job& job, const OverLimit& over) {
  const auto promised = over.promised > MilliGpus{}
                            ? fmt::format(", its earlier jobs wait for {}", to_text(over.promised))
                            : "";
  return {Code::quota_exceeded,
          fmt::format("project \"{}\" holds {} of its {} {}GPU{}{}, and this needs {} more.",
                      job.project, to_text(over.held), to_text(over.limit),
                      over.model ? *over.model + " " : "", over.limit == gpus(1) ? "" : "s",
                      promised, to_text(over.needed)),
          fmt::format("see what holds them: tranche ps --project {}", job.project)};
}

Explanation in_words(const Job& job, const CardsBusy& busy) {
  const auto suitable = counted(static_cast<std::size_t>(busy.suitable), "suitable card");
  std::string found;
  if (busy.kept_for) {
    found = fmt::format("the room that is free is kept for {}, which has waited longer",
                        to_text(*busy.kept_for));
  } else if (job.request.gpu_memory && busy.with_room == 0) {
    found = fmt::format("the most that is free on any of the {} is {}", suitable,
                        to_text(busy.most_free));
  } else {
    found = fmt::format("{} of the {} {} free", busy.with_room, suitable,
                        busy.with_room == 1 ? "is" : "are");
  }
  return {Code::insufficient_capacity,
          fmt::format("this needs {}, and {}.", need_of(job.request), found),
          "see what holds the cards: tranche status"};
}

Explanation in_words(const Job& job, const CardsUnusable& unusable) {
  std::vector<std::string> causes;
  causes.reserve(unusable.cards.size());
  for (const auto& [index, condition] : unusable.cards) {
    causes.push_back(condition.fault
                         ? fmt::format("card {} takes no work ({})", index, *condition.fault)
                         : fmt::format("processes outside Tranche hold {} of card {}",
                                       to_text(condition.outside), index));
  }
  return {Code::insufficient_capacity,
          fmt::format("this needs {}, and {}.", need_of(job.request), join(causes, "; ")),
          "see the cards and who is on them: tranche status"};
}

Explanation in_words(const Job& /*job*/, const CpusBusy& busy) {
  return {Code::insufficient_capacity,
          fmt::format("this needs {} CPUs, and other jobs leave {}.", to_text(busy.needed),
                      to_text(busy.free)),
          "ask for fewer with --cpus"};
}

Explanation in_words(const Job& /*job*/, const MemoryBusy& busy) {
  return {Code::insufficient_capacity,
          fmt::format("this needs {} of host memory, and other jobs leave {}.",
                      to_text(busy.needed), to_text(busy.free)),
          "ask for less with --memory"};
}

Explanation in_words(const Job& /*job*/, const GuardUnproved& /*unproved*/) {
  return {
      Code::unavailable,
      "shares start once the guard has been proved on this driver, on a card with 2.5 GiB free.",
      "ask for a whole card"};
}

Explanation in_words(const Job& job, const Impossible& impossible) {
  const auto& message = impossible.why.message;
  return {impossible.why.code, message.substr(0, message.find('\n')),
          fmt::format("since that takes an administrator, give it up: tranche cancel {}",
                      to_text(job.id))};
}

}  // namespace

Explanation explain(const Job& job, const WaitCause& cause) {
  return std::visit([&](const auto& specific) { return in_words(job, specific); }, cause);
}

}  // namespace tranche
