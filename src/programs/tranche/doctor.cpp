#include "platform/local/doctor.h"

#include <unistd.h>

#include "api/views/views.h"
#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "os/process.h"
#include "platform/kube/doctor/diagnosis.h"
#include "platform/local/host.h"
#include "programs/tranche/server_verbs.h"

namespace tranche::cli {
namespace {

Result<int> examine(Session& session) {
  auto report = session.call("POST", {{"doctor"}});
  if (!report && session.lost_contact() && session.is_local()) {
    auto checks = local::examine_without_server();
    checks.push_back({"server", Check::Status::failed, report.error().message});
    report = api::report_view(checks, false);
  }
  session.present(TRY(report), report_screen);
  return report->at("ok") == true ? 0 : 1;
}

/// As a file for `helm install --values`.
std::string values_screen(const Json& values) {
  if (values.empty()) return "\nThe chart needs no other values for this cluster.\n";
  std::string text = "\nThe chart needs these values here:\n\n";
  for (const auto& [table, settings] : values.items()) {
    text += table + ":\n";
    for (const auto& [key, value] : settings.items())
      text += fmt::format("  {}: {}\n", key, to_text(value));
  }
  return text;
}

Result<int> examine_cluster(const Session& session, const Arguments& typed) {
  const auto found = kube::diagnose(TRY(
      kube::survey(typed.fields.at("kubeconfig"), typed.field("namespace").value_or("tranche"))));
  auto report = api::report_view(found.checks, false);
  report.update({{"values", found.values}, {"gpu_nodes", found.gpu_nodes}});
  session.present(
      report, [](const Json& it) { return report_screen(it) + values_screen(it.at("values")); });
  return report.at("ok") == true ? 0 : 1;
}

/// Becomes the program of lib/tranche/qualify, and returns only if it cannot.
Result<int> qualify(Session& session, const Arguments& typed) {
  if (!session.is_local()) {
    return fail(Code::invalid_argument,
                "--qualify checks the machine that it runs on.\nRun it there, with no --server or "
                "TRANCHE_SERVER.");
  }
  const auto name = typed.field("python").value_or("python3");
  const auto python = os::find_program(name);
  if (!python) {
    return fail(Code::not_found,
                "there is no {}.\nName one of version 3.10 or later, with PyTorch, in --python.",
                name);
  }
  // -B, since root would otherwise leave files of its own in the installation.
  std::vector<std::string> words{*python, "-B", local::helpers_folder() / "qualify/main.py"};
  if (typed.has("demo") || (session.get({{"status"}}) && session.simulated()))
    words.emplace_back("--demo");
  if (session.wants_json()) words.emplace_back("--json");
  if (typed.fields.contains("report")) words.push_back("--report=" + typed.fields.at("report"));
  for (const auto& part : typed.all("part")) words.push_back("--part=" + part);
  execv(python->c_str(), os::c_strings(words).data());
  return os::cannot("run {}", python->native());
}

Result<int> run_doctor(Session& session, const Arguments& typed) {
  if (typed.has("qualify") && !typed.fields.contains("kubeconfig")) return qualify(session, typed);
  if (typed.fields.contains("kubeconfig") && typed.toggles.empty() && typed.lists.empty())
    return examine_cluster(session, typed);
  if (typed.toggles.empty() && typed.fields.empty() && typed.lists.empty()) return examine(session);
  return fail(Code::invalid_argument,
              "those flags go with one of --qualify and --kubeconfig.\nSee: tranche doctor --help");
}

}  // namespace

Verb doctor_verb() {
  return {
      "doctor",
      "Check this machine and its server, or a cluster, and say what to change",
      run_doctor,
      {value("--kubeconfig", "FILE", "Check that Kubernetes cluster, before or after an install"),
       value("--namespace", "NAME", "With --kubeconfig: Tranche's own (default tranche)"),
       {"--qualify", "Prove shares, pausing and containers on this machine's idle cards"},
       list("--part", "NAME", "With --qualify: only this part, such as memory, or this one check"),
       value("--report", "FILE",
             "Where --qualify writes its figures (default tranche-qualification.json)"),
       value("--python", "PATH", "For --qualify: a Python that has PyTorch (default python3)"),
       {"--demo", "Try the checks on simulated cards"}}};
}

}  // namespace tranche::cli
