#pragma once

#include <string>
#include <vector>

#include "core/json_fwd.h"
#include "core/quantity.h"

namespace tranche::cli {

struct Line {
  std::string text;
  bool is_heading = false;
};

struct TopLayout {
  std::size_t columns = 80;
  bool with_processes = true;
  std::size_t most_queued = 20;
};

/// Cut or filled to that many characters.
std::string fitted(const std::string& text, std::size_t width);

/// `view` has the API's `status` and `history`, and as `queue` the jobs that wait. No line is wider
/// than the layout.
std::vector<Line> top_screen(const Json& view, const TopLayout& layout, Time now);

}  // namespace tranche::cli
