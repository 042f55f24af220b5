#include "cli/screens.h"

#include <algorithm>

#include "cli/print.h"
#include "core/quantity.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

std::string shown_seconds(const Json& seconds) {
  return seconds.is_null() ? "-"
                           : to_text(Duration(std::chrono::seconds(seconds.get<std::int64_t>())));
}

/// "2 whole", or "10 GiB" for one share.
std::string gpus_of(const Json& job) {
  const auto& request = job.at("request");
  const auto& share = request.at("gpu_memory_mib");
  if (request.at("gpus") == 0) return "none";
  if (share.is_null()) return shown(request.at("gpus")) + " whole";
  return (request.at("gpus") == 1 ? "" : shown(request.at("gpus")) + " x ") + shown_size(share);
}

std::string state_of(const Json& job) {
  const auto state = shown(job.at("state"));
  const auto reason = shown(job.at("reason"));
  if (state == "failed" && reason == "exited")
    return fmt::format("failed ({})", shown(job.at("exit_code")));
  return reason == state || reason == "exited" ? state : fmt::format("{} ({})", state, reason);
}

template <typename Describe>
std::string list_of(const Json& items, Describe describe, std::string_view separator = ", ") {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(describe(item));
  return texts.empty() ? "-" : join(texts, separator);
}

std::string shortened(std::string text) {
  std::size_t length = 60;
  if (text.size() <= length) return text;
  while ((static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80) --length;
  return text.substr(0, length) + "...";
}

std::string cards_table(const Json& cards) {
  std::vector<Row> rows{{"CARD", "MODEL", "MEMORY", "ALLOCATED", "USED", "BUSY", "HEALTH"}};
  for (const auto& card : cards) {
    const auto& busy = card.at("utilization_percent");
    rows.push_back({shown(card.at("index")), shown(card.at("model")),
                    shown_size(card.at("memory_mib")), shown_size(card.at("allocated_memory_mib")),
                    shown_size(card.at("used_memory_mib")),
                    busy.is_null() ? "-" : shown(busy) + "%",
                    card.at("healthy") == true ? "ok" : shown(card.at("fault"))});
  }
  return table(rows);
}

std::string holders_table(const Json& cards) {
  std::vector<Row> rows{{"CARD", "HELD BY", "USER", "PROJECT", "SLICE", "USED"}};
  for (const auto& card : cards) {
    const auto index = shown(card.at("index"));
    for (const auto& slice : card.at("slices")) {
      rows.push_back({index, shown(slice.at("job")), shown(slice.at("user")),
                      shown(slice.at("project")),
                      slice.at("kind") == "whole" ? "whole" : shown_size(slice.at("memory_mib")),
                      shown_size(slice.at("used_memory_mib"))});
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

std::string notes(const Json& messages) {
  std::string text;
  for (const auto& message : messages) {
    text += "\nNote: " + shown_lines(message.get<std::string>()) + '\n';
  }
  return text;
}

}  // namespace

std::string jobs_screen(const Json& jobs) {
  std::vector<Row> rows{
      {"ID", "NAME", "USER", "PROJECT", "STATE", "GPUS", "CARDS", "TIME", "COMMAND"}};
  for (const auto& job : jobs) {
    rows.push_back(
        {shown(job.at("id")), shown(job.at("name")), shown(job.at("user")),
         shown(job.at("project")), state_of(job), gpus_of(job),
         list_of(
             job.at("devices"), [](const Json& each) { return shown(each.at("index")); }, ","),
         shown_seconds(job.at("elapsed_seconds")), shortened(shown_command(job.at("command")))});
  }
  return table(rows);
}

std::string job_screen(const Json& job) {
  std::vector<Row> rows{{"id", shown(job.at("id"))},
                        {"name", shown(job.at("name"))},
                        {"user", shown(job.at("user"))},
                        {"project", shown(job.at("project"))},
                        {"state", state_of(job)},
                        {"exit code", shown(job.at("exit_code"))},
                        {"command", shown_command(job.at("command"))},
                        {"directory", shown(job.at("directory"))},
                        {"gpus", gpus_of(job)}};
  for (const auto& device : job.at("devices")) {
    rows.push_back({"card " + shown(device.at("index")),
                    fmt::format("{}, {} ({}, {})", shown(device.at("kind")),
                                shown_size(device.at("memory_mib")), shown(device.at("model")),
                                shown(device.at("card")))});
  }
  rows.insert(rows.end(), {{"cpus", shown(job.at("cpus"))},
                           {"memory", shown_size(job.at("memory_mib"))},
                           {"submitted", shown(job.at("submitted_at"))},
                           {"started", shown(job.at("started_at"))},
                           {"finished", shown(job.at("finished_at"))},
                           {"time", shown_seconds(job.at("elapsed_seconds"))},
                           {"time limit", shown_seconds(job.at("request").at("time_seconds"))}});
  return table(rows) + (job.at("message").is_null() ? "" : '\n' + why_screen(job));
}

std::string why_screen(const Json& standing) {
  return shown_lines(standing.at("message").get<std::string>()) + '\n';
}

std::string status_screen(const Json& status) {
  return fmt::format(
      "{}: driver {} (CUDA {}). {} running, {} queued.\nAllocated: {} of {} CPUs, {} of {} of "
      "memory.\n\n{}{}\n{}{}",
      shown(status.at("name")), shown(status.at("driver_version")),
      shown(status.at("cuda_version")), shown(status.at("running")), shown(status.at("queued")),
      shown(status.at("allocated_cpus")), shown(status.at("cpus")),
      shown_size(status.at("allocated_memory_mib")), shown_size(status.at("memory_mib")),
      cards_table(status.at("cards")), holders_table(status.at("cards")),
      projects_screen(status.at("projects")), notes(status.at("notices")));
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
  std::vector<Row> rows{{"PROJECT", "ALLOCATED", "QUOTA", "LIMIT", "USED"}};
  for (const auto& project : projects) {
    auto& row = rows.emplace_back();
    for (const auto* key : {"name", "allocated", "quota", "limit", "used"}) {
      row.push_back(shown(project.at(key)));
    }
  }
  return table(rows);
}

std::string project_screen(const Json& project) {
  std::vector<Row> rows;
  for (const auto* key : {"name", "allocated", "quota", "limit", "borrowed", "used"}) {
    rows.push_back({key, shown(project.at(key))});
  }
  for (const auto& [model, limit] : project.at("model_limits").items()) {
    rows.push_back({"limit of " + printable(model), shown(limit)});
  }
  rows.push_back({"members", list_of(project.at("members"),
                                     [](const Json& each) { return shown(each.at("name")); })});
  return table(rows) + notes(project.at("warnings"));
}

std::string tokens_screen(const Json& tokens) {
  std::vector<Row> rows{{"ID", "USER", "RUNS AS UID", "ADMINISTRATOR", "CREATED"}};
  for (const auto& token : tokens) {
    rows.push_back({shown(token.at("id")), shown(token.at("user")), shown(token.at("uid")),
                    token.at("administrator") == true ? "yes" : "no",
                    shown(token.at("created_at"))});
  }
  return table(rows);
}

}  // namespace tranche::cli
