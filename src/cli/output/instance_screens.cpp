#include "cli/output/instance_screens.h"

#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

std::string port_in_words(const Json& it, const Json& instance) {
  const auto [port, outer] = std::pair(shown(it.at("port")), shown(it.at("host_port")));
  if (!it.value("is_on_cluster", false)) {
    return fmt::format("{} on the host's {}:{}{}", port, shown(it.at("address")), outer,
                       it.at("open_to") == "owner" ? ", for its owner alone" : "");
  }
  if (it.at("open_to") == "network")
    return fmt::format("{} on port {} of Service {}", port, outer, shown(instance.at("id")));
  return fmt::format("{} on your own port {}, with: tranche port-forward {}", port, outer,
                     shown(instance.at("name")));
}

std::string gpus_of(const Json& instance) {
  return instance.at("gpus").empty()
             ? "-"
             : printable(join(instance.at("gpus").get<std::vector<std::string>>(), ", "));
}

std::string runtime_of(const Json& instance) {
  return shown(instance.at(instance.at("image").is_null() ? "runtime" : "image"));
}

std::string notes_of(const Json& instance) {
  auto text = rates_of(instance);
  for (const auto& warning : instance.at("warnings"))
    text += fmt::format("Note: {}\n", shown_lines(warning.get<std::string>()));
  return text;
}

}  // namespace

std::string instances_screen(const Json& instances) {
  std::vector<Row> rows{{"ID", "NAME", "STATE", "SIZE", "GPUS", "PROJECT", "USER", "RUNS"}};
  for (const auto& each : instances) {
    rows.push_back({shown(each.at("id")), shown(each.at("name")), shown(each.at("state")),
                    shown(each.at("size")), std::to_string(each.at("gpus").size()),
                    shown(each.at("project")), shown(each.at("user")), runtime_of(each)});
  }
  return table(rows);
}

std::string instance_screen(const Json& instance) {
  std::vector<Row> rows;
  for (const auto* key : {"id", "name", "state", "user", "project", "zone"})
    rows.push_back({key, shown(instance.at(key))});
  rows.insert(rows.end(), {{"size", fmt::format("{} ({} vCPUs, {})", shown(instance.at("size")),
                                                shown(instance.at("vcpus")),
                                                shown_size(instance.at("memory_mib")))},
                           {"gpus", gpus_of(instance)},
                           {"runs", runtime_of(instance)}});
  add_devices(rows, instance.at("devices"));
  add_cost(rows, instance);
  if (!instance.at("command").empty())
    rows.push_back({"command", shown_command(instance.at("command"))});
  if (const auto names = instance.value("env_names", std::vector<std::string>()); !names.empty())
    rows.push_back({"env", printable(join(names, ", "))});
  if (!instance.at("disk_mib").is_null())
    rows.push_back({"disk", shown_size(instance.at("disk_mib"))});
  for (const auto& each : instance.at("snapshots")) {
    rows.push_back({"snapshot", fmt::format("{}, from {}", shown(each.at("name")),
                                            shown(each.at("created_at")))});
  }
  for (const auto& each : instance.at("volumes")) {
    rows.push_back(
        {"volume", fmt::format("{} at {}{}", shown(each.at("source")), shown(each.at("target")),
                               each.at("read_only") == true ? ", read-only" : "")});
  }
  for (const auto& each : instance.at("ports"))
    rows.push_back({"port", port_in_words(each, instance)});
  for (const auto* key : {"dedicated", "protected"}) {
    if (instance.at(key) == true) rows.push_back({key, "yes"});
  }
  for (const auto& [key, text] : instance.at("tags").items())
    rows.push_back({"tag", fmt::format("{}={}", printable(key), shown(text))});
  rows.push_back({"created", shown(instance.at("created_at"))});
  auto notes = notes_of(instance);
  if (const auto& error = instance.at("error"); !error.is_null())
    notes += fmt::format("Last failure: {}\n", shown_lines(error.at("message").get<std::string>()));
  return table(rows) + (notes.empty() ? "" : '\n' + notes);
}

std::string change_screen(const Json& instance) {
  if (instance.at("state") == "terminated")
    return fmt::format("{} ({}) is deleted.\n", shown(instance.at("name")),
                       shown(instance.at("id")));
  return fmt::format(
      "{} ({}) is {}, on size {} with {}.\n{}", shown(instance.at("name")),
      shown(instance.at("id")), shown(instance.at("state")), shown(instance.at("size")),
      instance.at("gpus").empty() ? "no GPU" : counted(instance.at("gpus").size(), "GPU"),
      notes_of(instance));
}

}  // namespace tranche::cli
