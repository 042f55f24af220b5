// A card is withdrawn from the device plugin, and seen to be free, before a claim on it is
// published.

#include "platform/kube/pools/node_state.h"

#include <algorithm>
#include <span>

#include "scheduler/placement/topology.h"

namespace tranche::kube {
namespace {

std::string id_of(const Card& card) {
  return fmt::format("nvidia{}", card.minor);
}

bool has_slice_of(const ClaimOrder& order, const Card& card) {
  return std::ranges::count(order.slices, card.uuid, &Slice::card) > 0;
}

/// Where on that card a device is. Absent if it is of another. NVIDIA's plugin goes by UUIDs.
std::optional<std::string> place_of(const std::string& id, const Card& card) {
  if (id == id_of(card) || id == card.uuid) return all_of_a_card;
  const auto prefix = id_of(card) + "/gi";
  return id.starts_with(prefix) ? std::optional(id.substr(prefix.size())) : std::nullopt;
}

}  // namespace

bool NodeState::is_taken(std::size_t card) const {
  return orders && !obstacle && std::ranges::count(orders->cards, node.cards[card].uuid) > 0;
}

std::vector<MigSetting> NodeState::settings() const {
  std::vector<MigSetting> all(node.cards.size());
  for (std::size_t card = 0; orders && card < all.size(); ++card) {
    const auto wanted = MigSetting::named(orders->layout);
    if (is_taken(card) && (may_change_mig_mode || wanted.is_on() == in_mig_mode[card]))
      all[card] = wanted;
  }
  return all;
}

std::map<std::string, Holder> NodeState::holders_of(std::size_t card) const {
  std::map<std::string, Holder> found;
  if (!holders) return found;
  for (const auto& [id, holder] : *holders) {
    if (const auto place = place_of(id, node.cards[card])) found[*place] = holder;
  }
  return found;
}

std::vector<CardTenants> NodeState::tenants() const {
  std::vector<CardTenants> cards(node.cards.size());
  const auto add = [&](const std::string& attempt, const ClaimOrder& order, bool is_surer) {
    for (const auto& slice : order.slices) {
      const auto card = node.index_of(slice.card);
      const auto clashes = [&](const auto& entry) {
        return entry.second && slice.partition &&
               (entry.second->slots & slice.partition->slots) != 0;
      };
      if (card && (is_surer || std::ranges::none_of(cards[*card], clashes)))
        cards[*card].emplace(attempt, slice.partition);
    }
  };
  for (const auto& [attempt, order] : prepared) add(attempt, order, true);
  for (const auto& [attempt, order] : orders ? orders->claims : std::map<std::string, ClaimOrder>())
    add(attempt, order, false);
  for (std::size_t card = 0; card < cards.size(); ++card) {
    for (const auto& [place, holder] : holders_of(card)) {
      auto& partition = cards[card][fmt::format("pod {}/{} ({})", holder.space, holder.pod, place)];
      for (const auto& each : sample[card].partitions) {
        if (place == std::to_string(each.partition.start)) partition = each.partition;
      }
    }
  }
  return cards;
}

bool NodeState::has_layout(std::size_t card) const {
  if (!orders) return false;
  const auto& seen = sample[card];
  const auto& layout = orders->layout;
  // Its own failing must not take the node's other cards out of service.
  if (seen.is_broken) return true;
  if (layout == "off") return !in_mig_mode[card] && !seen.fault;
  if (!seen.mig || seen.fault) return false;
  if (layout == "auto") return seen.mig->profiles().size() > 1;
  const auto is_right = [&](const PartitionSample& each) {
    return each.partition.profile == layout && each.partition.is_cut();
  };
  return seen.mig->names() == std::vector{layout} && !seen.cut_error && !seen.partitions.empty() &&
         std::ranges::all_of(seen.partitions, is_right);
}

bool NodeState::is_set_up() const {
  bool has_any = false;
  for (std::size_t card = 0; card < node.cards.size(); ++card) {
    if (is_taken(card) && !has_layout(card)) return false;
    has_any = has_any || is_taken(card);
  }
  return has_any;
}

bool NodeState::is_claimed(std::size_t card) const {
  const auto has_it = [&](const auto& entry) {
    const bool is_paused =
        orders && orders->claims.contains(entry.first) && orders->claims.at(entry.first).is_paused;
    return !is_paused && has_slice_of(entry.second, node.cards[card]);
  };
  return std::ranges::any_of(prepared, has_it) ||
         (orders && std::ranges::any_of(orders->claims, has_it));
}

bool NodeState::is_being_allocated(std::size_t card) const {
  return std::ranges::any_of(being_allocated, [&](const std::string& id) {
    return place_of(id, node.cards[card]).has_value();
  });
}

bool NodeState::is_held(std::size_t card) const {
  return !holders || !holders_of(card).empty() || is_being_allocated(card);
}

std::vector<Device> NodeState::devices() const {
  std::vector<Device> offered;
  if (!orders || orders->layout == "auto" || !is_set_up()) return offered;
  for (std::size_t card = 0; card < node.cards.size(); ++card) {
    const bool is_for_claims = is_claimed(card) && !is_being_allocated(card);
    // While a pod holds it, the kubelet must go on counting it, and can give it to no other.
    if (!is_taken(card) || (is_for_claims && holders_of(card).empty())) continue;
    const auto id = id_of(node.cards[card]);
    const bool is_open = !sample[card].fault && !is_for_claims &&
                         std::ranges::count(orders->closed, node.cards[card].uuid) == 0;
    if (orders->layout == "off") offered.push_back({id, card, std::nullopt, is_open});
    for (const auto& each : sample[card].partitions)
      offered.push_back(
          {fmt::format("{}/gi{}", id, each.partition.start), card, each.partition, is_open});
  }
  std::ranges::sort(offered, {}, &Device::id);
  return offered;
}

bool NodeState::can_serve(Slice& slice) const {
  const auto card = node.index_of(slice.card);
  if (!card || !orders || !is_taken(*card) || !has_layout(*card) || sample[*card].fault ||
      is_held(*card))
    return false;
  // A pod that was deleted by force may still be running.
  const auto lingers = [&](const auto& entry) {
    return !orders->claims.contains(entry.first) && has_slice_of(entry.second, node.cards[*card]);
  };
  if (std::ranges::any_of(prepared, lingers)) return false;
  if (!slice.partition) return orders->layout == "off";
  for (const auto& each : sample[*card].partitions) {
    if (each.partition.profile != slice.partition->profile ||
        each.partition.start != slice.partition->start || !each.partition.is_cut()) {
      continue;
    }
    slice.partition = each.partition;
    return true;
  }
  return false;
}

std::optional<ClaimOrder> NodeState::servable(const std::string& attempt) const {
  if (!orders || !orders->claims.contains(attempt)) return std::nullopt;
  auto order = orders->claims.at(attempt);
  if (!std::ranges::all_of(order.slices, [&](Slice& slice) { return can_serve(slice); }))
    return std::nullopt;
  return order;
}

std::map<std::string, ClaimOrder> NodeState::ready() const {
  auto found = prepared;
  if (!orders) return found;
  for (const auto& [attempt, asked] : orders->claims) {
    if (auto order = servable(attempt)) found.emplace(attempt, std::move(*order));
  }
  return found;
}

std::vector<std::string> NodeState::preferred(const std::vector<std::string>& available,
                                              const std::vector<std::string>& required,
                                              int count) const {
  auto among = devices();
  std::erase_if(among, [&](const Device& each) {
    return !each.is_open || std::ranges::count(available, each.id) == 0 ||
           std::ranges::count(required, each.id) > 0;
  });
  const auto wanted = count - std::ssize(required);
  if (wanted <= 0 || std::ssize(among) < wanted) return required;
  std::vector<int> left(node.cards.size());
  CardSet cards = 0;
  for (const auto& each : among) {
    ++left[each.card];
    cards |= only_card(each.card);
  }
  const auto linked =
      among.front().partition
          ? cards
          : best_linked(NodeIndex({node}), 0, cards, static_cast<int>(wanted)).cards;
  // Partitions fill one card before the next.
  std::ranges::stable_sort(among, {}, [&](const Device& each) {
    return std::tuple((linked & only_card(each.card)) == 0, left[each.card], each.card);
  });
  auto chosen = required;
  for (const auto& each : std::span(among).first(static_cast<std::size_t>(wanted)))
    chosen.push_back(each.id);
  return chosen;
}

std::string pod_in_cgroups(std::string_view cgroups) {
  // A static pod's has no dashes. systemd's cgroups have underscores in their place.
  constexpr std::size_t shortest = 32;
  for (auto at = cgroups.find("pod"); at != std::string_view::npos;
       at = cgroups.find("pod", at + 1)) {
    const auto rest = cgroups.substr(at + 3);
    std::string uid(rest.substr(0, rest.find_first_not_of("0123456789abcdef-_")));
    std::ranges::replace(uid, '_', '-');
    if (uid.size() >= shortest) return uid;
  }
  return "";
}

}  // namespace tranche::kube
