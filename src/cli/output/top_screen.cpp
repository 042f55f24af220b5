#include "cli/output/top_screen.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cli/output/screens.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::cli {

std::string fitted(const std::string& text, std::size_t width) {
  std::size_t characters = 0;
  std::size_t last = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if ((static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80) continue;
    if (++characters > width) return text.substr(0, last) + "…";
    last = at;
  }
  return text + std::string(width - characters, ' ');
}

namespace {

std::string memory_text(const Json& mebibytes) {
  return fmt::format("{:.1f}", mebibytes.get<double>() / 1024);
}

std::string percent_text(const Json& percent) {
  return percent.is_null() ? "?" : shown_percent(percent);
}

/// Solid as far as `used`, and shaded as far as `given`.
std::string bar(double used, double given, double whole, std::size_t width) {
  const auto cells = [&](double amount) {
    return amount <= 0
               ? 0
               : std::max(1.0,
                          std::round(amount / std::max(whole, 1e-3) * static_cast<double>(width)));
  };
  std::string text;
  for (std::size_t cell = 0; cell < width; ++cell) {
    const auto place = static_cast<double>(cell);
    const auto* unused = place < cells(given) ? "▒" : "·";
    text += place < cells(used) ? "█" : unused;
  }
  return text;
}

const char* funds_mark(const Json& project) {
  if (project.at("notice").is_null()) return "";
  const auto& budget = project.at("gpu_hours");
  if (project.at("credits_last_seconds") == 0) return " (no credits)";
  return !budget.is_null() && budget.at("seconds_left") == 0 ? " (no hours)" : " (running out)";
}

class Screen {
 public:
  Screen(const Json& view, const TopLayout& layout, Time now)
      : view_(&view),
        layout_(layout),
        now_(now),
        spare_(std::max<std::size_t>(layout.columns, 80) - 80) {}

  std::vector<Line> lines() && {
    const auto& status = view_->at("status");
    add(fmt::format("{}{}: {} running, {} suspended, {} queued", shown(status.at("name")),
                    status.at("simulated") == true ? " (simulated cards)" : "",
                    shown(status.at("running")), shown(status.at("suspended")),
                    shown(status.at("queued"))));
    add(columns("CARD, SLICE, PROCESS", "GiB USED", "BUSY",
                fitted("MEMORY", bar_width() + 1) + history_heading("BUSY")),
        true);
    for (const auto& card : status.at("cards")) add_card(card);
    add_queue();
    add_projects(status.at("projects"));
    add_users(status.at("users"));
    return std::move(lines_);
  }

 private:
  [[nodiscard]] std::size_t name_width() const {
    return std::clamp<std::size_t>(layout_.columns, 45, 80) * 37 / 80 +
           std::min<std::size_t>(spare_ / 3, 20);
  }
  [[nodiscard]] std::size_t bar_width() const { return 10 + std::min<std::size_t>(spare_ / 6, 10); }
  [[nodiscard]] std::size_t graph_width() const {
    return std::min<std::size_t>(80 + spare_ - name_width() - bar_width() - 21, 90);
  }
  [[nodiscard]] std::string history_heading(const char* what) const {
    return fmt::format("{}, {}", what, to_text(Duration(std::chrono::seconds(10 * graph_width()))));
  }

  [[nodiscard]] std::string columns(const std::string& name, const std::string& memory,
                                    const std::string& busy, const std::string& rest = "") const {
    return fmt::format("{} {:>12} {:>4}  {}", fitted(name, name_width()), memory, busy, rest);
  }

  void add(const std::string& text, bool is_heading = false) {
    auto line = fitted(text, layout_.columns);
    line.erase(line.find_last_not_of(' ') + 1);
    lines_.push_back({std::move(line), is_heading});
  }

