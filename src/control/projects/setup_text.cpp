#include "control/projects/setup_text.h"

#include "billing/prices.h"
#include "core/text.h"
#include "core/typed_time.h"

namespace tranche::control {
namespace {

std::string in_quotes(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool is_special = code < ' ' || code == 0x7F || letter == '"' || letter == '\\';
    quoted += is_special ? fmt::format("\\u{:04X}", code) : std::string(1, letter);
  }
  return quoted + '"';
}

std::string in_toml(const std::string& text) {
  return in_quotes(text);
}
std::string in_toml(MilliGpus amount) {
  return to_text(amount);
}
std::string in_toml(std::int64_t number) {
  return std::to_string(number);
}
std::string in_toml(Duration length) {
  return in_quotes(to_text(length));
}
std::string in_toml(Bytes size) {
  return in_quotes(parse_size(to_text(size)) == size ? to_text(size)
                                                     : fmt::format("{}B", size.count));
}
/// A TOML float keeps 15 digits.
std::string in_toml(Credits amount) {
  const auto text = to_text(amount);
  return text.size() > 15 ? in_quotes(text) : text;
}
std::string in_toml(const Budget& budget) {
  return in_quotes(
      fmt::format("{}/{}", to_text(budget.hours), name_in(period_names, budget.period)));
}

template <typename Value>
void put(Section& section, const char* key, const Value& value) {
  section.values.emplace_back(key, in_toml(value));
}

template <typename Value>
void put(Section& section, const char* key, const std::optional<Value>& value) {
  if (value) put(section, key, *value);
}

template <typename Holder>
Section with_quota(const char* table, const char* kind, const Holder& holder) {
  Section section{table, fmt::format("{} {}", kind, holder.name)};
  put(section, "name", holder.name);
  put(section, "quota", holder.quota);
  put(section, "limit", holder.limit);
  if (holder.weight != Holder{}.weight) put(section, "weight", MilliGpus{holder.weight});
  return section;
}

void add_prices(std::vector<Section>& setup, const Prices& prices, const Calendar& calendar,
                Time now) {
  for (const auto& [subject, dated] : prices) {
    const auto add = [&, name = subject](const Price& price) {
      const auto day = to_text(calendar.day_of(price.from));
      auto& section = setup.emplace_back("prices", "price of " + name);
      put(section, "subject", name);
      price.per_hour ? put(section, "credits_per_hour", price.per_hour)
                     : put(section, "credits_per_hour", std::string("none"));
      if (price.per_hour && !billing::is_of_host(name))
        put(section, "reserved", price.reserved_per_hour);
      if (price.from <= now) return;
      section.title += " from " + day;
      put(section, "from", day);
    };
    const auto* current = billing::price_at(prices, subject, now);
    if (current != nullptr) add(*current);
    auto last = current != nullptr ? *current : Price{};
    for (auto later = dated.upper_bound(now); later != dated.end(); ++later) {
      const auto& price = later->second;
      if (price.per_hour != last.per_hour ||
          (price.per_hour && price.reserved_per_hour != last.reserved_per_hour))
        add(price);
      last = price;
    }
  }
}

std::string start_of(const Window& window, const Calendar& calendar, Time now) {
  auto zone = calendar.zone_named(window.zone).value_or(calendar.zone);
  auto text =
      window.zone.empty() ? to_text(zone.local_of(window.start)) : to_text(window.start, zone);
  if (parse_time(text, Tense::future, calendar, now)) return text;
  // It is in the hour that the clocks read twice.
  zone.name.clear();
  return to_text(window.start, zone);
}

std::vector<std::string> changes_between(const Section& before, const Section& after) {
  std::map<std::string, std::string> was(before.values.begin(), before.values.end());
  std::vector<std::string> details;
  for (const auto& [key, value] : after.values) {
    const auto earlier = was.extract(key);
    if (earlier.empty() || earlier.mapped() != value)
      details.push_back(
          fmt::format("{}: {} -> {}", key, earlier.empty() ? "default" : earlier.mapped(), value));
  }
  for (const auto& [key, value] : was)
    details.push_back(fmt::format("{}: {} -> default", key, value));
  return details;
}

}  // namespace

Section section_of(const Department& department) {
  return with_quota("departments", "department", department);
}

