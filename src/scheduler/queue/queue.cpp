#include "scheduler/queue/queue.h"

#include <algorithm>
#include <queue>

namespace tranche {
namespace {

constexpr std::size_t most_cards_named = 16;

}  // namespace

Queue::Queue(const SchedulerInput& input, Accounts& accounts, Shapes& shapes, WindowBars& bars)
    : state_(&input.state),
      cluster_(&input.cluster),
      conditions_(&input.conditions),
      accounts_(&accounts),
      shapes_(&shapes),
      bars_(&bars),
      now_(input.now) {}

void Queue::count_running(const Job& job) {
  if (job.spec.gang && !job.status.stop) ++gangs_[gang_of(job)].admitted;
  if (job.batch().task && job.batch().task->most_at_once)
    ++arrays_[job.batch().task->array.first].running;
}

Time Queue::usable_before(CardPlace card, const Option& option) const {
  const auto& condition = conditions_->cards[cluster_->number_of(card)];
  if (!condition.takes_work()) return Time::min();
  const auto bearable = option.slice == SliceKind::whole
                            ? conditions_->outside_tolerance
                            : cluster_->kinds()[option.kind].usable_memory - option.takes;
  const bool fits = option.profile != nullptr ? option.profile->fits_beside(condition.outside_slots)
                                              : condition.outside <= bearable;
  // A job that was already waiting keeps its cards, rather than lose them to a moment's use.
  return fits ? never : condition.outside_since.value_or(Time::min());
}

bool Queue::could_serve(CardPlace card, const Option& option, const Job& job) const {
  return job.spec.submitted_at < usable_before(card, option);
}

Queue::Usable Queue::usable_for(const Shape& shape) const {
  Usable usable;
  CardsUnusable unusable;
  std::optional<NodeDrained> drained;
  std::vector<Time> times;
  for (const auto& option : shape.options) {
    for (const auto node : cluster_->kinds()[option.kind].nodes) {
      if (const auto why = conditions_->drained_nodes.find(node);
          why != conditions_->drained_nodes.end()) {
        drained = {why->second};
        continue;
      }
      if (option.count == 0) return {never};
      times.clear();
      for_each_card(cluster_->cards_of(node, option.kind), [&](std::size_t card) {
        times.push_back(usable_before({node, card}, option));
        if (times.back() == never || unusable.cards.size() == most_cards_named) return;
        unusable.cards.emplace_back(card, conditions_->cards[cluster_->number_of({node, card})]);
      });
      if (std::ssize(times) < option.count) continue;
      std::ranges::sort(times, std::greater());
      usable.before = std::max(usable.before, times[static_cast<std::size_t>(option.count) - 1]);
      if (usable.before == never) return usable;
    }
  }
  usable.otherwise = drained && unusable.cards.empty() ? WaitCause(*drained) : unusable;
  return usable;
}

std::optional<WaitCause> Queue::obstacle_to(const Job& job, const Result<Shape>& shape,
                                            MemberAccount& owner) {
  if (const auto withheld = conditions_->withheld.find(job.id);
      withheld != conditions_->withheld.end()) {
    return withheld->second;
  }
  if (owner.project->project->has_removed_owner_of(job)) return OwnerRemoved{};
  if (job.status.hold) return OnHold{*job.status.hold};
  if (const auto& begin = job.batch().begin; begin && *begin > now_) {
    next_begin_ = std::min(next_begin_, *begin);
    return NotBefore{*begin};
  }
  if (!shape) return Impossible{shape.error()};
  if (const auto within = check_within_limits(job, *shape, owner, *cluster_); !within) {
    return Impossible{within.error()};
  }
  if (const auto funded = conditions_->check_funded(job); !funded)
    return Unfunded{funded.error(), conditions_->halted.contains(job.spec.project)};
  if (!conditions_->out_of_disk.empty() && job.spec.container &&
      job.spec.container->disk > Bytes{}) {
    if (const auto room = conditions_->check_has_disk_room(job.spec.project); !room)
      return OutOfDisk{room.error()};
  }
  for (const auto& dependency : job.batch().after) {
    if (state_->first_unfinished(dependency.jobs) != nullptr) return AfterOthers{dependency};
  }
  return obstacle_on_cards(job, *shape);
}

std::optional<WaitCause> Queue::obstacle_on_cards(const Job& job, const Shape& shape) {
  if (usable_.size() <= shape.cards_id) usable_.resize(shape.cards_id + 1);
  auto& usable = usable_[shape.cards_id];
  if (!usable) usable = usable_for(shape);
  auto window = bars_->obstacle_to(job, shape);
  // A planned drain makes cards unusable too, but is known to end.
  if (job.spec.submitted_at >= usable->before && !(window && window->project.empty()))
    return usable->otherwise;
  if (window) return std::move(*window);

  if (!job.batch().task || !job.batch().task->most_at_once) return std::nullopt;
  auto& array = arrays_[job.batch().task->array.first];
  if (array.running + array.ready >= *job.batch().task->most_at_once) {
    return ArrayFull{array.running, *job.batch().task->most_at_once};
  }
  ++array.ready;
  return std::nullopt;
}

void Queue::add(const Job& job) {
  const auto& shape = shapes_->of(job.spec.request);
  auto& owner = accounts_->owner_of(job);
  auto* gang = job.spec.gang ? &gangs_[gang_of(job)] : nullptr;
  if (job.spec.gang) gang->size = std::max(gang->size, job.spec.gang->size);
  if (auto obstacle = obstacle_to(job, shape, owner)) {
    held_back_.push_back({job.id, std::move(*obstacle)});
    if (gang != nullptr) ++gang->held_back;
    return;
  }
  if (gang == nullptr || gang->ready.empty()) owner.waiting.emplace_back(&job, &*shape);
  if (gang != nullptr)
    gang->ready.push_back({&job, &*shape, &owner, ticket_of(job), shape->least_cost});
}

void Queue::close_gangs() {
  for (const auto& [key, gang] : gangs_) {
    const auto present = gang.admitted + gang.held_back + std::ssize(gang.ready);
    if (gang.ready.empty() || (present >= gang.size && gang.held_back == 0)) continue;
    const auto* first = gang.ready.front().job;
    const auto name = first->spec.gang.value_or(Gang{}).name;
    const auto why =
        present < gang.size
            ? Withheld{fmt::format("group \"{}\" has {} of its {} pods.", name, present, gang.size),
                       "the rest have been created"}
            : Withheld{fmt::format("{} of the pods of group \"{}\" cannot start yet.",
                                   gang.held_back, name),
                       "they can all start"};
    for (const auto& waiter : gang.ready) held_back_.push_back({waiter.job->id, why});
    std::erase_if(gang.ready.front().owner->waiting,
                  [&](const auto& each) { return each.first == first; });
  }
}

std::optional<Waiter> Queue::waiter_for(const Job& sample) {
  const auto& shape = shapes_->of(sample.spec.request);
  if (!shape) return std::nullopt;
  return Waiter{&sample, &*shape, &accounts_->owner_of(sample), sample.id,
                shape->least_cost * (sample.spec.gang ? sample.spec.gang->size : 1)};
}

void Queue::add(const Backlog& backlog) {
  std::optional<Waiter> least;
  for (const auto* sample : backlog.samples) {
    const auto waiter = waiter_for(*sample);
    if (waiter && (!least || waiter->cost < least->cost)) least = waiter;
  }
  if (!least) return;
  least->ticket = backlog.first;
  least->backlog = &backlog;
  least->owner->project->wanted += backlog.cost;
  backlogs_[least->owner] = *least;
}

Waiter Queue::with_its_gang(const Job& job, const Shape& shape, MemberAccount& owner) const {
  Waiter waiter{.job = &job, .shape = &shape, .owner = &owner, .cost = shape.least_cost};
  if (!job.spec.gang) return waiter;
  waiter.gang = &gangs_.at(gang_of(job)).ready;
  waiter.cost = {};
  for (const auto& each : *waiter.gang) waiter.cost += each.cost;
  return waiter;
}

/// A job that its owner's limit, or that on `firm` jobs, will stop is no demand of its project's.
std::vector<Waiter> Queue::order_of(MemberAccount& member, MilliGpus& firm) {
  auto by_priority = member.waiting;
  const auto priority = [](const auto& each) { return each.first->policy().priority; };
  if (!std::ranges::is_sorted(by_priority, std::greater(), priority)) {
    std::ranges::stable_sort(by_priority, std::greater(), priority);
  }
  std::vector<Waiter> order;
  order.reserve(by_priority.size());
  auto own = member.meter;
  auto firm_meter = member.project->firm;
  const auto brought = [](const auto& each) { return ticket_of(*each.first); };
  if (!std::ranges::is_sorted(member.waiting, {}, brought))
    std::ranges::sort(member.waiting, {}, brought);
  auto ticket = member.waiting.begin();
  for (const auto& [job, shape] : by_priority) {
    auto waiter = with_its_gang(*job, *shape, member);
    const auto cost = waiter.cost;
    const auto hold_back = [&](const Meter& meter) {
      for (const auto& each : waiter.gang != nullptr ? *waiter.gang : std::vector{waiter})
        held_back_.push_back({each.job->id, meter.refusal(cost)});
    };
    const bool is_firm = !job->policy().preemptible;
    firm_meter.promised = firm;
    if (!own.admits(cost, never)) {
      hold_back(own);
    } else if (is_firm && !firm_meter.admits(cost, never)) {
      hold_back(firm_meter);
      firm += cost;
      continue;
    } else {
      waiter.ticket = brought(*ticket++);
      order.push_back(waiter);
      member.project->wanted += cost;
      if (is_firm) firm += cost;
    }
    own.promised += cost;
  }
  if (const auto rest = backlogs_.find(&member); rest != backlogs_.end())
    order.push_back(rest->second);
  return order;
}

std::vector<Waiter> Queue::order_of(Account& account) {
  struct Line {
    std::vector<Waiter> jobs;
    std::size_t next = 0;
    MilliGpus would_hold;
  };
  std::vector<Line> lines;
  MilliGpus firm;
  for (auto& [uid, member] : account.members) {
    auto jobs = order_of(member, firm);
    if (!jobs.empty()) lines.push_back({std::move(jobs), 0, member.meter.staying()});
  }
  if (lines.size() == 1) return std::move(lines.front().jobs);

  const auto later = [](const Line* one, const Line* other) {
    return std::pair(one->would_hold, one->jobs[one->next].ticket) >
           std::pair(other->would_hold, other->jobs[other->next].ticket);
  };
  std::priority_queue<Line*, std::vector<Line*>, decltype(later)> turns(later);
  for (auto& line : lines) turns.push(&line);
  std::vector<Waiter> order;
  while (!turns.empty()) {
    auto* line = turns.top();
    turns.pop();
    line->would_hold += order.emplace_back(line->jobs[line->next++]).cost;
    if (line->next < line->jobs.size()) turns.push(line);
  }
  return order;
}

}  // namespace tranche
