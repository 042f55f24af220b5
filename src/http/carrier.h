#pragma once

#include <memory>
#include <vector>

namespace tranche::http {

/// Has a connection that no longer speaks HTTP, and lives for as long as bytes can pass through it.
class Carrier {
 public:
  virtual ~Carrier() = default;

  /// Nothing more is carried, and the connection is closed.
  virtual void cut_off() = 0;

  /// It lives as long as this does.
  void keep(std::shared_ptr<void> watcher) { companions_.push_back(std::move(watcher)); }

 private:
  std::vector<std::shared_ptr<void>> companions_;
};

}  // namespace tranche::http
