#include "cli/streams/stream_line.h"

#include <poll.h>

#include <array>

#include "cli/jobs/follow.h"
#include "cli/output/print.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/secrets.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;
using launch::Frame;

constexpr Duration longest_opening = 15s;
/// A command that is not the job's own has been hung up on by then.
constexpr Duration longest_absence = 6min;
constexpr auto whole_log = std::numeric_limits<std::uint64_t>::max();

}  // namespace

StreamLine::StreamLine(Session& session, Joining joining, int interrupt,
                       std::function<bool()> must_end)
    : session_(&session),
      it_(std::move(joining)),
      interrupt_(interrupt),
      must_end_(std::move(must_end)) {
  it_.order.caller = os::random_hex(8);
}

Result<StreamLine::Outcome> StreamLine::open() {
  const auto began = os::uptime();
  bool has_told = false;
  for (Duration pause = 10ms;;
       pause = std::min<Duration>(pause * 3 / 2, is_out_of_reach_ ? 1s : 150ms)) {
    if (const auto outcome = TRY(try_to_open())) {
      if (has_told && outcome == Outcome::opened) tell("connected again.");
      return *outcome;
    }
    const auto waited = os::uptime() - began;
    if (!it_.order.session.empty() && waited > longest_absence) {
      return fail(Code::unavailable,
                  "{} could not be reached for {}.\nCheck your network, and run it again.", it_.job,
                  to_text(longest_absence));
    }
    if (is_out_of_reach_ && waited > 2s && !std::exchange(has_told, true))
      tell(fmt::format("the server is not answering. {} goes on, and this keeps trying.", it_.job));
    if (os::is_readable(interrupt_, pause)) return Outcome::interrupted;
  }
}

Result<std::optional<StreamLine::Outcome>> StreamLine::try_to_open() {
  auto stream = session_->open_stream(
      {{"jobs", it_.job, "stream"}, {{"attempt", std::to_string(it_.attempt)}}},
      {longest_opening, interrupt_});
  is_out_of_reach_ = !stream && session_->lost_contact();
  if (is_out_of_reach_) session_->hang_up();
  if (is_out_of_reach_) return std::nullopt;
  return stream ? greet(std::move(*stream)) : after_refusal(stream.error());
}

Result<std::optional<StreamLine::Outcome>> StreamLine::after_refusal(const Error& error) {
  if (error.code == Code::unavailable) return std::nullopt;
  if (error.code != Code::invalid_state) return Failure(error);
  const auto job = session_->get({{"jobs", it_.job}});
  if (!job) return std::nullopt;
  if (has_finished(*job) || job->at("attempt") != it_.attempt) return Outcome::over;
  // It is paused, which may last for days.
  os::is_readable(interrupt_, 1s);
  return std::nullopt;
}

Result<std::optional<StreamLine::Outcome>> StreamLine::greet(os::Fd stream) {
  launch::FrameLink link(std::move(stream));
  link.send(Frame::Kind::open, encode(it_.order));
  link.drain(longest_opening);
  // So that a command is started at most once.
  const bool is_first = !std::exchange(it_.order.resumes, true);
  std::array<pollfd, 2> ready{{{link.fd(), POLLIN, 0}, {interrupt_, POLLIN, 0}}};
  poll(ready.data(), ready.size(), longest_opening.count());
  const auto answer = ready[0].revents != 0 ? link.await(longest_opening) : std::nullopt;
  if (!answer) return std::nullopt;
  if (answer->kind != Frame::Kind::opened) {
    // The job's own stream is made a moment after its door, and goes a moment before.
    const bool is_passing = it_.order.session.empty() && answer->payload == launch::no_such_session;
    if (is_passing && is_first) it_.order.resumes = false;
    if (is_passing) return std::nullopt;
    return fail(Code::invalid_state, "{}\nSee how it stands: tranche show {}",
                printable(answer->payload), it_.job);
  }
  opened_ = {answer->number(1), answer->number(2), answer->number(3) > 0, answer->number(3) == 2};
  TRY(show_log_up_to(answer->number(0)));
  it_.order.received = answer->number(0);
  acknowledged_ = 0;
  closed_outputs_ = 0;
  link_ = std::move(link);
  return Outcome::opened;
}

