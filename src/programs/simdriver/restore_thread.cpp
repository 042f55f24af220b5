// The side of the checkpoint calls that is in the process which they are about.

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>
#include <thread>

#include "programs/simdriver/context.h"
#include "programs/simdriver/kernel.h"
#include "programs/simdriver/mailbox.h"
#include "programs/simdriver/mig.h"
#include "programs/simdriver/session.h"
#include "programs/simdriver/work.h"

namespace tranche::cuda {
namespace {

using sim::Step;

/// Simulated cards are larger than the machine's memory, so a copy really takes only this part.
constexpr std::size_t part_copied = 64;

class RestoreThread {
 public:
  explicit RestoreThread(sim::Mailbox& box) : box_(&box), process_(&process()) {}

  [[noreturn]] void run() {
    while (true) {
      name_it("waiting");
      if (sem_wait(&box_->rung) != 0) continue;
      keep_in_step_with_peers(true);
      box_->status = take(box_->step);
      keep_in_step_with_peers(false);
      box_->state = state_;
      box_->answered = box_->asked.load();
    }
  }

 private:
  /// So that it shows from outside which step the process is at.
  static void name_it(const std::string& step) {
    prctl(PR_SET_NAME, (sim::thread_prefix + step).c_str());
  }

  static bool has_fault(const std::string& word) {
    return std::ranges::any_of(sim::visible_cards(),
                               [&](auto card) { return sim::fault_of(card) == word; });
  }

