#include "device/nvml.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <shared_mutex>

#include "core/text.h"
#include "os/library.h"

namespace tranche::device {

using namespace nvml;

namespace {

Bytes bytes(unsigned long long count) {
  return {static_cast<std::int64_t>(count)};
}

struct MemoryUse {
  Bytes total;
  Bytes reserved;
  Bytes used;
};

}  // namespace

/// The questions that take more than one of the library's functions.
class Nvml::Queries : public Calls {
 public:
  /// Held alone to change `devices` and `minors`.
  mutable std::shared_mutex changing;
  /// By UUID, once the library has been opened again.
  std::map<std::string, int> minors;

  Result<> bind(const os::Library& library) {
#define TRANCHE_BIND(name, ...) TRY(library.bind(#name, name));
    TRANCHE_NVML_CALLS(TRANCHE_BIND)
    TRANCHE_BIND(nvmlErrorString)
#undef TRANCHE_BIND
#define TRANCHE_BIND(name, ...) (void)library.bind(#name, name);
    TRANCHE_NVML_NEWER_CALLS(TRANCHE_BIND)
#undef TRANCHE_BIND
    return {};
  }

  [[nodiscard]] Result<MemoryUse> memory(Device device) const {
    if (nvmlDeviceGetMemoryInfo_v2 == nullptr) {
      Memory old{};
      TRY(check(nvmlDeviceGetMemoryInfo(device, &old)));
      return MemoryUse{bytes(old.total), {}, bytes(old.used)};
    }
    MemoryV2 figures{memory_v2_version, 0, 0, 0, 0};
    TRY(check(nvmlDeviceGetMemoryInfo_v2(device, &figures)));
    return MemoryUse{bytes(figures.total), bytes(figures.reserved), bytes(figures.used)};
  }

  [[nodiscard]] Result<Card> describe(Device device, const Catalog& catalog) const {
    std::array<char, text_size> uuid{};
    std::array<char, text_size> product{};
    unsigned minor = 0;
    TRY(check(nvmlDeviceGetUUID(device, uuid.data(), text_size)));
    TRY(check(nvmlDeviceGetName(device, product.data(), text_size)));
    TRY(check(nvmlDeviceGetMinorNumber(device, &minor)));
    const auto use = TRY(memory(device));
    Card card{.uuid = uuid.data(),
              .minor = static_cast<int>(minor),
              .model = catalog.canonical_name(product.data()),
              .product = product.data(),
              .memory = use.total,
              .usable_memory = use.total - use.reserved};
    if (PciInfo pci{}; nvmlDeviceGetPciInfo_v3(device, &pci) == success) {
      card.pci_bus_id = pci.bus_id.data();
    }
    unsigned long nodes = 0;
    if (nvmlDeviceGetMemoryAffinity(device, 1, &nodes, affinity_numa_node) == success &&
        nodes != 0) {
      card.numa_node = std::countr_zero(nodes);
    }
    return card;
  }

  [[nodiscard]] Link link(Device one, Device other) const {
    if (one == other) return Link::self;
    unsigned peer = peer_not_supported;
    if (nvmlDeviceGetP2PStatus(one, other, peer_nvlink, &peer) == success && peer == peer_ok) {
      return Link::nvlink;
    }
    unsigned level = topology_system;
    if (nvmlDeviceGetTopologyCommonAncestor(one, other, &level) != success) return Link::system;
    if (level <= topology_switches) return Link::pcie_switch;
    return level <= topology_numa_node ? Link::numa_node : Link::system;
  }

