#include "http/proxy.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tranche::http {
namespace {

/// Those of one hop, and those that are written anew.
constexpr std::array<std::string_view, 9> dropped{
    "host", "origin", "referer", "cookie", "connection", "keep-alive", "expect", "te", "forwarded"};

}  // namespace

std::string Proxy::head_of(const Request& request) const {
  auto headers = request.headers;
  std::erase_if(headers, [](const auto& header) {
    return std::ranges::count(dropped, header.first) > 0 ||
           header.first.starts_with("x-forwarded-");
  });
  headers["host"] = fmt::format("localhost:{}", port);
  headers["connection"] = headers.contains("upgrade") ? "upgrade" : "close";
  // Frameworks compare both with the host, against forgery. The caller has checked the origin.
  const auto own = "http://" + headers["host"];
  if (request.headers.contains("origin")) headers["origin"] = own;
  const auto outer = (is_reached_by_tls ? "https://" : "http://") + request.header("host") + '/';
  if (const auto referer = request.header("referer"); referer.starts_with(outer))
    headers["referer"] = own + referer.substr(outer.size() - 1);
  const auto cookies = request.header("cookie");
  std::vector<std::string> kept;
  for (const auto cookie : split(cookies, ';')) {
    if (!trim(cookie).starts_with(own_cookies)) kept.emplace_back(trim(cookie));
  }
  if (!kept.empty()) headers["cookie"] = join(kept, "; ");

  auto head = fmt::format("{} {} HTTP/1.1\r\n", request.method, request.target);
  for (const auto& [name, value] : headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

std::string Proxy::rewritten(std::string_view head_of_answer) const {
  const auto own = fmt::format("http://localhost:{}/", port);
  const bool switches = head_of_answer.starts_with("HTTP/1.1 101");
  std::string head;
  for (auto line : split(head_of_answer, '\n')) {
    line = trim(line);
    const auto name = lowercase(line.substr(0, line.find(':')));
    const auto value = trim(line.substr(std::min(name.size() + 1, line.size())));
    if (line.empty() || (!switches && (name == "connection" || name == "keep-alive"))) continue;
    head += name == "location" && value.starts_with(own)
                ? fmt::format("Location: {}\r\n", value.substr(own.size() - 1))
                : fmt::format("{}\r\n", line);
  }
  // So that no other site is told the host's name, which is part of what keeps them out.
  return head + (switches ? "" : "Connection: close\r\nReferrer-Policy: same-origin\r\n") + "\r\n";
}

}  // namespace tranche::http
