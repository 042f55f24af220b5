#include "programs/init/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "launch/paths.h"
#include "os/clock.h"
#include "os/unix_socket.h"
#include "programs/init/door.h"

namespace tranche::init {
namespace {

using namespace std::chrono_literals;
using launch::Frame;

/// Callers send a `ping` every few seconds, so a connection that is silent for that long is dead.
constexpr auto longest_silence = 60s;
constexpr auto longest_absence = 5min;
/// After the command's end, since its cards are held meanwhile.
constexpr auto longest_last_wait = 60s;
constexpr auto last_wait_if_told = 2s;
/// While a caller is away. Beyond it, the command waits as for any slow reader.
constexpr std::size_t largest_backlog = std::size_t{16} << 20U;

/// A StreamOrder, less what only a new session needs.
struct Arrival {
  std::array<char, 64> caller{};
  bool resumes = false;
  std::uint64_t received = 0;
};

os::Path socket_of(const std::string& session) {
  return os::Path(launch::sessions_folder) / ("stream-" + session);
}

}  // namespace

bool StreamKeeper::hand_over(const launch::StreamOrder& order, int stream) {
  Arrival arrival{.resumes = order.resumes, .received = order.received};
  order.caller.copy(arrival.caller.data(), arrival.caller.size() - 1);
  const auto socket = os::connect_to(socket_of(order.session), SOCK_SEQPACKET);
  return socket &&
         os::send_packet(socket->get(), std::as_bytes(std::span(&arrival, 1)), std::array{stream});
}

StreamKeeper::StreamKeeper(const std::string& session, Role role)
    : path_(socket_of(session)),
      listener_(os::listen_at(path_, SOCK_SEQPACKET, 0600).value_or(os::Fd())),
      role_(role) {
  if (role != Role::optional) back_by_ = Clock::now() + longest_absence;
}

StreamKeeper::~StreamKeeper() {
  unlink(path_.c_str());
  // Only after a failure, with which the program ends.
  if (thread_.joinable()) finish(launch::own_failure_status, true);
}

void StreamKeeper::admit(const launch::StreamOrder& order, os::Fd stream) {
  launch::FrameLink arriving(std::move(stream));
  constexpr auto taken_over = "another `tranche attach` has joined it.";
  if (order.resumes && !caller_.empty() && order.caller != caller_) {
    arriving.send(Frame::Kind::refused, taken_over);
    return;
  }
  if (order.caller != caller_) {
    link_.send(Frame::Kind::refused, taken_over);
    closed_.clear();
  }
  link_ = std::move(arriving);
  caller_ = order.caller;
  heard_at_ = Clock::now();
  back_by_.reset();
  has_sent_ending_ = false;
  forget_up_to(order.received);
  chunks_sent_ = 0;
  link_.send(Frame::Kind::opened, fmt::format("{} {} {} {}", backlog_at_, input_received_,
                                              is_at_first_input_ ? 0 : input_written_,
                                              !input_ ? 0 : 1 + isatty(input_.get())));
}

void StreamKeeper::start(pid_t command, os::Fd input) {
  command_ = command;
  input_ = std::move(input);
  fcntl(input_.get(), F_SETFL, O_NONBLOCK);
  // A pipe of one page is writable only while it is empty, which shows when it has been read.
  is_at_first_input_ = fcntl(input_.get(), F_SETPIPE_SZ, launch::first_input) > 0;
  thread_ = std::thread([this] { run(); });
}

bool StreamKeeper::put(Frame::Kind output, std::string_view bytes) {
  std::unique_lock locked(mutex_);
  has_room_.wait(locked, [&] {
    return produced_ - backlog_at_ < (link_ ? launch::stream_window : largest_backlog);
  });
  if (closed_.contains(output)) return false;
  produced_ += bytes.size();
  if (!keeps_output()) {
    backlog_at_ = produced_;
    return true;
  }
  // Or a program that writes a byte at a time would cost far more than the backlog counts.
  if (chunks_sent_ < backlog_.size() && backlog_.back().output == output &&
      backlog_.back().bytes.size() + bytes.size() <= launch::largest_data) {
    backlog_.back().bytes += bytes;
  } else {
    backlog_.push_back({output, std::string(bytes)});
  }
  const bool was_behind = link_.is_behind();
  send_output();
  if (!was_behind && link_.is_behind()) bell_.ring();
  return true;
}

void StreamKeeper::note_stop() {
  const std::scoped_lock locked(mutex_);
  link_.send(Frame::Kind::stopped);
  bell_.ring();
}

void StreamKeeper::note_exit(int door) {
  const std::scoped_lock locked(mutex_);
  has_exited_ = true;
  door_ = door;
  bell_.ring();
}

void StreamKeeper::finish(int status, bool was_told) {
  {
    const std::scoped_lock locked(mutex_);
    ending_ = fmt::format("{} {} {}", status, was_told ? 1 : 0, input_read());
    last_wait_ = was_told ? last_wait_if_told : longest_last_wait;
    if (back_by_) back_by_ = std::min(*back_by_, Clock::now() + last_wait_);
  }
  bell_.ring();
  thread_.join();
}

std::optional<std::chrono::milliseconds> StreamKeeper::hung_up_at() {
  const std::scoped_lock locked(mutex_);
  return hung_up_at_;
}

void StreamKeeper::run() {
  std::unique_lock locked(mutex_);
  while (true) {
    if (back_by_ && Clock::now() >= *back_by_) give_up_on_caller();
    write_input();
    send_output();
    // The server knows a job's status, so one that wrote nothing need wait for nobody.
    if (ending_ && !link_ && (!back_by_ || (backlog_.empty() && role_ != Role::needed))) return;
    wait(locked);
    has_room_.notify_all();
  }
}

void StreamKeeper::wait(std::unique_lock<std::mutex>& locked) {
  const bool watches_input = !unwritten_.empty() || (is_at_first_input_ && input_written_ > 0);
  std::array<pollfd, 5> ready{{{bell_.fd(), POLLIN, 0},
                               {link_.fd(), link_.events(), 0},
                               {listener_.get(), POLLIN, 0},
                               {watches_input ? input_.get() : -1, POLLOUT, 0},
                               {door_, POLLIN, 0}}};
  const int timeout_ms = keeps_output() ? 1000 : -1;
  locked.unlock();
  poll(ready.data(), ready.size(), timeout_ms);
  locked.lock();
  if (ready[0].revents != 0) bell_.quiet();
  if (ready[1].revents != 0) hear();
  if (link_ && Clock::now() - heard_at_ > longest_silence) lose_caller();
  if (ready[2].revents != 0) accept_caller();
  if (ready[4].revents != 0) admit_caller(door_, rejoin_argument);
  if ((ready[3].revents & (POLLERR | POLLHUP)) != 0) {
    // Nothing will read it, and the caller stops sending when the window is full.
    input_written_ = input_read();
    input_.reset();
  } else if (ready[3].revents != 0 && is_at_first_input_ && input_written_ > 0) {
    is_at_first_input_ = false;
    fcntl(input_.get(), F_SETPIPE_SZ, launch::largest_data);
    link_.send(Frame::Kind::taken, std::to_string(input_written_));
  }
}

void StreamKeeper::accept_caller() {
  const os::Fd door(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  Arrival arrival;
  std::vector<os::Fd> received;
  if (!os::is_readable(door.get(), 2s) ||
      !os::receive_packet(door.get(), std::as_writable_bytes(std::span(&arrival, 1)), received) ||
      received.empty())
    return;
  arrival.caller.back() = '\0';
  admit({.caller = arrival.caller.data(), .resumes = arrival.resumes, .received = arrival.received},
        std::move(received.front()));
}

void StreamKeeper::hear() {
  link_.flush();
  if (!link_.receive()) lose_caller();
  while (const auto frame = link_.next()) {
    heard_at_ = Clock::now();
    obey(*frame);
  }
}

void StreamKeeper::obey(const Frame& frame) {
  using enum Frame::Kind;
  switch (frame.kind) {
    case input:
      input_received_ += frame.payload.size();
      if (input_) unwritten_ += frame.payload;
      if (unwritten_.size() > 2 * launch::stream_window) lose_caller();
      break;
    case end_of_input:
      input_has_ended_ = true;
      break;
    case size: {
      const winsize window{.ws_row = static_cast<unsigned short>(frame.number(0)),
                           .ws_col = static_cast<unsigned short>(frame.number(1))};
      ioctl(input_.get(), TIOCSWINSZ, &window);
      break;
    }
    case signal:
      if (const auto number = launch::signal_named(frame.payload)) signal_command(*number);
      break;
    case close:
      // Somebody who only looks on must not end a job that was meant to run without them.
      if (role_ == Role::optional) break;
      closed_.insert(frame.number() == STDERR_FILENO ? errors : output);
      break;
    case ping:
      link_.send(ping);
      break;
    case taken:
      forget_up_to(frame.number());
      break;
    case leave:
      link_ = {};
      give_up_on_caller();
      break;
    default:
      break;
  }
}

void StreamKeeper::signal_command(int signal) {
  if (signal == SIGHUP) hung_up_at_ = os::uptime();
  if (!has_exited_) kill(-command_, signal);
}

void StreamKeeper::lose_caller() {
  link_ = {};
  back_by_ = Clock::now() + (ending_ ? last_wait_ : longest_absence);
  if (role_ == Role::optional) give_up_on_caller();
}

/// A job's input stays open: its end would pass for the end of the data.
void StreamKeeper::give_up_on_caller() {
  back_by_.reset();
  forget_up_to(produced_);
  has_room_.notify_all();
  if (role_ != Role::needed) return;
  signal_command(SIGHUP);
  signal_command(SIGCONT);
  unlink(path_.c_str());
  closed_ = {Frame::Kind::output, Frame::Kind::errors};
  input_.reset();
}

void StreamKeeper::forget_up_to(std::uint64_t position) {
  while (!backlog_.empty() && backlog_at_ < position) {
    auto& oldest = backlog_.front().bytes;
    const auto length = std::min<std::uint64_t>(oldest.size(), position - backlog_at_);
    backlog_at_ += length;
    if (length < oldest.size()) {
      oldest.erase(0, length);
      return;
    }
    backlog_.pop_front();
    chunks_sent_ -= std::min<std::size_t>(chunks_sent_, 1);
  }
}

void StreamKeeper::send_output() {
  while (link_ && !link_.is_behind() && chunks_sent_ < backlog_.size()) {
    const auto& chunk = backlog_[chunks_sent_++];
    link_.send(chunk.output, chunk.bytes);
  }
  if (link_ && ending_ && chunks_sent_ == backlog_.size() && !std::exchange(has_sent_ending_, true))
    link_.send(Frame::Kind::exited, *ending_);
}

void StreamKeeper::write_input() {
  if (!input_) unwritten_.clear();
  if (!unwritten_.empty()) {
    const auto written = write(input_.get(), unwritten_.data(), unwritten_.size());
    if (written <= 0) return;
    unwritten_.erase(0, static_cast<std::size_t>(written));
    input_written_ += static_cast<std::uint64_t>(written);
    if (!is_at_first_input_) link_.send(Frame::Kind::taken, std::to_string(input_written_));
  }
  if (input_has_ended_ && unwritten_.empty() && isatty(input_.get()) == 0) input_.reset();
}

std::uint64_t StreamKeeper::input_read() const {
  int unread = 0;
  if (isatty(input_.get()) == 0) ioctl(input_.get(), FIONREAD, &unread);
  return input_written_ - static_cast<std::uint64_t>(unread);
}

}  // namespace tranche::init
