#include "hub/repository.h"

#include "core/json.h"
#include "core/next_step.h"
#include "core/text.h"

namespace tranche::hub {
namespace {

constexpr int most_redirects = 5;
/// A server may send a small file whole, or a page that explains a refusal, whatever was asked.
constexpr std::uint64_t largest_whole = std::uint64_t{16} << 20U;
constexpr unsigned partial = 206;
constexpr unsigned past_the_end = 416;

void add_parts(std::vector<std::string>& path, std::string_view name) {
  for (const auto part : split(name, '/')) path.emplace_back(part);
}

}  // namespace

Failure Repository::refusal(unsigned status) const {
  const auto hub = endpoint_.address.host;
  if (status == 404)
    return fail(Code::not_found,
                "{} has no such model, revision or file.\nCheck the name, as in Qwen/Qwen2.5-7B.",
                hub);
  if (status != 401 && status != 403)
    return fail(Code::unavailable,
                "{} answers with status {}.\nTry again later, or set HF_ENDPOINT to a mirror.", hub,
                status);
  // The hub says the same of a model that does not exist.
  return fail(Code::permission_denied,
              "{} refuses it (status {}): it is gated or private, or the name is wrong.\n{}", hub,
              status,
              token_.empty()
                  ? "Check the name, or set HF_TOKEN to a token that may read it."
                  : "Check the name and HF_TOKEN, and that you have accepted the model's terms.");
}

Result<http::Response> Repository::get(const std::vector<std::string>& path,
                                       const std::string& range, std::uint64_t most_bytes) const {
  auto url = endpoint_;
  while (url.target.ends_with('/')) url.target.pop_back();
  url.target += http::Target{path}.encoded();
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    http::Request request{.method = "GET", .target = url.target};
    if (!token_.empty() && url.address.text() == endpoint_.address.text())
      request.authorization = "Bearer " + token_;
    if (!range.empty()) request.headers["range"] = range;
    const auto answer = http::exchange(
        url.address, request,
        {.longest = std::chrono::seconds(60), .most_bytes = std::max(most_bytes, largest_whole)});
    if (!answer) {
      const auto why = with_next_step(
          answer.error(), "Try again, set HF_ENDPOINT to a mirror, or name a local copy.");
      return fail(why.code, "cannot fetch it from {}: {}", url.address.text(), why.message);
    }
    auto response = answer->value_or(http::Response{});
    if (response.status / 100 == 2 || response.status == past_the_end) return response;
    const auto location = response.headers["Location"];
    if (response.status / 100 != 3 || location.empty()) return refusal(response.status);
    url = TRY(url.follow(location));
  }
  return fail(Code::unavailable, "{} redirects more than {} times.\nCheck HF_ENDPOINT.",
              endpoint_.address.host, most_redirects);
}

Result<std::string> Repository::read(const std::string& name, std::uint64_t offset,
                                     std::size_t length) {
  std::vector<std::string> path;
  add_parts(path, id_);
  path.insert(path.end(), {"resolve", revision_});
  add_parts(path, name);
  auto response = TRY(get(path, fmt::format("bytes={}-{}", offset, offset + length - 1), length));
  if (response.status == past_the_end) return "";
  const auto from =
      response.status == partial ? 0 : std::min<std::uint64_t>(offset, response.body.size());
  return response.body.substr(from, length);
}

Result<std::vector<std::string>> Repository::names() {
  std::vector<std::string> path{"api", "models"};
  add_parts(path, id_);
  path.insert(path.end(), {"revision", revision_});
  const auto model = parse_json(TRY(get(path, "", largest_whole)).body);
  if (!model.is_object() || !model.contains("siblings"))
    return fail(Code::unavailable,
                "{} does not list its files as the hub does.\nCheck HF_ENDPOINT.",
                endpoint_.address.host);
  std::vector<std::string> names;
  for (const auto& file : model["siblings"]) {
    if (file.contains("rfilename") && file["rfilename"].is_string())
      names.push_back(file["rfilename"]);
  }
  return names;
}

}  // namespace tranche::hub
