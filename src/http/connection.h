#pragma once

// One caller's requests and their answers, within the limits of size and time.

#include <boost/asio/thread_pool.hpp>

#include "http/server.h"
#include "http/stream.h"
#include "os/concurrency_limit.h"

namespace tranche::http {

inline constexpr auto longest_transfer = std::chrono::seconds(30);
/// A worker waits for each change's commit, so this is also the most that can share one.
inline constexpr std::size_t worker_count = 48;

struct Workers {
  Handler handler;
  bool (*is_relayed)(std::string_view host) = nullptr;
  os::ConcurrencyLimit socket_bodies{"KiB of large requests", 32 << 10, 128 << 10};
  os::ConcurrencyLimit network_bodies{"KiB of large requests", 32 << 10, 128 << 10};
  asio::thread_pool pool{worker_count};
};

/// Whose limits it counts against.
inline std::string caller_of(const Request& origin) {
  return origin.peer ? std::to_string(origin.peer->uid) : origin.address;
}

/// Returns at once, and answers requests for as long as the caller stays. `origin` has what is
/// known of the caller.
void converse(Stream stream, Request origin, os::ConcurrencyLimit::Permit permit, Workers& workers);

}  // namespace tranche::http
