#include "platform/local/storage/disk_watch.h"

#include <fcntl.h>

#include <condition_variable>

#include "os/clock.h"
#include "os/disk_space.h"
#include "os/log.h"
#include "platform/local/storage/kept_files.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;

constexpr Bytes largest_reserve = mib(256);
constexpr int pieces_of_reserve = 16;
/// A change of what is free that is worth a new measurement.
constexpr Bytes notable_change = mib(8);
/// Far more than Linux lets a program's arguments and environment have.
constexpr Bytes largest_context = mib(16);

DiskUse room_in(const os::Path& folder) {
  std::error_code unknown;
  const auto room = space(folder, unknown);
  if (unknown) return {};
  return {{static_cast<std::int64_t>(room.capacity)}, {static_cast<std::int64_t>(room.available)}};
}

bool is_low(const DiskUse& room) {
  return room.available < control::least_available(room.capacity);
}

bool is_news(const DiskUse& use, const DiskUse& told) {
  return use.capacity != told.capacity || use.by_project != told.by_project ||
         use.by_attempt != told.by_attempt || is_low(use) || is_low(told);
}

Bytes full_reserve(const DiskUse& room) {
  return std::min(largest_reserve, room.capacity / 8);
}

Bytes taken_in(const os::Path& folder) {
  Bytes all;
  for (const auto& name : os::names_in(folder)) all += os::taken_by(folder / name);
  return all;
}

/// The file is its user's, who may hold a lease on it.
void cut_to(const os::Path& path, Bytes most) {
  if (os::taken_by(path) <= most) return;
  const auto file = os::open_file(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file && ftruncate(file->get(), most.count / 2) == 0)
    log::warning("{} was made larger than it may be, and has been cut", path.native());
}

}  // namespace

void SpaceReserve::give_if_needed() {
  const auto room = room_in(file_.parent_path());
  const auto piece = full_reserve(room) / pieces_of_reserve;
  if (room.available >= piece) return;
  const std::scoped_lock locked(mutex_);
  std::ignore = truncate(file_.c_str(), left_of(os::taken_by(file_), piece).count);
}

void SpaceReserve::refill() {
  const std::scoped_lock locked(mutex_);
  const auto room = room_in(file_.parent_path());
  const auto held = os::taken_by(file_);
  const auto wanted =
      std::min(full_reserve(room),
               held + left_of(room.available, control::least_available(room.capacity) * 2));
  if (wanted <= held) return;
  if (const auto file = os::open_file(file_, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600))
    std::ignore = fallocate(file->get(), 0, 0, wanted.count);
}

DiskWatch::DiskWatch(os::Path state_folder, const Config& config, const Launcher& launcher,
                     SpaceReserve& reserve, control::Service& service)
    : folder_(std::move(state_folder)),
      config_(&config),
      launcher_(&launcher),
      reserve_(&reserve),
      service_(&service) {
  reserve.refill();
  measure(room_in(folder_));
  thread_ = std::jthread([this](const std::stop_token& stopped) { watch(stopped); });
}

void DiskWatch::watch(const std::stop_token& stopped) {
  Bytes available;
  Duration next_measurement{};
  Duration swept_at = -1h;
  std::mutex mutex;
  std::unique_lock locked(mutex);
  for (std::condition_variable_any never_rung; !stopped.stop_requested();
       never_rung.wait_for(locked, stopped, 250ms, [] { return false; })) {
    const auto room = room_in(folder_);
    const auto now = os::uptime();
    if (now >= next_measurement ||
        std::max(available, room.available) - std::min(available, room.available) >=
            notable_change) {
      measure(room);
      available = room.available;
      next_measurement = now + 2s;
    }
    if (now - swept_at >= (is_low(room) ? Duration(5s) : 10min)) {
      cut_oversized_files();
      const launch::LiveJobs live(service_->snapshot()->state());
      launch::delete_old_logs(folder_, config_->logs, live, os::now());
      KeptFiles(folder_).delete_old();
      swept_at = now;
    }
    reserve_->refill();
  }
}

void DiskWatch::measure(DiskUse use) {
  struct Holding {
    std::string project;
    /// Empty unless it is in use.
    std::string attempt;
    os::Path folder;
  };
  std::vector<Holding> holdings;
  service_->read([&](const control::Snapshot& snapshot) {
    const auto& state = snapshot.state();
    for (const auto& [id, instance] : state.instances) {
      if (instance.has_disks())
        holdings.push_back({instance.project, instance.run ? to_text(*instance.run) + ".1" : "",
                            launcher_->folder_of(id)});
    }
    for (const auto& [id, job] : state.jobs) {
      if (job.status.attempt && job.spec.container && !job.is_instance_run())
        holdings.push_back(
            {job.spec.project, job.attempt_id(), launcher_->bundle_of(job.attempt_id()).inner()});
    }
    for (const auto& [id, image] : state.images)
      use.by_project[image.project] +=
          image.guest ? os::taken_by(launcher_->options().vm_images / image.guest->file)
                      : image.size;
  });
  const auto kept = KeptFiles(folder_).folder();
  for (const auto& project : os::names_in(kept)) holdings.push_back({project, "", kept / project});
  for (const auto& [project, attempt, folder] : holdings) {
    const auto taken = taken_in(folder);
    use.by_project[project] += taken;
    if (!attempt.empty()) use.by_attempt[attempt] = taken;
  }
  // Each costs a round.
  if (!is_news(use, told_)) return;
  told_ = use;
  service_->observe(std::move(use));
}

void DiskWatch::cut_oversized_files() const {
  // A log that was begun under another setting may be as large as that allowed.
  const auto largest_log = (std::max(config_->log_size, Config().log_size) + mib(1)) * 2;
  for (const auto& name : os::names_in(folder_ / "logs"))
    cut_to(folder_ / "logs" / name, largest_log);
  for (const auto& name : os::names_in(folder_ / "contexts"))
    cut_to(folder_ / "contexts" / name, largest_context);
  for (const auto& bundle : launcher_->bundles()) cut_to(bundle.spare_status(), mib(1));
}

}  // namespace tranche::local
