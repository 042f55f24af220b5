#include <algorithm>

#include "advisor/frameworks.h"
#include "catalog/catalog.h"
#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"
#include "embedded/check_py.h"
#include "os/process.h"

namespace tranche::cli {
namespace {

using Words = std::vector<std::string>;

/// What to put before a command so that it runs where the check is wanted.
Result<Words> way_in(Session& session, const Arguments& typed) {
  if (typed.words.size() > 1)
    return fail(Code::invalid_argument, "it checks one instance at a time.\nName one.");
  const bool is_inside = !os::environment_variable("TRANCHE_JOB_ID").empty() ||
                         !os::environment_variable("TRANCHE_INSTANCE_ID").empty();
  if (is_inside && typed.words.empty()) return Words{"/usr/bin/env", "--"};
  Words words{os::own_program(), "--server", session.name()};
  if (!typed.words.empty()) {
    words.insert(words.end(), {"instance", "exec",
                               TRY(session.get({{"instances", typed.words.front()}})).at("id")});
  } else {
    TRY(session.get({{"status"}}));
    words.insert(words.end(), {"run", "--name", "check"});
    if (!typed.fields.contains("size")) words.insert(words.end(), {"--gpu-memory", "3GiB"});
    for (const auto& [key, text] : typed.fields) {
      if (key != "python")
        words.push_back(fmt::format("--{}={}", key == "gpu_model" ? "gpu-model" : key, text));
    }
  }
  words.emplace_back("--");
  return words;
}

Result<Json> findings_of(Words command, const std::string& python) {
  const std::string source(embedded::check_py);
  command.insert(command.end(), {python, "-c", source, source});
  auto output = TRY(os::make_pipe());
  std::error_code gone;
  const pid_t child = TRY(os::spawn({.arguments = std::move(command),
                                     .environment = os::own_environment(),
                                     .descriptors = {-1, output.write.get(), STDERR_FILENO},
                                     .folder = std::filesystem::current_path(gone),
                                     .stays_in_session = true}));
  output.write.reset();
  const auto printed = TRY(os::read_to_end(output.read.get(), "the check's output"));
  const int status = os::wait_for(child);
  const auto lines = split(printed, '\n');
  if (auto findings = parse_json(lines.empty() ? "" : lines.back()); findings.contains("driver"))
    return findings;
  if (status == 127) {
    return fail(Code::not_found,
                "there is no {} there, and the check is written in Python.\nName the one that has "
                "your frameworks, with --python.",
                printable(python));
  }
  return fail(Code::unavailable, "the check ended with status {}.\nSee what it said above.",
              status);
}

/// Empty if nothing is known to help.
std::string remedy_for(const std::string& framework, const Json& driver) {
  const auto facts = advisor::Frameworks::built_in();
  const auto catalog = Catalog::built_in();
  if (!facts || !catalog) return "";
  const auto card = catalog->canonical_name(driver.value("card", ""));
  const auto advice = facts->advise(
      framework, {driver.value("version", ""),
                  driver.value("capability", facts->capability_of(card).value_or("")), card});
  if (!advice)
    return "Install the build of it that suits this driver's CUDA, in a clean environment.";
  return advice->command.empty()
             ? advice->reason
             : "In a clean environment, install the build that suits: " + advice->command;
}

Json report_of(const Json& findings, const std::string& instance) {
  const auto& driver = findings.at("driver");
  const bool has_gpu = !driver.contains("error");
  auto checks = Json::array();
  const auto add = [&](const std::string& name, const char* status, const std::string& message) {
    checks.push_back({{"name", name}, {"status", status}, {"message", message}});
  };
  if (has_gpu) {
    add("driver", "ok",
        fmt::format("{}, with {}", shown(driver.at("version")), shown(driver.at("card"))));
  } else {
    add("driver", "failed",
        fmt::format("{}.\nGive it a GPU: tranche instance resize {} --size TYPE --restart",
                    shown(driver.at("error")), instance));
  }
  for (const auto& each : findings.at("frameworks")) {
    const auto name = shown(each.at("name"));
    const auto cuda = each.value("cuda", Json());
    const auto build = each.value("version", "it") +
                       (cuda.is_null() ? "" : fmt::format(", for CUDA {},", shown(cuda)));
    if (!each.contains("error")) {
      add(name, "ok", build + " computed on the GPU");
    } else {
      add(name, "failed",
          fmt::format("{} does not reach the GPU: {}\n{}", build, shown(each.at("error")),
                      has_gpu ? remedy_for(name, driver) : "Check again once there is one."));
    }
  }
  if (findings.at("frameworks").empty()) {
    add("frameworks", "warning",
        fmt::format("{} has none that is known here.\nName another with --python, or see what to "
                    "install: tranche advise pytorch",
                    shown(findings.at("python"))));
  }
  const bool is_ok =
      std::ranges::none_of(checks, [](const Json& each) { return each.at("status") == "failed"; });
  return {{"ok", is_ok}, {"python", findings.at("python")}, {"checks", checks}};
}

Result<int> check(Session& session, const Arguments& typed) {
  const auto python = typed.field("python").value_or("python3");
  auto report = report_of(TRY(findings_of(TRY(way_in(session, typed)), python)),
                          typed.words.empty() ? "NAME" : typed.words.front());
  if (session.simulated() && report.at("ok") == false) {
    report["checks"].push_back(
        {{"name", "cards"},
         {"status", "warning"},
         {"message",
          "they are simulated and compute nothing, so even the right build fails here."}});
  }
  session.present(report, report_screen);
  return report.at("ok") == true ? 0 : 1;
}

}  // namespace

Verb check_verb() {
  return {"check",
          "Check that the frameworks that are installed really reach the GPU",
          check,
          {{"INSTANCE", "Check in it (default: here, as a small job unless this is in one)",
            Flag::Kind::words},
           value("--python", "PROGRAM", "The Python that has them (default python3)"),
           value("--gpu-model", "MODEL", "The model for that job"),
           value("--size", "TYPE", "The size for that job"),
           value("--image", "REF", "The image for that job"),
           value("--project", "NAME", "The project for that job")}};
}

}  // namespace tranche::cli
