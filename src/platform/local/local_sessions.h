#pragma once

#include "launch/exec.h"
#include "launch/plan.h"
#include "platform/local/container/network.h"
#include "platform/local/sandbox/launcher.h"
#include "platform/local/storage/disk_watch.h"
#include "platform/local/vm/vm.h"
#include "platform/sessions.h"

namespace tranche::local {

/// Reaches work through the sockets and files in its attempt's folder.
class LocalSessions final : public platform::Sessions,
                            platform::Contexts,
                            platform::LocalCallers,
                            platform::Streams {
 public:
  LocalSessions(const Launcher& launcher, const Spool& spool, SpaceReserve& reserve)
      : launcher_(&launcher), spool_(&spool), reserve_(&reserve) {}

  Result<launch::LogPart> read_log(const Job& job, std::optional<int> attempt, std::uint64_t offset,
                                   std::size_t most) override {
    return spool_->read_log(job, attempt, offset, most);
  }
  [[nodiscard]] std::string starting_folder(const Job& job) const override {
    return launch::plan_for(job).fallback.directory;
  }
  Contexts& contexts() override { return *this; }
  Streams& streams() override { return *this; }
  LocalCallers* local_callers() override { return this; }

 private:
  Result<std::pair<std::string, os::Path>> stage(const UnixIdentity& owner) override {
    reserve_->give_if_needed();
    const auto id = TRY(spool_->stage_context(owner));
    return std::pair(id, spool_->context_path(id));
  }
  Result<std::string> save(const Caller& caller, std::string_view bytes) override {
    reserve_->give_if_needed();
    return spool_->save_context(uid_of(caller), bytes);
  }
  [[nodiscard]] bool owns(const Caller& caller, const std::string& id) const override {
    return spool_->owns_context(uid_of(caller), id);
  }
  void discard(const std::string& id) override { spool_->discard_context(id); }
  [[nodiscard]] os::Path socket_of(const Job& job) const override { return of(job).socket(); }

  [[nodiscard]] os::Path exec_socket_of(const Job& job) const override {
    return of(job).exec_socket();
  }
  [[nodiscard]] std::string messages_of(const Job& job) const override {
    return of(job).messages();
  }
  Result<os::Fd> open_stream(const Job& job) override {
    // Briefly, since it holds one of the API's threads.
    constexpr std::chrono::milliseconds patience{200};
    return launch::open_door(TRY(
        launch::connect_to_init(to_text(job.id), [&] { return of(job).exec_socket(); }, patience)));
  }
  os::Fd dial(const Job& run, int port) override {
    const auto pid = of(run).init_pid();
    return pid ? connect_inside(*pid, run.is_vm(), port).value_or(os::Fd()) : os::Fd();
  }
  Result<os::Fd> open(const Job& run, VmChannel channel) override {
    return connect_to_vm(of(run), channel);
  }

  /// Those who have no account share the server's. An id cannot be guessed, and is never shown.
  static std::uint32_t uid_of(const Caller& caller) {
    return caller.local ? caller.local->uid : geteuid();
  }
  [[nodiscard]] Bundle of(const Job& job) const { return launcher_->bundle_of(job.attempt_id()); }

  const Launcher* launcher_;
  const Spool* spool_;
  SpaceReserve* reserve_;
};

}  // namespace tranche::local
