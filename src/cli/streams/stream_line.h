#pragma once

#include <functional>

#include "cli/parser/session.h"
#include "cli/streams/stream_output.h"
#include "launch/frames.h"

namespace tranche::cli {

/// Which command a stream leads to, and where its bytes go here.
struct Joining {
  std::string job;
  int attempt = 1;
  launch::StreamOrder order;
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
  int errors = STDERR_FILENO;
  /// Whether the job's log has the same bytes, so that what the stream has dropped is found there.
  bool is_logged = false;
  /// Whether what comes from the log, which has both outputs together, may go to `output`.
  bool takes_both_as_one = false;
  /// Whether an output that cannot be written here is closed for the command too.
  bool closes_outputs = true;
};

/// A command's stream from the caller's side. It is opened again whenever the network drops it.
class StreamLine {
 public:
  /// What the command's side says when it has been opened.
  struct Opened {
    std::uint64_t input_received = 0;
    std::uint64_t input_taken = 0;
    bool takes_input = false;
    bool has_terminal = false;
  };
  enum class Outcome : std::uint8_t { opened, interrupted, over };

  /// Its waits end when `interrupt` becomes readable. Those for a slow reader end only if
  /// `must_end` then says so. If that does not, it must have made `interrupt` unreadable.
  StreamLine(Session& session, Joining joining, int interrupt, std::function<bool()> must_end);

  /// Tries until it is open or the attempt is `over`.
  Result<Outcome> open();
  [[nodiscard]] const Opened& opened() const { return opened_; }
  launch::FrameLink& link() { return link_; }
  /// It is dead, and must be opened again.
  void drop();

  /// Takes a frame of output or of errors.
  void show(const launch::Frame& frame);
  /// Tells the command's side what has been written here, and what cannot be.
  void acknowledge();
  [[nodiscard]] int bell() const { return output_.bell(); }

  /// After `over`: shows what only the log still has.
  Result<> show_the_rest();
  /// Waits until all has been written, or for the interrupt. It fails if some could not be.
  Result<> finish();
  /// Says that this caller wants nothing more, and waits briefly for that to arrive.
  void leave();
  [[nodiscard]] bool has_no_reader() const { return has_no_reader_; }
  [[nodiscard]] bool has_lost_output() const { return has_lost_output_; }

 private:
  /// Nothing if it is worth another try.
  Result<std::optional<Outcome>> try_to_open();
  Result<std::optional<Outcome>> after_refusal(const Error& error);
  Result<std::optional<Outcome>> greet(os::Fd stream);
  Result<> show_log_up_to(std::uint64_t position);
  /// False if it was interrupted.
  bool wait_for_unwritten(std::size_t most);

  Session* session_;
  Joining it_;
  int interrupt_;
  std::function<bool()> must_end_;
  launch::FrameLink link_;
  Opened opened_;
  StreamOutput output_;
  std::uint64_t acknowledged_ = 0;
  std::size_t closed_outputs_ = 0;
  bool has_lost_output_ = false;
  bool has_no_reader_ = false;
  bool is_out_of_reach_ = false;
};

}  // namespace tranche::cli
