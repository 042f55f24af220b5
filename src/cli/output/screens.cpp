#include "cli/output/screens.h"

#include <algorithm>

#include "cli/output/print.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::cli {

std::string size_of(const Json& slice) {
  if (slice.contains("profile")) return shown(slice.at("profile"));
  if (slice.contains("vgpu")) return shown(slice.at("vgpu"));
  return slice.at("kind") == "whole" ? "whole" : shown_size(slice.at("memory_mib"));
}

std::string shown_percent(const Json& value) {
  return value.is_null() ? "unknown" : shown(value) + "%";
}

std::string place_of(const Json& card) {
  const auto node = optional_at<std::string>(card, "node");
  return (node ? printable(*node) + '/' : "") + shown(card.at("index"));
}

namespace {

std::string gpus_on_a_node(const Json& job) {
  const auto& request = job.at("request");
  const auto& share = request.at("gpu_memory_mib");
  if (request.at("gpus") == 0) return "none";
  if (!request.at("mig").is_null()) return shown(request.at("mig"));
  if (const auto& devices = job.at("devices");
      !devices.empty() && devices.front().contains("profile"))
    return size_of(devices.front());
  if (share.is_null()) return shown(request.at("gpus")) + " whole";
  const auto compute = request.value("gpu_compute", Json());
  return (request.at("gpus") == 1 ? "" : shown(request.at("gpus")) + " x ") + shown_size(share) +
         (compute.is_null() ? "" : ", " + shown_percent(compute));
}

}  // namespace

std::string gpus_asked_by(const Json& job) {
  const int nodes = job.at("request").value("nodes", 1);
  return gpus_on_a_node(job) + (nodes > 1 ? fmt::format(" x {} nodes", nodes) : "");
}

std::string budget_of(const Json& budget) {
  std::vector<std::string> parts;
  if (!at(budget, "credits").is_null()) {
    const auto left = shown(budget.at("credits_left"));
    parts.push_back(fmt::format("{} of {} credits left", left.starts_with('-') ? "0" : left,
                                shown(budget.at("credits"))));
  }
  if (const auto& hours = at(budget, "gpu_hours"); !hours.is_null()) {
    parts.push_back(fmt::format("{:.3f} of {} GPU-hours spent this {}",
                                hours.at("spent").get<double>(), shown(hours.at("hours")),
                                shown(hours.at("period"))));
  }
  return join(parts, ", ");
}

std::string windows_table(const Json& windows) {
  std::vector<Row> rows{{"NAME", "FOR", "CARDS", "STATE", "WHEN"}};
  for (const auto& window : windows) {
    const auto reason = window.at("reason").is_null() ? "" : ": " + shown(window.at("reason"));
    rows.push_back(
        {shown(window.at("name")),
         window.at("kind") == "drain" ? "a drain of " + shown(window.at("node")) + reason
                                      : shown(window.at("project")),
         list_of(window.at("cards"), place_of, ","), shown(window.at("state")),
         shown(window.at("when")) + (window.at("repeat").is_null() ? "" : ", and weekly")});
  }
  return table(rows);
}

std::string rates_of(const Json& holder) {
  const auto rate = shown_rate(holder.value("credits_per_hour", Json()));
  if (rate.empty()) return "";
  return fmt::format("It costs {} while it runs, and {} while it is only reserved.\n", rate,
                     shown(holder.at("reserved_credits_per_hour")));
}

std::string notes(const Json& messages) {
  std::string text;
  for (const auto& message : messages) {
    text += "\nNote: " + shown_lines(message.get<std::string>()) + '\n';
  }
  return text;
}

std::string columns_of(const Json& items, Row header, const std::vector<const char*>& keys) {
  std::vector<Row> rows{std::move(header)};
  for (const auto& item : items) {
    auto& row = rows.emplace_back();
    for (const auto* key : keys) row.push_back(shown(item.at(key)));
  }
  return table(rows);
}

