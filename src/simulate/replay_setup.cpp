#include "simulate/replay_setup.h"

#include <algorithm>

#include "simulate/openb.h"

namespace tranche::simulate {
namespace {

int whole_cards_of(const TracedJob& job) {
  return static_cast<int>((job.gpus.count + 999) / 1000);
}

}  // namespace

NodeIndex cluster_of(const ReplaySetup& setup) {
  std::vector<Node> nodes;
  for (int left = setup.gpus; left > 0; left -= setup.gpus_in_a_node) {
    const int cards = std::min(left, setup.gpus_in_a_node);
    auto& node = nodes.emplace_back(plain_node(std::to_string(nodes.size()), cards, "gpu",
                                               setup.cpus_of_a_card * cards,
                                               setup.host_memory_of_a_card * cards));
    for (auto& card : node.cards) card.usable_memory = card.memory = setup.card_memory;
  }
  return NodeIndex(std::move(nodes));
}

int nodes_for(const TracedJob& job, const ReplaySetup& setup) {
  const int cards = whole_cards_of(job);
  return std::clamp(job.nodes, (cards + setup.widest() - 1) / setup.widest(), cards);
}

bool can_be_paused(const TracedJob& job, const ReplaySetup& setup) {
  return nodes_for(job, setup) == 1 && whole_cards_of(job) <= setup.most_cards_paused;
}

Request request_of(const TracedJob& job, int part, const ReplaySetup& setup) {
  const int cards = whole_cards_of(job);
  const int parts = nodes_for(job, setup);
  Request request{.resources = {.gpus = cards / parts + (part < cards % parts ? 1 : 0)},
                  .policy = {.time_limit = job.time_limit, .grace = {}}};
  auto& asked = request.resources;
  // A job that cannot be paused, and saves its own work, says so.
  request.policy.may_pause = can_be_paused(job, setup) || !setup.checkpoint_every;
  if (job.gpus < gpus(1)) asked.gpu_memory = setup.card_memory * job.gpus.count / 1000;
  if (job.cpus)
    asked.cpus = std::clamp(*job.cpus / parts, MilliCpus{1}, setup.cpus_of_a_card * setup.widest());
  if (job.memory) {
    asked.memory = std::min(std::max(*job.memory / parts, least_job_memory),
                            setup.host_memory_of_a_card * setup.widest());
  }
  return request;
}

}  // namespace tranche::simulate
