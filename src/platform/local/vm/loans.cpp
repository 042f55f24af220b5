// NVIDIA's driver lets go of no card that is open, and NVML opens them all, so NVML is closed
// around a move and the minors are read again after it. An unbind can hang in the kernel, so
// tranche-vfio does it under a deadline, from a `Loan` that was written first, and the slices are
// free only after it has ended. The driver cannot see a card that a VM has, so the node is written
// beside the loans, for a server that starts meanwhile.

#include "platform/local/vm/loans.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include "core/text.h"
#include "device/pci.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"
#include "platform/local/host.h"
#include "platform/local/vm/domain.h"
#include "store/documents.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;
using device::address_of;

constexpr Duration longest_move = 1min;
constexpr Duration between_tries = 1min;
constexpr const char* node_file = "node";

std::vector<std::string> attempts_in(const os::Path& folder) {
  auto names = os::names_in(folder);
  std::erase_if(names, [](const std::string& name) {
    return !name.starts_with("job-") || !parse_integer<int>(name.substr(name.find('.') + 1));
  });
  return names;
}

/// It says why the devices of that record have not come back.
os::Path trouble_file_of(const os::Path& record) {
  return record.native() + ".trouble";
}

Result<> move_devices(const char* way, const os::Path& record) {
  auto output = TRY(os::make_pipe());
  const pid_t child = TRY(os::spawn({.arguments = {helpers_folder() / "tranche-vfio", way, record},
                                     .descriptors = {-1, -1, output.write.get()}}));
  output.write.reset();
  if (!os::is_readable(os::watch_process(child).get(), longest_move)) {
    kill(child, SIGKILL);
    std::thread([child] { os::wait_for(child); }).detach();
    return fail(Code::unavailable, "its driver did not let go of it within {}",
                to_text(longest_move));
  }
  if (os::wait_for(child) == 0) return {};
  const auto said = os::read_to_end(output.read.get(), "its output").value_or("");
  return fail(Code::unavailable, "{}", said.empty() ? "tranche-vfio was killed" : said);
}

}  // namespace

std::optional<Node> Loans::node_before(const os::Path& state_folder) {
  const auto folder = state_folder / "loans";
  const auto node = os::read_file(folder / node_file).and_then(store::from_document<Node>);
  return node && !attempts_in(folder).empty() ? std::optional(*node) : std::nullopt;
}

Result<device::Loan> Loans::plan(const Job& job) const {
  device::Loan loan;
  std::vector<std::string> wanted;
  for (const auto& slice : job.granted()->slices) {
    const auto index = node_.index_of(slice.card);
    if (!index) return fail(Code::unavailable, "card {} has left the server", slice.card);
    const auto& card = node_.cards[*index];
    if (!card.passthrough.has_device) continue;
    if (slice.vgpu) {
      const auto uuid = uuid_from(folder_ / job.attempt_id() / card.uuid);
      loan.vgpus[uuid] = {address_of(card), *slice.vgpu};
    } else {
      wanted.push_back(address_of(card));
    }
  }
  if (job.spec.container && !job.spec.container->network_function.empty())
    wanted.push_back(job.spec.container->network_function);
  const device::PciBus bus(driver_.sysfs);
  for (const auto& address : TRY(bus.with_their_groups(wanted)))
    loan.functions[address] = bus.driver_of(address);
  return loan;
}

std::vector<const Card*> Loans::cards_in(const device::Loan& loan) const {
  std::vector<const Card*> cards;
  for (const auto& card : node_.cards) {
    if (card.passthrough.has_device && loan.functions.contains(address_of(card)))
      cards.push_back(&card);
  }
  return cards;
}

/// NVIDIA's driver would wait for ever for them to let go.
Result<> Loans::check_unused(const Card& card) const {
  if (device::PciBus(driver_.sysfs).driver_of(address_of(card)) == device::vfio_driver) return {};
  auto holders = device::holders_of(driver_.node_of(card));
  if (os::read_file(driver_.sysfs / "module/nvidia_drm/parameters/modeset") == "Y\n")
    holders.emplace_back("the nvidia_drm module");
  if (holders.empty()) return {};
  return fail(Code::invalid_state,
              "card {} is held open by {}.\nAsk an administrator to stop that, and start it again.",
              node_.index_of(card.uuid).value_or(0), join(holders, ", "));
}

