#include "programs/pause/step.h"

#include <thread>

#include "programs/pause/checkpoint.h"
#include "programs/pause/move.h"

namespace tranche::pausing {
namespace {

using namespace std::chrono_literals;
using local::Bundle;
using local::PauseOrder;

void freeze(const Bundle& bundle) {
  bundle.set_frozen(true);
  const auto group = bundle.cgroup();
  // A process that is stuck in the kernel stops when it comes out, and does no harm meanwhile.
  for (int waited = 0; group && !group->is_frozen() && waited < 200; ++waited)
    std::this_thread::sleep_for(5ms);
}

Result<> move_out(const Bundle& bundle, const PauseOrder& order) {
  if (const local::PauseFiles files(bundle); !files.cards()) TRY(files.record_cards(order.cards));
  if (order.cuda_library.empty()) return {};
  if (const auto group = bundle.cgroup()) TRY(group->limit_memory(order.raised_limit));
  return run_watched(2 * order.lock_timeout,
                     [&](Deadline& deadline) { return checkpoint_all(bundle, order, deadline); });
}

/// A job that has just begun may start CUDA between the look at its processes and the freeze.
Result<> move_out_and_freeze(const Bundle& bundle, const PauseOrder& order) {
  constexpr int most_looks = 3;
  for (int look = 1;; ++look) {
    TRY(move_out(bundle, order));
    freeze(bundle);
    if (look == most_looks || !may_have_just_started_cuda(bundle, order)) return {};
    bundle.set_frozen(false);
  }
}

/// Never under what it has, which would kill it. The driver may be slow to free its copy.
void lower_memory_limit(const Bundle& bundle, const PauseOrder& order) {
  const auto group = bundle.cgroup();
  if (!group) return;
  for (int waited = 0; group->memory_in_use() > order.usual_limit && waited < 100; ++waited)
    std::this_thread::sleep_for(20ms);
  const auto in_use = group->memory_in_use();
  (void)group->limit_memory(in_use <= order.usual_limit
                                ? order.usual_limit
                                : std::min(in_use * 9 / 8, order.raised_limit));
}

Result<> move_back(const Bundle& bundle, const PauseOrder& order) {
  const local::PauseFiles files(bundle);
  const auto before = files.cards().value_or(order.cards);
  const bool moves =
      !before.uuids.empty() && before.uuids.size() == order.cards.uuids.size() &&
      (before.uuids != order.cards.uuids || before.nodes.size() > order.cards.nodes.size());
  if (moves) {
    TRY(run_watched(2 * order.lock_timeout, [&](Deadline& /*deadline*/) {
      return change_cards(bundle, before, order.cards);
    }));
  }
  const auto pairs = moves ? pairs_for(before, order.cards) : std::vector<cuda::CardPair>();
  TRY(run_watched(2 * order.lock_timeout,
                  [&](Deadline& deadline) { return restore_all(bundle, order, pairs, deadline); }));
  if (moves) TRY(files.record_cards(order.cards));
  if (!order.cuda_library.empty()) lower_memory_limit(bundle, order);
  return {};
}

PauseEnd end_of_step(const Bundle& bundle, const PauseOrder& order) {
  // The driver does its work on a thread of each process, so none may be frozen.
  bundle.set_frozen(false);
  if (order.resumes) {
    const auto back = move_back(bundle, order);
    return back ? PauseEnd{} : PauseEnd{PauseEnd::Kind::stuck, back.error().message};
  }
  const auto out = move_out_and_freeze(bundle, order);
  if (out) return {};
  const auto back = move_back(bundle, order);
  if (back) return {PauseEnd::Kind::undone, out.error().message};
  return {PauseEnd::Kind::stuck, fmt::format("{}, and that could not be undone: {}",
                                             out.error().message, back.error().message)};
}

}  // namespace

Result<> take_step(const Bundle& bundle) {
  const local::PauseFiles files(bundle);
  const auto order = files.order();
  if (!order) return fail(Code::invalid_state, "{} has no order", bundle.attempt());
  const auto freezer = TRY(files.lock_freezer(true));
  const auto end = end_of_step(bundle, *order);
  if (end.kind == (order->resumes ? PauseEnd::Kind::done : PauseEnd::Kind::undone))
    files.withdraw_order();
  return files.record_end(order->number, end);
}

}  // namespace tranche::pausing