  /// A character for each step, from the oldest. It is blank where nothing is known.
  [[nodiscard]] std::string graph(const char* kind, const Json& name, const char* key,
                                  double whole) const {
    constexpr std::array levels{"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    std::vector<std::string> cells(graph_width(), " ");
    for (const auto& series : view_->at("history")) {
      if (series.at("kind") != kind || series.at("name") != name) continue;
      const std::int64_t step = series.at("step_seconds");
      for (const auto& point : series.at("points")) {
        const auto age = (now_.time_since_epoch() / std::chrono::seconds(1) -
                          point.at("at").get<std::int64_t>()) /
                         step;
        if (age < 0 || age >= std::ssize(cells) || point.at(key).is_null()) continue;
        const auto level = std::clamp(
            std::ceil(point.at(key).get<double>() / std::max(whole, 1e-3) * 8), 0.0, 8.0);
        *(cells.rbegin() + age) = levels.at(static_cast<std::size_t>(level));
      }
    }
    return join(cells, "");
  }

  void add_process(const Json& process, const std::string& name) {
    add(columns(name, memory_text(process.at("memory_mib")),
                percent_text(process.value("utilization_percent", Json()))));
  }

  void add_slice(const Json& slice) {
    const auto name = slice.value("name", Json());
    const auto& id = slice.at(slice.at("instance").is_null() ? "job" : "instance");
    const auto holder = fmt::format("  {} {}/{}", shown(name.is_null() ? id : name),
                                    shown(slice.at("project")), shown(slice.at("user")));
    const auto& quiet = slice.at("idle_seconds");
    const auto idle = quiet >= 1 ? " idle " + shown_seconds(quiet) : "";
    add(columns(
        fitted(holder, name_width() - std::min(idle.size(), name_width() / 2)) + idle,
        memory_text(slice.at("used_memory_mib")) + '/' + memory_text(slice.at("memory_mib")),
        percent_text(slice.at("utilization_percent")),
        fmt::format("{} {}{}",
                    bar(slice.at("used_memory_mib"), slice.at("memory_mib"), slice.at("memory_mib"),
                        bar_width()),
                    shown(slice.at(slice.contains("profile") ? "profile" : "kind")),
                    name.is_null() ? "" : ' ' + shown(id))));
    if (!layout_.with_processes) return;
    for (const auto& process : slice.value("processes", Json::array()))
      add_process(process,
                  fmt::format("    {} {}", shown(process.at("pid")), shown(process.at("program"))));
  }

  void add_card(const Json& card) {
    add(columns(fmt::format("{} {}{}", place_of(card), shown(card.at("model")),
                            card.at("mig").is_null() ? "" : " (MIG)"),
                memory_text(card.at("used_memory_mib")) + '/' + memory_text(card.at("memory_mib")),
                percent_text(card.at("utilization_percent")),
                bar(card.at("used_memory_mib"), card.at("allocated_memory_mib"),
                    card.at("memory_mib"), bar_width()) +
                    ' ' + graph("card", card.at("uuid"), "busy", 1)));
    for (const auto* trouble : {"fault", "drained"}) {
      if (!card.at(trouble).is_null()) add("  ! " + shown(card.at(trouble)));
    }
    for (const auto& slice : card.at("slices")) add_slice(slice);
    for (const auto& process : card.at("outside_processes")) {
      add_process(process, fmt::format("  outside: {} {} of {}", shown(process.at("pid")),
                                       shown(process.at("program")), shown(process.at("user"))));
    }
  }

  void add_queue() {
    const auto& queue = view_->at("queue");
    if (queue.empty()) return;
    add(fmt::format("{} {:>12}  {}", fitted("WAITING", name_width()), "GPUS", "WHY"), true);
    const auto count = queue.size() > layout_.most_queued ? layout_.most_queued - 1 : queue.size();
    for (std::size_t place = 0; place < count; ++place) {
      const auto& job = queue[place];
      const auto who =
          fmt::format("{} {}/{}{}", shown(job.at(job.at("instance").is_null() ? "id" : "instance")),
                      shown(job.at("project")), shown(job.at("user")),
                      job.at("name").is_null() ? "" : ' ' + shown(job.at("name")));
      add(fmt::format("{} {:>12}  {}{}", fitted(who, name_width()), gpus_asked_by(job),
                      job.at("state") == "suspended" ? "paused: " : "", shown(job.at("reason"))));
    }
    if (count < queue.size()) add("and more: see tranche ps");
  }

  void add_users(const Json& users) {
    if (users.empty()) return;
    add(columns("USER", "GPUS HELD", "USED", "IDLE"), true);
    for (const auto& user : users) {
      add(columns(shown(user.at("user")), shown(user.at("gpus")),
                  fmt::format("{:.1f}", user.at("used_gpus").get<double>()),
                  user.at("idle_gpus") > 0
                      ? fmt::format("{}, for up to {}", shown(user.at("idle_gpus")),
                                    shown_seconds(user.at("longest_idle_seconds")))
                      : "-"));
    }
  }

  void add_projects(const Json& projects) {
    constexpr std::size_t credits_width = 12;
    const auto row = [&](const std::string& name, const std::string& credits) {
      return fmt::format("{} {:>{}}", fitted(name, name_width() - credits_width - 1), credits,
                         credits_width);
    };
    add(columns(row("PROJECT", "CREDITS"), "ALLOC/QUOTA", "USED",
                fitted("OF QUOTA", bar_width() + 1) + history_heading("HELD")),
        true);
    for (const auto& project : projects) {
      const auto credits = shown(project.at("credits"));
      const double whole = std::max(project.at("quota"), project.at("allocated"));
      add(columns(row(shown(project.at("name")) + funds_mark(project),
                      credits.substr(0, std::min(credits.find('.'), credits.size()) + 3)),
                  shown(project.at("allocated")) + '/' + shown(project.at("quota")),
                  fmt::format("{:.1f}", project.at("used").get<double>()),
                  bar(project.at("used"), project.at("allocated"), whole, bar_width()) + ' ' +
                      graph("project", project.at("name"), "allocated", whole)));
    }
  }

  const Json* view_;
  TopLayout layout_;
  Time now_;
  /// The columns beyond 80.
  std::size_t spare_;
  std::vector<Line> lines_;
};

}  // namespace

std::vector<Line> top_screen(const Json& view, const TopLayout& layout, Time now) {
  return Screen(view, layout, now).lines();
}

}  // namespace tranche::cli