  [[nodiscard]] std::vector<GpuProcess> processes(Device device) const {
    std::vector<GpuProcess> found;
    for (const auto list :
         {nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v2}) {
      std::vector<Process> listed;
      unsigned count = 0;
      Status status = insufficient_size;
      while (status == insufficient_size) {
        // With room for processes that start between two calls.
        listed.resize(std::max<std::size_t>(count, listed.size()) + 32);
        count = static_cast<unsigned>(listed.size());
        status = list(device, &count, listed.data());
      }
      listed.resize(status == success ? count : 0);
      for (const auto& process : listed) {
        const auto pid = static_cast<int>(process.pid);
        // One that both computes and draws is in both lists, with all its memory in each.
        if (std::ranges::count(found, pid, &GpuProcess::pid) > 0) continue;
        found.push_back({pid, bytes(process.memory == memory_not_available ? 0 : process.memory)});
        if (process.gpu_instance != no_instance) found.back().instance = process.gpu_instance;
      }
    }
    return found;
  }
};

Result<Nvml> Nvml::open(const std::string& library, const Catalog& catalog,
                        const std::optional<Node>& before) {
  const auto no_driver = [](const Error& cause) {
    return fail(Code::unavailable,
                "found no working NVIDIA driver ({}).\nInstall it and check that nvidia-smi works, "
                "or try simulated cards: tranche serve --demo",
                cause.message);
  };
  Nvml nvml;
  auto& calls = *(nvml.calls_ = std::make_shared<Queries>());
  unsigned count = 0;
  bool is_bound = false;
  const auto started = [&]() -> Result<> {
    const auto loaded = TRY(os::Library::open(library));
    nvml.library_ = loaded.path();
    TRY(calls.bind(loaded));
    is_bound = true;
    TRY(calls.check(calls.nvmlInit_v2()));
    return calls.check(calls.nvmlDeviceGetCount_v2(&count));
  }();
  if (before && is_bound && count < before->cards.size()) {
    nvml.node_ = *before;
    nvml.close();
    nvml.reopen();
    return nvml;
  }
  if (!started) return no_driver(started.error());

  std::array<char, text_size> version{};
  int cuda = 0;
  calls.nvmlSystemGetDriverVersion(version.data(), text_size);
  calls.nvmlSystemGetCudaDriverVersion_v2(&cuda);
  nvml.node_.driver_version = version.data();
  nvml.node_.cuda_version = fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10);

  for (unsigned index = 0; index < count; ++index) {
    Device device = nullptr;
    const auto card =
        calls.check(calls.nvmlDeviceGetHandleByIndex_v2(index, &device)).and_then([&] {
          return calls.describe(device, catalog);
        });
    if (card) {
      nvml.node_.cards.push_back(*card);
      calls.devices.push_back(device);
    } else {
      nvml.left_out_.push_back(fmt::format("the driver's GPU {}: {}", index, card.error().message));
    }
  }
  if (calls.devices.empty()) {
    return no_driver({.message = count == 0 ? "it reports no GPU" : join(nvml.left_out_, "; ")});
  }
  for (std::size_t from = 0; from < calls.devices.size(); ++from) {
    for (auto* to : calls.devices) {
      nvml.node_.cards[from].links.push_back(calls.link(calls.devices[from], to));
    }
  }
  return nvml;
}

void Nvml::close() {
  {
    const std::scoped_lock locked(calls_->changing);
    std::ranges::fill(calls_->devices, nullptr);
  }
  calls_->nvmlShutdown();
}

void Nvml::reopen() {
  std::vector<Device> devices(node_.cards.size());
  std::map<std::string, int> minors;
  // It fails if VMs have every card.
  const bool is_open = calls_->nvmlInit_v2() == success;
  for (std::size_t card = 0; is_open && card < devices.size(); ++card) {
    const auto& uuid = node_.cards[card].uuid;
    Device device = nullptr;
    unsigned minor = 0;
    if (calls_->nvmlDeviceGetHandleByUUID(uuid.c_str(), &device) != success ||
        calls_->nvmlDeviceGetMinorNumber(device, &minor) != success) {
      continue;
    }
    devices[card] = device;
    minors[uuid] = static_cast<int>(minor);
  }
  const std::scoped_lock locked(calls_->changing);
  calls_->devices = std::move(devices);
  calls_->minors = std::move(minors);
}

bool Nvml::is_away(std::size_t card) const {
  return calls_->devices.at(card) == nullptr;
}

int Nvml::minor_of(const Card& card) const {
  const std::shared_lock locked(calls_->changing);
  const auto found = calls_->minors.find(card.uuid);
  return found != calls_->minors.end() ? found->second : card.minor;
}

std::shared_ptr<const Calls> Nvml::calls() const {
  return calls_;
}

