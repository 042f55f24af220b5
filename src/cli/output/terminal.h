#pragma once

#include <termios.h>

#include <optional>
#include <string>

#include "os/fd.h"

namespace tranche::cli {

/// Whether standard input is a terminal that this process may read without being stopped.
bool is_in_foreground();

/// Changes the settings of standard input for as long as it lives, if that is a terminal.
class TerminalMode {
 public:
  /// `change` is such as `cfmakeraw`.
  explicit TerminalMode(void (*change)(termios*));
  ~TerminalMode() { undo(); }
  TerminalMode(const TerminalMode&) = delete;
  TerminalMode& operator=(const TerminalMode&) = delete;

  /// It does nothing in the background, where the settings are another program's.
  void undo() const;
  void redo() const;

 private:
  termios before_{};
  termios changed_{};
};

/// Joins the caller's keyboard to a job's terminal, for as long as it lives. Output goes the other
/// way without it.
class Keyboard {
 public:
  explicit Keyboard(os::Fd master) : master_(std::move(master)) {}

  /// Makes the caller's terminal raw, so that the job's decides what each key means. It does
  /// nothing in the background.
  void take();
  void let_go() { raw_.reset(); }
  [[nodiscard]] bool is_taken() const { return raw_.has_value(); }

  /// Whether there are keys that the job's terminal has had no room for.
  [[nodiscard]] bool is_behind() const { return !unsent_.empty(); }
  /// Passes on those, or else what has been typed. It must be known not to block. Returns whether
  /// Ctrl-C has just been typed.
  bool relay();
  /// Whether a key has been passed on that the job's terminal turns into SIGINT.
  [[nodiscard]] bool saw_ctrl_c() const { return saw_ctrl_c_; }
  void copy_size() const;
  [[nodiscard]] int master() const { return master_.get(); }

 private:
  os::Fd master_;
  std::optional<TerminalMode> raw_;
  std::string unsent_;
  bool hung_up_ = false;
  bool saw_ctrl_c_ = false;
};

}  // namespace tranche::cli
