#include <sys/socket.h>

#include <atomic>

#include <device_plugin.grpc.pb.h>
#include <pod_resources.grpc.pb.h>

#include "core/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/unix_socket.h"
#include "platform/kube/client/names.h"
#include "programs/node/grpc.h"
#include "programs/node/kubelet.h"

namespace tranche::node {
namespace {

using namespace std::chrono_literals;

constexpr const char* socket_name = "tranche.sock";
/// For the kubelet to call back.
constexpr Duration longest_registration = 5s;

v1beta1::Offer offer_of(const std::vector<kube::Device>& devices, const Node& node) {
  v1beta1::Offer offer;
  for (const auto& each : devices) {
    auto& device = *offer.add_devices();
    device.set_id(each.id);
    device.set_health(each.is_open ? "Healthy" : "Unhealthy");
    if (const auto numa = node.cards[each.card].numa_node)
      device.mutable_topology()->add_nodes()->set_id(*numa);
  }
  return offer;
}

void fill(v1beta1::Allocation& allocation, const Edits& edits) {
  allocation.mutable_variables()->insert(edits.variables.begin(), edits.variables.end());
  for (const auto& each : edits.mounts) {
    auto& mount = *allocation.add_mounts();
    mount.set_container_path(each.target);
    mount.set_host_path(each.source);
    mount.set_read_only(!each.writable);
  }
  for (const auto& each : edits.devices) {
    auto& device = *allocation.add_devices();
    device.set_container_path(each.target);
    device.set_host_path(each.source);
    device.set_permissions("rw");
  }
}

class DeviceCalls final : public v1beta1::DevicePlugin::Service {
 public:
  explicit DeviceCalls(NodeManager& manager) : manager_(&manager) {}

  [[nodiscard]] bool is_watched() const { return watchers_ > 0; }

  grpc::Status GetDevicePluginOptions(grpc::ServerContext* /*context*/,
                                      const v1beta1::Nothing* /*request*/,
                                      v1beta1::Abilities* abilities) override {
    abilities->set_has_preferences(true);
    return grpc::Status::OK;
  }

  grpc::Status ListAndWatch(grpc::ServerContext* context, const v1beta1::Nothing* /*request*/,
                            grpc::ServerWriter<v1beta1::Offer>* writer) override {
    ++watchers_;
    const auto knowledge = manager_->knowledge();
    auto devices = knowledge.devices();
    for (bool is_news = true; !context->IsCancelled();) {
      if (is_news && !writer->Write(offer_of(devices, knowledge.node))) break;
      const auto next = manager_->next_devices(devices);
      is_news = std::exchange(devices, next) != next;
    }
    --watchers_;
    return grpc::Status::OK;
  }

  grpc::Status GetPreferredAllocation(grpc::ServerContext* /*context*/,
                                      const v1beta1::Choices* choices,
                                      v1beta1::Selections* selections) override {
    for (const auto& choice : choices->containers()) {
      const auto ids =
          manager_->choose({choice.available().begin(), choice.available().end()},
                           {choice.required().begin(), choice.required().end()}, choice.count());
      selections->add_containers()->mutable_ids()->Add(ids.begin(), ids.end());
    }
    return grpc::Status::OK;
  }

  grpc::Status Allocate(grpc::ServerContext* /*context*/, const v1beta1::Selections* selections,
                        v1beta1::Allocations* allocations) override {
    for (const auto& selection : selections->containers()) {
      const auto edits = manager_->allocate({selection.ids().begin(), selection.ids().end()});
      if (!edits) return {grpc::StatusCode::FAILED_PRECONDITION, edits.error().message};
      fill(*allocations->add_containers(), *edits);
    }
    return grpc::Status::OK;
  }

 private:
  NodeManager* manager_;
  std::atomic<int> watchers_ = 0;
};

class DevicePlugin final : public Plugin {
 public:
  DevicePlugin(const Settings& settings, NodeManager& manager)
      : folder_(settings.device_plugins_folder), manager_(&manager) {}

  /// A kubelet that starts deletes the plugins' sockets, and one that stops hangs up.
  Result<> keep_registered() override {
    const bool listens = server_ && os::is_present(folder_ / socket_name);
    if (listens && (calls_->is_watched() || os::uptime() < patient_until_)) return {};
    if (!listens) {
      if (server_) server_->Shutdown(std::chrono::system_clock::now());
      server_.reset();
      calls_ = std::make_unique<DeviceCalls>(*manager_);
      server_ = TRY(serve_at(folder_ / socket_name, {calls_.get()}));
    }
    v1beta1::Introduction introduction;
    introduction.set_version("v1beta1");
    introduction.set_socket_name(socket_name);
    introduction.set_resource(kube::gpu_resource);
    introduction.mutable_abilities()->set_has_preferences(true);
    TRY(call_at<v1beta1::Registration>(folder_ / "kubelet.sock",
                                       &v1beta1::Registration::Stub::Register, introduction));
    patient_until_ = os::uptime() + longest_registration;
    log::info("registered {} with the kubelet", kube::gpu_resource);
    return {};
  }

 private:
  os::Path folder_;
  NodeManager* manager_;
  std::unique_ptr<DeviceCalls> calls_;
  std::unique_ptr<grpc::Server> server_;
  Duration patient_until_{};
};

}  // namespace

std::unique_ptr<Plugin> device_plugin(const Settings& settings, NodeManager& manager) {
  return std::make_unique<DevicePlugin>(settings, manager);
}

/// A socket does not say what it serves. NVIDIA's, GKE's and HAMi's all have this in their names.
std::optional<std::string> rival_plugin(const Settings& settings) {
  for (const auto& name : os::names_in(settings.device_plugins_folder)) {
    if (lowercase(name).find("nvidia") != std::string::npos &&
        os::connect_to(settings.device_plugins_folder / name, SOCK_STREAM)) {
      return name;
    }
  }
  return std::nullopt;
}

Result<std::map<std::string, kube::Holder>> list_holders(const Settings& settings) {
  const auto pods =
      TRY(call_at<v1::PodResourcesLister>(settings.kubelet_folder / "pod-resources/kubelet.sock",
                                          &v1::PodResourcesLister::Stub::List, v1::Nothing()));
  std::map<std::string, kube::Holder> holders;
  for (const auto& pod : pods.pods()) {
    for (const auto& container : pod.containers()) {
      for (const auto& devices : container.devices()) {
        if (devices.resource() != kube::gpu_resource) continue;
        for (const auto& id : devices.ids())
          holders[id] = {pod.space(), pod.name(), container.name()};
      }
    }
  }
  return holders;
}

}  // namespace tranche::node
