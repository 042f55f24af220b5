#include "platform/local/vm/uploads.h"

#include <fcntl.h>

#include <algorithm>

#include "control/round/carry_out.h"
#include "os/clock.h"
#include "os/durable.h"
#include "os/secrets.h"
#include "platform/local/vm/vm.h"
#include "platform/local/vm/vm_images.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;

constexpr Bytes largest_file = gib(256);
constexpr Duration longest_pause = 10min;
constexpr std::size_t most_of_a_user = 4;

Result<> check_size(std::int64_t bytes) {
  if (bytes >= 0 && bytes <= largest_file.count) return {};
  return fail(Code::too_large,
              "an image's file has at most {}.\nMake it smaller: qemu-img convert -c -O qcow2",
              to_text(largest_file));
}

Result<> write_at(const os::Path& file, std::int64_t offset, std::string_view bytes) {
  TRY(check_size(offset));
  TRY(check_size(offset + std::ssize(bytes)));
  if (offset == 0) TRY(recognise_image(bytes));
  std::error_code unknown;
  const auto opened = TRY(os::open_file(file, O_WRONLY));
  const auto room = space(file, unknown);
  if (std::cmp_greater(
          room.available,
          control::least_available(Bytes{static_cast<std::int64_t>(room.capacity)}).count) &&
      lseek(opened.get(), offset, SEEK_SET) == offset && os::write_all(opened.get(), bytes)) {
    return {};
  }
  return fail(
      Code::insufficient_capacity,
      "the server's disk has no room for this image.\nDelete others, or ask an administrator.");
}

}  // namespace

Uploads::Uploads(os::Path folder, control::Service& service)
    : folder_(std::move(folder)), service_(&service) {
  auto strays = os::names_in(folder_);
  service.read([&](const control::Snapshot& snapshot) {
    if (!snapshot.is_loaded()) strays.clear();
    for (const auto& [id, image] : snapshot.state().images) {
      if (image.guest) std::erase(strays, image.guest->file);
    }
  });
  for (const auto& name : strays) drop(name);
}

void Uploads::drop(const std::string& id) {
  os::remove_tree(folder_ / id);
  uploads_.erase(id);
}

void Uploads::drop_stale() {
  const std::scoped_lock locked(mutex_);
  for (const auto& [id, upload] : std::map(uploads_)) {
    if (os::uptime() - upload.written_at > longest_pause) drop(id);
  }
}

Result<Uploads::Upload*> Uploads::find(const Caller& caller, const std::string& id) {
  const auto found = uploads_.find(id);
  if (found != uploads_.end() && found->second.user == caller.name) return &found->second;
  return fail(Code::not_found,
              "that upload is over, or the server has restarted.\nAdd the image again.");
}

Result<std::string> Uploads::begin(const Caller& caller, platform::VmImageOrder order) {
  TRY(control::vm_image_for(
      caller, control::Draft(service_->snapshot()->scheduler_input(os::now())), order));
  TRY(check_has_vm_packages());
  const std::scoped_lock locked(mutex_);
  std::vector<std::pair<Duration, std::string>> own;
  for (const auto& [id, upload] : uploads_) {
    if (upload.user == caller.name) own.emplace_back(upload.written_at, id);
  }
  // One that was interrupted, most likely.
  if (own.size() >= most_of_a_user) drop(std::ranges::min(own).second);
  auto id = os::random_hex(16);
  TRY(os::make_own_folder(folder_, 0700));
  TRY(os::write_file(folder_ / id, "", 0644));
  uploads_[id] = {caller.name, std::move(order), os::uptime()};
  return id;
}

Result<> Uploads::write(const Caller& caller, const std::string& id, std::int64_t offset,
                        std::string_view bytes) {
  // Throughout, so that nothing is written to one that is being inspected.
  const std::scoped_lock locked(mutex_);
  TRY(find(caller, id))->written_at = os::uptime();
  auto written = write_at(folder_ / id, offset, bytes);
  if (!written) drop(id);
  return written;
}

Result<Image> Uploads::finish(const Caller& caller, const std::string& id, Bytes size,
                              const AuditRecord& audit) {
  std::unique_lock locked(mutex_);
  const auto order = TRY(find(caller, id))->order;
  uploads_.erase(id);
  locked.unlock();
  auto image = adopt(caller, id, order, size, audit);
  // After a failed commit the store may have it all the same.
  if (!image && image.error().code != Code::unavailable) os::remove_tree(folder_ / id);
  return image;
}

Result<Image> Uploads::adopt(const Caller& caller, const std::string& id,
                             const platform::VmImageOrder& order, Bytes size,
                             const AuditRecord& audit) {
  TRY(check_size(size.count));
  const auto file = TRY(os::open_file(folder_ / id, O_WRONLY));
  if (ftruncate(file.get(), size.count) != 0 || fsync(file.get()) != 0)
    return os::cannot("keep the image");
  TRY(os::sync(folder_));
  const auto found = TRY(inspect_image(folder_ / id));
  return control::carry_out(*service_, audit, [&](control::Draft& draft) -> Result<Image> {
    auto image = TRY(control::vm_image_for(caller, draft, order));
    auto guest = image.guest.value_or(Guest{});
    std::tie(guest.file, guest.format, guest.disk) =
        std::tuple(id, found.format, found.size.value_or(size));
    image.guest = guest;
    image.size = size;
    image.id = control::record_image(draft, image);
    return image;
  });
}

}  // namespace tranche::local
