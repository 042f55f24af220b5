#include "platform/kube/pods/pod_sessions.h"

#include "core/json.h"
#include "core/text.h"
#include "launch/paths.h"
#include "os/clock.h"
#include "os/secrets.h"
#include "platform/kube/capabilities.h"
#include "platform/kube/client/api.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pods/pod_work.h"

namespace tranche::kube {
namespace {

constexpr std::size_t random_digits = 32;
constexpr std::chrono::seconds longest_exec{5};
constexpr std::chrono::minutes longest_staging{2};

/// So that an id says whose it is, with no look at the cluster.
std::string signed_id(const std::string& random, const Caller& caller) {
  return random + os::hash_hex(random + caller.name).substr(0, 16);
}

}  // namespace

std::string PodSessions::starting_folder(const Job& job) const {
  return starting_folder_of(job, *cache_->settings);
}

bool PodSessions::has_init(const JobSpec& spec) const {
  return is_led_by_init(spec);
}

std::string PodSessions::secrets_path(const std::string& name) const {
  return path_of("/api/v1", cache_->settings->jobs_space, "secrets", name);
}

Result<std::string> PodSessions::save(const Caller& caller, std::string_view bytes) {
  auto id = signed_id(os::random_hex(random_digits / 2), caller);
  const Json secret{{"metadata", {{"name", secret_of(id)}, {"labels", {{context_label, id}}}}},
                    {"immutable", true},
                    {"data", {{os::Path(launch::secret_path).filename(), os::base64(bytes)}}}};
  const auto made =
      TRY(Api::open(cache_->settings->access)).send({"POST", secrets_path(), to_text(secret)});
  if (made) return id;
  return fail(Code::unavailable,
              "Kubernetes did not keep your environment: {}\nTry again, or show that to an "
              "administrator.",
              made.error().message);
}

bool PodSessions::owns(const Caller& caller, const std::string& id) const {
  return id.find_first_not_of("0123456789abcdef") == std::string::npos &&
         id == signed_id(id.substr(0, random_digits), caller);
}

void PodSessions::discard(const std::string& id) {
  // If that fails, the sweep does it.
  if (auto api = Api::open(cache_->settings->access))
    (void)api->send({"DELETE", secrets_path(secret_of(id))});
}

Result<> PodSessions::sweep_contexts(const std::set<std::string>& in_use) {
  auto api = TRY(Api::open(cache_->settings->access));
  std::vector<std::string> unused;
  TRY(api.list(secrets_path() + "?labelSelector=" + context_label, [&](const Json& secret) {
    const auto made_at = time_of(at(secret, "metadata", "creationTimestamp")).value_or(Time());
    if (!in_use.contains(text_of(at(secret, "metadata", "labels", context_label))) &&
        os::now() - made_at > longest_staging)
      unused.push_back(name_in(secret));
  }));
  for (const auto& name : unused) TRY(api.send({"DELETE", secrets_path(name)}));
  return {};
}

Result<os::Fd> run_init_in(Api& api, const std::string& pod,
                           const std::vector<std::string>& command) {
  auto stream = TRY(api.exec(pod, main_container, command));
  // The API server takes the connection before it knows whether the container runs.
  char mark = 0;
  if (os::is_readable(stream.get(), longest_exec) && read(stream.get(), &mark, 1) == 1 &&
      mark == *launch::connected_mark)
    return stream;
  return fail(Code::unavailable, "its pod does not answer yet.\nTry again in a moment.");
}

Result<os::Fd> PodSessions::exec(const Job& job, std::vector<std::string> arguments) const {
  const auto pod = cache_->name_of_pod(job);
  arguments.insert(arguments.begin(), launch::program_path);
  auto api = TRY(Api::open(cache_->settings->access));
  return run_init_in(api, pod_path(pod.space, pod.name), arguments);
}

std::string PodSessions::messages_of(const Job& job) const {
  // It speaks only of its command.
  const auto stream = job.spec.command.empty() || job.pause() != nullptr
                          ? os::Fd()
                          : exec(job, {launch::messages_argument}).value_or(os::Fd());
  // One read, since what runs in the pod could keep it open.
  std::string said(1000, '\0');
  const auto length = stream && os::is_readable(stream.get(), longest_exec)
                          ? read(stream.get(), said.data(), said.size())
                          : 0;
  said.resize(static_cast<std::size_t>(std::max<ssize_t>(length, 0)));
  return printable(said);
}

Result<os::Fd> PodSessions::open_stream(const Job& job) {
  if (is_led_by_init(job.spec)) return exec(job, {launch::connect_argument});
  return exec(job, {launch::connect_argument, "alone"});
}

os::Fd PodSessions::dial(const Job& run, int port) {
  return exec(run, {launch::dial_argument, std::to_string(port), launch::connected_mark})
      .value_or(os::Fd());
}

Result<os::Fd> PodSessions::open(const Job& /*run*/, platform::VmChannel /*channel*/) {
  return Failure(cluster_capabilities().lacking().at(Capability::vms));
}

}  // namespace tranche::kube
