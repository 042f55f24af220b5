#pragma once

#include <string>

namespace tranche {

/// What the standard streams of a caller on another machine are, so that a command's are made
/// alike.
struct StreamShape {
  /// Input and output are both a terminal, so the command gets one of its own.
  bool interactive = false;
  bool output_is_terminal = false;
  bool errors_are_terminal = false;
  /// Both outputs go to one place, so their order is kept.
  bool merged = false;
  int rows = 24;
  int columns = 80;
  /// The caller's TERM. May be empty.
  std::string term;
};

}  // namespace tranche
