#pragma once

// Charts as inline SVG, which needs no script and no other file.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tranche::simulate {

/// Text that stays text in an element or an attribute.
std::string escaped(std::string_view text);

struct Series {
  std::string name;
  /// None is negative.
  std::vector<double> values;
};

struct Chart {
  std::string title;
  /// Of the values.
  std::string unit;
  /// All of one length.
  std::vector<Series> series;
};

enum class Drawing : std::uint8_t { lines, stacked };

/// The values are evenly spaced from left to right. `label` names a place on the way, from 0 to 1.
/// The scale reaches at least `ceiling`.
std::string draw_across(const Chart& chart, Drawing drawing, double ceiling,
                        const std::function<std::string(double)>& label);

/// A group of bars for each of `names`, with one bar from each series.
std::string draw_bars(const Chart& chart, const std::vector<std::string>& names);

}  // namespace tranche::simulate
