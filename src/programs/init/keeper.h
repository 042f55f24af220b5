#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "launch/frames.h"
#include "os/files.h"

namespace tranche::init {

/// Serves one command's stream, on a thread of its own, to one caller at a time. It keeps what a
/// caller has not yet taken, so that one whose network drops can come back and lose nothing.
class StreamKeeper {
 public:
  /// What its caller's absence means.
  enum class Role : std::uint8_t {
    /// Nothing: a job that was detached, or whose caller has handed over descriptors.
    optional,
    /// It waits for them a while, and then goes on alone: a job that was run from afar.
    awaited,
    /// It waits for them a while, and then hangs up: an `exec`.
    needed,
  };

  /// Hands a caller, whose `open` has been read, to the keeper of the session that they name.
  /// False if there is none.
  static bool hand_over(const launch::StreamOrder& order, int stream);

  /// It starts no thread yet. `session` is empty for the job's own command.
  StreamKeeper(const std::string& session, Role role);
  ~StreamKeeper();
  StreamKeeper(const StreamKeeper&) = delete;
  StreamKeeper& operator=(const StreamKeeper&) = delete;

  /// `command` leads its process group. `input` is a pipe or its terminal's master, or is empty.
  void start(pid_t command, os::Fd input);

  /// Waits while the caller is a window behind. False once they have closed that output.
  bool put(launch::Frame::Kind output, std::string_view bytes);
  void note_stop();
  /// The command's pid may be another's from now on, and nothing else answers at `door`, which may
  /// be -1.
  void note_exit(int door);
  /// Returns once the caller has had all the output and the status, or has been given up on.
  void finish(int status, bool was_told);

  /// When a caller last sent SIGHUP, by the machine's uptime.
  [[nodiscard]] std::optional<std::chrono::milliseconds> hung_up_at();

 private:
  using Clock = std::chrono::steady_clock;

  struct Chunk {
    launch::Frame::Kind output;
    std::string bytes;
  };

  void run();
  void wait(std::unique_lock<std::mutex>& locked);
  void accept_caller();
  void admit(const launch::StreamOrder& order, os::Fd stream);
  void hear();
  void obey(const launch::Frame& frame);
  void signal_command(int signal);
  void lose_caller();
  void give_up_on_caller();
  void forget_up_to(std::uint64_t position);
  void send_output();
  void write_input();
  [[nodiscard]] std::uint64_t input_read() const;
  [[nodiscard]] bool keeps_output() const { return link_ || back_by_; }

  os::Path path_;
  os::Fd listener_;
  Role role_;
  pid_t command_ = 0;
  os::Bell bell_;

  // The mutex guards all of the rest.
  std::mutex mutex_;
  std::condition_variable has_room_;
  launch::FrameLink link_;
  std::string caller_;
  Clock::time_point heard_at_;
  /// While a caller is away, when they are given up on.
  std::optional<Clock::time_point> back_by_;
  std::optional<std::chrono::milliseconds> hung_up_at_;

  // Positions count the bytes of both outputs together, as the log does.
  std::deque<Chunk> backlog_;
  std::uint64_t backlog_at_ = 0;
  std::uint64_t produced_ = 0;
  /// How many of the backlog's chunks this caller has been sent.
  std::size_t chunks_sent_ = 0;
  std::set<launch::Frame::Kind> closed_;

  os::Fd input_;
  std::string unwritten_;
  std::uint64_t input_received_ = 0;
  std::uint64_t input_written_ = 0;
  bool input_has_ended_ = false;
  /// Until the command has emptied its pipe once.
  bool is_at_first_input_ = false;

  bool has_exited_ = false;
  int door_ = -1;
  /// The payload of `exited`, once all the output is in.
  std::optional<std::string> ending_;
  bool has_sent_ending_ = false;
  std::chrono::seconds last_wait_{};
  std::thread thread_;
};

}  // namespace tranche::init
