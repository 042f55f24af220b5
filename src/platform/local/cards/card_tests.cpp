#include "platform/local/cards/card_tests.h"

#include <ranges>

#include "control/fleet/hardware_faults.h"
#include "device/kernel_log.h"
#include "os/clock.h"
#include "os/log.h"

namespace tranche::local {
namespace {

using control::Snapshot;

struct Patient {
  Card card;
  Time test_at;
};

std::vector<Patient> due_for_a_test(const Snapshot& snapshot) {
  std::vector<Patient> due;
  const auto tenants = snapshot.tenants();
  for (std::size_t index = 0; tenants && index < tenants->size(); ++index) {
    const auto& card = snapshot.node().cards[index];
    const auto hardware_fault = snapshot.state().maintenance_of(card.uuid).hardware_fault;
    if (hardware_fault && hardware_fault->test_at <= os::now() && (*tenants)[index].empty() &&
        !snapshot.sample()[index].fault) {
      due.push_back({card, hardware_fault->test_at});
    }
  }
  return due;
}

}  // namespace

void condemn_by_kernel_log(control::Service& service, const os::Path& log, const Node& node) {
  const auto logged = device::xids_in_kernel_log(log, node.cards);
  service.before_first_round([logged](const Snapshot& snapshot, Time now) {
    std::map<std::string, Maintenance> cards;
    for (const auto& xid : logged) {
      const auto card =
          cards.contains(xid.card) ? cards.at(xid.card) : snapshot.state().maintenance_of(xid.card);
      if (auto after = control::after_logged_xid(card, xid.code, xid.at,
                                                 snapshot.settings().retest_after, now))
        cards[xid.card] = std::move(*after);
    }
    const auto changed = std::views::values(cards);
    return std::vector<Change>(changed.begin(), changed.end());
  });
}

void test_condemned_cards(control::Service& service, Probe& probe) {
  for (const auto& patient : service.read(due_for_a_test)) {
    const auto& card = patient.card;
    const auto tested = card.mig ? Result<>() : probe.run(card, std::nullopt);
    if (!tested && tested.error().code == Code::internal) continue;
    if (tested) {
      log::info("{} has tested well", card.uuid);
    } else {
      log::warning("{} failed its test: {}", card.uuid, tested.error().message);
    }
    // If it cannot be recorded, the card is tested again.
    (void)service.change([&](const Snapshot& snapshot, Time now) -> std::vector<Change> {
      const auto maintenance = snapshot.state().maintenance_of(card.uuid);
      // An error during the test, or an administrator, has had the last word.
      if (!maintenance.hardware_fault || maintenance.hardware_fault->test_at != patient.test_at)
        return {};
      return {control::after_test(maintenance, tested.has_value(), snapshot.settings().retest_after,
                                  now)};
    });
  }
}

}  // namespace tranche::local
