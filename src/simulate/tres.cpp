#include "simulate/tres.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace tranche::simulate {
namespace {

/// Slurm's count for a whole card, unless a site has set another.
constexpr std::int64_t mps_of_a_card = 100;
constexpr std::int64_t sevenths_of_a_card = 7;
constexpr std::int64_t highest_count = 10'000'000;

/// Of one name. The typed counts, as in "gpu:a100=2", are parts of the plain one.
struct Count {
  std::optional<std::int64_t> plain;
  std::int64_t typed = 0;
  std::string_view type;

  [[nodiscard]] std::int64_t all() const { return plain.value_or(typed); }
};

/// The 3 of "a100_3g.20gb". Absent for a type that is no partition.
std::optional<std::int64_t> sevenths_in(std::string_view type) {
  const auto mark = type.find("g.");
  if (mark == std::string_view::npos || mark == 0) return std::nullopt;
  return parse_integer<std::int64_t>(type.substr(mark - 1, 1));
}

/// More than one card's worth is of whole cards.
MilliGpus part_of_a_card(std::int64_t count, std::int64_t of_a_card) {
  return count < of_a_card ? std::max(gpus(count) / of_a_card, MilliGpus{count > 0 ? 1 : 0})
                           : gpus((count + of_a_card - 1) / of_a_card);
}

Failure unreadable(std::string_view what, std::string_view example) {
  return fail(Code::invalid_argument, "has no {} that can be read.\nWrite it like {}.", what,
              example);
}

Result<> read_item(std::string_view item, std::map<std::string_view, Count>& counts, Tres& tres) {
  if (item.starts_with("gres/") || item.starts_with("gres:")) item.remove_prefix(5);
  const auto name = item.substr(0, item.find_first_of("=:"));
  const auto mark = item.find_last_of("=:");
  if (mark == std::string_view::npos) return {};
  const std::string value(item.substr(mark + 1));
  if (name == "mem") {
    // With no unit, Slurm means MiB.
    const auto size = parse_size(parse_integer<std::int64_t>(value) ? value + "M" : value);
    if (!size) return unreadable("size of memory", "mem=64G");
    tres.memory = *size;
  }
  const auto known = counts.find(name);
  if (known == counts.end()) return {};
  const auto count = parse_integer<std::int64_t>(value);
  if (!count || *count < 0 || *count > (name == "cpu" ? highest_count : most_gpus_of_a_job)) {
    return name == "cpu" || name == "node" ? unreadable("count of CPUs or nodes", "cpu=8,node=1")
                                           : unreadable("count of GPUs", "gres/gpu=2");
  }
  if (mark == name.size()) {
    known->second.plain = count;
  } else {
    known->second.typed += *count;
    known->second.type = item.substr(0, mark);
  }
  return {};
}

}  // namespace

Result<Tres> read_tres(std::string_view list, std::optional<int> shards_of_a_card) {
  const auto text = lowercase(list);
  Tres tres;
  std::map<std::string_view, Count> counts{
      {"cpu", {}}, {"node", {}}, {"gpu", {}}, {"mps", {}}, {"shard", {}}};
  for (const auto item : split(text, ',')) TRY(read_item(trim(item), counts, tres));
  const auto& cards = counts.at("gpu");
  if (cards.all() > most_gpus_of_a_job) return unreadable("count of GPUs", "gres/gpu=2");
  tres.gpus = part_of_a_card(cards.all() * sevenths_in(cards.type).value_or(sevenths_of_a_card),
                             sevenths_of_a_card);
  if (tres.gpus == MilliGpus{}) tres.gpus = part_of_a_card(counts.at("mps").all(), mps_of_a_card);
  if (const auto shards = counts.at("shard").all(); shards > 0 && tres.gpus == MilliGpus{}) {
    tres.has_unknown_shards = !shards_of_a_card;
    if (shards_of_a_card) tres.gpus = part_of_a_card(shards, *shards_of_a_card);
  }
  if (const auto count = counts.at("cpu").plain) tres.cpus = cpus(*count);
  tres.nodes = static_cast<int>(std::max<std::int64_t>(counts.at("node").all(), 1));
  return tres;
}

}  // namespace tranche::simulate
