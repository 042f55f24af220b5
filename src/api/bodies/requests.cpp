#include "api/bodies/requests.h"

#include <set>

#include "billing/funds.h"
#include "billing/prices.h"
#include "core/text.h"
#include "os/accounts.h"

namespace tranche::api {
namespace {

using control::Setter;

constexpr int highest_priority = 1'000'000;

std::string as_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  const auto text = to_text(value);
  // JSON's own form of 0.00001 is 1e-05.
  return text.find("e-") == std::string::npos ? text : fmt::format("{:.12f}", value.get<double>());
}

Result<int> parse_priority(std::string_view text) {
  const auto priority = parse_integer<int>(trim(text));
  if (priority && *priority >= -highest_priority && *priority <= highest_priority) return *priority;
  return fail(
      Code::invalid_argument,
      "\"{0}\" is not a priority.\nWrite a whole number from -{1} to {1}. The higher goes first.",
      printable(text), highest_priority);
}

Result<int> parse_count(std::string_view text) {
  if (const int count = parse_integer<int>(trim(text)).value_or(-1); count >= 0) return count;
  return fail(Code::invalid_argument, "\"{}\" is not a count.\nWrite a whole number from 0 up.",
              printable(text));
}

Result<bool> parse_role(std::string_view text) {
  const auto role = lowercase(trim(text));
  if (role == "manager" || role == "member") return role == "manager";
  return fail(Code::invalid_argument, "\"{}\" is no role.\nWrite member or manager.",
              printable(text));
}

Result<int> parse_percent(std::string_view text) {
  auto digits = trim(text);
  if (digits.ends_with('%')) digits = trim(digits.substr(0, digits.size() - 1));
  const auto percent = parse_integer<int>(digits);
  if (percent && *percent >= 1 && *percent <= 100) return *percent;
  return fail(Code::invalid_argument,
              "\"{}\" is not a percentage.\nWrite a whole number from 1 to 100, such as 25.",
              printable(text));
}

Result<MilliGpus> parse_gpus(std::string_view text) {
  return MilliGpus{TRY(parse_thousandths(text))};
}

Result<std::string> parse_name(std::string_view text) {
  return std::string(text);
}

/// Absent if the body lacks the key, or has null there.
template <typename Value>
Result<std::optional<Value>> parsed(const Json& body, const char* key,
                                    Result<Value> (*parse)(std::string_view)) {
  const auto found = body.find(key);
  if (found == body.end() || found->is_null()) return std::nullopt;
  return TRY(about(key, parse(as_text(*found))));
}

template <typename Value>
Result<Setter<Value>> setter(const Json& body, const char* key,
                             Result<Value> (*parse)(std::string_view)) {
  Setter<Value> set;
  if (body.contains(key)) set.emplace(TRY(parsed(body, key, parse)));
  return set;
}

std::string canonical_models(const std::string& typed, const Catalog& catalog) {
  std::set<std::string> models;
  for (const auto model : split(typed, ',')) models.insert(catalog.canonical_name(model));
  return models.empty() ? catalog.canonical_name("") : join({models.begin(), models.end()}, ",");
}

}  // namespace

Result<std::optional<MilliGpus>> gpus_in(const Json& amount) {
  if (amount.is_null()) return std::nullopt;
  return TRY(parse_gpus(as_text(amount)));
}

Result<std::optional<Credits>> credits_in(const Json& body, const char* key) {
  return parsed(body, key, parse_credits);
}

Result<Request> request_in(const Json& body, const Catalog& catalog) {
  Request request;
  request.resources.gpus = body.value("gpus", request.resources.gpus);
  request.resources.gpu_memory = TRY(parsed(body, "gpu_memory", parse_size));
  request.resources.memory = TRY(parsed(body, "memory", parse_size));
  request.policy.time_limit = TRY(parsed(body, "time", parse_duration));
  request.policy.grace = TRY(parsed(body, "grace", parse_duration)).value_or(request.policy.grace);
  request.policy.priority = TRY(parsed(body, "priority", parse_priority)).value_or(0);
  request.policy.preemptible = !body.value("no_preempt", false);
  request.policy.requeue = !body.value("no_requeue", false);
  // Alone, no_requeue asks for the job to fail when its GPUs are taken back.
  request.policy.may_pause = body.value("pause", request.policy.requeue);
  request.resources.gpu_compute = TRY(parsed(body, "gpu_compute", parse_percent));
  request.resources.strict_compute = body.value("strict_compute", false);
  request.policy.retries = TRY(parsed(body, "retries", parse_count)).value_or(0);
  if (const auto cpus = TRY(parsed(body, "cpus", parse_thousandths)))
    request.resources.cpus = {*cpus};
  request.placement.nodes = TRY(parsed(body, "nodes", parse_count));
  if (body.contains("gpu_model"))
    request.placement.gpu_model = canonical_models(body["gpu_model"], catalog);
  if (body.contains("mig")) request.resources.mig = profile_name(body["mig"].get<std::string>());
  return request;
}

