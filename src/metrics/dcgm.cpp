#include "metrics/dcgm.h"

namespace tranche::metrics {

void add_dcgm(Exposition& out, const CardLook& look) {
  const auto& node = look.node;
  const auto& card = node.cards[look.index];
  // dcgm-exporter has spelled the host's label in both ways.
  Exposition::Labels labels{{"gpu", std::to_string(look.index)},
                            {"UUID", card.uuid},
                            {"pci_bus_id", card.pci_bus_id},
                            {"device", fmt::format("nvidia{}", card.minor)},
                            {"modelName", card.product},
                            {"Hostname", node.name},
                            {"hostname", node.name},
                            {"DCGM_FI_DRIVER_VERSION", node.driver_version}};
  labels.insert(look.holder.begin(), look.holder.end());
  out.add({"DCGM_FI_DEV_XID_ERRORS", "The Xid that has it out of service, or 0."}, labels,
          look.xid);
  if (look.sample == nullptr) return;
  const auto& sample = *look.sample;
  const auto& vitals = sample.vitals;
  out.add({"DCGM_FI_DEV_GPU_TEMP", "In degrees Celsius."}, labels, vitals.celsius);
  out.add({"DCGM_FI_DEV_POWER_USAGE", "In watts."}, labels, vitals.watts);
  out.add({"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "In millijoules, since the driver was loaded.",
           "untyped"},
          labels, vitals.millijoules);
  out.add({"DCGM_FI_DEV_SM_CLOCK", "In MHz."}, labels, vitals.sm_megahertz);
  out.add({"DCGM_FI_DEV_MEM_CLOCK", "In MHz."}, labels, vitals.memory_megahertz);
  out.add(
      {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "The part of the time in which the tensor cores worked."},
      labels, vitals.tensor_activity);
  out.add({"DCGM_FI_DEV_GPU_UTIL", "In percent."}, labels, sample.utilization_percent);
  for (const auto& each : sample.partitions) {
    const auto holder = look.partition_holders.find(each.partition.start);
    auto its = holder != look.partition_holders.end() ? holder->second : Exposition::Labels();
    its.insert(labels.begin(), labels.end());
    its.insert(
        {{"GPU_I_PROFILE", each.partition.profile}, {"GPU_I_ID", std::to_string(each.instance)}});
    const auto percent = each.utilization_percent;
    out.add({"DCGM_FI_PROF_GR_ENGINE_ACTIVE", "The part of the time in which a partition worked."},
            its, percent ? std::optional(*percent / 100.0) : std::nullopt);
  }
  if (sample.is_broken && sample.used == Bytes{}) return;
  out.add({"DCGM_FI_DEV_FB_USED", "In MiB."}, labels, in_mib(sample.used));
  out.add({"DCGM_FI_DEV_FB_FREE", "In MiB."}, labels,
          in_mib(left_of(card.usable_memory, sample.used)));
  out.add({"DCGM_FI_DEV_FB_RESERVED", "In MiB."}, labels, in_mib(card.memory - card.usable_memory));
}

}  // namespace tranche::metrics
