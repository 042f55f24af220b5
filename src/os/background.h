#pragma once

#include <future>
#include <memory>
#include <thread>

#include "os/fd.h"

namespace tranche::os {

/// Runs `work` on a new thread, which is never joined, so `work` must own all that it uses. The
/// thread ends with it, so it may change its namespaces and its identity. `done` may be null, and
/// is rung once the future is ready.
template <typename Work>
auto in_background(Work work, std::shared_ptr<const Bell> done = nullptr) {
  std::packaged_task<std::invoke_result_t<Work>()> task(std::move(work));
  auto future = task.get_future();
  std::thread([task = std::move(task), done = std::move(done)]() mutable {
    task();
    if (done) done->ring();
  }).detach();
  return future;
}

template <typename Future>
bool is_ready(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace tranche::os