Result<> Loans::clear_the_way(const device::Loan& loan) {
  const auto is_wanted = [&](const auto& entry) { return loan.functions.contains(entry.first); };
  for (const auto& attempt : attempts_in(folder_)) {
    const auto other = device::Loan::read(folder_ / attempt);
    if (other && std::ranges::any_of(other->functions, is_wanted))
      TRY(about("its devices have not come back from another VM", return_devices(attempt)));
  }
  return {};
}

Result<device::Loan> Loans::lend(const Job& job) {
  const std::scoped_lock moving(moving_);
  const auto record = folder_ / job.attempt_id();
  if (!os::is_present(record)) TRY(clear_the_way(TRY(plan(job))));
  // One that is there knows the drivers that they had before a crash.
  auto loan = TRY(os::is_present(record) ? device::Loan::read(record) : plan(job));
  if (loan.functions.empty() && loan.vgpus.empty()) return loan;
  TRY(os::make_own_folder(folder_, 0700));
  TRY(os::replace_file(folder_ / node_file, store::to_document(node_), 0600));
  const auto cards = cards_in(loan);
  const auto move = [&]() -> Result<> {
    for (const auto* card : cards) TRY(check_unused(*card));
    if (!os::is_present(record)) TRY(loan.write(record));
    return move_devices("lend", record);
  };
  TRY(cards.empty() ? move() : monitor_->while_closed(move));
  return loan;
}

/// The library lists the cards that there were when it was opened.
void Loans::list_cards_again() const {
  (void)monitor_->while_closed([] { return Result<>(); });
}

Result<> Loans::return_devices(const std::string& attempt) {
  const auto record = folder_ / attempt;
  if (!os::is_present(record)) return {};
  const bool has_cards = !cards_in(device::Loan::read(record).value_or(device::Loan())).empty();
  auto moved = move_devices("take-back", record);
  const auto trouble = trouble_file_of(record);
  if (moved) {
    os::remove_tree(trouble);
    if (has_cards) list_cards_again();
  } else {
    if (!os::is_present(trouble))
      log::warning("the devices of {} have not come back: {}", attempt, moved.error().message);
    (void)os::replace_file(trouble, moved.error().message, 0600);
  }
  monitor_->refresh();
  return moved;
}

void Loans::take_back(const std::string& attempt) {
  const std::scoped_lock moving(moving_);
  (void)return_devices(attempt);
}

void Loans::take_back_strays(control::Service& service) {
  if (os::uptime() < next_try_) return;
  // They are listed first, since an attempt is committed before it has a record.
  auto attempts = attempts_in(folder_);
  if (!attempts.empty()) {
    service.read([&](const control::Snapshot& snapshot) {
      if (!snapshot.is_loaded()) attempts.clear();
      for (const auto& [id, job] : snapshot.state().jobs) std::erase(attempts, job.attempt_id());
    });
  }
  for (const auto& attempt : attempts) take_back(attempt);
  const bool missed_a_return = missed_a_return_.exchange(false);
  if (missed_a_return) list_cards_again();
  if (missed_a_return || !attempts.empty()) next_try_ = os::uptime() + between_tries;
}

std::optional<std::string> Loans::fault_of(const Card& card, bool is_listed) {
  for (const auto& attempt : attempts_in(folder_)) {
    const auto trouble = os::read_file(trouble_file_of(folder_ / attempt));
    if (is_listed && !trouble) continue;
    const auto loan = device::Loan::read(folder_ / attempt);
    if (!loan || !loan->functions.contains(address_of(card))) continue;
    if (!trouble) return std::nullopt;
    return "it has not come back from a VM: " + *trouble;
  }
  if (is_listed) return std::nullopt;
  const auto driver = device::PciBus(driver_.sysfs).driver_of(address_of(card));
  if (!driver.empty() && driver != device::vfio_driver) missed_a_return_ = true;
  return "NVIDIA's driver no longer lists it";
}

}  // namespace tranche::local
