#include "model/job.h"

#include <algorithm>

#include "core/text.h"

namespace tranche {
namespace {

constexpr std::string_view id_prefix = "job-";

}  // namespace

std::string to_text(JobId id) {
  return fmt::format("{}{}", id_prefix, static_cast<std::int64_t>(id));
}

std::optional<JobId> parse_job_id(std::string_view text) {
  if (lowercase(text).starts_with(id_prefix)) text.remove_prefix(id_prefix.size());
  const auto number = parse_integer<std::int64_t>(text);
  if (!number) return std::nullopt;
  return JobId{*number};
}

Slice slice_of(const Card& card, const Request& request) {
  if (!request.gpu_memory) return {card.uuid, card.model, SliceKind::whole, card.memory, gpus(1)};
  const MilliGpus part{request.gpu_memory->count * 1000 / card.memory.count};
  return {card.uuid, card.model, SliceKind::share, *request.gpu_memory,
          std::max(part, MilliGpus{1})};
}

JobState Job::state() const {
  if (!outcome) return attempt ? JobState::running : JobState::queued;
  if (outcome->reason == EndReason::cancelled || outcome->reason == EndReason::caller_gone) {
    return JobState::cancelled;
  }
  const bool succeeded = outcome->reason == EndReason::exited && outcome->exit_code == 0;
  return succeeded ? JobState::succeeded : JobState::failed;
}

std::string Job::attempt_id() const {
  return fmt::format("{}.{}", to_text(id), attempt ? attempt->number : 1);
}

}  // namespace tranche
