#include "http/stream.h"

#include <array>

#include <boost/asio/steady_timer.hpp>

namespace tranche::http {

struct Stream::State {
  Executor executor;
  std::unique_ptr<Transport> transport;
  asio::steady_timer deadline{executor};
  std::string outgoing;
};

Stream::Stream(const Executor& executor, std::unique_ptr<Transport> transport)
    : state_(new State{executor, std::move(transport)}) {}

Executor Stream::get_executor() const {
  return state_->executor;
}

Transport& Stream::transport() {
  return *state_->transport;
}

std::string& Stream::outgoing() {
  return state_->outgoing;
}

void Stream::expire_after(std::chrono::seconds time) {
  state_->deadline.expires_after(time);
  state_->deadline.async_wait([weak = std::weak_ptr(state_)](ErrorCode /*cancelled*/) {
    // By the clock, since a wait that is already over cannot be cancelled.
    if (const auto state = weak.lock();
        state && state->deadline.expiry() <= std::chrono::steady_clock::now())
      state->transport->close();
  });
}

void Stream::expire_never() {
  state_->deadline.expires_at(std::chrono::steady_clock::time_point::max());
}

void Stream::hang_up(Transport::Done done) {
  end_output();
  expire_after(std::chrono::seconds(2));
  drain(std::move(done));
}

// NOLINTNEXTLINE(misc-no-recursion): it starts the next read and returns.
void Stream::drain(Transport::Done done) {
  thread_local std::array<char, 16'384> discarded;
  transport().read_some(asio::buffer(discarded), [self = *this, done = std::move(done)](
                                                     ErrorCode ended, std::size_t) mutable {
    if (!ended) {
      self.drain(std::move(done));
      return;
    }
    self.close();
    done({}, 0);
  });
}

}  // namespace tranche::http
