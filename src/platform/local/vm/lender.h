#pragma once

#include "device/loan.h"
#include "model/jobs/job.h"

namespace tranche::local {

/// Moves devices between the host and VMs. Its calls may take seconds, are safe to repeat, and may
/// be made from any thread.
class Lender {
 public:
  virtual ~Lender() = default;

  /// For a VM's run. After a failure too, `take_back` must follow.
  virtual Result<device::Loan> lend(const Job& job) = 0;
  /// Call it once the run's processes are gone. A card that does not come back is out of service by
  /// the time that it returns.
  virtual void take_back(const std::string& attempt) = 0;
};

}  // namespace tranche::local
