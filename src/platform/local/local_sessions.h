#pragma once

#include "platform/local/container/network.h"
#include "platform/local/sandbox/launcher.h"
#include "platform/local/sandbox/terminal.h"
#include "platform/local/storage/disk_watch.h"
#include "platform/local/vm/vm.h"
#include "platform/sessions.h"

namespace tranche::local {

/// Reaches work through the sockets and files in its attempt's folder.
class LocalSessions final : public platform::Sessions, platform::Contexts, platform::Streams {
 public:
  LocalSessions(const Launcher& launcher, const Spool& spool, SpaceReserve& reserve)
      : launcher_(&launcher), spool_(&spool), reserve_(&reserve) {}

  Result<launch::LogPart> read_log(const Job& job, std::optional<int> attempt, std::uint64_t offset,
                                   std::size_t most) override {
    return spool_->read_log(job, attempt, offset, most);
  }
  [[nodiscard]] std::string exec_command(const Job& job) const override {
    return "tranche exec " + to_text(job.id);
  }
  Contexts* contexts() override { return this; }
  Streams* streams() override { return this; }

 private:
  Result<std::pair<std::string, os::Path>> stage(const UnixIdentity& owner) override {
    reserve_->give_if_needed();
    const auto id = TRY(spool_->stage_context(owner));
    return std::pair(id, spool_->context_path(id));
  }
  [[nodiscard]] bool owns(std::uint32_t uid, const std::string& id) const override {
    return spool_->owns_context(uid, id);
  }
  void discard(const std::string& id) override { spool_->discard_context(id); }
  [[nodiscard]] os::Path socket_of(const Job& job) const override { return of(job).socket(); }

  [[nodiscard]] os::Path exec_socket_of(const Job& job) const override {
    return of(job).exec_socket();
  }
  [[nodiscard]] std::string messages_of(const Job& job) const override {
    return of(job).messages();
  }
  void serve_terminal(const Job& job, const launch::ExecOrder& order, const os::Fd& stream,
                      const std::function<void()>& note_typing) override {
    local::serve_terminal(of(job), order, stream, note_typing);
  }
  os::Fd dial(const Job& run, int port) override {
    const auto pid = of(run).init_pid();
    return pid ? connect_inside(*pid, run.is_vm(), port).value_or(os::Fd()) : os::Fd();
  }
  Result<os::Fd> open(const Job& run, VmChannel channel) override {
    return connect_to_vm(of(run), channel);
  }

  [[nodiscard]] Bundle of(const Job& job) const { return launcher_->bundle_of(job.attempt_id()); }

  const Launcher* launcher_;
  const Spool* spool_;
  SpaceReserve* reserve_;
};

}  // namespace tranche::local
