#include "platform/kube/storage/kube_storage.h"

#include <thread>

#include "core/text.h"
#include "launch/context.h"
#include "launch/paths.h"
#include "model/instances/image_reference.h"
#include "os/clock.h"
#include "os/log.h"
#include "platform/kube/client/names.h"
#include "platform/kube/mirror/facts.h"
#include "platform/kube/mirror/node_constraints.h"
#include "platform/kube/pods/pod_sessions.h"
#include "platform/kube/pods/pod_work.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

/// Within the time that a client waits for an answer.
constexpr Duration longest_reader_start = 75s;
constexpr std::chrono::seconds longest_copy = 24h;

/// programs/init/reader.h says how it lives. It is root, to read every user's files in that one
/// volume.
Json reader_of(Json volume, const char* folder, const Settings& settings) {
  volume["name"] = "files";
  const Json container{
      {"name", main_container},
      {"image", settings.init_image},
      {"imagePullPolicy", "IfNotPresent"},
      {"command", {installed_init, launch::linger_argument}},
      {"volumeMounts", Json::array({{{"name", "files"}, {"mountPath", folder}}})},
      {"resources",
       {{"requests", {{"cpu", "0"}, {"memory", "0"}}}, {"limits", {{"memory", "256Mi"}}}}},
      {"securityContext",
       {{"runAsUser", 0},
        {"allowPrivilegeEscalation", false},
        {"capabilities", {{"drop", {"ALL"}}, {"add", {"DAC_OVERRIDE", "FOWNER"}}}}}}};
  return {{"metadata", {{"generateName", "reader-"}, {"labels", {{reader_label, "true"}}}}},
          {"spec",
           {{"restartPolicy", "Never"},
            {"automountServiceAccountToken", false},
            {"enableServiceLinks", false},
            {"terminationGracePeriodSeconds", longest_copy.count()},
            {"tolerations", Json::array({{{"operator", "Exists"}}})},
            {"containers", Json::array({container})},
            {"volumes", Json::array({volume})}}}};
}

Json reader_of(const Job& job, int attempt, bool is_read_only, const Settings& settings) {
  const VolumeOrder order{.kind = VolumeOrder::Kind::kept_files,
                          .attempt = job.attempt_id(attempt)};
  auto pod = reader_of(volume_for(order, is_read_only), launch::kept_files_folder, settings);
  pod["spec"]["nodeName"] =
      attempt == job.attempt_number()
          ? job.status.attempt.value_or(Attempt{}).grant.node
          : job.status.earlier.at(static_cast<std::size_t>(attempt - 1)).attempt.grant.node;
  return pod;
}

Result<> await_reader(Api& api, const std::string& path) {
  for (const auto until = os::uptime() + longest_reader_start; os::uptime() < until;) {
    const auto seen = api.send({"GET", path});
    if (!seen && seen.error().code == Code::not_found) break;
    const auto pod = PodFacts::of(parse_json(seen.value_or("{}")));
    if (pod.is_running) return {};
    if (pod.ending) break;
    std::this_thread::sleep_for(200ms);
  }
  return fail(Code::unavailable,
              "the pod that would read those files did not start.\nTry again, or see whether their "
              "node is up: tranche node list");
}

/// Runs `init` with those arguments in a new pod, and returns what it writes after its answer.
Result<os::Fd> run_reader(const Json& pod, std::vector<std::string> arguments,
                          const Settings& settings) {
  auto api = TRY(Api::open(settings.access));
  const auto made = api.send({"POST", pod_path(settings.jobs_space), to_text(pod)});
  if (!made) {
    return fail(Code::unavailable,
                "Kubernetes refused the pod that would read those files: {}\nShow that to an "
                "administrator.",
                made.error().message);
  }
  const auto path = pod_path(settings.jobs_space, name_in(parse_json(*made)));
  arguments.insert(arguments.begin(), installed_init);
  auto stream = await_reader(api, path).and_then([&] { return run_init_in(api, path, arguments); });
  (void)api.send({"DELETE", path, stream ? "" : R"({"gracePeriodSeconds":1})"});
  if (!stream) return stream;
  std::string trouble;
  for (char next = 0; os::is_readable(stream->get(), 10s) && read(stream->get(), &next, 1) == 1;
       trouble += next) {
    if (next != '\0') continue;
    if (trouble.empty()) return stream;
    return fail(Code::not_found, "{}", trouble);
  }
  return fail(Code::unavailable, "the pod that reads those files does not answer.\nTry again.");
}

}  // namespace

Result<> KubeStorage::sweep_readers() {
  const auto path = fmt::format("{}?labelSelector={}&fieldSelector=status.phase%3DSucceeded",
                                pod_path(settings_->jobs_space), reader_label);
  TRY(TRY(Api::open(settings_->access)).send({"DELETE", path}));
  return {};
}

Result<Image> KubeStorage::pull(
    const std::string& reference, const std::optional<RegistryLogin>& login,
    const std::function<void(const platform::PullProgress&)>& /*report*/) {
  auto image = images_.read(reference, std::nullopt);
  if (!image && login) {
    image = images_.read(reference, login);
    if (image)
      std::tie(image->is_private, image->holders) = std::pair(true, std::vector{login->holder});
  }
  if (image) return image;
  // They may have a mirror, credentials of their own, or the image itself.
  log::info("cannot read {} in its registry, so it is left to the nodes: {}", reference,
            printable(image.error().message));
  return Image{.reference = reference, .pulled_at = os::now()};
}

bool KubeStorage::is_stale(const Image& image) const {
  const auto age = os::now() - image.pulled_at;
  if (image.digest.empty()) return !is_on_loopback(image.reference) && age > 5min;
  // Kubernetes looks that up anew for each pod, and so its users expect.
  return image.reference.ends_with(":latest") && age > 5s;
}

Result<> KubeStorage::check_folder(const UnixIdentity& /*user*/, const std::string& path,
                                   std::string_view use) {
  const auto& trees = settings_->trees;
  if (launch::tree_of(path, trees)) return {};
  return fail(Code::invalid_argument,
              "{} cannot be {}: it is not in a folder that the nodes share.\n{}", printable(path),
              use,
              trees.empty() ? "Ask an administrator to name such folders in jobs.trees."
                            : "Name one in: " + join(trees, ", "));
}

Result<> KubeStorage::discard_disk_of(const Job& job, int attempt) {
  TRY(run_reader(reader_of(job, attempt, false, *settings_), {launch::discard_argument},
                 *settings_));
  return {};
}

Result<os::Fd> KubeStorage::send(const Job& job, int attempt, const os::Path& path) {
  return run_reader(reader_of(job, attempt, true, *settings_), {launch::fetch_argument, path},
                    *settings_);
}

Result<os::Fd> KubeStorage::send(const Instance& instance, const os::Path& path) {
  if (!instance.last_run)
    return fail(Code::not_found, "it has written nothing yet.\nStart it first.");
  // Not read-only, since a file system may have its journal to replay.
  auto pod = reader_of({{"persistentVolumeClaim", {{"claimName", instance.id}}}},
                       launch::disk_folder, *settings_);
  pod["metadata"]["labels"][instance_label] = instance.id;
  pod["spec"]["nodeSelector"] = {{managed_label, "true"}};
  pod["spec"]["tolerations"] = own_tolerations(*settings_);
  return run_reader(pod, {launch::fetch_argument, "." / path}, *settings_);
}

}  // namespace tranche::kube
