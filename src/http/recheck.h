#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

namespace tranche::http {

/// Asks again and again, for as long as it is kept, whether a connection's caller may go on.
// NOLINTBEGIN(misc-no-recursion): each step starts the next and returns.
class Recheck : public std::enable_shared_from_this<Recheck> {
 public:
  /// `may_go_on` runs in `pool`, since it may block. `cut_off` runs on `executor`.
  Recheck(const boost::asio::any_io_executor& executor, boost::asio::thread_pool& pool,
          std::function<bool()> may_go_on, std::function<void()> cut_off)
      : timer_(executor),
        pool_(&pool),
        may_go_on_(std::move(may_go_on)),
        cut_off_(std::move(cut_off)) {}

  void start() {
    timer_.expires_after(interval);
    timer_.async_wait([weak = weak_from_this()](boost::system::error_code /*cancelled*/) {
      if (const auto self = weak.lock()) self->ask();
    });
  }

 private:
  static constexpr std::chrono::seconds interval{2};

  void ask() {
    post(*pool_, [weak = weak_from_this(), executor = timer_.get_executor(), asked = may_go_on_] {
      post(executor, [weak, may_go_on = asked()] {
        if (const auto self = weak.lock()) may_go_on ? self->start() : self->cut_off_();
      });
    });
  }

  boost::asio::steady_timer timer_;
  boost::asio::thread_pool* pool_;
  std::function<bool()> may_go_on_;
  std::function<void()> cut_off_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace tranche::http