void StreamLine::drop() {
  link_ = {};
  session_->hang_up();
}

void StreamLine::show(const Frame& frame) {
  output_.push(frame.kind == Frame::Kind::output ? it_.output : it_.errors, frame.payload);
  it_.order.received += frame.payload.size();
}

void StreamLine::acknowledge() {
  const auto [unwritten, failures] = output_.progress();
  has_no_reader_ = failures.contains(it_.output);
  if (it_.closes_outputs && std::exchange(closed_outputs_, failures.size()) != failures.size()) {
    if (failures.contains(it_.output)) link_.send(Frame::Kind::close, "1");
    if (failures.contains(it_.errors)) link_.send(Frame::Kind::close, "2");
  }
  const auto written = it_.order.received - std::min<std::uint64_t>(unwritten, it_.order.received);
  // Not for each key's echo, since so little never fills the window.
  if (written - std::min(written, acknowledged_) < launch::first_input) return;
  link_.send(Frame::Kind::taken, std::to_string(acknowledged_ = written));
}

bool StreamLine::wait_for_unwritten(std::size_t most) {
  while (output_.progress().unwritten > most) {
    std::array<pollfd, 2> ready{{{output_.bell(), POLLIN, 0}, {interrupt_, POLLIN, 0}}};
    poll(ready.data(), ready.size(), -1);
    if (ready[1].revents == 0 || !must_end_()) continue;
    has_lost_output_ = true;
    return false;
  }
  return true;
}

Result<> StreamLine::show_log_up_to(std::uint64_t position) {
  auto& shown = it_.order.received;
  if (shown >= position || !it_.is_logged) return {};
  Follower log(*session_, it_.job);
  log.read_only(std::to_string(it_.attempt));
  log.skip_to(shown);
  bool is_cut = false;
  const auto show_part = [&](std::string_view bytes) {
    const auto start = log.offset() - bytes.size();
    is_cut = is_cut || !wait_for_unwritten(launch::stream_window);
    if (start >= position || is_cut) return true;
    if (!it_.takes_both_as_one && !std::exchange(has_lost_output_, true)) {
      tell(fmt::format(
          "this was away for so long that part of the output is only in the log, which has errors "
          "and output together.\nThat part goes to standard error. For all of it: tranche logs {}",
          it_.job));
    }
    output_.push(it_.takes_both_as_one ? it_.output : it_.errors,
                 bytes.substr(0, position - start));
    return true;
  };
  // A pod's log reaches the server a moment after its stream.
  for (const auto until = os::uptime() + 5s; TRY(log.copy_log(show_part, 2min));) {
    if (position == whole_log || log.offset() >= position) return {};
    if (os::uptime() > until || (os::is_readable(interrupt_, 50ms) && must_end_())) break;
  }
  if (position != whole_log)
    tell(fmt::format("some output is left out here. See: tranche logs {}", it_.job));
  has_lost_output_ = has_lost_output_ || !it_.takes_both_as_one;
  return {};
}

Result<> StreamLine::show_the_rest() {
  return show_log_up_to(whole_log);
}

Result<> StreamLine::finish() {
  wait_for_unwritten(0);
  for (const auto& [fd, error] : output_.progress().failures) {
    errno = error;
    // A reader who has had enough, or a terminal that has been closed, is no failure.
    if (error != EPIPE && error != EIO && error != ECONNRESET)
      return os::cannot("write the command's output");
  }
  return {};
}

void StreamLine::leave() {
  link_.send(Frame::Kind::leave);
  while (link_ && link_.await(1s)) {
  }
  link_ = {};
}

}  // namespace tranche::cli
