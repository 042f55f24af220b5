#include "simulate/chart.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "core/text.h"

namespace tranche::simulate {
namespace {

constexpr double width = 900;
constexpr std::array colours{"#2a6fb0", "#e08a1e", "#3a9a5c", "#c8453c", "#8462b5",
                             "#8a6248", "#d26aa8", "#2aa7b0", "#a3a326", "#8b939c"};

const char* colour_of(std::size_t series) {
  return colours.at(series % colours.size());
}

/// 1, 2 or 5 times a power of ten, so that `most` takes about five of them.
double step_for(double most) {
  const double power = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double times : {1, 2, 5}) {
    if (times * power * 7 >= most) return times * power;
  }
  return 10 * power;
}

std::string text_at(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escaped(text));
}

std::string figure(const Chart& chart, double height, const std::string& drawing) {
  std::string key;
  for (std::size_t series = 0; series < chart.series.size(); ++series) {
    key += fmt::format(R"(<span><i style="background:{}"></i>{}</span> )", colour_of(series),
                       escaped(chart.series[series].name));
  }
  return fmt::format(R"(<figure><h2>{0} <small>{1}</small></h2><p class="key">{2}</p>)"
                     R"(<svg viewBox="0 0 {3} {4}" role="img" aria-label="{0}">{5}</svg></figure>)"
                     "\n",
                     escaped(chart.title), escaped(chart.unit), key, width, height, drawing);
}

double largest_in(const std::vector<Series>& all) {
  double most = 0;
  for (const auto& series : all) {
    for (const double value : series.values) most = std::max(most, value);
  }
  return most > 0 ? most : 1;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    safe += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return safe;
}

std::string draw_across(const Chart& chart, Drawing drawing, double ceiling,
                        const std::function<std::string(double)>& label) {
  constexpr double left = 60;
  constexpr double right = width - 50;
  constexpr double top = 10;
  constexpr double bottom = 270;
  auto levels = chart.series;
  for (std::size_t series = 1; drawing == Drawing::stacked && series < levels.size(); ++series) {
    auto& values = levels[series].values;
    std::ranges::transform(values, levels[series - 1].values, values.begin(), std::plus());
  }
  const double most = std::max(largest_in(levels), ceiling);
  const double step = step_for(most);
  const int steps = static_cast<int>(std::ceil(most / step - 1e-6));
  const auto y_of = [&](double value) { return bottom - value / (step * steps) * (bottom - top); };

  std::string svg;
  for (int line = 0; line <= steps; ++line) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", left, y_of(line * step), right);
    svg += text_at(left - 8, y_of(line * step) + 4, "end", fmt::format("{:g}", line * step));
  }
  for (const double place : {0.0, 0.2, 0.4, 0.6, 0.8, 1.0}) {
    svg += text_at(left + place * (right - left), bottom + 20, "middle", label(place));
  }
  // From the top, so that each area covers the foot of the one above it.
  for (auto series = levels.size(); series-- > 0;) {
    const auto& values = levels[series].values;
    const double spacing = (right - left) / std::max(static_cast<double>(values.size()) - 1, 1.0);
    std::string points;
    for (int place = 0; const double value : values) {
      points += fmt::format("{:.1f},{:.1f} ", left + spacing * place++, y_of(value));
    }
    const auto title = escaped(levels[series].name);
    svg +=
        drawing == Drawing::stacked
            ? fmt::format(
                  R"(<polygon points="{0}{1},{2} {3},{2}" fill="{4}"><title>{5}</title></polygon>)",
                  points, right, bottom, left, colour_of(series), title)
            : fmt::format(R"(<polyline points="{}" stroke="{}"><title>{}</title></polyline>)",
                          points, colour_of(series), title);
  }
  return figure(chart, bottom + 30, svg);
}

std::string draw_bars(const Chart& chart, const std::vector<std::string>& names) {
  constexpr double left = 160;
  constexpr double right = width - 70;
  constexpr double bar = 13;
  const double most = largest_in(chart.series);
  std::string svg;
  double y = 4;
  for (std::size_t group = 0; group < names.size(); ++group) {
    const double middle = y + bar * static_cast<double>(chart.series.size()) / 2;
    svg += text_at(left - 8, middle + 4, "end", shortened(names[group], 20, "…"));
    for (std::size_t series = 0; series < chart.series.size(); ++series) {
      const double value = chart.series[series].values[group];
      const double length = value / most * (right - left);
      svg += fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="{}" fill="{}"/>)", left, y,
                         length, bar - 1, colour_of(series));
      svg += text_at(left + length + 5, y + bar - 3, "start", fmt::format("{:.1f}", value));
      y += bar;
    }
    y += 8;
  }
  return figure(chart, y, svg);
}

}  // namespace tranche::simulate
