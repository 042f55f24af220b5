#include "api/router/repeats.h"

#include "os/clock.h"
#include "os/secrets.h"

namespace tranche::api {
namespace {

constexpr std::size_t longest_key = 255;
/// Some have secrets, so they are kept only in memory, and briefly.
constexpr Duration answers_last = std::chrono::minutes(10);
constexpr std::size_t most_bytes_of_answers = std::size_t{8} << 20U;

Failure key_is_anothers() {
  return fail(Code::invalid_argument,
              "that Idempotency-Key came with a different request before.\nMake a new one for each "
              "request, and keep it only to repeat that.");
}

Result<http::Response> unless_carried_out(const Call& call, const Repeats::Answer& first,
                                          const Repeats::AnswerFrom& again) {
  const auto receipt = call.snapshot()->store().find_receipt(call.audit.key);
  if (!receipt) {
    return fail(Code::unavailable,
                "the server cannot read its store ({}), so nothing was changed.\nAsk an "
                "administrator to check its disk or database.",
                receipt.error().message);
  }
  const auto& audit = *receipt;
  if (!audit) return first();
  return audit->fingerprint == call.audit.fingerprint ? again(*audit) : key_is_anothers();
}

}  // namespace

Result<> Repeats::mark(Call& call, std::string_view body) {
  const auto key = call.request.header("idempotency-key");
  if (key.empty() || call.caller.name.empty()) return {};
  if (key.size() > longest_key)
    return fail(Code::invalid_argument,
                "an Idempotency-Key has at most {} characters.\nUse a random UUID.", longest_key);
  const auto& [name, local] = std::tie(call.caller.name, call.caller.local);
  call.audit.key = os::hash_hex(
      fmt::format("{}\n{}\n{}\n{}", name, local.has_value(), call.caller.administrator, key));
  call.audit.fingerprint =
      os::hash_hex(fmt::format("{} {}\n{}", call.request.method, call.request.target, body));
  return {};
}

Result<http::Response> Repeats::once(const Call& call, const Answer& first,
                                     const AnswerFrom& again) {
  const auto& key = call.audit.key;
  if (key.empty()) return first();
  {
    std::unique_lock locked(mutex_);
    finished_.wait(locked, [&] { return !kept_.contains(key) || kept_.at(key).response; });
    const auto& [fingerprint, response] =
        kept_.try_emplace(key, Kept{call.audit.fingerprint}).first->second;
    if (fingerprint != call.audit.fingerprint) return key_is_anothers();
    if (response) return *response;
  }
  try {
    auto response = unless_carried_out(call, first, again);
    finish(key, response);
    return response;
  } catch (...) {
    finish(key, Failure(Error{}));
    throw;
  }
}

void Repeats::finish(const std::string& key, const Result<http::Response>& response) {
  const std::scoped_lock locked(mutex_);
  if (response) {
    kept_.at(key).response = *response;
    bytes_ += std::get<2>(order_.emplace_back(key, os::uptime(), response->body.size() + 512));
  } else {
    kept_.erase(key);
  }
  for (; !order_.empty(); order_.pop_front()) {
    const auto& [oldest, at, bytes] = order_.front();
    if (bytes_ <= most_bytes_of_answers && os::uptime() - at < answers_last) break;
    kept_.erase(oldest);
    bytes_ -= bytes;
  }
  finished_.notify_all();
}

}  // namespace tranche::api