Section section_of(const Project& project) {
  auto section = with_quota("projects", "project", project);
  if (project.priority != 0) put(section, "priority", std::int64_t{project.priority});
  put(section, "department", project.department);
  put(section, "gpu_hours", project.budget);
  put(section, "default_time", project.default_time);
  put(section, "max_time", project.max_time);
  put(section, "max_instance_time", project.max_instance_time);
  put(section, "idle_time", project.idle_time);
  put(section, "disk_quota", project.disk_quota);
  if (project.closed) section.values.emplace_back("closed", "true");
  for (const auto& [model, limit] : project.model_limits)
    section.values.emplace_back("model_limits." + in_quotes(model), in_toml(limit));
  return section;
}

Section section_of(const Member& member, const Project& project) {
  Section section{"projects.members", fmt::format("member {} of {}", member.name, project.name)};
  put(section, "name", member.name);
  if (member.manages) put(section, "role", std::string("manager"));
  put(section, "limit", member.limit);
  put(section, "credits", member.credits);
  put(section, "gpu_hours", member.budget);
  return section;
}

Section section_of(const Window& window, const Calendar& calendar, Time now) {
  const auto start = start_of(window, calendar, now);
  Section section{"reservations", "reservation " + window.name};
  if (window.is_drain()) {
    section = {"drains",
               fmt::format("drain of {}{} at {}", window.node,
                           window.card ? fmt::format(" card {}", *window.card) : "", start)};
    put(section, "node", window.node);
    put(section, "card", window.card);
  } else {
    put(section, "name", window.name);
    put(section, "project", window.project);
    put(section, "gpus", std::int64_t{window.gpus});
    put(section, "gpu_model", window.gpu_model);
  }
  put(section, "start", start);
  put(section, "duration", window.duration);
  if (window.is_weekly) put(section, "repeat", std::string("weekly"));
  if (!window.reason.empty()) put(section, "reason", window.reason);
  return section;
}

std::vector<Section> setup_in(const State& state, const Calendar& calendar, Time now) {
  std::vector<Section> setup;
  setup.reserve(state.departments.size() + state.projects.size());
  for (const auto& [name, department] : state.departments) setup.push_back(section_of(department));
  // A user's first project is the one that they joined first, which a file can keep only by its
  // order.
  std::vector<const Project*> projects;
  projects.reserve(state.projects.size());
  for (const auto& [name, project] : state.projects) projects.push_back(&project);
  std::ranges::stable_sort(projects, {}, [](const Project* it) {
    return it->members.empty() ? -1 : it->members.front().joined;
  });
  for (const auto* project : projects) {
    setup.push_back(section_of(*project));
    for (const auto& member : project->members) {
      if (member.through.empty()) setup.push_back(section_of(member, *project));
    }
  }
  add_prices(setup, state.prices, calendar, now);
  const auto first_window = std::ssize(setup);
  for (const auto& [name, window] : state.windows)
    setup.push_back(section_of(window, calendar, now));
  std::ranges::sort(setup.begin() + first_window, setup.end(), {}, &Section::title);
  return setup;
}

std::string as_toml(const std::vector<Section>& setup) {
  std::string text = "# The set-up of a Tranche server. To make it so: tranche apply FILE\n";
  for (const auto& section : setup) {
    text += fmt::format("\n[[{}]]\n", section.table);
    for (const auto& [key, value] : section.values) text += fmt::format("{} = {}\n", key, value);
  }
  return text;
}

std::vector<Difference> differences(const std::vector<Section>& before,
                                    const std::vector<Section>& after) {
  std::map<std::string_view, const Section*> left;
  for (const auto& section : before) left[section.title] = &section;
  std::vector<Difference> found;
  for (const auto& section : after) {
    const auto earlier = left.extract(section.title);
    if (earlier.empty()) {
      auto& details = found.emplace_back("add", section.title).details;
      // The first is in its title.
      for (const auto& [key, value] : std::span(section.values).subspan(1))
        details.push_back(fmt::format("{}: {}", key, value));
    } else if (*earlier.mapped() != section) {
      found.push_back({"change", section.title, changes_between(*earlier.mapped(), section)});
    }
  }
  for (const auto& section : before) {
    if (left.contains(section.title)) found.push_back({"remove", section.title});
  }
  return found;
}

}  // namespace tranche::control
