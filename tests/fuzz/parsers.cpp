// Every parser of ours that reads what a user or a peer sends. The first byte chooses one, and the
// rest is its input. None may crash, throw, hang or overflow.

#include <sys/mman.h>

#include <array>

#include "advisor/describe.h"
#include "advisor/estimate.h"
#include "api/outscale/signature.h"
#include "control/instances/container_specs.h"
#include "control/jobs/array_spec.h"
#include "core/calendar.h"
#include "core/typed_time.h"
#include "http/proxy.h"
#include "launch/context.h"
#include "launch/log_file.h"
#include "model/instances/image_reference.h"
#include "oidc/claims.h"
#include "platform/kube/client/values.h"
#include "simulate/job_trace.h"
#include "simulate/openb.h"
#include "simulate/quota_plan.h"

namespace tranche {
namespace {

class OneFile final : public advisor::ModelFiles {
 public:
  OneFile(std::string name, std::string_view bytes) : name_(std::move(name)), bytes_(bytes) {}

  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t length) override {
    if (name != name_) return fail(Code::not_found, "there is no such file");
    return std::string(bytes_.substr(std::min(offset, bytes_.size()), length));
  }
  Result<std::vector<std::string>> names() override { return std::vector{name_}; }

 private:
  std::string name_;
  std::string_view bytes_;
};

void as_model(const std::string& name, std::string_view bytes) {
  OneFile files(name, bytes);
  if (const auto model = advisor::describe(files, name)) (void)advisor::estimate(*model, {});
}

void as_values(const std::string& text) {
  (void)parse_size(text);
  (void)parse_duration(text);
  (void)parse_thousandths(text);
  (void)parse_credits(text);
  (void)parse_day(text);
  (void)parse_time(text, Tense::future, {}, Time(std::chrono::days(20'000)));
  (void)parse_job_id(text);
  (void)parse_array_id(text);
  (void)full_reference(text);
  (void)control::parse_array(text);
  (void)control::parse_volume(text);
  (void)control::parse_port(text);
  (void)kube::quantity_of(Json(text));
  (void)kube::time_of(Json(text));
}

void as_headers(const std::string& text) {
  const http::Request request{
      .method = "POST",
      .target = "/api/v1/ReadVms",
      .authorization = text,
      .headers = {
          {"host", "h"}, {"x-osc-date", "20260101T000000Z"}, {"cookie", text}, {"referer", text}}};
  if (const auto signature = outscale::Signature::of(request))
    (void)signature->verify(request, "secret",
                            Time(std::chrono::sys_days(std::chrono::year(2026) / 1 / 1)));
  (void)request.cookies("name");
  const http::Proxy proxy{8888, false, "tranche_"};
  (void)proxy.head_of(request);
  (void)proxy.rewritten(text);
}

void as_claims(const std::string& text) {
  const oidc::Settings settings{"https://issuer", "client"};
  (void)oidc::claims_in(text, settings, "nonce", {});
  if (const auto claims = parse_shallow_json(text); claims.is_object())
    (void)oidc::person_in(claims, settings);
}

void as_users_files(const std::string& bytes) {
  (void)launch::environment_for(launch::decode_context(bytes), launch::decode_plan(bytes));
  const os::Fd file(memfd_create("log", 0));
  os::write_all(file.get(), bytes);
  for (const std::uint64_t offset : {0UL, 5UL, ~0UL})
    (void)launch::read_log(file.get(), offset, 4096);
}

using Text = const std::string&;
/// tests/fuzz/test_fuzz.py has a seed for each, in this order.
constexpr std::array<void (*)(Text), 11> parsers{
    as_values,
    as_headers,
    as_claims,
    as_users_files,
    [](Text text) { as_model("config.json", text); },
    [](Text text) { as_model("model.safetensors", text); },
    [](Text text) { as_model("model.gguf", text); },
    [](Text text) { (void)simulate::read_job_trace({"jobs", text}, std::nullopt, 4); },
    [](Text text) { (void)simulate::read_nodes({"nodes", text}); },
    [](Text text) { (void)simulate::read_pods({"pods", text}); },
    [](Text text) { (void)simulate::read_quota_plan({"plan", text}, 8); }};

}  // namespace
}  // namespace tranche

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name for it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0) tranche::parsers.at(data[0] % tranche::parsers.size())({data + 1, data + size});
  return 0;
}
