#include "programs/pause/checkpoint.h"

#include <algorithm>
#include <set>
#include <span>

#include "core/text.h"
#include "device/driver.h"
#include "os/library.h"
#include "os/process.h"
#include "programs/probe/cuda_api.h"

namespace tranche::pausing {
namespace {

using namespace std::chrono_literals;
using cuda::ProcessState;
using Pids = std::vector<pid_t>;

/// Well over the few MiB of nvidia-uvm that the driver maps for its own ends.
constexpr Bytes least_managed = mib(32);
constexpr int most_rounds = 5;

std::string in_words(pid_t pid) {
  const auto name = os::read_file(fmt::format("/proc/{}/comm", pid)).value_or("");
  return fmt::format("process {} ({})", pid, printable(trim(name)));
}

std::string in_words(cuda::Status status, std::string_view step) {
  if (status == cuda::not_ready) return ": its CUDA calls did not finish in time";
  if (status == cuda::out_of_memory) return ": it is out of memory";
  return step == "checkpoint" ? ", as it does where processes share GPU memory (IPC, NCCL)" : "";
}

class Checkpoints {
 public:
  using Call = std::function<cuda::Status(int, cuda::CheckpointArguments*)>;

  /// It makes no context, so it takes nothing of any card.
  static Result<Checkpoints> open(const local::Bundle& bundle, const local::PauseOrder& order,
                                  Deadline& deadline) {
    const auto library = TRY(os::Library::open(order.cuda_library));
    Checkpoints it(bundle, order, deadline);
#define TRANCHE_BIND(name, ...) TRY(library.bind(#name, it.name));
    TRANCHE_CUDA_CHECKPOINT_CALLS(TRANCHE_BIND)
#undef TRANCHE_BIND
    cuda::Status (*start)(unsigned) = nullptr;
    TRY(library.bind("cuInit", start));
    if (const auto status = start(0); status != cuda::success)
      return fail(Code::unavailable, "starting CUDA failed with error {}", status);
    return it;
  }

  /// A process may have the library and not have started it, as a forked worker has.
  [[nodiscard]] bool has_started(pid_t pid) const {
    int thread = 0;
    return cuCheckpointProcessGetRestoreThreadId(pid, &thread) == cuda::success;
  }

  /// All are locked first, so that none goes on to give work to one that has no GPU.
  [[nodiscard]] Result<> checkpoint(const Pids& pids) const {
    for (const pid_t pid : pids) {
      expect_no_copy();
      TRY(advance({pid}, ProcessState::running, cuCheckpointProcessLock, "lock"));
    }
    deadline_->allow(order_->timeout);
    return advance(pids, ProcessState::locked, cuCheckpointProcessCheckpoint, "checkpoint");
  }

  [[nodiscard]] Result<> restore(const Pids& pids, std::span<cuda::CardPair> pairs) const {
    deadline_->allow(order_->timeout);
    const auto onto_its_cards = [&](int pid, cuda::CheckpointArguments* /*blank*/) {
      cuda::RestoreArguments arguments{pairs.data(), static_cast<unsigned>(pairs.size())};
      return cuCheckpointProcessRestore(pid, &arguments);
    };
    TRY(advance(pids, ProcessState::checkpointed, onto_its_cards, "restore"));
    return unlock(pids);
  }

  /// Each in its turn, since a call on one may hang for as long as the one before it is locked.
  [[nodiscard]] Result<> unlock(const Pids& pids) const {
    return advance(pids, ProcessState::locked, cuCheckpointProcessUnlock, "unlock");
  }

 private:
  Checkpoints(local::Bundle bundle, const local::PauseOrder& order, Deadline& deadline)
      : bundle_(std::move(bundle)), order_(&order), deadline_(&deadline) {}

  void expect_no_copy() const { deadline_->allow(2 * order_->lock_timeout); }

