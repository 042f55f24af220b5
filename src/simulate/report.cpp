#include "simulate/report.h"

#include <algorithm>

#include "core/text.h"
#include "embedded/report_css.h"
#include "simulate/chart.h"

namespace tranche::simulate {
namespace {

/// As many as there are colours.
constexpr std::size_t most_series = 10;
constexpr std::size_t most_bars = 40;

/// To the minute from an hour up, and to the hour from a day up.
std::string roughly(Duration duration) {
  using namespace std::chrono;
  if (duration >= days(1)) return to_text(Duration(round<hours>(duration)));
  if (duration >= hours(1)) return to_text(Duration(round<minutes>(duration)));
  return to_text(Duration(round<seconds>(duration)));
}

std::string html_table(const Rows& rows, bool has_header) {
  std::string html;
  for (const auto& row : rows) {
    const bool is_header = has_header && html.empty();
    html += is_header ? "<thead><tr>" : "<tr>";
    for (const auto& cell : row) {
      html += fmt::format("<{0}>{1}</{0}>", is_header ? "th" : "td", escaped(cell));
    }
    html += is_header ? "</tr></thead>\n" : "</tr>\n";
  }
  return R"(<div class="scroll"><table>)" + html + "</table></div>\n";
}

std::string page(const char* title, const std::string& subject, const std::string& body) {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
      "<meta name=\"viewport\" "
      "content=\"width=device-width\"><title>{0}</title>\n<style>{1}</style>"
      "</head><body>\n<h1>{0}</h1>\n<p>{2} Every figure is simulated.</p>\n{3}</body></html>\n",
      title, embedded::report_css, escaped(subject), body);
}

std::string allocation_chart(const ReplayFigures& figures) {
  Chart chart{"Allocation", "GPUs held"};
  for (const auto& project : figures.projects) {
    if (chart.series.size() < most_series) {
      chart.series.push_back({project.name, project.held});
      continue;
    }
    auto& others = chart.series.back();
    others.name = "all others";
    std::ranges::transform(others.values, project.held, others.values.begin(), std::plus());
  }
  const auto span = figures.to - figures.from;
  return draw_across(chart, Drawing::stacked, in_gpus(figures.all.quota), [&](double place) {
    const auto stamp = to_text(figures.from + std::chrono::round<Duration>(span * place));
    return span > std::chrono::days(6) ? stamp.substr(0, 10)
                                       : stamp.substr(5, 5) + ' ' + stamp.substr(11, 5);
  });
}

std::string charts_by_project(const ReplayFigures& figures) {
  const bool long_waits = std::ranges::any_of(figures.projects, [](const Tally& project) {
    return project.wait_at(99) > std::chrono::hours(3);
  });
  const auto in_units = [&](Duration wait) {
    return std::chrono::duration<double>(wait).count() / (long_waits ? 3600 : 60);
  };
  Chart waits{"Waits by tenant", long_waits ? "hours" : "minutes", {{"mean"}, {"99th percentile"}}};
  Chart shares{
      "Share by tenant", "percent", {{"quota, of all GPUs"}, {"GPU-hours, of all finished"}}};
  std::vector<std::string> names;
  for (const auto& project : figures.projects) {
    if (names.size() == most_bars) break;
    names.push_back(project.name);
    waits.series[0].values.push_back(in_units(project.mean_wait()));
    waits.series[1].values.push_back(in_units(project.wait_at(99)));
    shares.series[0].values.push_back(100 * in_gpus(project.quota) / in_gpus(figures.all.quota));
    shares.series[1].values.push_back(100 * project.gpu_hours /
                                      std::max(figures.all.gpu_hours, 1e-9));
  }
  return draw_bars(waits, names) + draw_bars(shares, names);
}

}  // namespace

Rows summary_of(const PackFigures& figures) {
  return {{"pods placed", std::to_string(figures.placed)},
          {"pods refused", std::to_string(figures.refused)},
          {"GPUs asked for", fmt::format("{:.2f}% of all", figures.arrived)},
          {"GPUs allocated", fmt::format("{:.2f}% of all", figures.allocation)},
          {"multi-GPU pods refused", fmt::format("{} of the {} that came before 95% was asked for",
                                                 figures.large_refused, figures.large)}};
}