namespace {

std::string state_of_node(const Json& node) {
  for (const auto* key : {"drained", "obstacle"}) {
    if (!node.value(key, Json()).is_null()) return shown(node.at(key));
  }
  return shown(node.at("state"));
}

std::string cards_table(const Json& cards) {
  std::vector<Row> rows{{"CARD", "MODEL", "MEMORY", "ALLOCATED", "USED", "BUSY", "HEALTH"}};
  for (const auto& card : cards) {
    const auto& trouble = card.at(card.at("healthy") == true ? "drained" : "fault");
    rows.push_back(
        {place_of(card), shown(card.at("model")) + (card.at("mig").is_null() ? "" : " (MIG)"),
         shown_size(card.at("memory_mib")), shown_size(card.at("allocated_memory_mib")),
         shown_size(card.at("used_memory_mib")), shown_percent(card.at("utilization_percent")),
         trouble.is_null() ? "ok" : shown(trouble)});
  }
  return table(rows);
}

std::string holders_table(const Json& cards) {
  std::vector<Row> rows{{"CARD", "HELD BY", "USER", "PROJECT", "SLICE", "USED", "BUSY"}};
  for (const auto& card : cards) {
    const auto index = place_of(card);
    for (const auto& slice : card.at("slices")) {
      const auto instance = slice.value("instance", Json());
      rows.push_back({index, shown(instance.is_null() ? slice.at("job") : instance),
                      shown(slice.at("user")), shown(slice.at("project")), size_of(slice),
                      shown_size(slice.at("used_memory_mib")),
                      shown_percent(slice.at("utilization_percent"))});
    }
    for (const auto& partition :
         card.at("mig").is_null() ? Json::array() : card.at("mig").at("partitions")) {
      if (partition.at("job").is_null())
        rows.push_back({index, "nobody", "-", "-", shown(partition.at("profile"))});
    }
    for (const auto& process : card.at("outside_processes")) {
      rows.push_back(
          {index,
           fmt::format("pid {} ({})", shown(process.at("pid")), shown(process.at("program"))),
           shown(process.at("user")), "outside Tranche", "-",
           shown_size(process.at("memory_mib"))});
    }
  }
  return rows.size() > 1 ? '\n' + table(rows) : "";
}

void add_funds(std::vector<Row>& rows, const Json& project) {
  const auto lasting = [](const Json& seconds) {
    return seconds.is_null() || seconds == 0
               ? ""
               : fmt::format(", enough for {}", shown_seconds(seconds));
  };
  rows.push_back({"credits", project.at("credits").is_null()
                                 ? "no account, so it is never stopped for them"
                                 : shown(project.at("credits")) +
                                       lasting(project.value("credits_last_seconds", Json()))});
  if (const auto rate = shown_rate(project.value("credits_per_hour", Json())); !rate.empty())
    rows.push_back({"spending", rate});
  if (const auto budget = project.value("gpu_hours", Json()); !budget.is_null()) {
    rows.push_back(
        {"GPU-hours", fmt::format("{:.3f} of {} spent, in the {} that ends at {}",
                                  budget.at("spent").get<double>(), shown(budget.at("hours")),
                                  shown(budget.at("period")), shown(budget.at("turns_at")))});
  }
}

std::vector<Row> rows_of(const Json& item, std::initializer_list<const char*> keys) {
  std::vector<Row> rows;
  for (const auto* key : keys) {
    std::ranges::replace(rows.emplace_back(Row{key, shown(item.at(key))}).front(), '_', ' ');
  }
  return rows;
}

}  // namespace

void add_cost(std::vector<Row>& rows, const Json& work) {
  const auto cost = work.value("cost", Json());
  if (!cost.is_null())
    rows.push_back({"cost", shown(cost) + (cost == "1" ? " credit" : " credits")});
}

