#include "programs/node/node_manager.h"

#include <algorithm>
#include <csignal>

#include "control/fleet/card_use.h"
#include "control/fleet/hardware_faults.h"
#include "core/json.h"
#include "device/kernel_log.h"
#include "device/partitioner.h"
#include "os/clock.h"
#include "os/log.h"
#include "scheduler/placement/shape.h"
#include "store/documents.h"

namespace tranche::node {
namespace {

using namespace std::chrono_literals;

constexpr const char* prepared_name = "prepared.json";
constexpr Duration longest_silence = 15s;
/// From the plugin's answer until the kubelet lists the pod as a holder.
constexpr Duration longest_admission = 5s;
constexpr Duration overuse_remembered = 1min;

os::Path health_path(const Settings& settings, const Card& card) {
  return settings.state_folder / fmt::format("health-{}.json", card.uuid);
}

os::Path cdi_path(const Settings& settings, const std::string& attempt) {
  return settings.cdi_folder / fmt::format("tranche-{}.json", attempt);
}

}  // namespace

NodeManager::NodeManager(const Settings& settings, const Equipment& equipment)
    : settings_(&settings), equipment_(&equipment) {
  const auto count = equipment.node().cards.size();
  known_ = {.node = equipment.node(),
            .sample = Sample(count, {.fault = "it has not been looked at yet"}),
            .in_mig_mode = std::vector<bool>(count),
            .may_change_mig_mode = settings.may_change_mig_mode};
  conditions_.resize(count);
}

Result<std::unique_ptr<NodeManager>> NodeManager::open(const Settings& settings,
                                                       const Equipment& equipment) {
  auto it = std::make_unique<NodeManager>(settings, equipment);
  if (const auto path = settings.state_folder / prepared_name; os::is_present(path)) {
    it->known_.prepared =
        TRY(about(path.native(), store::from_document<Orders>(TRY(os::read_file(path))))).claims;
  }
  for (const auto& card : equipment.node().cards) {
    it->health_.push_back(os::read_file(health_path(settings, card))
                              .and_then(store::from_document<Maintenance>)
                              .value_or(Maintenance{card.uuid}));
  }
  const auto& node = equipment.node();
  for (const auto& xid : device::xids_in_kernel_log(equipment.driver().kernel_log, node.cards)) {
    const auto card = node.index_of(xid.card).value_or(0);
    auto& health = it->health_.at(card);
    health = control::after_logged_xid(health, xid.code, xid.at, settings.retest_after, os::now())
                 .value_or(health);
    (void)os::replace_file(health_path(settings, node.cards[card]), store::to_document(health),
                           0644);
  }
  return it;
}

void NodeManager::announce() {
  changed_.notify_all();
  bell_.ring();
}

kube::NodeState NodeManager::knowledge() {
  const std::scoped_lock locked(mutex_);
  return known_;
}

/// A pod has no sandbox in which to test a card, so one that is quiet until its test is due passes.
void NodeManager::judge_health(Sample& sample, Time now) {
  for (std::size_t card = 0; card < sample.size(); ++card) {
    auto& seen = sample[card];
    auto& health = health_[card];
    const auto before = store::to_document(health);
    for (const auto& xid : seen.xids)
      health = control::after_xid(health, xid.code, settings_->retest_after, now).value_or(health);
    if (health.hardware_fault && health.hardware_fault->test_at <= now)
      health = control::after_test(health, !seen.is_broken, settings_->retest_after, now);
    if (const auto after = store::to_document(health); after != before)
      (void)os::replace_file(health_path(*settings_, known_.node.cards[card]), after, 0644);
    if (health.hardware_fault)
      std::tie(seen.fault, seen.is_broken) =
          std::pair(control::in_words(*health.hardware_fault), true);
  }
}

void NodeManager::end_overuse(Time now) {
  std::erase_if(overuses_,
                [&](const auto& entry) { return now - entry.second.at > overuse_remembered; });
  for (const auto& [attempt, claim] : known_.prepared) {
    const auto why = control::find_overuse(claim.pod_uid, claim.slices, known_.node, known_.sample);
    if (!why) continue;
    log::warning("ending the GPU processes of {}/{}: {}", claim.space, claim.pod, *why);
    overuses_[claim.pod_uid] = {*why, now};
    for (const auto& card : known_.sample) {
      for (const auto& process : card.processes) {
        if (process.attempt == claim.pod_uid && process.pid > 1) kill(process.pid, SIGKILL);
      }
    }
  }
}

void NodeManager::observe(Sample sample, std::vector<bool> in_mig_mode) {
  const std::scoped_lock locked(mutex_);
  const auto now = os::now();
  conditions_ = control::conditions_from(sample, sampled_at_ ? known_.sample : Sample());
  loads_.average(sample, now);
  meter_.note_sample(sample, os::uptime());
  for (auto& card : sample) {
    if (device::awaits_a_setting(card)) card.fault.reset();
  }
  judge_health(sample, now);
  known_.sample = std::move(sample);
  known_.in_mig_mode = std::move(in_mig_mode);
  sampled_at_ = os::uptime();
  end_overuse(now);
  announce();
}

void NodeManager::obey(Orders orders) {
  const std::scoped_lock locked(mutex_);
  known_.orders = std::move(orders);
  announce();
}

void NodeManager::note_holders(std::map<std::string, kube::Holder> holders, Duration asked_at) {
  const std::scoped_lock locked(mutex_);
  std::erase_if(allocated_at_, [&](const auto& entry) {
    return asked_at > entry.second + (holders.contains(entry.first) ? 0s : longest_admission);
  });
  std::erase_if(known_.being_allocated,
                [&](const auto& id) { return !allocated_at_.contains(id); });
  known_.holders = std::move(holders);
  changed_.notify_all();
}

void NodeManager::note_obstacle(std::optional<std::string> obstacle) {
  const std::scoped_lock locked(mutex_);
  known_.obstacle = std::move(obstacle);
}

void NodeManager::note_processes(const PodProcesses& running) {
  const std::scoped_lock locked(mutex_);
  meter_.note_processes(running, os::uptime());
}

void NodeManager::check_driver() {
  const std::scoped_lock locked(mutex_);
  if (!sampled_at_ || os::uptime() - *sampled_at_ <= longest_silence) return;
  for (auto& card : known_.sample)
    std::tie(card.fault, card.is_broken) = std::pair("the driver does not answer", true);
  changed_.notify_all();
}

Report NodeManager::report() {
  const std::scoped_lock locked(mutex_);
  const auto& node = known_.node;
  const auto devices = known_.devices();
  Report report{
      .driver_version = node.driver_version,
      .cuda_version = node.cuda_version,
      .simulated = node.simulated,
      .may_change_mig_mode = settings_->may_change_mig_mode,
      .reads_cdi = settings_->reads_cdi,
      .obstacle = known_.obstacle,
      .layout = known_.orders && known_.is_set_up() ? known_.orders->layout : "",
      .devices = static_cast<int>(devices.size()),
      .open_devices = static_cast<int>(std::ranges::count(devices, true, &kube::Device::is_open))};
  for (std::size_t card = 0; card < node.cards.size(); ++card) {
    auto& its = report.cards.emplace_back(
        CardReport{.card = node.cards[card],
                   .in_mig_mode = known_.in_mig_mode[card],
                   .sample = known_.sample[card],
                   .outside = conditions_[card].outside,
                   .outside_slots = conditions_[card].outside_slots,
                   .xid = health_[card].hardware_fault.value_or(HardwareFault{}).xid});
    if (const auto& mig = its.sample.mig) {
      std::tie(its.profiles, its.compute_units, its.memory_units) =
          std::tuple(mig->profiles(), mig->compute_units(), mig->memory_units());
    }
    for (const auto& [place, holder] : known_.holders_of(card))
      its.holders[place] = holder.space + '/' + holder.pod;
  }
  for (const auto& [attempt, claim] : known_.ready()) report.ready.push_back(attempt);
  for (const auto& [uid, alert] : overuses_) report.overuses[uid] = alert.message;
  meter_.add_to(report);
  return report;
}

std::vector<kube::Device> NodeManager::next_devices(const std::vector<kube::Device>& known) {
  std::unique_lock locked(mutex_);
  changed_.wait_for(locked, 1s, [&] { return known_.devices() != known; });
  return known_.devices();
}

void NodeManager::keep_from_claims(const std::vector<std::string>& ids) {
  for (const auto& device : known_.devices()) {
    if (!device.is_open || std::ranges::count(ids, device.id) == 0) continue;
    allocated_at_[device.id] = os::uptime();
    known_.being_allocated.insert(device.id);
  }
}

std::vector<std::string> NodeManager::choose(const std::vector<std::string>& available,
                                             const std::vector<std::string>& required, int count) {
  const std::scoped_lock locked(mutex_);
  auto ids = known_.preferred(available, required, count);
  keep_from_claims(ids);
  return ids;
}

Result<Edits> NodeManager::allocate(const std::vector<std::string>& ids) {
  const std::scoped_lock locked(mutex_);
  const auto devices = known_.devices();
  std::vector<Slice> slices;
  for (const auto& id : ids) {
    const auto device = std::ranges::find(devices, id, &kube::Device::id);
    if (device == devices.end() || !device->is_open)
      return fail(Code::unavailable, "{} has just been taken out of service, or given to shares",
                  id);
    if (device->partition && ids.size() > 1)
      return fail(Code::invalid_argument,
                  "a container gets one MIG partition, and this asks for {}", ids.size());
    slices.emplace_back(slice_of(known_.node.cards[device->card], std::nullopt)).partition =
        device->partition;
  }
  keep_from_claims(ids);
  bell_.ring();
  return equipment_->edits_for(slices);
}

Result<> NodeManager::save_prepared(std::map<std::string, ClaimOrder> prepared) {
  TRY(os::replace_file(settings_->state_folder / prepared_name,
                       store::to_document(Orders{.claims = prepared}), 0644));
  known_.prepared = std::move(prepared);
  announce();
  return {};
}

Result<std::string> NodeManager::prepare(const std::string& attempt, const ClaimOrder& claim) {
  const std::scoped_lock locked(mutex_);
  auto order = known_.servable(attempt);
  if (!order || order->space != claim.space || order->claim != claim.claim ||
      order->pod != claim.pod) {
    return fail(Code::unavailable, "Tranche has no slice ready here for pod {}/{}", claim.space,
                claim.pod);
  }
  order->pod_uid = claim.pod_uid;
  const auto edits = TRY(equipment_->edits_for(order->slices));
  auto prepared = known_.prepared;
  prepared[attempt] = std::move(*order);
  TRY(save_prepared(std::move(prepared)));
  TRY(os::replace_file(cdi_path(*settings_, attempt), to_text(edits.as_cdi(attempt)), 0644));
  return fmt::format("{}={}", cdi_kind, attempt);
}

Result<> NodeManager::unprepare(const std::string& space, const std::string& claim) {
  const std::scoped_lock locked(mutex_);
  auto prepared = known_.prepared;
  std::erase_if(prepared, [&](const auto& entry) {
    const bool is_it = entry.second.space == space && entry.second.claim == claim;
    if (is_it) os::remove_tree(cdi_path(*settings_, entry.first));
    return is_it;
  });
  return save_prepared(std::move(prepared));
}

}  // namespace tranche::node