Result<control::JobEdit> job_edit_in(const Json& body) {
  control::JobEdit edit{.priority = TRY(parsed(body, "priority", parse_priority))};
  if (const auto time = optional_at<std::string>(body, "time")) {
    edit.adds_time = time->starts_with('+');
    edit.time_limit = TRY(about("time", parse_duration(time->substr(edit.adds_time ? 1 : 0))));
  }
  return edit;
}

Result<control::QuotaEdit> quota_edit_in(const Json& body) {
  control::QuotaEdit edit;
  edit.quota = TRY(setter(body, "quota", parse_gpus));
  edit.limit = TRY(setter(body, "limit", parse_gpus));
  edit.weight = TRY(setter(body, "weight", parse_thousandths));
  return edit;
}

Result<control::ProjectEdit> project_edit_in(const Json& body, const Catalog& catalog) {
  control::ProjectEdit edit{TRY(quota_edit_in(body))};
  const auto model_limits = body.value("model_limits", Json::object());
  for (const auto& [model, limit] : model_limits.items()) {
    edit.model_limits[catalog.canonical_name(model)] = TRY(about("model_limits", gpus_in(limit)));
  }
  if (body.contains("priority"))
    edit.priority = TRY(parsed(body, "priority", parse_priority)).value_or(0);
  edit.department = TRY(setter(body, "department", parse_name));
  edit.default_time = TRY(setter(body, "default_time", parse_duration));
  edit.max_time = TRY(setter(body, "max_time", parse_duration));
  edit.idle_time = TRY(setter(body, "idle_time", parse_duration));
  edit.closed = optional_at<bool>(body, "closed");
  edit.disk_quota = TRY(setter(body, "disk_quota", parse_size));
  edit.budget = TRY(setter(body, "gpu_hours", billing::parse_budget));
  edit.max_instance_time = TRY(setter(body, "max_instance_time", parse_duration));
  return edit;
}

Result<control::MemberEdit> member_edit_in(const Json& body) {
  control::MemberEdit edit;
  edit.limit = TRY(setter(body, "limit", parse_gpus));
  edit.credits = TRY(setter(body, "credits", parse_credits));
  edit.budget = TRY(setter(body, "gpu_hours", billing::parse_budget));
  if (body.contains("role")) edit.manages = TRY(parsed(body, "role", parse_role)).value_or(false);
  return edit;
}

Result<control::PriceOrder> price_order_in(const Json& body) {
  control::PriceOrder order{.per_hour = TRY(credits_in(body, "credits_per_hour")),
                            .reserved_per_hour = TRY(credits_in(body, "reserved"))};
  order.from = TRY(parsed(body, "from", parse_day));
  return order;
}

Result<std::string> subject_of_price(const Backend& backend, const std::string& typed,
                                     const control::Snapshot& snapshot) {
  auto word = lowercase(typed);
  if (billing::is_of_host(word)) return word;
  if (word == "cpus") return cpu_subject;
  if (const auto spec = backend.catalog->spec_of(typed, snapshot.nodes())) return spec->model;
  const auto size = backend.sizes->find(typed, snapshot.nodes());
  if (size && size->gpus > 0) return size->name;
  if (!size && size.error().code == Code::ambiguous_name) return Failure(size.error());
  return fail(Code::invalid_argument,
              "\"{}\" is no model, and no size with a GPU.\nChoose from {}, cpu, memory and disk, "
              "or from: tranche sizes",
              printable(typed), join(snapshot.node().models(), ", "));
}

Member member_named(const std::string& name) {
  if (name.starts_with(provider_group_mark)) return {name};
  if (name.starts_with('@')) return {name, os::find_group(name.substr(1))};
  const auto account = os::find_account(name);
  return account ? Member{account->name, account->uid} : Member{name, std::nullopt};
}

}  // namespace tranche::api