void add_devices(std::vector<Row>& rows, const Json& devices) {
  for (const auto& device : devices) {
    rows.push_back(
        {"card " + shown(device.at("index")),
         fmt::format("{}, {} ({}, {})",
                     device.contains("profile")
                         ? fmt::format("mig {} at {}", size_of(device), shown(device.at("start")))
                         : shown(device.at("kind")),
                     shown_size(device.at("memory_mib")), shown(device.at("model")),
                     shown(device.at("card")))});
    if (device.contains("isolation"))
      rows.push_back({"isolation", shown(device.at("isolation").at("description"))});
  }
}

std::string status_screen(const Json& status) {
  // Three of them say how a fleet is made up, and nobody asks for those.
  std::vector<std::string> lacking;
  const auto capabilities = status.value("capabilities", Json::object());
  for (const auto& [name, has_it] : capabilities.items()) {
    if (has_it == false && name != "multi_node" && name != "pools" && name != "node_agent")
      lacking.push_back(shown(name));
  }
  auto notices = status.at("notices");
  if (!lacking.empty())
    notices.push_back(fmt::format("not available here: {}.", join(lacking, ", ")));
  return fmt::format(
      "{}: {}. {} running, {}{} queued.\nAllocated: {} of {} CPUs, {} of {} of "
      "memory.\nGPUs: {} allocated{}, {} really used, of {}.\n\n{}{}\n{}{}",
      shown(status.at("name")),
      status.at("cards").empty()
          ? "no node is in a pool"
          : fmt::format("driver {} (CUDA {})", shown(status.at("driver_version")),
                        shown(status.at("cuda_version"))),
      shown(status.at("running")),
      status.value("suspended", 0) > 0 ? shown(status.at("suspended")) + " suspended, " : "",
      shown(status.at("queued")), shown(status.at("allocated_cpus")), shown(status.at("cpus")),
      shown_size(status.at("allocated_memory_mib")), shown_size(status.at("memory_mib")),
      shown(status.at("allocated_gpus")),
      status.at("reserved_gpus") > 0
          ? fmt::format(" ({} reserved and unused)", shown(status.at("reserved_gpus")))
          : "",
      shown(status.at("used_gpus")), status.at("cards").size(), cards_table(status.at("cards")),
      holders_table(status.at("cards")), projects_screen(status.at("projects")), notes(notices));
}

std::string report_screen(const Json& report) {
  constexpr std::size_t indent = 24;
  std::string text;
  for (const auto& check : report.at("checks")) {
    text += fmt::format("{:<9}{:<15}{}\n", shown(check.at("status")), shown(check.at("name")),
                        shown_lines(check.at("message").get<std::string>(), indent));
  }
  return text;
}

std::string projects_screen(const Json& projects) {
  auto notices = Json::array();
  bool any_has_credits = false;
  for (const auto& project : projects) {
    any_has_credits = any_has_credits || !project.at("credits").is_null();
    if (const auto notice = optional_at<std::string>(project, "notice")) notices.push_back(*notice);
  }
  Row header{"PROJECT", "ALLOCATED", "QUOTA", "LIMIT", "USED"};
  std::vector keys{"name", "allocated", "quota", "limit", "used"};
  if (any_has_credits) {
    header.emplace_back("CREDITS");
    keys.push_back("credits");
  }
  return columns_of(projects, header, keys) + notes(notices);
}

