#pragma once

#include <cstdint>

#include "os/fd.h"

namespace tranche::cli {

/// A TCP port of this machine's loopback that admits only this user, since every user can reach it.
class OwnPort {
 public:
  /// 0 is any that is free. `advice` ends the error for one that is not.
  static Result<OwnPort> listen(std::uint16_t number, std::string_view advice);

  [[nodiscard]] std::uint16_t number() const { return number_; }
  [[nodiscard]] int fd() const { return listener_.get(); }
  /// Waits for a connection. Empty for one that was somebody else's.
  [[nodiscard]] Result<os::Fd> accept() const;

 private:
  os::Fd listener_;
  std::uint16_t number_ = 0;
};

}  // namespace tranche::cli