std::optional<std::map<int, int>> Nvml::time_by_process(std::size_t card, Time since) const {
  const std::shared_lock locked(calls_->changing);
  if (is_away(card)) return std::nullopt;
  const auto microseconds =
      static_cast<unsigned long long>(since.time_since_epoch().count()) * 1000;
  std::vector<ProcessUtilization> listed;
  unsigned count = 0;
  Status status = insufficient_size;
  while (status == insufficient_size) {
    listed.resize(std::max<std::size_t>(count, listed.size()) + 128);
    count = static_cast<unsigned>(listed.size());
    status = calls_->nvmlDeviceGetProcessUtilization(calls_->devices.at(card), listed.data(),
                                                     &count, microseconds);
  }
  // An idle card answers "not found".
  if (status != success && status != not_found) return std::nullopt;
  listed.resize(status == success ? count : 0);
  std::map<int, int> by_process;
  for (const auto& each : listed) {
    if (each.gpu > 0 && each.gpu <= 100)
      by_process[static_cast<int>(each.pid)] = static_cast<int>(each.gpu);
  }
  return by_process;
}

CardSample Nvml::sample(std::size_t card, Time since) const {
  auto* device = calls_->devices.at(card);
  const auto use = calls_->memory(device);
  if (!use) return {.fault = "the driver says: " + use.error().message, .is_broken = true};
  CardSample sample{.used = use->used, .processes = calls_->processes(device)};
  if (Utilization busy{}; calls_->nvmlDeviceGetUtilizationRates(device, &busy) == success) {
    sample.utilization_percent = static_cast<int>(busy.gpu);
  }
  if (auto times = time_by_process(card, since)) {
    sample.times_processes = true;
    for (auto& process : sample.processes) process.utilization_percent = (*times)[process.pid];
  }
  return sample;
}

Vitals Nvml::vitals(std::size_t card, GpmGauge& tensor_gauge) const {
  auto* device = calls_->devices.at(card);
  const auto ask = [&](auto call, auto value, double unit, auto... which) -> std::optional<double> {
    if (call == nullptr || call(device, which..., &value) != success) return std::nullopt;
    return static_cast<double>(value) / unit;
  };
  const auto tensor = tensor_gauge.read(*calls_, gpm_tensor_busy, [&](GpmSample sample) {
    return calls_->nvmlGpmSampleGet(device, sample);
  });
  return {.celsius = ask(calls_->nvmlDeviceGetTemperature, 0U, 1, sensor_of_die),
          .watts = ask(calls_->nvmlDeviceGetPowerUsage, 0U, 1000),
          .millijoules = ask(calls_->nvmlDeviceGetTotalEnergyConsumption, 0ULL, 1),
          .sm_megahertz = ask(calls_->nvmlDeviceGetClockInfo, 0U, 1, clock_of_sm),
          .memory_megahertz = ask(calls_->nvmlDeviceGetClockInfo, 0U, 1, clock_of_memory),
          .tensor_activity = tensor ? std::optional(*tensor / 100) : std::nullopt};
}

std::optional<std::string> Nvml::diagnose(std::size_t card) const {
  // A card that lacks a feature answers "not supported", which is no fault.
  auto* device = calls_->devices.at(card);
  unsigned pending = 0;
  unsigned long long errors = 0;
  const auto counted_errors =
      calls_->nvmlDeviceGetTotalEccErrors(device, ecc_uncorrected, ecc_since_reset, &errors);
  if (counted_errors == success && errors > 0) {
    return counted(errors, "uncorrected memory error") + " since its last reset";
  }
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned failed = 0;
  if (calls_->nvmlDeviceGetRemappedRows(device, &corrected, &uncorrected, &pending, &failed) ==
      success) {
    if (failed != 0) return "it failed to remap a bad row of memory";
    if (pending != 0) return "it needs a reset to remap a bad row of memory";
  }
  if (calls_->nvmlDeviceGetRetiredPagesPendingStatus(device, &pending) == success && pending != 0) {
    return "it needs a reset to retire a bad page of memory";
  }
  return std::nullopt;
}

}  // namespace tranche::device