Rows summary_of(const ReplayFigures& figures, const JobTrace& trace) {
  const auto& all = figures.all;
  Rows rows{{"jobs", fmt::format("{}, over {}", all.jobs, roughly(figures.to - figures.from))},
            {"wait", fmt::format("mean {}, median {}, 99th percentile {}", roughly(all.mean_wait()),
                                 roughly(all.wait_at(50)), roughly(all.wait_at(99)))},
            {"GPUs allocated", fmt::format("{:.1f}% on average", figures.allocation_percent)},
            {"GPU-hours", fmt::format("{:.1f} finished, and {:.1f} lost to {}, of which {} paused",
                                      all.gpu_hours, all.gpu_hours_lost,
                                      counted(all.evictions, "preemption"), all.pauses)}};
  const auto note = [&](const char* name, std::size_t count, const char* meaning) {
    if (count > 0) rows.push_back({name, fmt::format("{}: {}", counted(count, "job"), meaning)});
  };
  note("refused", all.refused, "over a limit, or in no project of the plan");
  note("gangs", figures.split, "on several nodes, which start and end together");
  note("left out", trace.left_out, "had no GPU, or never ran");
  for (const auto& warning : figures.warnings) rows.push_back({"warning", warning});
  return rows;
}

Rows comparison_of(const ReplayFigures& figures) {
  Rows rows{{"RULES", "REFUSED", "MEAN WAIT", "MEDIAN WAIT", "P99 WAIT", "GPU-HOURS", "LOST",
             "PAUSED", "ENDED"}};
  const auto add = [&](const std::string& name, const Tally& all) {
    rows.push_back({name, std::to_string(all.refused), roughly(all.mean_wait()),
                    roughly(all.wait_at(50)), roughly(all.wait_at(99)),
                    fmt::format("{:.1f}", all.gpu_hours),
                    fmt::format("{:.1f} ({:.1f}%)", all.gpu_hours_lost,
                                100 * all.gpu_hours_lost / std::max(all.gpu_hours, 1e-9)),
                    std::to_string(all.pauses), std::to_string(all.evictions - all.pauses)});
  };
  add("this plan", figures.all);
  for (const auto& other : figures.alternatives) add(other.name, other);
  return rows;
}

Rows projects_of(const ReplayFigures& figures) {
  Rows rows{{"PROJECT", "QUOTA", "LIMIT", "JOBS", "REFUSED", "MEAN WAIT", "P99 WAIT", "GPU-HOURS",
             "LOST", "PREEMPTED"}};
  for (const auto& project : figures.projects) {
    rows.push_back({printable(project.name), to_text(project.quota),
                    project.limit ? to_text(*project.limit) : "none", std::to_string(project.jobs),
                    std::to_string(project.refused), roughly(project.mean_wait()),
                    roughly(project.wait_at(99)), fmt::format("{:.1f}", project.gpu_hours),
                    fmt::format("{:.1f}", project.gpu_hours_lost),
                    std::to_string(project.evictions)});
  }
  return rows;
}

std::string report_on(const PackFigures& figures, const std::string& subject) {
  constexpr int points = 200;
  Chart chart{"Allocation as pods arrive",
              "percent of all GPUs, by the percent asked for",
              {{"allocated"}, {"if every pod fitted"}}};
  for (int point = 0; point <= points; ++point) {
    const double arrived = figures.arrived * point / points;
    const auto after =
        figures.allocation_at.upper_bound(static_cast<int>(std::min(arrived + 0.5, 1e6)));
    const bool too_early = after == figures.allocation_at.begin();
    chart.series[0].values.push_back(too_early ? 0 : std::min(std::prev(after)->second, arrived));
    chart.series[1].values.push_back(std::min(arrived, 100.0));
  }
  const auto label = [&](double place) { return fmt::format("{:.0f}%", place * figures.arrived); };
  return page(
      "Tranche: packing", subject,
      html_table(summary_of(figures), false) + draw_across(chart, Drawing::lines, 100, label));
}

std::string report_on(const ReplayFigures& figures, const JobTrace& trace,
                      const std::string& subject) {
  const auto comparison =
      figures.alternatives.empty()
          ? ""
          : "<h2>Beside other rules</h2>\n" + html_table(comparison_of(figures), true);
  return page("Tranche: replay", subject,
              html_table(summary_of(figures, trace), false) + comparison +
                  allocation_chart(figures) + charts_by_project(figures) + "<h2>Tenants</h2>\n" +
                  html_table(projects_of(figures), true));
}

}  // namespace tranche::simulate