  /// Makes the call on each process that is in the state `from`.
  Result<> advance(const Pids& pids, ProcessState from, const Call& call,
                   std::string_view step) const {
    for (const pid_t pid : pids) {
      cuda::CheckpointArguments arguments;
      if (from == ProcessState::running)
        arguments.timeout_ms =
            static_cast<unsigned>(std::clamp<Duration>(order_->lock_timeout, 1ms, 24h).count());
      auto state = ProcessState::running;
      auto status = cuCheckpointProcessGetState(pid, &state);
      if (status == cuda::success && state == from) status = call(pid, &arguments);
      if (status == cuda::success && state != ProcessState::failed) continue;
      // One that has ended meanwhile holds nothing.
      if (std::ranges::count(bundle_.pids(), pid) == 0 || !has_started(pid)) continue;
      if (state == ProcessState::failed)
        return fail(Code::unavailable, "the driver has left {} broken", in_words(pid));
      return fail(Code::unavailable, "the driver refused to {} {} with CUDA error {}{}", step,
                  in_words(pid), status, in_words(status, step));
    }
    return {};
  }

  local::Bundle bundle_;
  const local::PauseOrder* order_;
  Deadline* deadline_;
#define TRANCHE_MEMBER(name, ...) cuda::Status (*name)(__VA_ARGS__) = nullptr;
  TRANCHE_CUDA_CHECKPOINT_CALLS(TRANCHE_MEMBER)
#undef TRANCHE_MEMBER
};

/// Those that have loaded the driver's library, and are not `done`. It fails for one that the
/// driver would hang on, or break.
Result<Pids> candidates_in(const local::Bundle& bundle, const os::Path& library,
                           const std::set<pid_t>& done) {
  std::error_code unfound;
  const auto file = canonical(library, unfound).filename().native();
  Pids found;
  for (const pid_t pid : bundle.pids()) {
    if (done.contains(pid)) continue;
    const auto maps = os::read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
    if (maps.find("/libcuda.so") == std::string::npos &&
        (file.empty() || maps.find(file) == std::string::npos))
      continue;
    if (os::facts_of(pid).is_stopped)
      return fail(Code::invalid_state, "{} is stopped, by Ctrl-Z or a debugger", in_words(pid));
    if (device::managed_memory_in(maps) >= least_managed)
      return fail(Code::invalid_state, "{} has managed memory, which the driver cannot move",
                  in_words(pid));
    found.push_back(pid);
  }
  return found;
}

}  // namespace

Result<> checkpoint_all(const local::Bundle& bundle, const local::PauseOrder& order,
                        Deadline& deadline) {
  const local::PauseFiles files(bundle);
  std::set<pid_t> done;
  auto found = TRY(candidates_in(bundle, order.cuda_library, done));
  if (found.empty()) return {};
  const auto checkpoints = TRY(Checkpoints::open(bundle, order, deadline));
  // The job's CPU threads go on meanwhile, and may start CUDA in further processes.
  for (int round = 0; round < most_rounds; ++round) {
    std::erase_if(found, [&](pid_t pid) { return !checkpoints.has_started(pid); });
    if (found.empty()) return {};
    // The server's last look at the cards may be from before the second began.
    if (order.has_several_cards && done.size() + found.size() > 1)
      return fail(Code::invalid_state, "{}", platform::several_ranks);
    auto touched = files.cuda_processes();
    touched.insert(touched.end(), found.begin(), found.end());
    TRY(files.record_cuda_processes(touched));
    TRY(checkpoints.checkpoint(found));
    done.insert(found.begin(), found.end());
    found = TRY(candidates_in(bundle, order.cuda_library, done));
  }
  return fail(Code::invalid_state, "it keeps starting new CUDA processes");
}

bool may_have_just_started_cuda(const local::Bundle& bundle, const local::PauseOrder& order) {
  if (order.cuda_library.empty() || !local::PauseFiles(bundle).cuda_processes().empty())
    return false;
  const auto found = candidates_in(bundle, order.cuda_library, {});
  return !found || !found->empty();
}

Result<> restore_all(const local::Bundle& bundle, const local::PauseOrder& order,
                     std::vector<cuda::CardPair> pairs, Deadline& deadline) {
  // In the order in which they were locked. A pid may be another process's by now.
  auto pids = local::PauseFiles(bundle).cuda_processes();
  const auto living = bundle.pids();
  std::erase_if(pids, [&](pid_t pid) { return std::ranges::count(living, pid) == 0; });
  if (pids.empty()) return {};
  const auto checkpoints = TRY(Checkpoints::open(bundle, order, deadline));
  // A pause that failed may have left a lock behind which all else waits. A resumption unlocks
  // nothing until all are back, or one could take the memory that the next needs.
  if (!order.resumes) TRY(checkpoints.unlock(pids));
  return checkpoints.restore(pids, pairs);
}

}  // namespace tranche::pausing
