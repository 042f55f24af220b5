#include "platform/kube/pods/log_cursor.h"

#include <fmt/format.h>

#include "core/text.h"

namespace tranche::kube {

LogCursor::LogCursor(std::string_view saved) {
  const auto words = split(saved, ' ');
  if (words.size() < 3) return;
  first_time_ = words[0];
  last_time_ = words[1];
  given_ = parse_integer<std::uint64_t>(words[2]).value_or(0);
}

std::string LogCursor::saved() const {
  return first_time_.empty() ? "" : fmt::format("{} {} {}", first_time_, last_time_, given_);
}

void LogCursor::begin_stream(bool may_have_missed) {
  time_.clear();
  is_in_time_ = true;
  is_in_error_ = false;
  is_catching_up_ = !last_time_.empty();
  may_have_missed_ = may_have_missed && is_catching_up_;
  seen_ = 0;
}

std::string_view LogCursor::begin_line() {
  if (first_time_.empty()) first_time_ = time_;
  // Times have a fixed width, so they compare as text.
  const bool overlaps = time_ <= last_time_;
  const bool follows_a_gap = std::exchange(may_have_missed_, false) && !overlaps;
  // Standard output and error are stamped apart, so a new line may have an earlier time.
  if (!overlaps || (seen_ > 0 && time_ != last_time_)) is_catching_up_ = false;
  if (!is_catching_up_ && time_ != last_time_) {
    last_time_ = time_;
    given_ = seen_ = 0;
  }
  return follows_a_gap ? "[tranche: output may be missing here: the node rotated its log while it "
                         "could not be read]\n"
                       : "";
}

std::string LogCursor::take(std::string_view piece) {
  std::string fresh;
  while (!piece.empty()) {
    if (time_.empty() && (piece.front() < '0' || piece.front() > '9')) is_in_error_ = true;
    if (is_in_error_) break;
    const auto end = piece.find(is_in_time_ ? ' ' : '\n');
    const bool is_whole = end != std::string_view::npos;
    const auto part = piece.substr(0, is_whole ? end + 1 : end);
    piece.remove_prefix(part.size());
    if (is_in_time_) {
      time_ += part.substr(0, end);
      if (is_whole) fresh += begin_line();
    } else if (time_ == last_time_) {
      fresh += part.substr(std::min<std::size_t>(given_ - seen_, part.size()));
      seen_ += part.size();
      given_ = std::max(given_, seen_);
    }
    if (is_whole && !is_in_time_) time_.clear();
    if (is_whole) is_in_time_ = !is_in_time_;
  }
  return fresh;
}

}  // namespace tranche::kube
