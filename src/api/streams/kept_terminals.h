#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/result.h"
#include "os/fd.h"

namespace tranche::api {

/// Terminals whose shells outlive a WebSocket, so that a page can be left and reloaded. One lasts
/// until its shell ends, it is closed, or its caller is signed out. Any thread may use this.
class KeptTerminals {
 public:
  KeptTerminals();
  ~KeptTerminals();
  KeptTerminals(const KeptTerminals&) = delete;
  KeptTerminals& operator=(const KeptTerminals&) = delete;

  /// A stream to the terminal of that name, which any earlier stream loses. If there is no such
  /// terminal, `start` gives the stream of a new shell. It begins with a count in four bytes, high
  /// first, and that many bytes of earlier output.
  Result<os::Fd> attach(const std::string& name, const std::function<Result<os::Fd>()>& start,
                        std::function<bool()> may_go_on);
  /// Hangs up on its shell. There may be none.
  void close(const std::string& name);

 private:
  class Relay;

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Relay>> relays_;
};

}  // namespace tranche::api
