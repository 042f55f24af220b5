#include "server/backup/disk_freeze.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <csignal>

#include "os/process.h"
#include "platform/local/container/mounts.h"

namespace tranche::server {
namespace {

/// They are mounted on the stage of the attempt's monitor.
std::vector<os::Fd> file_systems_of(const local::Bundle& bundle) {
  std::vector<os::Fd> found;
  const auto stage = fmt::format(
      "/proc/{}/root{}", os::number_in(bundle.monitor_pid_file()).value_or(0), local::stage);
  struct stat of_stage{};
  if (stat(stage.c_str(), &of_stage) != 0) return found;
  for (const auto& name : os::names_in(stage)) {
    if (name != "disk" && !name.starts_with("local")) continue;
    auto folder = os::open_file(os::Path(stage) / name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (struct stat own{};
        folder && fstat(folder->get(), &own) == 0 && own.st_dev != of_stage.st_dev)
      found.push_back(std::move(*folder));
  }
  return found;
}

}  // namespace

DiskFreeze::DiskFreeze(const local::Bundle& bundle, bool is_vm) {
  auto pipe = os::make_pipe();
  if (!pipe || !bundle.watch_monitor()) return;
  const auto file_systems = is_vm ? std::vector<os::Fd>() : file_systems_of(bundle);
  const auto set_frozen = [&](bool frozen) {
    if (is_vm) bundle.set_frozen(frozen);
    for (const auto& each : file_systems) ioctl(each.get(), frozen ? FIFREEZE : FITHAW, 0);
  };
  thawer_ = fork();
  if (thawer_ == 0) {
    // Out of reach of Ctrl-C, and of a service manager's first signal.
    setsid();
    for (const int ignored : {SIGTERM, SIGINT, SIGHUP}) (void)signal(ignored, SIG_IGN);
    pipe->write.reset();
    (void)os::read_to_end(pipe->read.get(), "its lifeline");
    set_frozen(false);
    _exit(0);
  }
  lifeline_ = std::move(pipe->write);
  if (thawer_ > 0) set_frozen(true);
}

DiskFreeze::~DiskFreeze() {
  lifeline_.reset();
  if (thawer_ > 0) os::wait_for(thawer_);
}

}  // namespace tranche::server
