#include "control/jobs/right_sizing.h"

#include "core/text.h"

namespace tranche::control {
namespace {

/// A shorter run has been looked at too few times.
constexpr Duration shortest_measured_run = std::chrono::seconds(1);
/// A short command that never touches its card is usually a look around.
constexpr Duration shortest_run_without_gpu = std::chrono::minutes(1);

Bytes with_room_to_spare(Bytes peak) {
  return gib(std::max<std::int64_t>((in_mib(peak) * 5 / 4 + 1023) / 1024, 1));
}

std::string size_flag(std::string_view name, Bytes size) {
  return fmt::format("{} {}GiB", name, in_mib(size) / 1024);
}

}  // namespace

std::vector<std::string> flags_that_would_do(const Job& job, const ResourceUsage& usage,
                                             Duration run_time) {
  std::vector<std::string> flags;
  if (!job.status.attempt || !std::holds_alternative<Batch>(job.kind) ||
      run_time < shortest_measured_run)
    return flags;
  const auto& grant = job.status.attempt->grant;
  const auto& asked = job.resources();
  // What it would get with no --memory, which follows its slice.
  auto by_default = grant.memory;
  if (!grant.slices.empty() && usage.gpu_memory) {
    const auto held = grant.slices.front().memory;
    const auto enough = with_room_to_spare(*usage.gpu_memory);
    // A partition is the least that its card has, or was named on purpose.
    const bool can_shrink = grant.partition() == nullptr || grant.gpus() >= MilliGpus{400};
    if (*usage.gpu_memory == Bytes{} && run_time >= shortest_run_without_gpu) {
      flags.emplace_back("--gpus 0");
      by_default = grant.memory / (8 * std::ssize(grant.slices));
    } else if (*usage.gpu_memory > Bytes{} && enough * 2 <= held && can_shrink) {
      flags.push_back(size_flag("--gpu-memory", enough));
      by_default = mib(in_mib(grant.memory) * in_mib(enough) / in_mib(held));
    }
  }
  if (usage.memory) {
    const auto enough = with_room_to_spare(*usage.memory);
    const bool would_lack = !flags.empty() && *usage.memory * 5 / 4 > by_default / 2;
    if (asked.memory ? enough * 2 <= grant.memory : would_lack)
      flags.push_back(size_flag("--memory", enough));
  }
  if (usage.cpu_time && asked.cpus) {
    // Twice the mean, since that hides its bursts.
    const auto enough = (*usage.cpu_time * 2 / run_time) + 1;
    if (cpus(enough) * 2 <= *asked.cpus) flags.push_back(fmt::format("--cpus {}", enough));
  }
  return flags;
}

std::optional<std::string> gpu_memory_shortage(const Job& job, std::string_view last_output) {
  // Of PyTorch, CUDA's driver and runtime, CuPy, JAX, TensorFlow and llama.cpp.
  constexpr std::array<std::string_view, 8> signs{"cuda out of memory",
                                                  "cuda error: out of memory",
                                                  "cuda_error_out_of_memory",
                                                  "cudaerrormemoryallocation",
                                                  "cupy.cuda.memory.outofmemoryerror",
                                                  "resource_exhausted: out of memory",
                                                  "oom when allocating tensor",
                                                  "cudamalloc failed: out of memory"};
  const auto text = lowercase(last_output);
  const auto* grant = job.granted();
  if (grant == nullptr || grant->slices.empty() ||
      std::ranges::none_of(signs, [&](auto sign) { return text.find(sign) != std::string::npos; }))
    return std::nullopt;
  const auto& slice = grant->slices.front();
  const char* next_step = "Ask for more with --gpu-memory, or for a whole card.";
  if (slice.kind == SliceKind::mig) next_step = "Ask for a larger partition, or for a whole card.";
  if (slice.kind == SliceKind::whole)
    next_step = "Use a smaller batch, or a larger card with --gpu-model. See: tranche estimate";
  return fmt::format("by its output it ran out of GPU memory, of which it had {}{}.\n{}",
                     to_text(slice.memory), grant->slices.size() > 1 ? " on each card" : "",
                     next_step);
}

}  // namespace tranche::control