std::string project_screen(const Json& project) {
  auto rows =
      rows_of(project, {"name", "allocated", "quota", "limit", "borrowed", "used", "guarantee",
                        "fair_share", "recent_use", "weight", "priority", "department"});
  add_funds(rows, project);
  rows.push_back({"default time", shown_seconds(project.at("default_time_seconds"))});
  rows.push_back({"longest time", shown_seconds(project.at("max_time_seconds"))});
  if (const auto quota = project.value("disk_quota_mib", Json()); !quota.is_null())
    rows.push_back({"disk", fmt::format("{} of {}", shown_size(project.at("disk_used_mib")),
                                        shown_size(quota))});
  rows.push_back({"idle time", shown_seconds(project.value("idle_time_seconds", Json()))});
  if (const auto& longest = at(project, "max_instance_time_seconds"); !longest.is_null())
    rows.push_back({"longest instance time", shown_seconds(longest)});
  if (const auto own = budget_of(at(project, "own_budget")); !own.empty())
    rows.push_back({"your budget", own});
  for (const auto& [model, limit] : project.at("model_limits").items()) {
    rows.push_back({"limit of " + printable(model), shown(limit)});
  }
  rows.push_back({"members", list_of(project.at("members"), [](const Json& each) {
                    std::vector<std::string> notes;
                    if (each.value("role", "") == "manager") notes.emplace_back("manager");
                    if (!each.at("limit").is_null())
                      notes.push_back("limit " + shown(each.at("limit")));
                    if (const auto budget = budget_of(at(each, "budget")); !budget.empty())
                      notes.push_back(budget);
                    for (const auto& group : each.value("through", Json::array()))
                      notes.push_back("through " + shown(group));
                    return shown(each.at("name")) +
                           (notes.empty() ? "" : fmt::format(" ({})", join(notes, ", ")));
                  })});
  if (project.at("open") == true) rows.push_back({"open to", "every local user"});
  auto warnings = project.at("warnings");
  if (const auto notice = optional_at<std::string>(project, "notice")) warnings.push_back(*notice);
  return table(rows) + notes(warnings);
}

std::string departments_screen(const Json& departments) {
  return columns_of(departments, {"DEPARTMENT", "ALLOCATED", "QUOTA", "LIMIT", "USED"},
                    {"name", "allocated", "quota", "limit", "used"});
}

std::string department_screen(const Json& department) {
  auto rows = rows_of(department, {"name", "allocated", "quota", "limit", "borrowed", "used",
                                   "guarantee", "weight"});
  rows.push_back({"projects", list_of(department.at("projects"), shown)});
  return table(rows) + notes(department.at("warnings"));
}

std::string nodes_screen(const Json& nodes) {
  std::vector<Row> rows{{"NODE", "CARDS", "IN SERVICE", "RUNNING", "STATE"}};
  for (const auto& node : nodes) {
    rows.push_back({shown(node.at("name")),
                    std::to_string(node.value("installed_cards", node.at("cards").size())),
                    shown(node.at("cards_in_service")), shown(node.at("running")),
                    state_of_node(node)});
    if (!node.contains("pool")) continue;
    if (rows.size() == 2) rows.front().insert(rows.front().begin() + 1, "POOL");
    rows.back().insert(rows.back().begin() + 1, shown(node.at("pool")));
  }
  auto drains = Json::array();
  for (const auto& node : nodes) {
    for (const auto& drain : at(node, "planned_drains")) drains.push_back(drain);
  }
  return table(rows) + (drains.empty() ? "" : '\n' + windows_table(drains));
}

std::string node_screen(const Json& node) {
  return nodes_screen(Json::array({node})) + '\n' + cards_table(node.at("cards")) +
         holders_table(node.at("cards")) + notes(at(node, "warnings"));
}

std::string tokens_screen(const Json& tokens) {
  std::vector<Row> rows{
      {"ID", "USER", "RUNS AS UID", "ADMINISTRATOR", "CREATED", "EXPIRES", "LAST USED"}};
  for (const auto& token : tokens) {
    rows.push_back({shown(token.at("id")), shown(token.at("user")), shown(token.at("uid")),
                    token.at("administrator") == true ? "yes" : "no", shown(token.at("created_at")),
                    token.at("expires_at").is_null() ? "never" : shown(token.at("expires_at")),
                    shown(token.at("last_used_at"))});
  }
  return table(rows);
}

}  // namespace tranche::cli
