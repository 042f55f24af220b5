#include "simulate/openb.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "scheduler/capacity/node_index.h"

namespace tranche::simulate {

using namespace sheet;

namespace {

constexpr std::int64_t largest_amount = 1'000'000'000;
constexpr std::size_t most_models = 256;

/// A comma joins the models of a request, so none has one in its name.
std::string model_named(std::string_view text) {
  auto name = lowercase(trim(text));
  std::ranges::replace(name, ',', ' ');
  return name;
}

std::optional<std::string> models_in(std::string_view specification) {
  std::set<std::string> models;
  for (const auto model : split(specification, '|')) models.insert(model_named(model));
  if (models.empty()) return std::nullopt;
  return join({models.begin(), models.end()}, ",");
}

}  // namespace

MilliGpus Pod::demand() const {
  return MilliGpus{in_mib(request.resources.gpu_memory.value_or(card_memory))} *
         request.resources.gpus;
}

Node plain_node(std::string name, int count, const std::string& model, MilliCpus cpus,
                Bytes memory) {
  Node node{.name = std::move(name), .cpus = cpus, .memory = memory};
  for (int index = 0; index < count; ++index) {
    node.cards.push_back({.uuid = std::to_string(index),
                          .model = model,
                          .memory = card_memory,
                          .usable_memory = card_memory});
  }
  return node;
}

Result<std::vector<Node>> read_nodes(const Source& source) {
  const std::array layouts{Layout{{"sn", "cpu_milli", "memory_mib", "gpu", "model"}}};
  const auto table = TRY(Table::read(
      source, layouts, "A node list has the columns sn, cpu_milli, memory_mib, gpu and model."));
  const auto name = table.column("sn");
  const auto cpus = table.column("cpu_milli");
  const auto memory = table.column("memory_mib");
  const auto count = table.column("gpu");
  const auto model = table.column("model");
  std::vector<Node> nodes;
  std::set<std::string> names;
  std::set<std::string> models;
  for (const auto& row : table.rows()) {
    auto its_name = TRY(table.name(row, name));
    if (!names.insert(its_name).second) {
      return table.refuse(row, name, "names an earlier node too.\nGive each node its own name.");
    }
    const MilliCpus its_cpus{TRY(table.whole_number(row, cpus, 0, largest_amount))};
    const auto its_memory = mib(TRY(table.whole_number(row, memory, 0, largest_amount)));
    const auto cards = TRY(table.whole_number(row, count, 0, most_cards_in_a_node));
    const auto its_model = model_named(cards > 0 ? TRY(table.name(row, model)) : "");
    if (models.insert(its_model).second && models.size() > most_models) {
      return table.refuse(row, model, "is one model more than the 256 allowed.\nUse fewer.");
    }
    nodes.push_back(
        plain_node(std::move(its_name), static_cast<int>(cards), its_model, its_cpus, its_memory));
  }
  if (std::ranges::all_of(nodes, [](const Node& node) { return node.cards.empty(); })) {
    return fail(Code::invalid_argument, "no node of {} has a GPU.\nCheck its gpu column.",
                source.name);
  }
  return nodes;
}

Result<std::vector<Pod>> read_pods(const Source& source) {
  const std::array layouts{Layout{{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}}};
  const auto table = TRY(Table::read(source, layouts,
                                     "A pod list has the columns name, cpu_milli, memory_mib, "
                                     "num_gpu and gpu_milli, and may have gpu_spec."));
  const auto name = table.column("name");
  const auto cpus = table.column("cpu_milli");
  const auto memory = table.column("memory_mib");
  const auto count = table.column("num_gpu");
  const auto part = table.column("gpu_milli");
  const auto models = table.column("gpu_spec");
  std::vector<Pod> pods;
  for (const auto& row : table.rows()) {
    auto& request = pods.emplace_back(TRY(table.name(row, name))).request;
    request.resources.cpus = {TRY(table.whole_number(row, cpus, 0, largest_amount))};
    request.resources.memory = mib(TRY(table.whole_number(row, memory, 0, largest_amount)));
    request.resources.gpus = static_cast<int>(TRY(table.whole_number(row, count, 0, 1'000'000)));
    if (request.resources.gpus == 0 && Table::text(row, part).empty()) continue;
    const auto thousandths =
        TRY(table.whole_number(row, part, request.resources.gpus > 0 ? 1 : 0, 1000));
    if (request.resources.gpus == 0) continue;
    if (thousandths < 1000) request.resources.gpu_memory = mib(thousandths);
    request.placement.gpu_model = models_in(Table::text(row, models));
  }
  return pods;
}

}  // namespace tranche::simulate
