#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/json.h"
#include "model/fleet/report.h"
#include "platform/kube/client/api.h"
#include "programs/node/settings.h"

namespace tranche::node {

/// Writes the node's two objects: its Lease, which holds its report, and its ResourceSlice, which
/// has a device for each claim that it can serve. Both go when the node does.
class Publisher {
 public:
  /// `settings` must outlive it.
  Publisher(const Settings& settings, kube::Api api) : settings_(&settings), api_(std::move(api)) {}

  /// Each writes only what is news, or is due to be renewed.
  Result<> publish_report(Report report);
  Result<> publish_devices(const std::map<std::string, ClaimOrder>& ready);

 private:
  Result<Json> metadata(const std::string& name);
  Result<> put(const std::string& collection, const Json& object);

  const Settings* settings_;
  kube::Api api_;
  std::string node_uid_;
  // What was last written, and when it is due again, by the machine's uptime.
  std::string gist_;
  Duration report_due_{};
  Json devices_ = Json::array();
  std::optional<Duration> devices_due_;
};

/// "job-12.1" is the attempt of "job-12-1", since a device's name has no dots.
std::string attempt_of_device(std::string name);

}  // namespace tranche::node
