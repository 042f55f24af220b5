// The caller's side of the checkpoint calls.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>
#include <thread>
#include <vector>

#include "programs/simdriver/context.h"
#include "programs/simdriver/kernel.h"
#include "programs/simdriver/mailbox.h"

namespace tranche::cuda {
namespace {

namespace fs = std::filesystem;
using sim::Mailbox;
using sim::Step;

std::vector<fs::path> entries_of(int pid, const char* folder) {
  std::vector<fs::path> entries;
  std::error_code gone;
  for (fs::directory_iterator each(fs::path("/proc") / std::to_string(pid) / folder, gone), end;
       each != end; each.increment(gone))
    entries.push_back(each->path());
  return entries;
}

/// 0 if it has none, as a forked child has not.
int restore_thread_of(int pid) {
  for (const auto& task : entries_of(pid, "task")) {
    std::string name;
    std::ifstream(task / "comm") >> name;
    if (name.starts_with(sim::thread_prefix)) return std::stoi(task.filename());
  }
  return 0;
}

/// Null if it has none.
Mailbox* mailbox_of(int pid) {
  for (const auto& descriptor : entries_of(pid, "fd")) {
    std::error_code gone;
    if (!read_symlink(descriptor, gone)
             .native()
             .starts_with(std::string("/memfd:") + sim::mailbox_name))
      continue;
    const int fd = open(descriptor.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    void* page = fcntl(fd, F_GET_SEALS) == sim::mailbox_seals
                     ? mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
    close(fd);
    if (page != MAP_FAILED) return static_cast<Mailbox*>(page);
  }
  return nullptr;
}

Status check_can_call(int pid) {
  if (std::stoi(sim::machine().driver.data()) < 570) return not_supported;
  return process().has_started && restore_thread_of(pid) != 0 ? success : not_initialized;
}

Status call(int pid, Step step, const CheckpointArguments* arguments, ProcessState* state = nullptr,
            std::span<const CardPair> pairs = {}) {
  if (const auto status = check_can_call(pid); status != success) return status;
  if (arguments != nullptr && (arguments->reserved != CheckpointArguments().reserved ||
                               (step != Step::lock && arguments->timeout_ms != 0)))
    return invalid_value;
  auto* box = mailbox_of(pid);
  if (box == nullptr) return not_initialized;
  const auto is_answered = [&] {
    while (box->answered != box->asked && restore_thread_of(pid) != 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return box->answered == box->asked;
  };
  auto status = system_call_failed;
  if (is_answered()) {
    box->step = step;
    box->timeout_ms = arguments != nullptr ? arguments->timeout_ms : 0;
    box->pair_count = static_cast<unsigned>(pairs.size());
    std::ranges::copy(pairs, box->pairs.begin());
    ++box->asked;
    sem_post(&box->rung);
    if (is_answered()) status = box->status;
    if (state != nullptr) *state = box->state;
  }
  munmap(box, sizeof(Mailbox));
  return status;
}

}  // namespace

Status cuCheckpointProcessGetRestoreThreadId(int pid, int* thread) {
  *thread = restore_thread_of(pid);
  return check_can_call(pid);
}

Status cuCheckpointProcessGetState(int pid, ProcessState* state) {
  return call(pid, Step::state, nullptr, state);
}

Status cuCheckpointProcessLock(int pid, CheckpointArguments* arguments) {
  return call(pid, Step::lock, arguments);
}

Status cuCheckpointProcessCheckpoint(int pid, CheckpointArguments* arguments) {
  return call(pid, Step::checkpoint, arguments);
}

Status cuCheckpointProcessRestore(int pid, RestoreArguments* arguments) {
  const auto given = arguments != nullptr ? *arguments : RestoreArguments();
  const bool takes_pairs = std::stoi(sim::machine().driver.data()) >= 580;
  if (given.reserved != RestoreArguments().reserved ||
      given.pair_count > (takes_pairs ? rm::most_devices : 0))
    return invalid_value;
  return call(pid, Step::restore, nullptr, nullptr, {given.pairs, given.pair_count});
}

Status cuCheckpointProcessUnlock(int pid, CheckpointArguments* arguments) {
  return call(pid, Step::unlock, arguments);
}

}  // namespace tranche::cuda
