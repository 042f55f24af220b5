#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "api/router/call.h"

namespace tranche::api {

/// Has a request that carries an Idempotency-Key act once, however often it is sent. A receipt is
/// committed with its changes, so that holds through a crash too. Any thread may use it.
class Repeats {
 public:
  using Answer = std::function<Result<http::Response>()>;
  using AnswerFrom = std::function<Result<http::Response>(const AuditRecord&)>;

  /// Fills in the key and the fingerprint of the call's audit record, if it has that header.
  static Result<> mark(Call& call, std::string_view body);

  /// Gives what `first` answers, or answered before. Where that has been forgotten, it gives what
  /// `again` makes of the receipt.
  Result<http::Response> once(const Call& call, const Answer& first, const AnswerFrom& again);

 private:
  struct Kept {
    std::string fingerprint;
    /// Absent while the request is under way.
    std::optional<http::Response> response;
  };

  void finish(const std::string& key, const Result<http::Response>& response);

  std::mutex mutex_;
  std::condition_variable finished_;
  std::map<std::string, Kept> kept_;
  /// The keys of the answers, from the oldest, with when each was given and what it takes.
  std::deque<std::tuple<std::string, Duration, std::size_t>> order_;
  std::size_t bytes_ = 0;
};

}  // namespace tranche::api
