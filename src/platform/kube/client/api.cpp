#include "platform/kube/client/api.h"

#include <algorithm>
#include <thread>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"
#include "platform/kube/client/values.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

Failure refusal_in(const http::Response& response) {
  auto code = Code::unavailable;
  if (response.status == 404) code = Code::not_found;
  if (response.status == 409 || response.status == 410) code = Code::invalid_state;
  if (response.status == 400 || response.status == 403 || response.status == 422)
    code = Code::invalid_argument;
  const auto message = text_of(at(parse_json(response.body), "message"));
  return fail(code, "{}",
              message.empty() ? fmt::format("HTTP status {}", response.status) : message);
}

}  // namespace

std::string with_query(const std::string& path, const std::string& query) {
  return path + (path.find('?') == std::string::npos ? '?' : '&') + query;
}

Result<Api> Api::open(const Access& access) {
  const auto host = os::environment_variable("KUBERNETES_SERVICE_HOST");
  if (!access.server && host.empty()) {
    return fail(Code::invalid_argument,
                "this is no pod, so it does not know where Kubernetes is.\nInstall the Helm chart, "
                "or set kubernetes.api_server, ca_file and token_file in the configuration.");
  }
  const auto address =
      access.server ? TRY(http::Address::parse(*access.server))
                    : http::Address{.host = host,
                                    .port = os::environment_variable("KUBERNETES_SERVICE_PORT"),
                                    .tls = true};
  TRY(os::read_named_file(access.token_file));
  return Api(address, access);
}

Result<http::Request> Api::request_for(const Call& call) const {
  // The kubelet replaces the token before it runs out.
  const auto token = TRY(os::read_file(access_.token_file));
  http::Request request{call.method, call.path, call.body, fmt::format("Bearer {}", trim(token))};
  request.headers["user-agent"] = "tranche";
  if (call.method == "PATCH") request.headers["content-type"] = "application/merge-patch+json";
  return request;
}

Result<http::Response> Api::exchange(const Call& call, const http::RequestLimits& limits,
                                     const http::Connection::Sink& sink) {
  return connection_.exchange(TRY(request_for(call)), limits, sink);
}

Result<os::Fd> Api::exec(const std::string& pod, const char* container,
                         const std::vector<std::string>& command) {
  auto path = fmt::format("{}/exec?stdin=true&stdout=true&container={}", pod, container);
  for (const auto& word : command) path += "&command=" + http::percent_encoded(word);
  auto request = TRY(request_for({"GET", path}));
  request.headers["sec-websocket-protocol"] = http::kubernetes_channels;
  const auto response = TRY(http::open_stream(address_, request, {10s}, access_.authority_file));
  if (response.stream) return std::move(*response.stream);
  const auto said = refusal_in(response).value().message;
  if (response.status != 401 && response.status != 403)
    return fail(Code::unavailable, "its pod cannot be entered yet: {}\nTry again in a moment.",
                said);
  return fail(Code::permission_denied,
              "Kubernetes does not let the server enter its pod: {}\nAsk an administrator to give "
              "it `get` and `create` on pods/exec.",
              said);
}

Result<std::string> Api::send(const Call& call, const http::Connection::Sink& sink) {
  auto response = TRY(exchange(call, {sink ? 75s : 30s}, sink));
  if (response.status / 100 == 2) return std::move(response.body);
  // An eviction's is the word of a disruption budget, on that pod alone.
  if (!call.path.ends_with("/eviction")) {
    const auto seconds = parse_integer<int>(response.headers["Retry-After"]).value_or(0);
    asked_rest_ = std::clamp<Duration>(std::chrono::seconds(seconds), 0s, 1min);
  }
  return refusal_in(response);
}

void Api::rest(Duration least) {
  std::this_thread::sleep_for(std::max(least, std::exchange(asked_rest_, {})));
}

Result<std::string> Api::list(const std::string& path,
                              const std::function<void(const Json&)>& take) {
  for (std::string next;;) {
    const auto page =
        parse_json(TRY(send({"GET", with_query(path, "limit=500&continue=" + next)})));
    if (!page.is_object()) return fail(Code::unavailable, "its answer is not JSON");
    for (const auto& item : at(page, "items")) take(item);
    next = text_of(at(page, "metadata", "continue"));
    if (next.empty()) return text_of(at(page, "metadata", "resourceVersion"));
  }
}

Result<> Api::watch(const std::string& path, std::string& version,
                    const std::function<void(const Json&, bool)>& take) {
  std::string unread;
  const auto read_events = [&](std::string_view bytes) {
    unread += bytes;
    std::string_view rest = unread;
    for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      const auto event = parse_json(rest.substr(0, end));
      rest.remove_prefix(end + 1);
      const auto& type = at(event, "type");
      version = type == "ERROR" ? "" : text_of(at(event, "object", "metadata", "resourceVersion"));
      if (version.empty()) return false;
      if (type != "BOOKMARK") take(at(event, "object"), type == "DELETED");
    }
    unread.erase(0, unread.size() - rest.size());
    return true;
  };
  const auto query =
      "watch=true&allowWatchBookmarks=true&timeoutSeconds=60&resourceVersion=" + version;
  const auto watched = send({"GET", with_query(path, query)}, read_events);
  if (!watched && watched.error().code != Code::unavailable) version.clear();
  return watched.map([](const std::string& /*rest*/) {});
}

std::string path_of(const char* group, const std::string& space, const char* plural,
                    const std::string& name) {
  return fmt::format("{}/namespaces/{}/{}{}{}", group, space, plural, name.empty() ? "" : "/",
                     name);
}

std::string pod_path(const std::string& space, const std::string& name) {
  return path_of("/api/v1", space, "pods", name);
}

std::string lease_path(const std::string& space, const std::string& name) {
  return path_of("/apis/coordination.k8s.io/v1", space, "leases", name);
}

std::string claim_path(const std::string& space, const std::string& name) {
  return path_of("/apis/resource.k8s.io/v1", space, "resourceclaims", name);
}

}  // namespace tranche::kube
