#pragma once

#include "control/round/controller.h"
#include "control/round/draft.h"
#include "tests/simulation/auditor.h"

namespace tranche::simulation {

/// People who send the real commands, at random.
class Callers {
 public:
  Callers(Dice& dice, Auditor& auditor) : dice_(&dice), auditor_(&auditor) {}

  /// Records one command's changes, unless it is refused.
  /// From then on there are only a few jobs, of whole cards, and quotas that change. In a crowd
  /// hardly any job is within its guarantee.
  void keep_to_quotas() { keeps_to_quotas_ = true; }
  void send_one(control::Controller& controller, Time now);
  /// Ends or gives up everything.
  void go_home(control::Controller& controller, Time now);
  /// Call it after each round, or each crash. Only a round that succeeded is acknowledged.
  void hear(bool is_acknowledged);

 private:
  Result<> submit(control::Controller& controller, Time now);
  Result<> change_a_job(control::Controller& controller, Time now);
  Result<> administer(control::Controller& controller, Time now);
  Result<> grant(control::Controller& controller, Time now);
  Result<> set_a_budget(control::Controller& controller);
  Result<> plan_a_window(control::Controller& controller, Time now);
  Result<> use_gpus(control::Draft& draft);
  Result<> use_instances(control::Draft& draft);
  Request any_request();
  Caller anybody();
  std::string any_project();
  void expect(std::string subject, std::string what, std::function<bool(const State&)> is_kept);
  void give_up(const std::string& subject);

  Dice* dice_;
  bool keeps_to_quotas_ = false;
  Auditor* auditor_;
  int grants_ = 0;
  int reservations_ = 0;
  /// By subject: what will have been promised if this round is acknowledged.
  std::map<std::string, Auditor::Promise> awaited_;
};

}  // namespace tranche::simulation