  /// While a process that shares GPU memory is locked, as one rank of an NCCL job, every call on
  /// the others hangs. They meet at a file in their job's own /dev/shm.
  void keep_in_step_with_peers(bool is_in_a_call) {
    if (!process_->shares_memory) return;
    if (peers_ < 0) peers_ = open("/dev/shm/cuda-peers", O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
    flock(peers_, is_in_a_call || state_ != ProcessState::running ? LOCK_EX : LOCK_UN);
  }

  Status take(Step step) {
    switch (step) {
      case Step::lock:
        return pass("lock", ProcessState::running, ProcessState::locked, &RestoreThread::lock);
      case Step::checkpoint:
        return pass("checkpoint", ProcessState::locked, ProcessState::checkpointed,
                    &RestoreThread::checkpoint);
      case Step::restore:
        return pass("restore", ProcessState::checkpointed, ProcessState::locked,
                    &RestoreThread::restore);
      case Step::unlock:
        return pass("unlock", ProcessState::locked, ProcessState::running, &RestoreThread::unlock);
      case Step::state:
        break;
    }
    return success;
  }

  Status pass(const std::string& step, ProcessState from, ProcessState to,
              Status (RestoreThread::*work)()) {
    if (state_ != from) return illegal_state;
    name_it(step);
    while (has_fault(step + "-hangs")) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (has_fault(step + "-breaks")) state_ = ProcessState::failed;
    if (state_ != from || has_fault(step + "-fails"))
      return step == "lock" ? not_ready : system_call_failed;
    const auto status = (this->*work)();
    if (status == success) state_ = to;
    return status;
  }

  Status lock() {
    const auto patience = std::chrono::milliseconds(box_->timeout_ms != 0 ? box_->timeout_ms : ~0U);
    return process_->gate.try_lock_for(patience) ? success : not_ready;
  }

  Status unlock() {
    process_->gate.unlock();
    return success;
  }

  Status checkpoint() {
    std::size_t bytes = 0;
    for (const auto& [address, block] : process_->blocks) {
      if (block.handle == 0) state_ = ProcessState::failed;
      if (block.handle == 0 || process_->shares_memory) return not_supported;
      // What NVIDIA's driver answers on a partition.
      if (sim::own_instance(block.card).value_or(0) != 0) return out_of_memory;
      bytes += block.bytes;
    }
    for (const auto& [card, context] : process_->contexts) sim::finish_kernels(card);
    cards_ = sim::visible_cards();
    copy_bytes_ = bytes / part_copied + 1;
    copy_ = mmap(nullptr, copy_bytes_, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy_ == MAP_FAILED) return out_of_memory;
    for (const auto& [address, block] : process_->blocks)
      (void)sim::Session::with(block.card).release(block.handle);
    return success;
  }

  /// Before 575.57, the driver fails a process that sees only some of the host's cards.
  static bool can_restore_here() {
    const std::string version = sim::machine().driver.data();
    const std::pair release(std::stoi(version), std::stoi(version.substr(version.find('.') + 1)));
    return release >= std::pair(575, 57) ||
           sim::visible_cards().size() == sim::machine().card_count;
  }

  /// By each card that the process could see, whether it used it or not. Each must have a pair, and
  /// go to a card of its own of the same model that the process can see now.
  [[nodiscard]] std::optional<std::map<std::uint32_t, std::uint32_t>> moves_asked() const {
    const auto& all = sim::machine().cards;
    const auto uuid_of = [&](std::uint32_t card) { return uuid_in(all.at(card).uuid.data()); };
    const auto pairs = std::span(box_->pairs).first(box_->pair_count);
    auto visible = sim::visible_cards();
    std::map<std::uint32_t, std::uint32_t> moves;
    for (const auto card : cards_) {
      const auto pair = std::ranges::find(pairs, uuid_of(card), &CardPair::from);
      if (pair == pairs.end()) return std::nullopt;
      const auto to = std::ranges::find(visible, pair->to, uuid_of);
      if (to == visible.end() || all.at(*to).product != all.at(card).product) return std::nullopt;
      moves[card] = *to;
      visible.erase(to);
    }
    return moves;
  }

  Status move() {
    const auto moves = moves_asked();
    if (!moves) return invalid_value;
    if (has_fault("move-fails")) return not_supported;
    for (auto& [address, block] : process_->blocks) {
      block.card = moves->at(block.card);
      if (has_fault("move-garbles")) block.fill = 0;
    }
    // The program has pointers to its contexts, so each stays where it is in memory.
    decltype(process_->contexts) moved;
    while (!process_->contexts.empty()) {
      auto context = process_->contexts.extract(process_->contexts.begin());
      context.mapped().card = context.key() = moves->at(context.key());
      moved.insert(std::move(context));
    }
    process_->contexts.swap(moved);
    return success;
  }

  /// As with NVIDIA's driver, one that finds too little memory cannot be tried again.
  Status restore() {
    if (!can_restore_here()) {
      state_ = ProcessState::failed;
      return system_call_failed;
    }
    if (const auto status = box_->pair_count > 0 ? move() : success; status != success)
      return status;
    for (auto& [address, block] : process_->blocks) {
      block.handle = sim::Session::with(block.card).allocate(block.bytes);
      if (block.handle != 0) continue;
      state_ = ProcessState::failed;
      return out_of_memory;
    }
    munmap(copy_, copy_bytes_);
    return success;
  }

  sim::Mailbox* box_;
  Process* process_;
  ProcessState state_ = ProcessState::running;
  int peers_ = -1;
  std::vector<std::uint32_t> cards_;
  void* copy_ = nullptr;
  std::size_t copy_bytes_ = 0;
};

}  // namespace

void start_restore_thread() {
  static int fd = -1;
  // A forked child has its parent's.
  if (fd >= 0) close(fd);
  fd = memfd_create(sim::mailbox_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (ftruncate(fd, sizeof(sim::Mailbox)) != 0 || fcntl(fd, F_ADD_SEALS, sim::mailbox_seals) != 0)
    return;
  void* page = mmap(nullptr, sizeof(sim::Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) return;
  auto* box = new (page) sim::Mailbox{};
  sem_init(&box->rung, 1, 0);

  // The program's signals are not for this thread.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread([box] { RestoreThread(*box).run(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  // Before any context is made, or the process could be taken for one that has no CUDA.
  pthread_setname_np(thread.native_handle(), (sim::thread_prefix + std::string("waiting")).c_str());
  thread.detach();
}

}  // namespace tranche::cuda
