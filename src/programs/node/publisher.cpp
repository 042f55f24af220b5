// The packer, and not Kubernetes, must choose a share's card. So the node publishes one device for
// each grant, and the pod's claim selects it.

#include "programs/node/publisher.h"

#include <algorithm>

#include "os/clock.h"
#include "platform/kube/client/names.h"
#include "platform/kube/client/values.h"
#include "store/documents.h"

namespace tranche::node {
namespace {

using namespace std::chrono_literals;

constexpr Duration between_reports = 10s;
/// The kubelet deletes a node's slices when it starts, and when their driver has been away.
constexpr Duration between_checks_of_devices = 5s;
constexpr std::size_t most_devices = 128;
/// A Lease's annotations hold 256 KiB.
constexpr std::size_t most_processes = 512;

Bytes in_whole_gib(Bytes size) {
  return gib((in_mib(size) + 1023) / 1024);
}

/// The part of a report that decisions hang on.
std::string gist_of(Report report) {
  // Which pods run and which have ended stays, so that their last figures are sent at once.
  for (auto& [uid, usage] : report.usage) usage = {};
  for (auto& card : report.cards) {
    auto& sample = card.sample;
    for (auto& each : sample.partitions) each.utilization_percent.reset();
    // Whether a pod is paused hangs on the host memory that its copy would take.
    for (auto& each : sample.processes)
      each = {.memory = in_whole_gib(each.memory), .attempt = each.attempt};
    sample = {.fault = sample.fault,
              .processes = sample.processes,
              .partitions = sample.partitions,
              .cut_error = sample.cut_error};
    card.outside = in_whole_gib(card.outside);
  }
  return store::to_document(report);
}

Json device_for(const std::string& attempt, const ClaimOrder& order) {
  auto name = attempt;
  std::ranges::replace(name, '.', '-');
  Json attributes{{"attempt", {{"string", attempt}}}};
  if (!order.slices.empty()) {
    const auto& slice = order.slices.front();
    attributes.update({{"card", {{"string", slice.card}}},
                       {"kind", {{"string", name_in(slice_kind_names, slice.kind)}}},
                       {"memoryMiB", {{"int", in_mib(slice.memory)}}}});
  }
  return {{"name", name}, {"attributes", attributes}};
}

}  // namespace

Result<Json> Publisher::metadata(const std::string& name) {
  if (node_uid_.empty()) {
    node_uid_ =
        kube::text_of(at(parse_json(TRY(api_.send({"GET", "/api/v1/nodes/" + settings_->name}))),
                         "metadata", "uid"));
  }
  const Json owner{
      {"apiVersion", "v1"}, {"kind", "Node"}, {"name", settings_->name}, {"uid", node_uid_}};
  return Json{{"name", name}, {"ownerReferences", Json::array({owner})}};
}

Result<> Publisher::put(const std::string& collection, const Json& object) {
  const auto name = kube::text_of(at(object, "metadata", "name"));
  auto sent = api_.send({"PATCH", collection + '/' + name, to_text(object)});
  if (!sent && sent.error().code == Code::not_found) {
    node_uid_.clear();
    auto fresh = object;
    fresh["metadata"].update(TRY(metadata(name)));
    sent = api_.send({"POST", collection, to_text(fresh)});
  }
  return sent.map([](const std::string& /*object*/) {});
}

Result<> Publisher::publish_report(Report report) {
  auto gist = gist_of(report);
  if (gist == gist_ && os::uptime() < report_due_) return {};
  report.every = between_reports;
  for (auto& card : report.cards) {
    auto& processes = card.sample.processes;
    processes.resize(std::min(processes.size(), most_processes / report.cards.size()));
  }
  const auto now = to_text(os::now());
  TRY(put(kube::lease_path(settings_->own_space),
          {{"metadata",
            {{"name", settings_->name},
             {"labels", {{kube::lease_label, "true"}}},
             {"annotations", {{kube::report_annotation, store::to_document(report)}}}}},
           {"spec", {{"renewTime", now.substr(0, 19) + ".000000Z"}}}}));
  gist_ = std::move(gist);
  report_due_ = os::uptime() + between_reports;
  return {};
}

Result<> Publisher::publish_devices(const std::map<std::string, ClaimOrder>& ready) {
  auto devices = Json::array();
  for (const auto& [attempt, order] : ready) {
    if (devices.size() < most_devices) devices.push_back(device_for(attempt, order));
  }
  if (devices_due_ && devices == devices_ && (devices.empty() || os::uptime() < *devices_due_))
    return {};
  TRY(put("/apis/resource.k8s.io/v1/resourceslices",
          {{"metadata", {{"name", fmt::format("{}-{}", settings_->name, kube::driver_name)}}},
           {"spec",
            {{"driver", kube::driver_name},
             {"nodeName", settings_->name},
             // With one slice, no reader has generations to tell apart.
             {"pool", {{"name", settings_->name}, {"generation", 1}, {"resourceSliceCount", 1}}},
             {"devices", devices}}}}));
  devices_ = std::move(devices);
  devices_due_ = os::uptime() + between_checks_of_devices;
  return {};
}

std::string attempt_of_device(std::string name) {
  if (const auto dash = name.rfind('-'); dash != std::string::npos) name[dash] = '.';
  return name;
}

}  // namespace tranche::node
