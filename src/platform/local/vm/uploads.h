#pragma once

#include <map>
#include <mutex>

#include "control/instances/images.h"
#include "control/round/service.h"
#include "os/files.h"

namespace tranche::local {

/// The files of VMs' images. Each arrives as bytes, a part at a time, so the server opens no path
/// that a user names. One that is unfinished does not outlive the server. Safe to use from any
/// thread.
class Uploads final : public platform::Uploads {
 public:
  /// It deletes the files in `folder` that belong to no image.
  Uploads(os::Path folder, control::Service& service);

  Result<std::string> begin(const Caller& caller, platform::VmImageOrder order) override;

  Result<> write(const Caller& caller, const std::string& id, std::int64_t offset,
                 std::string_view bytes) override;

  Result<Image> finish(const Caller& caller, const std::string& id, Bytes size,
                       const AuditRecord& audit) override;

  /// Ends those that have not been written to for too long.
  void drop_stale();

  /// Call it once the image is out of the state.
  void remove(const Guest& guest) const { os::remove_tree(folder_ / guest.file); }

 private:
  struct Upload {
    std::string user;
    platform::VmImageOrder order;
    Duration written_at;
  };

  /// These need the mutex.
  Result<Upload*> find(const Caller& caller, const std::string& id);
  void drop(const std::string& id);

  Result<Image> adopt(const Caller& caller, const std::string& id,
                      const platform::VmImageOrder& order, Bytes size, const AuditRecord& audit);

  os::Path folder_;
  control::Service* service_;
  std::mutex mutex_;
  std::map<std::string, Upload> uploads_;
};

}  // namespace tranche::local
